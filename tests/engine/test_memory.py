import numpy as np
import pytest

from ascemu import asc
from tests.support import Event, codes, floats, gm, line_of, only, sync, ub


@asc.jit
def store(x, offset, count):
    asc.duplicate(ub(), -1, 64)
    sync(Event.V_MTE3)
    asc.data_copy(gm(x)[offset:], ub(), count)


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("offset", [-1, 33, 64, 2**31 - 1, -(2**31), 10**30])
def test_nothing_is_written_outside_the_array(offset, checks):
    whole = floats(192)
    error = only(store, whole[64:128], np.int64(offset) if abs(offset) < 2**63 else 2.0**100, 32, checks=checks)
    assert (error.code, error.locations[0].line) == ("out-of-bounds", line_of(store, "data_copy"))
    assert (whole == floats(192)).all()


def test_the_last_byte_can_be_written():
    whole = floats(192)
    assert codes(store, whole[64:128], 32, 32) == []
    assert np.flatnonzero(whole == -1).tolist() == list(range(96, 128))


def test_a_read_only_array_can_be_read_but_not_written():
    x = floats()
    x.flags.writeable = False
    assert codes(asc.jit(lambda x: asc.data_copy(ub(), gm(x), 64)), x) == []
    assert "x, which is a read-only array" in only(store, x, 0, 64).message
    assert (x == floats()).all()


def test_a_non_contiguous_array_is_seen_packed_and_updated_in_place():
    x = floats(128).reshape(8, 16)
    assert codes(store, x.T[::2], 8, 8) == []
    expected = floats(128).reshape(8, 16)
    expected[:, 2] = -1
    assert (x == expected).all()


@pytest.mark.parametrize(
    ("address", "expected"), [(196608 - 256, []), (196608 - 224, ["capacity"]), (-32, ["out-of-bounds"])]
)
def test_ub_has_its_real_size(address, expected):
    assert codes(asc.jit(lambda: asc.duplicate(ub(address), 0, 64))) == expected


def test_a_tensor_kept_from_another_launch_is_refused():
    kept = []
    asc.jit(lambda: kept.append(ub()))[1]()
    assert codes(asc.jit(lambda: asc.duplicate(kept[0], 0, 8))) == ["out-of-bounds"]


def test_a_late_flush_does_not_hide_the_first_error():
    @asc.jit
    def two_faults(x):
        asc.data_copy(ub(), gm(x)[1:], 64)
        raise ValueError("second")

    assert codes(two_faults, floats()) == ["out-of-bounds"]

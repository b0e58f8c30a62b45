import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.runtime.outputs import watch_outputs
from tests.support import Event, codes, drain, floats, gm, line_of, only, sync, ub


@asc.jit
def pipeline(x, loaded, stored):
    """Loads some lanes, computes on all 64, moves them, and stores some."""
    asc.data_copy(ub(0), gm(x), loaded)
    sync(Event.MTE2_V)
    asc.mul(ub(256), ub(0), ub(0), 64)
    asc.cast(ub(512, 64, asc.half), ub(256), asc.RoundMode.CAST_NONE, 64)
    asc.cast(ub(768), ub(512, 64, asc.half), asc.RoundMode.CAST_NONE, 64)
    asc.data_copy(ub(1024), ub(768), 64)
    sync(Event.V_MTE3)
    asc.data_copy_pad(gm(x), ub(1024), asc.DataCopyExtParams(1, 4 * stored, 0, 0, 0))


def test_garbage_in_lanes_that_are_never_stored_is_fine():
    assert codes(pipeline, floats(), 24, 24) == []


def test_one_lane_of_garbage_is_followed_to_gm():
    x = floats()
    warning = only(pipeline, x, 24, 25)
    assert (warning.code, warning.severity) == ("uninitialized", "warning")
    assert warning.locations[0].line == line_of(pipeline, "data_copy_pad")
    assert "UB bytes 1120..1124" in warning.message
    assert np.isnan(x[24])


@pytest.mark.parametrize(("index", "expected"), [(2, []), (3, ["uninitialized"])])
def test_a_scalar_read_is_exact_to_the_byte(index, expected):
    @asc.jit
    def read():
        tile = ub(0, 32, asc.int8)
        tile.set_value(2, 7)
        tile.get_value(index)

    assert codes(read) == expected


def test_overwriting_garbage_cleans_it_and_overwriting_with_garbage_taints():
    @asc.jit
    def overwrite(x, clean_last):
        for clean in (not clean_last, clean_last):
            if clean:
                asc.duplicate(ub(0), 1, 64)
            else:
                asc.adds(ub(0), ub(256), 1, 64)
        drain()
        asc.data_copy(gm(x), ub(0), 64)

    assert codes(overwrite, floats(), True) == []
    assert codes(overwrite, floats(), False) == ["uninitialized"]


def test_a_later_block_does_not_inherit_an_earlier_ones_data():
    @asc.jit
    def inherit():
        if asc.get_block_idx() == 0:
            asc.duplicate(ub(), 1, 64)
        else:
            assert np.isnan(ub().get_value(0))

    assert codes(inherit, blocks=2) == ["uninitialized"]


@asc.jit
def clip(x, y, filled: asc.ConstExpr[bool]):
    data, limit, out = ub(0), ub(256), ub(512)
    asc.data_copy(data, gm(x), 64)
    if filled:
        asc.duplicate(limit, 9.0, 64)
    drain()
    asc.compare(data, limit, asc.CMPMODE.LT, 64, asc.BinaryRepeatParams())
    asc.get_cmp_mask(ub(768, 32, asc.uint8))
    asc.select(out, ub(768, 32, asc.uint8), data, 9.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)
    drain()
    asc.data_copy(gm(y), out, 64)


@asc.jit
def forward(x, y, count):
    asc.data_copy(ub(), gm(x), count)
    drain()
    asc.data_copy(gm(y), ub(), count)


def through_a_workspace(filled):
    workspace, y = floats(), floats()
    with watch_outputs({"y": y}):
        clip[1](floats(), workspace, filled)
        forward[1](workspace, y, 64)
    return y


def test_garbage_is_followed_through_the_compare_register_and_a_workspace_into_an_output():
    assert through_a_workspace(filled=True).tolist() == np.minimum(floats(), 9).tolist()
    with pytest.raises(ascemu.KernelError, match="64 of the output y's elements") as caught:
        through_a_workspace(filled=False)
    assert caught.value.diagnostics[0].code == "uninitialized"
    assert caught.value.diagnostics[0].locations[0].line == line_of(forward, "asc.data_copy(gm(y)")


def test_garbage_that_stays_in_a_workspace_only_warns():
    workspace, y = floats(), floats()
    with watch_outputs({"y": y}):
        assert codes(clip, floats(), workspace, False) == ["uninitialized"]
        workspace[:] = 0
        assert codes(forward, workspace, y, 64) == []


@pytest.mark.parametrize(("resets", "expected"), [(False, 2), (True, 1)])
def test_an_operators_next_kernel_inherits_a_mode_left_on(resets, expected):
    y = np.ones(64, np.float32)
    with watch_outputs({"y": y}):
        assert codes(asc.jit(lambda: asc.set_atomic_add(asc.float32))) == ["mode-leak"]
        asc.jit(lambda x, y: (resets and asc.TPipe(), forward(x, y, 64)))[1](np.ones(64, np.float32), y)
    assert (y == expected).all()

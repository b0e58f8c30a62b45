import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from ascemu.isa.instructions.move.padded import PAD_IN
from ascemu.isa.record import JUNK
from ascemu.testing.calls import Step
from tests.lang.move.harness import blank, copied, decode, numbered, refused

dtypes = st.sampled_from((np.uint8, np.float16, np.int32))
small = st.integers(0, 3)


def pad_in(dst, src, bursts, pads, **settings):
    return copied("DataCopyPad", "GM>UB", dst, src, data_copy_params=bursts, pad_params=pads, **settings)[0]


@given(dtypes, small, st.integers(0, 40), small, small, st.integers(0, 8), st.integers(0, 8))
def test_each_burst_is_padded_to_whole_blocks(dtype, bursts, length, src_gap, dst_gap, left, right):
    src, expected = numbered(512, dtype), blank(1024, dtype)
    size, block = src.itemsize, 32 // src.itemsize
    row = -(-(left + length + right) // block) * block
    for burst in range(bursts if length else 0):
        data, start = src[burst * (length + src_gap) :][:length], burst * (row + dst_gap * block)
        expected[start : start + row] = 117 if left or right else data[0]
        expected[start + left : start + left + length] = data
    params = asc.DataCopyExtParams(bursts, length * size, src_gap * size, dst_gap)
    result = pad_in(blank(1024, dtype), src, params, asc.DataCopyPadExtParams(dtype, True, left, right, 117))
    assert (result == expected).all()


@given(dtypes, small, st.integers(0, 40), small, st.integers(0, 9))
def test_a_copy_out_writes_exactly_its_bytes(dtype, bursts, length, src_gap, dst_gap):
    src, expected = numbered(1024, dtype), blank(512, dtype)
    size, row = length * src.itemsize, -(-length * src.itemsize // 32) * 32
    for burst in range(bursts):
        data = src.view(np.uint8)[burst * (row + 32 * src_gap) :][:size]
        expected.view(np.uint8)[burst * (size + dst_gap) :][:size] = data
    params = asc.DataCopyExtParams(bursts, size, src_gap, dst_gap)
    result, _ = copied("DataCopyPad", "UB>GM", blank(512, dtype), src, data_copy_params=params)
    assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("setup", "pads", "value"),
    [
        ([Step("SetPadValue", args={"padding_value": 2.5})], asc.DataCopyPadExtParams(False, 0, 2, 9), 2.5),
        ([], asc.DataCopyPadExtParams(asc.half, is_pad=True, right_padding=2, padding_value=-1), -1),
        ([], asc.DataCopyPadParams(True, 0, 2, 0x4000), 2),
        ([], asc.DataCopyPadExtParams(False, 0, 2, 9), np.nan),
    ],
)
def test_where_the_pad_value_comes_from(setup, pads, value):
    src = numbered(16, np.float16)
    result = pad_in(blank(16, np.float16), src, asc.DataCopyParams(1, 6), pads, setup=setup)
    np.testing.assert_array_equal(result, [1, 2, 3] + [value] * 13)


def test_unspecified_pads_are_declared_as_junk():
    plan = decode(PAD_IN, "GM>UB", {"block_count": 1, "block_len": 6, "left_padding": 1})
    assert [(each.offset, each.length) for each in plan.accesses if each.mode == JUNK] == [(0, 2), (8, 24)]


def test_only_the_950_can_read_a_burst_again():
    src, again = numbered(16, np.float16), asc.DataCopyExtParams(2, 32, -32, 0)
    result = pad_in(blank(32, np.float16), src, again, None, device=ascemu.Device("950", timing=False))
    assert (result == np.tile(src, 2)).all()
    with refused("field-range", "src_stride is -32"):
        pad_in(blank(32, np.float16), src, again, None)


@pytest.mark.parametrize(
    ("dtype", "bursts", "pads", "code", "words"),
    [
        (np.float32, asc.DataCopyExtParams(1, 6), None, "field-range", "no whole number of float32"),
        (np.int64, asc.DataCopyExtParams(1, 8), asc.DataCopyPadExtParams(True, 0, 1, 5), "field-range", "with 0 only"),
        (np.uint8, asc.DataCopyParams(1, 65536), None, "field-range", "use DataCopyExtParams"),
        (np.uint8, asc.DataCopyExtParams(1, 64), asc.DataCopyPadExtParams(True, 1, 0), "out-of-bounds", "dst"),
        (np.uint8, 16, None, "dtype", "not int"),
    ],
)
def test_refusals(dtype, bursts, pads, code, words):
    with refused(code, words):
        pad_in(blank(64, dtype), numbered(64, dtype), bursts, pads)


def test_the_310p_has_no_padded_copy():
    data = numbered(16, np.float16)
    with refused("not-modelled", "DataCopyPad does not exist on 310P"):
        pad_in(data, data, asc.DataCopyExtParams(1, 6), None, device=ascemu.Device("310P", timing=False))

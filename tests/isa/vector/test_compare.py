"""Compare and Select."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ascemu import asc
from tests.isa.vector.harness import Shape, assert_same, refusal, run, shapes, values, zeros

MODES = {"LT": np.less, "GT": np.greater, "EQ": np.equal, "LE": np.less_equal, "GE": np.greater_equal}
MODES["NE"] = lambda a, b: (a < b) | (a > b)
FLOATS = [np.dtype("f2"), np.dtype("f4")]
BY_SCALAR, BY_TENSOR, SAME_BITS = (asc.SelMode(mode) for mode in (1, 2, 0))


def packed(bits):
    return np.packbits(bits, bitorder="little")


@pytest.mark.parametrize(
    ("dtype", "mode", "scalar"),
    [
        *(("f2", mode, False) for mode in MODES),
        *(("f4", mode, True) for mode in MODES),
        ("i4", "EQ", False),
        ("f4", "LT", False),
    ],
)
@settings(max_examples=10)
@given(shape=shapes(("count", "mask", "bits")))
@np.errstate(all="ignore")
def test_whole_repeats_are_compared_whatever_the_mask(dtype, mode, scalar, shape):
    rng, lanes = shape.rng, 256 // np.dtype(dtype).itemsize
    dst, a, b = values(rng, "u1"), values(rng, dtype), values(rng, dtype)
    mask = shape.mask // lanes * lanes if shape.form == "count" else lanes
    whole = Shape(
        "count" if shape.form == "count" else "mask", mask, shape.repeats, shape.block_strides, shape.repeat_strides, 0
    )
    bits = packed(
        MODES[mode](a[whole.elements(1, dtype, lanes)], b[0] if scalar else b[whole.elements(2, dtype, lanes)])
    )

    def body(d, x, y):
        function, other = (asc.compare_scalar, b[0]) if scalar else (asc.compare, y)
        function(d, x, other, asc.CMPMODE[mode], *shape.arguments(2 if scalar else 3))

    assert_same(run(body, dst, a, b, silence=["truncated-copy"])[0], np.concatenate([bits, dst[bits.size :]]))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@settings(max_examples=20)
@given(shape=shapes(("mask", "bits")), mode=st.sampled_from(list(MODES)))
@np.errstate(all="ignore")
def test_comparing_into_the_register_honours_the_mask(dtype, shape, mode):
    shape.repeats, rng, lanes = 1, shape.rng, 256 // dtype.itemsize
    assume(shape.lanes(lanes))  # with no lanes the register is not written
    a, b, bits = values(rng, dtype), values(rng, dtype), np.zeros(128, bool)
    bits[[lane for _, lane in shape.lanes(lanes)]] = MODES[mode](
        a[shape.elements(1, dtype, lanes)], b[shape.elements(2, dtype, lanes)]
    )

    def body(dst, x, y):
        asc.compare(x, y, asc.CMPMODE[mode], shape.mask, shape.arguments(3)[2])
        asc.get_cmp_mask(dst)

    assert_same(run(body, zeros("u1", 16), a, b)[0], packed(bits))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("mode", asc.SelMode)
@settings(max_examples=15)
@given(shape=shapes(), by_registers=st.booleans())
def test_select(dtype, mode, shape, by_registers):
    rng, lanes = shape.rng, 256 // dtype.itemsize
    dst, a, b, choices = values(rng, dtype), values(rng, dtype), values(rng, dtype), rng.integers(0, 256, 256, np.uint8)
    positions = np.array([lane + repeat * lanes * (mode != SAME_BITS) for repeat, lane in shape.lanes(lanes)], int)
    other = b[0] if mode == BY_SCALAR else b[shape.elements(2, dtype, lanes)]
    expected = dst.copy()
    chosen = np.unpackbits(choices, bitorder="little")[positions]
    expected[shape.elements(0, dtype, lanes)] = np.where(chosen, a[shape.elements(1, dtype, lanes)], other)

    def body(d, x, y, bits, address):
        mask, *rest = shape.arguments(3)
        if not (by_registers and rest):
            asc.select(d, bits, x, b[0] if mode == BY_SCALAR else y, mode, mask, *rest)
            return
        address.set_value(0, bits.get_phy_addr())
        asc.set_cmp_mask({SAME_BITS: bits, BY_SCALAR: y, BY_TENSOR: address}[mode])
        asc.set_vector_mask(
            *(mask[::-1] if shape.form == "bits" else [mask]), dtype=d.dtype, mode=asc.MaskMode(shape.form == "counter")
        )
        if mode == BY_SCALAR:
            asc.select(d, bits, x, *rest)
        else:
            asc.select(d, x, y, *rest, mode)

    assert_same(run(body, dst, a, b, choices, zeros("u4", 32))[0], expected)


def test_int32_has_only_equality():
    error = refusal(lambda d, x: asc.compare(d, x, x, asc.CMPMODE.LT, 64), zeros("u1"), zeros("i4"))
    assert (error.code, "only EQ" in error.message) == ("dtype", True)


@pytest.mark.parametrize(("mode", "refused"), [(BY_TENSOR, True), (SAME_BITS, False)])
def test_consuming_modes_need_the_top_of_ub(mode, refused):
    def body(x):
        pipe, buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(buffer, 192 * 1024)
        asc.select(x, x.reinterpret_cast(asc.uint8)[256], x, x, mode, 64)

    if refused:
        assert refusal(body, zeros("f4")).code == "capacity"
    else:
        assert not run(body, zeros("f4"))[0].any()

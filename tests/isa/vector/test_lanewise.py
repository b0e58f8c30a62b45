"""Every lane-wise instruction against NumPy, over random masks, repeats, strides and special values."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascemu import asc
from tests.isa.vector.harness import BFLOAT16, assert_same, is_float, run, shapes, values, zeros
from tests.isa.vector.rounding import converted

HALF, FLOAT, I8, U8, I16, U16, I32, U32, I64, U64 = map(
    np.dtype, ["f2", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
)
FLOATS, ARITHMETIC = (HALF, FLOAT), (HALF, FLOAT, I16, I32)
A2, A5 = "910B1", "950PR_9589"


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def minimum(a, b):
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def relu(a):
    return maximum(a, np.zeros_like(a))


def leaky(a, slope):
    return np.where(np.signbit(a), a * slope, a)


def precisely(function):
    return lambda a: function(a.astype(np.float64)).astype(a.dtype)


def flushed(a):
    return np.where(np.abs(a) < np.finfo(a.dtype).tiny, np.copysign(np.zeros_like(a), a), a)


def flushing(function):
    """In float64, with the 950's zeros for subnormals."""

    def reference(*inputs):
        exact = function(*(flushed(each).astype(np.float64) for each in inputs))
        return np.where(np.abs(exact) < np.finfo(inputs[0].dtype).tiny, exact * 0, exact).astype(inputs[0].dtype)

    return reference


def fused(a, b, c):
    return (a.astype(np.float64) * b + c).astype(c.dtype)


def narrowed(value, dtype):
    if is_float(dtype):
        return value.astype(dtype)
    limits = np.iinfo(dtype)
    return np.clip(np.rint(np.nan_to_num(value.astype(np.float64))), limits.min, limits.max).astype(dtype)


def positive_part(total, dtype):
    return narrowed(np.where(total > 0, total, 0), dtype)


def exactly(a):
    return a if is_float(a.dtype) else a.astype(np.int64)


def add_product(a, b, dst):
    return a.astype(dst.dtype) * b.astype(dst.dtype) + dst


def quotient(a, b):
    return np.array(
        [
            -1 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
            for x, y in zip(a.tolist(), b.tolist(), strict=True)
        ],
        np.int64,
    ).astype(a.dtype)


INTO_DST = (*FLOATS, (FLOAT, HALF))
RELU_CASTS = ((I8, HALF), (I8, I16), (HALF, FLOAT))
# name, what follows dst and src ("tensor", "scalar" or nothing), dtypes or (dst, src) pairs, reference, chip
CASES = [
    ("add", "tensor", ARITHMETIC, lambda a, b, d: a + b, A2),
    ("sub", "tensor", ARITHMETIC, lambda a, b, d: a - b, A2),
    ("mul", "tensor", ARITHMETIC, lambda a, b, d: a * b, A2),
    ("div", "tensor", FLOATS, lambda a, b, d: a / b, A2),
    ("max", "tensor", ARITHMETIC, lambda a, b, d: maximum(a, b), A2),
    ("min", "tensor", ARITHMETIC, lambda a, b, d: minimum(a, b), A2),
    ("adds", "scalar", ARITHMETIC, lambda a, b, d: a + b, A2),
    ("muls", "scalar", ARITHMETIC, lambda a, b, d: a * b, A2),
    ("maxs", "scalar", ARITHMETIC, lambda a, b, d: maximum(a, b), A2),
    ("mins", "scalar", ARITHMETIC, lambda a, b, d: minimum(a, b), A2),
    ("leaky_relu", "scalar", FLOATS, lambda a, b, d: leaky(a, b), A2),
    ("abs", "", FLOATS, lambda a, b, d: np.abs(a), A2),
    ("relu", "", (*FLOATS, I32), lambda a, b, d: relu(a), A2),
    ("exp", "", FLOATS, lambda a, b, d: precisely(np.exp)(a), A2),
    ("ln", "", FLOATS, lambda a, b, d: precisely(np.log)(a), A2),
    ("sqrt", "", FLOATS, lambda a, b, d: precisely(np.sqrt)(a), A2),
    ("rsqrt", "", FLOATS, lambda a, b, d: flushing(lambda x: 1 / np.sqrt(x))(a), A5),
    ("reciprocal", "", FLOATS, lambda a, b, d: flushing(np.reciprocal)(a), A5),
    ("axpy", "scalar", INTO_DST, add_product, A2),
    ("mul_add_dst", "tensor", INTO_DST, add_product, A2),
    ("fused_mul_add", "tensor", FLOATS, lambda a, b, d: a * d + b, A2),
    ("mul_add_relu", "tensor", FLOATS, lambda a, b, d: relu(a * d + b), A2),
    ("add_relu", "tensor", (*FLOATS, I16), lambda a, b, d: relu(a + b), A2),
    ("sub_relu", "tensor", (*FLOATS, I16), lambda a, b, d: relu(a - b), A2),
    ("add_relu_cast", "tensor", RELU_CASTS, lambda a, b, d: positive_part(exactly(a) + b, d.dtype), A2),
    ("sub_relu_cast", "tensor", RELU_CASTS, lambda a, b, d: positive_part(exactly(a) - b, d.dtype), A2),
    ("mul_cast", "tensor", ((I8, HALF), (U8, HALF)), lambda a, b, d: narrowed(a * b, d.dtype), A2),
    ("bitwise_and", "tensor", (I16, U16), lambda a, b, d: a & b, A2),
    ("bitwise_or", "tensor", (I16, U16), lambda a, b, d: a | b, A2),
    ("bitwise_not", "", (I16, U16), lambda a, b, d: ~a, A2),
    ("add", "tensor", (BFLOAT16, U8, U64), lambda a, b, d: a + b, A5),
    ("max", "tensor", (U64,), lambda a, b, d: np.maximum(a, b), A5),
    ("div", "tensor", (I32, U16), lambda a, b, d: quotient(a, b), A5),
    ("prelu", "tensor", (HALF,), lambda a, b, d: leaky(a, b), A5),
    ("subs", "scalar", (FLOAT, I64), lambda a, b, d: a - b, A5),
    ("divs", "scalar", (HALF,), lambda a, b, d: flushing(np.divide)(a, b), A5),
    ("div", "tensor", (FLOAT,), lambda a, b, d: flushing(np.divide)(a, b), A5),
    ("ln", "", (FLOAT,), lambda a, b, d: flushing(np.log)(a), A5),
    ("axpy", "scalar", (HALF,), fused, A5),
    ("mul_add_dst", "tensor", (FLOAT,), fused, A5),
    ("mul_add_relu", "tensor", (HALF,), lambda a, b, d: relu(fused(a, d, b)), A5),
    ("neg", "", (HALF, I8), lambda a, b, d: -a, A5),
    ("ands", "scalar", (I16,), lambda a, b, d: a & b, A5),
    ("ors", "scalar", (U64,), lambda a, b, d: a | b, A5),
    ("abs_sub", "tensor", (HALF,), lambda a, b, d: np.abs(a - b), A5),
    ("exp_sub", "tensor", (FLOAT,), lambda a, b, d: precisely(np.exp)(a - b), A5),
    ("muls_cast", "scalar", ((HALF, FLOAT),), lambda a, b, d: converted(a * b, HALF, "ROUND"), A5),
]
COUNT_ONLY = ("prelu", "neg", "abs_sub", "exp_sub", "muls_cast")
APPROXIMATE = ("exp", "ln", "rsqrt", "exp_sub")


def each_dtype():
    for name, second, dtypes, reference, chip in CASES:
        for pair in dtypes:
            target, source = pair if isinstance(pair, tuple) else (pair, pair)
            yield pytest.param(name, second, target, source, reference, chip, id=f"{name}-{source}-{target}-{chip}")


@np.errstate(all="ignore")
def check(name, second, target, source, reference, chip, shape, before=lambda: None):
    rng, lanes = shape.rng, 256 // max(target.itemsize, source.itemsize)
    dst, src0, src1 = values(rng, target), values(rng, source), values(rng, source)
    written = shape.elements(0, target, lanes)
    b = src1[shape.elements(2, source, lanes)] if second == "tensor" else np.full(written.size, src1[0])
    expected = dst.copy()
    expected[written] = reference(src0[shape.elements(1, source, lanes)], b, dst[written])

    def body(dst_tensor, a_tensor, b_tensor):
        before()
        others = {"tensor": (b_tensor,), "scalar": (src1[0],), "": ()}[second]
        getattr(asc, name)(dst_tensor, a_tensor, *others, *shape.arguments(3 if second == "tensor" else 2))

    got, *sources = run(body, dst, src0, src1, chip=chip)
    if name in APPROXIMATE:
        bits = f"u{target.itemsize}"
        near = written[np.abs(got.view(bits)[written].astype(int) - expected.view(bits)[written].astype(int)) == 1]
        assert near.size <= 1 + written.size // 100
        expected[near] = got[near]
    assert_same(got, expected)
    assert [each.tobytes() for each in sources] == [src0.tobytes(), src1.tobytes()]


@pytest.mark.parametrize(("name", "second", "target", "source", "reference", "chip"), list(each_dtype()))
@settings(max_examples=12)
@given(data=st.data())
def test_active_lanes_match_numpy_and_the_rest_stay(name, second, target, source, reference, chip, data):
    count_only = name in COUNT_ONLY or (source is target and source.itemsize in (1, 8))
    check(name, second, target, source, reference, chip, data.draw(shapes(("count",)) if count_only else shapes()))


def saturated(value):
    limit = ml_dtypes.finfo(value.dtype).max
    return np.where(np.isnan(value), 0, np.clip(value, -limit, limit)).astype(value.dtype)


@pytest.mark.parametrize(
    ("name", "second", "dtype", "mode", "reference"),
    [
        ("add", "tensor", HALF, "FLOAT", lambda a, b, d: saturated(a + b)),
        ("add", "tensor", FLOAT, "FLOAT", lambda a, b, d: a + b),
        ("axpy", "scalar", HALF, "FLOAT", lambda a, b, d: saturated(saturated(a * b) + d)),
        ("mul", "tensor", I32, "INT", lambda a, b, d: narrowed(exactly(a) * b, I32)),
        ("sub", "tensor", I16, "INT", lambda a, b, d: narrowed(exactly(a) - b, I16)),
    ],
)
@settings(max_examples=12)
@given(shape=shapes())
def test_saturation_flags(name, second, dtype, mode, reference, shape):
    check(
        name,
        second,
        dtype,
        dtype,
        reference,
        A2,
        shape,
        lambda: asc.set_saturation_flag(asc.SaturationMode[mode], True),
    )


def shifted(name, value, shift, dtype, rounds):
    bits = 8 * dtype.itemsize
    if name == "shift_right":
        return (value >> shift) + (rounds and dtype.kind == "i" and shift > 0 and value >> shift - 1 & 1)
    if dtype.kind == "u":
        return (value << shift) % 2**bits
    return (value << shift) % 2 ** (bits - 1) - (2 ** (bits - 1) if value < 0 else 0)


@pytest.mark.parametrize("dtype", [I16, U16, I32, U32], ids=str)
@pytest.mark.parametrize(("name", "rounds"), [("shift_left", False), ("shift_right", False), ("shift_right", True)])
@settings(max_examples=12)
@given(shape=shapes(), shift=st.sampled_from([0, 1, 5, 15, 16, 31, 32]))
def test_shifts(name, rounds, dtype, shape, shift):
    rounds = rounds and shape.form != "count"  # which has no round_en
    shift, rng, lanes = min(shift, 8 * dtype.itemsize), shape.rng, 256 // dtype.itemsize
    dst, src = values(rng, dtype), values(rng, dtype)
    expected = dst.copy()
    given = src[shape.elements(1, dtype, lanes)].tolist()
    expected[shape.elements(0, dtype, lanes)] = [shifted(name, value, shift, dtype, rounds) for value in given]
    flags = {"round_en": True} if rounds else {}
    got, _ = run(lambda d, s: getattr(asc, name)(d, s, shift, *shape.arguments(2), **flags), dst, src)
    assert_same(got, expected)


@pytest.mark.parametrize("dtype", [HALF, BFLOAT16, I32], ids=str)
@settings(max_examples=15)
@given(shape=shapes())
def test_duplicate(dtype, shape):
    dst = values(shape.rng, dtype)
    expected = dst.copy()
    expected[shape.elements(0, dtype, 256 // dtype.itemsize)] = dtype.type(-7.3)

    def body(tensor):
        mask, *rest = shape.arguments(1)
        asc.duplicate(tensor, -7.3, mask, *rest[:1], *(rest[1] if rest else ()))

    assert_same(run(body, dst)[0], expected)


@pytest.mark.parametrize("dtype", [HALF, U32], ids=str)
@settings(max_examples=15)
@given(shape=shapes(("mask", "bits")))
def test_copy_keeps_every_bit(dtype, shape):
    dst, src, lanes = values(shape.rng, dtype)[::-1].copy(), values(shape.rng, dtype), 256 // dtype.itemsize
    expected = dst.copy()
    expected[shape.elements(0, dtype, lanes)] = src[shape.elements(1, dtype, lanes)]
    assert run(lambda d, s: asc.copy(d, s, *shape.arguments(2)), dst, src)[0].tobytes() == expected.tobytes()


def test_copy_in_counter_mode_counts_each_repeat():
    def body(dst, src):
        asc.set_mask_count()
        asc.copy(dst, src, 100, 3, asc.CopyRepeatParams(1, 1, 13, 16))

    src = np.arange(384, dtype=I32).reshape(3, 128)
    got, _ = run(body, zeros(I32, 3 * 104 * 4), src.ravel())
    assert_same(got, np.pad(src[:, :100], ((0, 0), (0, 4))).ravel())


@pytest.mark.parametrize("count", [1, 2047, 2049, 8000])
def test_in_place_over_several_batches(count):
    x, y = values(np.random.default_rng(1), HALF), values(np.random.default_rng(2), HALF)
    with np.errstate(all="ignore"):
        expected = np.concatenate([(x + y)[:count], x[count:]])
    assert_same(run(lambda a, b: asc.add(a, a, b, count), x, y)[0], expected)


def test_a_zero_repeat_stride_accumulates_in_order():
    rows = np.random.default_rng(3).normal(size=(40, 128)).astype(HALF)
    total = np.zeros(128, HALF)
    for row in rows:
        total = row + total
    got, _ = run(lambda d, s: asc.add(d, s, d, 128, 40, (1, 1, 1, 0, 8, 0)), zeros(HALF, 256), rows.ravel())
    assert_same(got, total)
    got, _ = run(lambda d, s: asc.axpy(d, s, 1, 128, 40, (1, 1, 0, 8)), zeros(HALF, 256), rows.ravel())
    assert_same(got, total)


def test_32_bit_and_covers_half_its_count():
    ones = np.full(16, -1, I32)
    got, _ = run(lambda d, s: asc.bitwise_and(d, s, s, 16), zeros(I32, 64), ones)
    assert got.tolist() == [-1] * 8 + [0] * 8


@pytest.mark.parametrize("function", ["exp", "ln", "sqrt"])
@np.errstate(all="ignore")
def test_every_half_is_within_an_ulp(function):
    every = np.arange(1 << 16, dtype=U16).view(HALF)
    reference = np.log if function == "ln" else getattr(np, function)
    expected = precisely(reference)(every)
    (got,) = run(lambda x: getattr(asc, function)(x, x, every.size), every)
    numbers = ~np.isnan(expected)
    assert np.isnan(got[~numbers]).all()
    assert np.abs(got.view(U16).astype(int) - expected.view(U16))[numbers].max() <= 1


@pytest.mark.parametrize(("chip", "expected"), [(A2, 3.8e-44), (A5, 0)])
def test_only_the_950_flushes_a_subnormal_exponential(chip, expected):
    assert_same(run(lambda x: asc.exp(x, x, 1), np.float32([-100]), chip=chip)[0], [expected])


@pytest.mark.parametrize(("chip", "expected"), [(A2, 0), (A5, 2.0**-24)])
def test_only_the_950_keeps_the_low_bits_of_a_product(chip, expected):
    x, total = np.float32([1 + 2**-12]), np.float32([-(1 + 2**-11)])
    assert_same(run(lambda d, a: asc.mul_add_dst(d, a, a, 1), total, x, chip=chip)[0], [expected])

"""Casts in every pair and mode."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings

from ascemu import asc
from tests.isa.vector.harness import BFLOAT16, assert_same, refusal, run, shapes, values, zeros
from tests.isa.vector.rounding import WIDE, converted

DIRECTED = ["RINT", "FLOOR", "CEIL", "ROUND", "TRUNC"]
PAIRS = [
    *(
        (pair, ["NONE"])
        for pair in ("int4>float16", "int8>float16", "uint8>float16", "int16>float32", "float16>float32")
    ),
    *((pair, ["NONE"]) for pair in ("bfloat16>float32", "int32>int16", "int32>int64", "int64>int32")),
    *((f"float16>{target}", DIRECTED) for target in ("int16", "int32")),
    *((f"float32>{target}", DIRECTED) for target in ("int16", "int32", "int64", "bfloat16", "float32")),
    *((pair, DIRECTED) for pair in ("bfloat16>int32", "int64>float32")),
    *((f"float16>{target}", ["NONE", *DIRECTED]) for target in ("int4", "int8", "uint8")),
    *((pair, ["NONE", *DIRECTED]) for pair in ("int16>float16", "int32>float32")),
    ("float32>float16", ["NONE", *DIRECTED, "ODD"]),
]
ON_950 = [
    ("float16>bfloat16", ["ROUND"]),
    ("bfloat16>float16", ["CEIL"]),
    ("int16>uint8", ["NONE"]),
    ("int16>int4", ["NONE"]),
]


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def inputs(source):
    """Every value of a type of up to 16 bits. For a wider one, a sample that is rich in ties."""
    if source.name == "int4":
        return np.tile(np.arange(-8, 8), 4).astype(source)
    if source.itemsize <= 2:
        return np.arange(1 << 8 * source.itemsize).astype(f"u{source.itemsize}").view(source)
    if source.itemsize == 8 and np.finfo(WIDE).nmant < 63:
        pytest.skip("the reference needs a long double that holds an int64")
    rng = np.random.default_rng(5)
    bits = values(rng, source, 1 << 16).view(f"u{source.itemsize}")
    cut = rng.integers(0, 8 * source.itemsize - 9, bits.size).astype(bits.dtype)
    ties = (bits >> cut | 1) << cut
    return np.concatenate([bits, ties, ties + 1, ties - 1]).view(source)


def nibbles(array):
    low = array.astype(np.int8).view(np.uint8) & 15
    return low[::2] | low[1::2] << 4


def cast(given, target, mode, before=lambda: None, **settings):
    def body(dst, src):
        before()
        asc.cast(
            dst.reinterpret_cast(target), src.reinterpret_cast(given.dtype), asc.RoundMode[f"CAST_{mode}"], given.size
        )

    result = zeros(np.uint8, given.size // 2) if target.name == "int4" else np.zeros(given.size, target)
    return run(body, result, nibbles(given) if given.dtype.name == "int4" else given, **settings)[0]


def cases(pairs, chip):
    return [(*pair.split(">"), mode, chip) for pair, modes in pairs for mode in modes]


@pytest.mark.parametrize(("source", "target", "mode", "chip"), cases(PAIRS, "910B1") + cases(ON_950, "950PR_9589"))
def test_every_pair_in_every_mode(source, target, mode, chip):
    everything, target = inputs(numpy_type(source)), numpy_type(target)
    chunk = 16384 if max(everything.itemsize, target.itemsize) <= 4 else 8192
    for start in range(0, everything.size, chunk):
        given = everything[start : start + chunk]
        expected = converted(given, target, mode)
        assert_same(cast(given, target, mode, chip=chip), nibbles(expected) if target.name == "int4" else expected)


@pytest.mark.parametrize(("source", "target"), [("f2", "f4"), ("f4", "f2"), ("f2", "i1"), ("i4", "i8")])
@settings(max_examples=15)
@given(shape=shapes())
def test_the_wider_type_sets_the_lanes(source, target, shape):
    source, target, rng = np.dtype(source), np.dtype(target), shape.rng
    lanes = 256 // max(source.itemsize, target.itemsize)
    dst, src = values(rng, target), values(rng, source)
    expected = dst.copy()
    expected[shape.elements(0, target, lanes)] = converted(src[shape.elements(1, source, lanes)], target, "RINT")
    got, _ = run(lambda d, s: asc.cast(d, s, asc.RoundMode.CAST_NONE, *shape.arguments(2)), dst, src)
    assert_same(got, expected)


def flag(mode, on):
    return lambda: asc.set_saturation_flag(asc.SaturationMode[mode], on)


def test_without_cast_saturation_the_low_bits_stay():
    got = cast(np.float16([300, -129, 127, np.nan]), np.dtype("i1"), "RINT", flag("CAST", False))
    assert got.tolist() == [44, 127, 127, 0]
    assert cast(np.int32([65537, -32769]), np.dtype("i2"), "NONE", flag("CAST", False)).tolist() == [1, 32767]


def test_float_saturation_clamps_bfloat16():
    got = cast(np.float32([np.inf, -3.4028235e38, np.nan, 2]), BFLOAT16, "RINT", flag("FLOAT", True))
    limit = ml_dtypes.finfo(BFLOAT16).max
    assert_same(got, [limit, -limit, 0, 2])


def test_int32_to_half_scales():
    given = np.int32([10, -30000, 1 << 20, 1 << 30])
    got = cast(given, np.dtype("f2"), "NONE", lambda: asc.set_deq_scale(0.1))
    with np.errstate(over="ignore"):
        assert_same(got, (given * np.float64(np.float16(0.1))).astype("f2"))


def test_a_scale_that_was_never_set_is_an_error():
    error = refusal(lambda d, s: asc.cast(d, s, asc.RoundMode.CAST_NONE, 8), zeros("f2"), zeros("i4"))
    assert error.code == "uninitialized"


def test_add_deq_relu():
    def body(dst, a, b):
        asc.set_deq_scale(0.5)
        asc.add_deq_relu(dst, a, b, 3)

    assert run(body, zeros("f2", 6), np.int32([3, -9, 70000]), np.int32([4, 2, 10000]))[0].tolist() == [3.5, 0, 40000]


@pytest.mark.parametrize("half_block", [False, True])
@pytest.mark.parametrize("is_vec_deq", [False, True])
@settings(max_examples=8)
@given(shape=shapes())
def test_cast_dequant_fills_half_of_each_block(half_block, is_vec_deq, shape):
    rng = shape.rng
    dst, src = values(rng, "i1"), values(rng, "i2")
    scales, offsets = rng.integers(-40, 40, 16) / 16, rng.integers(-256, 256, 16)
    lanes = np.array([lane % 16 * is_vec_deq for _, lane in shape.lanes(128)], int)
    block, within = np.divmod(shape.elements(0, "i2", 128), 16)
    expected = dst.copy()
    quantised = np.rint(src[shape.elements(1, "i2", 128)] * scales[lanes]) + offsets[lanes]
    expected[32 * block + 16 * half_block + within] = np.clip(quantised, -128, 127)
    noisy = (scales * (1 + 2**-12)).tolist()  # only 10 bits of the mantissa count

    def body(d, s, table):
        asc.set_deq_scale(
            *((table, asc.VdeqInfo(noisy, offsets, [True] * 16)) if is_vec_deq else (noisy[0], offsets[0], True))
        )
        asc.cast_deq(d, s, *shape.arguments(2), is_vec_deq=is_vec_deq, half_block=half_block)

    assert_same(run(body, dst, src, zeros("u8", 128))[0], expected)


def test_truncate():
    got, _ = run(
        lambda d, s: asc.truncate(d, s, 2, asc.RoundMode.CAST_FLOOR),
        zeros("f2", 4),
        np.float16([1.5, -1.5]),
        chip="950PR_9589",
    )
    assert got.tolist() == [1, -2]


def test_a_mode_that_a_pair_lacks_is_refused_with_those_it_has():
    error = refusal(lambda d, s: asc.cast(d, s, asc.RoundMode.CAST_NONE, 8), zeros("i4"), zeros("f2"))
    assert error.code == "dtype"
    assert "CAST_RINT or CAST_FLOOR" in error.message


def test_int4_takes_lanes_in_pairs():
    error = refusal(
        lambda d, s: asc.cast(d.reinterpret_cast(asc.int4), s, asc.RoundMode.CAST_RINT, 7), zeros("u1"), zeros("f2")
    )
    assert error.code == "field-range"

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.mmad import MMAD
from ascemu.isa.instructions.cube.mmad_loops import FROM_BIAS, FROM_L0C, FROM_ZERO, HF32_TIES_TO_EVEN, HF32_TIES_TO_ZERO
from ascemu.isa.machine import Arch, Space
from tests.isa.cube.bench import from_nz, garbage_after, nz, padded, plan_of, random_values, run, stored, zn, zz

DTYPES = [float16, bfloat16, float32, int8, int4]


def operands(dtype):
    total = float32 if dtype.is_float() else int32
    return [(Space.L0C, total), (Space.L0A, dtype), (Space.L0B, dtype), (Space.BT, total)]


def laid_out(dtype, a, b, c, bias, fill=0):
    width = 256 // dtype.bits
    left = padded(a, 1, width, fill).ravel() if len(a) == 1 else zz(a, width, fill)
    return nz(c, 16), left, zn(b, width, fill), padded(bias[None], 1, 16).ravel()


def product(dtype, a, b, c=None, bias=None, fill=0, **fields):
    (m, k), n = a.shape, b.shape[1]
    start = FROM_L0C if c is not None else FROM_BIAS if bias is not None else FROM_ZERO
    flat = laid_out(dtype, a, b, np.ones((m, n)) if c is None else c, np.ones(n) if bias is None else bias, fill)
    arrays = [stored(values, kind) for values, (_, kind) in zip(flat, operands(dtype), strict=True)]
    plan = plan_of(MMAD, operands(dtype), m=m, n=n, k=k, start=start, **fields)
    return from_nz(run(plan, *arrays), m)[:m, :n]


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_random_shapes_agree_with_numpy(dtype):
    rng = np.random.default_rng(dtype.bits)
    for trial in range(30):
        m, n, k = (int(rng.choice([1, 2, 15, 16, 17, 33, 48, 70])) for _ in range(3))
        k += k % 2 * (dtype is int4)
        a, b = random_values(rng, (m, k), dtype), random_values(rng, (k, n), dtype)
        c, bias = rng.integers(-99, 99, (m, n)), rng.integers(-99, 99, n)
        extra, added = [({}, 0), ({"c": c}, c), ({"bias": bias}, bias)][trial % 3]
        padding = np.nan if dtype.is_float() else 0 if dtype is int8 else 7
        np.testing.assert_allclose(
            product(dtype, a, b, fill=padding, **extra), a @ b + added, rtol=0, atol=2e-4 * dtype.is_float()
        )


def test_long_int8_sums_are_exact_and_saturate():
    a, b = np.full((2, 4095), -127), np.full((4095, 16), -127)
    assert (product(int8, a, b) == 4095 * 127 * 127).all()
    assert (product(int8, a, b, c=np.full((2, 16), 2**31 - 5)) == 2**31 - 1).all()


def test_int8_consumes_its_k_padding():
    assert (product(int8, np.ones((16, 16)), np.ones((16, 16)), fill=2) == 16 + 16 * 4).all()


def test_k_direction_align_pads_float_rows_of_a_to_16():
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (32, 36)), rng.integers(-9, 9, (36, 16))
    plan = plan_of(MMAD, operands(float32)[:3], m=32, n=16, k=36, k_direction_align=1)
    arrays = [stored(each, float32) for each in (np.zeros(512), zz(padded(a, 16, 16), 8), zn(b, 8))]
    assert (from_nz(run(plan, *arrays), 32) == a @ b).all()


@pytest.mark.parametrize(("mode", "kept"), [(HF32_TIES_TO_EVEN, [0, 2, 1]), (HF32_TIES_TO_ZERO, [0, 1, 1])])
def test_hf32_rounds_inputs_to_11_mantissa_bits(mode, kept):
    a = 1 + np.array([[0.5], [1.5], [0.75]]) * 2.0**-11
    assert product(float32, a, np.ones((1, 1)), hf32=mode).ravel().tolist() == [1 + bits * 2.0**-11 for bits in kept]


def test_saturation_mode_leaves_no_infinity_or_nan():
    a, largest = np.array([[np.inf], [-np.inf], [np.nan]]), np.finfo(np.float32).max
    assert product(float16, a, np.ones((1, 1)), saturate=1).ravel().tolist() == [largest, -largest, 0]


def float_digest():
    rng = np.random.default_rng(1)
    results = [product(t, random_values(rng, (20, 70), t), random_values(rng, (70, 40), t)) for t in (float16, float32)]
    return hashlib.sha256(np.array(results).tobytes()).hexdigest()


def test_a_host_without_vector_extensions_gets_the_same_bits():
    script = "from tests.isa.cube.test_mmad import float_digest; print(float_digest())"
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[3], capture_output=True, text=True
    )
    assert done.stdout.strip() == float_digest(), done.stderr


@pytest.mark.parametrize("dtype", [float16, float32, int8], ids=repr)
@pytest.mark.parametrize("m", [1, 20])
def test_garbage_reaches_exactly_the_elements_that_use_it(dtype, m):
    rng = np.random.default_rng(m)
    n, k = 24, 44
    for start in (FROM_ZERO, FROM_L0C, FROM_BIAS):
        a, b = rng.integers(0, 2, (m, k)), rng.integers(0, 2, (k, n))
        bad_a, bad_b, bad_c, bad_bias = (
            rng.random(s) < p for s, p in [((m, k), 0.005), ((k, n), 0.005), ((m, n), 0.1), (n, 0.1)]
        )
        values = laid_out(dtype, a, b, np.zeros((m, n)), np.zeros(n))
        arrays = [stored(each, kind) for each, (_, kind) in zip(values, operands(dtype), strict=True)]
        plan = plan_of(MMAD, operands(dtype), m=m, n=n, k=k, start=start)
        got = garbage_after(plan, arrays, laid_out(dtype, bad_a, bad_b, bad_c, bad_bias, fill=dtype is not int8))
        live_a, live_b = (a != 0) | bad_a | dtype.is_float(), (b != 0) | bad_b | dtype.is_float()
        inherited = {FROM_ZERO: False, FROM_L0C: bad_c, FROM_BIAS: bad_bias}[start]
        assert (from_nz(got, m)[:m, :n] == (bad_a @ live_b | live_a @ bad_b | inherited)).all()


@pytest.mark.parametrize(("m", "n", "chained"), [(48, 48, False), (32, 80, True), (47, 79, False)])
def test_only_a_large_mmad_is_ordered_by_the_hardware(m, n, chained):
    assert plan_of(MMAD, operands(float16)[:3], m=m, n=n, k=16).chained is chained


@pytest.mark.parametrize("side", "mnk")
def test_each_side_holds_4095_and_zero_does_nothing(side):
    sides = {"m": 16, "n": 16, "k": 16}
    assert plan_of(MMAD, operands(float16)[:3], **{**sides, side: 4095}).accesses
    assert not plan_of(MMAD, operands(float16)[:3], **{**sides, side: 0}).accesses
    with pytest.raises(Fault, match=f"field-range.*{side} is 4096"):
        plan_of(MMAD, operands(float16)[:3], **{**sides, side: 4096})


@pytest.mark.parametrize(
    ("changed", "fields", "message"),
    [
        ({1: (Space.L1, float16)}, {}, r"dtype.*fm must be in L0A \(A2\), but it is in L1"),
        ({0: (Space.L0C, float16)}, {}, "dtype.*no float16 form"),
        ({2: (Space.L0B, bfloat16)}, {}, r"dtype.*float16\+bfloat16"),
        ({3: (Space.BT, int32)}, {}, "dtype.*bias must be float32"),
        ({}, {"unit_flag": 1}, "field-range.*unit_flag is 1"),
        ({}, {"m": 4095, "k": 4095}, "capacity.*tile by tile"),
        ({}, {"arch": Arch.V3510, "k_direction_align": 1}, "field-range.*false on 950"),
        ({}, {"disable_gemv": 1}, "not-modelled.*disable_gemv.*950 has it"),
        (dict(enumerate(operands(int4))), {"k": 3}, "field-range.*even"),
    ],
)
def test_broken_rules_are_named(changed, fields, message):
    given = [changed.get(index, pair) for index, pair in enumerate(operands(float16))]
    with pytest.raises(Fault, match=message):
        plan_of(MMAD, given, **{"m": 16, "n": 16, "k": 16, **fields})

"""What A2 lacks: refused by name there, and run where it exists."""

import numpy as np
import pytest

from ascemu import asc
from tests.isa.vector.harness import assert_same, refusal, run, values, zeros

A5, P310 = "950PR_9589", "310P3"


@pytest.mark.parametrize(
    ("chip", "dtype", "body", "words"),
    [
        ("910B1", "f4", lambda x, y: asc.subs(x, y, 1, 8), ("Subs", "950")),
        ("910B1", "f4", lambda x, y: asc.adds(x, 1, y, 8), ("Adds", "950")),
        ("910B1", "u4", lambda x, y: asc.scatter(x, y, y, 0, 8), ("Scatter", "310P, 950")),
        ("910B1", "i4", lambda x, y: asc.shift_left(x, y, y, 8), ("ShiftLeft", "950")),
        ("910B1", "f4", lambda x, y: asc.copy(x, y, 8), ("Copy", "950")),
        ("910B1", "f4", lambda x, y: asc.rp_sort16(x, y, 1), ("RpSort16", "310P")),
        ("910B1", "u1", lambda x, y: asc.add(x, y, y, 8), ("Add", "uint8", "950")),
        (P310, "i4", lambda x, y: asc.shift_left(x, y, 1, 8), ("ShiftLeft", "910B")),
        (
            P310,
            "f4",
            lambda x, y: asc.whole_reduce_max(x, y, 8, 1, 1, 1, 8, asc.ReduceOrder(2)),
            ("ONLY_VALUE", "910B"),
        ),
        (A5, "f4", lambda x, y: asc.set_saturation_flag(asc.SaturationMode.FLOAT, True), ("SetSaturationFlag", "910B")),
        (A5, "u1", lambda x, y: asc.add(x, y, y, 8, 1, asc.BinaryRepeatParams()), ("Add", "count form")),
    ],
)
def test_a_refusal_names_the_call_and_the_chips_that_have_it(chip, dtype, body, words):
    error = refusal(body, zeros(dtype), zeros(dtype), chip=chip)
    assert error.code in ("not-modelled", "dtype")
    assert all(word in error.message for word in words), error.message


def test_the_scalar_can_come_first():
    def body(difference, quotient, src):
        asc.subs(difference, 10, src, 2)
        asc.divs(quotient, 10, src, 2)

    difference, quotient, _ = run(body, zeros("f4", 8), zeros("f4", 8), np.float32([4, -2]), chip=A5)
    assert (difference.tolist(), quotient.tolist()) == ([6, 12], [2.5, -5])


@pytest.mark.parametrize(
    ("name", "dtype", "given", "expected"),
    [
        ("shift_left", "i2", [3, -21846, 1], [12, -10924, 0]),
        ("shift_left", "u8", [3, 1 << 63 | 1, 1], [12, 2, 0]),
        ("shift_right", "i2", [13, -3, -5], [3, -2, -1]),
        ("shift_right", "u8", [13, 1 << 63, 5], [3, 1 << 62, 0]),
    ],
)
def test_shifts_by_a_tensor(name, dtype, given, expected):
    src, shifts = np.array(given, dtype), np.array([2, 1, 70], f"i{np.dtype(dtype).itemsize}")
    assert run(lambda x, n: getattr(asc, name)(x, x, n, 3), src, shifts, chip=A5)[0].tolist() == expected


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_interleave_and_back(dtype):
    a, b = np.arange(10).astype(dtype), np.arange(50, 60).astype(dtype)
    mixed = run(lambda *tensors: asc.interleave(*tensors, 10), a, a, a, b, chip=A5)[:2]
    assert_same(np.concatenate(mixed), np.stack([a, b], 1).ravel())
    parted = run(lambda *tensors: asc.de_interleave(*tensors, 10), b, b, *mixed, chip=A5)[:2]
    assert_same(np.concatenate(parted), [*a, *b])
    even, odd, _ = run(lambda x, y, z: asc.de_interleave(x, y, z, 10), a[:5], a[:5], b, chip=A5)
    assert (even.tolist(), odd.tolist()) == (b[::2].tolist(), b[1::2].tolist())


@pytest.mark.parametrize("kind", "iu")
def test_mull(kind):
    a, b = (values(np.random.default_rng(seed), f"{kind}4", 512) for seed in (1, 2))
    low, high = run(lambda x, y: asc.mull(x, y, x, y, 128), a, b, chip=A5)
    assert_same(np.stack([low, high], 1).ravel().view(f"{kind}8"), a.astype(f"{kind}8") * b)


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize(("mode", "numpy_mode"), list(enumerate(["edge", "symmetric", "reflect"])))
def test_vector_padding(mode, numpy_mode, right):
    src = np.arange(1, 81, dtype="i4").reshape(10, 8)
    padded = np.pad(src, ((0, 0), (8, 8)), numpy_mode)
    if numpy_mode == "reflect":
        padded[:, [0, -1]] = 0
    expected = (padded[:, 16:] if right else padded[:, :8]).ravel()
    got, _ = run(lambda d, s: asc.vector_padding(d, s, mode, right, 75), zeros("i4", 320), src.ravel(), chip=P310)
    assert_same(got, np.pad(expected[:75], (0, 5)))

"""Each intrinsic's arguments, through its Python function. test_kernels.py calls a few of them from C++."""

import operator

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.cpp.interface import interface
from tests.support import drain, gm, ub

# Three rows of two repeats. dst starts as the last.
A, B, C = ROWS = np.random.default_rng(0).integers(1, 9, (3, 128)).astype(np.float32)
TWO = (2, 1, 1, 1, 8, 8, 8)
ONE = (2, 1, 1, 8, 8)


def call(name, *arguments):
    interface().calls[name][0].function(*arguments)


def result(work):
    """dst after `work(dst, a, b)`."""

    @asc.jit
    def kernel(rows, out):
        tile = ub(size=384)
        call("copy_gm_to_ubuf", tile, gm(rows), 0, 1, 48, 0, 0)
        drain()
        work(tile[256:], tile, tile[128:])
        drain()
        call("copy_ubuf_to_gm", gm(out), tile[256:], 0, 1, 16, 0, 0)

    out = np.zeros(128, np.float32)
    with ascemu.Device(timing=False):
        kernel[1](ROWS, out)
    return out


@pytest.mark.parametrize(
    ("name", "expected"),
    {"vsub": A - B, "vdiv": A / B, "vmin": np.minimum(A, B), "vmla": A * B + C, "vmadd": A * C + B}.items(),
)
def test_two_sources(name, expected):
    np.testing.assert_allclose(result(lambda dst, a, b: call(name, dst, a, b, *TWO)), expected, rtol=1e-6)


def test_strides_are_those_of_blocks_and_then_those_of_repeats():
    out = result(lambda dst, a, b: call("vadd", dst, a, b, 2, 1, 0, 1, 8, 1, 0))
    np.testing.assert_array_equal(out, np.r_[np.tile(A[:8], 8), np.tile(A[8:16], 8)] + np.tile(B[:64], 2))


@pytest.mark.parametrize(
    ("name", "scalar", "expected"), [("vsqrt", (), np.sqrt(A)), ("vmuls", (3,), 3 * A), ("vaxpy", (3,), 3 * A + C)]
)
def test_one_source(name, scalar, expected):
    np.testing.assert_allclose(result(lambda dst, a, b: call(name, dst, a, *scalar, *ONE)), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "mode", "expected"),
    [
        ("vcadd", (), A.reshape(2, 64).sum(axis=1)),
        ("vcmin", (2,), A.reshape(2, 64).min(axis=1)),
        ("vcgmax", (), A.reshape(16, 8).max(axis=1)),
        ("vcpadd", (), A.reshape(64, 2).sum(axis=1)),
    ],
)
def test_reductions(name, mode, expected):
    out = result(lambda dst, a, b: call(name, dst, a, 2, 1, 1, 8, *mode))
    np.testing.assert_array_equal(out[: len(expected)], expected)


@pytest.mark.parametrize(("suffix", "rounded"), {"r": np.rint, "f": np.floor, "c": np.ceil}.items())
def test_a_conversions_name_gives_its_rounding(suffix, rounded):
    def work(dst, a, b):
        call("vmuls", a, a, 0.5, *ONE)
        call("vconv_f322s32" + suffix, dst.reinterpret_cast(asc.int32), a, *ONE)

    np.testing.assert_array_equal(result(work).view(np.int32), rounded(A / 2))


def test_a_conversion_refuses_other_types():
    with pytest.raises(ascemu.KernelError, match="converts float32 to float16, not float32 to float32"):
        result(lambda dst, a, b: call("vconv_f322f16", dst, a, *ONE))


@pytest.mark.parametrize("relation", ["lt", "ge"])
def test_comparing_and_selecting(relation):
    holds = getattr(operator, relation)(A, B)
    out = result(lambda dst, a, b: call(f"vcmpv_{relation}", dst.reinterpret_cast(asc.uint8), a, b, *TWO))
    np.testing.assert_array_equal(np.unpackbits(out[:4].view(np.uint8), bitorder="little"), holds)

    def select(dst, a, b):
        call(f"vcmp_{relation}", a, b, 1, *TWO[1:])
        drain()
        call("vsel", dst, a, b, 1, *TWO[1:])

    np.testing.assert_array_equal(result(select)[:64], np.where(holds, A, B)[:64])


def test_filling_obeys_the_mask():
    def work(dst, a, b):
        call("set_vector_mask", 0, 0b101)
        call("vector_dup", dst, -1, 2, 1, 1, 8, 0)

    assert np.flatnonzero(result(work) == -1).tolist() == [0, 2, 64, 66]


def test_broadcasting_blocks():
    np.testing.assert_array_equal(result(lambda dst, a, b: call("vbrcb", dst, a, 1, 8, 2)), A[:16].repeat(8))


def test_copies_of_bytes():
    @asc.jit
    def kernel(x, y):
        call("copy_gm_to_ubuf_align_b32", ub(), gm(x), 0, 2, 12, 0, 0, 8, 0)
        drain()
        call("copy_ubuf_to_gm_align_b32", gm(y), ub(), 0, 2, 12, 0, 0, 0, 4)

    y = np.zeros(8, np.float32)
    kernel[1](np.arange(1, 9, dtype=np.float32), y)
    assert y.tolist() == [1, 2, 3, 0, 6, 7, 8, 0]

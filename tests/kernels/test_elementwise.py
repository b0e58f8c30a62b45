import math

import numpy as np
import pytest

import ascemu
from ascemu.kernels import add, axpy, complex_mul, gelu
from tests.kernels.vector_checks import checked, on_both_chips, random, refused

AXPY_TYPES = [("float16", "float16"), ("float32", "float32"), ("float32", "float16")]


@pytest.mark.parametrize("form", ["count", "mask"])
@pytest.mark.parametrize(("dst_type", "src_type"), AXPY_TYPES)
@pytest.mark.parametrize("count", [0, 1, 256, 257, 40009])
def test_axpy(count, dst_type, src_type, form):
    dst, src = (np.arange(count) % 97).astype(dst_type), (np.arange(count) % 13 - 6).astype(src_type)
    before = dst.copy()
    result = checked(axpy, dst, src, 0.5, form=form, chip="910B4" if count % 2 else "910B1")
    np.testing.assert_array_equal(result.output, np.arange(count) % 97 + (np.arange(count) % 13 - 6) / 2)
    np.testing.assert_array_equal(dst, before)


def test_axpy_with_more_repeats_than_one_instruction_takes():
    checked(axpy, random(17000, "float32", 1), random(17000, "float16", 2), -1.3, form="mask", buffers=1, cores=1)


@pytest.mark.parametrize("form", ["count", "mask"])
@pytest.mark.parametrize(("dst_type", "src_type"), AXPY_TYPES)
def test_axpy_with_nan_and_inf(dst_type, src_type, form):
    inf, nan = np.inf, np.nan
    dst, src = np.array([1, nan, inf, inf, 1], dst_type), np.array([nan, 1, 1, -inf, -inf], src_type)
    np.testing.assert_array_equal(checked(axpy, dst, src, 2, form=form).output, [nan, nan, inf, nan, -inf])


def test_axpy_refuses_a_source_wider_than_its_destination():
    refused(axpy, np.ones(4, np.float16), np.ones(4, np.float32), 1, match="dst is float16, src is float32")


@on_both_chips
@pytest.mark.parametrize("approximate", ["tanh", "none"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 9973)])
def test_gelu(shape, dtype, approximate, chip):
    x = random(shape, dtype, scale=3)
    assert checked(gelu, x, approximate, chip=chip, cores=2).output.shape == shape


def test_gelu_of_every_finite_float16():
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    checked(gelu, x[np.isfinite(x)])


def test_gelu_is_x_times_the_normal_distribution():
    x = np.array([-30, -1, 0, 1, 2, 1e30], np.float32)
    expected = [0, -0.15865525, 0, 0.84134475, 1.95449974, 1e30]
    np.testing.assert_allclose(gelu(x, "none"), expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(gelu(x), expected, rtol=1e-6, atol=2e-4)
    refused(gelu, x, "erf", match="'tanh' or 'none'")


@on_both_chips
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("operator", [add, gelu], ids=["add", "gelu"])
def test_large_inputs_reach_80_percent_of_the_memory_bandwidth(operator, dtype, chip):
    with ascemu.Device(chip, values=False, checks=False):
        (report,) = operator.run(*operator.input_specs((1 << 25,), dtype)).reports
    assert report.profile.paths["HBM"].utilisation >= 0.8


def test_complex_mul_squares_the_vendors_example():
    x = np.array([[1 + 1j, 1 + 1j], [2 + 2j, 2 + 2j]], np.complex64)
    assert complex_mul(x, x).tolist() == [[2j, 2j], [8j, 8j]]


@on_both_chips
@pytest.mark.parametrize("dtype", ["complex64", "complex32"])
@pytest.mark.parametrize("shape", [(0,), (1,), (5, 13), (10007,)])
def test_complex_mul(shape, dtype, chip):
    x, y = complex_mul.make_inputs(shape, dtype, math.prod(shape))
    checked(complex_mul, x, y, chip=chip, cores=2)


def test_complex32_is_float16_in_pairs():
    x, y = np.array([[1, 2]], np.float16), np.array([[3, -4]], np.float16)
    assert complex_mul(x, y).tolist() == [[11, 2]]
    triples = np.ones((2, 3), np.float16)
    refused(complex_mul, triples, triples, match="last axis of 2", status="ACL_ERROR_INVALID_PARAM")
    refused(complex_mul, x, np.ones((2, 2), np.float16), match="equal", status="ACL_ERROR_OP_INPUT_NOT_MATCH")
    refused(complex_mul, x, np.ones(1, np.complex64), match="y is complex64", status="ACL_ERROR_UNSUPPORTED_DATA_TYPE")

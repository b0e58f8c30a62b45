import numpy as np
import pytest

from ascemu.kernels import layer_norm, reduce_sum, rms_norm, softmax
from tests.kernels.vector_checks import checked, random, refused

# One element; empty; many short rows; primes; a pitch too long for a repeat stride; rows longer than UB.
SHAPES = [(1,), (0, 5), (3, 0), (1031, 3), (2, 11, 131), (5, 2053), (2, 50021)]
SETUPS = [("910B1", "float32"), ("910B4", "float16"), ("910B1", "bfloat16"), ("910B4", "float32")]


@pytest.mark.parametrize(("chip", "dtype"), SETUPS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("operator", [softmax, rms_norm, layer_norm, reduce_sum], ids=lambda operator: operator.name)
def test_row_operators(operator, shape, chip, dtype):
    checked(operator, *operator.make_inputs(shape, dtype, len(shape)), chip=chip)


@pytest.mark.parametrize("options", [{"tile": 16}, {"tile": 1000, "buffers": 1}, {"cores": 1}], ids=str)
@pytest.mark.parametrize("operator", [softmax, layer_norm, reduce_sum], ids=lambda operator: operator.name)
def test_any_tiling_gives_the_same_rows(operator, options):
    checked(operator, *operator.make_inputs((37, 101)), **options)


def test_softmax_is_stable_and_takes_masked_entries():
    x = np.array([[1000, 1000 + np.log(3)], [-np.inf, -1000]], np.float32)
    np.testing.assert_allclose(checked(softmax, x).output, [[0.25, 0.75], [0, 1]], rtol=1e-4)


def test_a_nan_spoils_only_its_own_row():
    x = np.array([[np.nan, 1], [2, 2]], np.float16)
    np.testing.assert_array_equal(softmax(x), [[np.nan, np.nan], [0.5, 0.5]])


def test_rms_norm_by_hand():
    x, gamma = np.array([[1, 7], [-2, 2]], np.float32), np.array([10, 1], np.float32)
    np.testing.assert_allclose(rms_norm(x, gamma, epsilon=0), [[2, 1.4], [-10, 1]], rtol=1e-6)
    np.testing.assert_allclose(rms_norm(x[1], epsilon=12), [-0.5, 0.5], rtol=1e-6)


def test_layer_norm_does_not_cancel_far_from_zero():
    x = np.array([10001, 9999] * 32, np.float32)
    beta = np.full(64, 5, np.float32)
    np.testing.assert_allclose(layer_norm(x, beta=beta, epsilon=0), [6, 4] * 32, rtol=1e-6)


def test_float16_squares_do_not_overflow():
    np.testing.assert_array_equal(rms_norm(np.full(100, 60000, np.float16)), np.ones(100))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 301, 37), (2, 3, 20011), (5003, 2, 1), (2, 0, 3)], ids=str)
def test_reduce_sum_along_any_axis(shape, axis):
    x = np.random.default_rng(0).integers(-9, 10, shape).astype(np.float32)
    output = checked(reduce_sum, x, axis, keepdims=axis == 1, chip="910B4").output
    np.testing.assert_array_equal(output, x.sum(axis, keepdims=axis == 1), strict=True)


def test_one_long_row_is_shared_among_the_cores():
    x = (np.arange(300_007) % 3 - 1 + (np.arange(300_007) % 1000 == 0)).astype(np.float16)
    result = checked(reduce_sum, x)
    assert result.output == 300
    assert [report.blocks for report in result.reports] == [48, 1]


@pytest.mark.parametrize("shape", [(1_000_003,), (40_001, 3)])
def test_long_sums_of_one_sign_are_within_the_tolerance(shape):
    checked(reduce_sum, np.abs(random(shape, "float32")) + 1, axis=0, cores=1)


def test_a_long_row_of_equal_terms_keeps_its_digits():
    x = np.full(2_000_003, 0.1, np.float32)
    assert reduce_sum(x, cores=1) == pytest.approx(200_000.3, rel=1e-5)
    np.testing.assert_allclose(rms_norm(x, epsilon=0), 1, rtol=1e-5)


def test_refusals():
    x = np.ones((2, 3), np.float32)
    refused(softmax, np.float32(1), match="x is a scalar")
    refused(rms_norm, x, np.ones(2, np.float32), match=r"gamma has shape \[2\], but must be \[3\]")
    refused(layer_norm, x, None, x, match=r"beta has shape \[2, 3\]")
    refused(layer_norm, x, epsilon=-1, match="epsilon is -1")
    refused(reduce_sum, x, axis=2, match="axis is 2, but x has 2 axes")


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_along_any_axis(axis):
    x = random((5, 37, 19), "float32")
    expected = np.exp(x) / np.exp(x).sum(axis, keepdims=True)
    np.testing.assert_allclose(checked(softmax, x, dim=axis).output, expected, rtol=1e-5)
    refused(softmax, x, axis=3, match="axis is 3, but x has 3 axes")


@pytest.mark.parametrize("axis", [None, (0, 1), (-1, 1)], ids=str)
def test_reduce_sum_over_several_axes(axis):
    x = np.arange(2 * 3 * 5, dtype=np.float32).reshape(2, 3, 5)
    for keepdims in (False, True):
        output = checked(reduce_sum, x, dim=axis, keepdim=keepdims).output
        np.testing.assert_array_equal(output, x.sum(axis, keepdims=keepdims), strict=True)
    refused(reduce_sum, x, axis=(0, 2), match="adjacent")


def test_pytorchs_keywords_are_understood():
    x, two = np.array([[1, -1]], np.float32), np.full(2, 2, np.float32)
    np.testing.assert_allclose(layer_norm(x, weight=two, bias=two, eps=3), [[3, 1]], rtol=1e-6)
    refused(rms_norm, x, eps=1, epsilon=2, match="epsilon is given twice")

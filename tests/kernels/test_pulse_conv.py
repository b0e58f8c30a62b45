import numpy as np
import pytest

from ascemu.kernels import pulse_conv
from tests.kernels.vector_checks import checked, on_both_chips, random, refused


def test_an_impulse_gives_the_decayed_weights():
    x, w = np.array([0, 1, 0, 0, 0], np.float32), np.array([3, 4, 8], np.float32)
    np.testing.assert_allclose(pulse_conv(x, w, tau=1 / np.log(2)), [0, 3, 2, 2, 0], rtol=1e-6)


@on_both_chips
@pytest.mark.parametrize("strategy", pulse_conv.strategies)
@pytest.mark.parametrize(("length", "ksize"), [(1, 1), (5, 9), (128, 3), (129, 8), (3001, 17), (401, 200)])
def test_matches_numpys_convolution(length, ksize, strategy, chip):
    x, w = random(length, "float32", 1), random(ksize, "float32", 2)
    expected = np.convolve(x.astype(float), w * np.exp(-np.arange(ksize) / 50))[:length]
    result = checked(pulse_conv, x, w, tau=50, ksize=ksize, strategy=strategy, chip=chip)
    np.testing.assert_allclose(result.output, expected, rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(0,), (3, 211)])
def test_each_signal_of_a_batch_starts_from_zeros(shape, dtype):
    checked(pulse_conv, random(shape, dtype, 1), random(5, dtype, 2), 3.0, tile=100)


def test_the_longest_kernel():
    checked(pulse_conv, random(4100, "float32", 1), random(4096, "float32", 2), tau=1e4, cores=1)


@pytest.mark.parametrize(("tau", "expected"), [(1e-300, [2, 2, 2]), (np.inf, [2, 5, 5])])
def test_extreme_time_constants(tau, expected):
    assert pulse_conv(np.ones(3, np.float32), np.array([2, 3], np.float32), tau).tolist() == expected


def test_refusals():
    x, w = np.ones(9, np.float32), np.ones(3, np.float32)
    refused(pulse_conv, x, w, match="tau is missing", status="ACLNN_ERR_PARAM_NULLPTR")
    for tau in (0, -1, np.nan):
        refused(pulse_conv, x, w, tau, match="must be above 0")
    refused(pulse_conv, x, w, 1, ksize=4, match="ksize is 4, but w has 3")
    refused(pulse_conv, x, w[:0], 1, match="from 1 to 4096")
    refused(pulse_conv, x, np.ones(4097, np.float32), 1, match="from 1 to 4096")
    refused(pulse_conv, x, w[None], 1, match="must be 1-D")

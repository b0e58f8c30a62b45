"""What the tests of each framework's adapter share: a small network in NumPy, and a faulty operator."""

from dataclasses import replace

import numpy as np

from ascemu import asc, kernels
from ascemu.kernels.common import global_tensor, scratch

BATCHES = (5, 2, 9)
SHAPE = (2, 3, 37)
WEIGHTS = np.float32([0.5, -1, 2, 0.25])


def batch_of(size):
    return np.random.default_rng(size).standard_normal((size, *SHAPE)).astype(np.float32)


def expected(x):
    """relu(pulse_conv(x, WEIGHTS, tau=4) + x)"""
    taps = WEIGHTS * np.exp(-np.arange(len(WEIGHTS)) / 4)
    return np.maximum(np.apply_along_axis(lambda row: np.convolve(row, taps)[: len(row)], -1, x) + x, 0)


@asc.jit
def read_too_much(x, y, z, workspace, tiling):
    asc.data_copy(scratch(asc.TPipe(), x.dtype, 4096), global_tensor(x), 4096)


FAULTY = replace(kernels.add, kernel=read_too_much)

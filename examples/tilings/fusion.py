"""y = relu(3x − 1): in one pass, or in three that go back to GM in between."""

from collections.abc import Callable

import numpy as np
from streaming import TILE, Stream, tensor

from ascemu import asc

CORES = 32


def scale(result: asc.LocalTensor, x: asc.LocalTensor) -> None:
    asc.muls(result, x, 3.0, TILE)


def shift(result: asc.LocalTensor, x: asc.LocalTensor) -> None:
    asc.adds(result, x, -1.0, TILE)


def rectify(result: asc.LocalTensor, x: asc.LocalTensor) -> None:
    asc.relu(result, x, TILE)


def all_three(result: asc.LocalTensor, x: asc.LocalTensor) -> None:
    scale(result, x)
    shift(result, result)
    rectify(result, result)


def one_pass(step: Callable[..., None], x: np.ndarray) -> np.ndarray:
    @asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
    def elementwise(x: asc.GlobalAddress, y: asc.GlobalAddress, size: int) -> None:
        stream, x_gm, y_gm = Stream(1), tensor(x), tensor(y)
        for start in range(0, size, CORES * TILE):
            stream.apply(step, y_gm[start:], x_gm[start:])

    y = np.empty_like(x)
    elementwise[CORES](x, y, x.size)
    return y


def run(fused: bool, shape: tuple[int, ...] = (32, 65536)) -> bool:
    y = x = np.random.default_rng(0).random(shape, np.float32)
    assert x.size % (CORES * TILE) == 0, f"the size must be a multiple of {CORES * TILE}"
    for step in [all_three] if fused else [scale, shift, rectify]:
        y = one_pass(step, y)
    return np.array_equal(y, np.maximum(3 * x - 1, 0))

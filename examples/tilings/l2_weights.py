"""y[b] = x[b] · w for each b of a batch: the weights are read again and again, the activations once."""

import numpy as np
from streaming import TILE, Stream, tensor

import ascemu
from ascemu import asc

CORES = 32


def multiply(result: asc.LocalTensor, x: asc.LocalTensor, w: asc.LocalTensor) -> None:
    asc.mul(result, x, w, TILE)


@asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
def weigh(
    x: asc.GlobalAddress, w: asc.GlobalAddress, y: asc.GlobalAddress, batch: int, size: int, bypass: bool
) -> None:
    stream = Stream(2)
    x_gm, w_gm, y_gm = tensor(x, bypass), tensor(w), tensor(y, bypass)
    for row in range(0, batch * size, size):
        for start in range(0, size, CORES * TILE):
            stream.apply(multiply, y_gm[row + start :], x_gm[row + start :], w_gm[start:])


def run(bypass: bool, shape: tuple[int, ...] = (2, 131072)) -> bool | None:
    batch, size = shape
    assert size % (CORES * TILE) == 0, f"the weights' size must be a multiple of {CORES * TILE}"
    if not ascemu.current_device().values:
        rows = [ascemu.placeholder(each, np.float32) for each in (shape, (size,), shape)]
        weigh[CORES](*rows, batch, size, bypass)
        return None
    random = np.random.default_rng(0)
    x, w, y = random.random(shape, np.float32), random.random(size, np.float32), np.empty(shape, np.float32)
    weigh[CORES](x, w, y, batch, size, bypass)
    return np.array_equal(y, x * w)

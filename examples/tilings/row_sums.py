"""The sum of each row of a float32 matrix, split among the cores in two ways. Columns come in multiples of 8."""

import numpy as np

from ascemu import asc, current_device

FLOAT, BLOCK = 4, 32  # bytes


def ceil_div(value: int, divisor: int) -> int:
    return (value + divisor - 1) // divisor


@asc.jit
def add_up(x: asc.GlobalAddress, y: asc.GlobalAddress, rows: range, columns: range, pitch: int, tile: int) -> None:
    """Add the sum of these columns of each of these rows to y."""
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    pipe, inward, outward = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    scratch = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(inward, 2, tile * FLOAT)
    pipe.init_buffer(outward, 2, BLOCK)
    pipe.init_buffer(scratch, tile * FLOAT)
    asc.set_atomic_add(asc.float32)
    for row in rows:
        for first in columns[::tile]:
            count = min(tile, columns.stop - first)
            values = inward.alloc_tensor(asc.float32)
            asc.data_copy(values, x_gm[row * pitch + first :], count)
            inward.enque(values)
            values, total = inward.deque(asc.float32), outward.alloc_tensor(asc.float32)
            asc.reduce_sum(total, values, scratch.get(asc.float32), count)
            inward.free_tensor(values)
            outward.enque(total)
            total = outward.deque(asc.float32)
            asc.data_copy_pad(y_gm[row:], total, asc.DataCopyExtParams(1, FLOAT, 0, 0))
            outward.free_tensor(total)
    asc.set_atomic_none()


@asc.jit
def whole_rows(x: asc.GlobalAddress, y: asc.GlobalAddress, rows: int, columns: int, tile: int) -> None:
    add_up(x, y, range(asc.get_block_idx(), rows, asc.get_block_num()), range(columns), columns, tile)


@asc.jit
def column_strips(x: asc.GlobalAddress, y: asc.GlobalAddress, rows: int, columns: int, strip: int) -> None:
    first = asc.get_block_idx() * strip
    add_up(x, y, range(rows), range(first, min(first + strip, columns)), columns, min(strip, 8192))


def matrix(shape: tuple[int, int]) -> np.ndarray:
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(0).integers(0, 8, shape).astype(np.float32)


def by_rows(tile: int, shape: tuple[int, int]) -> bool:
    x, y = matrix(shape), np.zeros(shape[0], np.float32)
    whole_rows[min(shape[0], current_device().chip.vector_cores)](x, y, *shape, tile)
    return np.array_equal(y, x.sum(axis=1))


def by_columns(cores: int, shape: tuple[int, int]) -> bool:
    x, y = matrix(shape), np.zeros(shape[0], np.float32)
    strip = 8 * ceil_div(shape[1], 8 * cores)
    column_strips[ceil_div(shape[1], strip)](x, y, *shape, strip)
    return np.array_equal(y, x.sum(axis=1))

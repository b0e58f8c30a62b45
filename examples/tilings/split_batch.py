"""y = 2x for a batch with fewer rows than there are cores, so each core takes a strip of columns.

A strip's width is rounded up to a multiple of `align` bytes.
"""

import numpy as np

from ascemu import asc

HALF, BLOCK = 2, 32  # bytes


def round_up(value: int, unit: int) -> int:
    return (value + unit - 1) // unit * unit


@asc.jit
def double_strip(x: asc.GlobalAddress, y: asc.GlobalAddress, rows: int, columns: int, strip: int) -> None:
    first = asc.get_block_idx() * strip
    width = min(strip, columns - first) * HALF
    gap, size = columns * HALF - width, rows * round_up(width, BLOCK)
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    pipe, inward, outward = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inward, 1, size)
    pipe.init_buffer(outward, 1, size)

    source = inward.alloc_tensor(asc.half)
    asc.data_copy_pad(source, x_gm, asc.DataCopyExtParams(rows, width, gap, 0), asc.DataCopyPadExtParams())
    inward.enque(source)
    source, result = inward.deque(asc.half), outward.alloc_tensor(asc.half)
    asc.muls(result, source, 2.0, size // HALF)
    inward.free_tensor(source)
    outward.enque(result)
    result = outward.deque(asc.half)
    asc.data_copy_pad(y_gm, result, asc.DataCopyExtParams(rows, width, 0, gap))
    outward.free_tensor(result)


def run(align: int, cores: int = 40, shape: tuple[int, ...] = (32, 20224)) -> bool:
    x = np.random.default_rng(0).random(shape).astype(np.float16)
    y, (rows, columns) = np.zeros_like(x), shape
    strip = round_up(round_up(columns, cores) // cores, max(1, align // HALF))
    double_strip[round_up(columns, strip) // strip](x, y, rows, columns, strip)
    return np.array_equal(y, 2 * x)

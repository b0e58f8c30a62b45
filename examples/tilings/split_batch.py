"""y = 2x for a small batch, with each core's share rounded up to a multiple of `align` bytes."""

import numpy as np

from ascemu import asc

HALF = 2  # bytes


@asc.jit
def double_share(x: asc.GlobalAddress, y: asc.GlobalAddress, size: int, share: int) -> None:
    start = asc.get_block_idx() * share
    count = min(share, size - start)
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + start)
    y_gm.set_global_buffer(y + start)
    pipe, inward, outward = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inward, 1, share * HALF)
    pipe.init_buffer(outward, 1, share * HALF)
    one_burst = asc.DataCopyExtParams(1, count * HALF, 0, 0)

    source = inward.alloc_tensor(asc.half)
    asc.data_copy_pad(source, x_gm, one_burst, asc.DataCopyPadExtParams())
    inward.enque(source)
    source, result = inward.deque(asc.half), outward.alloc_tensor(asc.half)
    asc.muls(result, source, 2.0, count)
    inward.free_tensor(source)
    outward.enque(result)
    result = outward.deque(asc.half)
    asc.data_copy_pad(y_gm, result, one_burst)
    outward.free_tensor(result)


def run(align: int, cores: int = 16, shape: tuple[int, ...] = (16, 45)) -> bool:
    x = np.random.default_rng(0).random(shape).astype(np.float16)
    y = np.zeros_like(x)
    unit = max(1, align // HALF)
    share = -(-x.size // (cores * unit)) * unit
    double_share[-(-x.size // share)](x, y, x.size, share)
    return np.array_equal(y, 2 * x)

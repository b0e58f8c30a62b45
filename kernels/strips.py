"""Float32 operations over a rectangle in the mask/repeat/stride form, which can broadcast or accumulate an operand."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ascemu import asc
from ascemu.kernels.common import MAX_REPEATS, ceil_div

__ascemu_helpers__ = True  # reports and diagnostics name the line that called these

LANES = 64  # float32 elements in a repeat
PER_BLOCK = 8  # and in a block


class Walk(NamedTuple):
    """How an operand moves, in elements, from one row to the next and from one strip of 64 columns to the next."""

    tensor: asc.LocalTensor
    per_row: int
    per_strip: int
    block_stride: int = 1  # 0 reads one block for all eight

    def at(self, row: int, strip: int) -> asc.LocalTensor:
        return self.tensor[row * self.per_row + strip * self.per_strip :]


def sweep(operation: Callable[..., None], dst: Walk, src0: Walk, src1: Walk, rows: int, width: int) -> None:
    """Apply a binary operation to `rows` × `width` elements, repeating down or across: whichever takes fewer calls."""
    walks = (dst, src0, src1)
    block_strides = [walk.block_stride for walk in walks]
    down = [walk.per_row // PER_BLOCK for walk in walks]
    strips, tail = divmod(width, LANES)
    if rows > strips and max(down) <= MAX_REPEATS:
        strides = asc.BinaryRepeatParams(*block_strides, *down)
        for strip in range(ceil_div(width, LANES)):
            operation(*(walk.at(0, strip) for walk in walks), LANES if strip < strips else tail, rows, strides)
        return
    strides = asc.BinaryRepeatParams(*block_strides, *(walk.per_strip // PER_BLOCK for walk in walks))
    for row in range(rows):
        if strips:
            operation(*(walk.at(row, 0) for walk in walks), LANES, strips, strides)
        if tail:
            operation(*(walk.at(row, strips) for walk in walks), tail, 1, strides)

"""Float32 operations over a rectangle in the mask/repeat/stride form, which can broadcast or accumulate an operand."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ascemu import asc
from ascemu.kernels.common import MAX_REPEATS

__ascemu_helpers__ = True  # reports and diagnostics name the line that called these

LANES = 64  # float32 elements in a repeat
PER_BLOCK = 8  # and in a block


class Walk(NamedTuple):
    """How an operand moves, in elements, from one row to the next and from one strip of 64 columns to the next."""

    tensor: asc.LocalTensor
    per_row: int
    per_strip: int
    block_stride: int = 1  # 0 reads one block for all eight


def sweep(operation: Callable[..., None], dst: Walk, src0: Walk, src1: Walk, rows: int, width: int) -> None:
    """Apply a binary operation to `rows` × `width` elements, repeating down or across: whichever takes fewer calls."""
    strips, tail = divmod(width, LANES)
    down = dst.per_row // PER_BLOCK, src0.per_row // PER_BLOCK, src1.per_row // PER_BLOCK
    if rows > strips and max(down) <= MAX_REPEATS:
        strides = asc.BinaryRepeatParams(dst.block_stride, src0.block_stride, src1.block_stride, *down)
        a, b, c = dst.tensor, src0.tensor, src1.tensor
        for strip in range(strips + 1 if tail else strips):
            if strip:
                a = a[dst.per_strip] if dst.per_strip else a
                b = a if src0 is dst else b[src0.per_strip]
                c = c[src1.per_strip] if src1.per_strip else c
            operation(a, b, c, LANES if strip < strips else tail, rows, strides)
        return
    across = dst.per_strip // PER_BLOCK, src0.per_strip // PER_BLOCK, src1.per_strip // PER_BLOCK
    strides = asc.BinaryRepeatParams(dst.block_stride, src0.block_stride, src1.block_stride, *across)
    for row in range(rows):
        a, b, c = dst.tensor[row * dst.per_row], src0.tensor[row * src0.per_row], src1.tensor[row * src1.per_row]
        if strips:
            operation(a, b, c, LANES, strips, strides)
        if tail:
            a, b, c = a[strips * dst.per_strip], b[strips * src0.per_strip], c[strips * src1.per_strip]
            operation(a, b, c, tail, 1, strides)

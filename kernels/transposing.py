"""Transposing a matrix within UB, with TransDataTo5HD."""

from __future__ import annotations

from ascemu import asc
from ascemu.kernels.common import BLOCK, MAX_REPEATS, ceil_div

LIST = 16  # blocks that one repeat reads, and writes
_RAW = {1: asc.uint8, 2: asc.uint16, 4: asc.uint32}


def band_rows(itemsize: int) -> int:
    """The source rows that become whole blocks of the result. Its pitch must be at least a multiple of this."""
    return max(LIST, BLOCK // itemsize)


def transpose_tile(
    dst: asc.LocalTensor, dst_pitch: int, src: asc.LocalTensor, src_pitch: int, rows: int, columns: int
) -> None:
    """dst[c, r] = src[r, c]. Both sides are rounded up: `columns` to whole blocks, and `rows` to whole bands.

    The rows past the last are read as copies of it, so nothing uninitialised moves.
    """
    size = src.dtype.sizeof()
    dst, src = dst.reinterpret_cast(_RAW[size]), src.reinterpret_cast(_RAW[size])
    per_block, band = BLOCK // size, band_rows(size)

    def issue(top: int, left: int, repeats: int, dst_step: int, src_step: int) -> None:
        if repeats == 1:  # a single repeat would apply its strides before it starts
            dst_step = src_step = 0
        corner = dst[left * dst_pitch + top :]
        # 8-bit data moves half a block at a time, so four calls cover the lower and upper rows and columns.
        halves = (False, True) if size == 1 else (False,)
        for lower_rows in halves:
            first = top + LIST * lower_rows
            sources = [src[(row if row < rows else rows - 1) * src_pitch + left] for row in range(first, first + LIST)]
            for right_columns in halves:
                if size == 4:  # a column of 16 elements fills two blocks
                    targets = [corner[i // 2 * dst_pitch + i % 2 * per_block] for i in range(LIST)]
                else:
                    targets = [corner[(LIST * right_columns + i) * dst_pitch] for i in range(LIST)]
                params = asc.TransDataTo5HDParams(lower_rows, right_columns, repeats, dst_step, src_step)
                asc.trans_data_to_5hd(targets, sources, params)

    strips, bands = ceil_div(columns, per_block), rows // band
    done = 0
    if bands > strips:  # a tall matrix takes fewer calls if the repeats go down it
        for first in range(0, bands, MAX_REPEATS):
            for left in range(0, columns, per_block):
                repeats = min(MAX_REPEATS, bands - first)
                issue(first * band, left, repeats, band // per_block, band * src_pitch // per_block)
        done = bands * band
    for top in range(done, rows, band):
        for first in range(0, strips, MAX_REPEATS):
            issue(top, first * per_block, min(MAX_REPEATS, strips - first), dst_pitch, 1)

"""Copies of any length on a chip without DataCopyPad, whose copies move whole 32-byte blocks.

A row's last, partial block travels as the 32 bytes that end with the row, and Gather shifts it in UB. What is shorter
than a block, or has 8-bit elements, goes through the scalar unit.
"""

from __future__ import annotations

from typing import Any

from ascemu import asc

__ascemu_helpers__ = True  # reports and diagnostics name the line that called these

BLOCK = 32  # bytes: the unit of UB addresses and strides
_RAW = {1: asc.uint8, 2: asc.uint16, 4: asc.uint32}
_ROWS_AT_ONCE = 64
_LONGEST_GAP = 65535  # blocks


def hand_over(event: asc.HardEvent) -> None:
    event_id = asc.get_tpipe_ptr().fetch_event_id(event)
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


def _copy_blocks(dst: Any, dst_pitch: int, src: Any, src_pitch: int, rows: int, count: int) -> None:
    """`count` elements of each row, which are whole blocks."""
    per_block = BLOCK // src.dtype.sizeof()
    gaps = [divmod(pitch - count, per_block) for pitch in (src_pitch, dst_pitch)]
    if rows and count and all(0 <= blocks <= _LONGEST_GAP and not rest for blocks, rest in gaps):
        asc.data_copy(dst, src, asc.DataCopyParams(rows, count // per_block, gaps[0][0], gaps[1][0]))
    elif count:
        for row in range(rows):
            asc.data_copy(dst[asc.int64(row) * dst_pitch], src[asc.int64(row) * src_pitch], count)


def _spare(dtype: asc.DataType) -> tuple[asc.LocalTensor, asc.LocalTensor]:
    """From the UB above the buffers: Gather's offsets for one block, and room for blocks."""
    stack, per_block = asc.pop_stack_buffer(asc.int32), BLOCK // dtype.sizeof()
    asc.create_vec_index(stack, 0, per_block)
    asc.muls(stack, stack, dtype.sizeof(), per_block)
    return stack.reinterpret_cast(asc.uint32), stack[per_block:].reinterpret_cast(dtype)


def load_rows(ub: asc.LocalTensor, ub_pitch: int, gm: asc.GlobalTensor, gm_pitch: int, rows: int, columns: int) -> None:
    """A row is read to the end of its last block, unless that would pass the end of the last row."""
    size = gm.dtype.sizeof()
    ub, gm, per_block = ub.reinterpret_cast(_RAW[size]), gm.reinterpret_cast(_RAW[size]), BLOCK // size
    tail, end = columns % per_block, (rows - 1) * gm_pitch + columns
    body, padded = columns - tail, columns + -columns % per_block
    easy = max(0, (end - padded) // gm_pitch + 1)
    _copy_blocks(ub, ub_pitch, gm, gm_pitch, easy, padded)
    for row in range(easy, rows):
        local, start = ub[row * ub_pitch], asc.int64(row) * gm_pitch
        _copy_blocks(local, 0, gm[start], 0, 1, body)
        if end < per_block or size == 1:
            for index in range(body, columns):
                local.set_value(index, gm.get_value(start + index))
            continue
        offsets, block = _spare(gm.dtype)
        hand_over(asc.HardEvent.V_MTE2)
        asc.data_copy(block, gm[asc.int64(end - per_block)], per_block)
        hand_over(asc.HardEvent.MTE2_V)
        asc.gather(local[body], block, offsets, (row * gm_pitch + body - end + per_block) * size, tail)


def store_rows(
    gm: asc.GlobalTensor, gm_pitch: int, ub: asc.LocalTensor, ub_pitch: int, rows: int, columns: int
) -> None:
    """The scalar unit writes whole cache lines, so the host keeps other cores from the lines of a short row."""
    size = gm.dtype.sizeof()
    ub, gm, per_block = ub.reinterpret_cast(_RAW[size]), gm.reinterpret_cast(_RAW[size]), BLOCK // size
    body = columns - columns % per_block
    _copy_blocks(gm, gm_pitch, ub, ub_pitch, rows, body)
    if body == columns:
        return
    if not body or size == 1:
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        for row in range(rows):
            for index in range(body, columns):
                gm.set_value(asc.int64(row) * gm_pitch + index, ub.get_value(row * ub_pitch + index))
        asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, gm)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        return
    (offsets, blocks), last = _spare(gm.dtype), columns - per_block
    asc.pipe_barrier(asc.PipeID.PIPE_MTE3)  # the last block overlaps those before it
    for top in range(0, rows, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, rows - top)
        for row in range(count):
            asc.gather(blocks[row * per_block], ub[(top + row) * ub_pitch], offsets, last * size, per_block)
        hand_over(asc.HardEvent.V_MTE3)
        _copy_blocks(gm[asc.int64(top) * gm_pitch + last], gm_pitch, blocks, per_block, count, per_block)
        hand_over(asc.HardEvent.MTE3_V)

"""Reducing each row of a matrix to one number, and bringing such numbers back to their rows.

CANN's calls do both in different ways, whose costs grow differently with the number of rows and their length. A
`Method` names one call's choices, so that tile shapes rank here as they do on the chip.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ascemu.isa.dtypes import DType, float16, float32
from ascemu.isa.instructions.scalar import ROUTINE, Routine
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.core import current
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.sweeps import BLOCKS_PER_REPEAT, MOST_REPEATS, MOST_STRIDE, Operation, View, settle, sweep
from ascemu.lang.highlevel.temp_sizes import align, per_block, power_of_two_below
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import BrcbRepeatParams, ReduceOrder
from ascemu.lang.vector.routines import handshake

_WITHIN_BLOCKS: dict[Operation, Operation] = {
    vector.add: vector.block_reduce_sum,
    vector.max: vector.block_reduce_max,
    vector.min: vector.block_reduce_min,
}
_NARROW_SOFTMAX_ROW = 192  # floats


def lanes_of(dtype: DType) -> int:
    return REPEAT_BYTES // dtype.sizeof()


def _reduce_each_repeat(operation: Operation, dst: LocalTensor, src: LocalTensor, mask: Any, *repeating: int) -> None:
    """One packed result for each repeat. `repeating` is the number of repeats and src's stride between them."""
    repeats, stride = repeating
    if operation is vector.add:
        vector.whole_reduce_sum(dst, src, mask, repeats, 1, 1, stride)
    else:
        reduce = vector.whole_reduce_max if operation is vector.max else vector.whole_reduce_min
        reduce(dst, src, mask, repeats, 1, 1, stride, ReduceOrder.ORDER_ONLY_VALUE)


def reduce_short_rows(operation: Operation, dst: LocalTensor, src: View, rows: int, width: int) -> None:
    """dst[row] = the sum, maximum or minimum of a row that fits one repeat."""
    sweeps.require_aligned_rows([src], rows)
    step = MOST_REPEATS if src.pitch <= MOST_STRIDE else 1
    for row in range(0, rows, step):
        repeats = min(step, rows - row)
        stride = src.pitch // BLOCK_BYTES if repeats > 1 else 0
        _reduce_each_repeat(operation, dst[row:], src.at(row, 0), width, repeats, stride)
    settle()


def fold_together(
    operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, scratch: Any, each_repeat: bool = False
) -> None:
    """Combine the repeats of all rows into one repeat each, in `scratch`, and reduce those. Softmax does so.

    With `each_repeat`, every repeat's width of columns takes an instruction, however few the rows.
    """
    lanes = lanes_of(dst.dtype)
    if width < lanes:
        reduce_short_rows(operation, dst, src, rows, width)
        return
    folded = View(scratch.reinterpret_cast(dst.dtype), REPEAT_BYTES)
    if width >= 2 * lanes:
        done = 2 * lanes
        sweep(operation, (folded, src, src.part(0, lanes)), rows, lanes)
    else:
        done = lanes
        sweeps.convert(folded, src, rows, lanes)
    if width > done:
        total = folded._replace(period=REPEAT_BYTES)
        combine = _going_down if each_repeat else sweep
        combine(operation, [total, src.part(0, done), total], rows, width - done)
    reduce_repeats(operation, dst, folded, rows)


def reduce_repeats(operation: Operation, dst: LocalTensor, src: View, rows: int) -> None:
    """Reduce rows of exactly one repeat, which it overwrites."""
    lanes = lanes_of(dst.dtype)
    if rows == 1 or dst.dtype is not float32 or src.pitch > MOST_STRIDE or dst.get_phy_addr() % BLOCK_BYTES:
        reduce_short_rows(operation, dst, src, rows, lanes)
        return
    # Two reductions of float blocks are quicker than one of whole repeats.
    for target, count, pitch in (src.tensor, rows * lanes, src.pitch), (dst, rows * BLOCKS_PER_REPEAT, REPEAT_BYTES):
        with sweeps.counting():
            _WITHIN_BLOCKS[operation](target, src.tensor, 1, count, 1, 1, pitch // BLOCK_BYTES)
        settle()


def fold_into_blocks(operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, scratch: View) -> None:
    """Combine the blocks of each short row into one, in `scratch`, and reduce those. ReduceMax does so."""
    lanes = per_block(dst.dtype)
    sweeps.sweep_by_blocks(vector.adds, (scratch, src), rows, lanes, -0.0)  # which leaves every number as it is
    for column in range(lanes, width - lanes + 1, lanes):
        sweeps.sweep_by_blocks(operation, (scratch, scratch, src.part(0, column)), rows, lanes)
    if width % lanes:
        sweep(operation, (scratch, scratch, src.part(0, width - width % lanes)), rows, width % lanes)
    with sweeps.counting():
        _WITHIN_BLOCKS[operation](dst, scratch.tensor, 1, rows * lanes, 1, 1, BLOCKS_PER_REPEAT)
    settle()


def fold_in_place(
    operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, scratch: Any = None
) -> None:
    """Combine each row's repeats into its first, a row at a time, which overwrites src. LayerNorm does so."""
    lanes = lanes_of(dst.dtype)
    for row in range(rows if width > lanes else 0):
        total = View(src.at(row, 0), period=REPEAT_BYTES)
        sweeps.sweep_by_rows(operation, (total, View(src.at(row, lanes)), total), 1, width - lanes)
    reduce_short_rows(operation, dst, src, rows, min(width, lanes))


def fold_down_columns(
    operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, scratch: Any = None
) -> None:
    """`fold_in_place` for all rows at once, as the calls do on basic blocks."""
    lanes = lanes_of(dst.dtype)
    if width > lanes:
        total = src._replace(period=REPEAT_BYTES)
        _going_down(operation, [total, src.part(0, lanes), total], rows, width - lanes)
    reduce_short_rows(operation, dst, src, rows, min(width, lanes))


def sum_row(dst: LocalTensor, src: LocalTensor, length: int, partials: LocalTensor, room: int) -> int:
    """dst[0] = the sum of src, by a tree of repeats' sums, of which `partials` has room for so many.

    It returns the number of terms in the last sum, which the mask register is left holding.
    """
    lanes = lanes_of(dst.dtype)

    def sum_repeats(target: LocalTensor, source: LocalTensor, count: int) -> int:
        with sweeps.counting():
            _reduce_each_repeat(vector.add, target, source, count, 1, BLOCKS_PER_REPEAT)
        return -(-count // lanes)

    held = 0
    for start in range(0, length if length > lanes else 0, lanes * (room - 1) if length > lanes * room else length):
        if held > 1:  # more is to come than `partials` can hold
            held = sum_repeats(partials, partials, held)
            settle()
        piece = length if length <= lanes * room else min(length - start, lanes * (room - 1))
        held += sum_repeats(partials[held:], src[start:], piece)
        settle()
        while held > lanes:
            held = sum_repeats(partials, partials, held)
            settle()
    sum_repeats(dst, partials if held else src, held or length)
    return held or length


def sum_in_place(operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, scratch: Any) -> None:
    """`sum_row` for one row after another, which overwrites src. RmsNorm does so."""
    assert operation is vector.add
    for row in range(rows):
        sum_row(dst[row:], src.at(row, 0), width, src.at(row, 0), width)
        settle()


def fold_down(operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, scratch: View) -> None:
    """dst = the rows of src combined, by halving their number. `scratch` may be src, or else holds half its rows."""
    if rows == 1:
        sweeps.convert(View(dst), src, 1, width)
    while rows > 1:
        kept = power_of_two_below(rows)
        paired, target = rows - kept, scratch if kept > 1 else View(dst, scratch.pitch)
        sweep(operation, (target, src, src.part(kept, 0)), paired, width)
        if paired < kept and src.tensor._ref != scratch.tensor._ref:
            sweeps.convert(target.part(paired, 0), src.part(paired, 0), kept - paired, width)
        src, rows = scratch, kept


def fold_along(operation: Operation, src: View, rows: int, width: int, scratch: View, down_to: int) -> View:
    """Halve rows until `down_to` elements are left, in `scratch`, which may be src. It returns where they are."""
    while width > down_to:
        kept = power_of_two_below(width)
        paired = width - kept
        if paired < kept and src.tensor._ref != scratch.tensor._ref:
            sweeps.convert(scratch, src, rows, kept)
        sweep(operation, (scratch, src, src.part(0, kept)), rows, paired)
        src, width = scratch, kept
    return src


def pick(dst: LocalTensor, src: LocalTensor, index: int, copies: int) -> None:
    """dst[:copies] = src[index]. A reduction is the only vector instruction that can address a single element."""
    floats = float32 if src.dtype.bits == 32 else float16
    lane = index % per_block(floats)
    block = src.reinterpret_cast(floats)[index - lane :]
    _reduce_each_repeat(vector.add, dst.reinterpret_cast(floats), block, [1 << lane, 0], copies, 0)


def move_elements(dst: LocalTensor, dst_start: int, src: LocalTensor, src_start: int, count: int) -> None:
    """Copy elements that need not start on a block boundary."""
    if dst_start % per_block(dst.dtype) == 0 and src_start % per_block(src.dtype) == 0:
        sweeps.convert(View(dst[dst_start:]), View(src[src_start:]), 1, count)
        return
    for index in range(count):
        pick(dst[dst_start + index :], src, src_start + index, 1)
    settle()


def spread_bytes(count: int) -> int:
    """What `spread` writes. Brcb works in whole eights."""
    return BLOCK_BYTES * (1 if count == 1 else align(count, 8))


def spread(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """Fill one block of dst with each element of src."""
    if count == 1 and src.dtype in (float16, float32):
        pick(dst, src, 0, per_block(dst.dtype))
    else:
        spread_bits(dst, src, count)
    settle()


def spread_bits(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """`spread` by Brcb alone, which keeps every bit."""
    integers = sweeps.integers_like(dst.dtype)
    dst, src = dst.reinterpret_cast(integers), src.reinterpret_cast(integers)
    step = 8 * (MOST_REPEATS - 1)  # which keeps src on a block boundary
    for first in range(0, count, step):
        repeats = -(-min(step, count - first) // 8)
        vector.brcb(dst[first * per_block(integers) :], src[first:], repeats, BrcbRepeatParams(1, BLOCKS_PER_REPEAT))


def expand(dst: View, blocks: LocalTensor, rows: int, width: int) -> None:
    """Fill each row from its block in two dependent steps, as LayerNorm does by way of the compare register."""
    for row in range(rows):
        block = View(blocks[row * per_block(blocks.dtype) :], period=BLOCK_BYTES)
        sweeps.convert(dst.part(row, 0), block, 1, per_block(blocks.dtype))
        sweeps.convert(dst.part(row, 0), block, 1, width)


def _as_softmax_does(operation: Operation, views: list[View], rows: int, width: int, *scalars: Any) -> None:
    is_narrow = width < _NARROW_SOFTMAX_ROW and width % per_block(float32) == 0
    (sweeps.sweep_by_blocks if is_narrow else sweeps.sweep_by_rows)(operation, views, rows, width, *scalars)


def scalar_reads(count: int) -> None:
    """The time of the scalar unit's reads of UB, where CANN fetches numbers that our sequence leaves in place."""
    current().issue(ROUTINE, (Routine.UB_LOAD,), immediate=count)


def read(tensor: LocalTensor, index: int) -> Any:
    """An element that only becomes an operand, so that a run without values can do with any number."""
    if current().launch.values:
        return tensor.get_value(index)
    scalar_reads(1)
    return 0


def _by_scalar_reads(operation: Operation, views: list[View], rows: int, width: int, waits: bool = False) -> None:
    """CANN reads each row's number with the scalar unit. With `waits`, a flag stands between each read and its use."""
    sweeps.require_aligned_rows(views, rows)
    handshake(HardEvent.V_S)
    for row in range(rows):
        scalar_reads(1)
        if waits:
            handshake(HardEvent.S_V)
        sweeps.sweep_row(operation, views, row, width)
    settle()


def _going_down(operation: Operation, views: list[View], rows: int, width: int) -> None:
    if rows == 1:
        views = [view._replace(pitch=min(view.pitch, REPEAT_BYTES)) for view in views]  # which is then never used
    fits = all(view.pitch <= MOST_STRIDE for view in views)
    (sweeps.sweep_down if fits else sweeps.sweep_by_rows)(operation, views, rows, width)


@dataclass(frozen=True)
class Method:
    """How a call reduces rows, and how it combines a matrix with a number for each row, or with one row."""

    reduce: Callable[[Operation, LocalTensor, View, int, int, Any], None] = fold_together
    with_blocks: Callable[..., None] = sweep
    with_row: Callable[[Operation, list[View], int, int], None] = sweep
    pads_weights: bool = True  # whether an operand of one row is as wide as the matrix, padding and all
    like_blocks: tuple[Operation, ...] = ()  # lane-wise operations that are split up as `with_blocks` splits its own

    @property
    def overwrites_source(self) -> bool:
        return self.reduce in (fold_in_place, fold_down_columns, sum_in_place)

    def scratch_bytes(self, rows: int, width: int, dtype: DType) -> int:
        return 0 if self.overwrites_source or width < lanes_of(dtype) else rows * REPEAT_BYTES


FEWEST_INSTRUCTIONS = Method()
SOFTMAX = Method(with_blocks=_as_softmax_does)
LOG_SOFTMAX = Method(with_blocks=_as_softmax_does, like_blocks=(vector.ln, vector.muls))
BASIC_BLOCK_SOFTMAX = Method(with_blocks=_going_down)
SPREAD_OUT = Method(partial(fold_together, each_repeat=True), _going_down)
ROW_BY_ROW = Method(fold_in_place, sweeps.sweep_by_rows, sweeps.sweep_by_rows)
RMS_NORM = Method(sum_in_place, _by_scalar_reads)
BASIC_BLOCK_NORM = Method(fold_down_columns)
DEEP_NORM = Method(sum_in_place, _by_scalar_reads, sweeps.sweep_by_rows)
GROUP_NORM = Method(fold_in_place, _by_scalar_reads)
NORMALIZE = Method(fold_in_place, partial(_by_scalar_reads, waits=True), sweeps.sweep_by_rows, pads_weights=False)

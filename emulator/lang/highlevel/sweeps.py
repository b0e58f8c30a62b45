"""Lane-wise instructions over the rows of a matrix."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ascemu.isa.dtypes import DType, bfloat16, float16, float32, int16, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.scratch import SPOIL
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import BinaryRepeatParams, RoundMode, UnaryRepeatParams
from ascemu.lang.vector.forms import Scalar
from ascemu.lang.vector.routines import barrier

MOST_REPEATS = 255
MOST_STRIDE = 255 * BLOCK_BYTES
BLOCKS_PER_REPEAT = REPEAT_BYTES // BLOCK_BYTES

Operation = Callable[..., None]


class View(NamedTuple):
    """`pitch` is the bytes from one row to the next: 0 repeats a row. Along a row, `period` bytes repeat, if given."""

    tensor: LocalTensor
    pitch: int = 0
    period: int = 0

    def at(self, row: int, column: int) -> LocalTensor:
        offset = row * self.pitch * 8 // self.tensor.dtype.bits + (0 if self.period else column)
        return self.tensor[offset:] if offset else self.tensor

    def part(self, row: int, column: int) -> View:
        return View(self.at(row, column), self.pitch, self.period)

    def seen_as(self, dtype: DType) -> View:
        return View(self.tensor.reinterpret_cast(dtype), self.pitch, self.period)


def rows_of(tensor: LocalTensor, stride: int) -> View:
    return View(tensor, stride * tensor.dtype.bits // 8)


def settle() -> None:
    """Order what has been issued on the vector pipe before what follows, whatever the compiler's settings."""
    barrier(current())


def spoil(areas: Sequence[tuple[LocalTensor, int]]) -> None:
    """Mark the first so many bytes of each tensor as garbage: CANN leaves values there that ours need not equal."""
    marked = [current().issue(SPOIL, (size,), tensor) for tensor, size in areas if size]
    if marked:
        settle()


@contextlib.contextmanager
def counting() -> Iterator[None]:
    """While it lasts, a mask is a count of elements, over as many repeats as they take."""
    registers = current().registers
    registers.counter_mode = True
    yield
    registers.counter_mode = False


def _strides(blocks: Sequence[int], repeats: Sequence[int]) -> Sequence[Any]:
    """The last arguments of a mask form, given each operand's block stride and repeat stride."""
    if len(blocks) == 1:
        return (*blocks, *repeats)
    kind = UnaryRepeatParams if len(blocks) == 2 else BinaryRepeatParams
    return [kind(*blocks, *repeats)]


def _lanes(views: Sequence[View]) -> int:
    return REPEAT_BYTES * 8 // max(view.tensor.dtype.bits for view in views)


def _block_strides(views: Sequence[View]) -> list[int]:
    return [0 if view.period == BLOCK_BYTES else 1 for view in views]


def _accumulates(dst: View) -> bool:
    return bool(dst.period or not dst.pitch)


def require_aligned_rows(views: Sequence[View], rows: int) -> None:
    for view in views:
        if rows > 1 and view.pitch % BLOCK_BYTES:
            raise Fault(
                "misaligned",
                f"each row must start on a {BLOCK_BYTES}-byte boundary, but rows of {view.tensor.dtype.name} are "
                f"{view.pitch} bytes apart; pad the last axis",
            )


def sweep(operation: Operation, views: Sequence[View], rows: int, width: int, *scalars: Any) -> None:
    """`operation(dst, *sources, *scalars)` over `rows` rows of `width` elements, in the fewest instructions."""
    if all(not view.period and (rows == 1 or view.pitch * 8 == width * view.tensor.dtype.bits) for view in views):
        operation(*(view.tensor for view in views), *scalars, rows * width)
        settle()
        return
    instructions_down = -(-width // _lanes(views)) * -(-rows // MOST_REPEATS)
    goes_down = instructions_down <= rows and all(view.pitch <= MOST_STRIDE for view in views)
    (sweep_down if goes_down else sweep_by_rows)(operation, views, rows, width, *scalars)


def sweep_row(operation: Operation, views: Sequence[View], row: int, width: int, *scalars: Any) -> None:
    """One instruction along one row, with no barrier after it."""
    lanes = _lanes(views)
    along = [0 if view.period else lanes * view.tensor.dtype.bits // 8 // BLOCK_BYTES for view in views]
    with counting():
        operation(*(view.at(row, 0) for view in views), *scalars, width, 1, *_strides(_block_strides(views), along))


def sweep_by_rows(operation: Operation, views: Sequence[View], rows: int, width: int, *scalars: Any) -> None:
    """One instruction for each row."""
    require_aligned_rows(views, rows)
    for row in range(rows):
        sweep_row(operation, views, row, width, *scalars)
        if row == rows - 1 or not views[0].pitch:
            settle()


def sweep_down(operation: Operation, views: Sequence[View], rows: int, width: int, *scalars: Any) -> None:
    """One instruction for each repeat's width of columns, whose repeats go down the rows."""
    require_aligned_rows(views, rows)
    lanes = _lanes(views)
    strides = _strides(_block_strides(views), [view.pitch // BLOCK_BYTES for view in views])
    for column in range(0, width, lanes):
        for row in range(0, rows, MOST_REPEATS):
            tensors = (view.at(row, column) for view in views)
            operation(*tensors, *scalars, min(lanes, width - column), min(MOST_REPEATS, rows - row), *strides)
            if _accumulates(views[0]):
                settle()
    if not _accumulates(views[0]):
        settle()


def sweep_by_blocks(operation: Operation, views: Sequence[View], rows: int, width: int, *scalars: Any) -> None:
    """One instruction for each block's width of columns, with eight rows in a repeat. Rows must be whole blocks."""
    lanes, pitches = _lanes(views) // BLOCKS_PER_REPEAT, [view.pitch // BLOCK_BYTES for view in views]
    strides = _strides(pitches, [BLOCKS_PER_REPEAT * pitch for pitch in pitches])
    with counting():
        for column in range(0, width, lanes):
            operation(*(view.at(0, column) for view in views), *scalars, rows * lanes, 1, *strides)
    settle()


def sweep_by_eights(operation: Operation, views: Sequence[View], rows: int, width: int, *scalars: Any) -> None:
    """One instruction for each eight rows, with a block of each in a repeat. Rows must be whole blocks."""
    lanes, pitches = _lanes(views) // BLOCKS_PER_REPEAT, [view.pitch // BLOCK_BYTES for view in views]
    strides = _strides(pitches, [1] * len(views))
    for row in range(0, rows, BLOCKS_PER_REPEAT):
        for column in range(0, width, lanes * MOST_REPEATS):
            mask, repeats = lanes * min(BLOCKS_PER_REPEAT, rows - row), min(MOST_REPEATS, (width - column) // lanes)
            operation(*(view.at(row, column) for view in views), *scalars, mask, repeats, *strides)
    settle()


def fill(dst: LocalTensor, value: Scalar, count: int) -> None:
    sweep(vector.duplicate, [View(dst)], 1, count, value)


def integers_like(dtype: DType) -> DType:
    """The integers as wide as `dtype`, as which arithmetic can move its bits unchanged."""
    return int32 if dtype.bits == 32 else int16


def convert(dst: View, src: View, rows: int, width: int) -> None:
    """Copy, converting to dst's type. A copy within one type keeps every bit."""
    target, source = dst.tensor.dtype, src.tensor.dtype
    if target is source:
        integers = integers_like(target)
        sweep(vector.adds, (dst.seen_as(integers), src.seen_as(integers)), rows, width, 0)
    else:
        sweep(vector.cast, (dst, src), rows, width, rounding(target, source))


def rounding(target: DType, source: DType) -> RoundMode:
    """To nearest, under the name that the pair of types has for it."""
    named = target is bfloat16 or (target.is_int() and target.bits > 8) or (source is int16 and target is float16)
    return RoundMode.CAST_RINT if named else RoundMode.CAST_NONE


def between(target: DType, source: DType) -> DType | None:
    """The type that a conversion must pass through, if one Cast cannot make it."""
    if float16 not in (target, source) and min(target.bits, source.bits) <= 8:
        return float16
    return float32 if {target, source} == {float16, bfloat16} else None

"""Basic instructions over the rows of a matrix, in as few repeats and calls as its shape allows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ascemu.isa.dtypes import DType, bfloat16, float16, float32, int16, int32
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import BinaryRepeatParams, BrcbRepeatParams, ReduceOrder, RoundMode, UnaryRepeatParams
from ascemu.lang.vector.routines import barrier

MOST_REPEATS = 255
_MOST_STRIDE = 255 * BLOCK_BYTES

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


def _pieces(views: Sequence[View], rows: int, width: int, lanes: int) -> Iterator[tuple[int, int, int, int, bool]]:
    """Each call's first row and column, its lanes and repeats, and whether the repeats go down the rows."""
    for view in views if rows > 1 else ():
        if view.pitch % BLOCK_BYTES:
            raise Fault(
                "misaligned",
                f"each row must start on a {BLOCK_BYTES}-byte boundary, but rows of {view.tensor.dtype.name} are "
                f"{view.pitch} bytes apart; pad the last axis",
            )
    whole, tail = divmod(width, lanes)
    downward = -(-width // lanes) * -(-rows // MOST_REPEATS)
    if downward <= rows * (1 + bool(tail)) and all(view.pitch <= _MOST_STRIDE for view in views):
        for column in range(0, width, lanes):
            for row in range(0, rows, MOST_REPEATS):
                yield row, column, min(lanes, width - column), min(MOST_REPEATS, rows - row), True
        return
    for row in range(rows):
        for first in range(0, whole, MOST_REPEATS):
            yield row, first * lanes, lanes, min(MOST_REPEATS, whole - first), False
        if tail:
            yield row, whole * lanes, tail, 1, False


def sweep(operation: Operation, views: Sequence[View], rows: int, width: int, *scalars: Any) -> None:
    """`operation(dst, *sources, *scalars)` over `rows` rows of `width` elements."""
    bits = [view.tensor.dtype.bits for view in views]
    dense = (
        not view.period and (rows == 1 or view.pitch * 8 == width * size)
        for view, size in zip(views, bits, strict=True)
    )
    if all(dense):
        operation(*(view.tensor for view in views), *scalars, rows * width)
        settle()
        return
    lanes = REPEAT_BYTES * 8 // max(bits)
    blocks = [int(view.period != BLOCK_BYTES) for view in views]
    across = [0 if view.period else lanes * size // 8 // BLOCK_BYTES for view, size in zip(views, bits, strict=True)]
    down = [view.pitch // BLOCK_BYTES for view in views]
    accumulates = views[0].period or not views[0].pitch
    for row, column, mask, repeats, downward in _pieces(views, rows, width, lanes):
        strides = (*blocks, *(down if downward else across))
        params = strides if len(views) == 1 else [(UnaryRepeatParams, BinaryRepeatParams)[len(views) - 2](*strides)]
        operation(*(view.at(row, column) for view in views), *scalars, mask, repeats, *params)
        if accumulates:
            settle()
    if not accumulates:
        settle()


def convert(dst: View, src: View, rows: int, width: int) -> None:
    """Copy, converting to dst's type. A copy within one type keeps every bit."""
    target, source = dst.tensor.dtype, src.tensor.dtype
    if target is source:
        integers = int32 if target.bits == 32 else int16
        sweep(vector.adds, (dst.seen_as(integers), src.seen_as(integers)), rows, width, 0)
    else:
        sweep(vector.cast, (dst, src), rows, width, rounding(target, source))


def rounding(target: DType, source: DType) -> RoundMode:
    """To nearest, under the name that the pair of types has for it."""
    named = target is bfloat16 or (target.is_int() and target.bits > 8) or (source is int16 and target is float16)
    return RoundMode.CAST_RINT if named else RoundMode.CAST_NONE


def needs_half_between(target: DType, source: DType) -> bool:
    return float16 not in (target, source) and target is not source and min(target.bits, source.bits) <= 8


def direct(target: DType, source: DType) -> bool:
    """Whether one Cast converts between them."""
    return not needs_half_between(target, source) and {target, source} != {float16, bfloat16}


def between(target: DType, source: DType) -> DType:
    return float16 if needs_half_between(target, source) else float32


_WITHIN_A_REPEAT: dict[Operation, tuple[Any, tuple[Any, ...]]] = {
    vector.add: (vector.whole_reduce_sum, ()),
    vector.max: (vector.whole_reduce_max, (ReduceOrder.ORDER_ONLY_VALUE,)),
    vector.min: (vector.whole_reduce_min, (ReduceOrder.ORDER_ONLY_VALUE,)),
}


def reduce_rows(operation: Operation, dst: LocalTensor, src: View, rows: int, width: int, folds: Any = None) -> None:
    """dst[row] = the sum, maximum or minimum of each row. Rows longer than a repeat are first folded into `folds`."""
    lanes = REPEAT_BYTES // dst.dtype.sizeof()
    if needs_folding(src.pitch, width, dst.dtype):
        folded = View(folds.reinterpret_cast(dst.dtype), REPEAT_BYTES, REPEAT_BYTES)
        convert(folded._replace(period=0), src, rows, min(width, lanes))
        if width > lanes:
            sweep(operation, (folded, src.part(0, lanes), folded), rows, width - lanes)
        src, width = folded, min(width, lanes)
    reduce, order = _WITHIN_A_REPEAT[operation]
    for row, _, _, repeats, _ in _pieces([src], rows, 1, 1):
        reduce(dst[row:], src.at(row, 0), width, repeats, 1, 1, src.pitch // BLOCK_BYTES, *order)
    settle()


def needs_folding(pitch: int, width: int, dtype: DType) -> bool:
    return width * dtype.sizeof() > REPEAT_BYTES or pitch > _MOST_STRIDE


def reduce_columns(operation: Operation, dst: LocalTensor, src: View, rows: int, width: int) -> None:
    total = View(dst)
    convert(total, src, 1, width)
    if rows > 1:
        sweep(operation, (total, src.part(1, 0), total), rows - 1, width)


def spread(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """Fill one block of dst with each element of src. It works in whole eights."""
    integers = int32 if dst.dtype.bits == 32 else int16
    dst, src = dst.reinterpret_cast(integers), src.reinterpret_cast(integers)
    step = 8 * (MOST_REPEATS - 1)  # which keeps src on a block boundary
    for first in range(0, count, step):
        blocks = dst[first * BLOCK_BYTES // integers.sizeof() :]
        vector.brcb(blocks, src[first:], -(-min(step, count - first) // 8), BrcbRepeatParams(1, 8))
    settle()

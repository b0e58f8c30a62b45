"""The sum along one axis, adjacent axes or all, accumulated in float32."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import (
    BUFFERING,
    FLOATS,
    LINE,
    axis_number,
    carve,
    ceil_div,
    convert,
    copy_exact,
    copy_rows,
    cores_for,
    cores_to_write,
    float32_tolerance,
    global_tensor,
    largest,
    my_share,
    new_queue,
    padded,
    require_types,
    round_down,
    round_up,
    staggered,
    ub_budget,
)
from ascemu.kernels.rows import OPTIONS, Rows, RowTiling, split_rows

_MAX_BURSTS = 4095
_WORTH_A_LAUNCH = 1 << 16  # columns: shorter rows are not split among cores, since joining the parts takes a launch


@dataclass(frozen=True, kw_only=True)
class SplitTiling(ops.Tiling):
    """Few long rows: each is summed in `parts` on as many cores, and a second launch joins them."""

    parts: int
    first: RowTiling
    second: RowTiling


@dataclass(frozen=True, kw_only=True)
class ColumnTiling(RowTiling):
    """An inner axis: x is `matrices` of [rows, columns], and each one's rows are added together."""

    matrices: int


@asc.jit
def sum_rows(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: RowTiling) -> None:
    rows = Rows(x, y, tiling)
    for first in rows.groups():
        rows.sum()
        rows.store_results(first)


@asc.jit
def sum_row_parts(x: asc.GlobalAddress, partial: asc.GlobalAddress, tiling: RowTiling, parts: int) -> None:
    rows = Rows(x, partial, tiling)
    row, part = divmod(asc.get_block_idx(), parts)
    length = round_up(ceil_div(tiling.columns, parts), LINE)
    rows.select(row, 1, range(tiling.columns)[part * length : (part + 1) * length])
    rows.sum()
    rows.store_results(asc.get_block_idx())


@asc.jit
def sum_columns(x: asc.GlobalAddress, y: asc.GlobalAddress, t: ColumnTiling) -> None:
    pipe, size, elements = asc.TPipe(), x.dtype.sizeof(), t.tile_rows * t.tile_columns
    in_queue = new_queue(pipe, asc.TPosition.VECIN, t.buffers, elements * size)
    out_queue = new_queue(pipe, asc.TPosition.VECOUT, 1, t.tile_columns * size)
    terms, totals = staggered(pipe, elements), staggered(pipe, elements)
    strips = ceil_div(t.columns, t.tile_columns)
    for item in my_share(t.matrices * strips):
        matrix, left = item // strips, item % strips * t.tile_columns
        width = min(t.tile_columns, t.columns - left)
        pitch = padded(width, x.dtype)
        asc.duplicate(totals, 0, t.tile_rows * pitch)
        for top in range(0, t.rows, t.tile_rows):
            rows = min(t.tile_rows, t.rows - top)
            local = in_queue.alloc_tensor(x.dtype)
            copy_rows(local, global_tensor(x, (matrix * t.rows + top) * t.columns + left), rows, width, t.columns)
            in_queue.enque(local)
            local = in_queue.deque(x.dtype)
            convert(terms, local, rows * pitch)
            in_queue.free_tensor(local)
            asc.add(totals, totals, terms, rows * pitch)

        rows = t.tile_rows
        while rows > 1:  # fold the lower half of the running totals onto the upper
            rows, folded = rows - rows // 2, rows // 2
            asc.add(totals, totals, totals[rows * pitch :], folded * pitch)
        out = out_queue.alloc_tensor(y.dtype)
        convert(out, totals, width)
        out_queue.enque(out)
        out = out_queue.deque(y.dtype)
        copy_exact(global_tensor(y, matrix * t.columns + left), out, width)
        out_queue.free_tensor(out)


def launch(x: Any, y: Any, workspace: Any, tiling: ops.Tiling) -> None:
    if isinstance(tiling, SplitTiling):
        partial = carve(workspace, 0, ops.TensorSpec((tiling.blocks,), "float32"))
        sum_row_parts[tiling.blocks](x, partial, tiling.first, tiling.parts)
        sum_rows[tiling.second.blocks](partial, y, tiling.second)
    else:
        (sum_columns if isinstance(tiling, ColumnTiling) else sum_rows)[tiling.blocks](x, y, tiling)


def _cut(shape: tuple[int, ...], axis: list[int]) -> list[tuple[int, ...]]:
    """The sizes before, of and after the axes that are summed. No axes stands for all, as in aclnnReduceSum."""
    axes = sorted(axis_number(each, len(shape)) for each in axis)
    first, end = (axes[0], axes[-1] + 1) if axes else (0, len(shape))
    reason = f"axis is {axis}, but must be adjacent axes, each named once; sum others in a second call"
    ops.require(not axes or axes == list(range(first, end)), reason)
    return [shape[:first], shape[first:end], shape[end:]]


def infer(x: ops.TensorSpec, axis: list[int], keepdims: bool) -> tuple[int, ...]:
    before, summed, after = _cut(x.shape, axis)
    return before + (1,) * (keepdims * len(summed)) + after


def sum_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    axis: list[int],
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> ops.Tiling:
    outer, length, inner = map(math.prod, _cut(x.shape, axis))
    require_types(chip, x)
    cores = cores or cores_for(chip, x.nbytes)
    if inner != 1 or not length:  # the sums of nothing are zeros, which the column kernel writes too
        tile = tile or ub_budget(chip) // ((buffers + 1) * x.itemsize + 8)
        wanted = round_up(ceil_div(inner, ceil_div(cores, max(1, outer))), LINE // x.itemsize)
        width = max(16, min(round_down(tile, 16), wanted, round_up(inner, 16)))
        return ColumnTiling(
            blocks=min(cores_to_write(chip, cores, inner, width, x.itemsize), outer * ceil_div(inner, width)),
            matrices=outer,
            rows=length,
            columns=inner,
            tile_rows=max(1, min(tile // width, length, _MAX_BURSTS)),
            tile_columns=width,
            buffers=buffers,
        )
    whole = split_rows(chip, ops.TensorSpec((outer, length), x.dtype), tile, buffers, cores, reduces=True)
    parts = cores_to_write(chip, cores, 1, 1, 4) // max(1, outer)
    if parts < 2 or length < _WORTH_A_LAUNCH or not outer:
        return whole
    second = split_rows(chip, ops.TensorSpec((outer, parts), "float32"), None, 1, 1)
    first = replace(whole, blocks=outer * parts)
    return SplitTiling(blocks=first.blocks, workspace=4 * first.blocks, parts=parts, first=first, second=second)


def tolerance(x: np.ndarray, axis: list[int]) -> ops.Tolerance:
    """Mixed signs leave errors that add up like a random walk. Equal terms can round the same way at every step."""
    _, length, inner = map(math.prod, _cut(x.shape, axis))
    steps = length if inner > 1 else length / 4096  # along a row, chunks are summed apart
    usual = float32_tolerance(x.dtype, largest(x) * math.sqrt(length) * (1 + math.sqrt(length) / 256))
    return replace(usual, rtol=usual.rtol + steps * 2.0**-25)


reduce_sum = ops.register(
    ops.Operator(
        ops.Prototype(
            "reduce_sum",
            [ops.Tensor("x", FLOATS)],
            [ops.Tensor("y", FLOATS)],
            [
                ops.Attribute("axis", "list_int", [-1], "the axis, or adjacent axes, to sum along; none for all"),
                ops.Attribute("keepdims", "bool", False, "keep those axes, with size 1"),
            ],
        ),
        summary="the sum along one axis",
        infer=infer,
        tiling=sum_tiling,
        kernel=launch,
        reference=lambda x, axis, keepdims: x.astype(np.float64).sum(axis=tuple(axis) or None, keepdims=keepdims),
        tolerance=tolerance,
        options=OPTIONS,
        strategies=BUFFERING,
        aliases={"dim": "axis", "axes": "axis", "keepdim": "keepdims"},
        example=ops.Example(shape=(512, 2048)),
    )
)

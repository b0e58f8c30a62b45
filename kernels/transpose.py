"""Reorder the axes; by default, swap the last two."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import (
    BLOCK,
    BUFFERING,
    BUFFERS,
    CORES,
    FLOATS,
    axis_number,
    carve,
    ceil_div,
    copy_rows,
    cores_for,
    cores_to_write,
    global_tensor,
    my_share,
    new_queue,
    require_types,
    round_down,
    round_up,
    ub_budget,
)
from ascemu.kernels.transposing import band_rows, transpose_tile

DTYPES = (*FLOATS, "int32", "uint32", "int16", "uint16", "int8", "uint8")
_LONGEST_SIDE = 2048  # within DataCopyPad's 4095 bursts


@dataclass(frozen=True, kw_only=True)
class TransposeTiling(ops.Tiling):
    matrices: int
    rows: int
    columns: int
    tile_rows: int
    tile_columns: int
    buffers: int


@dataclass(frozen=True, kw_only=True)
class PermuteTiling(ops.Tiling):
    passes: tuple[TransposeTiling, ...]


def odd_pitch(elements: int, size: int) -> int:
    """A pitch of an odd number of blocks puts 16 rows in 16 different bank groups."""
    return (ceil_div(elements * size, BLOCK) | 1) * BLOCK // size


@asc.jit
def transpose_kernel(
    x: asc.GlobalAddress, y: asc.GlobalAddress, workspace: asc.GlobalAddress, t: TransposeTiling
) -> None:
    pipe, size = asc.TPipe(), x.dtype.sizeof()
    in_pitch, out_pitch = odd_pitch(t.tile_columns, size), odd_pitch(round_up(t.tile_rows, band_rows(size)), size)
    in_queue = new_queue(pipe, asc.TPosition.VECIN, t.buffers, t.tile_rows * in_pitch * size)
    out_rows = round_up(t.tile_columns, BLOCK // size)
    out_queue = new_queue(pipe, asc.TPosition.VECOUT, t.buffers, out_rows * out_pitch * size)
    down, across = ceil_div(t.rows, t.tile_rows), ceil_div(t.columns, t.tile_columns)
    for tile in my_share(t.matrices * down * across):
        matrix, within = divmod(tile, down * across)
        top, left = within // across * t.tile_rows, within % across * t.tile_columns
        rows, columns = min(t.tile_rows, t.rows - top), min(t.tile_columns, t.columns - left)
        start = matrix * t.rows * t.columns

        source = in_queue.alloc_tensor(x.dtype)
        copy_rows(source, global_tensor(x, start + top * t.columns + left), rows, columns, t.columns, in_pitch)
        in_queue.enque(source)

        source, result = in_queue.deque(x.dtype), out_queue.alloc_tensor(x.dtype)
        transpose_tile(result, out_pitch, source, in_pitch, rows, columns)
        out_queue.enque(result)
        in_queue.free_tensor(source)

        result = out_queue.deque(x.dtype)
        copy_rows(global_tensor(y, start + left * t.rows + top), result, columns, rows, t.rows, out_pitch)
        out_queue.free_tensor(result)


def launch(x: Any, y: Any, workspace: Any, tiling: PermuteTiling) -> None:
    """Passes write to y and to the workspace in turn, so that the last one writes y."""
    spec = ops.TensorSpec(y.shape, y.dtype)
    for number, one in enumerate(tiling.passes, 1):
        target = carve(workspace, 0, spec) if (len(tiling.passes) - number) % 2 else y
        transpose_kernel[one.blocks](x, target, None, one)
        x = target


def axis_order(rank: int, perm: list[int] | None) -> list[int]:
    if perm is None:
        ops.require(rank >= 2, f"x is {rank}-D, but must have at least two axes")
        return [*range(rank - 2), rank - 1, rank - 2]
    order = [axis_number(axis, rank, "a member of perm") for axis in perm]
    ops.require(sorted(order) == list(range(rank)), f"perm is {perm}, but must name each of the {rank} axes of x once")
    return order


def matrix_shapes(shape: tuple[int, ...], order: list[int]) -> list[tuple[int, int, int]]:
    """A batch of matrices to transpose for each pass. One pass brings an axis to its place, by rotating those left."""
    shapes = []
    wanted = [axis for axis in order if shape[axis] != 1]
    axes = sorted(wanted)
    for place, axis in enumerate(wanted):
        if (cut := axes.index(axis)) != place:
            done, rows, columns = axes[:place], axes[place:cut], axes[cut:]
            sizes = [math.prod(shape[each] for each in part) for part in (done, rows, columns)]
            shapes.append((sizes[0], sizes[1], sizes[2]))
            axes = done + columns + rows
    # Where no element moves, transposing one long row makes the copy.
    return shapes or [(1, 1, math.prod(shape))]


def permute_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    perm: list[int] | None,
    tile_rows: int | None = None,
    tile_columns: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> PermuteTiling:
    passes = tuple(
        transpose_tiling(chip, ops.TensorSpec(shape, x.dtype), tile_rows, tile_columns, buffers, cores)
        for shape in matrix_shapes(x.shape, axis_order(x.ndim, perm))
    )
    return PermuteTiling(blocks=passes[0].blocks, workspace=x.nbytes if len(passes) > 1 else 0, passes=passes)


def transpose_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    tile_rows: int | None = None,
    tile_columns: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> TransposeTiling:
    """Tiles are near square, for long bursts both ways, unless the matrix is narrow. They are clipped to the shape."""
    require_types(chip, x)
    rows, columns = (max(1, side) for side in x.shape[-2:])
    unit = 2 * band_rows(x.itemsize)  # also covers what odd_pitch adds
    elements = ub_budget(chip) // (2 * buffers * x.itemsize)

    def longest(other_side: int) -> int:
        return max(unit, min(_LONGEST_SIDE, round_down(elements // (round_up(other_side, unit) + unit) - unit, unit)))

    square = max(unit, round_down(math.isqrt(elements) - unit, unit))
    tile_rows = min(rows, tile_rows or longest(min(columns, tile_columns or square)))
    tile_columns = min(columns, tile_columns or longest(tile_rows))
    matrices = x.size // (rows * columns)
    tiles = matrices * ceil_div(rows, tile_rows) * ceil_div(columns, tile_columns)
    return TransposeTiling(
        blocks=min(tiles, cores_to_write(chip, cores or cores_for(chip, x.nbytes), rows, tile_rows, x.itemsize)),
        matrices=matrices,
        rows=rows,
        columns=columns,
        tile_rows=tile_rows,
        tile_columns=tile_columns,
        buffers=buffers,
    )


transpose = ops.register(
    ops.Operator(
        ops.Prototype(
            "transpose",
            [ops.Tensor("x", DTYPES)],
            [ops.Tensor("y", DTYPES)],
            [ops.Attribute("perm", "list_int", None, "the axes of x in their new order")],
        ),
        summary="reorder the axes; by default, swap the last two",
        infer=lambda x, perm: [x.shape[axis] for axis in axis_order(x.ndim, perm)],
        tiling=permute_tiling,
        kernel=launch,
        reference=lambda x, perm: np.swapaxes(x, -1, -2) if perm is None else x.transpose(perm),
        tolerance=ops.EXACT,
        options=[
            ops.Option("tile_rows", (32, 64, 128), "rows of x in a tile"),
            ops.Option("tile_columns", (32, 64, 128), "columns of x in a tile"),
            BUFFERS,
            CORES,
        ],
        strategies=BUFFERING,
        aliases={"axes": "perm", "dims": "perm"},
        example=ops.Example(shape=(512, 1024)),
    )
)

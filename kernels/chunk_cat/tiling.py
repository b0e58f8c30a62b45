"""How chunk_cat is cut up: into launches, a rectangle of the output for each core, and tiles of pieces."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ascemu import ops
from ascemu.kernels.common import BLOCK, LINE, ceil_div, cores_for, require_types, round_down, round_up, ub_budget
from ascemu.kernels.transposing import LIST

MAX_INPUTS = 512  # in one launch
MAX_PIECES = 32  # in one tile
_WIDE = 1024  # elements: pieces this wide make long bursts even one row at a time, which needs no transposing


class Piece(NamedTuple):
    """The columns of one input that fall in a tile."""

    source: int
    start: int  # its first column within the input
    width: int
    joined_at: int  # its first column within the tile
    padded_at: int  # the same, were every piece padded to whole blocks


@dataclass(frozen=True, kw_only=True)
class JoinTiling(ops.Tiling):
    """One launch. Input i is `sizes[i]` elements, read as `rows` rows of `edges[i + 1] - edges[i]`, then zeros."""

    rows: int
    sizes: tuple[int, ...]
    edges: tuple[int, ...]
    core_rows: int
    core_columns: int
    tile_rows: int
    tile_columns: int  # the most, counting each piece as whole blocks
    elements: int  # in each of the two buffers

    def rectangle(self, block: int) -> tuple[range, range]:
        down, across = divmod(block, ceil_div(self.edges[-1], self.core_columns))
        rows = range(self.rows)[down * self.core_rows : (down + 1) * self.core_rows]
        return rows, range(self.edges[-1])[across * self.core_columns : (across + 1) * self.core_columns]

    def tiles(self, columns: range, per_block: int) -> Iterator[tuple[int, list[Piece]]]:
        """Each tile's first column and its pieces. A tile ends when it is full or has MAX_PIECES."""
        column = columns.start
        while column < columns.stop:
            left, used, pieces = column, 0, list[Piece]()
            while column < columns.stop and used < self.tile_columns and len(pieces) < MAX_PIECES:
                source = bisect.bisect_right(self.edges, column) - 1
                width = min(self.edges[source + 1] - column, columns.stop - column, self.tile_columns - used)
                pieces.append(Piece(source, column - self.edges[source], width, column - left, used))
                column, used = column + width, used + round_up(width, per_block)
            yield left, pieces


@dataclass(frozen=True)
class Stage:
    """A launch and its tensors. They are numbered: the inputs first, then the result of each stage in turn."""

    sources: tuple[int, ...]
    offset: int | None  # of its result in the workspace; None for the output
    tiling: JoinTiling


@dataclass(frozen=True, kw_only=True)
class ChunkCatTiling(ops.Tiling):
    stages: tuple[Stage, ...] = ()


class _Part(NamedTuple):
    number: int
    size: int
    width: int


def chunk_width(tensor: ops.TensorSpec, num_chunks: int) -> int:
    """The columns that a tensor has in the output."""
    return ceil_div(tensor.shape[0], num_chunks) * (tensor.size // tensor.shape[0]) if tensor.size else 0


def chunk_cat_tiling(
    chip: ops.Chip, tensors: list[ops.TensorSpec], output: ops.TensorSpec, num_chunks: int, cores: int | None = None
) -> ChunkCatTiling:
    require_types(chip, *tensors, output)
    parts = [
        _Part(number, each.size, chunk_width(each, num_chunks)) for number, each in enumerate(tensors) if each.size
    ]
    if not parts:
        return ChunkCatTiling(blocks=0)
    itemsize, stages, workspace = tensors[0].itemsize, list[Stage](), 0

    def add_stage(group: Sequence[_Part], offset: int | None) -> JoinTiling:
        casts = offset is None and output.dtype != tensors[0].dtype
        tiling = _join_tiling(chip, group, num_chunks, itemsize, casts, cores)
        stages.append(Stage(tuple(part.number for part in group), offset, tiling))
        return tiling

    while len(parts) > MAX_INPUTS:
        groups, parts = [parts[first : first + MAX_INPUTS] for first in range(0, len(parts), MAX_INPUTS)], []
        for group in groups:
            width = add_stage(group, workspace).edges[-1]
            parts.append(_Part(len(tensors) + len(stages) - 1, num_chunks * width, width))
            workspace += round_up(num_chunks * width * itemsize, LINE)
    return ChunkCatTiling(blocks=add_stage(parts, None).blocks, workspace=workspace, stages=tuple(stages))


def _join_tiling(
    chip: ops.Chip, parts: Sequence[_Part], rows: int, itemsize: int, casts: bool, cores: int | None
) -> JoinTiling:
    edges = (0, *itertools.accumulate(part.width for part in parts))
    # Many small inputs are worth more cores than their bytes suggest: each costs a copy of its own.
    cores = cores or cores_for(chip, rows * edges[-1] * itemsize + LINE * len(parts))
    if not chip.has("padded_copy") and any(part.width % LIST for part in parts):
        cores = 1  # short pieces are written by the scalar unit, a whole cache line at a time
    # Columns are cut first, since TransDataTo5HD works on 16 rows whether or not they are there.
    core_columns = round_up(ceil_div(edges[-1], cores), LINE // itemsize)
    across = ceil_div(edges[-1], core_columns)
    core_rows = ceil_div(rows, cores // across)
    # UB is cut in halves, or in a third and two thirds if the second buffer must hold float32 for a cast.
    elements = round_down(ub_budget(chip) // (itemsize + (4 if casts else itemsize)), LIST * LIST)
    aligned = all(part.width * itemsize % BLOCK == 0 for part in parts)
    wanted_columns = min(core_columns, edges[-1]) + (0 if aligned else LIST * min(len(parts), MAX_PIECES))
    tile_rows = min(core_rows, max(LIST, round_down(elements // round_up(wanted_columns, LIST), LIST)))
    if not aligned and min(core_columns, edges[-1] // len(parts)) >= _WIDE:
        tile_rows = 1
    held_rows = tile_rows if aligned or tile_rows == 1 else round_up(tile_rows, LIST)
    return JoinTiling(
        blocks=across * ceil_div(rows, core_rows),
        rows=rows,
        sizes=tuple(part.size for part in parts),
        edges=edges,
        core_rows=core_rows,
        core_columns=core_columns,
        tile_rows=tile_rows,
        tile_columns=max(LIST, round_down(elements // held_rows, LIST)),
        elements=elements,
    )

"""Row-by-row arithmetic in float32, for rows of any length: what softmax, the norms and reduce_sum are written in.

Short rows are worked many at a time and stay in UB from load to store. A row that does not fit is cut into chunks,
which are read again for each reduction, with the steps so far repeated on them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascemu import asc, ops
from ascemu.kernels.common import (
    BUFFERS,
    CORES,
    MAX_REPEATS,
    ceil_div,
    chip_has,
    convert,
    copy_exact,
    copy_rows,
    cores_for,
    cores_to_write,
    global_tensor,
    my_share,
    new_queue,
    padded,
    require_types,
    round_down,
    round_up,
    scratch,
    staggered,
    ub_budget,
    ub_limit,
)
from ascemu.kernels.strips import LANES, PER_BLOCK, Walk, sweep

OPTIONS = (ops.Option("tile", (1024, 2048, 4096, 6144), "elements in a tile", minimum=16), BUFFERS, CORES)
_MAX_ROWS = 128
_ROW_BY_ROW: dict[str, Any] = {"dst_rep_stride": 1, "src_blk_stride": 1, "src_rep_stride": 8}
_ROWS_IN_WHOLE_LINES = 32  # of the scalar cache, whatever their length


@dataclass(frozen=True, kw_only=True)
class RowTiling(ops.Tiling):
    rows: int
    columns: int
    tile_rows: int
    tile_columns: int
    buffers: int
    share_unit: int = 1  # each core's first row is a multiple of this


def split_rows(
    chip: ops.Chip,
    x: ops.TensorSpec,
    tile: int | None,
    buffers: int,
    cores: int | None,
    vectors: int = 0,
    reduces: bool = False,
) -> RowTiling:
    """Tile the last axis of `x`. `vectors` is the number of per-column weights that the kernel keeps in UB.

    A kernel that `reduces` writes one element for each row.
    """
    require_types(chip, x)
    rows, columns = math.prod(x.shape[:-1]), x.shape[-1]
    blocks = min(rows, x.size, cores or cores_for(chip, x.nbytes))
    per_element = 2 * buffers * x.itemsize + 8  # the two queues, and the float32 values and their squares
    per_row = 4 * (LANES + PER_BLOCK + 1)
    one_row = round_up(columns, 16) * (per_element + 4 * vectors) + per_row
    # A row that stays whole is read only once, which is worth all of a large UB.
    stays_whole = one_row <= ub_limit(chip) and columns <= MAX_REPEATS * LANES
    room = max(one_row, ub_budget(chip)) if stays_whole else ub_budget(chip)
    widest = min(tile or (room - per_row) // (per_element + 4 * vectors), MAX_REPEATS * LANES)
    chunks = max(1, ceil_div(columns, max(16, round_down(widest, 16))))
    pitch = max(16, round_up(ceil_div(columns, chunks), 16))
    fitting = tile // pitch if tile else (room - 4 * vectors * pitch) // (per_element * pitch + per_row)
    # Scalar stores write whole cache lines, so cores that make them must not share one.
    by_scalars = cores_to_write(chip, 2, 1 if reduces else columns, pitch, x.itemsize) == 1
    unit = _ROWS_IN_WHOLE_LINES if by_scalars else 1
    blocks = min(blocks, ceil_div(rows, unit))
    share = round_up(ceil_div(rows, max(1, blocks)), unit)
    tiles = ceil_div(share, max(1, min(fitting, _MAX_ROWS)))
    tile_rows = ceil_div(share, max(tiles, buffers)) if chunks == 1 else 1
    return RowTiling(
        blocks=blocks,
        rows=rows,
        columns=columns,
        tile_rows=tile_rows,
        tile_columns=pitch,
        buffers=buffers,
        share_unit=unit,
    )


class Chunk(NamedTuple):
    """The columns that are in UB: `width` from `start`, in rows `pitch` elements apart."""

    start: int
    width: int
    pitch: int


@asc.jit
class Rows:
    """One core's buffers, and the group of rows that it is working on."""

    def __init__(self, x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: RowTiling) -> None:
        self.x, self.y, self.tiling = x, y, tiling
        self.pipe = pipe = asc.TPipe()
        elements, most_rows = tiling.tile_rows * tiling.tile_columns, round_up(tiling.tile_rows, PER_BLOCK)
        self.in_queue = new_queue(pipe, asc.TPosition.VECIN, tiling.buffers, elements * x.dtype.sizeof())
        self.out_queue = new_queue(pipe, asc.TPosition.VECOUT, tiling.buffers, elements * x.dtype.sizeof())
        self.values, self.squares = staggered(pipe, elements), staggered(pipe, elements)
        self.lanes = scratch(pipe, asc.float32, tiling.tile_rows * LANES)
        self.chunk_lanes = scratch(pipe, asc.float32, LANES)
        self.results = scratch(pipe, asc.float32, most_rows)
        self.spread = scratch(pipe, asc.float32, most_rows * PER_BLOCK)
        self.weights: dict[asc.GlobalAddress, tuple[asc.LocalTensor, Chunk | None]] = {}
        self.kept: list[asc.LocalTensor] = []
        asc.duplicate(self.results, 0, most_rows)  # Brcb reads eight at a time

    def groups(self) -> Iterator[int]:
        """Select each group of this core's rows in turn, and yield its first row."""
        share = my_share(self.tiling.rows, self.tiling.share_unit)
        for first in share[:: self.tiling.tile_rows]:
            self.select(first, min(self.tiling.tile_rows, share.stop - first), range(self.tiling.columns))
            yield first

    def select(self, first: int, count: int, columns: range) -> None:
        self.first, self.count, self.columns = first, count, columns
        self.steps: list[Callable[[Chunk], None]] = []
        self.resident: Chunk | None = None

    def apply(self, operation: Callable[..., None], *scalars: float) -> None:
        """values = operation(values), as with asc.exp, or with a scalar as with asc.muls."""
        self._add_step(lambda chunk: operation(self.values, self.values, *scalars, self.count * chunk.pitch))

    def apply_by_row(self, operation: Callable[..., None], results: asc.LocalTensor) -> None:
        """values[row, column] = operation(values[row, column], results[row])"""
        spread = self.spread if self.resident else self._spread_for_step()
        asc.brcb(spread, results, ceil_div(self.count, PER_BLOCK), asc.BrcbRepeatParams(1, 8))
        self._add_step(lambda chunk: self._combine(operation, chunk, Walk(spread, PER_BLOCK, 0, 0)))

    def apply_by_column(self, operation: Callable[..., None], weight: asc.GlobalAddress) -> None:
        """values[row, column] = operation(values[row, column], weight[column])"""
        self._add_step(lambda chunk: self._combine(operation, chunk, Walk(self._weight(weight, chunk), 0, LANES)))

    def sum(self, squared: bool = False) -> asc.LocalTensor:
        """Each row's sum, or sum of squares. It lasts until the next reduction."""
        self._fold(asc.add, 0.0, squared)
        asc.whole_reduce_sum(self.results, self.lanes, LANES, self.count, **_ROW_BY_ROW)
        return self.results

    def max(self) -> asc.LocalTensor:
        self._fold(asc.max, -math.inf, False)
        if chip_has("reduce_only_value_or_index"):
            order = asc.ReduceOrder.ORDER_ONLY_VALUE
            asc.whole_reduce_max(self.results, self.lanes, LANES, self.count, **_ROW_BY_ROW, order=order)
            return self.results
        # From 64 lanes to a block, and from that to one element.
        asc.block_reduce_max(self.lanes, self.lanes, self.count, LANES, **_ROW_BY_ROW)
        repeats, rest = divmod(self.count, PER_BLOCK)
        for first, count, lanes in ((0, repeats, LANES), (repeats, 1, rest * PER_BLOCK)):
            if count and lanes:
                asc.block_reduce_max(
                    self.results[first * PER_BLOCK], self.lanes[first * LANES], count, lanes, **_ROW_BY_ROW
                )
        return self.results

    def store(self) -> None:
        """Write the values to the same rows of y."""
        for chunk in self._chunks():
            out = self._send(self.values, self.count * chunk.pitch)
            copy_rows(self._place(self.y, chunk), out, self.count, chunk.width, self.tiling.columns)
            self.out_queue.free_tensor(out)

    def store_results(self, offset: int) -> None:
        """Write the last reduction's results to y, from `offset`."""
        out = self._send(self.results, self.count)
        copy_exact(global_tensor(self.y, offset), out, self.count)
        self.out_queue.free_tensor(out)

    def _chunks(self) -> Iterator[Chunk]:
        """Bring each chunk of the rows into `values`, with every step applied."""
        if self.resident:
            yield self.resident
            return
        starts = self.columns[:: self.tiling.tile_columns]
        for start in starts:
            width = min(self.tiling.tile_columns, self.columns.stop - start)
            chunk = Chunk(start, width, padded(width, self.x.dtype))
            self._receive(self.values, self._place(self.x, chunk), self.count, chunk)
            for step in self.steps:
                step(chunk)
            self.resident = chunk if len(starts) == 1 else None
            yield chunk

    def _add_step(self, step: Callable[[Chunk], None]) -> None:
        if self.resident:
            step(self.resident)
        else:
            self.steps.append(step)

    def _spread_for_step(self) -> asc.LocalTensor:
        """A step that will be repeated needs its row's value kept. Such a row is alone, so one Brcb's room will do."""
        while len(self.kept) <= len(self.steps):
            self.kept.append(scratch(self.pipe, asc.float32, LANES))
        return self.kept[len(self.steps)]

    def _combine(self, operation: Callable[..., None], chunk: Chunk, other: Walk) -> None:
        values = Walk(self.values, chunk.pitch, LANES)
        sweep(operation, values, values, other, self.count, chunk.width)

    def _fold(self, operation: Callable[..., None], identity: float, squared: bool) -> None:
        """Reduce each row to 64 lanes, which is much faster than a reduction instruction for every repeat."""
        asc.duplicate(self.lanes, identity, self.count * LANES)
        for chunk in self._chunks():
            if squared:
                asc.mul(self.squares, self.values, self.values, self.count * chunk.pitch)
            terms = Walk(self.squares if squared else self.values, chunk.pitch, LANES)
            # A long row's chunks are each folded apart: small terms added to one growing total would lose digits.
            lanes = self.lanes if self.resident else self.chunk_lanes
            if not self.resident:
                asc.duplicate(lanes, identity, LANES)
            sweep(operation, Walk(lanes, LANES, 0), terms, Walk(lanes, LANES, 0), self.count, chunk.width)
            if not self.resident:
                operation(self.lanes, self.lanes, lanes, LANES)

    def _weight(self, address: asc.GlobalAddress, chunk: Chunk) -> asc.LocalTensor:
        """A weight's columns in float32, loaded only if they are not the ones already in UB."""
        tensor, held = self.weights.get(address) or (staggered(self.pipe, self.tiling.tile_columns), None)
        if held != chunk:
            self._receive(tensor, global_tensor(address, chunk.start), 1, chunk)
            self.weights[address] = tensor, chunk
        return tensor

    def _place(self, address: asc.GlobalAddress, chunk: Chunk) -> asc.GlobalTensor:
        return global_tensor(address, self.first * self.tiling.columns + chunk.start)

    def _receive(self, dst: asc.LocalTensor, source: asc.GlobalTensor, rows: int, chunk: Chunk) -> None:
        local = self.in_queue.alloc_tensor(source.dtype)
        copy_rows(local, source, rows, chunk.width, self.tiling.columns)
        self.in_queue.enque(local)
        local = self.in_queue.deque(source.dtype)
        convert(dst, local, rows * chunk.pitch)
        self.in_queue.free_tensor(local)

    def _send(self, source: asc.LocalTensor, count: int) -> asc.LocalTensor:
        out = self.out_queue.alloc_tensor(self.y.dtype)
        convert(out, source, count)
        self.out_queue.enque(out)
        return self.out_queue.deque(self.y.dtype)


def infer_rows(x: ops.TensorSpec, **weights: Any) -> ops.TensorSpec:
    """The output of an operator over the last axis of `x`, whose `weights` have one element for each column."""
    ops.require(x.ndim, "x is a scalar, but must have an axis to work along")
    for name, weight in weights.items():
        if weight is not None and weight.shape != x.shape[-1:]:
            reason = f"{name} has shape {list(weight.shape)}, but must be [{x.shape[-1]}], the last axis of x"
            raise ops.OperatorError(reason, ops.Status.ACL_ERROR_OP_INPUT_NOT_MATCH)
    return x

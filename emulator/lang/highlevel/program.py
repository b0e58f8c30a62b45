"""Running a formula: the matrix is taken in parts whose temporaries fit, and each value becomes its instructions."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ascemu.isa.dtypes import DType, float32
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.allocator import Allocation, Buffer, Port, row_bytes, schedule
from ascemu.lang.highlevel.expression import Shape, Step, Value
from ascemu.lang.highlevel.rows import FEWEST_INSTRUCTIONS, Method
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.highlevel.temp_sizes import per_block
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor


class Layout(NamedTuple):
    """`rows` rows of `width` elements. A reduction along a row takes only its first `length`, if that is given."""

    rows: int
    width: int
    length: int = 0


def matrix(tensor: LocalTensor, stride: int = 0) -> Port:
    return Port(tensor, Shape.MATRIX, stride)


def row(tensor: LocalTensor | None) -> Port | None:
    return None if tensor is None else Port(tensor, Shape.ROW)


def column(tensor: LocalTensor | None) -> Port | None:
    return None if tensor is None else Port(tensor, Shape.COLUMN)


def blocks(tensor: LocalTensor | None) -> Port | None:
    return None if tensor is None else Port(tensor, Shape.BLOCKS, per_block(tensor.dtype))


def run(
    formula: Callable[..., Any],
    outputs: Sequence[Port | None],
    inputs: Sequence[Port | None],
    layout: Layout,
    workspace: Workspace,
    work: DType = float32,
    method: Method = FEWEST_INSTRUCTIONS,
) -> None:
    """Store `formula(*inputs)`, computed in the type `work`. None stands for an absent operand."""
    if not layout.rows or not layout.width:
        return
    trace: list[Value] = []
    ports = {port: Value(trace, port.shape, port.tensor.dtype) for port in inputs if port}
    arguments = [ports[port].to(work) if port else None for port in inputs]
    conversions = len(trace)
    results = formula(*arguments)
    stores = [
        (port, (value.in_blocks() if port.shape is Shape.BLOCKS else value).to(port.tensor.dtype))
        for port, value in zip(outputs, results if isinstance(results, tuple) else (results,), strict=True)
        if port and value
    ]
    values = schedule(trace, conversions, [value for _, value in stores])
    allocation = Allocation(values, {value: port for port, value in ports.items()}, stores, method)
    rows, width = _part_size(allocation, layout, workspace)
    offsets, size = allocation.place(rows, width)
    areas = {buffer: workspace.rest(size)[offset:] for buffer, offset in offsets.items()} if size else {}
    for first_row in range(0, layout.rows, rows):
        for first_column in range(0, layout.width, width):
            extent = Layout(min(rows, layout.rows - first_row), min(width, layout.width - first_column), layout.length)
            _Part(allocation, areas, first_row, first_column, extent).issue()


def _part_size(allocation: Allocation, layout: Layout, workspace: Workspace) -> tuple[int, int]:
    """The rows and width of a part: as many as CANN would take at once, or fewer if our temporaries need more room."""
    reduced_to = {value.shape for value in allocation.values if value.step is Step.REDUCE}
    method = allocation.method
    unit = BLOCK_BYTES * 8 // min(value.dtype.bits for value in allocation.values)

    def need(size: tuple[int, int]) -> int:
        return allocation.place(*size)[1]

    def largest(step: int, whole: int, limit: int | None, shape: Callable[[int], tuple[int, int]]) -> tuple[int, int]:
        most = whole if limit is None or limit >= whole else min(whole, max(step, limit - limit % step))
        if need(shape(most)) <= workspace.room:
            return shape(most)
        workspace.rest(need(shape(min(step, most))))
        extents = [*range(step, most, step), most]
        return shape(extents[bisect.bisect_right(extents, workspace.room, key=lambda each: need(shape(each))) - 1])

    can_split_rows = Shape.COLUMN not in reduced_to
    if Shape.ROW in reduced_to or (layout.rows == 1 and can_split_rows and not layout.length):
        return largest(unit, layout.width, workspace.at_once, lambda width: (layout.rows, width))
    if can_split_rows and method.pads_weights and need((1, layout.width)) > workspace.room:
        return largest(unit, layout.width, None, lambda width: (1, width))
    return largest(1, layout.rows, workspace.at_once, lambda rows: (rows, layout.width))


class _Part:
    """The instructions for one part of the matrix."""

    def __init__(
        self,
        allocation: Allocation,
        areas: dict[Buffer, LocalTensor],
        first_row: int,
        first_column: int,
        extent: Layout,
    ) -> None:
        self._allocation, self._areas, self._method = allocation, areas, allocation.method
        self._first_row, self._first_column = first_row, first_column
        self._rows, self._width, self._length = extent
        self._row_width = self._width if self._method.pads_weights else self._length
        self._views: dict[Value, View] = {}

    def issue(self) -> None:
        for step, value in enumerate(self._allocation.values):
            self._views[value] = self._view_for(value)
            self._produce(value)
            for port, result in self._allocation.stores.get(step, ()):
                self._store(port, result)

    def _view_for(self, value: Value) -> View:
        if value in self._allocation.homes:
            return self._view_of(self._allocation.homes[value])
        pitches = {Shape.MATRIX: row_bytes(value, self._width), Shape.BLOCKS: BLOCK_BYTES}
        area = self._areas[self._allocation.buffers[value]]
        return View(area.reinterpret_cast(value.dtype), pitches.get(value.shape, 0))

    def _view_of(self, port: Port) -> View:
        first_column = 0 if port.shape is Shape.BLOCKS else self._first_column
        return sweeps.rows_of(port.tensor, port.stride).part(self._first_row, first_column)

    def _produce(self, value: Value) -> None:
        view, sources = self._views[value], [self._views[source] for source in value.sources]
        if value.step is Step.LANEWISE:
            self._compute(value)
        elif value.step is Step.SPREAD:
            row_steps.spread(view.tensor, sources[0].tensor, self._rows)
        elif value.step is Step.EXPAND:
            row_steps.expand(view, sources[0].tensor, self._rows, self._width)
        elif value.step is Step.REDUCE and value.shape is Shape.ROW:
            sweeps.convert(view, sources[0], 1, self._width)
            if self._rows > 1:
                rest = [view, sources[0].part(1, 0), view]
                self._method.with_row(value.operation, rest, self._rows - 1, self._width)
        elif value.step is Step.REDUCE:
            scratch = self._areas[self._allocation.scratch[value]]
            length = self._length or self._width
            self._method.reduce(value.operation, view.tensor, sources[0], self._rows, length, scratch)
        elif value.shape is Shape.COLUMN:
            self._load_column(value)

    def _load_column(self, value: Value) -> None:
        tensor = self._allocation.inputs[value].tensor
        if self._first_row % per_block(value.dtype):
            row_steps.move_elements(self._views[value].tensor, 0, tensor, self._first_row, self._rows)
        else:
            self._views[value] = View(tensor[self._first_row :])

    def _extent(self, shape: Shape, dtype: DType) -> tuple[int, int]:
        return {
            Shape.MATRIX: (self._rows, self._width),
            Shape.ROW: (1, self._row_width),
            Shape.COLUMN: (1, self._rows),
            Shape.BLOCKS: (self._rows, per_block(dtype)),
        }[shape]

    def _as_source(self, source: Value, shape: Shape, dtype: DType) -> View:
        """A block is read again and again along a row, or to fill a block of a narrower type."""
        repeats = source.shape is Shape.BLOCKS and (shape is Shape.MATRIX or dtype.bits < source.dtype.bits)
        return self._views[source]._replace(period=BLOCK_BYTES) if repeats else self._views[source]

    def _compute(self, value: Value) -> None:
        rows, width = self._extent(value.shape, value.dtype)
        views = [self._views[value], *(self._as_source(each, value.shape, value.dtype) for each in value.sources)]
        if value.seen_as is not None:
            views = [each.seen_as(value.seen_as) for each in views]
            width = width * value.dtype.bits // value.seen_as.bits
        others = {source.shape for source in value.sources} - {value.shape}
        if others == {Shape.BLOCKS} or value.operation in self._method.like_blocks:
            self._method.with_blocks(value.operation, views, rows, width, *value.scalars)
        elif others == {Shape.ROW}:
            self._method.with_row(value.operation, views, rows, width if value.seen_as else self._row_width)
        else:
            sweeps.sweep(value.operation, views, rows, width, *value.scalars)

    def _store(self, port: Port, value: Value) -> None:
        if port.shape is Shape.COLUMN:
            row_steps.move_elements(port.tensor, self._first_row, self._views[value].tensor, 0, self._rows)
        else:
            source = self._as_source(value, port.shape, value.dtype)
            sweeps.convert(self._view_of(port), source, *self._extent(port.shape, value.dtype))

"""Running a formula: each value is given a place, and the tensors are taken in parts whose temporaries fit."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu.isa import record
from ascemu.isa.dtypes import DType, float32
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.calls import Workspace, align, per_block
from ascemu.lang.highlevel.expression import Shape, Value
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.tensor import LocalTensor

_SLACK_ROWS = 16  # a packed operand is spread from the block boundary before its first element


@dataclass(frozen=True, eq=False)
class Port:
    """An operand of a formula. `stride` is in elements; a COLUMN of stride 1 is packed, with one element a row."""

    tensor: LocalTensor
    shape: Shape
    stride: int

    @property
    def packed(self) -> bool:
        return self.shape is Shape.COLUMN and self.stride == 1

    def view(self, row: int, column: int) -> View:
        return sweeps.rows_of(self.tensor, self.stride).part(row, 0 if self.shape is Shape.COLUMN else column)


def matrix(tensor: LocalTensor, stride: int = 0) -> Port:
    return Port(tensor, Shape.MATRIX, stride)


def row(tensor: LocalTensor | None) -> Port | None:
    return None if tensor is None else Port(tensor, Shape.ROW, 0)


def column(tensor: LocalTensor | None, packed: bool = True) -> Port | None:
    return None if tensor is None else Port(tensor, Shape.COLUMN, 1 if packed else per_block(tensor.dtype))


def run(
    formula: Callable[..., Any],
    outputs: Sequence[Port | None],
    inputs: Sequence[Port | None],
    size: tuple[int, int],
    workspace: Workspace,
    work: DType = float32,
) -> None:
    """Store `formula(*inputs)`, computed in the type `work`, for a matrix of `size`. None is an absent operand."""
    if 0 in size:
        return
    trace: list[Value] = []
    given = [(port, port and Value(trace, port.shape, port.tensor.dtype)) for port in inputs]
    results = formula(*(value and value.to(work) for _, value in given))
    wanted = zip(outputs, results if isinstance(results, tuple) else (results,), strict=True)
    stores = [(port, value.to(port.tensor.dtype)) for port, value in wanted if port and value]
    _Program(trace, {value: port for port, value in given if port and value}, stores).run(*size, workspace)


class _Program:
    def __init__(self, trace: list[Value], inputs: dict[Value, Port], stores: list[tuple[Port, Value]]) -> None:
        self._inputs = inputs
        self._last_use = {value: len(trace) for _, value in stores}
        self._steps: dict[Value, int] = {}
        for step in range(len(trace) - 1, -1, -1):
            if trace[step] in self._last_use:
                self._steps[trace[step]] = step
                for source in trace[step].sources:
                    self._last_use.setdefault(source, step)
        self._values = list(reversed(self._steps))
        self._homes = {value: port for value, port in inputs.items() if not port.packed}
        self._stores = [(port, value) for port, value in stores if not self._house(value, port, stores)]
        self._slots: list[tuple[Shape, int, bool]] = []
        self._slot_of: dict[Value, int] = {}
        self._assign_slots()
        reductions = [value for value in self._values if value.reduces]
        self._along_rows = [value for value in reductions if value.shape is Shape.COLUMN]
        self._down_columns = len(reductions) > len(self._along_rows)

    def _house(self, value: Value, port: Port, stores: list[tuple[Port, Value]]) -> bool:
        """Compute a result, and the chain that leads to it, in its own tensor, where that overwrites no live input."""
        address = record.address_of(port.tensor._ref)
        shared = [each for each, other in self._inputs.items() if record.address_of(other.tensor._ref) == address]
        free_from = max((self._last_use.get(each, 0) for each in shared), default=0)

        def fits(each: Value) -> bool:
            alike = each.shape is port.shape and each.dtype is port.tensor.dtype
            spreads = each.reduces and each.shape is Shape.COLUMN  # which writes whole eights of rows
            ours = each.operation and each not in self._homes
            return bool(alike and ours and not spreads and self._steps[each] >= free_from)

        if port.packed or not fits(value):
            return False
        link: Value | None = value
        while link is not None:
            self._homes[link] = port
            link = next((s for s in link.sources if self._last_use[s] == self._steps[link] and fits(s)), None)
        return True

    def _assign_slots(self) -> None:
        free: dict[tuple[Shape, int, bool], list[int]] = defaultdict(list)
        for value in self._values:
            for source in dict.fromkeys(value.sources):
                slot = self._slot_of.get(source)
                if slot is not None and self._last_use[source] == self._steps[value]:
                    free[self._slots[slot]].append(slot)
            if value not in self._homes:
                kind = value.shape, value.dtype.bits, value in self._inputs
                if not free[kind]:
                    free[kind].append(len(self._slots))
                    self._slots.append(kind)
                self._slot_of[value] = free[kind].pop()

    def _sizes(self, rows: int, width: int) -> list[int]:
        """The bytes of each slot, and then of the two areas that reductions along rows use."""
        sizes = [
            (align(rows, 8) + _SLACK_ROWS * packed) * BLOCK_BYTES
            if shape is Shape.COLUMN
            else align(-(-width * bits // 8)) * (rows if shape is Shape.MATRIX else 1)
            for shape, bits, packed in self._slots
        ]
        folds = any(sweeps.needs_folding(self._pitch(each.sources[0]), width, each.dtype) for each in self._along_rows)
        return [*sizes, rows * REPEAT_BYTES * folds, align(4 * rows) * bool(self._along_rows)]

    def _pitch(self, value: Value) -> int:
        return self._homes[value].stride * value.dtype.sizeof() if value in self._homes else 0

    def run(self, rows: int, width: int, workspace: Workspace) -> None:
        by_columns = self._down_columns or (rows == 1 and not self._along_rows)
        unit = BLOCK_BYTES * 8 // min(value.dtype.bits for value in self._values) if by_columns else 1
        whole = width if by_columns else rows

        def shape(extent: int) -> tuple[int, int]:
            return (rows, extent) if by_columns else (extent, width)

        def need(extent: int) -> int:
            return sum(self._sizes(*shape(extent)))

        extent, memory = whole, None
        if need(whole):
            memory = workspace.rest(need(min(unit, whole)))
            if need(whole) > memory.get_size():
                extent = unit * bisect.bisect_right(range(unit, whole, unit), memory.get_size(), key=need)
                full = 8 * unit  # whole repeats, or whole eights of rows
                extent -= extent % full if extent > full else 0
        areas, offset = [], 0
        for size in self._sizes(*shape(extent)):
            areas.append(memory[offset:] if memory is not None and size else None)
            offset += size
        for start in range(0, whole, extent):
            self._part(*((0, start) if by_columns else (start, 0)), *shape(min(extent, whole - start)), areas)

    def _part(self, first_row: int, first_column: int, rows: int, width: int, areas: list[Any]) -> None:
        views: dict[Value, View] = {}
        for value in self._values:
            if value in self._homes:
                view = self._homes[value].view(first_row, first_column)
            else:
                pitch = BLOCK_BYTES if value.shape is Shape.COLUMN else align(-(-width * value.dtype.bits // 8))
                tensor = areas[self._slot_of[value]].reinterpret_cast(value.dtype)
                view = View(tensor, 0 if value.shape is Shape.ROW else pitch)
            if value.reduces:
                _reduce(value, view, views[value.sources[0]], rows, width, *areas[-2:])
            elif value.operation:
                _compute(value, view, [views[source] for source in value.sources], rows, width)
            elif self._inputs[value].packed:
                skipped = first_row % per_block(value.dtype)
                sweeps.spread(view.tensor, self._inputs[value].tensor[first_row - skipped :], skipped + rows)
                view = view.part(skipped, 0)
            views[value] = view
        for port, value in self._stores:
            if port.packed:
                sweeps.reduce_rows(vector.max, port.tensor[first_row:], views[value], rows, 1)
            else:
                source = _as_source(value, views[value], port.shape, value.dtype)
                size = _extent(port.shape, value.dtype, rows, width)
                sweeps.convert(port.view(first_row, first_column), source, *size)


def _extent(shape: Shape, dtype: DType, rows: int, width: int) -> tuple[int, int]:
    return (1 if shape is Shape.ROW else rows), (per_block(dtype) if shape is Shape.COLUMN else width)


def _as_source(value: Value, view: View, shape: Shape, dtype: DType) -> View:
    """A COLUMN's block is read again and again along a row."""
    repeats = value.shape is Shape.COLUMN and (shape is not Shape.COLUMN or dtype.bits < value.dtype.bits)
    return view._replace(period=BLOCK_BYTES) if repeats else view


def _compute(value: Value, view: View, sources: list[View], rows: int, width: int) -> None:
    rows, width = _extent(value.shape, value.dtype, rows, width)
    views = [view, *(_as_source(*pair, value.shape, value.dtype) for pair in zip(value.sources, sources, strict=True))]
    if value.seen_as is not None:
        views = [each.seen_as(value.seen_as) for each in views]
        width = width * value.dtype.bits // value.seen_as.bits
    sweeps.sweep(value.operation, views, rows, width, *value.scalars)


def _reduce(value: Value, view: View, source: View, rows: int, width: int, folds: Any, results: Any) -> None:
    if value.shape is Shape.ROW:
        sweeps.reduce_columns(value.operation, view.tensor, source, rows, width)
        return
    results = results.reinterpret_cast(value.dtype)
    if rows % 8:  # Brcb reads whole eights
        sweeps.sweep(vector.duplicate, [View(results)], 1, align(rows, 8), 0)
    sweeps.reduce_rows(value.operation, results, source, rows, width, folds)
    sweeps.spread(view.tensor, results, rows)

"""Deciding where each value of a formula lives. It is a register allocator whose registers are areas of UB.

1. `schedule` drops the values that no result needs, and delays each input's conversion until its first use.
2. A result is computed straight into its output tensor, and so is the chain of values that leads to it, if that
   overwrites no input that is still to be read. So `x / (exp(-x) + 1)` needs no temporary space at all.
3. Every other value gets a `Buffer`, which lives from the step that writes it to the step that last reads it. A
   lane-wise result takes over the buffer of a source that dies at that step.
4. `place` gives each buffer the lowest offset at which it meets no buffer that is alive at the same time, largest
   first. Sizes depend on the part of the matrix in hand, so this is done once the size of the parts is known.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ascemu.isa import record
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel.expression import Shape, Step, Value
from ascemu.lang.highlevel.rows import Method
from ascemu.lang.highlevel.temp_sizes import align
from ascemu.lang.tensor import LocalTensor


@dataclass(frozen=True, eq=False)
class Port:
    """An operand of a formula. `stride` is the elements from one row to the next."""

    tensor: LocalTensor
    shape: Shape
    stride: int = 0

    @property
    def address(self) -> int:
        return record.address_of(self.tensor._ref)


@dataclass(eq=False)
class Buffer:
    """Temporary space for `value` and those that take it over; or, if `is_scratch`, for the step that reduces to it."""

    value: Value
    first_step: int
    last_step: int
    is_scratch: bool = False

    def meets(self, other: Buffer) -> bool:
        return self.first_step <= other.last_step and other.first_step <= self.last_step

    def size(self, rows: int, width: int, method: Method) -> int:
        value = self.value
        if self.is_scratch:
            return method.scratch_bytes(rows, width, value.dtype)
        if value.shape is Shape.BLOCKS:
            return row_steps.spread_bytes(rows) if value.step is Step.SPREAD else rows * BLOCK_BYTES
        if value.shape is Shape.COLUMN:
            return row_bytes(value, rows)
        return row_bytes(value, width) * (rows if value.shape is Shape.MATRIX else 1)


def row_bytes(value: Value, width: int) -> int:
    return align(-(-width * value.dtype.bits // 8))


def schedule(trace: Sequence[Value], conversions: int, results: Sequence[Value]) -> list[Value]:
    """The values that `results` need, in order. The first `conversions` of `trace` are inputs and their conversions."""
    needed = set(results)
    for value in reversed(trace):
        if value in needed:
            needed.update(value.sources)
    order: dict[Value, None] = {}

    def add(value: Value) -> None:
        if value not in order:
            for source in value.sources:
                add(source)
            order[value] = None
            # A result is converted for its output at once, so that its wider form can die.
            for result in results:
                if result.step is not Step.REDUCE and result.sources == (value,):
                    add(result)

    for value in (*trace[conversions:], *results):
        if value in needed:
            add(value)
    return list(order)


class Allocation:
    """Where the `values` of a formula live: `homes` in its operands, and the rest in `buffers`.

    `stores` lists, for each step, the results to copy to their outputs after it.
    """

    def __init__(
        self, values: list[Value], inputs: Mapping[Value, Port], outputs: Sequence[tuple[Port, Value]], method: Method
    ) -> None:
        self.values, self.inputs, self.method = values, inputs, method
        self._step = {value: step for step, value in enumerate(values)}
        self._last_read = self._step | {source: step for step, value in enumerate(values) for source in value.sources}
        self._results = {value for _, value in outputs}
        # A packed column need not start on a block boundary, so it is never worked on where it lies.
        self.homes = {value: port for value, port in inputs.items() if port.shape is not Shape.COLUMN}
        self.stores: dict[int, list[tuple[Port, Value]]] = {}
        for port, value in outputs:
            free_from = self._free_from(port)
            if not self._compute_in(port, value, free_from):
                step = max(self._step[value], free_from)
                self.stores.setdefault(step, []).append((port, value))
                self._last_read[value] = max(self._last_read[value], step)
        self.buffers: dict[Value, Buffer] = {}
        self.scratch: dict[Value, Buffer] = {}
        for value in values:
            self._give_buffer(value)

    def _free_from(self, output: Port) -> int:
        """The step that last reads an input which lies where `output` does."""
        shared = (value for value, port in self.inputs.items() if port.address == output.address)
        return max((self._last_read.get(value, 0) for value in shared), default=0)

    def _dies_at(self, source: Value, value: Value) -> bool:
        return self._last_read[source] == self._step[value] and source not in self._results

    def _compute_in(self, port: Port, result: Value, free_from: int) -> bool:
        def fits(value: Value) -> bool:
            is_alike = value.shape is port.shape and value.dtype is port.tensor.dtype
            is_exact = value.step in (Step.LANEWISE, Step.EXPAND)  # other steps may write beyond their result
            return is_alike and is_exact and value not in self.homes and self._step[value] >= free_from

        if port.shape is Shape.COLUMN or not fits(result):
            return False
        link: Value | None = result
        while link is not None:
            self.homes[link] = port
            link = next((source for source in link.sources if self._dies_at(source, link) and fits(source)), None)
        return True

    def _give_buffer(self, value: Value) -> None:
        step = self._step[value]
        if value.step is Step.REDUCE and value.shape is Shape.COLUMN:
            (source,) = value.sources
            assert not self.method.overwrites_source or (self._dies_at(source, value) and source not in self.inputs)
            self.scratch[value] = Buffer(value, step, step, is_scratch=True)
        if value in self.homes:
            return
        for source in value.sources:
            is_alike = source.shape is value.shape and source.dtype.bits == value.dtype.bits
            is_free = source in self.buffers and source.step is not Step.INPUT and self._dies_at(source, value)
            if value.step is Step.LANEWISE and is_alike and is_free:
                self.buffers[value] = self.buffers[source]
                self.buffers[value].last_step = self._last_read[value]
                return
        self.buffers[value] = Buffer(value, step, self._last_read[value])

    def place(self, rows: int, width: int) -> tuple[dict[Buffer, int], int]:
        """Each buffer's offset for a part of this size, and the bytes that they take together."""
        buffers = (*self.buffers.values(), *self.scratch.values())
        sizes = {buffer: buffer.size(rows, width, self.method) for buffer in buffers}
        offsets: dict[Buffer, int] = {}
        for buffer in sorted(sizes, key=lambda each: -sizes[each]):
            alive = filter(buffer.meets, offsets)
            offset = 0
            for other in sorted(alive, key=offsets.__getitem__):
                if offset + sizes[buffer] > offsets[other]:
                    offset = max(offset, offsets[other] + sizes[other])
            offsets[buffer] = offset
        return offsets, max((offsets[buffer] + size for buffer, size in sizes.items()), default=0)

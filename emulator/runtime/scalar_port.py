"""The scalar unit's loads and GM stores, which the kernel's Python waits for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ascemu.engine.core import CoreEngine
from ascemu.engine.scalar_cache import Line, ScalarCache
from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.plan import Operand

if TYPE_CHECKING:
    from ascemu.runtime.execution import Execution


class ScalarPort:
    """Each method follows the record that has held the same access against its allocation."""

    def __init__(self, execution: Execution, engine: CoreEngine) -> None:
        self._execution = execution
        self._engine = engine
        self._global = execution.engine.memory
        self._values = execution.launch.values
        self.cache = ScalarCache(self._global, self._values, self._written_back)

    def load(self, operand: Operand, ref: int, cached: bool, site: int) -> int:
        size = operand.dtype.sizeof()
        line = self._line(ref, dirties=False) if cached and operand.space is Space.GM else None
        if not self._values:
            if operand.space is not Space.GM or not self._global.holds_input(record.region_of(ref)):
                return operand.dtype.encode(self.unknown_value())
            data: bytes | bytearray = self._global.read(ref, size)
        elif line is not None:
            data = line.data[ref - line.ref : ref - line.ref + size]
        else:
            data = (self._global if operand.space is Space.GM else self._engine.memory).read(ref, size)
        return int.from_bytes(data, "little")

    def store(self, operand: Operand, ref: int, bits: int, cached: bool) -> None:
        size = operand.dtype.sizeof()
        data = (bits & (1 << 8 * size) - 1).to_bytes(size, "little")
        if cached:
            line = self._line(ref, dirties=True)
            line.data[ref - line.ref : ref - line.ref + size] = data
            line.dirty = True
        elif self._values:
            self._global.write(ref, data)

    def _line(self, ref: int, dirties: bool) -> Line:
        line, missed = self.cache.line(ref)
        if missed:
            steps = self._engine.steps
            steps.array["cache_miss"][steps.count - 1] = 1
        return line

    def _written_back(self, line: Line) -> None:
        pass

    def unknown_value(self) -> float:
        """What a kernel reads when values are off."""
        assumed = self._execution.device.assume_value
        if assumed is None:
            raise Fault(
                "not-modelled",
                "the kernel reads a value, but values are off, so there is none; use Device(values=True), or, if the "
                "value does not steer the kernel, Device(values=False, assume_value=1)",
            )
        return assumed

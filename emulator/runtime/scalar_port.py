"""The scalar unit's loads and GM stores, which the kernel's Python waits for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ascemu.check.checker import CoreChecker
from ascemu.engine.core import CoreEngine
from ascemu.engine.scalar_cache import Line, ScalarCache
from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.plan import OperandType

if TYPE_CHECKING:
    from ascemu.runtime.execution import Execution

_REMEMBERED_READS = 1024
_PATIENCE = 64


class ScalarPort:
    """Each method follows the record that has held the same access against its allocation."""

    def __init__(self, execution: Execution, engine: CoreEngine, checker: CoreChecker | None) -> None:
        self._execution = execution
        self._engine = engine
        self._checker = checker
        self._global = execution.engine.memory
        self._last_read: dict[tuple[int, int], int] = {}
        self._repeats = 0  # loads in a row that read what the same line read there before
        self._first_repeat = 0
        self._news = 0
        self.should_pause = False
        self._values = execution.launch.values
        self.cache = ScalarCache(self._global, self._values, checker.written_back if checker else None)

    def load(self, operand: OperandType, ref: int, cached: bool, site: int) -> int:
        size = operand.dtype.sizeof()
        line, fresh = self._line(ref, dirties=False) if cached and operand.space is Space.GM else (None, True)
        if not self._values:
            if operand.space is not Space.GM or not self._global.holds_input(record.region_of(ref)):
                return operand.dtype.encode(self.unknown_value())
            data: bytes | bytearray = self._global.read(ref, size)
        elif line is not None:
            data = line.data[ref - line.ref : ref - line.ref + size]
        else:
            data = (self._global if operand.space is Space.GM else self._engine.memory).read(ref, size)
        bits = int.from_bytes(data, "little")
        self._watch_for_polling(operand, ref, bits, site, fresh)
        return bits

    def _watch_for_polling(self, operand: OperandType, ref: int, bits: int, site: int, fresh: bool) -> None:
        polling = self._execution.polling
        repeated = self._last_read.get((site, ref)) == bits
        self._repeats = self._repeats + 1 if repeated else 0
        if len(self._last_read) >= _REMEMBERED_READS:
            self._last_read.clear()
        self._last_read[site, ref] = bits
        counts = self._execution.launch.sites.loop_counts()
        if counts is None:
            self.should_pause = self._repeats % _PATIENCE == _PATIENCE - 1  # it may be a poll of a form not recognised
            return
        if fresh:
            self._order_after_writers(operand, ref, repeated)
        polling.news += not repeated
        self.should_pause = repeated
        if self._news != polling.news:
            self._news, self._repeats = polling.news, 0
        if self._repeats <= 1:
            self._first_repeat = self._engine.steps.count
        if self._repeats > self._execution.device.limits.polls and not counts:
            if not polling.goes_in_circles(self._engine.core_id, self._first_repeat):
                self._repeats = 0
                return
            cause = "no core that can still run changes it"
            if not fresh:
                cause = "it comes from this core's data cache; call data_cache_clean_and_invalid before each read"
            raise Fault(
                "deadlock",
                f"this loop polls a value that stays {operand.dtype.decode(bits)}: {cause} (it was given up after "
                f"{self._repeats - 1:,} reads; see Limits.polls)",
            )

    def _order_after_writers(self, operand: OperandType, ref: int, repeated: bool) -> None:
        polling, place, at = self._execution.polling, self._engine.core_id, record.address_of(ref)
        read: tuple[int, int, int] | None = (self._engine.steps.count - 1, at, at + operand.dtype.sizeof())
        if operand.space is not Space.GM:
            read = polling.origin(place, at)
        if read is None:
            return
        index, low, high = read
        unchanged = repeated or (operand.space is Space.GM and not self._global.written(record.region_of(ref)))
        writers = [] if unchanged else list(polling.writers(place, low, high))
        polling.order(writers, place, index)
        if self._checker is not None:
            self._checker.polled(index + 1, [(writer, step + 1) for writer, step in writers])

    def store(self, operand: OperandType, ref: int, bits: int, cached: bool) -> None:
        size = operand.dtype.sizeof()
        data = (bits & (1 << 8 * size) - 1).to_bytes(size, "little")
        if cached:
            line, _ = self._line(ref, dirties=True)
            line.data[ref - line.ref : ref - line.ref + size] = data
            line.dirty = True
        elif self._values:
            self._global.write(ref, data)

    def _line(self, ref: int, dirties: bool) -> tuple[Line, bool]:
        line, missed = self.cache.line(ref)
        if missed:
            steps = self._engine.steps
            steps.array["cache_miss"][steps.count - 1] = 1
        if self._checker is not None:
            self._checker.accessed(line, dirties)
        return line, missed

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

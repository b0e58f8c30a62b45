"""The scalar unit's loads and GM stores, which the kernel waits for, and the reads of GM that may be polls."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ascemu.check.checker import CoreChecker
from ascemu.engine.core import CoreEngine
from ascemu.engine.scalar_cache import Line, ScalarCache
from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import system
from ascemu.isa.machine import Space
from ascemu.isa.plan import OperandType
from ascemu.runtime.device import Device
from ascemu.runtime.polling import Polling, Read

_REGISTER_BYTES = 8
_REMEMBERED_LOADS = 4096
_RECENT_STEPS = 4096  # in which a loop that has used up `Limits.polls` may still show that it is working
_EXCHANGES = (system.ATOMIC_EXCHANGE, system.ATOMIC_COMPARE_SWAP)


class ScalarPort:
    """Each method follows the record that has checked the same access against its allocation."""

    def __init__(self, device: Device, polling: Polling, core: CoreEngine, checker: CoreChecker | None) -> None:
        self.should_pause = False  # the core is spinning, so the others should have a turn
        self.atomic_read: tuple[int, Read] | None = None  # the step and bytes of an atomic that is yet to be ordered
        self._device, self._polling, self._core, self._checker = device, polling, core, checker
        self._global, self._values = core.engine.memory, core.engine.values
        self._loads = 0
        self._last_load: dict[tuple[int, int], tuple[int, int]] = {}  # by site and reference: bits, and `rereads` then
        self._cache = ScalarCache(self._global, self._values, self._write_back)
        core.showing = self._showing_to_a_copy

    def load(self, operand: OperandType, ref: int, cached: bool, site: int) -> int:
        self._loads += 1
        size, fetched = operand.dtype.sizeof(), False
        if operand.space is not Space.GM:
            if not self._values:
                return operand.dtype.encode(self._unknown_value())
            data: bytes | bytearray = self._core.memory.read(ref, size)
        else:
            line, fetched = self._line(ref, dirties=False) if cached else (None, True)
            if not self._values:
                if not self._global.holds_input(self._global.number(ref)):
                    return operand.dtype.encode(self._unknown_value())
                data = self._global.read(ref, size)
            elif line is not None:
                data = line.data[ref - line.ref : ref - line.ref + size]
            else:
                data = self._read_uncached(ref, size)
        bits = int.from_bytes(data, "little")
        self._watch_for_spinning(operand, (site, ref), bits, fetched)
        return bits

    def read_register(self, offset: int, site: int) -> int:
        self._loads += 1
        if not self._values:
            self._unknown_value()
        if self._checker is not None:
            self._checker.register_read(offset, site)
        return int.from_bytes(self._core.registers[offset : offset + _REGISTER_BYTES].tobytes(), "little")

    def store(self, operand: OperandType, ref: int, bits: int, cached: bool) -> None:
        size, time = operand.dtype.sizeof(), self._core.steps.count
        data = (bits % (1 << 8 * size)).to_bytes(size, "little")
        if cached:
            line, _ = self._line(ref, dirties=True)
            line.data[ref - line.ref : ref - line.ref + size] = data
            line.stored = time
        elif self._values:
            self._write(ref, data, time, atomic=self.atomic_read is not None)
            if self._core.plan.form.instruction not in _EXCHANGES:
                self.atomic_read = None  # adding to a counter waits for nobody

    def flush_cache(self, ref: int | None) -> None:
        self._cache.flush(ref)

    def close(self) -> None:
        del self._cache

    def order_atomic(self) -> None:
        """An exchange, or an atomic that only read, follows every write that it could see."""
        assert self.atomic_read is not None
        (step, read), self.atomic_read = self.atomic_read, None
        writes = self._polling.acquire(self._core.number, step, read)
        if self._checker is not None:
            self._checker.saw(writes, logged=True)

    def _line(self, ref: int, dirties: bool) -> tuple[Line, bool]:
        line = self._cache.find(ref)
        missed = line is None
        if line is None:
            first, size = self._cache.extent(ref)
            with self._showing_to_a_load(ref, first, size):
                line = self._cache.fetch(first, size)
            steps = self._core.steps
            steps.array["cache_miss"][steps.count - 1] = 1
        if self._checker is not None:
            self._checker.accessed(line, dirties)
        return line, missed

    def _read_uncached(self, ref: int, size: int) -> bytes:
        if self._core.plan.reads_gm:
            with self._showing_to_a_load(ref, ref, size):
                return self._global.read(ref, size)
        at = record.address_of(ref)
        self.atomic_read = self._core.steps.count - 1, Read(self._core.state["plan_number"], at, at, at + size)
        return self._global.read(ref, size)

    def _write_back(self, line: Line) -> None:
        if self._values:
            self._write(line.ref, line.data, line.stored)  # all of it, stale neighbours included, as on the chip
        if self._checker is not None:
            self._checker.written_back(line)

    def _write(self, ref: int, data: bytes | bytearray, stored: int, atomic: bool = False) -> None:
        core, old = self._core, self._global.read(ref, len(data))
        region, low = self._global.region(ref), record.address_of(ref)
        core.engine.journal.add(region, core.number, core.steps.count, stored, low, old, atomic)
        self._global.write(ref, data)

    @contextlib.contextmanager
    def _showing_to_a_load(self, ref: int, first: int, size: int) -> Iterator[None]:
        core, region, low = self._core, self._global.region(ref), record.address_of(first)
        if not region["flags_high"] or not core.plan.reads_gm:
            yield
            return
        read = Read(core.state["plan_number"], record.address_of(ref), low, low + size)
        with self._polling.showing(core, read, core.steps.count - 1, self._loads, int(region["host"])) as writes:
            if writes and self._checker is not None:
                self._checker.saw(writes, logged=True)
            yield

    @contextlib.contextmanager
    def _showing_to_a_copy(self, address: int, low: int, high: int, host: int) -> Iterator[None]:
        core = self._core
        read = Read(core.state["plan_number"], address, low, high)
        with self._polling.showing(core, read, core.steps.count, self._loads, host) as writes:
            if writes and self._checker is not None:
                self._checker.saw(writes, logged=False)
            yield

    def _watch_for_spinning(self, operand: OperandType, key: tuple[int, int], bits: int, fetched: bool) -> None:
        polling, rereads = self._polling, self._core.state["rereads"]
        old_bits, old_rereads = self._last_load.get(key, (None, 0))
        if len(self._last_load) >= _REMEMBERED_LOADS:
            self._last_load.clear()
        self._last_load[key] = bits, rereads
        needs_others = self._core.number not in polling.expecting
        polling.expecting.discard(self._core.number)
        if bits != old_bits:
            polling.progress()
            return
        self.should_pause |= needs_others and (fetched or rereads != old_rereads)
        polling.idle_reads += 1
        polling.spinners.add(self._core.number)
        if polling.idle_reads <= self._device.limits.polls:
            return
        if any(map(self._is_working, polling.spinners)):
            polling.progress()
            return
        polling.gave_up = True
        cause = "no core that can still run changes it"
        if operand.space is Space.GM and not fetched:
            cause = "it comes from this core's data cache; call data_cache_clean_and_invalid before each read"
        raise Fault(
            "deadlock",
            f"this loop polls a value that stays {operand.dtype.decode(bits)}: {cause} (it was given up after "
            f"{self._device.limits.polls:,} reads; see Limits.polls)",
        )

    def _is_working(self, core: int) -> bool:
        """Whether the later half of a core's recent steps did something that the earlier half had not."""
        trace, recent = self._core.engine.traces[core], min(_RECENT_STEPS, self._polling.idle_reads)
        steps = trace.array[["plan", "value"]][max(0, trace.count - recent) : trace.count].tolist()
        return not set(steps[len(steps) // 2 :]) <= set(steps[: len(steps) // 2])

    def _unknown_value(self) -> float:
        """What a kernel reads when values are off."""
        assumed = self._device.assume_value
        if assumed is None:
            raise Fault(
                "not-modelled",
                "the kernel reads a value, but values are off, so there is none; use Device(values=True), or, if the "
                "value does not steer the kernel, Device(values=False, assume_value=1)",
            )
        return assumed

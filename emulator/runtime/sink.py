"""One core's way from the kernel language to the engine."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.check.checker import Checker, CoreChecker
from ascemu.engine.core import CoreEngine, Engine, flag_name
from ascemu.engine.finding import Finding, Halt
from ascemu.engine.held import Gate
from ascemu.engine.rendezvous import Rendezvous
from ascemu.engine.scheduler import CoreScheduler
from ascemu.errors import InternalError
from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind, Pipe, Space
from ascemu.isa.plan import OperandType
from ascemu.isa.trace import CoreId, Trace
from ascemu.lang.registers import Registers
from ascemu.lang.sites import Sites
from ascemu.runtime.device import Device
from ascemu.runtime.findings import Findings
from ascemu.runtime.nonfinite import TrappingEngine
from ascemu.runtime.polling import Polling
from ascemu.runtime.remote import deliver
from ascemu.runtime.scalar_port import ScalarPort

_KEPT_FAULTS = 16


@dataclass(frozen=True)
class Stages:
    """What the sinks of a launch share."""

    device: Device
    engine: Engine
    checker: Checker | None
    scheduler: CoreScheduler
    rendezvous: Rendezvous
    polling: Polling
    sites: Sites
    findings: Findings
    count: Callable[[int, CoreId], None]  # told of each batch of instructions
    trace: Callable[[], Trace]
    sink_of: Callable[[Stages, CoreId], CoreSink]  # of a core whose block is on the chip


class CoreSink:
    """Implements `lang.sink.Sink`."""

    def __init__(self, stages: Stages, core_id: CoreId) -> None:
        if stages.device.trap_nonfinite:
            self.engine: CoreEngine = TrappingEngine(stages.engine, core_id, self.unwritten)
        else:
            self.engine = CoreEngine(stages.engine, core_id)
        self._stages = stages
        self._core_id = core_id
        self._spaces = stages.engine.spec.spaces_of(core_id.kind)
        self._global = stages.engine.memory
        self._checker = None if stages.checker is None else CoreChecker(stages.checker, self.engine)
        self._scalar = ScalarPort(stages.device, stages.polling, self.engine, self._checker)
        self.engine.on_remote_write = self._deliver
        self._clock: Any = None
        self._closed = False
        self.faults: deque[Fault] = deque(maxlen=_KEPT_FAULTS)
        self._halt: Halt | InternalError | None = None  # kept, so that a kernel's bare `except` cannot swallow it

    def run(self, records: bytes) -> None:
        if self._closed:
            raise Fault("queue", "this queue belongs to a core that has finished; make queues inside the kernel")
        self.raise_if_halted()
        try:
            self._catch_up()
            self.engine.run(records)
            if self._stages.device.eager and (first := self._stages.findings.first_error):
                raise Halt(first)  # while the kernel is still on the line
        except Halt as halt:
            self._halt = halt
            raise
        except (Fault, MemoryError):
            raise
        except Exception as error:
            self._halt = InternalError(error)
            raise self._halt from error
        self._stages.count(len(records) // record.LAYOUT.size, self._core_id)

    def _deliver(self) -> None:
        sub_block, group = self.engine.plan.remote or 0, self._core_id.group
        block = self._stages.scheduler.core_ids(group)
        target = block[1 + sub_block] if self._core_id.kind is CoreKind.AIC else block[0]
        owner = self._stages.sink_of(self._stages, target)
        deliver((self.engine, self._checker), (owner.engine, owner._checker))

    def raise_if_halted(self) -> None:
        """Raise again what should have ended the launch, in case the kernel has caught it."""
        while self.faults and self._halt is None:
            fault = self.faults.popleft()
            # Looking for a name that is missing breaks no rule, and ascemu catches some faults itself.
            site = None if isinstance(fault, AttributeError) else fault.site or self._stages.sites.of_error(fault)
            if site is not None:
                self._halt = Halt(Finding(fault.code, fault.message, self._core_id, None, ((site, ""),)))
                self._halt.__cause__ = fault
        if self._halt is not None:
            raise self._halt

    def _catch_up(self) -> None:
        """What follows a scalar load waits until now, so that a read-modify-write stays whole."""
        if self._scalar.atomic_read is not None:
            self._scalar.order_atomic()
        if self._scalar.should_pause:
            self._scalar.should_pause = False
            self.pause()

    def warn(self, code: str, message: str, site: int, pipe: Pipe | None = None) -> None:
        self._stages.engine.report(Finding(code, message, self._core_id, pipe, ((site, ""),), harmless=True))

    def error(self, code: str, message: str, site: int, pipe: Pipe | None = None) -> None:
        self._stages.engine.report(Finding(code, message, self._core_id, pipe, ((site, ""),)))

    def reserve(self, space: Space, start: int, size: int | None, label: str, site: int) -> int:
        return self.engine.memory.reserve(space, start, size, label, site)

    def bounds(self, space: Space, ref: int) -> tuple[int, int]:
        return (self._global if space is Space.GM else self.engine.memory).bounds(ref)

    def sync_area(self, ref: int, size: int) -> None:
        if self._stages.checker is not None:
            self._stages.checker.sync_areas.add((record.address_of(ref), record.address_of(ref) + size))

    def has_written(self, ref: int) -> bool:
        return bool(self._global.region(ref)["written"])

    def allocate_global(self, key: Hashable, size: int) -> int:
        return self._global.allocate(key, size)

    def load(self, operand: OperandType, ref: int, cached: bool, site: int) -> int:
        return self._scalar.load(operand, ref, cached, site)

    def store(self, operand: OperandType, ref: int, bits: int, cached: bool) -> None:
        self._scalar.store(operand, ref, bits, cached)

    def flush_cache(self, ref: int | None) -> None:
        self._scalar.flush_cache(ref)

    def peek(self, space: Space, ref: int, size: int) -> bytes:
        """Zeros where there is nothing to show: with values off, or in a memory of the block's other core."""
        if not self._stages.engine.values or space not in (Space.GM, *self._spaces):
            return bytes(max(0, size))
        return (self._global if space is Space.GM else self.engine.memory).read(ref, size)

    def unwritten(self, space: Space, ref: int, size: int) -> bytes:
        shadow = self._shadow(space, ref, size)
        return bytes(size) if shadow is None else shadow.tobytes()

    def poke(self, space: Space, ref: int, data: bytes, unwritten: bytes | None = None) -> None:
        if self._stages.engine.values and space in self._spaces:
            self.engine.memory.write(ref, data)
        if (shadow := self._shadow(space, ref, len(data))) is not None:
            shadow[:] = 0 if unwritten is None else np.frombuffer(unwritten, np.uint8)

    def _shadow(self, space: Space, ref: int, size: int) -> np.ndarray | None:
        if self._checker is None or not self._stages.engine.values or space not in self._spaces:
            return None
        return self._checker.shadow(space, record.address_of(ref), size)

    def data_registers(self) -> bytes:
        return self.engine.registers.tobytes()

    def read_register(self, offset: int, site: int) -> int:
        return self._scalar.read_register(offset, site)

    def signal(
        self, key: tuple[Hashable, ...], pipe: Pipe, signallers: Sequence[CoreId], waiters: Sequence[CoreId], site: int
    ) -> int:
        self.engine.free_pipe(pipe)
        meeting = self._stages.rendezvous.signal(key, self._core_id, signallers, waiters, site)
        self._stages.polling.met(self.engine, meeting, signals=True)
        if self._checker is not None:
            self._checker.signalled(meeting, pipe)
        return meeting.number

    def pending(self, flag: Hashable, core_id: CoreId | None) -> int:
        return self._stages.rendezvous.pending(flag, core_id)

    def _gate(self, flag: Hashable, what: str, site: int, pipe: Pipe, plan: int) -> Gate:
        rendezvous, core_id = self._stages.rendezvous, self._core_id

        def block_until(ready: Callable[[], bool]) -> None:
            self._stages.scheduler.block_until(ready, lambda: what + rendezvous.absentees(flag, core_id), site)

        return Gate(
            pipe,
            ready=lambda: rendezvous.pending(flag, core_id) > 0,
            take=lambda: record.layout_for(0).pack(plan, site, self._pass(flag, pipe)),
            block_until=block_until,
        )

    def _pass(self, flag: Hashable, pipe: Pipe) -> int:
        meeting = self._stages.rendezvous.take(flag, self._core_id)
        self._stages.polling.met(self.engine, meeting, signals=False)
        if self._checker is not None:
            self._checker.passed(meeting, pipe)
        return meeting.number

    def wait(self, flag: Hashable, what: str, site: int) -> int:
        rendezvous, core_id = self._stages.rendezvous, self._core_id
        self._block(
            lambda: rendezvous.pending(flag, core_id) > 0, lambda: what + rendezvous.absentees(flag, core_id), site
        )
        return self._pass(flag, Pipe.S)

    def wait_on_pipe(self, flag: Hashable, what: str, site: int, pipe: Pipe, plan: int) -> None:
        gate = self._gate(flag, what, site, pipe, plan)
        # Running ahead of a held pipe is slow, so it is left for when the signal may depend on it.
        self._stages.scheduler.block_until(gate.ready, lambda: what, site, optional=True)
        self.engine.feed(gate)
        if self._stages.engine.insert_sync:  # the compiler's order between the pipes is not in the records
            self.engine.free_pipe(pipe)

    def block_until(self, ready: Callable[[], bool], what: str, site: int) -> None:
        self._block(ready, lambda: what, site)

    def _block(self, ready: Callable[[], bool], what: Callable[[], str], site: int) -> None:
        """While the scalar unit waits, pipes that wait for other cores go on as they can."""
        self.engine.open_gates()
        while not ready():
            self._stages.scheduler.block_until(lambda: ready() or self.engine.has_open_gate(), what, site)
            self.engine.open_gates()

    def pause(self) -> None:
        self._stages.scheduler.pause()

    def cycle(self) -> int:
        if self._clock is None:
            from ascemu.timing import CoreClock

            self._clock = CoreClock(self._stages.device.chip, self._core_id, self._stages.device.l2)
        steps = self.engine.steps
        return self._clock.advance(self._stages.engine.table.plans, steps.array[: steps.count])

    def cycles_so_far(self) -> int:
        from ascemu.timing import simulate

        device = self._stages.device
        self.engine.steps.trim()
        return int(simulate(self._stages.trace(), device.chip, l2=device.l2, timeline=False).cycles)

    def finish(self, registers: Registers) -> None:
        """The kernel has returned."""
        self.engine.free_pipe()
        self._stages.polling.progress()
        self._scalar.flush_cache(None)  # the compiler adds this
        for source, target, event_id, site in self.engine.flags_left_set():
            message = (
                f"{flag_name(source, target, event_id)} is still set when the kernel ends, and would release a wait "
                "in the next kernel too early; wait for it before returning"
            )
            self.error("flag-leak", message, site, source)
        leak = "is still on when the kernel ends, and the next kernel would inherit it; call"
        if registers.counter_mode:
            self.warn("mode-leak", f"counter mask mode {leak} set_mask_norm()", registers.counter_mode_site)
        if registers.loops:
            self.error("mode-leak", f"the loop mode {leak} reset_loop_mode_para()", registers.loops_site)
        if registers.atomic:
            self.warn("mode-leak", f"atomic {registers.atomic} {leak} set_atomic_none()", registers.atomic_site)

    def close(self) -> None:
        self._closed = True

    def release(self) -> None:
        """Give the memories to a later core. No cycle of references may stay, or it would keep the launch's arrays."""
        self._scalar.close()
        self.faults.clear()
        self.engine.close()
        if self._checker is not None:
            self._checker.close()

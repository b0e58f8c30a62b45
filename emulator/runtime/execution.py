"""The functional run of a launch: every core's program, through the engine and the checker."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ascemu.check.checker import Checker
from ascemu.engine.core import Engine
from ascemu.engine.finding import Finding, Halt
from ascemu.engine.memory import Buffer, GlobalMemory
from ascemu.engine.rendezvous import Rendezvous
from ascemu.engine.scheduler import CoreScheduler
from ascemu.errors import our_own_work
from ascemu.isa.fault import RAISED, Fault
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.trace import CoreId, Program, Trace
from ascemu.lang.core import RUNNING, Core, KernelExit, LaunchConfig
from ascemu.lang.cross_core import PairFlag
from ascemu.lang.enums import EVENT_PIPES
from ascemu.lang.pipe import STACK_LABEL
from ascemu.runtime.device import Device
from ascemu.runtime.findings import Findings
from ascemu.runtime.kernel import Kernel
from ascemu.runtime.outputs import current_watch
from ascemu.runtime.poll_timing import with_polls
from ascemu.runtime.polling import Polling
from ascemu.runtime.progress import Progress
from ascemu.runtime.sink import CoreSink, Stages


class Execution:
    def __init__(
        self, device: Device, launch: LaunchConfig, memory: GlobalMemory, findings: Findings, progress: Progress
    ) -> None:
        self.device, self.launch, self.findings = device, launch, findings
        self.engine = Engine(
            launch.plans,
            memory,
            launch.spec,
            launch.capacity,
            findings.add,
            cores=launch.blocks * (launch.cubes + launch.vectors),
            mixed=bool(launch.cubes and launch.vectors),
            queue_depth=int(device.chip["scalar.queue_depth"]),
            values=launch.values,
            auto_sync=launch.auto_sync,
            insert_sync=launch.insert_sync,
        )
        self.rendezvous = Rendezvous()
        self.polling = Polling(self.engine)
        self._watch = current_watch()
        allow_repeats = launch.dialect.surplus_cores and launch.vectors == 2
        self.checker = Checker(self.engine, _has_event, self._watch.shadows, allow_repeats) if device.checks else None
        self.instructions = 0
        self._progress = progress
        self._sinks: dict[CoreId, CoreSink] = {}  # of the cores that have their memories
        self._last_buffers: Sequence[Buffer] = ()
        self._ended: set[CoreId] = set()
        self._fullest: dict[Space, tuple[int, list[Buffer]]] = {}

    def run(self, kernel: Kernel) -> None:
        scheduler = CoreScheduler(self.launch.blocks, self.launch.wave, self.launch.core_ids)
        stages = Stages(
            self.device,
            self.engine,
            self.checker,
            scheduler,
            self.rendezvous,
            self.polling,
            self.launch.sites,
            self.findings,
            self.count,
            self.trace,
            self._sink_of,
        )
        try:
            scheduler.run(lambda core_id: self._run_core(kernel, stages, core_id))
        except (Exception, Halt):
            self._check_global_memory()  # an earlier race may be the cause
            raise
        self._check_global_memory()
        self._warn_of_unawaited_flags()
        self._watch.end_launch(self.engine.memory, self.findings)

    def _check_global_memory(self) -> None:
        if self.checker is not None:
            with our_own_work():
                self.checker.check_global_memory(*self.polling.polls(self.launch.sites))

    def _warn_of_unawaited_flags(self) -> None:
        for meeting in self.rendezvous.never_awaited():
            if isinstance(meeting.flag, int | PairFlag):  # the hardware's own, which outlive the kernel
                core_id, site = next(iter(meeting.arrived.items()))
                message = (
                    f"cross-core flag {meeting.flag} is set more often than it is waited for, and would release a "
                    "wait in the next kernel too early; wait for it before returning"
                )
                self.findings.add(Finding("flag-leak", message, core_id, None, ((site, ""),), harmless=True))

    def count(self, instructions: int, core_id: CoreId) -> None:
        self.instructions += instructions
        if self.instructions > self.device.limits.instructions:
            raise Fault(
                "deadlock",
                f"the launch has issued more than {self.device.limits.instructions:,} instructions, so it may never "
                "end; if it does, raise the budget with Device(limits=Limits(instructions=...))",
            )
        if self._progress.due():
            self._progress.show(
                f"block {core_id.group + 1} of {self.launch.blocks}, {self.instructions:,} instructions"
            )

    def _sink_of(self, stages: Stages, core_id: CoreId) -> CoreSink:
        if core_id not in self._sinks:
            self._sinks[core_id] = CoreSink(stages, core_id)
        return self._sinks[core_id]

    def _end(self, core_id: CoreId) -> None:
        """Where a block's cores write each other's memories, they keep them until all have ended."""
        self._sinks[core_id].close()
        self._ended.add(core_id)
        together = self.launch.core_ids(core_id.group) if self.engine.shares_memories else [core_id]
        if self._ended.issuperset(together):
            self._ended.difference_update(together)
            for each in together:
                self._sinks.pop(each).release()

    def _run_core(self, kernel: Kernel, stages: Stages, core_id: CoreId) -> None:
        with our_own_work():
            sink = self._sink_of(stages, core_id)
        core = Core(self.launch, core_id, sink)
        physical = core_id.kind, core_id.group % self.launch.wave, core_id.sub_block
        if physical in self._watch.modes_left_on:
            core.registers.inherit(self._watch.modes_left_on[physical])
        if not self.device.source_lines:
            core.pinned_site = 0
        RUNNING.set(core)
        RAISED.set(sink.faults)
        try:
            try:
                _run_to_exit(kernel, core)
            except Exception:
                # Whatever the pending records would report came first.
                sink.raise_if_halted()
                core.flush()
                sink.engine.require_no_held_pipe()
                raise
            sink.raise_if_halted()
            with our_own_work():
                sink.finish(core.registers)
        except Fault as fault:
            site = fault.site or core.pinned_site or self.launch.sites.of_error(fault) or 0
            raise Halt(Finding(fault.code, fault.message, core_id, None, ((site, ""),))) from fault
        finally:
            core.close()
            self._end(core_id)
        if core.registers.counter_mode or core.registers.atomic:
            self._watch.leaving_on[physical] = core.registers
        self._keep_buffers(sink.engine.memory.buffers)

    def _keep_buffers(self, buffers: Sequence[Buffer]) -> None:
        if buffers == self._last_buffers:
            return
        self._last_buffers = buffers
        for space in {buffer.space for buffer in buffers}:
            own = [each for each in buffers if each.space is space and each.size and each.label != STACK_LABEL]
            size = sum(each.size or 0 for each in own)
            if size > self._fullest.get(space, (0, []))[0]:
                self._fullest[space] = size, own

    def buffers(self) -> dict[Space, list[tuple[int, int, str, int]]]:
        return {
            space: [(each.start, each.size or 0, each.label, each.site) for each in own]
            for space, (_, own) in sorted(self._fullest.items())
        }

    def trace(self) -> Trace:
        memory, traces = self.engine.memory, [each.array for each in self.engine.traces]
        if self.polling.deliveries:
            traces = with_polls(traces, self.polling.deliveries, self.launch, self.rendezvous)
        programs = map(Program, self.engine.core_ids, traces)
        return Trace(
            plans=self.launch.plans,
            programs=sorted(programs, key=lambda each: (each.core_id.group, each.core_id.kind, each.core_id.sub_block)),
            wave=self.launch.wave,
            rendezvous=self.rendezvous.needed,
            sites=self.launch.sites.count,
            arrays=[(start, array.size) for start, array in zip(memory.starts, memory.arrays, strict=True)],
            hosts=[array.host for array in memory.arrays],
        )


def _has_event(source: Pipe, target: Pipe) -> bool:
    return (source, target) in EVENT_PIPES.values()


def _run_to_exit(kernel: Kernel, core: Core) -> None:
    with contextlib.suppress(KernelExit):
        kernel.run(core)
    core.pinned_site = 0
    while core.at_exit:
        core.at_exit.pop()()
    core.flush()

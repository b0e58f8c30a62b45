"""The compiled scheduler: native code advances pipes and memory up to SimPy's next event."""

from __future__ import annotations

import ctypes
from collections import deque
from collections.abc import Callable
from functools import partial

import simpy

from ascemu.isa.machine import PIPES
from ascemu.timing import dataflow, layout, pipes
from ascemu.timing.dataflow import NO_CORE
from ascemu.timing.launch import Rendezvous
from ascemu.timing.state import Stamp, State

_BUDGET = 1 << 20  # operations between returns to Python, so that Ctrl-C and progress work


class NativeCores:
    """The tables that `dataflow` needs, and the calls into it."""

    def __init__(self, state: State) -> None:
        self.state, self.model = state, state.model
        depth = self.model.queue_depth
        self.model.queue_bits = (depth - 1).bit_length()
        state.allocate("queues", state.cores * PIPES << self.model.queue_bits, layout.OPERATION, zeroed=False)
        state.allocate("flags", state.cores * layout.FLAGS, dataflow.FLAG)
        state.allocate("heap", state.cores * PIPES + 1, dataflow.TURN)
        state.allocate("notices", dataflow.NOTICES_BEFORE_PAUSE + PIPES * (depth + 1), dataflow.NOTICE)
        self._advance = dataflow.advance.function

    def expect(self, steps: int) -> None:
        """Make room for every step to be a set that is never waited for, and every queued operation an implied one."""
        self.state.reserve(
            "tokens", 1 + steps + self.state.cores * PIPES * (self.model.queue_depth + 1), dataflow.TOKEN
        )

    def clear_flags(self, core: int) -> None:
        size = layout.FLAGS * dataflow.FLAG.itemsize
        ctypes.memset(self.model.flags + core * size, 0, size)

    def advance(self, core: int, horizon: int) -> tuple[int, list[tuple[int, ...]]]:
        """The core that was interrupted, if any, and the notices."""
        model = self.model
        model.notice_count, model.budget = 0, _BUDGET
        interrupted = self._advance(self.state.address, core, horizon)
        return interrupted, self.state.tables["notices"][: model.notice_count].tolist() if model.notice_count else []

    def release(self, index: int, number: int, arrival: Stamp) -> None:
        """End the await at which a core's pipe stands."""
        model, core, pipe = self.model, self.state.core(index), self.state.pipe(index, number)
        place = pipe.head % (1 << model.queue_bits)
        operation = layout.operation_at(model.queues, (pipe.index << model.queue_bits) + place)
        pipes.hold(model, core, pipe, operation, *arrival)
        if number == pipes.SCALAR:
            core.state = dataflow.READY
            model.steps_done += 1
        else:
            operation.stamp, operation.stamp_by = pipe.free, pipe.free_by
            pipe.head, pipe.posted = pipe.head + 1, 0

    def has_request_before(self, horizon: int) -> bool:
        return self.model.heap_size > 0 and layout.word_at(self.model.heap, 0).value < horizon


class CompiledScheduler:
    def __init__(self, env: simpy.Environment, state: State, rendezvous: Rendezvous) -> None:
        self._env, self._rendezvous = env, rendezvous
        self._cores = NativeCores(state)
        self._cores.expect(state.steps)
        self._runnable: deque[int] = deque()
        self._finished: dict[int, simpy.Event] = {}

    def start(self, core: int) -> simpy.Event:
        if core in self._finished:
            self._cores.clear_flags(core)
        self._finished[core] = self._env.event()
        self._runnable.append(core)
        return self._finished[core]

    def run(self, report: Callable[[int], None]) -> None:
        env, cores, runnable = self._env, self._cores, self._runnable
        while True:
            next_event = int(min(env.peek(), layout.FOREVER))
            if runnable:  # it may have requests to make before those that are waiting, so none of them goes yet
                interrupted, notices = cores.advance(runnable.popleft(), 0)
            elif cores.has_request_before(next_event):
                interrupted, notices = cores.advance(NO_CORE, next_event)
            elif next_event < layout.FOREVER:
                env.step()
                continue
            else:
                return
            if interrupted != NO_CORE:
                runnable.append(interrupted)
            for notice in notices:
                self._handle(*notice)
            report(cores.model.steps_done)

    def _handle(self, kind: int, core: int, pipe: int, number: int, time: int, by: int) -> None:
        if kind == layout.SIGNAL:
            self._rendezvous.signal(number, (time, by))
        elif kind == dataflow.END:
            self._finished[core].succeed()
        elif (completion := self._rendezvous.completion(number)).processed:
            self._resume(core, pipe, completion)
        else:
            completion.callbacks.append(partial(self._resume, core, pipe))

    def _resume(self, core: int, pipe: int, completion: simpy.Event) -> None:
        arrival: Stamp = completion.value  # type: ignore[assignment]
        self._cores.release(core, pipe, arrival)
        self._runnable.append(core)

"""The reference scheduler: every pipe is a SimPy process. It is slow, and it defines the cycles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import simpy

from ascemu.isa.machine import PIPES
from ascemu.timing import pipes, transfers
from ascemu.timing.launch import Process, Rendezvous, in_turn
from ascemu.timing.layout import AWAIT, NOBODY, SET, SIGNAL, TRANSFER, UNIT_SET, WAIT, WORK, Operation, step_at
from ascemu.timing.state import State

_STEPS_BETWEEN_REPORTS = 2048


class ReferenceScheduler:
    def __init__(self, env: simpy.Environment, state: State, rendezvous: Rendezvous) -> None:
        self._env, self._state, self._model, self._rendezvous = env, state, state.model, rendezvous
        self._issued = 0
        self._report: Callable[[int], None] = lambda steps: None

    def start(self, core: int) -> simpy.Event:
        return self._env.process(self._scalar_unit(core))

    def run(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._env.run()

    def _until_free(self, pipe: Any) -> simpy.Event:
        return self._env.timeout(pipe.free - self._env.now)

    def _scalar_unit(self, index: int) -> Process:
        """Issues in program order: it runs its own operations, and queues the others while there is room."""
        env, model = self._env, self._model
        core, scalar = self._state.core(index), self._state.pipe(index, pipes.SCALAR)
        flags: dict[int, simpy.Store] = defaultdict(lambda: simpy.Store(env))
        queues = {number: simpy.Store(env) for number in range(PIPES) if number != pipes.SCALAR}
        places = {number: simpy.Store(env) for number in queues}  # the free places of each queue
        for store in places.values():
            store.items += [(0, NOBODY)] * model.queue_depth
        units = [env.process(self._pipe(core, n, queues[n], places[n], flags)) for n in queues]

        while core.cursor < core.count:
            operation: Any = Operation()
            pipes.fetch(model, core, operation)
            yield self._until_free(scalar)
            if operation.pipe == pipes.SCALAR:
                yield from self._execute(core, scalar, operation, flags)
            else:
                room = yield places[operation.pipe].get()
                pipes.admit(model, core, operation, *room)
                queues[operation.pipe].put(operation)
            self._issued += operation.own
            if self._issued % _STEPS_BETWEEN_REPORTS == 0:
                self._report(self._issued)
        for queue in queues.values():
            queue.put(None)
        yield env.all_of(units)

    def _pipe(
        self, core: Any, number: int, queue: simpy.Store, places: simpy.Store, flags: dict[int, simpy.Store]
    ) -> Process:
        pipe = self._state.pipe(core.index, number)
        while (operation := (yield queue.get())) is not None:
            pipes.catch_up(pipe, operation.issued, operation.issued_by)
            yield from self._execute(core, pipe, operation, flags)
            places.put((pipe.free, pipe.free_by))

    def _execute(self, core: Any, pipe: Any, operation: Any, flags: dict[int, simpy.Store]) -> Process:
        model, kind = self._model, operation.kind
        if kind == WORK:
            pipes.work(model, core, pipe, operation)
        elif kind == TRANSFER:
            pipes.begin(pipe)
            sent_all = False
            while not sent_all:
                yield in_turn(self._env, pipe.free, self._state.cores + pipe.index)
                sent_all = transfers.send(model, core, pipe, operation)
            pipes.end_transfer(model, core, pipe, operation)
        elif kind == WAIT:
            arrival = yield flags[operation.flag].get()
            pipes.hold(model, core, pipe, operation, *arrival)
        elif kind == AWAIT:
            arrival = yield self._rendezvous.completion(step_at(core.steps, operation.step).value)
            pipes.hold(model, core, pipe, operation, *arrival)
        else:
            pipes.settle(model, core, pipe, operation)
            stamp = (operation.stamp, operation.stamp_by)
            if kind in (SET, UNIT_SET):
                flags[operation.flag].put(stamp)
            elif kind == SIGNAL:
                self._rendezvous.signal(step_at(core.steps, operation.step).value, stamp)
        yield self._until_free(pipe)

"""The launch, in SimPy: blocks start one after another, run in waves, and meet at rendezvous."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator
from itertools import accumulate, groupby
from typing import Any, Protocol

import simpy

from ascemu.isa.trace import Trace
from ascemu.timing.costs import LaunchCost
from ascemu.timing.layout import NOBODY, NODE, TICKS
from ascemu.timing.result import CoreTiming
from ascemu.timing.state import Stamp, State

Process = Generator[simpy.Event, Any, None]


class Scheduler(Protocol):
    """What advances the pipes of each core, and the memory system."""

    def start(self, core: int) -> simpy.Event:
        """Run the program that a core was given. The event is triggered by the time that all its work has ended."""

    def run(self, report: Callable[[int], None]) -> None:
        """Run the clock until nothing is left to do, now and then reporting the number of steps issued."""


def groups_of(trace: Trace) -> list[list[int]]:
    """The programs of each block."""
    programs = range(len(trace.programs))
    return [list(group) for _, group in groupby(programs, lambda index: trace.programs[index].core_id.group)]


class TimedEvent(simpy.Event):
    """An event that, like a Timeout, fires at a given time, but may be waited for before that time is known."""

    def fire_at(self, time: int, value: Any = None, priority: int = simpy.events.NORMAL) -> TimedEvent:
        self._ok, self._value = True, value
        self.env.schedule(self, simpy.events.EventPriority(priority), time - self.env.now)
        return self


def in_turn(env: simpy.Environment, time: int, rank: int) -> simpy.Event:
    """An event at `time`, after all ordinary ones then and in order of `rank`. It makes ties come out one way."""
    return TimedEvent(env).fire_at(time, priority=simpy.events.NORMAL + 1 + rank)


class Rendezvous:
    """Cross-core flags and barriers: each completes when the last of its signals arrives."""

    def __init__(self, env: simpy.Environment, trace: Trace) -> None:
        self._env, self._needed = env, trace.rendezvous
        self._arrivals: dict[int, list[Stamp]] = {}
        self._events: dict[int, TimedEvent] = {}

    def completion(self, number: int) -> TimedEvent:
        """Its value is the stamp of the last signal."""
        if number not in self._events:
            self._events[number] = TimedEvent(self._env)
            if self._needed[number] <= 0:
                self._events[number].succeed((0, NOBODY))
        return self._events[number]

    def signal(self, number: int, stamp: Stamp) -> None:
        arrivals = self._arrivals.setdefault(number, [])
        arrivals.append(stamp)
        if len(arrivals) == self._needed[number]:
            last = max(self._arrivals.pop(number))
            self.completion(number).fire_at(last[0], last)


class TimedLaunch:
    """Runs every block. A slot is the cores that one block occupies; it takes the next block when its own ends."""

    def __init__(
        self, env: simpy.Environment, trace: Trace, state: State, scheduler: Scheduler, cost: LaunchCost
    ) -> None:
        self._env, self._trace, self._state, self._scheduler = env, trace, state, scheduler
        groups = groups_of(trace)
        slots = min(max(1, trace.wave), len(groups))
        self._width = max(map(len, groups), default=0)
        self._waiting = deque(groups[slots:])
        self._dispatch = cost.dispatch
        self.first_steps = [0, *accumulate(len(program.steps) for program in trace.programs)]
        nodes = state.tables.get("nodes")
        self._step_times = None if nodes is None else nodes.view("i8").reshape(-1, NODE.itemsize // 8)[:, :4]
        self.cores: dict[int, CoreTiming] = {}
        fixed = cost.fixed + cost.code
        self.last = (fixed, NOBODY, fixed)  # the last slot to finish: when, through whose work, and when it began
        for slot in range(slots):
            env.process(self._run_slot(slot, groups[slot], fixed + slot * self._dispatch))

    def _run_slot(self, slot: int, group: list[int], opened: int) -> Process:
        env, state = self._env, self._state
        start = (opened, NOBODY)
        while group:
            yield env.timeout(start[0] - env.now)
            cores = range(slot * self._width, slot * self._width + len(group))
            for core, program in zip(cores, group, strict=True):
                state.start_program(core, program, self.first_steps[program], start)
                state.feed(core, self._trace.programs[program].steps)
            running = [self._scheduler.start(core) for core in cores]
            yield running[0] if len(running) == 1 else env.all_of(running)
            end, by = max([self._finish(slot, core, group, start[0]) for core in cores])
            self.last = max(self.last, (end, by, opened))
            if self._waiting:
                yield in_turn(env, end, slot)
            group, start = self._waiting.popleft() if self._waiting else [], (end + self._dispatch, by)

    def _finish(self, slot: int, index: int, group: list[int], start: int) -> Stamp:
        """Keep the times of the program that a core has run, and return when its last work ended."""
        core, programs = self._state.core(index), self._trace.programs
        end, totals = self._state.pipe_totals(index)
        program = core.program
        alike = [each for each in group if programs[each].core_id.kind is programs[program].core_id.kind]
        first, last = self.first_steps[program : program + 2]
        self.cores[program] = CoreTiming(
            slot * len(alike) + alike.index(program),
            start // TICKS,
            -(-end[0] // TICKS),
            *totals,
            core.bank_conflict // TICKS,
            core.l2_read_hit,
            core.l2_read_miss,
            core.l2_write_hit,
            core.l2_write_miss,
            None if self._step_times is None else self._step_times[first:last],
        )
        return end

"""Runs each core's program in a greenlet, a wave of blocks at a time.

A core runs until it ends or blocks, and the lowest core that can run goes next, so the order is always the same.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from greenlet import getcurrent, greenlet

from ascemu.engine.finding import Finding, Halt
from ascemu.engine.rendezvous import core_names
from ascemu.isa.machine import Pipe
from ascemu.isa.trace import Place

_LISTED_WAITS = 6


@dataclass(frozen=True)
class _Wait:
    ready: Callable[[], bool]
    what: Callable[[], str]
    site: int


@dataclass
class _Task:
    place: Place
    thread: greenlet
    wait: _Wait | None = None
    paused: bool = False


class Scheduler:
    def __init__(self, blocks: int, wave: int, places: Callable[[int], Sequence[Place]]) -> None:
        self._blocks, self._wave, self._places = blocks, wave, places
        self._started = 0
        self._live: Counter[int] = Counter()
        self._tasks: list[_Task] = []
        self._running: _Task | None = None
        self._home = getcurrent()

    def run(self, program: Callable[[Place], None]) -> None:
        try:
            while self._admit(program):
                task = self._running = self._next()
                task.wait = None
                if task.thread:
                    task.thread.switch()
                else:
                    task.thread.switch(task.place)
                if task.thread.dead:
                    self._tasks.remove(task)
                    self._live -= Counter([task.place.group])
        finally:
            for task in self._tasks:
                if task.thread:
                    task.thread.throw()
            self._tasks, self._running = [], None

    def _admit(self, program: Callable[[Place], None]) -> bool:
        while self._started < self._blocks and len(self._live) < self._wave:
            for place in self._places(self._started):
                self._tasks.append(_Task(place, greenlet(program)))
                self._live[place.group] += 1
            self._started += 1
        return bool(self._tasks)

    def _next(self) -> _Task:
        for task in self._tasks:
            if not task.paused and (task.wait is None or task.wait.ready()):
                return task
        paused = [task for task in self._tasks if task.paused]
        if not paused:
            raise Halt(self._deadlock())
        for task in paused:
            task.paused = False
        return paused[0]

    def block_until(self, ready: Callable[[], bool], what: Callable[[], str], site: int) -> None:
        if not ready() and self._running is not None:
            self._running.wait = _Wait(ready, what, site)
            self._home.switch()

    def pause(self) -> None:
        """Let every other core that can run have a turn."""
        if self._running is not None:
            self._running.paused = True
            self._home.switch()

    def _deadlock(self) -> Finding:
        waiting: dict[tuple[int, str], list[Place]] = {}
        for task in self._tasks:
            if task.wait is not None:
                waiting.setdefault((task.wait.site, task.wait.what()), []).append(task.place)
        listed = list(waiting.items())[:_LISTED_WAITS]
        waits = [f"{core_names(who)} wait{'s' * (len(who) == 1)} for {what}" for (_, what), who in listed]
        mend = "every core must set and wait the same number of times"
        if self._started < self._blocks:
            mend = (
                f"the chip runs {self._wave} blocks at once, so blocks {self._started} to {self._blocks - 1} cannot "
                f"start until others end; launch at most {self._wave} blocks that wait for each other"
            )
        sites: dict[int, list[Place]] = {}
        for (site, _), who in waiting.items():
            sites.setdefault(site, []).extend(who)
        labels = tuple((site, f"{core_names(who)} stopped here") for site, who in sites.items())
        return Finding("deadlock", f"no core can go on: {'; '.join(waits)}; {mend}", listed[0][1][0], Pipe.S, labels)

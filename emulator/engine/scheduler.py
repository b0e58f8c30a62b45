"""Runs each core's program in a greenlet, a wave of blocks at a time.

A core runs until it ends or blocks, and the lowest core that can run goes next, so the order is always the same.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from greenlet import getcurrent, greenlet

from ascemu.engine.finding import Finding, Halt
from ascemu.engine.rendezvous import core_names
from ascemu.isa.machine import Pipe
from ascemu.isa.trace import CoreId

_LISTED_WAITS = 6


@dataclass(frozen=True)
class _Wait:
    ready: Callable[[], bool]
    what: Callable[[], str]
    site: int
    optional: bool = False  # the core could also go on without it


@dataclass(eq=False)
class _Task:
    core_id: CoreId
    thread: greenlet | None = None
    done: bool = False
    wait: _Wait | None = None
    paused: bool = False


def _in_this_context(thread: greenlet) -> greenlet:
    """A greenlet starts with an empty context, in which a kernel would not find the device that it runs on."""
    thread.gr_context = contextvars.copy_context()
    return thread


class CoreScheduler:
    def __init__(self, blocks: int, wave: int, core_ids: Callable[[int], Sequence[CoreId]]) -> None:
        self._blocks, self._wave, self.core_ids = blocks, wave, core_ids
        self._started = 0
        self._live: dict[int, int] = {}  # the unfinished cores of each block
        self._tasks: list[_Task] = []
        self._running: _Task | None = None
        self._home = getcurrent()
        self._idle: list[greenlet] = []  # starting a greenlet costs more than a short kernel does

    def run(self, program: Callable[[CoreId], None]) -> None:
        def work(task: _Task) -> None:
            while True:
                program(task.core_id)
                task.done = True
                task = self._home.switch()

        try:
            while self._admit():
                task = self._running = self._next()
                task.wait = None
                task.thread = task.thread or (self._idle.pop() if self._idle else _in_this_context(greenlet(work)))
                task.thread.switch(task)
                if task.done:
                    self._retire(task, task.thread)
        finally:
            for thread in (*(task.thread for task in self._tasks), *self._idle):
                if thread:
                    thread.throw()
            self._tasks, self._idle, self._running = [], [], None

    def _admit(self) -> bool:
        while self._started < self._blocks and len(self._live) < self._wave:
            tasks = [_Task(core_id) for core_id in self.core_ids(self._started)]
            self._tasks += tasks
            self._live[self._started] = len(tasks)
            self._started += 1
        return bool(self._tasks)

    def _retire(self, task: _Task, thread: greenlet) -> None:
        self._tasks.remove(task)
        self._idle.append(thread)
        self._live[task.core_id.group] -= 1
        if not self._live[task.core_id.group]:
            del self._live[task.core_id.group]

    def _next(self) -> _Task:
        for task in self._tasks:
            if not task.paused and (task.wait is None or task.wait.ready()):
                return task
        paused = [task for task in self._tasks if task.paused]
        if not paused:
            for task in self._tasks:
                if task.wait is not None and task.wait.optional:
                    return task
            raise Halt(self._deadlock())
        for task in paused:
            task.paused = False
        return paused[0]

    def block_until(
        self, ready: Callable[[], bool], what: Callable[[], str], site: int, optional: bool = False
    ) -> None:
        """An `optional` wait also ends when no other core can run."""
        if not ready() and self._running is not None:
            self._running.wait = _Wait(ready, what, site, optional)
            self._home.switch()

    def pause(self) -> None:
        """Let every other core that can run have a turn."""
        if self._running is not None:
            self._running.paused = True
            self._home.switch()

    def _deadlock(self) -> Finding:
        waiting: dict[tuple[int, str], list[CoreId]] = {}
        for task in self._tasks:
            if task.wait is not None:
                waiting.setdefault((task.wait.site, task.wait.what()), []).append(task.core_id)
        listed = list(waiting.items())[:_LISTED_WAITS]
        waits = [f"{core_names(who)} wait{'s' * (len(who) == 1)} for {what}" for (_, what), who in listed]
        hint = "every core must set and wait the same number of times"
        if self._started < self._blocks:
            hint = (
                f"the chip runs {self._wave} blocks at once, so blocks {self._started} to {self._blocks - 1} cannot "
                f"start until others end; launch at most {self._wave} blocks that wait for each other"
            )
        sites: dict[int, list[CoreId]] = {}
        for (site, _), who in waiting.items():
            sites.setdefault(site, []).extend(who)
        labels = tuple((site, f"{core_names(who)} stopped here") for site, who in sites.items())
        return Finding("deadlock", f"no core can go on: {'; '.join(waits)}; {hint}", listed[0][1][0], Pipe.S, labels)

"""Tells a loop that waits for another core's flag from a read that races with it, by what the kernel does.

A small write that nothing orders before a read may not have arrived yet on the chip, so the reader is shown the old
bytes, whichever core ran first. If it keeps reading them, with a scalar load each turn, the write is delivered and
orders the reader after the writer. The reads were a poll if the loop then ends; otherwise they race.
"""

from __future__ import annotations

import bisect
import contextlib
import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ascemu.engine.core import CoreEngine, Engine
from ascemu.engine.core_order import EMPTY, CoreOrder
from ascemu.engine.flag_writes import FlagWrite
from ascemu.engine.rendezvous import Meeting
from ascemu.isa.machine import Pipe
from ascemu.lang.sites import Sites

WITHHELD_READS = 5  # a loop that gives up sooner is not waiting
_LOOK_BACK = 256  # steps in which a loop's earlier turns are counted
_READS_AFTER_DELIVERY = 1  # a loop that reads several flags finishes its turn


class Read(NamedTuple):
    """A read of GM by one core. `address` is its operand's, and `low` to `high` are the bytes that it fetches."""

    plan: int
    address: int
    low: int
    high: int


@dataclass(slots=True)
class _Wait:
    first: int  # the step of its first read
    reads: int
    loads: int  # how many scalar loads the core had made at its last read


class Delivery(NamedTuple):
    read: Read
    first: int
    step: int  # the read that saw the writes
    writes: list[FlagWrite]


class Polling:
    """What the cores of a launch share."""

    def __init__(self, engine: Engine) -> None:
        self.deliveries: defaultdict[int, list[Delivery]] = defaultdict(list)  # by core
        self.idle_reads = 0  # loads on all cores, since one last read anything new
        self.spinners: set[int] = set()  # the cores that made them
        self.expecting: set[int] = set()  # the cores whose last turn had a write on its way
        self.gave_up = False
        self._engine = engine
        self._waits: dict[tuple[int, Read], _Wait] = {}
        self._first_unseen: dict[tuple[int, int], int] = {}  # by core and by id of a range's history
        # The checker has the same order pipe by pipe. This one is by core, and does not depend on checks being on.
        self._order = CoreOrder(engine.cores)
        self._meetings: list[tuple[int, int, Meeting, bool]] = []  # not yet applied, as few launches need them
        self._clock_history: defaultdict[int, list[tuple[int, int]]] = defaultdict(lambda: [(0, EMPTY)])

    def met(self, core: CoreEngine, meeting: Meeting, signals: bool) -> None:
        if self._engine.values:
            self._meetings.append((core.number, core.steps.count, meeting, signals))

    @contextlib.contextmanager
    def showing(self, core: CoreEngine, read: Read, step: int, loads: int, host: int) -> Iterator[list[FlagWrite]]:
        """Within the block, GM holds what this read sees. It gives the writes that the read is the first to see."""
        unseen, delivered = self._unseen(core.number, read.low, read.high), []
        if unseen:
            self.expecting.add(core.number)
        if unseen and self._has_waited(core, read, step, loads):
            delivered = self._deliver(core.number, step, unseen)
            first = self._waits.pop((core.number, read)).first
            self.deliveries[core.number].append(Delivery(read, first, step, delivered))
            unseen = self._unseen(core.number, read.low, read.high)
        if not unseen:
            yield delivered
            return
        latest = ctypes.string_at(host + read.low, read.high - read.low)
        for write in sorted((history[index] for history, index in unseen), key=lambda each: -each.order):
            low, high = max(read.low, write.low), min(read.high, write.low + len(write.old))
            ctypes.memmove(host + low, write.old[low - write.low :], high - low)
        try:
            yield delivered
        finally:
            ctypes.memmove(host + read.low, latest, len(latest))

    def acquire(self, core: int, step: int, read: Read) -> list[FlagWrite]:
        """For an atomic exchange, which sees every write at once and is ordered after them."""
        unseen = self._unseen(core, read.low, read.high)
        writes = [each for history, index in unseen for each in history[index:] if each.core != core]
        if writes:
            self._learn(core, step, writes)
            self.deliveries[core].append(Delivery(read, step, step, writes))
        return writes

    def _unseen(self, core: int, low: int, high: int) -> list[tuple[list[FlagWrite], int]]:
        """Each history of these bytes that has a write which is not ordered before the core, and the first such."""
        found = []
        for history in self._engine.journal.histories(low, high):
            if not history[-1].atomic and self._precedes(history[-1], core):
                continue  # it has replaced all the others
            index = self._first_unseen.get((core, id(history)), 0)
            while index < len(history) and self._precedes(history[index], core):
                index += 1
            self._first_unseen[core, id(history)] = index
            if index < len(history):
                found.append((history, index))
        return found

    def _precedes(self, write: FlagWrite, core: int) -> bool:
        if write.core == core:
            return True
        order = self._order
        for number, time, meeting, signals in self._meetings:
            if signals:
                order.signal(number, meeting, (time,))
            else:
                order.wait(number, meeting)
                self._clock_history[number].append((time, order.clocks[number]))
        self._meetings.clear()
        return order.times(order.clocks[core], write.core)[0] >= write.time

    def _has_waited(self, core: CoreEngine, read: Read, step: int, loads: int) -> bool:
        wait = self._waits.get((core.number, read))
        if wait is None:
            delivered = self.deliveries[core.number]
            start = max(step - _LOOK_BACK, delivered[-1].step + 1 if delivered else 0)
            earlier = core.steps.array[start:step]
            turns = np.flatnonzero((earlier["plan"] == read.plan) & (earlier["value"] == read.address))
            first = start + int(turns[0]) if len(turns) else step
            self._waits[core.number, read] = _Wait(first, len(turns) + 1, loads)
            return False
        wait.reads += loads != wait.loads
        wait.loads = loads
        return wait.reads > WITHHELD_READS

    def _deliver(self, core: int, step: int, unseen: list[tuple[list[FlagWrite], int]]) -> list[FlagWrite]:
        """A flag's values arrive one at a time, so that a reader is ordered after no more than it has waited for."""
        writes = []
        for history, index in unseen:
            end = index + 1
            while end < len(history) and history[end - 1].atomic and history[end].atomic:
                end += 1  # the parts of a sum have no order
            writes += [each for each in history[index:end] if each.core != core]
        self._learn(core, step, writes)
        return writes

    def _learn(self, core: int, step: int, writes: list[FlagWrite]) -> None:
        for write in writes:
            history = self._clock_history[write.core]
            _, clock = history[bisect.bisect_left(history, (write.time,)) - 1]
            self._order.learn(core, write.core, clock, (write.time,))
        self._clock_history[core].append((step, self._order.clocks[core]))
        self.progress()

    def progress(self) -> None:
        self.idle_reads = 0
        self.spinners.clear()

    def polls(self, sites: Sites) -> tuple[set[int], Callable[[int, int, int, int], bool]]:
        """The addresses that were polled, and whether a read is a poll, from its core, plan, address and site.

        A loop may find a flag already set. That read counts if another turn, or another core, waited on the same line.
        """
        by_core = {(core, read.plan, read.address) for core, read in self._waits if self.gave_up}
        lines = set()
        for core, deliveries in self.deliveries.items():
            steps = self._engine.traces[core]
            columns = (steps.array[name][: steps.count].tolist() for name in ("plan", "value", "site"))
            trace = list(zip(*columns, strict=True))
            for delivery in self._that_ended_a_loop(trace, deliveries):
                read = delivery.read
                for plan, address, site in set(trace[delivery.first : delivery.step]):
                    same_line = self._engine.table.plans[plan].pipe is Pipe.S and read.low <= address < read.high
                    if (plan, address) == read[:2] or (same_line and self._engine.table.plans[plan].reads_gm):
                        by_core.add((core, plan, address))
                        lines.add(sites.resolve(site))
        addresses = {address for _, _, address in by_core}

        def is_poll(core: int, plan: int, address: int, site: int) -> bool:
            if (core, plan, address) in by_core:
                return True
            return self._engine.table.plans[plan].reads_gm and sites.resolve(site) in lines

        return addresses, is_poll

    def _that_ended_a_loop(self, trace: list[tuple[int, int, int]], deliveries: list[Delivery]) -> Iterator[Delivery]:
        """A loop has ended when the core runs a site that its waiting turns did not."""
        stop, ended = len(trace), self.gave_up
        for delivery in reversed(deliveries):
            loop = {site for _, _, site in trace[delivery.first : delivery.step]}
            at, reads = delivery.step + 1, 0
            while at < stop and trace[at][2] in loop:
                reads += trace[at][:2] == delivery.read[:2]
                at += 1
            # One that runs on to the next delivery was waiting for that as well, and shares its verdict.
            if at < stop or (stop == len(trace) and not self.gave_up):
                ended = reads <= _READS_AFTER_DELIVERY
            if ended:
                yield delivery
            stop = delivery.step

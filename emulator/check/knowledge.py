"""What each pipe of one core knows of the other cores.

A wait on the scalar unit informs every pipe. On the 950 a wait can hold one pipe alone, and the others then learn of it
as they learn of anything else that it did: through flags. Its cores also write each other's memories. Such a write is
stamped with a pipe that the written core lacks, and that pipe's column of the clocks holds the writer's times.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ascemu.check.layout import NEVER
from ascemu.engine.core_order import EMPTY, CoreOrder
from ascemu.engine.rendezvous import Meeting
from ascemu.engine.tables import Tables
from ascemu.isa.machine import PIPES, CoreKind, Pipe
from ascemu.isa.trace import CoreId


class Writer(NamedTuple):
    """A pipe of another core of the block that writes this one's memory."""

    core_id: CoreId
    number: int
    pipe: Pipe


def stand_in(writer: CoreId, pipe: Pipe) -> Pipe:
    """The pipe under which the written core records a writer."""
    return Pipe.V if writer.kind is CoreKind.AIV and writer.sub_block == 0 else pipe


class Knowledge:
    def __init__(self, order: CoreOrder, number: int, state: Tables) -> None:
        self._order, self._number, self._state = order, number, state
        self._clocks, self.epochs = state.arrays["clocks"], state.arrays["epochs"]
        self.writers: dict[Pipe, Writer] = {}  # by stand-in
        # For each pipe that has waited alone: when, and all that its waits had told it by then.
        self._waits: dict[Pipe, tuple[list[int], list[int]]] = {}

    def own_times(self, pipe: Pipe) -> list[int]:
        """How far each pipe of this core has got when `pipe` starts its next instruction."""
        times = self._clocks[pipe].tolist()
        for column in self.writers:
            times[column] = 0
        return times

    def pass_alone(self, pipe: Pipe, meeting: Meeting, time: int) -> None:
        """One pipe passes a rendezvous, in the step numbered `time`."""
        times, told = self._waits.setdefault(pipe, ([0], [EMPTY]))
        times.append(time)
        told.append(self._order.passed(told[-1], meeting))
        self._state["has_waited_alone"] = True
        self.update()

    def expect(self, writer: Writer) -> Pipe:
        """The stand-in of a pipe that is about to write this core's memory."""
        column = stand_in(writer.core_id, writer.pipe)
        if column not in self.writers:
            self.writers[column] = writer
            self._state["stand_ins"] |= 1 << column
            self._clocks[:, column] = 0
            self.update()
        return column

    def update(self) -> None:
        """Bring the epochs and the clocks up to what the waits so far imply."""
        order = self._order
        if not self._waits and not self.writers:
            epoch = self.epochs[:] = order.clocks[self._number]
            np.maximum(self._clocks, order.times(epoch, self._number)[:PIPES], out=self._clocks)
            return
        for pipe in Pipe:
            epoch = self.epochs[pipe] = order.joined(order.clocks[self._number], self._told(pipe))
            times = list(order.times(epoch, self._number)[:PIPES])
            for column, writer in self.writers.items():
                times[column] = order.times(epoch, writer.number)[writer.pipe]
            np.maximum(self._clocks[pipe], times, out=self._clocks[pipe])

    def _told(self, pipe: Pipe) -> int:
        """What a pipe knows through waits that held one pipe. It also notes the next such wait that it may learn of."""
        clock = int(self.epochs[pipe])
        for other, (times, told) in self._waits.items():
            known = len(times) if other is pipe else bisect_right(times, self._clocks[pipe, other])
            self._state.arrays["unknown_waits"][pipe, other] = times[known] if known < len(times) else NEVER
            clock = self._order.joined(clock, told[known - 1])
        return clock

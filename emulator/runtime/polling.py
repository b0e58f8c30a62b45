"""Loops that wait for another core by reading GM over and over.

Such a loop must let other cores run, must end in a diagnostic if nothing can end it, and, once it has seen a write,
orders the reader after the writer, for the checker and for the timing model.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.rendezvous import Rendezvous
from ascemu.engine.rows import Rows
from ascemu.isa import record
from ascemu.isa.instructions import sync
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import Instruction, Plan
from ascemu.isa.trace import STEP, CoreId
from ascemu.lang.core import LaunchConfig

_LOOK_BACK = 32  # steps in which the copy that fetched a polled flag is sought


def _extent(plan: Plan, space: Space, writes: bool) -> tuple[int, int, int]:
    """The operand that a plan reads or writes in a memory, and the extent of that; empty if there is none."""
    own = [
        access
        for access in plan.accesses
        if plan.form.operands[access.operand].space is space and (access.mode != record.READ) == writes and access.size
    ]
    if not own:
        return 0, 0, 0
    return own[0].operand, min(access.extent[0] for access in own), max(access.extent[1] for access in own)


class Polling:
    """What the cores of a launch share."""

    def __init__(self, launch: LaunchConfig, rendezvous: Rendezvous) -> None:
        self.traces: dict[CoreId, Rows] = {}
        self.news = 0  # how often a poll has read something new
        self._launch = launch
        self._rendezvous = rendezvous
        self._written: list[tuple[int, int]] = []
        self._added: defaultdict[CoreId, list[tuple[int, int, int, int]]] = defaultdict(list)
        self._plans: dict[tuple[object, ...], int] = {}

    def goes_in_circles(self, core_id: CoreId, first: int) -> bool:
        """Whether the later half of a core's steps since `first` did nothing that the earlier half had not."""
        trace = self.traces[core_id]
        steps = trace.array[["plan", "value"]][first : trace.count].tolist()
        return set(steps[len(steps) // 2 :]) <= set(steps[: len(steps) // 2])

    def origin(self, core_id: CoreId, ub_address: int) -> tuple[int, int, int] | None:
        """The step that lately copied a UB byte from GM, and the GM range that it read."""
        trace = self.traces[core_id]
        for index in reversed(range(max(0, trace.count - _LOOK_BACK), trace.count)):
            step = trace.array[index]
            plan = self._launch.plans[step["plan"]]
            (operand, low, high), (_, first, end) = _extent(plan, Space.UB, True), _extent(plan, Space.GM, False)
            if low <= ub_address - int(step["block"][operand]) * BLOCK_BYTES < high:
                return (index, int(step["value"]) + first, int(step["value"]) + end) if end else None
        return None

    def writers(self, reader: CoreId, low: int, high: int) -> Iterator[tuple[CoreId, int]]:
        """Each other core that has written part of a GM range, with the index of its last such step."""
        self._written += [_extent(plan, Space.GM, True)[1:] for plan in self._launch.plans[len(self._written) :]]
        first, end = np.array(self._written, np.int64).T
        for core_id, trace in self.traces.items():
            plans, at = trace.array["plan"][: trace.count], trace.array["value"][: trace.count]
            hits = np.flatnonzero((end[plans] > 0) & (at + first[plans] < high) & (at + end[plans] > low))
            if len(hits) and core_id != reader:
                yield core_id, int(hits[-1])

    def order(self, writers: Sequence[tuple[CoreId, int]], reader: CoreId, index: int) -> None:
        """Have the timing model hold the reader's step until the writers' steps are done."""
        if writers:
            number = self._rendezvous.number(len(writers))
            for core_id, written in writers:
                step = self.traces[core_id].array[written]
                signal = self._plan(sync.SIGNAL, self._launch.plans[step["plan"]].pipe)
                self._added[core_id].append((written + 1, number, signal, int(step["site"])))
            site = int(self.traces[reader].array[index]["site"])
            self._added[reader].append((index, number, self._plan(sync.AWAIT), site))

    def _plan(self, instruction: Instruction, *fields: int) -> int:
        if (instruction, fields) not in self._plans:
            self._plans[instruction, fields] = len(self._launch.plans)
            self._launch.plans.append(instruction.decode((), fields, self._launch.arch))
        return self._plans[instruction, fields]

    def with_order(self, core_id: CoreId, steps: NDArray[np.void]) -> NDArray[np.void]:
        """A core's trace, with the signals and waits that stand for its polls."""
        if core_id not in self._added:
            return steps
        added = np.zeros(len(self._added[core_id]), STEP)
        positions, added["value"], added["plan"], added["site"] = zip(*sorted(self._added[core_id]), strict=True)
        return np.insert(steps, positions, added)

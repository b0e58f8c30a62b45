"""What each step must wait for, whether the flags and barriers see to that, and the flags to add where they do not.

A step *needs* the last earlier step of each pipe with which it shares bytes that either of them writes. An access
counts by its whole extent, so there may be more needs than the checker would find, but never fewer.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ascemu.isa import native
from ascemu.isa.instructions import sync
from ascemu.isa.machine import BLOCK_BYTES, PIPES, Arch, Pipe, Space
from ascemu.isa.native import i32, i64, u8
from ascemu.isa.plan import Plan, ScalarWork, SyncKind, SyncWork
from ascemu.isa.record import OPERANDS, READ
from ascemu.isa.trace import STEP
from ascemu.report.advice.steps import Indices, Mask, Steps, gm_accesses, sync_kind

Needs = NDArray[np.int32]  # a row for each step and a column for each pipe: the step needed, or -1
PipeBits = NDArray[np.uint8]

_SCALAR = int(Pipe.S)
_SET, _WAIT, _BARRIER, _BARRIER_ALL = map(int, (SyncKind.SET, SyncKind.WAIT, SyncKind.BARRIER, SyncKind.BARRIER_ALL))
_SPACE_SHIFT = 48
# Beyond the memories lie the registers, and a byte that stands for all that other cores may see.
_REGISTERS, _OTHER_CORES = (len(Space) + index << _SPACE_SHIFT for index in range(2))
_NO_OPERAND = OPERANDS
# A cell is a run of bytes that no access splits. It has two copies, of which one is current, and each copy has the
# last step that wrote it and then the last of each pipe that read it.
_COPY_WORDS = 1 + PIPES
_CELL_WORDS = 1 + 2 * _COPY_WORDS
_ACCESS = native.words("step", "first", "last", "writes", "doubled")
_access_at = native.struct(_ACCESS)


@native.entry
def _find_needs(accesses: int, count: int, cells: int, pipes: int, needs: int) -> int:
    """Steps are numbered from 1 here. A `doubled` write turns to the other copy if another pipe has read this one."""
    for index in range(count):
        access = _access_at(accesses, index)
        pipe, needed = i64(pipes)[access.step - 1], i32(needs + 4 * PIPES * (access.step - 1))
        for number in range(access.first, access.last):
            cell = i32(cells + 4 * _CELL_WORDS * number)
            at = 1 + cell[0] * _COPY_WORDS
            turns = False
            for other in range(PIPES if access.doubled else 0):
                turns = turns or (other != pipe and cell[at + 1 + other] > cell[at])
            if turns:
                cell[0] = 1 - cell[0]
                at = 1 + cell[0] * _COPY_WORDS
            if 0 < cell[at] < access.step:
                writer = i64(pipes)[cell[at] - 1]
                needed[writer] = max(needed[writer], cell[at])
            if not access.writes:
                continue
            for other in range(PIPES):
                if cell[at + 1 + other] < access.step:
                    needed[other] = max(needed[other], cell[at + 1 + other])
            cell[at] = access.step
        for number in range(access.first, 0 if access.writes else access.last):
            cell = i32(cells + 4 * _CELL_WORDS * number)
            cell[2 + cell[0] * _COPY_WORDS + pipe] = access.step
    return 0


_WALKED = native.words("kind", "pipe", "after", "partner", "mended")
_walked_at = native.struct(_WALKED)


@native.inline
def _learn(clock: int, other: int) -> None:
    for pipe in range(PIPES):
        i32(clock)[pipe] = max(i32(clock)[pipe], i32(other)[pipe])


@native.entry
def _walk(steps: int, count: int, needs: int, clocks: int, unmet: int) -> int:
    """Follow each pipe's vector clock, and mark the needs that are not met. Those in `mended` are met from then on.

    `clocks` has a row for each step, for what is known once it has ended, and then one for each pipe.
    """
    size = 4 * PIPES
    now = clocks + size * count
    for index in range(count):
        step = _walked_at(steps, index)
        clock = now + size * step.pipe
        _learn(clock, now + size * _SCALAR)  # it is issued after all that the scalar unit has waited for
        for other in range(PIPES):
            if step.after >> other & 1 or step.kind == _BARRIER_ALL or (step.kind == _BARRIER and other == step.pipe):
                _learn(clock, now + size * other)
                i32(clock)[other] = index - 1
        if step.kind == _WAIT and step.partner >= 0:
            _learn(clock, clocks + size * step.partner)
        for turn in range(1, PIPES + 1):  # its own pipe last, since a wait for another may settle that too
            other = (step.pipe + turn) % PIPES
            needed = i32(needs + size * index)[other]
            if needed > i32(clock)[other] and not other == step.pipe == _SCALAR:
                u8(unmet)[index] |= 1 << other
                if step.mended >> other & 1:
                    _learn(clock, clocks + size * needed)
        native.memmove(clocks + size * index, clock, size)
        i32(clocks + size * index)[step.pipe] = index
    return 0


def _extents(plan: Plan) -> list[tuple[int, int, int, int]]:
    """(operand, first byte, end, whether it writes), reads first. The bytes are numbered through all memories."""
    spaces = [each.space for each in plan.form.operands]
    found: dict[tuple[int, int], tuple[int, int]] = {}
    for access in plan.accesses:
        key, (low, high) = (int(access.mode != READ), access.operand), access.extent
        earlier = found.get(key, access.extent)
        found[key] = min(low, earlier[0]), max(high, earlier[1])
    extents = [
        (operand, (spaces[operand] << _SPACE_SHIFT) + low, (spaces[operand] << _SPACE_SHIFT) + high, writes)
        for (writes, operand), (low, high) in sorted(found.items())
    ]
    for operand, space in enumerate(spaces if plan.call else ()):
        if (0, operand) not in found and (1, operand) not in found:  # where it goes depends on data
            extents.append((_NO_OPERAND, space << _SPACE_SHIFT, space + 1 << _SPACE_SHIFT, int(operand == 0)))
    if plan.register is not None:
        extents.append((_NO_OPERAND, _REGISTERS, _REGISTERS + 1, 1))
    by_scalar = isinstance(plan.work, ScalarWork) and (gm_accesses(plan) or (not spaces and plan.form.instruction.apis))
    tells_others = sync_kind(plan) in (SyncKind.SIGNAL, SyncKind.AWAIT) or plan.remote is not None or bool(by_scalar)
    if tells_others or gm_accesses(plan):
        extents.append((_NO_OPERAND, _OTHER_CORES, _OTHER_CORES + 1, int(tells_others)))
    return extents


class Dependences:
    """The bytes that each step of a table touches."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        by_plan = [_extents(plan) for plan in steps.plans]
        counts = np.array([len(each) for each in by_plan])
        flat = np.array([extent for each in by_plan for extent in each], np.int64).reshape(-1, 4)
        per_step = counts[steps.rows["plan"]]
        self.step = np.repeat(np.arange(len(steps)), per_step)
        within = np.arange(len(self.step)) - np.repeat(np.cumsum(per_step) - per_step, per_step)
        operand, low, high, writes = flat[(np.cumsum(counts) - counts)[steps.rows["plan"]][self.step] + within].T
        self.space, self.writes = low + (1 << _SPACE_SHIFT - 1) >> _SPACE_SHIFT, writes.astype(bool)
        on_chip = steps.rows["block"][self.step, operand % OPERANDS].astype(np.int64) * BLOCK_BYTES
        self.address = np.where(self.space == Space.GM, steps.rows["value"][self.step], on_chip)
        self.address[operand == _NO_OPERAND] = 0
        self.size = high - low
        # The table has an on-chip address only to the block, so each extent takes in the blocks that it may reach.
        is_scalar = steps.by_plan(lambda plan: plan.pipe is Pipe.S)[self.step] & (self.space != Space.GM)
        high = np.where(is_scalar & (operand != _NO_OPERAND), low + BLOCK_BYTES, high)
        bounds, cells = np.unique(np.concatenate([low + self.address, high + self.address]), return_inverse=True)
        self._cells, (self._first, self._last) = len(bounds), cells.reshape(2, -1)
        self.pipes = steps.by_plan(lambda plan: int(plan.pipe))

    def needs(self, doubled: Mask | None = None) -> Needs:
        """`doubled` marks the accesses that write to a buffer which is to have a second copy."""
        columns = (self.step + 1, self._first, self._last, self.writes, self.writes & (doubled is not None and doubled))
        accesses = np.stack(columns, axis=1, dtype=np.int64)
        cells, needs = np.zeros((self._cells, _CELL_WORDS), np.int32), np.zeros((len(self.steps), PIPES), np.int32)
        _find_needs(accesses.ctypes.data, len(accesses), cells.ctypes.data, self.pipes.ctypes.data, needs.ctypes.data)
        firsts = np.searchsorted(self.steps.owner, np.arange(len(self.steps.cores)))[self.steps.owner]
        return np.where(needs > firsts[:, None], needs - 1, -1).astype(np.int32)

    @cached_property
    def order(self) -> Order:
        """The table as it ran. What its flags leave unmet was ordered some other way, or was no real need."""
        order = Order(self.steps, self.needs(), np.zeros(len(self.steps), np.uint8))
        return replace(order, excused=order.unmet(np.zeros(len(self.steps), bool)))


@dataclass(frozen=True, eq=False)
class Order:
    steps: Steps
    needs: Needs
    excused: PipeBits

    @cached_property
    def _walked(self) -> Indices:
        steps = self.steps
        columns = (steps.kinds, steps.by_plan(lambda plan: int(plan.pipe)), steps.rows["after"], steps.partners)
        return np.stack([*columns, np.zeros(len(steps), np.int64)], axis=1, dtype=np.int64)

    def unmet(self, dropped: Mask, mend: bool = False) -> PipeBits:
        """For each step, the pipes that it would no longer wait for without the dropped flags and barriers."""
        walked = self._walked
        walked[:, 0] = np.where(dropped, 0, self.steps.kinds)
        walked[:, 4] = ~self.excused if mend else 0
        clocks = np.full((len(walked) + PIPES, PIPES), -1, np.int32)
        unmet = np.zeros(len(walked), np.uint8)
        _walk(walked.ctypes.data, len(walked), self.needs.ctypes.data, clocks.ctypes.data, unmet.ctypes.data)
        return unmet & ~self.excused

    def reordered(self, order: Indices) -> Order:
        """`order` must keep each step after those that it needs."""
        place = np.full(len(order) + 1, -1, np.int32)  # the last entry is for -1
        place[order] = np.arange(len(order))
        return Order(self.steps[order], place[self.needs[order]], self.excused[order])

    def resynchronised(self, dropped: Mask, arch: Arch) -> tuple[Steps, dict[tuple[Pipe, Pipe], float]] | None:
        """The table with the fewest and loosest flags in place of the dropped ones, or None if no id is free.

        Each new event comes with the mean number of steps from its set to its wait. A dropped call of a queue still
        costs the scalar unit its time.
        """
        steps, unmet = self.steps.copy(), self.unmet(dropped, mend=True)
        pipes, plans = self._walked[:, 1], list(steps.plans)
        steps.rows["after"] |= unmet & (1 << pipes).astype(np.uint8)
        in_use = set(np.unique(self.steps.flags[~dropped]).tolist())
        places, owners, added, events = [], [], [], {}
        waiters, sources = np.nonzero(np.unpackbits(unmet[:, None], axis=1, count=PIPES, bitorder="little"))
        for pair in np.unique((sources * PIPES + pipes[waiters])[sources != pipes[waiters]]).tolist():
            source, target = map(Pipe, divmod(pair, PIPES))
            event_id = next((each for each in range(sync.EVENT_IDS) if pair * sync.EVENT_IDS + each not in in_use), -1)
            if event_id < 0:
                return None
            waits = waiters[(sources == source) & (pipes[waiters] == target)]
            sets = self.needs[waits, source].astype(np.int64) + 1
            events[source, target] = float(np.mean(waits - sets))
            for instruction, at in ((sync.SET_FLAG, sets), (sync.WAIT_FLAG, waits)):
                rows = np.zeros(len(at), STEP)
                rows["plan"], rows["value"], rows["site"] = len(plans), event_id, steps.rows["site"][waits]
                plans.append(instruction.decode((), (source, target, 0, 0), arch))
                places.append(2 * at + (instruction is sync.WAIT_FLAG))  # at one place, the sets go first
                owners.append(steps.owner[waits])
                added.append(rows)
        of_queue = dropped & steps.by_plan(lambda plan: isinstance(plan.work, SyncWork) and plan.work.from_queue > 0)
        steps.rows["plan"][of_queue] = len(plans)
        plans.append(sync.QUEUE_STEP.decode((), (0,), arch))
        kept = ~dropped | of_queue
        steps = replace(steps, plans=plans)[kept]
        if not added:
            return steps, events
        where = np.concatenate(places)
        first = np.argsort(where, kind="stable")
        at = np.concatenate([[0], np.cumsum(kept)])[where[first] // 2]
        return steps.with_inserted(at, np.concatenate(owners)[first], np.concatenate(added)[first], plans), events

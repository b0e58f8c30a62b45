"""A whole trace as one table, which NumPy can edit without a loop over cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.instructions.sync import EVENT_IDS
from ascemu.isa.machine import PIPES, REPEAT_BYTES, Space
from ascemu.isa.plan import Access, CubeWork, MoveWork, Plan, SyncKind, SyncWork, VectorWork
from ascemu.isa.trace import STEP, CoreId, Program, Trace

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

_ROW = np.dtype(f"V{STEP.itemsize}")  # NumPy copies plain bytes several times faster than fields
_CUBE_PRODUCTS_IN_A_BYTE = 16  # makes a cycle of the cube weigh as much as a cycle of the vector unit


def gm_accesses(plan: Plan) -> list[Access]:
    return [each for each in plan.accesses if plan.form.operands[each.operand].space is Space.GM and each.size]


def amount(plan: Plan) -> int:
    """The work in bytes, or 0 for what is no copy and no arithmetic."""
    work = plan.work
    if isinstance(work, MoveWork):
        return work.bursts * work.burst_bytes
    if isinstance(work, VectorWork):
        return work.repeats * REPEAT_BYTES
    return work.m * work.n * work.k // _CUBE_PRODUCTS_IN_A_BYTE if isinstance(work, CubeWork) else 0


def sync_kind(plan: Plan) -> int:
    return plan.work.kind if isinstance(plan.work, SyncWork) else 0


def _pipes_of_flag(plan: Plan) -> int:
    return plan.work.source * PIPES + plan.work.target if isinstance(plan.work, SyncWork) else 0


def dense(numbers: NDArray[Any]) -> Indices:
    """Small natural numbers, renumbered without gaps."""
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


class Groups:
    """The rows that share a key within a segment. Segments must not decrease along the rows.

    `number` is each row's group and `ordinal` its place in that. `order` lists the rows group by group, and each group
    begins there at its `starts`.
    """

    def __init__(self, keys: Indices, segments: Indices) -> None:
        fits = keys.max(initial=0) <= np.iinfo(np.uint16).max
        self.order = np.argsort(keys.astype(np.uint16) if fits else keys, kind="stable")  # a radix sort, if it fits
        is_first = np.ones(len(keys), bool)
        is_first[1:] = (np.diff(keys[self.order]) != 0) | (np.diff(segments[self.order]) != 0)
        self.starts = np.flatnonzero(is_first)
        self.counts = np.diff(self.starts, append=len(keys))
        self.number, self.ordinal = np.empty((2, len(keys)), np.int64)
        self.number[self.order] = numbers = np.cumsum(is_first) - 1
        self.ordinal[self.order] = np.arange(len(keys)) - self.starts[numbers]

    def row(self, number: Indices, ordinal: Indices | int) -> Indices:
        return self.order[self.starts[number] + ordinal]


@dataclass(frozen=True, eq=False)
class Steps:
    """`rows` are the programs' steps, one program after another, and `owner` is the index in `cores` of each row's."""

    rows: NDArray[np.void]
    owner: Indices
    plans: Sequence[Plan]
    cores: Sequence[CoreId]
    origin: Trace

    @classmethod
    def of(cls, trace: Trace) -> Steps:
        rows = np.concatenate([np.ascontiguousarray(each.steps).view(_ROW) for each in trace.programs]).view(STEP)
        owner = np.repeat(np.arange(len(trace.programs)), [len(each.steps) for each in trace.programs])
        return cls(rows, owner, trace.plans, [each.core_id for each in trace.programs], trace)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Indices | Mask) -> Steps:
        """A copy of these rows."""
        return replace(self, rows=self.rows.view(_ROW)[chosen].view(STEP), owner=self.owner[chosen])

    def copy(self) -> Steps:
        return replace(self, rows=self.rows.view(_ROW).copy().view(STEP))

    def by_plan(self, figure: Callable[[Plan], Any]) -> NDArray[Any]:
        """A figure of each row's plan."""
        return np.array([figure(plan) for plan in self.plans])[self.rows["plan"]]

    def at_sites(self, sites: Sequence[int] | NDArray[Any]) -> Mask:
        marks = np.zeros(max(1, self.origin.sites), bool)
        marks[np.asarray(sites, np.int64)] = True
        return marks[self.rows["site"]]

    @cached_property
    def amounts(self) -> Indices:
        return self.by_plan(amount)

    @cached_property
    def kinds(self) -> Indices:
        """Each row's `SyncKind`, or 0."""
        return self.by_plan(sync_kind)

    @cached_property
    def is_transfer(self) -> Mask:
        return self.by_plan(lambda plan: isinstance(plan.work, MoveWork) and bool(gm_accesses(plan)))

    @cached_property
    def calls(self) -> Indices:
        """A number for each thing that a place in the kernel does: its instruction, and its array if it has one."""
        mnemonics = {plan.form.instruction.mnemonic: 0 for plan in self.plans}
        numbers = {mnemonic: number for number, mnemonic in enumerate(mnemonics, 1)}
        what = self.by_plan(lambda plan: numbers[plan.form.instruction.mnemonic] if amount(plan) else 0)
        calls = dense(dense(self.rows["site"]) * (len(numbers) + 1) + what)
        starts = sorted(start for start, _ in self.origin.arrays)
        arrays = np.searchsorted(starts, self.rows["value"], "right") * self.is_transfer
        return dense(calls * (len(starts) + 1) + arrays)

    @cached_property
    def flags(self) -> Indices:
        """For a set or a wait, a number for its two pipes and its id. Other rows have -1."""
        is_flag = (self.kinds == SyncKind.SET) | (self.kinds == SyncKind.WAIT)
        pair = self.by_plan(_pipes_of_flag)
        return np.where(is_flag, pair * EVENT_IDS + self.rows["value"] % EVENT_IDS, -1)

    @cached_property
    def partners(self) -> Indices:
        """For each wait, the row of the set that ends it. Other rows, and a wait that has none, have -1."""
        rows = np.flatnonzero(self.flags >= 0)
        groups = Groups(self.flags[rows], self.owner[rows])
        rows, number = rows[groups.order], groups.number[groups.order]
        is_set = self.kinds[rows] == SyncKind.SET

        def counted(marks: NDArray[Any]) -> Indices:
            """The running total within each group."""
            totals = np.cumsum(marks)
            return totals - (totals - marks)[groups.starts][number]

        # A wait has no set if the waits lead the sets by more than they ever have. The base keeps groups apart.
        base = number * 2 * len(rows)
        lead = base + counted(np.where(is_set, -1, 1))
        earlier = np.maximum(base, np.concatenate([[0], np.maximum.accumulate(lead)[:-1]]))
        is_met = ~is_set & (lead <= earlier)
        sets_before_group = np.cumsum(is_set) - counted(is_set.astype(np.int64))
        partners = np.full(len(self), -1)
        partners[rows[is_met]] = rows[is_set][(sets_before_group + counted(is_met.astype(np.int64)) - 1)[is_met]]
        return partners

    def with_plans(self, chosen: Mask, make: Callable[..., Plan], *arguments: NDArray[Any]) -> Steps:
        """The chosen rows take `make(plan, *arguments)`. Each of `arguments` has a value for every chosen row."""
        plans, rows = list(self.plans), self.copy().rows
        columns = [self.rows["plan"][chosen], *arguments]
        combined = np.zeros(len(columns[0]), np.int64)
        for column in columns:
            values, inverse = np.unique(column, return_inverse=True)
            combined = combined * len(values) + inverse
        _, firsts, inverse = np.unique(combined, return_index=True, return_inverse=True)
        rows["plan"][chosen] = len(plans) + inverse
        for number, *given in zip(*(column[firsts].tolist() for column in columns), strict=True):
            plans.append(make(self.plans[number], *given))
        return replace(self, rows=rows, plans=plans)

    def with_inserted(self, places: Indices, owner: Indices, rows: NDArray[np.void], plans: Sequence[Plan]) -> Steps:
        """Each new row goes before the row at its place. `plans` are the table's own, and then theirs."""
        joined = np.insert(self.rows.view(_ROW), places, rows.view(_ROW)).view(STEP)
        return replace(self, rows=joined, owner=np.insert(self.owner, places, owner), plans=plans)

    def thinned(self, fraction: float) -> Steps:
        """Each loop runs only this fraction of its turns."""
        groups = Groups(self.calls, self.owner)
        return self[groups.ordinal < np.ceil(groups.counts * fraction)[groups.number]]

    def trace(self) -> Trace:
        """What can be timed: a wait whose set is gone is left out, and a rendezvous needs only the signals left."""
        orphans = (self.kinds == SyncKind.WAIT) & (self.partners < 0)
        steps = self[~orphans] if orphans.any() else self
        meets = (self.kinds == SyncKind.SIGNAL) | (self.kinds == SyncKind.AWAIT)
        numbers = self.rows["value"][meets].max(initial=-1) + 1
        needed = np.bincount(self.rows["value"][self.kinds == SyncKind.SIGNAL], minlength=numbers)
        pieces = np.split(steps.rows, np.searchsorted(steps.owner, np.arange(1, len(self.cores))))
        programs = [Program(core, piece) for core, piece in zip(self.cores, pieces, strict=True)]
        return replace(self.origin, plans=self.plans, programs=programs, rendezvous=needed.tolist())

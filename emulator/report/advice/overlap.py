"""Pipes that take turns: single buffers, waits that hold more than they must, and loads that are issued late."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ascemu.isa.instructions import scalar
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.plan import Plan, SyncKind, SyncWork
from ascemu.report.advice.buffers import Allocation, holder_of
from ascemu.report.advice.experiment import Baseline, Experiment
from ascemu.report.advice.ordering import Dependences, Order
from ascemu.report.advice.steps import Groups, Indices, Mask, Steps, amount
from ascemu.report.model import Advice
from ascemu.report.words import percent, pipe_name, size, whole

_LOCAL_SYNC = (SyncKind.SET, SyncKind.WAIT, SyncKind.BARRIER, SyncKind.BARRIER_ALL)
# Some of the library's calls issue nothing but a barrier, which is not the kernel's to remove.
_NAMES_A_SYNC = re.compile(r"barrier|flag|event|^$", re.IGNORECASE)
_MOST_STRIDES = 4  # addresses that advance in more ways are taken to come from data, and so not to be known ahead
_NEARBY = 4  # steps
_MOST_SYNCS_TRIED = 32


def _is_bare_sync(plan: Plan) -> bool:
    return isinstance(plan.work, SyncWork) and plan.work.kind in _LOCAL_SYNC and not plan.work.from_queue


def _own_syncs(baseline: Baseline, steps: Steps) -> Mask:
    """The flags and barriers that the kernel wrote itself, and whose other halves it wrote too."""
    bare = steps.by_plan(_is_bare_sync)
    if not bare.any():
        return bare
    issues_more = steps.by_plan(lambda plan: bool(amount(plan)) or isinstance(plan.work, SyncWork)) & ~bare
    sites = set(np.unique(steps.rows["site"][bare]).tolist()) - set(np.unique(steps.rows["site"][issues_more]).tolist())
    barriers = set(np.unique(steps.rows["site"][bare & (steps.flags < 0)]).tolist())
    sites -= {0, *(site for site in barriers if not _NAMES_A_SYNC.search(baseline.locate(site).text))}
    own = bare & steps.at_sites(list(sites))
    waits = np.flatnonzero(steps.partners >= 0)
    own[waits] = own[steps.partners[waits]] = own[waits] & own[steps.partners[waits]]
    return own


def _with_partners(steps: Steps, chosen: Mask) -> Mask:
    waits, both = np.flatnonzero(steps.partners >= 0), chosen.copy()
    both[waits] = both[steps.partners[waits]] = chosen[waits] | chosen[steps.partners[waits]]
    return both


class Overlap:
    """The experiments share the table's dependences, and each builds on what the others found."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline, self.steps = baseline, baseline.steps
        self.own = _own_syncs(baseline, self.steps)

    @cached_property
    def dependences(self) -> Dependences:
        return Dependences(self.steps)

    def _saving(self, order: Order, dropped: Mask) -> tuple[int, dict[tuple[Pipe, Pipe], float]]:
        changed = order.resynchronised(dropped, self.baseline.chip.arch)
        return (self.baseline.saving(changed[0]), changed[1]) if changed else (0, {})

    def _turns(self) -> str:
        baseline = self.baseline
        busy = {name.partition(".")[2]: use.busy for name, use in baseline.profile.pipes.items() if name[-2:] != ".S"}
        pipes = sorted((pipe for pipe in busy if busy[pipe]), key=lambda pipe: -busy[pipe])[:3]
        shares = (f"{pipe_name(pipe)} works {percent(busy[pipe] / baseline.running)}" for pipe in pipes)
        return f"Pipes take turns: {', '.join(shares)} of the time."

    def experiments(self) -> Iterator[Experiment]:
        yield Experiment(self.baseline.headroom, self._run)

    def needless_sync(self) -> Iterator[Advice]:
        """These are listed however little they cost."""
        if self.needless.any():
            sites = self.by_waiting(self.needless)
            evidence = "In this launch, all that this orders is ordered without it."
            yield self.baseline.advice("needless-sync", evidence, "Remove it.", self.needless_saving, sites)

    def _run(self) -> Iterator[Advice]:
        """An experiment that includes an earlier one's change is given only if it saves more by enough."""
        best = self.needless_saving
        for experiment in (self._looser_waits, self._second_buffers, self._loading_ahead):
            advice = experiment()
            if advice is not None and self.baseline.is_worth(advice.cycles - best):
                best = advice.cycles
                yield advice

    @cached_property
    def needless(self) -> Mask:
        """The rows of those flags and barriers that can all go at once, and leave every need met."""
        steps, dropped = self.steps, np.zeros(len(self.steps), bool)
        if not self.own.any() or len(steps) < self.baseline.profile.instructions:  # a sample may lack a need
            return dropped
        waited = self.baseline.per_core("waiting")
        rows = np.flatnonzero(self.own & (steps.kinds != SyncKind.SET))
        places = steps.rows["site"][rows].astype(np.int64) * len(steps.plans) + steps.rows["plan"][rows]
        distinct, numbers = np.unique(places, return_inverse=True)
        costliest = sorted(range(len(distinct)), key=lambda at: -waited.get(distinct[at] // len(steps.plans), 0))
        for number in costliest[:_MOST_SYNCS_TRIED]:
            chosen = np.zeros(len(steps), bool)
            chosen[rows[numbers == number]] = True
            trial = dropped | self._whole_calls(chosen)
            if not (trial & ~self.own).any() and not self.dependences.order.unmet(trial).any():
                dropped = trial
        return dropped

    def _whole_calls(self, chosen: Mask) -> Mask:
        """With a wait go its sets, with a set all that its line sets of that event, and so on."""
        steps = self.steps
        while True:
            chosen = _with_partners(steps, chosen)
            places = {(site, plan) for site, plan in np.unique(steps.rows[["site", "plan"]][chosen]).tolist()}
            wider = np.zeros(len(steps), bool)
            for site, plan in places:
                wider |= (steps.rows["site"] == site) & (steps.rows["plan"] == plan)
            if wider.sum() == chosen.sum():
                return chosen
            chosen = wider

    @cached_property
    def needless_saving(self) -> int:
        return self.baseline.saving(self.steps[~self.needless]) if self.needless.any() else 0

    def by_waiting(self, chosen: Mask) -> list[int]:
        """The sites of these rows. Those that hold their pipe come first, the longest held at the head."""
        steps, waited = self.steps, self.baseline.per_core("waiting")
        holding = set(np.unique(steps.rows["site"][chosen & (steps.kinds != SyncKind.SET)]).tolist())
        counts = np.bincount(steps.rows["site"][chosen])
        sites = np.flatnonzero(counts).tolist()
        return sorted(sites, key=lambda site: (site not in holding, -waited.get(site, 0), -counts[site]))

    def _looser_waits(self) -> Advice | None:
        steps = self.steps
        dropped = self.own & (steps.kinds != SyncKind.BARRIER)
        if not (dropped & ~self.needless).any():
            return None
        saving, events = self._saving(self.dependences.order, dropped)
        culprits = dropped & (steps.kinds == SyncKind.BARRIER_ALL) & ~self.needless
        if culprits.any():
            flags = ", ".join(f"{source.name}_{target.name}" for source, target in events)
            cause = "This barrier holds every pipe, though only some depend on each other."
            mend = f"Put flags in place of the barrier ({flags}), each waited for just before the data is used."
        else:
            for plan in np.unique(steps.rows["plan"][dropped & (steps.kinds == SyncKind.WAIT)]).tolist():
                waits, work = np.flatnonzero(dropped & (steps.rows["plan"] == plan)), steps.plans[plan].work
                assert isinstance(work, SyncWork)
                distance = np.mean(waits - steps.partners[waits])
                culprits[waits] = events.get((work.source, work.target), np.inf) > distance + 1
            cause = "This wait comes sooner than its data is needed, or its flag is set later than the data is ready."
            mend = "Set the flag right after the work that it guards, and wait for it just before that buffer's reuse."
        if not culprits.any():
            return None
        return self.baseline.advice("no-overlap", f"{self._turns()} {cause}", mend, saving, self.by_waiting(culprits))

    @cached_property
    def _single(self) -> tuple[Mask, list[Allocation]]:
        """The accesses that refill a buffer which has no twin, and those buffers. None do if twins would not fit."""
        found, steps = self.dependences, self.steps
        doubled, chosen = np.zeros(len(found.step), bool), []
        for space, held in self.baseline.allocations.items():
            rows = np.flatnonzero(found.writes & (found.space == space))
            holder, calls = holder_of(held, found.address[rows]), steps.calls[found.step[rows]]
            # A call that writes to several places outside a queue is taken to alternate buffers by hand.
            moves = np.bincount(calls, found.address[rows] != found.address[rows[_first_of(calls)]]) > 0
            repeats = np.bincount(calls) > len(steps.cores)
            needed = 0
            for index in np.unique(holder[(holder >= 0) & repeats[calls]]).tolist():
                each = held[index]
                mine = (holder == index) & (each.buffers == 1 or (each.buffers == 0 and ~moves[calls]))
                readers = found.pipes[found.step[~found.writes & (found.space == space) & each.holds(found.address)]]
                if mine.any() and (readers != found.pipes[found.step[rows[mine][0]]]).any() and Pipe.S not in readers:
                    doubled[rows[mine]] = True
                    chosen.append(each)
                    needed += each.size if each.buffers else int(found.size[rows[mine]].max())
            use = self.baseline.profile.memories.get(space.name)
            if use is not None and use.peak_bytes + needed > use.capacity_bytes:
                doubled[rows] = False
                chosen = [each for each in chosen if each.space is not space]
        return doubled, chosen

    @cached_property
    def _with_second_buffers(self) -> tuple[Order, Mask]:
        """The order with twins for the single buffers, and the flags that guarded their reuse."""
        (doubled, chosen), order = self._single, self.dependences.order
        dropped = self._queue_flags(chosen, only_frees=True)
        if any(not each.buffers for each in chosen):
            dropped |= self.own & (self.steps.kinds != SyncKind.BARRIER)
        if chosen:
            order = Order(self.steps, self.dependences.needs(doubled), order.excused)
        return order, dropped

    def _queue_flags(self, queues: list[Allocation], only_frees: bool) -> Mask:
        steps, flags = self.steps, np.zeros(len(self.steps), bool)
        addresses = steps.rows["block"][:, 0].astype(np.int64) * BLOCK_BYTES
        spaces = steps.by_plan(
            lambda plan: plan.form.operands[0].space if plan.form.operands and (plan.lease or not only_frees) else -1
        )
        for each in queues:
            flags |= (steps.flags >= 0) & (spaces == each.space) & each.holds(addresses)
        return _with_partners(steps, flags)

    def _second_buffers(self) -> Advice | None:
        if not self._may_be_single() or not (chosen := self._single[1]):
            return None
        names = " and ".join(dict.fromkeys(each.name for each in chosen))
        cause = f"With one buffer in {names}, each tile waits until the last has left it."
        if all(each.buffers for each in chosen):
            mend = f"Give {'it' if len(chosen) == 1 else 'each'} two buffers"
        else:
            mend = "Alternate between two buffers, each with flags of its own"
        mend += f", which takes {size(sum(each.size for each in chosen))} more."
        barriers = self._with_second_buffers[1] & (self.steps.kinds == SyncKind.BARRIER_ALL)
        if barriers.any():
            mend += f" The flags replace the barrier at {self.baseline.locate(self.by_waiting(barriers)[0])}."
        saving, _ = self._saving(*self._with_second_buffers)
        return self.baseline.advice(
            "no-overlap", f"{self._turns()} {cause}", mend, saving, [each.site for each in chosen]
        )

    def _may_be_single(self) -> bool:
        held = [each for in_space in self.baseline.allocations.values() for each in in_space]
        return any(each.buffers == 1 or (each.buffers == 0 and self.own.any()) for each in held)

    def _loading_ahead(self) -> Advice | None:
        baseline, steps = self.baseline, self.steps
        on_scalar = baseline.timing.sites["pipe"] == Pipe.S
        waited = {site: cycles for site, cycles in baseline.per_core("waiting", on_scalar).items() if site}
        loads = _foreseeable_loads(steps)
        stalled = baseline.per_core("stalled", baseline.timing.sites["pipe"] != Pipe.MTE2)
        held = waited if baseline.is_worth(sum(waited.values())) else stalled if _outruns_queue(baseline, loads) else {}
        if not held or not loads.any():
            return None
        order, dropped = self._with_second_buffers
        found = self.dependences
        filled = {(space, address) for space, address in _written_by(found, loads)}
        queues = [each for in_space in baseline.allocations.values() for each in in_space if each.buffers]
        queues = [each for each in queues if any(space == each.space and each.holds(at) for space, at in filled)]
        with_loads = steps.by_plan(
            lambda p: isinstance(p.work, SyncWork) and Pipe.MTE2 in (p.work.source, p.work.target)
        )
        dropped = dropped | self._queue_flags(queues, only_frees=False) | (self.own & with_loads)
        moved = _hoisted(order, loads, found.pipes == Pipe.MTE2)
        saving, _ = self._saving(order.reordered(moved), dropped[moved])
        site, cycles = next(iter(held.items()))
        why = "waits" if held is waited else "is held by a full queue"
        place, load = baseline.locate(site), baseline.locate(int(steps.rows["site"][np.argmax(loads)]))
        cause = f"The scalar unit {why} at {place} for {whole(cycles)} cycles a core, so it issues the next load late."
        mend = f"Load one tile ahead: issue the next tile's load, now at {load}, before {place}."
        if self._single[1]:
            mend += f" That needs a second buffer in {' and '.join(dict.fromkeys(x.name for x in self._single[1]))}."
        return baseline.advice("no-overlap", f"{self._turns()} {cause}", mend, saving, [_reader_after(steps, site)])


def _reader_after(steps: Steps, site: int) -> int:
    """The site of the scalar load that takes what this site waits for, if one follows at once, or else this site."""
    start = int(np.argmax(steps.rows["site"] == site))
    for row in steps.rows[start:][steps.rows["site"][start:] != site][:_NEARBY]:
        if steps.plans[row["plan"]].form.instruction is scalar.LOAD:
            return int(row["site"])
    return site


def _first_of(keys: Indices) -> Indices:
    """For each entry, the index of the first with its key."""
    firsts = np.zeros(keys.max(initial=0) + 1, np.int64)
    firsts[keys[::-1]] = np.arange(len(keys))[::-1]
    return firsts[keys]


def _written_by(found: Dependences, chosen: Mask) -> list[tuple[int, int]]:
    rows = found.writes & chosen[found.step] & (found.space != Space.GM)
    return np.unique(np.stack([found.space[rows], found.address[rows]], axis=1), axis=0).tolist()


def _foreseeable_loads(steps: Steps) -> Mask:
    """The loads from GM that a loop makes at regular addresses."""
    rows = np.flatnonzero(steps.is_transfer & steps.by_plan(lambda plan: plan.pipe is Pipe.MTE2))
    groups, loads = Groups(steps.calls[rows], steps.owner[rows]), np.zeros(len(steps), bool)
    later = np.flatnonzero(groups.ordinal > 0)
    previous = groups.row(groups.number[later], groups.ordinal[later] - 1)
    strides = steps.rows["value"][rows[later]] - steps.rows["value"][rows[previous]]
    for call in np.unique(steps.calls[rows[later]]).tolist():
        loads[steps.calls == call] = len(np.unique(strides[steps.calls[rows[later]] == call])) <= _MOST_STRIDES
    return loads


def _outruns_queue(baseline: Baseline, loads: Mask) -> bool:
    """Whether there is more between two loads than a pipe's queue holds."""
    return len(baseline.steps) > baseline.chip["scalar.queue_depth"] * max(1, loads.sum())


def _hoisted(order: Order, loads: Mask, on_their_pipe: Mask) -> Indices:
    """The rows in a new order, with each load as early as its needs allow, up to a turn of its loop."""
    steps = order.steps
    rows = np.flatnonzero(on_their_pipe & (steps.kinds == 0))
    groups = Groups(steps.calls[rows], steps.owner[rows])
    previous = rows[groups.row(groups.number, np.maximum(groups.ordinal - 1, 0))]
    earliest = np.where(loads[rows], np.maximum(order.needs[rows].max(axis=1), previous), rows)
    places = np.arange(len(steps), dtype=float)
    places[rows] = np.minimum(rows, np.maximum.accumulate(earliest) + 0.5)
    return np.argsort(places, kind="stable")

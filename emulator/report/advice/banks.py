"""UB bank conflicts, and the move of a buffer or the change of a stride that ends them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Space
from ascemu.isa.plan import Plan, VectorWork
from ascemu.isa.trace import Program
from ascemu.report.advice.buffers import Allocation
from ascemu.report.advice.experiment import Baseline, Experiment
from ascemu.report.advice.steps import Indices, Steps
from ascemu.report.model import Advice
from ascemu.report.words import size, whole

_MOST_SAMPLES = 12  # distinct instructions that a change is judged on
_MOST_CHANGES = 2
_MINOR = 0.1  # of the conflicts; a change that ends fewer is not worth a sentence


@dataclass(frozen=True)
class _Move:
    """Moves a whole allocation, or else what one line has as one operand."""

    bytes: int
    allocation: Allocation | None = None
    site: int = 0
    operand: int = 0
    name: str = ""

    def apply(self, steps: Steps) -> Steps:
        changed, blocks = steps.copy(), steps.rows["block"].astype(np.int64)
        if self.allocation is not None:
            chosen = self.allocation.holds(blocks * BLOCK_BYTES)
        else:
            chosen = (steps.rows["site"] == self.site)[:, None] & (blocks == blocks[:, [self.operand]])
        is_vector = steps.by_plan(lambda plan: isinstance(plan.work, VectorWork))
        changed.rows["block"] = blocks + (chosen & is_vector[:, None]) * (self.bytes // BLOCK_BYTES)
        return changed

    def describe(self, baseline: Baseline) -> str:
        held = self.allocation
        name = self.name if held is None else f"the {held.name} at {held.start:#x} ({baseline.locate(held.site)})"
        return f"start {name} {size(self.bytes)} later"


class _OddStrides:
    def apply(self, steps: Steps) -> Steps:
        return steps.with_plans(steps.by_plan(_has_even_stride), _with_odd_strides)

    def describe(self, baseline: Baseline) -> str:
        return "make the even block strides odd, by padding each row with 32 bytes"


def _has_even_stride(plan: Plan) -> bool:
    streams = plan.work.streams if isinstance(plan.work, VectorWork) else ()
    return any(each.block_stride > 1 and each.block_stride % 2 == 0 for each in streams)


def _with_odd_strides(plan: Plan) -> Plan:
    assert isinstance(plan.work, VectorWork)
    streams = tuple(
        replace(each, block_stride=each.block_stride | (each.block_stride > 0)) for each in plan.work.streams
    )
    return replace(plan, work=replace(plan.work, streams=streams))


def experiments(baseline: Baseline) -> Iterator[Experiment]:
    if lost := baseline.per_core("bank_conflict"):
        sites = [site for site, cycles in lost.items() if cycles >= _MINOR * max(lost.values())]
        busy = max(core.busy.get("V", 0) for core in baseline.profile.cores)
        # Conflicts may hide behind another pipe's work, but only if the vector unit has that much time to spare.
        stake = min(sum(lost.values()), baseline.headroom) if 4 * busy > baseline.running else 0
        yield Experiment(stake, partial(_rearrange, baseline, sites, baseline.on_line(lost, sites[0])))


def _rearrange(baseline: Baseline, sites: list[int], lost: float) -> Iterator[Advice]:
    steps = baseline.steps
    samples, weights = _samples(steps[steps.at_sites(sites) & steps.by_plan(lambda p: isinstance(p.work, VectorWork))])
    candidates = list(_candidates(baseline, samples))
    mends: list[str] = []
    while candidates and len(mends) < _MOST_CHANGES:
        now, *after = _conflicts(baseline, [samples, *(each.apply(samples) for each in candidates)]) @ weights
        best = int(np.argmin(after))
        if now - after[best] <= _MINOR * now:
            break
        change = candidates.pop(best)
        samples, steps = change.apply(samples), change.apply(steps)
        mends.append(change.describe(baseline))
    if mends:
        evidence = f"This line's operands meet in UB's banks, which adds {whole(lost)} cycles to its V time."
        mend = ", and ".join(mends)
        yield baseline.advice("bank-conflict", evidence, f"{mend[0].upper()}{mend[1:]}.", baseline.saving(steps), sites)


def _samples(steps: Steps) -> tuple[Steps, Indices]:
    """The commonest distinct instructions, and how often each runs."""
    keys = steps.rows["plan"].astype(np.int64)
    for operand in range(3):
        keys = keys << 16 | steps.rows["block"][:, operand]
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    heaviest = np.argsort(-counts * steps.amounts[firsts], kind="stable")[:_MOST_SAMPLES]
    samples = steps[firsts[heaviest]]
    samples.rows["after"] = 0
    return samples, counts[heaviest]


def _candidates(baseline: Baseline, samples: Steps) -> Iterator[_Move | _OddStrides]:
    if samples.by_plan(_has_even_stride).any():
        yield _OddStrides()
    held, capacity = baseline.allocations.get(Space.UB, []), baseline.chip.capacity[Space.UB]
    span = int(baseline.chip["vector.bank_span_bytes"])
    moves: dict[_Move, None] = {}
    for row in samples.rows:
        plan = samples.plans[row["plan"]]
        assert isinstance(plan.work, VectorWork)
        addresses = {each.operand: int(row["block"][each.operand]) * BLOCK_BYTES for each in plan.work.streams}
        for index, address in addresses.items():
            home = next((each for each in reversed(held) if each.holds(address)), None)
            if home is None or any(home.holds(other) and other != address for other in addresses.values()):
                name = f"the {plan.form.instruction.operands[index]} of {baseline.locate(int(row['site']))}"
                moves[_Move(REPEAT_BYTES, None, int(row["site"]), index, name)] = None
                continue
            if sum(each.size for each in held) + REPEAT_BYTES <= capacity:
                moves[_Move(REPEAT_BYTES, home)] = None
            for distance in (span, span + REPEAT_BYTES, 2 * span, 2 * span + REPEAT_BYTES):
                start = home.start + distance
                others = (each for each in held if each.start < start + home.size and start < each.start + each.size)
                if start + home.size <= capacity and not any(others):
                    moves[_Move(distance, home)] = None
    yield from sorted(moves, key=lambda move: move.bytes)


def _conflicts(baseline: Baseline, variants: list[Steps]) -> Indices:
    """The cycles that each sample of each variant loses, from one run in which each has a site of its own."""
    rows, plans = np.concatenate([each.rows for each in variants]), []
    for row, plan in zip(rows, (each.plans[number] for each in variants for number in each.rows["plan"]), strict=True):
        if plan not in plans:
            plans.append(plan)
        row["plan"] = plans.index(plan)
    rows["site"] = np.arange(len(rows))
    program = Program(variants[0].cores[variants[0].owner[0]]._replace(group=0), rows)
    timing = baseline.time(replace(variants[0].origin, plans=plans, programs=[program], sites=len(rows), rendezvous=[]))
    return np.bincount(timing.sites["site"], timing.sites["bank_conflict"], len(rows)).reshape(len(variants), -1)

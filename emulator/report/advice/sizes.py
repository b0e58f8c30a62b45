"""Work in pieces that are too small: loops of small instructions, and elements moved one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ascemu.isa.machine import Pipe, Space
from ascemu.isa.plan import Plan, ScalarWork
from ascemu.isa.trace import SPARE_BLOCKS
from ascemu.report.advice.experiment import Baseline, Experiment
from ascemu.report.advice.resizing import LARGE_TILE, resized
from ascemu.report.advice.steps import Groups, Mask, Steps
from ascemu.report.bottleneck import busiest_pipe
from ascemu.report.model import Advice
from ascemu.report.words import percent, size, whole

_SMALL = 4 << 10  # bytes in an instruction
_FEWEST_TURNS = 4  # of a loop, on a core
_MOST_BUFFERS = 4  # that a queue turns through
_IN_THE_LOOP = 0.3  # of the turns of the loop's costliest call, which may itself run up to three times in a turn
_MOST_TILING_WORDS = 64
_ELEMENT_LOADS = ("ub_load", "gm_load")
_SCALAR_WORK = (*_ELEMENT_LOADS, "ub_store", "gm_store", "cycles")


def experiments(baseline: Baseline) -> Iterator[Experiment]:
    steps = baseline.steps
    counts = np.bincount(steps.calls)
    mean = np.bincount(steps.calls, steps.amounts) / counts
    is_small = (mean > 0) & (mean <= _SMALL) & (counts >= _FEWEST_TURNS * len(steps.cores) / 2)
    if is_small.any():
        busy, issue = baseline.per_core("busy"), baseline.per_core("issue")
        sites = np.zeros(len(counts), np.int64)
        sites[steps.calls] = steps.rows["site"]
        costs = {
            call: busy.get(sites[call], 0) + issue.get(sites[call], 0) for call in np.flatnonzero(is_small).tolist()
        }
        calls = sorted(costs, key=lambda call: -costs[call])
        body = (counts >= _IN_THE_LOOP * counts[calls[0]])[steps.calls]
        named = [sites[call] for call in calls if counts[call] >= _IN_THE_LOOP * counts[calls[0]]]
        stake = sum(
            busy.get(site, 0) + issue.get(site, 0) for site in set(sites[np.unique(steps.calls[body])].tolist())
        )
        yield Experiment(min(stake, baseline.running), partial(_join, baseline, calls[0], body, named))
    is_scalar = steps.by_plan(partial(_is_scalar, _SCALAR_WORK)) & ~_reads_of_the_tiling(steps)
    busy = baseline.per_core("busy", baseline.timing.sites["pipe"] == Pipe.S)
    at_sites = set(np.unique(steps.rows["site"][is_scalar]).tolist())
    if cycles := {site: each for site, each in busy.items() if site in at_sites}:
        yield Experiment(sum(cycles.values()), partial(_free_scalars, baseline, is_scalar, cycles))


def _is_scalar(classes: tuple[str, ...], plan: Plan) -> bool:
    return isinstance(plan.work, ScalarWork) and plan.work.cost_class in classes


def _reads_of_the_tiling(steps: Steps) -> Mask:
    """A few scalar loads from GM before a core's first copy or arithmetic, which no kernel can do without."""
    done = np.cumsum(steps.amounts > 0)
    at_start = np.concatenate([[0], done])[np.searchsorted(steps.owner, np.arange(len(steps.cores)))]
    early = steps.by_plan(partial(_is_scalar, ("gm_load",))) & (done == at_start[steps.owner])
    return early & (early.sum() <= _MOST_TILING_WORDS * len(steps.cores))


def _join(baseline: Baseline, call: int, body: Mask, sites: list[int]) -> Iterator[Advice]:
    """Each run of the loop makes fewer turns, and each of its calls does that much more."""
    steps = baseline.steps
    if (body & steps.by_plan(partial(_is_scalar, _ELEMENT_LOADS))).any():  # each turn has values of its own
        return
    rows, starts_run = np.flatnonzero(steps.calls == call), ~body | (np.diff(steps.owner, prepend=0) != 0)
    places = steps.rows["block"][rows, :SPARE_BLOCKS].sum(axis=1, dtype=np.int64)
    reuses_buffers = len(np.unique(places)) <= _MOST_BUFFERS
    if not reuses_buffers and np.ptp(steps.calls[steps.rows["site"] == sites[0]]):
        return  # a line that issues several kinds of instruction calls a routine, and the loop is the routine's
    if not reuses_buffers:  # it walks through a tile, and a run ends where it goes back
        starts_run[rows[1:][np.diff(places) < 0]] = True
    runs = np.cumsum(starts_run)
    groups = Groups(steps.calls, runs)
    longest = rows[np.argmax(groups.counts[groups.number[rows]])]
    sample = steps[body & (runs == runs[longest])]
    turns, bytes_each = int(groups.counts[groups.number[longest]]), float(steps.amounts[rows].mean())
    factor = int(min(turns, LARGE_TILE / bytes_each, _room(baseline, sample)) if reuses_buffers else turns)
    if factor < 2:
        return
    turns_left = np.ceil(groups.counts / factor)
    kept = np.flatnonzero(groups.ordinal < turns_left[groups.number])
    number, changed = groups.number[kept], steps[kept]
    factors = (groups.counts / turns_left)[number]
    values = steps.rows["value"]
    first_joined = groups.row(number, (groups.ordinal[kept] * factors).astype(np.int64))
    changed.rows["value"] = np.where(changed.is_transfer, values[first_joined], changed.rows["value"])
    strides = values[groups.row(number, np.minimum(1, groups.counts[number] - 1))] - values[groups.row(number, 0)]
    saving = baseline.saving(resized(changed, factors, np.abs(strides)))

    core, pipe = busiest_pipe(baseline.profile)
    runs_a_core = baseline.per_core("count")[sites[0]]
    evidence = f"This line runs {whole(runs_a_core)} times on each core, on {size(bytes_each)} each time."
    code = "short-bursts" if steps.is_transfer[rows[0]] else "small-instructions"
    if pipe == "S":
        code = "scalar-bound"
        evidence += (
            f" The scalar unit of {core.name} is busy issuing {whole(sum(core.instructions.values()))} instructions."
        )
    mend = "Make the loop one call, with a count, repeats or strides that cover all its turns."
    if reuses_buffers:
        mend = f"Use tiles {factor} times as large: {size(factor * bytes_each)} on this line."
    yield baseline.advice(code, evidence, mend, saving, sites)


def _room(baseline: Baseline, loop: Steps) -> float:
    """How many times what a loop touches would fit on the chip."""
    extents: dict[tuple[Space, int], int] = {}
    for number, blocks in zip(loop.rows["plan"][:256].tolist(), loop.rows["block"][:256].tolist(), strict=True):
        plan = loop.plans[number]
        for access in plan.accesses:
            place = plan.form.operands[access.operand].space, blocks[access.operand]
            extents[place] = max(extents.get(place, 0), access.extent[1])
    spaces = {space for space, _ in extents} - {Space.GM}
    used = {space: sum(extent for (each, _), extent in extents.items() if each is space) for space in spaces}
    return min((baseline.chip.capacity[space] / used[space] for space in spaces), default=np.inf)


def _free_scalars(baseline: Baseline, is_scalar: Mask, cycles: dict[int, float]) -> Iterator[Advice]:
    """The scalar unit still waits where it did, but its own work takes no time."""
    costliest = next(iter(cycles.values()))
    sites = [site for site, each in cycles.items() if each >= costliest / 10]
    chosen = is_scalar & baseline.steps.at_sites(sites)
    changed = baseline.steps.with_plans(chosen, lambda plan: replace(plan, work=ScalarWork("cycles"), accesses=()))
    changed.rows["value"][chosen] = changed.rows["cache_miss"][chosen] = 0
    share = sum(cycles[site] for site in sites) / baseline.running
    yield baseline.advice(
        "scalar-bound",
        f"The scalar unit spends {percent(share)} of the time on single elements and its own arithmetic.",
        "Use vector instructions and copies in place of get_value and set_value, and take arithmetic out of the loop.",
        baseline.saving(changed),
        sites,
    )

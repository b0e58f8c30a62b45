"""Copies to and from GM: bursts that are short or misaligned, lines that cores share, and data that L2 lets go."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import Access, Plan, operand
from ascemu.report.advice.experiment import Baseline, Experiment
from ascemu.report.advice.steps import Groups, Indices, Mask, Steps, gm_accesses
from ascemu.report.model import Advice, share
from ascemu.report.tally import bytes_read_once
from ascemu.report.words import size, whole
from ascemu.timing.layout import LINE_BYTES

_MINOR = 0.05  # of the costliest line's loss; a line that loses less is left alone


def experiments(baseline: Baseline) -> Iterator[Experiment]:
    causes = {"alignment": _align, "short_bursts": _merge}
    if len(baseline.profile.cores) > 1:
        causes["contention"] = _separate
    for cause, run in causes.items():
        lost = baseline.per_core(cause)
        sites = [site for site, cycles in lost.items() if cycles >= _MINOR * max(lost.values())]
        if sites:
            # Wasted requests also make other cores queue.
            queueing = baseline.per_core("contention")
            stake = sum(lost[site] + min(queueing.get(site, 0), 4 * lost[site]) for site in sites)
            worst = baseline.on_line(lost, sites[0])
            yield Experiment(min(stake, baseline.running), partial(run, baseline, sites, worst))
    hbm = baseline.profile.paths["HBM"]
    if baseline.is_worth(baseline.cycles * (hbm.utilisation or 0)) and hbm.bytes > baseline.chip.l2_bytes:
        written = sum(use.bytes for path, use in baseline.profile.paths.items() if path.endswith("->GM"))
        least = bytes_read_once(baseline.outcome.trace) + (written if written > baseline.chip.l2_bytes else 0)
        yield Experiment(baseline.running * share(hbm.bytes - least, hbm.bytes), partial(_keep_in_l2, baseline, least))


def _burst_bytes(plan: Plan) -> int:
    return max((each.length for each in gm_accesses(plan)), default=0)


def _gm_bytes(plan: Plan) -> int:
    return sum(each.size for each in gm_accesses(plan))


def _has_gaps(plan: Plan) -> bool:
    return any(each.merged().dims for each in gm_accesses(plan))


def _past_the_arrays(steps: Steps) -> int:
    """The first line of GM that no array reaches."""
    return -(-max(start + length for start, length in steps.origin.arrays) // LINE_BYTES) * LINE_BYTES


def _mostly(steps: Steps, rows: Indices, marks: Mask) -> Mask:
    """Those of `rows` whose call is marked in most of its runs. `marks` has an entry for each of `rows`."""
    calls, found = steps.calls[rows], np.zeros(len(steps), bool)
    found[rows] = (2 * np.bincount(calls, marks) > np.bincount(calls))[calls]
    return found


def _chosen(baseline: Baseline, sites: list[int]) -> Mask:
    return baseline.steps.at_sites(sites) & baseline.steps.is_transfer


def _named(steps: Steps, chosen: Mask, sites: list[int]) -> list[int]:
    changed = set(np.unique(steps.rows["site"][chosen]).tolist())
    return [site for site in sites if site in changed]


def _boundary(length: int) -> int:
    """Where a burst of this length should start: on a line, or on the largest power of two that it spans."""
    return min(LINE_BYTES, 1 << max(length, BLOCK_BYTES).bit_length() - 1)


def _aligned(plan: Plan) -> Plan:
    def aligned(access: Access) -> Access:
        unit = _boundary(access.length)
        dims = tuple((count, -(-stride // unit) * unit) for count, stride in access.dims)
        return replace(access, offset=access.offset // unit * unit, dims=dims)

    return replace(plan, accesses=tuple(map(aligned, gm_accesses(plan))))


def _align(baseline: Baseline, sites: list[int], lost: float) -> Iterator[Advice]:
    steps, chosen = baseline.steps, _chosen(baseline, sites)
    if not chosen.any():
        return
    units = steps.by_plan(lambda plan: _boundary(_burst_bytes(plan)))[chosen]
    changed = steps.with_plans(chosen, _aligned)
    changed.rows["value"][chosen] -= changed.rows["value"][chosen] % units
    length = steps.by_plan(_burst_bytes)[chosen].mean()
    yield baseline.advice(
        "misaligned-bursts",
        f"Bursts of {size(length)} start off a boundary and are split, which adds {whole(lost)} cycles to this line.",
        f"Start each burst on a multiple of {units.max()} bytes: round each core's share, the tile and the row pitch.",
        baseline.saving(changed),
        _named(steps, chosen, sites),
    )


def _in_one_burst(plan: Plan) -> Plan:
    first = gm_accesses(plan)[0]
    return replace(plan, accesses=(Access(first.operand, first.mode, 0, _gm_bytes(plan)),))


def _packed(steps: Steps, chosen: Mask, by_core: bool) -> Indices:
    """New addresses, past all arrays, at which the chosen copies lie end to end. Those of the same data stay so.

    With `by_core`, each core has its own lines and its own copy.
    """
    rows = np.flatnonzero(chosen)
    keys = np.stack([steps.owner[rows] * by_core, steps.rows["value"][rows]], axis=1)
    _, firsts, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sizes = steps.by_plan(_gm_bytes)[rows[firsts]]
    sizes = np.where(
        sizes >= LINE_BYTES, -(-sizes // LINE_BYTES) * LINE_BYTES, 1 << np.ceil(np.log2(sizes)).astype(int)
    )
    starts = np.cumsum(sizes) - sizes + keys[firsts, 0] * 2 * LINE_BYTES
    return (_past_the_arrays(steps) + starts - starts % np.minimum(sizes, LINE_BYTES))[inverse.ravel()]


def _merge(baseline: Baseline, sites: list[int], lost: float) -> Iterator[Advice]:
    steps = baseline.steps
    chosen = _chosen(baseline, sites) & steps.by_plan(lambda plan: 0 < _burst_bytes(plan) < LINE_BYTES)
    chosen &= steps.by_plan(lambda plan: _gm_bytes(plan) > _burst_bytes(plan))
    if not chosen.any():
        return
    has_gaps = chosen & steps.by_plan(_has_gaps)
    changed = steps.with_plans(chosen, _in_one_burst)
    mend = "The bursts adjoin, so make them one."
    if has_gaps.any():
        changed.rows["value"][has_gaps] = _packed(steps, has_gaps, by_core=False)
        mend = "Move whole rows, or lay the data out so that a tile is contiguous."
    length = steps.by_plan(_burst_bytes)[chosen].mean()
    evidence = f"Bursts average {size(length)}, and their fixed cost adds {whole(lost)} cycles to this line."
    yield baseline.advice("short-bursts", evidence, mend, baseline.saving(changed), _named(steps, chosen, sites))


def _shared_by_cores(steps: Steps, chosen: Mask, unit: int) -> Mask:
    """The chosen rows of those calls of which most start in a `unit` of GM where another core's do too."""
    rows = np.flatnonzero(chosen)
    _, firsts, places = np.unique(steps.rows["value"][rows] // unit, return_index=True, return_inverse=True)
    has_others = np.bincount(places, steps.owner[rows] != steps.owner[rows[firsts]][places]) > 0
    return _mostly(steps, rows, has_others[places])


def _separate(baseline: Baseline, sites: list[int], lost: float) -> Iterator[Advice]:
    steps, chosen = baseline.steps, _chosen(baseline, sites)
    shared = _shared_by_cores(steps, chosen, LINE_BYTES)
    if not shared.any():
        return
    same_reads = _shared_by_cores(steps, chosen, 1) & steps.by_plan(lambda plan: plan.reads_gm)
    changed, own = steps.copy(), shared & ~same_reads
    mend = "The cores read the same data at the same time; start each at a different part of it."
    if same_reads.any():
        rows = np.flatnonzero(same_reads)
        groups = Groups(steps.calls[rows], steps.owner[rows])
        counts = groups.counts[groups.number]
        turned = (groups.ordinal + steps.owner[rows] * np.maximum(1, counts // len(steps.cores))) % counts
        changed.rows["value"][rows] = steps.rows["value"][rows[groups.row(groups.number, turned)]]
    if own.any():
        strided = own & steps.by_plan(_has_gaps)
        changed.rows["value"][own] = _packed(steps, own, by_core=True)
        changed.rows["value"][strided] = steps.rows["value"][strided] + steps.owner[strided] * _past_the_arrays(steps)
        mend = f"Give each core {LINE_BYTES}-byte lines of its own: a contiguous share, or its own place for a result."
    evidence = f"Cores use the same {LINE_BYTES}-byte lines of GM here, and each queues for {whole(lost)} cycles."
    yield baseline.advice("contention", evidence, mend, baseline.saving(changed), _named(steps, shared, sites))


def _bypassing(plan: Plan) -> Plan:
    operands = tuple(
        operand(each.space, each.dtype, True, True) if each.space is Space.GM else each for each in plan.form.operands
    )
    return replace(plan, form=replace(plan.form, operands=operands))


def _keep_in_l2(baseline: Baseline, least: int) -> Iterator[Advice]:
    steps, hbm = baseline.steps, baseline.profile.paths["HBM"].bytes
    rows = np.flatnonzero(steps.is_transfer)
    _, places, uses = np.unique(steps.rows["value"][rows], return_inverse=True, return_counts=True)
    is_reused = _mostly(steps, rows, uses[places] > 1)
    missed = [site for site in baseline.per_core("l2_miss_bytes") if (is_reused & (steps.rows["site"] == site)).any()]
    if not missed:
        return
    evidence = f"Data that is read again has left L2 by then: HBM moves {size(hbm)} where {size(least)} might do."
    streams = steps.is_transfer & ~is_reused
    if streams.any() and baseline.is_worth(saving := baseline.saving(steps.with_plans(streams, _bypassing))):
        mend = "This data is used once, so let it bypass L2 with set_l2_cache_hint."
        yield baseline.advice("l2-misses", evidence, mend, saving, _named(steps, streams, [*baseline.per_core("busy")]))
        return
    rows, changed = np.flatnonzero(is_reused), steps.copy()
    groups = Groups(steps.calls[rows], steps.owner[rows])
    changed.rows["value"][rows[groups.order]] = steps.rows["value"][
        rows[np.lexsort((steps.rows["value"][rows], groups.number))]
    ]
    mend = (
        f"Reorder the loops, to finish with each part of the data while it is in L2's {size(baseline.chip.l2_bytes)}."
    )
    yield baseline.advice("l2-misses", evidence, mend, baseline.saving(changed), missed)

"""Barriers and flags between cores, in a launch whose cores share no data."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ascemu.isa.machine import Space
from ascemu.isa.plan import Plan, SyncKind
from ascemu.isa.record import READ
from ascemu.report.advice.experiment import Baseline
from ascemu.report.advice.ordering import Dependences
from ascemu.report.advice.steps import Steps, gm_accesses
from ascemu.report.model import Advice


def needless_meetings(baseline: Baseline) -> Iterator[Advice]:
    steps = baseline.steps
    meets = (steps.kinds == SyncKind.SIGNAL) | (steps.kinds == SyncKind.AWAIT)
    if not meets.any() or len(steps) < baseline.profile.instructions or _cores_share_data(steps):
        return
    waited = baseline.per_core("waiting")
    sites = sorted(np.unique(steps.rows["site"][meets]).tolist(), key=lambda site: -waited.get(site, 0))
    if steps.amounts[steps.at_sites(sites)].any():  # it is part of a routine that does more
        return
    # `sync_all` also drains its own core, which the kernel may rely on.
    drains = steps.at_sites(sites) & (steps.kinds == SyncKind.BARRIER_ALL)
    relied_on = drains.any() and Dependences(steps[~meets]).order.unmet(drains[~meets]).any()
    saving = baseline.saving(steps[~(meets if relied_on else meets | drains)])
    mend = "Put a barrier within the core in its place." if relied_on else "Remove it."
    evidence = "Cores wait for each other here, but in this launch none touches what another writes."
    yield baseline.advice("needless-sync", evidence, mend, saving, sites)


def _gm_extent(plan: Plan) -> tuple[int, int, bool]:
    """Its first byte, its end, and whether it writes."""
    accesses = gm_accesses(plan)
    lows, highs = zip(*(each.extent for each in accesses), strict=True) if accesses else ((0,), (0,))
    return min(lows), max(highs), any(each.mode != READ for each in accesses)


def _cores_share_data(steps: Steps) -> bool:
    """By whole extents, so strided copies that only interleave count as sharing."""
    if any(map(_reaches_another_core, steps.plans)):
        return True
    low, high, writes = steps.by_plan(_gm_extent).T
    rows = np.flatnonzero(high > low)
    rows = rows[np.argsort(steps.rows["value"][rows] + low[rows], kind="stable")]
    starts, ends = steps.rows["value"][rows] + low[rows], steps.rows["value"][rows] + high[rows]
    # A cluster is a chain of extents that overlap.
    firsts = np.flatnonzero(np.concatenate([[True], starts[1:] >= np.maximum.accumulate(ends)[:-1]])[: len(rows)])
    owners = steps.owner[rows]
    has_several = np.minimum.reduceat(owners, firsts) != np.maximum.reduceat(owners, firsts)
    return bool((has_several & np.logical_or.reduceat(writes[rows] > 0, firsts)).any())


def _reaches_another_core(plan: Plan) -> bool:
    return plan.remote is not None or {Space.UB, Space.L1} <= {each.space for each in plan.form.operands}

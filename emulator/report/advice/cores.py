"""How the work is shared out: over too few cores, unevenly, or in far more blocks than there are cores."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.plan import Plan, SyncKind
from ascemu.report.advice.experiment import Baseline, Experiment
from ascemu.report.advice.resizing import LARGE_TILE, resized
from ascemu.report.advice.steps import Groups, Indices, Steps, dense, gm_accesses
from ascemu.report.bottleneck import SATURATED, busiest_pipe, heaviest_line
from ascemu.report.model import Advice
from ascemu.report.words import percent, whole
from ascemu.timing.costs import nanoseconds
from ascemu.timing.layout import LINE_BYTES, TICKS

_EVEN = 0.9  # a balance from which the cores count as even
_NEGLIGIBLE = 0.02  # of the work


def experiments(baseline: Baseline) -> Iterator[Experiment]:
    profile, blocks, wave = baseline.profile, baseline.outcome.blocks, baseline.outcome.trace.wave
    kind = busiest_pipe(profile)[0].kind
    cores = profile.balance[kind]
    if blocks >= 2 * wave:
        evidence = f"{whole(blocks)} blocks run in {math.ceil(blocks / wave)} waves, and each starts with empty pipes."
        mend = f"Launch {wave} blocks, and give each a loop over large tiles."
        yield Experiment(baseline.headroom, partial(_share_out, baseline, wave, "many-blocks", evidence, mend))
    elif cores.balance < _EVEN:
        slowest = max((core for core in profile.cores if core.kind == kind), key=lambda core: core.cycles)
        evidence = f"{slowest.name} runs for {whole(cores.slowest)} cycles, against a mean of {whole(cores.mean)}."
        mend = f"Share the work evenly among {min(blocks, wave)} blocks, and spread the remainder."
        run = partial(_share_out, baseline, min(blocks, wave), "unbalanced-cores", evidence, mend)
        yield Experiment(baseline.running * (1 - cores.balance), run)
    # Each block takes time to start, so a short kernel is quickest on fewer than all the cores.
    dispatch = max(1, nanoseconds(baseline.chip, "launch.block_ns") / TICKS)
    best = min(wave, round(math.sqrt(cores.mean * blocks / dispatch)))
    if blocks <= SATURATED * best:
        load = percent(baseline.memory_load)
        evidence = f"{cores.used} of {cores.available} {kind} cores work, and memory runs at {load} of its peak."
        mend = f"Launch {best} blocks, and give each a smaller share."
        yield Experiment(baseline.headroom, partial(_share_out, baseline, best, "idle-cores", evidence, mend))


def _share_out(baseline: Baseline, blocks: int, code: str, evidence: str, mend: str) -> Iterator[Advice]:
    line, times = heaviest_line(baseline.profile), baseline.timing.cores
    slowest = max(range(len(baseline.steps.cores)), key=lambda index: times[index].end - times[index].start)
    if line is not None:
        saving = baseline.saving(_spread(baseline.steps, baseline.steps.cores[slowest].group, blocks))
        yield Advice(code, evidence, mend, saving, line.where)


def _spread(steps: Steps, model: int, blocks: int) -> Steps | None:
    """`blocks` blocks that each run the program of the block `model`, on an equal share of all the work.

    A call makes fewer turns, and does less in each for what is left of the fraction. None if others do work of a kind
    that the model does not.
    """
    members = [index for index, core in enumerate(steps.cores) if core.group == model]
    rows = np.flatnonzero((steps.owner >= members[0]) & (steps.owner <= members[-1]))
    weights = np.maximum(1, steps.amounts)
    total = np.bincount(steps.calls, weights)
    own = np.bincount(steps.calls[rows], weights[rows], len(total))
    if not len(rows) or total[own == 0].sum() > _NEGLIGIBLE * total.sum():
        return None
    fractions = total / (blocks * np.maximum(1, own))
    meets = (steps.kinds == SyncKind.SIGNAL) | (steps.kinds == SyncKind.AWAIT)
    # A block that takes over from many repeats its program, once its tiles have grown large.
    largest = weights[rows].max()
    repeats = 1 if meets.any() else math.ceil(fractions[np.argmax(own)] / max(1, LARGE_TILE / largest))
    rows = np.concatenate([np.tile(rows[steps.owner[rows] == member], repeats) for member in members])
    groups = Groups(steps.calls[rows], steps.owner[rows])
    turns, fraction = groups.counts[groups.number], fractions[steps.calls[rows]] / repeats
    # What is done once beside a loop, such as loading weights, each block has to do whole.
    is_setup = (turns == 1) & (weights[rows] <= 2 * weights[rows][turns > 1].max(initial=0))
    turns_left = np.where(is_setup, 1, np.minimum(turns, np.ceil(turns * fraction - 1e-6)))
    kept = groups.ordinal < turns_left
    rows, is_setup, calls = rows[kept], is_setup[kept], steps.calls[rows[kept]]
    factors = np.where(is_setup, 1, total[calls] / (blocks * np.bincount(calls, weights[rows])[calls]))

    block = np.repeat(np.arange(blocks), len(rows))
    changed = steps[np.tile(rows, blocks)]
    changed.rows["value"] = np.where(
        changed.is_transfer, _addresses(steps, rows, blocks, is_setup), changed.rows["value"]
    )
    if meets[rows].any():
        numbers = dense(changed.rows["value"][chosen := np.tile(meets[rows], blocks)])
        changed.rows["value"][chosen] = numbers + block[chosen] * (numbers.max() + 1)
    cores = [steps.cores[member]._replace(group=group) for group in range(blocks) for member in members]
    changed = replace(changed, owner=changed.owner - members[0] + block * len(members), cores=cores)
    return resized(changed, np.tile(factors, blocks))


def _addresses(steps: Steps, rows: Indices, blocks: int, is_setup: Indices) -> Indices:
    """Where each new block's copies of `rows` go in GM: evenly along the addresses that their calls really used."""
    calls = np.tile(steps.calls[rows], blocks)
    real, new = Groups(steps.calls, np.zeros(len(steps), np.int64)), Groups(calls, np.zeros(len(calls), np.int64))
    places = new.ordinal * real.counts[calls] / new.counts[new.number]
    sources = real.row(calls, places.astype(np.int64))
    count, step = steps.by_plan(_pieces)[sources].T
    part = np.where(np.tile(is_setup, blocks), 0, places % 1)
    return steps.rows["value"][sources] + (part * count).astype(np.int64) * step


def _pieces(plan: Plan) -> tuple[int, int]:
    """Into how many pieces a transfer can be cut, and how far apart they start."""
    for access in gm_accesses(plan):
        unit = LINE_BYTES if access.length >= 2 * LINE_BYTES else BLOCK_BYTES
        return next((each for each in reversed(access.dims) if each[0] > 1), (access.length // unit, unit))
    return 0, 0

"""From a launch's outcome to its timeline."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.machine import Pipe
from ascemu.isa.plan import CubeWork, MoveWork, Plan, SyncKind, SyncWork, VectorWork
from ascemu.report.model import Where
from ascemu.report.outcome import Outcome
from ascemu.report.profiling import callers_of, locator, programs_by_core
from ascemu.report.tally import path_bytes, split_keys, step_keys
from ascemu.report.timeline import (
    IMPLIED_WAIT,
    ISSUE,
    NO_CAUSE,
    QUEUE_FULL,
    SET_FLAG,
    WAIT_FLAG,
    Column,
    Label,
    Timeline,
    joined,
)
from ascemu.report.words import counted, size

# The slices that a step may give, in the order of time. Every step has an issue and work.
_ISSUE, _STALL, _WAIT, _WORK = range(4)
_KINDS = 4


def make_timeline(outcome: Outcome) -> Timeline | None:
    timing, programs = outcome.timing, outcome.trace.programs
    if timing is None or timing.causes is None or timing.critical_path is None:
        return None
    steps, locate = np.concatenate([each.steps for each in programs]), locator(outcome)
    program = np.repeat(np.arange(len(programs)), [len(each.steps) for each in programs])
    keys, form = np.unique(step_keys(steps), return_inverse=True)
    sites, numbers = (each.tolist() for each in split_keys(keys))
    plans = [outcome.trace.plans[number] for number in numbers]
    labels = [
        label
        for site, plan in zip(sites, plans, strict=True)
        for label in _labels(plan, locate(site), callers_of(outcome, site, locate))
    ]
    ran = programs_by_core(outcome)
    core_of = np.zeros(len(programs), np.int64)
    for core, indices in enumerate(ran.values()):
        core_of[indices] = core

    start, end = _times(outcome, program, np.array([plan.busy_pipe for plan in plans], np.int64)[form])
    is_given = np.ones(start.shape, bool)
    is_given[:, _STALL] = start[:, _STALL] < end[:, _STALL]
    is_given[:, _WAIT] = (steps["after"] != 0) | np.array([_implies_a_wait(plan) for plan in plans], bool)[form]
    step, kind = np.nonzero(is_given)
    pipe = np.array([Pipe[each.pipe] for each in labels], np.int64)[_KINDS * form[step] + kind]
    lane = core_of[program[step]] * len(Pipe) + pipe
    order = np.argsort(lane, kind="stable")
    step, kind = step[order], kind[order]
    starts, ends = _one_at_a_time(lane[order], start[step, kind], end[step, kind])

    # The timing model's nodes are a step's issue and its work. The last entry is for the node -1, which is nobody.
    row_of_node = np.full(2 * len(steps) + 1, NO_CAUSE)
    for parity, which in enumerate((_ISSUE, _WORK)):
        row_of_node[2 * step[kind == which] + parity] = np.flatnonzero(kind == which)
    critical = np.zeros(len(step), bool)
    critical[row_of_node[timing.critical_path]] = True
    label, value = _KINDS * form[step] + kind, steps["value"][step]
    is_flag = np.array([each.name in (SET_FLAG, WAIT_FLAG) for each in labels], bool)[label]
    timeline = Timeline({}, labels, label, value * is_flag, starts, ends, critical, row_of_node[timing.causes[step]])

    sync = np.array([plan.work.kind if isinstance(plan.work, SyncWork) else 0 for plan in plans], np.int64)
    cause = _causes(timeline, program[step], kind, np.where(kind == _WORK, sync[form[step]], 0), value)
    kept = np.flatnonzero((kind != _WAIT) | (starts < ends))
    counts = np.bincount(core_of[program[step[kept]]], minlength=len(ran)).tolist()
    cores = {f"{core_kind.name}{number}": count for (core_kind, number), count in zip(ran, counts, strict=True)}
    return replace(timeline, cause=cause).take(kept, cores)


def _times(outcome: Outcome, program: Column, pipe: Column) -> tuple[Column, Column]:
    """The start and the end of each kind of slice, with a row for each step."""
    assert outcome.timing is not None
    issues, spans = (
        joined([getattr(core, name).ravel() for core in outcome.timing.cores]).reshape(-1, 2)
        for name in ("issues", "spans")
    )
    issued = issues[:, 1]
    # Between handing a step to another pipe and issuing the next, only a full queue holds the scalar unit.
    is_followed = (pipe != Pipe.S) & (program == np.append(program[1:], -1))
    resumed = np.where(is_followed, np.roll(issues[:, 0], -1), issued)
    start = np.column_stack([issues[:, 0], issued, issued, spans[:, 0]])
    end = np.column_stack([issued, resumed, spans[:, 0], spans[:, 1]])
    return start, end


def _one_at_a_time(lane: Column, start: Column, end: Column) -> tuple[Column, Column]:
    """A pipe holds several instructions in flight. Each is shown from when the one before it has ended."""
    lift = lane * (int(end.max(initial=0)) + 1)
    end = np.maximum.accumulate(end + lift)
    start = np.minimum(np.maximum(start + lift, np.concatenate([[0], end])[:-1]), end)
    return start - lift, end - lift


def _causes(timeline: Timeline, program: Column, kind: Column, sync: Column, value: Column) -> Column:
    """What ended each wait: its flag's set, the last signal of its rendezvous, or else the work that it stood behind.

    `timeline.cause` comes with the last of these, for every slice.
    """
    has_own_set = timeline.by_label([each.name == WAIT_FLAG for each in timeline.labels]) > 0
    cause = np.where((kind == _WAIT) | (sync == SyncKind.WAIT), timeline.cause, NO_CAUSE)
    cause[has_own_set] = timeline.flag_causes(program)[has_own_set]
    signals, awaits = np.flatnonzero(sync == SyncKind.SIGNAL), np.flatnonzero(sync == SyncKind.AWAIT)
    signals = signals[np.argsort(timeline.end[signals], kind="stable")]
    last_signal = dict(zip(value[signals].tolist(), signals.tolist(), strict=True))
    cause[awaits] = [last_signal.get(rendezvous, NO_CAUSE) for rendezvous in value[awaits].tolist()]
    pipe = timeline.by_label([Pipe[each.pipe] for each in timeline.labels])
    is_own_work: NDArray[np.bool_] = (pipe[cause] == pipe) & (program[cause] == program)
    return np.where((timeline.start < timeline.end) & ~is_own_work, cause, NO_CAUSE)


def _implies_a_wait(plan: Plan) -> bool:
    return bool(plan.unit_flag) or (isinstance(plan.work, SyncWork) and plan.work.kind is SyncKind.BARRIER_ALL)


def _labels(plan: Plan, where: Where, callers: list[Where]) -> list[Label]:
    """One for each kind of slice."""
    work = _work_label(plan, where, callers)
    other = replace(work, pipe="S", role="wait", path="", bytes=0)
    is_barrier = _implies_a_wait(plan) and not plan.unit_flag
    reason = "for every pipe to drain" if is_barrier else "for a unit flag" if plan.unit_flag else "by auto-sync"
    return [
        replace(other, name=ISSUE, role="work", detail=work.name),
        replace(other, name=QUEUE_FULL, detail=f"no room for {work.name} in the queue of {work.pipe}"),
        replace(other, name=IMPLIED_WAIT, pipe=work.pipe, detail=f"before {work.name}, {reason}"),
        work,
    ]


def _work_label(plan: Plan, where: Where, callers: list[Where]) -> Label:
    work, name, role, path, moved = plan.work, plan.form.instruction.mnemonic, "work", "", path_bytes(plan)
    if isinstance(work, SyncWork):
        role = "set" if work.kind in (SyncKind.SET, SyncKind.SIGNAL) else "wait"
        detail = plan.form.instruction.name
        if work.mutex is not None:
            detail = f"mutex {work.mutex}"
        elif work.kind in (SyncKind.SET, SyncKind.WAIT):
            name = SET_FLAG if work.kind is SyncKind.SET else WAIT_FLAG
            detail = path = f"{work.source.name}->{work.target.name}"
    elif isinstance(work, MoveWork):
        path = next(iter(moved), "")
        detail = f"{path or work.style}, {counted(work.bursts, 'burst')} of {size(work.burst_bytes)}"
    elif isinstance(work, VectorWork):
        detail = f"{counted(work.repeats, 'repeat')}, {work.bits}-bit"
    elif isinstance(work, CubeWork):
        detail = f"m={work.m} n={work.n} k={work.k}, {work.dtype.name}"
    else:
        detail = work.cost_class
    return Label(name, plan.busy_pipe.name, role, detail, path, moved.total(), where, callers)

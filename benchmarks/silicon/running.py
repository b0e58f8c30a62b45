"""Running a case, and reading from its timing what the measurement measured."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from statistics import fmean
from typing import Any

import numpy as np

import ascemu
from ascemu.chips import Chip
from ascemu.errors import InputError
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.plan import MoveWork, Plan, SyncKind, SyncWork
from ascemu.isa.trace import Trace
from ascemu.report import Report
from ascemu.report.report import outcome_of
from ascemu.runtime.device import Limits
from ascemu.runtime.l2 import SharedL2
from ascemu.timing import L2Contents
from ascemu.timing.costs import LaunchCost, launch_cost
from ascemu.timing.layout import TICKS
from ascemu.timing.simulation import run_model
from benchmarks.silicon.cases import Case
from benchmarks.silicon.kernels.common import Launched
from benchmarks.silicon.kernels.vector import flagged_add

_PROFILER_NAMES = {Pipe.S: "scalar", Pipe.V: "vec", Pipe.M: "mac", Pipe.FIX: "fixpipe"}
_OUTSIDE_THE_MODEL = {"stream": "launch.stream_gap_ns", "first": "launch.first_ns"}
_KEEP_TRACES = Limits(timeline=Limits().instructions)  # a report lets go of its trace with its timeline


@dataclass(frozen=True)
class Prediction:
    us: float
    pipes_us: dict[str, float]
    scale: float  # above 1 if it was scaled from a shorter run


@dataclass(frozen=True)
class Recording:
    """A case's trace, which can be timed on any figures without running the kernel again."""

    case: Case
    trace: Trace
    scale: float
    l2: L2Contents | None = None  # what the kernel before has left

    def predict(self, chip: Chip) -> Prediction:
        chip, warm = self.case.at_its_clock(chip), self.case.l2 == "warm"
        cost = launch_cost(chip, self.trace, cold=not warm)
        timing = run_model(self.trace, chip, cost, warm, copy.deepcopy(self.l2))
        cycles = (timing.cycles - timing.launch_cycles) * self.scale
        if self.case.method == "core":
            cycles += cost.code / TICKS
        elif self.case.method != "region":
            cycles += timing.launch_cycles
        outside_us = chip[_OUTSIDE_THE_MODEL[self.case.method]] / 1000 if self.case.method in _OUTSIDE_THE_MODEL else 0
        busy: dict[str, list[float]] = {}
        for program, core in zip(self.trace.programs, timing.cores, strict=True):
            for name, busy_cycles in zip(_pipe_names(program.core_id.kind.name), core.busy, strict=True):
                busy.setdefault(name, []).append(busy_cycles)
        pipes_us = {name: fmean(times) * self.scale / chip.clock_mhz for name, times in busy.items()}
        return Prediction(cycles / chip.clock_mhz + outside_us, pipes_us, self.scale)

    def shortened(self, effort: int) -> Recording:
        """The first part of every program, so that timing it takes about as long as `effort` plain steps."""
        plans, programs = self.trace.plans, self.trace.programs
        efforts = np.array([_effort(plan) for plan in plans])
        share = effort / max(1, sum(int(efforts[each.steps["plan"]].sum()) for each in programs if len(each.steps)))
        if share >= 1:
            return self
        programs = [replace(each, steps=each.steps[: int(len(each.steps) * share) + 1]) for each in programs]
        signals = np.array([isinstance(plan.work, SyncWork) and plan.work.kind is SyncKind.SIGNAL for plan in plans])
        numbers = np.concatenate([each.steps["value"][signals[each.steps["plan"]]] for each in programs])
        needed = np.bincount(numbers, minlength=len(self.trace.rendezvous)).tolist()  # no core awaits what was cut off
        return replace(self, trace=replace(self.trace, programs=programs, rendezvous=needed), scale=self.scale / share)


@cache
def _pipe_names(kind: str) -> list[str]:
    return [f"{kind}_{_PROFILER_NAMES.get(pipe, pipe.name)}".lower() for pipe in Pipe]


def _effort(plan: Plan) -> int:
    work = plan.work
    if isinstance(work, MoveWork) and Space.GM in (work.source, work.target):
        return 1 + work.bursts * ceil(work.burst_bytes / 512) // 2
    return 200 if isinstance(work, SyncWork) and work.kind is SyncKind.AWAIT else 1


def record(case: Case) -> Recording:
    """Launch a case without values. Several of the measured kernels race on purpose, so checks are off too."""
    try:
        with _device(case.chip):
            launched = case.launcher(**case.parameters)
    except (ascemu.KernelError, TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"the case {case.id} cannot run as {case.kernel}: {error}") from error
    report, scale = launched if isinstance(launched, Launched) else (launched, 1)
    outcome = outcome_of(report) if isinstance(report, Report) else None
    if outcome is None:
        raise InputError(f"the case {case.id}: {case.kernel} must return the report of its launch")
    if case.l2 != "flushed":
        return Recording(case, outcome.trace, scale)
    trace, contents = _flushed(case.chip).place(outcome.trace, [], case.chip)
    return Recording(case, trace, scale, contents)


def _device(chip: Chip) -> Any:
    return ascemu.Device(chip, values=False, checks=False, assume_value=1, limits=_KEEP_TRACES)


@cache
def _flushed(chip: Chip) -> SharedL2:
    """L2 after an add whose arrays more than fill it."""
    tile = 16384
    with _device(chip):
        rows = chip.l2_bytes // (4 * tile) + chip.vector_cores
        report = flagged_add(rows, tile, chip.vector_cores, tile, [[0, 2 * tile, 4 * tile]], False, False).report
    outcome, shared = outcome_of(report), SharedL2()
    assert outcome is not None
    trace, contents = shared.place(outcome.trace, [], chip)
    run_model(trace, chip, LaunchCost(), False, contents)
    return shared

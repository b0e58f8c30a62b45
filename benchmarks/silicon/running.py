"""Running a case, and reading from its timing what the measurement measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean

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
from ascemu.timing import Timing, simulate
from benchmarks.silicon.cases import Case
from benchmarks.silicon.kernels.common import Launched

_PROFILER_NAMES = {Pipe.S: "scalar", Pipe.V: "vec", Pipe.M: "mac", Pipe.FIX: "fixpipe"}
_KEEP_TRACES = Limits(timeline=Limits().instructions)  # a report lets go of its trace with its timeline


@dataclass(frozen=True)
class Prediction:
    us: float
    pipes_us: dict[str, float]
    scale: float  # above 1 if it was scaled from a shorter run


@dataclass(frozen=True)
class Recording:
    """A case's trace, which can be timed again on another chip without running the kernel."""

    case: Case
    trace: Trace
    scale: float

    def predict(self, chip: Chip) -> Prediction:
        chip = self.case.at_its_clock(chip)
        return self.read(simulate(self.trace, chip, l2=self.case.l2), chip)

    def read(self, timing: Timing, chip: Chip) -> Prediction:
        running = (timing.cycles - timing.launch_cycles) * self.scale
        us = (running + (0 if self.case.method == "region" else timing.launch_cycles)) / chip.clock_mhz
        us += chip["launch.stream_gap_ns"] / 1000 if self.case.method == "stream" else 0
        busy: dict[str, list[float]] = {}
        for program, core in zip(self.trace.programs, timing.cores, strict=True):
            for pipe in Pipe:
                name = f"{program.core_id.kind.name}_{_PROFILER_NAMES.get(pipe, pipe.name)}".lower()
                busy.setdefault(name, []).append(core.busy[pipe] * self.scale / chip.clock_mhz)
        return Prediction(us, {name: fmean(times) for name, times in busy.items()}, self.scale)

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


def _effort(plan: Plan) -> int:
    work = plan.work
    if isinstance(work, MoveWork) and Space.GM in (work.source, work.target):
        return 1 + work.bursts * ceil(work.burst_bytes / 512) // 4
    return 200 if isinstance(work, SyncWork) and work.kind is SyncKind.AWAIT else 1


def run(case: Case, chip: Chip | None = None) -> tuple[Recording, Prediction]:
    """Launch a case without values. Several of the measured kernels race on purpose, so checks are off too."""
    chip = case.at_its_clock(chip or case.chip)
    try:
        with ascemu.Device(chip, values=False, checks=False, l2=case.l2, assume_value=1, limits=_KEEP_TRACES):
            launched = case.launcher(**case.parameters)
    except (ascemu.KernelError, TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"the case {case.id} cannot run as {case.kernel}: {error}") from error
    report, scale = launched if isinstance(launched, Launched) else (launched, 1)
    outcome = outcome_of(report) if isinstance(report, Report) else None
    if outcome is None or outcome.timing is None:
        raise InputError(f"the case {case.id}: {case.kernel} must return the report of its launch")
    recording = Recording(case, outcome.trace, scale)
    return recording, recording.read(outcome.timing, chip)

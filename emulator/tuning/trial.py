"""Running one candidate on one shape."""

from __future__ import annotations

import traceback
from dataclasses import dataclass, field, replace
from typing import Any

from ascemu.errors import Diagnostic, InputError, KernelError
from ascemu.report import Report
from ascemu.report.model import ratio
from ascemu.runtime.device import Device, collect_reports
from ascemu.tuning.targets import Shape, Target

OK, WRONG, REFUSED, ERROR, CRASHED = "ok", "wrong", "refused", "error", "crashed"
_KEPT_SLICES = 10_000


@dataclass(frozen=True)
class Job:
    """What all the trials of a sweep share."""

    target: Target
    device: Device
    files: list[str]  # those that the target has just been loaded from, if any


@dataclass(frozen=True)
class Trial:
    """A `quick` one is for a search: it needs only the time."""

    shape: Shape | None
    params: dict[str, Any]
    quick: bool = False


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """`status` is "ok", a diagnostic's code, "wrong", "refused", "error" or "crashed". Times add over launches."""

    status: str
    reason: str | None = None
    cycles: int | None = None
    duration_us: float | None = None
    launches: int | None = None
    bottleneck: str | None = None
    gm_bytes: int | None = None
    gm_gb_per_s: float | None = None
    buffer_use: dict[str, float] = field(default_factory=dict)
    correct: bool | None = None  # None if the values were not compared with anything
    verified: bool = False  # whether it ran in full, and not only for its time
    diagnostics: list[Diagnostic] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list, repr=False, compare=False)


def measure(job: Job, trial: Trial) -> Measurement:
    if trial.quick:
        quick = _attempt(job.target, job.device.replace(values=False, checks=False, timeline=False), trial)
        # It may have failed only for want of values: by reading one, or by checking its own result.
        if quick.status not in ("not-modelled", WRONG, ERROR) or not job.device.values:
            return replace(quick, reports=[])
    return replace(_attempt(job.target, job.device, trial), verified=True)


def _attempt(target: Target, device: Device, trial: Trial) -> Measurement:
    try:
        with device, collect_reports() as reports:
            correct = target.run(trial.shape, trial.params)
    except KernelError as error:
        first = error.diagnostics[0]
        return Measurement(status=first.code, reason=first.message.partition("\n")[0], diagnostics=error.diagnostics)
    except AssertionError as error:
        if reports:
            return Measurement(status=WRONG, reason=_brief(error) or _described(error), correct=False)
        return Measurement(status=REFUSED, reason=_described(error))
    except InputError as error:
        return Measurement(status=REFUSED, reason=str(error))
    except (Exception, SystemExit) as error:
        return Measurement(status=ERROR, reason=_described(error))
    if not reports or any(report.cycles is None for report in reports):
        return Measurement(status=REFUSED, reason="it launched no kernel with timing on, so it has no time")
    duration = sum(report.duration_us or 0 for report in reports)
    slowest, moved = longest(reports), sum(report.profile.gm_bytes for report in reports)
    use: dict[str, float] = {}
    for report in reports:
        for name, memory in report.profile.memories.items():
            use[name] = max(use.get(name, 0), memory.utilisation)
    return Measurement(
        status=OK,
        cycles=sum(report.cycles or 0 for report in reports),
        duration_us=duration,
        bottleneck=slowest.bottleneck.resource if slowest.bottleneck else None,
        launches=len(reports),
        gm_bytes=moved,
        gm_gb_per_s=ratio(moved / 1000, duration),
        buffer_use=use,
        correct=correct,
        diagnostics=[each for report in reports for each in report.diagnostics],
        reports=[report.abridged(_KEPT_SLICES) for report in reports],
    )


def longest(reports: list[Report]) -> Report:
    return max(reports, key=lambda report: report.cycles or 0)


def _brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:400]


def _described(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}: {_brief(error) or frame.line}"

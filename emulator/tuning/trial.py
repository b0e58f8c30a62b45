"""Running one candidate on one case."""

from __future__ import annotations

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.errors import CompileError, InputError, KernelError, OverwriteError
from ascemu.report import Report
from ascemu.report.model import ratio
from ascemu.runtime.device import Device, collect_reports
from ascemu.runtime.l2 import keep_l2
from ascemu.runtime.skipped import watch_skipped_writes
from ascemu.tuning.results import ERROR, OK, REFUSED, WRONG, Measurement, Shape, WrongResult
from ascemu.tuning.targets import Target

_KEPT_SLICES = 10_000


@dataclass(frozen=True)
class Job:
    """What all the trials of a sweep share. A worker is sent it once.

    `objects` are the grids' values that are no plain data, such as an enum's members. They travel with the targets,
    so that they stay the very objects that the targets' code knows, and a trial names them by a `Reference`.
    """

    targets: list[Target]
    devices: list[Device]
    objects: list[Any]


@dataclass(frozen=True)
class Reference:
    index: int


@dataclass(frozen=True)
class Trial:
    """`target` and `device` are indices into the job's. A `quick` trial is for a search: it needs only the time."""

    target: int
    device: int
    shape: Shape | None
    dtype: Any
    params: dict[str, Any]
    quick: bool = False


def measure(job: Job, trial: Trial) -> Measurement:
    target, device = job.targets[trial.target], job.devices[trial.device]
    params = {name: job.objects[v.index] if isinstance(v, Reference) else v for name, v in trial.params.items()}
    trial = replace(trial, params=params)
    if trial.quick:
        lean = device.replace(values=False, checks=False, timeline=False)
        with watch_skipped_writes() as skipped:
            quick = _attempt(target, lean.replace(source_lines=False), trial)
            if quick.diagnostics:  # these need their lines
                quick = _attempt(target, lean, trial)
        # It may have failed only for want of values: by reading one, or by checking its own result. And where a
        # launch left an array unwritten, the host code may have gone by the old contents for the next one.
        misled = bool(skipped) and quick.launches != 1
        if not device.values or not (misled or quick.status in ("not-modelled", WRONG, ERROR)):
            return replace(quick, reports=[])
    full = _attempt(target, device, trial)
    return replace(full, verified=True, reports=[report.abridged(_KEPT_SLICES) for report in full.reports])


def _attempt(target: Target, device: Device, trial: Trial) -> Measurement:
    try:
        with device, keep_l2(afresh=True), collect_reports() as reports:
            returned = target.run(trial.shape, trial.dtype, trial.params)
            correct = verdict(returned) if device.values else None
    except KernelError as error:
        first = error.diagnostics[0]
        return Measurement(status=first.code, reason=first.message.partition("\n")[0], diagnostics=error.diagnostics)
    except AssertionError as error:
        if reports:
            return Measurement(status=WRONG, reason=_brief(error) or _described(error), correct=False)
        return Measurement(status=REFUSED, reason=_described(error))
    except OverwriteError:
        raise  # the command's fault, not the candidate's
    except CompileError as error:  # an error is never stored, and which headers the build read is unknown
        return Measurement(status=ERROR, reason=_brief(error))
    except InputError as error:
        return Measurement(status=REFUSED, reason=str(error))
    except (Exception, SystemExit) as error:
        return Measurement(status=ERROR, reason=_described(error))
    if not reports or any(report.cycles is None for report in reports):
        return Measurement(status=REFUSED, reason="it launched no kernel with timing on, so it has no time")
    return _summed(reports, correct)


def _summed(reports: list[Report], correct: bool | None) -> Measurement:
    duration = sum(report.duration_us or 0 for report in reports)
    longest = max(reports, key=lambda report: report.duration_us or 0)
    moved = sum(report.profile.gm_bytes for report in reports)
    use: dict[str, float] = {}
    for report in reports:
        for name, memory in report.profile.memories.items():
            use[name] = max(use.get(name, 0), memory.utilisation)
    return Measurement(
        status=OK,
        cycles=sum(report.cycles or 0 for report in reports),
        duration_us=duration,
        bottleneck=longest.bottleneck.resource if longest.bottleneck else None,
        launches=len(reports),
        gm_bytes=moved,
        gm_gb_per_s=ratio(moved / 1000, duration),
        buffer_use=use,
        correct=correct,
        diagnostics=[diagnostic for report in reports for diagnostic in report.diagnostics],
        reports=reports,
    )


def verdict(returned: Any) -> bool | None:
    """True if what a target returned says that it is right, None if it says nothing. Otherwise raises WrongResult."""
    if isinstance(returned, ops.Result):
        return verdict(returned.comparisons)
    if isinstance(returned, ops.Comparison):
        if returned.passed is not None and not returned.passed:
            raise WrongResult("; first at ".join(line.strip() for line in str(returned).split("\n")[:2]))
        return True if returned.passed else None
    if isinstance(returned, list | tuple | Mapping):
        verdicts = [verdict(member) for member in (returned.values() if isinstance(returned, Mapping) else returned)]
        return True if True in verdicts else None
    if not isinstance(returned, bool) and "bool" not in str(getattr(returned, "dtype", "")).lower():
        return None
    matches = np.asarray(returned, bool)
    if wrong := matches.size - np.count_nonzero(matches):
        where = f" for {wrong:,} of {matches.size:,} elements" if matches.size > 1 else ""
        raise WrongResult(f"the function returned False{where}")
    return True if matches.size else None


def _brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:400]


def _described(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}: {_brief(error) or frame.line}"

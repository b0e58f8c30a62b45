"""Plans that do more or less of the same work."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.plan import Access, CubeWork, MoveWork, Plan, ScalarWork, VectorWork
from ascemu.report.advice.steps import Indices, Steps, gm_accesses
from ascemu.timing.layout import LINE_BYTES

LARGE_TILE = 32 << 10  # in bytes; a larger one gains next to nothing
_STEPS_AN_OCTAVE = 64  # factors are rounded so that they make few plans
_MOST_DIMS = 3


def resized(steps: Steps, factors: NDArray[np.float64], strides: Indices | None = None) -> Steps:
    """Each row's work times its factor. `strides` say how far apart in GM the copies lay that a row now stands for."""
    factors = np.exp2(np.round(np.log2(factors) * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE)
    chosen = (factors != 1) & (steps.amounts > 0)
    apart = np.full(len(steps), -1) if strides is None else np.where(steps.is_transfer, strides, -1)
    steps = steps.with_plans(chosen, _scaled, factors[chosen], apart[chosen])
    counted = steps.by_plan(lambda plan: isinstance(plan.work, ScalarWork) and plan.work.cost_class == "cycles")
    steps.rows["value"][counted] = steps.rows["value"][counted] * np.minimum(1, factors[counted])
    return steps


def _times(count: int, factor: float, unit: int = 1) -> int:
    return max(1, round(count * factor / unit)) * unit


def _scaled(plan: Plan, factor: float, stride: int) -> Plan:
    work = plan.work
    if isinstance(work, VectorWork):
        return replace(plan, work=replace(work, repeats=_times(work.repeats, factor)))
    if isinstance(work, CubeWork):
        return replace(plan, work=replace(work, k=_times(work.k, factor)))
    assert isinstance(work, MoveWork)
    if work.bursts > 1:
        work = replace(work, bursts=_times(work.bursts, factor))
    else:
        work = replace(work, burst_bytes=_times(work.burst_bytes, factor))
    return replace(plan, work=work, accesses=tuple(_scaled_access(each, factor, stride) for each in gm_accesses(plan)))


def _scaled_access(access: Access, factor: float, stride: int) -> Access:
    *inner, (count, step) = [each for each in access.dims if each[0] > 1] or [(1, access.length)]
    if stride >= 0 and stride != count * step and len(inner) + (count > 1) < _MOST_DIMS:
        return replace(access, dims=(*inner, *[(count, step)] * (count > 1), (_times(1, factor), stride)))
    if count > 1:
        return replace(access, dims=(*inner, (_times(count, factor), step)))
    is_in_lines = access.length % LINE_BYTES == 0 and access.length * factor >= LINE_BYTES
    unit = LINE_BYTES if is_in_lines else BLOCK_BYTES if access.length % BLOCK_BYTES == 0 else 1
    return replace(access, length=_times(access.length, factor, unit), dims=())

"""Which core and source line last wrote an element of an output, from the launches' traces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ascemu.isa import record
from ascemu.isa.machine import Space
from ascemu.isa.plan import Access
from ascemu.ops.checking import Comparison

if TYPE_CHECKING:
    from ascemu.report import Report
    from ascemu.report.outcome import Outcome


def with_writers(comparison: Comparison, output: np.ndarray, reports: Sequence[Report]) -> Comparison:
    """`comparison` with the origin of each wrong element that it lists, as far as the reports can tell."""
    if not comparison.first:
        return comparison
    from ascemu.report.report import outcome_of

    outcomes = [outcome_of(report) for report in reports]
    hosts = [output.ctypes.data + int(np.dot(each.index, output.strides)) for each in comparison.first]
    origins = _origins(outcomes, hosts, output.itemsize)
    first = (replace(each, origin=origin) for each, origin in zip(comparison.first, origins, strict=True))
    return replace(comparison, first=tuple(first))


def _origins(outcomes: list[Outcome | None], hosts: list[int], size: int) -> list[str | None]:
    origins: list[str | None] = [None] * len(hosts)
    written = [False] * len(hosts)
    for number, outcome in reversed(list(enumerate(outcomes, 1))):
        if outcome is None:  # a long launch has let its trace go, and may have written any of the rest
            return [origin if known else None for origin, known in zip(origins, written, strict=True)]
        for index, host in enumerate(hosts):
            if not written[index] and (address := _gm_address(outcome, host)) is not None:
                writers = _last_writers(outcome, address, size)
                launch = f" in launch {number}" if len(outcomes) > 1 else ""
                origins[index] = f"last written by {writers}{launch}" if writers else "never written"
                written[index] = bool(writers)
    return origins


def _gm_address(outcome: Outcome, host: int) -> int | None:
    for (start, size), base in zip(outcome.trace.arrays, outcome.trace.hosts, strict=True):
        if base is not None and base <= host < base + size:
            return start + host - base
    return None


def _last_writers(outcome: Outcome, address: int, size: int) -> str:
    """Cores have no order among them, so if several wrote it, as atomic adds do, they are counted."""
    writes = {
        number: found
        for number, plan in enumerate(outcome.trace.plans)
        if (
            found := [
                a for a in plan.accesses if a.mode != record.READ and plan.form.operands[a.operand].space is Space.GM
            ]
        )
    }
    writers = []
    for program in outcome.trace.programs:
        steps = program.steps[np.isin(program.steps["plan"], list(writes))]
        hit = np.zeros(len(steps), bool)
        for number in np.unique(steps["plan"]):
            own = steps["plan"] == number
            for access in writes[number]:
                hit[own] |= _touches(access.merged(), address - steps["value"][own], size)
        if hit.any():
            file, line = outcome.resolve(int(steps["site"][hit][-1]))
            writers.append(f"{program.core_id} at {Path(file).name}:{line}")
    return f"{writers[-1]} and {len(writers) - 1} more" if len(writers) > 1 else "".join(writers)


def _touches(access: Access, offsets: NDArray[np.int64], size: int) -> NDArray[np.bool_]:
    """For each offset from the operand, whether the access has one of the `size` bytes there."""
    low, high = access.extent
    touched = (offsets < high) & (offsets + size > low)
    if access.dims and touched.any():
        starts = np.array([access.offset])
        for count, stride in access.dims:
            starts = np.add.outer(np.arange(count) * stride, starts).ravel()
        starts.sort()
        near = offsets[touched]
        touched[touched.copy()] = starts[np.searchsorted(starts, near + size) - 1] + access.length > near
    return touched

"""A limit on a kernel's cycles, for a test suite."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ascemu.errors import InputError
from ascemu.runtime.device import collect_every_threads_reports, collect_reports

if TYPE_CHECKING:
    from ascemu.report import Report

_LAUNCHES_NAMED = 5


@contextlib.contextmanager
def cycle_budget(cycles: float, *, every_thread: bool = False) -> Iterator[list[Report]]:
    """Fail with an AssertionError unless the launches inside take at most `cycles` in all. Yields their reports."""
    __tracebackhide__ = True
    if isinstance(cycles, bool) or not isinstance(cycles, numbers.Real) or not cycles > 0:
        raise InputError(f"a cycle budget must be a number above 0, not {cycles!r}")
    with collect_every_threads_reports() if every_thread else collect_reports() as reports:
        yield reports
    if not reports:
        raise AssertionError("the cycle budget covers no launch; launch the kernel inside it")
    if any(report.cycles is None for report in reports):
        raise AssertionError("a launch inside the cycle budget had timing off; use Device(timing=True)")
    spent = sum(report.cycles or 0 for report in reports)
    if spent > cycles:
        excess = f"{spent:,} cycles is {spent / cycles - 1:.1%} over the budget of {cycles:,}"
        raise AssertionError("\n".join([excess, *costliest(reports)]))


def costliest(reports: Sequence[Report]) -> Iterator[str]:
    """A line for each of the longest launches, to say where the time went."""
    for report in sorted(reports, key=lambda report: -(report.cycles or 0))[:_LAUNCHES_NAMED]:
        overhead = f"{report.profile.launch_cycles:,} of them launch overhead"
        why = f" {report.bottleneck.sentence}" if report.bottleneck else ""
        yield f"  {report.kernel} on {report.chip}: {report.cycles:,} cycles, {overhead}.{why}"

"""Many launches as data: their totals, their sums by operator, and what a summary says of them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ascemu.report import summary
from ascemu.report.data import ReportData
from ascemu.report.model import ratio
from ascemu.report.view import Cell, Meter, Paragraph, Styled, Table
from ascemu.report.words import UNKNOWN, figure, percent, size, whole


@dataclass(frozen=True)
class OperatorTotal:
    """The sums over one operator's launches. A kernel that no operator launched counts as one of its own."""

    name: str
    calls: int
    launches: int
    cycles: int | None
    duration_us: float | None
    gm_bytes: int
    l2_hit_rate: float | None
    bottleneck: str | None  # the resource that bounds most of its time


def total_cycles(reports: Sequence[ReportData]) -> int | None:
    """None if there is no launch, or one had timing off."""
    is_timed = reports and all(report.cycles is not None for report in reports)
    return sum(report.cycles or 0 for report in reports) if is_timed else None


def total_us(reports: Sequence[ReportData]) -> float | None:
    return None if total_cycles(reports) is None else sum(report.duration_us or 0 for report in reports)


def operator_of(report: ReportData) -> str:
    return report.call.name if report.call else report.kernel


def by_operator(reports: Sequence[ReportData]) -> list[OperatorTotal]:
    """The costliest first."""
    groups: dict[str, list[ReportData]] = {}
    for report in reports:
        groups.setdefault(operator_of(report), []).append(report)
    return sorted((_total(name, group) for name, group in groups.items()), key=lambda each: -(each.duration_us or 0))


def _total(name: str, reports: Sequence[ReportData]) -> OperatorTotal:
    bound, hits, misses = Counter[str](), 0, 0
    for report in reports:
        if report.bottleneck:
            bound[report.bottleneck.resource] += report.cycles or 0
        if l2 := report.profile.l2:
            hits, misses = hits + l2.read_hit_bytes, misses + l2.read_miss_bytes
    return OperatorTotal(
        name=name,
        calls=sum(map(_starts_a_call, reports)),
        launches=len(reports),
        cycles=total_cycles(reports),
        duration_us=total_us(reports),
        gm_bytes=sum(report.profile.gm_bytes for report in reports),
        l2_hit_rate=ratio(hits, hits + misses),
        bottleneck=max(bound, key=bound.__getitem__, default=None),
    )


def alike(reports: Sequence[ReportData]) -> list[list[int]]:
    """The indices of launches of one kernel with the same shapes, tiling and warnings, the costliest group first."""
    groups: dict[str, list[int]] = {}
    for index, each in enumerate(reports):
        key = (each.kernel, each.chip, each.blocks, each.settings, each.call, each.arguments, each.diagnostics)
        groups.setdefault(repr((key, each.verdict)), []).append(index)
    return sorted(groups.values(), key=lambda group: -sum(reports[index].duration_us or 0 for index in group))


def start_times(reports: Sequence[ReportData]) -> list[float]:
    """In µs, with each launch straight after the one before. The last entry is the end."""
    return list(itertools.accumulate((report.duration_us or 0 for report in reports), initial=0.0))


def title(reports: Sequence[ReportData]) -> str:
    count = f"{len(reports):,} {'launch' if len(reports) == 1 else 'launches'}"
    return f"{count} on {' and '.join(dict.fromkeys(report.chip for report in reports))}" if reports else count


def headline(reports: Sequence[ReportData]) -> Paragraph:
    facts = dict.fromkeys(fact for report in reports for fact in summary.settings(report))
    lines: list[summary.Pieces] = [[Styled(title(reports), "title"), Styled(f"  {', '.join(facts)}", "dim")]]
    if (duration := total_us(reports)) is not None:
        overhead = sum((report.profile.launch_cycles or 0) / report.clock_mhz for report in reports)
        note = f"  back to back, with {percent(ratio(overhead, duration))} launch overhead and no time on the host"
        time = f"{whole(total_cycles(reports))} cycles, {figure(duration)} µs"
        lines.append([Styled(time, "strong"), Styled(note, "dim")])
        lines += [[each] for each in dict.fromkeys(map(summary.accuracy, reports))]
        if sum(map(_starts_a_call, reports)) > 1 and all(report.settings.get("l2") == "cold" for report in reports):
            lines.append([Styled('Each call found L2 empty; with l2="carry" it keeps the results before.', "dim")])
    return Paragraph(lines)


def _starts_a_call(report: ReportData) -> bool:
    return report.call is None or report.call.launch == 0


def operators(reports: Sequence[ReportData]) -> Table:
    duration = total_us(reports)
    rows: list[list[Cell]] = [
        [
            each.name,
            *map(whole, (each.calls, each.launches, each.cycles)),
            figure(each.duration_us),
            Meter(ratio(each.duration_us, duration)),
            size(each.gm_bytes),
            percent(each.l2_hit_rate),
            each.bottleneck or UNKNOWN,
        ]
        for each in by_operator(reports)
    ]
    headers = ["operator", "calls", "launches", "cycles", "µs", "of the time", "GM traffic", "L2 hits", "bound by"]
    return Table("By operator", headers, "lrrrrlrrl", rows)

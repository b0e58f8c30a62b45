"""The kernel's source, with each line's figures and its links to whatever else names it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from ascemu.report.data import ReportData
from ascemu.report.html.markup import Scope, cell
from ascemu.report.html.page import render
from ascemu.report.model import Line, Where, ratio, share
from ascemu.report.profiling import places_named
from ascemu.report.view import Meter, Styled
from ascemu.report.words import percent, whole

# Each column of cycles, and the field of Line that it shows.
_CYCLE_COLUMNS = {
    "busy": "busy",
    "waiting": "waiting",
    "queue full": "stalled",
    "issue": "issue",
    "bank conflicts": "bank_conflict",
    "alignment": "alignment",
    "short bursts": "short_bursts",
    "contention": "contention",
}


@dataclass
class _Row:
    """`lines` are what it issued itself. `inside` sums what the helpers that it called did."""

    where: Where
    lines: list[Line] = field(default_factory=list)
    inside: Counter[str] = field(default_factory=Counter)
    callers: Counter[Where] = field(default_factory=Counter)  # with the cycles on the critical path through each
    findings: list[Styled] = field(default_factory=list)

    @property
    def critical(self) -> int:
        return sum(line.critical or 0 for line in self.lines)


def source_table(report: ReportData, scope: Scope) -> Markup:
    """Every place that the report names has a row, so that no link is dead."""
    rows, lines = _rows(report), report.profile.lines
    if not rows:
        return Markup()
    columns = [name for name in _CYCLE_COLUMNS if name in ("busy", "waiting") or _cycles(lines, name)]
    has_helpers = any(row.inside["critical"] for row in rows)
    headers = ["critical path", *(["in helpers"] if has_helpers else []), "instructions", *columns, "L2 hits"]
    shown = [
        {
            "where": row.where,
            "id": scope.id(row.where),
            "critical": min(share(row.critical, report.cycles), 1),
            "figures": list(_figures(row, columns, has_helpers, report.cycles)) if lines else [],
            "has_slices": bool(report.timeline and (row.lines or row.inside)),
            "instructions": "; ".join(f"{each.pipe}: {', '.join(each.instructions)}" for each in row.lines),
            "findings": [cell(each, scope) for each in row.findings],
            "callers": [_caller(where, cycles, report.cycles, scope) for where, cycles in row.callers.most_common()],
            "repeats_callers": _repeats_callers(rows, index),
        }
        for index, row in enumerate(rows)
    ]
    return render("source.html", headers=headers if lines else [], rows=shown, scope=scope.id(""))


def _rows(report: ReportData) -> list[_Row]:
    profile = report.profile
    places = places_named(profile, report.diagnostics)
    places += [where for each in report.advice for where in (each.where, *each.also, *each.callers)]
    for excerpt in profile.source:
        places += [Where(excerpt.file, *numbered) for numbered in enumerate(excerpt.lines, excerpt.first_line)]
    rows = {(where.file, where.line): _Row(where) for where in places}  # the last wins, which has the indentation

    def row_of(where: Where) -> _Row:
        return rows[where.file, where.line]

    for line in profile.lines:
        row_of(line.where).lines.append(line)
        for call in line.calls:
            stack = [line.where, *call.callers]
            for inner, outer in dict.fromkeys(zip(stack, call.callers, strict=False)):
                row_of(inner).callers[outer] += call.critical or 0
            for caller in set(call.callers):
                row_of(caller).inside.update(critical=call.critical or 0, count=call.count)
    for number, advice in enumerate(report.advice, 1):
        for where in (advice.where, *advice.also):
            row_of(where).findings.append(Styled(advice.code, "warning", f"advice-{number}"))
    for number, found in enumerate(report.diagnostics, 1):
        for spot in dict.fromkeys((each.file, each.line) for each in found.locations):
            rows[spot].findings.append(Styled(found.code, "bad", f"diagnostic-{number}"))
    return [rows[spot] for spot in sorted(rows)]


def _repeats_callers(rows: Sequence[_Row], index: int) -> bool:
    """Whether the line adds nothing to the callers that are shown above it."""
    row = rows[index]
    above = next((rows[each] for each in reversed(range(index)) if rows[each].callers), None)
    return bool(above and above.callers.keys() == row.callers.keys() and not row.findings and not row.callers.total())


def _figures(row: _Row, columns: Sequence[str], has_helpers: bool, launch_cycles: int | None) -> Iterator[str]:
    hits, misses = sum(line.l2_hit_bytes for line in row.lines), sum(line.l2_miss_bytes for line in row.lines)
    yield cell(Meter(share(row.critical, launch_cycles))) if row.critical else ""
    if has_helpers:
        yield percent(ratio(row.inside["critical"], launch_cycles)) if row.inside["critical"] else ""
    yield whole(sum(line.count for line in row.lines)) if row.lines else ""
    yield from (whole(cycles) if (cycles := _cycles(row.lines, name)) else "" for name in columns)
    yield percent(ratio(hits, hits + misses)) if hits + misses else ""


def _caller(where: Where, critical: int, launch_cycles: int | None, scope: Scope) -> Markup:
    link = cell(Styled(str(where), "plain", where), scope)
    return link + f" ({percent(ratio(critical, launch_cycles))})" if critical else link


def _cycles(lines: Sequence[Line], column: str) -> int:
    return sum(getattr(line, _CYCLE_COLUMNS[column]) for line in lines)

"""The page of one launch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ascemu.report import summary
from ascemu.report.data import ReportData
from ascemu.report.html import charts
from ascemu.report.html.markup import block, card, cell, tag
from ascemu.report.html.page import fragment, page, render
from ascemu.report.model import Line, ratio, share
from ascemu.report.view import Meter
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


def launch_page(report: ReportData) -> str:
    return page(
        f"{report.kernel} on {report.chip}",
        block(summary.headline(report)),
        card("Timeline", charts.timeline(report)),
        *map(block, summary.findings(report)),
        tag("div.columns", *map(block, summary.figures(report))),
        tag("div.columns", charts.roofline({report.kernel: report}), charts.cores(report.profile)),
        charts.buffer_map(report.profile),
        _source(report),
        "" if report.diagnostics else card("Diagnostics", tag("p.dim", "None.")),
    )


def launch_fragment(report: ReportData) -> str:
    """The tables alone, which need no script and add little to a notebook."""
    return fragment(
        block(summary.headline(report)),
        *map(block, summary.findings(report)),
        tag("div.columns", *map(block, summary.figures(report))),
    )


def _source(report: ReportData) -> Markup:
    profile = report.profile
    by_place: dict[tuple[str, int], list[Line]] = {}
    for line in profile.lines:
        by_place.setdefault((line.where.file, line.where.line), []).append(line)
    texts = {place: lines[0].where.text for place, lines in by_place.items()}
    for excerpt in profile.source:
        texts |= {(excerpt.file, number): text for number, text in enumerate(excerpt.lines, excerpt.first_line)}
    if not texts:
        return Markup()
    columns = [name for name in _CYCLE_COLUMNS if name in ("busy", "waiting") or _cycles(profile.lines, name)]
    rows = [
        _source_row(*place, text, by_place.get(place, []), columns, report.cycles)
        for place, text in sorted(texts.items())
    ]
    table = render("source.html", headers=["critical path", "runs", *columns, "L2 hits"], rows=rows)
    return card("Source, with cycles summed over all cores", table)


@dataclass(frozen=True)
class _SourceRow:
    file: str
    number: int
    text: str
    critical: float  # its share of the critical path
    figures: list[str]
    instructions: str


def _source_row(
    file: str, number: int, text: str, lines: Sequence[Line], columns: Sequence[str], launch_cycles: int | None
) -> _SourceRow:
    critical = min(share(sum(line.critical or 0 for line in lines), launch_cycles), 1)
    hits, misses = sum(line.l2_hit_bytes for line in lines), sum(line.l2_miss_bytes for line in lines)
    figures = [
        cell(Meter(critical)) if critical else "",
        whole(max(line.count for line in lines)) if lines else "",
        *(whole(cycles) if (cycles := _cycles(lines, name)) else "" for name in columns),
        percent(ratio(hits, hits + misses)) if hits + misses else "",
    ]
    instructions = "; ".join(f"{line.pipe}: {', '.join(line.instructions)}" for line in lines if line.instructions)
    return _SourceRow(file, number, text, critical, figures, instructions)


def _cycles(lines: Sequence[Line], column: str) -> int:
    return sum(getattr(line, _CYCLE_COLUMNS[column]) for line in lines)

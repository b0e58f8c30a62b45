"""The page of one launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ascemu.report import summary
from ascemu.report.html import charts
from ascemu.report.html.markup import Markup, block, card, cell, tag
from ascemu.report.html.page import fragment, page
from ascemu.report.model import Line, ratio
from ascemu.report.view import Meter
from ascemu.report.words import percent, whole

if TYPE_CHECKING:
    from ascemu.report.report import Report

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


def launch_page(report: Report) -> str:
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


def launch_fragment(report: Report) -> str:
    """The tables alone, which need no script and add little to a notebook."""
    return fragment(
        block(summary.headline(report)),
        *map(block, summary.findings(report)),
        tag("div.columns", *map(block, summary.figures(report))),
    )


def _source(report: Report) -> Markup:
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
    headers = ["critical path", "runs", *columns, "L2 hits", "line"]
    rows, previous = [], ("", 0)
    for (file, number), text in sorted(texts.items()):
        if (file, number - 1) != previous:
            rows.append(tag("tr.gap", tag("td", file if file != previous[0] else "", colspan=str(len(headers) + 1))))
        lines, previous = by_place.get((file, number), []), (file, number)
        critical = ratio(sum(line.critical or 0 for line in lines), report.cycles) or 0
        hits, misses = sum(line.l2_hit_bytes for line in lines), sum(line.l2_miss_bytes for line in lines)
        figures = [
            cell(Meter(critical)) if critical else "",
            whole(max(line.count for line in lines)) if lines else "",
            *(whole(cycles) if (cycles := _cycles(lines, name)) else "" for name in columns),
            percent(ratio(hits, hits + misses)) if hits + misses else "",
        ]
        rows.append(
            tag(
                "tr",
                *(tag("td.r", each) for each in figures),
                tag("td.r.dim", str(number)),
                tag("td.text", text),
                style=f"background:rgba(238,120,47,{min(critical, 1) / 2:.3f})" if critical else "",
                title="; ".join(f"{line.pipe}: {', '.join(line.instructions)}" for line in lines if line.instructions),
            )
        )
    head = tag("thead", tag("tr", *(tag("th.r", name) for name in headers), tag("th")))
    return card("Source, with cycles summed over all cores", tag("table.source", head, tag("tbody", *rows)))


def _cycles(lines: Sequence[Line], column: str) -> int:
    return sum(getattr(line, _CYCLE_COLUMNS[column]) for line in lines)

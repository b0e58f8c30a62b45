"""The page of many launches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from ascemu.errors import Diagnostic
from ascemu.report import launches, summary
from ascemu.report.context import Verdict
from ascemu.report.data import ReportData
from ascemu.report.html.launch import launch_sections
from ascemu.report.html.markup import Scope, block, body, card, folded, tag
from ascemu.report.html.page import page
from ascemu.report.html.timeline import joint_timeline
from ascemu.report.model import ratio
from ascemu.report.view import Cell, Meter, Paragraph, Styled, Table
from ascemu.report.words import UNKNOWN, counted, figure, whole

_MOST_SECTIONS = 24
_MOST_SLICES = 2_000_000  # in all the sections together
_MOST_ROWS = 2_000


def run_page(reports: Sequence[ReportData], verdict: Verdict | None, errors: Sequence[Diagnostic]) -> str:
    """Launches that are alike share a section, which shows the slowest of them."""
    groups = launches.alike(reports)
    scopes: list[Scope | None] = [None] * len(reports)
    sections = []
    for group in groups[:_MOST_SECTIONS]:
        slowest = max(group, key=lambda index: reports[index].duration_us or 0)
        scope = Scope(f"launch-{slowest + 1}-")
        for index in group:
            scopes[index] = scope
        sections.append(_section(reports, group, slowest, scope, _MOST_SLICES // min(len(groups), _MOST_SECTIONS)))
    note = f"The {_MOST_SECTIONS} costliest of {len(groups):,} kinds of launch are here; the JSON has all."
    shared = [report.shareable(advice=False) for report in reports]
    return page(
        launches.title(reports),
        _head(reports, verdict, errors),
        block(launches.operators(reports)),
        card("Timeline", joint_timeline(shared, scopes)),
        _diagnostics(errors, shared),
        _in_order(shared, scopes),
        card("Each kind of launch", tag("p.dim", note) if len(groups) > _MOST_SECTIONS else "", *sections),
    )


def _head(reports: Sequence[ReportData], verdict: Verdict | None, errors: Sequence[Diagnostic]) -> Markup:
    title, *figures = launches.headline(reports).lines
    lines = [title, summary.verdict(verdict, reports), *figures]
    if errors:
        lines.append([Styled("The figures leave out the launch that failed.", "bad", "diagnostic-1")])
    return block(Paragraph(lines), Scope())


def _diagnostics(errors: Sequence[Diagnostic], reports: Sequence[ReportData]) -> Markup:
    """Each once. Their lines are in the launches' own sections, which link to them."""
    found = dict.fromkeys([*errors, *(each for report in reports for each in report.diagnostics)])
    lines = [
        [replace(piece, link=None) if isinstance(piece, Styled) else piece for piece in line]
        for line in summary.diagnostics(list(found))
    ]
    return block(Paragraph(lines, "Diagnostics"), Scope()) if lines else Markup()


def _in_order(reports: Sequence[ReportData], scopes: Sequence[Scope | None]) -> Markup:
    rows: list[list[Cell]] = []
    total, starts = launches.total_us(reports), launches.start_times(reports)
    for index, report in enumerate(reports[:_MOST_ROWS]):
        scope = scopes[index]
        rows.append(
            [
                whole(index + 1),
                Styled(report.kernel, "plain", scope.id("launch") if scope else None),
                _tensors(report),
                whole(report.blocks),
                UNKNOWN if total is None else figure(starts[index]),
                figure(report.duration_us),
                Meter(ratio(report.duration_us, total)),
                report.bottleneck.resource if report.bottleneck else UNKNOWN,
            ]
        )
    headers = ["", "kernel", "tensors", "blocks", "from, µs", "µs", "of the time", "bound by"]
    table = tag("div.scrolling", body(Table("", headers, "rlwrrrll", rows), Scope()))
    note = f"These are the first {_MOST_ROWS:,}; the JSON has all." if len(reports) > _MOST_ROWS else ""
    return card("Launches, in order", table, tag("p.dim", note))


def _tensors(report: ReportData) -> str:
    return ", ".join(f"{name}={text}" for name, text in summary.tensors(report).items())


def _section(reports: Sequence[ReportData], group: list[int], slowest: int, scope: Scope, most_slices: int) -> Markup:
    report = reports[slowest].shareable()
    if report.timeline and len(report.timeline.label) > most_slices:
        report = report.abridged(most_slices)
    which = f"launch {slowest + 1}" + (f", the slowest of {len(group):,} alike" if len(group) > 1 else "")
    marks = [tag("span.bad", " FAILED")] if report.verdict and not report.verdict.passed else []
    marks += [tag("span.warning", f" {counted(len(report.diagnostics), 'warning')}")] if report.diagnostics else []
    time = f": {figure(report.duration_us)} µs" if report.duration_us else ""
    title = tag(
        "span", tag("span.strong", report.kernel), time, *marks, tag("span.dim", f"  {which}; {_tensors(report)}")
    )
    return folded(title, tag("div.sections", *launch_sections(report, scope)), id=scope.id("launch"))

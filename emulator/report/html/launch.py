"""The page of one launch."""

from __future__ import annotations

from markupsafe import Markup

from ascemu.report import summary
from ascemu.report.data import ReportData
from ascemu.report.html import charts
from ascemu.report.html.markup import Scope, block, body, card, folded, tag
from ascemu.report.html.page import fragment, page
from ascemu.report.html.source import source_table
from ascemu.report.html.timeline import timeline
from ascemu.report.view import Cell, Paragraph, Styled, Table, place
from ascemu.report.words import counted, size

_BUFFERS_UNFOLDED = 12
_SOURCE_KEY = "Cycles are summed over all cores. A line's number shows its instructions on the timeline."


def launch_page(report: ReportData) -> str:
    return page(f"{report.kernel} on {report.chip}", *launch_sections(report, Scope()))


def launch_sections(report: ReportData, scope: Scope) -> list[Markup]:
    return [
        _head(report, scope),
        card("Timeline", timeline(report, scope), id=scope.id("timeline")),
        *(block(each, scope) for each in summary.findings(report)),
        *(block(each, scope) for each in summary.critical_path(report)),
        tag("div.columns", *(block(each, scope) for each in summary.figures(report))),
        tag("div.columns", charts.roofline({report.kernel: [report]}), charts.cores(report.profile)),
        _buffers(report, scope),
        source_card(report, scope),
    ]


def launch_fragment(report: ReportData) -> str:
    """The tables alone, which need no script and add little to a notebook."""
    return fragment(
        _head(report, None),
        *map(block, summary.findings(report)),
        *map(block, summary.critical_path(report)),
        tag("div.columns", *map(block, summary.figures(report))),
    )


def source_card(report: ReportData, scope: Scope) -> Markup:
    table = source_table(report, scope)
    return table and card("Source", tag("p.dim", _SOURCE_KEY) if report.profile.lines else "", table)


def _head(report: ReportData, scope: Scope | None) -> Markup:
    title, *figures = summary.headline(report).lines
    lines = [title, summary.verdict(report.verdict, [report]), *figures]
    launched = tag("div.launched", body(Paragraph(summary.launched(report))))
    return card("", body(Paragraph(lines), scope), launched)


def _buffers(report: ReportData, scope: Scope) -> Markup:
    rows: list[list[Cell]] = []
    for memory, use in report.profile.memories.items():
        for each in use.buffers:
            extent = [f"{each.start:#x}", f"{each.start + each.size:#x}", size(each.size)]
            made = [place(each.where), place(each.callers[0]) if each.callers else ""]
            rows.append([memory, Styled(each.name, "strong"), each.label, *extent, *made])
    if not rows:
        return Markup()
    headers = ["memory", "name", "kind", "from", "to", "size", "made at", "called from"]
    table = body(Table("", headers, "lllrrrll", rows), scope)
    listed = folded(counted(len(rows), "buffer"), table, open="open" if len(rows) <= _BUFFERS_UNFOLDED else "")
    return card(
        "Buffer map, of the core that fills each memory most", *charts.buffer_maps(report.profile, scope), listed
    )

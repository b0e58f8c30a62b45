"""A ranking as a page. However many cases it has, only a few are laid out in full."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ascemu.report import summary
from ascemu.report.data import ReportData
from ascemu.report.html import charts
from ascemu.report.html.markup import Scope, block, body, card, folded, tag
from ascemu.report.html.page import fragment, page
from ascemu.report.html.source import source_table
from ascemu.report.html.timeline import joint_timeline, timeline
from ascemu.report.view import Block, Paragraph, Styled
from ascemu.report.words import counted, figure, size
from ascemu.tuning import views
from ascemu.tuning.results import OK, Candidate, Results, best_of_strategies, shape_text

_SIDE_BY_SIDE = 4
_LAUNCHES_SHOWN = 8
_MOST_BARS = 24
_MOST_LINES = 24
_CASES_WITH_CHARTS = 6
_CASES_WITH_TABLES = 200
_ROWS_OF_ONE_CASE = 200
_COLOURS = ("#2f7ed8", "#d1495b", "#2a9d5c", "#ee9b2f", "#8e5bbf", "#17a2a8", "#5b6575", "#a0672c")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")


def as_fragment(results: Results) -> str:
    return fragment(*map(block, views.summarise(results)))


def as_page(results: Results, more: Sequence[Block] = ()) -> str:
    sections = [_head(results), *_time_against_shape(results), *map(block, more)]
    sections += [tag("div.scrolling", block(table)) for table in views.overview(results)]
    if len(results.by_case) == 1:
        (title,) = views.case_titles(results).values()
        sections += _case(results, title, results.candidates, _ROWS_OF_ONE_CASE, "")
    else:
        sections.append(_folded_cases(results))
    return page(f"{results.target} on {results.chip}", *sections)


def _head(results: Results) -> str:
    title, *warnings = views.headline(results).lines
    cases, winners = len(results.by_case), results.winners
    verdict: summary.Pieces
    if len(winners) < cases:
        verdict = [
            Styled("FAILED", "bad"),
            f": no candidate passed in {cases - len(winners)} of {counted(cases, 'case')}.",
        ]
    elif all(winner.correct for winner in winners):
        verdict = [Styled("PASSED", "good"), ": every winner's result was checked."]
    else:
        verdict = [Styled("NOT CHECKED", "warning"), ": a winner's result was compared with nothing."]
    if failed := sum(candidate.status != OK for candidate in results.candidates):
        verdict.append(f" {failed:,} of {counted(len(results.candidates), 'candidate')} failed or were refused.")
    reports = [winner.report for winner in winners if winner.report]
    accuracy: list[summary.Pieces] = [
        [each] for each in dict.fromkeys(summary.accuracy(each) for each in reports if each.calibrated)
    ]
    if not accuracy and results.calibrated:
        accuracy = [[Styled("The timing is calibrated against measurements.", "dim")]]
    return block(Paragraph([title, verdict, *warnings, *accuracy]))


def _folded_cases(results: Results) -> str:
    cases, titles = results.by_case, views.case_titles(results)
    few = len(cases) <= _CASES_WITH_CHARTS
    charted = _spread(list(cases), _CASES_WITH_CHARTS)
    shown = charted | _spread(list(cases), _CASES_WITH_TABLES)
    rows = _ROWS_OF_ONE_CASE if few else views.ROWS_OF_A_SEARCH
    folds: list[str] = []
    for number, case in enumerate(filter(shown.__contains__, cases), 1):
        title = f"{titles[case]}, with timelines" if case in charted and not few else titles[case]
        sections = _case(results, "", cases[case], rows, f"case-{number}-" if case in charted else None)
        folds.append(folded(title, *sections, open="open" if few and not folds else ""))
    if few:
        return card("Each case", *folds)
    note = f"Of {len(cases):,} cases, {len(folds):,} are here and {len(charted)} have timelines; the CSV has all."
    return card("Each case", tag("p.dim", note), tag("div.scrolling.tall", *folds))


def _spread(items: list[Any], most: int) -> set[Any]:
    """Evenly spaced, with the first and the last."""
    return {items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)}


def _case(results: Results, title: str, group: Sequence[Candidate], rows: int, prefix: str | None) -> list[str]:
    """Its tables, and if it has a prefix for the ids in them, its charts and timelines."""
    sections: list[str] = [tag("div.scrolling", block(each)) for each in views.case_blocks(results, title, group, rows)]
    ran = [candidate for candidate in group if candidate.status == OK]
    return sections + _side_by_side(ran, prefix) if prefix is not None and ran else sections


def _time_against_shape(results: Results) -> Iterator[str]:
    """A line for each strategy on each chip and type, through its best time on each shape."""
    cases, columns = results.by_case, views.case_columns(results)
    shapes = sorted({case.shape or () for case in cases}, key=lambda shape: (math.prod(shape), shape))
    if len(cases) < 2:
        return
    lines: dict[tuple[str, str], dict[Any, Candidate]] = {}
    for case, group in cases.items():
        variant = ", ".join(texts[case] for name, texts in columns.items() if name != "shape")
        leaders = {each.strategy: each for each in best_of_strategies(group)} or {"best": group[0]}
        if default := next((each for each in group if each.default and each.strategy is None), None):
            leaders["default"] = default
        for name, candidate in leaders.items():
            lines.setdefault((str(name), variant), {})[case.shape or ()] = candidate
    if len(shapes) == 1:
        times = {f"{name}, {variant}": line[shapes[0]].duration_us for (name, variant), line in lines.items()}
        yield charts.times(dict(itertools.islice(times.items(), _MOST_LINES)), 0)
    else:
        yield _lines_chart(shapes, dict(itertools.islice(lines.items(), _MOST_LINES)))
    if len(lines) > _MOST_LINES:
        yield tag("p.dim", f"The chart has the first {_MOST_LINES} of {len(lines)} series.")


def _lines_chart(shapes: Sequence[Any], lines: dict[tuple[str, str], dict[Any, Candidate]]) -> str:
    sizes = [math.prod(shape) for shape in shapes]
    by_size = len(set(sizes)) == len(sizes) and sizes[0] > 0  # otherwise the shapes stand side by side, by name
    names, variants = (list(dict.fromkeys(part)) for part in zip(*lines, strict=True))
    traces = []
    for (name, variant), line in lines.items():
        points = [line.get(shape) for shape in shapes]
        colour, dash = names.index(name), variants.index(variant)
        if len(variants) > len(names):
            colour, dash = dash, colour
        traces.append(
            {
                "mode": "lines+markers",
                "name": charts.label(", ".join(filter(None, (name, variant)))),
                "x": sizes if by_size else [shape_text(shape) for shape in shapes],
                "y": [point and point.duration_us for point in points],
                "hovertext": [
                    point and charts.label(f"{shape_text(point.shape)}: {point.name}, {figure(point.duration_us)} µs")
                    for point in points
                ],
                "hoverinfo": "text",
                "line": {"color": _COLOURS[colour % len(_COLOURS)], "dash": _DASHES[dash % len(_DASHES)]},
            }
        )
    across = (
        charts.axis("product of the shape's sizes", type="log") if by_size else charts.axis("shape", type="category")
    )
    layout = {"xaxis": across, "yaxis": charts.axis("µs", type="log"), "showlegend": True}
    return charts.chart("Time against shape", traces, 400, **layout)


def _side_by_side(ran: list[Candidate], prefix: str) -> list[str]:
    """Each strategy's best, then the best few and the slowest, on one scale of time."""
    reported = [candidate for candidate in ran if candidate.reports]
    wanted = [*reported[:1], *best_of_strategies(reported), *reported[-1:], *reported]
    picked = list(dict.fromkeys(candidate.name for candidate in wanted))[:_SIDE_BY_SIDE]
    shown = [candidate for candidate in reported if candidate.name in picked]
    shown = [replace(each, reports=[report.shareable() for report in each.reports]) for each in shown]
    until = max((candidate.duration_us or 0 for candidate in shown), default=None)
    # Numbers stand for the names, which are too long for a legend.
    numbers = {each.name: place for place, each in enumerate(ran, 1)}
    numbered = {numbers[each.name]: each for each in shown}
    bars = {f"#{numbers[each.name]} {each.name}": each.duration_us for each in ran[:_MOST_BARS]}
    times = charts.times(bars, sum(candidate.rank == 1 for candidate in ran))
    roofline = charts.roofline({f"#{number}": each.reports for number, each in numbered.items()})
    notes = []
    if len(ran) > _MOST_BARS:
        notes.append(f"The bars are the fastest {_MOST_BARS} of {len(ran)}.")
    if len(shown) < len(ran):
        notes.append(f"The roofline and the cards below have {len(shown)} of {counted(len(ran), 'candidate')}.")
    if len(reported) < len(ran):
        notes.append(f"Only {len(reported)} ran in full; the rest were timed, and have no report.")
    columns = [_column(number, each, until, f"{prefix}candidate-{number}-") for number, each in numbered.items()]
    return [tag("div.columns", times, roofline), tag("p.dim", " ".join(notes)), tag("div.columns", *columns)]


def _column(number: int, candidate: Candidate, until: float | None, prefix: str) -> str:
    title, reports = f"#{number} {candidate.name}: {figure(candidate.duration_us)} µs", candidate.reports
    if len(reports) == 1:
        return card(title, *_launch(reports[0], Scope(prefix), until))
    scopes = [Scope(f"{prefix}launch-{index}-") for index in range(1, len(reports[:_LAUNCHES_SHOWN]) + 1)]
    parts = [
        joint_timeline(reports, [*scopes, *[None] * (len(reports) - len(scopes))], until),
        tag("div.launched", body(Paragraph(summary.launched(reports[0])))),
    ]
    for index, (report, scope) in enumerate(zip(reports, scopes, strict=False), 1):
        name = f"Launch {index} of {len(reports)}: {report.kernel}, {figure(report.duration_us)} µs"
        name += f", moving {size(report.profile.gm_bytes)} to and from GM"
        parts.append(folded(name, tag("div.sections", *_launch(report, scope, None)), id=scope.id("launch")))
    if len(scopes) < len(reports):
        parts.append(tag("p.dim", f"Only the first {len(scopes)} launches are laid out."))
    return card(title, *parts)


def _launch(report: ReportData, scope: Scope, until: float | None) -> list[str]:
    tables: list[Block] = [summary.pipes(report.profile), summary.paths(report), *summary.findings(report)]
    return [
        body(Paragraph([summary.bottleneck(report)]), scope),
        tag("div", timeline(report, scope, until), id=scope.id("timeline")),
        tag("div.launched", body(Paragraph(summary.launched(report)))),
        *(block(each, scope) for each in tables),
        folded("Source", source_table(report, scope)),
    ]

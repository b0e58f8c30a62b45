"""A ranking as a page. However many cases it has, only a few are laid out in full."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ascemu.report import summary
from ascemu.report.html import charts
from ascemu.report.html.markup import block, card, tag
from ascemu.report.html.page import fragment, page
from ascemu.report.view import Block
from ascemu.report.words import counted, figure
from ascemu.tuning import views
from ascemu.tuning.results import OK, Candidate, Results, best_of_strategies, shape_text

_SIDE_BY_SIDE = 4
_LAUNCHES_SHOWN = 4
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
    sections = [block(views.headline(results)), *_time_against_shape(results), *map(block, more)]
    sections += [tag("div.scrolling", block(table)) for table in views.overview(results)]
    if len(results.by_case) == 1:
        (title,) = views.case_titles(results).values()
        sections += _case(results, title, results.candidates, _ROWS_OF_ONE_CASE, with_charts=True)
    else:
        sections.append(_folded_cases(results))
    return page(f"{results.target} on {results.chip}", *sections)


def _folded_cases(results: Results) -> str:
    cases, titles = results.by_case, views.case_titles(results)
    few = len(cases) <= _CASES_WITH_CHARTS
    charted = _spread(list(cases), _CASES_WITH_CHARTS)
    shown = charted | _spread(list(cases), _CASES_WITH_TABLES)
    rows = _ROWS_OF_ONE_CASE if few else views.ROWS_OF_A_SEARCH
    folded: list[str] = []
    for case in filter(shown.__contains__, cases):
        title = f"{titles[case]}, with timelines" if case in charted and not few else titles[case]
        body = _case(results, "", cases[case], rows, with_charts=case in charted)
        folded.append(tag("details", tag("summary", title), *body, open="open" if few and not folded else ""))
    if few:
        return card("Each case", *folded)
    note = f"Of {len(cases):,} cases, {len(folded):,} are here and {len(charted)} have timelines; the CSV has all."
    return card("Each case", tag("p.dim", note), tag("div.scrolling.tall", *folded))


def _spread(items: list[Any], most: int) -> set[Any]:
    """Evenly spaced, with the first and the last."""
    return {items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)}


def _case(results: Results, title: str, group: Sequence[Candidate], rows: int, with_charts: bool) -> list[str]:
    sections: list[str] = [block(each) for each in views.case_blocks(results, title, group, rows)]
    ran = [candidate for candidate in group if candidate.status == OK]
    return sections + _side_by_side(ran) if with_charts and ran else sections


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


def _side_by_side(ran: list[Candidate]) -> list[str]:
    """Each strategy's best, then the best few and the slowest, on one scale of time."""
    reported = [candidate for candidate in ran if candidate.reports]
    wanted = [*reported[:1], *best_of_strategies(reported), *reported[-1:], *reported]
    picked = list(dict.fromkeys(candidate.name for candidate in wanted))[:_SIDE_BY_SIDE]
    shown = [candidate for candidate in reported if candidate.name in picked]
    shown = [replace(each, reports=[report.shareable() for report in each.reports]) for each in shown]
    until = max((_span(report) for candidate in shown for report in candidate.reports), default=None)
    # Numbers stand for the names, which are too long for a legend.
    numbers = {each.name: f"#{place}" for place, each in enumerate(ran, 1)}
    numbered = {numbers[each.name]: each for each in shown}
    bars = {f"{numbers[each.name]} {each.name}": each.duration_us for each in ran[:_MOST_BARS]}
    times = charts.times(bars, sum(candidate.rank == 1 for candidate in ran))
    roofline = charts.roofline({number: report for number, each in numbered.items() if (report := each.report)})
    notes = []
    if len(ran) > _MOST_BARS:
        notes.append(f"The bars are the fastest {_MOST_BARS} of {len(ran)}.")
    if len(shown) < len(ran):
        notes.append(f"Below: {len(shown)} of {counted(len(ran), 'candidate')}; {len(reported)} ran in full.")
    columns = [_column(number, candidate, until) for number, candidate in numbered.items()]
    return [tag("div.columns", times, roofline), tag("p.dim", " ".join(notes)), tag("div.columns", *columns)]


def _span(report: Any) -> float:
    """The µs until its last core ends, whether or not the timeline was kept that far."""
    kept = int(report.timeline.end.max(initial=1)) if report.timeline else 1
    return max(kept, *(core.cycles for core in report.profile.cores)) / report.clock_mhz


def _column(number: str, candidate: Candidate, until: float | None) -> str:
    parts, launches = [], len(candidate.reports)
    for index, report in enumerate(candidate.reports[:_LAUNCHES_SHOWN]):
        if launches > 1:
            parts.append(
                tag("h2", f"Launch {index + 1} of {launches}: {report.kernel}, {figure(report.duration_us)} µs")
            )
        parts += [tag("p", report.bottleneck.sentence if report.bottleneck else ""), charts.timeline(report, until)]
        tables: list[Block] = [summary.pipes(report.profile), summary.paths(report.profile), *summary.findings(report)]
        parts += map(block, tables)
    return card(f"{number} {candidate.name}: {figure(candidate.duration_us)} µs", *parts)

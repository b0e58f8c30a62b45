"""A ranking as tables, as CSV and as a page with the candidates side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ascemu.report import summary
from ascemu.report.html import charts
from ascemu.report.html.markup import block, card, tag
from ascemu.report.html.page import fragment, page
from ascemu.report.msprof.writing import csv_text
from ascemu.report.view import Block, Cell, Paragraph, Styled, Table
from ascemu.report.words import UNKNOWN, counted, figure, percent, size, whole
from ascemu.tuning.targets import Shape
from ascemu.tuning.trial import OK

if TYPE_CHECKING:
    from ascemu.tuning.ranking import Candidate, Ranking

_ROWS_OF_A_SEARCH = 10
_SIDE_BY_SIDE = 4
_SHAPES_IN_DETAIL = 12
_MOST_BARS = 24
_NOTABLY_MORE = 1.1
_SEARCHES = {"exhaustive": "all of them tried", "optuna": "sampled by Optuna"}
_CSV_FIELDS = ("status", "rank", "cycles", "duration_us", "speedup", "bottleneck", "gm_gb_per_s", "correct", "reason")


def summarise(ranking: Ranking, top: int | None = None) -> list[Block]:
    if top is None and ranking.search != "compare":
        top = _ROWS_OF_A_SEARCH
    shapes = [each for shape, group in ranking.by_shape.items() for each in _shape_blocks(ranking, shape, group, top)]
    return [_headline(ranking), *shapes, *_winners(ranking)]


def _shape_text(shape: Shape | None) -> str:
    return "" if shape is None else ",".join(map(str, shape))


def _headline(ranking: Ranking) -> Paragraph:
    facts = filter(None, (counted(ranking.space, "candidate"), _SEARCHES.get(ranking.search)))
    title = [Styled(f"{ranking.target} on {ranking.chip}", "title"), Styled(f"  {', '.join(facts)}", "dim")]
    return Paragraph([title, *([] if ranking.calibrated else [[summary.uncalibrated(ranking.chip)]])])


def _shape_blocks(ranking: Ranking, shape: Shape | None, group: list[Candidate], top: int | None) -> Iterator[Block]:
    shown = group[:top]
    headers = ["", "candidate", "cycles", "µs", "speed-up", "bound by", "GM GB/s", "buffers", "result"]
    yield Table("" if shape is None else f"Shape {_shape_text(shape)}", headers, "rwrrrlrll", [_row(c) for c in shown])
    lines = list(_verdict(ranking, group))
    if hidden := Counter(candidate.status for candidate in group[len(shown) :]):
        lines.append([Styled(f"Not shown: {', '.join(f'{n} {status}' for status, n in hidden.items())}.", "dim")])
    yield Paragraph(lines)
    # One that was fast enough to win but failed in full is always named.
    failed = [each for index, each in enumerate(group) if each.status != OK and (index < len(shown) or each.verified)]
    if failed:
        yield Paragraph([_failure(each) for each in failed[:top]], "Failed")


def _row(candidate: Candidate) -> list[Cell]:
    if candidate.status != OK:
        return ["", Styled(candidate.name, "dim"), *[UNKNOWN] * 6, Styled(candidate.status, "bad")]
    fullest = max(candidate.buffer_use.items(), key=lambda each: each[1], default=None)
    result = "correct" if candidate.correct else "unchecked" if candidate.verified else "timed only"
    warnings = dict.fromkeys(each.code for each in candidate.diagnostics)
    return [
        f"{'=' if candidate.tie else ''}{candidate.rank}",
        Styled(candidate.name, "strong") if candidate.rank == 1 else candidate.name,
        whole(candidate.cycles),
        figure(candidate.duration_us),
        f"{figure(candidate.speedup)}×",
        candidate.bottleneck or UNKNOWN,
        whole(candidate.gm_gb_per_s),
        f"{fullest[0]} {percent(fullest[1])}" if fullest else UNKNOWN,
        Styled(", ".join([result, *warnings]), "warning" if warnings else "good" if candidate.correct else "dim"),
    ]


def _verdict(ranking: Ranking, group: list[Candidate]) -> Iterator[list[str | Styled]]:
    best, ran = group[0], [candidate for candidate in group if candidate.status == OK]
    if not ran:
        yield [Styled("No candidate passed.", "bad")]
        return
    tied = sum(candidate.rank == 1 for candidate in ran) - 1
    ties = f", tied with {counted(tied, 'other')} within the model's resolution of {percent(ranking.resolution)}"
    yield [Styled(f"Best: {best.name}", "strong"), f"{ties if tied else ''}."]
    if best.report and best.report.bottleneck:
        yield ["  ", best.report.bottleneck.sentence]
    slowest = ran[-1]
    if slowest.rank != 1 and slowest.report and slowest.report.bottleneck:
        yield [f"Slowest: {slowest.name}{''.join(_extra_work(slowest, best))}."]
        yield ["  ", slowest.report.bottleneck.sentence]
        # What holds the best back just as much does not explain the difference.
        shared = {each.code: each.cycles for each in reversed(best.report.advice if best.report else [])}
        for advice in [each for each in slowest.report.advice if each.cycles > 2 * shared.get(each.code, 0)][:2]:
            yield ["  ", Styled(advice.code, "warning"), f" at {advice.where}: {advice.evidence}"]


def _extra_work(slowest: Candidate, best: Candidate) -> Iterator[str]:
    if slowest.launches != best.launches:
        yield f", with {slowest.launches} launches against {best.launches}"
    if (slowest.gm_bytes or 0) > _NOTABLY_MORE * (best.gm_bytes or 0):
        yield f", moving {size(slowest.gm_bytes)} to and from GM against {size(best.gm_bytes)}"
    slow, fast = _operations(slowest), _operations(best)
    if slow > _NOTABLY_MORE * fast > 0:
        yield f", doing {figure(slow / fast)}× the arithmetic"


def _operations(candidate: Candidate) -> int:
    return sum(unit.operations for report in candidate.reports for unit in report.profile.arithmetic.values())


def _failure(candidate: Candidate) -> list[str | Styled]:
    places = [f" ({place.file}:{place.line})" for each in candidate.diagnostics[:1] for place in each.locations[:1]]
    return [
        f"{candidate.name}: ",
        Styled(candidate.status, "bad"),
        f": {candidate.reason}",
        Styled("".join(places), "dim"),
    ]


def _winners(ranking: Ranking) -> list[Block]:
    rows: list[list[Cell]] = [
        [_shape_text(shape), best.name if best else Styled("none", "bad"), figure(best.duration_us if best else None)]
        for shape, best in ranking.best_by_shape.items()
    ]
    return [Table("Best for each shape", ["shape", "candidate", "µs"], "lwr", rows)] if len(rows) > 1 else []


def as_csv(ranking: Ranking) -> str:
    names = list(dict.fromkeys(name for candidate in ranking.candidates for name in candidate.params))
    memories = list(dict.fromkeys(name for candidate in ranking.candidates for name in candidate.buffer_use))
    rows: list[list[Any]] = [["shape", "name", *names, *_CSV_FIELDS, *(f"{memory}_use" for memory in memories)]]
    for candidate in ranking.candidates:
        data = candidate.to_dict()
        params = (str(value) if isinstance(value, list | dict) else value for value in map(data["params"].get, names))
        figures = [*map(data.get, _CSV_FIELDS), *map(candidate.buffer_use.get, memories)]
        rows.append([_shape_text(candidate.shape).replace(",", "x"), candidate.name, *params, *figures])
    return csv_text(rows)


def as_fragment(ranking: Ranking) -> str:
    return fragment(*map(block, summarise(ranking)))


def as_page(ranking: Ranking) -> str:
    sections: list[str] = [block(each) for each in (_headline(ranking), *_winners(ranking))]
    for index, (shape, group) in enumerate(ranking.by_shape.items()):
        sections += map(block, _shape_blocks(ranking, shape, group, None))
        if index < _SHAPES_IN_DETAIL:
            sections += _side_by_side([candidate for candidate in group if candidate.status == OK])
    return page(f"{ranking.target} on {ranking.chip}", *sections)


def _side_by_side(ran: list[Candidate]) -> list[str]:
    """The best few and the slowest, on one scale of time."""
    reports = [(candidate, report) for candidate in ran if (report := candidate.report)]
    if len(reports) > _SIDE_BY_SIDE:
        reports = [*reports[: _SIDE_BY_SIDE - 1], reports[-1]]
    ends = [int(r.timeline.end.max(initial=1)) / r.clock_mhz for _, r in reports if r.timeline]
    columns = [
        card(
            f"{candidate.name}: {figure(candidate.duration_us)} µs",
            tag("p", report.bottleneck.sentence if report.bottleneck else ""),
            charts.timeline(report, max(ends, default=None)),
            block(summary.pipes(report.profile)),
            block(summary.paths(report.profile)),
            *map(block, summary.findings(report)),
        )
        for candidate, report in reports
    ]
    times = charts.times({each.name: each.duration_us for each in ran[:_MOST_BARS]}, sum(c.rank == 1 for c in ran))
    overview = tag("div.columns", times, charts.roofline({candidate.name: report for candidate, report in reports}))
    return [overview, tag("div.columns", *columns)]

"""A ranking as tables and sentences, and as CSV."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ascemu.paths import RelativePaths
from ascemu.report import summary
from ascemu.report.model import ratio
from ascemu.report.msprof.writing import csv_text
from ascemu.report.view import Block, Cell, Paragraph, Styled, Table
from ascemu.report.words import UNKNOWN, counted, figure, percent, size, whole
from ascemu.tuning.results import OK, Candidate, Case, Results, Shape, best_of_strategies, shape_text, time_of

ROWS_OF_A_SEARCH = 10
_CASES_IN_DETAIL = 6
_NOTABLY_MORE = 1.1
_SEARCHES = {"exhaustive": "all of them tried", "optuna": "sampled by Optuna"}
_CSV_FIELDS = ("status", "rank", "cycles", "duration_us", "speedup", "bottleneck", "gm_gb_per_s", "correct", "reason")
_CSV_CASE = ("strategy", "dtype", "chip", "calibrated")

Line = list[str | Styled]


def summarise(results: Results, top: int | None = None) -> list[Block]:
    """A sweep of many cases gets a table for each only if `top` asks for it, or if that case has no winner."""
    cases = results.by_case
    shown = list(cases)
    if top is None and len(cases) > _CASES_IN_DETAIL:
        shown = [case for case, group in cases.items() if group[0].status != OK][:_CASES_IN_DETAIL]
    rows = top or (None if results.search == "compare" else ROWS_OF_A_SEARCH)
    titles = case_titles(results)
    blocks = [headline(results), *(b for case in shown for b in case_blocks(results, titles[case], cases[case], rows))]
    blocks += overview(results)
    if len(shown) < len(cases):
        blocks.append(Paragraph([[Styled("For the table of each, pass --top N, or show(top=N).", "dim")]]))
    return blocks


def case_columns(results: Results) -> dict[str, dict[Case, str]]:
    """The ways in which the cases differ. The shape is always among them, if there is one."""
    cases = list(results.by_case)
    columns = {
        "shape": {case: shape_text(case.shape) for case in cases},
        "type": {case: case.dtype or "" for case in cases},
        "chip": {case: case.machine for case in cases},
    }
    always = {"shape": bool(cases[0].shape), "type": False, "chip": bool(cases[0].varied)}
    return {name: texts for name, texts in columns.items() if always[name] or len(set(texts.values())) > 1}


def case_titles(results: Results) -> dict[Case, str]:
    columns = case_columns(results)
    titles = {case: ", ".join(f"{name} {texts[case]}" for name, texts in columns.items()) for case in results.by_case}
    return {case: title[:1].upper() + title[1:] for case, title in titles.items()}


def headline(results: Results) -> Paragraph:
    count = counted(results.space, "candidate")
    if any(candidate.default for candidate in results.candidates):
        count += " and the default tiling"
    facts = filter(None, (count, _SEARCHES.get(results.search), results.l2 and f"L2 {results.l2}"))
    lines: list[Line] = [
        [Styled(f"{results.target} on {results.chip}", "title"), Styled(f"  {', '.join(facts)}", "dim")]
    ]
    if not results.calibrated:
        doubted = (candidate for candidate in results.candidates if not candidate.calibrated)
        names = dict.fromkeys(f"{each.chip} with varied figures" if each.varied else each.chip for each in doubted)
        lines += [[summary.uncalibrated(name)] for name in names]
    return Paragraph(lines)


def case_blocks(results: Results, title: str, group: Sequence[Candidate], top: int | None) -> Iterator[Block]:
    """Beyond its `top` rows, the table always has each strategy's best and the default tiling."""
    kept = {id(each) for each in (*group[:top], *best_of_strategies(group), *(c for c in group if c.default))}
    shown = [candidate for candidate in group if id(candidate) in kept]
    headers = ["", "candidate", "cycles", "µs", "speed-up", "bound by", "GM GB/s", "buffers", "result"]
    yield Table(title, headers, "rwrrrlrll", [_row(candidate) for candidate in shown])
    lines = list(_verdict(results, group))
    if hidden := Counter(candidate.status for candidate in group if id(candidate) not in kept):
        lines.append([Styled(f"Not shown: {', '.join(f'{n} {status}' for status, n in hidden.items())}.", "dim")])
    yield Paragraph(lines)
    # One that was fast enough to win but failed in full is always named, and so is one that hung or crashed.
    notable = (each for each in group if id(each) in kept or each.verified or each.status in ("timeout", "crashed"))
    if failed := [candidate for candidate in notable if candidate.status != OK]:
        yield Paragraph([_failure(candidate) for candidate in failed[:top]], "Failed")


def _row(candidate: Candidate) -> list[Cell]:
    if candidate.status != OK:
        return ["", Styled(candidate.name, "dim"), *[UNKNOWN] * 6, Styled(candidate.status, "bad")]
    fullest = max(candidate.buffer_use.items(), key=lambda use: use[1], default=None)
    return [
        f"{'=' if candidate.tie else ''}{candidate.rank}",
        Styled(candidate.name, "strong") if candidate.rank == 1 else candidate.name,
        whole(candidate.cycles),
        figure(candidate.duration_us),
        f"{figure(candidate.speedup)}×",
        candidate.bottleneck or UNKNOWN,
        whole(candidate.gm_gb_per_s),
        f"{fullest[0]} {percent(fullest[1])}" if fullest else UNKNOWN,
        _result(candidate),
    ]


def _result(candidate: Candidate) -> Styled:
    result = "correct" if candidate.correct else "unchecked" if candidate.verified else "timed only"
    warnings = dict.fromkeys(diagnostic.code for diagnostic in candidate.diagnostics)
    return Styled(", ".join([result, *warnings]), "warning" if warnings else "good" if candidate.correct else "dim")


def _verdict(results: Results, group: Sequence[Candidate]) -> Iterator[Line]:
    best, ran = group[0], [candidate for candidate in group if candidate.status == OK]
    if not ran:
        yield [Styled("No candidate passed.", "bad")]
        return
    tied = sum(candidate.rank == 1 for candidate in ran) - 1
    ties = f", tied with {counted(tied, 'other')} within the model's resolution of {percent(results.resolution)}"
    gain = f", {figure(best.speedup)}× as fast as the default" if any(each.default for each in ran[1:]) else ""
    yield [Styled(f"Best: {best.name}", "strong"), f"{gain}{ties if tied else ''}."]
    if best.report and best.report.bottleneck:
        yield ["  ", best.report.bottleneck.sentence]
    rivals = [each for each in best_of_strategies(ran) if each is not best and each.rank != 1]
    for rival in rivals[:3]:
        slower = figure(time_of(rival) / time_of(best))
        yield from _explained(f"Best of {rival.strategy}: {rival.name}, which takes {slower}× as long", rival, best)
    if not rivals and ran[-1].rank != 1 and ran[-1].report:
        yield from _explained(f"Slowest: {ran[-1].name}", ran[-1], best)


def _explained(opening: str, loser: Candidate, best: Candidate) -> Iterator[Line]:
    yield [", ".join([opening, *_extra_work(loser, best)]) + "."]
    if loser.report and loser.report.bottleneck:
        yield ["  ", loser.report.bottleneck.sentence]
        # What holds the best back just as much does not explain the difference.
        shared = {advice.code: advice.cycles for advice in reversed(best.report.advice if best.report else [])}
        for advice in [each for each in loser.report.advice if each.cycles > 2 * shared.get(each.code, 0)][:2]:
            yield ["  ", Styled(advice.code, "warning"), f" at {advice.where}: {advice.evidence}"]


def _extra_work(loser: Candidate, best: Candidate) -> Iterator[str]:
    if loser.launches != best.launches:
        yield f"with {loser.launches} launches against {best.launches}"
    if loser.report and best.report and loser.report.blocks != best.report.blocks:
        yield f"on {counted(loser.report.blocks, 'block')} against {best.report.blocks}"
    if (loser.gm_bytes or 0) > _NOTABLY_MORE * (best.gm_bytes or 0):
        yield f"moving {size(loser.gm_bytes)} to and from GM against {size(best.gm_bytes)}"
    more, fewer = _operations(loser), _operations(best)
    if more > _NOTABLY_MORE * fewer > 0:
        yield f"doing {figure(more / fewer)}× the arithmetic"


def _operations(candidate: Candidate) -> int:
    return sum(unit.operations for report in candidate.reports for unit in report.profile.arithmetic.values())


def _failure(candidate: Candidate) -> Line:
    paths = RelativePaths()
    places = [place for diagnostic in candidate.diagnostics[:1] for place in diagnostic.locations[:1]]
    where = "".join(f" ({paths.of(place.file)}:{place.line})" for place in places)
    reason = paths.in_text(candidate.reason or "")
    return [f"{candidate.name}: ", Styled(candidate.status, "bad"), f": {reason}", Styled(where, "dim")]


def overview(results: Results) -> list[Table]:
    """One row for each case, or with several strategies one for each strategy's best, in a sweep of several cases."""
    cases, columns = results.by_case, case_columns(results)
    if len(cases) < 2:
        return []
    across_chips = len({case.machine for case in cases}) > 1
    several = any(len(best_of_strategies(group)) > 1 for group in cases.values())
    rows: list[list[Cell]] = []
    on_first_chip: dict[tuple[Shape | None, str | None], Candidate] = {}
    for case, group in cases.items():
        first = on_first_chip.setdefault((case.shape, case.dtype), group[0])
        best, place = group[0], [texts[case] for texts in columns.values()]
        if best.status != OK:
            rows.append([*place, Styled("none", "bad"), UNKNOWN, UNKNOWN, Styled("no candidate passed", "bad")])
            continue
        rivals = [each for each in best_of_strategies(group) if each is not best] if several else []
        name = Styled(best.name, "strong") if several else best.name
        for each in (best, *rivals):
            gain = ratio(first.duration_us, each.duration_us) if across_chips else each.speedup
            figures = [figure(each.duration_us), UNKNOWN if gain is None else f"{figure(gain)}×", _why(each, best)]
            rows.append([*place, name, *figures] if each is best else [*[""] * len(place), each.name, *figures])
    ways = " and ".join(columns)
    title = f"Each strategy's best for each {ways}" if several else f"Best for each {ways}"
    gain_heading = "against first chip" if across_chips else "speed-up"
    return [Table(title, [*columns, "candidate", "µs", gain_heading, "why"], "w" * len(columns) + "wrrw", rows)]


def _why(candidate: Candidate, best: Candidate) -> Cell:
    if candidate.status != OK:
        return Styled(candidate.status, "bad")
    bound = f"bound by {candidate.bottleneck or UNKNOWN}"
    if candidate is best:
        return bound
    if candidate.rank == 1:
        return Styled(f"a tie; {bound}", "dim")
    return ", ".join([f"{figure(time_of(candidate) / time_of(best))}× as long: {bound}", *_extra_work(candidate, best)])


def as_csv(results: Results) -> str:
    """A parameter that has the name of another column is headed `params.NAME`."""
    candidates, paths = results.candidates, RelativePaths()
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate.params))
    figures = list(dict.fromkeys(key for candidate in candidates for key in candidate.varied))
    memories = list(dict.fromkeys(name for candidate in candidates for name in candidate.buffer_use))
    later = [*_CSV_FIELDS, *(f"{memory}_use" for memory in memories), *_CSV_CASE, *figures, "warnings"]
    headings = [f"params.{name}" if name in ("shape", "name", *later) else name for name in names]
    rows: list[list[Any]] = [["shape", "name", *headings, *later]]
    for candidate in candidates:
        data = candidate.to_dict(paths)
        params = (str(value) if isinstance(value, list | dict) else value for value in map(data["params"].get, names))
        warnings = dict.fromkeys(each.code for each in candidate.diagnostics if each.severity == "warning")
        rows.append(
            [
                shape_text(candidate.shape).replace(",", "x"),
                data["name"],
                *params,
                *map(data.get, _CSV_FIELDS),
                *map(candidate.buffer_use.get, memories),
                *map(data.get, _CSV_CASE),
                *map(candidate.varied.get, figures),
                " ".join(warnings),
            ]
        )
    return csv_text(rows)

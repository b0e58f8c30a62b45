"""What a report says, as paragraphs and tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ascemu.errors import Diagnostic
from ascemu.report.bottleneck import load_while_running
from ascemu.report.context import Verdict
from ascemu.report.data import ReportData
from ascemu.report.model import Advice, Line, Profile, Where, ratio
from ascemu.report.view import Block, Cell, Meter, Paragraph, Styled, Table, place
from ascemu.report.words import counted, figure, percent, pipe_role, size, whole

Pieces = list[str | Styled]

_LINES_LISTED = 4
_CALLS_LISTED = 3
_CALLERS_NAMED = 3
_CAUSES = {
    "bank_conflict": "bank conflicts",
    "alignment": "alignment",
    "short_bursts": "short bursts",
    "contention": "contention",
}


def summarise(report: ReportData) -> list[Block]:
    tiling = [Table("Tiling", ["field", "value"], "lw", list(report.tiling.items()))] if report.tiling else []
    return [headline(report), *tiling, *figures(report), *critical_path(report), *findings(report)]


def uncalibrated(chip: str) -> Styled:
    return Styled(f"The timing of {chip} is uncalibrated: it has not been checked against measurements.", "warning")


def accuracy(report: ReportData) -> Styled:
    if not report.calibrated:
        return uncalibrated(report.chip)
    if not report.expected_error:
        return Styled(f"The timing of {report.chip} is calibrated against measurements.", "dim")
    half, most = report.expected_error
    error = f"Expect an error of {half:.0%} against the real chip; nine kernels in ten are within {most:.0%}."
    return Styled(f"Calibrated. {error}", "dim")


def settings(report: ReportData) -> list[str]:
    facts = [f"L2 {report.settings['l2']}"] if report.cycles is not None and "l2" in report.settings else []
    names = ("values", "checks", "timing", "auto_sync")
    return facts + [f"{name.replace('_', '-')} off" for name in names if report.settings.get(name) is False]


def headline(report: ReportData) -> Paragraph:
    profile = report.profile
    facts = [counted(report.blocks, "block"), report.kernel_type, counted(profile.instructions, "instruction")]
    facts += settings(report)
    lines: list[Pieces] = [
        [Styled(f"{report.kernel} on {report.chip}", "title"), Styled(f"  {', '.join(facts)}", "dim")]
    ]
    if report.cycles is not None:
        overhead = f"  at {report.clock_mhz:g} MHz, with {whole(profile.launch_cycles)} cycles of launch overhead"
        time = f"{whole(report.cycles)} cycles, {figure(report.duration_us)} µs"
        lines.append([Styled(time, "strong"), Styled(overhead, "dim")])
        if profile.bottleneck:
            lines.append(bottleneck(report))
        lines.append([accuracy(report)])
    return Paragraph(lines)


def bottleneck(report: ReportData) -> Pieces:
    found = report.bottleneck
    if found is None or found.where is None or not found.sentence.endswith(ending := f"{found.where}."):
        return [found.sentence] if found else []
    return [found.sentence.removesuffix(ending), place(found.where), "."]


def verdict(found: Verdict | None, reports: Sequence[ReportData]) -> Pieces:
    """Whether the result was right, and what the checker had to say."""
    pieces: Pieces
    if found is not None:
        word = Styled("PASSED", "good") if found.passed else Styled("FAILED", "bad")
        pieces = [word, f"{' ' if found.reason.startswith('against') else ': '}{found.reason.rstrip('.')}."]
    elif all(report.settings.get("values") is False for report in reports):
        pieces = [Styled("NOT CHECKED", "warning"), ": values are off."]
    else:
        pieces = [Styled("NOT CHECKED", "warning"), ": ascemu compared the result with nothing."]
    if warnings := sum(len(report.diagnostics) for report in reports):
        return [*pieces, " ", Styled(f"{counted(warnings, 'warning')}.", "warning", "diagnostic-1")]
    if any(report.settings.get("checks") is False for report in reports):
        return [*pieces, " Races were not looked for."]
    return [*pieces, " The checker found nothing."] if found is None or found.passed else pieces


def tensors(report: ReportData) -> dict[str, str]:
    """The operator's, or else the kernel's arguments."""
    return report.call.tensors if report.call else report.arguments


def launched(report: ReportData) -> list[Pieces]:
    """Its shapes, types and tiling."""
    parts = {"Arguments": report.arguments}
    if call := report.call:
        parts = {f"Operator {call.name}": call.tensors, "Attributes": call.attributes, "Tiling": call.tiling}
    if report.tiling:
        parts["Tiling"] = report.tiling
    lines: list[Pieces] = [
        [Styled(f"{title}: ", "dim"), ", ".join(f"{name}={text}" for name, text in values.items())]
        for title, values in parts.items()
        if values
    ]
    return lines or [[Styled("The report records no shapes, types or tiling.", "dim")]]


def figures(report: ReportData) -> list[Table]:
    profile = report.profile
    uses = (pipes(profile), paths(report), _arithmetic(report), _cores(profile), _memories(profile))
    return [table for table in (*uses, _losses(profile)) if table.rows]


def findings(report: ReportData) -> list[Paragraph]:
    """Advice, then diagnostics. Their anchors are advice-1, diagnostic-1 and so on."""
    advice = [line for number, each in enumerate(report.advice, 1) for line in _advice(each, number, report.cycles)]
    found = diagnostics(report.diagnostics)
    return [Paragraph(lines, title) for title, lines in (("Advice", advice), ("Diagnostics", found)) if lines]


def diagnostics(found: Sequence[Diagnostic]) -> list[Pieces]:
    return [line for number, each in enumerate(found, 1) for line in _diagnostic(each, number)]


def pipes(profile: Profile) -> Table:
    rows: list[list[Cell]] = []
    for name, use in profile.pipes.items():
        kind, _, pipe = name.partition(".")
        if use.instructions or use.busy:
            times = [whole(use.busy), whole(use.waiting), whole(use.stalled)]
            rows.append([f"{kind} {pipe}", Styled(pipe_role(pipe), "dim"), *times, Meter(use.utilisation)])
    headers = ["pipe", "", "busy", "waiting", "queue full", "of core time"]
    return Table("Pipes, in mean cycles a core", headers, "llrrrl", rows)


def paths(report: ReportData) -> Table:
    """The last column is the figure by which the bottleneck is judged."""
    profile = report.profile
    rows: list[list[Cell]] = []
    for name, use in profile.paths.items():
        rates = [figure(use.gb_per_s), figure(use.peak_gb_per_s), percent(use.utilisation)]
        load = load_while_running(profile, report.cycles, name) if report.cycles and use.peak_gb_per_s else None
        rows.append([name, size(use.bytes), *rates, Meter(load)])
    hits = "" if profile.l2_hit_rate is None else f", with an L2 hit rate of {percent(profile.l2_hit_rate)} on reads"
    headers = ["path", "moved", "GB/s", "peak", "of peak", "while the cores run"]
    return Table(f"Bandwidth, launch overhead included{hits}", headers, "lrrrrl", rows)


def _arithmetic(report: ReportData) -> Table:
    rows: list[list[Cell]] = []
    for unit, work in report.profile.arithmetic.items():
        rate = ratio(work.operations * report.clock_mhz / 1000, report.cycles)
        peak = work.peak_per_cycle * report.clock_mhz / 1000
        rows.append([unit, whole(work.operations), figure(rate), figure(peak), Meter(ratio(rate, peak))])
    return Table(
        "Arithmetic, against the whole chip", ["unit", "operations", "Gop/s", "peak", "of peak"], "lrrrl", rows
    )


def _cores(profile: Profile) -> Table:
    rows: list[list[Cell]] = [
        [kind, f"{use.used} of {use.available}", *map(whole, (use.fastest, use.mean, use.slowest)), Meter(use.balance)]
        for kind, use in profile.balance.items()
    ]
    return Table("Cores, in cycles", ["kind", "used", "fastest", "mean", "slowest", "balance"], "lrrrrl", rows)


def _memories(profile: Profile) -> Table:
    rows: list[list[Cell]] = [
        [name, str(len(use.buffers)), size(use.peak_bytes), size(use.capacity_bytes), Meter(use.utilisation)]
        for name, use in profile.memories.items()
    ]
    return Table("Buffers", ["memory", "buffers", "peak", "capacity", "use"], "lrrrl", rows)


def _source(where: Where | None) -> list[Cell]:
    return [place(where), Styled(where.text, "code")] if where else ["", ""]


def _losses(profile: Profile) -> Table:
    rows: list[list[Cell]] = [
        [_CAUSES.get(cause, cause), whole(loss.cycles), *_source(loss.where)] for cause, loss in profile.lost.items()
    ]
    return Table("Lost cycles, as means a core", ["cause", "cycles", "mostly at", ""], "lrll", rows)


def critical_path(report: ReportData) -> list[Table]:
    """The costliest lines, each with the costliest of its callers. No table if there are none."""
    noticeable = (report.cycles or 0) / 100
    on_path = sorted((line for line in report.profile.lines if line.critical), key=lambda line: -(line.critical or 0))
    shown = [line for line in on_path[:_LINES_LISTED] if (line.critical or 0) > noticeable]
    rows: list[list[Cell]] = []
    for line in shown:
        rows.append([Meter(ratio(line.critical, report.cycles)), line.pipe, *_source(line.where)])
        callers = _by_caller(line)
        for caller, cycles in callers.most_common(_CALLS_LISTED):
            if cycles > noticeable:
                part = f"{percent(ratio(cycles, report.cycles))} " if len(callers) > 1 else ""
                rows.append(["", Styled(f"{part}from", "dim"), *_source(caller)])
    if rows and (rest := on_path[len(shown) :]):
        others = Styled(counted(len({line.where for line in rest}), "other line"), "dim")
        rows.append([Meter(ratio(sum(line.critical or 0 for line in rest), report.cycles)), "", others, ""])
    return [Table("Critical path", ["of the launch", "pipe", "line", ""], "llll", rows)] if rows else []


def _by_caller(line: Line) -> Counter[Where]:
    """A line's cycles on the critical path by caller: the nearest callers that tell its calls apart."""
    calls = [call for call in line.calls if call.critical and call.callers]
    depths = range(min((len(call.callers) for call in calls), default=0))
    depth = next((each for each in depths if len({call.callers[each] for call in calls}) > 1), 0)
    shares = Counter[Where]()
    for call in calls:
        shares[call.callers[depth]] += call.critical or 0
    return shares


def _places(places: Sequence[Where], between: str) -> Pieces:
    pieces: Pieces = []
    for where in places:
        pieces += [between, place(where)]
    return pieces[1:]


def _advice(advice: Advice, number: int, cycles: int | None) -> list[Pieces]:
    stake = f" saves {whole(advice.cycles)} cycles, {percent(ratio(advice.cycles, cycles))} of the time"
    code = Styled(advice.code, "warning", anchor=f"advice-{number}")
    others: Pieces = [" The same goes for ", *_places(advice.also, ", "), "."] if advice.also else []
    lines: list[Pieces] = [
        [code, " at ", place(advice.where), ":", Styled(stake, "dim")],
        ["  ", Styled(advice.where.text, "code")],
    ]
    if advice.callers:
        further = ", …" if len(advice.callers) > _CALLERS_NAMED else ""
        lines.append(["  called from ", *_places(advice.callers[:_CALLERS_NAMED], ", from "), further])
    return [*lines, ["  ", advice.evidence], ["  ", advice.mend, *others]]


def _diagnostic(diagnostic: Diagnostic, number: int) -> list[Pieces]:
    first, *rest = str(replace(diagnostic, locations=())).split("\n")
    head, colon, message = first.partition(":")
    tone = "bad" if diagnostic.severity == "error" else "warning"
    lines: list[Pieces] = [[Styled(head, tone, anchor=f"diagnostic-{number}"), colon + message]]
    lines += [[Styled(line, "code")] for line in rest]
    for each in diagnostic.locations:
        link = Styled(f"{each.file}:{each.line}", "plain", Where(each.file, each.line, each.text))
        lines.append(["  --> ", link, f": {each.label}" if each.label else ""])
        if each.text:
            lines.append(["      ", Styled(each.text, "code")])
    return lines

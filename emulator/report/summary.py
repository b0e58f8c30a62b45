"""What a report says, as paragraphs and tables."""

from __future__ import annotations

from ascemu.errors import Diagnostic
from ascemu.report.data import ReportData
from ascemu.report.model import Advice, Profile, Where, ratio
from ascemu.report.view import Block, Cell, Meter, Paragraph, Styled, Table
from ascemu.report.words import counted, figure, percent, pipe_role, size, whole

_LINES_LISTED = 4
_CAUSES = {
    "bank_conflict": "bank conflicts",
    "alignment": "alignment",
    "short_bursts": "short bursts",
    "contention": "contention",
}


def summarise(report: ReportData) -> list[Block]:
    return [headline(report), *figures(report), *findings(report)]


def uncalibrated(chip: str) -> Styled:
    return Styled(f"The timing of {chip} is uncalibrated: it has not been checked against measurements.", "warning")


def headline(report: ReportData) -> Paragraph:
    profile = report.profile
    facts = [counted(report.blocks, "block"), report.kernel_type, counted(profile.instructions, "instruction")]
    if report.cycles is not None and "l2" in report.settings:
        facts.append(f"L2 {report.settings['l2']}")
    facts += [f"{name} off" for name in ("values", "checks", "timing") if report.settings.get(name) is False]
    lines: list[list[str | Styled]] = [
        [Styled(f"{report.kernel} on {report.chip}", "title"), Styled(f"  {', '.join(facts)}", "dim")]
    ]
    if report.cycles is not None:
        overhead = f"  at {report.clock_mhz:g} MHz, with {whole(profile.launch_cycles)} cycles of launch overhead"
        time = f"{whole(report.cycles)} cycles, {figure(report.duration_us)} µs"
        lines.append([Styled(time, "strong"), Styled(overhead, "dim")])
        if profile.bottleneck:
            lines.append([profile.bottleneck.sentence])
        if not report.calibrated:
            lines.append([uncalibrated(report.chip)])
        elif report.expected_error:
            half, most = report.expected_error
            error = f"Expect an error of {half:.0%} against the real chip; nine kernels in ten are within {most:.0%}."
            lines.append([Styled(error, "dim")])
    return Paragraph(lines)


def figures(report: ReportData) -> list[Table]:
    profile = report.profile
    uses = (pipes(profile), paths(profile), _arithmetic(report), _cores(profile), _memories(profile))
    return [table for table in (_tiling(report), *uses, _losses(profile), _lines(report)) if table.rows]


def findings(report: ReportData) -> list[Paragraph]:
    """Advice, then diagnostics."""
    advice = [line for each in report.advice for line in _advice(each, report.cycles)]
    diagnostics = [line for each in report.diagnostics for line in _diagnostic(each)]
    return [Paragraph(lines, title) for title, lines in (("Advice", advice), ("Diagnostics", diagnostics)) if lines]


def _tiling(report: ReportData) -> Table:
    return Table("Tiling", ["field", "value"], "lw", list((report.tiling or {}).items()))


def pipes(profile: Profile) -> Table:
    rows: list[list[Cell]] = []
    for name, use in profile.pipes.items():
        kind, _, pipe = name.partition(".")
        if use.instructions or use.busy:
            times = [whole(use.busy), whole(use.waiting), whole(use.stalled)]
            rows.append([f"{kind} {pipe}", Styled(pipe_role(pipe), "dim"), *times, Meter(use.utilisation)])
    headers = ["pipe", "", "busy", "waiting", "queue full", "of core time"]
    return Table("Pipes, in mean cycles a core", headers, "llrrrl", rows)


def paths(profile: Profile) -> Table:
    rows: list[list[Cell]] = [
        [name, size(use.bytes), figure(use.gb_per_s), figure(use.peak_gb_per_s), Meter(use.utilisation)]
        for name, use in profile.paths.items()
    ]
    hits = "" if profile.l2_hit_rate is None else f", with an L2 hit rate of {percent(profile.l2_hit_rate)} on reads"
    return Table(f"Bandwidth{hits}", ["path", "moved", "GB/s", "peak", "of peak"], "lrrrl", rows)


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
    return [str(where), Styled(where.text, "code")] if where else ["", ""]


def _losses(profile: Profile) -> Table:
    rows: list[list[Cell]] = [
        [_CAUSES.get(cause, cause), whole(loss.cycles), *_source(loss.where)] for cause, loss in profile.lost.items()
    ]
    return Table("Lost cycles, as means a core", ["cause", "cycles", "mostly at", ""], "lrll", rows)


def _lines(report: ReportData) -> Table:
    costliest = sorted(report.profile.lines, key=lambda line: -(line.critical or 0))[:_LINES_LISTED]
    rows: list[list[Cell]] = [
        [Meter(ratio(line.critical, report.cycles)), line.pipe, *_source(line.where)]
        for line in costliest
        if 100 * (line.critical or 0) > (report.cycles or 0)
    ]
    return Table("Critical path", ["of the launch", "pipe", "line", ""], "llll", rows)


def _advice(advice: Advice, cycles: int | None) -> list[list[str | Styled]]:
    stake = f" saves {whole(advice.cycles)} cycles, {percent(ratio(advice.cycles, cycles))} of the time"
    others = f" The same goes for {', '.join(map(str, advice.also))}." if advice.also else ""
    return [
        [Styled(advice.code, "warning"), f" at {advice.where}:", Styled(stake, "dim")],
        ["  ", Styled(advice.where.text, "code")],
        ["  ", advice.evidence],
        ["  ", advice.mend + others],
    ]


def _diagnostic(diagnostic: Diagnostic) -> list[list[str | Styled]]:
    first, *rest = str(diagnostic).split("\n")
    head, colon, message = first.partition(":")
    tone = "bad" if diagnostic.severity == "error" else "warning"
    places: list[list[str | Styled]] = [[Styled(line, "code")] for line in rest]
    return [[Styled(head, tone), colon + message], *places]

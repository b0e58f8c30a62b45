"""Two launches against each other: each a saved report, or msprof's files from a board."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ascemu.errors import InputError, unknown
from ascemu.files import parse_json, read_text
from ascemu.paths import RelativePaths
from ascemu.report import gate, launches
from ascemu.report.launches import operator_of
from ascemu.report.model import ratio
from ascemu.report.msprof.columns import DURATION
from ascemu.report.msprof.reading import core_means, read_msprof
from ascemu.report.msprof.writing import msprof_tables
from ascemu.report.report import Report
from ascemu.report.reports import Reports
from ascemu.report.summary import uncalibrated
from ascemu.report.view import Block, Cell, Paragraph, Styled, Table
from ascemu.report.words import UNKNOWN, counted, figure, percent, whole

FORMAT, VERSION = "ascemu-diff", 1
_SHOWN = (
    DURATION,
    "cycles",
    "launch cycles",
    "instructions",
    "Block Dim",
    "Current Freq",
    *(f"aic_{pipe}time(us)" for pipe in ("", "cube_", "mte1_", "mte2_", "mte3_", "fixpipe_", "scalar_")),
    *(f"aiv_{pipe}time(us)" for pipe in ("", "vec_", "mte2_", "mte3_", "scalar_")),
    "read_main_memory_datas(KB)",
    "write_main_memory_datas(KB)",
    "aic_read_hit_rate(%)",
    "aiv_read_hit_rate(%)",
    "aiv_vec_total_cflt_ratio",
    "HBM(GB/s)",
    *(f"{memory}_peak(KB)" for memory in ("UB", "L1", "L0A", "L0B", "L0C")),
)
_ADDED_UP = (DURATION, "cycles", "launch cycles", "instructions")
_LINES_LISTED = 5


@dataclass(frozen=True)
class Side:
    path: str
    title: str
    figures: dict[str, float]
    report: Report | None = None
    resolution: float | None = None  # the model's; None for a measurement
    calibrated: bool = True
    settings: Mapping[str, str] = field(default_factory=dict)
    operators: Mapping[str, float] = field(default_factory=dict)  # the µs of each, if it has several launches


@dataclass(frozen=True)
class Diff:
    a: Side
    b: Side
    fail_above: float | None = None  # the percentage by which B may be slower

    def change(self, name: str) -> float | None:
        """B against A, as a fraction of A."""
        a, b = self.a.figures.get(name), self.b.figures.get(name)
        return None if a is None or b is None else 0.0 if a == b else ratio(b - a, a)

    def verdict(self) -> str:
        change = self.change(DURATION)
        if change is None:
            return f"The times cannot be compared: one side has no {DURATION}."
        resolutions = [side.resolution for side in (self.a, self.b) if side.resolution is not None]
        if len(resolutions) == 1:
            estimate, measured = (self.b, self.a) if self.a.resolution is None else (self.a, self.b)
            error = ratio(estimate.figures[DURATION] - measured.figures[DURATION], measured.figures[DURATION])
            return f"The estimate differs from msprof's time by {_signed(error)}."
        resolution = max(resolutions, default=0)
        if abs(change) <= resolution:
            return f"A tie: the times are within the model's resolution of {percent(resolution)}."
        faster, times = ("B", ratio(1, 1 + change)) if change < 0 else ("A", 1 + change)
        return f"{faster} is {figure(times)}× as fast."

    @property
    def passed(self) -> bool | None:
        """Whether B is within the limit. None without one."""
        if self.fail_above is None:
            return None
        if (change := self.change(DURATION)) is None:
            raise InputError(f"the limit cannot be checked: a side has no {DURATION}, or A's is 0")
        return not gate.is_above(change, self.fail_above)

    def gate_line(self) -> list[str | Styled]:
        change = self.change(DURATION) or 0
        how = f"{abs(change):.2%} {'slower than' if change > 0 else 'faster than'}" if change else "as fast as"
        word = Styled("PASSED", "good") if self.passed else Styled("FAILED", "bad")
        return [word, f": B is {how} A, and may be {self.fail_above:g}% slower."]

    def caveats(self) -> list[str]:
        """Why the verdict may say less about the kernels than it seems to."""
        differing = gate.differences(self.a.settings, self.b.settings, "in A", "in B")
        chips = dict.fromkeys(side.settings["chip"] for side in (self.a, self.b) if not side.calibrated)
        caveats = [f"The settings differ: {'; '.join(differing)}."] if differing else []
        return caveats + [uncalibrated(chip).text for chip in chips]

    def to_dict(self) -> dict[str, Any]:
        sides = {"a": self.a, "b": self.b}
        paths = RelativePaths()
        return {
            "format": FORMAT,
            "version": VERSION,
            **{name: {"path": paths.of(side.path), "title": side.title} for name, side in sides.items()},
            "verdict": self.verdict(),
            "caveats": self.caveats(),
            "fail_above": self.fail_above,
            "passed": self.passed,
            "figures": {
                name: {"a": self.a.figures.get(name), "b": self.b.figures.get(name), "change": self.change(name)}
                for name in self.a.figures | self.b.figures
            },
        }

    def blocks(self) -> list[Block]:
        lines: list[list[str | Styled]] = []
        for letter, side in (("A", self.a), ("B", self.b)):
            lines.append([Styled(f"{letter}  {side.title}", "title"), Styled(f"  {side.path}", "dim")])
            if side.report and side.report.bottleneck:
                lines.append(["   ", side.report.bottleneck.sentence])
        lines.append([Styled(self.verdict(), "strong")])
        lines += [[Styled(caveat, "warning")] for caveat in self.caveats()]
        rows: list[list[Cell]] = []
        for name in _SHOWN:
            values = [side.figures.get(name) for side in (self.a, self.b)]
            if any(values) and (name == DURATION or None not in values or (self.a.report and self.b.report)):
                shown = whole if all(float(each or 0).is_integer() for each in values) else figure
                rows.append([name, *map(shown, values), _signed(self.change(name))])
        tables = [Table("Figures; those of cores are means", ["", "A", "B", "change"], "lrrr", rows), self._lines()]
        closing = [] if self.fail_above is None else [Paragraph([self.gate_line()])]
        return [Paragraph(lines), *(table for table in (*tables, self._operators()) if table.rows), *closing]

    def _operators(self) -> Table:
        a, b = self.a.operators, self.b.operators
        names = sorted({**a, **b} if a and b else (), key=lambda name: -abs(b.get(name, 0) - a.get(name, 0)))
        rows: list[list[Cell]] = [
            [
                name,
                figure(a.get(name)),
                figure(b.get(name)),
                _signed(ratio(b.get(name, 0) - a.get(name, 0), a.get(name))),
            ]
            for name in names
        ]
        return Table("By operator, in µs", ["operator", "A", "B", "change"], "lrrr", rows)

    def _lines(self) -> Table:
        """Lines are matched by their text, since an edit moves their numbers."""
        a, b = Counter[str](), Counter[str]()
        reports = [side.report for side in (self.a, self.b) if side.report]
        if len(reports) == 2 and all(line.critical is not None for each in reports for line in each.profile.lines):
            for critical, report in zip((a, b), reports, strict=True):
                for line in report.profile.lines:
                    critical[line.where.text or str(line.where)] += line.critical or 0
        changed = sorted((text for text in a | b if a[text] != b[text]), key=lambda text: -abs(b[text] - a[text]))
        rows: list[list[Cell]] = [
            [whole(a[text]), whole(b[text]), f"{b[text] - a[text]:+,}", Styled(text, "code")]
            for text in changed[:_LINES_LISTED]
        ]
        return Table("Cycles on the critical path", ["A", "B", "change", "line"], "rrrl", rows)


def _signed(fraction: float | None) -> str:
    return UNKNOWN if fraction is None else f"{fraction:+.1%}"


def diff(a: str, b: str, operator: str | None = None, fail_above: float | None = None) -> Diff:
    saved = {path: _of_saved(path, data, operator) for path in (a, b) if (data := _document(path)) is not None}
    hint = next((side.report.kernel for side in saved.values() if side.report), "")
    before, after = (saved.get(path) or _of_msprof(path, operator, hint) for path in (a, b))
    return Diff(before, after, fail_above)


def _document(path: str) -> dict[str, Any] | None:
    """A saved JSON document, or None for a profiler's folder or table."""
    if os.path.isdir(path):
        return None
    text = read_text(path)
    if text.lstrip().startswith("{"):
        return parse_json(text, path)
    if path.lower().endswith(".json"):
        raise InputError(f"{path} is not an ascemu report: it begins {text[:40]!r}")
    return None


def _of_saved(path: str, data: dict[str, Any], operator: str | None) -> Side:
    """A report, or the record of several launches: their totals, or those of the kernel or operator that is named."""
    run = Reports.from_dict(data, path)
    if run.verdict and not run.verdict.passed:
        reason = run.verdict.reason.partition("\n")[0]
        raise InputError(f"{path} is of a run that failed, so its time means nothing: {reason}")
    if not run:
        raise InputError(f"{path} is of a run that launched nothing, so it has no times")
    if operator is not None and len(run) > 1:
        names = [name for report in run for name in (report.kernel, operator_of(report))]
        if operator not in names:
            raise InputError(f"{path}: {unknown('kernel or operator', operator, names)}")
        of_kernel = [report for report in run if report.kernel == operator]
        run = Reports(of_kernel or (report for report in run if operator_of(report) == operator))
    sides = [_of_report(path, report) for report in run]
    if len(sides) == 1:
        return sides[0]
    totals = {name: sum(side.figures[name] for side in sides) for name in _ADDED_UP}
    calibrated, resolution = all(each.calibrated for each in run), max(each.resolution for each in run)
    by_operator = {each.name: each.duration_us or 0 for each in run.by_operator}
    return Side(path, launches.title(run), totals, None, resolution, calibrated, gate.settings_of(run), by_operator)


def _of_report(path: str, report: Report) -> Side:
    if report.cycles is None:
        raise InputError(f"{path} was made with timing off, so it has no times to compare")
    profile = report.profile
    figures = core_means(row for rows in msprof_tables(report).values() for row in rows)
    figures |= {
        "cycles": report.cycles,
        "launch cycles": profile.launch_cycles or 0,
        "instructions": profile.instructions,
    }
    figures |= {f"{name}(GB/s)": use.gb_per_s for name, use in profile.paths.items() if use.gb_per_s is not None}
    figures |= {f"{name}_peak(KB)": use.peak_bytes / 1024 for name, use in profile.memories.items()}
    title = f"{report.kernel} on {report.chip}"
    return Side(path, title, figures, report, report.resolution, report.calibrated, gate.settings_of([report]))


def _of_msprof(path: str, operator: str | None, hint: str) -> Side:
    measured = read_msprof(path, operator, hint=hint)
    runs = f", median of {counted(measured.launches, 'run')}" if measured.launches > 1 else ""
    if measured.estimated:  # the files do not say how fine the model is, but they are no measurement
        return Side(path, f"{measured.operator} as ascemu estimated it{runs}", measured.figures, resolution=0.0)
    return Side(path, f"{measured.operator} by msprof{runs}", measured.figures)

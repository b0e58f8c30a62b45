"""The data from which templates/timeline.js draws a timeline."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from ascemu.report import launches
from ascemu.report.data import ReportData
from ascemu.report.html.charts import PIPE_COLOURS
from ascemu.report.html.markup import Scope, joined, tag
from ascemu.report.html.page import drawing
from ascemu.report.timeline import Label, Timeline, in_sequence
from ascemu.report.words import counted

_MOST_JOINT_SLICES = 2_000_000
_NO_TIMELINE = "timing or the timeline was off, or the launch was longer than its limit"


def timeline(report: ReportData, scope: Scope, until_us: float | None = None) -> Markup:
    """It opens on the block that ends last, and runs to the launch's end or to `until_us`."""
    if report.timeline is None:
        return tag("p.dim", f"No timeline: {_NO_TIMELINE}.")
    blocks: dict[int, list[str]] = {}
    for core in report.profile.cores:
        if core.name in report.timeline.cores:
            blocks.setdefault(core.block, []).append(core.name)
    last = report.profile.last_core
    view = {
        "launches": [_launch(report, report.timeline, 0)],
        "groups": list(blocks.values()) or [list(report.timeline.cores)],
        "first": last.name if last else "",
        "mhz": report.clock_mhz,
        "until": until_us,
    }
    drawn = _drawing(report.timeline, [_label(each, scope) for each in report.timeline.labels], view)
    kept, issued = report.timeline.instructions, report.profile.instructions
    if kept >= issued:
        is_marked = report.timeline.critical.any() or not kept
        return drawn if is_marked else joined(drawn, tag("p.dim", "This report does not mark the critical path."))
    part = "the start of the block" if _cut_at(report, report.timeline) is not None else "the block"
    return joined(drawn, tag("p.dim", f"Only {part} that ends last was kept: {kept:,} of {issued:,} instructions."))


def joint_timeline(
    reports: Sequence[ReportData], scopes: Sequence[Scope | None], until_us: float | None = None
) -> Markup:
    """Launches back to back, each by its block that ends last. Slices lead to the source in their launch's scope."""
    if not any(report.timeline for report in reports) or launches.total_us(reports) is None:
        return tag("p.dim", f"No timeline: {_NO_TIMELINE}.")
    parts, spans, labels = [], [], []
    clock_mhz, most = reports[0].clock_mhz, _MOST_JOINT_SLICES // len(reports)
    for report, scope, began in zip(reports, scopes, launches.start_times(reports), strict=False):
        part = report.last_block(most)
        span = _launch(report, part, began)
        span["link"] = scope.id("launch") if scope else None
        if part is not None:
            places = list(_places_in_block(part.cores))
            span["cores"] = dict(zip(places, part.cores, strict=True))
            scale, offset = clock_mhz / report.clock_mhz, round(began * clock_mhz)
            start, end = (np.rint(each * scale).astype(np.int64) + offset for each in (part.start, part.end))
            cores = dict(zip(places, part.cores.values(), strict=True))
            parts.append(replace(part, cores=cores, start=start, end=end))
            labels += [_label(each, scope) for each in part.labels]
        spans.append(span)
    joint, labels = _without_repeats(in_sequence(parts), labels)
    view = {"launches": spans, "groups": [list(joint.cores)], "first": "", "mhz": clock_mhz, "until": until_us}
    note = "Each launch is shown by its block that ends last."
    if missing := len(reports) - len(parts):
        note += f" {counted(missing, 'timeline')} of {len(reports)} missing: {_NO_TIMELINE}."
    return joined(_drawing(joint, labels, view), tag("p.dim", note))


def _places_in_block(cores: Iterable[str]) -> Iterator[str]:
    """AIC, AIV and AIV(2), for whichever cores a block has."""
    seen = Counter[str]()
    for core in cores:
        kind = core.rstrip(string.digits)
        seen[kind] += 1
        yield kind if seen[kind] == 1 else f"{kind}({seen[kind]})"


def _without_repeats(joint: Timeline, labels: list[dict[str, Any]]) -> tuple[Timeline, list[dict[str, Any]]]:
    """A model launches the same kernels again and again, and their labels would fill the page."""
    numbers: dict[str, int] = {}
    renumbered = [numbers.setdefault(repr(label), len(numbers)) for label in labels]
    distinct = dict(zip(renumbered, labels, strict=True))
    return replace(joint, label=joint.by_label(renumbered)), list(distinct.values())


def _drawing(shown: Timeline, labels: list[dict[str, Any]], view: dict[str, Any]) -> Markup:
    packed = shown.pack()
    content = {"cores": packed.cores, "slices": packed.slices, "links": packed.links, "labels": labels}
    return drawing("timeline", content | {"colours": PIPE_COLOURS} | view)


def _label(label: Label, scope: Scope | None) -> dict[str, Any]:
    stack = [label.where, *label.callers]
    return {
        "name": label.name,
        "pipe": label.pipe,
        "role": label.role,
        "detail": label.detail,
        "stack": [{"place": str(each), "text": each.text, "link": scope and scope.id(each)} for each in stack],
    }


def _launch(report: ReportData, kept: Timeline | None, began: float) -> dict[str, Any]:
    """Times in µs. The cores start at `running`, and from `cut` on nothing was kept."""
    running = min((core.start for core in report.profile.cores if not kept or core.name in kept.cores), default=0)
    cut = running if kept is None else _cut_at(report, kept)
    return {
        "name": report.kernel,
        "mhz": report.clock_mhz,
        "start": began,
        "running": began + running / report.clock_mhz,
        "cut": None if cut is None else began + cut / report.clock_mhz,
        "end": began + (report.duration_us or 0),
    }


def _cut_at(report: ReportData, kept: Timeline) -> int | None:
    issued = sum(sum(core.instructions.values()) for core in report.profile.cores if core.name in kept.cores)
    return int(kept.start.max(initial=0)) if kept.instructions < issued else None

"""The charts, as plotly figures."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from ascemu import schema
from ascemu.report.data import ReportData
from ascemu.report.html.markup import card, joined, tag
from ascemu.report.html.page import drawing
from ascemu.report.model import Profile, ratio, share
from ascemu.report.words import figure, size

# In the order of the timeline's lanes.
PIPE_COLOURS = {
    "S": "#8a94a6",
    "MTE2": "#2f7ed8",
    "MTE1": "#17a2a8",
    "M": "#d1495b",
    "V": "#2a9d5c",
    "FIX": "#8e5bbf",
    "MTE3": "#ee9b2f",
}
_SERIES = [colour for pipe, colour in PIPE_COLOURS.items() if pipe != "S"]
_GREY = "#5b6575"
_DOWNWARDS = {"autorange": "reversed", "automargin": True, "type": "category"}


def label(text: str) -> str:
    """plotly reads tags and entities in its labels."""
    return html.escape(text, quote=False)


def chart(title: str, traces: Sequence[dict[str, Any]], height: int = 300, **layout: Any) -> Markup:
    return (
        card(title, drawing("chart", {"data": traces, "layout": {"height": height, **layout}})) if traces else Markup()
    )


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "automargin": True, **settings}


def times(durations: Mapping[str, float | None], winners: int) -> Markup:
    """Bars from the top down; the first `winners` stand out."""
    colours = [PIPE_COLOURS["V" if index < winners else "S"] for index in range(len(durations))]
    names, lengths = [f"{label(name)} " for name in durations], list(durations.values())
    trace = {"type": "bar", "orientation": "h", "y": names, "x": lengths, "marker": {"color": colours}}
    height = max(300, 70 + 20 * len(names))
    return chart("Time", [trace] if names else [], height, xaxis=axis("µs"), yaxis=_DOWNWARDS)


def timeline(report: ReportData, until_us: float | None = None) -> Markup:
    """It opens on the block that ends last."""
    if report.timeline is None:
        return tag("p.dim", "No timeline: timing or the timeline was off, or the launch was longer than its limit.")
    blocks: dict[int, list[str]] = {}
    for core in report.profile.cores:
        if core.name in report.timeline.cores:
            blocks.setdefault(core.block, []).append(core.name)
    slowest = report.profile.last_core
    view = {
        "groups": list(blocks.values()),
        "first": slowest.name if slowest else "",
        "mhz": report.clock_mhz,
        "until": until_us,
        "colours": PIPE_COLOURS,
    }
    drawn = drawing("timeline", schema.plain(report.timeline.pack()) | view)
    issued = sum(sum(core.instructions.values()) for core in report.profile.cores if core.name in report.timeline.cores)
    if report.timeline.instructions < issued:
        return joined(drawn, tag("p.dim", f"Only the first {report.timeline.instructions:,} instructions were kept."))
    return drawn


def cores(profile: Profile) -> Markup:
    names = [label(core.name) for core in profile.cores]
    times = [core.cycles for core in profile.cores]
    traces: list[dict[str, Any]] = [
        {"type": "bar", "name": "core", "x": names, "y": times, "marker": {"color": "#dde3ec"}}
    ]
    for pipe, colour in PIPE_COLOURS.items():
        if any(busy := [core.busy.get(pipe) for core in profile.cores]):
            traces.append(
                {"mode": "markers", "name": pipe, "x": names, "y": busy, "marker": {"color": colour, "size": 6}}
            )
    layout: dict[str, Any] = {
        "xaxis": {"type": "category", "nticks": 12},
        "yaxis": axis("cycles"),
        "hovermode": "x unified",
    }
    return chart("Each core's time, and its pipes' busy time", traces if names else [], **layout)


def roofline(reports: Mapping[str, ReportData]) -> Markup:
    """Operations a second against operations for each byte that the cores exchange with GM."""
    points, roofs, slopes = [], dict[str, float](), dict[str, float]()
    for name, report in reports.items():
        profile = report.profile
        slopes |= {p: peak for p, use in profile.paths.items() if p in ("HBM", "L2") and (peak := use.peak_gb_per_s)}
        for unit, work in profile.arithmetic.items():
            intensity, rate = (
                ratio(work.operations, profile.gm_bytes),
                ratio(work.operations / 1000, report.duration_us),
            )
            if intensity and rate and work.peak_per_cycle:
                roofs[unit] = max(roofs.get(unit, 0), work.peak_per_cycle * report.clock_mhz / 1000)
                points.append((label(name if len(profile.arithmetic) == 1 else f"{name}, {unit}"), intensity, rate))
    if not points or not slopes:
        return Markup()
    top = max(roofs.values())
    marks = [x for _, x, _ in points] + [roof / slope for roof in roofs.values() for slope in slopes.values()]
    left, right = min(marks) / 10, max(marks) * 10
    traces = [
        _roof(f"{name} {figure(slope)} GB/s", [left, top / slope], [left * slope, top], dash)
        for (name, slope), dash in zip(slopes.items(), ("dot", "dash"), strict=False)
    ]
    for unit, roof in roofs.items():
        ridge = roof / max(slopes.values())
        traces.append(_roof(f"{label(unit)} {figure(roof)} Gop/s", [ridge, right], [roof, roof], "solid"))
    for index, (name, x, y) in enumerate(points):
        marker = {"size": 11, "color": _SERIES[index % len(_SERIES)]}
        traces.append({"mode": "markers", "name": name, "x": [x], "y": [y], "marker": marker})
    x_axis, y_axis = (axis(title, type="log", dtick=1) for title in ("operations a byte of GM traffic", "Gop/s"))
    return chart("Roofline", traces, xaxis=x_axis, yaxis=y_axis)


def _roof(name: str, x: list[float], y: list[float], dash: str) -> dict[str, Any]:
    return {"mode": "lines", "name": name, "x": x, "y": y, "line": {"color": _GREY, "dash": dash, "width": 1.5}}


def buffer_map(profile: Profile) -> Markup:
    """One row for each memory, and more where its buffers overlap."""
    bars, colours = [], dict[object, str]()
    for memory, use in profile.memories.items():
        reached: list[int] = []
        for buffer in use.buffers:
            row = next((index for index, end in enumerate(reached) if end <= buffer.start), len(reached))
            reached[row : row + 1] = [buffer.start + buffer.size]
            name = f"{memory}, {size(use.capacity_bytes)}" if row == 0 else f"{memory}, overlay {row}"
            about = (f"{buffer.label}: {size(buffer.size)} at {buffer.start:#x}", str(buffer.where), buffer.where.text)
            colour = colours.setdefault((buffer.where, buffer.label), _SERIES[len(colours) % len(_SERIES)])
            place = [share(each, use.capacity_bytes) for each in (buffer.start, buffer.size)]
            bars.append((label(name), *place, label(buffer.label), "<br>".join(map(label, about)), colour))
    if not bars:
        return Markup()
    rows, starts, sizes, names, hover, fill = zip(*bars, strict=True)
    trace: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "y": rows,
        "base": starts,
        "x": sizes,
        "text": names,
        "hovertext": hover,
    }
    trace |= {"hoverinfo": "text", "textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
    trace |= {"insidetextfont": {"color": "white"}}
    trace |= {"marker": {"color": fill, "line": {"color": "white", "width": 1}}}
    return chart(
        "Buffer map",
        [trace],
        70 + 44 * len(set(rows)),
        barmode="overlay",
        uniformtext={"mode": "hide", "minsize": 10},
        xaxis=axis("address, as a share of the memory", range=[0, 1], tickformat=".0%"),
        yaxis=_DOWNWARDS,
    )

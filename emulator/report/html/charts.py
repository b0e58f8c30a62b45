"""The charts, as plotly figures."""

from __future__ import annotations

import html
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from ascemu.report.data import ReportData
from ascemu.report.html.markup import Scope, card, tag
from ascemu.report.html.page import drawing
from ascemu.report.model import Profile, ratio, share
from ascemu.report.words import figure, size

# In the order of the timeline's lanes.
PIPE_COLOURS = {
    "S": "#66738a",
    "MTE2": "#2f7ed8",
    "MTE1": "#17a2a8",
    "M": "#d1495b",
    "V": "#2a9d5c",
    "FIX": "#8e5bbf",
    "MTE3": "#ee9b2f",
}
_SERIES = [colour for pipe, colour in PIPE_COLOURS.items() if pipe != "S"]
_GREY = "#5b6575"
_LEVELS = {"HBM": ("#d1495b", "circle"), "L2": ("#2f7ed8", "diamond")}  # each one's colour and symbol
_STRIP_PIXELS = 28
_LONGEST_NAME = 44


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
    names = [label(name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…") + " " for name in durations]
    about = [f"{label(name)}: {figure(duration)} µs" for name, duration in durations.items()]
    places = list(range(len(names)))
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": places,
        "x": list(durations.values()),
        "marker": {"color": colours},
    }
    trace |= {"hovertext": about, "hoverinfo": "text"}
    down = {"autorange": "reversed", "automargin": True, "tickvals": places, "ticktext": names}
    height = max(300, 70 + 20 * len(names))
    return chart("Time", [trace] if names else [], height, xaxis=axis("µs"), yaxis=down)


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
        "xaxis": {"type": "category", "nticks": 8},
        "yaxis": axis("cycles"),
        "hovermode": "x unified",
    }
    return chart("Each core's time, and its pipes' busy time", traces if names else [], 380, **layout)


def roofline(subjects: Mapping[str, Sequence[ReportData]]) -> Markup:
    """Each unit's operations a second, against its operations for each byte of each level's own traffic.

    A subject's launches are added up. A level's point is as far under that level's roof as its use is under its peak.
    """
    reports = [report for each in subjects.values() for report in each]
    slopes = {level: max((_peak(report, level) for report in reports), default=0) for level in _LEVELS}
    slopes = {level: peak for level, peak in slopes.items() if peak}
    roofs: dict[str, float] = {}
    for report in reports:
        for unit, work in report.profile.arithmetic.items():
            if peak := work.peak_per_cycle * report.clock_mhz / 1000:
                roofs[unit] = max(roofs.get(unit, 0), peak)
    points = []
    for index, (name, each) in enumerate(subjects.items()):
        colour = _SERIES[index % len(_SERIES)] if len(subjects) > 1 else None
        for unit, level in itertools.product(roofs, slopes):
            title = f"{level}, {unit}" if len(roofs) > 1 else level
            points += _point(f"{name} {title}" if colour else title, each, unit, level, colour)
    if not points:
        return Markup()
    top = max(roofs.values())
    marks = [each["x"][0] for each in points] + [roof / slope for roof in roofs.values() for slope in slopes.values()]
    left, right = min(marks) / 10, max(marks) * 10
    traces = [
        _roof(f"{level} {figure(slope)} GB/s", [left, top / slope], [left * slope, top], _LEVELS[level][0])
        for level, slope in slopes.items()
    ]
    for trace, dash in zip(traces, ("dash", "dot"), strict=False):
        if len(subjects) > 1:  # colours then stand for subjects
            trace["line"] |= {"color": _GREY, "dash": dash}
    for unit, roof in roofs.items():
        ridge = roof / max(slopes.values())
        traces.append(_roof(f"{label(unit)} {figure(roof)} Gop/s", [ridge, right], [roof, roof], _GREY))
    x_axis, y_axis = (
        axis(title, type="log", dtick=1) for title in ("operations a byte of the level's traffic", "Gop/s")
    )
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
    return chart("Roofline, by level of memory", traces + points, 380, xaxis=x_axis, yaxis=y_axis, legend=legend)


def _peak(report: ReportData, level: str) -> float:
    return (report.profile.paths[level].peak_gb_per_s or 0) if level in report.profile.paths else 0


def _point(name: str, reports: Sequence[ReportData], unit: str, level: str, colour: str | None) -> list[dict[str, Any]]:
    """No point where the unit did nothing, or nothing crossed the level."""
    profiles = [report.profile for report in reports]
    operations = sum(each.arithmetic[unit].operations for each in profiles if unit in each.arithmetic)
    moved = sum(each.paths[level].bytes for each in profiles if level in each.paths)
    intensity = ratio(operations, moved)
    rate = ratio(operations / 1000, sum(report.duration_us or 0 for report in reports))
    if not intensity or not rate:
        return []
    own_colour, symbol = _LEVELS[level]
    marker = {"size": 11, "color": colour or own_colour, "symbol": symbol if unit == "vector" else f"{symbol}-open-dot"}
    about = f"{label(name)}<br>{figure(rate)} Gop/s, {size(moved)} at {figure(rate / intensity)} GB/s"
    trace = {"mode": "markers", "name": label(name), "x": [intensity], "y": [rate], "hovertext": about}
    return [trace | {"marker": marker | {"line": {"width": 2 if unit != "vector" else 0}}, "hoverinfo": "text"}]


def _roof(name: str, x: list[float], y: list[float], colour: str) -> dict[str, Any]:
    """A flat roof is named where it ends, and a slope in the legend."""
    trace: dict[str, Any] = {
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": {"color": colour, "width": 1.5},
        "hoverinfo": "name",
    }
    if y[0] == y[1]:
        trace |= {"mode": "lines+text", "text": ["", name], "textposition": "top left", "showlegend": False}
    return trace


def buffer_maps(profile: Profile, scope: Scope) -> list[Markup]:
    """A strip for each memory on its own axis of addresses, with more rows where its buffers overlap."""
    colours: dict[object, str] = {}
    maps = []
    for memory, use in profile.memories.items():
        reached: list[int] = []
        bars = []
        for buffer in use.buffers:
            row = next((index for index, end in enumerate(reached) if end <= buffer.start), len(reached))
            reached[row : row + 1] = [buffer.start + buffer.size]
            made_by = (buffer.where, *buffer.callers, buffer.name)
            colour = colours.setdefault(made_by, _SERIES[len(colours) % len(_SERIES)])
            left, width = (min(share(each, use.capacity_bytes), 1) for each in (buffer.start, buffer.size))
            style = f"left:{left:.3%};width:{width:.3%};top:{row * _STRIP_PIXELS}px;background:{colour}"
            name = " ".join(filter(None, (buffer.name, buffer.label)))
            about = f"{name}\n{size(buffer.size)} at {buffer.start:#x}\n{buffer.where}: {buffer.where.text}"
            bars.append(tag("a", buffer.name or buffer.label, href=scope.href(buffer.where), style=style, title=about))
        strip = tag("div.strip", *bars, style=f"height:{max(len(reached), 1) * _STRIP_PIXELS}px")
        ticks = tag("div.ticks", *(tag("span", f"{use.capacity_bytes * step // 4:#x}") for step in range(5)))
        name = tag("div", tag("span.strong", memory), tag("div.dim", size(use.capacity_bytes)))
        maps.append(tag("div.memory", name, tag("div", strip, ticks)))
    return maps

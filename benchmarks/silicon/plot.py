"""Predicted against measured, as a page that needs no network."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence

import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from benchmarks.silicon.cases import Case
from benchmarks.silicon.running import Prediction
from benchmarks.silicon.scoring import CLOSE

Point = tuple[str, float, float]  # a label, and the measured and the predicted time


def scatter_page(cases: Sequence[Case], predictions: Mapping[str, Prediction]) -> str:
    totals: dict[str, list[Point]] = {}
    pipes: dict[str, list[Point]] = {}
    for case in cases:
        predicted = predictions[case.id]
        if case.measured_us:
            totals.setdefault(case.family, []).append((case.id, case.measured_us, predicted.us))
        for pipe, measured in case.pipes_us.items():
            if measured and predicted.pipes_us.get(pipe):
                pipes.setdefault(pipe[4:], []).append((f"{case.id} {pipe}", measured, predicted.pipes_us[pipe]))

    figure = make_subplots(1, 2, subplot_titles=["Total time, by family", "Busy time, by pipe"])
    for column, groups in enumerate((totals, pipes), 1):
        times = [point[1] for points in groups.values() for point in points] or [1.0]
        ends = [min(times) / 2, max(times) * 2]
        for factor, dash in ((1, "solid"), (1 - CLOSE, "dot"), (1 + CLOSE, "dot")):
            line = {"color": "#999", "width": 1, "dash": dash}
            guide = go.Scatter(x=ends, y=[end * factor for end in ends], mode="lines", line=line, hoverinfo="skip")
            figure.add_trace(guide.update(showlegend=False), 1, column)
        for index, (name, points) in enumerate(sorted(groups.items())):
            marker = {"color": qualitative.D3[index % 10], "symbol": "circle" if column == 1 else "diamond", "size": 7}
            dots = go.Scatter(x=[p[1] for p in points], y=[p[2] for p in points], mode="markers", marker=marker)
            labels = [f"{html.escape(label)}: {ours / theirs - 1:+.1%}" for label, theirs, ours in points]
            figure.add_trace(dots.update(name=html.escape(name), text=labels, legendgroup=str(column)), 1, column)
    figure.update_xaxes(type="log", dtick=1, title="measured µs")
    figure.update_yaxes(type="log", dtick=1, title="predicted µs")
    title = f"ascemu against real chips (dotted lines are ±{CLOSE:.0%})"
    figure.update_layout(title=title, template="plotly_white", height=640, legend_groupclick="toggleitem")
    return figure.to_html(include_plotlyjs=True, config={"displaylogo": False})

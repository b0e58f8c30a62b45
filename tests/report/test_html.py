import html
import json
import re
from dataclasses import replace

import numpy as np

from ascemu import Report
from tests.report.browser import opened
from tests.report.samples import STORED, line_of, mixed_report, run_stream

MARKUP = "</script><img src=x onerror=document.title=1><b>&amp;"
PLOT = "document.querySelector('.timeline .js-plotly-plot')"


def test_the_page_draws_and_zooms(tmp_path):
    report = run_stream(blocks=3)
    report.save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        assert page.locator(".js-plotly-plot").count() == 4  # timeline, roofline, cores and buffers
        assert report.bottleneck.sentence in page.inner_text("body")
        load = page.locator("table.source tr", has_text="# load").inner_text().split()
        assert "12" in load and str(line_of("load")) in load

        page.select_option(".timeline select", label="All cores")
        bars = page.evaluate(f"{PLOT}.data[0]")
        loads = [index for index, text in enumerate(bars["hovertext"]) if "GM-&gt;UB" in text]
        rows = np.array([label.path == "GM->UB" for label in report.timeline.labels])[report.timeline.label]
        assert [round(bars["base"][index] * 1850) for index in loads] == report.timeline.start[rows].tolist()

        page.locator(".timeline .nsewdrag").scroll_into_view_if_needed()
        box = page.locator(".timeline .nsewdrag").bounding_box()
        page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 20, steps=3)
        page.mouse.up()
        page.wait_for_function(f"() => {PLOT}.data[0].x.length < {len(bars['x'])}")
        page.mouse.dblclick(box["x"] + 100, box["y"] + 20, delay=600)  # as slow as a busy page sees it
        page.wait_for_function(f"() => {PLOT}.data[0].x.length == {len(bars['x'])}")


def test_names_and_source_stay_text(tmp_path):
    text = STORED.read_text()
    for word in ("scale", "asc.", "TQue", "AIV1", "truncated"):
        text = text.replace(word, MARKUP + word)
    Report.from_json(text).save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        assert page.title() == f"{MARKUP}scale on 910B1"
        assert page.locator("img, b, svg tspan[style*=bold]").count() == 0
        assert f"{MARKUP}asc.data_copy" in page.inner_text("table.source")
        assert f"{MARKUP}scale" in page.locator(".legendtext").all_text_contents()


def test_a_million_instructions(tmp_path):
    """With times of pure noise, which packs far worse than any kernel's."""
    report, noise, count = run_stream(blocks=1), np.random.default_rng(0), 2_000_000  # each is issued, then runs
    edges = np.cumsum(noise.integers(1, 4000, 2 * count))
    label = np.sort(noise.integers(0, len(report.timeline.labels), count))
    label = label[np.argsort(np.array([each.pipe for each in report.timeline.labels])[label], kind="stable")]
    columns = {"label": label, "event": noise.integers(0, 8, count), "start": edges[::2], "end": edges[1::2]}
    report.timeline = replace(report.timeline, cores={"AIV0": count}, **columns)
    report.save_html(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 20e6
    with opened(tmp_path / "r.html") as page:
        assert page.evaluate(f"{PLOT}.data[0].type") == "heatmap"
        page.evaluate(f"Plotly.relayout({PLOT}, {{'xaxis.range': [1000, 1100]}}).then(() => 0)")
        page.wait_for_function(f"() => {PLOT}.data[0].type == 'bar'")


def test_a_mixed_launch_shows_a_block_at_a_time():
    data = re.search(r'class="timeline"><script type="application/json">(.*?)</script>', mixed_report().to_html())
    assert json.loads(data[1])["groups"][0] == ["AIC0", "AIV0", "AIV1"]


def test_in_a_notebook():
    report = run_stream(timing=False)
    light = report._repr_html_()
    assert "stream on 910B1" in light and "<script" not in light and len(light) < 20_000
    framed = re.fullmatch(r'<iframe srcdoc="([^"]*)"[^>]*></iframe>', report.interactive()._repr_html_())
    assert html.unescape(framed[1]) == report.to_html()
    assert "No timeline" in report.to_html()

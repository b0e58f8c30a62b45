import html
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import ascemu
from ascemu import Report, Reports
from ascemu.cli import main
from ascemu.report.timeline import NO_CAUSE
from tests.report.browser import opened
from tests.report.samples import STORED, line_of, mixed_report, run_helpers, run_stream

MARKUP = "</script><img src=x onerror=document.title=1><b>&amp;"
PLOT = "document.querySelector('.timeline .js-plotly-plot')"
MHZ = 1850


def boxes(page, name):
    """The start and end, in cycles, of each rectangle of this name on the first timeline."""
    x = page.evaluate(f"name => {PLOT}.data.filter(t => t.name == name).flatMap(t => t.x)", name)
    return [(round(left * MHZ), round(right * MHZ)) for left, right in zip(x[::6], x[1::6], strict=True)]


def shown_range(page):
    return page.evaluate(f"{PLOT}.layout.xaxis.range")


def point(page, lane, microseconds):
    """Where a time is on the screen, in the lane of this name."""
    page.locator(".timeline .nsewdrag").first.scroll_into_view_if_needed()
    area = page.locator(".timeline .nsewdrag").first.bounding_box()
    tick = page.locator(".timeline .ytick", has_text=lane).first.bounding_box()
    left, right = shown_range(page)
    return area["x"] + area["width"] * (microseconds - left) / (right - left), tick["y"] + tick["height"] / 2


def drag(page, start, end):
    before = shown_range(page)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    page.wait_for_function(f"() => {PLOT}.layout.xaxis.range[0] != {before[0]}")


def dead_links(text):
    ids = re.findall(r' id="([^"]*)"', text)
    assert len(ids) == len(set(ids))
    return {*re.findall(r'<a [^>]*href="#([^"]*)"', text), *re.findall(r'"link":"([^"]*)"', text)} - set(ids)


def charts(text):
    found = re.findall(r'class="chart"><script type="application/json">(.*?)</script>', text)
    return [json.loads(each)["data"] for each in found]


@pytest.fixture
def without_plotly(monkeypatch):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", str)


def test_the_timeline_draws_zooms_pans_and_follows_the_window(tmp_path):
    report = run_stream(blocks=3, tile=8192)
    report.save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        assert report.bottleneck.sentence in page.inner_text("body")
        assert boxes(page, "critical path") and boxes(page, "waiting")
        page.select_option(".timeline select", label="All cores")
        is_load = report.timeline.by_label([label.path == "GM->UB" for label in report.timeline.labels]) > 0
        assert [start for start, _ in boxes(page, "MTE2")] == report.timeline.start[is_load].tolist()

        end = report.duration_us
        drag(page, point(page, "AIV0 V", 0.7 * end), point(page, "AIV0 V", 0.9 * end))
        assert shown_range(page) == pytest.approx([0.7 * end, 0.9 * end], rel=0.02)
        page.click(".timeline .modebar-btn[data-title=Pan]")
        for first in (0.65, 0.6):
            start = shown_range(page)[0]
            drag(page, point(page, "AIV0 V", start + 0.05 * end), point(page, "AIV0 V", start + 0.1 * end))
            assert shown_range(page) == pytest.approx([first * end, (first + 0.2) * end], rel=0.03)

        for width in (900, 420, 1200):
            page.set_viewport_size({"width": width, "height": 700})
            page.wait_for_function(f"() => Math.abs({PLOT}.layout.width - {width - 58}) < 20")
            assert page.locator(".timeline .nsewdrag").bounding_box()["height"] > 300
            assert shown_range(page)[0] == pytest.approx(0.6 * end, rel=0.03)
            page.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}")
            code = page.locator("table.source tr", has_text="# load").locator("td.text").bounding_box()
            assert code["x"] + code["width"] <= width

        page.mouse.dblclick(*point(page, "AIV0 V", 0.7 * end))
        page.wait_for_function(f"() => {PLOT}.layout.xaxis.range[0] == 0")


def test_slices_advice_and_source_lead_to_each_other(tmp_path):
    report = run_stream(blocks=1, tiles=8, tile=8192, buffers=1, work=4)
    timeline, advice = report.timeline, report.advice[0]
    row = np.flatnonzero(timeline.by_label([label.path == "GM->UB" for label in timeline.labels]))[0]
    report.save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        page.set_viewport_size({"width": 600, "height": 500})
        page.wait_for_function(f"() => {PLOT}.layout.width < 600")
        assert page.evaluate(f"{PLOT}.data.at(-1).x.length") > 3 * 8  # arrows
        spot = point(page, "AIV0 MTE2", (timeline.start[row] + timeline.end[row]) / 2 / MHZ)
        page.mouse.move(*spot)
        tip = page.locator(".tip")
        assert f"({timeline.end[row] - timeline.start[row]:,} cycles)" in tip.inner_text()
        assert 0 <= tip.bounding_box()["x"] <= 600 - tip.bounding_box()["width"]

        page.mouse.click(*spot)
        assert "# load" in page.inner_text("tr:target")
        header = page.locator("table.source th", has_text="line").bounding_box()
        assert header["y"] >= page.locator(".listing").bounding_box()["y"] - 1
        page.click("tr:target a[data-line]")
        page.wait_for_selector(f"#timeline:target button:has-text('samples.py:{line_of('load')}')")
        page.wait_for_function(f"() => {PLOT}.data.find(t => t.name == 'V').fillcolor.length == 9")  # faded

        page.click(f"p:has(#advice-1) a:text-is('{advice.where}')")
        assert advice.where.text in page.inner_text("tr:target")
        page.click(f"tr:target a:text-is('{advice.code}')")
        assert page.inner_text("span:target") == advice.code


def test_names_and_source_stay_text_in_a_page_of_many_launches(tmp_path):
    text = STORED.read_text()
    for word in ("scale", "asc.", "TQue", "AIV1", "truncated"):
        text = text.replace(word, MARKUP + word)
    odd, other = Report.from_json(text), run_stream()
    Reports([odd, other, odd]).save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        first, second = odd.cycles, odd.cycles + other.cycles
        assert sorted(boxes(page, "launch")) == [(0, first), (first, second), (second, second + first)]
        assert any(first < start < second for start, _ in boxes(page, "V"))
        page.click("a:has-text('scale')")
        page.wait_for_selector("details[open] .timeline .js-plotly-plot")
        assert f"{MARKUP}asc.data_copy" in page.inner_text("details[open] table.source")
        assert page.locator("img, b, svg tspan[style*=bold]").count() == 0


def test_a_million_instructions(tmp_path):
    """With times of pure noise, which packs far worse than any kernel's."""
    report, noise, count = run_stream(blocks=1), np.random.default_rng(0), 2_000_000  # each is issued, then runs
    edges = np.cumsum(noise.integers(1, 4000, 2 * count))
    label = np.sort(noise.integers(0, len(report.timeline.labels), count))
    label = label[np.argsort(np.array([each.pipe for each in report.timeline.labels])[label], kind="stable")]
    columns = {"label": label, "event": noise.integers(0, 8, count), "start": edges[::2], "end": edges[1::2]}
    columns |= {"critical": np.zeros(count, bool), "cause": np.full(count, NO_CAUSE)}
    report.timeline = replace(report.timeline, cores={"AIV0": count}, **columns)
    report.duration_us = edges[-1] / MHZ
    report.save_html(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 20e6
    with opened(tmp_path / "r.html") as page:
        assert "heights show the shares" in page.inner_text(".timeline > p")
        assert 0 < len(boxes(page, "waiting")) < 2000
        page.evaluate(f"Plotly.relayout({PLOT}, {{'xaxis.range': [1000, 1100]}}).then(() => 0)")
        page.wait_for_selector(".timeline > p:not(:has-text('heights'))")


@pytest.mark.parametrize(
    "make",
    [
        run_helpers,
        mixed_report,
        lambda: run_helpers(timing=False),
        lambda: run_stream(timeline=False, buffers=1),
        lambda: Report.load(STORED),
        lambda: Reports([run_helpers(), Report.load(STORED), run_stream(timeline=False)]),
    ],
)
def test_no_link_is_dead(make, without_plotly):
    text = make().to_html()
    assert 'href="#' in text
    assert dead_links(text) == set()


def test_a_diagnostic_and_its_line_lead_to_each_other(without_plotly):
    text = Report.load(STORED).to_html()
    line = re.search(r'id="diagnostic-1".*?href="#([^"]*)"', text)[1]
    assert 'href="#diagnostic-1"' in re.search(rf'<tr id="{line}".*?</tr>', text, re.DOTALL)[0]


def test_a_page_states_what_ran_and_that_it_failed(tmp_path, without_plotly):
    np.save(tmp_path / "zeros.npy", np.zeros(4096, np.float32))
    files = ["--golden", tmp_path / "zeros.npy", "--html", tmp_path / "r.html", "--json", tmp_path / "r.json"]
    assert main(["run", "add", "--shape", "4096", "--dtype", "fp32", "--tile", "512", *map(str, files)]) == 1
    for text in ((tmp_path / "r.html").read_text("utf-8"), Report.load(tmp_path / "r.json").to_html()):
        for fact in ("FAILED", "zeros.npy", "x=float32[4096]", "tile=512", "910B1", "L2 cold", "Calibrated"):
            assert fact in text
        assert "PASSED" not in text


def test_a_page_claims_no_check_that_was_not_made(without_plotly):
    text = run_stream(checks=False).to_html()
    for fact in ("NOT CHECKED", "Races were not looked for", "x=float32[8192]", "tile=1024", "L2 warm"):
        assert fact in text


def test_a_roofline_point_is_as_far_under_its_roof_as_its_level_is_under_its_peak(without_plotly):
    x = ascemu.placeholder((1 << 18,), np.float32)
    with ascemu.Device(values=False):
        (report,) = ascemu.kernels.add.run(x, ascemu.placeholder(x.shape, x.dtype)).reports
    points = {trace["name"]: trace for trace in charts(report.to_html())[0]}
    for level, bytes_an_add in (("HBM", 8), ("L2", 12)):  # the result stays in L2
        use, (intensity,), (rate,) = report.profile.paths[level], points[level]["x"], points[level]["y"]
        assert intensity == pytest.approx(1 / bytes_an_add, rel=0.01)
        assert rate / (intensity * use.peak_gb_per_s) == pytest.approx(use.utilisation)


def test_a_cut_timeline_is_marked_and_keeps_its_length(without_plotly):
    report = run_stream(tiles=16).abridged(100)
    text = report.to_html()
    (launch,) = json.loads(re.search(r'class="timeline"><script[^>]*>(.*?)</script>', text)[1])["launches"]
    assert launch["running"] < launch["cut"] < launch["end"] == report.duration_us
    assert f"of {report.profile.instructions} instructions" in text


def test_a_mixed_launch_shows_a_block_at_a_time(without_plotly):
    data = re.search(r'class="timeline"><script type="application/json">(.*?)</script>', mixed_report().to_html())
    assert json.loads(data[1])["groups"][0] == ["AIC0", "AIV0", "AIV1"]


def test_in_a_notebook():
    report = run_stream(timing=False)
    light = report._repr_html_()
    assert "stream on 910B1" in light and "<script" not in light and len(light) < 20_000
    framed = re.fullmatch(r'<iframe srcdoc="([^"]*)"[^>]*></iframe>', report.interactive()._repr_html_())
    assert html.unescape(framed[1]) == report.to_html()
    assert "No timeline" in report.to_html()

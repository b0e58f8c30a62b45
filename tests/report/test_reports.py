"""One report for many launches."""

import dataclasses
import json

import numpy as np
import pytest

import ascemu
from ascemu import Reports, asc, kernels
from ascemu.cli import main
from tests.report.samples import STORED, run_stream

SCRIPT = """
import numpy as np
from ascemu import kernels
x = np.ones(64, np.float32)
kernels.add(kernels.gelu(x), x)
"""


@pytest.fixture(autouse=True)
def without_plotly(monkeypatch):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", str)


@pytest.fixture(scope="module")
def model():
    x = np.ones((4, 16), np.float32)
    with ascemu.collect_reports() as reports:
        kernels.add(kernels.add(x, x), x)
        kernels.softmax(x, axis=0)  # a transpose on each side
        run_stream()
    return reports


def test_the_sums_by_operator(model):
    cycles = [report.cycles for report in model]
    found = [(each.name, each.calls, each.launches, each.cycles) for each in model.by_operator]
    expected = [("add", 2, 2, sum(cycles[:2])), ("softmax", 1, 3, sum(cycles[2:5])), ("stream", 1, 1, cycles[5])]
    assert found == sorted(expected, key=lambda row: -row[3])
    assert model.cycles == sum(cycles)
    assert f"{sum(cycles):,} cycles" in str(model)
    assert "softmax" in model._repr_html_()


def test_a_model_without_values_finds_each_result_in_a_carried_l2():
    with ascemu.Device(values=False, l2="carry"), ascemu.collect_reports() as reports:
        kernels.gelu(kernels.gelu(ascemu.placeholder(4096, np.float32)))
    assert [report.profile.l2_hit_rate for report in reports] == [0, 1]


def test_round_trip(model, tmp_path):
    model.save_json(tmp_path / "r.json")
    loaded = Reports.load(tmp_path / "r.json")
    assert loaded.by_operator == model.by_operator
    assert loaded.to_dict() == model.to_dict()
    assert [report.kernel for report in Reports.load(STORED)] == ["scale"]


def test_alike_launches_share_a_section_and_the_page_says_what_it_leaves_out(model, monkeypatch):
    assert "the slowest of 2 alike" in model.to_html()
    monkeypatch.setattr("ascemu.report.html.run._MOST_SECTIONS", 2)
    assert "The 2 costliest of 5 kinds" in model.to_html()


def test_no_time_is_made_up():
    for reports in (Reports(), Reports([run_stream(), run_stream(timing=False)])):
        assert (reports.cycles, reports.duration_us, reports.verdict) == (None, None, None)
        assert "No timeline" in reports.to_html()


def test_the_verdict_is_a_pass_only_if_every_launch_was_checked():
    x = np.ones(64, np.float32)
    checked = kernels.add.verify(x, x).reports
    assert Reports(checked).verdict.passed
    assert Reports([*checked, run_stream()]).verdict is None


@pytest.mark.parametrize(
    ("ending", "status"), [("", 0), ("assert False, 'wrong'", 1), ("kernels.add(x, x, tile=65536)", 1)]
)
def test_the_command_saves_one_page(ending, status, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.py").write_text(SCRIPT + ending)
    assert main(["run", "s.py", "--html", "r.html", "--json", "r.json", "--joint-trace", "t.json"]) == status
    assert "By operator" in capsys.readouterr().out
    assert [path.name for path in tmp_path.glob("*.html")] == ["r.html"]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "gelu_kernel" in page and "add_kernel" in page
    assert ("FAILED" in page, "PASSED" in page) == (bool(status), not status)
    assert Reports.load("r.json").verdict.passed is (status == 0)
    assert {each["name"] for each in json.loads((tmp_path / "r.json").read_text())["operators"]} == {"gelu", "add"}
    assert '"name":"gelu_kernel"' in (tmp_path / "t.json").read_text()


def test_any_argument_is_described_the_same_on_every_run():
    @dataclasses.dataclass
    class Loop:
        itself: object = None

    loop = Loop()
    loop.itself = loop

    @asc.jit
    def kernel(x, kind: asc.ConstExpr, thing: asc.ConstExpr, many: asc.ConstExpr, endless: asc.ConstExpr):
        pass

    arguments = kernel[1](np.zeros((2, 8), np.int16), np.float16, object(), tuple(range(10)), loop).arguments
    assert arguments == {
        "x": "int16[2, 8]",
        "kind": "float16",
        "thing": "object",
        "many": "(0, 1, 2, 3, 4, 5, 6, 7, and 2 more)",
        "endless": "(itself=(itself=Loop))",
    }

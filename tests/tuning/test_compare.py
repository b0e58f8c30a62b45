import csv
import enum
import json

import numpy as np
import pytest

import ascemu
from ascemu import InputError, kernels, ops
from ascemu.tuning.results import shared_ranks
from tests.report.browser import opened

HERE = {"workers": 1, "store": False}


def test_candidates_have_the_cycles_of_their_own_launches():
    with ascemu.Device("910B4", l2="warm"):
        ranking = ascemu.compare("add", {"tile": [64, 4096, 512]}, shape=100_000, attributes={"cores": 2}, **HERE)
        x = np.ones(100_000, np.float32)
        alone = [kernels.add.run(x, x.copy(), tile=tile, cores=2).cycles for tile in (4096, 512, 64)]
    assert [(each.params["tile"], each.cycles) for each in ranking.candidates] == [
        *zip((4096, 512, 64), alone, strict=True)
    ]
    best = ranking.best
    assert (ranking.chip, best.correct, best.speedup, best.gm_bytes) == ("910B4", True, alone[2] / alone[0], 1_200_000)
    assert best.gm_gb_per_s == pytest.approx(1200 / best.duration_us)
    assert best.buffer_use == {"UB": 0.5}


def test_a_failure_is_listed_with_its_reason_and_stops_nothing(kernel_file):
    flaws = ("races", "short", "asserts", "raises", "idles", "dies")
    strategies = {
        "fine": {},
        "large": {"tile": 65536},
        **{flaw: {"flaw": flaw} for flaw in flaws},
        "last": {"tile": 64},
    }
    ranking = ascemu.compare(kernel_file, strategies=strategies, workers=2, store=False)
    found = {each.name: each for each in ranking.candidates}
    assert [(each.name, each.status) for each in ranking.candidates] == [
        ("fine", "ok"),
        ("last", "ok"),
        ("large", "capacity"),
        ("races", "race"),
        ("short", "wrong"),
        ("asserts", "wrong"),
        ("raises", "error"),
        ("idles", "refused"),
        ("dies", "crashed"),
    ]
    assert all(each.reason and each.cycles is each.rank is None for each in ranking.candidates[2:])
    assert "KeyError" in found["raises"].reason and "double.py:" in found["raises"].reason
    overlap = next(each for each in found["last"].report.advice if each.code == "no-overlap")
    assert "init_buffer" in overlap.where.text and "replace the barrier" in overlap.mend
    assert found["races"].diagnostics[0].locations
    assert "Failed\n  large: capacity: UB holds" in str(ranking)


def test_a_users_operator_is_checked_against_its_reference():
    def tiling(chip, x, tile=512, skip=0):
        return kernels.add.tiling(chip, ops.TensorSpec((x.size - skip,), x.dtype), tile, cores=1)

    options = [ops.Option("tile"), ops.Option("skip", minimum=0)]
    mine = ops.Operator(
        kernels.add.prototype,
        infer=lambda x: x,
        tiling=tiling,
        kernel=kernels.add.kernel,
        reference=lambda x, y: x + y,
        options=options,
    )
    x = np.arange(4096, dtype=np.float32)
    fine, short, *refused = ascemu.compare(
        mine, {"tile": [512, 0], "skip": [2048, 0]}, inputs=[x, x], **HERE
    ).candidates
    assert (fine.params, short.status, short.correct) == ({"tile": 512, "skip": 0}, "wrong", False)
    assert "2,048 of 4,096 elements differ" in short.reason and "[2048]" in short.reason
    assert [(each.status, "at least 1" in each.reason) for each in refused] == [("refused", True)] * 2


def test_strategies_cross_the_grid_on_every_shape():
    ranking = ascemu.compare(
        "add", {"cores": [1, 48]}, strategies=["Single_Buffer"], shapes=[8192, [512, 1024]], **HERE
    )
    assert {shape: best.params for shape, best in ranking.best_by_shape.items()} == {
        (8192,): {"buffers": 1, "cores": 1},
        (512, 1024): {"buffers": 1, "cores": 48},
    }
    assert "Best for each shape" in str(ranking)
    with pytest.raises(InputError, match="best_by_shape"):
        _ = ranking.best
    assert {each.name for each in ascemu.compare("add", shape=64, **HERE).candidates} == set(kernels.add.strategies)


def test_ties():
    assert shared_ranks([100, 102, 103, 104, 107, 200], 0.03) == [1, 1, 1, 4, 4, 6]
    ranking = ascemu.compare("add", {"tile": [8, 4096, 8192]}, shape=4096, attributes={"cores": 1}, **HERE)
    assert [(each.rank, each.tie) for each in ranking.candidates] == [(1, True), (1, True), (3, False)]
    assert "tied with 1 other" in str(ranking)


def test_launches_add_up_and_are_not_announced_to_the_caller():
    class Way(enum.Enum):
        ONCE, THRICE = 1, 3

    def repeat(way):
        for _ in range(way.value):
            kernels.add(np.ones(64, np.float32), np.ones(64, np.float32))

    with ascemu.collect_reports() as outer:
        ranking = ascemu.compare(repeat, {"way": Way}, **HERE)
    once, thrice = ranking.candidates
    assert (thrice.cycles, thrice.launches, thrice.correct, outer) == (3 * once.cycles, 3, None, [])
    assert once.params["way"] is Way.ONCE
    assert json.loads(ranking.to_json())["best"][0]["params"] == {"way": "ONCE"}


@pytest.mark.parametrize(
    ("target", "arguments", "message"),
    [
        ("ad", {}, "did you mean 'add'"),
        ("add", {"grid": {"tiles": [8]}}, "did you mean 'tile'"),
        ("add", {"grid": {"tile": []}}, "from 1 to"),
        ("add", {"grid": {"tile": ["big"]}}, "must be of type int"),
        ("add", {"grid": {"tile": [8], "TILE": [16]}}, "twice"),
        ("add", {"grid": {"tile": range(1, 1000), "cores": range(1, 1000)}}, "998,001 candidates"),
        ("add", {"grid": {"tile": [8]}, "attributes": {"tile": 16}}, "both set and in the grid"),
        ("add", {"strategies": ["double"]}, "did you mean 'double_buffer'"),
        ("add", {"shape": -1}, "none negative"),
        ("add_dynamic", {"shape": 5}, "N,C,H,W"),
        ("add", {"worker": 2}, "did you mean 'workers'"),
        ("add", {"workers": 0}, "from 1"),
        (lambda tile: None, {}, "give a grid"),
        (lambda tile, cores: None, {"grid": {"tile": [8]}}, "'cores'"),
        (kernels.add.kernel, {"grid": {"tile": [8]}}, "a function that takes the tiling"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(target, arguments, message):
    with pytest.raises(InputError, match=message):
        ascemu.compare(target, **HERE | arguments)


def test_exports(kernel_file, tmp_path):
    markup = "=1+1</script><img src=x>"
    strategies = {markup: {"tile": 2048}, "small": {"tile": 64}, "racy": {"flaw": "races"}}
    ranking = ascemu.compare(kernel_file, strategies=strategies, **HERE)
    assert "<img" not in ranking._repr_html_() and "racy" in ranking._repr_html_()
    ranking.save_csv(tmp_path / "r.csv")
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [(row["name"], row["tile"], row["status"]) for row in rows] == [
        (f"'{markup}", "2048", "ok"),
        ("small", "64", "ok"),
        ("racy", "NA", "race"),
    ]
    ranking.save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        left, right = (each.bounding_box() for each in page.locator(".timeline").all())
        assert left["x"] + left["width"] <= right["x"]
        assert page.locator("img").count() == 0 and markup in page.inner_text("table")

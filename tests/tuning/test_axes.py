"""Strategies with their own grids, formulas, and chips, shapes and types as axes."""

import numpy as np
import pytest

import ascemu
from ascemu import InputError, kernels
from tests.report.browser import opened

HERE = {"workers": 1, "store": False}


def on_one_core(tile, shape):
    x = np.ones(shape, np.float32)
    return kernels.add(x, x, tile=tile, cores=1) == 2


STRATEGIES = {"alone": (on_one_core, {"tile": [256, 4096]}), "spread": ("add", {"cores": [8, 16]})}


def test_each_strategy_has_its_own_grid_and_its_best_is_explained():
    ranking = ascemu.compare(STRATEGIES, shapes=[2048, 1 << 17], **HERE)
    assert sorted((each.strategy, *each.params.items()) for each in ranking.by_shape[(2048,)]) == [
        ("alone", ("tile", 256)),
        ("alone", ("tile", 4096)),
        ("spread", ("cores", 8)),
        ("spread", ("cores", 16)),
    ]
    assert [each.strategy for each in ranking.winners] == ["alone", "spread"]
    text = " ".join(str(ranking).split())
    assert "Best of alone: alone tile=4096" in text
    assert "on 1 block against" in text


def test_tune_verifies_each_strategys_best():
    ranking = ascemu.tune(STRATEGIES, shape=1 << 16, **HERE)
    assert {each.strategy for each in ranking.candidates if each.correct} == {"alone", "spread"}


def test_constraints_and_derived_values():
    ranking = ascemu.compare(
        "add",
        {"parts": [0, 2, 4], "cores": [1, 2]},
        where=["parts > 0", lambda tile, cores: tile * cores <= 512],
        derive={"tile": "ceil_div(shape[0], parts)"},
        shape=1024,
        **HERE,
    )
    assert {(each.params["tile"], each.params["cores"]) for each in ranking.candidates} == {
        (512, 1),
        (256, 1),
        (256, 2),
    }


def test_a_varied_chip_has_the_cycles_of_its_file(tmp_path):
    vary = {"hbm.gb_per_s": [300], "vector.width_bytes": [128, 512]}
    ranking = ascemu.compare("add", {"cores": [8]}, shape=1 << 17, chips=["910B1", "910B4"], vary=vary, **HERE)
    x = np.ones(1 << 17, np.float32)
    assert len({winner.cycles for winner in ranking.winners}) == 4
    for winner in ranking.winners:
        figures = "".join(f"{key} = {value}\n" for key, value in winner.varied.items())
        (tmp_path / "chip.toml").write_text(f'extends = "{winner.chip}"\n{figures}')
        with ascemu.Device(tmp_path / "chip.toml"):
            assert winner.cycles == kernels.add.run(x, x.copy(), cores=8).cycles
        assert not winner.calibrated
    assert ranking.select(chip="910B4", varied={"vector.width_bytes": 512}).best == ranking.winners[-1]


def test_each_chip_is_tuned_afresh():
    vary = {"memory.ub_bytes": [49152, 196608]}
    ranking = ascemu.compare("add", {"tile": [512, 4096]}, shape=65536, attributes={"cores": 1}, vary=vary, **HERE)
    assert [winner.params["tile"] for winner in ranking.winners] == [512, 4096]


def test_ranges_of_shapes_and_several_types():
    ranking = ascemu.compare("add", {"cores": [1]}, shapes=["1:2,64:256:x4"], dtypes=["fp16", np.int32], **HERE)
    assert [(each.dtype, each.shape, each.gm_bytes) for each in ranking.winners] == [
        (dtype, (rows, columns), 3 * rows * columns * size)
        for dtype, size in (("float16", 2), ("int32", 4))
        for rows in (1, 2)
        for columns in (64, 256)
    ]


def test_the_page_charts_each_strategy_and_chip_and_stays_short(tmp_path):
    strategies = {"<b>one": ("add", {"cores": [1]}), "two": ("add", {"cores": [2]})}
    ranking = ascemu.compare(strategies, shapes=["128:1280:128"], chips=["910B1", "910B4"], **HERE)
    ranking.save_html(tmp_path / "r.html")
    with opened(tmp_path / "r.html") as page:
        legend = page.locator(".chart").first.locator(".legendtext").all_text_contents()
        assert sorted(legend) == [f"{name}, {chip}" for name in strategies for chip in ("910B1", "910B4")]
        assert page.evaluate("document.body.scrollHeight") < 2500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"hbm.gb_per_sec": [1]}}, "did you mean 'hbm.gb_per_s'"),
        ({"vary": {"hbm.gb_per_s": [-1]}}, "must be"),
        ({"vary": {"hbm.gb_per_s": range(100, 2100)}}, "2,000 variants"),
        ({"strategies": ["spred"]}, "did you mean 'spread'"),
        ({"grid": {"tiel": [8]}}, "did you mean 'tile'"),
        ({"where": "core > 1"}, "did you mean 'cores'"),
        ({"where": "tile >"}, "no expression"),
        ({"where": "tile.bit_length() > 1"}, "fails"),
        ({"where": "shape[0] < 0"}, "leave no candidate"),
        ({"shapes": ["1:1000,1:1000"]}, "1,000,001 shapes"),
        ({"shapes": ["1:9000"], "grid": {"buffers": range(1, 100)}}, "1,800,200 trials"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        ascemu.compare(STRATEGIES, shape=(9001,), **arguments, **HERE)

import sys

import numpy as np
import pytest

import ascemu
from ascemu import InputError, kernels

HERE = {"workers": 1, "store": False}
GRID = {"tile": [64, 512, 4096, 65536], "cores": [1, 8]}


def table(ranking):
    return [(each.shape, each.name, each.status, each.cycles) for each in ranking.candidates]


def test_the_search_agrees_with_full_runs_and_verifies_only_each_winner():
    tuned, compared = (sweep("add", GRID, shapes=[1000, 50_000], **HERE) for sweep in (ascemu.tune, ascemu.compare))
    assert [row for row in table(tuned) if "default" not in row] == table(compared)
    assert [each for each in tuned.candidates if each.verified] == list(tuned.best_by_shape.values())
    assert all(best.correct and best.report.cycles == best.cycles for best in tuned.best_by_shape.values())


def test_the_search_runs_without_values_checks_or_timeline():
    devices = []

    def run(tile):
        device = ascemu.current_device()
        devices.append((tile, device.values, device.checks, device.timeline))
        return kernels.add.verify(*kernels.add.make_inputs((4096,)), tile=tile) if device.values else time(tile)

    def time(tile):
        kernels.add.run(*kernels.add.input_specs((4096,)), tile=tile)

    assert ascemu.tune(run, {"tile": [8, 2048]}, **HERE).best.correct
    assert devices == [(8, False, False, False), (2048, False, False, False), (2048, True, True, True)]


def test_a_fast_candidate_that_fails_in_full_never_wins(kernel_file):
    ranking = ascemu.tune(kernel_file, {"flaw": ["", "races", "short"], "tile": [64, 2048]}, **HERE)
    assert ranking.best.params == {"flaw": "", "tile": 2048}
    assert {each.name: each.status for each in ranking.candidates if each.status != "ok"}.items() >= {
        ("flaw=races tile=2048", "race"),
        ("flaw=short tile=2048", "wrong"),
    }
    assert ascemu.tune(kernel_file, {"flaw": ["races", "short"]}, **HERE).best is None


def test_a_kernel_that_needs_values_gets_them(kernel_file):
    ranking = ascemu.tune(kernel_file, {"tile": [64, 2048]}, attributes={"flaw": "reads"}, **HERE)
    assert [(each.params["tile"], each.correct) for each in ranking.candidates] == [(2048, True), (64, True)]


def test_the_operators_own_space_less_what_is_set():
    ranking = ascemu.tune("add", shape=512, attributes={"cores": 1, "tile": 256, "l2_hint": "normal"}, **HERE)
    assert sorted(each.name for each in ranking.candidates) == ["buffers=1", "buffers=2", "default"]


def test_a_large_space_is_sampled_the_same_way_each_time(tmp_path, capsys):
    pytest.importorskip("optuna")
    grid = {"tile": range(64, 16384, 64), "cores": [1, 2, 3, 4], "buffers": [1, 2], "l2_hint": ["normal", "bypass"]}
    first = ascemu.tune("add", grid, shape=65536, trials=40, workers=2, store=tmp_path)
    assert (first.search, first.space, len({each.name for each in first.candidates} - {"default"})) == (
        "optuna",
        4080,
        40,
    )
    assert first.best.correct
    assert next(each for each in first.candidates if not each.default).params["cores"] >= 3
    capsys.readouterr()
    assert table(ascemu.tune("add", grid, shape=65536, trials=40, workers=1, store=tmp_path)) == table(first)
    assert "0 run" in capsys.readouterr().err


def test_sampling_a_space_that_it_exhausts():
    pytest.importorskip("optuna")
    sampled, whole = (ascemu.tune("add", GRID, shape=1000, search=way, **HERE) for way in ("optuna", "exhaustive"))
    assert table(sampled) == table(whole)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 2}, r"ascemu\[optuna\]"),
        ({"trials": 0}, "from 1"),
        ({"search": "optun"}, "did you mean"),
        ({"seed": -1}, "seed"),
    ],
)
def test_refusals(arguments, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=message):
        ascemu.tune("add", GRID, **arguments, **HERE)


def test_the_default_tiling_is_a_candidate_and_the_baseline():
    ranking = ascemu.tune("add", {"tile": [8, 16]}, shape=4096, attributes={"cores": 2}, **HERE)
    direct = kernels.add.run(*kernels.add.make_inputs((4096,)), cores=2).cycles
    assert (ranking.best.name, ranking.best.cycles, ranking.best.correct) == ("default", direct, True)
    assert [each.speedup for each in ranking.candidates] == pytest.approx(
        [direct / each.cycles for each in ranking.candidates]
    )


def test_a_time_never_rests_on_a_write_that_was_skipped():
    def run(tile):
        half = np.full(8, 512, np.int32)
        length = kernels.add(half, half, out=np.full(8, 8, np.int32))
        x = np.ones(int(length[0]), np.float32)
        kernels.add(x, x, tile=tile)

    tuned, compared = (sweep(run, {"tile": [8, 512]}, **HERE) for sweep in (ascemu.tune, ascemu.compare))
    assert table(tuned) == table(compared)

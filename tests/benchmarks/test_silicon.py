"""The silicon benchmark: its kernels, its reading of cases, its commands, and the error on the quick cases."""

import json
import statistics
import tomllib

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.chips import load_chip
from ascemu.chips.loading import BUILT_IN
from benchmarks.silicon import fit
from benchmarks.silicon.__main__ import main
from benchmarks.silicon.cases import PUBLISHED, read_cases
from benchmarks.silicon.kernels.common import gm
from benchmarks.silicon.kernels.matmul import block_tiles
from benchmarks.silicon.kernels.pipeline import Design, Pipeline
from benchmarks.silicon.priors import PRIORS
from benchmarks.silicon.running import record
from benchmarks.silicon.scoring import errors, summary

OWN_KERNEL = """
from ascemu import asc

@asc.jit
def spin(cycles: int):
    asc.scalar_work(cycles)

def launch(cores, cycles):
    return spin[cores](cycles)
"""


def write_cases(folder, *rows):
    (folder / "mine.py").write_text(OWN_KERNEL)
    (folder / "cases.jsonl").write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows))
    return str(folder / "cases.jsonl")


def own(name, cores, cycles, **more):
    return {"id": name, "kernel": "mine.py:launch", "parameters": {"cores": cores, "cycles": cycles}, **more}


@pytest.mark.parametrize(
    "design",
    [
        Design(32, 128, 64),
        Design(32, 32, 32, l1_buffers=1, prefetch="never", unit_flag=False),
        Design(32, 64, 64, prefetch="never", paired=True, unit_flag=False),
        Design(32, 64, 64, b_layout="n", prefetch="across", staggered=True),
        Design(64, 256, 128, dtype="int8", b_layout="nz"),
    ],
)
def test_the_matmul_pipeline_computes_the_product_without_a_race(design):
    m, n, k, rng = 72, 128, 256, np.random.default_rng(0)
    dtype, wide = (np.int8, np.int32) if design.dtype == "int8" else (np.float16, np.float32)
    a, b = (rng.integers(-3, 4, shape).astype(dtype) for shape in ((m, k), (k, n)))
    stored = {"k": b.T, "n": b, "nz": b.reshape(k, -1, 32).swapaxes(0, 1)}[design.b_layout].copy()
    c = np.zeros((m, n), wide)

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def kernel(a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress):
        pipeline = Pipeline(design, gm(a), gm(b), n, k)
        for tile in pipeline.products(block_tiles(asc.get_block_idx(), (m, n), (64, 128), (32, 64), 2, m_outer=True)):
            pipeline.write_out(gm(c)[tile.row * n + tile.column], n, tile)

    with ascemu.Device(timing=False):
        kernel[2](a, stored, c)
    np.testing.assert_array_equal(c, a.astype(wide) @ b.astype(wide))


def test_the_first_case_of_each_quick_ladder_stays_close():
    slow = {"block_matmul", "grouped_dequant_matmul", "l1_stream", "library_matmul", "matmul_gelu", "tile_reads"}
    quick = [case for case in read_cases(PUBLISHED) if case.kernel not in slow and not case.parameters.get("scalar")]
    cases = list({case.ladder: case for case in reversed(quick) if case.measured_us < 300}.values())
    predicted = {case.id: record(case).predict(case.chip).us for case in cases}
    sizes = [abs(error) for error in errors(cases, predicted).values()]
    assert len(sizes) > 20
    assert statistics.median(sizes) <= 0.06
    assert sum(size <= 0.2 for size in sizes) >= 0.75 * len(sizes)


def test_every_fitted_figure_is_one_that_the_fit_regenerates():
    regenerated = {(name, key) for chips in PRIORS.values() for name, values in chips.items() for key in values}
    marked = {
        (path.stem, f"{section}.{name}")
        for path in BUILT_IN.glob("*.toml")
        for section, entries in tomllib.loads(path.read_text(encoding="utf-8")).items()
        if isinstance(entries, dict) and section != "model"
        for name, entry in entries.items()
        if "fitted" in entry
    }
    assert marked == regenerated


def test_the_command_writes_predictions_and_a_plot(tmp_path, capsys):
    cases = write_cases(tmp_path, own("a", 1, 1_850_000, region_us=800), "", own("b", 1, 3700, timing="region"))
    assert main(["--cases", cases, "--json", "-", "--plot", str(tmp_path / "plot.html")]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == pytest.approx({"a": 1000, "b": 2}, abs=0.001)
    assert "+25.0%" in printed.err
    assert "a: +25.0%" in (tmp_path / "plot.html").read_text()


def test_a_case_that_cannot_run_does_not_lose_the_others(tmp_path, capsys):
    assert main(["--cases", write_cases(tmp_path, own("bad", 0, 1), own("good", 1, 1)), "--json", "-"]) == 1
    printed = capsys.readouterr()
    assert list(json.loads(printed.out)) == ["good"]
    assert "the case bad cannot run" in printed.err


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{oops", "line 2 is not valid JSON"),
        ([], "line 2: Expected `object`"),
        (own("a", 1, 1), "line 2: the id 'a' is used twice"),
        ({"id": "b", "recipe": "An empty body."}, "line 2: Object missing required field `kernel`"),
        ({"id": "b", "kernel": "emty"}, "did you mean 'empty'"),
        ({"id": "b", "kernel": "gone.py:launch"}, "there is no file"),
        (own("b", 1, 1, task_duration_us="fast"), "got `str` - at `$.task_duration_us`"),
        (own("b", 1, 1, chip="H100"), "unknown chip 'H100'"),
    ],
)
def test_a_bad_case_is_refused_by_its_line(tmp_path, capsys, row, message):
    assert main(["--cases", write_cases(tmp_path, own("a", 1, 1), row)]) == 2
    assert message in capsys.readouterr().err


def test_only_tilings_of_one_problem_that_clearly_differ_are_ranked(tmp_path):
    times = {"a": ("p", 100), "b": ("p", 102), "c": ("p", 120), "d": ("q", 50)}
    rows = [own(name, 1, 1, problem=problem, task_duration_us=us) for name, (problem, us) in times.items()]
    lines = summary(read_cases(tmp_path / write_cases(tmp_path, *rows)), {"a": 100, "b": 130, "c": 120, "d": 500})
    assert "Of 2 pairs" in lines[-2] and "1 (50.0%)" in lines[-2]
    assert lines[-1].strip() == "wrong: b is faster than c"


def test_the_fit_recovers_a_boards_launch_cost_and_leaves_other_figures_alone(tmp_path, capsys):
    rows = [
        own(f"on {n}", n, 1800, task_duration_us=0.9 + 0.06 * (n - 1) + 1, ladder=str(n % 3))
        for n in (1, 2, 3, 5, 13, 24)
    ]
    board = tmp_path / "board.toml"
    assert fit.main(["--cases", write_cases(tmp_path, *rows), "--chip", "910B3", "--out", str(board)]) == 0
    chip, base = load_chip(board), load_chip("910B3")
    assert (chip["launch.fixed_ns"], chip["launch.block_ns"]) == pytest.approx((900, 60), rel=0.1)
    assert {key for key in chip.figures if chip.figures[key] != base.figures[key]} == {
        "launch.fixed_ns",
        "launch.block_ns",
        "model.median_error",
        "model.error_90",
    }
    assert (chip.name, chip.calibrated) == ("board", True)
    assert "With each ladder left out" in capsys.readouterr().out

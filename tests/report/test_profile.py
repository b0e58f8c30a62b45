import gc
import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest

import ascemu
from ascemu import kernels
from ascemu.chips import load_chip
from ascemu.report import build_report
from ascemu.report.bottleneck import load_while_running
from ascemu.report.report import outcome_of
from ascemu.report.source import statement_at
from tests.report import samples
from tests.report.samples import line_of, run_stream

S, V, MTE2, MTE3 = 0, 1, 4, 5


def retimed(cycles, launch, cores, hbm=0):
    """The two-core stream, which moves 16 KiB in and out on each core, with times that the test dictates."""
    outcome = outcome_of(run_stream(timeline=False))
    times = [
        core._replace(start=launch, end=launch + took, busy=tuple(busy.get(pipe, 0) for pipe in range(7)))
        for core, (took, busy) in zip(outcome.timing.cores, cores, strict=True)
    ]
    peaks = {"GM->UB": 64, "UB->GM": 32, "HBM": 100, "L2": 1000}
    timing = replace(outcome.timing, cycles=cycles, launch_cycles=launch, cores=times, peak_bytes_per_cycle=peaks)
    return build_report(replace(outcome, timing=replace(timing, hbm_read_bytes=hbm, hbm_write_bytes=0)))


def test_figures_follow_from_the_times():
    report = retimed(3700, 700, [(3000, {MTE2: 2000, V: 100}), (1000, {MTE2: 400, V: 100})], hbm=37_000)
    profile = report.profile
    assert (report.cycles, report.duration_us, report.clock_mhz) == (3700, 2.0, 1850)
    assert (profile.pipes["AIV.MTE2"].busy, profile.pipes["AIV.MTE2"].utilisation) == (1200, 0.6)
    inward = profile.paths["GM->UB"]
    assert (inward.bytes, inward.gb_per_s, inward.peak_gb_per_s) == pytest.approx((32768, 16.384, 2 * 64 * 1.85))
    assert (profile.paths["L2"].bytes, profile.paths["HBM"].utilisation) == pytest.approx((65536, 0.1))
    cores = profile.balance["AIV"]
    assert (cores.used, cores.available, cores.fastest, cores.slowest) == (2, 48, 1000, 3000)
    assert cores.balance == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("launch", "busy", "hbm", "resource", "words"),
    [
        (6000, {MTE2: 900}, 0, "launch", "86% of the time (6,000 cycles)"),
        (100, {MTE2: 950, V: 300}, 90_000, "HBM", "90% of its peak"),
        (100, {MTE2: 950, V: 300}, 10_000, "AIV.MTE2", "busy 95%"),
        (100, {MTE2: 800, V: 990}, 80_000, "AIV.V", "the vector unit: busy 99%"),
        (100, {S: 900}, 0, "AIV.S", "the scalar unit"),
        (100, {MTE2: 400, V: 300, MTE3: 300}, 0, "waiting", "works 40%"),
    ],
)
def test_bottleneck(launch, busy, hbm, resource, words):
    bottleneck = retimed(launch + 1000, launch, [(1000, busy)] * 2, hbm).bottleneck
    assert bottleneck.resource == resource
    assert words in bottleneck.sentence


def test_lines_count_what_each_issued():
    report = run_stream(blocks=3, tiles=5, tile=512, work=2)
    lines = {(line.where.line, line.pipe): line for line in report.profile.lines}
    load, compute = lines[line_of("load"), "MTE2"], lines[line_of("compute"), "V"]
    assert (load.count, load.bytes, load.bursts, load.instructions) == (15, 15 * 2048, 15, ["DataCopy"])
    assert (load.l2_hit_bytes, load.l2_miss_bytes, report.profile.l2_hit_rate) == (15 * 2048, 0, 1)
    assert (compute.count, compute.where.text) == (30, "asc.muls(result, source, 2.0, tile)  # compute")
    assert report.profile.arithmetic["vector"].operations == 30 * 512
    assert sum(line.critical for line in lines.values()) + report.profile.launch_cycles == report.cycles
    assert run_stream(l2="cold").profile.l2_hit_rate == 0


def test_source_is_the_functions_that_issued():
    text = [line for excerpt in run_stream().profile.source for line in excerpt.lines]
    assert text[0] == "def queue(pipe, position, buffers, size):"  # it made the buffers
    assert text[4:6] == ["@asc.jit", "def stream(x, y, tiles, tile, buffers, work, extra):"]
    assert text[-1].strip() == "outward.free_tensor(result)"


def test_buffers():
    memory = run_stream(tile=1024).profile.memories["UB"]
    assert (memory.peak_bytes, memory.capacity_bytes, memory.utilisation) == (16384, 196608, 1 / 12)
    assert [(each.start, each.where.line) for each in memory.buffers] == [
        (4096 * i, line_of("buffer")) for i in range(4)
    ]


def test_bytes_that_buffers_share_count_once():
    outcome = outcome_of(run_stream())
    (space,) = (space for space, held in outcome.buffers.items() if held)
    held = [(0, 100, "a", 0), (32, 32, "inside", 0), (64, 64, "across", 0), (256, 32, "apart", 0)]
    assert build_report(replace(outcome, buffers={space: held})).profile.memories["UB"].peak_bytes == 160


def test_waves_add_up_on_physical_cores():
    profile = run_stream(blocks=100, tiles=1).profile
    assert (len(profile.cores), sum(core.blocks for core in profile.cores)) == (48, 100)
    assert profile.paths["GM->UB"].bytes == 100 * 4096


def test_cube_figures():
    with ascemu.Device(values=False):
        profile = kernels.matmul.run(*kernels.matmul.input_specs((64, 96, 32))).reports[0].profile
    assert profile.arithmetic["cube"].operations == 2 * 64 * 96 * 32
    assert profile.arithmetic["cube"].peak_per_cycle == pytest.approx(24 * 2 * 16**3)
    assert profile.paths["L0C->GM"].bytes == 64 * 96 * 4


def test_what_is_unknown_is_never_zero():
    report = run_stream(timing=False)
    assert (report.cycles, report.duration_us, report.bottleneck, report.timeline) == (None,) * 4
    assert (report.profile.paths["GM->UB"].bytes, report.profile.paths["GM->UB"].gb_per_s) == (32768, None)
    assert "cycles" not in str(report)
    assert {line.critical for line in run_stream(timeline=False).profile.lines} == {None}


def test_a_long_trace_is_let_go(monkeypatch):
    kept = run_stream(timeline=False)
    monkeypatch.setattr("ascemu.report.report._LONGEST_KEPT_TRACE", 10)
    report = run_stream(timeline=False)
    assert outcome_of(report) is None
    assert report.to_dict() | {"advice": []} == kept.to_dict() | {"advice": []}


def test_a_report_keeps_no_array_and_pickles():
    x = np.ones(2048, np.float32)
    report, array = samples.stream[1](x, x.copy(), 2, 1024, 2, 1, 0), weakref.ref(x)
    del x
    gc.collect()
    assert array() is None
    assert pickle.loads(pickle.dumps(report)).to_json() == report.to_json()


def test_an_uncalibrated_chip_is_noted():
    chip = load_chip()
    assert "uncalibrated" in str(run_stream(chip=replace(chip, calibrated=False)))
    assert "uncalibrated" not in str(run_stream(chip=replace(chip, calibrated=True)))


def test_a_kernel_that_does_nothing():
    report = ascemu.asc.jit(lambda: None)[2]()
    assert (report.bottleneck.resource, report.advice) == ("launch", [])
    assert "launch overhead" in str(report)
    assert ascemu.Report.from_json(report.to_json()).cycles == report.cycles


@pytest.mark.parametrize("length", [1 << 20, 1 << 21])
def test_memory_never_runs_above_its_peak_though_cores_start_in_turn(length):
    with ascemu.Device(values=False):
        (report,) = ascemu.kernels.add.run(*ascemu.kernels.add.input_specs([length]), tile=4096).reports
    assert 0.5 < load_while_running(report.profile, report.cycles, "HBM") <= 1


def test_a_call_over_several_lines_is_shown_whole(tmp_path):
    (file := tmp_path / "k.py").write_text("copy(\n    dst,\n    Params(1, 2),\n)\nadd(z)  # (\n")
    assert statement_at(str(file), 1) == "copy(dst, Params(1, 2))"


def test_losses_name_their_line():
    with ascemu.Device(l2="warm", checks=False):
        lost = samples.add_in_place[1](0).profile.lost
    assert lost["bank_conflict"].where.line == line_of("add")
    assert lost["bank_conflict"].cycles == pytest.approx(200 * 96, rel=0.05)  # a cycle more for each repeat
    assert (lost["alignment"].cycles, lost["alignment"].where) == (0, None)

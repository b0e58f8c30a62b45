"""Each piece of advice is given for a kernel that has the fault, at its line, and not for its twin."""

import pytest

import ascemu
from tests.report import samples
from tests.report.samples import line_of, run_rows, run_stream


def on_chip(kernel, *arguments, **device):
    with ascemu.Device(l2="warm", checks=False, **device):
        return kernel[1](*arguments)


def rereading(span, tmp_path, **device):
    chip = tmp_path / "small.toml"
    chip.write_text('extends = "910B1"\n[memory]\nl2_bytes = 1048576\n[cores]\ncube = 1\nvector = 2\n')
    return run_rows(1, 16384, 16384, copies=256, span=span, chip=chip, l2="cold", **device)


CASES = {
    "no-overlap": (
        lambda bad, _, **d: run_stream(48, tiles=32, tile=4096, work=8, buffers=1 if bad else 2, values=False, **d),
        ("alloc", "deque", "compute"),
        "take turns",
    ),
    "short-bursts": (
        lambda bad, _, **d: run_rows(*((512, 8, 128) if bad else (1, 4096, 4096)), **d),
        ("rows",),
        "32 B",
    ),
    "misaligned-bursts": (lambda bad, _, **d: run_rows(64, 256, 256 + (7 if bad else 128), **d), ("rows",), "1 KiB"),
    "bank-conflict": (lambda bad, _, **d: on_chip(samples.add_in_place, 0 if bad else 64, **d), ("add",), "V time"),
    "scalar-bound": (
        lambda bad, _, **d: on_chip(samples.one_by_one, 2000, **d) if bad else on_chip(samples.add_in_place, 64, **d),
        ("scalar",),
        "instructions",
    ),
    "idle-cores": (
        lambda bad, _, **d: run_stream(2 if bad else 48, tiles=32, work=32, values=False, **d),
        ("compute",),
        "2 of 48",
    ),
    "unbalanced-cores": (
        lambda bad, _, **d: run_stream(48, work=32, extra=32 if bad else 0, values=False, **d),
        ("compute",),
        "AIV0",
    ),
    "l2-misses": (lambda bad, path, **d: rereading(1 << (20 if bad else 16), path, **d), ("rows",), "4 MiB might do"),
}


@pytest.mark.parametrize("timeline", [True, False])
@pytest.mark.parametrize("code", CASES)
def test_advice(code, timeline, tmp_path):
    launch, markers, evidence = CASES[code]
    report = launch(True, tmp_path, timeline=timeline)
    advice = next(each for each in report.advice if each.code == code)
    assert (advice.where.file, advice.where.line) in [(samples.__file__, line_of(marker)) for marker in markers]
    assert evidence in advice.evidence
    assert 0 < advice.cycles < report.cycles
    assert code not in [each.code for each in launch(False, tmp_path, timeline=timeline).advice]


def test_a_kernel_at_the_memory_limit_is_left_alone():
    report = run_stream(48, tiles=32, tile=8192, l2="cold", values=False)
    assert (report.bottleneck.resource, report.advice) == ("HBM", [])


def test_losses_name_their_line():
    lost = on_chip(samples.add_in_place, 0).profile.lost
    assert lost["bank_conflict"].where.line == line_of("add")
    assert lost["bank_conflict"].cycles == pytest.approx(200 * 96, rel=0.05)  # a cycle more for each repeat
    assert (lost["alignment"].cycles, lost["alignment"].where) == (0, None)

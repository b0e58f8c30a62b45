"""Waits, what ended them, the critical path, and the callers of helpers."""

from collections import Counter

import numpy as np
import pytest

import ascemu
from ascemu import Report, asc
from ascemu.report.model import Where
from ascemu.report.source import buffer_name, excerpts
from ascemu.report.timeline import NO_CAUSE
from tests.report.samples import STORED, line_of, mixed_report, run_helpers, run_stream


def slices(report):
    timeline = report.timeline
    return [timeline.labels[label] for label in timeline.label], timeline.end - timeline.start


def links(report):
    """For each wait with a cause: the labels of the cause and the wait, and the cycles between their ends."""
    timeline, (labels, _) = report.timeline, slices(report)
    waits = np.flatnonzero(timeline.cause != NO_CAUSE)
    pairs = zip(timeline.cause[waits], waits, strict=True)
    return [(labels[cause], labels[wait], timeline.end[wait] - timeline.end[cause]) for cause, wait in pairs]


@pytest.mark.parametrize("make", [run_helpers, lambda: run_helpers(barrier=True), lambda: run_stream(blocks=1)])
def test_every_wait_that_is_counted_is_drawn(make):
    report, drawn = make(), Counter()
    for label, cycles in zip(*slices(report), strict=True):
        if label.role == "wait" and "barrier" not in label.name.lower():
            drawn[label.pipe] += cycles
    (core,) = report.profile.cores
    assert core.waiting["S"] > 100
    assert drawn["S"] == pytest.approx(core.waiting["S"] + sum(core.stalled.values()), abs=20)
    assert drawn["MTE3"] == pytest.approx(core.waiting["MTE3"], abs=20)


def test_a_barrier_of_all_pipes_waits_for_the_copy_before_it():
    at_drain = [each for each in links(run_helpers(barrier=True)) if each[1].where.line == line_of("drain")]
    assert [(cause.where.line, cause.pipe, wait.pipe) for cause, wait, _ in at_drain] == [
        (line_of("fetch"), "MTE2", "S")
    ] * 3


@pytest.mark.parametrize("make", [run_stream, lambda: run_stream(blocks=60, buffers=1), lambda: Report.load(STORED)])
def test_a_wait_ends_a_flags_latency_after_its_own_set(make):
    flags = [each for each in links(make()) if each[1].name == "WAIT_FLAG"]
    assert len(flags) >= 4
    for cause, wait, delay in flags:
        assert (cause.name, cause.path) == ("SET_FLAG", wait.path)
        assert 0 <= delay <= 60


def test_a_wait_for_another_core_leads_to_that_cores_signal():
    timeline = mixed_report().timeline
    waits = np.flatnonzero(timeline.cause != NO_CAUSE)
    names = np.array(list(timeline.cores))
    pairs = set(zip(names[timeline.core[timeline.cause[waits]]], names[timeline.core[waits]], strict=True))
    assert {pair for pair in pairs if pair[0] != pair[1]} == {(f"AIC{n // 2}", f"AIV{n}") for n in range(4)}


def test_the_marked_slices_make_up_the_critical_path():
    report = run_helpers()
    labels, cycles = slices(report)
    marked = Counter()
    for row in np.flatnonzero(report.timeline.critical):
        marked[labels[row].pipe] += cycles[row]
    for pipe in ("MTE2", "V"):
        counted = sum(line.critical for line in report.profile.lines if line.pipe == pipe)
        assert marked[pipe] == pytest.approx(counted, rel=0.15)
    assert marked.total() == pytest.approx(report.cycles - report.profile.launch_cycles, rel=0.05)


def test_a_helpers_line_is_split_by_caller_in_step_with_its_busy_time():
    report = run_helpers()
    (line,) = (each for each in report.profile.lines if each.where.line == line_of("fetch"))
    assert [[where.line for where in call.callers] for call in line.calls] == [[line_of("large")], [line_of("small")]]
    assert [call.count for call in line.calls] == [3, 3]
    for call in line.calls:
        assert call.critical == pytest.approx(call.busy, abs=100)
    assert f"samples.py:{line_of('large')}" in str(report)


def test_recursion_cannot_make_sites_without_end():
    def halve(depth):
        if depth:
            halve(depth - 1)
            halve(depth - 1)
        else:
            asc.scalar_work(1)

    with ascemu.Device(timeline=False):
        report = asc.jit(lambda: halve(12))[1]()
    (line,) = (each for each in report.profile.lines if each.where.text == "asc.scalar_work(1)")
    assert line.count == 4096
    assert len(line.calls) < 2000


def test_buffers_have_the_names_that_the_source_gives_them():
    assert [each.name for each in run_stream().profile.memories["UB"].buffers] == ["inward"] * 2 + ["outward"] * 2
    x = np.ones(64, np.float32)
    names = [each.name for each in ascemu.kernels.add.run(x, x).reports[0].profile.memories["UB"].buffers]
    assert len(set(names)) == 3


@pytest.mark.parametrize(
    ("texts", "turn", "name"),
    [
        (["self.pipe.init_buffer(self.in_x, 2, size)", "op.init(x)"], 0, "in_x"),
        (["pipe->InitBuffer(this->inQueueX, BUFFER_NUM, bytes);"], 0, "inQueueX"),
        (["AscendC::LocalTensor<half> xLocal(TPosition::VECIN, 0, 64);"], 0, "xLocal"),
        (["auto yLocal = allocator.Alloc<half>(64);"], 0, "yLocal"),
        (["a, b = (asc.LocalTensor(asc.half, each, 0, 64) for each in places)"], 1, "b"),
        (["pipe.init_buffer(self.queue, 2, size)", "weights = Stream(pipe, size)"], 0, "weights.queue"),
        (["asc.mmad(asc.LocalTensor(dtype, position, addr=0), a, b)"], 0, ""),
    ],
)
def test_a_buffers_name(texts, turn, name):
    assert buffer_name([Where("absent.py", 5, text) for text in texts], turn) == name


def test_a_cpp_line_is_shown_with_its_function(tmp_path):
    source = [
        "class Op {  // a comment's {",
        "  __aicore__ inline void First() { int n = '}'; }",
        "  __aicore__ inline void Second(int a,",
        "                                int b) const",
        "  {",
        "    if (a) {",
        "      Add(z, x, y, b);",
        "    }",
        "",
        "    return;",
        "  }",
        "};",
    ]
    (tmp_path / "k.cpp").write_text("\n".join(source))
    (excerpt,) = excerpts([Where(str(tmp_path / "k.cpp"), 7, "")])
    assert (excerpt.first_line, excerpt.lines) == (3, source[2:11])


def test_a_packages_file_is_named_with_its_folder():
    assert str(Where("ops/attention/__init__.py", 7, "")) == "attention/__init__.py:7"

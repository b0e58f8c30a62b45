import itertools
import json
from collections import defaultdict

import pytest

from ascemu import InputError, Reports
from tests.report.samples import line_of, mixed_report, run_helpers, run_stream

LANES = {"SCALAR": 1, "MTE1": 3, "CUBE": 4, "FIXP": 5, "MTE2": 6, "VECTOR": 7, "MTE3": 8}


def saved(report, folder):
    report.save_trace(folder / "trace.json")
    document = json.loads((folder / "trace.json").read_text())
    by_phase = defaultdict(list)
    for event in document.pop("traceEvents"):
        by_phase[event["ph"]].append(event)
    return document, by_phase


def nanoseconds(event):
    start = round(1000 * event["ts"])
    return start, start + round(1000 * event.get("dur", 0))


@pytest.mark.parametrize("make", [run_stream, lambda: run_stream(blocks=60, buffers=1), mixed_report])
def test_the_format_rules_hold(make, tmp_path):
    report = make()
    head, events = saved(report, tmp_path)
    assert head == {"displayTimeUnit": "ns", "profilingType": "op", "schemaVersion": 2}
    assert {"M", "X", "s", "t"} <= set(events) <= {"M", "X", "s", "t", "C"}

    tracks = defaultdict(list)
    for event in events["X"]:
        file, _, line = event["args"]["code"].rpartition(":")
        assert file.endswith(".py") and int(line) > 0 and event["dur"] >= 0
        tracks[event["pid"], event["tid"]].append(nanoseconds(event))
    for spans in tracks.values():
        assert all(before[1] <= after[0] for before, after in itertools.pairwise(spans))
        assert spans[0][0] >= 0 and spans[-1][1] <= 1000 * report.duration_us + 1
    assert (
        sum(event["name"] not in ("issue", "implied wait", "queue full") for event in events["X"])
        == report.profile.instructions
    )

    order = {(e["pid"], e["tid"]): e["args"]["sort_index"] for e in events["M"] if e["name"] == "thread_sort_index"}
    assert order == {(core, lane): LANES[lane] for core, lane in tracks}

    assert len({event["id"] for event in events["s"]}) == len(events["s"])
    for tail, head in zip(events["s"], events["t"], strict=True):
        assert (tail["id"], tail["cat"]) == (head["id"], f"{tail['tid']}To{head['tid']}")
        assert tail["ts"] <= head["ts"]
        # A viewer binds each end to the slice around it, and draws from the one that starts first.
        (origin,), (target,) = (
            [start for start, stop in tracks[end["pid"], end["tid"]] if start <= nanoseconds(end)[0] < stop]
            for end in (tail, head)
        )
        assert origin < target


def test_slices_carry_their_line_and_their_time(tmp_path):
    report = run_stream()
    _, events = saved(report, tmp_path)
    loads = [e for e in events["X"] if e["tid"] == "MTE2" and e["args"]["detail"].startswith("GM->UB")]
    assert [e["pid"] for e in loads] == ["core0.veccore0"] * 4 + ["core1.veccore0"] * 4
    assert {e["args"]["code"] for e in loads} == {f"tests/report/samples.py:{line_of('load')}"}
    assert sum(e["args"]["cycles"] for e in loads) == pytest.approx(2 * report.profile.pipes["AIV.MTE2"].busy, abs=8)
    assert all(e["dur"] == pytest.approx(e["args"]["cycles"] / 1850, abs=0.001) for e in loads)


def test_the_scalar_lane_shows_the_time_spent_issuing():
    report = run_stream()
    timeline = report.timeline
    on_scalar = [label.pipe == "S" and label.role == "work" for label in timeline.labels]
    shown = sum(
        end - start
        for at, start, end in zip(timeline.label, timeline.start, timeline.end, strict=True)
        if on_scalar[at]
    )
    assert shown == pytest.approx(2 * report.profile.pipes["AIV.S"].busy, rel=0.02)


def test_the_bandwidth_counter_adds_up_to_the_bytes_moved(tmp_path):
    _, events = saved(run_stream(), tmp_path)
    reads = [(1000 * e["ts"], e["args"]["rate"]) for e in events["C"] if e["name"].startswith("GM read")]
    moved = sum(rate * (later - time) for (time, rate), (later, _) in itertools.pairwise(reads))
    assert moved == pytest.approx(32768, rel=0.01)


def test_the_cores_of_a_mixed_launch_have_the_vendors_names(tmp_path):
    _, events = saved(mixed_report(), tmp_path)
    assert {"core0.cubecore0", "core0.veccore0", "core0.veccore1"} <= {event["pid"] for event in events["X"]}


def test_a_core_has_the_name_that_the_report_gives_it(tmp_path):
    _, events = saved(mixed_report(), tmp_path)
    names = {event["pid"]: event["args"]["name"] for event in events["M"] if event["name"] == "process_name"}
    assert (names["core1.cubecore0"], names["core1.veccore1"]) == ("AIC1", "AIV3")


def test_slices_name_their_callers_and_the_critical_path(tmp_path):
    _, events = saved(run_helpers(), tmp_path)
    loads = [e["args"] for e in events["X"] if e["args"]["detail"].startswith("GM->UB")]
    assert [args["called_from"] for args in loads] == [f"samples.py:{line_of(name)}" for name in ("large", "small")] * 3
    assert all(args["critical_path"] for args in loads)
    assert [event["cat"] for event in events["s"]].count("MTE2ToVECTOR") == 3


def test_launches_follow_one_another(tmp_path):
    first, second = run_stream(), mixed_report()
    _, events = saved(Reports([first, second]), tmp_path)
    launches = [event for event in events["X"] if event["tid"] == "launches"]
    assert [event["name"] for event in launches] == ["stream", "cube_then_vector"]
    assert launches[1]["ts"] == pytest.approx(first.duration_us, abs=0.001)
    on_cube = [event["ts"] for event in events["X"] if event["pid"] == "AIC0"]
    assert first.duration_us < min(on_cube) <= max(on_cube) < first.duration_us + second.duration_us
    assert len({event["id"] for event in events["s"]}) == len(events["s"])


def test_no_timeline_no_trace(tmp_path):
    with pytest.raises(InputError, match="timeline=True"):
        run_stream(timeline=False).save_trace(tmp_path / "trace.json")
    assert not list(tmp_path.iterdir())

"""The timeline as trace-event JSON, with the names and conventions of `msprof op simulator`."""

from __future__ import annotations

import itertools
import json
from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ascemu import files
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report.data import ReportData
from ascemu.report.timeline import Label, Timeline

# Each pipe's lane: its name, its place and its colour.
LANES = {
    "S": ("SCALAR", 1, "startup"),
    "MTE1": ("MTE1", 3, "thread_state_running"),
    "M": ("CUBE", 4, "background_memory_dump"),
    "FIX": ("FIXP", 5, "thread_state_unknown"),
    "MTE2": ("MTE2", 6, "thread_state_iowait"),
    "V": ("VECTOR", 7, "cq_build_failed"),
    "MTE3": ("MTE3", 8, "rail_response"),
}
_HEAD = '{"displayTimeUnit":"ns","profilingType":"op","schemaVersion":2,"traceEvents":[\n'
_BANDWIDTH_SAMPLES = 200
_EVENTS_PER_WRITE = 10_000


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def save_trace(report: ReportData, path: FilePath) -> None:
    if report.timeline is None:
        raise InputError(
            f"the report of {report.kernel} has no timeline; launch on a Device with timing=True and timeline=True, "
            "and with fewer instructions than the timeline's limit"
        )
    events = _events(report, report.timeline)
    with files.replacing(path) as file:
        file.write((_HEAD + next(events)).encode())
        while batch := list(itertools.islice(events, _EVENTS_PER_WRITE)):
            file.write((",\n" + ",\n".join(batch)).encode())
        file.write(b"\n]}\n")


def _events(report: ReportData, timeline: Timeline) -> Iterator[str]:
    # Viewers keep whole nanoseconds. Rounding starts and ends here keeps neighbours from overlapping there.
    start, end = (np.rint(each * (1000 / report.clock_mhz)).astype(np.int64) for each in (timeline.start, timeline.end))
    names = {core.name: f"core{core.block}.{_unit(core.kind)}{core.sub_block}" for core in report.profile.cores}
    described = [_described(label) for label in timeline.labels]
    flows = itertools.count(1)
    yield _json({"name": "process_name", "ph": "M", "pid": "chip", "args": {"name": f"{report.kernel} bandwidth"}})
    yield from _bandwidth(timeline, start, end)
    for order, (core, rows) in enumerate(timeline.by_core(), 1):
        pid, labels = names.get(core, core), timeline.label[rows].tolist()
        yield _json({"name": "process_name", "ph": "M", "pid": pid, "args": {"name": pid}})
        yield _json({"name": "process_sort_index", "ph": "M", "pid": pid, "args": {"sort_index": order}})
        for lane, place, _ in sorted({LANES[timeline.labels[label].pipe] for label in set(labels)}):
            track = {"ph": "M", "pid": pid, "tid": lane}
            yield _json({"name": "thread_name", **track, "args": {"name": lane}})
            yield _json({"name": "thread_sort_index", **track, "args": {"sort_index": place}})
        opening, begins, ends = f'{{"ph":"X","pid":{_json(pid)},', start[rows].tolist(), end[rows].tolist()
        cycles = (timeline.end[rows] - timeline.start[rows]).tolist()
        for label, begin, stop, took in zip(labels, begins, ends, cycles, strict=True):
            yield f'{opening}"ts":{begin / 1000},"dur":{(stop - begin) / 1000},{described[label]},"cycles":{took}}}}}'
        slices = zip(
            [timeline.labels[each] for each in labels], timeline.event[rows].tolist(), begins, ends, strict=True
        )
        for points in _arrows(list(slices)):
            shared = {"name": "flow", "id": next(flows), "cat": "To".join(lane for lane, _ in points), "pid": pid}
            for phase, (lane, time) in zip("st", points, strict=True):
                yield _json({**shared, "ph": phase, "tid": lane, "ts": time / 1000})


def _unit(kind: str) -> str:
    return "cubecore" if kind == "AIC" else "veccore"


def _described(label: Label) -> str:
    """The keys that a label's slices share, with `args` left open."""
    lane, _, colour = LANES[label.pipe]
    args = {"code": f"{label.where.file}:{label.where.line}", "source": label.where.text, "detail": label.detail}
    colour = colour if label.role == "work" else "grey"
    return _json({"tid": lane, "name": label.name, "cname": colour, "args": args})[1:-2]


def _arrows(slices: list[tuple[Label, int, int, int]]) -> Iterator[tuple[tuple[str, int], tuple[str, int]]]:
    """From the work that a flag follows to the wait that it held up. A viewer needs a time inside each slice."""
    sets: dict[tuple[str, int], deque[tuple[str, int] | None]] = defaultdict(deque)
    latest: dict[str, tuple[str, int]] = {}
    for label, event, start, end in slices:
        if label.name == "SET_FLAG":
            sets[label.path, event].append(latest.get(label.pipe))
        elif end > start:
            latest[label.pipe] = (LANES[label.pipe][0], end - 1)
    for label, event, start, end in slices:
        if label.name == "WAIT_FLAG" and sets[label.path, event]:
            origin = sets[label.path, event].popleft()
            if origin and start <= origin[1] < end:
                yield origin, (LANES[label.pipe][0], end - 1)


def _bandwidth(timeline: Timeline, start: NDArray[np.int64], end: NDArray[np.int64]) -> Iterator[str]:
    edges = np.unique(np.linspace(0, end.max(initial=0) + 1, _BANDWIDTH_SAMPLES).astype(np.int64))
    for name, side in (("GM read (GB/s)", 0), ("GM write (GB/s)", 2)):
        sizes = [label.bytes * (label.path.partition("->")[side] == "GM") for label in timeline.labels]
        moved = np.array(sizes, float)[timeline.label]
        rows = moved > 0
        if not rows.any():
            continue
        # Each transfer moves its bytes at an even rate, so the total moved is linear between starts and ends.
        begin, stop = start[rows], np.maximum(end[rows], start[rows] + 1)
        rate = moved[rows] / (stop - begin)
        times, which = np.unique(np.concatenate([begin, stop]), return_inverse=True)
        rates = np.cumsum(np.bincount(which, np.concatenate([rate, -rate])))
        total = np.interp(edges, times, np.concatenate([[0], np.cumsum(rates[:-1] * np.diff(times))]))
        for time, value in zip(edges.tolist(), [*(np.diff(total) / np.diff(edges)).tolist(), 0], strict=True):
            yield _json({"name": name, "ph": "C", "pid": "chip", "ts": time / 1000, "args": {"rate": round(value, 1)}})

"""The timeline as trace-event JSON, with the names and conventions of `msprof op simulator`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence

import numpy as np

from ascemu import files
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report.data import ReportData
from ascemu.report.summary import tensors
from ascemu.report.timeline import NO_CAUSE, Column, Label, Timeline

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


def save_trace(reports: Sequence[ReportData], path: FilePath) -> None:
    """Several launches follow one another, under a track that names them."""
    for report in reports:
        if report.timeline is None:
            raise InputError(
                f"the report of {report.kernel} has no timeline; launch on a Device with timing=True and "
                "timeline=True, and with fewer instructions than the timeline's limit"
            )
    events = _events(reports)
    with files.replacing(path) as file:
        file.write((_HEAD + next(events)).encode())
        while batch := list(itertools.islice(events, _EVENTS_PER_WRITE)):
            file.write((",\n" + ",\n".join(batch)).encode())
        file.write(b"\n]}\n")


def _events(reports: Sequence[ReportData]) -> Iterator[str]:
    alone = len(reports) == 1
    title = f"{reports[0].kernel} bandwidth" if alone else "launches and bandwidth"
    yield _json({"name": "process_name", "ph": "M", "pid": "chip", "args": {"name": title}})
    flows, began, tracks = itertools.count(1), 0, dict[tuple[str, str], set[str]]()
    for report in reports:
        assert report.timeline is not None
        timeline, length = report.timeline, round(1000 * (report.duration_us or 0))
        # Viewers keep whole nanoseconds. Rounding starts and ends here keeps neighbours from overlapping there.
        start, end = (
            began + np.rint(cycles * (1000 / report.clock_mhz)).astype(np.int64)
            for cycles in (timeline.start, timeline.end)
        )
        # Which block a core belongs to depends on the launch, so with several a core goes by its own name.
        vendors = {core.name: f"core{core.block}.{_unit(core.kind)}{core.sub_block}" for core in report.profile.cores}
        pids = [vendors.get(core, core) if alone else core for core in timeline.cores]
        if not alone:
            span = {"ts": began / 1000, "dur": length / 1000, "args": {"cycles": report.cycles, **tensors(report)}}
            yield _json({"ph": "X", "pid": "chip", "tid": "launches", "name": report.kernel, **span})
        yield from _bandwidth(timeline, start, end, began)
        yield from _slices(timeline, pids, start, end)
        yield from _arrows(timeline, pids, start, end, flows)
        for pid, (core, rows) in zip(pids, timeline.by_core(), strict=True):
            used = np.unique(timeline.label[rows])
            tracks.setdefault((pid, core), set()).update(timeline.labels[label].pipe for label in used)
        began += length
    for order, ((pid, core), pipes) in enumerate(tracks.items(), 1):
        yield _json({"name": "process_name", "ph": "M", "pid": pid, "args": {"name": core}})
        yield _json({"name": "process_sort_index", "ph": "M", "pid": pid, "args": {"sort_index": order}})
        for lane, place, _ in sorted(LANES[pipe] for pipe in pipes):
            track = {"ph": "M", "pid": pid, "tid": lane}
            yield _json({"name": "thread_name", **track, "args": {"name": lane}})
            yield _json({"name": "thread_sort_index", **track, "args": {"sort_index": place}})


def _slices(timeline: Timeline, pids: list[str], start: Column, end: Column) -> Iterator[str]:
    described = [_described(label) for label in timeline.labels]
    columns = (timeline.label, start, end, timeline.end - timeline.start, timeline.critical)
    for pid, (_, rows) in zip(pids, timeline.by_core(), strict=True):
        opening = f'{{"ph":"X","pid":{_json(pid)},'
        for label, begin, stop, took, is_critical in zip(*(each[rows].tolist() for each in columns), strict=True):
            args = f'"cycles":{took},"critical_path":true' if is_critical else f'"cycles":{took}'
            yield f'{opening}"ts":{begin / 1000},"dur":{(stop - begin) / 1000},{described[label]},{args}}}}}'


def _unit(kind: str) -> str:
    return "cubecore" if kind == "AIC" else "veccore"


def _described(label: Label) -> str:
    """The keys that a label's slices share, with `args` left open."""
    lane, _, colour = LANES[label.pipe]
    args = {"code": f"{label.where.file}:{label.where.line}", "source": label.where.text, "detail": label.detail}
    if label.callers:
        args["called_from"] = ", ".join(map(str, label.callers))
    colour = colour if label.role == "work" else "grey"
    return _json({"tid": lane, "name": label.name, "cname": colour, "args": args})[1:-2]


def _arrows(timeline: Timeline, pids: list[str], start: Column, end: Column, ids: Iterator[int]) -> Iterator[str]:
    """From the work that a flag follows, to the end of the wait that it held up.

    A viewer binds each end to a slice that has a length, and draws from whichever of the two starts first. A wait
    starts before its flag is set, so the head is bound to the slice that follows the wait.
    """
    visible, waits = np.flatnonzero(start < end), np.flatnonzero(timeline.cause != NO_CAUSE)
    if not len(visible):
        return
    causes, lane, core = timeline.cause[waits], timeline.lane, timeline.core
    tails = visible[np.maximum(np.searchsorted(visible, causes, "right") - 1, 0)]
    heads = visible[np.minimum(np.searchsorted(visible, waits, "right"), len(visible) - 1)]
    bound = (tails <= causes) & (lane[tails] == lane[causes]) & (heads > waits) & (lane[heads] == lane[waits])
    bound &= start[tails] < start[heads]
    for tail, head in zip(tails[bound].tolist(), heads[bound].tolist(), strict=True):
        lanes = [LANES[timeline.labels[timeline.label[row]].pipe][0] for row in (tail, head)]
        shared = {"name": "flow", "id": next(ids), "cat": "To".join(lanes)}
        arrives = int(start[head])
        leaves = min(int(end[tail]) - 1, arrives)
        yield _json({**shared, "ph": "s", "pid": pids[core[tail]], "tid": lanes[0], "ts": leaves / 1000})
        yield _json({**shared, "ph": "t", "pid": pids[core[head]], "tid": lanes[1], "ts": arrives / 1000})


def _bandwidth(timeline: Timeline, start: Column, end: Column, began: int) -> Iterator[str]:
    edges = np.unique(np.linspace(began, end.max(initial=began) + 1, _BANDWIDTH_SAMPLES).astype(np.int64))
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

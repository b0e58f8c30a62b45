"""Finds the conflicts in a launch's log of GM accesses.

Nearly all accesses overlap no write but their own, and sorting finds that out cheaply: first by extent, then by tile
where they are strided. What is left is cut into segments that the same accesses cover, and one segment of each such
kind is replayed. Accesses of one form to one address share that work.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ascemu.check import ranges, replay
from ascemu.check.ranges import Flags, Words
from ascemu.engine.core_order import CoreOrder
from ascemu.engine.rows import Rows, address
from ascemu.isa import record
from ascemu.isa.plan import Access, Plan

_KINDS = {record.READ: replay.READ, record.WRITE: replay.WRITE, record.JUNK: replay.WRITE, record.ATOMIC: replay.ATOMIC}
_PITCHES_TRIED = 4


@dataclass(frozen=True)
class Conflict:
    verdict: int
    earlier: np.void  # rows of the log
    earlier_kind: int
    later: np.void
    later_kind: int
    low: int
    high: int


@dataclass(frozen=True)
class _Shape:
    """The bytes that one operand of a form touches, relative to its address."""

    accesses: Sequence[Access]
    whole_line: bool = False  # it is the write-back of a line of the scalar cache

    @property
    def extent(self) -> tuple[int, int]:
        return min(each.extent[0] for each in self.accesses), max(each.extent[1] for each in self.accesses)

    @property
    def writes(self) -> bool:
        return any(each.mode != record.READ for each in self.accesses)

    @property
    def run_count(self) -> int:
        return sum(each.size // each.length for each in self.accesses)

    @property
    def pitch(self) -> int:
        """The stride with the most steps, or 0."""
        return abs(max((dim for each in self.accesses for dim in each.dims), default=(0, 0))[1])

    def width(self, pitch: int) -> int:
        """The bytes that it spans of each row of a matrix."""
        if len(self.accesses) > 1:
            return pitch
        (access,) = self.accesses
        return access.length + sum((count - 1) * abs(stride) for count, stride in access.dims if stride % pitch)

    def runs(self) -> NDArray[np.int64]:
        """The class, first offset and end of each contiguous run of bytes."""
        parts = []
        for access in self.accesses:
            low = np.array([access.offset], np.int64)
            for count, stride in access.dims:
                low = (np.arange(count)[:, None] * stride + low).ravel()
            kind = replay.LINE if self.whole_line else _KINDS[access.mode]
            parts.append(np.stack([np.full(len(low), kind), low, low + access.length], axis=1))
        return np.concatenate(parts)


def conflicts(
    log: NDArray[np.void],
    plans: Sequence[Plan],
    lines: Sequence[tuple[int, int, int]],
    order: CoreOrder,
) -> list[Conflict]:
    """`lines` holds the row, first address and end of each dirty line of a scalar cache."""
    shapes, row, shape, at = _entries(log, plans, lines)
    if not len(row):
        return []
    extents = np.array([each.extent for each in shapes])
    writes = np.array([each.writes for each in shapes])
    near = np.flatnonzero(ranges.meets_a_write(at + extents[shape, 0], at + extents[shape, 1], writes[shape]))
    if not len(near):
        return []
    near = near[np.argsort(row[near], kind="stable")]
    keys, place, uses = np.unique((at[near] - at.min()) * len(shapes) + shape[near], False, True, True)
    shape, at = keys % len(shapes), keys // len(shapes) + at.min()  # from here on, of each distinct place
    suspect = _by_tile(shapes, shape, at + extents[shape, 0], at + extents[shape, 1], writes[shape])
    suspect |= writes[shape] & (uses > 1)
    if not suspect.any():
        return []
    spans = _Spans(shapes, shape, at, uses, np.flatnonzero(suspect))
    return _replay(log, row[near], place, spans, order)


def _entries(
    log: NDArray[np.void], plans: Sequence[Plan], lines: Sequence[tuple[int, int, int]]
) -> tuple[list[_Shape], Words, Words, Words]:
    """The shapes, and then the log's row, the shape and the address of each access and each dirty line."""
    rows = np.flatnonzero(log["excused"] == 0)
    kept = slice(None) if len(rows) == len(log) else rows
    forms = (log["plan"] * record.OPERANDS + log["operand"])[kept]
    used = np.bincount(forms) > 0
    shapes = []
    for plan, operand in (divmod(form, record.OPERANDS) for form in np.flatnonzero(used).tolist()):
        own = (access for access in plans[plan].accesses if access.operand == operand and access.size)
        shapes.append(_Shape([access.merged() for access in own]))
    line_rows, line_lows, line_highs = np.array(lines, np.int64).reshape(-1, 3).T
    sizes, line_shapes = np.unique(line_highs - line_lows, return_inverse=True)
    shape = np.concatenate([(np.cumsum(used) - 1)[forms], len(shapes) + line_shapes])
    shapes += [_Shape([Access(0, record.WRITE, 0, size)], whole_line=True) for size in sizes.tolist()]
    return shapes, np.concatenate([rows, line_rows]), shape, np.concatenate([log["address"][kept], line_lows])


def _by_tile(shapes: Sequence[_Shape], shape: Words, low: Words, high: Words, writes: Flags) -> Flags:
    """Which places may still meet another's write, once those in a matrix have been taken as tiles of it."""
    suspect = np.ones(len(shape), bool)
    pitches, runs = np.array([(each.pitch, each.run_count) for each in shapes]).T
    weights: Counter[int] = Counter()
    for pitch, weight in zip(pitches.tolist(), (runs * np.bincount(shape, minlength=len(runs))).tolist(), strict=True):
        weights[pitch] += weight if pitch else 0
    group = ranges.groups(low, high)
    for pitch, _ in (+weights).most_common(_PITCHES_TRIED):
        own = np.flatnonzero(suspect & np.isin(group, group[pitches[shape] == pitch]))
        if len(own):
            width = np.array([each.width(pitch) for each in shapes])[shape[own]]
            met = ranges.tiles_meeting_a_write(low[own], high[own], width, writes[own], pitch, runs[shape[own]].sum())
            suspect[own] = True if met is None else met
    return suspect


class _Spans:
    """For each place, the segments that it covers, of those worth replaying.

    `table` holds `replay.SPAN`s, place p's from `first[p]` to `first[p + 1]`. Segment s is `low[s]` to `high[s]`.
    """

    def __init__(self, shapes: Sequence[_Shape], shape: Words, at: Words, uses: Words, places: Words) -> None:
        own_runs = [each.runs() for each in shapes]
        counts = np.array([len(each) for each in own_runs])
        place = np.repeat(places, counts[shape[places]])
        picked = ranges.counting((np.cumsum(counts) - counts)[shape[places]], counts[shape[places]])
        kind, low, high = (column[picked] for column in np.concatenate(own_runs).T)
        low, high, writes = low + at[place], high + at[place], kind != replay.READ
        near = ranges.meets_a_write(low, high, writes) | (writes & (uses[place] > 1))
        place, kind, writes = place[near], kind[near], writes[near]
        cuts, ends = np.unique(np.concatenate([low[near], high[near]]), return_inverse=True)
        first, last = ends.reshape(2, -1)

        def covering(values: Words) -> Words:
            steps = np.zeros(len(cuts), np.int64)
            np.add.at(steps, first, values)
            np.subtract.at(steps, last, values)
            return np.cumsum(steps)

        # Segments that the same accesses cover have the same sum of those accesses' random tags.
        tags = np.random.default_rng(0).integers(1 << 63, size=(len(at), replay.CLASSES))
        contested = np.flatnonzero((covering(writes.astype(np.int64)) > 0) & (covering(uses[place]) > 1))
        kept = np.sort(contested[np.unique(covering(tags[place, kind])[contested], return_index=True)[1]])
        first, last = np.searchsorted(kept, first), np.searchsorted(kept, last)
        covers = first < last
        self.low, self.high = cuts[kept], cuts[kept + 1]
        self.table = np.stack([kind[covers], first[covers], last[covers]], axis=1).astype(np.int64)
        self.first = np.searchsorted(place[covers], np.arange(len(at) + 1))

    def bytes_from(self, first: int, last: int) -> tuple[int, int]:
        """The first unbroken run of bytes among some segments."""
        gaps = np.flatnonzero(self.low[first + 1 : last] != self.high[first : last - 1])
        return int(self.low[first]), int(self.high[first + gaps[0] if len(gaps) else last - 1])


def _replay(log: NDArray[np.void], row: Words, place: Words, spans: _Spans, order: CoreOrder) -> list[Conflict]:
    entries = np.stack([row, spans.first[place], spans.first[place + 1]], axis=1).astype(np.int64)
    entries = entries[entries[:, 1] < entries[:, 2]]
    if not len(entries):
        return []
    found = np.zeros(replay.MAX_CONFLICTS, replay.CONFLICT)
    tables = {
        "log": log,
        "entries": entries,
        "spans": spans.table,
        "heads": np.zeros(len(spans.low) * replay.CLASSES, np.int64),
        "clock_nodes": np.array(order.nodes, np.int64),
        "seen": np.zeros(replay.SEEN_SLOTS, np.int64),
        "conflicts": found,
    }
    job = np.zeros((), replay.JOB)
    for name, table in tables.items():
        job[name] = address(table)
    job["entry_count"], job["link_count"], job["clock_depth"] = len(entries), 1, order.depth
    links = Rows(np.dtype([("row", np.int64), ("next", np.int64)]), 2 * len(spans.low) + 2)
    while job["next_entry"] < len(entries):
        job["links"], job["link_capacity"] = links.address, len(links.array)
        links.reserve(replay.replay(address(job)))
    return [
        Conflict(verdict, log[earlier], earlier_kind, log[later], later_kind, *spans.bytes_from(first, last))
        for verdict, earlier, earlier_kind, later, later_kind, first, last in found[: job["conflict_count"]].tolist()
    ]

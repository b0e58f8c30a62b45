"""Every instruction's time on its pipe, in columns, and the packed form in which it is stored."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ascemu import files
from ascemu.errors import InputError
from ascemu.isa.machine import Pipe
from ascemu.report.model import Count, Where

Column = NDArray[np.int64]

# The names of slices that are no instruction of their own.
ISSUE = "issue"  # the scalar unit issues an instruction
IMPLIED_WAIT = "implied wait"  # an instruction waits for other pipes, as auto-sync, a unit flag or PIPE_ALL makes it
QUEUE_FULL = "queue full"  # the scalar unit waits for a place in a pipe's queue
SET_FLAG, WAIT_FLAG = "SET_FLAG", "WAIT_FLAG"
NO_CAUSE = -1
_LIMIT = "ASCEMU_MAX_SLICES"  # on a stored timeline, which is unpacked in memory


@dataclass(frozen=True)
class Label:
    """What the slices of one form of instruction on one line share. `role` is "work", "set" or "wait"."""

    name: str
    pipe: str
    role: str
    detail: str
    path: str  # of a transfer, or the "source->target" of a flag
    bytes: Count
    where: Where
    callers: list[Where] = field(default_factory=list)


@dataclass(frozen=True)
class PackedTimeline:
    """`slices` and `links` are base64 of zlib of int64 columns, each split into eight planes of bytes, lowest first.

    Those of `slices` are label, event id, duration, and the gap since the previous slice's end in zigzag code. Those of
    `links` are 1 for a slice on the critical path, and the distance in rows to a wait's cause in zigzag code, or 0.
    """

    cores: dict[str, Count]
    labels: list[Label]
    slices: str
    links: str | None = None


@dataclass(frozen=True, eq=False)
class Timeline:
    """Slices sorted by core, pipe and time; those of one pipe never overlap. `cores` counts each core's slices."""

    cores: dict[str, int]
    labels: list[Label]
    label: Column
    event: Column
    start: Column
    end: Column
    critical: NDArray[np.bool_]
    cause: Column  # for a wait that was held up, the row of the flag or the work that ended it

    @property
    def instructions(self) -> int:
        return int(self.by_label([each.name not in (ISSUE, IMPLIED_WAIT, QUEUE_FULL) for each in self.labels]).sum())

    @property
    def core(self) -> Column:
        """Each slice's core, by its place in `cores`."""
        return np.repeat(np.arange(len(self.cores)), list(self.cores.values()))

    @property
    def lane(self) -> Column:
        """A number for each slice's core and pipe."""
        return self.core * len(Pipe) + self.by_label([Pipe[each.pipe] for each in self.labels])

    def by_label(self, values: Sequence[int]) -> Column:
        """For each slice, its label's value."""
        return np.array(values, np.int64)[self.label]

    def by_core(self) -> Iterator[tuple[str, slice]]:
        first = 0
        for core, count in self.cores.items():
            yield core, slice(first, first + count)
            first += count

    def take(self, rows: Column, cores: dict[str, int]) -> Timeline:
        """These rows in this order, which `cores` counts. A wait whose cause is left out has none."""
        moved = np.full(len(self.label) + 1, NO_CAUSE)  # the last is for NO_CAUSE itself
        moved[rows] = np.arange(len(rows))
        is_used = np.bincount(self.label[rows], minlength=len(self.labels)) > 0
        labels = [self.labels[index] for index in np.flatnonzero(is_used)]
        label = (np.cumsum(is_used) - 1)[self.label[rows]]
        times = self.start[rows], self.end[rows]
        return Timeline(cores, labels, label, self.event[rows], *times, self.critical[rows], moved[self.cause[rows]])

    def excerpt(self, cores: Collection[str], most: int) -> Timeline:
        """The earliest slices of some cores, about `most` of them."""
        rows = {core: np.arange(part.start, part.stop) for core, part in self.by_core() if core in cores}
        starts = np.sort(self.start[joined(list(rows.values()))])
        if len(starts) > most:
            rows = {core: each[self.start[each] < starts[most]] for core, each in rows.items()}
        return self.take(joined(list(rows.values())), {core: len(each) for core, each in rows.items()})

    def pack(self) -> PackedTimeline:
        gap = self.start - np.concatenate([[0], self.end])[:-1]
        distance = np.where(self.cause == NO_CAUSE, 0, self.cause - np.arange(len(self.cause)))
        slices = _packed([self.label, self.event, self.end - self.start, _zigzag(gap)])
        return PackedTimeline(self.cores, self.labels, slices, _packed([self.critical.astype(int), _zigzag(distance)]))

    @classmethod
    def unpack(cls, packed: PackedTimeline, source: str) -> Timeline:
        count = sum(packed.cores.values())
        if count > (most := files.limit(_LIMIT)):
            raise InputError(
                f"{source}: the timeline has {count} slices, more than the limit of {most}; set {_LIMIT} to raise it"
            )
        label, event, duration, gap = _unpacked(packed.slices, 4, count, source)
        end = np.cumsum(_from_zigzag(gap) + duration)
        known = all(each.pipe in Pipe.__members__ for each in packed.labels)
        if not known or ((label < 0) | (label >= len(packed.labels)) | (duration < 0) | (end < duration)).any():
            raise InputError(f"{source}: the timeline is damaged; a slice has an unknown pipe or label, or no time")
        unlinked = np.zeros(count, bool), np.full(count, NO_CAUSE)
        timeline = cls(packed.cores, packed.labels, label, event, end - duration, end, *unlinked)
        if packed.links is None:
            return replace(timeline, cause=timeline.flag_causes(timeline.core))
        critical, distance = _unpacked(packed.links, 2, count, source)
        cause = np.arange(count) + _from_zigzag(distance)
        if ((cause < 0) | (cause >= count)).any():
            raise InputError(f"{source}: the timeline is damaged; a wait's cause is no slice of it")
        return replace(timeline, critical=critical > 0, cause=np.where(distance == 0, NO_CAUSE, cause))

    def flag_causes(self, program: Column) -> Column:
        """The set of each flag that a wait began before. Within a `program`, a flag's nth wait takes its nth set."""
        paths = {path: number for number, path in enumerate(dict.fromkeys(each.path for each in self.labels))}
        flag = (program * len(paths) + self.by_label([paths[each.path] for each in self.labels])) << 8 | self.event
        sets, waits = (
            np.flatnonzero(self.by_label([each.name == name for each in self.labels])) for name in (SET_FLAG, WAIT_FLAG)
        )
        sets, waits = (rows[np.argsort(flag[rows], kind="stable")] for rows in (sets, waits))
        turn = np.arange(len(waits)) - np.searchsorted(flag[waits], flag[waits])
        partner = np.searchsorted(flag[sets], flag[waits]) + turn
        has_set = partner < np.searchsorted(flag[sets], flag[waits], "right")
        waits, sets = waits[has_set], sets[partner[has_set]]
        held = (self.start[waits] <= self.end[sets]) & (self.start[waits] < self.end[waits])
        cause = np.full(len(self.label), NO_CAUSE)
        cause[waits[held]] = sets[held]
        return cause


def joined(parts: Sequence[Column]) -> Column:
    return np.concatenate([np.zeros(0, np.int64), *parts])


def in_sequence(parts: Sequence[Timeline]) -> Timeline:
    """Timelines whose times already follow one another, as one that has all their labels in order."""
    names = sorted({core for part in parts for core in part.cores})
    core = joined([np.array([names.index(name) for name in part.cores], np.int64)[part.core] for part in parts])
    labels: list[Label] = []
    label, cause, rows = [], [], 0
    for part in parts:
        label.append(part.label + len(labels))
        cause.append(np.where(part.cause == NO_CAUSE, NO_CAUSE, part.cause + rows))
        labels += part.labels
        rows += len(part.label)
    event, start, end, critical = (
        joined([getattr(part, column) for part in parts]) for column in ("event", "start", "end", "critical")
    )
    unsorted = Timeline({}, labels, joined(label), event, start, end, critical > 0, joined(cause))
    order = np.lexsort((unsorted.by_label([Pipe[each.pipe] for each in labels]), core))
    cores = dict(zip(names, np.bincount(core, minlength=len(names)).tolist(), strict=True))
    return replace(unsorted.take(order, cores), labels=labels, label=unsorted.label[order])


def _zigzag(numbers: Column) -> Column:
    return (numbers << 1) ^ (numbers >> 63)


def _from_zigzag(codes: Column) -> Column:
    return (codes >> 1) ^ -(codes & 1)


def _packed(columns: Sequence[Column]) -> str:
    planes = np.array(columns, "<i8").view(np.uint8).reshape(len(columns), len(columns[0]), 8).transpose(0, 2, 1)
    return base64.b64encode(zlib.compress(planes.tobytes(), 4)).decode()


def _unpacked(text: str, columns: int, count: int, source: str) -> Column:
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text), count * columns * 8 + 1)
        planes = np.frombuffer(data, np.uint8).reshape(columns, 8, count)
    except (ValueError, zlib.error):
        raise InputError(f"{source}: the timeline is damaged; it does not unpack to {count} slices") from None
    return np.ascontiguousarray(planes.transpose(0, 2, 1)).view("<i8")[..., 0]

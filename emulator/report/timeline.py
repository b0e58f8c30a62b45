"""Every instruction's time on its pipe, in columns, and the packed form in which it is stored."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ascemu import files
from ascemu.errors import InputError
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import CubeWork, MoveWork, Plan, SyncKind, SyncWork, VectorWork
from ascemu.report.model import Count, Where
from ascemu.report.outcome import Outcome
from ascemu.report.profiling import locator, programs_by_core
from ascemu.report.tally import path_bytes, split_keys, step_keys
from ascemu.report.words import counted, size

ISSUE = "issue"  # the name of a slice in which the scalar unit issues an instruction
_COLUMNS = 4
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


@dataclass(frozen=True)
class PackedTimeline:
    """`slices` is base64 of zlib of four int64 columns, each split into eight planes of bytes, lowest first.

    The columns are label, event id, duration, and the gap since the previous slice's end in zigzag code.
    """

    cores: dict[str, Count]
    labels: list[Label]
    slices: str


@dataclass(frozen=True, eq=False)
class Timeline:
    """Slices sorted by core, pipe and time; those of one pipe never overlap. `cores` counts each core's slices."""

    cores: dict[str, int]
    labels: list[Label]
    label: NDArray[np.int64]
    event: NDArray[np.int64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]

    @property
    def instructions(self) -> int:
        return int(np.array([each.name != ISSUE for each in self.labels], bool)[self.label].sum())

    def by_core(self) -> Iterator[tuple[str, slice]]:
        first = 0
        for core, count in self.cores.items():
            yield core, slice(first, first + count)
            first += count

    def excerpt(self, cores: Collection[str], most: int) -> Timeline:
        """The earliest slices of some cores, about `most` of them."""
        rows = {core: np.arange(part.start, part.stop) for core, part in self.by_core() if core in cores}
        starts = np.sort(self.start[_joined(list(rows.values()))])
        if len(starts) > most:
            rows = {core: each[self.start[each] < starts[most]] for core, each in rows.items()}
        kept, counts = _joined(list(rows.values())), {core: len(each) for core, each in rows.items()}
        used, label = np.unique(self.label[kept], return_inverse=True)
        labels = [self.labels[index] for index in used]
        return Timeline(counts, labels, label, self.event[kept], self.start[kept], self.end[kept])

    def pack(self) -> PackedTimeline:
        gap = self.start - np.concatenate([[0], self.end])[:-1]
        columns = np.array([self.label, self.event, self.end - self.start, gap << 1 ^ gap >> 63], "<i8")
        planes = columns.view(np.uint8).reshape(_COLUMNS, len(gap), 8).transpose(0, 2, 1)
        return PackedTimeline(self.cores, self.labels, base64.b64encode(zlib.compress(planes.tobytes(), 4)).decode())

    @classmethod
    def unpack(cls, packed: PackedTimeline, source: str) -> Timeline:
        count = sum(packed.cores.values())
        if count > (most := files.limit(_LIMIT)):
            raise InputError(
                f"{source}: the timeline has {count} slices, more than the limit of {most}; set {_LIMIT} to raise it"
            )
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(packed.slices), count * _COLUMNS * 8 + 1)
            planes = np.frombuffer(data, np.uint8).reshape(_COLUMNS, 8, count)
        except (ValueError, zlib.error):
            raise InputError(f"{source}: the timeline is damaged; it does not unpack to {count} slices") from None
        label, event, duration, zigzag = np.ascontiguousarray(planes.transpose(0, 2, 1)).view("<i8")[..., 0]
        end = np.cumsum((zigzag >> 1 ^ -(zigzag & 1)) + duration)
        known = all(each.pipe in Pipe.__members__ for each in packed.labels)
        if not known or ((label < 0) | (label >= len(packed.labels)) | (duration < 0) | (end < duration)).any():
            raise InputError(f"{source}: the timeline is damaged; a slice has an unknown pipe or label, or no time")
        return cls(packed.cores, packed.labels, label, event, end - duration, end)


def _joined(parts: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(0, np.int64), *parts])


def make_timeline(outcome: Outcome) -> Timeline | None:
    """Each step gives two slices: its issue, on the scalar pipe, and then its work, on its own."""
    if outcome.timing is None or not outcome.has_timeline:
        return None
    trace, ran, locate = outcome.trace, programs_by_core(outcome), locator(outcome)
    order = [index for indices in ran.values() for index in indices]
    steps = [trace.programs[index].steps for index in order]
    times = [outcome.timing.cores[index] for index in order]
    spans = _joined([np.hstack([np.asarray(each.issues), np.asarray(each.spans)]).ravel() for each in times])
    start, end = spans[::2], spans[1::2]
    keys, form = np.unique(_joined([step_keys(each) for each in steps]), return_inverse=True)
    works = [_label(trace.plans[plan], locate(int(site))) for site, plan in zip(*split_keys(keys), strict=True)]
    labels = [each for work in works for each in (Label(ISSUE, "S", "work", work.name, "", 0, work.where), work)]
    label = np.column_stack([2 * form, 2 * form + 1]).ravel()
    is_flag = np.array([each.name in ("SET_FLAG", "WAIT_FLAG") for each in labels], bool)
    event = np.repeat(_joined([each["value"] for each in steps]), 2) * is_flag[label]

    cores = {
        f"{kind.name}{number}": 2 * sum(len(trace.programs[index].steps) for index in indices)
        for (kind, number), indices in ran.items()
    }
    pipe = np.array([Pipe[each.pipe] for each in labels], np.int64)[label]
    track = np.repeat(np.arange(len(cores)), list(cores.values())) * len(Pipe) + pipe
    rows = np.argsort(track, kind="stable")
    # A pipe holds several instructions in flight. Each is shown from when the one before it has ended.
    lift = track[rows] * (int(end.max(initial=0)) + 1)
    end = np.maximum.accumulate(end[rows] + lift)
    start = np.minimum(np.maximum(start[rows] + lift, np.concatenate([[0], end])[:-1]), end)
    return Timeline(cores, labels, label[rows], event[rows], start - lift, end - lift)


def _label(plan: Plan, where: Where) -> Label:
    work, name, role, path, moved = plan.work, plan.form.instruction.mnemonic, "work", "", path_bytes(plan)
    if isinstance(work, SyncWork):
        role = "set" if work.kind in (SyncKind.SET, SyncKind.SIGNAL) else "wait"
        detail = plan.form.instruction.name
        if work.mutex is not None:
            detail = f"mutex {work.mutex}"
        elif work.kind in (SyncKind.SET, SyncKind.WAIT):
            name, path = f"{work.kind.name}_FLAG", f"{work.source.name}->{work.target.name}"
            detail = path
    elif isinstance(work, MoveWork):
        path = next(iter(moved), "")
        detail = f"{path or work.style}, {counted(work.bursts, 'burst')} of {size(work.burst_bytes)}"
    elif isinstance(work, VectorWork):
        detail = f"{counted(work.repeats, 'repeat')}, {work.bits}-bit"
    elif isinstance(work, CubeWork):
        detail = f"m={work.m} n={work.n} k={work.k}, {work.dtype.name}"
    else:
        detail = work.cost_class
    return Label(name, plan.busy_pipe.name, role, detail, path, moved.total(), where)

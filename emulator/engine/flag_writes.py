"""A journal of the writes to GM that are small enough to be flags, with the bytes that each replaced.

With it a core can be shown GM as it was before a write that nothing orders ahead of its read, which is how a loop
that polls is told from a read that races. The compiled loop fills it, and stops before a read that may meet one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ascemu.engine import layout
from ascemu.engine.layout import bound_at, core_at, plan_at, region_at
from ascemu.engine.rows import Rows
from ascemu.engine.tables import Tables
from ascemu.isa import native, record

MAX_FLAG_BYTES = 2048  # a slot of 32 bytes for each of 64 cores
MAX_POLL_BYTES = 8192
_ALWAYS_KEPT_BYTES = 64
_KEPT_BYTES_A_FORM = 1 << 20  # a form of store that writes more than this in longer pieces is moving data
_GRANULE_SHIFT = 8
_SEVERAL = -1

_JOURNAL = native.words("words", "count", "capacity")
_HEADER = native.words("core", "time", "low", "high", "atomic")  # then the old bytes, padded to whole words
_HEADER_WORDS = _HEADER.itemsize // 8
_journal_at, _header_at = native.struct(_JOURNAL), native.struct(_HEADER)


@native.function
def watch(core_address: int) -> int:
    """For a small copy to or from GM that is about to run. Returns the engine's status."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    bound = bound_at(core.bound, plan.flag_operand)
    region, size = region_at(bound.region, 0), bound.high - bound.low
    if bound.modes == 1 << record.READ:
        slot = native.i64(core.recent_reads + 8 * ((bound.low >> 5) % layout.RECENT_READS))
        core.rereads += slot[0] == bound.low
        slot[0] = bound.low
        meets = bound.low < region.flags_high and region.flags_low < bound.high
        return layout.SHARED_READ if meets and region.flags_writer != core.number and not core.shown else layout.RUNNING
    if size > _ALWAYS_KEPT_BYTES and plan.journalled_bytes >= _KEPT_BYTES_A_FORM:
        return layout.RUNNING
    journal, words = _journal_at(core.journal, 0), _HEADER_WORDS + (size + 7) // 8
    if journal.count + words > journal.capacity:
        return layout.JOURNAL_FULL
    header = _header_at(journal.words + 8 * journal.count, 0)
    header.core, header.time, header.low, header.high = core.number, core.step_count + 1, bound.low, bound.high
    header.atomic = bound.modes == 1 << record.ATOMIC
    native.memmove(journal.words + 8 * (journal.count + _HEADER_WORDS), region.host + bound.low, size)
    journal.count += words
    plan.journalled_bytes += size
    region.flags_writer, region.flags_low, region.flags_high = widened(
        region.flags_writer, region.flags_low, region.flags_high, core.number, bound.low, bound.high
    )
    return layout.RUNNING


@native.shared
def widened(writer: int, low: int, high: int, new_writer: int, new_low: int, new_high: int) -> tuple[int, int, int]:
    """Who has written flags in an array, and over which addresses, after one more write."""
    if high == 0:
        return new_writer, new_low, new_high
    return writer if writer == new_writer else _SEVERAL, min(low, new_low), max(high, new_high)


@dataclass(slots=True)
class FlagWrite:
    """Times count a core's steps from 1."""

    order: int  # among all of the launch's
    core: int
    time: int
    stored: int  # the time of the instruction that gave the value: earlier, if that went through the scalar cache
    low: int
    old: bytes
    atomic: bool


class Journal:
    def __init__(self) -> None:
        self.state = Tables(_JOURNAL)
        self._words = Rows(np.dtype(np.int64), 0)
        self._count = 0
        self._by_granule: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
        self._by_range: dict[tuple[int, int], list[FlagWrite]] = {}

    def grow(self) -> None:
        self._words.reserve(2 * len(self._words.array) + MAX_FLAG_BYTES)
        self.state["words"], self.state["capacity"] = self._words.address, len(self._words.array)

    def add(self, region: np.void, core: int, time: int, stored: int, low: int, old: bytes, atomic: bool) -> None:
        """A write by the scalar unit, which Python makes."""
        self._catch_up()
        self._index(core, time, stored, low, old, atomic)
        region["flags_writer"], region["flags_low"], region["flags_high"] = widened(
            int(region["flags_writer"]), int(region["flags_low"]), int(region["flags_high"]), core, low, low + len(old)
        )

    def histories(self, low: int, high: int) -> Iterator[list[FlagWrite]]:
        """For each range that was written and meets this one, its writes in order."""
        self._catch_up()
        ranges = {each for granule in _granules(low, high) for each in self._by_granule.get(granule, ())}
        return (self._by_range[first, end] for first, end in sorted(ranges) if first < high and low < end)

    def _catch_up(self) -> None:
        words, at, end = self._words.array, 0, self.state["count"]
        while at < end:
            core, time, low, high, atomic = words[at : at + _HEADER_WORDS].tolist()
            first = at + _HEADER_WORDS
            at = first + (high - low + 7) // 8
            self._index(core, time, time, low, words[first:at].tobytes()[: high - low], bool(atomic))
        self.state["count"] = 0

    def _index(self, core: int, time: int, stored: int, low: int, old: bytes, atomic: bool) -> None:
        extent = low, low + len(old)
        if extent not in self._by_range:
            self._by_range[extent] = []
            for granule in _granules(*extent):
                self._by_granule[granule].add(extent)
        self._by_range[extent].append(FlagWrite(self._count, core, time, stored, low, old, atomic))
        self._count += 1


def _granules(low: int, high: int) -> range:
    return range(low >> _GRANULE_SHIFT, ((high - 1) >> _GRANULE_SHIFT) + 1)

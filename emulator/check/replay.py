"""Replays the GM accesses that overlap a write, in the order in which they ran, and notes the unordered pairs.

GM is cut into segments at every access's ends. Each segment keeps, for each class of access, a list of those that a
later access could still conflict with.
"""

import numpy as np

from ascemu.check.layout import LOG, LOG_CLOCKS_OFFSET, log_at
from ascemu.engine.core_order import FAN_OUT, FAN_OUT_BITS
from ascemu.isa import native
from ascemu.isa.machine import Pipe
from ascemu.isa.native import i32, i64

# Classes of access. LINE stands for the write-back of a whole line of the scalar cache.
READ, WRITE, ATOMIC, LINE = range(4)
CLASSES = 4
RACE, UNFLUSHED, STALE_READ, LINE_CLOBBER = range(1, 5)

ENTRY = native.words("row", "first", "last")  # an access, and its spans first..last-1
SPAN = native.words("kind", "first", "last")  # segments first..last-1
CONFLICT = native.words("verdict", "earlier", "earlier_kind", "later", "later_kind", "first", "last")
JOB = native.words(
    "log",
    "entries",
    "entry_count",
    "next_entry",
    "spans",
    "heads",
    "links",  # (row, next) pairs; link 0 ends a list
    "link_count",
    "link_capacity",
    "free_link",
    "clock_nodes",  # `CoreOrder`'s
    "clock_depth",
    "seen",
    "conflicts",
    "conflict_count",
)
SEEN_SLOTS = 4093
MAX_CONFLICTS = 1024
_entry_at, _span_at, _conflict_at, _job_at = map(native.struct, (ENTRY, SPAN, CONFLICT, JOB))
_S, _MTE2 = int(Pipe.S), int(Pipe.MTE2)
_LOG_BYTES = LOG.itemsize
_RECENT = 4  # links looked at for one that a new access makes redundant
_NEVER = 1 << 40
_ENTRIES_A_CALL = 1 << 16  # so that an interrupt is heard


@native.function
def _known(job_address: int, row_number: int, core: int, pipe: int) -> int:
    """The latest time on a core's pipe that has finished before a row's access starts."""
    job = _job_at(job_address, 0)
    row = log_at(job.log, row_number)
    if row.core == core:
        return i32(job.log + row_number * _LOG_BYTES + LOG_CLOCKS_OFFSET)[0 if pipe == _S else pipe - _MTE2 + 1]
    node = np.int64(row.epoch)
    for level in range(job.clock_depth - 1, -1, -1):
        node = i64(job.clock_nodes)[node * FAN_OUT + (core >> FAN_OUT_BITS * level) % FAN_OUT]
    return i64(job.clock_nodes)[node * FAN_OUT + pipe]


@native.function
def _verdict(job_address: int, earlier: int, earlier_kind: int, later: int, later_kind: int) -> int:
    """A cached store ends when its line is written back, and a cached access starts when its line is fetched."""
    job = _job_at(job_address, 0)
    a, b = log_at(job.log, earlier), log_at(job.log, later)
    if a.core == b.core and a.pipe == b.pipe == _S:
        return 0
    whole_line = earlier_kind == LINE or later_kind == LINE
    known = _known(job_address, later, a.core, a.pipe)
    if known < a.time:
        return LINE_CLOBBER if whole_line else RACE
    end = a.time
    if a.fetch >= 0 and earlier_kind != READ:
        end = log_at(job.log, a.fetch).flushed or _NEVER
        if (b.time <= end) if a.core == b.core else (known < end):  # its own core waits for a flush
            return LINE_CLOBBER if whole_line else UNFLUSHED
    if b.fetch >= 0 and earlier_kind != READ and _known(job_address, b.fetch, a.core, a.pipe) < end:
        return STALE_READ if later_kind == READ else LINE_CLOBBER
    return 0


@native.function
def _note(
    job_address: int, verdict: int, earlier: int, earlier_kind: int, later: int, later_kind: int, segment: int
) -> None:
    job = _job_at(job_address, 0)
    if job.conflict_count:
        last = _conflict_at(job.conflicts, job.conflict_count - 1)
        if last.earlier == earlier and last.later == later and last.last == segment:
            last.last += 1
    key = (log_at(job.log, earlier).site << 28 | log_at(job.log, later).site) << 3 | verdict
    if i64(job.seen)[key % SEEN_SLOTS] != key and job.conflict_count < MAX_CONFLICTS:
        i64(job.seen)[key % SEEN_SLOTS] = key
        row = _conflict_at(job.conflicts, job.conflict_count)
        row.verdict, row.earlier, row.earlier_kind = verdict, earlier, earlier_kind
        row.later, row.later_kind = later, later_kind
        row.first, row.last = segment, segment + 1
        job.conflict_count += 1


@native.function
def _judge(job_address: int, segment: int, row: int, kind: int) -> None:
    """Check an access against a segment's lists. A write then stands for everything before it."""
    job = _job_at(job_address, 0)
    links = i64(job.links)
    for other in range(CLASSES):
        commutes = other == kind and kind in (READ, ATOMIC)
        if commutes or (min(other, kind) == READ and max(other, kind) == LINE):
            continue
        head = i64(job.heads + 8 * (segment * CLASSES + other))
        link = head[0]
        while link:
            verdict = _verdict(job_address, links[2 * link], other, row, kind)
            if verdict:
                _note(job_address, verdict, links[2 * link], other, row, kind, segment)
            following = links[2 * link + 1]
            if kind == WRITE or other == kind == LINE:
                links[2 * link + 1], job.free_link, head[0] = job.free_link, link, 0
            link = following


@native.function
def _remember(job_address: int, segment: int, row: int, kind: int) -> None:
    job = _job_at(job_address, 0)
    links, head = i64(job.links), i64(job.heads + 8 * (segment * CLASSES + kind))
    own, link = log_at(job.log, row), head[0]
    for _ in range(_RECENT):
        if link:
            other = log_at(job.log, links[2 * link])
            if other.core == own.core and other.pipe == own.pipe and other.site == own.site:
                links[2 * link] = row
                return
            link = links[2 * link + 1]
    link = job.free_link
    if link:
        job.free_link = links[2 * link + 1]
    else:
        link = job.link_count
        job.link_count += 1
    links[2 * link], links[2 * link + 1], head[0] = row, head[0], link


@native.entry
def replay(job_address: int) -> int:
    """Go on from `next_entry` for a while. Returns the number of links needed to go further, or 0."""
    job = _job_at(job_address, 0)
    stop = min(job.entry_count, job.next_entry + _ENTRIES_A_CALL)
    while job.next_entry < stop:
        entry, needed = _entry_at(job.entries, job.next_entry), job.link_count
        for index in range(entry.first, entry.last):
            needed += _span_at(job.spans, index).last - _span_at(job.spans, index).first
        if needed > job.link_capacity:
            return needed
        for index in range(entry.first, entry.last):
            span = _span_at(job.spans, index)
            for segment in range(span.first, span.last):
                _judge(job_address, segment, entry.row, span.kind)
                _remember(job_address, segment, entry.row, span.kind)
        job.next_entry += 1
    return 0

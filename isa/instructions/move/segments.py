"""Every copy is a few strided segments. They give both the loop's parameters and the bytes that it touches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ascemu.isa import native
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.atomics import combine, combiner
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.native import i64, memmove, memset, u8
from ascemu.isa.plan import Access, Call
from ascemu.isa.record import ATOMIC, DONE, JUNK, POINTER, READ, SCALAR, WRITE

# What a segment writes: the source's bytes, one element of the source over and over, the immediate over and over,
# zeros, or contents that the hardware leaves unspecified.
COPY, SPREAD, PAD, ZERO, UNSPECIFIED = range(5)

_MOST_RUNS = 1 << 22
_GARBAGE = 0xFF  # a NaN in every float type, so that a kernel that relies on it fails visibly
_HOST_LINE, _SHORT_RUN = 64, 2048  # bytes
_HEADER_WORDS, _SEGMENT_WORDS = 3, 13


class Step(NamedTuple):
    """One loop around a run. Strides are in bytes, start to start."""

    times: int
    dst: int
    src: int


class Segment(NamedTuple):
    """A run of `length` bytes, repeated along up to three `steps`, innermost first."""

    length: int
    steps: tuple[Step, ...] = ()
    kind: int = COPY
    dst: int = 0
    src: int = 0

    def written(self, atomic: int = 0) -> Access:
        mode = ATOMIC if atomic else JUNK if self.kind == UNSPECIFIED else WRITE
        return Access(0, mode, self.dst, self.length, tuple((s.times, s.dst) for s in self.steps if s.times > 1))

    def read(self) -> Access:
        return Access(1, READ, self.src, self.length, tuple((s.times, s.src) for s in self.steps if s.times > 1))


def require_disjoint(segments: Sequence[Segment], call: str) -> None:
    """The chip writes a copy's pieces in no fixed order."""
    writes = [segment.written() for segment in segments]
    if sum(write.size // write.length for write in writes) > _MOST_RUNS:
        raise Fault("capacity", f"{call}: the copy has more than {_MOST_RUNS} pieces; split it")
    starts = [write.offsets(write.length) for write in writes]
    ends = [each + write.length for each, write in zip(starts, writes, strict=True)]
    if (np.sort(np.concatenate(starts))[1:] < np.sort(np.concatenate(ends))[:-1]).any():
        raise Fault("overlap", f"{call} writes some bytes of dst twice, in no fixed order; widen the strides of dst")


@native.entry
def _one_run(params: int, frame: int) -> int:
    target, source, length = i64(frame)[POINTER], i64(frame)[POINTER + 1], i64(params)[0]
    # Short copies are mostly tiles in turn, but come too far apart for the host to see that.
    for line in range(length // _HOST_LINE if length <= _SHORT_RUN else 0):
        native.prefetch(source + 2 * length + _HOST_LINE * line)
    memmove(target, source, length)
    return DONE


@native.inline
def _line(params: int, frame: int, segment: int, dst: int, src: int) -> None:
    """A segment's innermost loop."""
    combining, element = i64(params)[1], i64(params)[2]
    words = i64(segment)
    kind, length, times, dst_step, src_step = words[0], words[1], words[4], words[5], words[6]
    if kind == COPY and length == BLOCK_BYTES and combining == 0:
        for i in range(times):  # a constant size compiles to one vector move
            memmove(dst + i * dst_step, src + i * src_step, BLOCK_BYTES)
        return
    for _ in range(times):
        if combining != 0:
            combine(combining, frame, dst, src, length)
        elif kind == COPY:
            memmove(dst, src, length)
        elif kind >= ZERO:
            memset(dst, 0 if kind == ZERO else _GARBAGE, length)
        else:
            pattern = u8(src if kind == SPREAD else frame + 8 * SCALAR)
            for byte in range(length):
                u8(dst)[byte] = pattern[byte & (element - 1)]
        dst += dst_step
        src += src_step


@native.entry
def _segments(params: int, frame: int) -> int:
    for index in range(i64(params)[0]):
        segment = params + 8 * (_HEADER_WORDS + index * _SEGMENT_WORDS)
        words = i64(segment)
        for k in range(words[10]):
            for j in range(words[7]):
                dst = i64(frame)[POINTER] + words[2] + j * words[8] + k * words[11]
                src = i64(frame)[POINTER + 1] + words[3] + j * words[9] + k * words[12]
                _line(params, frame, segment, dst, src)
    return DONE


def call_for(segments: Sequence[Segment], element_bytes: int = 1, atomic: int = 0) -> Call:
    """The loop that writes `segments` in order, or combines them into GM under an `atomic` mode."""
    first = segments[0]
    if len(segments) == 1 and not atomic and (first.kind, first.dst, first.src) == (COPY, 0, 0):
        length = first.length
        for step in first.steps:
            if step.times > 1 and not step.dst == step.src == length:
                break
            length *= step.times
        else:
            return Call(_one_run, (length,))
    words = [len(segments), combiner(atomic).address if atomic else 0, element_bytes]
    for segment in segments:
        steps = (*segment.steps, *[Step(1, 0, 0)] * (3 - len(segment.steps)))
        words += [segment.kind, segment.length, segment.dst, segment.src, *(word for step in steps for word in step)]
    return Call(_segments, tuple(words))

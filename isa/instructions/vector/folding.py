"""The compiled loop of every reduction: a binary tree over adjacent lanes, one level at a time."""

from __future__ import annotations

import math
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ascemu.isa import native
from ascemu.isa.dtypes import DType
from ascemu.isa.instructions.vector import registers
from ascemu.isa.instructions.vector.fields import U64, unsigned
from ascemu.isa.instructions.vector.geometry import SWEEP_FIELDS, Layout, Walk, first_lanes, is_on, sweep_words
from ascemu.isa.instructions.vector.numerics import Formula, Lane, RoundMode, is_negative, narrowing, storage, widening
from ascemu.isa.instructions.vector.stages import piece_table, shuttle
from ascemu.isa.machine import REPEAT_BYTES
from ascemu.isa.native import Entry, call, i64, u16, u32
from ascemu.isa.plan import Call
from ascemu.isa.record import DONE, POINTER, REGISTERS, SCRATCH


class ReduceType(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2


def _level(dtype: DType, combine: Formula) -> Entry:
    """`level(addresses, pairs)` combines adjacent elements at addresses[1] into addresses[0]."""
    elements = storage(dtype)

    @native.entry
    def level(addresses: int, pairs: int) -> int:
        results, given = elements(i64(addresses)[0]), elements(i64(addresses)[1])
        for pair in range(pairs):
            results[pair] = combine(given[2 * pair], given[2 * pair + 1])
        return DONE

    return level


@cache
def _value_level(kind: ReduceType, dtype: DType, saturate: bool) -> Entry:
    widen, is_float, wants_max = widening(dtype), dtype.kind == "f", kind == ReduceType.MAX
    if kind == ReduceType.SUM:
        narrow = narrowing(is_float, dtype, RoundMode.CAST_RINT, saturate)
        return _level(dtype, native.inline(lambda a, b: narrow(widen(a) + widen(b))))

    @native.inline
    def winner(a: Lane, b: Lane) -> Lane:
        """One of the two, bit for bit, so that its index can be found. The earlier wins a tie."""
        x, y = widen(a), widen(b)
        later_wins = y > x if wants_max else y < x
        if is_float:
            later_wins |= ((y != y) & (x == x)) | ((x == y) & (is_negative(x) == wants_max))
        return b if later_wins else a

    return _level(dtype, winner)


@cache
def _garbage_level(bits: int) -> Entry:
    return _level(unsigned(bits), native.inline(lambda a, b: -1 if a | b else 0))


def _identity(kind: ReduceType, dtype: DType) -> int:
    """The bits that a masked-off lane counts as."""
    if kind == ReduceType.SUM:
        return 0
    if dtype.kind == "f":
        return dtype.encode(-math.inf if kind == ReduceType.MAX else math.inf)
    limits = np.iinfo(dtype.numpy)
    return dtype.encode(limits.min if kind == ReduceType.MAX else limits.max)


class Fold(NamedTuple):
    """What a reduction writes. Offsets are in bytes within a repeat's output, and -1 leaves that part out."""

    kind: ReduceType
    group: int  # adjacent lanes that give one result
    repeat_step: int
    value_at: int = 0
    index_at: int = -1
    index_size: int = 0
    total: bool = False  # one result for all the repeats together
    fills: bool = False  # a group with no active lane gives the identity, and is not skipped

    def slots(self, mask: int, lanes: int) -> int:
        """A bit for each group that gives a result."""
        groups = range(lanes // self.group)
        return sum(1 << each for each in groups if self.fills or mask >> each * self.group & first_lanes(self.group))


_HEADER = native.words(
    *("level", "size", "identity", "group", "src_step", "dst_step", "value_at", "index_at", "index_size", "total"),
    *("infinity", "register", "shadow", "sweeps"),
)
_SWEEP = native.words(*SWEEP_FIELDS, "slots", "direct", "take", "place")
_header_at, _sweep_at = native.struct(_HEADER), native.struct(_SWEEP)
_SWEEPS_AT = _HEADER.itemsize
_BATCH = 32  # repeats folded at once
_AREA = _BATCH * REPEAT_BYTES + 320


@native.function
def get_element(address: int, size: int) -> Lane:
    return np.int64(u16(address)[0]) if size == 2 else np.int64(u32(address)[0])


@native.function
def put_element(address: int, size: int, bits: int) -> None:
    if size == 2:
        u16(address)[0] = bits
    else:
        u32(address)[0] = bits


@native.function
def _write(params: int, target: int, value: int, index: int) -> None:
    header = _header_at(params, 0)
    if header.infinity and value & 0x7FFF >= header.infinity:
        value = value - 1 if value & 0x7FFF == header.infinity else 0
    if header.value_at >= 0:
        put_element(target + header.value_at, header.size, value)
    if header.index_at >= 0:
        put_element(target + header.index_at, header.index_size, -int(value != 0) if header.shadow else index)


@native.function
def _lane_of(value: int, lanes_at: int, size: int, low: int, high: int) -> int:
    for lane in range(REPEAT_BYTES // size):
        if is_on(low, high, lane) and get_element(lanes_at + lane * size, size) == value:
            return lane
    return 0


@native.entry
def _fold(params: int, frame: int) -> int:
    """Repeats go in batches. Masked-off lanes become the identity, and each level then halves the batch.

    A result for whole repeats also joins a running total, which goes to dst or to a register.
    """
    header, words = _header_at(params, 0), i64(frame)
    scratch, size = words[SCRATCH], header.size
    addresses, pair = i64(scratch), scratch + 64  # a level's two arguments, and two results to combine
    packed, padded, levels = scratch + _AREA, scratch + 2 * _AREA, scratch + 3 * _AREA
    lanes = REPEAT_BYTES // size
    groups = lanes // header.group
    total, total_index = -1, 0
    for number in range(header.sweeps):
        sweep = _sweep_at(params + _SWEEPS_AT, number)
        repeat, end = sweep.first, sweep.first + sweep.repeats
        if not sweep.direct:
            for index in range(min(sweep.repeats, _BATCH) * REPEAT_BYTES // 8):
                i64(padded)[index] = header.identity
        while repeat < end:
            batch = min(end - repeat, _BATCH)
            source = words[POINTER + 1] + repeat * header.src_step
            if not sweep.direct:
                shuttle(packed, source, batch, header.src_step, params + sweep.take, False)
                shuttle(packed, padded, batch, REPEAT_BYTES, params + sweep.place, True)
                source = padded
            results, left = source, batch * lanes
            while left > batch * groups:
                left >>= 1
                addresses[1], results = results, levels + _AREA if results == levels else levels
                addresses[0] = results
                call(header.level, scratch, left)
            for row in range(batch):
                value, lane = get_element(results + row * groups * size, size), 0
                lanes_at = source + row * REPEAT_BYTES
                if header.index_at >= 0:
                    lane = _lane_of(value, lanes_at, size, sweep.low, sweep.high)
                if groups == 1:
                    before, total = total, value
                    if before >= 0:
                        put_element(pair, size, before)
                        put_element(pair + size, size, value)
                        addresses[0], addresses[1] = pair + 16, pair
                        call(header.level, scratch, 1)
                        total = get_element(pair + 16, size)
                    if total != before and header.register == registers.EXTREME:
                        first_lane = (repeat + row) * header.src_step // size
                        total_index = first_lane + _lane_of(value, lanes_at, size, sweep.low, sweep.high)
                for slot in range(0 if header.total else groups):
                    if sweep.slots >> slot & 1:
                        target = words[POINTER] + (repeat + row) * header.dst_step + slot * size
                        _write(params, target, get_element(results + (row * groups + slot) * size, size), lane)
            repeat += batch
    if header.total:
        _write(params, words[POINTER], total, total_index)
    if header.register:
        i64(words[REGISTERS] + header.register)[0] = total
    if header.register == registers.EXTREME:
        i64(words[REGISTERS] + header.register)[1] = total_index
    return DONE


def result_register(fold: Fold, dtype: DType) -> int:
    """The offset of the data register that also gets the result, or 0."""
    if fold.group < REPEAT_BYTES // dtype.sizeof():
        return 0
    if fold.kind != ReduceType.SUM:
        return registers.EXTREME
    return registers.SUM if fold.total else 0


def folding_calls(fold: Fold, dtype: DType, src: Walk, saturate: bool) -> tuple[Call, Call]:
    """The call that computes a reduction, and its shadow."""
    size, is_sum = dtype.sizeof(), fold.kind == ReduceType.SUM
    lanes = REPEAT_BYTES // size
    sweeps: list[int] = []
    tables: list[int] = []
    tables_at = _SWEEPS_AT + len(src.sweeps) * _SWEEP.itemsize
    for sweep in src.sweeps:
        mask = sweep.mask
        direct = mask == first_lanes(lanes) and src.layout == Layout.packed(dtype.bits, REPEAT_BYTES)
        sweeps += (*sweep_words(sweep), fold.slots(mask, lanes), direct)
        for layout in (src.layout, Layout.packed(dtype.bits, REPEAT_BYTES)):
            sweeps.append(tables_at + 8 * len(tables))
            tables += piece_table(layout, mask)

    def fold_call(level: Entry, identity: int, infinity: int, register: int, shadow: bool) -> Call:
        pattern = identity * (U64 // first_lanes(dtype.bits))  # in every lane of a word
        place = (fold.repeat_step, fold.value_at, fold.index_at, fold.index_size, fold.total)
        header: tuple[Any, ...] = (level, size, pattern, fold.group, src.layout.repeat_step, *place)
        return Call(_fold, (*header, infinity, register, shadow, len(src.sweeps), *sweeps, *tables))

    register = result_register(fold, dtype)
    # A sum saturates at every node of its tree, a maximum or minimum only at the end.
    infinity = dtype.encode(math.inf) if saturate and dtype.kind == "f" else 0
    level = _value_level(fold.kind, dtype, saturate and is_sum)
    values = fold_call(level, _identity(fold.kind, dtype), infinity, register, False)
    return values, fold_call(_garbage_level(dtype.bits), 0, 0, 0, True)

"""The compiler's automatic synchronisation, decided as the instructions go by.

For each ordered pair of pipes that the compiler looks after, a short list holds the address ranges that one has
touched since the other last waited for it. An instruction that conflicts with a listed range waits. Like a compiler's
alias analysis this sees an operand's whole extent, not its strides. The checker and the timing model both obey the
result, so a barrier that mends a race also costs time.
"""

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.layout import bound_at, core_at, operand_at, plan_at, region_at
from ascemu.isa import native
from ascemu.isa.machine import PIPES, CoreKind, Pipe, Space
from ascemu.isa.native import i64
from ascemu.isa.plan import SyncKind
from ascemu.isa.record import READ

_RANGES = 16
_COUNT, _SEALED_BY, _FIRST = 0, 1, 2  # then (low, high, writes) for each range
_LIST_WORDS = _FIRST + 3 * _RANGES
PENDING_WORDS = PIPES * PIPES * _LIST_WORDS
_SPACE_SHIFT = 48
_GM = int(Space.GM)
_SET, _WAIT, _BARRIER, _BARRIER_ALL = map(int, (SyncKind.SET, SyncKind.WAIT, SyncKind.BARRIER, SyncKind.BARRIER_ALL))


def watchers(kind: CoreKind, auto_sync: bool, insert_sync: bool) -> NDArray[np.int64]:
    """For each pipe, the bits of the pipes that the compiler orders after it."""
    bits = np.zeros(PIPES, np.int64)
    if insert_sync:
        bits[:] = (1 << PIPES) - 1
        bits[Pipe.S] &= ~(1 << Pipe.S)
    elif auto_sync and kind is CoreKind.AIV:
        bits[Pipe.S] = 1 << Pipe.V | 1 << Pipe.MTE2 | 1 << Pipe.MTE3
        bits[Pipe.V] = 1 << Pipe.S | 1 << Pipe.V
        bits[Pipe.MTE2] = bits[Pipe.MTE3] = 1 << Pipe.S
    return bits


@native.inline
def _list(pending: int, earlier: int, later: int) -> int:
    return pending + 8 * _LIST_WORDS * (earlier * PIPES + later)


@native.function
def _remember(ranges_address: int, low: int, high: int, writes: int) -> None:
    ranges = i64(ranges_address)
    ranges[_SEALED_BY] = 0
    nearest, nearest_gap = 0, 1 << 62
    end = _FIRST + 3 * ranges[_COUNT]
    at = _FIRST
    while at < end:
        gap = max(ranges[at] - high, low - ranges[at + 1])
        if ranges[at + 2] != writes:
            gap = 1 << 61
        if gap < nearest_gap:
            nearest, nearest_gap = at, gap
        at += 3
    if nearest_gap > 0 and ranges[_COUNT] < _RANGES:
        ranges[end], ranges[end + 1], ranges[end + 2] = low, high, writes
        ranges[_COUNT] += 1
    else:
        ranges[nearest] = min(ranges[nearest], low)
        ranges[nearest + 1] = max(ranges[nearest + 1], high)
        ranges[nearest + 2] |= writes


@native.function
def _footprint(core_address: int, index: int) -> tuple[int, int, int]:
    """An operand's range and whether it is written. The range is empty if it is not touched."""
    core = core_at(core_address, 0)
    plan, bound = plan_at(core.plan, 0), bound_at(core.bound, index)
    base, modes = bound.space << _SPACE_SHIFT, operand_at(plan.operands, index).modes
    if modes:
        return base + bound.low, base + bound.high, int(modes != 1 << READ)
    if bound.space == _GM:
        return 0, 0, 0
    # Data decides what a gather or a scatter touches, so a compiler must assume the whole buffer.
    region = region_at(bound.region, 0)
    return base + region.start, base + region.end, int(index == 0)


@native.function
def order(core_address: int) -> int:
    """The bits of the pipes that the instruction being run must wait for."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    pipe, watching = plan.pipe, i64(core.watchers)
    after = 0
    for index in range(plan.operand_count):
        low, high, writes = _footprint(core_address, index)
        for other in range(PIPES):
            ranges = i64(_list(core.pending, other, pipe))
            for each in range(ranges[_COUNT]):
                at = _FIRST + 3 * each
                if ranges[at] < high and low < ranges[at + 1] and writes | ranges[at + 2]:
                    after |= 1 << other
                    ranges[_COUNT] = 0
    for index in range(plan.operand_count):
        low, high, writes = _footprint(core_address, index)
        for other in range(PIPES if high > low else 0):
            if watching[pipe] >> other & 1:
                _remember(_list(core.pending, pipe, other), low, high, writes)
    return after


@native.function
def credit(core_address: int) -> None:
    """Forget what the kernel's own flag or barrier has just ordered."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    ranges = i64(_list(core.pending, plan.source, plan.target))
    if plan.is_mutex:
        return
    if plan.sync == _SET:
        ranges[_SEALED_BY] = core.immediate + 1
    elif plan.sync == _BARRIER or (plan.sync == _WAIT and ranges[_SEALED_BY] == core.immediate + 1):
        ranges[_COUNT] = 0
    elif plan.sync == _BARRIER_ALL:
        for pair in range(PIPES * PIPES):
            i64(core.pending)[pair * _LIST_WORDS + _COUNT] = 0

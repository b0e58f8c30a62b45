"""The compiler's automatic synchronisation, decided as the instructions go by.

For each ordered pair of pipes that the compiler looks after, a short list holds the address ranges that one has
touched since the other last waited for it. An instruction that conflicts with a listed range waits. Like a compiler's
alias analysis this sees an operand's whole extent, not its strides. The checker and the timing model both obey the
result, so a barrier that mends a race also costs time.
"""

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.layout import bound_at, core_at, plan_at
from ascemu.isa import native
from ascemu.isa.machine import PIPES, CoreKind, Pipe
from ascemu.isa.native import i64
from ascemu.isa.plan import SyncKind
from ascemu.isa.record import READ

_RANGES = 16
_COUNT, _SEALED_BY, _FIRST = 0, 1, 2  # then (low, high, writes) for each range
_LIST_WORDS = _FIRST + 3 * _RANGES
PENDING_WORDS = PIPES * PIPES * _LIST_WORDS
_SPACE_SHIFT = 48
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
def order(core_address: int) -> int:
    """The bits of the pipes that the instruction being run must wait for."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    pipe, watching = plan.pipe, i64(core.watchers)
    after = 0
    for other in range(PIPES):
        ranges = i64(_list(core.pending, other, pipe))
        if watching[other] >> pipe & 1 == 0 or ranges[_COUNT] == 0:
            continue
        for index in range(plan.operand_count):
            bound = bound_at(core.bound, index)
            low, high = (bound.space << _SPACE_SHIFT) + bound.low, (bound.space << _SPACE_SHIFT) + bound.high
            for each in range(ranges[_COUNT] if bound.modes else 0):
                at = _FIRST + 3 * each
                if ranges[at] < high and low < ranges[at + 1] and (bound.modes != 1 << READ or ranges[at + 2]):
                    after |= 1 << other
        if after >> other & 1:
            ranges[_COUNT] = 0
    for other in range(PIPES):
        for index in range(plan.operand_count if watching[pipe] >> other & 1 else 0):
            bound = bound_at(core.bound, index)
            if bound.modes:
                base = bound.space << _SPACE_SHIFT
                writes = int(bound.modes != 1 << READ)
                _remember(_list(core.pending, pipe, other), base + bound.low, base + bound.high, writes)
    return after


@native.function
def credit(core_address: int) -> None:
    """Forget what the kernel's own flag or barrier has just ordered."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    ranges = i64(_list(core.pending, plan.source, plan.target))
    if plan.sync == _SET:
        ranges[_SEALED_BY] = core.immediate + 1
    elif plan.sync == _BARRIER or (plan.sync == _WAIT and ranges[_SEALED_BY] == core.immediate + 1):
        ranges[_COUNT] = 0
    elif plan.sync == _BARRIER_ALL:
        for pair in range(PIPES * PIPES):
            i64(core.pending)[pair * _LIST_WORDS + _COUNT] = 0

"""Writes to GM that only repeat another core's, byte for byte.

A mixed launch has two vector cores for each block. pyasc programs often launch a block for each tile all the same, and
let the surplus cores redo the work of the others. That is a race, but one whose result is the same in any order.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.layout import core_at, plan_at
from ascemu.isa import native, record
from ascemu.isa.machine import Pipe
from ascemu.isa.native import i64, u8
from ascemu.isa.plan import Plan
from ascemu.isa.record import access_at

_FNV_PRIME = 0x100000001B3


@native.function
def digest(core_address: int, operand: int) -> int:
    """A hash, never 0, of the bytes that the instruction has just written through an operand."""
    core = core_at(core_address, 0)
    plan, start = plan_at(core.plan, 0), i64(core.frame)[record.DATA + operand]
    state = np.int64(1)
    for index in range(plan.access_count):
        access = access_at(plan.accesses, index)
        for k in range(access.n2 if access.operand == operand else 0):
            for j in range(access.n1):
                for i in range(access.n0):
                    run = u8(start + access.offset + i * access.stride0 + j * access.stride1 + k * access.stride2)
                    for byte in range(access.length):
                        state = (state ^ np.int64(run[byte])) * _FNV_PRIME
    return int(state) | 1


def repeated(log: NDArray[np.void]) -> NDArray[np.int64]:
    """The rows of the log whose write another core has made before: same line, same bytes, same values."""
    return _made_before(log, np.flatnonzero(log["digest"]))


def zeroing(log: NDArray[np.void], plans: Sequence[Plan], areas: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    """The repeated copies into a barrier's workspace. The vendor has every core zero all of it beforehand."""
    reach = np.array([max((each.extent[1] for each in plan.accesses if not each.operand), default=0) for plan in plans])
    low, high = log["address"], log["address"] + reach[log["plan"]]
    inside = np.any([(low < end) & (start < high) for start, end in areas], axis=0)
    return _made_before(log, np.flatnonzero(inside & (log["pipe"] == Pipe.MTE3)))


def _made_before(log: NDArray[np.void], rows: NDArray[np.int64]) -> NDArray[np.int64]:
    keys = np.stack([log[name][rows] for name in ("site", "plan", "address", "digest")], axis=1)
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    cores = log["core"][rows]
    return rows[cores != cores[first[group.ravel()]]]

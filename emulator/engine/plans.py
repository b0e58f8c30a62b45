"""Lays plans out for compiled code."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ascemu.engine import layout
from ascemu.engine.flag_writes import MAX_FLAG_BYTES, MAX_POLL_BYTES
from ascemu.engine.rows import Rows, address
from ascemu.isa import record
from ascemu.isa.machine import Space
from ascemu.isa.native import Entry
from ascemu.isa.plan import Access, Call, MoveWork, Plan, SyncWork

_WORD_MASK = (1 << 64) - 1


class _Words:
    """Owns the memory that a row points to."""

    def __init__(self) -> None:
        self._kept: list[np.ndarray] = []

    def keep(self, words: Sequence[int]) -> int:
        self._kept.append(np.array([int(word) & _WORD_MASK for word in words], np.uint64))
        return address(self._kept[-1])

    def call(self, call: Call | None) -> tuple[int, int]:
        if call is None:
            return 0, 0
        return call.loop.address, self.keep([each.address if isinstance(each, Entry) else each for each in call.params])


class PlanTable:
    def __init__(self, plans: Sequence[Plan], values: bool) -> None:
        self.plans = plans
        self.rows = Rows(layout.PLAN)
        self._values = values
        self._owners = [_Words()]

    def catch_up(self) -> None:
        """Lay out the plans decoded since the last call."""
        for plan in self.plans[self.rows.count :]:
            row, owner = _lay_out(plan, self._values)
            self.rows.append(row)
            self._owners.append(owner)

    def resolve_shadow(self, number: int) -> None:
        row = self.rows.array[number]
        row["shadow_loop"], row["shadow_params"] = self._owners[0].call(_shadow_of(self.plans[number]))


def _shadow_of(plan: Plan) -> Call | None:
    """A copy that converts and combines nothing moves shadow bytes as it moves data."""
    is_copy = isinstance(plan.work, MoveWork) and plan.work.style in ("plain", "pad", "nd2nz", "nz2nd")
    is_plain = is_copy and all(access.mode != record.ATOMIC for access in plan.accesses)
    return plan.call if plan.shadow is None and is_plain else plan.shadow


def _flag_operand(plan: Plan, accesses: Sequence[Access]) -> int:
    in_gm = [access for access in accesses if plan.form.operands[access.operand].space is Space.GM]
    if plan.call is None or len(in_gm) != 1:
        return -1
    (access,) = in_gm
    low, high = access.extent
    if access.mode == record.READ:
        return access.operand if high - low <= MAX_POLL_BYTES else -1
    return access.operand if not access.dims and access.length <= MAX_FLAG_BYTES else -1


def _sync_words(work: SyncWork) -> tuple[int, ...]:
    flag = int(np.ravel_multi_index(work.flag, layout.FLAGS_SHAPE))
    return work.kind, work.source, work.target, flag, work.mutex is not None


@lru_cache(maxsize=4096)
def _lay_out(plan: Plan, values: bool) -> tuple[tuple[int, ...], _Words]:
    # Reads come first, as they do in time.
    accesses = sorted((access.merged() for access in plan.accesses if access.size), key=lambda access: access.mode)
    operands: list[int] = []
    for index, operand in enumerate(plan.form.operands):
        own = [access for access in accesses if access.operand == index]
        low = min((access.extent[0] for access in own), default=0)
        high = max((access.extent[1] for access in own), default=0)
        alignment = plan.alignment[index] if index < len(plan.alignment) else 1
        operands += operand.space, max(1, alignment), low, high, sum({1 << access.mode for access in own})
    access_words: list[int] = []
    for access in accesses:
        (n0, stride0), (n1, stride1), (n2, stride2) = (*access.dims, *[(1, 0)] * (3 - len(access.dims)))
        access_words += access.operand, access.mode, access.offset, access.length
        access_words += n0, stride0, n1, stride1, n2, stride2
    work, words = plan.work, _Words()
    row = (
        plan.pipe,
        *(_sync_words(work) if isinstance(work, SyncWork) else (0, 0, 0, 0, 0)),
        plan.remote is not None and bool(accesses),
        plan.lease,
        plan.chained,
        plan.unit_flag,
        plan.overlap is not None,
        words.keep(operands),
        len(plan.form.operands),
        words.keep(access_words),
        len(accesses),
        *words.call(plan.call if values else None),
        0 if _shadow_of(plan) is None else layout.UNRESOLVED,
        0,
        *(plan.register or (record.READ, 0, 0)),
        _flag_operand(plan, accesses) if values else -1,
        0,
    )
    return row, words

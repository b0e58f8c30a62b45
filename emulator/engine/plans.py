"""Lays plans out for compiled code."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ascemu.engine import layout
from ascemu.engine.rows import Rows, address
from ascemu.isa.native import Entry
from ascemu.isa.plan import Call, Plan, SyncWork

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
        row["shadow_loop"], row["shadow_params"] = self._owners[0].call(self.plans[number].shadow)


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
        *((work.kind, work.source, work.target) if isinstance(work, SyncWork) else (0, 0, 0)),
        plan.lease,
        plan.chained,
        plan.unit_flag,
        plan.overlap is not None,
        words.keep(operands),
        len(plan.form.operands),
        words.keep(access_words),
        len(accesses),
        *words.call(plan.call if values else None),
        0 if plan.shadow is None else layout.UNRESOLVED,
        0,
    )
    return row, words

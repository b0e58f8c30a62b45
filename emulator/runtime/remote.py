"""The 950's writes into a memory of the block's other kind of core.

The writer has a spare copy of that memory, in which the instruction runs as any other does. What it wrote is then
carried over at once, with its garbage, and checked against what the other core has done there.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ascemu.check.checker import CoreChecker
from ascemu.engine.core import CoreEngine
from ascemu.isa.plan import Plan

Stage = tuple[CoreEngine, CoreChecker | None]


@lru_cache(maxsize=256)
def _written(plan: Plan) -> tuple[NDArray[np.bool_], list[tuple[int, int]]]:
    """Which bytes from its first operand on a plan writes, and the same as runs."""
    writes = [access for access in plan.accesses if access.operand == 0]
    marks = np.zeros(max(access.extent[1] for access in writes), bool)
    for access in writes:
        marks[access.offsets(1)] = True
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return marks, list(zip(edges[::2], edges[1::2], strict=True))


def deliver(writer: Stage, target: Stage) -> None:
    """Carry over the instruction that the writer has just run."""
    (source, source_checker), (owner, owner_checker) = writer, target
    plan, address = source.plan, int(source.bound[0]["address"])
    marks, runs = _written(plan)
    place = (plan.form.operands[0].space, address, len(marks))
    unchanged = False
    if source.engine.values:
        old, new = owner.bytes_at(*place), source.bytes_at(*place)
        unchanged = not np.any(old != new, where=marks)
        np.copyto(old, new, where=marks)
    if source_checker is not None and owner_checker is not None:
        if source.engine.values:
            np.copyto(owner_checker.shadow(*place), source_checker.shadow(*place), where=marks)
        owner_checker.written_by(source_checker, [(address + low, address + high) for low, high in runs], unchanged)

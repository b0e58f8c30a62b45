"""Finds the conflicts in a launch's log of GM accesses.

Nearly all accesses overlap no write but their own. Sorting finds that out cheaply, first by extent and then by exact
run of bytes, and only the rest are replayed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ascemu.check import replay
from ascemu.engine.core_order import CoreOrder
from ascemu.engine.rows import Rows, address
from ascemu.isa import record
from ascemu.isa.plan import Access, Plan

Words = NDArray[np.int64]

_KINDS = {record.READ: replay.READ, record.WRITE: replay.WRITE, record.JUNK: replay.WRITE, record.ATOMIC: replay.ATOMIC}


@dataclass(frozen=True)
class Conflict:
    verdict: int
    earlier: np.void  # rows of the log
    earlier_kind: int
    later: np.void
    later_kind: int
    low: int
    high: int


def conflicts(
    log: NDArray[np.void],
    plans: Sequence[Plan],
    lines: Sequence[tuple[int, int, int]],
    order: CoreOrder,
) -> list[Conflict]:
    """`lines` holds the row, first address and end of each dirty line of a scalar cache."""
    forms, form_of = np.unique(log["plan"].astype(np.int64) * record.OPERANDS + log["operand"], return_inverse=True)
    accesses = [_accesses(plans[form // record.OPERANDS], form % record.OPERANDS) for form in forms.tolist()]
    extents = np.array([(min(a.extent[0] for a in own), max(a.extent[1] for a in own)) for own in accesses], np.int64)
    writes = np.array([any(access.mode != record.READ for access in own) for own in accesses])
    if not writes.any():
        return []
    line_rows, line_lows, line_highs = np.array(lines, np.int64).reshape(-1, 3).T
    near = _meets_a_write(
        np.concatenate([log["address"] + extents[form_of, 0], line_lows]),
        np.concatenate([log["address"] + extents[form_of, 1], line_highs]),
        np.concatenate([writes[form_of], np.ones(len(lines), bool)]),
    )
    rows = np.flatnonzero(near[: len(log)] & (log["excused"] == 0))
    if not len(rows):
        return []
    pieces = [*_runs(log, rows, form_of[rows], accesses)]
    pieces.append((line_rows, np.full(len(lines), replay.LINE), line_lows, line_highs))
    row, kind, low, high = map(np.concatenate, zip(*pieces, strict=True))
    kept = np.flatnonzero(_meets_a_write(low, high, kind != replay.READ))
    if not len(kept):
        return []
    kept = kept[np.argsort(row[kept], kind="stable")]
    return _replay(log, row[kept], kind[kept], low[kept], high[kept], order)


def _accesses(plan: Plan, operand: int) -> list[Access]:
    return [access.merged() for access in plan.accesses if access.operand == operand and access.size]


def _meets_a_write(low: Words, high: Words, writes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which ranges overlap another, one of the two being a write."""

    def overlapping(others: NDArray[np.bool_]) -> Words:
        return np.searchsorted(np.sort(low[others]), high) - np.searchsorted(np.sort(high[others]), low, "right")

    return np.where(writes, overlapping(np.ones(len(low), bool)) > 1, overlapping(writes) > 0)


def _runs(
    log: NDArray[np.void], rows: Words, forms: Words, accesses: Sequence[Sequence[Access]]
) -> Iterator[tuple[Words, Words, Words, Words]]:
    """The row, class, first address and end of each contiguous run of bytes."""
    order = np.argsort(forms, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(forms[order])) + 1):
        for access in accesses[forms[group[0]]]:
            offsets = np.array([access.offset], np.int64)
            for count, stride in access.dims:
                offsets = (np.arange(count)[:, None] * stride + offsets).ravel()
            low = (log["address"][rows[group], None] + offsets).ravel()
            yield np.repeat(rows[group], len(offsets)), np.full(len(low), _KINDS[access.mode]), low, low + access.length


def _replay(
    log: NDArray[np.void], row: Words, kind: Words, low: Words, high: Words, order: CoreOrder
) -> list[Conflict]:
    cuts = np.unique(np.concatenate([low, high]))
    spans = np.stack([row, kind, np.searchsorted(cuts, low), np.searchsorted(cuts, high)], axis=1).astype(np.int64)
    found = np.zeros(replay.MAX_CONFLICTS, replay.CONFLICT)
    tables = {
        "log": log,
        "spans": spans,
        "heads": np.zeros(len(cuts) * replay.CLASSES, np.int64),
        "clock_nodes": np.array(order.nodes, np.int64),
        "seen": np.zeros(replay.SEEN_SLOTS, np.int64),
        "conflicts": found,
    }
    job = np.zeros((), replay.JOB)
    for name, table in tables.items():
        job[name] = address(table)
    job["span_count"], job["link_count"], job["clock_depth"] = len(spans), 1, order.depth
    links = Rows(np.dtype([("row", np.int64), ("next", np.int64)]), 2 * len(cuts))
    while job["next_span"] < len(spans):
        job["links"], job["link_capacity"] = links.address, len(links.array)
        links.reserve(replay.replay(address(job)))
    return [
        Conflict(verdict, log[earlier], earlier_kind, log[row[span]], kind[span], int(cuts[first]), int(cuts[last]))
        for verdict, earlier, earlier_kind, span, first, last in found[: job["conflict_count"]].tolist()
    ]

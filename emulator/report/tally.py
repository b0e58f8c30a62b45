"""Counting a trace: how often each core ran each plan from each site, and what one run of a plan amounts to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.machine import Space
from ascemu.isa.plan import CubeWork, MoveWork, Plan, ScalarWork, SyncWork, VectorWork
from ascemu.isa.record import READ
from ascemu.isa.trace import Program, Trace


@dataclass(frozen=True)
class Tally:
    """Parallel arrays, with one entry for each distinct (core, site, plan)."""

    core: NDArray[np.int64]
    site: NDArray[np.int64]
    plan: NDArray[np.int64]
    count: NDArray[np.int64]

    def totals(self, amounts: Sequence[Counter[str]], group: NDArray[np.int64], groups: int) -> list[dict[str, int]]:
        """For each group of entries, the sum of their plans' amounts, without zeros."""
        names = sorted({name for each in amounts for name in each})
        table = np.array([[each[name] for name in names] for each in amounts], np.int64)
        sums = np.zeros((groups, len(names)), np.int64)
        np.add.at(sums, group, table.reshape(len(amounts), len(names))[self.plan] * self.count[:, None])
        return [{name: total for name, total in zip(names, row, strict=True) if total} for row in sums.tolist()]


def step_keys(steps: NDArray[np.void]) -> NDArray[np.int64]:
    """One number for each distinct pair of site and plan."""
    return steps["site"].astype(np.int64) << 32 | steps["plan"]


def split_keys(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return keys >> 32, keys & 0xFFFFFFFF


def tally(cores: Sequence[Sequence[Program]]) -> Tally:
    found = [np.unique(np.concatenate([step_keys(each.steps) for each in core]), return_counts=True) for core in cores]
    keys, counts = (np.concatenate([np.zeros(0, np.int64), *(each[part] for each in found)]) for part in (0, 1))
    core = np.repeat(np.arange(len(found)), [len(each[0]) for each in found])
    return Tally(core, *split_keys(keys), counts)


def path_bytes(plan: Plan) -> Counter[str]:
    """The bytes that a transfer moves, under the name of its path."""
    work = plan.work
    if not isinstance(work, MoveWork) or work.source is None:
        return Counter()
    in_gm = sum(each.size for each in plan.accesses if plan.form.operands[each.operand].space is Space.GM)
    return Counter({f"{work.source.name}->{work.target.name}": in_gm or work.bursts * work.burst_bytes})


def bytes_read_once(trace: Trace) -> int:
    """What transfers read from GM, counting no array for more than its size."""
    starts, sizes = np.array(sorted(set(trace.arrays)), np.int64).reshape(-1, 2).T
    reads = np.array([sum(n for path, n in path_bytes(plan).items() if path.startswith("GM")) for plan in trace.plans])
    read = np.zeros(len(starts) + 1)
    for program in trace.programs:
        amounts = reads[program.steps["plan"]]
        rows = np.flatnonzero(amounts)
        read += np.bincount(np.searchsorted(starts, program.steps["value"][rows], "right"), amounts[rows], len(read))
    return int(np.minimum(read[1:], sizes).sum())


def work_done(plan: Plan) -> Counter[str]:
    """Counters such as "cube_operations", "cube_int_instructions" and "vector_UB_read_bytes"."""
    work, done = plan.work, Counter[str]()
    if isinstance(work, SyncWork):
        return done
    if isinstance(work, MoveWork):
        return Counter({f"{plan.pipe.name}_transfers": 1})
    unit = "cube" if isinstance(work, CubeWork) else "scalar" if isinstance(work, ScalarWork) else "vector"
    for access in plan.accesses:
        space = plan.form.operands[access.operand].space
        done[f"{unit}_{space.name}_{'read' if access.mode == READ else 'write'}_bytes"] += access.size
    if isinstance(work, VectorWork):
        done["vector_operations"] = work.operations
    elif isinstance(work, CubeWork):
        done["cube_operations"] = 2 * work.m * work.n * work.k
        done[f"cube_{'fp' if work.dtype.is_float() else 'int'}_instructions"] = 1
    return done

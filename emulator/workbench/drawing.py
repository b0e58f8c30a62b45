"""Which blocks and lanes of each operand an instruction touches, as lines of text."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ascemu.assembly import encoding
from ascemu.assembly.syntax import Address, Statement
from ascemu.chips import Chip
from ascemu.errors import InputError
from ascemu.isa import record
from ascemu.isa.instructions.vector.geometry import Layout, sweeps_of
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import Plan
from ascemu.workbench.examples import machine_for

_MOST_ROWS = 24


def plan_of(statement: Statement, chip: Chip) -> Plan:
    """Run the line with its first operand far from the others, so that long strides make no overlap."""
    half = chip.capacity[Space.UB] // 2
    operands = [
        Address(each.space, half * (index > 0)) if each.space is Space.UB else each
        for index, each in enumerate(statement.operands)
    ]
    machine = machine_for([dataclasses.replace(statement, operands=tuple(operands))], chip)
    if any(each.space is Space.UB for each in operands):
        machine.write("ub", half, bytes(half))  # so that an operand that holds offsets points within UB
    machine.step()
    plans = [each for each in machine.plans if each.form.instruction.mnemonic == statement.mnemonic and each.accesses]
    if not plans:
        raise InputError(f"{statement.mnemonic} touches no memory with these fields, so there is nothing to draw")
    return plans[-1]


def drawing(plan: Plan) -> Iterator[str]:
    """A row for each 32-byte block, or run of like blocks, with `#` for each element that is touched."""
    for index, (name, kind) in enumerate(zip(plan.form.instruction.operands, plan.form.operands, strict=False)):
        accesses = [each for each in plan.accesses if each.operand == index]
        if not accesses:
            continue
        verbs = dict.fromkeys("read" if each.mode == record.READ else "written" for each in accesses)
        yield f"{name} ({kind.dtype.name}, {' and '.join(verbs)})"
        starts = np.unique(np.concatenate([each.offsets(kind.dtype.sizeof()) for each in accesses]))
        rows = _rows(starts.tolist(), kind.dtype.sizeof(), _lanes_by_block(plan, index))
        yield from rows[:_MOST_ROWS]
        if len(rows) > _MOST_ROWS:
            yield f"  ... and {len(rows) - _MOST_ROWS:,} more rows"


Lanes = dict[int, list[int]]  # by repeat


def _lanes_by_block(plan: Plan, index: int) -> dict[int, Lanes]:
    """Empty for an operand that is not walked by a block stride and a repeat stride."""
    form, name = plan.form, plan.form.instruction.operands[index]
    if "masking" not in form.fields or f"{name}_blk_stride" not in form.fields:
        return {}
    lanes = encoding.lanes_in_repeat(encoding.data_types(form.instruction, [each.dtype for each in form.operands]))
    layout = Layout.of(form, name, form.operands[index].dtype.bits, lanes)
    found: dict[int, Lanes] = {}
    for first, repeats, mask in sweeps_of(form, lanes):
        active = [lane for lane in range(lanes) if mask >> lane & 1]
        for repeat, lane in itertools.product(range(first, first + repeats), active):
            block = (repeat * layout.repeat_step + layout.offset_of(lane)) // BLOCK_BYTES
            found.setdefault(block, {}).setdefault(repeat, []).append(lane)
    return found


def _rows(starts: Sequence[int], size: int, lanes: dict[int, Lanes]) -> list[str]:
    """`starts` are the byte offsets of the elements touched, in order."""
    runs: list[tuple[list[int], str]] = []
    for block, touched in itertools.groupby(starts, lambda start: start // BLOCK_BYTES):
        elements = {start % BLOCK_BYTES // size for start in touched}
        picture = "".join(".#"[element in elements] for element in range(BLOCK_BYTES // size))
        is_like_the_last = runs and runs[-1][0][-1] == block - 1 and runs[-1][1] == picture
        if is_like_the_last and lanes.get(block, {}).keys() == lanes.get(block - 1, {}).keys():
            runs[-1][0].append(block)
        else:
            runs.append(([block], picture))
    rows = []
    for blocks, picture in runs:
        used = [lanes.get(block, {}) for block in blocks]
        numbers = sorted({lane for each in used for in_repeat in each.values() for lane in in_repeat})
        label = f"  {_ranges('repeat', sorted(used[0]))}, {_ranges('lane', numbers)}" if numbers else ""
        rows.append(f"  {_ranges('block', blocks):<16} {picture}{label}")
    return rows


def _ranges(noun: str, numbers: Sequence[int]) -> str:
    """As in `lanes 0-3, 8`."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(parts)}"

"""The trace: what a launch executed, in the compact form that the timing model and the report read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.isa.plan import Plan
from ascemu.isa.record import OPERANDS

STEP = np.dtype(
    [
        # The byte address of the GM operand if the plan has one, else the record's immediate. GM addresses are
        # virtual and the same on every run; each array starts on a multiple of 512.
        ("value", np.int64),
        ("plan", np.uint32),
        ("site", np.uint32),
        ("block", np.uint16, (OPERANDS,)),  # each on-chip operand's address, in 32-byte blocks
        # Auto-sync: bit p set means that the compiler made this step wait for all earlier work of pipe p, by a
        # barrier if p is its own pipe and by a flag pair otherwise.
        ("after", np.uint8),
        ("cache_miss", np.uint8),  # a scalar GM access that missed the core's data cache
        ("rest", np.uint32),  # what only a listing needs; see `operands_of`
    ],
    align=True,
)
# A plan with a GM operand has fewer operands than this, so the last two of `block` are free.
SPARE_BLOCKS = OPERANDS - 2
OFFSET_BITS = BLOCK_BYTES.bit_length() - 1


def operands_of(step: np.void, plan: Plan) -> tuple[tuple[int, ...], int]:
    """The byte addresses of a step's operands, and its immediate.

    Where `value` is a GM address, `rest` holds the immediate's low half and the spare blocks its high half. Otherwise
    `rest` holds each operand's offset within its block.
    """
    value, blocks, rest = int(step["value"]), step["block"].tolist(), int(step["rest"])
    spaces = [each.space for each in plan.form.operands]
    if Space.GM in spaces:
        addresses = (value if space is Space.GM else blocks[index] * BLOCK_BYTES for index, space in enumerate(spaces))
        return tuple(addresses), rest | blocks[SPARE_BLOCKS] << 32 | blocks[SPARE_BLOCKS + 1] << 48
    offsets = (rest >> OFFSET_BITS * index & BLOCK_BYTES - 1 for index in range(len(spaces)))
    return tuple(block * BLOCK_BYTES + offset for block, offset in zip(blocks, offsets, strict=False)), value


class CoreId(NamedTuple):
    """Which core of which block runs a program. `group` is the launch's block number."""

    kind: CoreKind
    group: int
    sub_block: int  # 0 or 1 for the vector cores of a mixed launch
    block_idx: int  # what get_block_idx() answers

    def __str__(self) -> str:
        return f"{self.kind.name}{self.block_idx}"


@dataclass(frozen=True)
class Program:
    """One core's steps in issue order. A wait always follows its set, and sets may outnumber waits."""

    core_id: CoreId
    steps: NDArray[np.void]


@dataclass(frozen=True)
class Trace:
    """`programs` are sorted by group, the cube core first. `wave` groups run at once; a later group starts, with all
    its cores, when an earlier one has ended."""

    plans: Sequence[Plan]
    programs: Sequence[Program]
    wave: int
    rendezvous: Sequence[int]  # the number of signals that completes each; any number of cores may await it
    sites: int  # one more than the highest site
    arrays: Sequence[tuple[int, int]]  # the GM address and size of each array passed
    hosts: Sequence[int | None] = ()  # where each array is in the host's memory; None for a placeholder

"""L2's contents: a set-associative write-back cache that evicts the least recently used line of a set.

The table has a row for each way, most recently used first, so a small launch touches only its first rows. An entry is
0 if empty, and otherwise holds a tag and a dirty bit.
"""

from __future__ import annotations

import copy

import numpy as np

from ascemu.chips import Chip
from ascemu.isa import native
from ascemu.isa.native import Row
from ascemu.timing.layout import (
    L2_TAG,
    LINE_BYTES,
    LINE_SHIFT,
    TRANSFER,
    cost_of,
    model_at,
    recent_line_at,
    run_at,
    step_at,
    tag_at,
)

RECENT_BITS = 18  # the last use is remembered for far more lines than can be in flight
_DIRTY = 1
_TAG_MASK = (1 << 29) - 1
_GOLDEN_RATIO = 2654435769  # of 2**32; its multiples spread evenly
_ROW_PADDING = 16  # keeps the ways of a set in different sets of the host's own cache


class L2Contents:
    """The lines in a chip's L2, at first none. A simulation that is given one leaves its own lines in it."""

    def __init__(self, chip: Chip, origin: int = 0) -> None:
        """`origin` is the lowest address in use."""
        self.origin = origin
        lines = chip.l2_bytes // LINE_BYTES
        self.ways = max(1, min(int(chip["l2.ways"]), lines))
        self.sets = max(1, lines // self.ways)
        self.tags = np.zeros(self.ways * (self.sets + _ROW_PADDING), L2_TAG)
        self.is_empty = True  # until a simulation has had it

    def copy(self) -> L2Contents:
        twin = copy.copy(self)
        twin.tags = np.zeros(len(self.tags), L2_TAG) if self.is_empty else self.tags.copy()
        return twin


@native.shared
def use(model: Row, line: int, writing: int) -> tuple[bool, bool]:
    """Make a line the most recently used of its set. Returns whether it hit, and whether it evicted a dirty line."""
    if model.preloaded:
        return True, False
    tag = (line - model.l2_origin) // model.l2_sets
    index = line - model.l2_origin - tag * model.l2_sets
    # Each tag's lines start at another set, so that large regular strides do not all meet in one.
    index += (((tag & _TAG_MASK) * _GOLDEN_RATIO) & 0xFFFFFFFF) * model.l2_sets >> 32
    if index >= model.l2_sets:
        index -= model.l2_sets
    clean = 2 * ((tag & _TAG_MASK) + 1)
    displaced = clean | writing
    for way in range(model.l2_ways):
        entry = tag_at(model.l2_tags, way * (model.l2_sets + _ROW_PADDING) + index)
        displaced, entry.value = entry.value, displaced
        if displaced == 0:
            return False, False
        if displaced & ~_DIRTY == clean:
            tag_at(model.l2_tags, index).value |= displaced & _DIRTY
            return True, False
    return False, displaced & _DIRTY != 0


@native.shared
def last_use(model: Row, line: int) -> Row:
    """The RECENT_LINE row of a line. It is blank if the line has not been used lately."""
    recent = recent_line_at(model.recent_lines, (line + (line >> RECENT_BITS) * _GOLDEN_RATIO) & model.recent_mask)
    if recent.number != line & 0x7FFFFFFF:
        recent.number, recent.owner, recent.ready = line & 0x7FFFFFFF, 0, 0
    return recent


@native.entry
def replay(address: int, steps: int, count: int) -> int:
    """Leave in L2 what these steps would, in no time."""
    model = model_at(address, 0)
    for index in range(count):
        step = step_at(steps, index)
        cost = cost_of(model, step)
        if cost.kind != TRANSFER or cost.skips_l2:
            continue
        for detail in range(cost.detail_count):
            run = run_at(cost.details, detail)
            for k in range(run.n2):
                for j in range(run.n1):
                    for i in range(run.n0):
                        first = step.value + run.offset + i * run.stride0 + j * run.stride1 + k * run.stride2
                        for line in range(first >> LINE_SHIFT, ((first + run.length - 1) >> LINE_SHIFT) + 1):
                            use(model, line, cost.writes)
    return 0

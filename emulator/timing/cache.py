"""L2's contents: a set-associative write-back cache that evicts the least recently used line of a set.

The table has a column for each set. Its first row says which way is the most recently used; from there on round, the
ways are in order of use. Its second has a bit for each tag modulo 31 that may be present, so that most misses search
nothing. The other rows are the ways. An entry is 0 if empty, and otherwise holds a tag and a dirty bit.
"""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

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
_NEWEST, _PRESENT, _FIRST_WAY = range(3)  # the rows
_ROW_PADDING = 16  # keeps the ways of a set in different sets of the host's own cache


class L2Contents:
    """The lines in a chip's L2, at first none. A simulation that is given one leaves its own lines in it."""

    def __init__(self, chip: Chip, origin: int = 0) -> None:
        """`origin` is the lowest address in use."""
        self.origin = origin
        lines = chip.l2_bytes // LINE_BYTES
        self.ways = max(1, min(int(chip["l2.ways"]), lines))
        self.sets = max(1, lines // self.ways)

    @cached_property
    def tags(self) -> NDArray[np.void]:
        """Made when a simulation first needs them, so that an empty L2 costs nothing to copy."""
        return np.zeros((_FIRST_WAY + self.ways) * (self.sets + _ROW_PADDING), L2_TAG)

    def copy(self) -> L2Contents:
        return copy.deepcopy(self) if "tags" in vars(self) else copy.copy(self)


@native.shared
def _bit_of(entry: int) -> int:
    return 1 << (entry >> 1) % 31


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
    clean, row, ways = 2 * ((tag & _TAG_MASK) + 1), model.l2_sets + _ROW_PADDING, model.l2_ways
    newest, present = tag_at(model.l2_tags, _NEWEST * row + index), tag_at(model.l2_tags, _PRESENT * row + index)
    column = index + _FIRST_WAY * row
    if present.value & _bit_of(clean):
        displaced, way, seen = clean | writing, newest.value, 0
        for _ in range(ways):
            entry = tag_at(model.l2_tags, column + way * row)
            displaced, entry.value = entry.value, displaced
            seen |= _bit_of(entry.value)
            if displaced & ~_DIRTY == clean:
                tag_at(model.l2_tags, column + newest.value * row).value |= displaced & _DIRTY
                return True, False
            if displaced == 0:
                break
            way = way + 1 if way + 1 < ways else 0
        present.value = seen
    else:
        newest.value = newest.value - 1 if newest.value else ways - 1
        entry = tag_at(model.l2_tags, column + newest.value * row)
        displaced, entry.value = entry.value, clean | writing
        present.value |= _bit_of(clean)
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

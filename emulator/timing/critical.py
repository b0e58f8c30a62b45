"""The critical path: the chain of issues and work, over pipes and cores, in which each waited for the one before."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ascemu.isa import native
from ascemu.isa.trace import Trace
from ascemu.timing.layout import NOBODY, TICKS, cost_of, model_at, node_at, site_of, step_at, word_at
from ascemu.timing.state import Stamp, State


@native.entry
def _walk(address: int, first_steps: int, steps: int, number: int, end: int, floor: int) -> int:
    """Go back from node `number`, which ends at the cycle `end`, giving each site the cycles until the next link."""
    model, program = model_at(address, 0), 0
    while number != NOBODY and end > floor:
        index = number >> 1
        while index < word_at(first_steps, program).value:
            program -= 1
        while index >= word_at(first_steps, program + 1).value:
            program += 1
        step = step_at(word_at(steps, program).value, index - word_at(first_steps, program).value)
        node = node_at(model.nodes, index)
        start, number = (node.start, node.work_by) if number & 1 else (node.issue_start, node.issue_by)
        start = floor if number == NOBODY else min(end, max(floor, start // TICKS))
        site_of(model, step, cost_of(model, step).pipe).critical += end - start
        end = start
    return 0


def attribute(state: State, trace: Trace, first_steps: Sequence[int], last: Stamp, floor: int) -> None:
    """Fill in each site's `critical`, in cycles, for the time from the cycle `floor` to the stamp `last`."""
    programs = [np.ascontiguousarray(program.steps) for program in trace.programs]
    firsts, steps = np.array(first_steps, np.int64), np.array([each.ctypes.data for each in programs], np.int64)
    _walk(state.address, firsts.ctypes.data, steps.ctypes.data, last[1], -(-last[0] // TICKS), floor)

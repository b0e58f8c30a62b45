"""The critical path: the chain of issues and work, over pipes and cores, in which each waited for the one before."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ascemu.isa import native
from ascemu.isa.trace import Trace
from ascemu.timing.layout import NOBODY, TICKS, cost_of, model_at, node_at, site_of, step_at, word_at
from ascemu.timing.state import Stamp, State


@native.entry
def _walk(address: int, first_steps: int, steps: int, number: int, end: int, floor: int, path: int) -> int:
    """Go back from node `number`, which ends at the cycle `end`, giving each site the cycles until the next link.

    The nodes that got any are written to `path`, and their count is returned.
    """
    model, program, length = model_at(address, 0), 0, 0
    while number != NOBODY and end > floor:
        index = number >> 1
        while index < word_at(first_steps, program).value:
            program -= 1
        while index >= word_at(first_steps, program + 1).value:
            program += 1
        first, rows = word_at(first_steps, program).value, word_at(steps, program).value
        step, node = step_at(rows, index - first), node_at(model.nodes, index)
        pipe = cost_of(model, step).pipe
        start, earlier = (node.start, node.work_by) if number & 1 else (node.issue_start, node.issue_by)
        # Work that overlaps the work before it on its pipe gets only the time that it adds, as in `busy`.
        if number & earlier & 1 and first <= earlier >> 1 < index:
            same_pipe = cost_of(model, step_at(rows, (earlier >> 1) - first)).pipe == pipe
            start = max(start, node_at(model.nodes, earlier >> 1).end) if same_pipe else start
        start = floor if earlier == NOBODY else min(end, max(floor, start // TICKS))
        if start < end:
            site_of(model, step, pipe).critical += end - start
            word_at(path, length).value = number
            length += 1
        number, end = earlier, start
    return length


def attribute(state: State, trace: Trace, first_steps: Sequence[int], last: Stamp, floor: int) -> NDArray[np.int64]:
    """Fill in each site's `critical`, in cycles, for the time from the cycle `floor` to the stamp `last`.

    Returns the path's nodes, the last first.
    """
    programs = [np.ascontiguousarray(program.steps) for program in trace.programs]
    firsts, steps = np.array(first_steps, np.int64), np.array([each.ctypes.data for each in programs], np.int64)
    path, end = np.empty(2 * first_steps[-1] + 1, np.int64), -(-last[0] // TICKS)
    length = _walk(state.address, firsts.ctypes.data, steps.ctypes.data, last[1], end, floor, path.ctypes.data)
    return path[:length].copy()

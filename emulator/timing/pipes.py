"""What each operation does to a core's clocks. Both schedulers call these, and decide only when.

The scalar unit takes the trace's steps in order (`fetch`). A step is one operation, after the sets, waits and barriers
that auto-sync or the unit flag imply for it. The scalar unit runs its own operations, and queues the others (`admit`).

Each pipe takes its queue in order, and has three clocks: `free`, when it can take the next operation; `unit_free`,
when its unit can start more work; and `drained`, when all its results have appeared. Work moves only the last two, so
independent instructions overlap their latency. A set or barrier reads `drained` (`settle`), and a wait moves `free`
(`hold`). A copy to or from GM goes through `begin`, `transfers.send` and `end_transfer`.
"""

from ascemu.isa import native
from ascemu.isa.machine import PIPES, Pipe
from ascemu.isa.native import Row
from ascemu.timing.banks import vector_ticks
from ascemu.timing.layout import (
    AUTO_EVENT,
    BARRIER,
    FOREVER,
    SET,
    SIGNAL,
    TICKS,
    UNIT_EVENT,
    UNIT_SET,
    WAIT,
    block_of,
    cost_of,
    flag_number,
    node_at,
    pipe_at,
    site_of,
    step_at,
)
from ascemu.timing.transfers import explain

SCALAR, _CUBE, _FIX = int(Pipe.S), int(Pipe.M), int(Pipe.FIX)
_GM_PIPES = (1 << Pipe.MTE2) | (1 << Pipe.MTE3) | (1 << Pipe.FIX)
_ALL_PIPES = (1 << PIPES) - 1
_UNIT = PIPES  # the bit in `core.implied` after those of the pipes
BETWEEN_STEPS = -1  # `core.implied` when the next step has not been looked at
_LONGEST_SPIN = TICKS << 40


@native.shared
def catch_up(pipe: Row, time: int, by: int) -> None:
    if time > pipe.free:
        pipe.free, pipe.free_by = time, by


@native.shared
def _decode(model: Row, core: Row, step: Row, cost: Row) -> None:
    """Find what the next step has to wait for, and charge the scalar unit for issuing it."""
    implied = step.after & _ALL_PIPES
    issue = cost.issue
    if implied:
        for bit in range(PIPES):
            if (implied >> bit) & 1:  # a barrier, or a set and a wait
                issue += model.flag_issue if bit == cost.pipe else 2 * model.flag_issue
    if cost.drains:
        implied |= core.pipes_used & ~(1 << SCALAR)
    if cost.unit_flag:
        low = block_of(step, cost.l0c)
        if cost.pipe == _FIX:
            implied |= 1 << _UNIT
            core.drain_low = min(core.drain_low, low) if core.drain_high else low
            core.drain_high = max(core.drain_high, low + cost.l0c_blocks)
        elif core.drain_high:
            if low < core.drain_high and low + cost.l0c_blocks > core.drain_low:
                implied |= 1 << _UNIT
            core.drain_high = 0
    core.implied = implied
    core.pipes_used |= 1 << cost.pipe

    scalar, site = pipe_at(model.pipes, core.index * PIPES), site_of(model, step, cost.pipe)
    if model.nodes:
        node = node_at(model.nodes, core.first_step + core.cursor)
        node.issue_start, node.issue_end, node.issue_by = scalar.free, scalar.free + issue, scalar.free_by
    scalar.free += issue
    scalar.free_by = 2 * (core.first_step + core.cursor)
    scalar.busy += issue
    site.issue += issue
    site.count += 1


@native.shared
def fetch(model: Row, core: Row, operation: Row) -> None:
    """Fill in the scalar unit's next operation: each flag or barrier that a step implies, then the step itself."""
    step = step_at(core.steps, core.cursor)
    cost = cost_of(model, step)
    if core.implied == BETWEEN_STEPS:
        _decode(model, core, step, cost)
    operation.step, operation.pipe, operation.own = core.cursor, cost.pipe, 0
    if core.implied == 0:
        operation.kind, operation.flag, operation.own = cost.kind, cost.flag + (step.value & 7), 1
        core.cursor += 1
        core.implied = BETWEEN_STEPS
        return
    bit = 0
    while not (core.implied >> bit) & 1:
        bit += 1
    source = bit
    if bit == _UNIT:
        source = _CUBE if cost.pipe == _FIX else _FIX
    operation.flag = flag_number(source, cost.pipe, UNIT_EVENT if bit == _UNIT else AUTO_EVENT)
    if source != cost.pipe and not core.set_issued:
        operation.kind, operation.pipe, core.set_issued = UNIT_SET if bit == _UNIT else SET, source, 1
    else:
        operation.kind, core.set_issued = BARRIER if source == cost.pipe else WAIT, 0
        core.implied ^= 1 << bit


@native.shared
def admit(model: Row, core: Row, operation: Row, room: int, room_by: int) -> None:
    """The scalar unit hands an operation to a pipe whose queue has a place from the time `room`."""
    scalar = pipe_at(model.pipes, core.index * PIPES)
    if room > scalar.free:
        pipe_at(model.pipes, core.index * PIPES + operation.pipe).stalled += room - scalar.free
        site_of(model, step_at(core.steps, operation.step), operation.pipe).stalled += room - scalar.free
        scalar.free, scalar.free_by = room, room_by
    operation.issued, operation.issued_by = scalar.free, scalar.free_by


@native.shared
def _record(model: Row, core: Row, operation: Row, start: int, end: int, by: int) -> None:
    if model.nodes and operation.own:
        node = node_at(model.nodes, core.first_step + operation.step)
        node.start, node.end, node.work_by = start, end, by


@native.shared
def begin(pipe: Row) -> None:
    """Start work or a transfer, once the pipe's unit can take it."""
    catch_up(pipe, pipe.unit_free, pipe.drained_by)
    pipe.start = pipe.end = pipe.free
    pipe.run = pipe.requests = pipe.misses = pipe.own_waits = pipe.other_waits = 0


@native.shared
def _complete(model: Row, core: Row, pipe: Row, operation: Row, site: Row) -> int:
    """Work ends in order. Returns the busy time that it adds: what overlaps earlier work is not counted twice."""
    end = max(pipe.end, pipe.drained)
    busy = end - max(pipe.start, pipe.drained)
    _record(model, core, operation, pipe.start, end, pipe.free_by)
    pipe.drained, pipe.drained_by = end, 2 * (core.first_step + operation.step) + 1
    pipe.busy += busy
    site.busy += busy
    return busy


@native.shared
def _load_ticks(model: Row, core: Row, index: int, alone: int) -> int:
    """A scalar load from UB that comes straight after another overlaps it, unless both are turns of one loop."""
    if index == 0:
        return alone
    step, previous = step_at(core.steps, index), step_at(core.steps, index - 1)
    if not cost_of(model, previous).reads_ub:
        return alone
    if block_of(step, 0) != block_of(previous, 0):
        return min(alone, model.next_load)
    return alone if step.site == previous.site else min(alone, model.same_block_load)


@native.shared
def work(model: Row, core: Row, pipe: Row, operation: Row) -> None:
    """Work inside the core. It holds its unit for a time, and its results appear a latency later."""
    step = step_at(core.steps, operation.step)
    cost, site = cost_of(model, step), site_of(model, step, pipe.number)
    occupancy = cost.occupancy
    if cost.reads_ub:
        occupancy = _load_ticks(model, core, operation.step, occupancy)
    elif cost.counted:
        times = max(0, min(step.value, _LONGEST_SPIN // max(1, cost.occupancy)))
        occupancy = min(times * cost.occupancy, max(0, FOREVER // 2 - pipe.free))
    elif cost.detail_count:
        occupancy = vector_ticks(model, cost, step)
        site.bank_conflict += occupancy - cost.occupancy
        core.bank_conflict += occupancy - cost.occupancy
    begin(pipe)
    pipe.start += cost.setup  # as in the profiler, mask instructions take time but do not count as busy
    pipe.unit_free = pipe.start + max(occupancy, cost.floor)
    pipe.end = pipe.start + occupancy + cost.latency
    _complete(model, core, pipe, operation, site)
    if pipe.number == SCALAR:
        pipe.free, pipe.free_by = pipe.drained, pipe.drained_by


@native.shared
def end_transfer(model: Row, core: Row, pipe: Row, operation: Row) -> None:
    """The last request has been sent, so the pipe can start on the next transfer while this one is in flight."""
    step = step_at(core.steps, operation.step)
    site = site_of(model, step, pipe.number)
    explain(model, cost_of(model, step), pipe, site, max(0, pipe.end - max(pipe.start, pipe.drained)))
    _complete(model, core, pipe, operation, site)
    pipe.unit_free = pipe.start + model.instruction_interval
    pipe.free_by = pipe.drained_by
    if pipe.number == SCALAR:  # it needs the line that its data cache missed
        pipe.free = pipe.drained


@native.shared
def settle(model: Row, core: Row, pipe: Row, operation: Row) -> None:
    """A set, signal or barrier: stamp it with the time at which it takes effect.

    A barrier holds its pipe until then. So does a set on a pipe that reaches GM, which is why each flagged copy pays
    the full latency.
    """
    start, time, by = pipe.free, pipe.drained, pipe.drained_by
    if operation.kind == UNIT_SET:  # the waiting instruction may overlap this pipe's work, but not end before it
        time -= cost_of(model, step_at(core.steps, operation.step)).occupancy
    if time <= start:
        time, by = start, pipe.free_by
    if operation.kind == BARRIER:
        time += model.barrier_latency
        catch_up(pipe, time, by)
    elif (_GM_PIPES >> pipe.number) & 1 and operation.kind != UNIT_SET:
        catch_up(pipe, time - model.flag_overlap, by)
    _record(model, core, operation, start if operation.kind == BARRIER else time, time, by)
    operation.stamp = time + (model.cross_core_latency if operation.kind == SIGNAL else model.flag_latency)
    operation.stamp_by = by


@native.shared
def hold(model: Row, core: Row, pipe: Row, operation: Row, time: int, by: int) -> None:
    """A wait for a flag or a rendezvous that arrives at `time`. Only idle time counts as waiting."""
    if pipe.number == SCALAR and operation.kind == WAIT:
        time += model.scalar_wake
    idle = max(pipe.free, pipe.drained)
    waited = max(0, time - idle)
    pipe.waiting += waited
    site_of(model, step_at(core.steps, operation.step), pipe.number).waiting += waited
    _record(model, core, operation, idle, idle + waited, by)
    catch_up(pipe, time, by)

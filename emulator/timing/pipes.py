"""What each operation does to a core's clocks. Both schedulers call these, and decide only when."""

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
    TRAIL,
    UNIT_EVENT,
    WAIT,
    block_of,
    flag_number,
    node_at,
    pipe_at,
    price_of,
    site_of,
    step_at,
)
from ascemu.timing.transfers import explain

SCALAR, _CUBE, _FIX = int(Pipe.S), int(Pipe.M), int(Pipe.FIX)
_GM_PIPES = (1 << Pipe.MTE2) | (1 << Pipe.MTE3) | (1 << Pipe.FIX)
_UNIT = PIPES  # the bit in `core.owed` after those of the pipes
BETWEEN_STEPS = -1  # `core.owed` when the next step has not been looked at
_LONGEST_SPIN = TICKS << 40


@native.shared
def catch_up(pipe: Row, time: int, by: int) -> None:
    if time > pipe.free:
        pipe.free, pipe.free_by = time, by


@native.shared
def _decode(world: Row, core: Row, step: Row, price: Row) -> None:
    """Find what the next step has to wait for, and charge the scalar unit for issuing it."""
    owed = step.after + 0
    cost = price.issue
    if owed:
        for bit in range(PIPES):
            cost += ((owed >> bit) & 1) * world.flag_issue * (1 if bit == price.pipe else 2)
    if price.drains:
        owed |= core.active & ~(1 << SCALAR)
    if price.unit_flag:
        low = block_of(step, price.l0c)
        if price.pipe == _FIX:
            owed |= 1 << _UNIT
            core.drain_low = min(core.drain_low, low) if core.drain_high else low
            core.drain_high = max(core.drain_high, low + price.l0c_blocks)
        elif core.drain_high:
            owed |= 1 << _UNIT if low < core.drain_high and low + price.l0c_blocks > core.drain_low else 0
            core.drain_high = 0
    core.owed = owed
    core.active |= 1 << price.pipe

    scalar, site = pipe_at(world.pipes, core.index * PIPES), site_of(world, step, price.pipe)
    if world.nodes:
        node = node_at(world.nodes, core.first_step + core.cursor)
        node.issue_start, node.issue_end, node.issue_by = scalar.free, scalar.free + cost, scalar.free_by
    scalar.free += cost
    scalar.free_by = 2 * (core.first_step + core.cursor)
    scalar.busy += cost
    site.issue += cost
    site.count += 1


@native.shared
def fetch(world: Row, core: Row, operation: Row) -> None:
    """Fill in the scalar unit's next operation: each flag or barrier that a step implies, then the step itself."""
    step = step_at(core.steps, core.cursor)
    price = price_of(world, step)
    if core.owed == BETWEEN_STEPS:
        _decode(world, core, step, price)
    operation.step, operation.pipe, operation.own = core.cursor, price.pipe, 0
    if core.owed == 0:
        operation.kind, operation.flag, operation.own = price.kind, price.flag + (step.value & 7), 1
        core.cursor += 1
        core.owed = BETWEEN_STEPS
        return
    bit = 0
    while not (core.owed >> bit) & 1:
        bit += 1
    source = _CUBE + _FIX - price.pipe if bit == _UNIT else bit
    operation.flag = flag_number(source, price.pipe, UNIT_EVENT if bit == _UNIT else AUTO_EVENT)
    if source != price.pipe and not core.half:
        operation.kind, operation.pipe, core.half = TRAIL if bit == _UNIT else SET, source, 1
    else:
        operation.kind, core.half = BARRIER if source == price.pipe else WAIT, 0
        core.owed ^= 1 << bit


@native.shared
def admit(world: Row, core: Row, operation: Row, room: int, room_by: int) -> None:
    """The scalar unit hands an operation to a pipe whose queue has a place from the time `room`."""
    scalar = pipe_at(world.pipes, core.index * PIPES)
    if room > scalar.free:
        pipe_at(world.pipes, core.index * PIPES + operation.pipe).stalled += room - scalar.free
        site_of(world, step_at(core.steps, operation.step), operation.pipe).stalled += room - scalar.free
        scalar.free, scalar.free_by = room, room_by
    operation.issued, operation.issued_by = scalar.free, scalar.free_by


@native.shared
def _record(world: Row, core: Row, operation: Row, start: int, end: int, by: int) -> None:
    if world.nodes and operation.own:
        node = node_at(world.nodes, core.first_step + operation.step)
        node.start, node.end, node.work_by = start, end, by


@native.shared
def begin(pipe: Row) -> None:
    """Start work or a transfer, once the pipe's unit can take it."""
    catch_up(pipe, pipe.unit_free, pipe.drained_by)
    pipe.start = pipe.end = pipe.free
    pipe.run = pipe.requests = pipe.misses = 0


@native.shared
def _complete(world: Row, core: Row, pipe: Row, operation: Row, site: Row) -> int:
    """Work ends in order. Answers the busy time that it adds: what overlaps earlier work is not counted twice."""
    end = max(pipe.end, pipe.drained)
    busy = end - max(pipe.start, pipe.drained)
    _record(world, core, operation, pipe.start, end, pipe.free_by)
    pipe.drained, pipe.drained_by = end, 2 * (core.first_step + operation.step) + 1
    pipe.busy += busy
    site.busy += busy
    return busy


@native.shared
def work(world: Row, core: Row, pipe: Row, operation: Row) -> None:
    """Work inside the core. It holds its unit for a time, and its results appear a latency later."""
    step = step_at(core.steps, operation.step)
    price, site = price_of(world, step), site_of(world, step, pipe.number)
    occupancy = price.occupancy + step.cache_miss * price.miss
    if price.counted:
        times = max(0, min(step.value, _LONGEST_SPIN // max(1, price.occupancy)))
        occupancy = min(times * price.occupancy, max(0, FOREVER // 2 - pipe.free))
    elif price.detail_count:
        occupancy = vector_ticks(world, price, step)
        site.bank_conflict += occupancy - price.occupancy
        core.bank_conflict += occupancy - price.occupancy
    begin(pipe)
    pipe.start += price.setup  # as in the profiler, mask instructions take time but do not count as busy
    pipe.unit_free = pipe.start + max(occupancy, price.floor)
    pipe.end = pipe.start + occupancy + price.latency
    _complete(world, core, pipe, operation, site)
    if pipe.number == SCALAR:
        pipe.free, pipe.free_by = pipe.drained, pipe.drained_by


@native.shared
def end_transfer(world: Row, core: Row, pipe: Row, operation: Row) -> None:
    """The last request has been sent, so the pipe can start on the next transfer while this one is in flight."""
    step = step_at(core.steps, operation.step)
    site = site_of(world, step, pipe.number)
    explain(world, price_of(world, step), pipe, site, max(0, pipe.end - max(pipe.start, pipe.drained)))
    _complete(world, core, pipe, operation, site)
    pipe.unit_free = pipe.start + world.instruction_interval
    pipe.free_by = pipe.drained_by


@native.shared
def settle(world: Row, core: Row, pipe: Row, operation: Row) -> None:
    """A set, signal or barrier: stamp it with the time at which it takes effect.

    A barrier holds its pipe until then. So does a set on a pipe that reaches GM, which is why each flagged copy pays
    the full latency.
    """
    start, time, by = pipe.free, pipe.drained, pipe.drained_by
    if operation.kind == TRAIL:  # the follower may start as early as lets it end behind the leader
        time -= price_of(world, step_at(core.steps, operation.step)).occupancy
    if time <= start:
        time, by = start, pipe.free_by
    if operation.kind == BARRIER:
        time += world.barrier_latency
        catch_up(pipe, time, by)
    elif (_GM_PIPES >> pipe.number) & 1 and operation.kind != TRAIL:
        catch_up(pipe, time, by)
    _record(world, core, operation, start if operation.kind == BARRIER else time, time, by)
    operation.stamp = time + (world.cross_core_latency if operation.kind == SIGNAL else world.flag_latency)
    operation.stamp_by = by


@native.shared
def hold(world: Row, core: Row, pipe: Row, operation: Row, time: int, by: int) -> None:
    """A wait for a flag or a rendezvous that arrives at `time`. Only idle time counts as waiting."""
    idle = max(pipe.free, pipe.drained)
    waited = max(0, time - idle)
    pipe.waiting += waited
    site_of(world, step_at(core.steps, operation.step), pipe.number).waiting += waited
    _record(world, core, operation, idle, idle + waited, by)
    catch_up(pipe, time, by)

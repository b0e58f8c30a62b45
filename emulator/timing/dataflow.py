"""The compiled scheduler's native half.

Inside a core, times follow from earlier times, so each pipe runs ahead as far as it can without a clock. Only requests
to GM have to be made in order of time over all cores: a pipe that comes to one waits its turn in a heap. What concerns
other cores, a signal, an await or a program's end, is left as a notice for SimPy.
"""

import numpy as np

from ascemu.isa import native
from ascemu.isa.machine import PIPES
from ascemu.isa.native import Row
from ascemu.timing import pipes, transfers
from ascemu.timing.layout import (
    AWAIT,
    BARRIER,
    FLAGS,
    NOBODY,
    SIGNAL,
    TRANSFER,
    WAIT,
    WORK,
    core_at,
    operation_at,
    pipe_at,
    step_at,
    world_at,
)

FLAG = np.dtype([("first", np.int32), ("last", np.int32)])  # the sets that no wait has taken: a list of tokens
TOKEN = np.dtype([("time", np.int64), ("by", np.int64), ("next", np.int64)])  # token 0 ends a list
TURN = np.dtype([("time", np.int64), ("pipe", np.int64)])
NOTICE = native.words("kind", "core", "number", "time", "by")
_flag_at, _token_at, _turn_at, _notice_at = (native.struct(dtype) for dtype in (FLAG, TOKEN, TURN, NOTICE))

END = 8  # a notice's kind, beside SIGNAL and AWAIT
NOTICES_BEFORE_PAUSE = 256
# A core's `state`. HOLDING: its scalar unit has fetched an operation that could not go on yet.
READY, HOLDING, AWAITING, ENDED = range(4)
NO_CORE = -1  # what `advance` takes and answers in place of a core that has more to run
_TURN_COST = 16  # of the budget, in which an operation costs 1


@native.inline
def _earlier(time: int, pipe: int, turn: Row) -> bool:
    return time < turn.time or (time == turn.time and pipe < turn.pipe)


@native.function
def _post(world: Row, time: int, pipe: int) -> None:
    place = world.heap_size
    world.heap_size += 1
    while place > 0 and _earlier(time, pipe, _turn_at(world.heap, (place - 1) >> 1)):
        turn, parent = _turn_at(world.heap, place), _turn_at(world.heap, (place - 1) >> 1)
        turn.time, turn.pipe, place = parent.time, parent.pipe, (place - 1) >> 1
    turn = _turn_at(world.heap, place)
    turn.time, turn.pipe = time, pipe


@native.function
def _replace_first(world: Row, time: int, pipe: int) -> None:
    turn, child = _turn_at(world.heap, 0), 1
    while child < world.heap_size:
        lower = _turn_at(world.heap, child)
        if child + 1 < world.heap_size and not _earlier(lower.time, lower.pipe, _turn_at(world.heap, child + 1)):
            child += 1
            lower = _turn_at(world.heap, child)
        if _earlier(time, pipe, lower):
            break
        turn.time, turn.pipe = lower.time, lower.pipe
        turn, child = lower, 2 * child + 1
    turn.time, turn.pipe = time, pipe


@native.function
def _notify(world: Row, kind: int, core: Row, number: int, operation: Row) -> None:
    notice = _notice_at(world.notices, world.notice_count)
    notice.kind, notice.core, notice.number = kind, core.index, number
    notice.time, notice.by = operation.stamp, operation.stamp_by
    world.notice_count += 1
    if world.notice_count >= NOTICES_BEFORE_PAUSE:
        world.budget = 0


@native.inline
def _place(world: Row, pipe: Row, position: int) -> Row:
    """A place in a pipe's ring of operations. Once one has run, its stamp says when its place fell free."""
    return operation_at(world.queues, (pipe.index << world.queue_bits) + (position & ((1 << world.queue_bits) - 1)))


@native.function
def _execute(world: Row, core: Row, pipe: Row, operation: Row) -> bool:
    """False if the operation cannot end yet."""
    kind = operation.kind
    if kind == WORK:
        pipes.work(world, core, pipe, operation)
        return True
    if kind == TRANSFER:
        pipes.begin(pipe)
        pipe.posted = 1
        _post(world, pipe.free, pipe.index)
        return False
    if kind == AWAIT:
        core.state = AWAITING
        _notify(world, kind, core, step_at(core.steps, operation.step).value, operation)
        return False
    flag = _flag_at(world.flags, core.index * FLAGS + operation.flag)
    if kind == WAIT:
        taken = flag.first
        if taken == 0:
            return False
        token = _token_at(world.tokens, taken)
        pipes.hold(world, core, pipe, operation, token.time, token.by)
        flag.first, token.next, world.free_token = token.next, world.free_token, taken
        return True
    pipes.settle(world, core, pipe, operation)
    if kind == SIGNAL:
        _notify(world, kind, core, step_at(core.steps, operation.step).value, operation)
    elif kind != BARRIER:
        if world.free_token == 0:
            world.new_token += 1
            world.free_token = world.new_token
        given = world.free_token
        token = _token_at(world.tokens, given)
        world.free_token, token.next = token.next, 0
        token.time, token.by = operation.stamp, operation.stamp_by
        if flag.first == 0:
            flag.first = given
        else:
            _token_at(world.tokens, flag.last).next = given
        flag.last = given
    return True


@native.inline
def _retire(pipe: Row, operation: Row) -> None:
    operation.stamp, operation.stamp_by = pipe.free, pipe.free_by
    pipe.head += 1


@native.function
def _issue(world: Row, core: Row, scalar: Row) -> bool:
    """Run the scalar unit until it blocks. Answers whether it got anywhere."""
    operation, moved = _place(world, scalar, 0), False
    while world.budget > 0 and (core.state == HOLDING or (core.state == READY and core.cursor < core.count)):
        if core.state == READY:
            pipes.fetch(world, core, operation)
            core.state = HOLDING
        if operation.pipe == pipes.SCALAR:
            if not _execute(world, core, scalar, operation):
                break
        else:
            pipe = pipe_at(world.pipes, scalar.index + operation.pipe)
            if pipe.tail - pipe.head == world.queue_depth:
                break
            room, room_by = 0, NOBODY
            if pipe.tail >= world.queue_depth:
                previous = _place(world, pipe, pipe.tail - world.queue_depth)
                room, room_by = previous.stamp, previous.stamp_by
            pipes.admit(world, core, operation, room, room_by)
            place = _place(world, pipe, pipe.tail)
            place.kind, place.flag, place.step, place.own = (
                operation.kind,
                operation.flag,
                operation.step,
                operation.own,
            )
            place.issued, place.issued_by = operation.issued, operation.issued_by
            pipe.tail += 1
        core.state, moved = READY, True
        world.budget -= 1
        world.steps_done += operation.own
    return moved


@native.function
def _run_core(world: Row, core: Row) -> None:
    """Run all of a core's pipes until each is blocked, or the budget is spent."""
    scalar = pipe_at(world.pipes, core.index * PIPES)
    moved, queued = True, False
    while moved:
        moved, queued = _issue(world, core, scalar), False
        for number in range(1, PIPES):
            pipe = pipe_at(world.pipes, scalar.index + number)
            while pipe.head < pipe.tail and not pipe.posted:
                operation = _place(world, pipe, pipe.head)
                pipes.catch_up(pipe, operation.issued, operation.issued_by)
                if not _execute(world, core, pipe, operation):
                    break
                _retire(pipe, operation)
                moved = True
            queued = queued or pipe.head < pipe.tail
    if core.state == READY and core.cursor == core.count and not queued and not core.open:
        core.state = ENDED
        _notify(world, END, core, core.program, _place(world, scalar, 0))


@native.entry
def advance(address: int, index: int, horizon: int) -> int:
    """Run the core `index`, if any, then the requests before `horizon`, until there are notices or the budget is spent.

    Answers the core that was interrupted, which the next call must go on with.
    """
    world = world_at(address, 0)
    while True:
        if index != NO_CORE:
            core = core_at(world.cores, index)
            _run_core(world, core)
            if world.budget <= 0:
                return index
            if core.open and core.state == READY and core.cursor == core.count:
                return NO_CORE  # steps still to come may make earlier requests than those that wait
        first = _turn_at(world.heap, 0)
        if world.notice_count or world.budget <= 0 or world.heap_size == 0 or first.time >= horizon:
            return NO_CORE
        pipe = pipe_at(world.pipes, first.pipe)
        core, operation = core_at(world.cores, first.pipe // PIPES), _place(world, pipe, pipe.head)
        world.budget -= _TURN_COST
        index, time, again = NO_CORE, 0, pipe.index
        if transfers.send(world, core, pipe, operation):
            pipes.end_transfer(world, core, pipe, operation)
            _retire(pipe, operation)
            pipe.posted = 0
            world.heap_size -= 1
            last = _turn_at(world.heap, world.heap_size)
            index, time, again = core.index, last.time, last.pipe
        else:
            time = pipe.free
        _replace_first(world, time, again)

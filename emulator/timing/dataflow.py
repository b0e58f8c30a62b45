"""The compiled scheduler's native half.

Inside a core, times follow from earlier times, so each pipe runs ahead as far as it can without a clock. Only requests
to GM have to be made in order of time over all cores: a pipe that comes to one waits its turn in a heap. What concerns
other cores, a signal, an await or a program's end, is left as a notice for SimPy.
"""

import numpy as np

from ascemu.isa import native
from ascemu.isa.machine import PIPES
from ascemu.isa.native import Row
from ascemu.isa.trace import STEP
from ascemu.timing import pipes, transfers
from ascemu.timing.layout import (
    AWAIT,
    BARRIER,
    FLAGS,
    NOBODY,
    NODE,
    SIGNAL,
    TRANSFER,
    WAIT,
    WORK,
    core_at,
    model_at,
    operation_at,
    pipe_at,
    step_at,
)

FLAG = np.dtype([("first", np.int32), ("last", np.int32)])  # the sets that no wait has taken: a list of tokens
TOKEN = np.dtype([("time", np.int64), ("by", np.int64), ("next", np.int64)])  # token 0 ends a list
TURN = np.dtype([("time", np.int64), ("pipe", np.int64)])
NOTICE = native.words("kind", "core", "pipe", "number", "time", "by")
_flag_at, _token_at, _turn_at, _notice_at = (native.struct(dtype) for dtype in (FLAG, TOKEN, TURN, NOTICE))

END = 8  # a notice's kind, beside SIGNAL and AWAIT
NOTICES_BEFORE_PAUSE = 256
# A core's `state`. HOLDING: its scalar unit has fetched an operation that could not go on yet.
READY, HOLDING, AWAITING, ENDED = range(4)
NO_CORE = -1  # what `advance` takes and returns in place of a core that has more to run
_TURN_COST = 16  # of the budget, in which an operation costs 1
_STEPS_AHEAD, _STEP_BYTES, _NODE_BYTES = 12, STEP.itemsize, NODE.itemsize


@native.inline
def _earlier(time: int, pipe: int, turn: Row) -> bool:
    return (time < turn.time) | ((time == turn.time) & (pipe < turn.pipe))  # a branch here would be a toss-up


@native.function
def _post(model: Row, time: int, pipe: int) -> None:
    place = model.heap_size
    model.heap_size += 1
    while place > 0 and _earlier(time, pipe, _turn_at(model.heap, (place - 1) >> 1)):
        turn, parent = _turn_at(model.heap, place), _turn_at(model.heap, (place - 1) >> 1)
        turn.time, turn.pipe, place = parent.time, parent.pipe, (place - 1) >> 1
    turn = _turn_at(model.heap, place)
    turn.time, turn.pipe = time, pipe


@native.function
def _replace_first(model: Row, time: int, pipe: int) -> None:
    turn, child = _turn_at(model.heap, 0), 1
    while child < model.heap_size:
        lower = _turn_at(model.heap, child)
        child += (child + 1 < model.heap_size) & ~_earlier(lower.time, lower.pipe, _turn_at(model.heap, child + 1))
        lower = _turn_at(model.heap, child)
        if _earlier(time, pipe, lower):
            break
        turn.time, turn.pipe = lower.time, lower.pipe
        turn, child = lower, 2 * child + 1
    turn.time, turn.pipe = time, pipe


@native.function
def _notify(model: Row, kind: int, core: Row, pipe: Row, number: int, operation: Row) -> None:
    notice = _notice_at(model.notices, model.notice_count)
    notice.kind, notice.core, notice.pipe, notice.number = kind, core.index, pipe.number, number
    notice.time, notice.by = operation.stamp, operation.stamp_by
    model.notice_count += 1
    if model.notice_count >= NOTICES_BEFORE_PAUSE:
        model.budget = 0


@native.inline
def _place(model: Row, pipe: Row, position: int) -> Row:
    """A place in a pipe's ring of operations. Once one has run, its stamp says when its place fell free."""
    return operation_at(model.queues, (pipe.index << model.queue_bits) + (position & ((1 << model.queue_bits) - 1)))


@native.function
def _execute(model: Row, core: Row, pipe: Row, operation: Row) -> bool:
    """False if the operation cannot end yet."""
    kind = operation.kind
    if kind == WORK:
        pipes.work(model, core, pipe, operation)
        return True
    if kind == TRANSFER:
        pipes.begin(pipe)
        pipe.posted = 1
        _post(model, pipe.free, pipe.index)
        return False
    if kind == AWAIT:
        if pipe.number == pipes.SCALAR:
            core.state = AWAITING
        else:
            pipe.posted = 1
        _notify(model, kind, core, pipe, step_at(core.steps, operation.step).value, operation)
        return False
    flag = _flag_at(model.flags, core.index * FLAGS + operation.flag)
    if kind == WAIT:
        taken = flag.first
        if taken == 0:
            return False
        token = _token_at(model.tokens, taken)
        pipes.hold(model, core, pipe, operation, token.time, token.by)
        flag.first, token.next, model.free_token = token.next, model.free_token, taken
        return True
    pipes.settle(model, core, pipe, operation)
    if kind == SIGNAL:
        _notify(model, kind, core, pipe, step_at(core.steps, operation.step).value, operation)
    elif kind != BARRIER:
        if model.free_token == 0:
            model.new_token += 1
            model.free_token, _token_at(model.tokens, model.new_token).next = model.new_token, 0
        given = model.free_token
        token = _token_at(model.tokens, given)
        model.free_token, token.next = token.next, 0
        token.time, token.by = operation.stamp, operation.stamp_by
        if flag.first == 0:
            flag.first = given
        else:
            _token_at(model.tokens, flag.last).next = given
        flag.last = given
    return True


@native.inline
def _retire(pipe: Row, operation: Row) -> None:
    operation.stamp, operation.stamp_by = pipe.free, pipe.free_by
    pipe.head += 1


@native.inline
def _look_ahead(model: Row, core: Row) -> None:
    """The cores take such short turns that the host does not see where each is heading."""
    ahead = core.cursor + _STEPS_AHEAD
    native.prefetch(core.steps + ahead * _STEP_BYTES)
    native.prefetch(model.nodes + (core.first_step + ahead) * _NODE_BYTES if model.nodes else core.steps)


@native.function
def _issue(model: Row, core: Row, scalar: Row) -> bool:
    """Run the scalar unit until it blocks. Returns whether it got anywhere."""
    operation, moved = _place(model, scalar, 0), False
    while model.budget > 0 and (core.state == HOLDING or (core.state == READY and core.cursor < core.count)):
        if core.state == READY:
            _look_ahead(model, core)
            pipes.fetch(model, core, operation)
            core.state = HOLDING
        if operation.pipe == pipes.SCALAR:
            if scalar.posted or not _execute(model, core, scalar, operation):
                break
        else:
            pipe = pipe_at(model.pipes, scalar.index + operation.pipe)
            if pipe.tail - pipe.head == model.queue_depth:
                break
            room, room_by = 0, NOBODY
            if pipe.tail >= model.queue_depth:
                previous = _place(model, pipe, pipe.tail - model.queue_depth)
                room, room_by = previous.stamp, previous.stamp_by
            pipes.admit(model, core, operation, room, room_by)
            place = _place(model, pipe, pipe.tail)
            place.kind, place.flag, place.step, place.own = (
                operation.kind,
                operation.flag,
                operation.step,
                operation.own,
            )
            place.issued, place.issued_by = operation.issued, operation.issued_by
            pipe.tail += 1
            core.queued |= 1 << operation.pipe
        core.state, moved = READY, True
        model.budget -= 1
        model.steps_done += operation.own
    return moved


@native.function
def _run_core(model: Row, core: Row) -> None:
    """Run all of a core's pipes until each is blocked, or the budget is spent."""
    scalar = pipe_at(model.pipes, core.index * PIPES)
    moved = True
    while moved:
        moved = _issue(model, core, scalar)
        for number in range(1, PIPES):
            if not (core.queued >> number) & 1:
                continue
            pipe = pipe_at(model.pipes, scalar.index + number)
            while pipe.head < pipe.tail and not pipe.posted:
                operation = _place(model, pipe, pipe.head)
                pipes.catch_up(pipe, operation.issued, operation.issued_by)
                if not _execute(model, core, pipe, operation):
                    break
                _retire(pipe, operation)
                moved = True
            if pipe.head == pipe.tail:
                core.queued ^= 1 << number
    if core.state == READY and core.cursor == core.count and not core.queued and not core.open:
        core.state = ENDED
        _notify(model, END, core, scalar, core.program, _place(model, scalar, 0))


@native.entry
def advance(address: int, index: int, horizon: int) -> int:
    """Run the core `index`, if any, then the requests before `horizon`, until there are notices or the budget is spent.

    Returns the core that was interrupted, which the next call must go on with.
    """
    native.word_by_word()
    model = model_at(address, 0)
    while True:
        if index != NO_CORE:
            core = core_at(model.cores, index)
            _run_core(model, core)
            if model.budget <= 0:
                return index
            if core.open and core.state == READY and core.cursor == core.count:
                return NO_CORE  # steps still to come may make earlier requests than those that wait
        first = _turn_at(model.heap, 0)
        if model.notice_count or model.budget <= 0 or model.heap_size == 0 or first.time >= horizon:
            return NO_CORE
        pipe = pipe_at(model.pipes, first.pipe)
        core, operation = core_at(model.cores, first.pipe // PIPES), _place(model, pipe, pipe.head)
        model.budget -= _TURN_COST
        index, time, again = NO_CORE, 0, pipe.index
        if transfers.send(model, core, pipe, operation):
            pipes.end_transfer(model, core, pipe, operation)
            if pipe.number == pipes.SCALAR:
                core.state = READY
                model.steps_done += 1
            else:
                _retire(pipe, operation)
            pipe.posted = 0
            model.heap_size -= 1
            last = _turn_at(model.heap, model.heap_size)
            index, time, again = core.index, last.time, last.pipe
        else:
            time = pipe.free
        _replace_first(model, time, again)

"""Vector clocks within a core.

Row p holds, for each pipe q, the time of q's latest instruction known to have finished before p's next one starts.
A pipe's own entry moves only at a barrier, because an instruction may start before its predecessor has finished.
"""

from ascemu.check.layout import state_at
from ascemu.engine.layout import core_at, plan_at
from ascemu.isa import native
from ascemu.isa.machine import PIPES, Pipe
from ascemu.isa.native import i64
from ascemu.isa.plan import EVENT_IDS, SyncKind

ROW_BYTES = 8 * PIPES
_S = int(Pipe.S)
_SET, _WAIT, _BARRIER, _BARRIER_ALL = map(int, (SyncKind.SET, SyncKind.WAIT, SyncKind.BARRIER, SyncKind.BARRIER_ALL))


@native.function
def _learn(clocks: int, pipe: int, known: int) -> None:
    """What the scalar unit waits for, every instruction issued after it has waited for."""
    for row in range(0 if pipe == _S else pipe, PIPES if pipe == _S else pipe + 1):
        clock = i64(clocks + row * ROW_BYTES)
        for other in range(PIPES):
            clock[other] = max(clock[other], i64(known)[other])


@native.function
def _drain(clocks: int, stand_ins: int, earlier: int) -> None:
    """Every pipe learns of all this core's earlier work, and of what any pipe knew of other cores' writes."""
    for column in range(PIPES):
        time = earlier
        if (stand_ins >> column) & 1:
            time = 0
            for row in range(PIPES):
                time = max(time, i64(clocks)[row * PIPES + column])
        for row in range(PIPES):
            i64(clocks)[row * PIPES + column] = time


@native.function
def has_learned_of_a_wait(state_address: int) -> bool:
    state = state_at(state_address, 0)
    for index in range(PIPES * PIPES):  # noqa: SIM110 (numba has no `any`)
        if i64(state.clocks)[index] >= i64(state.unknown_waits)[index]:
            return True
    return False


@native.function
def advance(state_address: int, core_address: int) -> None:
    """Apply the order that the current instruction gives, or that auto-sync put before it."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    earlier = core.step_count - 1
    if plan.sync in (_SET, _WAIT):
        carried = state.flag_clocks + (plan.flag + core.immediate % EVENT_IDS) * ROW_BYTES
        if plan.sync == _SET:
            native.memmove(carried, state.clocks + plan.source * ROW_BYTES, ROW_BYTES)
            i64(carried)[plan.source] = earlier
        elif not plan.is_mutex or plan.source != plan.target:
            _learn(state.clocks, plan.target, carried)
    elif plan.sync == _BARRIER:
        i64(state.clocks)[plan.pipe * PIPES + plan.pipe] = earlier
    elif plan.sync == _BARRIER_ALL:
        _drain(state.clocks, state.stand_ins, earlier)
    for other in range(PIPES if core.after else 0):
        if core.after >> other & 1:
            row = state.clocks + other * ROW_BYTES
            own = i64(row)[other]
            i64(row)[other] = earlier
            _learn(state.clocks, plan.pipe, row)
            if plan.pipe not in (_S, other):
                i64(row)[other] = own  # the other pipe has not itself waited

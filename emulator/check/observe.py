"""The compiled observer that the engine calls after each instruction.

It advances the core's clocks, checks each on-chip access against that memory's history, follows garbage, and logs the
accesses to GM for `sweep`. What it finds it leaves as notes for Python to word. When it lacks memory or code it says so
in `need`, having done nothing that cannot be done again.
"""

from ascemu.check import clocks, garbage, history, repeats, streams
from ascemu.check.layout import (
    EPOCHS,
    GARBAGE,
    GLOBAL_PIPES,
    GLOBAL_SHADOW,
    IN_A_REGISTER,
    MORE_LOG,
    NO_GARBAGE,
    OVERLAP,
    SHADOW_LOOP,
    USE_AFTER_FREE,
    log_at,
    note,
    shared_at,
    state_at,
)
from ascemu.engine.layout import UNRESOLVED, bound_at, core_at, plan_at, region_at
from ascemu.isa import native, record
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.native import i64
from ascemu.isa.record import ATOMIC, JUNK, READ, WRITE, access_at

_GM, _S = int(Space.GM), int(Pipe.S)
_PIPE0, _PIPE1, _PIPE2, _PIPE3 = map(int, GLOBAL_PIPES)
_ONLY_READ, _ONLY_WRITE = 1 << READ, 1 << record.WRITE
_FIND = -1  # the pass over the reads, which looks for garbage; that over the writes applies one of its effects
_HASH_FACTOR = 1_000_003


@native.function
def _in_global_shadow(state_address: int, operand: int, mode: int, action: int, base: int, low: int, high: int) -> None:
    if action == _FIND:
        garbage.find_in(state_address, operand, base, low, high)
    elif action == garbage.TAINT:
        native.memset(base + low, 0xFF, high - low)
    elif action == garbage.CLEAN and mode != ATOMIC:
        native.memset(base + low, 0, high - low)


@native.function
def _each_run(state_address: int, core_address: int, action: int) -> None:
    """Apply `action` to each run of bytes that the instruction touches, but for those of GM with no shadow."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    plan, frame = plan_at(core.plan, 0), i64(core.frame)
    for index in range(plan.access_count + frame[record.TOUCHED_COUNT]):
        planned = index < plan.access_count
        access = access_at(
            plan.accesses if planned else frame[record.TOUCHED], index - (0 if planned else plan.access_count)
        )
        bound = bound_at(core.bound, access.operand)
        global_shadow = region_at(bound.region, 0).shadow
        if (
            (bound.space == _GM and not global_shadow)
            or access.length <= 0
            or (action == _FIND) != (access.mode == READ)
        ):
            continue
        base, effect = i64(state.offsets)[bound.space], action
        if not global_shadow:
            effect = garbage.TAINT if access.mode == JUNK else action
            needs_garbage = effect in (_FIND, garbage.CLEAN)
            if needs_garbage and garbage.is_clean(state_address, base + bound.low, base + bound.high):
                continue
        for k in range(access.n2):
            for j in range(access.n1):
                for i in range(access.n0):
                    low = bound.address + access.offset + i * access.stride0 + j * access.stride1 + k * access.stride2
                    high = low + access.length
                    if global_shadow:
                        _in_global_shadow(state_address, access.operand, access.mode, action, global_shadow, low, high)
                    elif action == _FIND:
                        garbage.find(state_address, access.operand, base, low, high)
                    else:
                        garbage.write(state_address, effect, base + low, base + high)


@native.function
def _check_operands(state_address: int, core_address: int) -> None:
    """Note freed buffers, and overlaps for the plan's own rule to judge. Log what touches GM."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    plan, shared = plan_at(core.plan, 0), shared_at(state.shared, 0)
    overlaps, key = False, core.plan_number * _HASH_FACTOR + core.site
    for index in range(plan.operand_count):
        bound = bound_at(core.bound, index)
        if bound.modes == 0:
            continue
        if region_at(bound.region, 0).freed:
            note(state.shared, core.site, USE_AFTER_FREE, index, READ, bound.low, bound.high)
        if bound.space == _GM:
            row, clock = log_at(shared.log, shared.log_count), i64(state.clocks + plan.pipe * clocks.ROW_BYTES)
            row.address, row.operand, row.plan, row.pipe = bound.address, index, core.plan_number, plan.pipe
            row.core, row.epoch, row.time, row.site, row.fetch = (
                state.number,
                i64(state.epochs)[plan.pipe],
                core.step_count,
                core.site,
                -1,
            )
            row.clock0, row.clock1, row.clock2, row.clock3 = clock[_PIPE0], clock[_PIPE1], clock[_PIPE2], clock[_PIPE3]
            row.digest = repeats.digest(core_address, index) if shared.digests and bound.modes == _ONLY_WRITE else 0
            shared.log_count += 1
        for other_index in range(plan.operand_count if plan.has_overlap_rule and bound.modes != _ONLY_READ else 0):
            other = bound_at(core.bound, other_index)
            meets = other.modes and other.space == bound.space and other.low < bound.high and bound.low < other.high
            if meets and other_index != index:
                overlaps = True
                key = (key * _HASH_FACTOR + other.address - bound.address) * _HASH_FACTOR + other_index
    if overlaps:
        note(state.shared, key, OVERLAP, 0, READ, 0, 0)


@native.function
def _follow_garbage(state_address: int, core_address: int) -> int:
    """For an instruction that has read garbage: report or carry it, and return what its writes do to the shadow."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    plan, frame = plan_at(core.plan, 0), i64(core.frame)
    shared, stored_to = shared_at(state.shared, 0), 0
    frame[record.REGISTER_SHADOW] = state.register_shadow
    for index in range(plan.operand_count):
        bound = bound_at(core.bound, index)
        frame[record.POINTER + index] = frame[record.DATA + index] + state.shadow_distance
        if bound.space == _GM:
            region = region_at(bound.region, 0)
            if not region.shadow:
                shared.need = GLOBAL_SHADOW
            frame[record.POINTER + index], frame[record.SCALAR] = region.shadow + bound.address, 0
            stored_to = 0 if bound.modes == _ONLY_READ else region.start
    if shared.need:
        return garbage.TAINT
    if stored_to or plan.pipe == _S:
        key = stored_to * _HASH_FACTOR + core.site
        note(state.shared, key, GARBAGE, state.garbage_operand, READ, state.garbage_low, state.garbage_high)
    if plan.shadow_loop == UNRESOLVED:
        shared.need = SHADOW_LOOP
    elif plan.shadow_loop:
        touched = frame[record.TOUCHED_COUNT]
        native.call(plan.shadow_loop, plan.shadow_params, core.frame)
        frame[record.TOUCHED_COUNT] = touched
        return garbage.RECHECK
    return garbage.TAINT


@native.function
def _through_register(state_address: int, core_address: int) -> None:
    """A register written from garbage is all garbage, unless the plan's shadow loop then knows better."""
    state, plan = state_at(state_address, 0), plan_at(core_at(core_address, 0).plan, 0)
    shadow, is_clean = state.register_shadow + plan.register_offset, state.garbage_operand == NO_GARBAGE
    if plan.register_mode == WRITE:
        native.memset(shadow, 0 if is_clean else 0xFF, plan.register_bytes)
    elif is_clean and garbage.any_set(shadow, plan.register_bytes):
        state.garbage_operand = IN_A_REGISTER


@native.entry
def observe(state_address: int, core_address: int) -> int:
    """Returns non-zero when Python has notes to read or a need to meet."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    plan, shared = plan_at(core.plan, 0), shared_at(state.shared, 0)
    if plan.sync or core.after:
        clocks.advance(state_address, core_address)
        if state.has_waited_alone and clocks.has_learned_of_a_wait(state_address):
            shared.need = EPOCHS
            return 1
    if plan.access_count + plan.register_bytes + i64(core.frame)[record.TOUCHED_COUNT] == 0:
        return 0
    if shared.log_count + record.OPERANDS > shared.log_capacity:
        shared.need = MORE_LOG
        return 1
    state.garbage_operand = NO_GARBAGE
    streams.check(state_address, core_address)
    if state.shadow and not shared.need:
        _each_run(state_address, core_address, _FIND)
        if plan.register_bytes:
            _through_register(state_address, core_address)
        effect = garbage.CLEAN if state.garbage_operand == NO_GARBAGE else _follow_garbage(state_address, core_address)
        if not shared.need:
            _each_run(state_address, core_address, effect)
    if not shared.need:
        _check_operands(state_address, core_address)
    return shared.need + shared.note_count


@native.entry
def observe_remote_write(state_address: int, core_address: int, base: int, low: int, high: int) -> int:
    """`core_address` gives the other core's time and site, and a plan with the pipe that stands in for it."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    stamp = history.stamp_of(core.plan, core.step_count, core.site)
    clock = state.clocks + plan_at(core.plan, 0).pipe * clocks.ROW_BYTES
    history.visit(state_address, core.plan, stamp, clock, 0, WRITE, (base, low, high))
    return shared_at(state.shared, 0).need

"""Cores that run the same stream share one check of their on-chip accesses.

Whether an access races depends only on its place, its pipe's clock and the accesses before it. The launch keeps a tree
of the sequences that have been found free of races, a node for each instruction. A core that can follow the tree leaves
its history alone. Where it departs, the history catches up from the nodes, and the core grows a branch of its own.
"""

from ascemu.check import history
from ascemu.check.clocks import ROW_BYTES
from ascemu.check.layout import (
    MORE_STREAMS,
    MOST_TOUCHED,
    OFF_THE_TREE,
    STREAM_NODE,
    shared_at,
    state_at,
    stream_node_at,
)
from ascemu.engine.layout import PLAN, bound_at, core_at, operand_at, plan_at
from ascemu.isa import native, record
from ascemu.isa.machine import PIPES, Space
from ascemu.isa.native import i32, i64
from ascemu.isa.record import access_at

_MOST_BRANCHES = 8  # from one node
_GM = int(Space.GM)
_PLAN_BYTES, _NODE_BYTES, _RUN_BYTES = PLAN.itemsize, STREAM_NODE.itemsize, record.ACCESS.itemsize
_KEY_OFFSET = STREAM_NODE.fields["key"][1]  # type: ignore[index]
_KEY_WORDS = record.OPERANDS + PIPES  # `clock_after` follows them


@native.inline
def _key_of(nodes: int, number: int) -> int:
    return nodes + number * _NODE_BYTES + _KEY_OFFSET


@native.function
def _visit(state_address: int, plan_address: int, stamp: int, clock: int, key: int, accesses: int, count: int) -> None:
    plan, offsets = plan_at(plan_address, 0), i64(state_at(state_address, 0).offsets)
    for index in range(count):
        access = access_at(accesses, index)
        space, operand = operand_at(plan.operands, access.operand).space, access.operand
        if space == _GM or (plan.is_remote and operand == 0):  # the core that owns the memory checks a remote write
            continue
        start = i32(key)[operand] + access.offset
        for k in range(access.n2):
            for j in range(access.n1):
                for i in range(access.n0):
                    low = start + i * access.stride0 + j * access.stride1 + k * access.stride2
                    run = offsets[space], low, low + access.length
                    history.visit(state_address, plan_address, stamp, clock, operand, access.mode, run)


@native.function
def _catch_up(state_address: int, plans: int) -> None:
    """Enter in the history the instructions that were passed over. They are known not to race."""
    state = state_at(state_address, 0)
    shared, number = shared_at(state.shared, 0), state.stream_node
    while number != state.entered_node:
        parent = stream_node_at(shared.streams, number).parent
        stream_node_at(shared.streams, parent).onward, number = number, parent
    while state.entered_node != state.stream_node and not shared.need:
        number = stream_node_at(shared.streams, state.entered_node).onward
        node = stream_node_at(shared.streams, number)
        plan_address, key = plans + node.plan * _PLAN_BYTES, _key_of(shared.streams, number)
        plan = plan_at(plan_address, 0)
        _visit(state_address, plan_address, node.stamp, shared.late_clock, key, plan.accesses, plan.access_count)
        runs = shared.touched + node.run * _RUN_BYTES
        _visit(state_address, plan_address, node.stamp, shared.late_clock, key, runs, node.runs)
        if not shared.need:
            state.entered_node = number


@native.function
def _branch(state_address: int, core_address: int, stamp: int, key: int) -> int:
    """The child that stands for this instruction, 0 if there is none, or OFF_THE_TREE if there is no room for one."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    shared, frame = shared_at(state.shared, 0), i64(core.frame)
    number, runs = stream_node_at(shared.streams, state.stream_node).child, frame[record.TOUCHED_COUNT]
    for _ in range(_MOST_BRANCHES):
        if number == 0:
            return 0 if shared.touched_count + runs <= MOST_TOUCHED else OFF_THE_TREE
        node = stream_node_at(shared.streams, number)
        differences = (node.plan ^ core.plan_number) | (node.stamp ^ stamp) | (node.runs ^ runs)
        for index in range(_KEY_WORDS):
            differences |= i32(_key_of(shared.streams, number))[index] ^ i32(key)[index]
        for index in range(0 if differences else runs * _RUN_BYTES // 8):
            differences |= i64(shared.touched + node.run * _RUN_BYTES)[index] ^ i64(frame[record.TOUCHED])[index]
        if not differences:
            return number
        number = node.sibling
    return OFF_THE_TREE


@native.function
def _grow(state_address: int, core_address: int, stamp: int, key: int, clock: int) -> None:
    """Add a node for an instruction that has been checked, and move on to it."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    shared, frame = shared_at(state.shared, 0), i64(core.frame)
    number = shared.stream_count
    node, parent = stream_node_at(shared.streams, number), stream_node_at(shared.streams, state.stream_node)
    node.plan, node.stamp = core.plan_number, stamp
    node.parent, node.child, node.sibling = state.stream_node, 0, parent.child
    node.run, node.runs = shared.touched_count, frame[record.TOUCHED_COUNT]
    native.memmove(_key_of(shared.streams, number), key, 4 * _KEY_WORDS)
    for pipe in range(PIPES):
        i32(_key_of(shared.streams, number))[_KEY_WORDS + pipe] = i64(clock)[pipe]
    native.memmove(shared.touched + node.run * _RUN_BYTES, frame[record.TOUCHED], node.runs * _RUN_BYTES)
    parent.child = state.stream_node = state.entered_node = number
    shared.stream_count += 1
    shared.touched_count += node.runs


@native.function
def check(state_address: int, core_address: int) -> None:
    """Check the on-chip accesses of the instruction being run, unless another core's check holds for this one too."""
    state, core = state_at(state_address, 0), core_at(core_address, 0)
    plan, shared, frame = plan_at(core.plan, 0), shared_at(state.shared, 0), i64(core.frame)
    stamp, clock = history.stamp_of(core.plan, core.step_count, core.site), state.clocks + plan.pipe * ROW_BYTES
    key, touched = _key_of(shared.streams, 0), frame[record.TOUCHED_COUNT]  # the root's key is spare
    for index in range(record.OPERANDS):
        bound = bound_at(core.bound, index)
        i32(key)[index] = bound.address if index < plan.operand_count and bound.space != _GM else 0
    for pipe in range(PIPES):
        i32(key)[record.OPERANDS + pipe] = i64(clock)[pipe]
    if state.stream_node != OFF_THE_TREE:
        if stream_node_at(shared.streams, state.stream_node).stamp == stamp:
            return  # the instruction is being retried for another need
        found = _branch(state_address, core_address, stamp, key)
        if found > 0:
            state.stream_node = found
            for pipe in range(PIPES if plan.unit_flag else 0):
                i64(clock)[pipe] = i32(_key_of(shared.streams, found))[_KEY_WORDS + pipe]
            return
        _catch_up(state_address, core.plans)
        if found == 0 and shared.stream_count == shared.stream_capacity < shared.stream_limit and not shared.need:
            shared.need = MORE_STREAMS
        if shared.need:
            return
        if found == OFF_THE_TREE or shared.stream_count == shared.stream_capacity:
            state.stream_node = OFF_THE_TREE
    _visit(state_address, core.plan, stamp, clock, key, plan.accesses, plan.access_count)
    _visit(state_address, core.plan, stamp, clock, key, frame[record.TOUCHED], touched)
    if state.stream_node != OFF_THE_TREE and not shared.need:
        _grow(state_address, core_address, stamp, key, clock)

"""Who last touched each on-chip byte.

A cell holds the stamp of the last write and of each pipe's last read. One cell covers a 1 KiB page until an access
covers only part of it; it then splits into 32 cells of 32 bytes, and those into single bytes. A write that covers a
split cell joins it again. So large accesses are cheap, any access is exact, and the size depends only on the memory's.
"""

from ascemu.check.layout import MORE_NODES, OFF_THE_TREE, RACE, note, note_at, shared_at, state_at
from ascemu.engine.layout import plan_at
from ascemu.isa import native
from ascemu.isa.machine import PIPES, Pipe
from ascemu.isa.native import i64, memmove
from ascemu.isa.record import READ

Run = tuple[int, int, int]  # the offset of a memory among the core's bytes, and a first and an end address in it

PAGE_BYTES = 1024
CELL_WORDS = 1 + PIPES  # a split cell's first word is minus one minus the number of its node
_CELL_BYTES = 8 * CELL_WORDS
_FAN_OUT = 32
NODE_WORDS = _FAN_OUT * CELL_WORDS
_NODE_BYTES = 8 * NODE_WORDS

# A stamp, from its low bits: pipe, two flags, site, time.
_CHAINED, _FLIPS_UNIT_FLAG = 1 << 3, 1 << 4
_SITE_SHIFT, _TIME_SHIFT = 5, 31
_S = int(Pipe.S)


@native.shared
def stamp_pipe(stamp: int) -> int:
    return stamp & 7


@native.shared
def stamp_site(stamp: int) -> int:
    return (stamp & ((1 << _TIME_SHIFT) - 1)) >> _SITE_SHIFT


@native.inline
def _node(nodes: int, cell: int) -> int:
    return nodes + (-1 - i64(cell)[0]) * _NODE_BYTES


@native.function
def _split(state_address: int, cell: int) -> bool:
    state = state_at(state_address, 0)
    if state.free_node:
        number = state.free_node - 1
        state.free_node = i64(state.nodes + number * _NODE_BYTES)[0]
    elif state.node_count < state.node_capacity:
        number = state.node_count
        state.node_count += 1
    else:
        shared_at(state.shared, 0).need = MORE_NODES
        return False
    for child in range(_FAN_OUT):
        memmove(state.nodes + number * _NODE_BYTES + child * _CELL_BYTES, cell, _CELL_BYTES)
    i64(cell)[0] = -1 - number
    return True


@native.function
def _join(state_address: int, cell: int) -> None:
    """For a cell whose children have just been made all alike."""
    state = state_at(state_address, 0)
    node, number = _node(state.nodes, cell), -1 - i64(cell)[0]
    memmove(cell, node, _CELL_BYTES)
    i64(node)[0], state.free_node = state.free_node, number + 1


@native.function
def _hardware_orders(clock_address: int, plan_address: int, stamp: int) -> bool:
    """The orders that need no flag: scalar after scalar, chained Mmads, and L0C's full/empty bits."""
    plan, other = plan_at(plan_address, 0), stamp_pipe(stamp)
    if other == plan.pipe and (other == _S or plan.chained or stamp & _CHAINED):
        return True
    if plan.unit_flag and stamp & _FLIPS_UNIT_FLAG:
        i64(clock_address)[other] = stamp >> _TIME_SHIFT
        return True
    return False


@native.inline
def _enter(cell: int, mode: int, stamp: int) -> None:
    if mode == READ:
        i64(cell)[1 + stamp_pipe(stamp)] = stamp
    else:
        native.memset(cell, 0, _CELL_BYTES)
        i64(cell)[0] = stamp


@native.function
def _enter_in_like_cells(cell: int, before: int, most: int, mode: int, stamp: int) -> int:
    """Neighbouring cells nearly always share one history, and so one outcome. Returns how many more did."""
    for count in range(most):
        following, differences = cell + (count + 1) * _CELL_BYTES, 0
        for index in range(CELL_WORDS):
            differences |= i64(following)[index] ^ i64(before)[index]
        if differences:
            return count
        _enter(following, mode, stamp)
    return most


@native.function
def stamp_of(plan_address: int, time: int, site: int) -> int:
    plan = plan_at(plan_address, 0)
    flags = (_CHAINED if plan.chained else 0) | (_FLIPS_UNIT_FLAG if plan.unit_flag == 3 else 0)
    return time << _TIME_SHIFT | site << _SITE_SHIFT | flags | plan.pipe


@native.function
def visit(state_address: int, plan_address: int, own: int, clock: int, operand: int, mode: int, run: Run) -> None:
    """Check and record an access that has the stamp `own`, made when its pipe's clock was `clock`."""
    state, plan, time = state_at(state_address, 0), plan_at(plan_address, 0), own >> _TIME_SHIFT
    base, low, high = run
    start, end = base + low, base + high
    at = start
    while at < end:
        page = cell = parent = state.pages + (at >> 10) * _CELL_BYTES
        shift = 10
        while i64(cell)[0] < 0 or at & ((1 << shift) - 1) or at + (1 << shift) > end:
            if i64(cell)[0] >= 0 and not _split(state_address, cell):
                return
            shift -= 5
            parent, cell = cell, _node(state.nodes, cell) + (at >> shift & (_FAN_OUT - 1)) * _CELL_BYTES
        stamps, raced = i64(cell), False
        memmove(state.last_cell, cell, _CELL_BYTES)
        # A write need only follow the reads since the last write, if there are any: they were held against that one.
        read_since = 0
        for index in range(1, 1 if mode == READ else CELL_WORDS):
            read_since |= stamps[index]
        for index in range(1 if read_since else 0, CELL_WORDS if read_since else 1):
            stamp = stamps[index]
            then = stamp >> _TIME_SHIFT
            is_own = then == time and stamp_pipe(stamp) == plan.pipe
            if then > i64(clock)[stamp_pipe(stamp)] and not is_own and not _hardware_orders(clock, plan_address, stamp):
                raced, state.stream_node = True, OFF_THE_TREE
                key = stamp_site(own) << 28 | stamp_site(stamp)
                noted = note(state.shared, key, RACE, operand, mode, at - base, at - base + (1 << shift))
                if noted >= 0:
                    row = note_at(shared_at(state.shared, 0).notes, noted)
                    row.stamp, row.stamp_writes = stamp, index == 0
        at += 1 << shift
        _enter(cell, mode, own)
        if not raced and at < end:
            siblings = (end - at) >> shift
            if shift < 10:
                siblings = min(siblings, -(at >> shift) & (_FAN_OUT - 1))
            at += _enter_in_like_cells(cell, state.last_cell, siblings, mode, own) << shift
        if mode == READ:
            continue
        if shift == 0 and at & (_FAN_OUT - 1) == 0 and at - _FAN_OUT >= start:
            _join(state_address, parent)
        if shift < 10 and at & (PAGE_BYTES - 1) == 0 and at - PAGE_BYTES >= start:
            _join(state_address, page)

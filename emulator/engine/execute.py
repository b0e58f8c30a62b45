"""The compiled loop over a batch of records.

For each record it resolves the operands to their allocations and checks their bounds, calls the plan's loop by address,
sets or clears a flag, decides auto-sync, appends a step to the trace, and calls the observer, which is the checker.
It cannot allocate or raise, so whenever it needs Python it sets `status` and returns; `CoreEngine` then resumes it.
"""

from ascemu.engine import auto_sync, flag_writes
from ascemu.engine.layout import (
    BAD_REFERENCE,
    BROKEN,
    FLAG_CLEAR,
    FLAG_SET_TWICE,
    MISALIGNED,
    OBSERVED,
    OUT_OF_BOUNDS,
    PLAN,
    READ_ONLY,
    REGION,
    REGION_NUMBERS,
    RUNNING,
    bound_at,
    core_at,
    operand_at,
    plan_at,
    region_at,
)
from ascemu.isa import native, record
from ascemu.isa.instructions.sync import EVENT_IDS
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.native import i64, u16
from ascemu.isa.plan import SyncKind
from ascemu.isa.record import access_at
from ascemu.isa.trace import OFFSET_BITS, SPARE_BLOCKS, STEP

_GM, _UB, _VECTOR = int(Space.GM), int(Space.UB), int(Pipe.V)
_SET, _WAIT = int(SyncKind.SET), int(SyncKind.WAIT)
_PLAN_BYTES, _REGION_BYTES, _STEP_BYTES = PLAN.itemsize, REGION.itemsize, STEP.itemsize
_BLOCKS_OFFSET = STEP.fields["block"][1]  # type: ignore[index]
_step_at = native.struct(STEP)


@native.function
def _bind(core_address: int, words_address: int) -> int:
    """Resolve each operand to its allocation, and check that its extent lies within that."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    frame = i64(core.frame)
    for index in range(plan.operand_count):
        core.culprit = index
        operand, bound = operand_at(plan.operands, index), bound_at(core.bound, index)
        ref = i64(words_address)[record.OPERAND + index]
        number, address = (record.region_of(ref) - core.first_region) & (REGION_NUMBERS - 1), record.address_of(ref)
        in_gm = operand.space == _GM
        if number >= (core.global_count if in_gm else core.local_count):
            return BAD_REFERENCE
        bound.region = (core.global_regions if in_gm else core.local_regions) + number * _REGION_BYTES
        region = region_at(bound.region, 0)
        if region.space != operand.space:
            return BAD_REFERENCE
        bound.space, bound.address, bound.modes = operand.space, address, operand.modes
        bound.low, bound.high = address + operand.low, address + operand.high
        if address & (operand.alignment - 1):
            return MISALIGNED
        if operand.modes and (bound.low < region.start or bound.high > region.end):
            return OUT_OF_BOUNDS
        # A 910B2 faults on an address past UB even when the mask leaves the instruction nothing to touch.
        is_vector = plan.pipe == _VECTOR and not plan.sync and operand.space == _UB
        if is_vector and not operand.modes and not 0 <= address < core.ub_bytes:
            return OUT_OF_BOUNDS
        if operand.modes > 1 << record.READ:
            if region.read_only:
                return READ_ONLY
            region.written = 1
        if plan.lease:
            region.freed = plan.lease < 0
        frame[record.POINTER + index] = frame[record.DATA + index] = region.host + address
        frame[record.ROOM + index], frame[record.BEHIND + index] = region.end - address, address - region.start
    return RUNNING


@native.function
def _compute(core_address: int) -> int:
    """Run the plan's loop, and widen the operands' extents by what it touched."""
    core = core_at(core_address, 0)
    plan = plan_at(core.plan, 0)
    frame = i64(core.frame)
    frame[record.SCALAR], frame[record.REGISTERS] = core.immediate, core.registers
    verdict = native.call(plan.loop, plan.params, core.frame)
    for index in range(frame[record.TOUCHED_COUNT]):
        access = access_at(frame[record.TOUCHED], index)
        bound = bound_at(core.bound, access.operand)
        low = bound.address + access.offset
        if bound.modes == 0 or verdict != record.DONE:  # after a failure, only the last access is of interest
            bound.low, bound.high = low, low + access.length
        bound.low, bound.high = min(bound.low, low), max(bound.high, low + access.length)
        bound.modes |= 1 << access.mode
        core.culprit = access.operand
    if verdict == record.DONE:
        return RUNNING
    if verdict >= record.BROKEN:
        return BROKEN + verdict - record.BROKEN
    return MISALIGNED if verdict == record.MISALIGNED else OUT_OF_BOUNDS


@native.function
def _trace(core_address: int) -> None:
    core = core_at(core_address, 0)
    step = _step_at(core.steps, core.step_count)
    blocks = u16(core.steps + core.step_count * _STEP_BYTES + _BLOCKS_OFFSET)
    step.plan, step.site, step.after, step.value = core.plan_number, core.site, core.after, core.immediate
    in_gm, offsets = False, 0
    for index in range(plan_at(core.plan, 0).operand_count):
        bound = bound_at(core.bound, index)
        if bound.space == _GM:
            in_gm, step.value = True, bound.address
        else:
            blocks[index] = bound.address >> OFFSET_BITS
            offsets |= bound.address % BLOCK_BYTES << OFFSET_BITS * index
    step.rest = core.immediate if in_gm else offsets
    if in_gm:
        blocks[SPARE_BLOCKS], blocks[SPARE_BLOCKS + 1] = core.immediate >> 32, core.immediate >> 48
    core.step_count += 1


@native.entry
def run(core_address: int, records: int, first: int, count: int) -> int:
    """Run records `first` to `count`. Returns the index of the one that set `status`, or `count`."""
    core = core_at(core_address, 0)
    for index in range(first, count):
        words_address = records + 8 * record.WORDS * index
        words = i64(words_address)
        core.plan_number, core.site, core.immediate = words[record.PLAN], words[record.SITE], words[record.IMMEDIATE]
        core.plan = core.plans + core.plan_number * _PLAN_BYTES
        plan = plan_at(core.plan, 0)
        flags = i64(core.flags)
        flag = plan.flag + core.immediate % EVENT_IDS if plan.sync else 0
        i64(core.frame)[record.TOUCHED_COUNT] = core.after = 0
        core.status = FLAG_CLEAR if plan.sync == _WAIT and flags[flag] == 0 else _bind(core_address, words_address)
        if core.status == RUNNING and plan.flag_operand >= 0:
            core.status = flag_writes.watch(core_address)
        if core.status == RUNNING and plan.loop:
            core.status = _compute(core_address)
        if core.status != RUNNING:
            return index
        if plan.sync == _SET and flags[flag]:
            core.status = FLAG_SET_TWICE
        elif plan.sync in (_SET, _WAIT):
            flags[flag] = core.site + 1 if plan.sync == _SET else 0
        if plan.sync:
            auto_sync.credit(core_address)
        elif plan.access_count + i64(core.frame)[record.TOUCHED_COUNT]:
            core.after = auto_sync.order(core_address)
        _trace(core_address)
        # A second set is lost, so it orders nothing and the observer does not hear of it.
        if core.status == RUNNING and core.observer and native.call(core.observer, core.observer_state, core_address):
            core.status = OBSERVED
        if core.status != RUNNING or plan.is_remote:
            return index
    return count

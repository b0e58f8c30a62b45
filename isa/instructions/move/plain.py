"""DataCopy of whole 32-byte blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ascemu.isa.dtypes import int4
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.atomics import ATOMIC_MODE
from ascemu.isa.instructions.move.paths import PIPE_OF, WHOLE_BYTES, alignment_of, path_of, unchanged
from ascemu.isa.instructions.move.segments import Segment, Step, call_for
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Space
from ascemu.isa.plan import Field, Form, Instruction, MoveWork, Plan, Stream, VectorWork, Work

MAX_BURSTS = 4095
MAX_BLOCKS = 65535
BLOCK_COUNT = Field("block_count", MAX_BURSTS, mend="split the copy into several")


def _overlap(length: int, step: Step, addresses: Sequence[int]) -> str | None:
    """Bursts run in order, so the copy is sound unless it reads a byte that it has already written."""
    dst, src = addresses[0], addresses[1]
    for burst in range(step.times):
        ahead = dst + burst * step.dst - src
        reader = max(burst, (ahead - length) // step.src + 1)  # the first burst, from this one on, to end beyond it
        gap = ahead - reader * step.src
        if reader < step.times and gap > (0 if reader == burst else -length):
            return "the copy would read bytes that it has already overwritten; copy through another buffer"
    return None


def _plan(form: Form, length: int, step: Step) -> Plan:
    source, target = path_of(form, PIPE_OF)
    pipe, dtype = PIPE_OF[source, target], form.operands[0].dtype
    bursts = step.times if length else 0
    work: Work = MoveWork(source, target, bursts, length)
    if source is target:
        streams = (Stream(0, writes=True), Stream(1, writes=False))
        work = VectorWork("copy", max(8, dtype.bits), bursts * -(-length // REPEAT_BYTES), streams)
    if not bursts:
        return Plan(form, pipe, work)
    atomic = form["atomic"] if target is Space.GM else 0
    segment = Segment(length, (step,))
    call = call_for([segment], atomic=atomic)
    alignment = alignment_of(form, 1 if Space.L1 in (source, target) else dtype.sizeof())
    plan = Plan(form, pipe, work, (segment.written(atomic), segment.read()), alignment, call)
    return replace(plan, shadow=call, overlap=partial(_overlap, length, step)) if source is target else plan


def _plan_count(form: Form) -> Plan:
    dtype, count = form.operands[0].dtype, form["count"]
    per_block = BLOCK_BYTES * 8 // dtype.bits
    blocks, lost = divmod(count, per_block)
    if blocks > MAX_BLOCKS:
        raise Fault(
            "field-range",
            f"DataCopy: {count} {dtype.name} elements are {blocks} blocks of 32 bytes, but one burst holds at most "
            f"{MAX_BLOCKS}; split the copy into tiles",
        )
    length = blocks * BLOCK_BYTES
    plan = _plan(form, length, Step(1, length, length))
    if not lost:
        return plan
    message = (
        f"DataCopy moves whole 32-byte blocks: of {count} {dtype.name} elements it copies {count - lost} and drops "
        f"the last {lost}; use data_copy_pad, or a multiple of {per_block}"
    )
    return replace(plan, warning=("truncated-copy", message))


def _plan_bursts(form: Form) -> Plan:
    length = form["block_len"] * BLOCK_BYTES
    dst_gap, src_gap = form["dst_stride"] * BLOCK_BYTES, form["src_stride"] * BLOCK_BYTES
    return _plan(form, length, Step(form["block_count"], length + dst_gap, length + src_gap))


_TYPES = unchanged((int4, *WHOLE_BYTES))
_LONG_GAP = "data_copy_pad has 32-bit gaps"

MOVE = Instruction(
    "mov",
    ("DataCopy",),
    "copies `count` elements, rounded down to 32 bytes: GM↔UB, GM↔L1 or UB→UB",
    None,
    ("dst", "src"),
    (Field("count", (1 << 32) - 1), ATOMIC_MODE),
    _plan_count,
    _TYPES,
)
MOVE_BURSTS = Instruction(
    "mov_bursts",
    ("DataCopy",),
    "copies bursts of 32-byte blocks with gaps between them: GM↔UB, GM↔L1 or UB→UB",
    None,
    ("dst", "src"),
    (
        BLOCK_COUNT,
        Field("block_len", MAX_BLOCKS, mend="it counts 32-byte blocks"),
        Field("src_stride", MAX_BLOCKS, mend=f"it is the gap between bursts, in 32-byte blocks; {_LONG_GAP}"),
        Field("dst_stride", MAX_BLOCKS, mend=f"it is the gap between bursts, in 32-byte blocks; {_LONG_GAP}"),
        ATOMIC_MODE,
    ),
    _plan_bursts,
    _TYPES,
)

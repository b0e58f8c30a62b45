"""DataCopy of whole 32-byte blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ascemu.isa.arch import Feature, archs_with
from ascemu.isa.dtypes import int4
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.atomics import ATOMIC_MODE
from ascemu.isa.instructions.move.paths import PIPE_OF, WHOLE_BYTES, Path, alignment_of, path_of, unchanged
from ascemu.isa.instructions.move.segments import Segment, Step, call_for
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe, Space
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


def _plan(form: Form, length: int, step: Step, paths: Mapping[Path, Pipe] = PIPE_OF) -> Plan:
    source, target = path_of(form, paths)
    pipe, dtype = paths[source, target], form.operands[0].dtype
    between_cores = {source, target} == {Space.UB, Space.L1} and not form.spec.has(Feature.ONE_CORE)
    remote = form.fields.get("sub_block", 0) if between_cores else None
    bursts = step.times if length else 0
    work: Work = MoveWork(source, target, bursts, length)
    if source is target:
        streams = (Stream(0, writes=True), Stream(1, writes=False))
        work = VectorWork("copy", max(8, dtype.bits), bursts * -(-length // REPEAT_BYTES), streams)
    if not bursts:
        return Plan(form, pipe, work, remote=remote)
    atomic = form["atomic"] if target is Space.GM else 0
    segment = Segment(length, (step,))
    call = call_for([segment], atomic=atomic)
    alignment = alignment_of(form, 1 if Space.L1 in (source, target) else dtype.sizeof())
    plan = Plan(form, pipe, work, (segment.written(atomic), segment.read()), alignment, call, remote=remote)
    if Space.GM not in (source, target):
        plan = replace(plan, shadow=call)
    return replace(plan, overlap=partial(_overlap, length, step)) if source is target else plan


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


def _plan_bursts(form: Form, paths: Mapping[Path, Pipe] = PIPE_OF) -> Plan:
    length = form["block_len"] * BLOCK_BYTES
    dst_gap, src_gap = form["dst_stride"] * BLOCK_BYTES, form["src_stride"] * BLOCK_BYTES
    return _plan(form, length, Step(form["block_count"], length + dst_gap, length + src_gap), paths)


_TYPES = unchanged((int4, *WHOLE_BYTES))
_GAP = "it is the gap between bursts, in 32-byte blocks; data_copy_pad has 32-bit gaps"
_BURSTS = (
    BLOCK_COUNT,
    Field("block_len", MAX_BLOCKS, mend="it counts 32-byte blocks"),
    Field("src_stride", MAX_BLOCKS, mend=_GAP),
    Field("dst_stride", MAX_BLOCKS, mend=_GAP),
)

MOVE = Instruction(
    "mov",
    ("DataCopy",),
    "copies `count` elements, rounded down to 32 bytes: GM↔UB, GM↔L1, UB→L1 or UB→UB",
    None,
    ("dst", "src"),
    (Field("count", (1 << 32) - 1), ATOMIC_MODE),
    _plan_count,
    _TYPES,
)
MOVE_BURSTS = Instruction(
    "mov_bursts",
    ("DataCopy",),
    "copies bursts of 32-byte blocks with gaps between them: GM↔UB, GM↔L1, UB→L1 or UB→UB",
    None,
    ("dst", "src"),
    (*_BURSTS, ATOMIC_MODE),
    _plan_bursts,
    _TYPES,
)
MOVE_TO_UB = Instruction(
    "mov_l1_to_ub",
    ("DataCopyL1ToUB",),
    "copies bursts of 32-byte blocks from L1 to the UB of one of the block's vector cores",
    Pipe.MTE1,
    ("dst", "src"),
    (*_BURSTS, Field("sub_block", 1)),
    partial(_plan_bursts, paths={(Space.L1, Space.UB): Pipe.MTE1}),
    unchanged(WHOLE_BYTES, archs_with(Feature.DIRECT_CUBE_VECTOR_PATHS)),
)

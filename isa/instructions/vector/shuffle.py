"""Rearrangements that A2 lacks: the 950's instructions with two results, and the 310P's block padding."""

from collections.abc import Callable

import numpy as np

from ascemu.isa import native
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import EVERY_TYPE, MASK_SETUPS, WORDS_ON_310P, on, ub_dtypes
from ascemu.isa.instructions.vector.geometry import (
    Walk,
    first_lanes,
    is_on,
    repeats_in,
    require_distinct_blocks,
    sweep_at,
    sweep_table,
)
from ascemu.isa.instructions.vector.lanewise import lanewise, walks_of
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe
from ascemu.isa.native import i32, i64, memmove, memset, u32
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, Plan, Stream, VectorWork
from ascemu.isa.record import DONE, POINTER, READ, SCRATCH, WRITE

_INTERLEAVE, _DEINTERLEAVE, _SIGNED_PRODUCT, _UNSIGNED_PRODUCT, _GARBAGE_PRODUCT = range(5)


_two_results_at = native.struct(native.words("action", "size", "count", "first_count"))


@native.entry
def _two_results(params: int, frame: int) -> int:
    """The sources are first joined in the scratch, so a result may be written over one."""
    header, words = _two_results_at(params, 0), i64(frame)
    action, size, count, first_count = header.action, header.size, header.count, header.first_count
    joined = words[SCRATCH]
    memmove(joined, words[POINTER + 2], first_count * size)
    memmove(joined + first_count * size, words[POINTER + 3], (2 * count - first_count) * size)
    for index in range(2 * count):
        half, within, pair, odd = index // count, index % count, index >> 1, index & 1
        if action == _INTERLEAVE:
            memmove(words[POINTER + half] + within * size, joined + (odd * count + pair) * size, size)
        elif action == _DEINTERLEAVE:
            memmove(words[POINTER + odd] + pair * size, joined + index * size, size)
        else:
            a, b = np.int64(i32(joined)[within]), np.int64(i32(joined)[count + within])
            product = a * b if action == _SIGNED_PRODUCT else (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF)
            if action == _GARBAGE_PRODUCT:
                product = np.int64(-1 if a or b else 0)
            u32(words[POINTER + half])[within] = product >> (32 * half)
    return DONE


def _plan_two_results(form: Form, cost_class: str, action: int, shadow_action: int) -> Plan:
    dtype, *others = ub_dtypes(form)
    name, count, size, sources = form.instruction.name, form["count"], dtype.sizeof(), len(others) - 1
    if any(other is not dtype for other in others):
        raise Fault("dtype", f"{name}: all its tensors must have one dtype")
    if count % 2 and action in (_INTERLEAVE, _DEINTERLEAVE):
        raise Fault("field-range", f"{name}: count is {count}, but must be even")
    results = count * sources // 2
    accesses = [Access(each, WRITE, 0, results * size) for each in (0, 1)]
    accesses += [Access(2 + each, READ, 0, count * size) for each in range(sources)]
    streams = tuple(Stream(access.operand, access.mode == WRITE) for access in accesses)
    work = VectorWork(cost_class, dtype.bits, 2 * -(-results * size // REPEAT_BYTES), streams)
    values, shadow = (Call(_two_results, (each, size, results, count)) for each in (action, shadow_action))
    is_product = action not in (_INTERLEAVE, _DEINTERLEAVE)
    rule = overlap.for_two_results(form, [access.length for access in accesses], in_place=is_product)
    return Plan(form, Pipe.V, work, tuple(accesses), (BLOCK_BYTES,) * len(accesses), values, shadow, rule)


def _plan_product(form: Form) -> Plan:
    action = _SIGNED_PRODUCT if form.operands[0].dtype.kind == "i" else _UNSIGNED_PRODUCT
    return _plan_two_results(form, "mul", action, _GARBAGE_PRODUCT)


def _two_result_row(mnemonic: str, api: str, summary: str, dtypes: str, plan: Callable[[Form], Plan]) -> Instruction:
    operands, support = ("dst0", "dst1", "src0", "src1"), fields.signatures(on(v3510=dtypes), 1)
    return Instruction(mnemonic, (api,), summary, Pipe.V, operands, fields.MASKED[:1], plan, support, typed=(0,))


_PADDING = native.words("size", "mode", "right", "dst_across", "dst_along", "src_across", "src_along", "sweeps")
_padding_at = native.struct(_PADDING)
_SWEEPS_AT = _PADDING.itemsize


_EDGE, _SYMMETRIC = 0, 1  # the third mode reflects about the edge element


@native.inline
def _padding_source(mode: int, right: int, lane: int, last: int) -> int:
    """The lane of a block that pads this one. It may lie outside the block, and then gives 0."""
    if mode == _EDGE:
        return last if right else 0
    if mode == _SYMMETRIC:
        return last - lane
    return last - lane - 1 if right else last - lane + 1


@native.entry
def _pad(params: int, frame: int) -> int:
    header, words = _padding_at(params, 0), i64(frame)
    size, staged, block_lanes = header.size, words[SCRATCH], BLOCK_BYTES // header.size
    for number in range(header.sweeps):
        sweep = sweep_at(params + _SWEEPS_AT, number)
        for repeat in range(sweep.first, sweep.first + sweep.repeats):
            for block in range(REPEAT_BYTES // BLOCK_BYTES):
                src = words[POINTER + 1] + repeat * header.src_along + block * header.src_across
                dst = words[POINTER] + repeat * header.dst_along + block * header.dst_across
                is_staged = False
                for lane in range(block_lanes):
                    if not is_on(sweep.low, sweep.high, block * block_lanes + lane):
                        continue
                    if not is_staged:  # dst may be the same block
                        memmove(staged, src, BLOCK_BYTES)
                        is_staged = True
                    source = _padding_source(header.mode, header.right, lane, block_lanes - 1)
                    if 0 <= source < block_lanes:
                        memmove(dst + lane * size, staged + source * size, size)
                    else:
                        memset(dst + lane * size, 0, size)
    return DONE


def _whole_blocks(walk: Walk) -> Walk:
    lanes = walk.layout.block_lanes
    blocks = [first_lanes(lanes) << lanes * block for block in range(8)]
    return walk._replace(
        sweeps=tuple(s._replace(mask=sum(each for each in blocks if each & s.mask)) for s in walk.sweeps)
    )


def _plan_padding(form: Form) -> Plan:
    dtypes = ub_dtypes(form)
    dst, src = walks_of(form, dtypes)
    require_distinct_blocks(form, dst)
    streams = (dst.stream(writes=True), src.stream())
    work = VectorWork("copy", dtypes[0].bits, repeats_in(dst.sweeps), streams, MASK_SETUPS[form["masking"]])
    steps = [step for walk in (dst, src) for step in (walk.layout.block_step, walk.layout.repeat_step)]
    call = Call(_pad, (dtypes[0].sizeof(), form["pad_mode"], form["pad_side"], *steps, *sweep_table(dst.sweeps)))
    src = _whole_blocks(src)
    accesses, rule = (*src.accesses(READ), *dst.accesses(WRITE)), overlap.in_order(form, _whole_blocks(dst), (src,))
    return Plan(form, Pipe.V, work, accesses, (BLOCK_BYTES,) * 2, call, call, rule)


VINTLV = _two_result_row(
    "vintlv",
    "Interleave",
    "src0 and src1 in turn, filling dst0 and then dst1",
    EVERY_TYPE,
    lambda form: _plan_two_results(form, "copy", _INTERLEAVE, _INTERLEAVE),
)
VDINTLV = _two_result_row(
    "vdintlv",
    "DeInterleave",
    "the even elements of src0 and then src1 in dst0, and the odd ones in dst1",
    EVERY_TYPE,
    lambda form: _plan_two_results(form, "copy", _DEINTERLEAVE, _DEINTERLEAVE),
)
VMULL = _two_result_row(
    "vmull", "Mull", "src0 × src1: the low word in dst0, the high in dst1", "int32 uint32", _plan_product
)
VPADDING = lanewise(
    "vpadding",
    "VectorPadding",
    "the block that would pad each block on one side: its edge element, its mirror, or its mirror past the edge",
    on(v2002=WORDS_ON_310P),
    _plan_padding,
    extra=(Field("pad_mode", 2), Field("pad_side", 1)),
)

"""Instructions that fill or copy UB without computing."""

import numpy as np

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import (
    EVERY_TYPE,
    U8,
    U12,
    U16,
    WORDS,
    WORDS_ON_310P,
    Masking,
    on,
    stride_fields,
    ub_dtypes,
)
from ascemu.isa.instructions.vector.geometry import Layout, Walk, first_lanes, repeated, require_distinct_blocks
from ascemu.isa.instructions.vector.lanewise import Operation, plan_lanes, planner
from ascemu.isa.machine import BLOCK_BYTES, Pipe
from ascemu.isa.native import i64, u16, u32, u64
from ascemu.isa.plan import Access, Call, Form, Immediate, Instruction, Plan, Stream, VectorWork
from ascemu.isa.record import DONE, POINTER, READ, WRITE

_DUPLICATE = Operation("duplicate", lambda _, scalar: scalar, scalar=True, bitwise=True, operations=0)
COPY = Operation("copy", lambda a: a, bitwise=True, operations=0)


def _plan_copy(form: Form) -> Plan:
    if form["masking"] == Masking.COUNT_FORM:
        form.spec.require(Feature.COPY_COUNT_FORM, "Copy's count form", "Pass a mask, or use DataCopy")
    if form["masking"] not in (Masking.COUNTER, Masking.COUNTER_KEPT):
        return plan_lanes(form, COPY)
    # In counter mode Copy alone takes the count as one repeat's, and goes on past eight blocks.
    if form["count"] > fields.MOST_LANES:
        raise Fault("out-of-bounds", f"Copy: a repeat of {form['count']} elements is longer than UB")
    sweeps = repeated(form["repeat_times"], first_lanes(form["count"]))
    bits = ub_dtypes(form)[0].bits
    walks = [Walk(index, Layout.of(form, name, bits, 0), sweeps) for index, name in enumerate(("dst", "src"))]
    return plan_lanes(form, COPY, walks)


_broadcast_at = native.struct(native.words("repeats", "size", "block_step", "repeat_step"))


@native.entry
def _broadcast(params: int, frame: int) -> int:
    header = _broadcast_at(params, 0)
    repeats, size, block_step, repeat_step = header.repeats, header.size, header.block_step, header.repeat_step
    dst, src = i64(frame)[POINTER], i64(frame)[POINTER + 1]
    for index in range(8 * repeats):
        if size == 2:
            word = np.int64(u16(src)[index]) * 0x0001000100010001
        elif size == 4:
            word = np.int64(u32(src)[index]) * 0x0000000100000001
        else:
            word = np.int64(u64(src)[index])
        block = i64(dst + (index >> 3) * repeat_step + (index & 7) * block_step)
        block[0] = block[1] = block[2] = block[3] = word
    return DONE


def _plan_brcb(form: Form) -> Plan:
    dtype, repeats = ub_dtypes(form)[0], form["repeat_times"]
    layout = Layout.strided(dtype.bits, form["dst_blk_stride"], form["dst_rep_stride"])
    dst = Walk(0, layout, repeated(repeats, first_lanes(8 * layout.block_lanes)))
    require_distinct_blocks(form, dst)
    size = dtype.sizeof()
    work = VectorWork("brcb", dtype.bits, repeats, (dst.stream(writes=True), Stream(1, False, 1, 1, 1)), mask_setups=1)
    accesses = (Access(1, READ, 0, 8 * repeats * size), *dst.accesses(WRITE)) if repeats else ()
    call = Call(_broadcast, (repeats, size, layout.block_step, layout.repeat_step))
    return Plan(form, Pipe.V, work, accesses, (BLOCK_BYTES,) * 2, call, call, overlap.disjoint(form, accesses))


VECTOR_DUP = Instruction(
    "vector_dup",
    ("Duplicate",),
    "the scalar, in every active lane",
    Pipe.V,
    ("dst",),
    (*fields.MASKED, *stride_fields(("dst",), U16, U8)),
    planner(_DUPLICATE),
    fields.signatures(on(WORDS, WORDS, EVERY_TYPE), 1),
    immediate=Immediate("scalar", 0),
)
VCOPY = Instruction(
    "vcopy",
    ("Copy",),
    "src, unchanged; in counter mode the count is that of each repeat",
    Pipe.V,
    ("dst", "src"),
    (*fields.MASKED, *stride_fields(("dst", "src"), U16, U12)),
    _plan_copy,
    fields.signatures(on(v2201=WORDS, v3510=EVERY_TYPE), 2),
)
VBRCB = Instruction(
    "vbrcb",
    ("Brcb",),
    "fills each of a repeat's eight blocks with the next element of src",
    Pipe.V,
    ("dst", "src"),
    (fields.REPEATS, *stride_fields(("dst",), U16, U16)),
    _plan_brcb,
    fields.signatures(on(WORDS_ON_310P, WORDS, f"{WORDS} int64 uint64"), 2),
)

"""Instructions that pick elements by offsets or by a pattern of bits."""

import numpy as np

from ascemu.isa import native
from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import (
    EVERY_TYPE,
    MASK_SETUPS,
    U8,
    U16,
    WORDS,
    WORDS_ON_310P,
    Masking,
    on,
    ub_dtypes,
)
from ascemu.isa.instructions.vector.geometry import (
    Layout,
    Sweeps,
    Walk,
    counted,
    first_lanes,
    is_on,
    repeated,
    repeats_in,
    sweep_at,
    sweep_table,
    sweeps_of,
)
from ascemu.isa.instructions.vector.registers import KEPT_COUNT
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe
from ascemu.isa.native import i64, memmove, memset, u8, u32
from ascemu.isa.plan import Access, Call, Field, Form, Immediate, Instruction, Plan, Stream, VectorWork
from ascemu.isa.record import (
    BROKEN,
    DATA,
    DONE,
    MISALIGNED,
    OUT_OF_BOUNDS,
    POINTER,
    READ,
    REGISTERS,
    ROOM,
    SCALAR,
    SCRATCH,
    TOUCHED_COUNT,
    WRITE,
    touch,
)

_OFFSETS = 2  # the operand that holds the offsets or the pattern
_OFFSET_BYTES = 4
_SPARSE = 16  # elements spanned for each one touched
_SHORT_REACH = 1 << 16  # elements

_PRECONDITIONS = (
    "has two lanes sent to its byte {offset}, and either may win; make the offsets distinct",
    f"is addressed at byte {{offset}}, but offsets of 8-bit and 16-bit elements reach only {_SHORT_REACH} elements "
    "on this chip; raise the base instead",
)
_REPEATED_OFFSET, _OFFSET_TOO_FAR = BROKEN, BROKEN + 1


@native.inline
def _move(target: int, source: int, size: int) -> None:
    if size == 2:  # a constant size compiles to one move
        memmove(target, source, 2)
    elif size == 4:
        memmove(target, source, 4)
    else:
        memmove(target, source, size)


_BY_OFFSETS = native.words("size", "lanes", "lane_step", "repeat_step", "scatters", "reach", "shadow", "sweeps")
_by_offsets_at = native.struct(_BY_OFFSETS)
_SWEEPS_AT = _BY_OFFSETS.itemsize


@native.function
def _declare(frame: int, operand: int, mode: int, offsets: int, count: int, size: int) -> int:
    """Touch the elements at some offsets. Dense ones go in order of address, where they join into a few long runs."""
    given, words = i64(offsets), i64(frame)
    low, high = given[0], given[0]
    for index in range(count):
        offset = given[index]
        low, high = min(low, offset), max(high, offset)
        if offset & (size - 1) or offset + size > words[ROOM + operand]:
            return MISALIGNED if touch(frame, operand, mode, offset, size) else OUT_OF_BOUNDS
    span = (high - low) // size + 1
    if span > _SPARSE * count:
        for index in range(count):
            touch(frame, operand, mode, given[index], size)
        return DONE
    marks = offsets + 8 * count
    memset(marks, 0, span)
    for index in range(count):
        u8(marks)[np.uint32(given[index] - low) // np.uint32(size)] = 1
    start = 0
    for index in range(span + 1):
        if index == span or not u8(marks)[index]:
            if index > start:
                touch(frame, operand, mode, low + start * size, (index - start) * size)
            start = index + 1
    return DONE


@native.function
def _require_distinct(frame: int, offsets: int, count: int, size: int) -> int:
    """For a scatter, whose offsets are known to lie within dst."""
    given, marks = i64(offsets), u8(offsets + 8 * count)
    for index in range(count):
        marks[given[index]] = 0
    for index in range(count):
        if marks[given[index]]:
            i64(frame)[TOUCHED_COUNT] = 0
            touch(frame, 0, WRITE, given[index], size)
            return _REPEATED_OFFSET
        marks[given[index]] = 1
    return DONE


@native.entry
def _by_offsets(params: int, frame: int) -> int:
    """One operand is walked in order, and the other is addressed by the offsets, which are all read first."""
    header, words = _by_offsets_at(params, 0), i64(frame)
    size, walked, addressed = header.size, header.scatters, 1 - header.scatters
    offsets = i64(words[SCRATCH])
    for moving in range(2):
        count = 0
        for number in range(header.sweeps):
            sweep = sweep_at(params + _SWEEPS_AT, number)
            for repeat in range(sweep.first, sweep.first + sweep.repeats):
                for lane in range(header.lanes):
                    if not is_on(sweep.low, sweep.high, lane):
                        continue
                    index = repeat * header.lanes + lane
                    if not moving:
                        offset = np.int64(u32(words[DATA + _OFFSETS])[index])
                        offsets[count] = offset + words[SCALAR]
                        if offset >= header.reach and not header.shadow:
                            touch(frame, addressed, READ, offsets[count], size)
                            return _OFFSET_TOO_FAR
                    # By the time of a shadow call the results may have overwritten the offsets.
                    elif offsets[count] + size <= words[ROOM + addressed]:
                        here = words[POINTER + walked] + repeat * header.repeat_step + lane * header.lane_step
                        there = words[POINTER + addressed] + offsets[count]
                        target, source = (there, here) if header.scatters else (here, there)
                        if header.shadow and u32(words[POINTER + _OFFSETS])[index]:
                            memset(target, 0xFF, size)
                        else:
                            _move(target, source, size)
                    count += 1
        if count and not moving and not header.shadow:
            verdict = _declare(frame, addressed, WRITE if header.scatters else READ, words[SCRATCH], count, size)
            if verdict == DONE and header.scatters:
                verdict = _require_distinct(frame, words[SCRATCH], count, size)
            if verdict != DONE:
                return verdict
    return DONE


def _plan_by_offsets(form: Form, cost_class: str, walk: Walk, lanes: int, mask_setups: int) -> Plan:
    dtypes, scatters, layout = ub_dtypes(form), walk.operand == 1, walk.layout
    if dtypes[_OFFSETS].bits != 32 or dtypes[_OFFSETS].kind == "f":
        name = form.instruction.operands[_OFFSETS]
        raise Fault(
            "dtype", f"{form.instruction.name}: {name} holds byte offsets as uint32, not {dtypes[_OFFSETS].name}"
        )
    offsets = Walk(_OFFSETS, Layout.packed(32, lanes * _OFFSET_BYTES), walk.sweeps)
    streams = (walk.stream(writes=not scatters), offsets.stream())
    work = VectorWork(cost_class, dtypes[0].bits, repeats_in(walk.sweeps), streams, mask_setups)
    accesses = (*offsets.accesses(READ), *walk.accesses(READ if scatters else WRITE))
    size = layout.bits // 8
    is_short = size <= 2 and form.spec.has(Feature.SHORT_GATHER_OFFSETS)
    header = (
        size,
        lanes,
        layout.offset_of(1),
        layout.repeat_step,
        scatters,
        _SHORT_REACH * size if is_short else 1 << 32,
    )
    values, shadow = (Call(_by_offsets, (*header, flag, *sweep_table(walk.sweeps))) for flag in (0, 1))
    rule = None if scatters else overlap.for_gather(form, walk, offsets)
    return Plan(form, Pipe.V, work, accesses, (BLOCK_BYTES,) * 3, values, shadow, rule, preconditions=_PRECONDITIONS)


def _plan_elements(form: Form, cost_class: str, walked: int) -> Plan:
    dtype = form.operands[0].dtype
    lanes = min(REPEAT_BYTES // dtype.sizeof(), 128)
    step = lanes * dtype.sizeof() if form["masking"] == Masking.COUNT_FORM else form["rep_stride"] * BLOCK_BYTES
    walk = Walk(walked, Layout.packed(dtype.bits, step), sweeps_of(form, lanes))
    return _plan_by_offsets(form, cost_class, walk, lanes, MASK_SETUPS[form["masking"]])


def _plan_blocks(form: Form) -> Plan:
    layout = Layout.strided(8 * BLOCK_BYTES, form["dst_blk_stride"] or 1, form["dst_rep_stride"])
    return _plan_by_offsets(form, "gatherb", Walk(0, layout, repeated(form["repeat_times"], first_lanes(8))), 8, 1)


# The built-in patterns, for eight lanes. Pattern 0 stands for a tensor of bits.
_PATTERNS = (0, 0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF)

_BY_PATTERN = native.words("size", "block_step", "repeat_step", "pattern", "pattern_step", "shadow", "sweeps")
_by_pattern_at = native.struct(_BY_PATTERN)
_PATTERN_SWEEPS_AT = _BY_PATTERN.itemsize


@native.entry
def _by_pattern(params: int, frame: int) -> int:
    """Each sweep's lanes are the first so many, and may be more than a repeat of other instructions has."""
    header, words = _by_pattern_at(params, 0), i64(frame)
    size, kept, is_garbage = header.size, 0, False
    for number in range(header.sweeps):
        sweep = sweep_at(params + _PATTERN_SWEEPS_AT, number)
        for repeat in range(sweep.first, sweep.first + sweep.repeats):
            for lane in range(sweep.lanes):
                bits, at = header.pattern, repeat * header.pattern_step + (lane >> 3)
                if header.pattern == 0:
                    bits = np.int64(u8(words[DATA + _OFFSETS])[at])
                    if header.shadow and u8(words[POINTER + _OFFSETS])[at] >> (lane & 7) & 1:
                        is_garbage = True  # where every later element lands depends on this bit
                if not bits >> (lane & 7) & 1:
                    continue
                if header.shadow and (kept + 1) * size > words[ROOM]:
                    return DONE
                if header.pattern == 0 and not header.shadow and not touch(frame, 0, WRITE, kept * size, size):
                    return OUT_OF_BOUNDS
                within = lane * size // BLOCK_BYTES * header.block_step + lane * size % BLOCK_BYTES
                _move(words[POINTER] + kept * size, words[POINTER + 1] + repeat * header.repeat_step + within, size)
                if is_garbage:
                    memset(words[POINTER] + kept * size, 0xFF, size)
                kept += 1
    if not header.shadow:
        i64(words[REGISTERS] + KEPT_COUNT)[0] = kept
    return DONE


def pattern_sweeps(spec: ArchSpec, dtype: DType, counter: bool, mask: int, repeats: int) -> Sweeps:
    """In counter mode the mask counts the elements of each repeat, or on the 310P those of all repeats."""
    lanes = REPEAT_BYTES // dtype.sizeof()
    if counter and (mask > fields.MOST_LANES or mask * repeats > U16 * REPEAT_BYTES):
        raise Fault("out-of-bounds", f"GatherMask: {repeats} repeats of {mask} elements are more than UB holds")
    if counter and spec.has(Feature.GATHER_MASK_COUNTS_ALL_REPEATS):
        return counted(mask, lanes)
    return repeated(repeats, first_lanes(mask if counter else lanes))


def kept_by(pattern: int, sweeps: Sweeps) -> int:
    """How many elements a built-in pattern keeps."""
    total = 0
    for _, repeats, mask in sweeps:
        bits = int.from_bytes(bytes([_PATTERNS[pattern]]) * -(-mask.bit_length() // 8), "little")
        total += repeats * (mask & bits).bit_count()
    return total


def _plan_pattern(form: Form) -> Plan:
    dtype, _, *bits = ub_dtypes(form)
    pattern, size = form["src1_pattern"], dtype.sizeof()
    highest = form.spec.gather_patterns
    if bool(bits) == bool(pattern) or pattern > highest:
        raise Fault(
            "field-range", f"GatherMask: src1_pattern is {pattern}, but the patterns are 1..{highest} or a tensor"
        )
    if bits and (bits[0].bits != dtype.bits or bits[0].kind == "f"):
        raise Fault(
            "dtype", f"GatherMask: the pattern for {dtype.name} is a uint{dtype.bits} tensor, not {bits[0].name}"
        )
    if form["reduce_mode"] and not form["mask"]:
        raise Fault(
            "field-range", "GatherMask: with reduce_mode the mask is a count, of at least 1; skip the call at 0"
        )
    sweeps = pattern_sweeps(form.spec, dtype, form["reduce_mode"], form["mask"], form["repeat_times"])
    src = Walk(1, Layout.strided(dtype.bits, form["src0_block_stride"], form["src0_repeat_stride"]), sweeps)
    pattern_step = form["src1_repeat_stride"] * BLOCK_BYTES
    if bits:
        others = Walk(_OFFSETS, Layout.packed(1, pattern_step), sweeps).accesses(READ)
    else:
        others = (Access(0, WRITE, 0, kept_by(pattern, sweeps) * size),)
    repeats = sum(sweep.repeats * -(-sweep.mask.bit_length() * size // REPEAT_BYTES) for sweep in sweeps)
    work = VectorWork("gather_mask", dtype.bits, repeats, (Stream(0, True), src.stream()), mask_setups=3)
    header = (size, src.layout.block_step, src.layout.repeat_step, _PATTERNS[pattern], pattern_step)
    values, shadow = (Call(_by_pattern, (*header, flag, *sweep_table(sweeps))) for flag in (0, 1))
    accesses, alignment = (*src.accesses(READ), *others), (BLOCK_BYTES,) * len(form.operands)
    return Plan(form, Pipe.V, work, accesses, alignment, values, shadow, overlap.for_packing(form, src))


VGATHER = Instruction(
    "vgather",
    ("Gather",),
    "the element of src at each lane's byte offset",
    Pipe.V,
    ("dst", "src", "src_offset"),
    (*fields.MASKED, Field("rep_stride", U16)),
    lambda form: _plan_elements(form, "gather", 0),
    fields.signatures(on(WORDS_ON_310P, WORDS, EVERY_TYPE), 2),
    typed=(0, 1),
    immediate=Immediate("src_base", high=(1 << 32) - 1),
)
VSCATTER = Instruction(
    "vscatter",
    ("Scatter",),
    "writes each lane of src at its byte offset in dst",
    Pipe.V,
    ("dst", "src", "dst_offset"),
    (*fields.MASKED, Field("rep_stride", U8)),
    lambda form: _plan_elements(form, "scatter", 1),
    fields.signatures(on(v2002="uint16 half uint32 float", v3510=EVERY_TYPE), 2),
    typed=(0, 1),
    immediate=Immediate("dst_base", high=(1 << 32) - 1),
)
VGATHERB = Instruction(
    "vgatherb",
    ("Gatherb",),
    "the 32-byte block of src at each byte offset, eight a repeat",
    Pipe.V,
    ("dst", "src0", "offset"),
    (fields.REPEATS, Field("dst_blk_stride", U8), Field("dst_rep_stride", U16)),
    _plan_blocks,
    fields.signatures(on(v2201="uint16 uint32", v3510=EVERY_TYPE), 2),
    typed=(0, 1),
)
VREDUCE = Instruction(
    "vreducev2",
    ("GatherMask",),
    "the elements of src0 whose pattern bit is 1, packed together",
    Pipe.V,
    ("dst", "src0", "src1_pattern"),
    (
        Field("src1_pattern", len(_PATTERNS) - 1),
        Field("reduce_mode", 1),
        Field("mask", (1 << 32) - 1),
        Field("src0_block_stride", U8),
        Field("repeat_times", U16),
        Field("src0_repeat_stride", U16),
        Field("src1_repeat_stride", U8),
    ),
    _plan_pattern,
    fields.signatures(on(WORDS_ON_310P, WORDS, f"{WORDS} int8 uint8"), 2),
    typed=(0, 1),
)

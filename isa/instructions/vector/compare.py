"""Comparisons into packed bits, and selection by them."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache

import numpy as np

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, int1, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import EVERY_TYPE, FLOATS, MASK_SETUPS, Masking, everywhere, on, ub_dtypes
from ascemu.isa.instructions.vector.geometry import (
    Layout,
    Sweeps,
    Walk,
    first_lanes,
    is_on,
    repeated,
    repeats_in,
    require_distinct_blocks,
    sweeps_of,
)
from ascemu.isa.instructions.vector.lanewise import Operation, plan_lanes, raw_pass
from ascemu.isa.instructions.vector.numerics import Formula, Lane
from ascemu.isa.instructions.vector.registers import COMPARE_MASK, COMPARE_MASK_BYTES
from ascemu.isa.instructions.vector.stages import FREE_SCRATCH_AT, driven, reader
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe
from ascemu.isa.native import Entry, call, i64, memmove, u8
from ascemu.isa.plan import Access, Call, Field, Form, Immediate, Instruction, Plan, RegisterUse, Stream, VectorWork
from ascemu.isa.record import (
    DATA,
    DONE,
    FRAME_WORDS,
    POINTER,
    READ,
    REGISTER_SHADOW,
    REGISTERS,
    SCALAR,
    SCRATCH,
    SCRATCH_BYTES,
    WRITE,
)


class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


class SelMode(IntEnum):
    VSEL_CMPMASK_SPR = 0  # every repeat uses the same bits
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


_LESS, _EQUAL, _GREATER = 1, 2, 4
# The outcomes that make each mode true. A NaN has none of them, so even NE is false for it.
_OUTCOMES = (_LESS, _GREATER, _EQUAL, _LESS | _EQUAL, _GREATER | _EQUAL, _LESS | _GREATER)
_CMP_MODE = Field.of("cmp_mode", CMPMODE)
_COMPARABLE = on(FLOATS, f"{FLOATS} int32", EVERY_TYPE)


@native.inline
def _holds(a: Lane, b: Lane, outcomes: int) -> Lane:
    return (
        (a < b) & (outcomes & _LESS != 0) | (a == b) & (outcomes & _EQUAL != 0) | (a > b) & (outcomes & _GREATER != 0)
    )


@cache
def _comparison(outcomes: int) -> Formula:
    return lambda a, b: _holds(a, b, outcomes)


def _source_walks(form: Form, dtype: DType, operands: Sequence[int], sweeps: Sweeps) -> list[Walk]:
    names, lanes = form.instruction.operands, REPEAT_BYTES // dtype.sizeof()
    return [Walk(index, Layout.of(form, names[index], dtype.bits, lanes), sweeps) for index in operands]


def _require_integers(form: Form, operand: int) -> None:
    dtype = form.operands[operand].dtype
    if dtype.kind == "f":
        name = form.instruction.operands[operand]
        raise Fault(
            "dtype", f"{form.instruction.name}: {name} holds packed bits, so it must be uint8, not {dtype.name}"
        )


def _plan_compare(form: Form) -> Plan:
    _, dtype, *others = ub_dtypes(form)
    _require_integers(form, 0)
    mode, lanes = CMPMODE(form["cmp_mode"]), REPEAT_BYTES // dtype.sizeof()
    if dtype is int32 and mode != CMPMODE.EQ and not form.spec.has(Feature.INT32_ORDERING):
        raise Fault(
            "dtype",
            f"{form.instruction.name} has only EQ for int32 on {form.arch.chips}, not {mode.name}; cast to float",
        )
    whole = form["count"] // lanes if form["masking"] == Masking.COUNT_FORM else form["repeat_times"]
    sweeps = repeated(whole, first_lanes(lanes))
    masked = form.spec.has(Feature.MASKED_COMPARE) and form["masking"] != Masking.COUNT_FORM
    if masked and sweeps_of(form, lanes) != sweeps:
        raise Fault(
            "not-modelled",
            f"{form.instruction.name}: a partial mask is not modelled on {form.arch.chips}; compare whole repeats",
        )
    walks = [
        Walk(0, Layout.packed(1, lanes // 8), sweeps),
        *_source_walks(form, dtype, range(1, 2 + len(others)), sweeps),
    ]
    operation = Operation("compare", _comparison(_OUTCOMES[mode]), scalar=not others, wraps=True, uses_mask=False)
    plan = plan_lanes(form, operation, walks, (int1, dtype, *others))
    if form["masking"] == Masking.COUNT_FORM and form["count"] % lanes:
        message = (
            f"{form.instruction.name} compares whole repeats of {lanes} elements, so of {form['count']} it drops the "
            f"last {form['count'] % lanes}; round the count up, and pad the sources"
        )
        return replace(plan, warning=("truncated-copy", message))
    return plan


_to_register_at = native.struct(native.words("low", "high", "src0_step", "src1_step", "outcomes", "size"))


@cache
def _compare_to_register(dtype: DType) -> Entry:
    read, block_lanes = reader(dtype), BLOCK_BYTES // dtype.sizeof()

    @native.entry
    def compare(params: int, frame: int) -> int:
        """Masked-off bits are assumed to be 0."""
        header, words = _to_register_at(params, 0), i64(frame)
        result = i64(words[REGISTERS] + COMPARE_MASK)
        result[0] = result[1] = 0
        for lane in range(8 * block_lanes):
            if is_on(header.low, header.high, lane):
                block, within = lane // block_lanes, lane % block_lanes
                a = read(words[POINTER] + block * header.src0_step, within)
                b = read(words[POINTER + 1] + block * header.src1_step, within)
                result[lane >> 6] |= np.int64(_holds(a, b, header.outcomes)) << (lane & 63)
        return DONE

    return compare


@native.entry
def _compare_shadow(params: int, frame: int) -> int:
    """A result bit is garbage if either lane is."""
    header, words = _to_register_at(params, 0), i64(frame)
    result, size = i64(words[REGISTER_SHADOW] + COMPARE_MASK), header.size
    result[0] = result[1] = 0
    for byte in range(REPEAT_BYTES):
        lane, block, within = byte // size, byte // BLOCK_BYTES, byte % BLOCK_BYTES
        if is_on(header.low, header.high, lane):
            garbage = u8(words[POINTER] + block * header.src0_step)[within]
            garbage |= u8(words[POINTER + 1] + block * header.src1_step)[within]
            result[lane >> 6] |= np.int64(garbage != 0) << (lane & 63)
    return DONE


def _plan_to_register(form: Form) -> Plan:
    dtype = ub_dtypes(form)[0]
    sweeps = tuple(sweep._replace(repeats=1) for sweep in sweeps_of(form, REPEAT_BYTES // dtype.sizeof())[:1])
    walks = _source_walks(form, dtype, (0, 1), sweeps)
    streams = tuple(walk.stream() for walk in walks)
    work = VectorWork("compare", dtype.bits, len(sweeps), streams, MASK_SETUPS[form["masking"]])
    accesses = tuple(access for walk in walks for access in walk.accesses(READ))
    mask, steps = sweeps[0].mask if sweeps else 0, (walk.layout.block_step for walk in walks)
    if not sweeps:
        return Plan(form, Pipe.V, work, accesses, (BLOCK_BYTES,) * 2)
    header = (mask & fields.U64, mask >> 64, *steps, _OUTCOMES[form["cmp_mode"]], dtype.sizeof())
    values, shadow = Call(_compare_to_register(dtype), header), Call(_compare_shadow, header)
    register = RegisterUse(WRITE, COMPARE_MASK, COMPARE_MASK_BYTES)
    return Plan(form, Pipe.V, work, accesses, (BLOCK_BYTES,) * 2, values, shadow, register=register)


_FROM_TENSOR, _TO_TENSOR, _FROM_SCALAR = range(3)
# `registers` is the word of the frame that points to the registers, or to their shadow.
_move_at = native.struct(native.words("direction", "registers"))


@native.entry
def _move_register(params: int, frame: int) -> int:
    header, words = _move_at(params, 0), i64(frame)
    register = words[header.registers] + COMPARE_MASK
    if header.direction == _FROM_SCALAR:
        i64(register)[0] = i64(register)[1] = words[SCALAR]
    elif header.direction == _FROM_TENSOR:
        memmove(register, words[POINTER], COMPARE_MASK_BYTES)
    else:
        memmove(words[POINTER], register, COMPARE_MASK_BYTES)
    return DONE


def _plan_register_move(form: Form, direction: int) -> Plan:
    count = len(ub_dtypes(form))
    access = Access(0, WRITE if direction == _TO_TENSOR else READ, 0, COMPARE_MASK_BYTES)
    cost_class = "load_mask" if direction == _FROM_TENSOR else "duplicate"
    work = VectorWork(cost_class, 16, 1, (Stream(0, direction == _TO_TENSOR, blocks=1),) * count, 1 - count)
    values, shadow = (Call(_move_register, (direction, word)) for word in (REGISTERS, REGISTER_SHADOW))
    register = RegisterUse(READ if direction == _TO_TENSOR else WRITE, COMPARE_MASK, COMPARE_MASK_BYTES)
    return Plan(form, Pipe.V, work, (access,) * count, (COMPARE_MASK_BYTES,) * count, values, shadow, register=register)


_CHOICES = 4  # the operand number under which the unpacked selection bits are passed on
_CHOICES_AT = FREE_SCRATCH_AT + 8 * FRAME_WORDS
_GARBAGE = 2
# `bits` is the operand that holds `size` bytes of selection bits, or -1 if the compare register does.
_SELECT = native.words("driver", "bits", "size", "scalar_in_register", "shadow")
_select_at, _DRIVER_PARAMS_AT = native.struct(_SELECT), _SELECT.itemsize


@native.inline
def _spread(byte: Lane) -> Lane:
    """Each bit of a byte in a byte of its own."""
    return (np.int64(byte & 0x7F) * 0x0002040810204081 & 0x0001010101010101) | np.int64(byte >> 7) << 56


def _chosen(a: Lane, b: Lane, choice: Lane) -> Lane:
    return ~(a ^ a) if choice & _GARBAGE else a if choice else b


@native.entry
def _select(params: int, frame: int) -> int:
    """Unpack the selection bits, and then run the driver whose params follow the header."""
    header, words = _select_at(params, 0), i64(frame)
    operand, size, shadow = header.bits, header.size, header.shadow
    register, choices = words[REGISTERS] + COMPARE_MASK, words[SCRATCH] + _CHOICES_AT
    bits = u8(register if operand < 0 else words[DATA + operand])
    for index in range(size):
        i64(choices)[index] = _spread(bits[index])
    register_shadow = words[REGISTER_SHADOW] + COMPARE_MASK
    garbage = u8(register_shadow if operand < 0 else words[POINTER + operand])
    for index in range(size if shadow else 0):
        i64(choices)[index] |= _spread(garbage[index]) * _GARBAGE
    inner = words[SCRATCH] + FREE_SCRATCH_AT
    memmove(inner, frame, 8 * FRAME_WORDS)
    i64(inner)[POINTER + _CHOICES] = choices
    if header.scalar_in_register:
        i64(inner)[SCALAR] = i64(register_shadow if shadow else register)[0]
    elif shadow:
        i64(inner)[SCALAR] = 0
    return call(header.driver, params + _DRIVER_PARAMS_AT, inner)


def _plan_select(form: Form, tensors: int) -> Plan:
    """`tensors` counts dst and the sources that are not scalars. The selection bits follow, unless in the register."""
    dtype = ub_dtypes(form)[0]
    lanes, has_bits = REPEAT_BYTES // dtype.sizeof(), len(form.operands) > tensors
    if has_bits:
        _require_integers(form, tensors)
    sweeps = sweeps_of(form, lanes)
    dst, *sources = _source_walks(form, dtype, range(tensors), sweeps)
    require_distinct_blocks(form, dst)
    streams = (dst.stream(writes=True), *(walk.stream() for walk in sources))
    work = VectorWork("select", dtype.bits, repeats_in(sweeps), streams, MASK_SETUPS[form["masking"]])
    alignment = (BLOCK_BYTES,) * len(form.operands)
    if not sweeps:
        return Plan(form, Pipe.V, work, (), alignment)
    advances = has_bits and (tensors == 2 or form["sel_mode"] != SelMode.VSEL_CMPMASK_SPR)
    choices = Walk(_CHOICES, Layout.packed(8, lanes * advances), sweeps)
    size = -(-choices.reach // 8)
    if 8 * size > SCRATCH_BYTES - _CHOICES_AT or (not has_bits and size > COMPARE_MASK_BYTES):
        raise Fault("out-of-bounds", f"Select: {8 * size} selection bits are more than one call can take")
    accesses = [*(access for walk in sources for access in walk.accesses(READ)), *dst.accesses(WRITE)]
    if has_bits:
        accesses.append(Access(tensors, READ, 0, size))
    slots = (dst, *[*sources, None][:2], choices)
    inner = driven(raw_pass(_chosen, slots, tensors == 2), slots)
    header = (inner.loop, tensors if has_bits else -1, size, form.fields.get("scalar_in_register", 0))
    values, shadow = (Call(_select, (*header, flag, *inner.params)) for flag in (0, 1))
    rule = overlap.in_order(form, dst, sources)
    in_register = dtype.sizeof() if form.fields.get("scalar_in_register") else 0 if has_bits else size
    register = RegisterUse(READ, COMPARE_MASK, in_register) if in_register else None
    return Plan(form, Pipe.V, work, tuple(accesses), alignment, values, shadow, rule, register=register)


_BINARY = (*fields.MASKED, *fields.BINARY_STRIDES)
_SELECTABLE = everywhere(FLOATS, f"{fields.INTEGERS} bfloat16")

VCMPV = Instruction(
    "vcmpv",
    ("Compare",),
    "a bit for each lane, lowest first; whole repeats only, whatever the mask; a NaN is never unequal",
    Pipe.V,
    ("dst", "src0", "src1"),
    (*_BINARY, _CMP_MODE),
    _plan_compare,
    fields.signatures(_COMPARABLE, 2),
    typed=(1, 2),
)
VCMPVS = Instruction(
    "vcmpvs",
    ("Compares", "CompareScalar"),
    "vcmpv against a scalar",
    Pipe.V,
    ("dst", "src"),
    (*fields.MASKED, *fields.UNARY_STRIDES, _CMP_MODE),
    _plan_compare,
    fields.signatures(_COMPARABLE, 1),
    typed=(1,),
    immediate=Immediate("scalar", 1),
)
VCMP = Instruction(
    "vcmp",
    ("Compare",),
    "compares one repeat's active lanes into the compare register",
    Pipe.V,
    ("src0", "src1"),
    (*_BINARY, _CMP_MODE),
    _plan_to_register,
    fields.signatures(everywhere(FLOATS), 2),
)
SET_CMPMASK = Instruction(
    "set_cmpmask",
    ("SetCmpMask",),
    "loads the 16-byte compare register from UB, or with Select's scalar",
    Pipe.V,
    ("src",),
    (),
    lambda form: _plan_register_move(form, _FROM_TENSOR if form.operands else _FROM_SCALAR),
)
GET_CMPMASK = Instruction(
    "get_cmpmask",
    ("GetCmpMask",),
    "stores the 16-byte compare register",
    Pipe.V,
    ("dst",),
    (),
    lambda form: _plan_register_move(form, _TO_TENSOR),
)
VSEL = Instruction(
    "vsel",
    ("Select",),
    "src0 where the selection bit is 1, and src1 elsewhere",
    Pipe.V,
    ("dst", "src0", "src1", "sel_mask"),
    (*_BINARY, Field.of("sel_mode", SelMode)),
    lambda form: _plan_select(form, 3),
    fields.signatures(_SELECTABLE, 3),
    typed=(0, 1, 2),
)
VSELS = Instruction(
    "vsels",
    ("Select",),
    "src0 where the selection bit is 1, and the scalar elsewhere",
    Pipe.V,
    ("dst", "src0", "sel_mask"),
    (*_BINARY, Field("scalar_in_register", 1)),
    lambda form: _plan_select(form, 2),
    fields.signatures(_SELECTABLE, 2),
    typed=(0, 1),
    immediate=Immediate("scalar", 1),
)

"""Bitwise logic and shifts."""

from collections.abc import Callable
from functools import cache

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, uint16
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.fields import (
    I32,
    INTEGERS,
    Masking,
    everywhere,
    on,
    signatures,
    ub_dtypes,
    unsigned,
)
from ascemu.isa.instructions.vector.lanewise import Operation, lanewise, plan_lanes
from ascemu.isa.instructions.vector.numerics import Formula, Lane
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import Field, Form, Instruction, Plan

_SHORTS = "int16 uint16"
_PAIRS = on(_SHORTS, f"{_SHORTS} int32 uint32", INTEGERS)
_SCALARS = on(v3510=f"{_SHORTS} int64 uint64")
_SHIFTS = on(v2201=f"{_SHORTS} int32 uint32", v3510=INTEGERS)
_SHIFT = Field("shift", I32)

_AND = Operation("logic", lambda a, b: a & b, bitwise=True)
_OR = Operation("logic", lambda a, b: a | b, bitwise=True)


def _plan_pair(form: Form, operation: Operation) -> Plan:
    dtypes = ub_dtypes(form)
    if not form.spec.has(Feature.LOGIC_ON_16_BIT_LANES) or dtypes[0].bits == 16:
        return plan_lanes(form, operation)
    if form["masking"] != Masking.COUNT_FORM:
        raise Fault(
            "dtype",
            f"{form.instruction.name} works on 16-bit lanes on {form.arch.chips}; "
            f"reinterpret the {dtypes[0].name} tensors as uint16 and double the mask",
        )
    return plan_lanes(form, operation, dtypes=[uint16] * 3)


@cache
def _left(dtype: DType) -> Formula:
    sign = -1 << dtype.bits - 1 if dtype.kind == "i" else 0
    return lambda a, shift: a & type(a)(sign) | (a << type(a)(shift) if shift < 64 else a ^ a) & ~type(a)(sign)


def _right(a: Lane, shift: Lane) -> Lane:
    if shift < 64:
        return a >> type(a)(shift)
    return ~(a ^ a) if a < 0 else a ^ a


def _right_rounded(a: Lane, shift: Lane) -> Lane:
    return (a >> shift) + (a << 1 >> shift & 1)


def _plan_shift(form: Form, formula: Formula) -> Plan:
    dtype, shift = form.operands[0].dtype, form["shift"]
    if shift > dtype.bits and not form.spec.has(Feature.SHIFT_PAST_WIDTH):
        raise Fault(
            "field-range", f"{form.instruction.name}: shift is {shift}, but {dtype.name} allows 0..{dtype.bits}"
        )
    operation = Operation("shift", formula, scalar=True, scalar_dtype=unsigned(dtype.bits), wraps=True)
    return plan_lanes(form, operation, constant=min(shift, dtype.bits))


def _plan_right(form: Form) -> Plan:
    rounds = form["round_en"] and form.operands[0].dtype.kind == "i"
    if rounds:
        form.spec.require(Feature.SHIFT_ROUNDING, "ShiftRight's round_en")
    return _plan_shift(form, _right_rounded if rounds else _right)


def _plan_by_tensor(form: Form, formula: Formula) -> Plan:
    """A negative shift is taken as a very long one."""
    dtype, _, shifts = ub_dtypes(form)
    if form["masking"] != Masking.COUNT_FORM or shifts.kind != "i" or shifts.bits != dtype.bits:
        raise Fault("dtype", f"{form.instruction.name} by a tensor takes int{dtype.bits} shifts, and a count")
    return plan_lanes(form, Operation("shift", formula, wraps=True), dtypes=(dtype, dtype, unsigned(dtype.bits)))


def _by_tensor(mnemonic: str, api: str, summary: str, plan: Callable[[Form], Plan]) -> Instruction:
    dtypes = signatures(on(v3510=INTEGERS), 2)
    return Instruction(mnemonic, (api,), summary, Pipe.V, VAND.operands, VAND.fields, plan, dtypes, typed=(0, 1))


_HALVED = "; on A2 a count of 32-bit elements covers only half as many"
VAND = lanewise("vand", "And", f"src0 & src1{_HALVED}", _PAIRS, lambda form: _plan_pair(form, _AND), sources=2)
VOR = lanewise("vor", "Or", f"src0 | src1{_HALVED}", _PAIRS, lambda form: _plan_pair(form, _OR), sources=2)
VANDS = lanewise("vands", "Ands", "src & scalar", _SCALARS, Operation("logic", _AND.formula, scalar=True, bitwise=True))
VORS = lanewise("vors", "Ors", "src | scalar", _SCALARS, Operation("logic", _OR.formula, scalar=True, bitwise=True))
VNOT = lanewise(
    "vnot",
    "Not",
    "~src",
    everywhere(_SHORTS, "int8 uint8 half int32 uint32 float int64 uint64"),
    Operation("logic", lambda a: ~a, bitwise=True),
)
VSHL = lanewise(
    "vshl",
    "ShiftLeft",
    "src << shift; a signed type keeps its sign bit",
    _SHIFTS,
    lambda form: _plan_shift(form, _left(form.operands[0].dtype)),
    extra=(_SHIFT,),
)
VSHR = lanewise(
    "vshr",
    "ShiftRight",
    "src >> shift; with round_en a signed type adds the last bit shifted out",
    _SHIFTS,
    _plan_right,
    extra=(_SHIFT, Field("round_en", 1)),
)
VSHLV = _by_tensor(
    "vshlv", "ShiftLeft", "vshl by each lane of src1", lambda form: _plan_by_tensor(form, _left(form.operands[0].dtype))
)
VSHRV = _by_tensor("vshrv", "ShiftRight", "vshr by each lane of src1", lambda form: _plan_by_tensor(form, _right))

"""Casts, and the conversions that scale by the dequantisation register."""

from functools import cache

import numpy as np

from ascemu.isa.dtypes import DType, float16, float32, int16, int32, int64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields
from ascemu.isa.instructions.vector.fields import Masking, everywhere, on, ub_dtypes
from ascemu.isa.instructions.vector.geometry import Layout, Walk, sweeps_of
from ascemu.isa.instructions.vector.lanewise import Operation, lanewise, plan_lanes, walks_of
from ascemu.isa.instructions.vector.numerics import INTEGRAL, Formula, Lane, RoundMode, relu
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Arch, Pipe
from ascemu.isa.native.halves import bits_to_float
from ascemu.isa.plan import Field, Form, Immediate, Instruction, Plan, describe

_DIRECTED = "RINT FLOOR CEIL ROUND TRUNC"
_ANY_MODE = f"NONE {_DIRECTED} ODD"
_FROM_FLOATS = "half>int16 half>int32 bfloat16>int32 float>int16 float>int32 float>int64 float>bfloat16 float>float"
_EXACT = "int8>half uint8>half half>float int32>int16"
_EXACT_SINCE_A2 = f"{_EXACT} int4>half int16>float bfloat16>float int32>int64 int64>int32"
_OPTIONAL_MODE = "half>int4 half>int8 half>uint8 int16>half int32>float"

# For each architecture, the pairs that take each set of rounding modes.
_PAIRS = {
    Arch.V2002: {
        "NONE": f"{_EXACT} int16>half half>int4 int32>float",
        "NONE FLOOR CEIL ROUND TRUNC": "half>int8 half>uint8",
        "RINT": "half>int16",
        _DIRECTED: "half>int32 float>int32 float>int64",
        "NONE ODD": "float>half",
        _ANY_MODE: "int32>half",
    },
    Arch.V2201: {
        "NONE": _EXACT_SINCE_A2,
        _DIRECTED: f"{_FROM_FLOATS} int64>float",
        f"NONE {_DIRECTED}": _OPTIONAL_MODE,
        _ANY_MODE: "float>half int32>half",
    },
    Arch.V3510: {
        "NONE": f"{_EXACT_SINCE_A2} int4>int16 int4>bfloat16 int8>int16 int8>int32 uint8>uint16 uint8>uint32 "
        "int16>int4 int16>uint8 int16>int32 int16>uint32 uint16>uint8 uint16>uint32 int32>uint8 int32>uint16 "
        "uint32>uint8 uint32>int16 uint32>uint16",
        _DIRECTED: f"{_FROM_FLOATS} int64>float half>bfloat16 bfloat16>half",
        f"NONE {_DIRECTED}": _OPTIONAL_MODE,
        _ANY_MODE: "float>half int32>half",
    },
}
_ROUND_MODE = Field.of("round_mode", RoundMode)
_DEQ_SCALE = Immediate("deq_bits")  # the register that SetDeqScale writes
_SCALING = "the product is rounded to float and then to the result; the chip's intermediate precision is assumed"


def round_modes(arch: Arch, source: DType, target: DType) -> list[RoundMode]:
    """The modes in which an architecture casts a pair."""
    for modes, pairs in _PAIRS[arch].items():
        if (target, source) in fields.signatures({arch: pairs}, 2)[arch]:
            return [RoundMode[f"CAST_{name}"] for name in modes.split()]
    return []


def _same(a: Lane) -> Lane:
    return a


def _scaled(a: Lane, scale: Lane) -> Lane:
    return np.float32(a) * scale


_DEQUANTISE = Operation("cast", _scaled, scalar=True, scalar_dtype=float16, scales=True)


@cache
def _to_integral(mode: RoundMode) -> Formula:
    integral = INTEGRAL[mode]
    return lambda a: integral(a) + np.float32(0)  # the sum turns -0 into +0, as the chip does


def _require_mode(form: Form, allowed: list[RoundMode]) -> RoundMode:
    mode = RoundMode(form["round_mode"])
    if mode not in allowed:
        pair = describe(tuple(ub_dtypes(form)))
        raise Fault(
            "dtype",
            f"{form.instruction.name} has no {pair} form in mode {mode.name} on {form.arch.chips}; "
            f"use {' or '.join(each.name for each in allowed)}",
        )
    return mode or RoundMode.CAST_RINT


def _plan_cast(form: Form) -> Plan:
    target, source = ub_dtypes(form)
    mode = _require_mode(form, round_modes(form.arch, source, target))
    walks = walks_of(form, (target, source))
    even_lanes = int("01" * 64, 2)
    if 4 in (target.bits, source.bits) and any((mask ^ mask >> 1) & even_lanes for _, _, mask in walks[0].sweeps):
        raise Fault("field-range", "Cast: two int4 lanes share a byte, so the count or mask must take lanes in pairs")
    if (source, target) == (int32, float16):
        return plan_lanes(form, _DEQUANTISE, walks)
    if source is target is float32:
        return plan_lanes(form, Operation("cast", _to_integral(mode), operations=0), walks)
    return plan_lanes(form, Operation("cast", _same, operations=0, round_mode=mode), walks)


def _quantised(a: Lane, word: Lane) -> Lane:
    """The word holds a float scale, of which 10 mantissa bits count, and a signed 9-bit offset at bit 37."""
    offset = word << 18 >> 55
    return np.float32(np.rint(np.float32(a) * bits_to_float(word & 0xFFFFE000))) + np.float32(offset)


def _plan_dequant(form: Form) -> Plan:
    target, source, *table = ub_dtypes(form)
    if source is int32:
        return plan_lanes(form, _DEQUANTISE, dtypes=(target, source))
    lanes = REPEAT_BYTES // int16.sizeof()
    sweeps = sweeps_of(form, lanes)
    block_lanes = BLOCK_BYTES // int16.sizeof()
    spread = Layout.of(form, "dst", int16.bits, lanes)  # each source block fills half a block of dst
    walks = [
        Walk(0, spread._replace(bits=target.bits, start=block_lanes * form["half_block"]), sweeps),
        Walk(1, Layout.of(form, "src", source.bits, lanes), sweeps),
    ]
    if table:
        walks.append(Walk(2, Layout(int64.bits, block_lanes, 0, 0), sweeps))
    operation = Operation("cast", _quantised, scalar=not table, scalar_dtype=int64, scales=True, operations=2)
    return plan_lanes(form, operation, walks, (target, source, *[int64] * len(table)))


def _plan_truncate(form: Form) -> Plan:
    if form["masking"] != Masking.COUNT_FORM:
        raise Fault("dtype", "Truncate has only the count form")
    return plan_lanes(form, Operation("cast", _to_integral(_require_mode(form, list(INTEGRAL))), operations=0))


VCONV = lanewise(
    "vconv",
    "Cast",
    "src in another type; float→float rounds to an integer, and int32→half multiplies by the SetDeqScale value",
    {arch: " ".join(pairs.values()) for arch, pairs in _PAIRS.items()},
    _plan_cast,
    extra=(_ROUND_MODE,),
    immediate=_DEQ_SCALE,
)
VTRUNC = lanewise(
    "vtrunc",
    "Truncate",
    "src rounded to an integer, in its own type",
    on(v3510="half bfloat16 float"),
    _plan_truncate,
    extra=(_ROUND_MODE,),
)
VCONV_DEQ = Instruction(
    "vconv_deq",
    ("CastDequant", "CastDeq"),
    "src × scale + offset, by SetDeqScale's values; 8-bit results fill one half of each block",
    Pipe.V,
    ("dst", "src", "vdeq"),
    (*fields.MASKED, *fields.UNARY_STRIDES, Field("half_block", 1)),
    _plan_dequant,
    fields.signatures(on("int16>int8 int16>uint8", *["int16>int8 int16>uint8 int32>half"] * 2), 2),
    typed=(0, 1),
    accuracy=_SCALING,
    immediate=_DEQ_SCALE,
)
VADDDEQRELU = lanewise(
    "vadddeqrelu",
    "AddDeqRelu",
    "relu((src0 + src1) × the SetDeqScale value)",
    everywhere("int32>half"),
    Operation(
        "cast",
        lambda a, scale, b: relu(np.float32(np.int32(a + b)) * scale),
        scalar=True,
        scalar_dtype=float16,
        scales=True,
        operations=3,
        passes=8,
    ),
    sources=2,
    immediate=_DEQ_SCALE,
)

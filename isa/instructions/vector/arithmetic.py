"""Arithmetic on one or two tensors, or on a tensor and a scalar."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.instructions.vector.fields import ARITHMETIC, FLOATS, everywhere, on
from ascemu.isa.instructions.vector.lanewise import Operation, lanewise, plan_lanes, planner
from ascemu.isa.instructions.vector.numerics import (
    Formula,
    Lane,
    exponential,
    is_negative,
    logarithm,
    maximum,
    minimum,
    reciprocal_estimate,
    reciprocal_root_estimate,
    relu,
    square_root,
)
from ascemu.isa.plan import Form, Plan

WITHIN_AN_ULP = "within 1 ulp of the true value; the chip's own approximation is not published, so its last bits differ"
_FLUSHED = "The 950 takes subnormal inputs and results as 0"
_TRANSCENDENTAL = f"{WITHIN_AN_ULP}. {_FLUSHED}"
_COARSE = (
    "an estimate with 8 fraction bits, up to 0.4% off, which equals the vendor's ten printed half results; that float "
    "and the 310P use the same one is assumed. On the 950 it is correctly rounded, with subnormals taken as 0"
)

_WIDE = "bfloat16 int64 uint64"
_SUMS = everywhere(ARITHMETIC, f"int8 uint8 uint16 uint32 {_WIDE}")
_SCALAR_SUMS = everywhere(ARITHMETIC, f"int8 uint8 {_WIDE}")


@native.inline
def _quotient(a: Lane, b: Lane) -> Lane:
    """Toward zero, as in C. Division by zero is assumed to give all ones."""
    if b == 0:
        return ~b
    floor = a // b
    return floor + type(a)(1) if floor < 0 and floor * b != a else floor


def _leaky(a: Lane, slope: Lane) -> Lane:
    return a * slope if is_negative(a) else a


_ADD = Operation("add", lambda a, b: a + b, accumulates=True)
_SUB = Operation("add", lambda a, b: a - b, accumulates=True)
_MUL = Operation("mul", lambda a, b: a * b, accumulates=True)
_DIV = Operation("div", lambda a, b: a / b, lambda a, b: _quotient(a, b), flushes=True)
_MAX = Operation("minmax", lambda a, b: maximum(a, b), lambda a, b: max(a, b), accumulates=True)
_MIN = Operation("minmax", lambda a, b: minimum(a, b), lambda a, b: min(a, b), accumulates=True)
_LEAKY = Operation("mul", _leaky)


def _with_scalar(operation: Operation) -> Operation:
    return replace(operation, scalar=True, accumulates=False)


VADD = lanewise("vadd", "Add", "src0 + src1", _SUMS, _ADD, sources=2)
VSUB = lanewise("vsub", "Sub", "src0 - src1", _SUMS, _SUB, sources=2)
VMUL = lanewise("vmul", "Mul", "src0 × src1", everywhere(ARITHMETIC, f"uint16 uint32 {_WIDE}"), _MUL, sources=2)
VDIV = lanewise(
    "vdiv",
    "Div",
    "src0 / src1",
    everywhere(FLOATS, "int16 uint16 int32 uint32 int64 uint64"),
    _DIV,
    sources=2,
    accuracy=f"correctly rounded; the chip may differ by 1 ulp. {_FLUSHED}",
)
VMAX = lanewise("vmax", "Max", "the larger of src0 and src1; a NaN wins", _SUMS, _MAX, sources=2)
VMIN = lanewise("vmin", "Min", "the smaller of src0 and src1; a NaN wins", _SUMS, _MIN, sources=2)
VPRELU = lanewise("vprelu", "Prelu", "src0, times src1 where it is negative", on(v3510=FLOATS), _LEAKY, sources=2)

VADDS = lanewise("vadds", "Adds", "src + scalar", _SCALAR_SUMS, _with_scalar(_ADD))
VSUBS = lanewise("vsubs", "Subs", "src - scalar", on(v3510=f"{ARITHMETIC} {_WIDE}"), _with_scalar(_SUB))
VMULS = lanewise("vmuls", "Muls", "src × scalar", everywhere(ARITHMETIC, _WIDE), _with_scalar(_MUL))
VDIVS = lanewise(
    "vdivs", "Divs", "src / scalar", on(v3510=f"{FLOATS} int64 uint64"), _with_scalar(_DIV), accuracy=VDIV.accuracy
)
VRSUBS = replace(
    VSUBS, mnemonic="vrsubs", summary="scalar - src", plan=planner(Operation("add", lambda a, b: b - a, scalar=True))
)
VRDIVS = replace(
    VDIVS,
    mnemonic="vrdivs",
    summary="scalar / src",
    plan=planner(Operation("div", lambda a, b: b / a, lambda a, b: _quotient(b, a), flushes=True, scalar=True)),
)
VMAXS = lanewise("vmaxs", "Maxs", "the larger of src and the scalar; a NaN wins", _SCALAR_SUMS, _with_scalar(_MAX))
VMINS = lanewise("vmins", "Mins", "the smaller of src and the scalar; a NaN wins", _SCALAR_SUMS, _with_scalar(_MIN))
VLRELU = lanewise(
    "vlrelu", "LeakyRelu", "src, times the scalar where it is negative", everywhere(FLOATS), _with_scalar(_LEAKY)
)

VABS = lanewise(
    "vabs", "Abs", "|src|", everywhere(FLOATS, "int8 int16 int32 int64"), Operation("simple", lambda a: abs(a))
)
VNEG = lanewise("vneg", "Neg", "-src", on(v3510=f"{ARITHMETIC} int8 int64"), Operation("simple", lambda a: -a))
VRELU = lanewise(
    "vrelu",
    "Relu",
    "the larger of src and +0; a NaN stays",
    everywhere("half int32 float", "int64"),
    Operation("simple", lambda a: relu(a)),
)
VEXP = lanewise(
    "vexp",
    "Exp",
    "e^src",
    everywhere(FLOATS),
    Operation("exp", lambda a: exponential(a), flushes=True),
    accuracy=_TRANSCENDENTAL,
)
VLN = lanewise(
    "vln",
    "Ln",
    "ln(src)",
    everywhere(FLOATS),
    Operation("ln", lambda a: logarithm(a), flushes=True),
    accuracy=_TRANSCENDENTAL,
)
VSQRT = lanewise(
    "vsqrt",
    "Sqrt",
    "√src",
    everywhere(FLOATS),
    Operation("sqrt", lambda a: square_root(a), flushes=True),
    accuracy=VDIV.accuracy,
)


def _estimated(estimate: Formula, exact: Formula) -> Callable[[Form], Plan]:
    coarse, fine = Operation("rec", estimate), Operation("rec", exact, flushes=True)
    return lambda form: plan_lanes(form, coarse if form.spec.has(Feature.ESTIMATED_RECIPROCALS) else fine)


VRSQRT = lanewise(
    "vrsqrt",
    "Rsqrt",
    "1 / √src",
    everywhere(FLOATS),
    _estimated(lambda a: reciprocal_root_estimate(a), lambda a: np.float32(1 / square_root(np.float64(a)))),
    accuracy=_COARSE,
)
VREC = lanewise(
    "vrec",
    "Reciprocal",
    "1 / src",
    everywhere(FLOATS),
    _estimated(lambda a: reciprocal_estimate(a), lambda a: np.float32(1) / a),
    accuracy=_COARSE,
)

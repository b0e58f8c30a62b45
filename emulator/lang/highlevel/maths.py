"""The mathematical functions. Half operands are computed in float, but where CANN computes in half."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import overload

from ascemu.isa.dtypes import float16, float32, int16, int32, uint16
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.highlevel import expression, functions, sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, like
from ascemu.lang.highlevel.elementwise import apply, binary, unary
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.program import Layout, matrix, run
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Scalar

_REUSE = ("is_reuse_source",)
_ARCSINE_DEGREES = {float16: 4, float32: 8}


# fmt: off
@overload
def tanh(dst: LocalTensor, src: LocalTensor, count: int | None = None, temp_buffer: LocalTensor | None = None,
         is_reuse_source: bool = False, *, is_basic_block: bool = False, high_precision: bool = False,
         high_performance: bool = False) -> None: ...
@overload
def tanh(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, count: int | None = None, *,
         is_reuse_source: bool = False) -> None: ...
# fmt: on
@unary("Tanh")
@library
def tanh(call: Call) -> None:
    """dst = tanh(src)."""
    apply(call, functions.tanh)


@like(tanh, unary("Acos"))
def acos(call: Call) -> None:
    """dst = acos(src)."""
    apply(call, lambda x: functions.acos(x, _ARCSINE_DEGREES[call.src.dtype]))


@like(tanh, unary("Acosh"))
def acosh(call: Call) -> None:
    """dst = acosh(src), for src up to 65504."""
    apply(call, functions.acosh)


@like(tanh, unary("Asin"))
def asin(call: Call) -> None:
    """dst = asin(src)."""
    apply(call, lambda x: functions.asin(x, _ARCSINE_DEGREES[call.src.dtype]))


@like(tanh, unary("Asinh"))
def asinh(call: Call) -> None:
    """dst = asinh(src), for src within ±65504."""
    apply(call, functions.asinh)


@like(tanh, unary("Atan"))
def atan(call: Call) -> None:
    """dst = atan(src)."""
    apply(call, functions.atan)


@like(tanh, unary("Atanh"))
def atanh(call: Call) -> None:
    """dst = atanh(src)."""
    apply(call, functions.atanh)


@like(tanh, unary("Sin", reuses_source=True))
def sin(call: Call) -> None:
    """dst = sin(src), for src within ±65504. With `is_reuse_source`, a float src holds garbage afterwards."""
    apply(call, functions.sin)


@like(tanh, unary("Cos", reuses_source=True))
def cos(call: Call) -> None:
    """dst = cos(src), for src within ±65504. With `is_reuse_source`, a float src holds garbage afterwards."""
    apply(call, functions.cos)


@like(tanh, unary("Tan"))
def tan(call: Call) -> None:
    """dst = tan(src), for src within ±65504."""
    apply(call, functions.tan)


@like(tanh, unary("Sinh"))
def sinh(call: Call) -> None:
    """dst = sinh(src)."""
    apply(call, functions.sinh)


@like(tanh, unary("Cosh"))
def cosh(call: Call) -> None:
    """dst = cosh(src)."""
    apply(call, functions.cosh)


@like(tanh, unary("Erf"))
def erf(call: Call) -> None:
    """dst = erf(src)."""
    apply(call, functions.erf)


@like(tanh, unary("Erfc"))
def erfc(call: Call) -> None:
    """dst = 1 - erf(src)."""
    apply(call, functions.erfc)


@like(tanh, unary("Lgamma", reuses_source=True))
def lgamma(call: Call) -> None:
    """dst = ln |Γ(src)|. With `is_reuse_source`, a float src holds garbage afterwards."""
    apply(call, functions.lgamma)


@like(tanh, unary("Digamma", reuses_source=True))
def digamma(call: Call) -> None:
    """dst = Γ'(src) / Γ(src). With `is_reuse_source`, a float src holds garbage afterwards."""
    apply(call, functions.digamma)


@like(tanh, unary("Log"))
def log(call: Call) -> None:
    """dst = the natural logarithm of src."""
    apply(call, expression.ln, widen=False)


@like(tanh, unary("Log2"))
def log2(call: Call) -> None:
    """dst = the logarithm of src to base 2."""
    apply(call, lambda x: expression.ln(x) / math.log(2))


@like(tanh, unary("Log10"))
def log10(call: Call) -> None:
    """dst = the logarithm of src to base 10."""
    apply(call, lambda x: expression.ln(x) / math.log(10), widen=False)


@like(tanh, unary("Ceil"))
def ceil(call: Call) -> None:
    """dst = src rounded up."""
    apply(call, expression.ceil)


@like(tanh, unary("Floor"))
def floor(call: Call) -> None:
    """dst = src rounded down."""
    apply(call, expression.floor)


@like(tanh, unary("Trunc"))
def trunc(call: Call) -> None:
    """dst = src rounded towards 0. dst may be src."""
    apply(call, expression.trunc, in_place=True)


@like(tanh, unary("Round"))
def round(call: Call) -> None:
    """dst = the integer nearest to src; a tie goes to the even one. dst may be src."""
    apply(call, expression.rint, in_place=True)


@like(tanh, unary("Frac"))
def frac(call: Call) -> None:
    """dst = src - trunc(src)."""
    apply(call, lambda x: x - expression.trunc(x))


@like(tanh, unary("Sign"))
def sign(call: Call) -> None:
    """dst = -1, 0 or 1, as src is negative, zero or positive. A NaN gives 0."""
    apply(call, functions.sign)


# fmt: off
@overload
def exp(dst: LocalTensor, src: LocalTensor, count: int, taylor_expand_level: int = 0,
        temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def exp(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, count: int, *, taylor_expand_level: int = 0,
        is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("Exp", Task.MATHS, "T", "taylor_expand_level", "is_reuse_source")
@library
def exp(call: Call) -> None:
    """dst = exp(src), by a Taylor series of `taylor_expand_level` terms for src's fraction; 0 uses the basic Exp.

    With `is_reuse_source`, a float src holds garbage afterwards. The 310P lacks it.
    """
    call.require_chip()
    terms = call.size("taylor_expand_level", call.taylor_expand_level)
    call.require(terms <= 255, f"taylor_expand_level is {terms}, but must be at most 255")
    apply(call, lambda x: functions.taylor_exp(x, terms), widen=terms > 0)


# fmt: off
@overload
def fmod(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int | None = None,
         temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def fmod(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, temp_buffer: LocalTensor, count: int | None = None, *,
         is_reuse_source: bool = False) -> None: ...
# fmt: on
@binary("Fmod")
@library
def fmod(call: Call) -> None:
    """dst = src0 - trunc(src0 / src1) × src1. With no count, the sources must be of one size."""
    _require_equal_sizes(call)
    apply(call, functions.fmod, ("src0", "src1"))


@like(fmod, binary("Xor"))
def xor(call: Call) -> None:
    """dst = src0 ^ src1, for int16 and uint16. With no count, the sources must be of one size."""
    _require_equal_sizes(call)
    apply(call, functions.xor, ("src0", "src1"), dtypes=(int16, uint16), widen=False)


def _require_equal_sizes(call: Call) -> None:
    sizes = call.src0.get_size(), call.src1.get_size()
    message = f"src0 has {sizes[0]} elements and src1 {sizes[1]}; make them equal, or give a count"
    call.require(call.count is not None or sizes[0] == sizes[1], message)


# fmt: off
@overload
def power(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor | Scalar, count: int | None = None,
          temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def power(dst: LocalTensor, src0: Scalar, src1: LocalTensor, count: int | None = None,
          temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def power(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor | Scalar, temp_buffer: LocalTensor,
          count: int | None = None, *, is_reuse_source: bool = False) -> None: ...
@overload
def power(dst: LocalTensor, src0: Scalar, src1: LocalTensor, temp_buffer: LocalTensor, count: int | None = None, *,
          is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("Power", Task.MATHS, "T", *_REUSE, no_ops=_REUSE, keywords={"src0Scalar": "src0", "src1Scalar": "src1"})
@library
def power(call: Call) -> None:
    """dst = src0 ** src1, for half, float and int32. One of the two may be a scalar."""
    operands, dtypes = {"src0": call.src0, "src1": call.src1}, (*FLOATS, int32)
    tensors = [name for name, each in operands.items() if isinstance(each, LocalTensor)]
    dtype = call.dtype_of(dtypes, "dst", *tensors)

    def formula(*values: Value) -> Value:
        given = dict(zip(tensors, values, strict=True))
        base, exponent = (given.get(name) or values[0].filled(dtype(each)) for name, each in operands.items())
        return (functions.integer_power if dtype is int32 else functions.power)(base, exponent)

    size = temp_sizes.power(call.count_or(tensors[0]), dtype.sizeof(), dtype is int32, len(tensors) == 1)
    apply(call, formula, tensors, dtypes, widen=dtype is not int32, temp_size=size)


# fmt: off
@overload
def axpy(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int | None = None,
         temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def axpy(dst: LocalTensor, src: LocalTensor, scalar: Scalar, temp_buffer: LocalTensor, count: int, *,
         is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("Axpy", Task.MATHS, "T", "U", *_REUSE, no_ops=_REUSE)
@library
def axpy(call: Call) -> None:
    """dst += src × scalar, computed in float. A half src may be added to a float dst."""
    dtype = call.dtype_of(FLOATS, "dst")
    factor = call.dtype_of(FLOATS if dtype is float32 else [float16], "src")(call.scalar)
    count = call.count_or("src")
    call.keep_apart({"dst": count}, {"src": count})
    workspace = call.workspace(temp_sizes.elementwise("Axpy", count, dtype.sizeof()))
    if dtype is float32:
        sweeps.sweep(vector.axpy, (View(call.dst), View(call.src)), 1, count, factor)
    else:
        ports = [matrix(call.dst), matrix(call.src)]
        run(lambda total, x: x * factor + total, ports[:1], ports, Layout(1, count), workspace)


# fmt: off
@overload
def clamp_max(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int | None = None, *,
              temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def clamp_max(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, scalar: Scalar, count: int, *,
              is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("ClampMax", Task.MATHS, "T", *_REUSE, no_ops=_REUSE)
@library
def clamp_max(call: Call) -> None:
    """dst = min(src, scalar)."""
    _clamp(call, Value.at_most)


@like(clamp_max, declare("ClampMin", Task.MATHS, "T", *_REUSE, no_ops=_REUSE))
def clamp_min(call: Call) -> None:
    """dst = max(src, scalar)."""
    _clamp(call, Value.at_least)


def _clamp(call: Call, bound: Callable[[Value, float], Value]) -> None:
    size = temp_sizes.clamp(call.count_or("src"), call.dtype_of(FLOATS, "src").sizeof())
    apply(call, lambda x: bound(x, call.scalar), widen=False, temp_size=size)

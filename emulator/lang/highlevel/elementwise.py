"""The mathematical functions and activations. Half operands are computed in float, but for the sigmoids."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ascemu.isa.dtypes import DType, bfloat16, float32, int16, int32, uint16
from ascemu.isa.fault import Fault
from ascemu.lang import spelling
from ascemu.lang.highlevel import expression, functions
from ascemu.lang.highlevel.calls import FLOATS, Workspace, count_of, dtype_of, library
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.program import matrix, run
from ascemu.lang.tensor import LocalTensor, Tensor

__all__ = [
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "axpy", "ceil", "clamp_max", "clamp_min", "cos", "cosh"),
    *("digamma", "erf", "erfc", "exp", "faster_gelu", "faster_gelu_v2", "floor", "fmod", "frac", "geglu", "gelu"),
    *("lgamma", "log", "log2", "log10", "power", "reglu", "round", "sigmoid", "sign", "silu", "sin", "sinh", "swiglu"),
    *("swish", "tan", "tanh", "trunc", "xor"),
]

Formula = Callable[..., Value]


def _apply(
    api: str,
    formula: Formula,
    dst: LocalTensor,
    sources: dict[str, LocalTensor],
    count: Any,
    temp_buffer: LocalTensor | None,
    dtypes: Sequence[DType] = FLOATS,
    widen: bool = True,
) -> None:
    dtype = dtype_of(api, dtypes, dst=dst, **sources)
    size = 1, count_of(api, count, *sources.values())
    work = float32 if widen and dtype.is_float() else dtype
    run(formula, [matrix(dst)], [matrix(each) for each in sources.values()], size, Workspace(api, temp_buffer), work)


def _named(call: Callable[..., None], name: str, doc: str) -> Callable[..., None]:
    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"dst = {doc}."
    return library(call)


def _unary(name: str, formula: Formula, doc: str = "", widen: bool = True) -> Callable[..., None]:
    api = spelling.pascal_case(name)

    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: int | None = None,
        temp_buffer: LocalTensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        _apply(api, formula, dst, {"src": src}, count, temp_buffer, widen=widen)

    return _named(call, name, doc or f"{name}(src)")


def _binary(name: str, formula: Formula, doc: str, dtypes: Sequence[DType] = FLOATS) -> Callable[..., None]:
    api = spelling.pascal_case(name)

    def call(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: int | None = None,
        temp_buffer: LocalTensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        _apply(api, formula, dst, {"src0": src0, "src1": src1}, count, temp_buffer, dtypes)

    return _named(call, name, doc)


acos = _unary("acos", functions.acos)
acosh = _unary("acosh", functions.acosh)
asin = _unary("asin", functions.asin)
asinh = _unary("asinh", functions.asinh)
atan = _unary("atan", functions.atan)
atanh = _unary("atanh", functions.atanh)
cos = _unary("cos", functions.cos)
cosh = _unary("cosh", functions.cosh)
digamma = _unary("digamma", functions.digamma)
erf = _unary("erf", functions.erf)
erfc = _unary("erfc", functions.erfc)
lgamma = _unary("lgamma", functions.lgamma)
log = _unary("log", expression.ln, "the natural logarithm of src", widen=False)
log2 = _unary("log2", lambda x: expression.ln(x) / math.log(2))
log10 = _unary("log10", lambda x: expression.ln(x) / math.log(10))
sin = _unary("sin", functions.sin)
sinh = _unary("sinh", functions.sinh)
tan = _unary("tan", functions.tan)
tanh = _unary("tanh", functions.tanh)

ceil = _unary("ceil", expression.ceil)
floor = _unary("floor", expression.floor)
trunc = _unary("trunc", expression.trunc)
round = _unary("round", expression.rint, "the integer nearest to src; a tie goes to the even one")
frac = _unary("frac", lambda x: x - expression.trunc(x), "src - trunc(src)")
sign = _unary("sign", functions.sign, "-1, 0 or 1")

sigmoid = _unary("sigmoid", lambda x: 1 / (expression.exp(-x) + 1), widen=False)
silu = _unary("silu", functions.swish, "src × sigmoid(src)", widen=False)
gelu = _unary("gelu", functions.gelu, "GELU in its tanh approximation")
faster_gelu = _unary("faster_gelu", lambda x: functions.swish(x, 1.702), "src × sigmoid(1.702 src)")
faster_gelu_v2 = _unary("faster_gelu_v2", functions.faster_gelu_v2, "GELU in a piecewise quadratic approximation")

fmod = _binary("fmod", functions.fmod, "src0 - trunc(src0 / src1) × src1")
xor = _binary("xor", lambda a, b: (a | b) & ~(a & b), "src0 ^ src1", (int16, uint16))
geglu = _binary("geglu", lambda a, b: functions.gelu(b) * a, "src0 × gelu(src1)")
reglu = _binary("reglu", lambda a, b: b.at_least(0) * a, "src0 × relu(src1)", (*FLOATS, bfloat16))


@library
def exp(
    dst: LocalTensor,
    src: LocalTensor,
    count: int,
    taylor_expand_level: int = 0,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = exp(src). The basic Exp is accurate here, so every `taylor_expand_level` gives its result."""
    _apply("Exp", expression.exp, dst, {"src": src}, count, temp_buffer)


@library
def power(
    dst: LocalTensor,
    src0: LocalTensor | float | None = None,
    src1: LocalTensor | float | None = None,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    *,
    src0_scalar: float | None = None,
    src1_scalar: float | None = None,
) -> None:
    """dst = src0 ** src1. One of them may be a scalar."""
    dtypes = (*FLOATS, int32)
    dtype = dtype_of("Power", dtypes, dst=dst)
    operands = {
        "src0": src0 if src0_scalar is None else src0_scalar,
        "src1": src1 if src1_scalar is None else src1_scalar,
    }
    tensors: dict[str, Any] = {name: each for name, each in operands.items() if isinstance(each, Tensor)}
    if not tensors:
        raise Fault("dtype", "Power: at least one of src0 and src1 must be a tensor")

    def formula(*values: Value) -> Value:
        given = dict(zip(tensors, values, strict=True))
        base, exponent = (given.get(name) or values[0].filled(dtype(each)) for name, each in operands.items())
        return (functions.integer_power if dtype is int32 else functions.power)(base, exponent)

    _apply("Power", formula, dst, tensors, count, temp_buffer, dtypes)


@library
def axpy(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst += src × scalar. A half src may be added to a float dst."""
    dtype_of("Axpy", FLOATS, dst=dst)
    factor = dtype_of("Axpy", FLOATS[: FLOATS.index(dst.dtype) + 1], src=src)(scalar)
    ports, size = [matrix(dst), matrix(src)], (1, count_of("Axpy", count, src))
    run(lambda total, x: x * factor + total, ports[:1], ports, size, Workspace("Axpy", temp_buffer))


@library
def clamp_max(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: float,
    count: int | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = min(src, scalar)."""
    _apply("ClampMax", lambda x: x.at_most(scalar), dst, {"src": src}, count, temp_buffer, widen=False)


@library
def clamp_min(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: float,
    count: int | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = max(src, scalar)."""
    _apply("ClampMin", lambda x: x.at_least(scalar), dst, {"src": src}, count, temp_buffer, widen=False)


@library
def swish(
    dst: LocalTensor, src: LocalTensor, count: int, scalar: float = 1, *, temp_buffer: LocalTensor | None = None
) -> None:
    """dst = src × sigmoid(scalar × src)."""
    _apply("Swish", lambda x: functions.swish(x, scalar), dst, {"src": src}, count, temp_buffer, widen=False)


@library
def swiglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    scalar: float = 1,
    count: int | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = src0 × swish(src1), where `scalar` is the β of swish."""
    _apply("SwiGLU", lambda a, b: functions.swish(b, scalar) * a, dst, {"src0": src0, "src1": src1}, count, temp_buffer)

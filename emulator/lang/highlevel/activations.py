"""The activations that work element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import overload

from ascemu.isa.dtypes import bfloat16, float32
from ascemu.lang.api import Api, Task
from ascemu.lang.highlevel import functions, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, like
from ascemu.lang.highlevel.elementwise import apply, binary, unary
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.maths import fmod, tanh
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Scalar

_GATED = ("src0", "src1")


@like(tanh, unary("Sigmoid", Task.NORMS))
def sigmoid(call: Call) -> None:
    """dst = 1 / (1 + exp(-src)), computed in src's type."""
    apply(call, functions.sigmoid, widen=False)


@like(tanh, unary("Silu", Task.NORMS))
def silu(call: Call) -> None:
    """dst = src × sigmoid(src), computed in src's type."""
    apply(call, functions.swish, widen=False)


# fmt: off
@overload
def swish(dst: LocalTensor, src: LocalTensor, count: int, scalar: Scalar = 1, *, temp_buffer: LocalTensor | None = None,
          is_reuse_source: bool = False) -> None: ...
@overload
def swish(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, count: int, scalar: Scalar = 1, *,
          is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("Swish", Task.NORMS, "T", "is_reuse_source", no_ops=("temp_buffer", "is_reuse_source"))
@library
def swish(call: Call) -> None:
    """dst = src × sigmoid(scalar × src), computed in src's type."""
    apply(call, lambda x: functions.swish(x, call.scalar), widen=False)


def _gelu_call(cpp: str) -> Api:
    return declare(cpp, Task.NORMS, "T", "high_precision", "high_performance", no_ops=("is_reuse_source",))


def _gelu(call: Call, formula: Callable[[Value, functions.Divide], Value], temporaries: int) -> None:
    """CANN sizes its parts for so many temporaries, and for one more if it widens src."""
    dtype = call.dtype_of(FLOATS, "src")
    widen = bool(call.high_precision) and dtype is not float32
    each = (temporaries + 1) * float32.sizeof() if widen else temporaries * dtype.sizeof()
    divided = functions.divide_roughly if call.high_performance else functions.divide
    size = temp_sizes.gelu(call.count_or("src"), each)
    apply(call, lambda x: formula(x, divided), widen=widen, in_place=True, temp_size=size)


# fmt: off
@overload
def gelu(dst: LocalTensor, src: LocalTensor, count: int | None = None, temp_buffer: LocalTensor | None = None,
         is_reuse_source: bool = False, *, high_precision: bool = False, high_performance: bool = False) -> None: ...
@overload
def gelu(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, count: int | None = None, *,
         high_precision: bool = False, high_performance: bool = False) -> None: ...
# fmt: on
@_gelu_call("Gelu")
@library
def gelu(call: Call) -> None:
    """dst = GELU in its tanh approximation. dst may be src.

    A half is computed in half, or in float with `high_precision`. `high_performance` divides by way of Reciprocal.
    """
    _gelu(call, functions.gelu, temporaries=2)


@like(gelu, _gelu_call("FasterGelu"))
def faster_gelu(call: Call) -> None:
    """dst = src × sigmoid(1.702 src). Otherwise it is like `gelu`."""
    _gelu(call, functions.faster_gelu, temporaries=1)


@like(gelu, _gelu_call("FasterGeluV2"))
def faster_gelu_v2(call: Call) -> None:
    """dst = GELU in a piecewise quadratic approximation. Otherwise it is like `gelu`."""
    _gelu(call, functions.faster_gelu_v2, temporaries=3)


@like(fmod, binary("GeGLU", Task.NORMS))
def geglu(call: Call) -> None:
    """dst = src0 × gelu(src1), computed in float."""
    apply(call, lambda a, b: functions.gate_gelu(b) * a, _GATED)


@like(fmod, binary("ReGlu", Task.NORMS))
def reglu(call: Call) -> None:
    """dst = src0 × relu(src1), computed in float. It also takes bfloat16."""
    apply(call, lambda a, b: b.at_least(0) * a, _GATED, (*FLOATS, bfloat16))


# fmt: off
@overload
def swiglu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, scalar: float = 1, count: int | None = None, *,
           temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def swiglu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, scalar: float, temp_buffer: LocalTensor,
           count: int | None = None, *, is_reuse_source: bool = False) -> None: ...
# fmt: on
@binary("SwiGLU", Task.NORMS)
@library
def swiglu(call: Call) -> None:
    """dst = src0 × swish(src1), computed in float, where `scalar` is the β of swish."""
    apply(call, lambda a, b: functions.swish(b, call.scalar) * a, _GATED)

"""The calls that work lane by lane. Each takes `count`, or `mask, repeat_times, repeat_params`, after its operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import arithmetic, compound, logic
from ascemu.isa.plan import Instruction
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.forms import api, contiguous, counted, either_form, scalar_bits
from ascemu.lang.vector.params import BinaryRepeatParams, UnaryRepeatParams

__all__ = [
    "abs", "abs_sub", "add", "add_relu", "add_relu_cast", "adds", "ands", "axpy", "bitwise_and", "bitwise_not",
    "bitwise_or", "div", "divs", "exp", "exp_sub", "fused_mul_add", "fused_mul_add_relu", "leaky_relu", "ln", "max",
    "maxs", "min", "mins", "mul", "mul_add_dst", "mul_add_relu", "mul_cast", "muls", "muls_cast", "neg", "ors", "prelu",
    "reciprocal", "relu", "rsqrt", "shift_left", "shift_right", "sqrt", "sub", "sub_relu", "sub_relu_cast", "subs",
]  # fmt: skip

Api = Callable[..., None]


def _named(call: Api, name: str, row: Instruction) -> Api:
    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"dst = {row.summary}. Takes `count`, or `mask, repeat_times, repeat_params`."
    return call


def _unary(name: str, row: Instruction) -> Api:
    plain = contiguous(row)

    def call(dst: LocalTensor, src: LocalTensor, count: Any = None, *rest: Any, **named: Any) -> None:
        core = current()
        if rest or named:
            core.issue(row, either_form(core, row, UnaryRepeatParams, count, rest, named), dst, src)
        else:
            core.issue(row, counted(core, count, plain), dst, src)

    return _named(call, name, row)


def _binary(name: str, row: Instruction) -> Api:
    plain = contiguous(row)

    def call(
        dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any = None, *rest: Any, **named: Any
    ) -> None:
        core = current()
        if rest or named:
            core.issue(row, either_form(core, row, BinaryRepeatParams, count, rest, named), dst, src0, src1)
        else:
            core.issue(row, counted(core, count, plain), dst, src0, src1)

    return _named(call, name, row)


def _scalar_first(row: Instruction, reverse: Instruction | None, src: Any) -> Instruction:
    """The row for a call whose scalar's place holds a tensor."""
    if isinstance(src, Tensor):
        raise Fault("dtype", f"{row.name}: the scalar must be a number, not a tensor; read an element with get_value")
    if reverse is None:
        raise Fault("dtype", f"{row.name} takes its tensor before its scalar")
    current().launch.spec.require(Feature.SCALAR_FIRST, f"{row.name} with its scalar first")
    return reverse


def _with_scalar(name: str, row: Instruction, reverse: Instruction | None = None) -> Api:
    """`reverse` serves the 950's form that has the scalar before the tensor."""
    plain = contiguous(row)

    def call(
        dst: LocalTensor, src: LocalTensor, scalar: Any = None, count: Any = None, *rest: Any, **named: Any
    ) -> None:
        core, chosen = current(), row
        if isinstance(scalar, Tensor):
            chosen, src, scalar = _scalar_first(row, reverse, src), scalar, src  # type: ignore[assignment]
        bits = scalar_bits(row, src, scalar, named)
        if rest or named:
            core.issue(chosen, either_form(core, row, UnaryRepeatParams, count, rest, named), dst, src, immediate=bits)
        else:
            core.issue(chosen, counted(core, count, plain), dst, src, immediate=bits)

    return _named(call, name, row)


add = _binary("add", arithmetic.VADD)
sub = _binary("sub", arithmetic.VSUB)
mul = _binary("mul", arithmetic.VMUL)
div = _binary("div", arithmetic.VDIV)
max = _binary("max", arithmetic.VMAX)
min = _binary("min", arithmetic.VMIN)
prelu = _binary("prelu", arithmetic.VPRELU)

adds = _with_scalar("adds", arithmetic.VADDS, arithmetic.VADDS)
subs = _with_scalar("subs", arithmetic.VSUBS, arithmetic.VRSUBS)
muls = _with_scalar("muls", arithmetic.VMULS, arithmetic.VMULS)
divs = _with_scalar("divs", arithmetic.VDIVS, arithmetic.VRDIVS)
maxs = _with_scalar("maxs", arithmetic.VMAXS, arithmetic.VMAXS)
mins = _with_scalar("mins", arithmetic.VMINS, arithmetic.VMINS)
leaky_relu = _with_scalar("leaky_relu", arithmetic.VLRELU)

abs = _unary("abs", arithmetic.VABS)
neg = _unary("neg", arithmetic.VNEG)
relu = _unary("relu", arithmetic.VRELU)
exp = _unary("exp", arithmetic.VEXP)
ln = _unary("ln", arithmetic.VLN)
sqrt = _unary("sqrt", arithmetic.VSQRT)
rsqrt = _unary("rsqrt", arithmetic.VRSQRT)
reciprocal = _unary("reciprocal", arithmetic.VREC)

axpy = _with_scalar("axpy", compound.VAXPY)
mul_add_dst = _binary("mul_add_dst", compound.VMLA)
fused_mul_add = _binary("fused_mul_add", compound.VMADD)
mul_add_relu = fused_mul_add_relu = _binary("mul_add_relu", compound.VMADDRELU)
add_relu = _binary("add_relu", compound.VADDRELU)
sub_relu = _binary("sub_relu", compound.VSUBRELU)
add_relu_cast = _binary("add_relu_cast", compound.VADDRELUCONV)
sub_relu_cast = _binary("sub_relu_cast", compound.VSUBRELUCONV)
mul_cast = _binary("mul_cast", compound.VMULCONV)
muls_cast = _with_scalar("muls_cast", compound.VMULSCONV, compound.VMULSCONV)
abs_sub = _binary("abs_sub", compound.VABSSUB)
exp_sub = _binary("exp_sub", compound.VEXPSUB)

bitwise_and = _binary("bitwise_and", logic.VAND)
bitwise_or = _binary("bitwise_or", logic.VOR)
bitwise_not = _unary("bitwise_not", logic.VNOT)
ands = _with_scalar("ands", logic.VANDS, logic.VANDS)
ors = _with_scalar("ors", logic.VORS, logic.VORS)


def _shift(
    rows: tuple[Instruction, Instruction],
    tensors: tuple[Any, Any],
    shift: Any,
    args: tuple[Any, ...],
    named: dict[str, Any],
    *flags: bool,
) -> None:
    core, (row, by_tensor) = current(), rows
    if isinstance(shift, Tensor):
        core.launch.spec.require(Feature.SHIFT_BY_TENSOR, f"{row.name} by a tensor")
        core.issue(by_tensor, either_form(core, by_tensor, BinaryRepeatParams, None, args, named), *tensors, shift)
    else:
        fields = either_form(core, row, UnaryRepeatParams, None, args, named, 1 + len(flags))
        core.issue(row, (*fields, shift, *flags), *tensors)


@api
def shift_left(dst: LocalTensor, src: LocalTensor, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src << scalar. A signed type keeps its sign bit. The 950 also shifts by a tensor."""
    _shift((logic.VSHL, logic.VSHLV), (dst, src), scalar, args, named)


@api
def shift_right(
    dst: LocalTensor, src: LocalTensor, scalar: Any, *args: Any, round_en: bool = False, **named: Any
) -> None:
    """dst = src >> scalar. With `round_en`, a signed type rounds half up. The 950 also shifts by a tensor.

    A flag after `repeat_params` is `round_en`, as in C++.
    """
    if len(args) > 3:
        round_en, args = args[3], (*args[:3], *args[4:])
    _shift((logic.VSHR, logic.VSHRV), (dst, src), scalar, args, named, round_en)

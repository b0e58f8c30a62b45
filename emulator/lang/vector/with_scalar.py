"""The calls that combine each lane of a tensor with a scalar, which is first rounded to the tensor's type."""

from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import arithmetic, compound, logic
from ascemu.isa.plan import Instruction
from ascemu.lang.api import api
from ascemu.lang.core import current
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import (
    TWO_TYPES,
    TWO_TYPES_MASKED,
    Mask,
    Scalar,
    bound_lanes,
    counted,
    lanewise,
    scalar_bits,
    scalar_lanes,
)
from ascemu.lang.vector.params import BinaryRepeatParams, UnaryRepeatParams, UnaryStrides

_NUMBERED = {"src0": "src", "src1": "scalar"}  # as the 950's pages name the sources


def _in_either_order(
    instruction: Instruction, scalar_first: Instruction, first: Any, second: Any
) -> tuple[Instruction, LocalTensor, int]:
    """The instruction for two sources in this order, the one that is a tensor, and the bits of the other."""
    if not isinstance(second, LocalTensor):
        return instruction, first, scalar_bits(instruction, first, second)
    name = instruction.name
    if isinstance(first, LocalTensor):
        raise Fault("dtype", f"{name}: the scalar must be a number, not a tensor; read an element with get_value")
    current().launch.spec.require(Feature.SCALAR_FIRST, f"{name} with its scalar first")
    return scalar_first, second, scalar_bits(instruction, second, first)


def _shift_by_tensor(
    instruction: Instruction, count: int, dst: LocalTensor, src: LocalTensor, shifts: LocalTensor
) -> None:
    core = current()
    core.launch.spec.require(Feature.SHIFT_BY_TENSOR, f"{instruction.name} by a tensor")
    core.issue(instruction, counted(count, BinaryRepeatParams), dst, src, shifts)


# Each overload keeps to two lines, so that the calls can be read side by side.
# fmt: off


@overload
def adds(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def adds(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def adds(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def adds(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Adds", keywords=_NUMBERED)
def adds(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src + scalar. The 950 also takes the scalar first. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(arithmetic.VADDS, arithmetic.VADDS, src, scalar)
    current().issue(instruction, scalar_lanes(adds, args, named), dst, tensor, immediate=bits)


@overload
def muls(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def muls(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def muls(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def muls(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Muls", keywords=_NUMBERED)
def muls(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src × scalar. The 950 also takes the scalar first. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(arithmetic.VMULS, arithmetic.VMULS, src, scalar)
    current().issue(instruction, scalar_lanes(muls, args, named), dst, tensor, immediate=bits)


@overload
def maxs(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def maxs(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def maxs(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def maxs(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Maxs", keywords=_NUMBERED)
def maxs(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = the larger of src and the scalar. A NaN wins.

    The 950 also takes the scalar first. Checked: types, alignment, bounds and overlap.
    """
    instruction, tensor, bits = _in_either_order(arithmetic.VMAXS, arithmetic.VMAXS, src, scalar)
    current().issue(instruction, scalar_lanes(maxs, args, named), dst, tensor, immediate=bits)


@overload
def mins(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def mins(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def mins(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def mins(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Mins", keywords=_NUMBERED)
def mins(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = the smaller of src and the scalar. A NaN wins.

    The 950 also takes the scalar first. Checked: types, alignment, bounds and overlap.
    """
    instruction, tensor, bits = _in_either_order(arithmetic.VMINS, arithmetic.VMINS, src, scalar)
    current().issue(instruction, scalar_lanes(mins, args, named), dst, tensor, immediate=bits)


@overload
def subs(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def subs(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def subs(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def subs(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Subs", keywords=_NUMBERED)
def subs(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src - scalar, or scalar - src. Only on the 950. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(arithmetic.VSUBS, arithmetic.VRSUBS, src, scalar)
    current().issue(instruction, scalar_lanes(subs, args, named), dst, tensor, immediate=bits)


@overload
def divs(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def divs(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def divs(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def divs(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Divs", keywords=_NUMBERED)
def divs(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src / scalar, or scalar / src. Only on the 950. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(arithmetic.VDIVS, arithmetic.VRDIVS, src, scalar)
    current().issue(instruction, scalar_lanes(divs, args, named), dst, tensor, immediate=bits)


@overload
def ands(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def ands(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@overload
def ands(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def ands(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Ands", keywords=_NUMBERED)
def ands(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src & scalar. Only on the 950. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(logic.VANDS, logic.VANDS, src, scalar)
    current().issue(instruction, scalar_lanes(ands, args, named), dst, tensor, immediate=bits)


@overload
def ors(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def ors(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
        is_set_mask: bool = True) -> None: ...
@overload
def ors(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int, is_set_mask: bool = True) -> None: ...
@overload
def ors(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, mask: Mask, repeat_times: int,
        repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Ors", keywords=_NUMBERED)
def ors(dst: LocalTensor, src: Any, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src | scalar. Only on the 950. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(logic.VORS, logic.VORS, src, scalar)
    current().issue(instruction, scalar_lanes(ors, args, named), dst, tensor, immediate=bits)


@overload
def leaky_relu(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int, is_set_mask: bool = True) -> None: ...
@overload
def leaky_relu(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int,
               repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("LeakyRelu")
def leaky_relu(dst: LocalTensor, src: LocalTensor, scalar: Scalar, *args: Any, **named: Any) -> None:
    """dst = src, times the scalar where it is negative. Checked: types, alignment, bounds and overlap."""
    bits = scalar_bits(arithmetic.VLRELU, src, scalar)
    current().issue(arithmetic.VLRELU, scalar_lanes(leaky_relu, args, named), dst, src, immediate=bits)


@overload
@api(template=TWO_TYPES)
def axpy(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int) -> None: ...
@overload
def axpy(dst: LocalTensor, src: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@lanewise("Axpy", TWO_TYPES_MASKED)
def axpy(dst: LocalTensor, src: LocalTensor, scalar: Scalar, *args: Any, **named: Any) -> None:
    """dst = src × scalar + dst. The product is rounded first, except on the 950.

    Checked: types, alignment, bounds and overlap; a wider dst may not overlap a source at all.
    """
    bits = scalar_bits(compound.VAXPY, src, scalar)
    current().issue(compound.VAXPY, scalar_lanes(axpy, args, named), dst, src, immediate=bits)


@overload
def muls_cast(dst: LocalTensor, src: LocalTensor, scalar: Scalar, count: int) -> None: ...
@overload
def muls_cast(dst: LocalTensor, scalar: Scalar, src: LocalTensor, /, count: int) -> None: ...
@lanewise("MulsCast", TWO_TYPES, keywords=_NUMBERED)
def muls_cast(dst: LocalTensor, src: Any, scalar: Any, count: int) -> None:
    """dst = src × scalar, from float32 to float16. Only on the 950. Checked: types, alignment, bounds and overlap."""
    instruction, tensor, bits = _in_either_order(compound.VMULSCONV, compound.VMULSCONV, src, scalar)
    current().issue(instruction, counted(count, UnaryRepeatParams), dst, tensor, immediate=bits)


@overload
def shift_left(dst: LocalTensor, src: LocalTensor, scalar: int, count: int, is_set_mask: bool = True) -> None: ...
@overload
def shift_left(dst: LocalTensor, src: LocalTensor, scalar: int, mask: Mask, repeat_times: int,
               repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
@overload
@api(template=TWO_TYPES)
def shift_left(dst: LocalTensor, src: LocalTensor, shifts: LocalTensor, /, count: int) -> None: ...
@lanewise("ShiftLeft", keywords=_NUMBERED)
def shift_left(dst: LocalTensor, src: LocalTensor, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src << scalar. A signed type keeps its sign bit.

    The 950 also shifts by a tensor. Checked: types, alignment, bounds, overlap, and before the 950 that the shift is at
    most the width.
    """
    if isinstance(scalar, LocalTensor):
        _shift_by_tensor(logic.VSHLV, bind(shift_left, args, named, 3)["count"], dst, src, scalar)
    else:
        current().issue(logic.VSHL, (*scalar_lanes(shift_left, args, named), scalar), dst, src)


@overload
def shift_right(dst: LocalTensor, src: LocalTensor, scalar: int, count: int, is_set_mask: bool = True) -> None: ...
@overload
def shift_right(dst: LocalTensor, src: LocalTensor, scalar: int, mask: Mask, repeat_times: int,
                repeat_params: UnaryStrides, round_en: bool = False, is_set_mask: bool = True) -> None: ...
@overload
@api(template=TWO_TYPES)
def shift_right(dst: LocalTensor, src: LocalTensor, shifts: LocalTensor, /, count: int) -> None: ...
@lanewise("ShiftRight", keywords=_NUMBERED)
def shift_right(dst: LocalTensor, src: LocalTensor, scalar: Any, *args: Any, **named: Any) -> None:
    """dst = src >> scalar. With `round_en`, a signed type rounds half up.

    Under `import asc` a flag after `repeat_params` is `is_set_mask`, since pyasc has no `round_en`. The 950 also shifts
    by a tensor. Checked: types, alignment, bounds, overlap, and before the 950 that the shift is at most the width.
    """
    if len(args) == 4 and current().launch.dialect.pyasc_semantics:
        named["is_set_mask"] = args[3]
        args = args[:3]
    given = bind(shift_right, args, named, 3)
    if isinstance(scalar, LocalTensor):
        _shift_by_tensor(logic.VSHRV, given["count"], dst, src, scalar)
    else:
        fields = bound_lanes(given, UnaryRepeatParams, count_keeps_mask=True)
        current().issue(logic.VSHR, (*fields, scalar, given.get("round_en", False)), dst, src)

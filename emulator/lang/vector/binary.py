"""The calls that combine two tensors lane by lane. Their count forms take `is_set_mask` only because pyasc's do."""

from typing import Any, overload

from ascemu.isa.instructions.vector import arithmetic, compound, logic
from ascemu.lang.api import api
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import ONE_TYPE, TWO_TYPES, TWO_TYPES_MASKED, Mask, counted, lanes, lanewise
from ascemu.lang.vector.params import BinaryRepeatParams, BinaryStrides

# Each overload keeps to two lines, so that the calls can be read side by side.
# fmt: off


@overload
def add(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def add(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
        repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Add")
def add(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 + src1.

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(arithmetic.VADD, lanes(add, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def sub(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def sub(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
        repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Sub")
def sub(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 - src1.

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(arithmetic.VSUB, lanes(sub, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def mul(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def mul(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
        repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Mul")
def mul(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 × src1.

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(arithmetic.VMUL, lanes(mul, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def div(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def div(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
        repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Div")
def div(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 / src1. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VDIV, lanes(div, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def max(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def max(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
        repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Max")
def max(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = the larger of src0 and src1. A NaN wins.

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(arithmetic.VMAX, lanes(max, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def min(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def min(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
        repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Min")
def min(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = the smaller of src0 and src1. A NaN wins.

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(arithmetic.VMIN, lanes(min, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def bitwise_and(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int,
                is_set_mask: bool = True) -> None: ...
@overload
def bitwise_and(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("And")
def bitwise_and(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 & src1.

    On A2 a count of 32-bit elements covers only half as many, and they have no mask form. Checked: types, alignment,
    bounds and overlap.
    """
    current().issue(logic.VAND, lanes(bitwise_and, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def bitwise_or(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int,
               is_set_mask: bool = True) -> None: ...
@overload
def bitwise_or(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
               repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("Or")
def bitwise_or(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 | src1.

    On A2 a count of 32-bit elements covers only half as many, and they have no mask form. Checked: types, alignment,
    bounds and overlap.
    """
    current().issue(logic.VOR, lanes(bitwise_or, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def mul_add_dst(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int,
                is_set_mask: bool = True) -> None: ...
@overload
def mul_add_dst(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("MulAddDst", TWO_TYPES_MASKED)
def mul_add_dst(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 × src1 + dst. The product is rounded first, except on the 950.

    Checked: types, alignment, bounds and overlap; a wider dst may not overlap a source at all.
    """
    current().issue(compound.VMLA, lanes(mul_add_dst, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def fused_mul_add(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int,
                  is_set_mask: bool = True) -> None: ...
@overload
def fused_mul_add(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                  repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("FusedMulAdd")
def fused_mul_add(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 × dst + src1. The product is rounded first, except on the 950.

    Checked: types, alignment, bounds and overlap.
    """
    current().issue(compound.VMADD, lanes(fused_mul_add, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def mul_add_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int,
                 is_set_mask: bool = True) -> None: ...
@overload
def mul_add_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                 repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("MulAddRelu", cpp_aliases=("FusedMulAddRelu",))
def mul_add_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = relu(src0 × dst + src1). The product is rounded first, except on the 950.

    Checked: types, alignment, bounds and overlap.
    """
    current().issue(compound.VMADDRELU, lanes(mul_add_relu, BinaryRepeatParams, args, named), dst, src0, src1)


fused_mul_add_relu = mul_add_relu


@overload
def add_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def add_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
             repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("AddRelu")
def add_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = relu(src0 + src1).

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(compound.VADDRELU, lanes(add_relu, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
def sub_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def sub_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
             repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("SubRelu")
def sub_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = relu(src0 - src1).

    Checked: types, alignment, bounds and overlap; src1 may be dst with a repeat stride of 0, to accumulate.
    """
    current().issue(compound.VSUBRELU, lanes(sub_relu, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
@api(template=TWO_TYPES)
def add_relu_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None: ...
@overload
def add_relu_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                  repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("AddReluCast", TWO_TYPES_MASKED)
def add_relu_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = relu(src0 + src1), in a narrower type.

    The source sets the lanes in a repeat. Checked: types, alignment, bounds and overlap.
    """
    current().issue(compound.VADDRELUCONV, lanes(add_relu_cast, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
@api(template=TWO_TYPES)
def sub_relu_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None: ...
@overload
def sub_relu_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                  repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("SubReluCast", TWO_TYPES_MASKED)
def sub_relu_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = relu(src0 - src1), in a narrower type.

    The source sets the lanes in a repeat. Checked: types, alignment, bounds and overlap.
    """
    current().issue(compound.VSUBRELUCONV, lanes(sub_relu_cast, BinaryRepeatParams, args, named), dst, src0, src1)


@overload
@api(template=TWO_TYPES)
def mul_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None: ...
@overload
def mul_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
             repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@lanewise("MulCast", TWO_TYPES_MASKED)
def mul_cast(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src0 × src1, in a narrower type.

    The source sets the lanes in a repeat. Checked: types, alignment, bounds and overlap.
    """
    current().issue(compound.VMULCONV, lanes(mul_cast, BinaryRepeatParams, args, named), dst, src0, src1)


@lanewise("Prelu", ONE_TYPE)
def prelu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """dst = src0, times src1 where it is negative. Only on the 950. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VPRELU, counted(count, BinaryRepeatParams), dst, src0, src1)


@lanewise("AbsSub", ONE_TYPE)
def abs_sub(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """dst = |src0 - src1|. Only on the 950. Checked: types, alignment, bounds and overlap."""
    current().issue(compound.VABSSUB, counted(count, BinaryRepeatParams), dst, src0, src1)


@lanewise("ExpSub", TWO_TYPES)
def exp_sub(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """dst = e^(src0 - src1). Only on the 950. Checked: types, alignment, bounds and overlap."""
    current().issue(compound.VEXPSUB, counted(count, BinaryRepeatParams), dst, src0, src1)

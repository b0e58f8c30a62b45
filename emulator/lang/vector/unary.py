"""The calls that apply a function to each lane of one tensor."""

from typing import Any, overload

from ascemu.isa.instructions.vector import arithmetic, logic
from ascemu.lang.api import api
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import ONE_TYPE, Mask, counted, lanes, lanewise
from ascemu.lang.vector.params import UnaryRepeatParams, UnaryStrides

# Each overload keeps to two lines, so that the calls can be read side by side.
# fmt: off


@overload
@api(template=ONE_TYPE)
def abs(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def abs(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
        is_set_mask: bool = True) -> None: ...
@lanewise("Abs")
def abs(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = |src|. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VABS, lanes(abs, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def relu(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def relu(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@lanewise("Relu")
def relu(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = the larger of src and +0. A NaN stays. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VRELU, lanes(relu, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def exp(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def exp(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
        is_set_mask: bool = True) -> None: ...
@lanewise("Exp")
def exp(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = e^src. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VEXP, lanes(exp, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def ln(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def ln(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
       is_set_mask: bool = True) -> None: ...
@lanewise("Ln")
def ln(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = ln(src). Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VLN, lanes(ln, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def sqrt(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def sqrt(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
         is_set_mask: bool = True) -> None: ...
@lanewise("Sqrt")
def sqrt(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = √src. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VSQRT, lanes(sqrt, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def rsqrt(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def rsqrt(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
          is_set_mask: bool = True) -> None: ...
@lanewise("Rsqrt")
def rsqrt(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = 1 / √src.

    Before the 950 the result is an estimate with 8 fraction bits, up to 0.4% off; for more, use `sqrt` and `div`.
    Checked: types, alignment, bounds and overlap.
    """
    current().issue(arithmetic.VRSQRT, lanes(rsqrt, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def reciprocal(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def reciprocal(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
               is_set_mask: bool = True) -> None: ...
@lanewise("Reciprocal")
def reciprocal(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = 1 / src.

    Before the 950 the result is an estimate with 8 fraction bits, up to 0.4% off; for more, use `div`. Checked: types,
    alignment, bounds and overlap.
    """
    current().issue(arithmetic.VREC, lanes(reciprocal, UnaryRepeatParams, args, named), dst, src)


@overload
@api(template=ONE_TYPE)
def bitwise_not(dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
@overload
def bitwise_not(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
                is_set_mask: bool = True) -> None: ...
@lanewise("Not")
def bitwise_not(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = ~src. Checked: types, alignment, bounds and overlap."""
    current().issue(logic.VNOT, lanes(bitwise_not, UnaryRepeatParams, args, named), dst, src)


@lanewise("Neg", ONE_TYPE)
def neg(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """dst = -src. Only on the 950. Checked: types, alignment, bounds and overlap."""
    current().issue(arithmetic.VNEG, counted(count, UnaryRepeatParams), dst, src)

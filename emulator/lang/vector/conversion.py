"""The calls that change a tensor's type."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ascemu.isa.dtypes import float16, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.conversion import VADDDEQRELU, VCONV, VCONV_DEQ, VTRUNC
from ascemu.lang.core import current, operand_type
from ascemu.lang.pipe import require_ub_scratch
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import api, contiguous, counted, either_form, is_mask_form
from ascemu.lang.vector.params import BinaryRepeatParams, RoundMode, UnaryRepeatParams
from ascemu.lang.vector.special import DeqTable, deq_scale

__all__ = ["add_deq_relu", "cast", "cast_deq", "cast_dequant", "truncate"]

_PLAIN = contiguous(VCONV, extra=1)


def cast(
    dst: Any, src: Any = None, round_mode: RoundMode | None = None, count: Any = None, *rest: Any, **named: Any
) -> Any:
    """dst = src in dst's type. Takes `count`, or `mask, repeat_times, repeat_params`; the wider type sets the lanes.

    Given a number in place of dst, it is `scalar_cast`.
    """
    if type(dst) is not LocalTensor and isinstance(dst, numbers.Real | np.generic):
        from ascemu.lang.system.scalars import scalar_cast  # that package imports this one

        return scalar_cast(float(dst), src, round_mode)
    core = current()
    if rest or named:
        fields = either_form(core, VCONV, UnaryRepeatParams, count, rest, named, 1)
    else:
        fields = counted(core, count, _PLAIN)
    scales = operand_type(src, "Cast: src").dtype is int32 and operand_type(dst, "Cast: dst").dtype is float16
    core.issue(VCONV, (*fields, round_mode), dst, src, immediate=deq_scale(core, "Cast") if scales else 0)
    return None


@api
def truncate(dst: LocalTensor, src: LocalTensor, count: int, round_mode: RoundMode = RoundMode.CAST_TRUNC) -> None:
    """dst = src rounded to an integer, in the same type."""
    core = current()
    core.issue(VTRUNC, (*counted(core, count, _PLAIN), round_mode), dst, src)


def cast_dequant(
    dst: LocalTensor,
    src: LocalTensor,
    count: Any = None,
    *rest: Any,
    is_vec_deq: bool = True,
    half_block: bool = True,
    **named: Any,
) -> None:
    """dst = src × scale + offset, by `set_deq_scale`. `half_block` puts 8-bit results in a block's second half."""
    core = current()
    before_flags = (
        3 if is_mask_form((), named) or any(isinstance(each, UnaryRepeatParams | tuple) for each in rest) else 0
    )
    rest, flags = rest[:before_flags], rest[before_flags:]
    is_vec_deq, half_block = (*flags, *(is_vec_deq, half_block)[len(flags) :])[:2]
    fields = (*either_form(core, VCONV_DEQ, UnaryRepeatParams, count, rest, named, 1), half_block)
    if not is_vec_deq or operand_type(src, "CastDequant: src").dtype is int32:
        core.issue(VCONV_DEQ, fields, dst, src, immediate=deq_scale(core, "CastDequant"))
        return
    table = core.state(DeqTable).tensor
    if table is None:
        raise Fault(
            "dtype",
            "CastDequant with is_vec_deq reads a table of scales, and none is set; "
            "call set_deq_scale(vdeq, vdeq_info) first, or pass is_vec_deq=False",
        )
    core.issue(VCONV_DEQ, fields, dst, src, table)


cast_deq = cast_dequant


def add_deq_relu(
    dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any = None, *rest: Any, **named: Any
) -> None:
    """dst = relu((src0 + src1) × the `set_deq_scale` value), from int32 to half."""
    core = current()
    require_ub_scratch(core, "AddDeqRelu")
    fields = either_form(core, VADDDEQRELU, BinaryRepeatParams, count, rest, named)
    core.issue(VADDDEQRELU, fields, dst, src0, src1, immediate=deq_scale(core, "AddDeqRelu"))

"""The calls that fill or copy UB."""

from __future__ import annotations

from typing import Any

from ascemu.isa.rows.vector.fill import VBRCB, VCOPY, VECTOR_DUP
from ascemu.lang.core import Core, current
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import (
    Fields,
    Mask,
    api,
    bind,
    contiguous,
    counted,
    either_form,
    is_mask_form,
    masked,
    params_of,
    scalar_bits,
)
from ascemu.lang.vector.params import BrcbRepeatParams, CopyRepeatParams

__all__ = ["brcb", "copy", "duplicate"]

_PLAIN = contiguous(VECTOR_DUP)


def _duplicate_counted(core: Core, count: int, is_set_mask: bool = True) -> Fields:
    return counted(core, count, _PLAIN) if is_set_mask else _duplicate_masked(core, 0, 1, 1, 8, False)


def _duplicate_masked(
    core: Core, mask: Mask, repeat_times: int, dst_block_stride: int, dst_repeat_stride: int, is_set_mask: bool = True
) -> Fields:
    return (*masked(core, mask, repeat_times, is_set_mask), dst_block_stride, dst_repeat_stride)


def duplicate(dst: LocalTensor, scalar: Any = None, count: Any = None, *rest: Any, **named: Any) -> None:
    """dst = scalar. Takes `count`, or `mask, repeat_times, dst_block_stride, dst_repeat_stride`."""
    core = current()
    bits = scalar_bits(VECTOR_DUP, dst, scalar, named)
    if rest or named:
        args = rest if count is None else (count, *rest)
        fields = bind(
            "Duplicate", _duplicate_masked if is_mask_form(args, named) else _duplicate_counted, (core, *args), named
        )
    else:
        fields = counted(core, count, _PLAIN)
    core.issue(VECTOR_DUP, fields, dst, immediate=bits)


def copy(dst: LocalTensor, src: LocalTensor, count: Any = None, *rest: Any, **named: Any) -> None:
    """dst = src, within UB. Takes `mask, repeat_times, repeat_params`; the 950 also takes `count`."""
    core = current()
    core.issue(VCOPY, either_form(core, VCOPY, CopyRepeatParams, count, rest, named), dst, src)


@api
def brcb(dst: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: BrcbRepeatParams) -> None:
    """Fill one 32-byte block of dst with each element of src0, eight elements a repeat. It resets the mask."""
    core = current()
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(VBRCB, (repeat_times, *params_of(repeat_params, BrcbRepeatParams).strides()), dst, src0)

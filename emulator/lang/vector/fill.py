"""The calls that fill or copy UB."""

from __future__ import annotations

from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import arithmetic
from ascemu.isa.instructions.vector.fields import MASKED, MOST_LANES, REPEATS
from ascemu.isa.instructions.vector.fill import VBRCB, VCOPY, VECTOR_DUP
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import HardEvent
from ascemu.lang.pipe import require_ub_scratch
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
    perform,
    scalar_bits,
)
from ascemu.lang.vector.params import BrcbRepeatParams, CopyRepeatParams
from ascemu.lang.vector.routines import barrier, handshake

__all__ = ["brcb", "copy", "create_vec_index", "duplicate"]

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
    if core.launch.spec.has(Feature.BRCB_USES_SCRATCH):
        require_ub_scratch(core, "Brcb")
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(VBRCB, (repeat_times, *params_of(repeat_params, BrcbRepeatParams).strides()), dst, src0)


class _IndexChain:
    """The vendor's CreateVecIndex: scalar stores, and then a chain of Adds, each from the part before."""

    def __init__(self, dst: LocalTensor, first_value: Any) -> None:
        self.core, self.dst = current(), dst
        self.dtype = operand_type(dst, "CreateVecIndex: dst").dtype
        if self.dtype.name not in ("int16", "float16", "int32", "float32"):
            raise Fault(
                "dtype", f"CreateVecIndex has no {self.dtype.name} form; it takes int16, float16, int32, float32"
            )
        self.first = self.dtype(first_value)
        self.block = BLOCK_BYTES // self.dtype.sizeof()
        self.lanes = 8 * self.block
        self.core.registers.counter_mode = False

    def of_count(self, count: int) -> None:
        count = MASKED[0].checked(count, "CreateVecIndex")
        if count > MOST_LANES:
            raise Fault("out-of-bounds", f"CreateVecIndex: {count} elements are more than UB holds")
        self.of_repeats(min(count, self.lanes), 1, 1, 8)
        for start in range(self.lanes, count, self.lanes):
            self._add(start, start - self.lanes, self.lanes, min(count - start, self.lanes), 1)
        self.core.registers.mask_low = self.core.registers.mask_high = ALL_LANES

    def of_repeats(self, mask: Mask, repeat_time: int, dst_blk_stride: int, dst_rep_stride: int) -> None:
        limits = (REPEATS, *VECTOR_DUP.fields[-2:])
        repeats, block_stride, repeat_stride = (
            limit.checked(value, "CreateVecIndex")
            for limit, value in zip(limits, (repeat_time, dst_blk_stride, dst_rep_stride), strict=True)
        )
        low, high = masked(self.core, mask, repeats)[3:5]
        active = [lane for lane in range(self.lanes) if (high << 64 | low) >> lane & 1] if repeats else []
        if not active:
            return
        block, step = self.block, self.block * block_stride
        stored = active if isinstance(mask, list | tuple) else active[:block]
        for lane in stored:
            self.dst.set_value(lane // block * step + lane % block, self.first + lane)
        handshake(HardEvent.S_V)
        for lane in active[len(stored) :: block]:
            self._add(lane // block * step, (lane // block - 1) * step, block, min(len(active) - lane, block), 1)
        for repeat in range(1, repeats):
            start = repeat * repeat_stride * block
            self._add(start, start - repeat_stride * block, self.lanes, mask, block_stride)

    def _add(self, target: int, source: int, amount: int, mask: Mask, block_stride: int) -> None:
        fields = (*masked(self.core, mask, 1), block_stride, block_stride, 8, 8)
        self.core.issue(
            arithmetic.VADDS, fields, self.dst[target], self.dst[source], immediate=self.dtype.encode(amount)
        )
        barrier(self.core)


def create_vec_index(dst: LocalTensor, first_value: Any, *args: Any, **named: Any) -> None:
    """dst = first_value, first_value + 1, ... Takes `count`, or `mask, repeat_time, dst_blk_stride, dst_rep_stride`."""
    form = _IndexChain.of_repeats if is_mask_form(args, named) else _IndexChain.of_count
    perform("CreateVecIndex", form, (_IndexChain(dst, first_value), *args), named)

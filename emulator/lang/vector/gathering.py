"""The calls that pick elements by offsets or by a pattern of bits."""

from __future__ import annotations

from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float16, uint16
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.fields import U8, U16
from ascemu.isa.instructions.vector.gather import VGATHER, VGATHERB, VREDUCE, VSCATTER, kept_by, pattern_sweeps
from ascemu.isa.instructions.vector.registers import KEPT_COUNT
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.plan import Field, Instruction
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.fill import brcb
from ascemu.lang.vector.forms import Fields, Mask, api, bind, count_form, is_mask_form, masked, params_of
from ascemu.lang.vector.lanewise import add, adds, mul
from ascemu.lang.vector.params import GatherMaskMode, GatherMaskParams, GatherRepeatParams
from ascemu.lang.vector.routines import barrier, read_register, scratch

__all__ = ["bilinear_interpolation", "gather", "gather_mask", "gatherb", "get_gather_mask_remain_count", "scatter"]

_BASE = Field("the base offset", (1 << 32) - 1)


def _strided(core: Core, mask: Mask, repeat_times: int, rep_stride: int) -> Fields:
    return (*masked(core, mask, repeat_times), rep_stride)


def _by_offsets(
    row: Instruction, tensors: tuple[Any, Any, Any], base: int, args: tuple[Any, ...], named: dict[str, Any]
) -> None:
    core, keyword = current(), "dst_rep_stride" if row is VGATHER else "src_rep_stride"
    if keyword in named:
        named["rep_stride"] = named.pop(keyword)
    if is_mask_form(args, named):
        fields = bind(row.name, _strided, (core, *args), named)
    else:
        fields = bind(row.name, count_form, (core, row, 0, *args), named)
    core.issue(row, fields, *tensors, immediate=_BASE.checked(base, row.name))


@api
def gather(
    dst: LocalTensor, src: LocalTensor, src_offset: LocalTensor, src_base: int, *args: Any, **named: Any
) -> None:
    """dst[i] = the element `src_base + src_offset[i]` bytes into src.

    Takes `count`, or `mask, repeat_times, dst_rep_stride`.
    """
    _by_offsets(VGATHER, (dst, src, src_offset), src_base, args, named)


@api
def scatter(
    dst: LocalTensor, src: LocalTensor, dst_offset: LocalTensor, dst_base: int, *args: Any, **named: Any
) -> None:
    """The reverse of `gather`. Takes `count`, or `mask, repeat_times, src_rep_stride`."""
    _by_offsets(VSCATTER, (dst, src, dst_offset), dst_base, args, named)


@api
def gatherb(
    dst: LocalTensor, src0: LocalTensor, offset: LocalTensor, repeat_times: int, repeat_params: GatherRepeatParams
) -> None:
    """Copy the 32-byte block at each byte offset into src0, eight a repeat. It resets the mask."""
    core = current()
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(VGATHERB, (repeat_times, *params_of(repeat_params, GatherRepeatParams).strides()), dst, src0, offset)


@api
def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: LocalTensor | int,
    reduce_mode: bool,
    mask: int,
    params: GatherMaskParams,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> int:
    """Pack the elements of src0 that a pattern keeps into dst, and return how many. It leaves normal mask mode.

    The pattern is a tensor of bits, or 1 and 2 for even and odd lanes, 3 to 6 for one of every four, or 7 for all.
    With `reduce_mode` each repeat has `mask` elements; without, 256 bytes.
    """
    core, params = current(), params_of(params, GatherMaskParams)
    rest = (
        reduce_mode,
        mask,
        params.src0_block_stride,
        params.repeat_times,
        params.src0_repeat_stride,
        params.src1_repeat_stride,
    )
    if isinstance(src1_pattern, Tensor):
        kept = read_register(core, KEPT_COUNT) if core.issue(VREDUCE, (0, *rest), dst, src0, src1_pattern) else 0
    else:
        core.issue(VREDUCE, (src1_pattern, *rest), dst, src0)
        sweeps = pattern_sweeps(core.launch.spec, src0.dtype, reduce_mode, int(mask), int(params.repeat_times))
        kept = kept_by(int(src1_pattern), sweeps)
    core.registers.mask_low, core.registers.mask_high, core.registers.counter_mode = int(mask), 0, False
    return kept


def get_gather_mask_remain_count() -> int:
    """How many elements the last `gather_mask` kept."""
    return read_register(current(), KEPT_COUNT)


_BILINEAR_LIMITS = (Field("h_repeat", U8, 1), Field("v_repeat", U8, 1), Field("v_r_offset", U16 - 1, 128))


@api
def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0_offset: LocalTensor,
    src1: LocalTensor,
    mask: Mask,
    h_repeat: int,
    repeat_mode: bool,
    dst_blk_stride: int,
    v_r_offset: int,
    v_repeat: int,
    shared_tmp_buffer: LocalTensor,
) -> None:
    """Gather blocks of src0, weight them by src1, and sum each `h_repeat` repeats into one of dst's `v_repeat` rows.

    With `repeat_mode` each block has a weight of its own; without, each repeat has.
    """
    core, name = current(), "BilinearInterpolation"
    if {operand_type(each, f"{name}: each tensor").dtype for each in (dst, src0, src1)} != {float16}:
        raise Fault("dtype", f"{name} takes float16 only")
    if not core.launch.spec.has(Feature.BILINEAR_INTERPOLATION):
        raise Fault("not-modelled", f"{name} is not modelled on {core.launch.arch.chips}")
    operand_type(shared_tmp_buffer, f"{name}: shared_tmp_buffer")
    across, down, row_step = (
        limit.checked(value, name)
        for limit, value in zip(_BILINEAR_LIMITS, (h_repeat, v_repeat, v_r_offset), strict=True)
    )
    lanes, block, repeats = REPEAT_BYTES // 2, BLOCK_BYTES // 2, across * down
    if row_step % block:
        raise Fault("misaligned", f"{name}: v_r_offset is {row_step}, but must be a multiple of {block} elements")
    spreads = repeats if repeat_mode else -(-repeats // 8)
    values = scratch(core, name, shared_tmp_buffer, (repeats + spreads) * REPEAT_BYTES).reinterpret_cast(float16)
    weights = values[repeats * lanes]
    core.registers.counter_mode = False
    gatherb(values.reinterpret_cast(uint16), src0.reinterpret_cast(uint16), src0_offset, repeats, (1, 8))
    brcb(weights, src1, spreads, (1, 8))
    barrier(core)
    mul(values, weights, values, lanes, repeats, (1, 1, 1, 8, 8, 8) if repeat_mode else (1, 0, 1, 8, 1, 8))
    barrier(core)
    for row in range(down if across > 1 else 0):
        total = values[row * across * lanes]
        add(total, total[lanes], total, mask, across - 1, (1, 1, 1, 0, 8, 0))
    barrier(core)
    adds(dst, values, 0, mask, down, (dst_blk_stride, 1, row_step // block, 8 * across))

"""The reductions that are one instruction: over pairs, blocks or repeats.

dst_rep_stride counts whole outputs of a repeat, not blocks. The older names of the block and pair reductions take the
repeat count before the mask.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import reduce as rows
from ascemu.isa.instructions.vector import registers
from ascemu.isa.plan import Instruction
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Mask, api, masked
from ascemu.lang.vector.params import ReduceOrder, ReduceType
from ascemu.lang.vector.routines import read_register

__all__ = [
    "block_reduce_max",
    "block_reduce_min",
    "block_reduce_sum",
    "get_acc_val",
    "get_reduce_max_min_count",
    "get_reduce_repeat_max_min_spr",
    "get_reduce_repeat_sum_spr",
    "pair_reduce_sum",
    "reduce_data_block",
    "reduce_pair_elem",
    "reduce_repeat",
    "repeat_reduce_sum",
    "whole_reduce_max",
    "whole_reduce_min",
    "whole_reduce_sum",
]

Api = Callable[..., None]
BY_REPEAT = (rows.VCADD, rows.VCMAX, rows.VCMIN)


def _published(call: Api, name: str, summary: str) -> Api:
    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"dst = {summary}."
    return api(call)


def _repeat_first(name: str, row: Instruction) -> Api:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        repeat_time: int,
        mask: Mask,
        dst_rep_stride: int,
        src_blk_stride: int,
        src_rep_stride: int,
        is_set_mask: bool = True,
    ) -> None:
        core = current()
        strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
        core.issue(row, masked(core, mask, repeat_time, is_set_mask) + strides, dst, src)

    return _published(call, name, row.summary)


def _mask_first(name: str, choices: Sequence[Instruction], fixed: ReduceType | None = None) -> Api:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        mask: Mask,
        repeat_time: int,
        dst_rep_stride: int,
        src_blk_stride: int,
        src_rep_stride: int,
        order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
        is_set_mask: bool = True,
        *,
        reduce_type: ReduceType | None = fixed,
    ) -> None:
        if not isinstance(reduce_type, ReduceType) or reduce_type >= len(choices):
            allowed = " or ".join(f"ReduceType.{each.name}" for each in list(ReduceType)[: len(choices)])
            raise Fault("dtype", f"{name}: reduce_type must be {allowed}, not {reduce_type!r}")
        if isinstance(order, bool):  # a form with no order has is_set_mask in its place
            order, is_set_mask = ReduceOrder.ORDER_VALUE_INDEX, order
        core, row = current(), choices[reduce_type]
        fields = (*masked(core, mask, repeat_time, is_set_mask), dst_rep_stride, src_blk_stride, src_rep_stride, order)
        core.issue(row, fields[: len(row.fields)], dst, src)

    if fixed is not None and len(choices) > 1:
        return _published(call, name, choices[fixed].summary)
    general = _published(call, name, "the reduction that `reduce_type` names")

    @functools.wraps(general)
    def with_type_anywhere(*args: Any, **named: Any) -> None:
        """It is a template argument, so a port may put it first or last."""
        kind = next((each for each in args if type(each) is ReduceType), None)
        if kind is not None:
            named["reduce_type"] = kind
        general(*(each for each in args if type(each) is not ReduceType), **named)

    return with_type_anywhere


block_reduce_sum = _repeat_first("block_reduce_sum", rows.VCGADD)
block_reduce_max = _repeat_first("block_reduce_max", rows.VCGMAX)
block_reduce_min = _repeat_first("block_reduce_min", rows.VCGMIN)
pair_reduce_sum = _repeat_first("pair_reduce_sum", rows.VCPADD)
whole_reduce_sum = _mask_first("whole_reduce_sum", BY_REPEAT, ReduceType.SUM)
whole_reduce_max = _mask_first("whole_reduce_max", BY_REPEAT, ReduceType.MAX)
whole_reduce_min = _mask_first("whole_reduce_min", BY_REPEAT, ReduceType.MIN)
reduce_repeat = _mask_first("reduce_repeat", BY_REPEAT)
reduce_data_block = _mask_first("reduce_data_block", (rows.VCGADD, rows.VCGMAX, rows.VCGMIN))
reduce_pair_elem = _mask_first("reduce_pair_elem", (rows.VCPADD,), ReduceType.SUM)


@api
def repeat_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: int,
    mask: Mask,
    dst_blk_stride: int,
    src_blk_stride: int,
    dst_rep_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """dst = the sum of each repeat. dst_blk_stride has no effect."""
    whole_reduce_sum(
        dst, src, mask, repeat_time, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask=is_set_mask
    )


def _float_type(name: str, dtype: Any) -> DType:
    found = as_dtype(dtype)
    if found.name not in ("float16", "float32"):
        raise Fault("dtype", f"{name} has no {found.name} form; it takes float16, float32")
    return found


@api
def get_reduce_repeat_sum_spr(dtype: Any) -> float:
    """The result of the last count-form `reduce_sum`."""
    core = current()
    core.launch.spec.require(Feature.SUM_REGISTER, "GetReduceRepeatSumSpr")
    return _float_type("GetReduceRepeatSumSpr", dtype).decode(read_register(core, registers.SUM))


@api
def get_reduce_repeat_max_min_spr(dtype: Any) -> tuple[float, int]:
    """The value and index, over all its repeats, that the last `whole_reduce_max` or `whole_reduce_min` found."""
    core = current()
    core.launch.spec.require(Feature.EXTREME_REGISTER, "GetReduceRepeatMaxMinSpr")
    value = _float_type("GetReduceRepeatMaxMinSpr", dtype).decode(read_register(core, registers.EXTREME))
    return value, read_register(core, registers.EXTREME + 8)


get_acc_val = get_reduce_repeat_sum_spr
get_reduce_max_min_count = get_reduce_repeat_max_min_spr

"""Sorting and merging. Results are records of a score and an index, largest score first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import as_dtype, float32, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import sort as rows
from ascemu.isa.instructions.vector.fields import REPEATS
from ascemu.isa.instructions.vector.registers import MERGED_COUNTS
from ascemu.isa.instructions.vector.sort import LISTS, PROPOSAL_SCORE, SORTED_AT_ONCE
from ascemu.isa.plan import Instruction
from ascemu.lang.core import current, operand_type
from ascemu.lang.integers import whole_number
from ascemu.lang.move import data_copy
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import api, params_of, perform
from ascemu.lang.vector.gathering import gather_mask
from ascemu.lang.vector.params import MrgSort4Info, MrgSortSrcList
from ascemu.lang.vector.routines import barrier, read_register

__all__ = [
    "concat",
    "extract",
    "get_mrg_sort_result",
    "get_sort_len",
    "get_sort_offset",
    "mrg_sort",
    "mrg_sort4",
    "proposal_concat",
    "proposal_extract",
    "rp_sort16",
    "sort",
    "sort32",
]

_EVEN, _ODD, _FIRST_OF_FOUR = 1, 2, 3  # GatherMask's patterns


@api
def sort32(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_time: int) -> None:
    """Sort each 32 scores of src0, with their uint32 indices in src1, into 8-byte records."""
    current().issue(rows.VBITSORT, (repeat_time,), dst, src0, src1)


@api
def rp_sort16(dst: LocalTensor, src: LocalTensor, repeat_time: int) -> None:
    """Sort each 16 region proposals."""
    current().issue(rows.VRPSORT16, (repeat_time,), dst, src)


@api
def proposal_concat(dst: LocalTensor, src: LocalTensor, repeat_time: int, mode_number: int) -> None:
    """Write src into field `mode_number` of dst's region proposals, 16 a repeat."""
    current().issue(rows.VCONCAT, (repeat_time, mode_number), dst, src)


@api
def proposal_extract(dst: LocalTensor, src: LocalTensor, repeat_time: int, mode_number: int) -> None:
    """The reverse of `proposal_concat`."""
    current().issue(rows.VEXTRACT, (repeat_time, mode_number), dst, src)


def _merge(row: Instruction, dst: LocalTensor, src: MrgSortSrcList, params: MrgSort4Info) -> None:
    src, params = params_of(src, MrgSortSrcList), params_of(params, MrgSort4Info)
    if not isinstance(params.element_lengths, Sequence | np.ndarray):
        raise Fault("dtype", f"{row.name}: element_lengths must be a list, not {params.element_lengths!r}")
    valid = whole_number(params.valid_bit, "valid_bit")
    lists = [
        each if valid >> index & 1 else src.src1 for index, each in enumerate((src.src1, src.src2, src.src3, src.src4))
    ]
    fields = (tuple(params.element_lengths), params.if_exhausted_suspension, valid, params.repeat_times)
    current().issue(row, fields, dst, *lists)


@api
def mrg_sort4(dst: LocalTensor, src: MrgSortSrcList, params: MrgSort4Info) -> None:
    """Merge up to four sorted lists of region proposals."""
    _merge(rows.VMRGSORT4, dst, src, params)


def _merge_by_lists(
    dst: LocalTensor,
    src: MrgSortSrcList,
    element_count_list: Sequence[int],
    sorted_num: list[int],
    valid_bit: int,
    repeat_time: int,
    is_exhausted_suspension: bool = False,
) -> None:
    row = rows.VMRGSORT4 if current().launch.spec.has(Feature.REGION_PROPOSALS) else rows.VMRGSORT
    _merge(row, dst, src, MrgSort4Info(element_count_list, is_exhausted_suspension, valid_bit, repeat_time))
    if is_exhausted_suspension:
        if not isinstance(sorted_num, list | np.ndarray):
            raise Fault("dtype", f"MrgSort: sorted_num must be a list for it to fill, not {type(sorted_num).__name__}")
        sorted_num[:LISTS] = get_mrg_sort_result()


def mrg_sort(*args: Any, **named: Any) -> None:
    """Merge up to four sorted lists: `(dst, sort_list, params)`.

    Or `(dst, sort_list, element_count_list, sorted_num, valid_bit, repeat_time, is_exhausted_suspension=False)`, which
    on suspension fills the list `sorted_num` with how many records each list gave.
    """
    if len(args) > 3 or "valid_bit" in named:
        perform("MrgSort", _merge_by_lists, args, named)
    else:
        perform("MrgSort", _merge, (rows.VMRGSORT, *args), named)


def get_mrg_sort_result() -> tuple[int, ...]:
    """How many records each of the four lists gave to the last merge."""
    return tuple(read_register(current(), MERGED_COUNTS + 8 * each) for each in range(LISTS))


@api
def get_sort_len(elem_count: int, dtype: Any = float32) -> int:
    """The elements of `dtype` that so many records take."""
    dtype = as_dtype(dtype)
    return whole_number(elem_count, "elem_count") * rows.record_bytes(current().launch.spec, dtype) // dtype.sizeof()


@api
def get_sort_offset(elem_offset: int, dtype: Any = float32) -> int:
    """The element of `dtype` at which a record starts."""
    return get_sort_len(elem_offset, dtype)


@api
def concat(concat: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> LocalTensor:
    """Point `concat` at scores that `sort` can take, and return it. Only the 310P has to rearrange them, in `tmp`."""
    operand_type(src, "Concat: src")
    if not isinstance(concat, LocalTensor):
        raise Fault(
            "dtype", f"Concat: concat must be a LocalTensor, such as LocalTensor(), not {type(concat).__name__}"
        )
    if current().launch.spec.has(Feature.REGION_PROPOSALS):
        proposal_concat(tmp, src, repeat_time, PROPOSAL_SCORE)
        src = tmp
    concat._become(src)
    return concat


def _require_records(name: str) -> None:
    if current().launch.spec.has(Feature.REGION_PROPOSALS):
        raise Fault("not-modelled", f"{name} is not modelled on 310P; use rp_sort16, mrg_sort4 and proposal_extract")


@api
def sort(
    dst: LocalTensor,
    concat: LocalTensor,
    index: LocalTensor,
    tmp: LocalTensor,
    repeat_time: int,
    is_full_sort: bool = False,
) -> None:
    """Sort each 32 scores; with `is_full_sort`, merge them all, through `tmp`, which must be as large as dst."""
    _require_records("Sort")
    sort32(dst, concat, index, repeat_time)
    if not is_full_sort:
        return
    core, total, length = current(), int(repeat_time) * SORTED_AT_ONCE, SORTED_AT_ONCE
    operand_type(tmp, "Sort: tmp")
    lists, elements = tmp.reinterpret_cast(dst.dtype), get_sort_len(1, dst.dtype)
    while True:
        barrier(core)
        data_copy(lists, dst, total * elements)
        barrier(core)
        if length >= total:
            return
        whole = total // (LISTS * length)
        done = whole * LISTS * length
        left = [min(length, total - start) for start in range(done, total, length)]
        for first, lengths, repeats in ((0, [length] * LISTS, whole), (done, left, 1)):
            sources = [lists[(first + each * length) * elements] for each in range(len(lengths))]
            if len(lengths) == 1:
                data_copy(dst[first * elements], sources[0], lengths[0] * elements)
            elif lengths and repeats:
                params = MrgSort4Info(lengths, False, (1 << len(lengths)) - 1, repeats)
                _merge(rows.VMRGSORT, dst[first * elements], MrgSortSrcList(*sources), params)
        length *= LISTS


@api
def extract(dst_value: LocalTensor, dst_index: LocalTensor, sorted: LocalTensor, repeat_time: int) -> None:
    """Split records, 32 a repeat, into their scores and their uint32 indices."""
    _require_records("Extract")
    strides = (1, REPEATS.checked(repeat_time, "Extract"), 8, 0)
    is_half = operand_type(sorted, "Extract: sorted").dtype.bits == 16
    gather_mask(dst_value, sorted, _FIRST_OF_FOUR if is_half else _EVEN, False, 0, strides)
    barrier(current())
    gather_mask(dst_index, sorted.reinterpret_cast(uint32), _ODD, False, 0, strides)

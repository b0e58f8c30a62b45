"""Sorting and merging. Results are records of a score and an index, largest score first."""

import itertools
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, as_dtype, float16, float32, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import sort as instructions
from ascemu.isa.instructions.vector.fields import REPEATS
from ascemu.isa.instructions.vector.sort import LISTS, PROPOSAL_SCORE, SORTED_AT_ONCE
from ascemu.isa.plan import Instruction
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.integers import UInt32, whole_number
from ascemu.lang.move import data_copy
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of, vector_call
from ascemu.lang.vector.gathering import gather_mask
from ascemu.lang.vector.params import Braces, GatherMaskParams, MrgSort4Info, MrgSortSrcList
from ascemu.lang.vector.results import Results, get_mrg_sort_result
from ascemu.lang.vector.routines import OneSite, barrier, room

_EVEN, _ODD, _FIRST_OF_FOUR = 1, 2, 3  # GatherMask's patterns


@vector_call("Sort32", Task.SORTING)
def sort32(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_time: int) -> None:
    """Sort each 32 scores of src0, with their uint32 indices in src1, into 8-byte records.

    The 310P lacks it. Checked: types, alignment, bounds and overlap.
    """
    current().issue(instructions.VBITSORT, (repeat_time,), dst, src0, src1)


@vector_call("RpSort16", Task.SORTING)
def rp_sort16(dst: LocalTensor, src: LocalTensor, repeat_time: int) -> None:
    """Sort each 16 region proposals. Only on the 310P. Checked: types, alignment, bounds and overlap."""
    current().issue(instructions.VRPSORT16, (repeat_time,), dst, src)


@vector_call("ProposalConcat", Task.SORTING)
def proposal_concat(dst: LocalTensor, src: LocalTensor, repeat_time: int, mode_number: int) -> None:
    """Write src into field `mode_number` of dst's region proposals, 16 a repeat.

    Only on the 310P. Checked: types, alignment, bounds and overlap.
    """
    current().issue(instructions.VCONCAT, (repeat_time, mode_number), dst, src)


@vector_call("ProposalExtract", Task.SORTING)
def proposal_extract(dst: LocalTensor, src: LocalTensor, repeat_time: int, mode_number: int) -> None:
    """The reverse of `proposal_concat`, with the same checks."""
    current().issue(instructions.VEXTRACT, (repeat_time, mode_number), dst, src)


def _merge(
    instruction: Instruction, dst: LocalTensor, src: MrgSortSrcList | Braces, params: MrgSort4Info | Braces
) -> None:
    src, params = params_of(src, MrgSortSrcList), params_of(params, MrgSort4Info)
    if not isinstance(params.element_lengths, Sequence | np.ndarray):
        raise Fault("dtype", f"{instruction.name}: element_lengths must be a list, not {params.element_lengths!r}")
    valid = whole_number(params.valid_bit, "valid_bit")
    lists: list[Any] = [
        each if valid >> index & 1 else src.src1 for index, each in enumerate((src.src1, src.src2, src.src3, src.src4))
    ]
    fields = (tuple(params.element_lengths), params.if_exhausted_suspension, valid, params.repeat_times)
    core = current()
    core.issue(instruction, fields, dst, *lists)
    core.state(Results).merged_counts = bool(params.if_exhausted_suspension)
    if params.repeat_times > 1:
        length = params.element_lengths[0] * instructions.record_bytes(core.launch.spec, dst.dtype)
        if any(later.get_phy_addr() - earlier.get_phy_addr() != length for earlier, later in itertools.pairwise(lists)):
            raise Fault("field-range", f"{instruction.name}: repeats need four lists that lie one after another")


@vector_call("MrgSort4", Task.SORTING)
def mrg_sort4(dst: LocalTensor, src: MrgSortSrcList | Braces, params: MrgSort4Info | Braces) -> None:
    """Merge up to four sorted lists of region proposals. Only on the 310P. Checked: as `mrg_sort`."""
    _merge(instructions.VMRGSORT4, dst, src, params)


# fmt: off
@overload
def mrg_sort(dst: LocalTensor, sort_list: MrgSortSrcList | Braces, params: MrgSort4Info | Braces) -> None: ...
@overload
@api(template=("T", "is_exhausted_suspension"))
def mrg_sort(dst: LocalTensor, sort_list: MrgSortSrcList | Braces, element_count_list: Sequence[int],
             sorted_num: list[int], valid_bit: int, repeat_time: int, is_exhausted_suspension: bool = False
             ) -> None: ...
# fmt: on
@vector_call("MrgSort", Task.SORTING, keywords={"src": "sort_list"})
def mrg_sort(dst: LocalTensor, sort_list: MrgSortSrcList | Braces, *args: Any, **named: Any) -> None:
    """Merge up to four sorted lists. On suspension, `sorted_num` is filled with how many records each list gave.

    Checked: types, alignment, bounds, that each list is sorted, that none overlaps dst, and that several repeats have
    four adjacent lists of one length and no suspension.
    """
    given = bind(mrg_sort, args, named, skip=2)
    if "params" in given:
        _merge(instructions.VMRGSORT, dst, sort_list, given["params"])
        return
    suspends, sorted_num = given["is_exhausted_suspension"], given["sorted_num"]
    by_proposals = current().launch.spec.has(Feature.REGION_PROPOSALS)
    params = MrgSort4Info(given["element_count_list"], suspends, given["valid_bit"], given["repeat_time"])
    _merge(instructions.VMRGSORT4 if by_proposals else instructions.VMRGSORT, dst, sort_list, params)
    if suspends:
        if not isinstance(sorted_num, list | np.ndarray):
            raise Fault("dtype", f"MrgSort: sorted_num must be a list for it to fill, not {type(sorted_num).__name__}")
        sorted_num[:LISTS] = get_mrg_sort_result()


@vector_call("GetSortLen", Task.SORTING, ("dtype",))
def get_sort_len(elem_count: int, dtype: DType = float32) -> UInt32:
    """The elements of `dtype` that so many records take."""
    dtype = as_dtype(dtype)
    return (
        whole_number(elem_count, "elem_count")
        * instructions.record_bytes(current().launch.spec, dtype)
        // dtype.sizeof()
    )


@vector_call("GetSortOffset", Task.SORTING, ("dtype",))
def get_sort_offset(elem_offset: int, dtype: DType = float32) -> UInt32:
    """The element of `dtype` at which a record starts."""
    return get_sort_len(elem_offset, dtype)


@vector_call("Concat", Task.SORTING, keywords={"concat": "dst", "concatLocal": "dst"})
def concat(dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> LocalTensor:
    """Point `dst` at scores that `sort` can take, and return it.

    Only the 310P has to rearrange them, in `tmp`, which is otherwise unused. Checked: the type and `repeat_time`.
    """
    _score_type("Concat", operand_type(src, "Concat: src").dtype)
    REPEATS.checked(repeat_time, "Concat")
    if not isinstance(dst, LocalTensor):
        raise Fault("dtype", f"Concat: dst must be a LocalTensor, such as LocalTensor(), not {type(dst).__name__}")
    if current().launch.spec.has(Feature.REGION_PROPOSALS):
        proposal_concat(tmp, src, repeat_time, PROPOSAL_SCORE)
        src = tmp
    dst._become(src)
    return dst


def _score_type(name: str, dtype: DType) -> DType:
    if dtype not in (float16, float32):
        raise Fault("dtype", f"{name} has no {dtype.name} form; it takes float16, float32")
    return dtype


def _require_records(name: str) -> None:
    if current().launch.spec.has(Feature.REGION_PROPOSALS):
        raise Fault("not-modelled", f"{name} is not modelled on 310P; use rp_sort16, mrg_sort4 and proposal_extract")


@vector_call("Sort", Task.SORTING, ("T", "is_full_sort"))
def sort(
    dst: LocalTensor,
    concat: LocalTensor,
    index: LocalTensor,
    tmp: LocalTensor,
    repeat_time: int,
    is_full_sort: bool = False,
) -> None:
    """Sort each 32 scores; with `is_full_sort`, merge them all, through `tmp`, which must be as large as dst.

    Checked: types, alignment, bounds, overlap and the size of `tmp`, which is otherwise unused.
    """
    _require_records("Sort")
    with OneSite() as core:
        sort32(dst, concat, index, repeat_time)
        if is_full_sort:
            _merge_all(core, dst, tmp, int(repeat_time) * SORTED_AT_ONCE)


def _merge_all(core: Core, dst: LocalTensor, tmp: LocalTensor, total: int) -> None:
    """Merge dst's sorted runs, four at a time, until they are one."""
    length = SORTED_AT_ONCE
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
                _merge(instructions.VMRGSORT, dst[first * elements], MrgSortSrcList(*sources), params)
        length *= LISTS


@vector_call("Extract", Task.SORTING, keywords={"sorted": "src", "sortedLocal": "src"})
def extract(dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, repeat_time: int) -> None:
    """Split records, 32 a repeat, into their scores and their uint32 indices.

    On A2, float16 records fill twice as much of dst_index, and the second half is of no use. It leaves a mask of 0.
    Checked: types, alignment, bounds and overlap.
    """
    _require_records("Extract")
    with OneSite() as core:
        dtype = _score_type("Extract", operand_type(src, "Extract: src").dtype)
        repeats = REPEATS.checked(repeat_time, "Extract")
        split_records(dst_value, dst_index, src, repeats)
        if dtype is float16 and core.launch.spec.has(Feature.EXTRACT_OVERRUNS):
            _extract_again(core, dst_index, src.reinterpret_cast(uint32), repeats)


def split_records(scores: LocalTensor, indices: LocalTensor, records: LocalTensor, repeats: int) -> None:
    """`extract`, writing no more indices than there are."""
    strides = GatherMaskParams(repeat_times=repeats, src0_repeat_stride=8)
    gather_mask(scores, records, _FIRST_OF_FOUR if records.dtype is float16 else _EVEN, False, 0, strides)
    barrier(current())
    gather_mask(indices, records.reinterpret_cast(uint32), _ODD, False, 0, strides)


def _extract_again(core: Core, dst_index: LocalTensor, words: LocalTensor, repeats: int) -> None:
    """Go on for as many records again. Those past their buffer hold nothing defined, so the first ones stand in."""
    records, strides = repeats * SORTED_AT_ONCE, GatherMaskParams(repeat_times=repeats, src0_repeat_stride=8)
    needed, held = 2 * records * uint32.sizeof(), room(core, dst_index)
    if held < needed:
        raise Fault(
            "out-of-bounds",
            f"Extract of float16 writes {2 * records} indices on {core.launch.arch.chips}, twice as many as there are "
            f"records; dst_index needs {needed} bytes, and has {held}",
        )
    has_more = room(core, words) >= 2 * records * instructions.RECORD_BYTES
    gather_mask(dst_index[records], words[2 * records] if has_more else words, _ODD, False, 0, strides)

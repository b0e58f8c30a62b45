"""Choosing elements: by a mask of bytes or bits, and by rank."""

from __future__ import annotations

import math
from typing import Any

from ascemu.isa.dtypes import float16, float32, int8, int16, int32, uint8, uint16, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel.calls import FLOATS, Workspace, align, dtype_of, library, padded, size_of
from ascemu.lang.highlevel.layout import arange, rearrange
from ascemu.lang.highlevel.params import SelectWithBytesMaskShapeInfo, SumParams, TopKMode
from ascemu.lang.highlevel.sweeps import View, convert, rows_of, settle, sweep
from ascemu.lang.highlevel.tilings import layout_of
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector import CMPMODE, SelMode
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.routines import handshake
from ascemu.lang.vector.sorting import split_records

__all__ = ["dropout", "select", "select_with_bytes_mask", "topk"]

_SORTED_AT_ONCE = 32
_RECORD_BYTES = 8
_SIGNED = {uint16: int16, uint32: int32}


def _shape(api: str, info: Any) -> tuple[int, int, int]:
    info = params_of(info, SelectWithBytesMaskShapeInfo)
    rows, width, mask_width = (size_of(api, name, value) for name, value in vars(info).items())
    return rows, width, mask_width


def _keep(dst: LocalTensor, bits: LocalTensor, src: LocalTensor, otherwise: float, count: int) -> None:
    vector.select(dst, bits, src, otherwise, SelMode.VSEL_TENSOR_SCALAR_MODE, count)
    settle()


def _keep_by_bytes(
    tensors: tuple[LocalTensor, LocalTensor, LocalTensor],
    test: CMPMODE,
    otherwise: float,
    shape: tuple[int, int, int],
    workspace: Workspace,
) -> None:
    """dst = src where the mask's element passes `test` against 0."""
    (dst, src, mask), (rows, width, mask_width) = tensors, shape
    if mask_width < width:
        raise Fault("field-range", f"{workspace.api}: the mask's rows have {mask_width} elements, fewer than {width}")
    mask = mask.reinterpret_cast(_SIGNED.get(mask.dtype, mask.dtype))
    numbers = float32 if mask.dtype.bits == 32 else float16
    lanes, total = REPEAT_BYTES // numbers.sizeof(), rows * width
    if mask_width == width:  # any split will do
        width = mask_width = lanes

    def need(lines: int) -> int:
        return align(lines * width, lanes) * numbers.sizeof()

    memory = workspace.rest(need(1) + align(need(1) // 16))
    step = max(1, (memory.get_size() - 2 * REPEAT_BYTES) * 16 // 17 // max(1, width * numbers.sizeof()))
    flags, bits = memory.reinterpret_cast(numbers), memory[need(step) :]
    for start in range(0, total, step * width or 1):
        count = min(step * width, total - start)
        if count % lanes:  # Compare reads whole repeats
            sweep(vector.duplicate, [View(flags[count // lanes * lanes :])], 1, lanes, 0)
        size = (1, count) if mask_width == width else (count // width, width)
        convert(rows_of(flags, width), rows_of(mask[start // width * mask_width :], mask_width), *size)
        vector.compares(bits, flags, 0, test, align(count, lanes))
        settle()
        _keep(dst[start:], bits, src[start:], otherwise, count)


@library
def select(
    dst: LocalTensor,
    src0: LocalTensor | float,
    src1: LocalTensor | float,
    mask: LocalTensor,
    info: SelectWithBytesMaskShapeInfo,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = src0 where the mask's element is 0, and src1 elsewhere. One of the two is a scalar."""
    api, first = "SelectWithBytesMask", isinstance(src0, Tensor)
    if first == isinstance(src1, Tensor):
        raise Fault("dtype", f"{api}: one of src0 and src1 must be a tensor, and the other a scalar")
    pair: Any = (src0, src1) if first else (src1, src0)
    dtype_of(api, FLOATS, dst=dst, src=pair[0])
    dtype_of(api, (int8, uint8, int16, uint16, int32, uint32), mask=mask)
    test = CMPMODE.EQ if first else CMPMODE.NE
    _keep_by_bytes((dst, pair[0], mask), test, pair[1], _shape(api, info), Workspace(api, temp_buffer))


select_with_bytes_mask = select


@library
def dropout(
    dst: LocalTensor,
    src: LocalTensor,
    mask: LocalTensor,
    keep_prob: float,
    info: SelectWithBytesMaskShapeInfo,
    *,
    temp_buffer: LocalTensor | None = None,
    dropout_mode: int = 0,
    is_init_bit_mode: bool = False,
) -> None:
    """dst = src / keep_prob where the mask is set, else 0. A mask with rows shorter than src's holds bits."""
    dtype_of("DropOut", FLOATS, dst=dst, src=src)
    dtype_of("DropOut", [uint8], mask=mask)
    rows, width, mask_width = shape = _shape("DropOut", info)
    if not 0 < keep_prob <= 1:
        raise Fault("field-range", f"DropOut: keep_prob is {keep_prob}, but must be above 0 and at most 1")
    if dropout_mode in (1, 2) or (dropout_mode == 0 and mask_width >= width):
        _keep_by_bytes((dst, src, mask), CMPMODE.NE, 0, shape, Workspace("DropOut", temp_buffer))
    elif dropout_mode == 3 or mask_width * 8 == width or mask_width % BLOCK_BYTES:
        _keep(dst, mask, src, 0, rows * width)
    else:
        for line in range(rows):
            _keep(dst[line * width :], mask[line * mask_width :], src[line * width :], 0, width)
    sweep(vector.muls, [View(dst), View(dst)], 1, rows * width, 1 / keep_prob)


@library
def topk(
    dst_value: LocalTensor,
    dst_index: LocalTensor,
    src: LocalTensor,
    src_index: LocalTensor | None = None,
    finish: LocalTensor | None = None,
    k: int = 1,
    tiling: Any = None,
    topk_info: SumParams | None = None,
    is_largest: bool = True,
    *,
    temp_buffer: LocalTensor | None = None,
    is_init_index: bool = False,
    is_hasfinish: bool = False,
    topk_mode: TopKMode = TopKMode.TOPK_NORMAL,
) -> None:
    """Each row's k largest or smallest elements in order, with their indices.

    Rows of results are padded to whole blocks, but in TOPK_NSMALL. A row that `finish` marks gets the index n.
    """
    dtype, workspace = dtype_of("TopK", FLOATS, dst_value=dst_value, src=src), Workspace("TopK", temp_buffer)
    dtype_of("TopK", (int32, uint32), dst_index=dst_index, src_index=src_index if is_init_index else None)
    info = params_of(topk_info, SumParams)
    rows, inner, length = layout_of("TopK", src, (info.outter, info.inner, info.n))
    if inner % _SORTED_AT_ONCE or not 1 <= size_of("TopK", "k", k) <= length:
        raise Fault("field-range", f"TopK: inner, {inner}, must be a multiple of 32, and k, {k}, within 1..{length}")
    small = topk_mode == TopKMode.TOPK_NSMALL
    value_pitch, index_pitch = padded(k, dtype), padded(k, int32)
    values = workspace.take(dtype, rows * value_pitch) if small else dst_value
    indices = workspace.take(dst_index.dtype, rows * index_pitch) if small else dst_index
    scores, order = workspace.take(dtype, inner), workspace.take(uint32, inner)
    records, spare = (workspace.take(dtype, inner * _RECORD_BYTES // dtype.sizeof()) for _ in range(2))
    if src_index is None or not is_init_index:
        src_index, index_step = workspace.take(int32, inner), 0
        arange(src_index, 0, 1, inner)
    else:
        index_step = inner * small
    done = _finished(finish, rows) if is_hasfinish and finish is not None else set()
    for line in range(rows):
        if length < inner:
            sweep(vector.duplicate, [View(scores)], 1, inner, -math.inf)
        sweep(vector.muls, [View(scores), View(src[line * inner :])], 1, length, 1 if is_largest else -1)
        labels = src_index[line * index_step :].reinterpret_cast(uint32)
        vector.sort(records, scores, labels, spare, inner // _SORTED_AT_ONCE, inner > _SORTED_AT_ONCE)
        settle()
        split_records(scores, order, records, -(-k // _SORTED_AT_ONCE))
        settle()
        sweep(vector.muls, [View(values[line * value_pitch :]), View(scores)], 1, k, 1 if is_largest else -1)
        target = View(indices[line * index_pitch :]).seen_as(uint32)
        if line in done:
            sweep(vector.duplicate, [target], 1, k, length)
        else:
            convert(target, View(order), 1, k)
    if small:
        rearrange(dst_value, values, (rows, k), lambda line, place: line * value_pitch + place, workspace)
        rearrange(dst_index, indices, (rows, k), lambda line, place: line * index_pitch + place, workspace)


def _finished(finish: LocalTensor, rows: int) -> set[int]:
    handshake(HardEvent.V_S)
    done = {line for line in range(rows) if finish.get_value(line)}
    handshake(HardEvent.S_V)
    return done

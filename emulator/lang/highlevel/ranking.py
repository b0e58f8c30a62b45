"""The largest or smallest elements of each row, by sorting."""

from __future__ import annotations

from typing import overload

from ascemu.isa.dtypes import float16, int32, uint32
from ascemu.isa.instructions.vector.sort import RECORD_BYTES, SORTED_AT_ONCE
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library
from ascemu.lang.highlevel.layout import count_up
from ascemu.lang.highlevel.params import SumParams, TopKMode
from ascemu.lang.highlevel.rearranging import as_bits
from ascemu.lang.highlevel.sweeps import MOST_REPEATS, View, settle
from ascemu.lang.highlevel.temp_sizes import padded
from ascemu.lang.highlevel.tilings import TopkTiling
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import GatherMaskParams
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces
from ascemu.lang.vector.routines import handshake

_LONGEST_ROW = 4096
_EVEN, _ODD, _FIRST_OF_FOUR = 1, 2, 3  # GatherMask's patterns


def _negate(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    sweeps.sweep(vector.muls, (View(dst), View(src)), 1, count, -1)


def _sort_long_rows(call: Call, rows: int, inner: int, k: int, workspace: Workspace) -> None:
    """One row after another is sorted whole, and its first k records are split."""
    dtype = call.src.dtype
    per_record = RECORD_BYTES // dtype.sizeof()
    records, spare = (workspace.take(dtype, inner * per_record) for _ in range(2))
    labels = call.src_index if call.is_init_index else workspace.take(int32, inner)
    if not call.is_init_index:
        count_up(labels, 0, 1, inner)
    one_repeat = GatherMaskParams(repeat_times=1, src0_repeat_stride=8)
    for row in range(rows):
        scores = call.src[row * inner :]
        if not call.is_largest:
            _negate(spare, scores, inner)
        vector.sort(
            records, scores if call.is_largest else spare, as_bits(labels), spare, inner // SORTED_AT_ONCE, True
        )
        settle()
        values, indices = call.dst_value[row * padded(k, dtype) :], call.dst_index[row * padded(k, int32) :]
        pattern = _FIRST_OF_FOUR if dtype is float16 else _EVEN
        vector.gather_mask(values, records, pattern, True, k * per_record, one_repeat)
        vector.gather_mask(as_bits(indices), records.reinterpret_cast(uint32), _ODD, True, 2 * k, one_repeat)
        settle()


def _sort_short_rows(call: Call, rows: int, k: int, workspace: Workspace) -> None:
    """All rows are sorted at once, and a pattern picks the first k records of each."""
    dtype, count = call.src.dtype, rows * SORTED_AT_ONCE
    records = workspace.take(dtype, count * RECORD_BYTES // dtype.sizeof())
    scores, labels = call.src, call.src_index
    if not call.is_init_index:
        labels = workspace.take(int32, count)
        count_up(labels, 0, 1, SORTED_AT_ONCE)
        if rows > 1:
            sweeps.convert(
                sweeps.rows_of(labels[SORTED_AT_ONCE:], SORTED_AT_ONCE), View(labels), rows - 1, SORTED_AT_ONCE
            )
    if not call.is_largest:
        scores = workspace.take(dtype, count)
        _negate(scores, call.src, count)
    for first in range(0, count, MOST_REPEATS * SORTED_AT_ONCE):
        repeats = min(MOST_REPEATS, (count - first) // SORTED_AT_ONCE)
        target = records[first * RECORD_BYTES // dtype.sizeof() :]
        vector.sort32(target, scores[first:], as_bits(labels[first:]), repeats)
    settle()
    splits = (as_bits(call.dst_value), 0), (as_bits(call.dst_index), 1)
    patterns = [workspace.take(dst.dtype, BLOCK_BYTES // dst.dtype.sizeof()) for dst, _ in splits]
    handshake(HardEvent.V_S)
    for (dst, place), pattern in zip(splits, patterns, strict=True):
        _store_pattern(pattern, sum(1 << record * RECORD_BYTES // dst.dtype.sizeof() + place for record in range(k)))
    handshake(HardEvent.S_V)
    each_row = GatherMaskParams(repeat_times=rows, src0_repeat_stride=8, src1_repeat_stride=0)
    for (dst, _), pattern in zip(splits, patterns, strict=True):
        vector.gather_mask(dst, records.reinterpret_cast(dst.dtype), pattern, False, 0, each_row)
    settle()


def _store_pattern(pattern: LocalTensor, bits: int) -> None:
    """A bit for each element of one repeat."""
    width = pattern.dtype.bits
    for word in range(REPEAT_BYTES // pattern.dtype.sizeof() // width):
        pattern.set_value(word, bits >> word * width & (1 << width) - 1)


def _mark_finished(call: Call, rows: int, k: int, length: int) -> None:
    handshake(HardEvent.V_S)
    finished = [row for row in range(rows) if call.finish.get_value(row)]
    handshake(HardEvent.S_V)
    for row in finished:
        sweeps.fill(call.dst_index[row * padded(k, int32) :], length, k)


# fmt: off
@overload
def topk(dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, src_index: LocalTensor | None,
         finish: LocalTensor | None, k: int, tiling: TopkTiling | None, topk_info: SumParams | Braces,
         is_largest: bool = True, *, temp_buffer: LocalTensor | None = None, is_init_index: bool = False,
         is_hasfinish: bool = False, is_reuse_source: bool = False,
         topk_mode: TopKMode = TopKMode.TOPK_NORMAL) -> None: ...
@overload
def topk(dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, src_index: LocalTensor | None,
         finish: LocalTensor | None, temp_buffer: LocalTensor, k: int, tiling: TopkTiling | None,
         topk_info: SumParams | Braces, is_largest: bool = True, *, is_init_index: bool = False,
         is_hasfinish: bool = False, is_reuse_source: bool = False,
         topk_mode: TopKMode = TopKMode.TOPK_NORMAL) -> None: ...
@overload
def topk(dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, src_index: LocalTensor | None = None,
         finish: LocalTensor | None = None, *, k: int, topk_info: SumParams | Braces, tiling: TopkTiling | None = None,
         is_largest: bool = True, temp_buffer: LocalTensor | None = None, is_init_index: bool = False,
         is_hasfinish: bool = False, is_reuse_source: bool = False,
         topk_mode: TopKMode = TopKMode.TOPK_NORMAL) -> None: ...
# fmt: on
@declare(
    "TopK",
    Task.SORTING,
    "T",
    "is_init_index",
    "is_hasfinish",
    "is_reuse_source",
    "topk_mode",
    no_ops=("tiling", "is_reuse_source"),
    keywords={
        "srcIndexLocal": "src_index",
        "finishLocal": "finish",
        "tmpLocal": "temp_buffer",
        "tilling": "tiling",
        "topKInfo": "topk_info",
        "isReuseSrc": "is_reuse_source",
    },
)
@library
def topk(call: Call) -> None:
    """Each row's k largest or smallest elements in order, with their indices. The 310P's is not modelled.

    Rows are a multiple of 32 elements up to 4096, or 32 in TOPK_NSMALL. Their padding is sorted too, so fill it with
    infinities. Rows of results are padded to whole blocks, but in TOPK_NSMALL. A row that `finish` marks gets the
    index n.
    """
    dtype, is_small = call.dtype_of(FLOATS, "dst_value", "src"), call.topk_mode == TopKMode.TOPK_NSMALL
    call.dtype_of((int32, uint32), "dst_index", *(["src_index"] if call.is_init_index else []))
    info = params_of(call.topk_info, SumParams)
    rows, k = call.size("outter", info.outter, 1), call.size("k", call.k, 1)
    length = call.size("n", info.n, k)
    inner, most = call.size("inner", info.inner, length), SORTED_AT_ONCE if is_small else _LONGEST_ROW
    message = f"inner is {inner}, but must be a multiple of {SORTED_AT_ONCE}, and at most {most} in this mode"
    call.require(inner % SORTED_AT_ONCE == 0 and inner <= most, message)
    call.require(not (is_small and call.is_hasfinish), "TOPK_NSMALL does not take is_hasfinish")
    pitches = {"dst_value": k if is_small else padded(k, dtype), "dst_index": k if is_small else padded(k, int32)}
    reads = {"src": rows * inner} | ({"src_index": rows * inner if is_small else inner} if call.is_init_index else {})
    call.keep_apart({name: rows * pitch for name, pitch in pitches.items()}, reads)
    workspace = call.workspace(temp_sizes.topk(rows, inner, is_small, call.is_init_index, call.is_largest))
    if is_small:
        _sort_short_rows(call, rows, k, workspace)
    else:
        _sort_long_rows(call, rows, inner, k, workspace)
    if not call.is_largest:
        _negate(call.dst_value, call.dst_value, rows * pitches["dst_value"])
    if call.is_hasfinish:
        _mark_finished(call, rows, k, length)

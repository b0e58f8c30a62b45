"""DataCopy of a slice of a many-dimensional tensor. As in the vendor's library, it is one copy for each row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NoReturn

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.padded import PAD_IN, PAD_OUT
from ascemu.isa.instructions.move.plain import MOVE_BURSTS
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import Field
from ascemu.lang.atomics import atomic_mode
from ascemu.lang.copy_params import SliceInfo
from ascemu.lang.core import current
from ascemu.lang.tensor import Tensor

_NAME = "DataCopy with SliceInfo"
_AXES = Field("dim_value", 8, 1)
_ROWS = Field("the number of rows", 6 * 256, 1, "the library lists them on the stack; split the copy")
_MEMBERS = tuple(Field(name, (1 << 32) - 1) for name in SliceInfo.__slots__)


def _refuse(code: str, rule: str) -> NoReturn:
    raise Fault(code, f"{_NAME}: {rule}")


def _checked(infos: Any, axes: int) -> list[SliceInfo]:
    if not isinstance(infos, Sequence) or len(infos) < axes or not all(isinstance(i, SliceInfo) for i in infos):
        _refuse("dtype", f"dim_value is {axes}, so each side needs a list of {axes} SliceInfo")
    return [SliceInfo(*(f.checked(getattr(info, f.name), _NAME) for f in _MEMBERS)) for info in infos[:axes]]


def _picks(info: SliceInfo, length: int) -> int:
    """How many runs of `length` fit between the first and last index."""
    picks = (info.end_index - info.start_index + 1 + info.stride) // (length + info.stride) if length else 0
    if picks < 1:
        _refuse("field-range", f"no run of {length} fits from start_index {info.start_index} to {info.end_index}")
    return picks


def _require_exact_fit(side: str, infos: list[SliceInfo], run: int) -> None:
    """The vendor's rule: along the innermost axis, the last run ends at the last index."""
    first = infos[0]
    if (first.end_index - first.start_index + 1 + first.stride) % (run + first.stride):
        _refuse(
            "field-range",
            f"indices {first.start_index} to {first.end_index} of {side} are not a whole number of runs of {run} "
            f"elements with gaps of {first.stride}",
        )
    for info in infos:
        if 0 < info.shape_value < info.end_index:
            _refuse("field-range", f"end_index {info.end_index} of {side} is past its shape_value {info.shape_value}")


def _row_starts(tensor: Tensor, infos: list[SliceInfo]) -> list[int]:
    shape = [info.shape_value for info in infos] if infos[0].shape_value else tensor.shape
    if len(shape) < len(infos) - 1:
        _refuse("field-range", "set shape_value in each SliceInfo, or give the tensor a ShapeInfo")
    if any(info.burst_len != 1 for info in infos[1:]):
        _refuse("field-range", "burst_len must be 1 on every axis but the first")
    _ROWS.checked(math.prod(_picks(info, 1) for info in infos[1:]), _NAME)
    starts, pitch = [infos[0].start_index], 1
    for info, inner in zip(infos[1:], shape, strict=False):
        pitch *= inner
        indices = range(info.start_index, info.end_index + 1, info.stride + 1)
        starts = [start + index * pitch for index in indices for start in starts]
    return starts


def copy_slices(dst: Tensor, src: Tensor, dst_slice_info: Any, src_slice_info: Any, dim_value: int = 1) -> None:
    if {dst._type.space, src._type.space} != {Space.GM, Space.UB}:
        _refuse("dtype", f"it copies between GM and UB, not {src._type.space.name}→{dst._type.space.name}")
    axes = _AXES.checked(dim_value, _NAME)
    targets, sources = _checked(dst_slice_info, axes), _checked(src_slice_info, axes)
    size, blocks = dst.dtype.sizeof(), sources[0].burst_len
    run = blocks * BLOCK_BYTES // size
    bursts = _picks(sources[0], run)
    dst_rows, src_rows = _row_starts(dst, targets), _row_starts(src, sources)
    if targets[0].burst_len != blocks or len(dst_rows) != len(src_rows):
        _refuse(
            "field-range",
            f"both sides must pick alike, but src has {len(src_rows)} rows with burst_len {blocks} and dst has "
            f"{len(dst_rows)} with {targets[0].burst_len}",
        )
    for side, infos in (("dst", targets), ("src", sources)):
        _require_exact_fit(side, infos, run)
    core, inward = current(), dst._type.space is Space.UB
    src_gap, dst_gap = sources[0].stride * size, targets[0].stride * size
    gm_gap, ub_gap = (src_gap, dst_gap) if inward else (dst_gap, src_gap)
    if bursts > 1 and ub_gap % BLOCK_BYTES:
        _refuse("misaligned", f"the stride in UB is {ub_gap} bytes, but must be a multiple of {BLOCK_BYTES}")
    fields: tuple[int, ...]
    if gm_gap % BLOCK_BYTES == 0:
        row, fields = MOVE_BURSTS, (bursts, blocks, src_gap // BLOCK_BYTES, dst_gap // BLOCK_BYTES, atomic_mode(core))
    elif inward:
        row, fields = PAD_IN, (bursts, blocks * BLOCK_BYTES, gm_gap, ub_gap // BLOCK_BYTES, 0, 0, 0)
    else:
        row, fields = PAD_OUT, (bursts, blocks * BLOCK_BYTES, ub_gap // BLOCK_BYTES, gm_gap, atomic_mode(core))
    for dst_start, src_start in zip(dst_rows, src_rows, strict=True):
        core.issue(row, fields, dst[dst_start:], src[src_start:])

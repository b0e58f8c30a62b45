"""Calls that change a tensor's format: the high-level Transpose, and TransData.

An NZ matrix is its strips of 16 columns, one after another. Its rows and columns are padded to multiples of 16.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple, overload

from ascemu.isa.dtypes import bfloat16, float16, float32, int16, int32, uint16, uint32
from ascemu.isa.instructions.vector.transpose import TransposeType
from ascemu.lang.api import Task
from ascemu.lang.enums import DataFormat
from ascemu.lang.highlevel import rearranging, sweeps, temp_sizes
from ascemu.lang.highlevel.calls import Call, declare, library
from ascemu.lang.highlevel.expression import Value, floor
from ascemu.lang.highlevel.params import TransDataConfig, TransDataParams
from ascemu.lang.highlevel.sweeps import View, rows_of
from ascemu.lang.highlevel.temp_sizes import STRIP, align
from ascemu.lang.highlevel.tilings import ConfusionTransposeTiling
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.system.layouts import Layout
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces

_SWAPS = (TransposeType.TRANSPOSE_NZ2ND_0213, TransposeType.TRANSPOSE_NZ2NZ_0213)
_SPLITS = (TransposeType.TRANSPOSE_NZ2NZ_012_WITH_N, TransposeType.TRANSPOSE_NZ2ND_012_WITH_N)
_MERGES = (TransposeType.TRANSPOSE_NZ2ND_012_WITHOUT_N, TransposeType.TRANSPOSE_NZ2NZ_012_WITHOUT_N)
_TO_NZ = (TransposeType.TRANSPOSE_NZ2NZ_012_WITH_N, TransposeType.TRANSPOSE_NZ2NZ_012_WITHOUT_N)


class _Heads(NamedTuple):
    """Each batch has `number` matrices of `rows` padded rows and `width` columns, apart or side by side."""

    batches: int
    number: int
    rows: int
    width: int

    @property
    def apart(self) -> int:
        """A batch's elements when each head is a matrix of its own."""
        return self.number * self.rows * align(self.width, STRIP)

    @property
    def merged(self) -> int:
        return self.rows * align(self.number * self.width, STRIP)

    def in_nz(self, row: Value, column: Value) -> Value:
        strip = floor((column + 0.5) / STRIP)
        return strip * (self.rows * STRIP - STRIP) + column + row * STRIP


def _heads(call: Call, kind: TransposeType) -> _Heads:
    tiling = call.tiling
    if kind in _SWAPS:
        rows = tiling.param4
    else:
        rows = STRIP * (tiling.param7 if kind is TransposeType.TRANSPOSE_NZ2NZ_012_WITH_N else tiling.param6)
    sizes = tiling.param1, tiling.param2, rows, tiling.param3
    return _Heads(*(call.size("each size in the tiling", each, 1) for each in sizes))


def _move_strips(dst: LocalTensor, src: LocalTensor, kind: TransposeType, heads: _Heads) -> None:
    """One batch whose heads are whole strips."""
    _, count, rows, width = heads
    if kind in _TO_NZ:
        sweeps.convert(View(dst), View(src), 1, heads.apart)
        return
    for head, column in itertools.product(range(count), range(0, width, STRIP)):
        if kind is TransposeType.TRANSPOSE_NZ2ND_012_WITH_N:
            start, stride = head * rows * width + column, width
        elif kind is TransposeType.TRANSPOSE_NZ2NZ_0213:
            start, stride = column * count + head * STRIP, count * width
        else:
            start, stride = head * width + column, count * width
        sweeps.convert(rows_of(dst[start:], stride), rows_of(src[(head * width + column) * rows :], STRIP), rows, STRIP)


def _gather_heads(dst: LocalTensor, src: LocalTensor, kind: TransposeType, heads: _Heads, workspace: Workspace) -> None:
    """One batch whose heads are not whole strips. Padding repeats the last column."""
    _, count, rows, width = heads

    def from_merged(head: int) -> Callable[[Value, Value], Value]:
        return lambda row, column: heads.in_nz(row, column.at_most(width - 1) + head * width)

    def from_apart(row: Value, column: Value) -> Value:
        column = column.at_most(count * width - 1)
        head = floor((column + 0.5) / width)
        return heads.in_nz(row, column - head * width) + head * (heads.apart // count)

    matrices = [from_merged(head) for head in range(count)] if kind in _SPLITS else [from_apart]
    padded = align(width if kind in _SPLITS else count * width, STRIP)
    step = STRIP if kind in _TO_NZ else padded
    for (index, source_of), first in itertools.product(enumerate(matrices), range(0, padded, step)):

        def shifted(row: Value, column: Value, first: int = first, source: Callable[..., Value] = source_of) -> Value:
            return source(row, column + first)

        rearranging.gather(dst[(index * padded + first) * rows :], src, rows, step, shifted, workspace)


# fmt: off
@overload
def confusion_transpose(dst: LocalTensor, src: LocalTensor, transpose_type: TransposeType,
                        tiling: ConfusionTransposeTiling, *, temp_buffer: LocalTensor | None = None) -> None: ...
@overload
def confusion_transpose(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, transpose_type: TransposeType,
                        tiling: ConfusionTransposeTiling) -> None: ...
# fmt: on
@declare("ConfusionTranspose", Task.LIBRARY, "T", cpp_aliases=("Transpose",))
@library
def confusion_transpose(call: Call) -> None:
    """Swap, split or merge the heads of NZ data, or transpose a matrix whose sides are multiples of 16.

    It takes the first seven `TransposeType`s, and the tiling from `get_transpose_tiling_info`.
    """
    dtype = call.dtype_of((float16, float32, int16, uint16, int32, uint32), "dst", "src")
    kinds = (*_SWAPS, *_SPLITS, *_MERGES, TransposeType.TRANSPOSE_ND2ND_ONLY)
    call.require(call.transpose_type in kinds, f"the type {call.transpose_type!r} is not modelled", "not-modelled")
    kind = TransposeType(call.transpose_type)
    if kind is TransposeType.TRANSPOSE_ND2ND_ONLY:
        rows, width = (
            call.size("each size in the tiling", each, 1) for each in (call.tiling.param1, call.tiling.param2)
        )
        call.require(rows % STRIP == 0 and width % STRIP == 0, f"{rows} × {width} must be multiples of {STRIP}")
        call.keep_apart({"dst": rows * width}, {"src": rows * width})
        rearranging.turn(rows_of(call.dst, rows), rows_of(call.src, width), rows, width)
        return
    heads = _heads(call, kind)
    written, read = heads.merged if kind in _MERGES else heads.apart, heads.merged if kind in _SPLITS else heads.apart
    call.keep_apart({"dst": heads.batches * written}, {"src": heads.batches * read})
    workspace = call.workspace(temp_sizes.transpose(kind, heads.rows, dtype.sizeof()))
    for batch in range(heads.batches):
        dst, src = call.dst[batch * written :], call.src[batch * read :]
        if heads.width % STRIP:
            _gather_heads(dst, src, kind, heads, workspace)
        else:
            _move_strips(dst, src, kind, heads)


def _volume(call: Call, config: TransDataConfig) -> list[int]:
    """N, C, D and H × W, from the side that is NCDHW."""
    params, formats = params_of(call.params, TransDataParams), {config.src_format, config.dst_format}
    pairs = {DataFormat.NCDHW, DataFormat.NDC1HWC0}, {DataFormat.NCDHW, DataFormat.FRACTAL_Z_3D}
    call.require(formats in pairs, "it converts between NCDHW and either NDC1HWC0 or FRACTAL_Z_3D")
    shapes = [each.shape if isinstance(each, Layout) else each for each in (params.src_layout, params.dst_layout)]
    plain, blocked = shapes if config.src_format == DataFormat.NCDHW else shapes[::-1]
    call.require(len(plain) == 5, f"an NCDHW shape has five sizes, not {len(plain)}")
    n, c, d, h, w = (call.size("each size", each, 1) for each in plain)
    c1, n1 = -(-c // STRIP), -(-n // STRIP)
    wanted = (n, d, c1, h, w, STRIP) if formats == pairs[0] else (d, c1, h, w, n1, STRIP, STRIP)
    call.require(tuple(blocked) == wanted, f"the other shape must be {wanted}, not {tuple(blocked)}")
    return [n, c, d, h * w]


# fmt: off
@overload
def trans_data(dst: LocalTensor, src: LocalTensor, params: TransDataParams | Braces, *,
               config: TransDataConfig | Braces, temp_buffer: LocalTensor | None = None) -> None: ...
@overload
def trans_data(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, params: TransDataParams | Braces, *,
               config: TransDataConfig | Braces) -> None: ...
# fmt: on
@declare("TransData", Task.LIBRARY, "config", "T", "U", "S")
@library
def trans_data(call: Call) -> None:
    """Convert 16-bit data between NCDHW, whose H × W is padded to whole blocks, and NDC1HWC0 or FRACTAL_Z_3D.

    Channels and images that fill up a block of 16 become zeros. The 310P lacks it.
    """
    call.require_chip()
    dtype, config = (
        call.dtype_of((float16, bfloat16, int16, uint16), "dst", "src"),
        params_of(call.config, TransDataConfig),
    )
    images, channels, depth, area = _volume(call, config)
    is_fractal = DataFormat.FRACTAL_Z_3D in (config.src_format, config.dst_format)
    plain, blocked = ("src", "dst") if config.src_format == DataFormat.NCDHW else ("dst", "src")
    stride, groups, all_images = (
        align(area, STRIP),
        -(-channels // STRIP),
        align(images, STRIP) if is_fractal else images,
    )
    counts = {plain: images * channels * depth * stride, blocked: all_images * groups * depth * area * STRIP}
    call.keep_apart({"dst": counts["dst"]}, {"src": counts["src"]})
    size = temp_sizes.trans_data(images, channels, depth, area, is_fractal, plain == "src")
    tile = call.workspace(size).take(dtype, stride * STRIP)
    if blocked == "dst" and (channels % STRIP or all_images > images):
        sweeps.fill(rearranging.as_bits(call.dst), 0, counts["dst"])
    for image, plane, group in itertools.product(range(images), range(depth), range(groups)):
        members, first = min(STRIP, channels - group * STRIP), (plane * groups + group) * area
        by_channel = rows_of(
            getattr(call, plain)[((image * channels + group * STRIP) * depth + plane) * stride :], depth * stride
        )
        start = first * all_images + image if is_fractal else image * depth * groups * area + first
        by_place = rows_of(getattr(call, blocked)[start * STRIP :], STRIP * (all_images if is_fractal else 1))
        if plain == "src":
            rearranging.turn(rows_of(tile, STRIP), by_channel, members, stride)
            sweeps.convert(by_place, rows_of(tile, STRIP), area, members)
        else:
            rearranging.turn(rows_of(tile, stride), by_place, area, STRIP)
            sweeps.convert(by_channel, rows_of(tile, stride), members, stride)

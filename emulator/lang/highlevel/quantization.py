"""Converting to and from quantised integers."""

from __future__ import annotations

from typing import Any, overload

from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32, uint32, uint64
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, library_by_types
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.params import AntiQuantShapeInfo, DeQuantMode, DequantParams, QuantConfig
from ascemu.lang.highlevel.program import Layout, column, matrix, row, run
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.highlevel.temp_sizes import padded, per_block
from ascemu.lang.highlevel.tilings import has_shape
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import GatherMaskParams
from ascemu.lang.vector.forms import Scalar, params_of
from ascemu.lang.vector.params import Braces
from ascemu.lang.vector.routines import handshake

Config = QuantConfig | Braces | None
ShapeInfo = AntiQuantShapeInfo | Braces | None

_SCALES_UNIT = 32
_EVEN = 1  # GatherMask's pattern
_LARGEST_HALF = 65504
_DEQUANT_SCALES = {float16: (uint64,), float32: (float32, bfloat16), bfloat16: (float32, bfloat16)}  # by dst's type


def _tensor(value: Any) -> LocalTensor | None:
    return value if isinstance(value, LocalTensor) else None


def _tensors(call: Call, *names: str) -> list[str]:
    return [name for name in names if _tensor(getattr(call, name))]


def _quant_counts(call: Call, by_channel: list[str]) -> tuple[int, int]:
    """The number of elements, and the number of scales or 0."""
    fixed = params_of(call.config or (), QuantConfig)
    is_fixed = fixed.calc_count and fixed.work_local_size and (fixed.scale_count or not by_channel)
    count = call.size("count", fixed.calc_count) if is_fixed else call.count_or("src")
    if call.temp_buffer is not None:
        held = call.temp_buffer.get_length()
        call.require(fixed.work_local_size <= held, f"work_local_size exceeds the buffer's {held} bytes", "capacity")
    call.require_blocks("src", count, call.src.dtype)
    if not by_channel:
        return count, 0
    stated = fixed.scale_count if is_fixed else call.scale_count
    width = call.size("scale_count", call.scale.get_size() if stated is None else stated, 1)
    message = f"scale_count is {width}, but must be a multiple of {_SCALES_UNIT} that divides the count, {count}"
    call.require(width % _SCALES_UNIT == 0 and count % width == 0, message)
    message = f"offset_count is {call.offset_count}, but must equal scale_count, {width}"
    call.require(is_fixed or call.offset_count in (None, width), message)
    return count, width


# fmt: off
@overload
def ascend_quant(dst: LocalTensor, src: LocalTensor, scale: float, offset: float, count: int | None = None,
                 temp_buffer: LocalTensor | None = None, reuse_source: bool = False, config: Config = None) -> None: ...
@overload
def ascend_quant(dst: LocalTensor, src: LocalTensor, scale: LocalTensor, offset: Scalar, scale_count: int | None = None,
                 count: int | None = None, *, temp_buffer: LocalTensor | None = None, reuse_source: bool = False,
                 config: Config = None) -> None: ...
@overload
def ascend_quant(dst: LocalTensor, src: LocalTensor, scale: LocalTensor, offset: LocalTensor,
                 scale_count: int | None = None, offset_count: int | None = None, count: int | None = None, *,
                 temp_buffer: LocalTensor | None = None, reuse_source: bool = False, config: Config = None) -> None: ...
@overload
def ascend_quant(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, scale: float, offset: float,
                 count: int | None = None, *, reuse_source: bool = False, config: Config = None) -> None: ...
@overload
def ascend_quant(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, scale: LocalTensor, offset: Scalar,
                 scale_count: int | None = None, count: int | None = None, *, reuse_source: bool = False,
                 config: Config = None) -> None: ...
@overload
def ascend_quant(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, scale: LocalTensor, offset: LocalTensor,
                 scale_count: int | None = None, offset_count: int | None = None, count: int | None = None, *,
                 reuse_source: bool = False, config: Config = None) -> None: ...
# fmt: on
@declare(
    "AscendQuant",
    Task.LIBRARY,
    "T",
    "reuse_source",
    "config",
    no_ops=("reuse_source",),
    keywords={"scaleTensor": "scale", "isReuseSource": "reuse_source", "is_reuse_source": "reuse_source"},
)
@library_by_types
def ascend_quant(call: Call) -> None:
    """dst = round(src × scale + offset) as int8, computed in half, for a src of whole blocks. dst may be src.

    A tensor of scales or offsets has one for each column, and a multiple of 32 of them. CANN converts float ones to
    half where they lie, so they hold garbage afterwards.
    """
    by_channel = _tensors(call, "scale", "offset")
    call.dtype_of([int8], "dst")
    call.dtype_of(FLOATS, "src", *by_channel)
    count, width = _quant_counts(call, by_channel)
    if not by_channel:
        call.require(abs(call.scale) <= _LARGEST_HALF, f"scale is {call.scale}, but must be within the range of half")
    call.keep_apart({"dst": count}, {"src": count} | dict.fromkeys(by_channel, width), [("dst", "src")])
    workspace = call.workspace(temp_sizes.quant(count))
    if by_channel:
        workspace.at_once = 1  # row

    def formula(x: Value, scales: Value | None, offsets: Value | None) -> Value:
        return x * (scales or call.scale) + (offsets or call.offset)

    layout = Layout(count // width, width, width) if width else Layout(1, count)
    inputs = [matrix(call.src, width), row(_tensor(call.scale)), row(_tensor(call.offset))]
    run(formula, [matrix(call.dst, width)], inputs, layout, workspace, float16, row_steps.ROW_BY_ROW)
    if call.src.dtype is float32:
        for name in by_channel:
            call.spoil(name, width // 2)


quant = ascend_quant


def _dequant_layout(call: Call, scales: LocalTensor | None) -> Layout:
    if call.params is None:
        total = call.count_or("src")
        length = max(1, total if scales is None else min(total, scales.get_size()))
        call.require(total % length == 0, f"the count, {total}, must be a multiple of the {length} scales")
        return Layout(total // length, length, length)
    params = params_of(call.params, DequantParams)
    length = call.size("cal_count", params.cal_count, 1)
    rows, width = call.size("m", params.m), call.size("n", params.n, length)
    call.require_blocks("n", width, int32)
    folds = rows == 1 and length % per_block(call.dst.dtype) == 0 and width % length == 0
    if folds and call.mode == DeQuantMode.DEQUANT_WITH_SINGLE_ROW:
        return Layout(width // length, length, length)
    return Layout(rows, width, length)


# fmt: off
@overload
def ascend_dequant(dst: LocalTensor, src: LocalTensor, deq_scale: LocalTensor | Scalar, params: DequantParams | Braces,
                   *, temp_buffer: LocalTensor | None = None,
                   mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW) -> None: ...
@overload
def ascend_dequant(dst: LocalTensor, src: LocalTensor, deq_scale: LocalTensor | Scalar, temp_buffer: LocalTensor,
                   params: DequantParams | Braces, *,
                   mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW) -> None: ...
@overload
def ascend_dequant(dst: LocalTensor, src: LocalTensor, deq_scale: LocalTensor | Scalar, count: int | None = None, *,
                   temp_buffer: LocalTensor | None = None,
                   mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW) -> None: ...
@overload
def ascend_dequant(dst: LocalTensor, src: LocalTensor, deq_scale: LocalTensor | Scalar, temp_buffer: LocalTensor,
                   count: int | None = None, *, mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW) -> None: ...
# fmt: on
@declare("AscendDequant", Task.LIBRARY, "T", "U", "mode")
@library
def ascend_dequant(call: Call) -> None:
    """dst = src × deq_scale, from int32. dst's rows are padded to whole blocks.

    A half dst takes a tensor of uint64 scales, each with a float in its low half. A float or bfloat16 dst takes
    float or bfloat16 scales, or a scalar.
    """
    dtype, scales = call.dtype_of(list(_DEQUANT_SCALES), "dst"), _tensor(call.deq_scale)
    call.dtype_of([int32], "src")
    call.require(scales or dtype is not float16, "a float16 dst needs a tensor of uint64 scales", "dtype")
    scale_type = call.dtype_of(_DEQUANT_SCALES[dtype], "deq_scale") if scales else float32
    rows, width, length = _dequant_layout(call, scales)
    stride = padded(width, dtype)
    call.keep_apart({"dst": rows * stride}, {"src": rows * width} | ({"deq_scale": length} if scales else {}))
    workspace = call.workspace(temp_sizes.dequant(rows, width))
    if scale_type is uint64:
        scales, strides = workspace.take(float32, length), GatherMaskParams(repeat_times=1, src0_repeat_stride=8)
        words = call.deq_scale.reinterpret_cast(uint32)
        vector.gather_mask(scales.reinterpret_cast(uint32), words, _EVEN, True, 2 * length, strides)
        sweeps.settle()
    outputs, inputs = [matrix(call.dst, stride)], [matrix(call.src, width), row(scales)]
    run(lambda x, factors: x * (factors or call.deq_scale), outputs, inputs, Layout(rows, length, length), workspace)


def _channels_and_groups(call: Call, depth: int) -> tuple[int, int]:
    info = params_of(call.shape_info or (), AntiQuantShapeInfo)
    shape = (info.scale_height, info.scale_width) if info.scale_width else call.scale.shape
    if len(shape) == 2 and (info.scale_width or has_shape(call.scale)):
        channels, groups = shape if call.is_transpose else shape[::-1]
    else:
        channels = max(1, call.src.get_size() // depth)
        groups = max(1, call.scale.get_size() // channels)
    groups = call.size("the number of groups", groups, 1)
    call.require(depth % groups == 0, f"k, {depth}, must be a multiple of the {groups} groups of scales")
    return call.size("the number of channels", channels, 1), groups


# fmt: off
@overload
def ascend_anti_quant(dst: LocalTensor, src: LocalTensor, offset: LocalTensor, scale: LocalTensor, k: int,
                      shape_info: ShapeInfo = None, *, temp_buffer: LocalTensor | None = None,
                      is_transpose: bool = False) -> None: ...
@overload
def ascend_anti_quant(dst: LocalTensor, src: LocalTensor, offset: Scalar, scale: Scalar, k: int,
                      shape_info: ShapeInfo = None, *, temp_buffer: LocalTensor | None = None,
                      is_transpose: bool = False) -> None: ...
@overload
def ascend_anti_quant(dst: LocalTensor, src: LocalTensor, scale: LocalTensor | Scalar, k: int,
                      shape_info: ShapeInfo = None, *, temp_buffer: LocalTensor | None = None,
                      is_transpose: bool = False) -> None: ...
@overload
def ascend_anti_quant(dst: LocalTensor, src: LocalTensor, offset: LocalTensor, scale: LocalTensor,
                      temp_buffer: LocalTensor, k: int, shape_info: ShapeInfo = None, *,
                      is_transpose: bool = False) -> None: ...
@overload
def ascend_anti_quant(dst: LocalTensor, src: LocalTensor, offset: Scalar, scale: Scalar, temp_buffer: LocalTensor,
                      k: int, shape_info: ShapeInfo = None, *, is_transpose: bool = False) -> None: ...
@overload
def ascend_anti_quant(dst: LocalTensor, src: LocalTensor, scale: Scalar, temp_buffer: LocalTensor, k: int,
                      shape_info: ShapeInfo = None, *, is_transpose: bool = False) -> None: ...
# fmt: on
@declare("AscendAntiQuant", Task.LIBRARY, "U", "T", "is_transpose")
@library_by_types
def ascend_anti_quant(call: Call) -> None:
    """dst = (src + offset) × scale, for int8 or int4 src of [K, N], or of [N, K] with `is_transpose`.

    Tensors of scales and offsets have an element for each index of N and each group of K. src's rows are whole blocks.
    """
    by_channel = _tensors(call, "offset", "scale")
    dtype, narrow = call.dtype_of((float16, bfloat16), "dst", *by_channel), call.dtype_of((int8, int4), "src")
    depth, work = call.size("k", call.k, 1), float16 if dtype is float16 else float32
    channels, groups = _channels_and_groups(call, depth) if by_channel else (1, 1)
    count = channels * depth if by_channel else call.src.get_size()
    call.require_blocks("src", count, narrow)
    if call.is_transpose:
        call.require_blocks("k", depth, narrow)
    call.keep_apart({"dst": count}, {"src": count} | dict.fromkeys(by_channel, channels * groups))
    size = temp_sizes.anti_quant(count, channels * groups, depth, call.is_transpose, dtype is float16)
    workspace, share = call.workspace(size), depth // groups

    def formula(x: Value, offsets: Value | None, scales: Value | None) -> Value:
        shifted = x if call.offset is None else x + (offsets or dtype(call.offset))
        return shifted * (scales or dtype(call.scale))

    if not by_channel:
        run(formula, [matrix(call.dst)], [matrix(call.src), None, None], Layout(1, count), workspace, work)
    elif not call.is_transpose:
        for start in range(0, groups * channels, channels):
            inputs = [matrix(call.src[start * share :], channels), row(call.offset and call.offset[start:])]
            outputs, layout = [matrix(call.dst[start * share :], channels)], Layout(share, channels, channels)
            run(formula, outputs, [*inputs, row(call.scale[start:])], layout, workspace, work)
    elif dtype is float16:
        _anti_quant_rows(call, channels * groups, share)
    else:
        inputs = [matrix(call.src, share), column(call.offset), column(call.scale)]
        run(formula, [matrix(call.dst, share)], inputs, Layout(channels * groups, share, share), workspace, work)


def _anti_quant_rows(call: Call, rows: int, width: int) -> None:
    """To half, CANN has no temporary space, so the scalar unit reads each row's offset and scale."""
    handshake(HardEvent.V_S)
    for line in range(rows):
        views = View(call.dst[line * width :]), View(call.dst[line * width :])
        sweeps.convert(views[0], View(call.src[line * width :]), 1, width)
        if call.offset is not None:
            sweeps.sweep(vector.adds, views, 1, width, row_steps.read(call.offset, line))
        sweeps.sweep(vector.muls, views, 1, width, row_steps.read(call.scale, line))

"""Converting to and from quantised integers."""

from __future__ import annotations

from typing import Any

from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32, uint64
from ascemu.isa.fault import Fault
from ascemu.lang.highlevel.calls import FLOATS, Workspace, count_of, dtype_of, library, padded, per_block, size_of
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.layout import rearrange
from ascemu.lang.highlevel.params import AntiQuantShapeInfo, DeQuantMode, DequantParams, QuantConfig
from ascemu.lang.highlevel.program import column, matrix, row, run
from ascemu.lang.highlevel.tilings import has_shape, layout_of
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.forms import params_of

__all__ = ["ascend_anti_quant", "ascend_dequant", "ascend_quant", "quant"]


def _tensor(value: Any) -> LocalTensor | None:
    return value if isinstance(value, LocalTensor) else None


@library
def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: float,
    offset: float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
) -> None:
    """pyasc's form of `ascend_quant`."""
    ascend_quant(dst, src, scale, offset, count=count, temp_buffer=temp_buffer, config=config)


@library
def ascend_quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | float,
    offset: LocalTensor | float,
    scale_count: int | None = None,
    offset_count: int | None = None,
    count: int | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
    config: QuantConfig | None = None,
) -> None:
    """dst = round(src × scale + offset), computed in half. A tensor of scales or offsets has one for each column.

    By position, a scalar has no count of its own: the last count given is that of src.
    """
    api, scales, offsets = "AscendQuant", _tensor(scale), _tensor(offset)
    dtype_of(api, (int8, int4), dst=dst)
    dtype_of(api, FLOATS, src=src, scale=scales, offset=offsets)
    fixed = params_of(config or (), QuantConfig)
    if count is None and offsets is None:
        count = scale_count if scales is None else offset_count
    total = count_of(api, fixed.calc_count or count, src)
    width = total or 1
    if scales or offsets:
        width = size_of(
            api, "the number of scales", count_of(api, fixed.scale_count or scale_count, scales, offsets), 1
        )

    def formula(x: Value, factors: Value | None, shifts: Value | None) -> Value:
        given: Any = scale, offset
        return x * (factors or given[0]) + (shifts or given[1])

    workspace, (rows, rest) = Workspace(api, temp_buffer), divmod(total, width)
    for start, size in (0, (rows, width)), (rows * width, (1, rest)):
        inputs = [matrix(src[start:], width), row(scales), row(offsets)]
        run(formula, [matrix(dst[start:], width)], inputs, size, workspace, float16)


@library
def ascend_dequant(
    dst: LocalTensor,
    src: LocalTensor,
    deq_scale: LocalTensor | float,
    params: DequantParams | int | None = None,
    *,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW,
) -> None:
    """dst = src × deq_scale, from int32. A uint64 scale holds a float in its low half. dst's rows are whole blocks."""
    api, scales, workspace = "AscendDequant", _tensor(deq_scale), Workspace("AscendDequant", temp_buffer)
    dtype = dtype_of(api, (*FLOATS, bfloat16), dst=dst)
    dtype_of(api, [int32], src=src)
    if isinstance(params, DequantParams | tuple | list):
        given = params_of(params, DequantParams)
        rows, stride, length = layout_of(api, src, (given.m, given.n, given.cal_count))
        folds = rows == 1 and length % per_block(dtype) == 0 and stride % length == 0
        if folds and mode == DeQuantMode.DEQUANT_WITH_SINGLE_ROW:
            rows, stride = stride // length, length
    else:
        total = count_of(api, count if params is None else params, src)
        stride = length = max(1, total if scales is None else min(total, scales.get_size()))
        if total % length:
            raise Fault("field-range", f"{api}: the count, {total}, must be a multiple of the {length} scales")
        rows = total // length
    if scales is not None and dtype_of(api, (float32, bfloat16, uint64), deq_scale=scales) is uint64:
        scales, words = workspace.take(float32, length), scales.reinterpret_cast(float32)
        rearrange(scales, words, (1, length), lambda _, place: place * 2, workspace)
    outputs, inputs = [matrix(dst, padded(stride, dtype))], [matrix(src, stride), row(scales)]
    run(lambda x, factors: x * (factors or deq_scale), outputs, inputs, (rows, length), workspace)


@library
def ascend_anti_quant(
    dst: LocalTensor,
    src: LocalTensor,
    offset: LocalTensor | float | None = None,
    scale: LocalTensor | float | None = None,
    k: int | None = None,
    shape_info: AntiQuantShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
    is_transpose: bool = False,
) -> None:
    """dst = (src + offset) × scale, for src of [K, N], or of [N, K] with `is_transpose`.

    Tensors of scales and offsets have one element for each index of N and each group of K. The offset may be left out.
    """
    api, workspace = "AscendAntiQuant", Workspace("AscendAntiQuant", temp_buffer)
    given: Any = offset, scale, k, shape_info
    if offset is not None and not isinstance(scale, Tensor) and isinstance(k, AntiQuantShapeInfo | tuple | None):
        given = None, offset, scale, k
    shift, factor, depth, info = given
    scales, offsets = _tensor(factor), _tensor(shift)
    work = float16 if dtype_of(api, (float16, bfloat16), dst=dst, scale=scales, offset=offsets) is float16 else float32
    dtype_of(api, (int8, int4), src=src)

    def formula(x: Value, shifts: Value | None, factors: Value | None) -> Value:
        return (x if shift is None else x + (shifts or dst.dtype(shift))) * (factors or dst.dtype(factor))

    if scales is None:
        run(formula, [matrix(dst)], [matrix(src), row(offsets), None], (1, src.get_size()), workspace, work)
        return
    depth, info = size_of(api, "k", depth, 1), params_of(info or (), AntiQuantShapeInfo)
    shape = (info.scale_height, info.scale_width) if info.scale_width else scales.shape
    if len(shape) == 2 and (info.scale_width or has_shape(scales)):
        groups, channels = shape[::-1] if is_transpose else shape
    else:
        channels = max(1, src.get_size() // depth)
        groups = max(1, scales.get_size() // channels)
    if depth % size_of(api, "the number of groups", groups, 1):
        raise Fault("field-range", f"{api}: k, {depth}, must be a multiple of the {groups} groups of scales")
    share = depth // groups
    if is_transpose:
        inputs = [matrix(src, share), column(offsets), column(scales)]
        run(formula, [matrix(dst, share)], inputs, (channels * groups, share), workspace, work)
        return
    for start in range(0, groups * channels, channels):
        inputs = [matrix(src[start * share :], channels), row(offsets and offsets[start:]), row(scales[start:])]
        run(formula, [matrix(dst[start * share :], channels)], inputs, (share, channels), workspace, work)

"""SoftMax and its relatives, along the last axis of ND data."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ascemu.lang import vector
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.calls import FLOATS, Workspace, dtype_of, library, per_block, require_nd
from ascemu.lang.highlevel.expression import Value, exp, ln
from ascemu.lang.highlevel.params import SoftmaxConfig, SoftmaxMode, SoftMaxShapeInfo
from ascemu.lang.highlevel.program import Port, column, matrix, run
from ascemu.lang.highlevel.tilings import has_shape, layout_of
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.routines import handshake

__all__ = [
    *("adjust_softmax_res", "log_softmax", "simple_softmax", "softmax", "softmax_flash", "softmax_flash_v2"),
    *("softmax_grad", "softmax_grad_front"),
]


class _Call:
    """The shape that one call works on."""

    def __init__(self, api: str, src: LocalTensor, tiling: Any, info: Any, temp: Any, config: Any = None) -> None:
        dtype_of(api, FLOATS, src=src)
        info = params_of(info or (), SoftMaxShapeInfo)
        config = params_of(config or (), SoftmaxConfig)
        stated = [(info.ori_src_m or info.src_m, info.src_k, info.ori_src_k)]
        if tiling is not None and not has_shape(src):
            stated.append((tiling.src_m, tiling.src_k, config.ori_src_k))
        self.rows, self.stride, self.length = layout_of(api, src, *stated)
        self._api, self._src, self._workspace = api, src, Workspace(api, temp)
        self._packed = config.mode == SoftmaxMode.SOFTMAX_OUTPUT_WITHOUT_BRC

    def matrix(self, tensor: LocalTensor) -> Port:
        dtype_of(self._api, FLOATS, src=self._src, dst=tensor)
        return matrix(tensor, self.stride)

    def columns(self, *tensors: LocalTensor | None) -> list[Port | None]:
        for each in filter(None, tensors):
            dtype_of(self._api, FLOATS, **{"each sum and maximum": each})
        return [column(each, self._packed) for each in tensors]

    def run(self, formula: Callable[..., Any], outputs: Sequence[Port | None], *inputs: Port | None) -> None:
        run(formula, outputs, [self.matrix(self._src), *inputs], (self.rows, self.length), self._workspace)


def _exponentials(x: Value) -> tuple[Value, Value, Value]:
    top = x.max()
    powers = exp(x - top)
    return powers, powers.sum(), top


def _softmax(x: Value) -> tuple[Value, Value, Value]:
    powers, total, top = _exponentials(x)
    return powers / total, total, top


@library
def softmax(
    dst: LocalTensor,
    sum: LocalTensor | None = None,
    max: LocalTensor | None = None,
    src: LocalTensor | None = None,
    tiling: Any = None,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    *,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    config: SoftmaxConfig | None = None,
) -> None:
    """Each row's sum and maximum fill a 32-byte block. C++ may leave both out, and puts the shape after the tiling."""
    require_nd(data_format_nz)
    source: Any = src
    after_tiling: Any = reuse_source
    if not isinstance(src, Tensor):
        source, tiling, after_tiling, sum, max = sum, tiling or max, src, None, None
    elif not isinstance(temp_buffer, Tensor | None):
        after_tiling, temp_buffer = temp_buffer, None
    info = softmax_shape_info or (None if isinstance(after_tiling, int) else after_tiling)
    call = _Call("SoftMax", source, tiling, info, temp_buffer, config)
    call.run(_softmax, [call.matrix(dst), *call.columns(sum, max)])


@library
def log_softmax(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    tiling: Any = None,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """The logarithm of `softmax` to base 10, as on the chip."""

    def formula(x: Value) -> tuple[Value, ...]:
        shares, total, top = _softmax(x)
        return ln(shares) / math.log(10), total, top

    call = _Call("LogSoftMax", src, tiling, softmax_shape_info, temp_buffer)
    call.run(formula, [call.matrix(dst), *call.columns(sum, max)])


@library
def simple_softmax(
    dst: LocalTensor,
    in_sum: LocalTensor,
    in_max: LocalTensor,
    src: LocalTensor,
    tiling: Any = None,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
    config: SoftmaxConfig | None = None,
) -> None:
    """dst = exp(src - in_max) / in_sum."""
    call = _Call("SimpleSoftMax", src, tiling, softmax_shape_info, temp_buffer, config)
    call.run(lambda x, total, top: exp(x - top) / total, [call.matrix(dst)], *call.columns(in_sum, in_max))


def _updated(x: Value, old_total: Value, old_top: Value) -> tuple[Value, ...]:
    own_top = x.max()
    top = own_top.at_least(old_top)
    powers, shrink = exp(x - top), exp(old_top - top)
    return powers, shrink * old_total + powers.sum(), top, shrink, own_top


@library
def softmax_flash_v2(
    dst: LocalTensor,
    exp_sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor | None = None,
    in_exp_sum: LocalTensor | None = None,
    in_max: LocalTensor | None = None,
    tiling: Any = None,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
    is_update: bool = False,
    config: SoftmaxConfig | None = None,
    out_reduce_max: LocalTensor | None = None,
) -> None:
    """One step of FlashAttention-2: dst = exp(src - max), not yet divided by the sum.

    With `is_update`, the maximum and sum carry on from `in_max` and `in_exp_sum`, and `exp_max` is exp(in_max - max).
    """
    call = _Call("SoftmaxFlashV2", src, tiling, softmax_shape_info, temp_buffer, config)
    outputs = [call.matrix(dst), *call.columns(exp_sum, max)]
    if is_update:
        call.run(_updated, [*outputs, *call.columns(exp_max, out_reduce_max)], *call.columns(in_exp_sum, in_max))
    else:
        call.run(_exponentials, outputs)


@library
def softmax_flash(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor | None = None,
    in_sum: LocalTensor | None = None,
    in_max: LocalTensor | None = None,
    tiling: Any = None,
    is_update: bool = False,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Like `softmax_flash_v2`, but dst is divided by the sum, and `exp_max` is the share of it that came before."""

    def formula(x: Value, old_total: Value, old_top: Value) -> tuple[Value, ...]:
        powers, total, top, shrink, _ = _updated(x, old_total, old_top)
        return powers / total, total, top, shrink * old_total / total

    call = _Call("SoftmaxFlash", src, tiling, softmax_shape_info, temp_buffer)
    outputs = [call.matrix(dst), *call.columns(sum, max)]
    if is_update:
        call.run(formula, [*outputs, *call.columns(exp_max)], *call.columns(in_sum, in_max))
    else:
        call.run(_softmax, outputs)


@library
def softmax_grad(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    tiling: Any = None,
    is_front: bool = False,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = (grad - sum(grad × src)) × src. With `is_front` it is just that sum, a block for each row."""
    call = _Call("SoftmaxGrad", src, tiling, softmax_shape_info, temp_buffer)
    if is_front:
        call.run(lambda y, dy: (y * dy).sum(), call.columns(dst), call.matrix(grad))
    else:
        call.run(lambda y, dy: (dy - (y * dy).sum()) * y, [call.matrix(dst)], call.matrix(grad))


@library
def softmax_grad_front(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    tiling: Any = None,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """`softmax_grad` with `is_front`."""
    softmax_grad(dst, grad, src, tiling, True, softmax_shape_info, temp_buffer=temp_buffer)


@library
def adjust_softmax_res(
    softmax_res: LocalTensor,
    max: LocalTensor,
    from_: int,
    to: float,
    softmax_shape_info: SoftMaxShapeInfo | None = None,
    *,
    step_size_mode: int = 0,
) -> bool:
    """Fill with `to` each row whose maximum has the bits `from_`, and say whether there was one."""
    call = _Call("AdjustSoftMaxRes", softmax_res, None, softmax_shape_info, None)
    dtype = dtype_of("AdjustSoftMaxRes", FLOATS, max=max)
    step, wanted = 1 if step_size_mode else per_block(dtype), dtype.decode(from_)
    handshake(HardEvent.V_S)
    rows = [row for row in range(call.rows) if max.get_value(row * step) == wanted]
    handshake(HardEvent.S_V)
    for row in rows:
        vector.duplicate(softmax_res[row * call.stride :], to, call.stride)
    sweeps.settle()
    return bool(rows)

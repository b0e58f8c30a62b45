"""Normalisations. Statistics are computed in float, and stored one element to a row.

As on the chip, the padding of dst's rows is overwritten.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, overload

from ascemu.isa.dtypes import DType, bfloat16, float32, int32
from ascemu.lang import vector
from ascemu.lang.api import Task, api
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library
from ascemu.lang.highlevel.expression import Shape, Value, sqrt
from ascemu.lang.highlevel.params import LayerNormConfig, LayerNormPara, NormalizeConfig, ReducePattern
from ascemu.lang.highlevel.program import Layout, column, matrix, row, run
from ascemu.lang.highlevel.temp_sizes import LANES
from ascemu.lang.highlevel.tilings import (
    BatchNormTiling,
    GroupNormTiling,
    LayerNormSeparateTiling,
    LayerNormTiling,
    RmsNormTiling,
    aligned_layout_of,
    has_shape,
)
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Scalar, params_of
from ascemu.lang.vector.params import Braces

_WIDEST = 2040  # of a basic block's rows, and of DeepNorm's
_REUSE = ("is_reuse_source",)
_IN_PLACE = [("output", "input_x")]


def rows_of(call: Call, x: LocalTensor) -> Layout:
    """The layout of [B, S, H], from the call's tiling or from x."""
    tiling = call.tiling
    stated = [] if tiling is None else [(tiling.b_length * tiling.s_length, tiling.h_length, tiling.original_h_length)]
    return aligned_layout_of(call, x, *stated)


def _planned(call: Call, field: str) -> int:
    return int(getattr(call.tiling, field, 0))


def _require_basic_block(call: Call, rows: int, width: int) -> None:
    call.require(
        rows % 8 == 0 and width % LANES == 0 and width <= _WIDEST,
        f"a basic block has a multiple of 8 rows, each a multiple of {LANES} elements below 2048, but this is "
        f"{rows} × {width}; leave that option off",
    )


def _moments(x: Value, count: int, shape: Shape = Shape.COLUMN) -> tuple[Value, Value, Value]:
    """x less its mean, the mean and the variance. Each term is scaled before it is added, so that no sum overflows."""
    mean = (x / count).sum(shape)
    centred = x - mean
    return centred, mean, (centred * centred / count).sum(shape)


def _affine(x: Value, gamma: Value | None, beta: Value | None) -> Value:
    scaled = x if gamma is None else x * gamma
    return scaled if beta is None else scaled + beta


# fmt: off
@overload
def rms_norm(dst: LocalTensor, src: LocalTensor, gamma: LocalTensor, epsilon: Scalar,
             tiling: RmsNormTiling | None = None, temp_buffer: LocalTensor | None = None,
             basic_block: bool = False) -> None: ...
@overload
def rms_norm(dst: LocalTensor, src: LocalTensor, gamma: LocalTensor, temp_buffer: LocalTensor, epsilon: Scalar,
             tiling: RmsNormTiling | None = None, *, basic_block: bool = False) -> None: ...
# fmt: on
@declare(
    "RmsNorm", Task.NORMS, "T", "basic_block", keywords={"isBasicBlock": "basic_block", "is_basic_block": "basic_block"}
)
@library
def rms_norm(call: Call) -> None:
    """dst = src / sqrt(mean(src²) + epsilon) × gamma, along the last axis. dst may be src.

    With `basic_block`, the shape must be one.
    """
    dtype = call.dtype_of(FLOATS, "dst", "src", "gamma")
    rows, width, length = layout = rows_of(call, call.src)
    if call.basic_block:
        _require_basic_block(call, rows, width)
    call.keep_apart({"dst": rows * width}, {"src": rows * width, "gamma": width}, [("dst", "src")])
    workspace = call.workspace(temp_sizes.rms_norm(rows, width, dtype.sizeof()), _planned(call, "main_bs_length"))
    epsilon = dtype(call.epsilon)

    def formula(x: Value, gamma: Value) -> Value:
        return x * (1 / sqrt((x * x).sum() / length + epsilon)) * gamma

    in_blocks = call.basic_block and (workspace.at_once or rows) >= 8
    method = row_steps.BASIC_BLOCK_NORM if in_blocks else row_steps.RMS_NORM
    inputs = [matrix(call.src, width), row(call.gamma)]
    run(formula, [matrix(call.dst, width)], inputs, layout, workspace, method=method)


rmsnorm = rms_norm


def _weights(call: Call, config: LayerNormConfig | NormalizeConfig) -> tuple[DType, list[str]]:
    """The type of gamma and beta, which is no narrower than x's, and those of the two that the call reads."""
    dtype = call.dtype_of((*FLOATS, bfloat16) if call.in_registers else FLOATS, "output", "input_x")
    call.require(not config.is_only_output or call.in_registers, "the config's is_only_output must be false")
    names = [name for name, absent in (("gamma", config.is_no_gamma), ("beta", config.is_no_beta)) if not absent]
    names = [name for name in names if getattr(call, name) is not None]
    return call.dtype_of(tuple(dict.fromkeys((dtype, float32))), *names) if names else dtype, names


def _para_layout(call: Call) -> Layout:
    para = params_of(call.para, LayerNormPara)
    return aligned_layout_of(call, call.input_x, (para.a_length, para.r_length_with_padding, para.r_length))


def _weight_rows(call: Call, names: Sequence[str]) -> list[Any]:
    return [row(getattr(call, name)) if name in names else None for name in ("gamma", "beta")]


def _layer_norm_with_rstd(call: Call) -> None:
    config = params_of(call.config or (), LayerNormConfig)
    call.require(config.is_output_rstd or call.in_registers, "only the 950 lets the config's is_output_rstd be false")
    weight_type, weights = _weights(call, config)
    statistics = [] if config.is_only_output else ["output_mean", "output_rstd"]
    for name in statistics:
        call.dtype_of([float32], name)
    rows, width, length = layout = _para_layout(call)
    writes = {"output": rows * width} | dict.fromkeys(statistics, rows)
    call.keep_apart(writes, {"input_x": rows * width} | dict.fromkeys(weights, length))
    workspace = call.workspace(temp_sizes.layer_norm_with_rstd(rows, width, weight_type.sizeof()))

    def formula(x: Value, gamma: Value | None, beta: Value | None) -> tuple[Value, ...]:
        _, mean, variance = _moments(x, length)
        inverse = 1 / sqrt(variance + call.epsilon)
        # CANN goes on as `normalize`, from x and its mean again.
        results = _affine((x - mean) * inverse, gamma, beta), mean, inverse if config.is_output_rstd else variance
        return results[: len(writes)]

    outputs = [matrix(call.output, width), *(column(getattr(call, name)) for name in statistics)]
    inputs = [matrix(call.input_x, width), *_weight_rows(call, weights)]
    run(formula, outputs, inputs, layout, workspace, method=row_steps.NORMALIZE)


# fmt: off
@overload
def layer_norm(output: LocalTensor, output_mean: LocalTensor, output_variance: LocalTensor, input_x: LocalTensor,
               gamma: LocalTensor, beta: LocalTensor, epsilon: Scalar, tiling: LayerNormTiling | None = None, *,
               temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def layer_norm(output: LocalTensor, output_mean: LocalTensor, output_variance: LocalTensor, input_x: LocalTensor,
               gamma: LocalTensor, beta: LocalTensor, temp_buffer: LocalTensor, epsilon: Scalar,
               tiling: LayerNormTiling | None = None, *, is_reuse_source: bool = False) -> None: ...
@overload
@api(template=("U", "T", "is_reuse_source", "config"))
def layer_norm(output: LocalTensor, output_mean: LocalTensor, output_rstd: LocalTensor, input_x: LocalTensor,
               gamma: LocalTensor | None, beta: LocalTensor | None, epsilon: float, para: LayerNormPara | Braces,
               tiling: LayerNormSeparateTiling | None = None, *, temp_buffer: LocalTensor | None = None,
               is_reuse_source: bool = False, config: LayerNormConfig | Braces | None = None) -> None: ...
@overload
@api(template=("U", "T", "is_reuse_source", "config"))
def layer_norm(output: LocalTensor, output_mean: LocalTensor, output_rstd: LocalTensor, input_x: LocalTensor,
               gamma: LocalTensor | None, beta: LocalTensor | None, epsilon: float, temp_buffer: LocalTensor,
               para: LayerNormPara | Braces, tiling: LayerNormSeparateTiling | None = None, *,
               is_reuse_source: bool = False, config: LayerNormConfig | Braces | None = None) -> None: ...
# fmt: on
@declare("LayerNorm", Task.NORMS, "T", *_REUSE)
@library
def layer_norm(call: Call) -> None:
    """output = (x - mean) / sqrt(variance + epsilon) × gamma + beta, along the last axis. output may be x.

    As on the chip, a row's padding is added into both statistics, so it should be zeros. With `is_reuse_source`, a
    float x holds garbage afterwards.

    Given a `LayerNormPara`, padding is left out, the statistics are float, the second is 1 / sqrt(variance + epsilon),
    and output must not be x.
    """
    if call.para is not None:
        _layer_norm_with_rstd(call)
        return
    dtype = call.dtype_of(FLOATS, "output", "output_mean", "output_variance", "input_x", "gamma", "beta")
    rows, width, length = rows_of(call, call.input_x)
    writes = {"output": rows * width, "output_mean": rows, "output_variance": rows}
    call.keep_apart(writes, {"input_x": rows * width, "gamma": width, "beta": width}, _IN_PLACE)
    size = temp_sizes.layer_norm(rows, width, dtype.sizeof(), call.is_reuse_source)
    workspace, epsilon = call.workspace(size, _planned(call, "bs_cur_length")), dtype(call.epsilon)

    def formula(x: Value, gamma: Value, beta: Value) -> tuple[Value, ...]:
        # CANN writes each statistic out along its whole row, and takes the root of every element.
        mean = (x / length).sum()
        centred = x - mean.expanded()
        variance = (centred * centred / length).sum()
        return _affine(centred * (1 / sqrt(variance.expanded() + epsilon)), gamma, beta), mean, variance

    outputs = [matrix(call.output, width), column(call.output_mean), column(call.output_variance)]
    inputs = [matrix(call.input_x, width), row(call.gamma), row(call.beta)]
    run(formula, outputs, inputs, Layout(rows, width, width), workspace, method=row_steps.ROW_BY_ROW)
    if call.is_reuse_source and dtype is float32:
        call.spoil("input_x", rows * width)


# fmt: off
@overload
def normalize(output: LocalTensor, output_rstd: LocalTensor, input_mean: LocalTensor, input_variance: LocalTensor,
              input_x: LocalTensor, gamma: LocalTensor | None, beta: LocalTensor | None, epsilon: float,
              para: LayerNormPara | Braces, *, temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False,
              config: NormalizeConfig | Braces | None = None) -> None: ...
@overload
def normalize(output: LocalTensor, output_rstd: LocalTensor, input_mean: LocalTensor, input_variance: LocalTensor,
              input_x: LocalTensor, gamma: LocalTensor | None, beta: LocalTensor | None, temp_buffer: LocalTensor,
              epsilon: float, para: LayerNormPara | Braces, *, is_reuse_source: bool = False,
              config: NormalizeConfig | Braces | None = None) -> None: ...
# fmt: on
@declare("Normalize", Task.NORMS, "U", "T", *_REUSE, "config", no_ops=_REUSE)
@library
def normalize(call: Call) -> None:
    """`layer_norm`, given each row's mean and variance in float. output must not be x."""
    config = params_of(call.config or (), NormalizeConfig)
    weight_type, weights = _weights(call, config)
    call.dtype_of([float32], "output_rstd", "input_mean", "input_variance")
    rows, width, length = layout = _para_layout(call)
    call.require(config.reduce_pattern == ReducePattern.AR, "the config's reduce_pattern must be AR")
    call.require(config.a_length in (-1, rows), f"the config's a_length is {config.a_length}, but must be -1 or {rows}")
    reads = {"input_x": rows * width, "input_mean": rows, "input_variance": rows} | dict.fromkeys(weights, length)
    call.keep_apart({"output": rows * width, "output_rstd": rows}, reads)
    workspace = call.workspace(temp_sizes.normalize(rows, width, weight_type.sizeof()))

    inverses = workspace.take(float32, rows) if config.is_only_output else call.output_rstd
    at_once, workspace.at_once = workspace.at_once, None
    variances = [matrix(call.input_variance)]
    run(lambda variance: 1 / sqrt(variance + call.epsilon), [matrix(inverses)], variances, Layout(1, rows), workspace)
    workspace.at_once = at_once

    def formula(x: Value, mean: Value, inverse: Value, gamma: Value | None, beta: Value | None) -> Value:
        return _affine((x - mean) * inverse, gamma, beta)

    inputs = [matrix(call.input_x, width), column(call.input_mean), column(inverses), *_weight_rows(call, weights)]
    run(formula, [matrix(call.output, width)], inputs, layout, workspace, method=row_steps.NORMALIZE)


# fmt: off
@overload
def deep_norm(dst: LocalTensor, mean: LocalTensor, rstd: LocalTensor, src: LocalTensor, gx: LocalTensor,
              beta: LocalTensor, gamma: LocalTensor, alpha: Scalar, epsilon: Scalar,
              tiling: LayerNormTiling | None = None, *, temp_buffer: LocalTensor | None = None,
              is_reuse_source: bool = False, is_basic_block: bool = False) -> None: ...
@overload
def deep_norm(dst: LocalTensor, mean: LocalTensor, rstd: LocalTensor, src: LocalTensor, gx: LocalTensor,
              beta: LocalTensor, gamma: LocalTensor, temp_buffer: LocalTensor, alpha: Scalar, epsilon: Scalar,
              tiling: LayerNormTiling | None = None, *, is_reuse_source: bool = False,
              is_basic_block: bool = False) -> None: ...
# fmt: on
@declare(
    "DeepNorm",
    Task.NORMS,
    "T",
    *_REUSE,
    "is_basic_block",
    keywords={"meanLocal": "mean", "rstdLocal": "rstd", "gxLocal": "gx", "isReuseSrc": "is_reuse_source"},
)
@library
def deep_norm(call: Call) -> None:
    """`layer_norm` of alpha × src + gx, for rows of at most 2040. As on the chip, `rstd` receives the variance.

    With `is_reuse_source`, dst may be src, and otherwise a float src holds garbage afterwards.
    """
    dtype = call.dtype_of(FLOATS, "dst", "mean", "rstd", "src", "gx", "beta", "gamma")
    rows, width, length = layout = rows_of(call, call.src)
    call.require(width <= _WIDEST, f"a row has {width} elements, but may have at most {_WIDEST}")
    if call.is_basic_block:
        _require_basic_block(call, rows, width)
    reads = {"src": rows * width, "gx": rows * width, "gamma": width, "beta": width}
    may_share = [("dst", "gx"), ("dst", "src")] if call.is_reuse_source else [("dst", "gx")]
    call.keep_apart({"dst": rows * width, "mean": rows, "rstd": rows}, reads, may_share)
    size = temp_sizes.layer_norm(rows, width, dtype.sizeof(), call.is_reuse_source)
    workspace = call.workspace(size, _planned(call, "bs_cur_length"))

    def formula(x: Value, sublayer: Value, gamma: Value, beta: Value) -> tuple[Value, ...]:
        centred, mean, variance = _moments(x * dtype(call.alpha) + sublayer, length)
        return _affine(centred * (1 / sqrt(variance + dtype(call.epsilon))), gamma, beta), mean, variance

    inputs = [matrix(call.src, width), matrix(call.gx, width), row(call.gamma), row(call.beta)]
    outputs = [matrix(call.dst, width), column(call.mean), column(call.rstd)]
    method = row_steps.BASIC_BLOCK_NORM if call.is_basic_block else row_steps.DEEP_NORM
    run(formula, outputs, inputs, layout, workspace, method=method)
    if call.is_reuse_source and dtype is float32:
        call.spoil("src", rows * width)


# fmt: off
@overload
def batch_norm(output: LocalTensor, output_mean: LocalTensor, output_variance: LocalTensor, input_x: LocalTensor,
               gamm: LocalTensor, beta: LocalTensor, epsilon: Scalar, tiling: BatchNormTiling | None = None, *,
               temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False,
               is_basic_block: bool = False) -> None: ...
@overload
def batch_norm(output: LocalTensor, output_mean: LocalTensor, output_variance: LocalTensor, input_x: LocalTensor,
               gamm: LocalTensor, beta: LocalTensor, temp_buffer: LocalTensor, epsilon: Scalar,
               tiling: BatchNormTiling | None = None, *, is_reuse_source: bool = False,
               is_basic_block: bool = False) -> None: ...
# fmt: on
@declare("BatchNorm", Task.NORMS, "T", *_REUSE, "is_basic_block", no_ops=_REUSE)
@library
def batch_norm(call: Call) -> None:
    """`layer_norm` along the first axis. As on the chip, `gamm` and `beta` have an element for each index of it."""
    dtype = call.dtype_of(FLOATS, "output", "output_mean", "output_variance", "input_x", "gamm", "beta")
    x, tiling = call.input_x, call.tiling
    stated = [] if tiling is None else [(tiling.original_b_length, tiling.mean_var_size, 0)]
    if has_shape(x):
        stated.append((x.shape[0], math.prod(x.shape[1:]), 0))
    rows, width, _ = aligned_layout_of(call, x, *stated)
    if call.is_basic_block:
        _require_basic_block(call, rows, width)
    writes = {"output": rows * width, "output_mean": width, "output_variance": width}
    call.keep_apart(writes, {"input_x": rows * width, "gamm": rows, "beta": rows}, _IN_PLACE)
    size = temp_sizes.batch_norm(rows, width, dtype.sizeof(), call.is_basic_block)
    workspace = call.workspace(size, _planned(call, "sh_cur_length"))

    def formula(values: Value, gamma: Value, beta: Value) -> tuple[Value, ...]:
        centred, mean, variance = _moments(values, rows, Shape.ROW)
        return _affine(centred * (1 / sqrt(variance + dtype(call.epsilon))), gamma, beta), mean, variance

    inputs = [matrix(x, width), column(call.gamm), column(call.beta)]
    outputs = [matrix(call.output, width), row(call.output_mean), row(call.output_variance)]
    method = row_steps.FEWEST_INSTRUCTIONS if call.is_basic_block else row_steps.DEEP_NORM
    run(formula, outputs, inputs, Layout(rows, width), workspace, method=method)


def _group_shape(call: Call) -> list[int]:
    """The images, the channels, the elements of a channel, and the groups."""
    x, tiling = call.input_x, call.tiling
    if tiling is not None and tiling.g:
        shape = [tiling.n, tiling.c, tiling.hw, tiling.g]
    else:
        message = "it needs a GroupNormTiling, or group_num and a tensor with its shape set"
        call.require(call.group_num and len(x.shape) > 2, message)
        shape = [*x.shape[:2], math.prod(x.shape[2:]), call.group_num]
    shape = [call.size("each size of the shape", each, 1) for each in shape]
    call.require(shape[1] % shape[3] == 0, f"{shape[1]} channels do not divide into {shape[3]} groups")
    return shape


# fmt: off
@overload
def group_norm(output: LocalTensor, output_mean: LocalTensor, output_variance: LocalTensor, input_x: LocalTensor,
               gamma: LocalTensor, beta: LocalTensor, epsilon: Scalar, tiling: GroupNormTiling | None = None, *,
               temp_buffer: LocalTensor | None = None, group_num: int | None = None,
               is_reuse_source: bool = False) -> None: ...
@overload
def group_norm(output: LocalTensor, output_mean: LocalTensor, output_variance: LocalTensor, input_x: LocalTensor,
               gamma: LocalTensor, beta: LocalTensor, temp_buffer: LocalTensor, epsilon: Scalar,
               tiling: GroupNormTiling | None = None, *, group_num: int | None = None,
               is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("GroupNorm", Task.NORMS, "T", *_REUSE)
@library
def group_norm(call: Call) -> None:
    """`layer_norm` over each group of channels of [N, C, H × W], where each channel is padded to whole blocks.

    The shape is the tiling's, or x's with `group_num`. With `is_reuse_source`, a float x holds garbage afterwards.
    The 310P lacks it.
    """
    call.require_chip()
    dtype = call.dtype_of(FLOATS, "output", "output_mean", "output_variance", "input_x", "gamma", "beta")
    images, channels, area, groups = _group_shape(call)
    stride, members = temp_sizes.padded(area, dtype), channels // groups
    rows, width = images * groups, members * stride
    writes = {"output": rows * width, "output_mean": rows, "output_variance": rows}
    call.keep_apart(writes, {"input_x": rows * width, "gamma": channels, "beta": channels}, _IN_PLACE)
    workspace = call.workspace(temp_sizes.layer_norm(rows, width, dtype.sizeof(), call.is_reuse_source))
    counted = None
    if area < stride:  # a row of all bits set, but for the padding of its channels
        counted = workspace.take(float32, width)
        sweeps.fill(counted, 0, width)
        sweeps.sweep(vector.duplicate, [sweeps.rows_of(counted.reinterpret_cast(int32), stride)], members, area, -1)

    def formula(x: Value, mask: Value | None) -> tuple[Value, ...]:
        share = 1 / (members * area)
        mean = (x * share if mask is None else x & mask).sum() * (1 if mask is None else share)
        centred = x - mean if mask is None else (x - mean) & mask
        variance = (centred * centred).sum() * share
        return centred * (1 / sqrt(variance + dtype(call.epsilon))), mean, variance

    outputs = [matrix(call.output, width), column(call.output_mean), column(call.output_variance)]
    inputs = [matrix(call.input_x, width), row(counted)]
    run(formula, outputs, inputs, Layout(rows, width, width), workspace, method=row_steps.GROUP_NORM)
    workspace.at_once = None
    for index in range(images):
        image = matrix(call.output[index * channels * stride :], stride)
        inputs = [image, column(call.gamma), column(call.beta)]
        run(_affine, [image], inputs, Layout(channels, area), workspace, method=row_steps.GROUP_NORM)
    if call.is_reuse_source and dtype is float32:
        call.spoil("input_x", rows * width)

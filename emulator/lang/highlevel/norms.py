"""Normalisations and their gradients. Statistics are computed in float, and stored one element to a row."""

from __future__ import annotations

import math
from typing import Any

from ascemu.isa.dtypes import bfloat16, float32, int32
from ascemu.isa.fault import Fault
from ascemu.lang import vector
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.calls import FLOATS, Workspace, dtype_of, library, size_of
from ascemu.lang.highlevel.expression import Shape, Value, sqrt
from ascemu.lang.highlevel.params import (
    LayerNormConfig,
    LayerNormPara,
    NormalizeConfig,
    WelfordFinalizePara,
    WelfordUpdateParam,
)
from ascemu.lang.highlevel.program import column, matrix, row, run
from ascemu.lang.highlevel.tilings import has_shape, layout_of
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of

__all__ = [
    *("batch_norm", "deep_norm", "group_norm", "layer_norm", "layer_norm_grad", "layer_norm_grad_beta", "normalize"),
    *("rms_norm", "rmsnorm", "welford_finalize", "welford_update"),
]

_WITH_BFLOAT = (*FLOATS, bfloat16)


def _layout(api: str, x: LocalTensor, tiling: Any) -> tuple[int, int, int]:
    if tiling is None:
        return layout_of(api, x)
    return layout_of(api, x, (tiling.b_length * tiling.s_length, tiling.h_length, tiling.original_h_length))


def _standardised(x: Value, count: int, epsilon: float, shape: Shape = Shape.COLUMN) -> tuple[Value, ...]:
    """x with a mean of 0 and a variance of 1; and its mean, its variance and the inverse of its deviation."""
    mean = x.sum(shape) / count
    centred = x - mean
    variance = (centred * centred).sum(shape) / count
    inverse = 1 / sqrt(variance + epsilon)
    return centred * inverse, mean, variance, inverse


def _affine(x: Value, gamma: Value | None, beta: Value | None) -> Value:
    scaled = x if gamma is None else x * gamma
    return scaled if beta is None else scaled + beta


@library
def rms_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: float,
    tiling: Any = None,
    temp_buffer: LocalTensor | None = None,
    basic_block: bool = False,
) -> None:
    """dst = src / sqrt(mean(src²) + epsilon) × gamma, along the last axis."""
    dtype_of("RmsNorm", FLOATS, dst=dst, src=src, gamma=gamma)
    rows, stride, length = _layout("RmsNorm", src, tiling)

    def formula(x: Value, weights: Value) -> Value:
        return x / sqrt((x * x).sum() / length + epsilon) * weights

    inputs = [matrix(src, stride), row(gamma)]
    run(formula, [matrix(dst, stride)], inputs, (rows, length), Workspace("RmsNorm", temp_buffer))


rmsnorm = rms_norm


@library
def layer_norm(
    output: LocalTensor,
    output_mean: LocalTensor | None = None,
    output_variance: LocalTensor | None = None,
    input_x: LocalTensor | None = None,
    gamma: LocalTensor | None = None,
    beta: LocalTensor | None = None,
    epsilon: float = 0.0,
    para: LayerNormPara | None = None,
    tiling: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
    config: LayerNormConfig | None = None,
    output_rstd: LocalTensor | None = None,
) -> None:
    """Along the last axis. Given a `LayerNormPara`, the third output is 1 / sqrt(variance + epsilon) instead."""
    x: Any = input_x
    dtype_of("LayerNorm", _WITH_BFLOAT, input_x=x)
    dtype_of("LayerNorm", _WITH_BFLOAT, output=output, input_x=x)
    options = params_of(config or (), LayerNormConfig)
    if isinstance(para, LayerNormPara | tuple):
        given = params_of(para, LayerNormPara)
        rows, stride, length = layout_of("LayerNorm", x, (given.a_length, given.r_length_with_padding, given.r_length))
        if options.is_output_rstd:
            output_variance, output_rstd = None, output_rstd or output_variance
    else:
        rows, stride, length = _layout("LayerNorm", x, tiling or para)

    def formula(values: Value, scale: Value | None, shift: Value | None) -> tuple[Value, ...]:
        standard, *statistics = _standardised(values, length, epsilon)
        return _affine(standard, scale, shift), *statistics

    statistics = [None] * 3 if options.is_only_output else map(column, (output_mean, output_variance, output_rstd))
    inputs = [matrix(x, stride), row(None if options.is_no_gamma else gamma), row(None if options.is_no_beta else beta)]
    run(formula, [matrix(output, stride), *statistics], inputs, (rows, length), Workspace("LayerNorm", temp_buffer))


@library
def normalize(
    output: LocalTensor,
    output_rstd: LocalTensor,
    input_mean: LocalTensor,
    input_variance: LocalTensor,
    input_x: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: float,
    para: LayerNormPara,
    *,
    temp_buffer: LocalTensor | None = None,
    config: NormalizeConfig | None = None,
) -> None:
    """`layer_norm`, given each row's mean and variance."""
    dtype_of("Normalize", _WITH_BFLOAT, output=output, input_x=input_x)
    dtype_of("Normalize", [float32], output_rstd=output_rstd, input_mean=input_mean, input_variance=input_variance)
    options, para = params_of(config or (), NormalizeConfig), params_of(para, LayerNormPara)
    rows, stride, length = layout_of("Normalize", input_x, (para.a_length, para.r_length_with_padding, para.r_length))

    def formula(x: Value, mean: Value, variance: Value, scale: Value, shift: Value) -> tuple[Value, Value]:
        inverse = 1 / sqrt(variance + epsilon)
        return _affine((x - mean) * inverse, scale, shift), inverse

    inputs = [matrix(input_x, stride), column(input_mean), column(input_variance)]
    inputs += [row(None if options.is_no_gamma else gamma), row(None if options.is_no_beta else beta)]
    outputs = [matrix(output, stride), column(None if options.is_only_output else output_rstd)]
    run(formula, outputs, inputs, (rows, length), Workspace("Normalize", temp_buffer))


@library
def deep_norm(
    dst: LocalTensor,
    mean: LocalTensor,
    rstd: LocalTensor,
    src: LocalTensor,
    gx: LocalTensor,
    beta: LocalTensor,
    gamma: LocalTensor,
    alpha: float,
    epsilon: float,
    tiling: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """`layer_norm` of alpha × src + gx. Despite its name, `rstd` receives the variance, as on the chip."""
    dtype_of("DeepNorm", FLOATS, dst=dst, mean=mean, rstd=rstd, src=src, gx=gx, beta=beta, gamma=gamma)
    rows, stride, length = _layout("DeepNorm", src, tiling)

    def formula(x: Value, sublayer: Value, scale: Value, shift: Value) -> tuple[Value, ...]:
        standard, average, variance, _ = _standardised(x * alpha + sublayer, length, epsilon)
        return _affine(standard, scale, shift), average, variance

    inputs = [matrix(src, stride), matrix(gx, stride), row(gamma), row(beta)]
    outputs = [matrix(dst, stride), column(mean), column(rstd)]
    run(formula, outputs, inputs, (rows, length), Workspace("DeepNorm", temp_buffer))


@library
def batch_norm(
    output: LocalTensor,
    output_mean: LocalTensor,
    output_variance: LocalTensor,
    input_x: LocalTensor,
    gamm: LocalTensor,
    beta: LocalTensor,
    epsilon: float,
    tiling: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Along the first axis. As on the chip, `gamm` and `beta` have one element for each index of that axis."""
    dtype_of("BatchNorm", FLOATS, output=output, input_x=input_x, gamm=gamm, beta=beta)
    stated = [] if tiling is None else [(tiling.original_b_length, tiling.mean_var_size, 0)]
    if has_shape(input_x):
        stated.append((input_x.shape[0], math.prod(input_x.shape[1:]), 0))
    rows, stride, _ = layout_of("BatchNorm", input_x, *stated)

    def formula(x: Value, scale: Value, shift: Value) -> tuple[Value, ...]:
        standard, mean, variance, _ = _standardised(x, rows, epsilon, Shape.ROW)
        return _affine(standard, scale, shift), mean, variance

    inputs = [matrix(input_x, stride), column(gamm), column(beta)]
    outputs = [matrix(output, stride), row(output_mean), row(output_variance)]
    run(formula, outputs, inputs, (rows, stride), Workspace("BatchNorm", temp_buffer))


@library
def group_norm(
    output: LocalTensor,
    output_mean: LocalTensor,
    output_variance: LocalTensor,
    input_x: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: float,
    tiling: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
    group_num: int | None = None,
) -> None:
    """Over each group of channels of [N, C, H, W]. The shape is the tiling's, or the tensor's with `group_num`."""
    dtype_of("GroupNorm", FLOATS, output=output, input_x=input_x, gamma=gamma, beta=beta)
    if tiling is not None and tiling.g:
        batch, channels, area, groups = tiling.n, tiling.c, tiling.hw, tiling.g
    elif group_num and len(input_x.shape) > 2:
        batch, channels, area, groups = *input_x.shape[:2], math.prod(input_x.shape[2:]), group_num
    else:
        raise Fault("field-range", "GroupNorm needs a GroupNormTiling, or group_num and a tensor with its shape set")
    if channels % size_of("GroupNorm", "the number of groups", groups, 1):
        raise Fault("field-range", f"GroupNorm: {channels} channels do not divide into {groups} groups")
    length, workspace = channels // groups * area, Workspace("GroupNorm", temp_buffer)
    outputs = [matrix(output, length), column(output_mean), column(output_variance), None]
    size = batch * groups, length
    run(lambda x: _standardised(x, length, epsilon), outputs, [matrix(input_x, length)], size, workspace)
    for index in range(batch):
        image = matrix(output[index * channels * area :], area)
        run(_affine, [image], [image, column(gamma), column(beta)], (channels, area), workspace)


@library
def layer_norm_grad(
    output_pd_x: LocalTensor,
    res_for_gamma: LocalTensor,
    input_dy: LocalTensor,
    input_x: LocalTensor,
    input_variance: LocalTensor,
    input_mean: LocalTensor,
    input_gamma: LocalTensor,
    epsilon: float,
    tiling: Any = None,
    shape_info: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """The gradient for x, and the standardised x that `layer_norm_grad_beta` takes."""
    dtype_of("LayerNormGrad", FLOATS, output_pd_x=output_pd_x, input_dy=input_dy, input_x=input_x)
    rows, stride, length = _layout("LayerNormGrad", input_x, tiling)

    def formula(dy: Value, x: Value, variance: Value, mean: Value, gamma: Value) -> tuple[Value, Value]:
        inverse = 1 / sqrt(variance + epsilon)
        standard, scaled = (x - mean) * inverse, dy * gamma
        along = (scaled * standard).sum() / length
        # The last term is zero when the mean given is that of x.
        correction = (scaled.sum() - along * standard.sum()) / length
        return (scaled - standard * along - correction) * inverse, standard

    inputs = [matrix(input_dy, stride), matrix(input_x, stride), column(input_variance), column(input_mean)]
    outputs = [matrix(output_pd_x, stride), matrix(res_for_gamma, stride)]
    run(formula, outputs, [*inputs, row(input_gamma)], (rows, length), Workspace("LayerNormGrad", temp_buffer))


@library
def layer_norm_grad_beta(
    output_pd_gamma: LocalTensor,
    output_pd_beta: LocalTensor,
    res_for_gamma: LocalTensor,
    input_dy: LocalTensor,
    tiling: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """The gradients for gamma and beta."""
    dtype_of(
        "LayerNormGradBeta", FLOATS, output_pd_gamma=output_pd_gamma, res_for_gamma=res_for_gamma, input_dy=input_dy
    )
    rows, stride, length = _layout("LayerNormGradBeta", input_dy, tiling)
    run(
        lambda standard, dy: ((standard * dy).sum(Shape.ROW), dy.sum(Shape.ROW)),
        [row(output_pd_gamma), row(output_pd_beta)],
        [matrix(res_for_gamma, stride), matrix(input_dy, stride)],
        (rows, length),
        Workspace("LayerNormGradBeta", temp_buffer),
    )


@library
def welford_update(
    output_mean: LocalTensor,
    output_variance: LocalTensor,
    input_mean: LocalTensor,
    input_variance: LocalTensor,
    input_x: LocalTensor,
    para: WelfordUpdateParam,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Add one sample to each lane's running mean and sum of squared deviations."""
    running = {"input_mean": input_mean, "input_variance": input_variance}
    dtype_of("WelfordUpdate", [float32], output_mean=output_mean, output_variance=output_variance, **running)
    dtype_of("WelfordUpdate", _WITH_BFLOAT, input_x=input_x)
    given = params_of(para, WelfordUpdateParam)

    def formula(mean: Value, squares: Value, x: Value) -> tuple[Value, Value]:
        step = x - mean
        moved = step * given.n_rec + mean
        return moved, (x - moved) * step + squares

    inputs = [matrix(input_mean), matrix(input_variance), matrix(input_x)]
    size = 1, size_of("WelfordUpdate", "ab_compute_length", given.ab_compute_length)
    run(formula, [matrix(output_mean), matrix(output_variance)], inputs, size, Workspace("WelfordUpdate", temp_buffer))


@library
def welford_finalize(
    output_mean: LocalTensor,
    output_variance: LocalTensor,
    input_mean: LocalTensor,
    input_variance: LocalTensor,
    counts: LocalTensor | None = None,
    para: WelfordFinalizePara | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Merge the lanes of `welford_update` into one mean and one variance. `counts` may be left out."""
    api, workspace = "WelfordFinalize", Workspace("WelfordFinalize", temp_buffer)
    running = {"input_mean": input_mean, "input_variance": input_variance}
    dtype_of(api, [float32], output_mean=output_mean, output_variance=output_variance, **running)
    given = params_of(para or counts, WelfordFinalizePara)
    lanes = size_of(api, "ab_length", given.ab_length, 1)
    if para is not None and counts is not None:
        dtype_of(api, [int32], counts=counts)
    elif given.tail_count and given.tail_count_length:
        counts = workspace.take(float32, lanes)
        for count, length in (given.tail_count, lanes), (given.head_count, given.head_count_length):
            sweeps.sweep(vector.duplicate, [sweeps.View(counts)], 1, length, count)
    else:
        counts = None

    def formula(means: Value, squares: Value, weights: Value | None) -> tuple[Value, Value]:
        mean = means.sum() * given.ab_rec if weights is None else (means * weights).sum() * given.r_rec
        offsets = means - mean
        return mean, (offsets * offsets * (weights or given.rn_length) + squares).sum() * given.r_rec

    inputs = [matrix(input_mean), matrix(input_variance), matrix(counts) if counts else None]
    run(formula, [column(output_mean), column(output_variance)], inputs, (1, lanes), workspace)

"""The gradients of `layer_norm`."""

from __future__ import annotations

from typing import overload

from ascemu.isa.dtypes import float32
from ascemu.lang.api import Task
from ascemu.lang.enums import DataFormat
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library
from ascemu.lang.highlevel.expression import Shape, Value, sqrt
from ascemu.lang.highlevel.norms import rows_of
from ascemu.lang.highlevel.params import LayerNormGradShapeInfo
from ascemu.lang.highlevel.program import Layout, column, matrix, row, run
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.highlevel.tilings import LayerNormGradBetaTiling, LayerNormGradTiling
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Scalar, params_of
from ascemu.lang.vector.params import Braces

ShapeInfo = LayerNormGradShapeInfo | Braces | None


# fmt: off
@overload
def layer_norm_grad(output_pd_x: LocalTensor, res_for_gamma: LocalTensor, input_dy: LocalTensor, input_x: LocalTensor,
                    input_variance: LocalTensor, input_mean: LocalTensor, input_gamma: LocalTensor, epsilon: Scalar,
                    tiling: LayerNormGradTiling | None = None, shape_info: ShapeInfo = None, *,
                    temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def layer_norm_grad(output_pd_x: LocalTensor, res_for_gamma: LocalTensor, input_dy: LocalTensor, input_x: LocalTensor,
                    input_variance: LocalTensor, input_mean: LocalTensor, input_gamma: LocalTensor,
                    temp_buffer: LocalTensor, epsilon: Scalar, tiling: LayerNormGradTiling | None = None,
                    shape_info: ShapeInfo = None, *, is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("LayerNormGrad", Task.NORMS, "T", "is_reuse_source")
@library
def layer_norm_grad(call: Call) -> None:
    """The gradient for x, and the standardised x that `layer_norm_grad_beta` takes. Each may overwrite dy or x.

    As on the chip, a row's padding is added in, so it should be zeros. With `is_reuse_source`, a float x holds garbage
    afterwards.
    """
    results, matrices = ("output_pd_x", "res_for_gamma"), ("input_dy", "input_x")
    dtype = call.dtype_of(FLOATS, *results, *matrices, "input_variance", "input_mean", "input_gamma")
    call.require_nd(params_of(call.shape_info or (), LayerNormGradShapeInfo).data_format != DataFormat.ND)
    rows, width, length = rows_of(call, call.input_x)
    reads = dict.fromkeys(matrices, rows * width) | {"input_variance": rows, "input_mean": rows, "input_gamma": width}
    may_share = [(result, source) for result in results for source in matrices]
    call.keep_apart(dict.fromkeys(results, rows * width), reads, may_share)
    workspace = call.workspace(temp_sizes.layer_norm_grad(rows, width, dtype.sizeof(), call.is_reuse_source))

    def formula(dy: Value, x: Value, variance: Value, mean: Value, gamma: Value) -> tuple[Value, Value]:
        inverse = 1 / sqrt(variance + dtype(call.epsilon))
        standard, scaled = (x - mean) * inverse, dy * gamma
        along = (scaled * standard / length).sum()
        # The last term is zero when the mean given is that of x.
        correction = (scaled / length).sum() - along * (standard / length).sum()
        return (scaled - standard * along - correction) * inverse, standard

    inputs = [*(matrix(getattr(call, name), width) for name in matrices), column(call.input_variance)]
    inputs += [column(call.input_mean), row(call.input_gamma)]
    outputs = [matrix(getattr(call, name), width) for name in results]
    run(formula, outputs, inputs, Layout(rows, width, width), workspace, method=row_steps.DEEP_NORM)
    if call.is_reuse_source and dtype is float32:
        call.spoil("input_x", rows * width)


# fmt: off
@overload
def layer_norm_grad_beta(output_pd_gamma: LocalTensor, output_pd_beta: LocalTensor, res_for_gamma: LocalTensor,
                         input_dy: LocalTensor, tiling: LayerNormGradBetaTiling | None = None, *,
                         temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def layer_norm_grad_beta(output_pd_gamma: LocalTensor, output_pd_beta: LocalTensor, res_for_gamma: LocalTensor,
                         input_dy: LocalTensor, temp_buffer: LocalTensor, tiling: LayerNormGradBetaTiling | None, *,
                         is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("LayerNormGradBeta", Task.NORMS, "T", "is_reuse_source")
@library
def layer_norm_grad_beta(call: Call) -> None:
    """The gradients for gamma and beta. With `is_reuse_source`, a float dy holds garbage afterwards."""
    results, sources = ("output_pd_gamma", "output_pd_beta"), ("res_for_gamma", "input_dy")
    dtype = call.dtype_of(FLOATS, *results, *sources)
    rows, width, _ = rows_of(call, call.input_dy)
    may_share = [(result, source) for result in results for source in sources]
    call.keep_apart(dict.fromkeys(results, width), dict.fromkeys(sources, rows * width), may_share)
    workspace = call.workspace(temp_sizes.layer_norm_grad_beta(rows, width, dtype.sizeof()))
    step, workspace.at_once = workspace.at_once or rows, None
    outputs = [getattr(call, name) for name in results]
    totals = outputs if dtype is float32 or step >= rows else [workspace.take(float32, width) for _ in results]

    def formula(standard: Value, dy: Value, *before: Value) -> tuple[Value, ...]:
        sums = (standard * dy).sum(Shape.ROW), dy.sum(Shape.ROW)
        return (sums[0] + before[0], sums[1] + before[1]) if before else sums

    ports = [row(each) for each in totals]
    for first in range(0, rows, step):
        inputs = [matrix(getattr(call, name)[first * width :], width) for name in sources]
        part = Layout(min(step, rows - first), width)
        run(formula, ports, [*inputs, *ports] if first else inputs, part, workspace, method=row_steps.ROW_BY_ROW)
    if totals is not outputs:
        for output, total in zip(outputs, totals, strict=True):
            sweeps.convert(View(output), View(total), 1, width)
    if call.is_reuse_source and dtype is float32:
        call.spoil("input_dy", rows * width)

"""2-D convolution on NCHW tensors, as torch.nn.functional.conv2d defines it.

The cube needs a pixel's channels side by side, so the vector cores transpose x and weight before it and y after it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.kernels.common import BUFFERING, carve
from ascemu.kernels.conv2d.kernel import conv2d_kernel
from ascemu.kernels.conv2d.tiling import ConvTiling, axes_of, conv_tiling
from ascemu.kernels.cube.accuracy import product_tolerance
from ascemu.kernels.cube.tiling import OPTIONS
from ascemu.kernels.transpose import transpose_kernel

DTYPES = ("float16", "bfloat16", "float32")


def launch(x: Any, weight: Any, bias: Any, y: Any, workspace: Any, t: ConvTiling) -> None:
    x_last, weight_last, y_last = (
        carve(workspace, offset, ops.TensorSpec(tensor.shape, tensor.dtype))
        for tensor, offset in zip((x, weight, y), t.offsets, strict=True)
    )
    of_x, of_weight, of_y = t.transposes
    transpose_kernel[of_x.blocks](x, x_last, None, of_x)
    if t.down.taps * t.across.taps == 1:
        weight_last = weight
    else:
        transpose_kernel[of_weight.blocks](weight, weight_last, None, of_weight)
    conv2d_kernel[t.blocks](x_last, weight_last, bias, y_last, t)
    transpose_kernel[of_y.blocks](y_last, y, None, of_y)


def infer(
    x: ops.TensorSpec, weight: ops.TensorSpec, stride: list[int], padding: list[int], dilation: list[int]
) -> tuple[int, ...]:
    down, across = axes_of(x, weight, stride, padding, dilation)
    return x.shape[0], weight.shape[0], down.outputs, across.outputs


def reference(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> np.ndarray:
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (padding[0],) * 2, (padding[-1],) * 2])
    spans = ((weight.shape[2] - 1) * dilation[0] + 1, (weight.shape[3] - 1) * dilation[-1] + 1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, axis=(2, 3))
    windows = windows[:, :, :: stride[0], :: stride[-1], :: dilation[0], :: dilation[-1]]
    y = np.einsum("nchwij,fcij->nfhw", windows, weight.astype(np.float64), optimize=True)
    return y if bias is None else y + bias.astype(np.float64)[:, None, None]


def tolerance(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> ops.Tolerance:
    return product_tolerance(x.dtype, x, weight, math.prod(weight.shape[1:]), bias)


def example_inputs(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    _, channels, _, _, filters, *taps = shape
    return [shape[:4], (filters, channels, *taps), (filters,)]


conv2d = ops.register(
    ops.Operator(
        ops.Prototype(
            "conv2d",
            [
                ops.Tensor("x", DTYPES, shape=("N", "C", "H", "W")),
                ops.Tensor("weight", DTYPES, shape=("F", "C", "KH", "KW")),
                ops.Tensor("bias", DTYPES, "optional", shape=("F",)),
            ],
            [ops.Tensor("y", DTYPES)],
            [
                ops.Attribute("stride", "list_int", [1], "one number, or height and width"),
                ops.Attribute("padding", "list_int", [0], "zeros on each side; one number, or height and width"),
                ops.Attribute("dilation", "list_int", [1], "between taps; one number, or height and width"),
            ],
        ),
        summary="2-D convolution of NCHW images, with an optional bias",
        infer=infer,
        tiling=conv_tiling,
        kernel=launch,
        reference=reference,
        tolerance=tolerance,
        options=OPTIONS,
        strategies=BUFFERING,
        example=ops.Example(shape=(2, 64, 56, 56, 64, 3, 3), axes="N,C,H,W,F,KH,KW", inputs=example_inputs),
    )
)

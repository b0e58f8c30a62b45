"""y = x Φ(x), where Φ is the normal distribution function or, as in Ascend C's Gelu, its tanh approximation."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, FLOATS, float32_tolerance, largest, staggered
from ascemu.kernels.elementwise import OPTIONS, FlatTiling, for_each_tile, in_float32, split_flat

_SLOPE, _CUBIC = math.sqrt(2 / math.pi), 0.044715
# Abramowitz and Stegun, formula 7.1.26: erfc(z) = (a1 t + ... + a5 t^5) exp(-z²) within 1.5e-7, with t = 1 / (1 + p z).
_P, _A5_TO_A1 = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
_FLAT_BEYOND = 20.0  # Φ(-20) is below the smallest float32


@dataclass(frozen=True, kw_only=True)
class GeluTiling(FlatTiling):
    exact: bool
    widen: bool  # compute in float32


def gelu_tanh(t: asc.LocalTensor, y: asc.LocalTensor, x: asc.LocalTensor, count: int) -> None:
    """x (1 + tanh u) / 2 equals x / (1 + exp(-2u)), which takes fewer instructions."""
    asc.muls(t, x, -2 * _SLOPE * _CUBIC, count)
    asc.mul(t, t, x, count)
    asc.adds(t, t, -2 * _SLOPE, count)
    asc.mul(t, t, x, count)
    asc.exp(t, t, count)
    asc.adds(t, t, 1, count)
    asc.div(y, x, t, count)


def gelu_erf(
    size: asc.LocalTensor, t: asc.LocalTensor, tail: asc.LocalTensor, y: asc.LocalTensor, x: asc.LocalTensor, count: int
) -> None:
    """x Φ(x) equals relu(x) - |x| erfc(|x| / √2) / 2, which needs no branch on the sign."""
    asc.abs(size, x, count)
    asc.mins(size, size, _FLAT_BEYOND, count)
    asc.muls(t, size, _P / math.sqrt(2), count)
    asc.adds(t, t, 1, count)
    asc.duplicate(tail, 1, count)
    asc.div(t, tail, t, count)  # Reciprocal is too coarse
    asc.muls(tail, t, _A5_TO_A1[0] / 2, count)
    for coefficient in _A5_TO_A1[1:]:
        asc.adds(tail, tail, coefficient / 2, count)
        asc.mul(tail, tail, t, count)
    asc.mul(tail, tail, size, count)
    asc.muls(t, size, -0.5, count)
    asc.mul(t, t, size, count)
    asc.exp(t, t, count)
    asc.mul(tail, tail, t, count)
    asc.relu(y, x, count)
    asc.sub(y, y, tail, count)


@asc.jit
def gelu_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, workspace: asc.GlobalAddress, tiling: GeluTiling) -> None:
    pipe = asc.TPipe()
    dtype = asc.float32 if tiling.widen else x.dtype
    temporaries = [staggered(pipe, tiling.tile, dtype) for _ in range(3 if tiling.exact else 1)]
    compute: Callable[..., None] = gelu_erf if tiling.exact else gelu_tanh
    compute = functools.partial(compute, *temporaries)
    if tiling.widen:
        compute = in_float32(pipe, 1, tiling.tile, compute)
    for_each_tile(pipe, y, [x], tiling, compute)


def infer(x: ops.TensorSpec, approximate: str) -> ops.TensorSpec:
    ops.require(approximate in ("tanh", "none"), f"approximate is {approximate!r}, but must be 'tanh' or 'none'")
    return x


def gelu_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    approximate: str,
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> GeluTiling:
    exact = approximate == "none"
    # The vector unit has no bfloat16 arithmetic. The tanh form is good to two last places in float16, at half the cost.
    widen = x.dtype.name == "bfloat16" or (exact and x.dtype.name == "float16")
    temporary = ((3 if exact else 1) + widen) * (4 if widen else x.itemsize)
    flat = split_flat(chip, x, tile, buffers, cores, queued=2 * x.itemsize, temporary=temporary)
    return GeluTiling(**vars(flat), exact=exact, widen=widen)


def reference(x: np.ndarray, approximate: str) -> np.ndarray:
    x = x.astype(np.float64)
    if approximate == "tanh":
        return x * (1 + np.tanh(_SLOPE * (x + _CUBIC * x**3))) / 2
    return np.maximum(x, -_FLAT_BEYOND) * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2


def tolerance(x: np.ndarray) -> ops.Tolerance:
    size = min(1.0, largest(x))
    return (
        ops.Tolerance(2e-3, max(1e-4 * size, 2.0**-23)) if x.dtype == np.float16 else float32_tolerance(x.dtype, size)
    )


gelu = ops.register(
    ops.Operator(
        ops.Prototype(
            "gelu",
            [ops.Tensor("x", FLOATS)],
            [ops.Tensor("y", FLOATS)],
            [ops.Attribute("approximate", "string", "tanh", "'tanh', or 'none' for the erf form")],
        ),
        summary="the Gaussian error linear unit",
        infer=infer,
        tiling=gelu_tiling,
        kernel=gelu_kernel,
        reference=reference,
        tolerance=tolerance,
        options=OPTIONS,
        strategies=BUFFERING,
        example=ops.Example(shape=(1 << 20,), span=6),
    )
)

"""y = (x - mean) / sqrt(variance + epsilon) * gamma + beta, along the last axis."""

from __future__ import annotations

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, FLOATS, largest
from ascemu.kernels.norms import NormTiling, infer_norm, norm_tiling, norm_tolerance, normalise, normalised
from ascemu.kernels.rows import OPTIONS, Rows


@asc.jit
def layer_norm_kernel(
    x: asc.GlobalAddress,
    gamma: asc.GlobalAddress | None,
    beta: asc.GlobalAddress | None,
    y: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    tiling: NormTiling,
) -> None:
    rows = Rows(x, y, tiling)
    for _ in rows.groups():
        # The mean comes off first: mean(x²) - mean(x)² would cancel for rows that lie far from zero.
        mean = rows.sum()
        asc.muls(mean, mean, tiling.reciprocal, rows.count)
        rows.apply_by_row(asc.sub, mean)
        normalise(rows, tiling)
        if gamma is not None:
            rows.apply_by_column(asc.mul, gamma)
        if beta is not None:
            rows.apply_by_column(asc.add, beta)
        rows.store()


def _centred(x: np.ndarray) -> np.ndarray:
    x = x.astype(np.float64)
    return x - x.sum(axis=-1, keepdims=True) / max(1, x.shape[-1])


def reference(x: np.ndarray, gamma: np.ndarray | None, beta: np.ndarray | None, epsilon: float) -> np.ndarray:
    return normalised(_centred(x), epsilon, gamma) + (0 if beta is None else beta.astype(np.float64))


def tolerance(x: np.ndarray, gamma: np.ndarray | None, epsilon: float) -> ops.Tolerance:
    """The mean's rounding error follows the size of x, and is then divided by the row's spread."""
    with np.errstate(all="ignore"):
        spread = np.sqrt(np.square(_centred(x)).sum(axis=-1, keepdims=True) / max(1, x.shape[-1]) + epsilon)
        size = largest(x.astype(np.float64) / spread)
    return norm_tolerance(x, gamma, growth=min(1.0, 2 * size) + size)


layer_norm = ops.register(
    ops.Operator(
        ops.Prototype(
            "layer_norm",
            [ops.Tensor("x", FLOATS), ops.Tensor("gamma", FLOATS, "optional"), ops.Tensor("beta", FLOATS, "optional")],
            [ops.Tensor("y", FLOATS)],
            [ops.Attribute("epsilon", "float", 1e-5, "added to the variance")],
        ),
        summary="layer normalisation along the last axis",
        infer=infer_norm,
        tiling=norm_tiling,
        kernel=layer_norm_kernel,
        reference=reference,
        tolerance=tolerance,
        options=OPTIONS,
        strategies=BUFFERING,
        aliases={"weight": "gamma", "bias": "beta", "eps": "epsilon"},
        example=ops.Example(shape=(512, 1024), inputs=lambda shape: [shape, shape[-1:], shape[-1:]]),
    )
)

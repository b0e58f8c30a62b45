"""y = x / sqrt(mean(x²) + epsilon) * gamma, along the last axis."""

from __future__ import annotations

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, FLOATS, largest
from ascemu.kernels.norms import NormTiling, infer_norm, norm_tiling, norm_tolerance, normalise, normalised
from ascemu.kernels.rows import OPTIONS, Rows


@asc.jit
def rms_norm_kernel(
    x: asc.GlobalAddress,
    gamma: asc.GlobalAddress | None,
    y: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    tiling: NormTiling,
) -> None:
    rows = Rows(x, y, tiling)
    for _ in rows.groups():
        normalise(rows, tiling)
        if gamma is not None:
            rows.apply_by_column(asc.mul, gamma)
        rows.store()


def tolerance(x: np.ndarray, gamma: np.ndarray | None, epsilon: float) -> ops.Tolerance:
    """Rows far below epsilon stay small."""
    return norm_tolerance(x, gamma, growth=min(1.0, largest(x) / epsilon**0.5) if epsilon > 0 else 1.0)


rms_norm = ops.register(
    ops.Operator(
        ops.Prototype(
            "rms_norm",
            [ops.Tensor("x", FLOATS), ops.Tensor("gamma", FLOATS, "optional")],
            [ops.Tensor("y", FLOATS)],
            [ops.Attribute("epsilon", "float", 1e-6, "added to the mean square")],
        ),
        summary="root-mean-square normalisation along the last axis",
        infer=infer_norm,
        tiling=norm_tiling,
        kernel=rms_norm_kernel,
        reference=lambda x, gamma, epsilon: normalised(x.astype(np.float64), epsilon, gamma),
        tolerance=tolerance,
        options=OPTIONS,
        strategies=BUFFERING,
        aliases={"weight": "gamma", "eps": "epsilon"},
        example=ops.Example(shape=(512, 1024), inputs=lambda shape: [shape, shape[-1:]]),
    )
)

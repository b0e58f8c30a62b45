"""y = exp(x - max x) / Σ exp(x - max x), along the last axis."""

from __future__ import annotations

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, FLOATS, float32_tolerance
from ascemu.kernels.rows import OPTIONS, Rows, RowTiling, infer_rows, split_rows


@asc.jit
def softmax_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, workspace: asc.GlobalAddress, tiling: RowTiling) -> None:
    rows = Rows(x, y, tiling)
    for _ in rows.groups():
        rows.apply_by_row(asc.sub, rows.max())
        rows.apply(asc.exp)
        rows.apply_by_row(asc.div, rows.sum())
        rows.store()


def softmax_tiling(
    chip: ops.Chip, x: ops.TensorSpec, tile: int | None = None, buffers: int = 2, cores: int | None = None
) -> RowTiling:
    return split_rows(chip, x, tile, buffers, cores)


def reference(x: np.ndarray) -> np.ndarray:
    x = x.astype(np.float64)
    weights = np.exp(x - x.max(axis=-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis=-1, keepdims=True)


softmax = ops.register(
    ops.Operator(
        ops.Prototype("softmax", [ops.Tensor("x", FLOATS)], [ops.Tensor("y", FLOATS)]),
        summary="softmax along the last axis",
        infer=lambda x: infer_rows(x),
        tiling=softmax_tiling,
        kernel=softmax_kernel,
        reference=reference,
        tolerance=lambda x: float32_tolerance(x.dtype, 1 / max(1, x.shape[-1])),
        options=OPTIONS,
        strategies=BUFFERING,
        example=ops.Example(shape=(512, 1024), span=8),
    )
)

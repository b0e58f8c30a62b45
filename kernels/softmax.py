"""y = exp(x - max x) / Σ exp(x - max x), along one axis."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, FLOATS, axis_number, carve, float32_tolerance
from ascemu.kernels.rows import OPTIONS, Rows, RowTiling, infer_rows, split_rows
from ascemu.kernels.transpose import TransposeTiling, transpose_kernel, transpose_tiling


@dataclass(frozen=True, kw_only=True)
class InnerAxisTiling(ops.Tiling):
    """An axis that is not the last is transposed there and back."""

    there: TransposeTiling
    rows: RowTiling
    back: TransposeTiling


@asc.jit
def softmax_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: RowTiling) -> None:
    rows = Rows(x, y, tiling)
    for _ in rows.groups():
        rows.apply_by_row(asc.sub, rows.max())
        rows.apply(asc.exp)
        rows.apply_by_row(asc.div, rows.sum())
        rows.store()


def launch(x: Any, y: Any, workspace: Any, tiling: RowTiling | InnerAxisTiling) -> None:
    if isinstance(tiling, RowTiling):
        softmax_kernel[tiling.blocks](x, y, tiling)
        return
    results = carve(workspace, 0, ops.TensorSpec(y.shape, y.dtype))
    transpose_kernel[tiling.there.blocks](x, y, None, tiling.there)
    softmax_kernel[tiling.rows.blocks](y, results, tiling.rows)
    transpose_kernel[tiling.back.blocks](results, y, None, tiling.back)


def softmax_tiling(
    chip: ops.Chip, x: ops.TensorSpec, axis: int, tile: int | None = None, buffers: int = 2, cores: int | None = None
) -> RowTiling | InnerAxisTiling:
    axis = axis_number(axis, x.ndim)
    outer, length, inner = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    given, turned = ops.TensorSpec((outer, length, inner), x.dtype), ops.TensorSpec((outer, inner, length), x.dtype)
    rows = split_rows(chip, turned, tile, buffers, cores)
    if inner == 1:
        return rows
    there, back = (transpose_tiling(chip, spec, buffers=buffers, cores=cores) for spec in (given, turned))
    return InnerAxisTiling(blocks=rows.blocks, workspace=x.nbytes, there=there, rows=rows, back=back)


def infer(x: ops.TensorSpec, axis: int) -> ops.TensorSpec:
    output = infer_rows(x)
    axis_number(axis, x.ndim)
    return output


def reference(x: np.ndarray, axis: int) -> np.ndarray:
    x = x.astype(np.float64)
    weights = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis, keepdims=True)


softmax = ops.register(
    ops.Operator(
        ops.Prototype(
            "softmax",
            [ops.Tensor("x", FLOATS)],
            [ops.Tensor("y", FLOATS)],
            [ops.Attribute("axis", "int", -1, "the axis whose elements sum to 1")],
        ),
        summary="softmax along one axis",
        infer=infer,
        tiling=softmax_tiling,
        kernel=launch,
        reference=reference,
        tolerance=lambda x, axis: float32_tolerance(x.dtype, 1 / max(1, x.shape[axis])),
        options=OPTIONS,
        strategies=BUFFERING,
        aliases={"dim": "axis"},
        example=ops.Example(shape=(512, 1024), span=8),
    )
)

"""What rms_norm and layer_norm share: their tiling, and dividing each row by its root mean square."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import float32_tolerance, largest
from ascemu.kernels.rows import Rows, RowTiling, infer_rows, split_rows


@dataclass(frozen=True, kw_only=True)
class NormTiling(RowTiling):
    epsilon: float
    reciprocal: float  # of the columns; in a kernel, as in C, 1 / columns would be 0


def normalise(rows: Rows, tiling: NormTiling) -> None:
    root = rows.sum(squared=True)
    asc.muls(root, root, tiling.reciprocal, rows.count)
    asc.adds(root, root, tiling.epsilon, rows.count)
    asc.sqrt(root, root, rows.count)  # with Div below, since Rsqrt is good to three digits only
    rows.apply_by_row(asc.div, root)


def infer_norm(
    x: ops.TensorSpec, epsilon: float, gamma: ops.TensorSpec | None, beta: ops.TensorSpec | None = None
) -> ops.TensorSpec:
    ops.require(epsilon >= 0, f"epsilon is {epsilon}, but must be 0 or more")
    return infer_rows(x, gamma=gamma, beta=beta)


def norm_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    epsilon: float,
    gamma: ops.TensorSpec | None,
    beta: ops.TensorSpec | None = None,
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> NormTiling:
    tiling = split_rows(chip, x, tile, buffers, cores, vectors=(gamma is not None) + (beta is not None))
    return NormTiling(**vars(tiling), epsilon=epsilon, reciprocal=1 / max(1, tiling.columns))


def normalised(x: np.ndarray, epsilon: float, gamma: np.ndarray | None) -> np.ndarray:
    """The reference, for float64 rows."""
    mean_square = np.square(x).sum(axis=-1, keepdims=True) / max(1, x.shape[-1])
    return x / np.sqrt(mean_square + epsilon) * (1 if gamma is None else gamma.astype(np.float64))


def norm_tolerance(x: np.ndarray, gamma: np.ndarray | None, growth: float = 1) -> ops.Tolerance:
    return float32_tolerance(x.dtype, growth * (1 if gamma is None else largest(gamma)))

"""How far a cube's result may be from the exact one."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascemu import ops
from ascemu.kernels.common import float32_tolerance, largest


def product_tolerance(dtype: np.dtype[Any], a: np.ndarray, b: np.ndarray, k: int, bias: Any = None) -> ops.Tolerance:
    """For sums of k products. Each of k roundings follows the running sum, which wanders to √k times a term."""
    if dtype.kind == "i":
        return ops.EXACT
    start = 0 if bias is None else largest(bias) * (1 + k**0.5 / 8)
    return float32_tolerance(dtype, largest(a) * largest(b) * (1 + k / 16) + start)

"""A stand-in for an array, for launches that only need its size."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.isa.dtypes import as_dtype
from ascemu.isa.fault import Fault


@dataclass(frozen=True, eq=False)
class Placeholder:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


def placeholder(shape: int | Sequence[int], dtype: Any) -> Placeholder:
    """Stands for an array of this shape and type under `Device(values=False)`. It takes no memory."""
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    if not all(isinstance(size, numbers.Integral) and size >= 0 for size in sizes):
        raise InputError(f"a placeholder's shape must be whole numbers, none negative, not {shape!r}")
    try:
        stored = as_dtype(dtype).numpy
    except Fault as fault:
        if "complex" not in str(dtype):
            raise InputError(fault.message) from None
        stored = np.dtype(dtype)
    return Placeholder(tuple(map(int, sizes)), stored)

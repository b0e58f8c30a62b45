"""pyasc's methods of scalars, and its conversion."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascemu.isa.dtypes import DType, as_dtype, bfloat16, float16, float32, int8, int32, uint32
from ascemu.isa.scalars import BrainFloat, Half, Unsigned32
from ascemu.jit.arithmetic import ceil_divide
from ascemu.lang.api import Task, api

_TYPES = {bool: int8, Unsigned32: uint32, Half: float16, BrainFloat: bfloat16}


class ScalarMethods:
    """The methods that pyasc gives a run-time scalar. One exists only for the call that names it."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    @property
    def dtype(self) -> DType:
        value = self._value
        if isinstance(value, np.generic):
            return as_dtype(value.dtype)
        return _TYPES.get(type(value), int32 if isinstance(value, int) else float32)

    def ceildiv(self, other: Any) -> Any:
        return ceil_divide(self._value, other)

    def cast(self, dtype: Any) -> Any:
        return number(self._value, dtype)

    def logical_and(self, other: Any) -> bool:
        return bool(self._value and other)

    def logical_or(self, other: Any) -> bool:
        return bool(self._value or other)


@api(task=Task.KERNELS)
def number(value: float, dtype: DType) -> Any:
    """`value` converted to `dtype`, as a run-time scalar."""
    dtype = as_dtype(dtype)
    return bool(value) if dtype.bits == 1 else dtype(value)

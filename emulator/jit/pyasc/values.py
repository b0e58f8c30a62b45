"""Scalar arrays, the chip's constants, and compile-time assertions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu.isa.dtypes import as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.jit.pyasc.constexpr import ConstExpr
from ascemu.lang.api import Task, api
from ascemu.lang.core import current
from ascemu.lang.integers import whole_number


class Array(Sequence[Any]):
    """A C array of scalars on the core's stack. Its elements are converted as they are stored."""

    def __init__(self, dtype: Any, values: Sequence[Any]) -> None:
        self.dtype = as_dtype(dtype)
        self.length = len(values)
        self._values = [None if value is None else self.dtype(value) for value in values]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(self.length))

    def _index(self, index: Any) -> int:
        index = whole_number(index, "an array's index")
        if not 0 <= index < self.length:
            raise Fault(
                "out-of-bounds", f"index {index} is outside an array of {self.length}; use 0 to {self.length - 1}"
            )
        return index

    def __getitem__(self, index: Any) -> Any:
        value = self._values[self._index(index)]
        if value is None:
            current().warn("uninitialized", f"element {index} of an array is read before it is set; pass fill_value")
            return self.dtype(0)
        return value

    def __setitem__(self, index: int, value: Any) -> None:
        self._values[self._index(index)] = self.dtype(value)

    def __repr__(self) -> str:
        return f"array({self.dtype.name}, {self._values})"


@api(task=Task.KERNELS)
def array(dtype: Any, length_or_values: int | Sequence[Any], fill_value: Any = None) -> Array:
    """An array of the given values, or of the given length."""
    if hasattr(length_or_values, "__len__"):
        if fill_value is not None:
            raise Fault("dtype", "array takes either values or a length with a fill_value, not both")
        return Array(dtype, length_or_values)  # type: ignore[arg-type]
    length = whole_number(length_or_values, "an array's length")
    if length < 1:
        raise Fault("field-range", f"an array's length must be at least 1, not {length}")
    return Array(dtype, [fill_value] * length)


@dataclass(frozen=True)
class Property:
    """The size of one of the chip's memories, which `property` reads."""

    space: Space


DEFAULT_C0_SIZE = ONE_BLK_SIZE = BLOCK_BYTES
TOTAL_L1_SIZE = Property(Space.L1)
TOTAL_L0C_SIZE = Property(Space.L0C)


@api(task=Task.SYSTEM)
def read_property(prop: Property | int) -> int:
    """The value of a constant of the chip, such as `asc.property(asc.TOTAL_L1_SIZE)`."""
    if isinstance(prop, Property):
        launch = current().launch
        return launch.capacity[prop.space] - (launch.spec.l1_gap_bytes if prop.space is Space.L1 else 0)
    return whole_number(prop, "a property")


@api(task=Task.DEBUGGING)
def static_assert(test: Any, message: str | None = None) -> None:
    """Raise `AssertionError` unless a compile-time condition holds."""
    if not ConstExpr.unwrap(test):
        raise AssertionError(message or "static assertion failed")

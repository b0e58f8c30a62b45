"""The host's arrays as a launch's global memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.engine.memory import Array, GlobalMemory
from ascemu.engine.rows import address
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.runtime import skipped
from ascemu.runtime.host_tensors import is_foreign, note_write, overlap, overlaps_itself, view_of
from ascemu.runtime.placeholder import Placeholder

_READ_ONLY = (
    "is a read-only array; pass a writable one. An operator's input is read-only, unless an output has the same name"
)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | Placeholder) or is_foreign(value)


def as_array(name: str, value: Any) -> np.ndarray | Placeholder:
    """Another library's tensor becomes an array over the same memory, so that it is updated in place."""
    if not is_foreign(value):
        return value
    try:
        return view_of(value)
    except TypeError as error:
        raise Fault("dtype", f"the tensor {name} has no plain dense memory on the CPU for a kernel: {error}") from None


@dataclass(frozen=True)
class Pointer:
    """An array's number in the launch's memory, with its element type and shape."""

    number: int
    dtype: DType
    shape: tuple[int, ...]


class LaunchArrays:
    """The arrays of one launch. A front end adds them all, and then takes references from `memory`."""

    def __init__(self, values: bool) -> None:
        self._values = values
        self.placed: list[np.ndarray | Placeholder] = []  # what `memory` holds, in its order
        self.arguments: dict[str, Any] = {}  # those of the kernel that a front end wants the report to name
        self._names: list[str] = []
        self._numbers: dict[Any, int] = {}
        self._strided: dict[int, np.ndarray] = {}  # the arrays of which a packed copy is placed
        self._tensors: list[tuple[int, Any]] = []  # those of other libraries

    @functools.cached_property
    def memory(self) -> GlobalMemory:
        return GlobalMemory([self._array(number) for number in range(len(self.placed))])

    def add(self, name: str, value: Any) -> Pointer:
        """Place an array, a tensor or a placeholder in GM. One that is given twice is placed once."""
        array = as_array(name, value)
        if not array.dtype.isnative:
            raise Fault("dtype", f"the array {name} is byte-swapped ({array.dtype.str}); convert it with astype")
        try:
            dtype = as_dtype(array.dtype)
        except Fault as fault:
            raise Fault("dtype", f"the array {name}: {fault.message}") from None
        if isinstance(array, Placeholder):
            if self._values:
                raise Fault("dtype", f"{name} is a placeholder, which has no values; use Device(values=False)")
            key: Any = array
        else:
            key = (address(array), array.shape, array.strides, array.itemsize, array.flags.writeable)
        number = self._numbers.setdefault(key, len(self.placed))
        if number == len(self.placed):
            self._names.append(name)
            self.placed.append(array)
            if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
                self._strided[number], self.placed[number] = array, np.ascontiguousarray(array)
        if value is not array:
            self._tensors.append((number, value))
        return Pointer(number, dtype, array.shape)

    def _original(self, number: int) -> np.ndarray | Placeholder:
        return self._strided.get(number, self.placed[number])

    def _array(self, number: int) -> Array:
        name, packed, original = self._names[number], self.placed[number], self._original(number)
        if isinstance(packed, Placeholder) or isinstance(original, Placeholder):
            return Array(name, None, packed.nbytes)
        read_only = self._why_not_writable(number, original)
        return Array(name, address(packed), packed.nbytes, read_only, skipped.is_stale(original))

    def _why_not_writable(self, number: int, array: np.ndarray) -> str:
        """A packed copy shares no memory in GM, so a view that overlaps it would miss its writes, or lose its own."""
        if not array.flags.writeable:
            return _READ_ONLY
        if number in self._strided and overlaps_itself(array):
            return "is a view whose elements share their memory; pass a copy"
        for other in range(len(self.placed)) if number in self._strided else self._strided:
            neighbour = self._original(other)
            if other != number and isinstance(neighbour, np.ndarray) and overlap(array, neighbour):
                return (
                    f"shares memory with {self._names[other]}, and one of the two is strided, which GM cannot express; "
                    "pass the array that they are views of, or a copy"
                )
        return ""

    def write_back(self) -> None:
        """Update the strided arrays, of which the kernel saw packed copies, and tell torch what has changed."""
        for number, name in enumerate(self._names):
            if isinstance(original := self._original(number), np.ndarray) and self.memory.written(number):
                skipped.note_write(name, original, not self._values)
        if not self._values:
            return
        for number, original in self._strided.items():
            if self.memory.written(number):
                original[...] = self.placed[number]
        for number, tensor in self._tensors:
            if self.memory.written(number):
                note_write(tensor)

"""The host's arrays as a launch's global memory."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.engine.memory import Array, GlobalMemory
from ascemu.engine.rows import address
from ascemu.isa.dtypes import DType, as_dtype, bfloat16
from ascemu.isa.fault import Fault
from ascemu.runtime import skipped
from ascemu.runtime.placeholder import Placeholder


def is_array(value: Any) -> bool:
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    return isinstance(value, (np.ndarray, Placeholder, getattr(torch, "Tensor", np.ndarray)))


def as_array(name: str, value: Any) -> np.ndarray | Placeholder:
    """A torch tensor becomes an array over the same memory, so that it is updated in place."""
    if isinstance(value, np.ndarray | Placeholder):
        return value
    torch = sys.modules["torch"]
    if value.device.type != "cpu":
        raise Fault("dtype", f"the tensor {name} is on {value.device}, but kernels run on the CPU; move it with .cpu()")
    try:
        if value.dtype == torch.bfloat16:
            return value.detach().view(torch.int16).numpy().view(bfloat16.numpy)
        return value.detach().numpy()
    except (TypeError, RuntimeError) as error:
        raise Fault("dtype", f"the tensor {name} has no plain dense memory that a kernel could use: {error}") from None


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
        self._arrays: list[Array] = []
        self.placed: list[np.ndarray | Placeholder] = []  # what `memory` holds, in its order
        self._seen: dict[Any, int] = {}
        self._copies: list[tuple[int, np.ndarray, np.ndarray]] = []

    @functools.cached_property
    def memory(self) -> GlobalMemory:
        return GlobalMemory(self._arrays)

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
        if key not in self._seen:
            self._seen[key] = len(self._arrays)
            self._arrays.append(self._array(name, array))
        return Pointer(self._seen[key], dtype, array.shape)

    def _array(self, name: str, array: np.ndarray | Placeholder) -> Array:
        if isinstance(array, Placeholder):
            self.placed.append(array)
            return Array(name, None, array.nbytes)
        packed = array if array.flags.c_contiguous else np.ascontiguousarray(array)
        if packed is not array:
            self._copies.append((len(self._arrays), array, packed))
        self.placed.append(packed)
        return Array(name, address(packed), packed.nbytes, not array.flags.writeable, skipped.is_stale(array))

    def write_back(self) -> None:
        """Update the non-contiguous arrays, of which the kernel saw packed copies."""
        for number, original, packed in self._copies:
            if self._values and self.memory.written(number):
                original[...] = packed
        originals = {number: original for number, original, _ in self._copies}
        for number, array in enumerate(self.placed):
            if isinstance(array, np.ndarray) and self.memory.written(number):
                skipped.note_write(self._arrays[number].name, originals.get(number, array), not self._values)

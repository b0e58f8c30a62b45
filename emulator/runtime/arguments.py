"""Turns a launch's arguments into what the kernel receives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.engine.memory import Array, GlobalMemory
from ascemu.engine.rows import address
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.lang.tensor import GlobalAddress
from ascemu.runtime.placeholder import Placeholder


@dataclass(frozen=True)
class _Pointer:
    number: int
    dtype: DType
    shape: tuple[int, ...]


class Arguments:
    """`named` maps each parameter to its argument. A list or tuple of arrays becomes a tuple of addresses."""

    def __init__(self, named: Mapping[str, Any], values: bool) -> None:
        self._values = values
        self._arrays: list[Array] = []
        self._kept: list[np.ndarray] = []
        self._seen: dict[Any, int] = {}
        self._copies: list[tuple[int, np.ndarray, np.ndarray]] = []
        converted = {name: self._convert(name, value) for name, value in named.items()}
        self.memory = GlobalMemory(self._arrays)
        self.named = {name: self._resolve(value) for name, value in converted.items()}

    def _convert(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray | Placeholder):
            return self._pointer(name, value)
        if isinstance(value, list | tuple) and any(isinstance(each, np.ndarray | Placeholder) for each in value):
            return tuple(self._convert(f"{name}[{index}]", each) for index, each in enumerate(value))
        return value

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, _Pointer):
            return GlobalAddress(value.dtype, self.memory.reference(value.number), value.shape)
        return tuple(map(self._resolve, value)) if type(value) is tuple else value

    def _pointer(self, name: str, array: np.ndarray | Placeholder) -> _Pointer:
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
        return _Pointer(self._seen[key], dtype, array.shape)

    def _array(self, name: str, array: np.ndarray | Placeholder) -> Array:
        if isinstance(array, Placeholder):
            return Array(name, None, array.nbytes)
        packed = array if array.flags.c_contiguous else np.ascontiguousarray(array)
        if packed is not array:
            self._copies.append((len(self._arrays), array, packed))
        self._kept.append(packed)
        return Array(name, address(packed), packed.nbytes, not array.flags.writeable)

    def write_back(self) -> None:
        """Update the non-contiguous arrays, of which the kernel saw packed copies."""
        for number, original, packed in self._copies:
            if self._values and self.memory.written(number):
                original[...] = packed

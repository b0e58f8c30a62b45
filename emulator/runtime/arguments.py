"""Turns a launch's arguments into what the kernel receives."""

from __future__ import annotations

from dataclasses import dataclass
from inspect import BoundArguments
from typing import Any

import numpy as np

from ascemu.engine.memory import Array, GlobalMemory
from ascemu.engine.rows import address
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.lang.pyasc.constexpr import constexpr_parameters
from ascemu.lang.pyasc.structs import Struct
from ascemu.lang.tensor import GlobalAddress
from ascemu.runtime.parameters import as_array, compile_time_value, is_array, run_time_value
from ascemu.runtime.placeholder import Placeholder


@dataclass(frozen=True)
class _Pointer:
    number: int
    dtype: DType
    shape: tuple[int, ...]


def _own(value: Any) -> Any:
    return value.create_local() if isinstance(value, Struct) else value


class Arguments:
    """The arguments of one launch. A list or tuple of arrays becomes a tuple of addresses."""

    def __init__(self, function: Any, bound: BoundArguments, values: bool) -> None:
        self._function = function
        self._values = values
        self._arrays: list[Array] = []
        self._kept: list[np.ndarray] = []
        self._seen: dict[Any, int] = {}
        self._copies: list[tuple[int, np.ndarray, np.ndarray]] = []
        constants = constexpr_parameters(function)
        converted = {
            name: compile_time_value(name, value, constants[name])
            if name in constants
            else self._convert(name, value, function.__annotations__.get(name))
            for name, value in bound.arguments.items()
        }
        # None may stand for an array that is not used, and pyasc ignores annotations. So these are no fault until used.
        self._not_arrays = {
            name: value
            for name, value in converted.items()
            if isinstance(value, int | float | None) and "GlobalAddress" in str(function.__annotations__.get(name))
        }
        self.memory = GlobalMemory(self._arrays)
        bound.arguments.update({name: self._resolve(value) for name, value in converted.items()})
        self._args, self._kwargs = bound.args, bound.kwargs

    def call(self) -> None:
        """Run the kernel on one core, which gets its own copy of each struct."""
        try:
            self._function(*map(_own, self._args), **{name: _own(value) for name, value in self._kwargs.items()})
        except (TypeError, AttributeError) as error:
            for name, value in self._not_arrays.items():
                if repr(type(value).__name__) in str(error):
                    message = f"{name} was given {value!r} in place of an array, and so: {error}; pass an array"
                    raise Fault("dtype", message).with_traceback(error.__traceback__) from None
            raise

    def _convert(self, name: str, value: Any, annotation: Any = None) -> Any:
        if is_array(value):
            return self._pointer(name, as_array(name, value))
        if isinstance(value, list | tuple) and any(map(is_array, value)):
            return tuple(self._convert(f"{name}[{index}]", each) for index, each in enumerate(value))
        return run_time_value(name, value, annotation)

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

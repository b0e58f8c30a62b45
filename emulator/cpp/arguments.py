"""Python's values as the bytes of an entry's C++ parameters."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.cpp.addresses import DeviceMemory
from ascemu.cpp.lines import Line
from ascemu.isa.dtypes import as_dtype
from ascemu.isa.fault import Fault
from ascemu.lang.structs import Struct
from ascemu.runtime.arrays import as_array, is_array

_ALIGNMENT = 64  # of each argument; include/ascemu/prelude.h unpacks them


@dataclass(frozen=True)
class Parameter:
    """`kind` is "pointer", an element type's name, "bool", or empty for a structure."""

    name: str
    kind: str
    size: int


@dataclass(frozen=True)
class EntryPoint:
    """A `__global__` function. `invoker` and `address` are addresses in one process."""

    name: str
    line: Line
    parameters: tuple[Parameter, ...]
    invoker: int
    address: int


def pack_arguments(
    entry: EntryPoint, args: Sequence[Any], named: Mapping[str, Any], prepare: Callable[[Parameter, Any], Any]
) -> bytes:
    """`prepare` sees each value first, and must turn that of a pointer into an address."""
    names = [each.name for each in entry.parameters]
    values = dict(zip(names, args, strict=False))
    problems = [f"it takes {len(names)} arguments, not {len(args)}"] if len(args) > len(names) else []
    problems += [f"it has no parameter {name}" for name in named if name not in names]
    problems += [f"{name} is given twice" for name in named if name in values]
    problems += [f"it is missing {name}" for name in names if name not in values and name not in named]
    if problems:
        raise Fault("dtype", f"{entry.name}({', '.join(names)}): {problems[0]}")
    values |= named
    packed = (_bytes_of(each, prepare(each, values[each.name])) for each in entry.parameters)
    return b"".join(data + bytes(-len(data) % _ALIGNMENT) for data in packed)


def _bytes_of(parameter: Parameter, value: Any) -> bytes:
    name, kind = parameter.name, parameter.kind
    if kind == "pointer":
        return int(value).to_bytes(8, "little")
    if not kind:
        return _structure(parameter, value)
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    dtype = as_dtype(kind)
    if not isinstance(value, numbers.Real):
        raise Fault("dtype", f"{name} is a scalar of type {kind}, but was given a {type(value).__name__}")
    is_finite = isinstance(value, numbers.Integral) or math.isfinite(value)
    stored = dtype.decode(dtype.encode(value)) if is_finite or dtype.is_float() else None
    if dtype.is_float():
        fits = math.isfinite(stored or 0) == is_finite
    else:
        fits = stored == value and (kind != "bool" or stored in (0, 1))
    if not fits:
        raise Fault("dtype", f"{name} is a scalar of type {kind}, which cannot hold {value!r}")
    return dtype.encode(value).to_bytes(8, "little", signed=True)[: parameter.size]


def _structure(parameter: Parameter, value: Any) -> bytes:
    if isinstance(value, Struct):
        data = value.pack()
    elif isinstance(value, bytes | bytearray | np.ndarray | np.void):
        data = bytes(value) if isinstance(value, bytes | bytearray) else value.tobytes()
    else:
        raise Fault(
            "dtype",
            f"{parameter.name} is a structure of {parameter.size} bytes, but was given a {type(value).__name__}; "
            "pass an asc.Struct, an array or bytes",
        )
    if len(data) != parameter.size:
        raise Fault("dtype", f"{parameter.name} is a structure of {parameter.size} bytes, but was given {len(data)}")
    return data


@dataclass(frozen=True)
class Padded:
    """An array at the start of a larger allocation, all of which a kernel may touch."""

    view: Any
    allocation: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.shape


class ArrayPlacer:
    """Places a launch's arrays in `memory`, as the `prepare` of `pack_arguments`."""

    def __init__(self) -> None:
        self.memory = DeviceMemory()
        self._addresses: dict[int, tuple[int, Any]] = {}  # by id, with the value, so that the id stays its own

    def __call__(self, parameter: Parameter, value: Any) -> Any:
        return self._address(parameter.name, value) if parameter.kind == "pointer" else value

    def _address(self, name: str, value: Any) -> int:
        if value is None:
            return 0
        if id(value) not in self._addresses:
            address = self.memory.add(name, self._array(name, value))
            if not address:
                raise Fault("capacity", f"the launch's {len(self._addresses) + 1} arrays are more than C++ can address")
            self._addresses[id(value)] = address, value
        return self._addresses[id(value)][0]

    def _array(self, name: str, value: Any) -> Any:
        if isinstance(value, Struct | bytes | bytearray):
            return np.frombuffer(value.pack() if isinstance(value, Struct) else value, np.uint8)
        if isinstance(value, Padded):
            return value.allocation
        if isinstance(value, list | tuple) and value and all(is_array(one) or isinstance(one, Padded) for one in value):
            return self._tensor_list(name, value)
        if not is_array(value):
            raise Fault("dtype", f"{name} is a pointer, but was given a {type(value).__name__}; pass an array")
        array = as_array(name, value)
        if not isinstance(array, np.ndarray) or array.dtype.kind in "iuf" or array.dtype.name == "bfloat16":
            return array
        if array.dtype.hasobject:
            raise Fault("dtype", f"the array {name} holds Python objects, whose bytes mean nothing to a kernel")
        return array[..., np.newaxis].view(np.uint8)

    def _tensor_list(self, name: str, arrays: Sequence[Any]) -> np.ndarray:
        """The table that ListTensorDesc reads."""
        shapes = [word for each in arrays for word in (len(each.shape), *(each.shape or (0,)))]
        pointers = [self._address(f"{name}[{index}]", each) for index, each in enumerate(arrays)]
        return np.array([8 * (1 + len(shapes)), *shapes, *pointers], np.uint64)

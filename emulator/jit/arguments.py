"""Turns a launch's arguments into what the kernel receives."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable
from enum import Enum
from inspect import BoundArguments
from types import ModuleType, NoneType
from typing import Any

import numpy as np

from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.jit.parameters import compile_time_value, run_time_value
from ascemu.jit.pyasc.constexpr import constexpr_parameters
from ascemu.lang.structs import Struct
from ascemu.lang.tensor import GlobalAddress
from ascemu.runtime.arrays import LaunchArrays, Pointer, is_array

_IMMUTABLE = (int, float, str, bytes, range, NoneType, np.generic, Enum, DType, GlobalAddress, type, ModuleType)


def _is_immutable(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_immutable, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        is_frozen = value.__dataclass_params__.frozen  # type: ignore[attr-defined]
        return is_frozen and all(_is_immutable(getattr(value, field.name)) for field in dataclasses.fields(value))
    return isinstance(value, _IMMUTABLE)


def _like(sequence: Any, items: Iterable[Any]) -> tuple[Any, ...]:
    """A named tuple keeps its type."""
    return getattr(type(sequence), "_make", tuple)(items)


def _own(name: str, value: Any) -> Any:
    """A core's copy of an argument."""
    if isinstance(value, _IMMUTABLE):
        return value
    if isinstance(value, Struct):
        return value.create_local()
    if isinstance(value, tuple):
        return _like(value, (_own(name, each) for each in value))
    try:
        return copy.deepcopy(value)
    except TypeError as error:
        mend = "annotate it asc.ConstExpr, which all cores share"
        raise Fault("dtype", f"each core gets its own copy of {name}, but: {error}; {mend}") from None


class Arguments:
    """The arguments of one launch. A list or tuple of arrays becomes a tuple of addresses."""

    def __init__(self, function: Any, bound: BoundArguments, arrays: LaunchArrays) -> None:
        self._function = function
        self._arrays = arrays
        arrays.arguments.update(bound.arguments)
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
        bound.arguments.update({name: self._resolve(value) for name, value in converted.items()})
        self._bound = bound
        self._mutable = {
            name: value for name, value in bound.arguments.items() if name not in constants and not _is_immutable(value)
        }
        self._args, self._kwargs = bound.args, bound.kwargs

    def call(self) -> None:
        """Run the kernel on one core, which gets its own copy of each run-time argument that it could change."""
        if self._mutable:
            self._bound.arguments.update({name: _own(name, value) for name, value in self._mutable.items()})
            self._args, self._kwargs = self._bound.args, self._bound.kwargs
        self._function(*self._args, **self._kwargs)

    def misuse(self, error: Exception) -> Fault | None:
        """The fault, if `error` came of using a number or None as the array that it stood in for."""
        for name, value in self._not_arrays.items():
            if isinstance(error, TypeError | AttributeError) and repr(type(value).__name__) in str(error):
                return Fault(
                    "dtype", f"{name} was given {value!r} in place of an array, and so: {error}; pass an array"
                )
        return None

    def _convert(self, name: str, value: Any, annotation: Any = None) -> Any:
        if is_array(value):
            return self._arrays.add(name, value)
        if isinstance(value, list | tuple) and any(map(is_array, value)):
            return _like(value, (self._convert(f"{name}[{index}]", each) for index, each in enumerate(value)))
        return run_time_value(name, value, annotation)

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, Pointer):
            return GlobalAddress(value.dtype, self._arrays.memory.reference(value.number), value.shape)
        holds_arrays = isinstance(value, tuple) and any(isinstance(each, Pointer | tuple) for each in value)
        return _like(value, map(self._resolve, value)) if holds_arrays else value

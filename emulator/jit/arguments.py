"""Turns a launch's arguments into what the kernel receives."""

from __future__ import annotations

from inspect import BoundArguments
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.jit.parameters import compile_time_value, run_time_value
from ascemu.jit.pyasc.constexpr import constexpr_parameters
from ascemu.lang.structs import Struct
from ascemu.lang.tensor import GlobalAddress
from ascemu.runtime.arrays import LaunchArrays, Pointer, is_array


def _own(value: Any) -> Any:
    return value.create_local() if isinstance(value, Struct) else value


class Arguments:
    """The arguments of one launch. A list or tuple of arrays becomes a tuple of addresses."""

    def __init__(self, function: Any, bound: BoundArguments, arrays: LaunchArrays) -> None:
        self._function = function
        self._arrays = arrays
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
            return self._arrays.add(name, value)
        if isinstance(value, list | tuple) and any(map(is_array, value)):
            return tuple(self._convert(f"{name}[{index}]", each) for index, each in enumerate(value))
        return run_time_value(name, value, annotation)

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, Pointer):
            return GlobalAddress(value.dtype, self._arrays.memory.reference(value.number), value.shape)
        return tuple(map(self._resolve, value)) if type(value) is tuple else value

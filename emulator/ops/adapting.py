"""What the adapters for frameworks share: a call cut into tensors and the rest, and outputs as plain arrays."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.ops import registry
from ascemu.ops.binding import named_arguments
from ascemu.ops.operator import Operator
from ascemu.ops.status import refusing_as, require
from ascemu.ops.tensors import each, members
from ascemu.runtime import skipped


def operator_of(target: Operator | FilePath) -> Operator:
    if isinstance(target, Operator):
        return target
    if not isinstance(target, str | os.PathLike):
        raise InputError(f"wrap takes an ops.Operator, its name or its file, not {type(target).__name__}")
    return registry.find(target)


def with_memory(output: Any) -> np.ndarray:
    """With values off an output has none, but a framework needs some. No later launch may take it for data."""
    if isinstance(output, np.ndarray):
        return output
    array = np.zeros(output.shape, output.dtype)
    skipped.note_write("an output", array, skipped=True)
    return array


class FunctionalCall:
    """A call from a framework whose tensors never change. `tensors` lists the inputs, a list's members one by one."""

    def __init__(self, operator: Operator, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        self.operator = operator
        with refusing_as(operator.name, operator.statuses):
            self._settings = named_arguments(operator, arguments, keywords)
            require("out" not in self._settings, "out is not taken here; use the tensor that is returned")
        self._inputs = {}
        for tensor in operator.prototype.inputs:
            value = self._settings.pop(tensor.name, None)
            is_list = isinstance(value, list | tuple) and tensor.kind == "dynamic"
            self._inputs[tensor.name] = list(value) if is_list else _single(value)
        self.tensors = [member for value in self._inputs.values() for member in members(value)]

    def keywords(self, tensors: Sequence[Any]) -> dict[str, Any]:
        """The call's arguments, with these in the places of `self.tensors`."""
        remaining = iter(tensors)
        return {name: each(lambda _: next(remaining), value) for name, value in self._inputs.items()} | self._settings

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        keywords = self.keywords(arrays)
        keywords |= {name: each(np.array, keywords[name]) for name in self.operator.prototype.in_place}
        return [with_memory(output) for output in self.operator.run(**keywords).outputs]


def _single(value: Any) -> Any:
    """A list of numbers is one tensor, and must not be taken for a list of them."""
    return tuple(value) if isinstance(value, list) else value

"""The shapes and types of a call's outputs: from the caller, from the project's inference, or from its definition."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ascemu import ops
from ascemu.cpp.operators.definition import Combination, free_name
from ascemu.cpp.operators.element_types import BY_NUMBER
from ascemu.cpp.operators.signature import UNSET_SHAPE, Signature
from ascemu.ops.tensors import members, spec_of
from ascemu.runtime.device import current_device


class Outputs:
    """`attributes` are added to the operator's own, for the shapes and types that the project leaves to its caller."""

    def __init__(self, signature: Signature, taken: set[str]) -> None:
        self._signature = signature
        self._names = [each.name for each in signature.prototype.outputs]
        self._shape_names = {each: free_name(f"{each}_shape", taken) for each in self._without_shapes()}
        self._dtype_names = {each: free_name(f"{each}_dtype", taken) for each in self._of_open_types()}
        self.attributes = [
            *(ops.Attribute(name, "list_int", None, f"the shape of {of}") for of, name in self._shape_names.items()),
            *(ops.Attribute(name, "dtype", None, f"the type of {of}") for of, name in self._dtype_names.items()),
        ]

    def _without_shapes(self) -> list[str]:
        definition, in_place = self._signature.definition, self._signature.prototype.in_place
        if "InferShape" in definition.functions:
            return []
        pairs = zip(self._names, definition.outputs, strict=True)
        return [name for name, own in pairs if not own.shape_of and name not in in_place]

    def _of_open_types(self) -> list[str]:
        """Those that may have several types for the same inputs."""
        count, rows = self._signature.input_count, [each.types for each in self._signature.combinations]
        inputs = {row[:count] for row in rows}
        pairs = enumerate(self._names, count)
        return [name for index, name in pairs if len({(row[:count], row[index]) for row in rows}) > len(inputs)]

    def as_given(self, /, **values: Any) -> Any:
        """In place of `infer` for aclnn, which runs no inference."""
        return _one_or_all([spec_of(values[name]) for name in self._names])

    def infer(self, /, **values: Any) -> Any:
        combination = self._combination(values)
        shapes: Sequence[Sequence[int]] = [UNSET_SHAPE] * len(self._names)
        if "InferShape" in self._signature.definition.functions:
            shapes = [shape for _, shape in self._ask("InferShape", "shape inference", combination, values)]
        dtypes = [BY_NUMBER[number].name for number in combination.types[self._signature.input_count :]]
        return _one_or_all([self._spec(index, shapes[index], dtype, values) for index, dtype in enumerate(dtypes)])

    def _ask(self, role: str, function: str, combination: Combination, values: Mapping[str, Any]) -> list[Any]:
        """The type and the shape that a host function leaves in each output."""
        request = self._signature.request(role, combination, values)
        notes = self._signature.host(current_device().chip).ask(request, function)
        return [noted for kind, noted in notes if kind == "output"]

    def _combination(self, values: Mapping[str, Any]) -> Combination:
        """The caller's choice of an output's type comes first, then the project's inference, then the first input's."""
        signature, count = self._signature, self._signature.input_count
        asked = {name: ops.TensorSpec((), values[key]) for name, key in self._dtype_names.items() if values[key]}
        given = {name: value for name, value in values.items() if value is not None} | asked
        first = signature.combination_of(given)
        left_open = [index for index, name in enumerate(self._names, count) if name not in given]
        if not self._dtype_names.keys() - given.keys():
            return first
        wanted = [first.types[0]] * len(self._names)
        if "InferDataType" in signature.definition.functions:
            wanted = [number for number, _ in self._ask("InferDataType", "type inference", first, values)]
        settled = [index for index in range(len(first.types)) if index not in left_open]
        fitting = (each for each in signature.combinations if all(each.types[at] == first.types[at] for at in settled))
        return max(fitting, key=lambda each: sum(each.types[at] == wanted[at - count] for at in left_open))

    def _spec(self, index: int, shape: Sequence[int], dtype: str, values: Mapping[str, Any]) -> ops.TensorSpec:
        """The caller's array decides where inference says nothing, or gives another view of as many elements."""
        definition, name = self._signature.definition, self._names[index]
        given, attribute, leader = values.get(name), self._shape_names.get(name), definition.outputs[index].shape_of
        if attribute and values[attribute] is not None:
            shape = values[attribute]
        elif leader and shape == UNSET_SHAPE:
            followed = self._signature.prototype.inputs[[each.name for each in definition.inputs].index(leader)]
            shape = next((each.shape for each in members(values[followed.name])), UNSET_SHAPE)
        is_known = min(shape, default=0) >= 0
        if given is not None and (not is_known or math.prod(shape) == math.prod(given.shape)):
            return spec_of(given)
        if attribute:
            ops.require(is_known, f"it has no shape inference; give the attribute {attribute}, or pass `out`")
        ops.require(is_known, f"its shape inference leaves the shape of {name} open; pass the outputs as `out`")
        return ops.TensorSpec(shape, dtype)


def _one_or_all(specs: list[ops.TensorSpec]) -> Any:
    return specs[0] if len(specs) == 1 else specs

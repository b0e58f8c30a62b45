"""An operator's tensors and attributes as `ops` names them, and a call's values as its host functions get them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.chips import Chip
from ascemu.cpp.operators.definition import Combination
from ascemu.cpp.operators.element_types import NUMBER_OF
from ascemu.cpp.operators.host_program import HostProgram
from ascemu.cpp.operators.project import Project
from ascemu.cpp.operators.requests import HostTensor, encode_attribute, encode_call
from ascemu.ops.tensors import members, spec_of
from ascemu.runtime.device import current_device

UNSET_SHAPE = (-2,)  # that of an output before inference: the vendor's "unknown rank"


class Signature:
    """For the current chip. `partial` outputs, or with None all, need not be written in full."""

    def __init__(self, project: Project, name: str, partial: Collection[str] | None) -> None:
        self.project = project
        self.definition = definition = project.host(current_device().chip.spec).definitions[name]
        self.prototype = definition.prototype([one.name for one in definition.outputs] if partial is None else partial)
        self.combinations = definition.combinations()
        self.input_count = len(definition.inputs)

    def host(self, chip: Chip) -> HostProgram:
        host = self.project.host(chip.spec)
        ops.require(self.definition.name in host.definitions, f"its host code does not define it for {chip.name}")
        return host

    def example_inputs(self, shape: Sequence[int]) -> list[Any]:
        by_kind = {"required": shape, "optional": None, "dynamic": [shape, shape]}
        return [by_kind[each.kind] for each in self.prototype.inputs]

    def combination_of(self, tensors: Mapping[str, Any]) -> Combination:
        """The first that has the types of these tensors."""
        specs = {each.name: list(map(spec_of, members(tensors.get(each.name)))) for each in self.prototype.tensors}
        return self.combinations[self.prototype.combination_of(specs)]

    def request(self, role: str, combination: Combination, values: Mapping[str, Any]) -> bytes:
        """To call the host function of this role. Only the tiling function is given the outputs' shapes."""
        tensors, count = [], self.input_count
        for index, declared in enumerate(self.prototype.tensors):
            blank = HostTensor(combination.types[index], combination.formats[index], UNSET_SHAPE)
            is_given = role == "Tiling" or index < count
            given = members(values[declared.name]) if is_given else ()
            tensors.append([_host_tensor(declared, each, blank) for each in given] if is_given else [blank])
        attributes = [encode_attribute(each.name, values[each.name], each.type) for each in self.prototype.attributes]
        return encode_call(role, self.definition.name, tensors[:count], tensors[count:], attributes)


def _host_tensor(declared: ops.Tensor, tensor: Any, blank: HostTensor) -> HostTensor:
    shape = tensor.shape[:-1] if blank.type == NUMBER_OF["complex32"] else tensor.shape
    if not declared.on_host:
        return blank._replace(shape=shape)
    ops.require(isinstance(tensor, np.ndarray), f"its host code reads the values of {declared.name}; pass an array")
    return blank._replace(shape=shape, values=tensor.astype(tensor.dtype.newbyteorder("=")).tobytes())

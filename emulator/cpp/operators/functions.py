"""The shape inference and the tiling function of an `ops.Operator`, each of which runs a project's own."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.chips import Chip
from ascemu.cpp.operators import kernels
from ascemu.cpp.operators.definition import Combination, Note, free_name
from ascemu.cpp.operators.element_types import BY_NUMBER, NUMBER_OF
from ascemu.cpp.operators.host_program import HostProgram, Tiled
from ascemu.cpp.operators.launching import Launcher
from ascemu.cpp.operators.project import Project
from ascemu.cpp.operators.requests import HostTensor, encode_attribute, encode_call
from ascemu.cpp.operators.structures import Structure
from ascemu.cpp.operators.template_keys import Instance
from ascemu.cpp.operators.tiling import (
    BLOCKS,
    KEY,
    WORKSPACE,
    Launch,
    Overrides,
    ProjectTiling,
    changed_data,
    told_chip,
)
from ascemu.ops.prototype import RESERVED_NAMES
from ascemu.ops.tensors import members, spec_of
from ascemu.runtime.device import Device, current_device

_UNSET = (-2,)  # the shape that an output has before inference: the vendor's "unknown rank"
_TILING_ALIGNMENT = 8


class Functions:
    """Outputs that are `zeroed` start as zeros. With `keeps_outputs` the others start as the caller left them."""

    def __init__(self, project: Project, name: str, zeroed: Collection[str] = (), keeps_outputs: bool = False) -> None:
        host = project.host(current_device().chip.spec)
        self._project, self._zeroed = project, tuple(zeroed)
        self.definition = definition = host.definitions[name]
        self._declared = definition.prototype([each.name for each in definition.outputs] if keeps_outputs else zeroed)
        self._combinations = definition.combinations()
        taken = {*self._declared.names, *RESERVED_NAMES}
        self._shape_names = {each: free_name(f"{each}_shape", taken) for each in self._outputs_without_shapes()}
        self._dtype_names = {each: free_name(f"{each}_dtype", taken) for each in self._outputs_of_open_types()}
        added = [ops.Attribute(new, "list_int", None, f"the shape of {of}") for of, new in self._shape_names.items()]
        added += [ops.Attribute(new, "dtype", None, f"the type of {of}") for of, new in self._dtype_names.items()]
        self.prototype = replace(self._declared, attributes=[*self._declared.attributes, *added])
        self.overrides = Overrides(self._structures(host), taken)
        self.kernel = Launcher(project, definition, [each.name for each in self._declared.outputs])

    def _outputs_without_shapes(self) -> list[str]:
        if "InferShape" in self.definition.functions:
            return []
        pairs = zip(self._declared.outputs, self.definition.outputs, strict=True)
        return [tensor.name for tensor, own in pairs if not own.shape_of and tensor.name not in self._declared.in_place]

    def _outputs_of_open_types(self) -> list[str]:
        """Those that may have several types for the same inputs."""
        count = len(self.definition.inputs)
        for_inputs = {each.types[:count] for each in self._combinations}
        return [
            tensor.name
            for index, tensor in enumerate(self._declared.outputs, count)
            if len({(each.types[:count], each.types[index]) for each in self._combinations}) > len(for_inputs)
        ]

    def _structures(self, host: HostProgram) -> list[Structure]:
        """Those that this operator may write: all but the ones that are registered only for others."""
        name = self.definition.name
        own = {number for owner, number in host.registered.items() if name in (owner, owner.rpartition("_")[0])}
        others = set(host.registered.values()) - own
        return [each for number, each in host.structures.items() if number not in others]

    def example_inputs(self, shape: Sequence[int]) -> list[Any]:
        by_kind = {"required": shape, "optional": None, "dynamic": [shape, shape]}
        return [by_kind[each.kind] for each in self._declared.inputs]

    def infer(self, /, **values: Any) -> Any:
        host, outputs = self._host(current_device().chip), self._declared.outputs
        combination = self._inferred_combination(host, values)
        inferred: Sequence[Sequence[int]] = [_UNSET] * len(outputs)
        if "InferShape" in self.definition.functions:
            notes = host.ask(self._call("InferShape", combination, values, blank=True), "shape inference")
            inferred = [noted[1] for kind, noted in notes if kind == "output"]
        types = combination.types[len(self.definition.inputs) :]
        specs = [
            self._output(index, inferred[index], BY_NUMBER[types[index]].name, values) for index in range(len(types))
        ]
        return specs[0] if len(specs) == 1 else specs

    def callers_outputs(self, /, **values: Any) -> Any:
        """In place of `infer` for aclnn, which runs no inference."""
        specs = [spec_of(values[each.name]) for each in self._declared.outputs]
        return specs[0] if len(specs) == 1 else specs

    def _inferred_combination(self, host: HostProgram, values: Mapping[str, Any]) -> Combination:
        """The caller's choice of an output's type comes first, then the project's inference, then the first input's."""
        given = {each.name: values[each.name] for each in self._declared.tensors if values.get(each.name) is not None}
        for name, attribute in self._dtype_names.items():
            if values[attribute]:
                given[name] = ops.TensorSpec((), values[attribute])
        first, count = self._combination(given), len(self.definition.inputs)
        wanted = dict.fromkeys(self._dtype_names, first.types[0])
        if wanted.keys() - given.keys() and "InferDataType" in self.definition.functions:
            notes = host.ask(self._call("InferDataType", first, values, blank=True), "type inference")
            types = (noted[0] for kind, noted in notes if kind == "output")
            wanted = {each.name: number for each, number in zip(self._declared.outputs, types, strict=True)}
        fitting = [
            each
            for row, each in enumerate(self._combinations)
            if each.types[:count] == first.types[:count]
            and all(
                one.storage_at(row) == given[one.name].dtype.name for one in self._declared.outputs if one.name in given
            )
        ]
        names = [each.name for each in self._declared.outputs]
        return max(
            fitting, key=lambda each: sum(map(int.__eq__, each.types[count:], (wanted.get(n, -1) for n in names)))
        )

    def _combination(self, tensors: Mapping[str, Any]) -> Combination:
        specs = {each.name: list(map(spec_of, members(tensors.get(each.name)))) for each in self._declared.tensors}
        return self._combinations[self._declared.combination_of(specs)]

    def _output(self, index: int, shape: Sequence[int], dtype: str, values: Mapping[str, Any]) -> ops.TensorSpec:
        """The caller's array decides where inference says nothing, or gives another view of as many elements."""
        name, leader = self._declared.outputs[index].name, self.definition.outputs[index].shape_of
        given, attribute = values.get(name), self._shape_names.get(name)
        if attribute and values[attribute] is not None:
            shape = values[attribute]
        elif leader and shape == _UNSET:
            followed = self._declared.inputs[[each.name for each in self.definition.inputs].index(leader)]
            shape = next((each.shape for each in members(values[followed.name])), _UNSET)
        is_known = min(shape, default=0) >= 0
        if given is not None and (not is_known or math.prod(shape) == math.prod(given.shape)):
            return spec_of(given)
        cause = f"its shape inference leaves the shape of {name} open" if not attribute else "it has no shape inference"
        hint = f"give the attribute {attribute}, or " if attribute else ""
        ops.require(is_known, f"{cause}; {hint}pass the outputs as `out`")
        return ops.TensorSpec(shape, dtype)

    def _host(self, chip: Chip) -> HostProgram:
        host = self._project.host(chip.spec)
        ops.require(self.definition.name in host.definitions, f"its host code does not define it for {chip.name}")
        return host

    def _call(self, role: str, combination: Combination, values: Mapping[str, Any], blank: bool = False) -> bytes:
        """With `blank`, the outputs have no shapes yet."""
        tensors = []
        for index, tensor in enumerate(self._declared.tensors):
            number, format_number = combination.types[index], combination.formats[index]
            if blank and index >= len(self.definition.inputs):
                tensors.append([HostTensor(number, format_number, _UNSET)])
            else:
                tensors.append(
                    [_host_tensor(tensor, each, number, format_number) for each in members(values[tensor.name])]
                )
        count = len(self.definition.inputs)
        attributes = [encode_attribute(each.name, values[each.name], each.type) for each in self._declared.attributes]
        return encode_call(role, self.definition.name, tensors[:count], tensors[count:], attributes)

    def tile(self, /, **values: Any) -> ProjectTiling:
        chip, changes = values["chip"], self.overrides.chosen(values)
        reason = f"it is defined for {', '.join(self.definition.chips)}, not for {chip.name}; choose such a chip"
        ops.require(self.definition.runs_on(chip.spec), f"{reason} with --chip, or add this one with AddConfig")
        host, combination = self._host(chip), self._combination(values)
        if not any(math.prod(values[each.name].shape) for each in self._declared.outputs):
            return ProjectTiling(blocks=0)  # as in aclnn, which calls no tiling function then
        definition = host.definitions[self.definition.name]
        ops.require("Tiling" in definition.functions, f"its host code registers no tiling function for {chip.name}")
        with Device(told_chip(chip, changes), limits=current_device().limits):
            notes = host.ask(self._call("Tiling", combination, values), "tiling function")
        (tiled,) = next(noted for kind, noted in notes if kind == "tiled")
        settings = {KEY: tiled.key, BLOCKS: tiled.blocks, WORKSPACE: tiled.workspace}
        key, blocks, workspace = (changes.get(what, value) for what, value in settings.items())
        ops.require(blocks, "its tiling function asks for no blocks; it must call SetBlockDim with 1 or more")
        structure = tiled.structure or host.structures.get(host.registered.get(definition.name, 0))
        fields = [each for each in (structure.fields() if structure else ()) if each.end <= len(tiled.data)]
        chosen = settings | {each.path: each.read(tiled.data) for each in fields}
        data = changed_data(tiled.data, fields, {path: changes[path] for path in changes if path not in settings})
        launch, instance = self._launch(
            host, chip, combination, replace(tiled, key=key, data=data, structure=structure), notes
        )
        return ProjectTiling(
            blocks=blocks,
            workspace=workspace,
            key=key,
            fields={each.path: each.read(data) for each in fields},
            template=instance.arguments if instance else {},
            overridden={what: chosen[what] for what in changes},
            launch=launch,
        )

    def _launch(
        self, host: HostProgram, chip: Chip, combination: Combination, tiled: Tiled, notes: Sequence[Note]
    ) -> tuple[Launch, Instance | None]:
        definition, layout = host.definitions[self.definition.name], self._project.layout
        entry, code = layout.entry(*kernels.entry_names(definition), chip.spec), layout.kernel_code(chip.spec)
        instance = None
        if entry.is_template:
            used = [noted[0] for kind, noted in notes if kind == "template"]
            names = [name for name in (*used, definition.name, *host.template_keys) if name in host.template_keys]
            instance = host.template_keys[names[0]].instance(tiled.key) if names else Instance({"key": str(tiled.key)})
        macros = [("TILING_KEY_VAR", f"{tiled.key}UL"), *kernels.type_macros(definition, combination)]
        header = kernels.tiling_header(host.structures.values(), tiled.structure, code)
        base = self._project.request("op_kernel", [entry.file])
        # A kernel may copy a larger structure than this key's, and use only its start.
        size = max([len(tiled.data), *(each.size for each in self._structures(host) if tiled.data)])
        data = tiled.data.ljust(size + -size % _TILING_ALIGNMENT, b"\0")
        starts = zip(definition.outputs, combination.initial[len(definition.inputs) :], strict=True)
        initial = tuple(0 if each.name in self._zeroed else value for each, value in starts)
        return Launch(*kernels.kernel_request(base, entry, macros, header, instance), data, initial), instance


def _host_tensor(declared: ops.Tensor, tensor: Any, number: int, format_number: int) -> HostTensor:
    shape = tensor.shape[:-1] if number == NUMBER_OF["complex32"] else tensor.shape
    if not declared.on_host:
        return HostTensor(number, format_number, shape)
    ops.require(isinstance(tensor, np.ndarray), f"its host code reads the values of {declared.name}; pass an array")
    return HostTensor(number, format_number, shape, tensor.astype(tensor.dtype.newbyteorder("=")).tobytes())

"""Operators as `torch.ops.ascemu.NAME`, through torch.library."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.ops import registry
from ascemu.ops.adapting import with_memory
from ascemu.ops.operator import Operator
from ascemu.ops.prototype import REQUIRED, Attribute, Prototype
from ascemu.ops.tensors import TensorSpec, each, members, spec_of

_TENSOR_TYPES = {"required": "Tensor", "optional": "Tensor?", "dynamic": "Tensor[]"}
_SCALAR_TYPES = {"string": "str", "dtype": "ScalarType"}
_defined: dict[str, Operator] = {}


def register_torch(*operators: Operator) -> None:
    """Define `torch.ops.ascemu.NAME` for these operators. With none: for all, including those registered later.

    They take CPU tensors, run on the current device, and infer shapes for meta tensors and torch.compile.
    """
    try:
        import torch  # noqa: F401
    except ImportError:
        raise InputError("PyTorch is not installed; install it, or the extra ascemu[torch]") from None
    for operator in operators or map(registry.find, registry.names()):
        _define(operator)
    if not operators and _define not in registry.listeners:
        registry.listeners.append(_define)


def _names(prototype: Prototype) -> dict[str, str]:
    """Each parameter by its name in PyTorch, whose schemas are ASCII."""
    return {name if name.isascii() else f"argument_{at}": name for at, name in enumerate(prototype.parameters)}


def schema(prototype: Prototype) -> str:
    """The prototype in PyTorch's notation. Only what follows the last required argument can have a default."""
    spellings = {name: spelling for spelling, name in _names(prototype).items()}
    tensors = []
    for index, tensor in enumerate(prototype.inputs):
        type_name = f"Tensor(a{index}!)" if tensor.name in prototype.in_place else _TENSOR_TYPES[tensor.kind]
        tensors.append((f"{type_name} {spellings[tensor.name]}", tensor.kind == "optional"))
    last_required = max((index for index, (_, optional) in enumerate(tensors) if not optional), default=-1)
    parameters = [text + "=None" * (index > last_required) for index, (text, _) in enumerate(tensors)]
    for attribute in prototype.attributes:
        text = _parameter(replace(attribute, name=spellings[attribute.name]))
        if "=" not in text and "*" not in parameters and any("=" in earlier for earlier in parameters):
            parameters.append("*")
        parameters.append(text)
    results = "Tensor" if len(prototype.outputs) == 1 else f"({', '.join('Tensor' for _ in prototype.outputs)})"
    return f"({', '.join(parameters)}) -> {results}"


def _parameter(attribute: Attribute) -> str:
    member = attribute.type.replace("list_", "")
    type_name, default = _SCALAR_TYPES.get(member, member) + "[]" * attribute.type.count("list_"), attribute.default
    if attribute.type == "list_int":
        type_name = "int[1]"  # takes a list of any length, or a bare number
    if default is REQUIRED:
        return f"{type_name} {attribute.name}"
    if attribute.type == "string" and default is not None:
        return f"str {attribute.name}={json.dumps(default, ensure_ascii=False)}"
    if isinstance(default, int | float) and math.isfinite(default):
        return f"{type_name} {attribute.name}={default!r}"
    return f"{type_name}? {attribute.name}=None"  # the operator's own default then applies


def _define(operator: Operator) -> None:
    import torch

    if _defined.get(operator.name) is operator:
        return
    prototype = operator.prototype
    names = _names(prototype)

    def by_name(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(names, arguments, strict=False)) | keywords
        return {names[spelling]: value for spelling, value in given.items() if value is not None}

    def returned(outputs: list[Any], given: dict[str, Any]) -> Any:
        inputs = [tensor for one in prototype.inputs for tensor in members(given.get(one.name))]
        if any(tensor.dtype == torch.complex32 for tensor in inputs):
            outputs = [
                torch.view_as_complex(output) if "complex32" in declared.dtypes else output
                for declared, output in zip(prototype.outputs, outputs, strict=True)
            ]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(*arguments: Any, **keywords: Any) -> Any:
        given = by_name(arguments, keywords)
        outputs = []
        for tensor, output in zip(prototype.outputs, operator.run(**given).outputs, strict=True):
            # PyTorch lets no custom operator return an input's memory.
            outputs.append(_as_torch(torch, np.array(output) if tensor.name in prototype.in_place else output))
        return returned(outputs, given)

    def infer(*arguments: Any, **keywords: Any) -> Any:
        given = by_name(arguments, keywords)
        inputs = {one.name: given.get(one.name) for one in prototype.inputs}
        device = next((tensor.device for value in inputs.values() for tensor in members(value)), "cpu")
        try:
            outputs = operator.infer_outputs(**given | {name: each(spec_of, value) for name, value in inputs.items()})
        except TypeError:  # it needs plain integers, so PyTorch will compile anew for other sizes
            outputs = operator.infer_outputs(**given | {name: each(_fixed, value) for name, value in inputs.items()})
        return returned([_empty(torch, spec, device) for spec in outputs], given)

    mutated = [spelling for spelling, name in names.items() if name in prototype.in_place]
    definition = torch.library.custom_op(
        f"ascemu::{operator.name}", run, mutates_args=mutated, schema=schema(prototype)
    )
    definition.register_fake(infer)
    _defined[operator.name] = operator


def _fixed(tensor: Any) -> TensorSpec:
    return TensorSpec(map(int, tensor.shape), tensor.dtype)


def _empty(torch: Any, spec: Any, device: Any) -> Any:
    return torch.empty(spec.shape, dtype=getattr(torch, spec.dtype.name), device=device)


def _as_torch(torch: Any, output: Any) -> Any:
    output = with_memory(output)
    if output.dtype.name == "bfloat16":
        return torch.from_numpy(output.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(output)

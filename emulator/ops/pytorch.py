"""Operators as `torch.ops.ascemu.NAME`, through torch.library."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.ops import registry
from ascemu.ops.operator import Operator
from ascemu.ops.prototype import REQUIRED, Attribute, Prototype
from ascemu.ops.tensors import TensorSpec, each, members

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


def schema(prototype: Prototype) -> str:
    """The prototype in PyTorch's notation. Only what follows the last required argument can have a default."""
    tensors = [(f"{_TENSOR_TYPES[one.kind]} {one.name}", one.kind == "optional") for one in prototype.inputs]
    last_required = max((index for index, (_, optional) in enumerate(tensors) if not optional), default=-1)
    parameters = [text + "=None" * (index > last_required) for index, (text, _) in enumerate(tensors)]
    for attribute in prototype.attributes:
        text = _parameter(attribute)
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

    def by_name(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(prototype.parameters, arguments, strict=False)) | keywords
        return {name: value for name, value in given.items() if value is not None}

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
        outputs = operator.run(**given).outputs
        return returned([_as_torch(torch, output) for output in outputs], given)

    def infer(*arguments: Any, **keywords: Any) -> Any:
        given = by_name(arguments, keywords)
        inputs = {one.name: given.get(one.name) for one in prototype.inputs}
        specs = {name: each(lambda it: TensorSpec(it.shape, it.dtype), value) for name, value in inputs.items()}
        device = next((tensor.device for value in inputs.values() for tensor in members(value)), "cpu")
        outputs = operator.infer_outputs(**given | specs)
        return returned([_empty(torch, spec, device) for spec in outputs], given)

    definition = torch.library.custom_op(f"ascemu::{operator.name}", run, mutates_args=(), schema=schema(prototype))
    definition.register_fake(infer)
    _defined[operator.name] = operator


def _empty(torch: Any, spec: Any, device: Any) -> Any:
    return torch.empty(spec.shape, dtype=getattr(torch, spec.dtype.name), device=device)


def _as_torch(torch: Any, output: Any) -> Any:
    if not isinstance(output, np.ndarray):  # values are off
        return _empty(torch, output, "cpu")
    if output.dtype.name == "bfloat16":
        return torch.from_numpy(output.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(output)

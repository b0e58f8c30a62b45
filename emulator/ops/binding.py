"""From a call's arguments to checked inputs, attributes, options and the outputs' shapes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu.errors import unknown
from ascemu.ops.prototype import Prototype, Tensor
from ascemu.ops.status import OperatorError, Status, require
from ascemu.ops.tensors import TensorSpec, as_tensor, each, members, spec_of

if TYPE_CHECKING:
    from ascemu.chips import Chip
    from ascemu.ops.operator import Operator


@functools.lru_cache(maxsize=256)
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def call_by_name(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call `function` with those of `values` that it names, or with all if it takes `**keywords`."""
    parameters = parameters_of(function)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return function(**values)
    wanted = [name for name, parameter in parameters.items() if name in values or parameter.default is parameter.empty]
    return function(**{name: values.get(name) for name in wanted})


@dataclass(frozen=True)
class Call:
    """One call's arguments, by name. `out` holds the outputs that the caller supplied, and `specs` every tensor's."""

    inputs: dict[str, Any]
    out: dict[str, Any]
    attributes: dict[str, Any]
    specs: dict[str, Any]

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for value in self.specs.values() for spec in members(value))


def bind(operator: Operator, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
    """Check a call against the prototype and infer its outputs. Tiling options are left to `options_of`."""
    prototype = operator.prototype
    order = prototype.parameters
    require(len(arguments) <= len(order), f"{len(arguments)} arguments were given, but it takes {', '.join(order)}")
    given = dict(zip(order, arguments, strict=False))
    known = [*order, *(option.name for option in operator.options), "out", "strategy"]
    for spelling, value in keywords.items():
        if (name := operator.aliases.get(spelling, spelling)) not in known:
            raise OperatorError(unknown("argument", name, known))
        require(name not in given, f"{name} is given twice")
        given[name] = value

    inputs = {tensor.name: _input(tensor, given.get(tensor.name)) for tensor in prototype.inputs}
    attributes = {one.name: one.accept(given.get(one.name, one.default)) for one in prototype.attributes}
    out = _supplied_outputs(prototype, given.get("out"))
    specs = {name: each(spec_of, value) for name, value in (inputs | out).items()}
    return Call(inputs, out, attributes, specs | _infer_outputs(operator, specs, attributes))


def options_of(operator: Operator, keywords: Mapping[str, Any], chip: Chip) -> dict[str, Any]:
    """The tiling options of a call: those of its `strategy`, then those given one by one."""
    chosen: dict[str, Any] = {}
    if (strategy := keywords.get("strategy")) is not None:
        if not isinstance(strategy, str) or strategy not in operator.strategies:
            raise OperatorError(unknown("strategy", strategy, operator.strategies))
        chosen |= operator.strategies[strategy]
    chosen |= {name: value for name, value in keywords.items() if value is not None}
    return {one.name: one.accept(chosen[one.name], chip) for one in operator.options if one.name in chosen}


def _input(tensor: Tensor, value: Any) -> Any:
    if value is None and tensor.kind == "optional":
        return None
    if value is None or tensor.kind != "dynamic":
        return as_tensor(value, tensor.name)
    require(isinstance(value, list | tuple), f"{tensor.name} must be a list of tensors, not {type(value).__name__}")
    return [as_tensor(member, f"{tensor.name}[{index}]") for index, member in enumerate(value)]


def _supplied_outputs(prototype: Prototype, out: Any) -> dict[str, Any]:
    if out is None:
        return {}
    given = list(out) if isinstance(out, list | tuple) else [out]
    names = [tensor.name for tensor in prototype.outputs]
    require(len(given) == len(names), f"out has {len(given)} tensors, but the outputs are {', '.join(names)}")
    outputs = {}
    for name, value in zip(names, given, strict=True):
        output = outputs[name] = as_tensor(value, f"the output {name}")
        is_storage = hasattr(value, "shape") and not isinstance(value, np.generic)
        require(is_storage, f"the output {name} must be an array to write into, not {type(value).__name__}")
        require(not isinstance(output, np.ndarray) or output.flags.writeable, f"the output {name} is read-only")
    return outputs


def _infer_outputs(operator: Operator, specs: dict[str, Any], attributes: dict[str, Any]) -> dict[str, TensorSpec]:
    prototype = operator.prototype
    combination = prototype.combination_of(specs)
    symbols: Mapping[Any, Any] = prototype.symbols_of(specs, combination)
    if operator.infer is None:
        inferred = [
            TensorSpec([symbols.get(size, size) for size in tensor.shape or ()], tensor.dtype_at(combination))
            for tensor in prototype.outputs
        ]
    else:
        result = call_by_name(operator.infer, specs | attributes)
        inferred = [result] if len(prototype.outputs) == 1 else result
    by_name: dict[str, Any] = dict(zip((tensor.name for tensor in prototype.outputs), inferred, strict=True))
    stated = {name: spec for name, spec in by_name.items() if isinstance(spec, TensorSpec)}
    combination = prototype.combination_of(specs | stated)
    outputs = {}
    for tensor in prototype.outputs:
        spec = stated.get(tensor.name) or TensorSpec(by_name[tensor.name], tensor.storage_at(combination))
        supplied = specs.get(tensor.name, spec)
        reason = f"the output {tensor.name} is {supplied}, but these inputs give {spec}"
        require(supplied == spec, reason, Status.ACL_ERROR_OP_OUTPUT_NOT_MATCH)
        outputs[tensor.name] = spec
    return outputs

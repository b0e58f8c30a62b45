"""From a call's arguments to checked inputs, attributes, options and the outputs' shapes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ascemu.chips import Chip
from ascemu.errors import InputError, unknown
from ascemu.ops.prototype import Prototype, Tensor
from ascemu.ops.spec import OperatorSpec, call_by_name
from ascemu.ops.status import OperatorError, Status, require
from ascemu.ops.tensors import TensorSpec, as_tensor, each, members, spec_of
from ascemu.runtime.host_tensors import is_foreign, overlap, overlaps_itself


@dataclass(frozen=True)
class Call:
    """One call's arguments, by name."""

    inputs: dict[str, Any]
    out: dict[str, Any]  # the outputs that the caller supplied, and the inputs that are updated in place
    owners: dict[str, Any]  # for each of those, the caller's own object, such as a torch tensor
    attributes: dict[str, Any]
    specs: dict[str, Any]  # of every tensor
    on_host: dict[str, Any]  # the inputs whose values the host functions see

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for value in self.specs.values() for spec in members(value))


def named_arguments(operator: OperatorSpec, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Each argument under the name that the operator declares."""
    order, known = operator.prototype.parameters, operator.keywords
    require(len(arguments) <= len(order), f"{len(arguments)} arguments were given, but it takes {', '.join(order)}")
    given = dict(zip(order, arguments, strict=False))
    for spelling, value in keywords.items():
        if spelling not in known:
            raise OperatorError(unknown("argument", spelling, known))
        name = operator.aliases.get(spelling, spelling)
        require(name not in given, f"{name} is given twice")
        given[name] = value
    return given


def bind(operator: OperatorSpec, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
    """Check a call against the prototype and infer its outputs. Tiling options are left to `options_of`."""
    prototype, given = operator.prototype, named_arguments(operator, arguments, keywords)
    inputs = {tensor.name: _input(tensor, given.get(tensor.name)) for tensor in prototype.inputs}
    attributes = {one.name: one.accept(given.get(one.name, one.default)) for one in prototype.attributes}
    owners = {name: given[name] for name in prototype.in_place} | _supplied_outputs(prototype, given.get("out"))
    out = {name: _output(name, value) for name, value in owners.items()}
    for (name, array), (other, second) in itertools.combinations(out.items(), 2):
        shared = isinstance(array, np.ndarray) and isinstance(second, np.ndarray) and overlap(array, second)
        require(not shared, f"the outputs {name} and {other} share memory; give each its own")
    tensors = inputs | {name: array for name, array in out.items() if name not in inputs}
    specs = {name: each(spec_of, value) for name, value in tensors.items()}
    on_host = {tensor.name: inputs[tensor.name] for tensor in prototype.inputs if tensor.on_host}
    specs |= _infer_outputs(operator, specs, attributes | on_host)
    for name, array in out.items():
        reason = f"the output {name} is {spec_of(array)}, but these inputs give {specs[name]}"
        require(spec_of(array) == specs[name], reason, Status.ACL_ERROR_OP_OUTPUT_NOT_MATCH)
    return Call(inputs, out, owners, attributes, specs, on_host)


def options_of(operator: OperatorSpec, keywords: Mapping[str, Any], chip: Chip) -> dict[str, Any]:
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
    return dict(zip(names, given, strict=True))


def _output(name: str, value: Any) -> Any:
    output = as_tensor(value, f"the output {name}")
    is_storage = is_foreign(value) or (hasattr(value, "shape") and not isinstance(value, np.generic))
    require(is_storage, f"the output {name} must be an array to write into, not {type(value).__name__}")
    if isinstance(output, np.ndarray):
        require(output.flags.writeable, f"the output {name} is read-only; pass a writable array as out")
        reason = f"several elements of the output {name} share their memory, as in an expanded view; pass a copy"
        require(not overlaps_itself(output), reason)
    return output


def _infer_outputs(operator: OperatorSpec, specs: dict[str, Any], values: dict[str, Any]) -> dict[str, TensorSpec]:
    prototype = operator.prototype
    combination = prototype.combination_of(specs)
    symbols: Mapping[Any, Any] = prototype.symbols_of(specs, combination)
    if operator.infer is None:
        inferred = [
            TensorSpec([symbols.get(size, size) for size in tensor.shape or ()], tensor.dtype_at(combination))
            if tensor.name not in prototype.in_place
            else specs[tensor.name]
            for tensor in prototype.outputs
        ]
    else:
        result = call_by_name(operator.infer, specs | values)
        inferred = [result] if len(prototype.outputs) == 1 else result
    names = [tensor.name for tensor in prototype.outputs]
    by_name = dict(zip(names, one_for_each_output(operator, "infer", inferred), strict=True))
    stated = {name: spec for name, spec in by_name.items() if isinstance(spec, TensorSpec)}
    combination = prototype.combination_of(specs | stated)
    outputs = {}
    for tensor in prototype.outputs:
        spec = stated.get(tensor.name) or TensorSpec(by_name[tensor.name], tensor.storage_at(combination))
        if tensor.name in prototype.in_place:
            reason = f"{tensor.name} is {specs[tensor.name]} and is updated in place, but the result is {spec}"
            require(spec == specs[tensor.name], reason, Status.ACL_ERROR_OP_OUTPUT_NOT_MATCH)
        outputs[tensor.name] = spec
    return outputs


def one_for_each_output(operator: OperatorSpec, role: str, results: Any) -> Sequence[Any]:
    names = [tensor.name for tensor in operator.prototype.outputs]
    if not (isinstance(results, Sized) and len(results) == len(names)):
        raise InputError(f"{operator.name}: its {role} function must return one result for each of {', '.join(names)}")
    return cast(Sequence[Any], results)

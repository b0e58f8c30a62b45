"""Two-phase calls from C++: a project's generated headers, and the answers to their calls and to the library's."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.cpp.binding import builtin
from ascemu.cpp.host import Host
from ascemu.cpp.module import Paths
from ascemu.cpp.operators.acl_objects import View, destroy, keep, object_of
from ascemu.cpp.operators.definition import Parameter
from ascemu.cpp.operators.generated import folder_for, folder_with
from ascemu.cpp.operators.layout import snake_case
from ascemu.cpp.operators.loading import as_operator
from ascemu.cpp.operators.project import Project
from ascemu.cpp.operators.signature import Signature
from ascemu.files import FilePath
from ascemu.ops.status import refusing_as
from ascemu.ops.tensors import members
from ascemu.runtime.device import current_device

_ATTRIBUTES = {"int": "int64_t", "float": "double", "bool": "bool", "string": "const char*"}
_ARRAYS = {"int": "const aclIntArray*", "float": "const aclFloatArray*", "bool": "const aclBoolArray*"}
_MESSAGE_BYTES = 1023  # as acl.h has room for

_supplied: dict[str, ops.Operator] = {}  # the projects' operators, by the names that their headers call them


def aclnn_headers(
    folder: FilePath, defines: Mapping[str, object] | None = None, include_dirs: Paths = (), *, padded: bool = False
) -> Path:
    """An include folder with `aclnn_NAME.h` for each operator of a project, for programs that this process runs."""
    project, texts = Project.of(folder, defines, include_dirs), {}
    for name in project.operator_names():
        signature = Signature(project, name, partial=None)
        call, header = f"{name} of {folder_for(project.layout).name}", f"aclnn_{snake_case(name)}.h"
        _supplied[call] = as_operator(signature, padded, infers=False)
        texts[f"ascemu/projects/{header}"] = "\n".join(_header(signature, call))
        texts |= dict.fromkeys((header, f"aclnnop/{header}"), f'#include "ascemu/projects/{header}"\n')
    return folder_with(texts)


def _header(signature: Signature, call: str) -> Iterator[str]:
    """The signatures are those that the vendor's build derives from the definition."""
    definition, prototype = signature.definition, signature.prototype
    attributes = [
        _ATTRIBUTES.get(each.type) or _ARRAYS.get(each.type.removeprefix("list_"), "const void*")
        for each in prototype.attributes
    ]
    yield from ("#pragma once", '#include "ascemu/operator/aclnn.h"', f"ASCEMU_SECOND_PHASE(aclnn{definition.name})")
    for suffix in ("", "Tensor") if any(each.values_needed for each in definition.inputs) else ("",):
        inputs = [_input_type(*pair, not suffix) for pair in zip(definition.inputs, prototype.inputs, strict=True)]
        arguments = {f"a{index}": kind for index, kind in enumerate((*inputs, *attributes))}
        in_place = {each.name: f"a{index}" for index, each in enumerate(prototype.inputs)}
        outputs = [in_place.get(each.name, f"out{index}") for index, each in enumerate(prototype.outputs)]
        parameters = dict.fromkeys((*arguments, *outputs), "const aclTensor*") | arguments
        declared = "".join(f"{kind} {name}, " for name, kind in parameters.items())
        yield f"inline aclnnStatus aclnn{definition.name}{suffix}GetWorkspaceSize("
        yield f"    {declared}uint64_t* size, aclOpExecutor** executor, ascemu::Site site = ASCEMU_HERE) {{"
        passed = f"{{{', '.join(arguments)}}}, {{{', '.join(outputs)}}}"
        yield f'    return ascemu::Prepare(site, "{call}", {passed}, size, executor);\n}}\n'


def _input_type(own: Parameter, tensor: ops.Tensor, values_as_arrays: bool) -> str:
    if own.passed_as:
        return f"const {own.passed_as}*"
    if tensor.on_host and values_as_arrays:
        return _ARRAYS[next((kind for kind in _ARRAYS if kind in tensor.dtypes[0]), "float")]
    return "const aclTensorList*" if tensor.kind == "dynamic" else "const aclTensor*"


def _operator(call: str) -> ops.Operator:
    from ascemu import kernels  # which is slow to import

    return _supplied.get(call) or getattr(kernels, call)


@dataclass
class _Prepared:
    """An aclOpExecutor. Unless it is repeatable, the second phase uses it up."""

    executor: ops.Executor
    views: Sequence[View]
    is_repeatable: bool = False


def _inputs(host: Host, prototype: ops.Prototype, given: Sequence[Any]) -> list[Any]:
    """Scalars and lists of numbers become arrays of a type that goes with the tensors."""

    def array(value: Any) -> Any:
        return value.array(host) if isinstance(value, View) else value

    tensors = {}
    for declared, value in zip(prototype.inputs, given, strict=True):
        if isinstance(value, View) or declared.kind == "dynamic":
            tensors[declared.name] = [*map(array, value)] if isinstance(value, list) else array(value)
    if len(tensors) == len(given):
        return list(tensors.values())
    present = {name: [one for one in members(each) if one is not None] for name, each in tensors.items()}
    row = prototype.combination_of(present)
    return [
        tensors.get(declared.name) if declared.name in tensors or value is None else _as_tensor(value, declared, row)
        for declared, value in zip(prototype.inputs, given, strict=True)
    ]


def _as_tensor(value: Any, declared: ops.Tensor, row: int) -> np.ndarray:
    return np.atleast_1d(value).astype(ops.TensorSpec((), declared.storage_at(row)).dtype)


def _attribute(host: Host, declared: ops.Attribute, value: Any) -> Any:
    value = object_of(host, value) if declared.type.startswith("list_") else value
    return declared.default if value is None else value


def _refused(host: Host, error: ops.OperatorError, message_address: int) -> int:
    """A program rarely shows more than the status, so the reason goes to standard error as well."""
    print(f"ascemu: {Path(host.line[0]).name}:{host.line[1]}: {error}", file=sys.stderr)
    host.process.poke(message_address, str(error).encode(errors="replace")[:_MESSAGE_BYTES] + b"\0")
    return error.status


@builtin("prepare")
def _prepare(
    host: Host, call: str, arguments: Any, outputs: Any, size_at: int, executor_at: int, message_at: int
) -> int:
    operator = _operator(call)
    prototype, count = operator.prototype, len(operator.prototype.inputs)
    given, out = ([object_of(host, handle) for handle in handles] for handles in (arguments[:count], outputs))
    attributes = [_attribute(host, *pair) for pair in zip(prototype.attributes, arguments[count:], strict=False)]
    try:
        with refusing_as(operator.name, operator.statuses):
            for declared, view in zip(prototype.outputs, out, strict=True):
                ops.require(view, f"the output {declared.name} is null", ops.Status.ACLNN_ERR_PARAM_NULLPTR)
            inputs, arrays = _inputs(host, prototype, given), [view.array(host) for view in out]
        size, executor = operator.get_workspace_size(*inputs, *attributes, out=arrays)
    except ops.OperatorError as error:
        return _refused(host, error, message_at)
    views = [one for each in (*given, *out) for one in members(each) if isinstance(one, View)]
    for address, value in ((size_at, size), (executor_at, keep(host, _Prepared(executor, views)))):
        host.process.poke(address, value.to_bytes(8, "little"))
    return 0


@builtin("execute")
def _execute(host: Host, handle: int, workspace: int, size: int, message_at: int) -> int:
    prepared, stream = object_of(host, handle), ops.Stream()
    try:
        ops.require(prepared, "the executor is null", ops.Status.ACLNN_ERR_PARAM_NULLPTR)
        for view in prepared.views:
            view.array(host)  # its memory may have been freed since the first phase
        memory = np.frombuffer(host.bytes_at(workspace, size), np.uint8) if workspace and size else None
        prepared.executor.run(memory, stream)
    except ops.OperatorError as error:
        return _refused(host, error, message_at)
    if not prepared.is_repeatable:
        destroy(host, handle)
    host.milliseconds += sum(report.duration_us or 0 for report in stream.synchronize()) / 1000
    return 0


@builtin("make_repeatable")
def _make_repeatable(host: Host, handle: int) -> None:
    object_of(host, handle).is_repeatable = True


@builtin("usual_workspace")
def _usual_workspace(host: Host, name: str) -> int:
    """For a library operator whose workspace is the same for every call."""
    operator = _operator(name)
    with current_device().replace(values=False, trap_nonfinite=False):
        return operator.get_workspace_size(*operator.input_specs())[0]

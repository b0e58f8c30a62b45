"""An operator as a function of MindSpore's tensors."""

from __future__ import annotations

import contextvars
import operator as builtin_operator
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.isa.dtypes import bfloat16
from ascemu.ops.adapting import FunctionalCall, operator_of
from ascemu.ops.graph_shapes import GraphTensor, graph_outputs
from ascemu.ops.operator import Operator
from ascemu.runtime.device import context_of, surroundings

_UNKNOWN = object()  # until the graph runs
_GRAPH_RUNNERS = ("mindspore.graph.api", "mindspore.common.api")  # where a thread waits while its graph runs


def wrap(operator: Operator | FilePath) -> Callable[..., Any]:
    """The operator as a function that works in PyNative and in graph mode. Attributes and options are keywords.

    Each call runs on the `Device` that is in force around it, and `collect_reports` sees its launches.
    """
    try:
        import mindspore as ms
    except ImportError:
        raise InputError("MindSpore is not installed; install it, or the extra ascemu[mindspore]") from None
    wrapped = operator_of(operator)

    def run(unknown: Any, *arguments: Any, **keywords: Any) -> Any:
        call = FunctionalCall(wrapped, arguments, keywords)
        arrays = _callers_context().run(call.run, [_to_numpy(ms, tensor) for tensor in call.tensors])
        outputs = [_from_numpy(ms, array) for array in arrays]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    # The graph compiler reads the source of the next two functions.

    def typed(result: Any, dtype: Any, sizes: Any, values: Any) -> Any:
        """A result from Python has no type in a graph, which layers such as Dense need, so it is copied to a buffer."""
        shape = ()
        for value, size in sizes:
            shape += (size if value is None else values[value].shape[size],)  # type: ignore[assignment]
        # Equal constants would be merged into one buffer, but random tensors never are.
        buffer = ms.ops.cast(ms.ops.StandardNormal(1, 1)(shape), dtype)
        return ms.ops.depend(buffer, ms.ops.auto_generate.inplace_copy_op(buffer, result))

    def function(*arguments: Any, **keywords: Any) -> Any:
        # The compiler leaves a call of the standard library's to run time, if one of its arguments is not constant.
        result = builtin_operator.call(run, ms.mutable(0), *arguments, **keywords)
        values = arguments + tuple(keywords.values())
        plans = plan_outputs(tuple(keywords.keys()), *values)
        if not plans:
            return result
        if len(plans) == 1:
            return typed(result, plans[0][0], plans[0][1], values)
        return tuple([typed(result[at], plans[at][0], plans[at][1], values) for at in range(len(plans))])

    plan_outputs = _planner(ms, wrapped)
    return function


def _planner(ms: Any, operator: Operator) -> Any:
    """A primitive that the graph compiler evaluates, given a call's keywords and then all its values."""

    class PlanOutputs(ms.ops.PrimitiveWithInfer):
        def __call__(self, *arguments: Any) -> tuple[()]:
            return ()  # outside a graph, tensors have their types

        def __infer__(self, keywords: Any, *values: Any) -> dict[str, Any]:
            return {"dtype": None, "shape": None, "value": _plans(ms, operator, keywords["value"], values)}

    return PlanOutputs("PlanOutputs")


def _plans(ms: Any, operator: Operator, keywords: Sequence[str], values: Sequence[Any]) -> tuple[Any, ...]:
    """For each output its type and sizes: (None, a number), or a value's position and axis. Empty if any is unknown."""
    arguments = [_argument(ms, value["dtype"], value["shape"], value["value"]) for value in values]
    by_position = len(arguments) - len(keywords)
    call = FunctionalCall(operator, arguments[:by_position], dict(zip(keywords, arguments[by_position:], strict=True)))
    if any(argument is _UNKNOWN for argument in arguments):
        return ()
    if not all(isinstance(tensor, GraphTensor) for tensor in call.tensors):
        return ()
    positions = {id(argument): position for position, argument in enumerate(arguments)}
    plans = []
    for output in graph_outputs(call, call.tensors):
        sizes: list[tuple[int | None, int]] = []
        for size in output.shape or ():
            if isinstance(size, int):
                sizes.append((None, size))
            elif size is not None and id(call.tensors[size.tensor]) in positions:
                sizes.append((positions[id(call.tensors[size.tensor])], size.axis))
        if not output.shape or len(sizes) < len(output.shape):
            return ()
        plans.append((getattr(ms, output.dtype), tuple(sizes)))
    return tuple(plans)


def _argument(ms: Any, dtype: Any, shape: Any, value: Any) -> Any:
    """What the compiler knows of an argument, as an operator takes it. It writes an open size as -1, and rank as -2."""
    if isinstance(dtype, ms.dtype.TensorType):
        sizes = None if -2 in shape else [None if size < 0 else size for size in shape]
        return GraphTensor(str(dtype.element_type()).lower(), sizes)
    if isinstance(dtype, list | tuple) and any(isinstance(member, ms.dtype.TensorType) for member in dtype):
        return [_argument(ms, *member, None) for member in zip(dtype, shape, strict=True)]
    return _UNKNOWN if value is None and str(dtype) != "None" else value


def _to_numpy(ms: Any, tensor: Any) -> Any:
    if not isinstance(tensor, ms.Tensor):
        return tensor
    if tensor.dtype == ms.bfloat16:  # MindSpore's own bfloat16 arrays need NumPy 1
        return tensor.astype(ms.float32).asnumpy().astype(bfloat16.numpy)
    return tensor.asnumpy()


def _from_numpy(ms: Any, array: np.ndarray) -> Any:
    if array.dtype == bfloat16.numpy:
        return ms.Tensor(array.astype(np.float32)).astype(ms.bfloat16)
    return ms.Tensor(array)


def _callers_context() -> contextvars.Context:
    """This thread's, or on one of MindSpore's own threads, that of the thread which is waiting for the graph."""
    stacks = {thread: _modules_on_stack(frame) for thread, frame in sys._current_frames().items()}
    if not stacks[threading.get_ident()][-1].startswith("mindspore."):
        return contextvars.copy_context()
    contexts = [context_of(thread) for thread, modules in stacks.items() if set(modules) & set(_GRAPH_RUNNERS)]
    if len({context.run(surroundings) for context in contexts}) > 1:
        raise InputError(
            "several threads are running MindSpore graphs under different devices or collectors, and MindSpore does "
            "not say whose call this is; run one graph at a time, or use PyNative mode"
        )
    return contexts[0] if contexts else contextvars.Context()


def _modules_on_stack(frame: FrameType) -> list[str]:
    """The innermost first."""
    return [outer.f_globals.get("__name__", "") for outer, _ in traceback.walk_stack(frame)]

"""An operator as a function of MindSpore's tensors."""

from __future__ import annotations

import contextvars
import operator as builtin_operator
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.isa.dtypes import bfloat16
from ascemu.ops.adapting import FunctionalCall, operator_of
from ascemu.ops.operator import Operator
from ascemu.runtime.device import context_of, surroundings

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

    def run(*arguments: Any, **keywords: Any) -> Any:
        call = FunctionalCall(wrapped, arguments, keywords)
        arrays = _callers_context().run(call.run, [_to_numpy(ms, tensor) for tensor in call.tensors])
        outputs = [_from_numpy(ms, array) for array in arrays]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def function(*arguments: Any, **keywords: Any) -> Any:
        # The graph compiler reads this function's source. It leaves a call of the standard library's to run time.
        return builtin_operator.call(run, *arguments, **keywords)

    return function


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

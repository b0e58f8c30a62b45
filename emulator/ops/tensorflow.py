"""An operator as a function of TensorFlow's tensors."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.ops.adapting import FunctionalCall, operator_of
from ascemu.ops.graph_shapes import GraphTensor, graph_outputs
from ascemu.ops.operator import Operator
from ascemu.runtime.device import context_of, publish_context


def wrap(operator: Operator | FilePath) -> Callable[..., Any]:
    """The operator as a function that works eagerly and under `tf.function`. Attributes and options are keywords.

    Each call runs on the `Device` that is in force around it, and `collect_reports` sees its launches.
    """
    try:
        import tensorflow as tf
    except ImportError:
        raise InputError("TensorFlow is not installed; install it, or the extra ascemu[tensorflow]") from None
    wrapped = operator_of(operator)

    def no_gradient(*upstream: Any) -> Any:  # TensorFlow would take a missing one for zero
        raise NotImplementedError(f"{wrapped.name} has no gradient; put tf.stop_gradient around it")

    def function(*arguments: Any, **keywords: Any) -> Any:
        call = FunctionalCall(wrapped, arguments, keywords)

        @tf.custom_gradient
        def forward(*tensors: Any) -> Any:
            if tf.executing_eagerly():
                outputs = [tf.convert_to_tensor(array) for array in call.run([tensor.numpy() for tensor in tensors])]
            else:
                outputs = _in_graph(tf, call, tensors)
            return outputs, no_gradient

        outputs = forward(*map(tf.convert_to_tensor, call.tensors))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    function.__name__ = wrapped.name
    return tf.autograph.experimental.do_not_convert(function)


def _in_graph(tf: Any, call: FunctionalCall, tensors: Sequence[Any]) -> list[Any]:
    """A graph calls back on TensorFlow's own threads, so each of its runs is fed the thread that started it."""

    def this_thread() -> Any:
        publish_context()
        return tf.constant(threading.get_ident(), tf.uint64)

    def run(thread: Any, *arrays: Any) -> Any:
        return context_of(int(thread)).run(call.run, arrays)

    graph = tf.compat.v1.get_default_graph()
    if graph.building_function:
        caller = graph.capture_call_time_value(this_thread, tf.TensorSpec((), tf.uint64), key=__name__)
    else:
        caller = this_thread()
    inputs = [GraphTensor(one.dtype.name, None if one.shape.rank is None else one.shape.as_list()) for one in tensors]
    known = graph_outputs(call, inputs)
    outputs = tf.numpy_function(run, [caller, *tensors], [tf.as_dtype(one.dtype) for one in known])
    shapes = [one.shape and [size if isinstance(size, int) else None for size in one.shape] for one in known]
    return [tf.ensure_shape(output, shape) for output, shape in zip(tf.nest.flatten(outputs), shapes, strict=True)]

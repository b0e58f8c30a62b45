"""An operator as a function of TensorFlow's tensors."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.ops.adapting import FunctionalCall, operator_of
from ascemu.ops.operator import Operator
from ascemu.ops.status import OperatorError
from ascemu.ops.tensors import TensorSpec
from ascemu.runtime.device import context_of, publish_context

_TRIAL_SIZES = (2, 3, 64, 1000, 65537)  # stand in for the sizes that a graph leaves open
_MAX_TRIALS = 256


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
    dtypes, shapes = _static_outputs(call, tensors)
    outputs = tf.numpy_function(run, [caller, *tensors], list(map(tf.as_dtype, dtypes)), name=call.operator.name)
    return [tf.ensure_shape(output, shape) for output, shape in zip(tf.nest.flatten(outputs), shapes, strict=True)]


def _static_outputs(call: FunctionalCall, tensors: Sequence[Any]) -> tuple[list[str], list[Any]]:
    """The outputs' types and shapes. Inference runs on trial sizes, and a size that varies with them is left open."""
    operator, prototype = call.operator, call.operator.prototype
    shapes = [None if tensor.shape.rank is None else tensor.shape.as_list() for tensor in tensors]

    def specs(sizes: Iterator[int]) -> dict[str, Any]:
        filled = [[next(sizes) if size is None else size for size in shape or ()] for shape in shapes]
        return call.keywords([TensorSpec(shape, one.dtype.name) for shape, one in zip(filled, tensors, strict=True)])

    known = [size for shape in shapes for size in shape or () if size is not None]
    open_sizes = sum(shape.count(None) for shape in shapes if shape)
    if None not in shapes and not open_sizes:
        outputs = operator.infer_outputs(**specs(iter(())))
        return [spec.dtype.name for spec in outputs], [spec.shape for spec in outputs]

    def accepted(trials: Any) -> Iterator[list[TensorSpec]]:
        for sizes in trials if None not in shapes else ():
            with contextlib.suppress(OperatorError):
                yield operator.infer_outputs(**specs(iter(sizes)))

    candidates = list(dict.fromkeys([*known, *_TRIAL_SIZES]))
    results = list(accepted([size] * open_sizes for size in candidates))
    if len(results) > 1:
        by_output = [[spec.shape for spec in specs] for specs in zip(*results, strict=True)]
        return [spec.dtype.name for spec in results[0]], [_common_shape(shapes) for shapes in by_output]
    mixed = itertools.islice(itertools.product(candidates, repeat=open_sizes), _MAX_TRIALS)
    if outputs := next(itertools.chain(results, accepted(mixed)), []):
        return [spec.dtype.name for spec in outputs], [[None] * spec.ndim for spec in outputs]
    given = specs(itertools.repeat(1))
    combination = prototype.combination_of({tensor.name: given[tensor.name] for tensor in prototype.inputs})
    return [tensor.storage_at(combination) for tensor in prototype.outputs], [None] * len(prototype.outputs)


def _common_shape(shapes: Sequence[Sequence[int]]) -> list[int | None] | None:
    if len(set(map(len, shapes))) > 1:
        return None
    return [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]

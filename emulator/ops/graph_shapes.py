"""What a graph can know of an operator's outputs while some input sizes are open.

An operator's shape inference takes plain integers, so it is run on trial sizes, and the results are compared.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ascemu.ops.adapting import FunctionalCall
from ascemu.ops.status import OperatorError
from ascemu.ops.tensors import TensorSpec

_TRIAL_SIZES = (2, 3, 64, 1000, 65537)
_MAX_TRIALS = 256


class InputAxis(NamedTuple):
    """A size that is that of an input's axis."""

    tensor: int
    axis: int


@dataclass(frozen=True)
class GraphTensor:
    """A size is None if it is unknown, and so is the shape if the rank is."""

    dtype: str
    shape: Sequence[int | InputAxis | None] | None


def graph_outputs(call: FunctionalCall, inputs: Sequence[GraphTensor]) -> list[GraphTensor]:
    """`inputs` describe `call.tensors`. With no size open, a call that would be refused is refused here."""
    prototype = call.operator.prototype
    open_axes = [
        InputAxis(number, axis)
        for number, tensor in enumerate(inputs)
        for axis, size in enumerate(tensor.shape or ())
        if size is None
    ]

    def specs(sizes: Sequence[int]) -> list[TensorSpec]:
        left = iter(sizes)
        return [
            TensorSpec([size if isinstance(size, int) else next(left) for size in tensor.shape or ()], tensor.dtype)
            for tensor in inputs
        ]

    accepted: dict[tuple[int, ...], list[TensorSpec]] = {}
    if all(tensor.shape is not None for tensor in inputs):
        for sizes in _trials(inputs, len(open_axes)):
            with contextlib.suppress(OperatorError) if open_axes else contextlib.nullcontext():
                accepted[sizes] = call.operator.infer_outputs(**call.keywords(specs(sizes)))
    if not accepted:
        given = call.keywords(specs([1] * len(open_axes)))
        combination = prototype.combination_of({tensor.name: given[tensor.name] for tensor in prototype.inputs})
        return [GraphTensor(tensor.storage_at(combination), None) for tensor in prototype.outputs]
    tried = dict(zip(open_axes, zip(*accepted, strict=True), strict=True))
    return [_in_common(results, tried) for results in zip(*accepted.values(), strict=True)]


def _trials(inputs: Sequence[GraphTensor], count: int) -> list[tuple[int, ...]]:
    """Equal sizes first, which most operators accept. An open size may have to match a known one."""
    known = [size for tensor in inputs for size in tensor.shape or () if isinstance(size, int)]
    candidates = list(dict.fromkeys([*known, *_TRIAL_SIZES]))
    equal = [(size,) * count for size in candidates]
    one_differs = [(*[2] * axis, 3, *[2] * (count - axis - 1)) for axis in range(count)]
    mixed = itertools.islice(itertools.product(candidates, repeat=count), _MAX_TRIALS)
    return list(dict.fromkeys([*equal, *one_differs, *mixed]))


def _in_common(results: Sequence[TensorSpec], tried: dict[InputAxis, tuple[int, ...]]) -> GraphTensor:
    """`tried` holds the size that each open axis had for each of the results."""
    if len({spec.ndim for spec in results}) > 1:
        return GraphTensor(results[0].dtype.name, None)
    shape: list[int | InputAxis | None] = []
    for sizes in zip(*(spec.shape for spec in results), strict=True):
        if len(set(sizes)) == 1 and (not tried or len(results) > 1):
            shape.append(sizes[0])
        else:
            shape.append(next((axis for axis, own in tried.items() if own == sizes and len(set(own)) > 1), None))
    return GraphTensor(results[0].dtype.name, shape)

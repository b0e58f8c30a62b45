"""The source of a new operator and of its test, from a prototype. This module decides, and the templates word it."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ascemu.errors import InputError
from ascemu.ops.prototype import REQUIRED, Prototype, Tensor

_MAX_STREAMED = 4  # a position has eight queue buffers
_MAX_EXAMPLE = 1 << 24  # elements; fixed sizes beyond this make no quick test
# What the host functions use, and a parameter of the same name would hide.
_GLOBALS = ("np", "ops", "numbers", "TilingData", "max", "min")
_OPTIONS = ("tile", "buffers", "cores")
_SHADOWED = ("asc", "ascemu", "numba", "numpy", "pytest", "rich", "simpy", "torch", "conftest")
_SAMPLE_VALUES: dict[str, Any] = {"int": 1, "float": 1.0, "bool": False, "string": "", "dtype": "float32"}
# By the number of symbols. Primes, so that tiles end unaligned, and small enough for about 10,000 elements.
_PRIMES = {1: (10007,), 2: (37, 263), 3: (5, 23, 89), 4: (2, 3, 37, 47)}


def source_files(prototype: Prototype) -> dict[str, str]:
    """The text of the operator's file and of its test, by file name."""
    clashes = prototype.name in sys.stdlib_module_names or prototype.name in _SHADOWED
    file = f"{prototype.name}_op.py" if clashes else f"{prototype.name}.py"
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["literal"] = _literal
    context = {
        "prototype": prototype,
        "file": file,
        "REQUIRED": REQUIRED,
        "globals": {name: _unused(name, "_", prototype.names) for name in _GLOBALS},
        "options": {name: _unused(name, "_option", prototype.names) for name in _OPTIONS},
        **_data_flow(prototype),
        **_example(prototype),
    }
    return {
        file: templates.get_template("operator.py.tmpl").render(context),
        f"test_{file}": templates.get_template("test.py.tmpl").render(context),
    }


def _literal(value: Any) -> str:
    """Python's spelling of a value. Whatever text a prototype file holds stays inside its quotes."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)


def _unused(name: str, suffix: str, taken: Sequence[str]) -> str:
    return _unused(name + suffix, suffix, taken) if name in taken else name


def _data_flow(prototype: Prototype) -> dict[str, Any]:
    """The first output is worked tile by tile, beside the inputs of its shape, and is a copy of one of them."""
    output = prototype.outputs[0]
    required = [tensor for tensor in prototype.inputs if tensor.kind == "required"]
    shapes = [_shape_of(prototype, tensor, required) for tensor in prototype.outputs]
    model = next((tensor for tensor in required if shapes[0] == tensor.name), None)

    def dtypes(tensor: Tensor) -> list[str]:
        return [tensor.dtype_at(index) for index in range(prototype.combinations)]

    def runs_alongside(tensor: Tensor) -> bool:
        pairs = zip(dtypes(tensor), dtypes(output), strict=True)
        both_or_neither_complex = all(("complex" in ours) == ("complex" in theirs) for ours, theirs in pairs)
        return model is not None and tensor.shape == model.shape and both_or_neither_complex

    streamed = [tensor for tensor in required if runs_alongside(tensor)][:_MAX_STREAMED]
    sources = [tensor.name for tensor in streamed if dtypes(tensor) == dtypes(output)]
    return {
        "shapes": shapes,
        "model": model and model.name,
        "streamed": [tensor.name for tensor in streamed],
        "copied": output.name if output.name in sources else next(iter(sources), None),
        # A kernel gets an array that it updates in place twice, as an input and as an output.
        "targets": [
            _unused(name, "_ref", prototype.names) if name in prototype.in_place else name
            for name in (tensor.name for tensor in prototype.outputs)
        ],
    }


def _shape_of(prototype: Prototype, output: Tensor, required: Sequence[Tensor]) -> str | list[int | tuple[str, int]]:
    """The name of an input with an output's shape, or else each size: a number, or an input's name and axis."""
    if output.name in prototype.in_place:
        return output.name
    if not prototype.has_known_shape(output):
        return required[0].name if required else [1024]
    for tensor in required:
        if tensor.shape == output.shape:
            return tensor.name
    places = {size: (tensor.name, axis) for tensor in required[::-1] for axis, size in enumerate(tensor.shape or ())}
    return [size if isinstance(size, int) else places[size] for size in output.shape or ()]


def _example(prototype: Prototype) -> dict[str, Any]:
    """`--shape` gives the symbols in the order that they first appear, or else the shape of every input."""
    for tensor in prototype.tensors:
        if math.prod(size for size in tensor.shape or () if isinstance(size, int)) > _MAX_EXAMPLE:
            raise InputError(f"{prototype.name}: {tensor.name} is too large to test; give its sizes as symbols")
    declared = [tuple(tensor.shape) for tensor in prototype.inputs if tensor.shape]
    symbols = tuple(dict.fromkeys(size for shape in declared for size in shape if isinstance(size, str)))
    if declared and not symbols:
        shapes = declared[:1]
    else:
        shape = _PRIMES.get(len(symbols), (2,) * (len(symbols) - 1) + (37,)) if symbols else (8, 2053)
        shapes = [(1,) * len(shape), shape]
    needed = [attribute for attribute in prototype.attributes if attribute.default is REQUIRED]
    return {
        "symbols": symbols,
        "axes": symbols or next(iter(declared), None),  # what `--shape` stands for
        "test_shapes": shapes,
        "sample_attributes": {attribute.name: _SAMPLE_VALUES.get(attribute.type, []) for attribute in needed},
    }

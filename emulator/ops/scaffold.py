"""The source of a new operator and of its test, from a prototype."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

from ascemu.errors import InputError
from ascemu.ops.prototype import REQUIRED, Attribute, Prototype, Tensor

_TEMPLATES = Path(__file__).with_name("templates")
_MAX_STREAMED = 4  # a position has eight queue buffers
_MAX_EXAMPLE = 1 << 24  # elements; fixed sizes beyond this make no quick test
# The template's own names, which a parameter of the same name would hide.
_TAKEN = ("np", "ops", "numbers", "TilingData", "max", "min")
_SHADOWED = ("asc", "ascemu", "numba", "numpy", "pytest", "rich", "simpy", "torch", "conftest")
_SAMPLE_VALUES: dict[str, Any] = {"int": 1, "float": 1.0, "bool": False, "string": "", "dtype": "float32"}
_ZEROS = """

def zeros(result, count, tiling):
    asc.duplicate(result.reinterpret_cast(asc.uint16), 0, (count * result.dtype.sizeof() + 1) // 2)
"""
_COPY = """\
    per_block = 32 // {0}_local.dtype.sizeof()  # a copy within UB moves whole 32-byte blocks
    asc.data_copy({0}_local, {1}_local, (count + per_block - 1) // per_block * per_block)"""


def source_files(prototype: Prototype) -> dict[str, str]:
    """The text of the operator's file and of its test, by file name."""
    for name in prototype.names:
        if name in _TAKEN:
            raise InputError(f"{prototype.name}: the generated code needs the name {name!r} itself; rename that one")
    clashes = prototype.name in sys.stdlib_module_names or prototype.name in _SHADOWED
    file = f"{prototype.name}{'_op' if clashes else ''}.py"
    fields = {"name": prototype.name, "file": file, **_declarations(prototype), **_bodies(prototype)}
    fields |= _examples(prototype)
    return {
        name: Template((_TEMPLATES / template).read_text(encoding="utf-8")).substitute(fields)
        for name, template in ((file, "operator.py.tmpl"), (f"test_{file}", "test.py.tmpl"))
    }


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)


def _join(words: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(words))


def _declare(item: Tensor | Attribute) -> str:
    if isinstance(item, Attribute):
        default = "" if item.default is REQUIRED else f", default={_literal(item.default)}"
        return f'ops.Attribute("{item.name}", "{item.type}"{default})'
    kind = "" if item.kind == "required" else f', kind="{item.kind}"'
    shape = "" if item.shape is None else f", shape={_literal(item.shape)}"
    return f'ops.Tensor("{item.name}", {_literal(item.dtypes)}{kind}{shape})'


def _declarations(prototype: Prototype) -> dict[str, str]:
    lines = []
    for role in ("inputs", "outputs", "attributes"):
        items = [f"        {_declare(item)}," for item in getattr(prototype, role)]
        lines += [f"    {role}=[", *items, "    ],"] if items else [f"    {role}=[],"]
    options = {name: _unused(name, prototype.names) for name in ("tile", "buffers", "cores")}
    return {"prototype": "\n".join(lines), **options}


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_option", taken) if name in taken else name


def _shape_expression(prototype: Prototype, output: Tensor, model: Tensor | None) -> str:
    """An output's shape from its symbols, or else that of the first required input."""
    required = [tensor for tensor in prototype.inputs if tensor.kind == "required"]
    if not prototype.has_known_shape(output):
        return f"{model.name}.shape" if model else "(1024,)"
    for tensor in required:
        if tensor.shape == output.shape:
            return f"{tensor.name}.shape"
    places = {size: f"{one.name}.shape[{axis}]" for one in required[::-1] for axis, size in enumerate(one.shape or ())}
    sizes = [str(size) if isinstance(size, int) else places[size] for size in output.shape or ()]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def _bodies(prototype: Prototype) -> dict[str, str]:
    output, *others = prototype.outputs
    required = [tensor for tensor in prototype.inputs if tensor.kind == "required"]
    shapes = [_shape_expression(prototype, each, next(iter(required), None)) for each in prototype.outputs]
    model = next((tensor for tensor in required if shapes[0] == f"{tensor.name}.shape"), None)

    def dtypes(tensor: Tensor) -> list[str]:
        return [tensor.dtype_at(index) for index in range(prototype.combinations)]

    def runs_alongside(tensor: Tensor) -> bool:
        is_complex = [["complex" in name for name in dtypes(each)] for each in (tensor, output)]
        return model is not None and tensor.shape == model.shape and is_complex[0] == is_complex[1]

    streamed = [tensor.name for tensor in required if runs_alongside(tensor)][:_MAX_STREAMED]
    copied = next((one.name for one in required if one.name in streamed and dtypes(one) == dtypes(output)), None)
    checks = [
        f'    ops.require({name}.shape == {shapes[0]}, f"{name} is {{{name}}}, but needs the shape of {model.name}")'
        for name in streamed
        if model and name != model.name
    ]
    zeros = [f"np.zeros({shape})" for shape in shapes]
    expected = [copied or zeros[0], *zeros[1:]]
    attributes = [attribute.name for attribute in prototype.attributes]
    others_zero = " and the other outputs are zeros" if others else ""
    return {
        "behaviour": f"{output.name} is {f'a copy of {copied}' if copied else 'zeros'}{others_zero}",
        "output": output.name,
        "output_local": f"{output.name}_local",
        "infer_parameters": _join(prototype.parameters),
        "infer_body": "\n".join([*checks, f"    return {_literal_list(shapes)}"]),
        "tiling_parameters": _join(["chip", *(tensor.name for tensor in prototype.outputs), *attributes]),
        "attribute_values": _join(f'"{name}": {name}' for name in attributes),
        "other_fields": "".join(f"\n    {each.name}_length: int" for each in others),
        "other_values": "".join(f"\n        {each.name}_length=numbers({each.name})," for each in others),
        "other_calls": "".join(
            f"\n    pipe.reset()\n    process(pipe, [], {each.name}_gm, tiling.{each.name}_length, zeros, tiling)"
            for each in others
        ),
        "compute_parameters": _join([*(f"{name}_local" for name in (output.name, *streamed)), "count", "tiling"]),
        "compute_body": _COPY.format(output.name, copied)
        if copied
        else f"    zeros({output.name}_local, count, tiling)",
        "zeros": _ZEROS if others or not copied else "",
        "kernel_parameters": _join(f"{tensor.name}_gm" for tensor in prototype.tensors),
        "streamed": _join(f"{name}_gm" for name in streamed),
        "reference_parameters": _join(prototype.parameters),
        "reference_value": _literal_list(expected),
    }


def _literal_list(expressions: list[str]) -> str:
    return expressions[0] if len(expressions) == 1 else f"[{', '.join(expressions)}]"


def _examples(prototype: Prototype) -> dict[str, str]:
    """`--shape` gives the symbols in the order that they first appear, or else the shape of every input."""
    sizes = [size for tensor in prototype.inputs for size in tensor.shape or ()]
    symbols = list(dict.fromkeys(size for size in sizes if isinstance(size, str)))
    for tensor in prototype.tensors:
        if math.prod(size for size in tensor.shape or () if isinstance(size, int)) > _MAX_EXAMPLE:
            raise InputError(f"{prototype.name}: {tensor.name} is too large to test; give its sizes as symbols")
    # Primes, so that tiles end unaligned, and small enough that a tensor stays near 10,000 elements.
    primes = {1: [10007], 2: [37, 263], 3: [5, 23, 89], 4: [2, 3, 37, 47]}
    axes: list[Any] = symbols or next((list(tensor.shape) for tensor in prototype.inputs if tensor.shape), [])
    shape = tuple(primes.get(len(symbols), [2] * (len(symbols) - 1) + [37]) if symbols else axes or (8, 2053))
    shapes = [shape] if axes and not symbols else [(1,) * len(shape), shape]
    arguments = [f"shape={shape}"]
    if sizes:

        def shape_of(tensor: Tensor) -> str:
            own = [f"shape[{symbols.index(size)}]" if size in symbols else str(size) for size in tensor.shape or ()]
            text = "shape" if not own or list(tensor.shape or ()) == axes else f"[{', '.join(own)}]"
            return f"[{text}, {text}]" if tensor.kind == "dynamic" else text

        arguments += [f"axes={_literal(','.join(symbols))}"] if symbols else []
        arguments.append(f"inputs=lambda shape: [{', '.join(map(shape_of, prototype.inputs))}]")
    needed = [attribute for attribute in prototype.attributes if attribute.default is REQUIRED]
    if needed:
        values = (f'"{one.name}": {_literal(_SAMPLE_VALUES.get(one.type, []))}' for one in needed)
        arguments.append(f"attributes={{{_join(values)}}}")
    return {"example": f"ops.Example({', '.join(arguments)})", "shapes": str(shapes)}

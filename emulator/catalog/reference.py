"""The API reference, `docs/api.md`."""

from __future__ import annotations

import enum
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ascemu import asc
from ascemu.catalog.entries import cpp_names, public_names
from ascemu.catalog.notation import Parameter, parameters_text, type_text
from ascemu.isa.dtypes import DType
from ascemu.lang.api import Task, declaration
from ascemu.lang.cpp_names import field_names
from ascemu.lang.signatures import forms

_WIDTH = 120
_INTRODUCTION = """\
# API reference

Every call and class of the kernel language, by its Python name. The names of `asc.adv` are also in `asc`, unless a
basic call has taken them. [The instruction reference](isa.md) lists the element types that each chip takes, and
[porting](porting.md#to-and-from-c) has the rules for C++'s names. Where a structure is wanted, a tuple of its fields
will do, as braces do in C++. `python -m ascemu.catalog` writes this page from the calls' signatures and docstrings.
"""
_VECTOR_FORMS = """\
The vector unit works in repeats of 256 bytes, each of eight 32-byte blocks. Most of its calls have two forms.

| Form | Works on | Leaves the mask register |
|---|---|---|
| `count` | The first `count` elements of contiguous operands. | All ones, in normal mode. |
| `mask`, `repeat_times`, strides | In each repeat, the first `mask` lanes, or those whose bits are set in `[low, high]`. Other lanes keep their contents. In counter mode `mask` is a count of elements. | Set to `mask`, in the mode that it had. |

With `is_set_mask=False` a mask form uses the register as it stands. In a count form on two tensors that flag is a no-op;
with a scalar, before the 950, it makes the call run one repeat under the mask as it stands.

Operands start on 32 bytes. Within a repeat, a source coincides with dst exactly or not at all, and no repeat reads what
an earlier one wrote. On the 950, `div`, `exp`, `ln`, `sqrt`, `rsqrt` and `reciprocal` take subnormal numbers as 0."""  # noqa: E501
_NO_OPS = """\
These are accepted, and change nothing here because they change no result on the chip. A call's entry names any that are
no-ops only in some of its forms or on some chips.

| Call | Parameters |
|---|---|"""


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _type(annotation: Any) -> str:
    """Without the tuples that stand for structures, and NumPy's scalars, which stand for numbers."""
    text = type_text(annotation, lambda kind: kind.__name__)
    return text.replace(" | tuple[Any, ...]", "").replace("float | generic", "float")


def _value(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, DType):
        return value.name
    return repr(value) if isinstance(value, int | float | str | tuple | None) else "..."


def _describe(parameter: Parameter) -> str:
    typed = f"{parameter.name}: {_type(parameter.annotation)}".removesuffix(": Any")
    text = typed if parameter.default is Parameter.empty else f"{typed} = {_value(parameter.default)}"
    return text.replace(" ", "\N{NO-BREAK SPACE}")  # so that lines break only between parameters


def _signatures(name: str, thing: Any) -> Iterator[str]:
    for form in forms(thing):
        form = form.replace(parameters=[each for each in form.parameters.values() if each.name != "self"])
        returns = not isinstance(thing, type) and form.return_annotation not in (None, Parameter.empty)
        result = f" -> {_type(form.return_annotation)}" if returns else ""
        yield _paragraph(f"{name}({parameters_text(form, _describe)}){result}", "    ").replace("\xa0", " ")


def _methods(kind: type) -> Iterator[tuple[str, Any]]:
    """Its declared methods, but for those that a base class's entry lists."""
    listed = [base for base in kind.__mro__[1:] if declaration(base)]
    for name in dir(kind):
        method = getattr(kind, name, None) if name.islower() and not name.startswith("_") else None
        method = getattr(method, "__func__", method)
        if declaration(method) and all(getattr(base, name, None) is not method for base in listed):
            yield name, method


def _entry(heading: str, paths: Sequence[str], thing: Any) -> Iterator[str]:
    name = paths[0].rpartition(".")[2]
    yield f"{heading} {paths[0]}"
    if isinstance(thing, type) and issubclass(thing, asc.Struct) and thing is not asc.Struct:
        yield _paragraph(f"A `Struct` of {_code(field_names(thing))}.")
    else:
        yield "\n".join(["```py", *dict.fromkeys(_signatures(name, thing)), "```"])
    notes = [f"Also {_code(paths[1:])}."] if paths[1:] else []
    if cpp_names(thing) and cpp_names(thing) != (name,):
        notes.append(f"C++: {_code(cpp_names(thing))}.")
    bases = [base.__name__ for base in getattr(thing, "__bases__", ()) if declaration(base) and base is not asc.Struct]
    if bases:
        notes.append(f"It extends {_code(bases)}.")
    yield from filter(None, (inspect.getdoc(thing), _paragraph(" ".join(notes))))
    if isinstance(thing, type):
        for method_name, method in _methods(thing):
            yield from _entry("####", [f"{name}.{method_name}"], method)


def _no_ops(path: str, thing: Any) -> Iterator[str]:
    declared = declaration(thing)
    if declared and declared.no_ops:
        yield f"| `{path}` | {_code(declared.no_ops)} |"
    if isinstance(thing, type):
        for name, method in _methods(thing):
            yield from _no_ops(f"{path}.{name}", method)


def _named_things() -> list[tuple[list[str], Any]]:
    """Each function or class with all its names, its own first, and each constant with its one."""
    groups: dict[Any, tuple[list[str], Any]] = {}
    for path, thing in public_names().items():
        key = thing if inspect.isfunction(thing) or isinstance(thing, type) else path
        groups.setdefault(key, ([], thing))[0].append(path)
    for paths, thing in groups.values():
        paths.sort(key=lambda path: path.rpartition(".")[2] != getattr(thing, "__name__", None))
    return sorted(groups.values(), key=lambda group: group[0][0].casefold())


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def page() -> str:
    sections: dict[str, list[str]] = {task.value: [] for task in Task}
    sections[Task.ARITHMETIC.value].append(_VECTOR_FORMS)
    enumerations, others, no_ops = ["| Enumeration | Members |", "|---|---|"], [], [_NO_OPS]
    for paths, thing in _named_things():
        declared = declaration(thing)
        if isinstance(thing, enum.EnumType):
            enumerations.append(f"| {_code(paths)} | {_code(thing.__members__)} |")
        elif declared and declared.task:
            sections[declared.task.value] += _entry("###", paths, thing)
            no_ops += _no_ops(paths[0], thing)
        else:
            others += paths
    sections["Enumerations"] = ["\n".join(enumerations)]
    sections["Types and constants"] = [_paragraph(f"{_code(others)}.")]
    sections["Parameters that are no-ops"] = ["\n".join(no_ops)]
    sections = {title: blocks for title, blocks in sections.items() if blocks}
    contents = "\n".join(f"- [{title}](#{_anchor(title)})" for title in sections)
    body = (block for title, blocks in sections.items() for block in (f"## {title}", *blocks))
    return "\n\n".join([_INTRODUCTION.strip(), contents, *body]) + "\n"

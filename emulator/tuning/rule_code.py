"""A rule as Python and as a C++11 header. Names are checked, values become literals, and notes stay comments."""

from __future__ import annotations

import enum
import keyword
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from ascemu.errors import InputError
from ascemu.tuning.results import for_json, value_text
from ascemu.tuning.tree import Axes, Tree

_JINJA = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or ""),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_CPP_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
    true try typedef typeid typename union unsigned using virtual void volatile wchar_t while xor xor_eq NULL std main
"""


@dataclass(frozen=True)
class Outline:
    tree: Tree
    choices: Sequence[dict[str, Any]]  # the tree's leaves index these
    ranges: Sequence[tuple[int, int]]
    notes: Sequence[str]


def product(axes: Axes) -> str:
    return " * ".join(f"d{axis}" for axis in axes)


def check_cpp_name(name: Any, what: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) or name in _CPP_KEYWORDS.split():
        raise InputError(f"{what} {name!r} is no C++ identifier; use letters, digits and _, and no keyword")


def check_python_name(name: Any) -> None:
    if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
        raise InputError(f"the function's name {name!r} is no Python identifier")


def as_python(outline: Outline, name: str) -> str:
    check_python_name(name)
    return _render("rule.py.tmpl", outline, name=name, results=[repr(for_json(choice)) for choice in outline.choices])


def as_cpp(outline: Outline, name: str) -> str:
    """A field that a choice does not set is zero, false or empty."""
    check_cpp_name(name, "the function's name")
    choices = outline.choices
    fields = {}
    for field in dict.fromkeys(field for choice in choices for field in choice):
        check_cpp_name(field, "the parameter")
        fields[field] = _cpp_type(field, [choice[field] for choice in choices if choice.get(field) is not None])
    results = [", ".join(_literal(choice.get(field), kind) for field, kind in fields.items()) for choice in choices]
    return _render("rule.h.tmpl", outline, name=name, fields=fields, results=results)


def _render(template: str, outline: Outline, **values: Any) -> str:
    sizes = [f"d{axis}" for axis in range(len(outline.ranges))]
    shared = {"tree": outline.tree, "ranges": outline.ranges, "sizes": sizes, "notes": _comment(outline.notes)}
    return _JINJA.get_template(template).render(product=product, **shared, **values)


def _comment(notes: Iterable[str]) -> list[str]:
    """Lines with nothing that could end a comment or continue it: no line break, backslash or trigraph."""
    plain = (re.sub(r"[^\w .,;:=%()+-]", "_", note, flags=re.ASCII).replace("coding", "Coding") for note in notes)
    return [line for note in plain for line in textwrap.wrap(note, 110)]


def _cpp_type(field: str, values: Sequence[Any]) -> str:
    if all(isinstance(value, bool) for value in values):
        return "bool"
    if all(isinstance(value, int) and abs(value) < 1 << 63 for value in values):
        return "std::int64_t"
    if all(isinstance(value, int | float) and math.isfinite(value) and abs(value) < 1 << 53 for value in values):
        return "double"
    if all(isinstance(value, str | enum.Enum) for value in values):
        return "const char*"
    raise InputError(f"a header cannot hold {field}={values[0]!r}: its values must be all numbers, or all text")


def _literal(value: Any, kind: str) -> str:
    if kind == "bool":
        return "true" if value else "false"
    if kind == "const char*":
        data = ("" if value is None else value_text(value)).encode(errors="replace")
        return '"' + re.sub(rb"[^\w .,:=+-]", lambda found: b"\\%03o" % found[0][0], data).decode() + '"'
    return repr(float(value or 0)) if kind == "double" else str(int(value or 0))

"""Python's types, values and names as C++ writes them."""

from __future__ import annotations

import dataclasses
import enum
import functools
import re
import typing
from collections.abc import Sequence
from typing import Annotated, Any

from ascemu.cpp.interface import alternatives, cpp_name, interface, is_structure, members
from ascemu.isa.dtypes import DType
from ascemu.lang.api import Api, declaration
from ascemu.lang.tensor import GlobalAddress

_FLOATS = {"float16": "half", "bfloat16": "bfloat16_t", "float32": "float", "float64": "double"}
_PLAIN = {bool: "bool", int: "int64_t", float: "float", GlobalAddress: "uint8_t*"}
_LONGEST_LIST = 16  # for a field whose default does not tell its length


def element_type(dtype: DType) -> str:
    return _FLOATS.get(dtype.name, f"{dtype.name}_t")


def type_of(annotation: Any, default: Any = None) -> str:
    """The C++ type of a field or a result. Of a union, the first member counts.

    A list is as long as its `default`, which may instead be C++ for the length.
    """
    first = alternatives(annotation)[0]
    origin, arguments = typing.get_origin(first), typing.get_args(first)
    if origin is Annotated:
        return element_type(arguments[1])
    if origin in (Sequence, tuple, list):
        length = default if isinstance(default, str) else len(default or ()) or _LONGEST_LIST
        return f"::ascemu::List<{type_of(arguments[0])}, {length}>"
    if isinstance(first, enum.EnumType) or is_structure(first):
        return cpp_name(first)
    return _PLAIN[first]


def literal(value: Any) -> str:
    """A constant expression for a default. Text is taken to be C++ already."""
    if value is None or value is dataclasses.MISSING or type(value) is object:
        return "{}"
    if isinstance(value, str):
        return value
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}({value.value})"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Sequence):
        return f"{{{', '.join(map(literal, value))}}}"
    cls: Any = type(value)
    if is_structure(cls) and (declaration(cls) or Api()).template:
        return "{}"
    if is_structure(cls):
        fields = (f"made.{each.spellings[0]} = {literal(getattr(value, each.name))};" for each in members(cls))
        return f"[] {{ {cpp_name(cls)} made{{}}; {' '.join(fields)} return made; }}()"
    return repr(value)


@functools.cache
def _cpp_words() -> dict[str, str]:
    """Python's names that no one would take for English, each with its C++ name."""
    words = {"enque": "EnQue", "deque": "DeQue"}
    for structure in interface().structures.values():
        words |= {each.name: each.spellings[0] for each in members(structure) if "_" in each.name}
    for overloads in interface().calls.values():
        words |= {each.function.__name__: each.api.cpp or "" for each in overloads if "_" in each.function.__name__}
    return {python: cpp for python, cpp in words.items() if python != cpp}


_FLAG_CALL = re.compile(
    r"\b(set_flag|wait_flag|pipe_barrier)\((?:asc\.)?(?:HardEvent\.|PipeID\.)?([A-Z][A-Z0-9_]+)(?:, ([^()]*))?\)"
)
_ARRAY_NAME = r"(?<!\d of )"  # "bytes 0..64 of x" ends with the user's own name


def in_cpp_words(message: str) -> str:
    """A message of the language, with C++'s names for the calls, fields and enumerators that it mentions."""

    def flag_call(found: re.Match[str]) -> str:
        scope = "" if found[2].startswith("PIPE_") else "HardEvent::"
        return f"{found[1]}<{scope}{found[2]}>({found[3] or ''})"

    message = _FLAG_CALL.sub(flag_call, message).replace("PipeID.", "")
    message = re.sub(rf"\b({'|'.join(interface().enums)})\.(?=[A-Z])", r"\1::", message)
    message = re.sub(r"\bset kernel_type to (\w+) or (\w+)", r"declare KERNEL_TYPE_\1 or KERNEL_TYPE_\2", message)
    return re.sub(rf"{_ARRAY_NAME}\b[a-z]\w+", lambda found: _cpp_words().get(found[0], found[0]), message)

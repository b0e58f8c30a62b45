"""C++'s names for the language's keywords, fields and methods.

A keyword or a field is known by its Python name, by that name in camelCase, by the names listed here and by those that
its own `@api(keywords=)` lists. Nothing else is accepted.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import keyword
import operator
from collections.abc import Mapping
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.lang.signatures import Function, parameter_names

__ascemu_forwarding__ = True  # a wrong argument that these wrappers pass on is the kernel's fault

# The editions of the vendor's reference call an operand dst, dstLocal, dstTensor or dstGlobal.
_OPERANDS = (
    *("dst", "dst0", "dst1", "src", "src0", "src1", "dst_offset", "src_offset", "src0_offset", "offset", "sel_mask"),
    *("fm", "filter", "bias", "gamma", "beta", "sum", "max", "concat", "index", "tmp", "vdeq"),
    *("dst_value", "dst_index"),
)
_OPERAND_SUFFIXES = ("Local", "Tensor", "Global")

# The vendor's other names for parameters that many calls have.
_OTHER_NAMES = {
    "count": ("calCount", "dataSize"),
    "scalar": ("scalarValue",),
    "src1_scalar": ("scalarValue", "src1"),
    "value_in": ("fVal", "bVal"),
    "repeat": ("repeatTime", "repeatTimes"),
    "repeat_time": ("repeatTimes", "repeat"),
    "repeat_times": ("repeatTime", "repeat"),
    "repeat_params": ("intriParams",),
    "temp_buffer": ("sharedTmpBuffer",),
    "tmp": ("sharedTmpBuffer",),
    "shared_tmp_buffer": ("workLocal",),
    "src_stride": ("srcGap",),
    "dst_stride": ("dstGap",),
    "dst_list": ("dstLocalList",),
    "src_list": ("srcLocalList",),
    "event": ("evt",),
    "position": ("pos",),
    "event_id": ("eventID",),
    "is_aiv_only": ("isAIVOnly",),
    "dtype": ("T",),
}
# Where the current edition's name is not the camelCase of pyasc's.
_CURRENT_NAMES = {"scalar": "scalarValue", "repeat": "repeatTime", "repeat_times": "repeatTime"}


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    joined = first + "".join(word.capitalize() for word in others)
    return name if keyword.iskeyword(joined) else joined


def cpp_keyword(parameter: str) -> str:
    """What a call's parameter is called in C++ today."""
    return _CURRENT_NAMES.get(parameter) or camel_case(parameter)


def field_names(structure: type) -> dict[str, str]:
    """The C++ name of each field of a dataclass or a `Struct`, by its Python name. Other classes have none."""
    if dataclasses.is_dataclass(structure):
        return {each.name: camel_case(each.name) for each in dataclasses.fields(structure) if each.name[0] != "_"}
    return {name: each.name or camel_case(name) for name, each in getattr(structure, "struct_fields", {}).items()}


@functools.cache
def keywords_of(function: Function) -> Mapping[str, str]:
    """Every spelling that a function or a constructor accepts, with the parameter that it stands for."""
    fields = field_names(function) if isinstance(function, type) else {}
    names = {name: camel_case(name) for name in parameter_names(function)} | fields
    spellings = {names[name] + suffix: name for name in names if name in _OPERANDS for suffix in _OPERAND_SUFFIXES}
    spellings |= {other: name for name in names for other in _OTHER_NAMES.get(name, ())}
    spellings |= {cpp: name for name, cpp in names.items()}
    declared = getattr(function, "__api__", None)
    return {**spellings, **(declared.keywords if declared else {}), **{name: name for name in names}}


def respelled(function: Function, named: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments under Python's names. An unknown one is left for the call to refuse."""
    keywords = keywords_of(function)
    result = {keywords.get(key, key): value for key, value in named.items()}
    if len(result) < len(named):
        raise Fault("dtype", f"{function.__name__}: two of the keywords {', '.join(named)} mean the same parameter")
    return result


def taking_cpp_keywords(function: Function) -> Function:
    """A wrapper costs a frame, so a method whose parameters C++ names alike, its type aside, gets none."""
    if all(key in (name, "T") for key, name in keywords_of(function).items()):
        return function

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        return function(*args, **respelled(function, named)) if named else function(*args)

    return call


def method_names(kind: type) -> dict[str, str]:
    """The Python name of each declared method of a class, inherited ones too, by its names in C++."""
    found: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items():
            function = getattr(member, "__func__", member)
            declared = getattr(function, "__api__", None) if inspect.isfunction(function) else None
            if declared and declared.cpp and name.islower():
                found |= dict.fromkeys((declared.cpp, *declared.cpp_aliases), name)
    return found


def add_cpp_members(kind: type) -> None:
    """Give a class the C++ names of its methods and fields. Unlike `__getattr__`, that costs the others nothing."""
    for cpp, name in method_names(kind).items():
        if cpp != name:
            member = inspect.getattr_static(kind, name)
            setattr(kind, cpp, taking_cpp_keywords(member) if inspect.isfunction(member) else member)
    fields = field_names(kind)
    spellings = keywords_of(kind) if fields else {}
    for cpp, name in spellings.items():
        if cpp != name and name in fields:
            setattr(kind, cpp, property(operator.attrgetter(name), functools.partial(_set_field, name)))


def _set_field(name: str, structure: Any, value: Any) -> None:
    setattr(structure, name, value)

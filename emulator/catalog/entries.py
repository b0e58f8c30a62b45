"""Every public name of the language, and the calls that go by each name in C++."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ascemu import asc
from ascemu.asc.lib import host
from ascemu.errors import InputError, unknown
from ascemu.lang.api import Task, declaration
from ascemu.lang.signatures import Function

_HIGH_LEVEL_TASKS = (Task.MATHS, Task.NORMS, Task.LIBRARY, Task.MATMUL)


def cpp_names(thing: Any) -> tuple[str, ...]:
    """The current name first. Empty for what C++ does not have."""
    declared = declaration(thing)
    return (declared.cpp, *declared.cpp_aliases) if declared and declared.cpp else ()


def is_high_level(function: Function) -> bool:
    declared = declaration(function)
    return declared is not None and declared.task in _HIGH_LEVEL_TASKS


def _exported(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


@functools.cache
def public_names() -> Mapping[str, Any]:
    """Each name as the manual writes it, such as `asc.add` or `asc.adv.softmax`, without its re-exports."""
    library = _exported(asc.adv)
    found = {}
    for name, thing in _exported(asc).items():
        declared = declaration(thing)
        is_basic = declared is not None and declared.task not in _HIGH_LEVEL_TASKS
        if not inspect.ismodule(thing) and (is_basic or library.get(name) is not thing):
            found[f"asc.{name}"] = thing
    found |= {f"asc.adv.{name}": thing for name, thing in library.items() if found.get(f"asc.{name}") is not thing}
    for name, thing in _exported(host).items():
        if getattr(asc, name, None) is not thing:
            found[f"asc.lib.host.{name}"] = thing
    return found


@functools.cache
def calls_by_cpp_name() -> Mapping[str, tuple[Function, ...]]:
    """C++ has one namespace, so a name may stand for several calls. Basic ones come first, and then current names."""
    functions = dict.fromkeys(thing for thing in public_names().values() if inspect.isfunction(thing))
    found: dict[str, list[Function]] = {}
    for function in functions:
        for name in cpp_names(function):
            found.setdefault(name, []).append(function)
    return {
        name: tuple(sorted(calls, key=lambda call: (is_high_level(call), cpp_names(call).index(name))))
        for name, calls in found.items()
    }


def calls_named(name: str) -> tuple[Function, ...]:
    """The calls of this name in C++ or in Python, the basic ones first."""
    in_python = (getattr(space, name) for space in (asc, asc.adv) if name in vars(space))
    calls = calls_by_cpp_name().get(name) or tuple(dict.fromkeys(filter(inspect.isfunction, in_python)))
    if not calls:
        raise InputError(unknown("API", name, calls_by_cpp_name()))
    return calls

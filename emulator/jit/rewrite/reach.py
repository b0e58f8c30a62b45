"""What a function can reach: the objects that it names, and those that its helpers and classes name in turn."""

from __future__ import annotations

import builtins
import dis
import functools
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, EnumType
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.jit.ownership import LIBRARIES, is_emulator_module
from ascemu.jit.pyasc.constexpr import ConstExpr
from ascemu.jit.pyasc.ranges import loop_range
from ascemu.lang.api import declaration

UNKNOWN: Any = object()

_LEAVES = {int, float, bool, str, NoneType, object, ModuleType, BuiltinFunctionType, DType}
_NAMESPACES = (ModuleType, type)
_LARGEST_TABLE = 256  # a longer container is data, not a table of helpers


class Wrapper:
    """A marked function or method. `original` is the function as written."""

    original: Any


def look_up(function: FunctionType, name: str) -> Any:
    """What a name that is not local to `function` stands for now."""
    if name in function.__code__.co_freevars and function.__closure__:
        try:
            return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        except ValueError:  # not assigned yet
            return UNKNOWN
    return function.__globals__.get(name, vars(builtins).get(name, UNKNOWN))


def attribute(owner: Any, name: str) -> Any:
    """A member of a module or a class. Other objects are left alone, since reading theirs could run anything."""
    if not isinstance(owner, _NAMESPACES):
        return UNKNOWN
    try:
        return getattr(owner, name, UNKNOWN)
    except Fault:  # a name that is not modelled; the line that uses it will say so
        return UNKNOWN


@functools.cache
def _may_hold_kernels(module: str | None) -> bool:
    return str(module).partition(".")[0] not in LIBRARIES and not is_emulator_module(str(module))


@functools.lru_cache(maxsize=4096)
def _paths(code: CodeType) -> frozenset[tuple[str, ...]]:
    """The dotted names that `code` loads. One that begins with an import has the module's name after an empty one."""
    paths: list[list[str]] = []
    bound: dict[str, list[str]] = {}  # local names for modules: `from ascemu import asc` within the function
    path: list[str] | None = None
    module = ""
    for step in nested_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and path is not None:
            path.append(step.argval)
        elif step.opname in ("STORE_FAST", "STORE_DEREF") and path is not None:
            bound[step.argval], path = path, None
        elif step.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            module = step.argval if step.opname == "IMPORT_NAME" else module
            paths.append(path := ["", module] + [step.argval] * (step.opname == "IMPORT_FROM"))
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF") or (
            step.opname.startswith("LOAD_FAST") and step.argval in bound
        ):
            paths.append(path := list(bound.get(step.argval, [step.argval])))
        elif step.opname != "EXTENDED_ARG":
            path = None
    return frozenset(map(tuple, paths))


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> frozenset[str]:
    """The attributes that `code` may read, directly or through `getattr`."""
    nested = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union((each for each in code.co_consts if type(each) is str), *nested)


def nested_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_instructions(constant)


def _named_by(function: FunctionType) -> Iterator[Any]:
    for first, *rest in _paths(function.__code__):
        thing = look_up(function, first) if first else sys.modules.get(rest.pop(0), UNKNOWN)
        yield thing
        for name in rest:
            yield (thing := attribute(thing, name))
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()


def _parts(thing: Any, members: dict[str, list[Any]]) -> Iterable[Any]:
    """What `thing` leads to. The members of a class or an object go into `members`, to wait until code names them."""
    if type(thing) is FunctionType:
        return _named_by(thing) if _may_hold_kernels(thing.__module__) else []
    if isinstance(thing, Wrapper):
        return [thing.original]
    if isinstance(thing, ConstExpr):
        return [thing.value]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, (staticmethod, classmethod)):
        return [thing.__func__]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, (tuple, list, dict)) and len(thing) <= _LARGEST_TABLE:
        return list(thing.values() if isinstance(thing, dict) else thing)
    if not _may_hold_kernels(str(getattr(thing if isinstance(thing, type) else type(thing), "__module__", ""))):
        return []
    for name, member in getattr(thing, "__dict__", {}).items():
        members[name].append(member)
    return thing.__bases__ if isinstance(thing, type) else [type(thing)]


def reachable(*roots: Any) -> Iterator[Any]:
    """Everything that `roots` lead to, without looking inside the emulator or well-known libraries."""
    seen: dict[int, Any] = {}
    members: dict[str, list[Any]] = defaultdict(list)
    named: set[str] = set()
    waiting = list(roots)
    while waiting:
        thing = waiting.pop()
        if id(thing) not in seen:
            seen[id(thing)] = thing
            yield thing
            if type(thing) not in _LEAVES:
                waiting.extend(_parts(thing, members))
            if type(thing) is FunctionType:
                named |= _names(thing.__code__)
        if not waiting:
            for name in [each for each in members if each in named or each.startswith("__")]:
                waiting.extend(members.pop(name))


def gives_run_time_values(callee: Any) -> bool:
    """Whether a call makes a run-time value even from compile-time arguments."""
    if callee is range or callee is loop_range or isinstance(callee, DType):
        return True
    return any(isinstance(thing, Wrapper) or _runs_on_the_chip(thing) for thing in reachable(callee))


def _runs_on_the_chip(thing: Any) -> bool:
    declared = declaration(thing) or declaration(type(thing))
    return declared is not None and not declared.pure and not isinstance(thing, Enum | EnumType)

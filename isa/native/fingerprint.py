"""A key that changes whenever anything that a compiled function uses does.

numba's own cache looks at one file only, so it would miss an edit to a helper or a constant in another.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from ascemu.isa.native.objects import host_target


def fingerprint(body: Any) -> str:
    parts = (numba.__version__, sys.version, host_target(), _describe(body, [], {}))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _is_library(module: str) -> bool:
    """Whether the versions in the key already stand for it."""
    package = module.partition(".")[0]
    return package in ("numba", "numpy", "llvmlite") or package in sys.stdlib_module_names


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe_function(body: FunctionType, seen: dict[FunctionType, int]) -> Any:
    if body in seen:
        return seen[body]
    seen[body] = len(seen)
    names = sorted(set(_names(body.__code__)))
    used = [body.__globals__[name] for name in names if name in body.__globals__]
    used += [cell.cell_contents for cell in body.__closure__ or ()]
    return _describe([body.__code__, body.__defaults__, *used], names, seen)


def _describe(value: Any, names: list[str], seen: dict[FunctionType, int]) -> Any:
    """`names` are those that the enclosing function mentions, and so may take from a module."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _describe(value.co_consts, names, seen)
    if isinstance(value, ModuleType):
        members = {} if _is_library(value.__name__) else vars(value)
        used = [members[name] for name in names if name in members and not isinstance(members[name], ModuleType)]
        return value.__name__, _describe(used, names, seen)
    if isinstance(value, tuple | list):
        return [_describe(each, names, seen) for each in value]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return _describe(list(value.items()), names, seen)
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, EnumMeta):
        return repr(value.__members__)
    body = getattr(value, "__wrapped__", value)  # numba's dispatchers and intrinsics
    if not isinstance(body, FunctionType):
        return repr(value)
    if _is_library(body.__module__):
        return body.__qualname__
    return _describe_function(body, seen), _describe(getattr(value, "targetoptions", None), names, seen)

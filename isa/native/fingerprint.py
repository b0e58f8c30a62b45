"""A key that changes whenever anything that a compiled function uses does.

numba's own cache looks at one file only, so it would miss an edit to a helper or a constant in another.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import EnumMeta
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from ascemu.isa.native.objects import host_target


def fingerprint(body: Any) -> str:
    digest = hashlib.sha256(repr((numba.__version__, sys.version, host_target())).encode())
    digest.update(_digest(body))
    return digest.hexdigest()[:32]


@cache
def _digest(body: FunctionType) -> bytes:
    """Compiled functions do not recurse, so neither does this for ever."""
    names = sorted(set(_names(body.__code__)))
    used = [body.__globals__[name] for name in names if name in body.__globals__]
    used += [cell.cell_contents for cell in body.__closure__ or ()]
    parts = [_describe(each, names) for each in (body.__code__, body.__defaults__, *used)]
    return hashlib.sha256(repr(parts).encode()).digest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: Any, names: list[str]) -> Any:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_describe(each, names) for each in value.co_consts]
    if isinstance(value, ModuleType):
        members = vars(value) if value.__name__.startswith("ascemu") else {}
        used = [members[name] for name in names if name in members and not isinstance(members[name], ModuleType)]
        return value.__name__, [_describe(each, names) for each in used]
    if isinstance(value, tuple | list):
        return [_describe(each, names) for each in value]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return _describe(list(value.items()), names)
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, EnumMeta):
        return repr(list(value))
    body = getattr(value, "__wrapped__", value)  # numba's dispatchers and intrinsics
    if isinstance(body, FunctionType):
        foreign = body.__module__.partition(".")[0] in ("numba", "numpy", "llvmlite")
        return body.__qualname__ if foreign else (_digest(body), repr(getattr(value, "targetoptions", "")))
    return repr(value)

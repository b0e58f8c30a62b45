"""A digest of everything that a result depends on, which is the same in every process."""

from __future__ import annotations

import contextlib
import enum
import hashlib
import importlib.util
import linecache
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

import ascemu
from ascemu import isa, kernels
from ascemu.chips import Chip
from ascemu.jit.rewrite.marked import Marked
from ascemu.jit.rewrite.reach import nested_instructions

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype)
_RANDOM_DATA = ("numpy.random", "random", "torch")
_INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib", "purelib", "platlib")})


@cache
def emulator_digest() -> str:
    """A version number would miss an edit to a checkout."""
    digest = hashlib.sha256()
    for package in (ascemu, isa, kernels):
        folder = Path(package.__file__ or "").parent
        for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.py")):
            if package is not ascemu or not name.startswith(("isa/", "kernels/")):  # a wheel has them inside
                digest.update(name.encode() + (folder / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or "-packages" + os.sep in file


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Of a module's globals: whether it is the user's own, or an installed one that holds kernels."""
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    if name.partition(".")[0] == "ascemu" or name.partition(".")[0] in sys.stdlib_module_names:
        return False
    uses_kernels = any(isinstance(each, ModuleType) and each.__name__ == "ascemu.asc" for each in namespace.values())
    return not file or not _is_installed(file) or uses_kernels


class Fingerprint:
    """Follows a value through the user's functions, classes and modules, and the globals that they name.

    It notes the `modules` and the `sources` that it meets, which a worker on another machine will need.
    `files` are those that the value has just been loaded from. They make their arrays anew each time, perhaps at
    random, so their text counts instead of the arrays' contents.
    """

    def __init__(self, value: Any, *, files: Sequence[str] = ()) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.sources: dict[str, list[str]] = {}
        self._array_values = not files
        digest, pending = hashlib.sha256(), [value, *map(self._source, files)]
        seen: dict[int, tuple[int, Any]] = {}  # holding each object keeps its id from being used again
        while pending:
            each = pending.pop()
            if isinstance(each, _PLAIN):
                digest.update(repr(each).encode(errors="replace") + b"\0")
            elif id(each) in seen:
                digest.update(b"@%d" % seen[id(each)][0])
            else:
                if not isinstance(each, tuple | frozenset):  # whether equal ones are one object is up to the compiler
                    seen[id(each)] = len(seen), each
                parts = list(self._parts(each))
                pending += [*parts, len(parts), type(each).__qualname__]
        self.digest = digest.hexdigest()[:32]

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, tuple | list):
            yield from value
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(value, key=repr)
        elif isinstance(value, np.ndarray):
            yield value.shape, value.dtype
            if self._array_values:
                yield value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()
        elif type(value).__module__.startswith(_RANDOM_DATA) and not self._array_values:
            yield str(getattr(value, "shape", "")), str(getattr(value, "dtype", ""))
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names, value.co_varnames, value.co_consts
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, ModuleType):
            yield value.__name__
            if self._note(vars(value)):
                yield {name: each for name, each in vars(value).items() if not name.startswith("__")}
        elif isinstance(value, type):
            yield value.__qualname__
            if (module := sys.modules.get(value.__module__)) is None or self._note(vars(module)):
                yield value.__bases__, {name: each for name, each in vars(value).items() if name != "__slotnames__"}
        elif isinstance(value, enum.Enum):
            yield type(value), value.name, value.value
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, Chip):
            yield value.name, value.fingerprint
        elif isinstance(value, Marked):  # the rest of its state changes as it runs
            yield value.original, getattr(value, "options", None)
        elif isinstance(wrapped := getattr(value, "__wrapped__", None), FunctionType):  # such as a cached function
            yield wrapped
        else:
            yield type(value)
            with contextlib.suppress(Exception):  # what cannot be pickled, such as a lock, counts by its type alone
                reduced = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
                yield reduced if isinstance(reduced, str) else (*reduced[:3], *(list(it or ()) for it in reduced[3:5]))

    def _function(self, function: FunctionType) -> Iterator[Any]:
        yield function.__qualname__
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # not yet assigned
                yield cell.cell_contents
        if not self._note(function.__globals__):
            return
        code = function.__code__
        yield code, function.__defaults__, function.__kwdefaults__, vars(function), self._source(code.co_filename)
        for instruction in nested_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and instruction.argval in function.__globals__:
                yield function.__globals__[instruction.argval]
            elif instruction.opname == "IMPORT_NAME":
                with contextlib.suppress(ImportError, ValueError):
                    spec = importlib.util.find_spec(instruction.argval)
                    if spec and spec.origin and spec.origin.endswith(".py") and not _is_installed(spec.origin):
                        yield self._source(spec.origin)

    def _note(self, namespace: Mapping[str, Any]) -> bool:
        if not is_users(namespace):
            return False
        if (module := sys.modules.get(str(namespace.get("__name__")))) is not None:
            self.modules[module.__name__] = module
        return True

    def _source(self, file: str) -> tuple[str, list[str]]:
        """The name of a notebook's cell changes with each session, so only a real file's counts."""
        if file not in self.sources:
            linecache.checkcache(file)
            self.sources[file] = list(linecache.getlines(file))
        return file if os.path.isfile(file) else "", self.sources[file]

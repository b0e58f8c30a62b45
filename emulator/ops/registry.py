"""Finding operators: in the library, among those registered, or in a user's file."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import sys
import traceback
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

from ascemu import kernels
from ascemu.errors import InputError, KernelError, unknown
from ascemu.files import FilePath, read_source
from ascemu.ops.operator import Operator

_registered: dict[str, Operator] = {}
listeners: list[Callable[[Operator], object]] = []  # told of each registration


def register(operator: Operator) -> Operator:
    """Make an operator known by its name, in place of any earlier one, and return it."""
    if not isinstance(operator, Operator):
        raise InputError(f"register takes an ops.Operator, not {type(operator).__name__}")
    # The library's operators are found by importing them, which may happen after a user has taken the name.
    if not sys._getframe(1).f_globals.get("__name__", "").startswith(f"{kernels.__name__}."):
        _registered[operator.name] = operator
        for listener in listeners:
            listener(operator)
    return operator


def names() -> list[str]:
    """The library's operators, then those that users registered."""
    return list(dict.fromkeys([*kernels.__all__, *_registered]))


def find(target: FilePath) -> Operator:
    """The operator called NAME, or the one in `FILE.py`, or `FILE.py:NAME` if the file registers several."""
    target = os.fspath(target)
    path, _, name = target.rpartition(":") if ".py:" in target else (target, "", "")
    if path.endswith(".py"):
        return choose(load(path), name, path)
    alike = [name for name in names() if name.replace("_", "").lower() == re.sub("[_-]", "", target).lower()]
    if target not in alike and len(alike) != 1:
        raise InputError(unknown("operator", target, names()))
    name = target if target in alike else alike[0]  # ChunkCat and chunk-cat are chunk_cat
    return _registered[name] if name in _registered else getattr(kernels, name)


def choose(operators: dict[str, Operator], name: str, path: str) -> Operator:
    """The operator that `name` picks among a file's; an empty name picks the only one."""
    if not operators:
        raise InputError(f"{path} registers no operator; pass yours to ascemu.ops.register")
    if not name and len(operators) > 1:
        raise InputError(f"{path} registers {', '.join(operators)}; choose one, as in {path}:{next(iter(operators))}")
    if name and name not in operators:
        raise InputError(f"{path}: {unknown('operator', name, operators)}")
    return operators[name or next(iter(operators))]


@contextlib.contextmanager
def watching() -> Iterator[dict[str, Operator]]:
    """Collect the operators that users register inside."""
    found: dict[str, Operator] = {}

    def note(operator: Operator) -> None:
        found[operator.name] = operator

    listeners.append(note)
    try:
        yield found
    finally:
        listeners.remove(note)


def load(path: FilePath) -> dict[str, Operator]:
    """Run a Python file as a module, afresh, and return the operators that it registers."""
    return load_module(path)[1]


def load_module(path: FilePath) -> tuple[ModuleType, dict[str, Operator]]:
    """As `load`, and returns the module too. While it runs, `import asc` gives ours."""
    from ascemu.compat import pyasc

    file = Path(path).resolve()
    text = read_source(path)
    # With no time stamp the entry is never reloaded, so kernels are read as they ran.
    linecache.cache[str(file)] = (len(text), None, [f"{line}\n" for line in text.split("\n")], str(file))
    # A name of its own, so that a file called add.py or json.py takes no other module's place.
    name = f"_ascemu_operator_{zlib.crc32(os.fsencode(file)):08x}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        with watching() as found, pyasc():
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    except (InputError, KernelError):
        raise
    except Exception as error:
        raise InputError(f"cannot load {path}: {_describe(error, str(file))}") from error
    return module, found


def _describe(error: BaseException, file: str) -> str:
    """An exception in one line, with the last line of `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}"

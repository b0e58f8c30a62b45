"""Finding operators: in the library, among those registered, or in a user's file."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from types import ModuleType

from ascemu.errors import InputError, KernelError, unknown
from ascemu.files import FilePath
from ascemu.ops.operator import Operator

_LIBRARY, _CPP = "ascemu.kernels", "ascemu.cpp"  # found by name, since they are built on this package
_registered: dict[str, Operator] = {}
listeners: list[Callable[[Operator], object]] = []  # told of each registration


def register(operator: Operator) -> Operator:
    """Make an operator known by its name, in place of any earlier one, and return it."""
    if not isinstance(operator, Operator):
        raise InputError(f"register takes an ops.Operator, not {type(operator).__name__}")
    if not _is_being_imported(operator.name):  # the library's own, which must not displace a user's of that name
        _registered[operator.name] = operator
        for listener in listeners:
            listener(operator)
    return operator


def _is_being_imported(name: str) -> bool:
    """Whether the library's module for this operator has started, and not yet defined it."""
    module = sys.modules.get(f"{_LIBRARY}.{name}")
    return module is not None and not hasattr(module, name)


def names() -> list[str]:
    """The library's operators, then those that users registered."""
    return list(dict.fromkeys([*importlib.import_module(_LIBRARY).__all__, *_registered]))


def find(target: FilePath) -> Operator:
    """The operator called NAME, or the one in `FILE.py`, or in a project's `FOLDER`.

    `FILE.py:NAME` and `FOLDER:NAME` choose among several.
    """
    target = os.fspath(target)
    path, _, name = target.rpartition(":") if ".py:" in target else (target, "", "")
    if path.endswith(".py"):
        return choose(load(path), name, path)
    if project := project_named(target):
        return importlib.import_module(_CPP).load_operator(project[0], name=project[1])
    if target not in names():
        raise InputError(unknown("operator", target, names()))
    return _registered.get(target) or getattr(importlib.import_module(_LIBRARY), target)


def project_named(target: str) -> tuple[str, str | None] | None:
    """The folder and any name in `FOLDER[:NAME]`. An operator's name yields only to a project."""
    if os.path.isdir(os.path.join(target, "op_host")) or (os.path.isdir(target) and target not in names()):
        return target, None
    folder, _, name = target.rpartition(":")
    return (folder, name) if os.path.isdir(folder) else None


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
    from ascemu.scripts.running import run_module

    try:
        with watching() as found:
            module = run_module(path)
    except (InputError, KernelError):
        raise
    except Exception as error:
        raise InputError(f"cannot load {path}: {_describe(error, os.path.realpath(path))}") from error
    return module, found


def _describe(error: BaseException, file: str) -> str:
    """An exception in one line, with the last line of `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}"

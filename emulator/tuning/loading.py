"""From the name of a target to the operator or function that it stands for."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from ascemu import ops
from ascemu.errors import InputError, unknown
from ascemu.files import CPP_SUFFIXES
from ascemu.ops.registry import choose, load_module
from ascemu.tuning.programs import ProgramTarget
from ascemu.tuning.reads import Reads, recording
from ascemu.tuning.targets import USUAL_FUNCTION


@dataclass(frozen=True)
class Loaded:
    """An operator or a function, with the Python `file` that has just made it, if any, and what loading it read."""

    value: Any
    file: str | None = None
    name: str = ""  # in that file, if one was given
    reads: Reads = field(default_factory=dict)


def names_file(target: Any) -> bool:
    return isinstance(target, str | os.PathLike) and (os.fspath(target).endswith(".py") or ".py:" in os.fspath(target))


def find(target: Any) -> Loaded:
    """An operator or a function; or its name: NAME, FILE.py, FILE.py:NAME or FILE.cpp."""
    if names_file(target):
        text = os.fspath(target)
        path, _, name = text.rpartition(":") if ".py:" in text else (text, "", "")
        with recording({}) as reads:
            module, operators = load_module(path)
        return Loaded(_chosen(vars(module), operators, path, name), module.__file__, name, reads)
    if isinstance(target, str | os.PathLike) and os.fspath(target).lower().endswith(CPP_SUFFIXES):
        return Loaded(ProgramTarget.of(os.fspath(target)))
    if isinstance(target, str | os.PathLike):
        return Loaded(ops.find(target))
    return target if isinstance(target, Loaded) else Loaded(target)


def _chosen(namespace: dict[str, Any], operators: dict[str, ops.Operator], path: str, name: str) -> Any:
    functions = {key: value for key, value in namespace.items() if callable(value) and not key.startswith("_")}
    if name in operators or (operators and not name):
        return choose(operators, name, path)
    if (name or USUAL_FUNCTION) in functions:
        return functions[name or USUAL_FUNCTION]
    own = [key for key, value in functions.items() if getattr(value, "__module__", None) == namespace["__name__"]]
    if name:
        raise InputError(f"{path}: {unknown('operator or function', name, [*operators, *own])}")
    raise InputError(
        f"{path} registers no operator and has no function `{USUAL_FUNCTION}`; "
        f"name the function that launches the kernel, as in {path}:NAME"
    )

"""Decides whose fault a Python exception in a kernel is: the kernel's own code's, a call's arguments', or ascemu's."""

from __future__ import annotations

import dataclasses
import dis
import inspect
import itertools
import re
import traceback
import typing
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from ascemu.errors import InputError, InternalError
from ascemu.isa.fault import Fault
from ascemu.jit.ownership import is_emulator_code, is_kernel_code
from ascemu.lang import overloads

_BAD_CALL = re.compile(r"[\w.<>]+\(\) (missing|takes|got) ")
_ACCIDENTS = (TypeError, AttributeError, LookupError, ArithmeticError, ValueError, NameError, AssertionError)
# Modules that set one of these only pass the kernel's own operands or arguments on.
_TRANSPARENT = ("__ascemu_operators__", "__ascemu_forwarding__")
_DEPTH = 3  # to which containers and structures are searched for a wrong value


def translated(error: Exception) -> Exception:
    """What to raise for an exception that has left a kernel. It may be that exception."""
    if isinstance(error, Fault | InputError) or not isinstance(error, _ACCIDENTS):
        return error
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    since_the_kernel = itertools.takewhile(lambda frame: not is_kernel_code(frame.f_globals), reversed(frames))
    below = [frame for frame in since_the_kernel if not any(map(frame.f_globals.get, _TRANSPARENT))][::-1]
    if not below or not is_emulator_code(below[0].f_globals):
        is_bad_call = isinstance(error, TypeError) and _BAD_CALL.match(str(error))
        return Fault("dtype", overloads.explain(error)) if isinstance(error, TypeError) and is_bad_call else error
    if problem := _wrong_argument(below[0], error):
        return Fault("dtype", f"{below[0].f_code.co_qualname.removesuffix('.__init__')}: {problem}")
    if is_emulator_code(below[-1].f_globals) and _is_deliberate(below[-1], error):
        return Fault("dtype", str(error)) if isinstance(error, TypeError | AttributeError) else error
    return InternalError(error)


def _is_deliberate(frame: FrameType, error: Exception) -> bool:
    """Whether a `raise` statement made it, with a message for the user. An `assert` has none."""
    *_, (_, line) = traceback.walk_tb(error.__traceback__)
    steps = (step for step in dis.get_instructions(frame.f_code) if step.opname == "RAISE_VARARGS")
    return bool(error.args) and any(step.positions and step.positions.lineno == line for step in steps)


def _wrong_argument(call: FrameType, error: Exception) -> str | None:
    """An argument of the kernel's call that breaks its annotation, or has none and is of a type that `error` names."""
    code, given = call.f_code, call.f_locals
    parameters = inspect.getargs(code)
    hints = _hints(_function_of(call))
    for name in filter(None, (*parameters.args, parameters.varargs, parameters.varkw)):
        annotation = Any if name in (parameters.varargs, parameters.varkw) else hints.get(name, Any)
        for path, value, wanted in _parts(name, given.get(name), annotation, _DEPTH) if name in given else ():
            kind = type(value)
            if overloads.cost(wanted, kind) == overloads.WRONG:
                return f"{path} must be {overloads.type_name(wanted)}, not {kind.__name__}"
            is_declared = wanted is not Any and not (wanted is int and not hasattr(kind, "__index__"))
            if name != "self" and not is_declared and _is_suspect(value, error):
                return f"{path} cannot be this {kind.__name__} ({error})"
    return None


def _is_suspect(value: Any, error: Exception) -> bool:
    is_ours = type(value).__module__.startswith("ascemu.")
    if isinstance(error, OverflowError | ValueError) and isinstance(value, int | float | str | np.ndarray):
        return True  # infinite, too large, or no single number
    return not is_ours and re.search(rf"\b{type(value).__name__}\b", str(error)) is not None


def _parts(path: str, value: Any, annotation: Any, depth: int) -> Iterator[tuple[str, Any, Any]]:
    """A value, then its elements or fields, each with its name and annotation."""
    yield path, value, annotation
    members: list[tuple[str, Any, Any]] = []
    if isinstance(value, tuple | list):
        members = [(f"{path}[{index}]", each, Any) for index, each in enumerate(value)]
    elif isinstance(value, dict):
        members = [(str(name), each, Any) for name, each in value.items()]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type) and path != "self":
        hints, names = _hints(type(value)), (field.name for field in dataclasses.fields(value))
        members = [(f"{path}.{name}", getattr(value, name, None), hints.get(name, Any)) for name in names]
    for member in members if depth else ():
        yield from _parts(*member, depth - 1)


def _function_of(frame: FrameType) -> Any:
    first, *rest = frame.f_code.co_qualname.split(".")
    found = frame.f_globals.get(first)
    for name in rest:
        found = getattr(found, name, None)
    return found


def _hints(thing: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(thing)
    except (NameError, TypeError):  # a nested function, or an annotation that only a type checker can resolve
        return {}

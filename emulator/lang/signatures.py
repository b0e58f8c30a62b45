"""The forms of a call: one signature for each of its `@overload`s."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Any

Function = Callable[..., Any]


def _signatures(function: Function, evaluate: bool) -> Sequence[inspect.Signature]:
    implementation = inspect.getattr_static(function, "__init__") if isinstance(function, type) else function
    overloads = typing.get_overloads(implementation) if inspect.isfunction(implementation) else []
    found = [inspect.signature(form, eval_str=evaluate) for form in overloads or [function]]
    if overloads and isinstance(function, type):
        return [form.replace(parameters=list(form.parameters.values())[1:]) for form in found]
    return found


@functools.cache
def forms(function: Function) -> tuple[inspect.Signature, ...]:
    """The signature of each overload, or the only one of a function or class, with the annotations evaluated."""
    return tuple(_signatures(function, evaluate=True))


@functools.cache
def parameter_names(function: Function) -> tuple[str, ...]:
    """The keywords that any form takes. It evaluates no annotation, so it works while a class is being declared."""
    parameters = (each for form in _signatures(function, evaluate=False) for each in form.parameters.values())
    named = (each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    return tuple(dict.fromkeys(each.name for each in named if each.name != "self"))


def classes_of(annotation: Any) -> list[type]:
    """The classes that an annotation names, in a union or as the elements of a sequence."""
    if typing.get_origin(annotation) is None:
        return [annotation] if isinstance(annotation, type) else []
    return [kind for member in typing.get_args(annotation) for kind in classes_of(member)]

"""Signatures and types as text, for the stub and the reference."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable
from typing import Any

Parameter = inspect.Parameter


def type_text(annotation: Any, name_of: Callable[[Any], str]) -> str:
    """An annotation, in which `name_of` spells each class and special form."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (None, types.NoneType):
        return "None"
    if annotation is Ellipsis:
        return "..."
    if isinstance(annotation, list):
        return f"[{', '.join(type_text(each, name_of) for each in annotation)}]"
    if origin is typing.Annotated:
        return type_text(arguments[0], name_of)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(dict.fromkeys(type_text(each, name_of) for each in arguments))
    if origin is typing.Literal:
        return f"{name_of(origin)}[{', '.join(map(repr, arguments))}]"
    if origin is not None:
        return name_of(origin) + type_text(list(arguments), name_of)
    is_known = annotation is not Parameter.empty and hasattr(annotation, "__name__")
    return name_of(annotation if is_known and not isinstance(annotation, typing.TypeVar) else Any)


def parameters_text(form: inspect.Signature, describe: Callable[[Parameter], str]) -> str:
    """What stands between a signature's brackets. `describe` writes one parameter, without its stars."""
    stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
    kinds = [parameter.kind for parameter in form.parameters.values()]
    parts = [stars.get(each.kind, "") + describe(each) for each in form.parameters.values()]  # type: ignore[call-overload]
    if Parameter.KEYWORD_ONLY in kinds and Parameter.VAR_POSITIONAL not in kinds:
        parts.insert(kinds.index(Parameter.KEYWORD_ONLY), "*")
    if Parameter.POSITIONAL_ONLY in kinds:
        parts.insert(kinds.count(Parameter.POSITIONAL_ONLY), "/")
    return ", ".join(parts)

"""Matching a call's arguments to its `@overload`s, and saying what is wrong when none fits.

A call with one form needs nothing from here. One whose positions change meaning between forms passes its arguments to
`bind`, which works out each combination of argument types once.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import re
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ascemu.errors import unknown
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.lang.api import DECLARED, declaration
from ascemu.lang.signatures import Function, forms, parameter_names

# What it costs to pass a value to a parameter. The cheapest form wins, and among equals the first.
EXACT, CONVERTED, WRONG = 0, 1, 100
_UNEXPECTED = re.compile(r"([\w.]+?)(?:\.__init__)?\(\) got an unexpected keyword argument '(\w+)'")


def cost(annotation: Any, given: type) -> int:
    """How well a value of type `given` suits a parameter."""
    origin = typing.get_origin(annotation) or annotation
    if origin in (types.UnionType, typing.Union):
        return min(cost(member, given) for member in typing.get_args(annotation))
    if annotation is None:
        origin = type(None)
    if origin in (Any, inspect.Parameter.empty) or not isinstance(origin, type):
        return EXACT
    is_number = not issubclass(given, np.ndarray) and (hasattr(given, "__index__") or hasattr(given, "__float__"))
    if origin in (bool, int, float):
        is_plain = not issubclass(given, enum.Enum) and (origin is bool) == issubclass(given, bool | np.bool_)
        return WRONG if not is_number else EXACT if is_plain else CONVERTED
    if (issubclass(given, origin) and given is not str) or given is origin:
        return EXACT
    if issubclass(origin, enum.Enum):
        converts = is_number and not issubclass(given, enum.Enum)
    elif origin is DType:
        converts = issubclass(given, type | str | np.dtype)
    else:  # a tuple stands for a structure, as braces do in C++
        is_aggregate = dataclasses.is_dataclass(origin) or issubclass(origin, Sequence)
        converts = is_aggregate and issubclass(given, tuple | list | np.ndarray)
    return CONVERTED if converts else WRONG


@dataclasses.dataclass(frozen=True, slots=True)
class Match:
    """How a call's arguments fill one form."""

    names: tuple[str, ...]  # the parameter of each argument, positional ones first
    defaults: dict[str, Any]
    cost: int
    problem: str  # empty if the form takes the arguments


def _match(form: inspect.Signature, skip: int, count: int, keywords: Sequence[str], kinds: Sequence[type]) -> Match:
    parameters = {each.name: each for each in list(form.parameters.values())[skip:]}
    positional = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names = (*positional[:count], *keywords)
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    problems = [f"it does not take {name} in this form" for name in keywords if name not in parameters]
    problems += [f"{name} is given twice" for name in parameters if names.count(name) > 1]
    problems += [f"it is missing {name}" for name in parameters if name not in names and name not in defaults]
    if count > len(positional):
        problems.insert(0, f"it takes at most {skip + len(positional)} arguments by position, not {skip + count}")
    if problems:
        return Match(names, defaults, 3 * WRONG * len(problems), problems[0])
    total, problem = 0, ""
    for name, kind in zip(names, kinds, strict=True):
        price = cost(parameters[name].annotation, kind)
        total += price
        if price == WRONG and not problem:
            problem = f"{name} must be {type_name(parameters[name].annotation)}, not {kind.__name__}"
    return Match(names, defaults, total, problem)


@functools.cache
def best_match(function: Function, skip: int, count: int, keywords: tuple[str, ...], kinds: tuple[type, ...]) -> Match:
    """The form that best suits `count` positional arguments and `keywords`, whose types together are `kinds`."""
    declared, known = declaration(function), parameter_names(function)
    spellings = declared.keywords if declared else {}
    keywords = tuple(name if name in known else spellings.get(name, name) for name in keywords)
    for name in keywords:
        if name not in known:
            return Match((), {}, 20 * WRONG, unknown("keyword", name, known))
    return min((_match(form, skip, count, keywords, kinds) for form in forms(function)), key=lambda each: each.cost)


def bind(function: Function, args: tuple[Any, ...], named: Mapping[str, Any], skip: int = 0) -> dict[str, Any]:
    """The arguments under the names of the overload that they fit, with its defaults.

    `skip` counts leading parameters, common to all forms, that the implementation has taken itself.
    """
    values = (*args, *named.values())
    match = best_match(function, skip, len(args), tuple(named), tuple(map(type, values)))
    if match.problem:
        stop = "" if match.problem.endswith("?") else "."
        raise Fault("dtype", f"{function.__name__}: {match.problem}{stop}{_listing(forms(function))}")
    bound = match.defaults.copy()
    bound.update(zip(match.names, values, strict=False))
    return bound


def _listing(signatures: Iterable[inspect.Signature]) -> str:
    listed = (", ".join(name for name in form.parameters if name != "self") for form in signatures)
    return " It takes " + " or ".join(f"({names})" for names in dict.fromkeys(listed))


def type_name(annotation: Any) -> str:
    """An annotation as a user would write it."""
    return re.sub(r"\b(?:\w+\.)+", "", inspect.formatannotation(annotation)).replace("NoneType", "None")


def explain(error: TypeError) -> str:
    """Python's complaint about a call, with the nearest keyword if it names an unknown one of a declared call."""
    found = _UNEXPECTED.match(str(error))
    if found is None or found[1] not in DECLARED:
        return str(error)
    known = [name for function in DECLARED[found[1]] for name in parameter_names(function) if name != found[2]]
    return f"{found[1]}: {unknown('keyword', found[2], known)}"

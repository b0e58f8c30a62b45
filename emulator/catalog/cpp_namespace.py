"""The members of `ascemu.AscendC`: the language's own objects, behind wrappers that take C++'s keywords."""

from __future__ import annotations

import enum
import functools
import inspect
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ascemu.catalog.cpp_constants import CONSTANTS
from ascemu.catalog.entries import calls_by_cpp_name, cpp_names, public_names
from ascemu.errors import unknown
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.jit.pyasc.lacking import LACKING, Lacking, UnknownName
from ascemu.lang.api import Api, declaration
from ascemu.lang.cpp_names import field_names, keywords_of, respelled
from ascemu.lang.overloads import WRONG, best_match, cost
from ascemu.lang.signatures import Function, classes_of, forms
from ascemu.lang.tensor import LocalTensor, Tensor

__ascemu_forwarding__ = True  # a wrong argument that these wrappers pass on is the kernel's fault

_TEMPLATE_ARGUMENTS = (DType, enum.Enum)
_HOST_FUNCTION = re.compile(r"Get\w+(TmpSize|TilingInfo)|\w+TilingFunc")


@functools.cache
def implies_types(function: Function) -> bool:
    """Whether its tensors imply its template types, which a port may state all the same: `Add(half, dst, ...)`."""
    firsts = [parameter for form in forms(function) for parameter in list(form.parameters.values())[:1]]
    declared = declaration(function)
    has_types = declared is not None and any(name.isupper() for name in declared.template)
    kinds = [kind for parameter in firsts for kind in classes_of(parameter.annotation)]
    return has_types and bool(kinds) and not any(issubclass(kind, _TEMPLATE_ARGUMENTS) for kind in kinds)


def _without_template(name: str, function: Function, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
    """Take off the template arguments that come before the tensors. A type must be theirs; a mode joins `named`."""
    stated = list(itertools.takewhile(lambda each: isinstance(each, _TEMPLATE_ARGUMENTS), args))
    held = [each.dtype for each in (*args, *named.values()) if isinstance(each, Tensor)]
    parameters = (each for each in (declaration(function) or Api()).template if each.islower())
    for value in stated:
        if not isinstance(value, DType):
            named[next(parameters, "template_argument")] = value
        elif held and value not in held:
            raise Fault("dtype", f"{name} is called for {value}, but its tensors are {', '.join(map(str, held))}")
    return args[len(stated) :]


def _call(name: str, function: Function) -> Function:
    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        is_usual = not args or type(args[0]) is LocalTensor
        if not is_usual and isinstance(args[0], _TEMPLATE_ARGUMENTS) and implies_types(function):
            args = _without_template(name, function, args, named)
        return function(*args, **respelled(function, named)) if named else function(*args)

    return call


def _shared_name(name: str, functions: Sequence[Function]) -> Function:
    """Several calls of one name, told apart as the forms of one call are."""

    @functools.cache
    def choose(count: int, keywords: tuple[str, ...], kinds: tuple[type, ...]) -> Function:
        def mismatch(function: Function) -> tuple[bool, int]:
            """If none fits, the complaint comes from one that at least takes the first argument."""
            first, spellings = next(iter(forms(function)[0].parameters.values())), keywords_of(function)
            match = best_match(function, 0, count, tuple(spellings.get(key, key) for key in keywords), kinds)
            return count > 0 and cost(first.annotation, kinds[0]) == WRONG, match.cost

        return min(functions, key=mismatch)

    def call(*args: Any, **named: Any) -> Any:
        if args and type(args[0]) is DType:
            args = _without_template(name, functions[0], args, named)
        function = choose(len(args), tuple(named), tuple(map(type, (*args, *named.values()))))
        return function(*args, **respelled(function, named)) if named else function(*args)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = "\n\n".join(inspect.getdoc(function) or "" for function in functions)
    # Naming it says which unit a kernel needs only if all its calls need the same one.
    declared = [declaration(function) or Api() for function in functions]
    units = {each.unit for each in declared}
    return Api(name, unit=units.pop() if len(units) == 1 else None, pure=any(each.pure for each in declared))(call)


class _StructureName(type):
    """Stands for a structure, and makes the structure itself from keywords in either spelling."""

    def __call__(cls, *args: Any, **named: Any) -> Any:
        original = vars(cls).get("_original")
        if original is None:  # a user's subclass
            return super().__call__(*args, **named)
        return original(*args, **respelled(original, named))

    def __instancecheck__(cls, instance: Any) -> bool:
        original = vars(cls).get("_original")
        return isinstance(instance, original) if original else super().__instancecheck__(instance)


@functools.cache
def _structure(kind: type) -> type:
    body = {"_original": kind, "__slots__": (), "__doc__": kind.__doc__, "__module__": "ascemu.AscendC"}
    return _StructureName(kind.__name__, (kind,), body)


def is_structure(thing: Any) -> bool:
    return isinstance(thing, type) and bool(cpp_names(thing)) and bool(field_names(thing))


@functools.cache
def values() -> Mapping[str, Any]:
    """The classes and constants, by their names in C++, which unless declared are Python's. The first listed wins."""
    found = dict(CONSTANTS)
    for path, thing in public_names().items():
        if not inspect.isfunction(thing):
            for name in (path.rpartition(".")[2], *cpp_names(thing)):
                found.setdefault(name, thing)
    return found


def calls() -> Mapping[str, Sequence[Function]]:
    """The functions, but for those that are macros in C++."""
    return {name: functions for name, functions in calls_by_cpp_name().items() if name not in values()}


def members() -> dict[str, Any]:
    found = {name: _structure(thing) if is_structure(thing) else thing for name, thing in values().items()}
    for name, functions in calls().items():
        found[name] = _call(name, functions[0]) if len(functions) == 1 else _shared_name(name, functions)
    return found


def missing(name: str) -> Lacking:
    """The stand-in for a name that is refused with a reason. Any other is an error."""
    for python, reason in {**LACKING["ascemu.asc"], **LACKING["ascemu.asc.adv"]}.items():
        if name == "".join(word[0].upper() + word[1:] for word in python.split("_")):
            return Lacking(f"AscendC.{name}", reason)
    if _HOST_FUNCTION.fullmatch(name):
        raise UnknownName(
            "not-modelled",
            f"CANN's host function {name} is not provided; leave the temporary buffer out, pass None as the tiling, "
            "and give the shape as an argument or with SetShapeInfo",
        )
    raise UnknownName("not-modelled", unknown("AscendC name", name, [*values(), *calls()]))

"""The language as C++ names it, read from the `@api` declarations. Headers and the replay both start from here."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import types
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from ascemu import asc
from ascemu.catalog.entries import cpp_names, public_names
from ascemu.cpp.intrinsics import INTRINSICS
from ascemu.isa.dtypes import DType
from ascemu.lang.api import Api, declaration
from ascemu.lang.cpp_names import camel_case, keywords_of, method_names
from ascemu.lang.signatures import forms
from ascemu.lang.structs import Field, Struct, StructField


@dataclass(frozen=True, eq=False)
class Overload:
    """One form of a function, a method or a constructor. `parameters` leave out `self`."""

    function: Callable[..., Any]
    parameters: dict[str, inspect.Parameter]
    returns: Any
    api: Api

    def takes_type(self, name: str) -> bool:
        """Whether C++ gives a type for this template parameter."""
        if name not in self.parameters:
            return name.isupper()
        return any(each in (DType, asc.adv.ReducePattern) for each in alternatives(self.parameters[name].annotation))


@dataclass(frozen=True)
class Member:
    """A field of a structure. Where C++ has several `spellings` for it, they share their storage."""

    name: str
    spellings: tuple[str, ...]
    annotation: Any
    default: Any


@dataclass
class Interface:
    """Everything is under its C++ name. A method's is "Class::Method", a static one's "Class.Method", and a
    constructor's is its class's.
    """

    calls: dict[str, list[Overload]] = field(default_factory=dict)
    classes: dict[str, type] = field(default_factory=dict)  # those whose state stays in Python
    structures: dict[str, type] = field(default_factory=dict)  # those that C++ holds by value
    enums: dict[str, type[enum.Enum]] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)

    def add(self, name: str, thing: Any) -> None:
        declared = declaration(thing)
        if isinstance(thing, enum.EnumType):
            self.enums.setdefault(name, typing.cast(type[enum.Enum], thing))
        elif declared is None:
            if name.isupper() and (type(thing) is int or getattr(declaration(type(thing)), "cpp", None)):
                self.constants[name] = thing
        elif is_structure(thing):
            self.structures |= dict.fromkeys(cpp_names(thing), thing)
        elif isinstance(thing, type):
            self._add_class(thing, declared)
        else:
            self._add_call("", thing, declared)

    def _add_class(self, cls: type, declared: Api) -> None:
        for name in method_names(cls).values():
            member = inspect.getattr_static(cls, name)
            if isinstance(member, staticmethod) and (of_member := declaration(member.__func__)):
                self._add_call(f"{declared.cpp}.", member.__func__, of_member)
        if declared.cpp is None or declared.cpp in self.classes or not _methods(cls):
            return
        self.classes |= dict.fromkeys(cpp_names(cls), cls)
        self.calls[declared.cpp] = list(_overloads(cls, declared, skip=0))
        for method, of_method in _methods(cls):
            self._add_call(f"{declared.cpp}::", method, of_method)

    def _add_call(self, prefix: str, function: Callable[..., Any], declared: Api) -> None:
        for name in cpp_names(function):
            known = self.calls.setdefault(prefix + name, [])
            if not any(each.function is function for each in known):
                known += _overloads(function, declared, skip=1 if prefix.endswith("::") else 0)


@functools.cache
def interface() -> Interface:
    found = Interface()
    for name, thing in public_names().items():
        found.add(name.rpartition(".")[2], thing)
    for function in INTRINSICS:
        found.add("", function)
    return found


def _overloads(function: Any, declared: Api, skip: int) -> Iterator[Overload]:
    defined = inspect.getattr_static(function, "__init__") if isinstance(function, type) else function
    written = [getattr(form, "__func__", form) for form in typing.get_overloads(defined) or [defined]]
    for signature, form in zip(forms(function), written, strict=True):
        own = declaration(form)
        api = dataclasses.replace(declared, template=own.template, results=own.results) if own else declared
        parameters = dict(list(signature.parameters.items())[skip:])
        yield Overload(function, parameters, signature.return_annotation, api)


def is_structure(thing: Any) -> bool:
    """Whether C++ holds it by value."""
    is_record = isinstance(thing, type) and (dataclasses.is_dataclass(thing) or issubclass(thing, Struct))
    return is_record and not _methods(thing)


@functools.cache
def _methods(cls: type) -> list[tuple[Callable[..., Any], Api]]:
    methods = (inspect.getattr_static(cls, name) for name in dict.fromkeys(method_names(cls).values()))
    return [(method, declared) for method in methods if (declared := declaration(method))]


def cpp_name(thing: Any) -> str:
    return next(iter(cpp_names(thing)), thing.__name__)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or else the annotation alone."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return typing.get_args(annotation) if is_union else (annotation,)


@functools.cache
def members(structure: Any) -> tuple[Member, ...]:
    """The fields of a structure, in order. One that is a template parameter in C++ is no field there."""
    if issubclass(structure, Struct):
        return tuple(
            Member(name, (each.name or camel_case(name),), _field_type(each), each.default)
            for name, each in structure.struct_fields.items()
        )
    declared, hints = declaration(structure) or Api(), typing.get_type_hints(structure, include_extras=True)
    found = []
    for each in dataclasses.fields(structure):
        if each.name not in declared.template or structure is asc.adv.MatmulType:
            default = each.default if each.default_factory is dataclasses.MISSING else each.default_factory()
            if default is dataclasses.MISSING and not structure.__dataclass_params__.init:
                default = getattr(structure(), each.name)  # its own constructor has the defaults
            found.append(Member(each.name, _spellings(structure, declared, each.name), hints[each.name], default))
    return tuple(found)


def _field_type(member: Any) -> Any:
    if isinstance(member, StructField):
        return member.struct_cls
    assert isinstance(member, Field)
    return Annotated[float if member.dtype.is_float() else int, member.dtype]


def _spellings(structure: type, declared: Api, name: str) -> tuple[str, ...]:
    """The main one first. A declared keyword is that, unless the class has it as a second name in Python too."""
    aliases = {camel_case(each) for each in vars(structure) if "_" in each.strip("_")} - {camel_case(name)}
    irregular = [each for each, target in declared.keywords.items() if target == name and each not in aliases]
    others = [each for each, target in keywords_of(structure).items() if target == name]
    return tuple(each for each in dict.fromkeys((*irregular, camel_case(name), *others)) if "_" not in each)

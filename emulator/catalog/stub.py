"""`AscendC.pyi`, from which editors and type checkers learn the C++ names."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ascemu import asc
from ascemu.catalog.cpp_namespace import calls, implies_types, is_structure, values
from ascemu.catalog.entries import public_names
from ascemu.catalog.notation import Parameter, parameters_text, type_text
from ascemu.isa.dtypes import DType
from ascemu.lang.cpp_names import camel_case, cpp_keyword, field_names, method_names
from ascemu.lang.signatures import Function, classes_of, forms

_HEADER = """\
# Generated from the language's declarations by `python -m ascemu.catalog`.
# Some of C++'s overloads overlap, which mypy would report.
# mypy: ignore-errors
"""
# Calls return these, so a subclass would not do. They name their C++ methods to type checkers themselves.
SELF_DESCRIBED = (asc.GlobalTensor, asc.LocalTensor, asc.TPipe, asc.TQueBind, asc.TBuf, asc.TBufPool)


class _Stub:
    def __init__(self) -> None:
        self.imports: dict[str, tuple[str, str]] = {"_overload": ("typing", "overload")}  # each one's module and name
        self._public: dict[int, tuple[str, str]] = {}
        for path, thing in public_names().items():
            module, _, name = path.rpartition(".")
            if id(thing) not in self._public or name == getattr(thing, "__name__", None):
                self._public[id(thing)] = f"ascemu.{module}", name

    def _name(self, thing: Any) -> str:
        """Import a class or special form under a private name, since the stub has a `float` of its own."""
        source = self._public.get(id(thing), (thing.__module__, thing.__name__))
        alias = f"_{source[1]}"
        while self.imports.setdefault(alias, source) != source:
            alias += "_"
        return alias

    def _type(self, annotation: Any) -> str:
        return type_text(annotation, self._name)

    def _taken(self, annotation: Any) -> str:
        """A parameter's type. Braces, which are a tuple here, may stand for any structure."""
        takes_braces = any(map(is_structure, classes_of(annotation)))
        return self._type(annotation | tuple[Any, ...] if takes_braces else annotation)

    def _form(self, form: inspect.Signature, spell: Callable[[str], str]) -> str:
        def describe(parameter: Parameter) -> str:
            default = "" if parameter.default is Parameter.empty else " = ..."
            is_self = parameter.name == "self"
            return "self" if is_self else f"{spell(parameter.name)}: {self._taken(parameter.annotation)}{default}"

        return f"({parameters_text(form, describe)}) -> {self._type(form.return_annotation)}"

    @staticmethod
    def _definitions(name: str, signatures: Sequence[str], decorators: Sequence[str] = ()) -> Iterator[str]:
        for signature in signatures:
            if len(signatures) > 1:
                yield "@_overload"
            yield from decorators
            yield f"def {name}{signature}: ..."

    def call(self, name: str, functions: Sequence[Function]) -> Iterator[str]:
        signatures = [self._form(form, cpp_keyword) for function in functions for form in forms(function)]
        if any(map(implies_types, functions)):
            anything = self._type(Any)
            signatures.append(f"(T: {self._type(DType)}, /, *args: {anything}, **named: {anything}) -> {anything}")
        return self._definitions(name, list(dict.fromkeys(signatures)))

    def _members(self, kind: type) -> Iterator[str]:
        if is_structure(kind):
            fields, first = field_names(kind), Parameter("self", Parameter.POSITIONAL_ONLY)
            methods = [form.replace(parameters=[first, *form.parameters.values()]) for form in forms(kind)]
            constructors = [self._form(form.replace(return_annotation=None), camel_case) for form in methods]
            yield from self._definitions("__init__", constructors)
            typed = {name: each.annotation for name, each in forms(kind)[0].parameters.items()}
            yield from (f"{cpp}: {self._type(typed.get(name, Any))}" for name, cpp in fields.items() if cpp != name)
        for cpp, name in method_names(kind).items():
            method = getattr(kind, name)
            is_static = not inspect.isfunction(inspect.getattr_static(kind, name))
            signatures = [self._form(form, cpp_keyword) for form in forms(method)]
            yield from self._definitions(cpp, signatures, ["@staticmethod"] if is_static else [])

    def _same(self, name: str, thing: Any) -> str:
        module, own_name = self._public.get(id(thing), ("", ""))
        return f"from {module} import {name} as {name}" if own_name == name else f"{name} = {self._name(thing)}"

    def value(self, name: str, thing: Any) -> Iterator[str]:
        if not isinstance(thing, type):
            if inspect.isfunction(thing) and id(thing) in self._public:
                yield self._same(name, thing)
            elif inspect.isfunction(thing):
                yield from self.call(name, [thing])
            else:
                yield f"{name}: {self._type(type(thing))}"
            return
        is_plain = issubclass(thing, (*SELF_DESCRIBED, enum.Enum))
        members = [] if is_plain else list(self._members(thing))
        if members:
            yield f"class {name}({self._name(thing)}):"
            yield from (f"    {line}" for line in members)
        else:
            yield self._same(name, thing)


def stub() -> str:
    writer = _Stub()
    lines = [line for name, thing in sorted(values().items()) for line in writer.value(name, thing)]
    lines += [line for name, functions in sorted(calls().items()) for line in writer.call(name, functions)]
    imports = sorted(f"from {module} import {name} as {alias}" for alias, (module, name) in writer.imports.items())
    return "\n".join([_HEADER, *imports, "", *lines, ""])

"""Marked functions and classes. Each function is rewritten once, when it is first used."""

from __future__ import annotations
import __future__

import copy
import functools
import operator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from ascemu.jit.rewrite import source, support
from ascemu.jit.rewrite.reach import Wrapper
from ascemu.jit.rewrite.sourceless import Applied, patched
from ascemu.jit.rewrite.transform import SUPPORT, Transform


def _layers(function: FunctionType) -> list[FunctionType]:
    """A function, then those that it wraps, where it is the work of another decorator."""
    inner = getattr(function, "__wrapped__", None)
    return [function, *_layers(inner)] if isinstance(inner, FunctionType) else [function]


class Marked(Wrapper):
    """A function that runs as rewritten. The function that it was made from is left as it is."""

    __name__: str
    __qualname__: str

    def __init__(self, function: FunctionType, *, method: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.original = function
        self._text = source.text_of(self.written)  # now, before the file can change or `exec` can return
        filename = self.written.__code__.co_filename
        self.is_pyasc = not method and source.is_pyasc(self._text or "", filename)  # pyasc has no classes

    @property
    def written(self) -> Any:
        """The innermost function, under any other decorators."""
        return _layers(self.original)[-1]

    @functools.cached_property
    def body(self) -> Any:
        """The rewritten function."""
        body = inner = self.written
        if not _is_rewritten(inner.__code__):
            body = clone(inner, _rewrite(inner, self._text, self.is_pyasc))
        for layer in reversed(_layers(self.original)[:-1]):
            cells = tuple(CellType(body) if _holds(cell, inner) else cell for cell in layer.__closure__ or ())
            body, inner = clone(layer, closure=cells), layer
        return body

    # Calling goes straight to the body, with no frame of ours to pay for, to step through or to show in a traceback.
    __call__: Any = property(operator.attrgetter("body"))

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self.body, instance)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("body", "__wrapped__")}


def _holds(cell: CellType, value: Any) -> bool:
    try:
        return cell.cell_contents is value
    except ValueError:
        return False


def clone(function: FunctionType, code: CodeType | None = None, closure: Any = None) -> FunctionType:
    """A copy of `function` that shares its globals and, unless given others, its variables."""
    code = code or function.__code__
    if closure is None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(cells[name] for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    for name in ("__kwdefaults__", "__qualname__", "__module__", "__doc__", "__annotations__", "__dict__"):
        setattr(twin, name, copy.copy(getattr(function, name)))
    return twin


def _is_rewritten(code: CodeType) -> bool:
    return any(each is support or isinstance(each, Applied) for each in code.co_consts)


def _rewrite(function: FunctionType, text: str | None, pyasc: bool) -> CodeType:
    code = function.__code__
    parsed = None if text is None else source.parse(text, code)
    if parsed is None:
        return patched(function)
    module, definition = parsed
    flags = code.co_flags & __future__.annotations.compiler_flag
    index = 0
    if code.co_name == "<lambda>":  # several may share its line
        before = source.namesakes(source.compile_quietly(module, code.co_filename, flags), code)
        index = next((i for i, each in enumerate(before) if [*each.co_positions()] == [*code.co_positions()]), 0)
    Transform(function, definition, pyasc).apply(definition)
    rewritten = list(source.namesakes(source.compile_quietly(module, code.co_filename, flags), code))[index]
    # With other variables than the function has, the text is not its source: the file was edited while it ran.
    return _link(rewritten) if set(rewritten.co_freevars) <= set(code.co_freevars) else patched(function)


def _link(code: CodeType) -> CodeType:
    def linked(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _link(constant)
        return support if type(constant) is str and constant == SUPPORT else constant

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


class _Method(Marked):
    """Stands in a marked class until its first use, and then leaves an ordinary function in its place."""

    def __init__(self, function: FunctionType, owner: type, name: str) -> None:
        super().__init__(function, method=True)
        self._place = owner, name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        setattr(*self._place, self.body)
        return MethodType(self.body, instance)


def mark_class(cls: type) -> type:
    """Mark, in place, the methods, properties and classes that the body of `cls` defines."""
    for name, member in list(vars(cls).items()):
        if _is_written(member):
            setattr(cls, name, _Method(member, cls, name))
        elif isinstance(member, staticmethod | classmethod):
            setattr(cls, name, type(member)(_now(member.__func__)))
        elif type(member) is property:
            setattr(cls, name, property(_now(member.fget), _now(member.fset), _now(member.fdel), member.__doc__))
        elif isinstance(member, functools.cached_property):
            member.func = _now(member.func)
        elif isinstance(member, type) and member.__qualname__ == f"{cls.__qualname__}.{name}":
            mark_class(member)
    return cls


def _is_written(member: Any) -> bool:
    """Whether it is a function from the body of a class, rather than one generated, as by `dataclass`, or borrowed."""
    if not isinstance(member, FunctionType):
        return False
    scopes = _layers(member)[-1].__code__.co_qualname.split(".")
    return len(scopes) > 1 and scopes[-2] != "<locals>"


def _now(member: Any) -> Any:
    return Marked(member, method=True).body if _is_written(member) else member

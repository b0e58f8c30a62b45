"""Marked functions and classes. Each function is rewritten once, when it is first used."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import itertools
import operator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from ascemu.jit.arithmetic import Rule
from ascemu.jit.rewrite import source, support
from ascemu.jit.rewrite.kinds import Context
from ascemu.jit.rewrite.reach import Wrapper, nested_instructions
from ascemu.jit.rewrite.transform import SUPPORT, Transform
from ascemu.lang.dialect import Dialect


def _layers(function: FunctionType) -> list[FunctionType]:
    """A function, then those that it wraps, where it is the work of another decorator."""
    inner = getattr(function, "__wrapped__", None)
    return [function, *_layers(inner)] if isinstance(inner, FunctionType) else [function]


class Marked(Wrapper):
    """A function that runs as rewritten. The function that it was made from is left as it is."""

    __name__: str
    __qualname__: str

    def __init__(self, function: FunctionType, dialect: Dialect) -> None:
        functools.update_wrapper(self, function)
        self.original, self.dialect = function, dialect
        self._text = source.text_of(self.written)  # now, before the file can change

    def _class_constants(self) -> frozenset[str]:
        return frozenset()

    @property
    def written(self) -> Any:
        """The innermost function, under any other decorators."""
        return _layers(self.original)[-1]

    @functools.cached_property
    def body(self) -> Any:
        """The rewritten function."""
        body = inner = self.written
        if not _is_rewritten(inner.__code__):
            context = Context(inner, self.dialect.pyasc_semantics, self._class_constants())
            body = clone(inner, _rewrite(context, self._text))
        for layer in reversed(_layers(self.original)[:-1]):
            cells = tuple(CellType(body) if _holds(cell, inner) else cell for cell in layer.__closure__ or ())
            body, inner = clone(layer, closure=cells), layer
        return body

    # Calling goes straight to the body, with no frame of ours to pay for, to step through or to show in a traceback.
    __call__: Any = property(operator.attrgetter("body"))

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self.body, instance)

    def __deepcopy__(self, memo: dict[int, Any]) -> Marked:
        return self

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
    return any(each is support or isinstance(each, support.Applied) for each in code.co_consts)


def _rewrite(context: Context, text: str) -> CodeType:
    code = context.function.__code__
    flags = code.co_flags & __future__.annotations.compiler_flag

    def compiled(module: ast.Module) -> list[CodeType]:
        return list(source.namesakes(source.compile_quietly(module, code.co_filename, flags), code))

    if parsed := source.parse(text, code):
        module, definition = parsed
        candidates = compiled(module)  # several lambdas may share its line
        matches = [index for index, each in enumerate(candidates) if source.is_source_of(each, code)]
        if matches:
            index = max(matches, key=lambda at: [*candidates[at].co_positions()] == [*code.co_positions()])
            Transform(context, definition).apply(definition)
            rewritten = compiled(module)[index]
            if set(rewritten.co_freevars) <= set(code.co_freevars):
                return _link(rewritten)
    from ascemu.jit.rewrite.sourceless import patched  # `bytecode` is slow to import, and seldom needed

    return patched(context)


def _link(code: CodeType) -> CodeType:
    def linked(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _link(constant)
        if type(constant) is tuple and constant[:1] == (SUPPORT,):
            return Rule(*constant[1:])
        return support if type(constant) is str and constant == SUPPORT else constant

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


class _Method(Marked):
    """Stands in a marked class until its first use, and then leaves an ordinary function in its place."""

    def __init__(self, function: FunctionType, dialect: Dialect, owner: type, name: str) -> None:
        super().__init__(function, dialect)
        self._owner, self._name = owner, name

    def _class_constants(self) -> frozenset[str]:
        """The numbers in the class's body that are no fields and that no method assigns."""
        if not self.written.__code__.co_argcount:
            return frozenset()
        members = [each for cls in self._owner.__mro__ for each in vars(cls).items()]
        numbers = frozenset(name for name, member in members if type(member) in (int, float) and name[:2] != "__")
        if not numbers:
            return numbers
        functions = (getattr(member, "original", member) for _, member in members)
        steps = (nested_instructions(each.__code__) for each in functions if isinstance(each, FunctionType))
        variable = {step.argval for step in itertools.chain(*steps) if step.opname == "STORE_ATTR"}
        variable.update(getattr(self._owner, "__dataclass_fields__", ()))
        return numbers - variable

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        setattr(self._owner, self._name, self.body)
        return MethodType(self.body, instance)


def mark_class(cls: type, dialect: Dialect) -> type:
    """Mark, in place, the methods, properties and classes that the body of `cls` defines."""

    def now(member: Any) -> Any:
        return _Method(member, dialect, cls, "").body if _is_written(member) else member

    for name, member in list(vars(cls).items()):
        if _is_written(member):
            setattr(cls, name, _Method(member, dialect, cls, name))
        elif isinstance(member, staticmethod):
            function: Any = member.__func__
            setattr(cls, name, staticmethod(Marked(function, dialect).body if _is_written(function) else function))
        elif isinstance(member, classmethod):
            setattr(cls, name, classmethod(now(member.__func__)))
        elif type(member) is property:
            setattr(cls, name, property(now(member.fget), now(member.fset), now(member.fdel), member.__doc__))
        elif isinstance(member, functools.cached_property):
            member.func = now(member.func)
        elif isinstance(member, type) and member.__qualname__ == f"{cls.__qualname__}.{name}":
            mark_class(member, dialect)
    return cls


def _is_written(member: Any) -> bool:
    """Whether it is a function from the body of a class, rather than one generated, as by `dataclass`, or borrowed."""
    if not isinstance(member, FunctionType):
        return False
    scopes = _layers(member)[-1].__code__.co_qualname.split(".")
    return len(scopes) > 1 and scopes[-2] != "<locals>"

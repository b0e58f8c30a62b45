"""Compile-time values."""

from __future__ import annotations

import functools
import operator
import re
from types import CodeType, FunctionType, GenericAlias, UnionType
from typing import Any, Generic, TypeVar, Union, get_args, get_origin

from ascemu.lang.api import Task, api

__all__ = ["ConstExpr"]

T_co = TypeVar("T_co", covariant=True)


@api(task=Task.KERNELS, pure=True)
class ConstExpr(Generic[T_co]):
    """As an annotation, `ConstExpr[int]` passes the Python value itself, which keeps Python's arithmetic.

    As an object, `ConstExpr(8)` holds such a value; a marked function that names it sees the value.
    """

    __slots__ = ("value",)

    def __init__(self, value: T_co | ConstExpr[T_co]) -> None:
        self.value: T_co = self.unwrap(value)

    def __class_getitem__(cls, item: Any) -> Any:
        return GenericAlias(cls, item)

    @staticmethod
    def unwrap(obj: Any) -> Any:
        return obj.value if isinstance(obj, ConstExpr) else obj

    def __index__(self) -> int:
        return operator.index(self.value)  # type: ignore[arg-type]

    def __format__(self, format_spec: str) -> str:
        return format(self.value, format_spec)

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"ConstExpr({self.value!r})"


@functools.lru_cache(maxsize=1024)
def _compiled(annotation: str) -> CodeType:
    return compile(annotation.strip(), "<annotation>", "eval")


def constexpr_parameters(function: FunctionType) -> dict[str, tuple[type, ...]]:
    """The parameters annotated as ConstExpr, each with the classes that its value may have; any, if there are none."""
    found = {}
    for name, annotation in function.__annotations__.items():
        if isinstance(annotation, str):
            try:
                annotation = eval(_compiled(annotation), function.__globals__)
            except Exception:  # it may name something local, and other annotations are not ours to judge
                annotation = ConstExpr if re.match(r"""['"]?(\w+\.)*ConstExpr\b""", annotation) else None
        origin: Any = get_origin(annotation)
        optional = origin in (Union, UnionType) and type(None) in get_args(annotation)
        if optional:
            annotation = next(each for each in get_args(annotation) if each is not type(None))
        if name != "return" and getattr(annotation, "__origin__", annotation) is ConstExpr:
            allowed = get_args(annotation)
            if not all(isinstance(each, type) and each is not Any for each in allowed):
                allowed = ()
            found[name] = (*allowed, type(None)) if optional and allowed else allowed
    return found

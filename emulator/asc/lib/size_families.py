"""Making and declaring the host functions that differ only in the call whose temporary space they give."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

from ascemu.asc.lib.size_arguments import (
    Pair,
    Shape,
    count_of,
    dimensions,
    element_size,
    size_of,
)
from ascemu.asc.lib.tilers import DataType
from ascemu.lang.api import Api, Task, api
from ascemu.lang.highlevel import temp_sizes
from ascemu.lang.highlevel.params import ReducePattern
from ascemu.lang.highlevel.temp_sizes import TempSize
from ascemu.lang.integers import UInt32

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
_ONE_WORD = re.compile("SoftMax|GeGLU|SwiGLU|ReGlu|DropOut")  # in the names of asc.adv


def most_and_least(size: TempSize) -> Pair:
    return size.most, size.least


def max_min(cpp: str, *aliases: str) -> Api:
    return api(cpp, Task.HOST, cpp_aliases=aliases, results=("max_value", "min_value"))


def factor_size(cpp: str) -> Api:
    return api(cpp, Task.HOST, results=("max_live_node_count", "extra_buf"))


def _named(function: F, declared: Api, doc: str) -> F:
    """Declare one of a family of functions, under the name that Python has for it."""
    assert declared.cpp is not None
    words = _ONE_WORD.sub(lambda found: found[0].capitalize(), declared.cpp)
    function.__name__ = function.__qualname__ = re.sub("(?<=.)(?=[A-Z])", "_", words).lower()
    function.__doc__ = doc
    return declared(function)


class MaxMin(Protocol):
    def __call__(self, src_shape: Shape, type_size: int, is_reuse_source: bool = False) -> Pair: ...


def family(name: str, size: Callable[[Shape, int, bool], TempSize], cpp: str = "") -> MaxMin:
    def function(src_shape: Shape, type_size: int, is_reuse_source: bool = False) -> Pair:
        return most_and_least(size(src_shape, element_size(type_size), is_reuse_source))

    return _named(function, max_min(cpp or f"Get{name}MaxMinTmpSize"), f"The most and the least for {name}.")


def elementwise(name: str, cpp: str = "") -> MaxMin:
    return family(name, lambda shape, size, reuses: temp_sizes.elementwise(name, count_of(shape), size, reuses), cpp)


def factors(name: str, of_size: Callable[[int], Pair] | None = None) -> Callable[[int], Pair]:
    def function(type_size: int) -> Pair:
        size = element_size(type_size)
        return of_size(size) if of_size else (temp_sizes.factor(name, size), 0)

    doc = f"How many times its source's bytes {name} can use, and how many bytes more."
    return _named(function, factor_size(f"Get{name}TmpBufferFactorSize"), doc)


def _with_signature(function: F, model: Callable[..., Any], returns: Any) -> F:
    vars(function)["__signature__"] = inspect.signature(model, eval_str=True).replace(return_annotation=returns)
    return function


def bound(name: str, which: str, size: Callable[P, TempSize], *aliases: str) -> Callable[P, int]:
    """The function for the "Max" or the "Min" alone, with the parameters of `size`."""

    def function(*args: P.args, **named: P.kwargs) -> int:
        most, least = most_and_least(size(*args, **named))
        return most if which == "Max" else least

    cpp, *others = (f"Get{each}{which}TmpSize" for each in (name, *aliases))
    doc = f"The {'most' if which == 'Max' else 'least'} for {name}."
    return _named(_with_signature(function, size, UInt32), api(cpp, Task.HOST, cpp_aliases=tuple(others)), doc)


def both_bounds(name: str, size: Callable[P, TempSize], *aliases: str) -> Callable[P, Pair]:
    def function(*args: P.args, **named: P.kwargs) -> Pair:
        return most_and_least(size(*args, **named))

    declared = max_min(*(f"Get{each}MaxMinTmpSize" for each in (name, *aliases)))
    return _named(_with_signature(function, size, Pair), declared, f"The most and the least for {name}.")


class ByPattern(Protocol):
    def __call__(
        self,
        src_shape: Shape,
        data_type: DataType,
        pattern: ReducePattern,
        is_src_inner_pad: bool,
        is_reuse_source: bool,
    ) -> Pair: ...


def by_pattern(name: str) -> ByPattern:
    def function(
        src_shape: Shape, data_type: DataType, pattern: ReducePattern, is_src_inner_pad: bool, is_reuse_source: bool
    ) -> Pair:
        rows, length = dimensions(src_shape, 2)
        along_rows = pattern == ReducePattern.AR
        return most_and_least(temp_sizes.reduction(name, rows, length, size_of(data_type), along_rows, is_reuse_source))

    return _named(function, max_min(f"Get{name}MaxMinTmpSize"), f"The most and the least for {name}.")

"""Lists of values and of shapes, as Python objects or as text with ranges."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.ops.datafiles import parse_shape
from ascemu.tuning.results import Shape

MOST_VALUES = 100_000  # on one axis of a grid
MOST_SHAPES = 10_000

_RANGE = re.compile(r"(-?\d{1,18}):(-?\d{1,18})(?::([xX*]?)(\d{1,18}))?")
_BETWEEN_SIZES = re.compile(r"\s*(?:,|(?<!:)[xX×*])\s*")
_WORDS = {"true": True, "false": False, "none": None}


def words(text: str) -> list[str]:
    return [word.strip() for word in re.split("[,;]", text) if word.strip()]


def literal(text: str) -> Any:
    """The number, truth value or None that the text looks like, or else the text."""
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def parse_values(text: str, name: str, parse: Callable[[str], Any] = literal) -> list[Any]:
    """Values and ranges with commas between them, as in 64,256:1024:x2."""
    parts = [_range(word, name) or [parse(word)] for word in words(text)]
    _require_count(sum(map(len, parts)), name)
    return list(itertools.chain(*parts))


def _range(word: str, name: str) -> Sequence[int] | None:
    """FIRST:LAST[:STEP], with the last value included. A step such as x2 multiplies. None if the word is no range."""
    if not (found := _RANGE.fullmatch(word.strip())):
        return None
    first, last, multiplies, step = int(found[1]), int(found[2]), bool(found[3]), int(found[4] or 1)
    rises = step >= 2 and first >= 1 if multiplies else step >= 1
    if last < first or not rises:
        raise InputError(f"the range {name}={word} must rise from its first value to its last, as in 8:48:8 or 1:64:x2")
    if multiplies:
        return [value for power in range(last.bit_length()) if (value := first * step**power) <= last]
    return range(first, last + 1, step)


def _require_count(count: int, name: str) -> None:
    if not 0 < count <= MOST_VALUES:
        raise InputError(f"{name} must have from 1 to {MOST_VALUES:,} values, not {count:,}")


def listed(values: Any, name: str) -> list[Any]:
    """A single value stands for a list of one, and text such as "8:48:8" for a range."""
    if isinstance(values, Mapping):
        raise InputError(f"{name} must be a list of values, not a table")
    if isinstance(values, str):
        values = _range(values, name) or [values]
    elif isinstance(values, bytes) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, range):
        _require_count(max(0, -((values.start - values.stop) // values.step)), name)
    found = list(itertools.islice(values, MOST_VALUES + 1))
    _require_count(len(values) if isinstance(values, list | tuple) else len(found), name)
    return [value.item() if isinstance(value, np.generic) else value for value in found]


def make_shapes(given: Iterable[Any]) -> list[Shape]:
    """Each is a size, a list of sizes, or text such as "8,2048". A range in place of a size gives all its shapes."""
    families = [_sizes(shape) for shape in given]
    if (count := sum(math.prod(map(len, axes)) for axes in families)) > MOST_SHAPES:
        raise InputError(f"that is {count:,} shapes, more than the limit of {MOST_SHAPES:,}; take larger steps")
    shapes = (shape for axes in families for shape in itertools.product(*axes))
    return list(dict.fromkeys(map(_checked_shape, shapes)))


def _sizes(shape: Any) -> list[Sequence[Any]]:
    """The sizes that each axis takes."""
    if isinstance(shape, str) and ":" not in shape:
        return [[size] for size in parse_shape(shape)]
    if isinstance(shape, str):
        axes = _BETWEEN_SIZES.split(shape.strip().strip("()[]").removesuffix(","))
        return [_range(axis, "shape") or parse_shape(axis) for axis in axes]
    if isinstance(shape, range | Mapping) or not isinstance(shape, Iterable):
        return [listed(shape, "a shape")]
    return [listed(axis, "an axis of a shape") for axis in shape]


def _checked_shape(sizes: Sequence[Any]) -> Shape:
    with contextlib.suppress(TypeError):
        if min(shape := tuple(map(operator.index, sizes)), default=0) >= 0:
            return shape
    raise InputError(f"a shape is a whole number or a list of them, none negative; not {reprlib.repr(list(sizes))}")

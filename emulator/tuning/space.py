"""The candidates of a sweep: every strategy, with every point of a grid."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.errors import InputError, unknown
from ascemu.tuning.targets import Shape, Target

Point = tuple[int, ...]  # a strategy's index, then an index into each axis of the grid
MOST_CANDIDATES = 100_000  # for one shape; also the most values on one axis


@dataclass(frozen=True)
class Space:
    strategies: list[tuple[str, dict[str, Any]]]
    grid: dict[str, list[Any]]

    @property
    def lengths(self) -> list[int]:
        return [len(self.strategies), *map(len, self.grid.values())]

    @property
    def size(self) -> int:
        return math.prod(self.lengths)

    def points(self) -> Iterator[Point]:
        if self.size > MOST_CANDIDATES:
            raise InputError(
                f"the grid has {self.size:,} candidates, more than the {MOST_CANDIDATES:,} that can all be run; "
                "give fewer values, or let `tune` sample them"
            )
        return itertools.product(*map(range, self.lengths))

    def at(self, point: Point) -> tuple[str, dict[str, Any]]:
        """A candidate's name and parameters."""
        strategy, params = self.strategies[point[0]]
        chosen = {name: values[index] for (name, values), index in zip(self.grid.items(), point[1:], strict=True)}
        words = [strategy, *(f"{name}={getattr(value, 'name', value)}" for name, value in chosen.items())]
        return " ".join(filter(None, words)) or "default", params | chosen


def make_space(target: Target, grid: Any, strategies: Any) -> Space:
    """`grid` maps a parameter to its values. `strategies` holds names of the target's, or maps names to parameters."""
    if not isinstance(grid, Mapping):
        raise InputError(f"grid must map each parameter to its values, not be {reprlib.repr(grid)}")
    axes: dict[str, list[Any]] = {}
    for key, values in grid.items():
        accepted = [target.checked({key: value}, f"the grid of {target.name}") for value in _listed(values, key)]
        (name,) = accepted[0]
        if name in axes:
            raise InputError(f"the grid gives {name} twice; list all its values in one place")
        axes[name] = list({repr(each[name]): each[name] for each in accepted}.values())
    if not isinstance(strategies, Mapping):
        strategies = dict.fromkeys(map(str, _listed(strategies, "strategies")) if strategies else ())
    return Space([_strategy(target, str(name), params) for name, params in strategies.items()] or [("", {})], axes)


def _listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, Mapping):
        raise InputError(f"{name} must be a list of values, not a table")
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [values]
    listed = list(itertools.islice(values, MOST_CANDIDATES + 1))
    if not 0 < len(listed) <= MOST_CANDIDATES:
        raise InputError(f"{name} must have from 1 to {MOST_CANDIDATES:,} values")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def _strategy(target: Target, name: str, params: Any) -> tuple[str, dict[str, Any]]:
    if params is not None:
        return name, target.checked(params, f"the strategy {name}")
    for known, values in target.strategies.items():
        if known.lower() == name.lower():
            return known, dict(values)
    raise InputError(f"{target.name}: {unknown('strategy', name, target.strategies)}")


def make_shapes(target: Target, shape: Any, shapes: Sequence[Any] | None) -> list[Shape | None]:
    given = [*([] if shape is None else [shape]), *(() if shapes is None else _listed(shapes, "shapes"))]
    return list(dict.fromkeys(map(_shape, given))) or [target.default_shape()]


def _shape(given: Any) -> Shape:
    try:
        sizes = tuple(map(operator.index, [given] if isinstance(given, numbers.Integral) else given))
    except TypeError:
        sizes = (-1,)
    if any(size < 0 for size in sizes):
        raise InputError(f"a shape is a whole number or a list of them, none negative; not {reprlib.repr(given)}")
    return sizes

"""The candidates of a sweep: for each strategy, the points of its grid."""

from __future__ import annotations

import functools
import itertools
import math
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ascemu.errors import InputError, unknown
from ascemu.tuning.formulas import PROBLEM_NAMES, Formula
from ascemu.tuning.ranges import listed
from ascemu.tuning.results import value_text
from ascemu.tuning.targets import Target

Point = tuple[int, ...]  # an index into each axis of a grid


@dataclass(frozen=True, eq=False, kw_only=True)
class Strategy:
    """A target with a grid. `name` is None in a sweep that has no strategies."""

    name: str | None
    target: Target
    settings: dict[str, Any]  # what the user set for every candidate
    params: dict[str, Any] = field(default_factory=dict)  # what the strategy fixes
    grid: dict[str, list[Any]] = field(default_factory=dict)
    where: Sequence[Formula] = ()
    derive: dict[str, Formula] = field(default_factory=dict)
    helpers: frozenset[str] = frozenset()  # axes and derived values that only the formulas use
    default: bool = False

    @property
    def size(self) -> int:
        """Before the constraints."""
        return math.prod(map(len, self.grid.values()))

    @property
    def names(self) -> list[str]:
        """What its formulas may use."""
        return [*PROBLEM_NAMES, *self.settings, *self.params, *self.grid, *self.derive]

    @property
    def is_bare(self) -> bool:
        """Whether it leaves the whole tiling to the target."""
        return not (self.params or self.grid or self.derive)

    def points(self) -> Iterator[Point]:
        return itertools.product(*(range(len(values)) for values in self.grid.values()))

    def name_at(self, point: Point) -> str:
        words = [self.name, *(labels[index] for labels, index in zip(self._labels, point, strict=True))]
        return " ".join(filter(None, [*words, "default" if self.default else None])) or "default"

    def params_at(self, point: Point, problem: Mapping[str, Any]) -> dict[str, Any] | None:
        """None where a constraint rules the point out. `problem` has the shape, the dtype and the chip."""
        chosen = {name: values[index] for (name, values), index in zip(self.grid.items(), point, strict=True)}
        params = self.params | chosen
        known = {**problem, **self.settings, **params}
        # Constraints on the axes alone come first, so that they can guard a derived value against a division by zero.
        if not all(formula(known) for formula in self.where if formula.names.isdisjoint(self.derive)):
            return None
        for name, formula in self.derive.items():
            known[name] = params[name] = formula(known)
        if not all(formula(known) for formula in self.where if not formula.names.isdisjoint(self.derive)):
            return None
        return {name: value for name, value in params.items() if name not in self.helpers}

    @functools.cached_property
    def _labels(self) -> list[list[str]]:
        """For each axis, its values as they stand in a name. Those that would read alike are numbered."""
        axes = []
        for name, values in self.grid.items():
            texts = [f"{name}={value_text(value)}" for value in values]
            counts = Counter(texts)
            axes.append([text if counts[text] == 1 else f"{text}#{index + 1}" for index, text in enumerate(texts)])
        return axes


def takes(target: Target, name: Any) -> bool:
    names = target.parameters()
    return names is None or str(name).strip().lower() in map(str.lower, names)


def table(given: Any, what: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{what} must be a table of names and values, not {reprlib.repr(given)}")
    return dict(given or {})


def constraints(given: Any) -> list[Formula]:
    members = () if given is None else given if isinstance(given, list | tuple) else [given]
    return [Formula(member, "the constraint") for member in members]


def derivations(given: Any) -> dict[str, Formula]:
    return {name: Formula(formula, f"the derived value {name}") for name, formula in table(given, "derive").items()}


def make_strategy(
    name: str | None,
    target: Target,
    settings: dict[str, Any],
    params: Mapping[str, Any],
    grid: Mapping[str, Any],
    where: Sequence[Formula],
    derive: Mapping[str, Formula],
) -> Strategy:
    """Checks every name against the target. A setting wins over what the strategy fixes, as it does in a call."""
    source = f"the grid of {name or target.name}"
    used = {needed for formula in derive.values() for needed in formula.names}
    helpers = {key for key in grid if key in used and not takes(target, key)}
    used.update(needed for formula in where for needed in formula.names)
    helpers |= {key for key in derive if key in used and not takes(target, key)}

    axes: dict[str, list[Any]] = {}
    for key, given in grid.items():
        values = listed(given, key)
        if key not in helpers:
            accepted = [target.checked({key: value}, source) for value in values]
            (key,) = accepted[0]
            values = [one[key] for one in accepted]
        if key in axes:
            raise InputError(f"the grid gives {key} twice; list all its values in one place")
        axes[key] = list({repr(value): value for value in values}.values())
    fixed = target.checked(params, f"the strategy {name}")

    known = [*PROBLEM_NAMES, *settings, *fixed, *axes]
    for key, formula in derive.items():
        if key in axes:
            raise InputError(f"{key} is both derived and in the grid; leave one out")
        if key not in helpers and (names := target.parameters()) is not None and key not in names:
            raise InputError(f"the derived values of {name or target.name}: {unknown('parameter', key, names)}")
        formula.check_names(known)
        known.append(key)
    for formula in where:
        formula.check_names(known)
    for key in (*axes, *derive):
        if key in settings:
            raise InputError(f"{key} is both set and in the grid; leave one out")
    for key in (*axes, *derive, *fixed):
        if key in target.attributes:
            raise InputError(f"{key} changes what {target.name} computes, so it can be set but is no part of a tiling")
    return Strategy(
        name=name,
        target=target,
        settings=settings,
        params={key: settings.get(key, value) for key, value in fixed.items()},
        grid=axes,
        where=where,
        derive=dict(derive),
        helpers=frozenset(helpers),
    )

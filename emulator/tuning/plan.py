"""A sweep's cases and the strategies for each. Bad input is refused here, before anything runs."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascemu.chips import Chip, figure_key, load_chip
from ascemu.errors import InputError
from ascemu.ops.status import OperatorError
from ascemu.ops.tensors import dtype_name
from ascemu.runtime.device import Device
from ascemu.tuning.ranges import listed
from ascemu.tuning.results import Case, Shape, shape_text, value_text
from ascemu.tuning.space import Point, Strategy, table
from ascemu.tuning.strategies import Strategies

MOST_MACHINES = 1_000
MOST_CANDIDATES = 100_000  # that are all run on one case
MOST_TRIALS = 1_000_000  # in a whole sweep


@dataclass(frozen=True)
class Machine:
    """A variant of a chip, with the strategies as they are on it."""

    name: str
    varied: tuple[tuple[str, float], ...]
    device: Device
    strategies: list[Strategy]


@dataclass(frozen=True, order=True)
class Choice:
    """A point of a strategy's grid. Choices sort in the order in which the user gave them."""

    strategy: int
    point: Point


class Plan:
    def __init__(
        self,
        strategies: Strategies,
        device: Device,
        shapes: Sequence[Shape | None],
        dtypes: Sequence[Any],
        chips: Sequence[Any],
        vary: Any,
    ) -> None:
        self.targets, self.loaded = strategies.targets, strategies.loaded
        self.machines: dict[tuple[str, tuple[tuple[str, float], ...]], Machine] = {}
        for name, varied, chip in _variants(chips or [device.chip], table(vary, "vary")):
            with device.replace(timing=True, chip=chip) as variant:
                self.machines[name, varied] = Machine(name, varied, variant, strategies.on_device())
        self._dtypes = {dtype_label(dtype): dtype for dtype in dtypes or [None]}
        self.shapes = shapes or [next(filter(None, (target.default_shape() for target in self.targets)), None)]

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(target.name for target in self.targets))

    @property
    def space(self) -> int:
        """The most candidates that a case has, before constraints and without default tilings."""
        sizes = (
            sum(each.size for each in machine.strategies if not each.default) for machine in self.machines.values()
        )
        return max(sizes) or 1

    def cases(self, runs_each: int) -> list[Case]:
        """All of them, checked, if the sweep is not too large with so many trials for each."""
        if runs_each > MOST_CANDIDATES:
            raise InputError(
                f"the grid has {runs_each:,} candidates, more than the {MOST_CANDIDATES:,} that can all be run; "
                "give fewer values, or let `tune` sample them"
            )
        count = len(self.machines) * len(self._dtypes) * len(self.shapes)
        if count * runs_each > MOST_TRIALS:
            raise InputError(
                f"the sweep has {count * runs_each:,} trials ({runs_each:,} candidates on {count:,} combinations of "
                f"shape, type and chip), more than the limit of {MOST_TRIALS:,}; give fewer values"
            )
        combinations = itertools.product(self.machines, self._dtypes, self.shapes)
        cases = [Case(shape, dtype, name, varied) for (name, varied), dtype, shape in combinations]
        for case in cases[: len(self._dtypes) * len(self.shapes)]:
            self.check(case)
        return cases

    def machine(self, case: Case) -> Machine:
        return self.machines[case.chip, case.varied]

    def strategy(self, case: Case, choice: Choice) -> Strategy:
        return self.machine(case).strategies[choice.strategy]

    def dtype(self, case: Case) -> Any:
        """As the user gave it, which is what a function expects."""
        return self._dtypes[case.dtype]

    def params(self, case: Case, choice: Choice) -> dict[str, Any] | None:
        """None where a constraint rules the choice out."""
        problem = {"shape": case.shape, "dtype": self.dtype(case), "chip": self.machine(case).device.chip}
        return self.strategy(case, choice).params_at(choice.point, problem)

    def choices(self, case: Case) -> Iterator[Choice]:
        strategies = enumerate(self.machine(case).strategies)
        every = (Choice(index, point) for index, strategy in strategies for point in strategy.points())
        return (choice for choice in every if self.params(case, choice) is not None)

    def check(self, case: Case) -> None:
        """A case that only some operators refuse is left to the other strategies."""
        machine, refusals = self.machine(case), []
        for strategy in machine.strategies:
            names = {**strategy.params, **strategy.grid, **strategy.derive}.keys() - strategy.helpers
            try:
                with machine.device:
                    strategy.target.check_call(case.shape, self.dtype(case), dict.fromkeys(names) | strategy.settings)
            except OperatorError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(machine.strategies):
            raise refusals[0]


def nothing_left(case: Case) -> InputError:
    on = f" on the shape {shape_text(case.shape)}" if case.shape else ""
    return InputError(f"the constraints leave no candidate{on} for {case.machine}")


def dtype_label(dtype: Any) -> str | None:
    if dtype is None:
        return None
    with contextlib.suppress(InputError, TypeError):
        return str(dtype) if isinstance(dtype, int) else dtype_name(dtype)
    return value_text(dtype)


def _variants(given: Sequence[Any], vary: Mapping[str, Any]) -> list[tuple[str, tuple[tuple[str, float], ...], Chip]]:
    """Each chip with each combination of the varied figures, under a name of its own."""
    axes = {figure_key(key): listed(values, key) for key, values in vary.items()}
    if len(axes) < len(vary):
        raise InputError("a figure is varied twice; list all its values in one place")
    chips = list(dict.fromkeys(map(load_chip, given)))
    if (count := len(chips) * math.prod(map(len, axes.values()))) > MOST_MACHINES:
        raise InputError(f"that is {count:,} variants of chips, more than the limit of {MOST_MACHINES:,}")
    variants, seen = [], Counter[str]()
    for chip in chips:
        seen[chip.name] += 1
        if seen[chip.name] > 1:  # two files may state one name
            chip = replace(chip, name=f"{chip.name} ({seen[chip.name]})")
        for values in itertools.product(*axes.values()):
            variant = chip.varied(dict(zip(axes, values, strict=True)))
            variants.append((chip.name, tuple(zip(axes, values, strict=True)), variant))
    return variants

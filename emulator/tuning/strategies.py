"""From what the user wrote about targets, grids and strategies to checked `Strategy` values."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu.errors import InputError, unknown
from ascemu.files import known_keys
from ascemu.tuning.formulas import PROBLEM_NAMES
from ascemu.tuning.loading import Loaded, find
from ascemu.tuning.ranges import listed
from ascemu.tuning.space import Strategy, constraints, derivations, make_strategy, table, takes
from ascemu.tuning.targets import OperatorTarget, Target, as_target

DEFINITION_KEYS = ("target", "grid", "where", "derive", "params")


@dataclass(frozen=True)
class _Definition:
    name: str | None
    target: Target
    params: Mapping[str, Any]
    grid: Mapping[str, Any]
    where: Any = None
    derive: Any = None
    own_target: bool = False


class Strategies:
    """A sweep's strategies, with their targets loaded. Default grids depend on the chip, so `on_device` ends the work.

    The sweep's own `grid`, `where`, `derive` and `settings` go to every strategy that has the names they use.
    """

    def __init__(self, target: Any, strategies: Any, inputs: Sequence[Any] | None, tuning: bool, **shared: Any) -> None:
        self.loaded: list[Loaded] = []
        self.targets: list[Target] = []
        self._given: list[Any] = []
        self._inputs, self._tuning = inputs, tuning
        self._grid, self._settings = table(shared["grid"], "grid"), table(shared["settings"], "attributes")
        self._where, self._derive = constraints(shared["where"]), derivations(shared["derive"])
        if isinstance(target, Mapping):
            chosen = _chosen(target, strategies)
            self._definitions = [self._with_own_target(str(name), chosen[name]) for name in chosen]
        else:
            self._definitions = self._of_one_target(self._load(target), strategies)
        if inputs is not None and not any(isinstance(each, OperatorTarget) for each in self.targets):
            raise InputError("inputs are for an operator; a function makes its own")

    def _load(self, given: Any) -> Target:
        for earlier, target in zip(self._given, self.targets, strict=True):
            if earlier is given or (isinstance(given, str) and earlier == given):
                return target
        self._given.append(given)
        self.loaded.append(find(given))
        self.targets.append(as_target(self.loaded[-1].value, self._inputs))
        return self.targets[-1]

    def _with_own_target(self, name: str, given: Any) -> _Definition:
        if isinstance(given, tuple | list):
            if not 1 <= len(given) <= 2:
                raise InputError(f"the strategy {name} must be a target and a grid, not {reprlib.repr(given)}")
            given = dict(zip(DEFINITION_KEYS, given, strict=False))
        parts = known_keys(given if isinstance(given, Mapping) else {"target": given}, DEFINITION_KEYS, name)
        if "target" not in parts:
            raise InputError(f"the strategy {name} lacks its target")
        target, params = self._load(parts["target"]), parts.get("params")
        params = _named(target, params)[1] if isinstance(params, str) else table(params, f"the params of {name}")
        grid = table(parts.get("grid"), f"the grid of {name}")
        return _Definition(name, target, params, grid, parts.get("where"), parts.get("derive"), own_target=True)

    def _of_one_target(self, target: Target, strategies: Any) -> list[_Definition]:
        given_nothing = not (strategies or self._grid or self._derive)
        searches_own_grid = self._tuning and self._default_grid(target, ())
        if given_nothing and not searches_own_grid:
            strategies = list(target.strategies)
        if not isinstance(strategies, Mapping):
            strategies = dict.fromkeys(map(str, listed(strategies, "strategies")) if strategies else ())
        named = [
            _named(target, str(name)) if params is None else (str(name), table(params, f"the strategy {name}"))
            for name, params in strategies.items()
        ]
        return [_Definition(name, target, params, {}) for name, params in named] or [_Definition(None, target, {}, {})]

    def _default_grid(self, target: Target, fixed: Iterable[str]) -> dict[str, list[Any]]:
        taken = {str(name).lower() for name in (*self._settings, *self._derive, *fixed)}
        return {name: values for name, values in target.default_grid().items() if name.lower() not in taken}

    def on_device(self) -> list[Strategy]:
        """For the current device. The default tilings come last, so that one wins only by being faster."""
        strategies = [self._strategy(definition) for definition in self._definitions]
        for formula in self._where:
            if not any(formula in strategy.where for strategy in strategies):
                formula.check_names([name for strategy in strategies for name in strategy.names])
                formula.check_names(strategies[0].names)  # it mixes the names of several strategies
        for target in self.targets if self._tuning else ():
            own = [strategy for strategy in strategies if strategy.target is target]
            if target.has_default:
                alone = len(own) == 1 and not own[0].params
                name = own[0].name if alone else None if len(self.targets) == 1 else target.name
                strategies = [each for each in strategies if not (alone and each is own[0] and each.is_bare)]
                strategies.append(Strategy(name=name, target=target, settings=own[0].settings, default=True))
        return strategies

    def _share(self, target: Target, shared: Mapping[str, Any], what: str) -> dict[str, Any]:
        """Those of the sweep's names that are this target's. One that is nobody's is refused, or else a helper."""
        if len(self.targets) == 1:
            return dict(shared)
        used = {name for formula in (*self._where, *self._derive.values()) for name in formula.names}
        unowned = [name for name in shared if not any(takes(other, name) for other in self.targets)]
        if strange := [name for name in unowned if name not in used]:
            known = [name for other in self.targets for name in other.parameters() or ()]
            raise InputError(f"{what}: {unknown('parameter', strange[0], known)}")
        return {name: value for name, value in shared.items() if takes(target, name) or name in unowned}

    def _strategy(self, definition: _Definition) -> Strategy:
        target, own = definition.target, {str(name).lower() for name in definition.grid}
        settings = target.checked(self._share(target, self._settings, "the settings"), f"the settings of {target.name}")
        shared = self._share(target, self._grid, "the grid")
        grid = {**{name: values for name, values in shared.items() if str(name).lower() not in own}, **definition.grid}
        derive = self._share(target, self._derive, "the derived values") | derivations(definition.derive)
        if not grid and not derive and (definition.name is None or (definition.own_target and self._tuning)):
            grid = self._default_grid(target, definition.params)
            if not grid and definition.name is None and not (self._tuning and target.has_default):
                raise InputError(f"{target.name} offers no tilings of its own; give a grid, such as tile=1024,4096")
        names = {str(name).lower() for name in (*PROBLEM_NAMES, *settings, *definition.params, *grid, *derive)}
        where = [formula for formula in self._where if {name.lower() for name in formula.needed} <= names]
        where += constraints(definition.where)
        return make_strategy(definition.name, target, settings, definition.params, grid, where, derive)


def _named(target: Target, name: str) -> tuple[str, Mapping[str, Any]]:
    for known, params in target.strategies.items():
        if known.lower() == name.lower():
            return known, params
    raise InputError(f"{target.name}: {unknown('strategy', name, target.strategies)}")


def _chosen(definitions: Mapping[Any, Any], names: Any) -> Mapping[Any, Any]:
    """Beside strategies with their own targets, `strategies` picks among them."""
    if not definitions:
        raise InputError("give at least one strategy")
    if not names:
        return definitions
    spelling = {str(name).lower(): name for name in definitions}
    for name in (wanted := list(map(str, names if isinstance(names, Mapping) else listed(names, "strategies")))):
        if name.lower() not in spelling:
            raise InputError(unknown("strategy", name, map(str, definitions)))
    return {spelling[name.lower()]: definitions[spelling[name.lower()]] for name in wanted}

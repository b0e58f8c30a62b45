"""An operator as data: its prototype and its host functions, checked against each other."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ascemu.errors import InputError, unknown
from ascemu.ops.checking import Tolerance
from ascemu.ops.example import Example
from ascemu.ops.prototype import RESERVED_NAMES, Prototype
from ascemu.ops.status import FAMILIES
from ascemu.ops.tiling import Option, Tiling


@functools.lru_cache(maxsize=256)
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def call_by_name(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call `function` with those of `values` that it names, or with all if it takes `**keywords`."""
    parameters = parameters_of(function)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return function(**values)
    wanted = [name for name, parameter in parameters.items() if name in values or parameter.default is parameter.empty]
    return function(**{name: values.get(name) for name in wanted})


@dataclass(frozen=True, eq=False, repr=False)
class OperatorSpec:
    """The parts of an `Operator`, which describes them."""

    prototype: Prototype
    _: KW_ONLY
    tiling: Callable[..., Tiling]
    kernel: Any
    infer: Callable[..., Any] | None = None
    reference: Callable[..., Any] | None = None
    tolerance: Tolerance | Callable[..., Tolerance] | None = None
    options: Sequence[Option] = ()
    strategies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    example: Example = field(default_factory=Example)
    aliases: Mapping[str, str] = field(default_factory=dict)
    summary: str = ""
    statuses: str = "aclnn"

    def __post_init__(self) -> None:
        names, options = self.prototype.names, [option.name for option in self.options]
        given = self.prototype.parameters
        for name in options:
            if [*names, *options, *RESERVED_NAMES].count(name) > 1:
                raise InputError(f"{self.name}: the option name {name!r} is already in use; choose another")
        for strategy, values in self.strategies.items():
            for name in values.keys() - set(options):
                raise InputError(f"{self.name}, strategy {strategy}: {unknown('option', name, options)}")
        for alias, name in self.aliases.items():
            if alias in (*names, *options, *RESERVED_NAMES) or name not in given:
                raise InputError(f"{self.name}: the alias {alias!r} must be a new name for one of {', '.join(given)}")
        if self.statuses not in FAMILIES:
            raise InputError(f"{self.name}: {unknown('family of statuses', self.statuses, FAMILIES)}")
        self._check_parameters("infer", self.infer, names)
        self._check_parameters("tiling", self.tiling, [*names, *options, "chip"])
        self._check_parameters("reference", self.reference, given)
        self._check_parameters("tolerance", self.tolerance, names)
        self._check_parameters("example", self.example.inputs, [*given, "shape", "dtype"])
        for output in self.prototype.outputs if self.infer is None else ():
            if not self.prototype.has_known_shape(output):
                raise InputError(f"{self.name}: the inputs' shape symbols do not give {output.name}'s; pass `infer`")

    def _check_parameters(self, role: str, function: Any, known: list[str]) -> None:
        for name, parameter in parameters_of(function).items() if callable(function) else ():
            needed = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
            if needed and name not in known:
                raise InputError(f"{self.name}: its {role} function asks for an {unknown('name', name, known)}")

    @property
    def name(self) -> str:
        return self.prototype.name

    @property
    def keywords(self) -> list[str]:
        """The names that a call takes."""
        return [*self.prototype.parameters, *(option.name for option in self.options), *self.aliases, "out", "strategy"]

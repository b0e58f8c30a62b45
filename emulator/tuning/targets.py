"""What a sweep runs: an operator, a function that launches kernels, or anything else that is a `Target`."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from ascemu import kernels, ops
from ascemu.errors import InputError
from ascemu.files import known_keys
from ascemu.ops.values import typed
from ascemu.runtime.device import current_device
from ascemu.tuning.results import Shape

USUAL_FUNCTION = "run"


@runtime_checkable
class Target(Protocol):
    """Its pickle is its identity: stored trials are keyed on that, and on the files that `run` opens."""

    @property
    def name(self) -> str: ...

    @property
    def strategies(self) -> Mapping[str, Mapping[str, Any]]:
        """Its own named tilings."""

    @property
    def has_default(self) -> bool:
        """Whether it chooses a tiling when it is given none. `tune` then always tries that."""

    @property
    def attributes(self) -> Collection[str]:
        """Those of its parameters that change what it computes, and so may be set but not swept."""

    def default_grid(self) -> dict[str, list[Any]]:
        """What `tune` searches on the current device when it is given no grid."""

    def default_shape(self) -> Shape | None: ...

    def parameters(self) -> Collection[str] | None:
        """The names that a grid or a setting may give. None if it takes any."""

    def checked(self, params: Mapping[str, Any], source: str) -> dict[str, Any]:
        """`params` under their own names and types. A name or a type that could never be right is an InputError."""

    def check_call(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> None:
        """Refuse, without running anything, a call that no tiling would mend."""

    def run(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> Any:
        """Launch on the current device, and return a verdict on the result, if there is one."""


@dataclass
class OperatorTarget:
    """`operator` is a name if it is the library's, which every worker has."""

    operator: ops.Operator | str
    inputs: Sequence[Any] | None = None
    _generated: dict[str, list[Any]] = field(default_factory=dict)

    has_default = True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_generated": {}}

    @property
    def definition(self) -> ops.Operator:
        return getattr(kernels, self.operator) if isinstance(self.operator, str) else self.operator

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def strategies(self) -> Mapping[str, Mapping[str, Any]]:
        return self.definition.strategies

    @property
    def attributes(self) -> Collection[str]:
        return [attribute.name for attribute in self.definition.prototype.attributes]

    def default_grid(self) -> dict[str, list[Any]]:
        return self.definition.search_space()

    def default_shape(self) -> Shape | None:
        return None if self.inputs is not None else tuple(self.definition.example.shape)

    def parameters(self) -> Collection[str]:
        return [*(option.name for option in self.definition.options), *self.attributes]

    def checked(self, params: Mapping[str, Any], source: str) -> dict[str, Any]:
        """A value out of range is let through, to fail one candidate."""
        given = known_keys(params, self.parameters(), source)
        for option in self.definition.options:
            if option.name in given and option.type == "string":
                given[option.name] = option.accept(str(given[option.name]), current_device().chip)
            elif option.name in given:
                given[option.name] = typed(given[option.name], option.type, option.name)
        return given

    def check_call(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> None:
        if self.inputs is not None and shape is not None:
            raise InputError("give either inputs or shapes, not both")
        attributes = {name: value for name, value in self._keywords(params).items() if name in self.attributes}
        self.definition.infer_outputs(*self._inputs(shape, dtype, params, values=False), **attributes)

    def run(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> Any:
        operator, values = self.definition, current_device().values
        inputs = self._inputs(shape, dtype, params, values)
        if operator.prototype.in_place:
            inputs = copy.deepcopy(inputs)  # so that no candidate spoils them for the next
        if operator.reference is None and params.keys() - set(self.attributes):
            operator = operator.held_to_default_tiling()
        call = operator.verify if values and operator.reference is not None else operator.run
        return call(*inputs, **self._keywords(params))

    def _keywords(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {**(self.definition.example.attributes if self.inputs is None else {}), **params}

    def _inputs(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any], values: bool) -> Sequence[Any]:
        if self.inputs is not None:
            return self.inputs
        attributes = {name: params[name] for name in self.attributes if name in params}
        if not values:
            return self.definition.input_specs(shape, dtype, **attributes)
        key = repr((shape, dtype, attributes))
        if key not in self._generated:
            self._generated = {key: self.definition.make_inputs(shape, dtype, **attributes)}
        return self._generated[key]


@dataclass
class FunctionTarget:
    """A function that takes a candidate's parameters by name, and `shape` and `dtype` if the sweep has them."""

    function: Callable[..., Any]
    strategies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    has_default = False
    attributes = ()

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        file = self.function.__code__.co_filename if inspect.isfunction(self.function) else ""
        return f"{os.path.basename(file)}:{name}" if name == USUAL_FUNCTION and file.endswith(".py") else name

    def default_grid(self) -> dict[str, list[Any]]:
        return {}

    def default_shape(self) -> Shape | None:
        return None

    def parameters(self) -> Collection[str] | None:
        parameters = inspect.signature(self.function).parameters.values()
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return None
        return [parameter.name for parameter in parameters if parameter.name != "shape"]

    def checked(self, params: Mapping[str, Any], source: str) -> dict[str, Any]:
        names = self.parameters()
        return (
            dict(params) if names is None and isinstance(params, Mapping) else known_keys(params, names or (), source)
        )

    def check_call(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> None:
        try:
            inspect.signature(self.function).bind(**_call_keywords(shape, dtype, params))
        except TypeError as error:
            raise InputError(f"{self.name} cannot be called with the sweep's parameters and shapes: {error}") from None

    def run(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> Any:
        return self.function(**_call_keywords(shape, dtype, params))


def _call_keywords(shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    problem = {"shape": shape, "dtype": dtype}
    return {name: value for name, value in problem.items() if value is not None} | dict(params)


def as_target(value: Any, inputs: Sequence[Any] | None) -> Target:
    if isinstance(value, ops.Operator):
        in_library = value.name in kernels.__all__ and getattr(kernels, value.name) is value
        return OperatorTarget(value.name if in_library else value, inputs)
    if isinstance(value, Target):
        return value
    if not callable(value) or hasattr(value, "__getitem__"):
        raise InputError(
            f"cannot sweep {value!r}: give an operator, or a function that takes the tiling's parameters, "
            "makes its own inputs and launches the kernel"
        )
    return FunctionTarget(value)

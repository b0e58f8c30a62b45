"""What a sweep runs: an operator, or any function that launches kernels."""

from __future__ import annotations

import copy
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from ascemu import kernels, ops
from ascemu.errors import InputError, unknown
from ascemu.files import known_keys
from ascemu.ops.prototype import typed
from ascemu.ops.registry import choose, load_module
from ascemu.runtime.device import current_device
from ascemu.tuning.fingerprint import is_users

Shape = tuple[int, ...]
_USUAL_FUNCTION = "run"


class WrongResult(AssertionError):
    """A candidate's output differs from the reference."""


@dataclass
class OperatorTarget:
    """`operator` is a name if it is the library's, which every worker has."""

    operator: ops.Operator | str
    dtype: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)
    inputs: Sequence[Any] | None = None
    _generated: dict[Shape | None, list[Any]] = field(default_factory=dict)

    @property
    def _operator(self) -> ops.Operator:
        return getattr(kernels, self.operator) if isinstance(self.operator, str) else self.operator

    @property
    def name(self) -> str:
        return self._operator.name

    @property
    def strategies(self) -> Mapping[str, Mapping[str, Any]]:
        return self._operator.strategies

    def default_grid(self) -> dict[str, list[Any]]:
        return self._operator.search_space()

    def default_shape(self) -> Shape | None:
        return None if self.inputs is not None else tuple(self._operator.example.shape)

    def checked(self, params: Mapping[str, Any], source: str) -> dict[str, Any]:
        """A name or a type that no tiling could take is bad input. A value out of range fails one candidate."""
        options = {option.name: option for option in self._operator.options}
        return {
            name: options[name].accept(str(value), current_device().chip)
            if options[name].type == "string"
            else typed(value, options[name].type, name)
            for name, value in known_keys(params, options, source).items()
        }

    def check_call(self, shape: Shape | None, params: Mapping[str, Any]) -> None:
        if self.inputs is not None and shape is not None:
            raise InputError("give either inputs or shapes, not both")
        self._operator.infer_outputs(*self._inputs(shape, values=False), **self._attributes())

    def run(self, shape: Shape | None, params: Mapping[str, Any]) -> bool | None:
        """True if the outputs were checked, None if they could not be."""
        operator, values = self._operator, current_device().values
        # Copies, so that a candidate which writes to its inputs spoils no other.
        inputs, keywords = copy.deepcopy(self._inputs(shape, values)), self._attributes() | dict(params)
        if not values or operator.reference is None:
            operator.run(*inputs, **keywords)
            return None
        for comparison in operator.verify(*inputs, **keywords).comparisons or ():
            _verdict(comparison)
        return True

    def _attributes(self) -> dict[str, Any]:
        return {**(self._operator.example.attributes if self.inputs is None else {}), **self.attributes}

    def _inputs(self, shape: Shape | None, values: bool) -> Sequence[Any]:
        if self.inputs is not None:
            return self.inputs
        if not values:
            return self._operator.input_specs(shape, self.dtype, **self.attributes)
        if shape not in self._generated:
            self._generated = {shape: self._operator.make_inputs(shape, self.dtype, **self.attributes)}
        return self._generated[shape]


@dataclass
class FunctionTarget:
    """A function that takes a candidate's parameters by name, and `shape` if the sweep has shapes."""

    function: Callable[..., Any]
    attributes: dict[str, Any]
    strategies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        file = self.function.__code__.co_filename if inspect.isfunction(self.function) else ""
        return f"{os.path.basename(file)}:{name}" if name == _USUAL_FUNCTION and file.endswith(".py") else name

    def default_grid(self) -> dict[str, list[Any]]:
        return {}

    def default_shape(self) -> Shape | None:
        return None

    def checked(self, params: Mapping[str, Any], source: str) -> dict[str, Any]:
        parameters = inspect.signature(self.function).parameters.values()
        if isinstance(params, Mapping) and any(each.kind is each.VAR_KEYWORD for each in parameters):
            return dict(params)
        return known_keys(params, [each.name for each in parameters if each.name != "shape"], source)

    def check_call(self, shape: Shape | None, params: Mapping[str, Any]) -> None:
        try:
            inspect.signature(self.function).bind(**self._keywords(shape, params))
        except TypeError as error:
            raise InputError(f"{self.name} cannot be called with the sweep's parameters and shapes: {error}") from None

    def run(self, shape: Shape | None, params: Mapping[str, Any]) -> bool | None:
        result = self.function(**self._keywords(shape, params))
        return _verdict(result) if current_device().values else None

    def _keywords(self, shape: Shape | None, params: Mapping[str, Any]) -> dict[str, Any]:
        return {**self.attributes, **({} if shape is None else {"shape": shape}), **params}


Target = OperatorTarget | FunctionTarget


def _verdict(result: Any) -> bool | None:
    if isinstance(result, ops.Result):
        return all(map(_verdict, result.comparisons)) if result.comparisons else None
    if isinstance(result, ops.Comparison):
        if not result.passed:
            raise WrongResult("; first at ".join(line.strip() for line in str(result).split("\n")[:2]))
        return True
    if not isinstance(result, bool | np.bool_):
        return None
    if not result:
        raise WrongResult("the function returned False")
    return True


def resolve(target: Any, dtype: Any, attributes: Mapping[str, Any], inputs: Sequence[Any] | None) -> Target:
    if isinstance(target, ops.Operator):
        known = [*(each.name for each in target.prototype.attributes), *(each.name for each in target.options)]
        in_library = target.name in kernels.__all__ and getattr(kernels, target.name) is target
        attributes = known_keys(attributes, known, f"the attributes of {target.name}")
        return OperatorTarget(target.name if in_library else target, dtype, attributes, inputs)
    if not callable(target) or hasattr(target, "__getitem__") or inputs is not None:
        raise InputError(
            f"cannot sweep {target!r}: give an operator, or a function that takes the tiling's parameters, "
            "makes its own inputs and launches the kernel"
        )
    found = FunctionTarget(target, {})
    found.attributes = found.checked({**attributes, **({} if dtype is None else {"dtype": dtype})}, found.name)
    return found


def names_file(target: Any) -> bool:
    return isinstance(target, str | os.PathLike) and (os.fspath(target).endswith(".py") or ".py:" in os.fspath(target))


@dataclass(frozen=True)
class Subject:
    """An operator or a function, and the files that it has just been loaded from, if any."""

    value: Any
    files: list[str] = field(default_factory=list)


def find(target: Any) -> Subject:
    """An operator or a function; or its name: NAME, FILE.py or FILE.py:NAME."""
    if names_file(target):
        text = os.fspath(target)
        path, _, name = text.rpartition(":") if ".py:" in text else (text, "", "")
        return Subject(_in_file(path, name), _files_beside(path))
    if isinstance(target, str | os.PathLike):
        return Subject(ops.find(target))
    return target if isinstance(target, Subject) else Subject(target)


def _files_beside(path: str) -> list[str]:
    """Of the user's modules that are loaded, those in the folder of `path` or below it."""
    folder = os.path.dirname(os.path.realpath(path)) + os.sep
    loaded = (vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType)
    return sorted(
        {each["__file__"] for each in loaded if str(each.get("__file__")).startswith(folder) and is_users(each)}
    )


def _in_file(path: str, name: str) -> Any:
    module, operators = load_module(path)
    functions = {key: value for key, value in vars(module).items() if callable(value) and not key.startswith("_")}
    if name in operators or (operators and not name):
        return choose(operators, name, path)
    if (name or _USUAL_FUNCTION) in functions:
        return functions[name or _USUAL_FUNCTION]
    own = [key for key, value in functions.items() if getattr(value, "__module__", None) == module.__name__]
    if name:
        raise InputError(f"{path}: {unknown('operator or function', name, [*operators, *own])}")
    raise InputError(
        f"{path} registers no operator and has no function `{_USUAL_FUNCTION}`; "
        f"name the function that launches the kernel, as in {path}:NAME"
    )

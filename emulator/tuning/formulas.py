"""A grid's constraints and derived values: functions, or expressions that can only compute."""

from __future__ import annotations

import ast
import inspect
import math
import reprlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import simpleeval

from ascemu.errors import InputError, unknown
from ascemu.ops.tensors import TensorSpec

PROBLEM_NAMES = ("shape", "dtype", "chip")
_FUNCTIONS = {
    "abs": abs,
    "int": int,
    "len": len,
    "max": max,
    "min": min,
    "prod": math.prod,
    "ceil_div": lambda value, divisor: -(-value // divisor),
    "round_up": lambda value, unit: -(-value // unit) * unit,
    "sizeof": lambda dtype: TensorSpec((1,), dtype).nbytes,
}


class Formula:
    """It takes what it needs by name: parameters, `shape`, `dtype` and `chip`. `role` names it in messages."""

    def __init__(self, given: Any, role: str) -> None:
        self._given, self._role = given, role
        self._optional: set[str] = set()
        if isinstance(given, str):
            self._role = f"{role} {reprlib.repr(given)}"
            try:
                self._tree = ast.parse(given.strip(), mode="eval").body
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                raise InputError(f"{self._role} is no expression: {getattr(error, 'msg', error)}") from None
            self.names = {node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name)} - _FUNCTIONS.keys()
            self._evaluator = simpleeval.EvalWithCompoundTypes(functions=dict(_FUNCTIONS))
            del self._evaluator.nodes[ast.Attribute]  # methods would let a sweep file do more than compute
        elif callable(given):
            parameters = inspect.signature(given).parameters.values()
            self.names = {each.name for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
            self._optional = {each.name for each in parameters if each.default is not each.empty}
            self._takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        else:
            raise InputError(f"{role} must be a function or an expression in text, not {reprlib.repr(given)}")

    @property
    def needed(self) -> set[str]:
        return self.names - self._optional

    def check_names(self, known: Collection[str]) -> None:
        if missing := sorted(self.needed - set(known)):
            raise InputError(f"{self._role}: {unknown('name', missing[0], [*known, *_FUNCTIONS])}")

    def __call__(self, values: Mapping[str, Any]) -> Any:
        named = {name: values[name] for name in sorted(self.names) if name in values}
        try:
            if isinstance(self._given, str):
                self._evaluator.names = named
                result = self._evaluator.eval(self._given, previously_parsed=self._tree)
            else:
                result = self._given(**(values if self._takes_all else named))
        except Exception as error:
            at = ", ".join(f"{name}={value}" for name, value in named.items())
            raise InputError(
                f"{self._role} fails{' at ' + at if at else ''}: {type(error).__name__}: {error}"
            ) from None
        return result.item() if isinstance(result, np.generic) else result

"""What rewritten code calls. It reaches this module as a constant, so no name is added to the user's scopes."""

from __future__ import annotations

import operator
import warnings
from typing import Any

from ascemu.jit.loops import tick
from ascemu.jit.pyasc.constexpr import ConstExpr
from ascemu.jit.pyasc.ranges import loop_range, unrolled
from ascemu.jit.pyasc.scalars import (
    NUMBERS,
    OPERATORS,
    ScalarMethods,
    as_in_pyasc,
    floor_divide,
    remainder,
    true_divide,
)
from ascemu.lang.core import Core, current

__all__ = ["as_in_pyasc", "floor_divide", "loop_range", "remainder", "tick", "true_divide", "unrolled", "unwrap"]

unwrap = ConstExpr.unwrap

_IN_PLACE = {
    "/": operator.itruediv,
    "//": operator.ifloordiv,
    "%": operator.imod,
    "+": operator.iadd,
    "-": operator.isub,
    "*": operator.imul,
}


class PortabilityWarning(UserWarning):
    """The kernel runs here with Python's meaning, and pyasc would compile it to something else."""


def update(symbol: str, a: Any, b: Any, left_leads: bool | None = None) -> Any:
    """An augmented assignment. `left_leads` is given under pyasc's rule for mixed types."""
    if not isinstance(a, NUMBERS):
        return _IN_PLACE[symbol](a, b)
    return OPERATORS[symbol][0](a, b) if left_leads is None else as_in_pyasc(symbol, a, b, left_leads)


def with_methods(value: Any) -> Any:
    return ScalarMethods(value) if isinstance(value, NUMBERS) else value


def truth(value: Any) -> Any:
    """pyasc's `and` and `or` give a boolean, not one of their operands."""
    return bool(value) if isinstance(value, NUMBERS) else value


def both(a: Any, b: Any) -> Any:
    return truth(a and b)


def either(a: Any, b: Any) -> Any:
    return truth(a or b)


def pyasc_range(*bounds: Any) -> range:
    steps = loop_range(*(int(bound) if isinstance(bound, float) else bound for bound in bounds))
    if steps.step < 0:
        message = f"pyasc tests its loops with <, so it would not count down in {steps}; count up and subtract"
        warnings.warn(message, PortabilityWarning, stacklevel=2)
    return steps


def specialise(name: str, *values: Any) -> None:
    """Note the compile-time arguments of a helper. pyasc compiles each helper once, with the first that it sees."""
    core = current()
    if isinstance(core, Core):
        first = core.launch.shared.setdefault((specialise, name), values)
        if any(isinstance(old, int | float | str) and old != new for old, new in zip(first, values, strict=False)):
            message = (
                f"{name} is called with the ConstExpr arguments {first} and then with others, and pyasc would use "
                "the first for every call; make them run-time arguments, or write a helper for each value"
            )
            warnings.warn(message, PortabilityWarning, stacklevel=2)

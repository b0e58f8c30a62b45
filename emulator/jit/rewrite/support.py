"""What rewritten code calls. It reaches this module as a constant, so no name is added to the user's scopes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascemu.jit import arithmetic, loops
from ascemu.jit.arithmetic import NUMBERS, fail
from ascemu.jit.pyasc.constexpr import ConstExpr
from ascemu.jit.pyasc.ranges import loop_range, unrolled
from ascemu.jit.pyasc.scalars import ScalarMethods
from ascemu.lang.core import Core, current
from ascemu.lang.matmul.api import MatmulIterator

__all__ = ["arithmetic", "fail", "loop_range", "loops", "unrolled"]
__ascemu_operators__ = True  # see `arithmetic`

unwrap = ConstExpr.unwrap


class Applied:
    """`operands @ Applied(f, last)` is `f(*operands, *last)`, in bytecode that is the same in each Python version."""

    def __init__(self, function: Callable[..., Any], last: tuple[Any, ...]) -> None:
        self._function, self._last = function, last

    def __rmatmul__(self, operands: tuple[Any, ...]) -> Any:
        return self._function(*operands, *self._last)


def with_methods(value: Any) -> Any:
    return ScalarMethods(value) if isinstance(value, NUMBERS) else value


def is_loop(value: Any) -> bool:
    """Whether `with value:` stands for a loop, as it does in pyasc over what `Matmul.iterate` returns."""
    return isinstance(value, MatmulIterator)


def truth(value: Any) -> Any:
    """pyasc's `and` and `or` give a boolean, not one of their operands."""
    return bool(value) if isinstance(value, NUMBERS) else value


def both(a: Any, b: Any) -> Any:
    return truth(a and b)


def either(a: Any, b: Any) -> Any:
    return truth(a or b)


def pyasc_range(*bounds: Any) -> range:
    steps = loop_range(*(int(bound) if isinstance(bound, float) else bound for bound in bounds))
    if steps.step < 0 and steps.start != steps.stop:
        fail("portability", f"pyasc tests its loops with <, so it would not count down in {steps}; count up instead")
    return steps


def specialise(name: str, *values: Any) -> None:
    """Note the compile-time arguments of a helper. pyasc compiles each helper once, with the first that it sees."""
    core = current()
    if isinstance(core, Core):
        first = core.launch.shared.setdefault((specialise, name), values)
        if any(isinstance(old, int | float | str) and old != new for old, new in zip(first, values, strict=False)):
            core.error(
                "portability",
                f"{name} is called with the ConstExpr arguments {first} and then with others, and pyasc would use "
                "the first for every call; make them run-time arguments, or write a helper for each value",
            )

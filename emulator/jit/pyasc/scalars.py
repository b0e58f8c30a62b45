"""Arithmetic on run-time scalars, as the chip's C does it. The values are ordinary Python numbers."""

from __future__ import annotations

import math
import numbers
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ascemu.isa.dtypes import DType, as_dtype, float32, int8, int32
from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind
from ascemu.lang.core import Core, current

INTEGERS = (int, np.integer, np.bool_)
FLOATS = (float, np.floating)
NUMBERS = (*INTEGERS, *FLOATS)


def warn_of_arithmetic(message: str) -> None:
    core = current()
    if isinstance(core, Core):
        core.warn("int-division", message)
    else:
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def true_divide(a: Any, b: Any) -> Any:
    if type(a) is int and type(b) is int and a >= 0 and b > 0:
        return a // b
    if isinstance(a, INTEGERS) and isinstance(b, INTEGERS):
        return _typed_like(_truncate(int(a), int(b), "/")[0], a, b)
    try:
        return a / b
    except ZeroDivisionError:
        if not (isinstance(a, numbers.Real) and isinstance(b, numbers.Real)):
            raise
        return float(a) * math.copysign(math.inf, b)


def floor_divide(a: Any, b: Any) -> Any:
    if type(a) is int and type(b) is int and a >= 0 and b > 0:
        return a // b
    return _divide_integers(a, b, "//") if isinstance(a, INTEGERS) and isinstance(b, INTEGERS) else a // b


def remainder(a: Any, b: Any) -> Any:
    if type(a) is int and type(b) is int and a >= 0 and b > 0:
        return a % b
    return _divide_integers(a, b, "%") if isinstance(a, INTEGERS) and isinstance(b, INTEGERS) else a % b


def _divide_integers(a: Any, b: Any, symbol: str) -> Any:
    left, right, which = int(a), int(b), symbol == "%"
    result = _truncate(left, right, symbol)[which]
    if right and result != (python := divmod(left, right)[which]):
        warn_of_arithmetic(
            f"{left} {symbol} {right} is {result} on the chip, where division rounds toward zero, but {python} in "
            "Python; keep both operands non-negative, as in (a + b - 1) // b or (i + n - 1) % n"
        )
    return _typed_like(result, a, b)


def _truncate(a: int, b: int, symbol: str) -> tuple[int, int]:
    if b == 0:
        message = f"{a} {symbol} 0: an integer divisor must not be zero; test it before dividing"
        core = current()
        if not isinstance(core, Core):
            raise ZeroDivisionError(message)
        if core.core_id.kind is CoreKind.AIC and core.launch.vectors:
            # It may be running the vector side's code, whose scalar loads give it zeros.
            core.warn("int-division", f"{message}, or keep vector-side code under `if asc.ascend_is_aiv():`")
            return 0, 0
        raise Fault("field-range", message)
    quotient = abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))
    return quotient, a - quotient * b


def _typed_like(result: int, a: Any, b: Any) -> Any:
    """A 64-bit operand makes a 64-bit result, which is what lets a large offset pass without `int-overflow`."""
    if isinstance(a, np.uint64) or isinstance(b, np.uint64):
        return np.uint64(result % (1 << 64))
    return np.int64(result) if isinstance(a, np.int64) or isinstance(b, np.int64) else result


Operation = Callable[[Any, Any], Any]

# For each operator: what a marked function does, and what plain Python does.
OPERATORS: dict[str, tuple[Operation, Operation]] = {
    "/": (true_divide, operator.truediv),
    "//": (floor_divide, operator.floordiv),
    "%": (remainder, operator.mod),
    **{
        symbol: (plain, plain)
        for symbol, plain in {
            "+": operator.add,
            "-": operator.sub,
            "*": operator.mul,
            "<": operator.lt,
            "<=": operator.le,
            ">": operator.gt,
            ">=": operator.ge,
            "==": operator.eq,
            "!=": operator.ne,
        }.items()
    },
}


def as_in_pyasc(symbol: str, a: Any, b: Any, left_leads: bool) -> Any:
    """pyasc converts both operands to the type of the run-time one, the left if both are. Floats have 32 bits."""
    operation, plain = OPERATORS[symbol]
    if type(a) is int and type(b) is int:
        return operation(a, b)
    if not (isinstance(a, NUMBERS) and isinstance(b, NUMBERS)):
        return plain(a, b)
    leader, other = (a, b) if left_leads else (b, a)
    if isinstance(leader, FLOATS):
        if symbol == "//":
            operation = true_divide
        if isinstance(leader, np.float64):
            return operation(a, b)
        result = operation(float32(a), float32(b))
        return result if isinstance(result, bool) else float32(result)
    if not isinstance(other, FLOATS) or not math.isfinite(other):
        return operation(a, b)
    result = operation(a, int(b)) if left_leads else operation(int(a), b)
    if result != (python := plain(a, b)):
        warn_of_arithmetic(
            f"{a} {symbol} {b} is {result} in pyasc, which converts both operands to the run-time integer's type, but "
            f"{python} in Python; convert the integer first, as in n.cast(asc.float32)"
        )
    return result


class ScalarMethods:
    """The methods that pyasc gives a run-time scalar. One exists only for the call that names it."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    @property
    def dtype(self) -> DType:
        value = self._value
        if isinstance(value, np.generic):
            return as_dtype(value.dtype)
        return int8 if isinstance(value, bool) else int32 if isinstance(value, int) else float32

    def ceildiv(self, other: Any) -> Any:
        """`(x + y - 1) / y` in C, which rounds up for a positive `y` and an `x` of 0 or more."""
        return true_divide(self._value + other - 1, other)

    def cast(self, dtype: Any) -> Any:
        return number(self._value, dtype)

    def logical_and(self, other: Any) -> bool:
        return bool(self._value and other)

    def logical_or(self, other: Any) -> bool:
        return bool(self._value or other)


def number(value: Any, dtype: Any) -> Any:
    """`value` converted to `dtype`, as a run-time scalar."""
    dtype = as_dtype(dtype)
    return bool(value) if dtype.bits == 1 else dtype(value)

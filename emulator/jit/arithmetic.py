"""Arithmetic on run-time scalars, as the chip's C does it. Marked code calls these in place of Python's operators."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, float32, int32, int64, uint32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind
from ascemu.isa.scalars import BrainFloat, Half, Overflowed, Unsigned32
from ascemu.lang.core import Core, current

__ascemu_operators__ = True  # these stand for Python's own, so what they raise is the kernel's own error

INTEGERS = (int, np.integer, np.bool_)
FLOATS = (float, np.floating)
NUMBERS = (*INTEGERS, *FLOATS)
INT32_MIN, INT32_MAX = -(1 << 31), (1 << 31) - 1

DIVISIONS = ("/", "//", "%")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
SHIFTS = ("<<", ">>")
_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "&": "and", "|": "or"}
_NAMES |= {"^": "xor", "<<": "lshift", ">>": "rshift"}
_IN_PLACE = {symbol: getattr(operator, f"__i{name}__") for symbol, name in _NAMES.items()}
_NAMES |= {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    symbol: getattr(operator, f"__{name}__") for symbol, name in _NAMES.items()
}


class Kind(IntEnum):
    """What is known of a value before the kernel runs. An operator's result has the greater kind of its operands."""

    CONSTANT = 0  # a compile-time value, which keeps Python's rules
    UNSURE = 1  # either; only a function without source has such values
    UNTYPED = 2  # a run-time value of no known width, such as a counter that starts from a literal
    TYPED = 3  # a run-time value whose class gives its type, so that a plain `int` is an int32
    WIDE = 4  # computed from a call that returns int64_t


class Rule(NamedTuple):
    """One operator of a marked function."""

    symbol: str
    kind: int
    in_place: bool = False
    pyasc: bool = False
    left_leads: bool = True  # pyasc converts both operands to the type of the run-time one, the left if both are


def add(a: Any, b: Any, rule: Rule) -> Any:
    if type(a) is int is type(b) and INT32_MIN <= (result := a + b) <= INT32_MAX:
        return result
    return evaluate(a, b, rule)


def subtract(a: Any, b: Any, rule: Rule) -> Any:
    if type(a) is int is type(b) and INT32_MIN <= (result := a - b) <= INT32_MAX:
        return result
    return evaluate(a, b, rule)


def multiply(a: Any, b: Any, rule: Rule) -> Any:
    if type(a) is int is type(b) and INT32_MIN <= (result := a * b) <= INT32_MAX:
        return result
    return evaluate(a, b, rule)


def floor_divide(a: Any, b: Any, rule: Rule) -> Any:
    return a // b if type(a) is int is type(b) and a >= 0 and b > 0 else evaluate(a, b, rule)


def remainder(a: Any, b: Any, rule: Rule) -> Any:
    return a % b if type(a) is int is type(b) and a >= 0 and b > 0 else evaluate(a, b, rule)


def compare(a: Any, b: Any, rule: Rule) -> Any:
    return OPERATORS[rule.symbol](a, b) if type(a) is int is type(b) else evaluate(a, b, rule)


# The commonest operators have a function of their own, which is quick for two small integers.
QUICK = {"+": add, "-": subtract, "*": multiply, "//": floor_divide, "%": remainder} | dict.fromkeys(
    COMPARISONS, compare
)


# Where operands and result are small and not negative, every integer type gives Python's value, and only the result's
# class depends on their types. It is learnt from the general rules, by the operands' classes and the operator.
_RESULT_CLASSES: dict[tuple[type, type, Rule], type] = {}
_NEVER_SMALL = ("/", *SHIFTS)


def _if_small(a: Any, b: Any, symbol: str) -> int | None:
    left, right = int(a), int(b)
    if not (0 <= left <= INT32_MAX and 0 <= right <= INT32_MAX) or (right == 0 and symbol in DIVISIONS):
        return None
    exact = OPERATORS[symbol](left, right)
    return exact if 0 <= exact <= INT32_MAX else None


def evaluate(a: Any, b: Any, rule: Rule) -> Any:
    result_class = _RESULT_CLASSES.get((type(a), type(b), rule))
    if result_class is not None and (exact := _if_small(a, b, rule.symbol)) is not None:
        return result_class(exact)
    if not (isinstance(a, NUMBERS) and isinstance(b, NUMBERS)):
        return (_IN_PLACE if rule.in_place else OPERATORS)[rule.symbol](a, b)
    if isinstance(a, FLOATS) or isinstance(b, FLOATS):
        _refuse_half_arithmetic(a, b, rule)
        result = _mixed_as_in_pyasc(a, b, rule) if rule.pyasc else _floats(a, b, rule.symbol)
    else:
        result = _integers(a, b, rule)
        is_plain = rule.kind != Kind.UNSURE and rule.symbol not in _NEVER_SMALL and not isinstance(result, Overflowed)
        if is_plain and _if_small(a, b, rule.symbol) is not None:
            _RESULT_CLASSES[type(a), type(b), rule] = type(result)
    if rule.kind == Kind.UNSURE and b and result == result and result != OPERATORS[rule.symbol](a, b):
        raise Fault(
            "not-modelled",
            f"{a} {rule.symbol} {b} depends on whether these are run-time values, which cannot be told without the "
            "kernel's source; run it from a file, or cast an operand",
        )
    return result


def negate(a: Any) -> Any:
    return _retyped(-int(a), a) if isinstance(a, Unsigned32 | np.uint64 | Overflowed) else -a


def invert(a: Any) -> Any:
    return _retyped(~int(a), a) if isinstance(a, Unsigned32 | Overflowed) else ~a


def _retyped(value: int, like: Any) -> Any:
    return Overflowed(value, like.cause) if isinstance(like, Overflowed) else _type_of(like)(value)


def warn(code: str, message: str) -> None:
    core = current()
    if isinstance(core, Core):
        core.warn(code, message)
    else:
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def fail(code: str, message: str) -> None:
    """An error after which a kernel can run on. A marked function that the host calls raises it."""
    core = current()
    if not isinstance(core, Core):
        raise Fault(code, message)
    core.error(code, message)


def _type_of(value: Any) -> DType:
    """An integer's type after C's promotions. A plain one that is too large for int32 is typed as a literal is."""
    if isinstance(value, Unsigned32 | np.uint32):
        return uint32
    if isinstance(value, np.uint64) or value >= 1 << 63:
        return uint64
    return int32 if not isinstance(value, np.int64) and INT32_MIN <= value <= INT32_MAX else int64


def _common_type(a: Any, b: Any, rule: Rule) -> DType | None:
    """C's usual conversions. None stands for a signed integer of no known width, which is left unbounded."""
    operands = (a,) if rule.symbol in SHIFTS else (a, b)
    if any(isinstance(each, np.uint64) for each in operands):
        return uint64
    if any(isinstance(each, np.int64) for each in operands):
        return int64
    if rule.kind in (Kind.UNTYPED, Kind.WIDE):
        return None
    types = {_type_of(each) for each in operands}
    if uint32 in types:
        # A literal such as 0x9E3779B9 is unsigned too.
        return uint32 if all(INT32_MIN <= each < 1 << 32 for each in operands) else None
    return int32 if types == {int32} else None


def _integers(a: Any, b: Any, rule: Rule) -> Any:
    symbol, dtype = rule.symbol, _common_type(a, b, rule)
    if isinstance(a, bool | np.bool_) and isinstance(b, bool | np.bool_) and symbol in ("&", "|", "^"):
        return OPERATORS[symbol](a, b)
    left, right = int(a), int(b)
    if dtype is not None and dtype.is_unsigned() and symbol not in SHIFTS:
        left, right = dtype.decode(left), dtype.decode(right)
    if symbol in COMPARISONS:
        result = OPERATORS[symbol](left, right)
        if result != OPERATORS[symbol](int(a), int(b)):
            warn("int-overflow", f"{a} {symbol} {b} is {result} on the chip, which compares them as {dtype}")
        return result
    overflowed = next((each for each in (a, b) if isinstance(each, Overflowed)), None)
    if symbol in DIVISIONS:
        exact = _divide(left, right, rule, quietly=overflowed is not None)
    else:
        exact = OPERATORS[symbol](left, right)
    result = exact if dtype is None else dtype(exact)
    if overflowed is not None:
        return Overflowed(result, overflowed.cause)
    if result != exact and dtype is not None and dtype.is_signed() and not (symbol in SHIFTS and dtype is int64):
        cause = f"{left} {symbol} {right} overflows {dtype}"
        warn("int-overflow", f"{cause}, and wraps to {result}; widen an operand first, as in asc.int64(row) * stride")
        return Overflowed(result, cause)
    return result


def truncate(a: int, b: int) -> int:
    """C's quotient."""
    if b == 0:
        message = f"{a} is divided by 0: an integer divisor must not be zero; test it before dividing"
        core = current()
        if not isinstance(core, Core):
            raise ZeroDivisionError(message)
        if core.core_id.kind is CoreKind.AIC and core.launch.vectors:
            # It may be running the vector side's code, whose scalar loads give it zeros.
            core.warn("int-division", f"{message}, or keep vector-side code under `if asc.ascend_is_aiv():`")
            return 0
        raise Fault("field-range", message)
    return abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))


def _divide(a: int, b: int, rule: Rule, quietly: bool) -> int:
    quotient = truncate(a, b)
    result = a - quotient * b if rule.symbol == "%" else quotient
    if quietly or b == 0 or a % b == 0:
        return result if b else 0
    if rule.symbol == "/":
        (warn if rule.pyasc else fail)(
            "int-division",
            f"{a} / {b} is {result} on the chip, where integers divide as in C, but {a / b:g} in Python; write // for "
            "the quotient, n.ceildiv(d) to round up, or cast first for the fraction, as in n.cast(asc.float32) / d",
        )
    elif result != (python := OPERATORS[rule.symbol](a, b)):
        warn(
            "int-division",
            f"{a} {rule.symbol} {b} is {result} on the chip, where division rounds toward zero, but {python} in "
            "Python; keep both operands non-negative, as in (a + b - 1) // b or (i + n - 1) % n",
        )
    return result


def _floats(a: Any, b: Any, symbol: str) -> Any:
    if symbol == "/" and b == 0:
        return float(a) * math.copysign(math.inf, b)
    return OPERATORS[symbol](a, b)


def _refuse_half_arithmetic(a: Any, b: Any, rule: Rule) -> None:
    """C promotes a half to a wider float operand, and pyasc converts the other operand to the leading one."""
    deciding = [a if rule.left_leads else b] if rule.pyasc else [each for each in (a, b) if isinstance(each, FLOATS)]
    if rule.symbol in COMPARISONS or not all(isinstance(each, Half | BrainFloat) for each in deciding):
        return
    core = current()
    if isinstance(core, Core) and not core.launch.spec.has(Feature.SCALAR_HALF_ARITHMETIC):
        core.error(
            "dtype",
            f"{a} {rule.symbol} {b} would not compile: the scalar unit has no arithmetic on 16-bit floats; "
            "cast each to float32 first, as in x.cast(asc.float32)",
        )


def _mixed_as_in_pyasc(a: Any, b: Any, rule: Rule) -> Any:
    """At least one is a float. pyasc's floats have 32 bits, and its `//` is `/`."""
    leader, other = (a, b) if rule.left_leads else (b, a)
    if isinstance(leader, FLOATS):
        symbol = "/" if rule.symbol == "//" else rule.symbol
        if isinstance(leader, np.float64):
            return _floats(a, b, symbol)
        result = _floats(float32(a), float32(b), symbol)
        return result if isinstance(result, bool) else float32(result)
    if not math.isfinite(other):
        return _floats(a, b, rule.symbol)
    result = _integers(a, int(b), rule) if rule.left_leads else _integers(int(a), b, rule)
    if result != (python := _floats(a, b, rule.symbol)):
        warn(
            "int-division",
            f"{a} {rule.symbol} {b} is {result} in pyasc, which converts both operands to the run-time integer's "
            f"type, but {python} in Python; convert the integer first, as in n.cast(asc.float32)",
        )
    return result


def ceil_divide(a: Any, b: Any) -> Any:
    """`(a + b - 1) / b` in C, which rounds up for a positive `b` and an `a` of 0 or more."""
    total = subtract(add(a, b, Rule("+", Kind.TYPED)), 1, Rule("-", Kind.TYPED))
    if not (isinstance(total, INTEGERS) and isinstance(b, INTEGERS)):
        return evaluate(total, b, Rule("/", Kind.TYPED))
    quotient = truncate(int(total), int(b))
    return quotient if type(total) is int else _retyped(quotient, total)

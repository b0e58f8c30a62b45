"""Scalar arithmetic that the chip has instructions or helpers for. All of it also works outside a kernel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, Any

from ascemu.isa.dtypes import DType, as_dtype, bfloat16, float16, float32, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import system
from ascemu.isa.instructions.vector.numerics import RoundMode
from ascemu.isa.plan import Field, Instruction
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current
from ascemu.lang.integers import whole_number

_ALL_ONES = (1 << 64) - 1
_BIT = Field("count_value", 1)
_INT32_MAX = (1 << 31) - 1
_LARGEST_HALF = 65504.0
_TO_INTEGER: dict[str, Callable[[float], int]] = {
    "CAST_RINT": round,
    "CAST_FLOOR": math.floor,
    "CAST_CEIL": math.ceil,
    "CAST_ROUND": lambda value: int(math.copysign(math.floor(abs(value) + 0.5), value)),
}


def _spend(instruction: Instruction) -> None:
    core = current()
    if isinstance(core, Core):
        core.issue(instruction)


def _matching_bits(instruction: Instruction, value: Any, bit: Any = 1) -> int:
    """The 64 bits of `value`, with a one wherever it has `bit`."""
    _spend(instruction)
    bits = whole_number(value, f"{instruction.name}: value_in") & _ALL_ONES
    return bits if _BIT.checked(bit, instruction.name) else bits ^ _ALL_ONES


@api(cpp="GetBitCount", task=Task.SCALAR, template=("count_value",), cpp_aliases=("ScalarGetCountOfValue",), pure=True)
def get_bit_count(value_in: int, count_value: int = 1) -> int:
    """How many of a uint64's bits equal `count_value`."""
    return _matching_bits(system.COUNT_BITS, value_in, count_value).bit_count()


@api(cpp="GetSFFValue", task=Task.SCALAR, template=("count_value",), cpp_aliases=("ScalarGetSFFValue",), pure=True)
def get_sff_value(value_in: int, count_value: int = 1) -> int:
    """The position of a uint64's lowest bit that equals `count_value`, or -1."""
    bits = _matching_bits(system.FIND_FIRST, value_in, count_value)
    return (bits & -bits).bit_length() - 1


@api(cpp="CountLeadingZero", task=Task.SCALAR, cpp_aliases=("ScalarCountLeadingZero",), pure=True)
def count_leading_zero(value_in: int) -> int:
    """How many zeros a uint64 begins with."""
    return 64 - _matching_bits(system.LEADING_ZEROS, value_in).bit_length()


@api(cpp="CountBitsCntSameAsSignBit", task=Task.SCALAR, pure=True)
def count_bits_cnt_same_as_sign_bit(value_in: int) -> int:
    """How many bits after an int64's sign equal it; -1 if all do."""
    bits = _matching_bits(system.SIGN_BITS, value_in)
    differing = bits ^ _ALL_ONES if bits >> 63 else bits
    return 63 - differing.bit_length() if differing else -1


scalar_get_count_of_value = get_bit_count
scalar_get_sff_value = get_sff_value
scalar_count_leading_zero = count_leading_zero


@api(cpp="ToBfloat16", task=Task.SCALAR, keywords={"fVal": "value_in"}, pure=True)
def to_bfloat16(value_in: float) -> Annotated[float, bfloat16]:
    """The nearest bfloat16, ties to even."""
    _spend(system.TO_BFLOAT16)
    return bfloat16(value_in)


@api(cpp="ToFloat", task=Task.SCALAR, keywords={"bVal": "value_in"}, pure=True)
def to_float(value_in: float) -> Annotated[float, float32]:
    """A bfloat16 as a float32."""
    _spend(system.TO_FLOAT)
    return float32(value_in)


def _half_rounded_to_odd(value: float) -> float:
    if not math.isfinite(value):
        return value
    magnitude = min(abs(value), _LARGEST_HALF)
    bits = float16.encode(magnitude)
    if float16.decode(bits) != magnitude:
        bits = bits - (float16.decode(bits) > magnitude) | 1
    return math.copysign(float16.decode(bits), value)


@api(cpp="ScalarCast", task=Task.SCALAR, template=("T", "dtype", "round_mode"), cpp_aliases=("Cast",), pure=True)
def scalar_cast(value_in: float, dtype: DType | None = None, round_mode: RoundMode | None = None) -> Any:
    """Round a float32 to int32 (RINT, FLOOR, CEIL, ROUND) or float16 (ODD). Alone, it converts to or from bfloat16."""
    target = bfloat16 if dtype is None else as_dtype(dtype)
    mode = getattr(round_mode, "name", round_mode)
    if target is bfloat16 and mode in (None, "CAST_RINT"):
        return to_bfloat16(value_in)
    if target is float32 and mode in (None, "CAST_NONE"):
        return to_float(value_in)
    _spend(system.CONVERT)
    value = float32(value_in)
    if target is float16 and mode == "CAST_ODD":
        return _half_rounded_to_odd(value)
    if target is int32 and isinstance(mode, str) and mode in _TO_INTEGER:
        return 0 if math.isnan(value) else _TO_INTEGER[mode](max(-_INT32_MAX - 1, min(_INT32_MAX, value)))
    raise Fault(
        "dtype",
        f"the scalar Cast has no float32→{target.name} form with {mode}; it takes float16 with CAST_ODD, and int32 "
        f"with {', '.join(_TO_INTEGER)}",
    )


@api(cpp="DivCeil", task=Task.SCALAR, cpp_aliases=("Ceil",), pure=True)
def ceildiv(x: int, y: int) -> int:
    """x / y, rounded up."""
    return (x + y - 1) // y


div_ceil = ceil = ceildiv


@api(cpp="CeilDivision", task=Task.SCALAR, pure=True)
def ceil_division(num1: int, num2: int) -> int:
    """Like `ceildiv`, and 0 for a zero divisor. Neither number may be negative."""
    if num1 < 0 or num2 < 0:
        raise Fault("field-range", f"CeilDivision takes no negative number, but got {num1} and {num2}")
    return ceildiv(num1, num2) if num2 else 0


@api(cpp="AlignUp", task=Task.SCALAR, pure=True)
def align_up(a: int, b: int) -> int:
    """The first multiple of b that is at least a."""
    return ceildiv(a, b) * b

"""The chip's arithmetic on one lane, for compiled code.

A lane of any float type is a float32 here, and one of an integer type is 64 bits wide. float32 holds more than twice a
half's precision, so rounding its sum, product, quotient or root again gives the correctly rounded half.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ascemu.isa import native
from ascemu.isa.dtypes import DType, bfloat16, float16, float32, uint64
from ascemu.isa.native import halves
from ascemu.isa.native.halves import bits_to_float, float_bits

Lane = Any  # a number, in compiled code
Formula = Callable[..., Lane]


class RoundMode(IntEnum):
    CAST_NONE = 0  # CAST_RINT where precision is lost
    CAST_RINT = 1  # to nearest, ties to even
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4  # to nearest, ties away from zero
    CAST_TRUNC = 5
    CAST_ODD = 6  # toward zero, then the last bit is set if anything was lost


def _llvm(name: str) -> Formula:
    """An LLVM intrinsic of one float. Unlike numba's calls into libm, these vectorise."""

    @intrinsic
    def apply(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = args[0].type
            return builder.call(builder.module.declare_intrinsic(name, [kind], ir.FunctionType(kind, [kind])), args)

        return value(value), generate

    return apply


@intrinsic
def _power_of_two(typing_context: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = args[0].type
        bits = builder.shl(builder.add(args[0], word(1023)), word(52))
        return builder.bitcast(bits, context.get_value_type(types.float64))

    return types.float64(types.int64), generate


square_root = _llvm("llvm.sqrt")
_rint, _truncate = _llvm("llvm.rint"), _llvm("llvm.trunc")
_JUST_UNDER_HALF = np.nextafter(np.float32(0.5), np.float32(0))


@native.inline
def _round_away(value: Lane) -> Lane:
    return _truncate(value + math.copysign(_JUST_UNDER_HALF, value))


INTEGRAL: dict[RoundMode, Formula] = {
    RoundMode.CAST_RINT: _rint,
    RoundMode.CAST_FLOOR: _llvm("llvm.floor"),
    RoundMode.CAST_CEIL: _llvm("llvm.ceil"),
    RoundMode.CAST_ROUND: _round_away,
    RoundMode.CAST_TRUNC: _truncate,
}


@native.inline
def is_negative(value: Lane) -> Lane:
    """Whether the sign bit is set, as it is in -0."""
    return np.int32(float_bits(value)) < 0


@native.inline
def maximum(a: Lane, b: Lane) -> Lane:
    """A NaN wins, and +0 is above -0."""
    return a if (a > b) | (a != a) | ((a == b) & is_negative(b)) else b


@native.inline
def minimum(a: Lane, b: Lane) -> Lane:
    return a if (a < b) | (a != a) | ((a == b) & is_negative(a)) else b


@native.inline
def relu(value: Lane) -> Lane:
    return type(value)(0) if value <= 0 else value


_SMALLEST_NORMAL = np.float32(2.0**-126)


@native.inline
def _middle_of_interval(value: Lane, kept_bits: int) -> Lane:
    """The middle of the floats that share a value's sign, exponent and first `kept_bits` bits of fraction."""
    is_subnormal = abs(value) < _SMALLEST_NORMAL
    normal = value * np.float32(2.0**24) if is_subnormal else value
    width = 1 << (23 - kept_bits)
    middle = np.float64(bits_to_float((np.int64(float_bits(normal)) & -width) + width // 2))
    return middle * 2.0**-24 if is_subnormal else middle


@native.inline
def _to_8_fraction_bits(value: Lane) -> Lane:
    """Round a float64 to nearest, by Veltkamp's splitting: its other 44 bits are lost in the subtraction."""
    spread = value * (2.0**44 + 1)
    return np.float32(spread - (spread - value))


@native.inline
def reciprocal_estimate(value: Lane) -> Lane:
    """The estimate that Arm's FRECPE defines, from 256 intervals in each binade."""
    if (value == 0) | (not abs(value) < np.inf):
        return np.float32(1) / value
    return _to_8_fraction_bits(1 / _middle_of_interval(value, 8))


@native.inline
def reciprocal_root_estimate(value: Lane) -> Lane:
    """The estimate that Arm's FRSQRTE defines, from 128 intervals in each binade."""
    if not 0 < value < np.inf:
        return np.float32(1) / square_root(value)
    return _to_8_fraction_bits(1 / square_root(_middle_of_interval(value, 7)))


_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(9, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(13, 0, -2))


@native.inline
def exponential(value: Lane) -> Lane:
    """By a series in float64, which vectorises and gives the same bits on every host."""
    bounded = np.float64(value if value > -110 else np.float32(-110))
    bounded = bounded if bounded < 90 else np.float64(90)
    doublings = np.int32(bounded * (1 / _LN2) + 256.5) - 256
    rest = bounded - doublings * _LN2
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    return np.float32(total * _power_of_two(doublings)) if value == value else value


@native.inline
def logarithm(value: Lane) -> Lane:
    subnormal = value < _SMALLEST_NORMAL
    normal = value * np.float32(2.0**23) if subnormal else value
    doublings = (np.int32(float_bits(normal)) - 0x3F3504F3 >> 23) - (23 if subnormal else 0)  # 0x3F3504F3 is sqrt(1/2)
    mantissa = np.float64(value) * _power_of_two(-doublings)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (ratio * ratio) + coefficient
    if (value > 0) & (value < np.inf):
        return np.float32(total * ratio + np.int32(doublings) * _LN2)
    return np.float32(-np.inf) if value == 0 else np.float32(np.nan) if value < 0 else value


# For each float type: bits to value, and value to the nearest bits.
_FORMATS: dict[DType, tuple[Formula, Formula]] = {
    float16: (halves.half_to_float, halves.float_to_half),
    bfloat16: (halves.bfloat_to_float, halves.float_to_bfloat),
    float32: (bits_to_float, float_bits),
}


def storage(dtype: DType) -> Callable[[int], native.Pointer]:
    """The pointer to an array of `dtype`. Floats are stored by their bits, and types narrower than a byte in bytes."""
    return getattr(native, f"{'i' if dtype.kind == 'i' else 'u'}{8 * dtype.sizeof()}")


@native.inline
def _signed(value: Lane) -> Lane:
    return np.int64(value)


@native.inline
def _unchanged(value: Lane) -> Lane:
    return value


def widening(dtype: DType) -> Formula:
    """From what `storage` holds to a lane."""
    return _FORMATS[dtype][0] if dtype.kind == "f" else _unchanged if dtype is uint64 else _signed


@cache
def narrowing(from_float: bool, target: DType, mode: RoundMode, saturate: bool) -> Formula:
    """From a lane to what `storage` holds."""
    if target.kind == "f":
        to_bits = (
            _FORMATS[target][1] if from_float and mode == RoundMode.CAST_RINT else _directed(from_float, target, mode)
        )
        return _saturating(to_bits, target) if saturate else to_bits
    if from_float:
        return _float_to_integer(target, INTEGRAL[mode], saturate)
    if not saturate:
        return _unchanged
    low, high = _limits(target)
    return native.inline(lambda value: low if value < low else high if value > high else value)


@cache
def rounding(dtype: DType, saturate: bool) -> Formula:
    """From a lane to the lane that storing it as `dtype` would leave: the step between the stages of a compound."""
    narrow, widen = narrowing(dtype.kind == "f", dtype, RoundMode.CAST_RINT, saturate), widening(dtype)
    stored = np.dtype(f"u{dtype.sizeof()}").type if dtype.kind == "f" else dtype.numpy.type
    return native.inline(lambda value: widen(stored(narrow(value))))


@cache
def flushing(formula: Formula, dtype: DType) -> Formula:
    """A formula of one or two lanes, with subnormal inputs and results replaced by zeros of their signs."""
    smallest = np.float32(2.0**-14) if dtype is float16 else _SMALLEST_NORMAL
    flush = native.inline(lambda value: value * np.float32(0) if abs(value) < smallest else value)
    apply = native.inline(formula)
    if formula.__code__.co_argcount == 1:
        return lambda a: flush(apply(flush(a)))
    return lambda a, b: flush(apply(flush(a), flush(b)))


@native.inline
def _nearest_float(value: Lane) -> Lane:
    return np.float32(value)


@native.inline
def _odd_float(value: Lane) -> Lane:
    """Toward zero, with the last bit set if anything was lost, so that rounding it again to 16 bits is exact."""
    nearest = np.float32(value)
    if not (nearest > value) | (nearest < value):
        return nearest
    bits = np.int64(float_bits(nearest))
    return bits_to_float((bits - 1 if abs(nearest) > abs(value) else bits) | 1)


def from_double(target: DType) -> Formula:
    """From a float64 to a lane that `narrowing` rounds as it would the float64 itself."""
    return _nearest_float if target is float32 else _odd_float


def _limits(dtype: DType) -> tuple[int, int]:
    return (-1 << dtype.bits - 1, (1 << dtype.bits - 1) - 1) if dtype.kind == "i" else (0, (1 << dtype.bits) - 1)


def _saturating(to_bits: Formula, target: DType) -> Formula:
    infinity = target.encode(math.inf)

    @native.inline
    def saturated(value: Lane) -> Lane:
        bits = np.int64(to_bits(value))
        magnitude = bits & 0x7FFF
        return 0 if magnitude > infinity else bits - 1 if magnitude == infinity else bits

    return saturated


@native.inline
def _exactly(value: Lane) -> Lane:
    return np.float64(value)


@native.inline
def _with_sticky_bit(value: Lane) -> Lane:
    """A float64 that rounds as the integer would: what does not fit is kept as one low bit."""
    fits = -(1 << 53) < value < 1 << 53
    return np.float64(value if fits else value & ~0x7FF | (0x800 if value & 0x7FF else 0))


def _directed(from_float: bool, target: DType, mode: RoundMode) -> Formula:
    """Round to nearest even, and then step to the neighbour that `mode` wants."""
    widen, nearest = _FORMATS[target]
    as_double = _exactly if from_float else _with_sticky_bit
    to_nearest, ties_away = mode == RoundMode.CAST_RINT, mode == RoundMode.CAST_ROUND
    grows_if_negative, grows_if_positive = mode == RoundMode.CAST_FLOOR, mode == RoundMode.CAST_CEIL
    sticky = int(mode == RoundMode.CAST_ODD)

    @native.inline
    def to_bits(lane: Lane) -> Lane:
        value = as_double(lane)
        bits = np.int64(nearest(np.float32(value)))
        if to_nearest:
            return bits
        size, kept = abs(value), abs(np.float64(widen(bits)))
        if ties_away:
            return bits + 1 if (size > kept) & (size - kept == abs(np.float64(widen(bits + 1))) - size) else bits
        if not (kept > size) | (kept < size):
            return bits
        toward_zero = bits - 1 if kept > size else bits
        return toward_zero + 1 if (grows_if_negative if value < 0 else grows_if_positive) else toward_zero | sticky

    return to_bits


def _float_to_integer(target: DType, integral: Formula, saturate: bool) -> Formula:
    """NaN gives 0. Without saturation the low bits are kept, and an infinity is assumed to give 0."""
    low, high = _limits(target)
    if saturate and target.bits <= 16:
        floor, ceiling = np.float32(low), np.float32(high)

        @native.inline
        def clamped(value: Lane) -> Lane:
            whole = integral(value) if value == value else np.float32(0)
            return np.int32(floor if whole < floor else ceiling if whole > ceiling else whole)

        return clamped
    limit = np.float32(high + 1 if saturate else 2.0**63)
    integer = np.int32 if saturate and target.bits == 32 else np.int64
    below, above = (low, high) if saturate else (0, 0)

    @native.inline
    def converted(value: Lane) -> Lane:
        whole = integral(value)
        inside = np.int64(integer(whole if abs(whole) < limit else np.float32(0)))
        return above if whole >= limit else below if whole <= -limit else inside

    return converted

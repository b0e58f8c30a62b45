"""Mathematical functions as formulas of basic instructions, for float32."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ascemu.isa.dtypes import float32, int32
from ascemu.lang.highlevel.expression import (
    Value,
    exp,
    floor,
    ln,
    polynomial,
    rint,
    sqrt,
    trunc,
    where_negative,
    with_sign,
)

_HUGE = 1e30
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)]
_ARCTANGENT = [(-1) ** n / (2 * n + 1) for n in range(9)]
# π as pieces of eight bits, whose products with a multiple below 2^16 are exact, and what is left of it.
_PI = (201 / 2**6, 253 / 2**18, 170 / 2**26)
_PI_PIECES = (*_PI, math.pi - sum(_PI))


@functools.cache
def _interpolant(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return np.polynomial.chebyshev.cheb2poly(series.coef).tolist()


def _fitted(function: Callable[[float], float], x: Value, low: float, high: float, degree: int) -> Value:
    """`function` between `low` and `high`, by interpolation at Chebyshev points."""
    return polynomial((x - (low + high) / 2) * (2 / (high - low)), _interpolant(function, low, high, degree))


def _parity_sign(k: Value) -> Value:
    """(-1) ** k."""
    return floor(k * 0.5) * 4 - k * 2 + 1


def _small_sine(x: Value) -> Value:
    return polynomial(x * x, _SINE) * x


def _less_multiple_of_pi(x: Value, multiple: Value) -> Value:
    for piece in _PI_PIECES:
        x = x - multiple * piece
    return x


def sin(x: Value) -> Value:
    k = rint(x / math.pi)
    return (_small_sine(_less_multiple_of_pi(x, k)) * _parity_sign(k)).within(1)


def cos(x: Value) -> Value:
    k = rint(x / math.pi + 0.5)
    return (_small_sine(_less_multiple_of_pi(x, k - 0.5)) * _parity_sign(k)).within(1)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def _unit_arctangent(x: Value) -> Value:
    half = x / (sqrt(x * x + 1) + 1)  # the tangent of half the angle
    return polynomial(half * half, _ARCTANGENT) * half * 2


def atan(x: Value) -> Value:
    size = abs(x)
    angle = _unit_arctangent(size.at_most(1 / size))
    return with_sign(where_negative(size - 1, angle, math.pi / 2 - angle), x)


def asin(x: Value) -> Value:
    return _unit_arctangent(x / (sqrt((1 - x) * (x + 1)) + 1)) * 2


def acos(x: Value) -> Value:
    angle = _unit_arctangent(sqrt((1 - abs(x)) / (abs(x) + 1))) * 2
    return where_negative(x, math.pi - angle, angle)


def _half_exp(x: Value) -> Value:
    """exp(|x|) / 2, which is finite for a little longer than exp(|x|)."""
    root = exp(abs(x) * 0.5)
    return root * 0.5 * root


def sinh(x: Value) -> Value:
    half = _half_exp(x)
    return with_sign(half - 0.25 / half, x)


def cosh(x: Value) -> Value:
    half = _half_exp(x)
    return half + 0.25 / half


def tanh(x: Value) -> Value:
    growth = exp(x.within(10) * 2)
    return (growth - 1) / (growth + 1)


def asinh(x: Value) -> Value:
    size = abs(x)
    large, small = size.at_least(1), size.at_most(1)
    return with_sign(ln(large) + ln(small + sqrt(small * small + 1 / (large * large))), x)


def acosh(x: Value) -> Value:
    bounded = x.at_most(1e18)
    return ln(x) + ln(sqrt((bounded - 1) * (bounded + 1)) / bounded + 1)


def atanh(x: Value) -> Value:
    return ln((x + 1) / (1 - x)) * 0.5


def _scaled_erfc(t: float) -> float:
    x = 2 / t - 2
    return math.erfc(x) * math.exp(x * x) / t


def _erf_over_x(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def _upper_tail(x: Value) -> Value:
    """erfc(|x|)."""
    size = abs(x).at_most(10.5)
    t = 2 / (size + 2)
    return _fitted(_scaled_erfc, t, 0.16, 1, 10) * t * exp(-(size * size))


def erfc(x: Value) -> Value:
    tail = _upper_tail(x)
    return where_negative(x, 2 - tail, tail)


def erf(x: Value) -> Value:
    near_zero = _fitted(_erf_over_x, x * x, 0, 1, 6) * x
    return where_negative(abs(x) - 1, near_zero, with_sign(1 - _upper_tail(x), x))


def _lgamma_without_roots(x: float) -> float:
    return math.lgamma(x) / ((x - 1) * (x - 2))


def lgamma(x: Value) -> Value:
    size = abs(x)
    below_one = size - 1
    shifted = where_negative(below_one, size + 1, size)
    low = _fitted(_lgamma_without_roots, shifted, 1, 3, 11) * (shifted - 1) * (shifted - 2) - ln(size.at_most(1))
    inverse = 1 / size
    series = polynomial(inverse * inverse, (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)) * inverse
    stirling = (size - 0.5) * (ln(size) - 1) + series + (math.log(2 * math.pi) - 1) / 2
    positive = where_negative(size - 3, low, stirling)
    reflected = ln(math.pi / (abs(_small_sine((size - rint(size)) * math.pi)) * size)) - positive
    return where_negative(x + 0, reflected, positive)


def digamma(x: Value) -> Value:
    positive = where_negative(x, 1 - x, x)
    inverse = 1 / (positive + 5)
    square = inverse * inverse
    result = polynomial(square, (-1 / 12, 1 / 120, -1 / 252)) * square - inverse * 0.5 - ln(inverse)
    for step in range(4, -1, -1):
        result = result - 1 / (positive + step)
    rest = x - rint(x)
    cotangent = _small_sine((0.5 - abs(rest)) * math.pi) / _small_sine(rest * math.pi)
    return where_negative(x, result - cotangent * math.pi, result)


def sign(x: Value) -> Value:
    return (x * _HUGE * _HUGE).within(1).to(int32).to(float32)  # by way of an integer, a NaN becomes 0


def fmod(x: Value, y: Value) -> Value:
    return x - trunc(x / y) * y.within(float(np.finfo(np.float32).max))


def power(x: Value, y: Value) -> Value:
    y = y.within(_HUGE)  # with the logarithm's bound, this makes x ** 0 and 1 ** y come to 1
    size = exp(ln(abs(x)).within(_HUGE) * y)
    nan_unless_whole = sqrt(-abs(y - rint(y)))
    return where_negative(x + 0, (_parity_sign(y) + nan_unless_whole) * size, size)


def integer_power(x: Value, y: Value) -> Value:
    """By squaring. An exponent above 33 overflows unless x is 0, 1 or -1, so only its parity is kept."""
    y = y.at_most((y << 31 >> 31) + 32).at_least(0)
    result = x.filled(1)
    for bit in range(6):
        result = result * ((y << (31 - bit) >> 31) * (x - 1) + 1)
        x = x * x
    return result


def swish(x: Value, beta: float = 1) -> Value:
    return x / (exp(x * -beta) + 1)


def gelu(x: Value) -> Value:
    """The tanh approximation, written as a sigmoid."""
    return x / (exp((x * x * 0.044715 + 1) * x * -math.sqrt(8 / math.pi)) + 1)


def faster_gelu_v2(x: Value) -> Value:
    """The Ascend C reference's piecewise quadratic."""
    distance = (abs(x) * 0.7071).at_most(1.769) - 1.769
    nudged = x + 1e-12
    return ((distance * distance * -0.1444 + 0.5) * (nudged / abs(nudged)) + 0.5) * x

"""Mathematical functions as formulas of basic instructions.

Each follows the algorithm that the Ascend C reference gives, so that it takes about as many instructions as CANN's.
Like those, it computes every branch for all lanes and then chooses. The polynomials are fitted here.
"""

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
    reciprocal,
    rint,
    sqrt,
    trunc,
    where_below_zero,
    where_negative,
    with_sign,
)

_HUGE = 1e30
_ARCTANGENT = [(-1) ** n / (2 * n + 1) for n in range(9)]
# π as pieces of eight bits, whose products with a multiple below 2^16 are exact, and what is left of it.
_PI = (201 / 2**6, 253 / 2**18, 170 / 2**26)
_PI_PIECES = (*_PI, math.pi - sum(_PI))


# erf(x) / x as a ratio of polynomials in x², with a relative error of 2e-8 up to where erf rounds to 1.
_ERF_LIMIT = 3.92
_ERF_NUMERATOR = (29623.4713, 4998.86472, 1384.8292, 98.8628836, 7.47902648, 0.0538187919)
_ERF_DENOMINATOR = (26253.1184, 13181.1524, 2995.75945, 392.996004, 30.520869, 1)
_DIGAMMA_STEPS = 8  # of the recurrence, after which the asymptotic series is exact to rounding

Divide = Callable[[Value, Value], Value]


@functools.cache
def _odd_series(function: Callable[[float], float], limit: float, degree: int) -> list[float]:
    """The polynomial p for which `function(x)` is x × p(x²), up to `limit`."""
    ratio = np.vectorize(lambda square: function(math.sqrt(square)) / math.sqrt(square))
    series = np.polynomial.Chebyshev.interpolate(ratio, degree, domain=[0, limit * limit])
    return [float(each.real) for each in series.convert(kind=np.polynomial.Polynomial).coef]


def _odd(function: Callable[[float], float], x: Value, limit: float, degree: int) -> Value:
    return polynomial(x * x, _odd_series(function, limit, degree)) * x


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
    return _odd(math.sin, x, 1.6, 4)


def _less_multiple_of_pi(x: Value, multiple: Value) -> Value:
    for piece in _PI_PIECES:
        x = x - multiple * piece
    return x


def sin(x: Value) -> Value:
    k = rint(x / math.pi)
    return _small_sine(_less_multiple_of_pi(x, k)) * _parity_sign(k)


def cos(x: Value) -> Value:
    k = rint(x / math.pi + 0.5)
    return (_small_sine(_less_multiple_of_pi(x, k - 0.5)) * _parity_sign(k)).within(1)


def _tangent_without_poles(x: float) -> float:
    return math.tan(x) * (math.pi / 2 - x) * (math.pi / 2 + x)


def tan(x: Value) -> Value:
    k = rint(x / math.pi)
    exact, rest = x - k * _PI[0] - k * _PI[1], k * (math.pi - _PI[0] - _PI[1])
    # The distances to the poles are small differences, so π/2 is taken in two pieces as well.
    high = float(np.float32(math.pi / 2))
    low = math.pi / 2 - high
    poles = ((high - exact) + (rest + low)) * ((exact + high) - (rest - low))
    return _odd(_tangent_without_poles, exact - rest, 1.6, 5) / poles


def _unit_arctangent(x: Value) -> Value:
    half = x / (sqrt(x * x + 1) + 1)  # the tangent of half the angle
    return polynomial(half * half, _ARCTANGENT) * half * 2


def atan(x: Value) -> Value:
    size = abs(x)
    beyond_one = math.pi / 2 - _unit_arctangent(1 / size)
    return with_sign(where_negative(size - 1, _unit_arctangent(size), beyond_one), x)


def asin(x: Value, degree: int) -> Value:
    knee = math.sqrt(0.5)
    beyond_knee = math.pi / 2 - _odd(math.asin, sqrt((1 - x) * (x + 1)), knee, degree)
    return with_sign(where_negative(abs(x) - knee, _odd(math.asin, abs(x), knee, degree), beyond_knee), x)


def acos(x: Value, degree: int) -> Value:
    return math.pi / 2 - asin(x, degree)


def sinh(x: Value) -> Value:
    return exp(x - math.log(2)) - exp(-math.log(2) - x)


def cosh(x: Value) -> Value:
    half = exp(x - math.log(2))
    return half + 0.25 / half


def tanh(x: Value) -> Value:
    growth = exp(x.within(10) * 2)
    return (growth - 1) / (growth + 1)


def asinh(x: Value) -> Value:
    return with_sign(ln(sqrt(x * x + 1) + abs(x)), x)


def acosh(x: Value) -> Value:
    return ln(sqrt((x - 1) * (x + 1)) + x)


def atanh(x: Value) -> Value:
    return ln((x + 1) / (1 - x)) * 0.5


def _scaled_erfc(t: float) -> float:
    x = 2 / t - 2
    return math.erfc(x) * math.exp(x * x) / t


def _upper_tail(x: Value) -> Value:
    """erfc(|x|)."""
    size = abs(x).at_most(10.5)
    t = 2 / (size + 2)
    return _fitted(_scaled_erfc, t, 0.16, 1, 10) * t * exp(-(size * size))


def erfc(x: Value) -> Value:
    tail = _upper_tail(x)
    return where_negative(x, 2 - tail, tail)


def erf(x: Value) -> Value:
    x = x.within(_ERF_LIMIT)
    square = x * x
    return polynomial(square, _ERF_NUMERATOR) * x / polynomial(square, _ERF_DENOMINATOR)


def taylor_exp(x: Value, terms: int) -> Value:
    """exp of the whole part of x, times the series of the rest up to the power `terms`."""
    if not terms:
        return exp(x)
    whole = floor(x)
    rest = x - whole
    term, total = rest, rest + 1
    for power in range(2, terms + 1):
        term = term * rest * (1 / power)
        total = total + term
    return exp(whole) * total


def _lgamma_without_roots(x: float) -> float:
    return math.lgamma(x) / ((x - 1) * (x - 2))


def _positive_lgamma(x: Value) -> Value:
    shifted = where_negative(x - 1, x + 1, x)
    low = _fitted(_lgamma_without_roots, shifted, 1, 3, 11) * (shifted - 1) * (shifted - 2) - ln(x.at_most(1))
    inverse = 1 / x
    series = polynomial(inverse * inverse, (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)) * inverse
    stirling = (x - 0.5) * (ln(x) - 1) + series + (math.log(2 * math.pi) - 1) / 2
    return where_negative(x - 3, low, stirling)


def lgamma(x: Value) -> Value:
    reflected = ln(math.pi / abs(_small_sine((x - rint(x)) * math.pi))) - _positive_lgamma(1 - x)
    return where_below_zero(x, reflected, _positive_lgamma(abs(x)))


def _positive_digamma(x: Value) -> Value:
    inverse = 1 / (x + _DIGAMMA_STEPS)
    square = inverse * inverse
    result = polynomial(square, (-1 / 12, 1 / 120, -1 / 252)) * square - inverse * 0.5 - ln(inverse)
    for step in reversed(range(_DIGAMMA_STEPS)):
        result = result - 1 / (x + step)
    return result


def digamma(x: Value) -> Value:
    rest = x - rint(x)
    cotangent = _small_sine((0.5 - abs(rest)) * math.pi) / _small_sine(rest * math.pi)
    return where_negative(x, _positive_digamma(1 - x) - cotangent * math.pi, _positive_digamma(x))


def sign(x: Value) -> Value:
    return (x * _HUGE * _HUGE).within(1).to(int32).to(float32)  # by way of an integer, a NaN becomes 0


def fmod(x: Value, y: Value) -> Value:
    return x - trunc(x / y) * y


def power(x: Value, y: Value) -> Value:
    y = y.within(_HUGE)  # with the logarithm's bound, this makes x ** 0 and 1 ** y come to 1
    size = exp(ln(abs(x)).within(_HUGE) * y)
    nan_unless_whole = sqrt(-abs(y - rint(y)))
    return where_below_zero(x, (_parity_sign(y) + nan_unless_whole) * size, size)


def integer_power(x: Value, y: Value) -> Value:
    """By squaring. An exponent above 33 overflows unless x is 0, 1 or -1, so only its parity is kept."""
    clipped = x.within(2)
    x = where_negative(y, ((4 - clipped * clipped) * clipped).within(1), x)  # a negative power is 0, but of 1 and -1
    y = y.at_least(-y)
    y = y.at_most((y << 31 >> 31) + 32)
    result = x.filled(1)
    for bit in range(6):
        result = result * ((y << (31 - bit) >> 31) * (x - 1) + 1)
        x = x * x
    return result


def sigmoid(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def divide(x: Value, y: Value) -> Value:
    return x / y


def divide_roughly(x: Value, y: Value) -> Value:
    """As the GELUs do with `high_performance`."""
    return x * reciprocal(y)


def swish(x: Value, beta: float = 1, divided: Divide = divide) -> Value:
    return divided(x, exp(x * -beta) + 1)


def gelu(x: Value, divided: Divide = divide) -> Value:
    """The tanh approximation, written as a sigmoid whose exponentials cannot overflow."""
    y = (x * x * x * 0.044715 + x) * math.sqrt(8 / math.pi)
    below_zero = exp(y.at_most(0))
    return divided(x, exp(-abs(y)) + 1) * below_zero


def gate_gelu(x: Value) -> Value:
    """The same approximation as GeGLU computes it, which needs no temporary."""
    return x / (exp((x * x + 1 / 0.044715) * x * (-0.044715 * math.sqrt(8 / math.pi))) + 1)


def faster_gelu(x: Value, divided: Divide = divide) -> Value:
    return swish(x, 1.702, divided)


def faster_gelu_v2(x: Value, divided: Divide = divide) -> Value:
    """The reference's piecewise quadratic."""
    distance = abs(x * 0.7071).at_most(1.769) - 1.769
    height = distance * distance * -0.1444 + 0.5
    # A half cannot hold the reference's 1e-12, which keeps 0 from being divided by 0.
    nudged = x + (1e-12 if x.dtype is float32 else 2**-24)
    return (divided(nudged, abs(nudged)) * height + 0.5) * x


def xor(x: Value, y: Value) -> Value:
    return (x | y) & ~(x & y)

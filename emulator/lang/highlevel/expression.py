"""Formulas over tensors, written as ordinary arithmetic. Each operator stands for one basic instruction."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, int16, int32, uint32
from ascemu.lang import vector
from ascemu.lang.core import current
from ascemu.lang.highlevel import sweeps
from ascemu.lang.vector import RoundMode


class Shape(Enum):
    MATRIX = auto()
    ROW = auto()  # one row, which stands for every row
    COLUMN = auto()  # one number for each row, packed
    BLOCKS = auto()  # one number for each row, repeated through a 32-byte block


class Step(Enum):
    """How a value comes about."""

    INPUT = auto()
    LANEWISE = auto()
    REDUCE = auto()  # a MATRIX to a COLUMN, or to a ROW
    SPREAD = auto()  # a COLUMN to BLOCKS
    EXPAND = auto()  # BLOCKS to a MATRIX


class Value:
    """The result of `operation` on `sources` and `scalars`. With `seen_as`, it works on their bits as that type.

    Each new value is appended to `trace`, which the values of one formula share.
    """

    def __init__(
        self, trace: list[Value], shape: Shape, dtype: DType, step: Step = Step.INPUT, sources: tuple[Value, ...] = ()
    ) -> None:
        self.trace = trace
        self.shape = shape
        self.dtype = dtype
        self.step = step
        self.sources = sources
        self.operation: Any = None
        self.scalars: tuple[Any, ...] = ()
        self.seen_as: DType | None = None
        self._blocks: Value | None = None
        trace.append(self)

    def apply(self, operation: Any, *arguments: Any, seen_as: DType | None = None) -> Value:
        sources = (self, *(each for each in arguments if isinstance(each, Value)))
        if sources[-1].shape is not self.shape:
            sources = tuple(each.in_blocks() for each in sources)
        shape = sources[0].shape if sources[-1].shape is sources[0].shape else Shape.MATRIX
        result = Value(self.trace, shape, self.dtype, Step.LANEWISE, sources)
        result.operation, result.scalars, result.seen_as = operation, arguments[len(sources) - 1 :], seen_as
        return result

    def in_blocks(self) -> Value:
        """A COLUMN as BLOCKS, which lane-wise instructions can read along a row. Other shapes stay as they are."""
        if self.shape is not Shape.COLUMN:
            return self
        if self._blocks is None:
            self._blocks = Value(self.trace, Shape.BLOCKS, self.dtype, Step.SPREAD, (self,))
        return self._blocks

    def expanded(self) -> Value:
        """A COLUMN written out as a whole MATRIX."""
        return Value(self.trace, Shape.MATRIX, self.dtype, Step.EXPAND, (self.in_blocks(),))

    def copied(self) -> Value:
        return self.apply(vector.adds, 0, seen_as=sweeps.integers_like(self.dtype))

    def _either(self, on_tensors: Any, on_scalar: Any, other: Value | float) -> Value:
        return self.apply(on_tensors if isinstance(other, Value) else on_scalar, other)

    def __add__(self, other: Value | float) -> Value:
        return self._either(vector.add, vector.adds, other)

    def __mul__(self, other: Value | float) -> Value:
        return self._either(vector.mul, vector.muls, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Value | float) -> Value:
        return self.apply(vector.sub, other) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: float) -> Value:
        return -self + other

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply(vector.div, other) if isinstance(other, Value) else self * (1 / other)

    def __rtruediv__(self, other: float) -> Value:
        return self.filled(other) / self

    def __neg__(self) -> Value:
        return self * -1

    def __abs__(self) -> Value:
        return self.apply(vector.abs)

    def __and__(self, other: Value) -> Value:
        return self.apply(vector.bitwise_and, other, seen_as=int16)

    def __or__(self, other: Value) -> Value:
        return self.apply(vector.bitwise_or, other, seen_as=int16)

    def __invert__(self) -> Value:
        return self.apply(vector.bitwise_not, seen_as=int16)

    def __lshift__(self, bits: int) -> Value:
        return self.apply(vector.shift_left, bits, seen_as=uint32)

    def __rshift__(self, bits: int) -> Value:
        return self.apply(vector.shift_right, bits, seen_as=uint32)

    def at_least(self, other: Value | float) -> Value:
        return self._either(vector.max, vector.maxs, other)

    def at_most(self, other: Value | float) -> Value:
        return self._either(vector.min, vector.mins, other)

    def within(self, limit: float) -> Value:
        return self.at_least(-limit).at_most(limit)

    def filled(self, scalar: float) -> Value:
        """A constant of the same shape and type."""
        result = self.apply(vector.duplicate, scalar)
        result.sources = ()
        return result

    def to(self, dtype: DType) -> Value:
        if dtype is self.dtype:
            return self
        source = self.to(sweeps.between(dtype, self.dtype) or self.dtype)
        result = source.apply(vector.cast, sweeps.rounding(dtype, source.dtype))
        result.dtype = dtype
        return result

    def reduced(self, operation: Any, shape: Shape = Shape.COLUMN) -> Value:
        """Along each row to a COLUMN, or down each column to a ROW."""
        result = Value(self.trace, shape, self.dtype, Step.REDUCE, (self,))
        result.operation = operation
        return result

    def sum(self, shape: Shape = Shape.COLUMN) -> Value:
        return self.reduced(vector.add, shape)

    def max(self) -> Value:
        return self.reduced(vector.max)


def exp(x: Value) -> Value:
    return x.apply(vector.exp)


def ln(x: Value) -> Value:
    return x.apply(vector.ln)


def sqrt(x: Value) -> Value:
    return x.apply(vector.sqrt)


def reciprocal(x: Value) -> Value:
    """The chip's estimate, which is good to 8 bits."""
    return x.apply(vector.reciprocal)


def _whole(x: Value, mode: RoundMode) -> Value:
    if current().launch.spec.has(Feature.WHOLE_LIBRARY):
        return x.apply(vector.cast, mode)
    # The 310P rounds only to an integer type. Floats from 2^23 are whole already, and may not fit one.
    integers = x.apply(vector.cast, mode)
    integers.dtype = int32
    return where_negative(abs(x) - 2.0**23, integers.to(x.dtype), x)


def floor(x: Value) -> Value:
    return _whole(x, RoundMode.CAST_FLOOR)


def ceil(x: Value) -> Value:
    return _whole(x, RoundMode.CAST_CEIL)


def trunc(x: Value) -> Value:
    return _whole(x, RoundMode.CAST_TRUNC)


def rint(x: Value) -> Value:
    return _whole(x, RoundMode.CAST_RINT)


def where_negative(test: Value, then: Value, otherwise: Value) -> Value:
    """Choose by the sign bit. Unlike Compare, this works on any number of lanes and needs no scratch."""
    mask = test.apply(vector.maxs, -1, seen_as=int32).apply(vector.mins, 0, seen_as=int32)
    return (then & mask) | (~mask & otherwise)


def where_below_zero(test: Value, then: Value, otherwise: Value) -> Value:
    """`where_negative`, but -0.0 counts as zero: adding 0.0 clears its sign."""
    return where_negative(test + 0.0, then, otherwise)


def with_sign(magnitude: Value, source: Value) -> Value:
    return magnitude | (source & source.filled(-0.0))


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    result = (x if coefficients[-1] == 1 else x * coefficients[-1]) + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result

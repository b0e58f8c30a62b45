"""Python numbers that remember what C needs to know about them, where a plain `int` or `float` would not say.

They add no arithmetic of their own, so the emulator computes with them as with plain numbers. A front end that follows
C's rules looks at their classes. A plain `int` is an int32 or narrower, and NumPy's scalars serve for 64 bits.
"""

from typing import Self


class Unsigned32(int):
    __slots__ = ()


class Half(float):
    __slots__ = ()


class BrainFloat(float):
    __slots__ = ()


class Overflowed(int):
    """What is left of signed arithmetic that overflowed, or was computed from it. `cause` is the operation."""

    cause: str

    def __new__(cls, value: int, cause: str = "") -> Self:
        self = super().__new__(cls, value)
        self.cause = cause
        return self

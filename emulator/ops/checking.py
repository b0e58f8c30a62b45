"""Comparing an output with the values that were expected."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ascemu.errors import InputError

NEVER_WRITTEN = "never written"
_LISTED = 10
_CHUNK = 1 << 20
NO_PLACES = np.zeros(0, np.intp)


@dataclass(frozen=True)
class Tolerance:
    """An element is right within `atol + rtol * |expected|`, and NaN equals NaN.

    `error_ratio` is the share of the elements that may be wrong.
    """

    rtol: float = 0.0
    atol: float = 0.0
    error_ratio: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value < math.inf:
                raise InputError(f"{name} must be a finite number, 0 or more, not {value}")

    def __str__(self) -> str:
        closeness = f"rtol {self.rtol:.3g}, atol {self.atol:.3g}" if self.rtol or self.atol else "exact"
        return closeness + (f", error ratio {self.error_ratio:g}" if self.error_ratio else "")


EXACT = Tolerance()
_USUAL = {  # for values of about 1
    "float16": Tolerance(2e-3, 1e-3),
    "bfloat16": Tolerance(1.6e-2, 1e-2),
    "float32": Tolerance(1e-4, 1e-5),
    "complex64": Tolerance(1e-4, 1e-5),
}


def usual_tolerance(dtype: np.dtype[Any], expected: Any) -> Tolerance:
    """For an operator that states none: exactness in integers, and in floats a few roundings of a typical value."""
    if dtype.name not in _USUAL:
        return EXACT
    zero = np.zeros((), dtype).real  # `np.finfo` does not know bfloat16
    usual, least = _USUAL[dtype.name], float(np.nextafter(zero, np.ones_like(zero)))
    return replace(usual, atol=max(usual.atol * _typical_size(np.asarray(expected)), least))


def _typical_size(values: np.ndarray) -> float:
    """The mean magnitude, which a few huge values may raise no higher than 1 or the median."""
    wide = np.abs(values.astype(np.result_type(np.float32, values.dtype), copy=False))
    sizes = wide[np.isfinite(wide) & (wide > 0)]
    if not sizes.size:
        return 1.0
    mean = float(sizes.mean(dtype=np.float64))
    return mean if mean <= 1 else min(mean, max(1.0, float(np.median(sizes))))


@dataclass(frozen=True)
class Mismatch:
    index: tuple[int, ...]
    expected: Any
    actual: Any
    origin: str | None = None  # the core and line that last wrote it, if that is known

    def __str__(self) -> str:
        values = f"{list(self.index)}: expected {self.expected!s}, got {self.actual!s}"
        return f"{values}; {self.origin}" if self.origin else values


@dataclass(frozen=True)
class Comparison:
    """`wrong` of the output's `size` elements are outside the tolerance, and `first` lists the earliest.

    `unwritten` of those were never written, which no tolerance forgives.
    """

    name: str
    size: int
    wrong: int
    first: tuple[Mismatch, ...]
    tolerance: Tolerance
    unwritten: int = 0

    @property
    def passed(self) -> bool:
        return not self.unwritten and self.wrong <= self.tolerance.error_ratio * self.size

    def __str__(self) -> str:
        if not self.wrong:
            return f"{self.name}: all {self.size:,} elements match ({self.tolerance})"
        lines = [f"{self.name}: {self.wrong:,} of {self.size:,} elements differ ({self.tolerance})"]
        if self.unwritten:
            lines[0] += f", {self.unwritten:,} of them never written"
        lines += [f"  {mismatch}" for mismatch in self.first]
        if self.wrong > len(self.first):
            lines.append(f"  and {self.wrong - len(self.first):,} more")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. Values are text, because they may be NaN or complex."""
        first = [
            {
                "index": list(each.index),
                "expected": str(each.expected),
                "actual": str(each.actual),
                "origin": each.origin,
            }
            for each in self.first
        ]
        counts = {"size": self.size, "wrong": self.wrong, "unwritten": self.unwritten, "first": first}
        return {"output": self.name, "passed": self.passed, **counts, "tolerance": asdict(self.tolerance)}


def compare(
    actual: np.ndarray,
    expected: Any,
    tolerance: Tolerance = EXACT,
    name: str = "output",
    unwritten: np.ndarray = NO_PLACES,
) -> Comparison:
    """Compare element by element. More precise expected values are first rounded to the output's float type.

    `unwritten` holds the sorted flat indices of elements that are wrong whatever their value.
    """
    expected = np.asarray(expected)
    if expected.shape != actual.shape:
        raise InputError(f"{name} has shape {list(actual.shape)}, but the expected values have {list(expected.shape)}")
    if expected.dtype.kind == "c" and actual.dtype.kind != "c":
        raise InputError(f"{name} is {actual.dtype.name}, but the expected values are complex")
    ours, theirs = actual.reshape(-1), expected.reshape(-1)
    wrong, first = 0, list[Mismatch]()
    for start in range(0, ours.size, _CHUNK):  # in pieces, so that a large output needs little more memory
        places = start + _outside(ours[start : start + _CHUNK], theirs[start : start + _CHUNK], tolerance)
        missed = unwritten[slice(*np.searchsorted(unwritten, (start, start + _CHUNK)))]
        if missed.size:
            places = np.union1d(places, missed)
        wrong += len(places)
        for place in places[: _LISTED - len(first)]:
            index = tuple(map(int, np.unravel_index(place, actual.shape)))
            first.append(Mismatch(index, theirs[place], ours[place], NEVER_WRITTEN if place in missed else None))
    return Comparison(name, actual.size, wrong, tuple(first), tolerance, len(unwritten))


def _outside(actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    with np.errstate(all="ignore"):
        is_float = actual.dtype.kind not in "iub"
        if is_float:
            expected = expected.astype(actual.dtype, copy=False)
        places = np.flatnonzero(actual != expected)
        if not (is_float or tolerance.rtol or tolerance.atol):
            return places
        wide = np.complex128 if actual.dtype.kind == "c" else np.float64
        ours, theirs = actual[places].astype(wide), expected[places].astype(wide)
        close = np.isclose(ours, theirs, tolerance.rtol, tolerance.atol, equal_nan=True)
        if actual.dtype.kind == "c":  # a number with one infinite part is close to nothing as a whole
            parts = np.isclose(ours.view(float), theirs.view(float), tolerance.rtol, tolerance.atol, equal_nan=True)
            close |= parts.reshape(-1, 2).all(axis=1)
        return places[~close]

"""Conversion by looking at a value's two neighbours: slow, and independent of the compiled code."""

import ml_dtypes
import numpy as np

from tests.isa.vector.harness import is_float

WIDE = np.longdouble  # holds any int64 where it has 64 bits of precision


def pick(mode, value, below, above, below_is_even):
    toward_zero, away = np.where(value < 0, above, below), np.where(value < 0, below, above)
    nearest = np.where(value - below < above - value, below, above)
    even, odd = np.where(below_is_even, below, above), np.where(below_is_even, above, below)
    tie = value - below == above - value
    choices = {"FLOOR": below, "CEIL": above, "TRUNC": toward_zero, "ODD": odd, "ROUND": np.where(tie, away, nearest)}
    return np.where(value == below, below, choices.get(mode, np.where(tie, even, nearest)))


@np.errstate(all="ignore")
def converted(given, target, mode):
    value = given.astype(np.float64 if is_float(given.dtype) else np.int64).astype(WIDE)
    if not is_float(target) or given.dtype == target:
        below = np.floor(value)
        whole = np.where(np.isfinite(value), pick(mode, value, below, below + 1, below % 2 == 0), value)
        if is_float(target):
            return (whole + 0).astype(target)
        limits = ml_dtypes.iinfo(target)
        return (
            np.clip(np.where(np.isnan(whole), 0, whole), WIDE(limits.min), WIDE(limits.max))
            .astype(np.int64)
            .astype(target)
        )
    limits = ml_dtypes.finfo(target)
    step = WIDE(2) ** (np.maximum(np.frexp(value)[1] - 1, limits.minexp) - limits.nmant)
    below = np.floor(value / step)
    rounded = np.copysign(pick(mode, value, below * step, (below + 1) * step, below % 2 == 0), value)
    stays_finite = {"TRUNC": True, "ODD": True, "FLOOR": value > 0, "CEIL": value < 0}.get(mode, False)
    rounded = np.where(stays_finite, np.clip(rounded, float(limits.min), float(limits.max)), rounded)
    return np.where(np.isfinite(value), rounded, value).astype(np.float64).astype(target)

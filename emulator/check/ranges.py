"""Which of many ranges or rectangles of addresses overlap a write, found by sorting."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.int64]
Flags = NDArray[np.bool_]


def meets_a_write(low: Words, high: Words, writes: Flags) -> Flags:
    """Which ranges overlap another, one of the two being a write."""
    met = np.zeros(len(low), bool)
    written, read = np.flatnonzero(writes), np.flatnonzero(~writes)
    if not len(written):
        return met
    written = written[np.argsort(low[written], kind="stable")]
    starts, reach = low[written], np.maximum.accumulate(high[written])
    met[written[1:]] = starts[1:] < reach[:-1]
    met[written[:-1]] |= high[written[:-1]] > starts[1:]
    read = read[(low[read] < reach[-1]) & (high[read] > starts[0])]
    read = read[_meets(low[read], high[read], starts, reach)]
    if len(read):
        met[read] = True
        read = read[np.argsort(low[read], kind="stable")]
        met[written] |= _meets(starts, high[written], low[read], np.maximum.accumulate(high[read]))
    return met


def _meets(low: Words, high: Words, starts: Words, reach: Words) -> Flags:
    """`starts` are the other ranges' in order, and `reach` the furthest that any up to each has ended."""
    before = np.searchsorted(starts, high)
    return (before > 0) & (reach[before - 1] > low)


def groups(low: Words, high: Words) -> Words:
    """A number for each range, shared by those that overlap it, directly or through others."""
    order = np.argsort(low, kind="stable")
    numbers = np.zeros(len(low), np.int64)
    numbers[order[1:]] = np.cumsum(low[order[1:]] >= np.maximum.accumulate(high[order])[:-1])
    return numbers


def counting(first: Words, counts: Words) -> Words:
    """`first[i]`, `first[i] + 1` and so on, `counts[i]` of them, for each i in turn."""
    return np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def tiles_meeting_a_write(low: Words, high: Words, width: Words, writes: Flags, pitch: int, most: int) -> Flags | None:
    """`meets_a_write` for tiles of a matrix whose rows are `pitch` bytes apart. None if it needs over `most` ranges.

    A tile is `width` bytes of each row from `low` to `high`. The columns are cut into bands at every tile's sides, and
    the bands laid end to end, so that a tile is one range for each band and not one for each row.
    """
    whole = width >= pitch
    left = np.where(whole, 0, low % pitch)
    right = left + np.minimum(width, pitch)
    top, bottom = low // pitch, (high - np.where(whole, 1, width)) // pitch + 1
    wraps = np.flatnonzero(right > pitch)  # these go on at the left, one row down
    tile = np.concatenate([np.arange(len(low)), wraps])
    left, right = np.append(left, np.zeros_like(wraps)), np.append(np.minimum(right, pitch), right[wraps] - pitch)
    top, bottom = np.append(top, top[wraps] + 1), np.append(bottom, bottom[wraps] + 1)
    cuts = np.union1d(left, right)
    first = np.searchsorted(cuts, left)
    bands = np.searchsorted(cuts, right) - first
    if bands.sum() > most:
        return None
    origin, tile = counting(first, bands) * bottom.max(), np.repeat(tile, bands)
    met = meets_a_write(origin + np.repeat(top, bands), origin + np.repeat(bottom, bands), writes[tile])
    return np.bincount(tile[met], minlength=len(low)) > 0

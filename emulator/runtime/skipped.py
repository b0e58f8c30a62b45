"""Host arrays that a launch without values should have written. What they hold is not what the chip would hold."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascemu.runtime.l2 import owner_of

_stale: dict[tuple[int, int], weakref.ref[Any]] = {}  # a range of host addresses, and the object that owns it
_watchers: ContextVar[tuple[list[str], ...]] = ContextVar("ascemu skipped writes", default=())


def is_stale(array: np.ndarray) -> bool:
    if not _stale:
        return False
    low, high = byte_bounds(array)
    return any(start < high and low < end for start, end in list(_stale))


def note_write(name: str, array: np.ndarray, skipped: bool) -> None:
    """A skipped write makes the array stale until its memory is freed, or a launch with values writes it."""
    if not skipped and not _stale:
        return
    low, high = bounds = byte_bounds(array)
    for start, end in list(_stale):
        if low <= start and end <= high:
            _stale.pop((start, end), None)
    if skipped:
        _stale[bounds] = weakref.ref(owner_of(array)[0], lambda _: _stale.pop(bounds, None))
        for names in _watchers.get():
            names.append(name)


@contextlib.contextmanager
def watch_skipped_writes() -> Iterator[list[str]]:
    """Gather the names of the arrays that launches inside leave stale."""
    token = _watchers.set((*_watchers.get(), names := list[str]()))
    try:
        yield names
    finally:
        _watchers.reset(token)

"""L2's contents from one launch to the next.

Each launch has GM addresses of its own. Launches that share L2 are therefore timed at common addresses, which an array
keeps for as long as the object that owns its memory lives.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu.chips import Chip
from ascemu.engine.memory import ARRAY_ALIGNMENT
from ascemu.isa.machine import Space
from ascemu.isa.trace import Trace
from ascemu.runtime.placeholder import Placeholder

if TYPE_CHECKING:
    from ascemu.timing import L2Contents

L2_STATES = ("cold", "warm", "carry")


@dataclass(frozen=True)
class _Allocation:
    owner: weakref.ref[Any]
    host: int
    size: int
    address: int


class SharedL2:
    """One chip's L2 over a series of launches. It starts empty."""

    def __init__(self) -> None:
        self._chip: Chip | None = None
        self._allocations: list[_Allocation] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedL2, ()  # another process has other arrays

    def place(self, trace: Trace, arrays: Sequence[np.ndarray | Placeholder], chip: Chip) -> tuple[Trace, L2Contents]:
        """The trace at the common addresses, and what L2 holds. `arrays` are the first of the trace's."""
        if chip != self._chip:
            self._start(chip, min((start for start, _ in trace.arrays), default=0))
        self._allocations = [each for each in self._allocations if each.owner() is not None]
        addresses = [self._address(array) for array in arrays]
        addresses += [self._allocate(size) for _, size in trace.arrays[len(arrays) :]]
        return _moved(trace, addresses), self._contents

    def _start(self, chip: Chip, origin: int) -> None:
        from ascemu.timing import L2Contents

        self._chip, self._contents, self._top = chip, L2Contents(chip, origin), origin
        self._allocations = []
        self._placeholders: weakref.WeakKeyDictionary[Placeholder, int] = weakref.WeakKeyDictionary()

    def _allocate(self, size: int) -> int:
        address = self._top
        self._top += -(-max(size, 1) // ARRAY_ALIGNMENT) * ARRAY_ALIGNMENT
        return address

    def _address(self, array: np.ndarray | Placeholder) -> int:
        if isinstance(array, Placeholder):
            if array not in self._placeholders:
                self._placeholders[array] = self._allocate(array.nbytes)
            return self._placeholders[array]
        host = array.ctypes.data
        for known in self._allocations:
            if known.host <= host and host + array.nbytes <= known.host + known.size:
                return known.address + host - known.host
        owner, first, size = owner_of(array)
        self._allocations.append(_Allocation(weakref.ref(owner), first, size, self._allocate(size)))
        return self._allocations[-1].address + host - first


def owner_of(array: np.ndarray) -> tuple[Any, int, int]:
    """The object that keeps an array's memory alive, and that memory's host address and size."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    base: Any = array.base
    if hasattr(base, "untyped_storage"):  # a torch tensor, of which each use makes a new array
        storage = base.untyped_storage()
        return storage, storage.data_ptr(), storage.nbytes()
    return array, array.ctypes.data, array.nbytes


def _moved(trace: Trace, addresses: Sequence[int]) -> Trace:
    """Arrays move by whole lines, so that alignment costs what it would in a launch on its own."""
    starts = np.array([start for start, _ in trace.arrays], np.int64)
    shifts = (np.array(addresses, np.int64) - starts) // ARRAY_ALIGNMENT * ARRAY_ALIGNMENT
    if not shifts.any():
        return trace
    order = np.argsort(starts, kind="stable")
    in_gm = np.array([any(each.space is Space.GM for each in plan.form.operands) for plan in trace.plans], bool)
    programs = []
    for program in trace.programs:
        steps = program.steps.copy()
        rows = np.flatnonzero(in_gm[steps["plan"]])
        holders = np.searchsorted(starts[order], steps["value"][rows], "right") - 1
        steps["value"][rows] += shifts[order[holders.clip(0)]]
        programs.append(replace(program, steps=steps))
    arrays = [(start + int(shift), size) for (start, size), shift in zip(trace.arrays, shifts, strict=True)]
    return replace(trace, programs=programs, arrays=arrays)


_kept: ContextVar[SharedL2 | None] = ContextVar("ascemu L2", default=None)
_afresh: ContextVar[bool] = ContextVar("ascemu L2 afresh", default=False)


@contextlib.contextmanager
def keep_l2(afresh: bool = False) -> Iterator[None]:
    """The launches inside share L2. They join an enclosing `keep_l2` or `l2="carry"`, unless `afresh`."""
    enclosing = _kept.get()
    kept = _kept.set(SharedL2() if afresh or enclosing is None else enclosing)
    apart = _afresh.set(afresh or _afresh.get())
    try:
        yield
    finally:
        _kept.reset(kept)
        _afresh.reset(apart)


def shared_l2(state: str, carried: SharedL2) -> SharedL2 | None:
    """What a launch on a device with this `l2` setting shares, if anything. A warm launch follows only itself."""
    if state == "warm":
        return None
    return carried if state == "carry" and not _afresh.get() else _kept.get()

"""The pointers that C++ holds to device memory. None of it is mapped in the child; call.h has the range.

Each allocation in GM has a window to itself, so a pointer that has run off its end is still held against it. An
on-chip pointer has the chip's address in its low 32 bits, and above them a tag for its memory and buffer.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.runtime.arrays import LaunchArrays

WINDOW_SHIFT = 34
FIRST_WINDOW, WINDOWS = 1 << 10, 5 << 10  # window 0 stands for null pointers
_MARGIN = 1 << 32  # before and after an allocation, within its windows
_SPARE_WINDOWS = 4  # for memory that a launch makes up, such as the system workspace
_TAG_SHIFT = 32
_FIRST_TAG = 0x5A3  # an unlikely number, since tags are also looked for in plain integers
_TAGS = FIRST_WINDOW << WINDOW_SHIFT >> _TAG_SHIFT


def is_global(address: int) -> bool:
    return FIRST_WINDOW <= address >> WINDOW_SHIFT < WINDOWS


@dataclass(eq=False)
class Allocation:
    name: str
    array: Any  # whatever `LaunchArrays.add` takes
    start: int
    windows: range


class DeviceMemory:
    """The GM that a program has allocated, or the arrays of one launch."""

    def __init__(self) -> None:
        self.allocations: dict[int, Allocation] = {}  # by start
        self._by_window: dict[int, Allocation] = {}
        self._next = FIRST_WINDOW

    def add(self, name: str, array: Any) -> int:
        """A pointer to the array, or 0 if no windows are left. Freed ones are reused as late as can be."""
        count, end = ((array.nbytes + 2 * _MARGIN) >> WINDOW_SHIFT) + 1, WINDOWS - _SPARE_WINDOWS - 1
        for starts in (range(self._next, end - count), range(FIRST_WINDOW, end - count)):
            for first in starts:
                windows = range(first, first + count)
                if self._by_window.keys().isdisjoint(windows):
                    made = Allocation(name, array, (first << WINDOW_SHIFT) + _MARGIN, windows)
                    self.allocations[made.start], self._next = made, windows.stop
                    self._by_window |= dict.fromkeys(windows, made)
                    return made.start
        return 0

    def free(self, address: int) -> bool:
        freed = self.allocations.pop(address, None)
        for window in freed.windows if freed else ():
            del self._by_window[window]
        return freed is not None

    def holder(self, address: int) -> Allocation | None:
        return self._by_window.get(address >> WINDOW_SHIFT)


class Pointers:
    """Turns pointers into one launch's references, and back. `offsets[window] + pointer` is a reference to GM."""

    def __init__(self, memory: DeviceMemory, names: dict[int, str], arrays: LaunchArrays) -> None:
        """The allocations that have `names`, by their starts, come first, as a Python kernel's arrays do."""
        starts = dict.fromkeys((*names, *memory.allocations))
        allocations = [memory.allocations[start] for start in starts]
        placed = [arrays.add(names.get(each.start, each.name), each.array) for each in allocations]
        nothing = arrays.add("a null pointer", np.empty(0, np.uint8))
        self.offsets = np.zeros(WINDOWS, np.int64)
        self.offsets[0] = arrays.memory.reference(nothing.number)
        self._offset_of_region: dict[int, int] = {}
        for allocation, pointer in zip(allocations, placed, strict=True):
            offset = arrays.memory.reference(pointer.number) - allocation.start
            self.offsets[allocation.windows.start : allocation.windows.stop] = offset
            self._offset_of_region[pointer.number] = offset
        self._spare = iter(range(WINDOWS - _SPARE_WINDOWS, WINDOWS))
        self._tags: dict[tuple[Space, int], int] = {}
        self._tagged: dict[int, tuple[Space, int]] = {}

    def global_reference(self, address: int) -> int:
        window = address >> WINDOW_SHIFT
        if 0 <= window < WINDOWS and (offset := self.offsets.item(window)):
            return offset + address
        if is_global(address):
            cause = "to memory that has been freed, or far outside any allocation"
        elif self.on_chip(address):
            cause = "into on-chip memory"
        else:
            cause = "into the host's memory or a core's stack, or was never set"
        raise Fault("out-of-bounds", f"a pointer into GM is needed here, but this one points {cause}")

    def to_global(self, ref: int) -> int:
        region = record.region_of(ref)
        if region not in self._offset_of_region:
            window = next(self._spare)
            self.offsets[window] = self._offset_of_region[region] = ref - (window << WINDOW_SHIFT) - _MARGIN
        return ref - self._offset_of_region[region]

    def to_local(self, space: Space, ref: int) -> int:
        key = (space, record.region_of(ref))
        if key not in self._tags:
            if _FIRST_TAG + len(self._tags) == _TAGS:
                raise Fault("capacity", f"a launch may take pointers into {len(self._tags)} distinct on-chip buffers")
            self._tags[key] = tag = _FIRST_TAG + len(self._tags)
            self._tagged[tag] = key
        return (self._tags[key] << _TAG_SHIFT) + record.address_of(ref)

    def on_chip(self, address: int) -> tuple[Space, int] | None:
        """The memory and the reference, if this is an on-chip pointer. It may lie a little before address 0."""
        tag = (address + (1 << _TAG_SHIFT - 1)) >> _TAG_SHIFT
        if tag not in self._tagged:
            return None
        space, region = self._tagged[tag]
        return space, record.reference(region, address - (tag << _TAG_SHIFT))

    def without_tag(self, number: int) -> int:
        """An integer from `GetPhyAddr` as the chip has it. Any other is unchanged."""
        address = number & (1 << _TAG_SHIFT) - 1
        return address if number >> _TAG_SHIFT in self._tagged and address < 1 << 20 else number

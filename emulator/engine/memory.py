"""Global memory and a core's on-chip memories, as tables of allocations."""

from __future__ import annotations

import ctypes
import itertools
import struct
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ascemu.engine import layout
from ascemu.engine.rows import Rows, address
from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space

ARRAY_ALIGNMENT = 512
DIRTY = 0xFF  # NaN in every float type, so that unwritten memory shows
_FIRST_ADDRESS = 1 << 20
_TABLE_ROWS = 24
# Each launch numbers its allocations from another start, so that a tensor kept from an earlier one names none of them.
# A step of the golden ratio keeps the starts of any few hundred launches in a row far apart.
_first_regions = itertools.count(0, round(layout.REGION_NUMBERS * 0.618) | 1)


@dataclass(frozen=True)
class Array:
    """Host memory that a launch sees as GM. `host` is None for a placeholder."""

    name: str
    host: int | None
    size: int
    read_only: str = ""  # if a kernel may not write it, the reason: "is a read-only array"
    stale: bool = False  # an earlier launch, without values, should have written it


_FIRST_WORDS = struct.Struct(f"5q{layout.REGION.itemsize - 5 * 8}x")  # of a region; the others start at 0


class _Regions:
    def __init__(self, first_region: int, regions: Rows) -> None:
        self.regions, regions.count = regions, 0
        self.first_region = first_region
        self._extents: list[tuple[int, int, int]] = []  # the table's start, end and host, quicker to read here

    def _append(self, space: int, start: int, end: int, host: int, read_only: bool = False) -> int:
        """Returns a reference to the allocation's first byte."""
        regions, number = self.regions, self.regions.count
        self._extents.append((start, end, host))
        regions.reserve(number + 1)
        table: Any = regions.array
        _FIRST_WORDS.pack_into(table, number * _FIRST_WORDS.size, space, start, end, host, read_only)
        regions.count = number + 1
        return record.reference((self.first_region + number) % layout.REGION_NUMBERS, start)

    def reference(self, number: int) -> int:
        """That of an allocation's first byte."""
        return record.reference((self.first_region + number) % layout.REGION_NUMBERS, self._extents[number][0])

    def holds(self, ref: int) -> bool:
        return (record.region_of(ref) - self.first_region) % layout.REGION_NUMBERS < self.regions.count

    def number(self, ref: int) -> int:
        """Which allocation a reference is to."""
        number = (record.region_of(ref) - self.first_region) % layout.REGION_NUMBERS
        if number >= self.regions.count:
            raise Fault("out-of-bounds", "this tensor belongs to another core or launch; make it inside the kernel")
        return number

    def region(self, ref: int) -> np.void:
        return self.regions.array[self.number(ref)]

    def bounds(self, ref: int) -> tuple[int, int]:
        """The first address of a reference's allocation, and one past its last."""
        return self._extents[self.number(ref)][:2]

    def read(self, ref: int, size: int) -> bytes:
        start, end, host = self._extents[self.number(ref)]
        at = record.address_of(ref)
        if size < 0 or at < start or at + size > end:
            raise Fault(
                "out-of-bounds", f"bytes {at - start}..{at - start + size} lie outside a {end - start}-byte buffer"
            )
        return ctypes.string_at(host + at, size)

    def write(self, ref: int, data: bytes | bytearray) -> None:
        """For bytes already known to be inside the allocation."""
        ctypes.memmove(self._extents[self.number(ref)][2] + record.address_of(ref), bytes(data), len(data))


class GlobalMemory(_Regions):
    """Addresses are virtual, so that timing is the same on every run. Arrays that overlap on the host overlap here."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        super().__init__(next(_first_regions) % layout.REGION_NUMBERS, Rows(layout.REGION))
        self.arrays: list[Array] = []
        self.starts: list[int] = []
        self._owned: dict[Hashable, tuple[int, np.ndarray]] = {}
        self._top = _FIRST_ADDRESS
        windows = _shared_windows(arrays)
        bases: dict[tuple[int, int], int] = {}
        for array, window in zip(arrays, windows, strict=True):
            if window is None or array.host is None:
                self._add(array, self._take(array.size))
            else:
                if window not in bases:
                    bases[window] = self._take(window[1] - window[0])
                self._add(array, bases[window] + array.host - window[0])

    def _take(self, size: int) -> int:
        start = self._top
        self._top += -(-max(size, 1) // ARRAY_ALIGNMENT) * ARRAY_ALIGNMENT
        if self._top >= record.ADDRESS_BIAS // 2 or self.regions.count >= layout.REGION_NUMBERS:
            raise Fault("capacity", f"the launch's {self.regions.count + 1} arrays are more than GM can address")
        return start

    def _add(self, array: Array, start: int) -> int:
        self.arrays.append(array)
        self.starts.append(start)
        host = 0 if array.host is None else array.host - start
        return self._append(Space.GM, start, start + array.size, host, bool(array.read_only))

    def written(self, number: int) -> bool:
        return bool(self.regions.array[number]["written"])

    def holds_input(self, number: int) -> bool:
        """Whether an array has data that no launch has changed, and so is known even with values off."""
        array = self.arrays[number]
        return array.host is not None and not array.stale and not self.written(number)

    def allocate(self, key: Hashable, size: int) -> int:
        """Zeroed memory that lives as long as the launch."""
        if key not in self._owned:
            data = np.zeros(size, np.uint8)
            self._owned[key] = self._add(Array("the system workspace", address(data), size), self._take(size)), data
        return self._owned[key][0]

    def describe(self, low: int, high: int, number: int | None = None) -> str:
        """`bytes 0..64 of x`."""
        if number is None:
            pairs = enumerate(zip(self.starts, self.arrays, strict=True))
            number = next(n for n, (start, array) in pairs if start <= low < start + array.size)
        start = self.starts[number]
        return f"bytes {low - start}..{high - start} of {self.arrays[number].name}"


def _shared_windows(arrays: Sequence[Array]) -> list[tuple[int, int] | None]:
    """For each array with data, the host range that it and all arrays overlapping it span."""
    clusters: list[tuple[list[int], list[int]]] = []
    for host, index in sorted((array.host, n) for n, array in enumerate(arrays) if array.host and array.size):
        if not clusters or host >= clusters[-1][0][1]:
            clusters.append(([host, host], []))
        span, members = clusters[-1]
        span[1] = max(span[1], host + arrays[index].size)
        members.append(index)
    windows = {index: (span[0], span[1]) for span, members in clusters for index in members}
    return [windows.get(index) for index in range(len(arrays))]


class Buffer(NamedTuple):
    space: Space
    start: int
    size: int | None  # None reaches to the memory's end
    label: str
    site: int


_new_buffer = partial(tuple.__new__, Buffer)  # several times quicker than the class


def memory_offsets(spaces: Sequence[Space], capacity: Mapping[Space, int]) -> tuple[dict[Space, int], int]:
    """Where each of a core's memories lies in one block of bytes, and that block's size."""
    offsets, size = {}, 0
    for space in spaces:
        offsets[space] = size
        size += -(-capacity.get(space, 0) // 1024) * 1024
    return offsets, size


class LocalMemory(_Regions):
    """One core's memories, which lie at `offsets` from the host address `host`."""

    def __init__(
        self, capacity: Mapping[Space, int], offsets: Mapping[Space, int], host: int, first_region: int, regions: Rows
    ) -> None:
        """`regions` is emptied, and may be an earlier core's."""
        super().__init__(first_region, regions)
        self.buffers: list[Buffer] = []
        self._capacity, self._offsets, self._host = capacity, offsets, host
        self._refs: dict[tuple[Space, int, int | None, str], int] = {}

    def reserve(self, space: Space, start: int, size: int | None, label: str, site: int) -> int:
        key = space, start, size, label
        ref = self._refs.get(key)
        if ref is None:
            buffer = _new_buffer((space, start, size, label, site))
            capacity = self._capacity.get(space, 0)
            end = capacity if size is None else start + size
            if not 0 <= start <= end <= capacity or len(self.buffers) >= layout.REGION_NUMBERS:
                raise self._refusal(buffer, max(start, end), capacity)
            self.buffers.append(buffer)
            # A memory of the block's other core can be named but not reached.
            reachable = space if space in self._offsets else -1
            ref = self._refs[key] = self._append(reachable, start, end, self._host + self._offsets.get(space, 0))
        return ref

    def _refusal(self, buffer: Buffer, end: int, capacity: int) -> Fault:
        _, start, size, label, _ = buffer
        if start < 0 or (size or 0) < 0:
            return Fault("out-of-bounds", f"{label} has address {start} and size {size}; neither may be negative")
        if end > capacity:
            return Fault("capacity", self._overflow(buffer, end, capacity))
        most = layout.REGION_NUMBERS
        return Fault("capacity", f"a core may make {most} distinct tensors; take views of a few instead")

    def extend(self, number: int, low: int, high: int) -> bool:
        """Let a tensor that was placed by its address reach to its memory's end, if that takes in these bytes."""
        space, start, _, label, _ = self.buffers[number]
        capacity = self._capacity[space]
        if (
            not label.startswith("LocalTensor")
            or low < start
            or not self.regions.array["end"][number] < high <= capacity
        ):
            return False
        self.regions.array["end"][number] = capacity
        return True

    def _overflow(self, buffer: Buffer, end: int, capacity: int) -> str:
        others = [each for each in self.buffers if each.space is buffer.space and each.size]
        rows = [f"\n    {each.start:>9}{each.size or 0:>9}  {each.label}" for each in (*others[-_TABLE_ROWS:], buffer)]
        return (
            f"{buffer.space.name} holds {capacity} bytes, but the buffers reach to {end}, {end - capacity} too many; "
            f"use a smaller tile or fewer buffers\n      address    bytes  buffer{''.join(rows)}  <- does not fit"
        )

    def describe(self, space: Space, low: int, high: int, number: int | None = None) -> str:
        """`UB bytes 0..64 (TQue VECIN buffer 0)`."""
        holders = [each for each in self.buffers if each.space is space and 0 <= low - each.start < (each.size or 0)]
        buffer = self.buffers[number] if number is not None else holders[-1] if holders else None
        return f"{space.name} bytes {low}..{high}" + (f" ({buffer.label} at {buffer.start})" if buffer else "")

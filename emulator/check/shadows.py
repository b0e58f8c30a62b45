"""Garbage in GM, from launch to launch of one operator, and whether it has reached an output."""

from __future__ import annotations

import ctypes
import dataclasses

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.finding import Finding
from ascemu.engine.memory import Array, GlobalMemory
from ascemu.engine.rows import address
from ascemu.isa.machine import BLOCK_BYTES

Extent = tuple[int, int]  # an array's host address and size


class Shadows:
    """`has_outputs` says that the caller knows the outputs, and will ask about them after the last launch."""

    def __init__(self, has_outputs: bool = False) -> None:
        self.stores: list[tuple[Extent, Finding]] = []  # of garbage, in the current launch
        self._has_outputs = has_outputs
        self._shadows: dict[Extent, NDArray[np.uint8]] = {}
        self._contents: dict[Extent, NDArray[np.uint8]] = {}

    def attach(self, memory: GlobalMemory, number: int) -> None:
        extent = _extent(memory.arrays[number])
        if extent not in self._shadows:
            self._shadows[extent] = np.zeros(extent[1], np.uint8)
        memory.regions.array["shadow"][number] = address(self._shadows[extent]) - memory.starts[number]

    def attach_known(self, memory: GlobalMemory) -> None:
        """At the start of a launch."""
        self.stores = []
        for number, array in enumerate(memory.arrays if self._shadows else ()):
            if _extent(array) in self._shadows:
                self._forget_changes(_extent(array))
                self.attach(memory, number)

    def remember_contents(self, memory: GlobalMemory) -> None:
        """At the end of a launch."""
        for extent in self._shadows.keys() & map(_extent, memory.arrays):
            self._contents[extent] = _bytes_of(extent)

    def _forget_changes(self, extent: Extent) -> None:
        """A block that the host has changed since the last launch holds no garbage."""
        changed = _bytes_of(extent) != self._contents[extent] if extent in self._contents else np.ones(extent[1], bool)
        blocks = np.logical_or.reduceat(changed, np.arange(0, extent[1], BLOCK_BYTES))
        self._shadows[extent][np.repeat(blocks, BLOCK_BYTES)[: extent[1]]] = 0

    def stored(self, array: Array, finding: Finding) -> None:
        self.stores.append((_extent(array), finding))

    def read_by_scalar(self, finding: Finding) -> Finding:
        """A value in the kernel's own variables cannot be followed, and may decide any output."""
        return dataclasses.replace(finding, harmless=not self._has_outputs)

    def garbage_in(self, extent: Extent, host: int, size: int) -> NDArray[np.intp]:
        """The offsets of garbage within `size` bytes at `host`, as far as they lie in `extent`."""
        first = max(host, extent[0])
        return np.flatnonzero(self._shadows[extent][first - extent[0] : max(0, host + size - extent[0])]) + first - host


def _bytes_of(extent: Extent) -> NDArray[np.uint8]:
    return np.frombuffer(ctypes.string_at(*extent), np.uint8)


def _extent(array: Array) -> Extent:
    return array.host or 0, array.size

"""A growing table that compiled code reads by address."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def address(array: NDArray[Any]) -> int:
    return array.ctypes.data


def aligned(size: int) -> NDArray[np.uint8]:
    """Uninitialised bytes that start on a cache line."""
    raw = np.empty(size + 64, np.uint8)
    start = -address(raw) % 64
    return raw[start : start + size]


class Rows:
    """`address` changes when it grows, so keep no view of `array` across `reserve`."""

    def __init__(self, dtype: np.dtype[Any], capacity: int = 16) -> None:
        self.array = np.zeros(capacity, dtype)
        self.address = address(self.array) if capacity else 0
        self.count = 0

    def reserve(self, capacity: int) -> bool:
        """Make room for `capacity` rows, and say whether that moved them."""
        if capacity <= len(self.array):
            return False
        # Growing in place, by a quarter, keeps the peak memory of a long trace near its final size.
        self.array.resize(max(capacity, len(self.array) * 5 // 4 + 64), refcheck=False)
        self.address = address(self.array)
        return True

    def append(self, row: tuple[Any, ...]) -> int:
        self.reserve(self.count + 1)
        self.array[self.count] = row
        self.count += 1
        return self.count - 1

    def trim(self) -> None:
        """Drop the unused rows, once no more will be added."""
        if self.count < len(self.array):
            self.array.resize(self.count, refcheck=False)

"""A structure of words for compiled code, with the arrays that it points to."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.rows import address


@cache
def _indices(layout: np.dtype[Any]) -> dict[str, int]:
    return {name: index for index, name in enumerate(layout.names or ())}


class Tables:
    """Making one costs more than a short kernel does, so a finished core's is `reset` and given to the next."""

    def __init__(self, layout: np.dtype[Any], **words: int) -> None:
        self._index = _indices(layout)
        self._struct = np.zeros(len(self._index), np.int64)
        self._first = np.zeros_like(self._struct)
        self._words = self._struct.data
        self._fills: list[tuple[NDArray[Any], int]] = []
        self.arrays: dict[str, NDArray[Any]] = {}
        self.address = address(self._struct)
        for name, value in words.items():
            self.fix(name, value)

    def __getitem__(self, name: str) -> int:
        return self._words[self._index[name]]

    def __setitem__(self, name: str, value: int) -> None:
        self._words[self._index[name]] = value

    def fix(self, name: str, value: int) -> None:
        """Set a word for good."""
        self[name] = self._first[self._index[name]] = value

    def attach(self, name: str, array: NDArray[Any], fill: int | None = 0) -> None:
        """Point a word at an array, which starts with every element `fill`, or as it is."""
        self.arrays[name] = array
        self.fix(name, address(array))
        if fill is not None:
            array.fill(fill)
            self._fills.append((array, fill))

    def reset(self) -> None:
        self._struct[:] = self._first
        for array, fill in self._fills:
            array.fill(fill)

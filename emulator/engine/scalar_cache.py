"""The scalar unit's data cache: write-back, and coherent with nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from ascemu.engine.memory import GlobalMemory
from ascemu.isa.instructions.scalar import CACHE_LINE_BYTES
from ascemu.isa.record import address_of

CACHE_LINES = 32 * 1024 // CACHE_LINE_BYTES


@dataclass(slots=True)
class Line:
    """A line, cut to the array that it falls in."""

    ref: int
    data: bytearray
    stored: int = 0  # the time of the last store to it, in steps from 1; 0 while it is clean
    fetch_row: int | None = None  # the row of the checker's log that fetched it


def _line_of(ref: int) -> int:
    return ref - ref % CACHE_LINE_BYTES  # a reference's low bits are its address's


class ScalarCache:
    def __init__(self, memory: GlobalMemory, values: bool, write_back: Callable[[Line], None]) -> None:
        self._memory = memory
        self._values = values
        self._write_back = write_back
        self._lines: dict[int, Line] = {}  # least recently used first

    def find(self, ref: int) -> Line | None:
        """The line that holds `ref`. After a miss there is room for it."""
        key = _line_of(ref)
        line = self._lines.pop(key, None)
        if line is not None:
            self._lines[key] = line
        elif len(self._lines) >= CACHE_LINES:
            self._drop(next(iter(self._lines)))
        return line

    def extent(self, ref: int) -> tuple[int, int]:
        """The reference and size of what a miss at `ref` fetches."""
        start, end = self._memory.bounds(ref)
        at = address_of(ref)
        low, high = max(_line_of(at), start), min(_line_of(at) + CACHE_LINE_BYTES, end)
        return ref + low - at, high - low

    def fetch(self, ref: int, size: int) -> Line:
        line = self._lines[_line_of(ref)] = Line(ref, bytearray(self._memory.read(ref, size) if self._values else size))
        return line

    def flush(self, ref: int | None) -> None:
        """Write back and drop the line at `ref`, or every line."""
        for key in list(self._lines) if ref is None else [_line_of(ref)]:
            self._drop(key)

    def _drop(self, key: int) -> None:
        line = self._lines.pop(key, None)
        if line is not None and line.stored:
            self._write_back(line)

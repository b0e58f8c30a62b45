"""The scalar unit's data cache: write-back, and coherent with nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from ascemu.engine.memory import GlobalMemory
from ascemu.isa import record
from ascemu.isa.instructions.scalar import CACHE_LINE_BYTES

CACHE_LINES = 32 * 1024 // CACHE_LINE_BYTES


@dataclass(slots=True)
class Line:
    """A line, cut to the arrays that it falls in."""

    ref: int
    data: bytearray
    dirty: bool = False
    note: int | None = None  # the observer's own


class ScalarCache:
    def __init__(self, memory: GlobalMemory, values: bool, on_write_back: Callable[[Line], None] | None) -> None:
        self._memory = memory
        self._values = values
        self._on_write_back = on_write_back
        self._lines: dict[int, Line] = {}  # least recently used first

    def line(self, ref: int) -> tuple[Line, bool]:
        """The line that holds `ref`, and whether it had to be fetched."""
        key = ref - record.address_of(ref) % CACHE_LINE_BYTES
        line = self._lines.pop(key, None)
        missed = line is None
        if line is None:
            if len(self._lines) >= CACHE_LINES:
                self._drop(next(iter(self._lines)))
            _, start, end, *_ = self._memory.region(ref).item()
            first = record.address_of(key)
            low, high = max(first, start), min(first + CACHE_LINE_BYTES, end)
            fetched = self._memory.read(key + low - first, high - low) if self._values else bytes(high - low)
            line = Line(key + low - first, bytearray(fetched))
        self._lines[key] = line
        return line, missed

    def flush(self, ref: int | None) -> None:
        """Write back and drop the line at `ref`, or every line."""
        for key in list(self._lines) if ref is None else [ref - record.address_of(ref) % CACHE_LINE_BYTES]:
            self._drop(key)

    def _drop(self, key: int) -> None:
        line = self._lines.pop(key, None)
        if line is not None and line.dirty:
            if self._values:
                self._memory.write(line.ref, line.data)  # all of it, stale neighbours included, as on the chip
            if self._on_write_back is not None:
                self._on_write_back(line)

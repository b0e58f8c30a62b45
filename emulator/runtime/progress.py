"""What a waiting user sees on standard error."""

import sys
import time
from functools import cache

_QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25


@cache
def note_compiling() -> None:
    print("ascemu: compiling for this machine; later runs load the result from a cache", file=sys.stderr, flush=True)


class Progress:
    """One line that appears only on a terminal, and only once a launch has taken a while."""

    def __init__(self, kernel: str, wanted: bool = True) -> None:
        self._kernel = kernel
        self._terminal = wanted and sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()
        self._next = time.monotonic() + _QUIET_SECONDS
        self._shown = False

    def due(self) -> bool:
        return self._terminal and time.monotonic() >= self._next

    def show(self, text: str) -> None:
        if self.due():
            self._next = time.monotonic() + _REFRESH_SECONDS
            self._shown = True
            print(f"\r{self._kernel}: {text}\x1b[K", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

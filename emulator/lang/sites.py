"""Source sites: integers that stand for places in a kernel's source, cheap to take and resolved only when shown."""

from __future__ import annotations

import bisect
from types import CodeType, FrameType, TracebackType

_LIBRARY = ("ascemu.lang", "ascemu.asc", "ascemu.AscendC", "ascemu.isa", "ascemu.engine", "ascemu.check")
_RUNTIME = "ascemu.runtime"


def is_kernel_frame(frame: FrameType) -> bool:
    return not str(frame.f_globals.get("__name__")).startswith((*_LIBRARY, _RUNTIME, "contextlib"))


def _has_sites(frame: FrameType) -> bool:
    """A module that sets `__ascemu_helpers__` has its instructions put down to its callers' lines."""
    return is_kernel_frame(frame) and not frame.f_globals.get("__ascemu_helpers__")


class Sites:
    """A site is the base given to a code object plus a bytecode offset. Site 0 is the kernel's first line."""

    def __init__(self, kernel: CodeType) -> None:
        self.bases: dict[int, int] = {}  # by id(code), for code outside the emulator only
        self.count = 0
        self._starts: list[int] = []
        self._codes: list[CodeType] = []
        self._library: dict[int, CodeType] = {}
        self._add(kernel)

    def _add(self, code: CodeType) -> int:
        base = self.bases[id(code)] = self.count
        self._starts.append(base)
        self._codes.append(code)
        self.count += len(code.co_code)
        return base

    def of_frame(self, frame: FrameType | None) -> int:
        """The site of the innermost caller outside the emulator."""
        while frame is not None:
            code = frame.f_code
            base = self.bases.get(id(code))
            if base is not None:
                return base + frame.f_lasti
            if id(code) not in self._library:
                if _has_sites(frame):
                    return self._add(code) + frame.f_lasti
                self._library[id(code)] = code
            frame = frame.f_back
        return 0

    def of_traceback(self, traceback: TracebackType | None) -> int:
        site = 0
        while traceback is not None:
            code = traceback.tb_frame.f_code
            if id(code) in self.bases or _has_sites(traceback.tb_frame):
                site = (self.bases[id(code)] if id(code) in self.bases else self._add(code)) + traceback.tb_lasti
            traceback = traceback.tb_next
        return site

    def resolve(self, site: int) -> tuple[str, int]:
        """The file and line."""
        index = bisect.bisect_right(self._starts, site) - 1
        code, offset = self._codes[index], site - self._starts[index]
        line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
        return code.co_filename, line or code.co_firstlineno

"""Source sites for Python kernels, found from the interpreter's frames."""

from __future__ import annotations

import bisect
import sys
from types import CodeType, FrameType

from ascemu.jit.cells import shown_name
from ascemu.jit.ownership import is_kernel_code
from ascemu.lang.sites import Sites


def _has_sites(frame: FrameType) -> bool:
    """A module that sets `__ascemu_helpers__` has its instructions put down to its callers' lines."""
    return is_kernel_code(frame.f_globals) and not frame.f_globals.get("__ascemu_helpers__")


class FrameSites(Sites):
    """A site is the base given to a code object plus a bytecode offset."""

    def __init__(self, kernel: CodeType) -> None:
        super().__init__(shown_name(kernel.co_filename), kernel.co_firstlineno)
        self._starts: list[int] = []
        self._codes: list[CodeType] = []
        self._add(kernel)

    def _add(self, code: CodeType) -> int:
        base = self.bases[id(code)] = self.count
        self._starts.append(base)
        self._codes.append(code)
        self.count += len(code.co_code)
        return base

    def running(self) -> int:
        return self.above(sys._getframe(1))

    def above(self, frame: FrameType | None) -> int:
        """The site of the innermost caller outside the emulator."""
        while frame is not None:
            key = id(frame.f_code)
            if key not in self.passed_over:
                if key in self.bases:
                    return self.bases[key] + frame.f_lasti
                if _has_sites(frame):
                    return self._add(frame.f_code) + frame.f_lasti
                self.passed_over[key] = frame.f_code
            frame = frame.f_back
        return 0

    def of_error(self, error: BaseException) -> int | None:
        site, entry = None, error.__traceback__
        while entry is not None:
            code = entry.tb_frame.f_code
            if id(code) in self.bases or _has_sites(entry.tb_frame):
                site = (self.bases[id(code)] if id(code) in self.bases else self._add(code)) + entry.tb_lasti
            entry = entry.tb_next
        return site

    def resolve(self, site: int) -> tuple[str, int]:
        if site in self._lines:
            return self._lines[site]
        index = bisect.bisect_right(self._starts, site) - 1
        code, offset = self._codes[index], site - self._starts[index]
        line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
        return shown_name(code.co_filename), line or code.co_firstlineno

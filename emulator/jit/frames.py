"""Source sites for Python kernels, found from the interpreter's frames.

A site is one place in a function together with the site that called the function, so it stands for a whole call stack.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType

from ascemu.jit.cells import shown_name
from ascemu.jit.ownership import is_kernel_code
from ascemu.lang.sites import Sites

_MOST_CALLS = 2_000  # recursion could make any number; beyond these, a function's callers are not told apart
_MOST_FRAMES = 32


class _Call(dict[int, int]):
    """One function as called from one site: its own sites, by bytecode offset. Each is numbered on first use."""

    __slots__ = ("_places", "caller", "code")

    def __init__(self, code: CodeType, caller: int | None, places: list[tuple[_Call, int]]) -> None:
        self.code, self.caller, self._places = code, caller, places

    def __missing__(self, offset: int) -> int:
        site = self[offset] = len(self._places)
        self._places.append((self, offset))
        return site


class FrameSites(Sites):
    def __init__(self, kernel: CodeType) -> None:
        super().__init__(shown_name(kernel.co_filename), kernel.co_firstlineno)
        self._places: list[tuple[_Call, int]] = []  # by site
        self._places.append((_Call(kernel, None, self._places), -1))
        self._calls: dict[tuple[int, int | None], _Call] = {}  # by id(code) and caller
        self._own: dict[int, CodeType] = {id(kernel): kernel}  # by id, the functions that have sites
        self._passed_over: dict[int, CodeType] = {}  # and those whose callers' sites stand for them
        self._callers: dict[FrameType | None, _Call] = {}  # recent frames, so that a call need not walk the stack

    @property
    def count(self) -> int:
        return len(self._places)

    def has_sites(self, frame: FrameType) -> bool:
        """A module that sets `__ascemu_helpers__` has its instructions put down to its callers' lines."""
        code = frame.f_code
        if id(code) not in self._own and id(code) not in self._passed_over:
            is_own = is_kernel_code(frame.f_globals) and not frame.f_globals.get("__ascemu_helpers__")
            (self._own if is_own else self._passed_over)[id(code)] = code
        return id(code) in self._own

    def table(self, frame: FrameType) -> _Call | None:
        key = id(frame.f_code)
        if key in self._passed_over or not (key in self._own or self.has_sites(frame)):
            return None
        caller = frame.f_back
        known = self._callers.get(caller)
        site = self._site_of_caller(caller) if known is None or caller is None else known[caller.f_lasti]
        call = self._calls.get((key, site))
        return self._call(frame.f_code, site) if call is None else call

    def _site_of_caller(self, frame: FrameType | None) -> int | None:
        """None above the kernel itself."""
        unknown = []
        while frame is not None and frame not in self._callers:
            if self.has_sites(frame):
                unknown.append(frame)
            frame = frame.f_back
        site = None if frame is None else self._callers[frame][frame.f_lasti]
        if len(self._callers) > _MOST_FRAMES:
            self._callers.clear()
        for each in reversed(unknown):
            self._callers[each] = self._call(each.f_code, site)
            site = self._callers[each][each.f_lasti]
        return site

    def _call(self, code: CodeType, caller: int | None) -> _Call:
        if (id(code), caller) not in self._calls and len(self._calls) >= _MOST_CALLS:
            caller = None
        return self._calls.setdefault((id(code), caller), _Call(code, caller, self._places))

    def release_frames(self) -> None:
        self._callers.clear()

    def running(self) -> int:
        return self.above(sys._getframe(1))

    def above(self, frame: FrameType | None) -> int:
        """The site of the innermost caller outside the emulator."""
        while frame is not None:
            if id(frame.f_code) not in self._passed_over and (table := self.table(frame)) is not None:
                return table[frame.f_lasti]
            frame = frame.f_back
        return 0

    def of_error(self, error: BaseException) -> int | None:
        site, entry = None, error.__traceback__
        while entry is not None:
            if self.has_sites(entry.tb_frame):
                site = self._call(entry.tb_frame.f_code, site)[entry.tb_lasti]
            entry = entry.tb_next
        return site

    def resolve(self, site: int) -> tuple[str, int]:
        call, offset = self._places[site]
        line = next((line for start, end, line in call.code.co_lines() if start <= offset < end), None)
        return shown_name(call.code.co_filename), line or call.code.co_firstlineno

    def caller(self, site: int) -> int | None:
        return self._places[site][0].caller

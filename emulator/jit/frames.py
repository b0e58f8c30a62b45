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
_MOST_FRAMES = 64


class _Call:
    """One function as called from one site. `sites` has its own by bytecode offset, and 0 where none is needed yet."""

    __slots__ = ("callees", "caller", "code", "sites")

    def __init__(self, code: CodeType, caller: int | None) -> None:
        self.code, self.caller, self.sites = code, caller, [0] * len(code.co_code)
        self.callees: dict[int, _Call] = {}  # by offset, the last function that was called there


class FrameSites(Sites):
    def __init__(self, kernel: CodeType) -> None:
        super().__init__(shown_name(kernel.co_filename), kernel.co_firstlineno)
        self._places = [(_Call(kernel, None), -1)]  # by site: the call, and the offset in it
        self._callees: list[dict[int, _Call]] = [{}]  # by site, and then by id(code)
        self._roots: dict[int, _Call] = {}  # likewise, those whose caller is not kept
        self._calls = 0
        self._own: dict[int, CodeType] = {id(kernel): kernel}  # by id, the functions that have sites
        self._passed_over: dict[int, CodeType] = {}  # and those whose callers' sites stand for them
        self._callers: dict[FrameType | None, _Call] = {}  # recent frames, so that a call need not walk the stack
        self._last_call = self._places[0][0]  # that of `frame`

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

    def above(self, frame: FrameType) -> int:
        """The site of the innermost caller outside the emulator."""
        while frame is not self.frame:
            code, caller = frame.f_code, frame.f_back
            if id(code) not in self._passed_over:
                known = self._callers.get(caller)
                call = None if known is None or caller is None else known.callees.get(caller.f_lasti)
                if call is not None and call.code is code:
                    if call.callees:
                        self._remember(frame, call)
                elif self.has_sites(frame):
                    call = self._callers.get(frame) or self._call_of(frame)
                else:
                    continue  # from now on it is passed over
                self.frame, self.table, self._last_call = frame, call.sites, call
                return call.sites[frame.f_lasti] or self._site(call, frame.f_lasti)
            if caller is None:
                return 0
            frame = caller
        return self.table[frame.f_lasti] or self._site(self._last_call, frame.f_lasti)

    def _remember(self, frame: FrameType, call: _Call) -> None:
        if len(self._callers) > _MOST_FRAMES:
            self._callers.clear()
        self._callers[frame] = call

    def _call_of(self, own: FrameType) -> _Call:
        """The slow way: up the stack to a frame that is known, or to the kernel itself."""
        unknown, frame = [own], own.f_back
        while frame is not None and frame not in self._callers:
            if id(frame.f_code) in self._own or self.has_sites(frame):
                unknown.append(frame)
            frame = frame.f_back
        if frame is None:
            frame = unknown.pop()
            call = self._call(frame.f_code, None)
            self._remember(frame, call)
        else:
            call = self._callers[frame]
        for callee in reversed(unknown):
            offset = frame.f_lasti
            found = call.callees.get(offset)
            if found is None or found.code is not callee.f_code:
                found = call.callees[offset] = self._call(callee.f_code, self._site(call, offset))
            frame, call = callee, found
            self._remember(frame, call)
        return call

    def _call(self, code: CodeType, caller: int | None) -> _Call:
        known = self._roots if caller is None else self._callees[caller]
        if id(code) not in known and self._calls >= _MOST_CALLS:
            known, caller = self._roots, None
        if id(code) not in known:
            known[id(code)] = _Call(code, caller)
            self._calls += 1
        return known[id(code)]

    def _site(self, call: _Call, offset: int) -> int:
        if not call.sites[offset]:
            call.sites[offset] = len(self._places)
            self._places.append((call, offset))
            self._callees.append({})
        return call.sites[offset]

    def release_frames(self) -> None:
        self._callers.clear()
        self.frame = None

    def running(self) -> int:
        return self.above(sys._getframe(1))

    def of_error(self, error: BaseException) -> int | None:
        site, entry = None, error.__traceback__
        while entry is not None:
            if self.has_sites(entry.tb_frame):
                site = self._site(self._call(entry.tb_frame.f_code, site), entry.tb_lasti)
            entry = entry.tb_next
        return site

    def resolve(self, site: int) -> tuple[str, int]:
        call, offset = self._places[site]
        line = next((line for start, end, line in call.code.co_lines() if start <= offset < end), None)
        return shown_name(call.code.co_filename), line or call.code.co_firstlineno

    def caller(self, site: int) -> int | None:
        return self._places[site][0].caller

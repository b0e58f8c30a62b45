"""A project's host code, built into a program that stays running and calls its functions on request."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ascemu.cpp.binding import builtin
from ascemu.cpp.build import INCLUDE, Build, Request, build
from ascemu.cpp.host import Host
from ascemu.cpp.lines import read_lines
from ascemu.cpp.operators.definition import Note, read_definitions
from ascemu.cpp.operators.generated import folder_for
from ascemu.cpp.operators.requests import words
from ascemu.cpp.operators.structures import Structure, read_structures
from ascemu.cpp.operators.template_keys import KeyPart, TemplateKeys
from ascemu.errors import CompileError
from ascemu.isa.arch import ArchSpec
from ascemu.ops import OperatorError
from ascemu.runtime.device import current_device

_HEADER, _MAIN = str(INCLUDE / "ascemu/operator/host.h"), str(INCLUDE / "ascemu/operator/main.cpp")
_BLOCKS_PER_ITERATION = 1000  # basic blocks that a host function may run for each of `Limits.loop_iterations`
_MOST_MESSAGES = 4
_structures_of = functools.lru_cache(maxsize=32)(read_structures)


def build_host(request: Request, spec: ArchSpec) -> Build:
    """The standard headers take most of the time, so the files are compiled as one, unless their names clash."""
    defines = (*request.defines, ("ASCEMU_OPERATOR_HOST", "1"))
    apart = replace(request, sources=(*request.sources, _MAIN), defines=defines, forced_includes=(_HEADER,))
    apart = replace(apart, is_op_host=True)
    clashed = folder_for((apart, [read_lines(file) for file in request.sources]))
    can_include = not any('"' in file or "\n" in file for file in request.sources)
    if can_include and not clashed.exists():
        try:
            return build(replace(apart, sources=(_MAIN,), forced_includes=(_HEADER, *request.sources)), spec)
        except CompileError as error:
            if not re.search(r"redefin|redeclar|ambiguous|conflict", error.output):
                raise
        with contextlib.suppress(OSError):
            clashed.mkdir()
    return build(apart, spec)


@dataclass(frozen=True)
class Tiled:
    """What a tiling function has set. `structure` is None if it wrote its bytes some other way."""

    key: int
    blocks: int
    workspace: int
    structure: Structure | None
    data: bytes


class HostProgram(Host):
    def __init__(self, built: Build, spec: ArchSpec) -> None:
        self._notes: list[Note] = []
        self._request = b""
        super().__init__(built, ["op_host"])
        self.definitions = read_definitions(self._notes, spec)
        self.template_keys = _template_keys(self._notes)
        self.structures = _structures_of(built.executable)
        self.registered = {values[0]: values[1] for kind, values in self._notes if kind == "registered"}
        with self._diagnosing():
            self._resume(self._reply)
            self._reply = self._serve(until="ascemu::next_request")

    def ask(self, call: bytes, function: str) -> list[Note]:
        """What the function noted. If it fails, the call is refused with the errors that it logged."""
        budget = min(current_device().limits.loop_iterations * _BLOCKS_PER_ITERATION, 1 << 62)
        self._notes, self._request = [], words(budget) + call
        with self._diagnosing():
            self._resume([*self._reply[:-1], len(self._request) // 8])  # the last word is the call's result
            self._reply = self._serve(until="ascemu::next_request")
        if self._notes[-1] != ("status", (0,)):
            errors = [values for kind, values in self._notes if kind == "error"][:_MOST_MESSAGES]
            logged = "; ".join(f"{text.strip()} ({os.path.basename(file)}:{line})" for file, line, text in errors)
            raise OperatorError(f"its {function} refuses this call{': ' if logged else ', and logs no error'}{logged}")
        return self._notes

    @builtin("note")
    def _note(self, kind: str, values: Any) -> None:
        self._notes.append((kind, values))

    @builtin("next_request")
    def _next_request(self) -> int:
        """`ask` gives the answer, which is the request's length."""
        return 0

    @builtin("read_request")
    def _read_request(self, address: int) -> None:
        self.process.poke(address, self._request)

    @builtin("template_key")
    def _template_key(self, name: str, values: Any) -> int:
        self._notes.append(("template", (name,)))
        try:
            return self.template_keys[name].encode(values)
        except OperatorError as error:
            raise OperatorError(f"{error.reason} ({Path(self.line[0]).name}:{self.line[1]})") from None

    @builtin("tiled")
    def _tiled(self, key: int, blocks: int, workspace: int, structure: int, address: int, size: int) -> None:
        data = bytearray(size)
        if size:
            self.process.peek(address, memoryview(data))
        self._notes.append(("tiled", (Tiled(key, blocks, workspace, self.structures.get(structure), bytes(data)),)))


def _template_keys(notes: Sequence[Note]) -> dict[str, TemplateKeys]:
    """By the name that each declaration gives."""
    declared, parts = {}, []
    for kind, values in notes:
        if kind == "key_part":
            parts.append(KeyPart.noted(*values))
        elif kind == "key_declared":
            declared[values[0]], parts = TemplateKeys(parts), []
        elif kind == "key_selected":
            declared[values[0]].selections.append(parts)
            parts = []
    return declared

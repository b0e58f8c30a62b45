"""The parts of the kernel's source that a report keeps: the functions that issued something."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable

from ascemu.report.model import Excerpt, Where

_DEF = re.compile(r"\s*(async\s+)?def\s")
_LONGEST_CALL = 12  # lines
_CONTEXT_LINES = 2  # around a line that is in no function


def statement_at(file: str, line: int) -> str:
    """A line's text, with the lines that finish a call which it opens."""
    text = linecache.getline(file, line).strip()
    for following in range(line + 1, line + _LONGEST_CALL) if text.endswith(("(", ",")) else ():
        if text.count("(") <= text.count(")"):
            break
        more = linecache.getline(file, following).strip()
        text = text.removesuffix(",") + more if more.startswith(")") else text + " " * (not text.endswith("(")) + more
    return text


def excerpts(places: Iterable[Where]) -> list[Excerpt]:
    wanted: dict[str, set[int]] = {}
    for place in places:
        text = linecache.getlines(place.file)
        indices = wanted.setdefault(place.file, set())
        if 0 < place.line <= len(text) and place.line - 1 not in indices:
            indices.update(_function_around(text, place.line - 1))
    found: list[Excerpt] = []
    for file, indices in wanted.items():
        text = linecache.getlines(file)
        for index in sorted(indices):
            if index - 1 not in indices:
                found.append(Excerpt(file, index + 1, []))
            found[-1].lines.append(text[index].rstrip())
    return found


def _indent(line: str) -> int | None:
    """None for a line that says nothing about nesting."""
    code = line.lstrip()
    return len(line) - len(code) if code and code[0] not in "#)" else None


def _function_around(text: list[str], index: int) -> range:
    if text[index].lstrip().startswith("@"):  # what a kernel does on its way out is put down to its first line
        return range(index, min(index + 2, len(text)))
    depth = len(text[index])
    for first in range(index, -1, -1):
        indent = _indent(text[first])
        if indent is None or indent >= depth:
            continue
        depth = indent
        if _DEF.match(text[first]):
            last = index
            for after in range(index + 1, len(text)):
                if (indent := _indent(text[after])) is not None:
                    if indent <= depth:
                        break
                    last = after
            return range(first, last + 1)
    return range(max(0, index - _CONTEXT_LINES), min(len(text), index + _CONTEXT_LINES + 1))

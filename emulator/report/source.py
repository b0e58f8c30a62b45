"""The parts of the kernel's source that a report keeps: the functions that issued something."""

from __future__ import annotations

import ast
import functools
import linecache
import warnings
from collections.abc import Iterable

from ascemu.report.model import Excerpt, Where

_LONGEST_CALL = 12  # lines
_CONTEXT_LINES = 2  # around a line that is in no Python function


def statement_at(file: str, line: int) -> str:
    """A line's text, with the lines that finish a call which it opens."""
    text = linecache.getline(file, line).strip()
    for following in range(line + 1, line + _LONGEST_CALL) if text.endswith(("(", ",")) else ():
        if text.count("(") <= text.count(")"):
            break
        more = linecache.getline(file, following).strip()
        if more.startswith(")"):
            text = text.removesuffix(",")
        elif not text.endswith("("):
            text += " "
        text += more
    return text


def excerpts(places: Iterable[Where]) -> list[Excerpt]:
    lines_by_file: dict[str, set[int]] = {}
    for place in places:
        lines_by_file.setdefault(place.file, set()).add(place.line)
    found: list[Excerpt] = []
    for file, lines in lines_by_file.items():
        text = linecache.getlines(file)
        functions = _functions("".join(text))
        kept = {number for line in lines for number in _shown_with(line, functions) if 0 < number <= len(text)}
        for number in sorted(kept):
            if number - 1 not in kept:
                found.append(Excerpt(file, number, []))
            found[-1].lines.append(text[number - 1].rstrip())
    return found


@functools.lru_cache(maxsize=64)
def _functions(source: str) -> list[range]:
    """The lines of each function, from its first decorator. Source that is not Python has none."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has already warned of bad escapes
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    return [
        range(min(part.lineno for part in (node, *node.decorator_list)), (node.end_lineno or node.lineno) + 1)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


def _shown_with(line: int, functions: list[range]) -> range:
    """The innermost function around a line, or else its neighbours."""
    neighbours = range(line - _CONTEXT_LINES, line + _CONTEXT_LINES + 1)
    return min((lines for lines in functions if line in lines), key=len, default=neighbours)

"""The parts of the kernel's source that a report keeps: the functions that issued something."""

from __future__ import annotations

import ast
import functools
import linecache
import re
import warnings
from collections.abc import Iterable, Sequence

from ascemu.report.model import Excerpt, Where

_LONGEST_CALL = 12  # lines
_CONTEXT_LINES = 2  # around a line that is in no function
_CPP_TOKENS = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|[(){};\n]""")
_NAME = r"[A-Za-z_][\w.]*(?:\[\w*\])?"
_INITIALISED = re.compile(rf"init_?buf(?:fer|_?pool)\s*(?:<[^(]*>)?\(\s*(?:\w+=|this->)?({_NAME})", re.IGNORECASE)
_ASSIGNED = re.compile(rf"(?:.*[\w>] +|this->)??({_NAME}(?:, {_NAME})*)(?:: [^=]+)? *=(?!=)")
_LOOP = re.compile(rf"\s*for (\w+) in [(\[]?({_NAME}(?:, {_NAME})+)[)\]]?:")
_CONSTRUCTED = re.compile(r"LocalTensor<.*> +(\w+) *[({]")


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


def buffer_name(stack: Sequence[Where], turn: int) -> str:
    """What the source calls a buffer, from the line that made it and that line's callers. It is only for display.

    `turn` counts those that the same lines made before it, which picks one of `a, b = ...` or `for each in (a, b)`.
    A helper's own variable says less than the one that its result is assigned to, and `self` less than its object.
    """
    made = stack[0]
    found = _INITIALISED.search(made.text) or _CONSTRUCTED.search(made.text) or _ASSIGNED.match(made.text)
    name = found[1] if found else ""
    loop = _LOOP.match(linecache.getline(made.file, made.line - 1))
    if loop and loop[1] == name:
        name = loop[2]
    for caller in stack[1:]:
        if not (assigned := _ASSIGNED.match(caller.text)):
            break
        owner, dot, member = _one_of(name, turn).partition(".")
        name = _one_of(assigned[1], turn) + (dot + member if owner == "self" else "")
    return _one_of(name, turn).removeprefix("self.")


def _one_of(names: str, turn: int) -> str:
    listed = names.split(", ")
    return listed[turn % len(listed)]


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
    """The lines of each function, from its first decorator. Source that is not Python is taken for C++."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has already warned of bad escapes
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return _cpp_functions(source)
    return [
        range(min(part.lineno for part in (node, *node.decorator_list)), (node.end_lineno or node.lineno) + 1)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


def _cpp_functions(source: str) -> list[range]:
    """The outermost braces that follow a parameter list, from the line on which that list opens."""
    functions, depth, body = [], 0, None
    line, opened, nesting, last = 1, 1, 0, ""
    for token in _CPP_TOKENS.findall(source):
        if token == "(" and nesting == 0 and last != ")":
            opened = line
        nesting += (token == "(") - (token == ")")
        if token == "{":
            if body is None and last == ")":
                body = opened, depth
            depth += 1
        elif token == "}":
            depth -= 1
            if body is not None and depth == body[1]:
                functions.append(range(body[0], line + 1))
                body = None
        last = token if token in ("(", ")", "{", "}", ";") else last
        line += token.count("\n")
    return functions


def _shown_with(line: int, functions: list[range]) -> range:
    """The innermost function around a line, or else its neighbours."""
    neighbours = range(line - _CONTEXT_LINES, line + _CONTEXT_LINES + 1)
    return min((lines for lines in functions if line in lines), key=len, default=neighbours)

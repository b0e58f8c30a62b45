"""Finding a function's source, and the compiled function within compiled source."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import sys
import textwrap
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda


def text_of(function: FunctionType) -> str | None:
    """The file, notebook cell or string that defines `function`. Call it while that definition is running."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if text and not code.co_filename.startswith("<") and _extent(text, code) is not None:
        return text
    # `exec` keeps no source, and a name such as <string> is shared, so a candidate must compile to this very code.
    return next((each for each in _candidates(text, code) if _compiles_to(each, code)), None)


def _candidates(cached: str, code: CodeType) -> Iterator[str]:
    yield cached
    needle = "lambda" if code.co_name == "<lambda>" else f"def {code.co_name}"
    for string in _strings_within_reach():
        if needle in string:
            yield from (string, textwrap.dedent(string), textwrap.dedent(string).strip())
    if code.co_filename == "<stdin>":
        with contextlib.suppress(OSError, ValueError), open("/dev/stdin", "rb") as script:
            if script.seekable():  # redirected from a file; what came through a pipe is gone
                position = script.tell()
                script.seek(0)
                text = script.read()
                script.seek(position)
                yield text.decode()


def _strings_within_reach() -> Iterator[str]:
    """The command line, and the variables and constants of the callers: one of them has called `exec`."""
    yield from sys.orig_argv
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        values = (*frame.f_locals.values(), *frame.f_code.co_consts, *frame.f_globals.values())
        yield from (value for value in values if type(value) is str)
        frame = frame.f_back


def _compiles_to(text: str, code: CodeType) -> bool:
    compiled = _compiled(text, code.co_filename)
    return compiled is not None and any(_essence(each) == _essence(code) for each in namesakes(compiled, code))


def _essence(code: CodeType) -> tuple[Any, ...]:
    """What identifies code, leaving out what depends on the statements that were compiled with it."""
    constants = [_essence(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    return code.co_names, code.co_varnames, constants, set(code.co_positions())


@functools.lru_cache(maxsize=32)
def _compiled(text: str, filename: str) -> CodeType | None:
    try:
        return compile_quietly(text, filename)
    except (SyntaxError, ValueError):
        return None


def compile_quietly(source: str | ast.Module, filename: str, flags: int = 0) -> Any:
    """Compile text a second time, without repeating its syntax warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(source, filename, "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def namesakes(within: CodeType, code: CodeType) -> Iterator[CodeType]:
    """The functions nested in `within` that have the name and first line of `code`, in the order of the source."""
    for constant in within.co_consts:
        if isinstance(constant, CodeType):
            if (constant.co_name, constant.co_firstlineno) == (code.co_name, code.co_firstlineno):
                yield constant
            yield from namesakes(constant, code)


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


@functools.lru_cache(maxsize=32)
def _outline(text: str) -> tuple[list[tuple[int, int]], set[str]]:
    """The lines of each top-level statement, and the modules from which `asc` is imported."""
    try:
        module = compile_quietly(text, "<outline>", ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError):
        return [], set()
    extents: list[tuple[int, int]] = []
    for statement in module.body:
        shares_line = extents and extents[-1][1] == _first_line(statement)
        extents.append((extents.pop()[0] if shares_line else _first_line(statement), statement.end_lineno))
    return extents, set(_origins_of_asc(module))


def _origins_of_asc(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ("asc" for alias in child.names if alias.name == "asc")
        elif isinstance(child, ast.ImportFrom):
            if child.module == "asc" or any(alias.name in ("asc", "AscendC") for alias in child.names):
                yield child.module or "."
        elif not isinstance(child, ast.expr):
            yield from _origins_of_asc(child)


def is_pyasc(text: str, filename: str) -> bool:
    """Whether the source is a pyasc program, which says `import asc`, rather than one written for ascemu."""
    origins = _outline(text)[1]
    if not origins and (filename.startswith("<") or "ipykernel" in filename):
        return "asc" in sys.modules  # a cell of a notebook, whose imports are in another
    return "asc" in origins


def _extent(text: str, code: CodeType) -> tuple[int, int] | None:
    return next((each for each in _outline(text)[0] if each[0] <= code.co_firstlineno <= each[1]), None)


def parse(text: str, code: CodeType) -> tuple[ast.Module, Definition] | None:
    """A fresh tree of the top-level statement that holds `code`, and the definition within it.

    Compiling the whole statement is what keeps closures, `super()` and private names as they were.
    """
    extent = _extent(text, code)
    if extent is None:
        return None
    lines = text.replace("\r\n", "\n").split("\n")[extent[0] - 1 : extent[1]]
    module = compile_quietly("\n" * (extent[0] - 1) + "\n".join(lines), code.co_filename, ast.PyCF_ONLY_AST)
    found = [
        node
        for node in ast.walk(module)
        if isinstance(node, Definition)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
    ]
    if len(found) > 1:  # lambdas that share a line
        spans = set(code.co_positions())
        found = [node for node in found if isinstance(node, ast.Lambda) and _span(node.body) in spans]
    return (module, found[0]) if found else None


def _span(node: ast.expr) -> tuple[int | None, ...]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset

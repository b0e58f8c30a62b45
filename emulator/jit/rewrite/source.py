"""Finding a function's source, and the compiled function within compiled source."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ascemu.jit.rewrite.reach import nested_instructions

Definition = ast.FunctionDef | ast.Lambda


def text_of(function: FunctionType) -> str:
    """The file, notebook cell or `python -c` argument that may define `function`. `is_source_of` has the last word."""
    filename = function.__code__.co_filename
    if filename == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    linecache.checkcache(filename)
    return "".join(linecache.getlines(filename, function.__globals__))


def is_source_of(compiled: CodeType, loaded: CodeType) -> bool:
    """Whether text that compiled to the one is what Python loaded as the other, and has not been edited since."""
    if any(step.argval == "@pytest_ar" for step in nested_instructions(loaded)):
        # pytest has rewritten its asserts, which adds instructions and moves others.
        meaningful = ("LOAD_CONST", "LOAD_GLOBAL", "LOAD_ATTR", "BINARY_OP")
        return {each for each in _essence(compiled) if each.startswith(meaningful)} <= set(_essence(loaded))
    return _essence(compiled) == _essence(loaded)


def _essence(code: CodeType) -> list[str]:
    """What code does, leaving out what depends on the statements that were compiled with it."""
    steps = (step for step in nested_instructions(code) if step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP"))
    return list(map(_described, steps))


def _described(step: dis.Instruction) -> str:
    if step.opcode in dis.hasjrel or isinstance(step.argval, CodeType):
        return step.opname
    argument = sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval
    return f"{step.opname.replace('LOAD_METHOD', 'LOAD_ATTR')} {argument!r}"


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
def _statements(text: str) -> list[tuple[int, int]]:
    """The lines of each top-level statement."""
    try:
        module = compile_quietly(text, "<outline>", ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError):
        return []
    extents: list[tuple[int, int]] = []
    for statement in module.body:
        shares_line = extents and extents[-1][1] == _first_line(statement)
        extents.append((extents.pop()[0] if shares_line else _first_line(statement), statement.end_lineno))
    return extents


def parse(text: str, code: CodeType) -> tuple[ast.Module, Definition] | None:
    """A fresh tree of the top-level statement that holds `code`, and the definition within it.

    Compiling the whole statement is what keeps closures, `super()` and private names as they were.
    """
    extent = next((each for each in _statements(text) if each[0] <= code.co_firstlineno <= each[1]), None)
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

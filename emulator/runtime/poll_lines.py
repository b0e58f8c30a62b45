"""Finds the source lines whose value decides whether a `while` loop goes on. A read there is a poll."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType


def poll_lines(code: CodeType) -> frozenset[int]:
    lines = _in_source("".join(linecache.getlines(code.co_filename)))
    return lines.intersection(line for _, _, line in code.co_lines()) if lines else lines


@lru_cache(maxsize=64)
def _in_source(source: str) -> frozenset[int]:
    if "while" not in source:
        return frozenset()
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return frozenset()
    found: set[int] = set()
    for parent in ast.walk(tree):
        for _, block in ast.iter_fields(parent):
            for index, statement in enumerate(block if isinstance(block, list) else ()):
                if isinstance(statement, ast.While):
                    for node in _deciders(statement, block[:index]):
                        found.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return frozenset(found)


def _deciders(loop: ast.While, before: list[ast.stmt]) -> Iterator[ast.expr | ast.stmt]:
    """The loop's exit tests, and the assignments of a call's result to a name that they use."""
    inside = [node for statement in loop.body for node in ast.walk(statement)]
    tests = [loop.test] + [node.test for node in inside if isinstance(node, ast.If) and _leaves(node)]
    tested = {node.id for test in tests for node in ast.walk(test) if isinstance(node, ast.Name)}
    yield from (test for test in tests if _calls(test))
    refreshed = {name for node in inside for name in _assigned(node)} & tested
    yield from (node for node in (*before, *inside) if isinstance(node, ast.Assign) and _assigned(node) & refreshed)


def _leaves(branch: ast.If) -> bool:
    return any(isinstance(statement, ast.Break | ast.Return) for statement in (*branch.body, *branch.orelse))


def _calls(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _assigned(node: ast.AST) -> set[str]:
    if not isinstance(node, ast.Assign) or not _calls(node.value):
        return set()
    return {target.id for target in node.targets if isinstance(target, ast.Name)}

"""Finds the source lines whose value decides whether a `while` loop goes on. A read there is a poll."""

import ast
import linecache
from functools import lru_cache
from types import CodeType


def poll_lines(code: CodeType) -> dict[int, bool]:
    """Each such line of `code`, with whether its loop also counts, and so may end though the value never changes."""
    lines = _in_source("".join(linecache.getlines(code.co_filename)))
    return {line: lines[line] for _, _, line in code.co_lines() if line in lines} if lines else {}


@lru_cache(maxsize=64)
def _in_source(source: str) -> dict[int, bool]:
    if "while" not in source:
        return {}
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    found: dict[int, bool] = {}
    for parent in ast.walk(tree):
        for _, block in ast.iter_fields(parent):
            for index, statement in enumerate(block if isinstance(block, list) else ()):
                if isinstance(statement, ast.While):
                    deciders, counts = _deciders(statement, block[:index])
                    for node in filter(_calls, deciders):
                        found |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), counts)
    return found


def _deciders(loop: ast.While, before: list[ast.stmt]) -> tuple[list[ast.expr | ast.stmt], bool]:
    """What a loop's exit depends on within one iteration: its tests, and whatever assigns the variables they use.

    A variable that only accumulates from one iteration to the next is a counter. It is not followed, and the
    second result says whether there is one.
    """
    inside = [node for statement in loop.body for node in ast.walk(statement)]
    changed = {name for node in inside for name in _assigned(node)}
    afresh = {
        name
        for node in inside
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None
        for name in _assigned(node) - _variables(node.value)
    }
    found: list[ast.expr | ast.stmt] = [loop.test]
    for decider in found:  # it grows as it is walked
        used = afresh & _variables(decider)
        for node in inside:
            if isinstance(node, ast.If):
                branches = (*node.body, *node.orelse)
                decides = any(isinstance(each, ast.Break | ast.Return) or _assigned(each) & used for each in branches)
                found += [node.test] if decides and node.test not in found else []
            elif isinstance(node, ast.stmt) and _assigned(node) & used and node not in found:
                found.append(node)
    reread = {name for node in found if _calls(node) for name in _assigned(node)}
    found += [node for node in before if _assigned(node) & reread]
    return found, any(_variables(node) & (changed - afresh) for node in found)


def _calls(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _variables(node: ast.AST) -> set[str]:
    return {ast.unparse(each) for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute)}


def _assigned(node: ast.AST) -> set[str]:
    if isinstance(node, ast.AugAssign | ast.AnnAssign):
        return {ast.unparse(node.target)}
    return {ast.unparse(target) for target in node.targets} if isinstance(node, ast.Assign) else set()

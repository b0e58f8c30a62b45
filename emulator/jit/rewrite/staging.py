"""Which expressions of a marked function are run-time values, by pyasc's rules.

Literals, globals, ConstExpr parameters and what is computed from them alone are compile-time values. Other parameters,
loop variables, results of the kernel language, and variables assigned under a run-time condition or loop are not.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from ascemu.jit.pyasc.constexpr import constexpr_parameters
from ascemu.jit.pyasc.ranges import static_range
from ascemu.jit.rewrite.reach import UNKNOWN, attribute, gives_run_time_values, look_up
from ascemu.jit.rewrite.source import Definition

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ALWAYS_STATIC = (len, isinstance, issubclass, type)


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that are bound anywhere within `nodes`."""
    return {name for node in nodes for inner in ast.walk(node) for name in _bound_by(inner)}


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.arg):
        yield node.arg
    elif (
        isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name
    ):
        yield node.name


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


class Staging:
    """A forward analysis. Its state is `dynamic`, the names that hold run-time values at the point reached."""

    def __init__(self, function: FunctionType, definition: Definition, pyasc: bool) -> None:
        self.run_time: set[ast.AST] = set()
        self._function = function
        self._pyasc = pyasc
        self._definition = definition
        self._locals = assigned([definition.args, *self._body(definition)])
        self._shared = {name for node in ast.walk(definition) if isinstance(node, ast.Nonlocal) for name in node.names}
        self._parameters = assigned([definition.args])
        self._dynamic = self._parameters - constexpr_parameters(function).keys()
        self._visit_all(self._body(definition))

    def resolve(self, node: ast.expr) -> Any:
        """The object that a global name or a dotted path from one stands for now, or UNKNOWN."""
        if isinstance(node, ast.Attribute):
            return attribute(self.resolve(node.value), node.attr)
        if isinstance(node, ast.Name) and node.id not in self._locals:
            return look_up(self._function, node.id)
        return UNKNOWN

    @staticmethod
    def _body(node: Any) -> list[Any]:
        return node.body if isinstance(node.body, list) else [node.body]

    def _visit_all(self, nodes: Iterable[ast.AST]) -> bool:
        return bool(sum(map(self._visit, nodes)))

    def _visit(self, node: ast.AST) -> bool:
        """Follow one node, and say whether its value is a run-time one."""
        if isinstance(node, _FUNCTIONS):
            dynamic = self._nested_function(node)
        elif isinstance(node, _COMPREHENSIONS):
            dynamic = self._comprehension(node)
        elif handler := getattr(self, f"_visit_{type(node).__name__}", None):
            dynamic = bool(handler(node))
        else:
            dynamic = self._visit_all(ast.iter_child_nodes(node))
        if dynamic:
            self.run_time.add(node)
        return dynamic

    def _bind(self, target: ast.expr, dynamic: bool) -> None:
        if isinstance(target, ast.Name):
            (self._dynamic.add if dynamic else self._dynamic.discard)(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:
                self._bind(element, dynamic)
        elif isinstance(target, ast.Starred):
            self._bind(target.value, dynamic)
        else:
            self._visit_all(ast.iter_child_nodes(target))
            self._store_into(target, dynamic)

    def _store_into(self, container: ast.expr, dynamic: bool) -> None:
        name = _root(container)
        if dynamic and name is not None and name in self._locals:
            self._dynamic.add(name)

    def _visit_Name(self, node: ast.Name) -> bool:
        return node.id in self._dynamic or node.id in self._shared

    def _visit_Attribute(self, node: ast.Attribute) -> bool:
        return self._visit(node.value) and node.attr != "dtype"

    def _visit_Call(self, node: ast.Call) -> bool:
        dynamic_callee = self._visit(node.func)
        dynamic_arguments = self._visit_all([*node.args, *node.keywords])
        callee = self.resolve(node.func)
        if any(callee is each for each in _ALWAYS_STATIC):
            return False
        if callee is not UNKNOWN:
            return dynamic_arguments or gives_run_time_values(callee)
        if isinstance(node.func, ast.Attribute):
            if _root(node.func) not in self._parameters:  # a method may keep what it is given
                self._store_into(node.func, dynamic_arguments)
            return dynamic_callee or dynamic_arguments
        return True

    def _visit_IfExp(self, node: ast.IfExp) -> bool:
        return self._visit_all([node.test, node.body, node.orelse]) or self._pyasc

    def _visit_NamedExpr(self, node: ast.NamedExpr) -> bool:
        dynamic = self._visit(node.value)
        self._bind(node.target, dynamic)
        return dynamic

    def _visit_Assign(self, node: ast.Assign) -> None:
        dynamic, value = self._visit(node.value), node.value
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
                for element, part in zip(target.elts, value.elts, strict=True):
                    self._bind(element, part in self.run_time)
            else:
                self._bind(target, dynamic)

    def _visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self._bind(node.target, self._visit(node.value))

    def _visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._bind(node.target, self._visit_all([node.target, node.value]))

    def _visit_withitem(self, node: ast.withitem) -> None:
        self._visit(node.context_expr)
        if node.optional_vars is not None:
            self._bind(node.optional_vars, True)

    def _visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._dynamic |= assigned([node])
        self._visit_all(node.body)

    def _visit_If(self, node: ast.If) -> None:
        self._branches(self._visit(node.test), [node.body, node.orelse])

    def _visit_Match(self, node: ast.Match) -> None:
        dynamic = self._visit(node.subject)
        if dynamic:
            self._dynamic |= assigned(case.pattern for case in node.cases)
        self._branches(dynamic, [[], *([case] for case in node.cases)])

    def _branches(self, dynamic: bool, branches: list[list[Any]]) -> None:
        before, after = self._dynamic, set()
        for branch in branches:
            self._dynamic = set(before)
            self._visit_all(branch)
            after |= self._dynamic | (assigned(branch) if dynamic else set())
        self._dynamic = after

    def _is_dynamic_sequence(self, node: ast.expr) -> bool:
        dynamic = self._visit(node)
        return dynamic and not (isinstance(node, ast.Call) and self.resolve(node.func) is static_range)

    def _visit_For(self, node: ast.For) -> None:
        if self._is_dynamic_sequence(node.iter):
            self._dynamic |= assigned([node.target])
            self._loop(node.body)
        else:
            self._bind(node.target, False)
            before = None
            while before != self._dynamic:  # what one iteration assigns reaches the next
                before = set(self._dynamic)
                self._visit_all(node.body)
                self._dynamic |= before
        self._visit_all(node.orelse)

    def _visit_While(self, node: ast.While) -> None:
        self._loop([node.test, *node.body])
        self._visit_all(node.orelse)

    def _loop(self, body: list[Any]) -> None:
        before = self._dynamic | assigned(body)
        self._dynamic = set(before)
        self._visit_all(body)
        self._dynamic |= before

    def _comprehension(self, node: Any) -> bool:
        before, dynamic = set(self._dynamic), False
        for generator in node.generators:
            self._bind(generator.target, self._is_dynamic_sequence(generator.iter))
            dynamic |= self._visit_all(generator.ifs)
        dynamic |= self._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._dynamic = before
        return dynamic

    def _nested_function(self, node: Any) -> bool:
        """It runs later, so a name that is bound below it counts as a run-time value."""
        self._visit_all([*node.args.defaults, *filter(None, node.args.kw_defaults)])
        before = self._dynamic
        later = (each for each in ast.walk(self._definition) if getattr(each, "lineno", 0) > node.end_lineno)
        self._dynamic = before | assigned([node.args]) | {name for each in later for name in _bound_by(each)}
        self._visit_all(self._body(node))
        self._dynamic = before
        return True

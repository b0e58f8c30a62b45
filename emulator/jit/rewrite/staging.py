"""The kind of each expression of a marked function, found from its syntax."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from ascemu.jit.arithmetic import Kind
from ascemu.jit.pyasc.constexpr import constexpr_parameters
from ascemu.jit.rewrite import kinds
from ascemu.jit.rewrite.reach import UNKNOWN, attribute, look_up
from ascemu.jit.rewrite.source import Definition

SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Variables = dict[str, Kind]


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


def _joined(first: Variables, second: Variables) -> Variables:
    return first | {name: max(kind, first.get(name, kind)) for name, kind in second.items()}


class Staging:
    """A forward analysis. Its state is the kind of each variable at the point reached."""

    def __init__(self, context: kinds.Context, definition: Definition) -> None:
        self._kinds: dict[ast.AST, Kind] = {}
        self._context = context
        self._definition = definition
        self._locals = assigned([definition.args, *self._body(definition)])
        self._shared = {name for node in ast.walk(definition) if isinstance(node, ast.Nonlocal) for name in node.names}
        self._parameters = assigned([definition.args])
        self._variables = dict.fromkeys(self._parameters - constexpr_parameters(context.function).keys(), Kind.TYPED)
        self._visit_all(self._body(definition))

    def kind(self, node: ast.AST) -> Kind:
        return self._kinds.get(node, Kind.CONSTANT)

    def resolve(self, node: ast.expr) -> Any:
        """The object that a global name or a dotted path from one stands for now, or UNKNOWN."""
        if isinstance(node, ast.Attribute):
            return attribute(self.resolve(node.value), node.attr)
        if isinstance(node, ast.Name) and node.id not in self._locals:
            return look_up(self._context.function, node.id)
        return UNKNOWN

    @staticmethod
    def _body(node: Any) -> list[Any]:
        return node.body if isinstance(node.body, list) else [node.body]

    def _visit_all(self, nodes: Iterable[ast.AST]) -> Kind:
        return max(map(self._visit, nodes), default=Kind.CONSTANT)

    def _visit(self, node: ast.AST) -> Kind:
        if isinstance(node, _FUNCTIONS):
            kind = self._nested_function(node)
        elif isinstance(node, _COMPREHENSIONS):
            kind = self._comprehension(node)
        elif handler := getattr(self, f"_visit_{type(node).__name__}", None):
            kind = handler(node) or Kind.CONSTANT
        else:
            kind = self._visit_all(ast.iter_child_nodes(node))
        self._kinds[node] = kind
        return kind

    def _raise_to(self, names: Iterable[str], kind: Kind) -> None:
        self._variables = _joined(self._variables, dict.fromkeys(names, kind))

    def _bind(self, target: ast.expr, kind: Kind) -> None:
        if isinstance(target, ast.Name):
            self._variables[target.id] = kind
        elif isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:
                self._bind(element, kind)
        elif isinstance(target, ast.Starred):
            self._bind(target.value, kind)
        else:
            self._visit_all(ast.iter_child_nodes(target))
            self._store_into(target, kind)

    def _store_into(self, container: ast.expr, kind: Kind) -> None:
        name = _root(container)
        if name is not None and name in self._locals:
            self._raise_to([name], min(kind, Kind.TYPED))

    def _visit_Name(self, node: ast.Name) -> Kind:
        return Kind.TYPED if node.id in self._shared else self._variables.get(node.id, Kind.CONSTANT)

    def _visit_Attribute(self, node: ast.Attribute) -> Kind:
        owner = self._visit(node.value)
        if node.attr in self._context.class_constants and getattr(node.value, "id", "") == self._context.self_name:
            return Kind.CONSTANT
        return kinds.of_attribute(node.attr, owner)

    def _visit_Subscript(self, node: ast.Subscript) -> Kind:
        return kinds.of_element(self._visit(node.value), self._visit(node.slice))

    def _visit_BinOp(self, node: ast.BinOp) -> Kind:
        return kinds.of_operator(SYMBOLS.get(type(node.op), ""), self._visit(node.left), self._visit(node.right))

    def _visit_Compare(self, node: ast.Compare) -> Kind:
        return kinds.of_operator("==", self._visit(node.left), self._visit_all(node.comparators))

    def _visit_Call(self, node: ast.Call) -> Kind:
        owner, arguments = self._visit(node.func), self._visit_all([*node.args, *node.keywords])
        callee = self.resolve(node.func)
        if callee is not UNKNOWN:
            return kinds.of_call(callee, arguments)
        if not isinstance(node.func, ast.Attribute):
            return Kind.TYPED
        if _root(node.func) not in self._parameters:  # a method may keep what it is given
            self._store_into(node.func, arguments)
        return kinds.of_method_call(node.func.attr, owner, arguments)

    def _visit_IfExp(self, node: ast.IfExp) -> Kind:
        test = max(self._visit(node.test), Kind.UNTYPED if self._context.pyasc else Kind.CONSTANT)
        return kinds.of_element(self._visit_all([node.body, node.orelse]), test)

    def _visit_NamedExpr(self, node: ast.NamedExpr) -> Kind:
        kind = self._visit(node.value)
        self._bind(node.target, kind)
        return kind

    def _visit_Assign(self, node: ast.Assign) -> None:
        kind, value = self._visit(node.value), node.value
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
                for element, part in zip(target.elts, value.elts, strict=True):
                    self._bind(element, self.kind(part))
            else:
                self._bind(target, kind)

    def _visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self._bind(node.target, self._visit(node.value))

    def _visit_AugAssign(self, node: ast.AugAssign) -> None:
        symbol = SYMBOLS.get(type(node.op), "")
        self._bind(node.target, kinds.of_operator(symbol, self._visit(node.target), self._visit(node.value)))

    def _visit_withitem(self, node: ast.withitem) -> None:
        self._visit(node.context_expr)
        if node.optional_vars is not None:
            self._bind(node.optional_vars, Kind.TYPED)

    def _visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._raise_to(assigned([node]), Kind.UNTYPED)
        self._visit_all(node.body)

    def _visit_If(self, node: ast.If) -> None:
        self._branches(self._visit(node.test), [node.body, node.orelse])

    def _visit_Match(self, node: ast.Match) -> None:
        kind = self._visit(node.subject)
        self._raise_to(assigned(case.pattern for case in node.cases), kind)
        self._branches(kind, [[], *([case] for case in node.cases)])

    def _branches(self, test: Kind, branches: list[list[Any]]) -> None:
        before, after = self._variables, Variables()
        for branch in branches:
            self._variables = dict(before)
            self._visit_all(branch)
            self._raise_to(assigned(branch), min(test, Kind.UNTYPED))
            after = _joined(after, self._variables)
        self._variables = after

    def _visit_For(self, node: ast.For) -> None:
        kind = self._visit(node.iter)
        self._raise_to(assigned(node.body), min(kind, Kind.UNTYPED))
        self._bind(node.target, kind)
        self._loop(node.body)
        self._visit_all(node.orelse)

    def _visit_While(self, node: ast.While) -> None:
        self._raise_to(assigned([node.test, *node.body]), Kind.UNTYPED)
        self._loop([node.test, *node.body])
        self._visit_all(node.orelse)

    def _loop(self, body: list[Any]) -> None:
        before = None
        while before != self._variables:  # what one iteration assigns reaches the next
            before = dict(self._variables)
            self._visit_all(body)
            self._variables = _joined(self._variables, before)

    def _comprehension(self, node: Any) -> Kind:
        before, tests = dict(self._variables), Kind.CONSTANT
        for generator in node.generators:
            self._bind(generator.target, self._visit(generator.iter))
            tests = max(tests, self._visit_all(generator.ifs))
        kind = self._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._variables = before
        return kinds.of_element(kind, tests)

    def _nested_function(self, node: Any) -> Kind:
        """It runs later, so a name that is bound below it counts as a run-time value."""
        self._visit_all([*node.args.defaults, *filter(None, node.args.kw_defaults)])
        before = self._variables
        later = (each for each in ast.walk(self._definition) if getattr(each, "lineno", 0) > node.end_lineno)
        self._raise_to((name for each in later for name in _bound_by(each)), Kind.TYPED)
        self._variables |= dict.fromkeys(assigned([node.args]), Kind.TYPED)
        self._visit_all(self._body(node))
        self._variables = before
        return Kind.TYPED

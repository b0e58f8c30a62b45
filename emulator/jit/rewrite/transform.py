"""The rewriting itself. New nodes take the position of what they replace, so lines and columns stay the user's."""

from __future__ import annotations

import ast
import copy
import warnings
from types import FunctionType, ModuleType
from typing import Any

from ascemu.jit.pyasc.constexpr import ConstExpr, constexpr_parameters
from ascemu.jit.rewrite.reach import Wrapper
from ascemu.jit.rewrite.source import Definition
from ascemu.jit.rewrite.staging import Staging, assigned
from ascemu.jit.rewrite.support import PortabilityWarning, loop_range

SUPPORT = "<the ascemu support module>"  # a constant that is exchanged for the module once the tree is compiled
SCALAR_METHODS = ("ceildiv", "cast", "logical_and", "logical_or")
DIVISIONS = {"/": "true_divide", "//": "floor_divide", "%": "remainder"}

_SYMBOLS = {
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}


def _support(name: str, where: ast.AST) -> ast.expr:
    # A call of an attribute is placed at the attribute's last line, so this one sits at the start of `where`.
    start: Any = where
    place = {"lineno": start.lineno, "col_offset": start.col_offset}
    place |= {"end_lineno": start.lineno, "end_col_offset": start.col_offset + len(name)}
    return ast.Attribute(ast.Constant(SUPPORT, **place), name, ast.Load(), **place)


def _call(name: str, where: ast.AST, *arguments: Any) -> ast.expr:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.fix_missing_locations(ast.copy_location(ast.Call(_support(name, where), nodes, []), where))


def _statement(name: str, where: ast.AST, *arguments: Any) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call(name, where, *arguments)), where)


def _is_iterate(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr.lower() == "iterate"


def _mentions(node: ast.AST, name: str) -> bool:
    return any(name in (getattr(each, "id", None), getattr(each, "attr", None)) for each in ast.walk(node))


class Transform(ast.NodeTransformer):
    """`pyasc` adds the rules that only a pyasc program expects: mixed types, boolean operators, and its warnings."""

    def __init__(self, function: FunctionType, definition: Definition, pyasc: bool) -> None:
        self._function = function
        self._pyasc = pyasc
        self._staging = Staging(function, definition, pyasc)
        self._iterators: set[str] = set()
        self._temporaries = 0

    def apply(self, definition: Definition) -> None:
        if isinstance(definition, ast.Lambda):
            definition.body = self.visit(definition.body)
            return
        body = definition.body = [self.visit(statement) for statement in definition.body]
        if self._pyasc and (constants := constexpr_parameters(self._function)):
            first = int(ast.get_docstring(definition, clean=False) is not None)
            names = [ast.Name(name, ast.Load()) for name in constants]
            body.insert(first, _statement("specialise", body[min(first, len(body) - 1)], definition.name, *names))

    def _leader(self, symbol: str | None, left: ast.expr, right: ast.expr) -> bool | None:
        """None where Python's own operator will do; otherwise whether the left operand is a run-time value."""
        run_time = self._staging.run_time
        if symbol is None or not (left in run_time or right in run_time):
            return None
        has_integer = any(isinstance(each, ast.Constant) and type(each.value) is int for each in (left, right))
        return left in run_time if symbol in DIVISIONS or (self._pyasc and not has_integer) else None

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        symbol = _SYMBOLS.get(type(node.op))
        left_leads = self._leader(symbol, node.left, node.right)
        self.generic_visit(node)
        if symbol is None or left_leads is None:
            return node
        if self._pyasc:
            return _call("as_in_pyasc", node, symbol, node.left, node.right, left_leads)
        return _call(DIVISIONS[symbol], node, node.left, node.right)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        symbol = _SYMBOLS.get(type(node.ops[0])) if len(node.ops) == 1 else None
        left_leads = self._leader(symbol, node.left, node.comparators[0])
        self.generic_visit(node)
        if left_leads is None:
            return node
        return _call("as_in_pyasc", node, symbol, node.left, node.comparators[0], left_leads)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        symbol = _SYMBOLS.get(type(node.op))
        left_leads = self._leader(symbol, node.target, node.value)
        self.generic_visit(node)
        target = node.target
        if left_leads is None or any(
            isinstance(each, ast.Slice) for each in ast.walk(getattr(target, "slice", target))
        ):
            return node
        old = copy.copy(target)
        old.ctx = ast.Load()
        for part in ("value", "slice"):
            inner = getattr(target, part, None)
            if inner is not None and any(isinstance(each, ast.Call) for each in ast.walk(inner)):
                name = self._temporary()  # so that it is evaluated once
                setattr(old, part, ast.NamedExpr(ast.Name(name, ast.Store()), inner))
                setattr(target, part, ast.copy_location(ast.Name(name, ast.Load()), inner))
        new = _call("update", node, symbol, old, node.value, *[left_leads] * self._pyasc)
        return ast.copy_location(ast.Assign([target], new), node)

    def _temporary(self) -> str:
        self._temporaries += 1
        return f".t{self._temporaries}"

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        follows_pyasc = self._pyasc and len(node.values) == 2 and node.values[0] in self._staging.run_time
        # pyasc evaluates both sides, which shows only when the right one calls a helper.
        eager = follows_pyasc and any(
            isinstance(each, ast.Call) and isinstance(self._staging.resolve(each.func), Wrapper)
            for each in ast.walk(node.values[1])
        )
        self.generic_visit(node)
        if eager:
            return _call("both" if isinstance(node.op, ast.And) else "either", node, *node.values)
        return _call("truth", node, node) if follows_pyasc else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._unwrapped(node) if isinstance(self._staging.resolve(node), ConstExpr) else node

    def _unwrapped(self, node: ast.Name | ast.Attribute) -> ast.expr:
        return _call("unwrap", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner = self._staging.resolve(node.value)
        if isinstance(owner, ConstExpr) and node.attr == "value":
            return node
        if isinstance(self._staging.resolve(node), ConstExpr):
            return self._unwrapped(node)
        self.generic_visit(node)
        on_scalars = node.attr in SCALAR_METHODS or (self._pyasc and node.attr == "dtype")
        if on_scalars and isinstance(node.ctx, ast.Load) and not isinstance(owner, ModuleType | type):
            node.value = _call("with_methods", node.value, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        callee = self._staging.resolve(node.func)
        self.generic_visit(node)
        if callee is range or callee is loop_range:
            node.func = _support("pyasc_range" if self._pyasc else "loop_range", node)
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        read = {each.id for each in ast.walk(node.test) if isinstance(each, ast.Name)}
        if self._pyasc and (stale := read & assigned(node.body)):
            message = (
                f"pyasc compiles this condition with the value that {min(stale)} had before the loop; "
                "write a for loop to be safe on the chip"
            )
            warnings.warn_explicit(message, PortabilityWarning, self._function.__code__.co_filename, node.lineno)
        self.generic_visit(node)
        node.body.insert(0, _statement("tick", node.test))
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if _is_iterate(node.value):
            self._iterators |= assigned(node.targets)
        return self.generic_visit(node)

    def visit_With(self, node: ast.With) -> ast.stmt:
        self.generic_visit(node)
        tiles, target = node.items[0].context_expr, node.items[0].optional_vars
        if len(node.items) > 1 or not (_is_iterate(tiles) or getattr(tiles, "id", None) in self._iterators):
            return node
        target = target or ast.copy_location(ast.Name(self._temporary(), ast.Store()), tiles)
        return ast.copy_location(ast.For(target, tiles, node.body, []), node)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        self.generic_visit(node)
        if _mentions(node.elt, "LocalTensorAuto"):
            for generator in node.generators:
                generator.iter = _call("unrolled", generator.iter, generator.iter)
        return node

    visit_GeneratorExp = visit_ListComp

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        pattern, node.pattern = node.pattern, ast.MatchAs()  # a pattern may hold no call
        self.generic_visit(node)
        node.pattern = pattern
        return node

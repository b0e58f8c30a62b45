"""The rewriting itself. New nodes take the position of what they replace, so lines and columns stay the user's."""

from __future__ import annotations

import ast
import copy
from types import ModuleType
from typing import Any

from ascemu.jit.arithmetic import QUICK, Kind, Rule, evaluate
from ascemu.jit.pyasc.constexpr import ConstExpr, constexpr_parameters
from ascemu.jit.rewrite import kinds
from ascemu.jit.rewrite.reach import Wrapper
from ascemu.jit.rewrite.source import Definition
from ascemu.jit.rewrite.staging import SYMBOLS, Staging, assigned
from ascemu.jit.rewrite.support import loop_range

# Once the tree is compiled, this constant is exchanged for the module, and a tuple that starts with it for a Rule.
SUPPORT = "<the ascemu support module>"
_UNARY = {ast.USub: "arithmetic.negate", ast.Invert: "arithmetic.invert"}


def _support(name: str, where: ast.AST) -> ast.expr:
    # A call of an attribute is placed at the attribute's last line, so this one sits at the start of `where`.
    start: Any = where
    place = {"lineno": start.lineno, "col_offset": start.col_offset}
    place |= {"end_lineno": start.lineno, "end_col_offset": start.col_offset + len(name)}
    node: ast.expr = ast.Constant(SUPPORT, **place)
    for part in name.split("."):
        node = ast.Attribute(node, part, ast.Load(), **place)
    return node


def _call(name: str, where: ast.AST, *arguments: Any) -> ast.expr:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.fix_missing_locations(ast.copy_location(ast.Call(_support(name, where), nodes, []), where))


def _statement(name: str, where: ast.AST, *arguments: Any) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call(name, where, *arguments)), where)


def _apply(rule: Rule, where: ast.AST, left: ast.expr, right: ast.expr) -> ast.expr:
    return _call(f"arithmetic.{QUICK.get(rule.symbol, evaluate).__name__}", where, left, right, (SUPPORT, *rule))


def _is_iterate(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr.lower() == "iterate"


def _mentions(node: ast.AST, name: str) -> bool:
    return any(name in (getattr(each, "id", None), getattr(each, "attr", None)) for each in ast.walk(node))


class Transform(ast.NodeTransformer):
    def __init__(self, context: kinds.Context, definition: Definition) -> None:
        self._function, self._pyasc = context.function, context.pyasc
        self._staging = Staging(context, definition)
        self._iterators: set[str] = set()
        self._temporaries = self._in_an_iterable = 0

    def apply(self, definition: Definition) -> None:
        if isinstance(definition, ast.Lambda):
            definition.body = self.visit(definition.body)
            return
        body = definition.body = [self.visit(statement) for statement in definition.body]
        if self._pyasc and (constants := constexpr_parameters(self._function)):
            first = int(ast.get_docstring(definition, clean=False) is not None)
            names = [ast.Name(name, ast.Load()) for name in constants]
            body.insert(first, _statement("specialise", body[min(first, len(body) - 1)], definition.name, *names))

    def _rule(self, op: ast.AST, left: ast.expr, right: ast.expr, in_place: bool = False) -> Rule | None:
        kind = self._staging.kind
        return kinds.rule(SYMBOLS.get(type(op), ""), kind(left), kind(right), self._pyasc, in_place)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        rule = self._rule(node.op, node.left, node.right)
        self.generic_visit(node)
        return node if rule is None else _apply(rule, node, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        helper = _UNARY.get(type(node.op)) if self._staging.kind(node.operand) >= Kind.TYPED else None
        self.generic_visit(node)
        return node if helper is None else _call(helper, node, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """`a < b < c` becomes `a < b and b < c`, with `b` evaluated once."""
        operands = [node.left, *node.comparators]
        rules = list(map(self._rule, node.ops, operands, node.comparators))
        self.generic_visit(node)
        operands = [node.left, *node.comparators]
        if not any(rules) or (len(rules) > 1 and self._in_an_iterable):
            return node
        links: list[ast.expr] = []
        for index, (op, rule) in enumerate(zip(node.ops, rules, strict=True)):
            left, right = operands[index], operands[index + 1]
            if index + 1 < len(rules):
                right, operands[index + 1] = self._once(right)
            plain = ast.copy_location(ast.Compare(left, [op], [right]), node)
            links.append(plain if rule is None else _apply(rule, node, left, right))
        return links[0] if len(links) == 1 else ast.copy_location(ast.BoolOp(ast.And(), links), node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        rule = self._rule(node.op, node.target, node.value, in_place=True)
        self.generic_visit(node)
        target = node.target
        if rule is None or any(isinstance(each, ast.Slice) for each in ast.walk(getattr(target, "slice", target))):
            return node
        old = copy.copy(target)
        old.ctx = ast.Load()
        for part in ("value", "slice"):
            if hasattr(target, part):
                first, again = self._once(getattr(target, part))
                setattr(old, part, first)
                setattr(target, part, again)
        return ast.copy_location(ast.Assign([target], _apply(rule, node, old, node.value)), node)

    def _once(self, node: ast.expr) -> tuple[ast.expr, ast.expr]:
        """An expression that evaluates `node`, and one that gives the same value again."""
        if isinstance(node, ast.Name | ast.Constant):
            return node, node
        name = self._temporary()
        first = ast.copy_location(ast.NamedExpr(ast.Name(name, ast.Store()), node), node)
        return ast.fix_missing_locations(first), ast.copy_location(ast.Name(name, ast.Load()), node)

    def _temporary(self) -> str:
        self._temporaries += 1
        return f".t{self._temporaries}"

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        follows_pyasc = self._pyasc and len(node.values) == 2 and self._staging.kind(node.values[0]) > Kind.CONSTANT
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
        on_scalars = node.attr in kinds.SCALAR_METHODS or (self._pyasc and node.attr == "dtype")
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
        stale = {each.id for each in ast.walk(node.test) if isinstance(each, ast.Name)} & assigned(node.body)
        self.generic_visit(node)
        if self._pyasc and stale:
            message = (
                f"pyasc compiles this condition with the value that {min(stale)} had before the loop, which would "
                "then never end; write a for loop"
            )
            node.body.insert(0, _statement("fail", node.test, "portability", message))
        node.body.insert(0, _statement("loops.tick", node.test))
        return node

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _call("loops.bounded", node.iter, node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self._in_an_iterable += 1  # where Python allows no assignment expression
        result = node if node.is_async else self.visit_For(node)
        self._in_an_iterable -= 1
        return result

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if _is_iterate(node.value):
            self._iterators |= assigned(node.targets)
        return self.generic_visit(node)

    def visit_With(self, node: ast.With) -> ast.stmt:
        """`with matmul.iterate():` is a loop. Only running it shows whether the object is a Matmul."""
        self.generic_visit(node)
        item = node.items[0]
        if len(node.items) > 1 or not (
            _is_iterate(item.context_expr) or getattr(item.context_expr, "id", None) in self._iterators
        ):
            return node
        first, item.context_expr = self._once(item.context_expr)
        target = item.optional_vars or ast.copy_location(ast.Name(self._temporary(), ast.Store()), first)
        loop = ast.copy_location(ast.For(target, item.context_expr, node.body, []), node)
        return ast.copy_location(ast.If(_call("is_loop", first, first), [loop], [node]), node)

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

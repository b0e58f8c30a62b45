"""The rewriting of a function whose source is gone, as after `exec` or a pipe to `python -`, applied to its bytecode.

It gives the numbers that the pass over syntax gives, or an error. `with matmul.iterate()` stays a `with`, which Matmul
refuses.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from types import CodeType, ModuleType
from typing import Any

from bytecode import BinaryOp, Bytecode, Instr, Label

from ascemu.jit.arithmetic import QUICK, Kind, evaluate, invert, negate
from ascemu.jit.loops import bounded, tick
from ascemu.jit.pyasc.constexpr import ConstExpr, constexpr_parameters
from ascemu.jit.rewrite import kinds, support
from ascemu.jit.rewrite.flow import Flow, name_of, operator_of

_UNARY = {"UNARY_NEGATIVE": negate, "UNARY_INVERT": invert}
_NEEDS_SOURCE = "pyasc compiles a kernel from source, and this has none, so its {} cannot be checked; use a file"


def patched(context: kinds.Context) -> CodeType:
    code = context.function.__code__
    constants = dict.fromkeys(constexpr_parameters(context.function), Kind.CONSTANT)
    return _Patcher(context, code, _parameters(code) | constants).patch()


def _parameters(code: CodeType) -> dict[str, Kind]:
    arguments = inspect.getargs(code)
    return dict.fromkeys(filter(None, (*arguments.args, arguments.varargs, arguments.varkw)), Kind.TYPED)


def _call(where: Instr, helper: Callable[..., Any], operands: int, *last: Any) -> list[Instr]:
    """Instructions that replace the top `operands` of the stack with `helper(*operands, *last)`."""
    parts: Any = (
        ("BUILD_TUPLE", operands),
        ("LOAD_CONST", support.Applied(helper, last)),
        ("BINARY_OP", BinaryOp.MATRIX_MULTIPLY),
    )
    return [Instr(name, argument, location=where.location) for name, argument in parts]


def _statement(where: Instr, helper: Callable[..., Any], *arguments: Any) -> list[Instr]:
    return [*_call(where, helper, 0, *arguments), Instr("POP_TOP", location=where.location)]


class _Patcher:
    def __init__(self, context: kinds.Context, code: CodeType, variables: Mapping[str, Kind]) -> None:
        self._context = context
        self._bytecode = Bytecode.from_code(code)
        self._steps: list[Any] = self._bytecode[:]
        self._flow = Flow(context, self._steps, variables)
        self._while_tops: set[Label] = set()

    def patch(self) -> CodeType:
        result: list[Any] = []
        for index, step in enumerate(self._steps):
            if isinstance(step, Label) and self._following(index) != "FOR_ITER":
                self._while_tops.add(step)
            result += self._replacement(index, step) if isinstance(step, Instr) else [step]
        self._bytecode[:] = result
        return self._bytecode.to_code()

    def _following(self, index: int) -> str:
        later = (self._steps[at] for at in range(index + 1, len(self._steps)))
        return next((each.name for each in later if isinstance(each, Instr)), "")

    def _replacement(self, index: int, step: Instr) -> list[Instr]:
        pyasc, operands = self._context.pyasc, self._flow.operands.get(index)
        if operands and (operator := operator_of(step)):
            rule = kinds.rule(operator[0], operands[0].kind, operands[1].kind, pyasc, operator[1])
            if rule is None:
                return [step]
            call = _call(step, QUICK.get(rule.symbol, evaluate), 2, rule)
            return call + _call(step, bool, 1) if getattr(step.arg, "name", "").endswith("_CAST") else call
        if operands and step.name in _UNARY and operands[0].kind >= Kind.TYPED:
            return _call(step, _UNARY[step.name], 1)
        if step.name == "GET_ITER":
            return [*_call(step, bounded, 1), step]
        if step.name == "LOAD_CONST" and isinstance(step.arg, CodeType):
            return [Instr("LOAD_CONST", self._nested(step.arg), location=step.location)]
        if step.has_jump() and step.arg in self._while_tops:
            refusal = _statement(step, support.fail, "portability", _NEEDS_SOURCE.format("while loop")) if pyasc else []
            return [*refusal, *_statement(step, tick), step]
        keeps_operand = step.name == "COPY" and self._following(index).startswith(("TO_BOOL", "POP_JUMP_IF_"))
        if pyasc and (keeps_operand or step.name.endswith("_OR_POP")):
            return [*_statement(step, support.fail, "portability", _NEEDS_SOURCE.format("`and` or `or`")), step]
        return self._around_a_name(index, step)

    def _around_a_name(self, index: int, step: Instr) -> list[Instr]:
        result, operands = self._flow.results.get(index), self._flow.operands.get(index)
        if result is None:
            return [step]
        if isinstance(result.thing, ConstExpr) and not self._reads_value_next(index):
            return [step, *_call(step, support.unwrap, 1)]
        if step.name in ("LOAD_ATTR", "LOAD_METHOD") and operands:
            on_scalars = name_of(step) in kinds.SCALAR_METHODS or (self._context.pyasc and name_of(step) == "dtype")
            if on_scalars and not isinstance(operands[0].thing, ModuleType | type):
                return [*_call(step, support.with_methods, 1), step]
        if result.thing is range or result.thing is support.loop_range:
            return self._as_range(step, result.thing)
        return [step]

    def _reads_value_next(self, index: int) -> bool:
        return self._following(index) == "LOAD_ATTR" and name_of(self._steps[index + 1]) == "value"

    def _as_range(self, step: Instr, loaded: Any) -> list[Instr]:
        """Exchange a `range` that is to be called for the dialect's. Such a load pushes a NULL too, below or above."""
        with_null = step.stack_effect() == (2 if step.name == "LOAD_GLOBAL" else 1) and step.name != "LOAD_DEREF"
        if loaded is range and not with_null:
            return [step]
        own = support.pyasc_range if self._context.pyasc else support.loop_range
        swap = Instr("SWAP", 2, location=step.location)
        exchange = [Instr("POP_TOP", location=step.location), *_call(step, support.unwrap, 0, own)]
        return [step, swap, *exchange, swap] if with_null and sys.version_info >= (3, 13) else [step, *exchange]

    def _nested(self, code: CodeType) -> CodeType:
        stored = self._flow.stored
        variables = _parameters(code) | {name: stored[name] for name in code.co_freevars if name in stored}
        if ".0" in variables:  # a comprehension
            variables[".0"] = self._flow.iterated.get(code, Kind.TYPED)
        return _Patcher(self._context, code, variables).patch()

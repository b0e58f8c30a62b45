"""The same rules for a function whose source is gone, such as one piped to `python -`, applied to its bytecode.

This knows less than the pass over syntax. A variable assigned twice, and the result of any call, count as run-time
values, and `with matmul.iterate()` stays a `with`, which Matmul refuses.
"""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from ascemu.jit.pyasc.constexpr import ConstExpr, constexpr_parameters
from ascemu.jit.rewrite import support
from ascemu.jit.rewrite.reach import look_up
from ascemu.jit.rewrite.transform import DIVISIONS, SCALAR_METHODS

_HARMLESS = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_GLOBAL", "LOAD_ATTR", "BINARY_", "UNARY_", "EXTENDED_ARG")


class Applied:
    """`arguments @ Applied(f)` is `f(*arguments)`, in instructions that do not change between Python's versions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __rmatmul__(self, arguments: tuple[Any, ...]) -> Any:
        return self._function(*arguments)


def _within(inner: Any, outer: Any) -> bool:
    if None in (*inner, *outer):
        return inner.lineno == outer.lineno
    starts_after = (inner.lineno, inner.col_offset) >= (outer.lineno, outer.col_offset)
    return starts_after and (inner.end_lineno, inner.end_col_offset) <= (outer.end_lineno, outer.end_col_offset)


class _Constants:
    """An instruction's position spans its whole expression, so its operands are the instructions within that."""

    def __init__(self, code: CodeType, names: set[str]) -> None:
        self.names = set(names)
        self._steps = [step for step in dis.get_instructions(code) if step.opname not in ("RESUME", "NOP")]
        stores = [step.argval for step in self._steps if step.opname in ("STORE_FAST", "STORE_DEREF")]
        self.names -= set(stores)
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for value, step in zip(self._steps, self._steps[1:], strict=False):
            only_store = step.opname in ("STORE_FAST", "STORE_DEREF") and stores.count(step.argval) == 1
            if only_store and step.argval not in parameters and self.holds(value.positions):
                self.names.add(step.argval)

    def holds(self, position: Any) -> bool:
        return all(
            step.opname.startswith(_HARMLESS)
            or (step.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) and step.argval in self.names)
            for step in self._steps
            if _within(step.positions, position)
        )


def patched(function: FunctionType) -> CodeType:
    code = function.__code__
    return _patched(function, code, {*constexpr_parameters(function), *code.co_freevars})


def _patched(function: FunctionType, code: CodeType, constant_names: set[str]) -> CodeType:
    from bytecode import BinaryOp, Bytecode, Instr, Label

    constants = _Constants(code, constant_names)
    symbols = {step.arg: step.argrepr for step in dis.get_instructions(code) if step.opname == "BINARY_OP"}
    steps = Bytecode.from_code(code)
    result: list[Any] = []
    while_tops: set[Label] = set()

    def call(helper: Callable[..., Any], operands: int, step: Instr) -> list[Instr]:
        parts: Any = ("BUILD_TUPLE", operands), ("LOAD_CONST", Applied(helper)), ("BINARY_OP", BinaryOp.MATRIX_MULTIPLY)
        return [Instr(name, argument, location=step.location) for name, argument in parts]

    for index, step in enumerate(steps[:]):
        if not isinstance(step, Instr):
            following = next((each for each in steps[index:] if isinstance(each, Instr)), None)
            if isinstance(step, Label) and following is not None and following.name != "FOR_ITER":
                while_tops.add(step)
            result.append(step)
            continue
        argument: Any = step.arg
        name = argument[1] if isinstance(argument, tuple) and step.name in ("LOAD_ATTR", "LOAD_GLOBAL") else argument
        symbol = symbols[argument].rstrip("=") if step.name == "BINARY_OP" else None
        if symbol in DIVISIONS and step.location and not constants.holds(_position(step.location)):
            in_place = functools.partial(support.update, symbol)
            result += call(in_place if "=" in symbols[argument] else getattr(support, DIVISIONS[symbol]), 2, step)
        elif step.name in ("LOAD_ATTR", "LOAD_METHOD") and name in SCALAR_METHODS:
            result += [*call(support.with_methods, 1, step), step]
        elif step.name == "LOAD_GLOBAL" and isinstance(look_up(function, name), ConstExpr):
            result += [step, *call(support.unwrap, 1, step)]
        elif step.has_jump() and argument in while_tops:
            result += [*call(support.tick, 0, step), Instr("POP_TOP", location=step.location), step]
        elif step.name == "LOAD_CONST" and isinstance(argument, CodeType):
            inherited = constants.names & set(argument.co_freevars)
            nested: Any = _patched(function, argument, inherited)
            result.append(Instr("LOAD_CONST", nested, location=step.location))
        else:
            result.append(step)
    steps[:] = result
    return steps.to_code()


def _position(location: Any) -> dis.Positions:
    return dis.Positions(location.lineno, location.end_lineno, location.col_offset, location.end_col_offset)

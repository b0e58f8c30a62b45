"""The kind of each instruction's operands in a function without source, found by following its bytecode.

It reaches the verdicts of `staging`, except where paths that gave a variable different constants meet. Whether the
choice was made at run time is not known here, so the variable is UNSURE.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

from bytecode import Instr, Label, TryBegin

from ascemu.jit.arithmetic import Kind
from ascemu.jit.rewrite import kinds
from ascemu.jit.rewrite.reach import UNKNOWN, attribute, look_up

_VARIABLE_ACCESS = re.compile(r"(LOAD|STORE)_(?:FAST|DEREF|CLOSURE)")
_WITHOUT_RESULT = ("POP_", "DELETE_", "JUMP", "RETURN_", "END_", "NOP", "NOT_TAKEN", "RESUME", "KW_NAMES", "MAKE_CELL")
_BINARY_SYMBOLS = ("+", "&", "//", "<<", "@", "*", "%", "|", "**", ">>", "-", "/", "^")  # in the order of BINARY_OP
_COMPARISON_SYMBOLS = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NE": "!="}


class Value(NamedTuple):
    kind: Kind
    origin: int | None = None  # the instruction that made it, which tells two constants apart
    thing: Any = UNKNOWN  # what a global name or a path from one stands for
    variable: str | None = None  # that it is, or is a part of
    attribute: str | None = None  # the last that was read to get it


_ANYTHING = Value(Kind.TYPED)
_NULL = Value(Kind.CONSTANT)


def name_of(step: Instr) -> Any:
    """Some instructions pair a name with a flag."""
    return step.arg[-1] if isinstance(step.arg, tuple) else step.arg


def operator_of(step: Instr) -> tuple[str, bool] | None:
    """The symbol of a binary operator, and whether it works in place."""
    argument: Any = step.arg
    if step.name == "COMPARE_OP":
        return _COMPARISON_SYMBOLS[argument.name[:2]], False
    if step.name == "BINARY_OP" and argument < 2 * len(_BINARY_SYMBOLS):
        return _BINARY_SYMBOLS[argument % len(_BINARY_SYMBOLS)], argument >= len(_BINARY_SYMBOLS)
    return None


def _met(first: Value | None, second: Value | None) -> Value:
    if first is None or second is None:
        return Value(max((first or second or _NULL).kind, Kind.UNSURE))
    if first.origin == second.origin and first.thing is second.thing:
        return first._replace(kind=max(first.kind, second.kind))
    return Value(max(first.kind, second.kind, Kind.UNSURE))


class _State:
    def __init__(self, stack: Sequence[Value], variables: Mapping[str, Value]) -> None:
        self.stack, self.variables = list(stack), dict(variables)

    def copy(self) -> _State:
        return _State(self.stack, self.variables)

    def pop(self, count: int) -> list[Value]:
        """An exception handler starts with an empty stack, below which anything may lie."""
        return [self.stack.pop() if self.stack else _ANYTHING for _ in range(count)][::-1]

    def joined(self, other: _State) -> _State:
        alike = len(self.stack) == len(other.stack)
        stack = list(map(_met, self.stack, other.stack)) if alike else max(self.stack, other.stack, key=len)
        names = self.variables | other.variables
        return _State(stack, {name: _met(self.variables.get(name), other.variables.get(name)) for name in names})

    def summary(self) -> tuple[object, ...]:
        return [each[:2] for each in self.stack], {name: each[:2] for name, each in self.variables.items()}


class Flow:
    """`steps` are a code object's instructions and labels, and `variables` the kinds of those that it starts with."""

    def __init__(self, context: kinds.Context, steps: Sequence[Any], variables: Mapping[str, Kind]) -> None:
        self.operands: dict[int, list[Value]] = {}  # by index in `steps`
        self.results: dict[int, Value] = {}
        self.stored = dict(variables)  # the greatest kind that each variable ever has, for nested functions
        self.iterated: dict[CodeType, Kind] = {}  # what each comprehension goes over
        self._context, self._steps, self._own = context, steps, set(variables)
        self._labels = {step: index for index, step in enumerate(steps) if isinstance(step, Label)}
        self._at_label: dict[Label, _State] = {}
        self._waiting: list[Label] = []
        self._follow(0, _State([], {name: Value(kind) for name, kind in variables.items()}))
        while self._waiting:
            label = self._waiting.pop()
            self._follow(self._labels[label] + 1, self._at_label[label].copy())

    def _reach(self, label: Any, state: _State) -> None:
        known = self._at_label.get(label)
        state = state.copy() if known is None else known.joined(state)
        if known is None or known.summary() != state.summary():
            self._at_label[label] = state
            self._waiting.append(label)

    def _follow(self, first: int, state: _State) -> None:
        """Run on to the next label, or to the end of the path."""
        for index in range(first, len(self._steps)):
            step = self._steps[index]
            if isinstance(step, Label):
                return self._reach(step, state)
            if isinstance(step, TryBegin):
                later = {name: Value(max(kind, Kind.UNSURE)) for name, kind in self.stored.items()}
                self._reach(step.target, _State([], later | state.variables))
            elif isinstance(step, Instr):
                if step.has_jump():
                    taken = state.copy()
                    self._run(index, step, step.stack_effect(jump=True), taken)
                    self._reach(step.arg, taken)
                if step.is_final():
                    return None
                self._run(index, step, step.stack_effect(jump=False), state)
        return None

    def _run(self, index: int, step: Any, effect: int, state: _State) -> None:
        name = step.name
        if accesses := _VARIABLE_ACCESS.findall(name):
            variables = step.arg if isinstance(step.arg, tuple) else [getattr(step.arg, "name", step.arg)]
            for access, variable in zip(accesses, variables, strict=True):
                self._access(index, access, variable, state)
        elif name in ("COPY", "SWAP"):
            values = state.pop(step.arg)
            if name == "SWAP":
                values[0], values[-1] = values[-1], values[0]
            state.stack += [*values, values[0]] if name == "COPY" else values
        elif name in ("STORE_ATTR", "STORE_SUBSCR"):
            value, container, *_ = state.pop(-effect)
            self._store_into(container, value.kind, state)
        elif name.startswith((*_WITHOUT_RESULT, "STORE_", "COPY_FREE_VARS")):
            state.pop(-effect)
        elif name == "PUSH_NULL":
            state.stack.append(_NULL)
        elif name in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_CONST", "LOAD_SMALL_INT"):
            thing = look_up(self._context.function, name_of(step)) if name in ("LOAD_GLOBAL", "LOAD_NAME") else UNKNOWN
            self.results[index] = Value(Kind.CONSTANT, index, step.arg if isinstance(step.arg, CodeType) else thing)
            state.stack += [_NULL] * (effect - 1) + [self.results[index]]
        elif name == "FOR_ITER":
            (iterator,) = state.pop(1)
            state.stack += [iterator, Value(iterator.kind, index)][: 1 + effect]
        elif name != "PRECALL":
            if name == "CALL" and sys.version_info < (3, 12):
                effect -= step.arg  # PRECALL is said to take the arguments
            builds_nothing = name.startswith("BUILD_") and effect == 1
            operands = self.operands[index] = state.pop(0 if builds_nothing else max(1, 1 - effect))
            self.results[index] = self._result(step, operands, state)._replace(origin=index)
            state.stack += [self.results[index]] * (len(operands) + effect)

    def _access(self, index: int, access: str, variable: str, state: _State) -> None:
        if access == "STORE":
            (value,) = state.pop(1)
            state.variables[variable] = Value(value.kind, index)
            self.stored[variable] = max(value.kind, self.stored.get(variable, Kind.CONSTANT))
        elif variable in state.variables or variable not in self._context.function.__code__.co_freevars:
            state.stack.append(state.variables.get(variable, _NULL)._replace(variable=variable))
        else:
            self.results[index] = Value(Kind.CONSTANT, index, look_up(self._context.function, variable))
            state.stack.append(self.results[index])

    def _store_into(self, container: Value, kind: Kind, state: _State) -> None:
        if container.variable is not None and container.variable in state.variables:
            old = state.variables[container.variable]
            new = state.variables[container.variable] = old._replace(kind=max(old.kind, min(kind, Kind.TYPED)))
            self.stored[container.variable] = max(new.kind, self.stored[container.variable])

    def _result(self, step: Instr, operands: list[Value], state: _State) -> Value:
        if operator := operator_of(step):
            return Value(kinds.of_operator(operator[0], operands[0].kind, operands[1].kind))
        if step.name in ("LOAD_ATTR", "LOAD_METHOD"):
            owner, name = operands[0], name_of(step)
            if name in self._context.class_constants and owner.variable == self._context.self_name:
                return Value(Kind.CONSTANT)
            kind = kinds.of_attribute(name, owner.kind)
            return Value(kind, None, attribute(owner.thing, name), owner.variable, name)
        if step.name in ("BINARY_SUBSCR", "BINARY_OP"):
            return Value(kinds.of_element(operands[0].kind, operands[1].kind), variable=operands[0].variable)
        if step.name in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE"):
            return Value(Kind.TYPED, thing=operands[-1].thing)
        if step.name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
            return Value(self._of_call([each for each in operands if each is not _NULL] or [_ANYTHING], state))
        return Value(max((each.kind for each in operands), default=Kind.CONSTANT))

    def _of_call(self, operands: list[Value], state: _State) -> Kind:
        callee = operands[0]
        arguments = max((each.kind for each in operands if each is not callee), default=Kind.CONSTANT)
        if isinstance(callee.thing, CodeType):
            self.iterated[callee.thing] = arguments
            return max(arguments, Kind.UNSURE)
        if callee.thing is not UNKNOWN:
            return kinds.of_call(callee.thing, arguments)
        if callee.attribute is None:
            return Kind.TYPED
        if callee.variable not in self._own:  # a method may keep what it is given
            self._store_into(callee, arguments, state)
        return kinds.of_method_call(callee.attribute, callee.kind, arguments)

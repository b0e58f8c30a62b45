"""The rules for what is known of a value, which the passes over syntax and over bytecode share.

Literals, globals, ConstExpr parameters and what is computed from them alone are compile-time values, as in pyasc. Other
parameters, loop variables, results of the language, and variables assigned under a run-time condition are not.
"""

from __future__ import annotations

from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ascemu.isa.dtypes import DType
from ascemu.jit.arithmetic import COMPARISONS, DIVISIONS, OPERATORS, SHIFTS, Kind, Rule
from ascemu.jit.pyasc.ranges import loop_range, static_range
from ascemu.jit.rewrite.reach import UNKNOWN, gives_run_time_values
from ascemu.lang.api import declaration

SCALAR_METHODS = ("ceildiv", "cast", "logical_and", "logical_or")
_ALWAYS_CONSTANT = (len, isinstance, issubclass, type, static_range)


@dataclass(frozen=True)
class Context:
    """A marked function, with what its rewriting depends on."""

    function: FunctionType
    pyasc: bool
    class_constants: frozenset[str] = frozenset()  # of a method: the attributes of `self` that only its class sets

    @property
    def self_name(self) -> str | None:
        return self.function.__code__.co_varnames[0] if self.class_constants else None


def of_call(callee: Any, arguments: Kind) -> Kind:
    """For a function that is known by its global name."""
    assert callee is not UNKNOWN
    if any(callee is each for each in _ALWAYS_CONSTANT):
        return Kind.CONSTANT
    if callee is range or callee is loop_range:
        return max(arguments, Kind.UNTYPED)
    if isinstance(callee, DType):
        return Kind.TYPED
    declared = declaration(callee)
    if declared is not None and not declared.pure:
        return Kind.WIDE if getattr(callee, "__annotations__", {}).get("return") in (int, "int") else Kind.TYPED
    return max(arguments, Kind.TYPED) if gives_run_time_values(callee) else arguments


def of_method_call(name: str, owner: Kind, arguments: Kind) -> Kind:
    kind = max(owner, arguments)
    return kind if name == "ceildiv" else min(kind, Kind.TYPED)


def of_attribute(name: str, owner: Kind) -> Kind:
    return Kind.CONSTANT if name == "dtype" else owner if name == "ceildiv" else min(owner, Kind.TYPED)


def of_element(container: Kind, index: Kind) -> Kind:
    return max(container, min(index, Kind.UNTYPED))


def of_operator(symbol: str, left: Kind, right: Kind) -> Kind:
    if symbol in COMPARISONS:
        return min(max(left, right), Kind.UNTYPED)
    return of_element(left, right) if symbol in SHIFTS else max(left, right)


def rule(symbol: str, left: Kind, right: Kind, pyasc: bool, in_place: bool = False) -> Rule | None:
    """None where Python's own operator gives the chip's result."""
    kind = max(left, right) if symbol in COMPARISONS else of_operator(symbol, left, right)
    if kind is Kind.CONSTANT or symbol not in OPERATORS:
        return None
    if pyasc:
        kind = kind if kind is Kind.UNSURE else Kind.TYPED  # all of pyasc's integers have 32 bits
    elif (kind is Kind.UNTYPED and symbol not in DIVISIONS) or (kind is not Kind.TYPED and symbol in COMPARISONS):
        return None
    return Rule(symbol, int(kind), in_place, pyasc, left is not Kind.CONSTANT)

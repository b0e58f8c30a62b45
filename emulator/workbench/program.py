"""Assembly text, checked and made ready to run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu.assembly import encoding
from ascemu.assembly.syntax import Address, Statement, parse
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.machine import SPACES_OF, CoreKind
from ascemu.isa.table import instructions
from ascemu.lang.overloads import forms
from ascemu.workbench import calls, issuing

MOST_LINES = 1_000_000
_MODE_CALLS = ("set_", "reset_", "get_")


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    operands: tuple[tuple[Address, DType], ...]
    bypass_l2: bool
    work: issuing.Work


@functools.cache
def mode_calls() -> dict[str, list[calls.Function]]:
    """The calls that set or read a core's masks and modes. The text takes them by their Python names."""

    def needs_no_tensor(function: calls.Function) -> bool:
        return any(not any(map(calls.takes_tensor, form.parameters.values())) for form in forms(function))

    named = ((name, found) for name, found in calls.functions().items() if name.startswith(_MODE_CALLS))
    return {name: found for name, found in named if any(map(needs_no_tensor, found))}


def split_lines(text: str) -> list[str]:
    """As an editor numbers them. `str.splitlines` would also break at a form feed."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def assemble(text: str, name: str) -> list[Line]:
    """Every line that holds an instruction. A line that does not fit raises `InputError`, with its number."""
    texts = split_lines(text)
    if len(texts) > MOST_LINES:
        raise InputError(f"{name} has {len(texts):,} lines, and the limit is {MOST_LINES:,}")
    lines = []
    prepared: dict[str, tuple[Sequence[DType], issuing.Work]] = {}  # a listing repeats a few forms at many addresses
    for number, each in enumerate(texts, 1):
        try:
            statement = parse(each)
            if statement is not None:
                form = repr(
                    (statement.mnemonic, statement.types, len(statement.operands), statement.words, statement.keywords)
                )
                if form not in prepared:
                    prepared[form] = _prepare(statement)
                types, work = prepared[form]
                operands = tuple(zip(statement.operands, types, strict=False))
                lines.append(
                    Line(number, each.strip(), operands, bool(statement.keywords.get(encoding.BYPASS_L2)), work)
                )
        except (InputError, Fault) as error:
            problem = error.message if isinstance(error, Fault) else error
            raise InputError(f"{name}, line {number}: {problem}\n    {each.strip()[:200]}") from None
    return lines


def _prepare(statement: Statement) -> tuple[Sequence[DType], issuing.Work]:
    instruction = instructions().get(statement.mnemonic)
    if instruction is None:
        return (), _mode_call(statement)
    count, types = len(statement.operands), statement.types
    if count and not types:
        raise InputError(f"{instruction.mnemonic} needs its operands' type, as in {instruction.mnemonic}.f16")
    if len(types) > max(count, 1):
        raise InputError(f"{instruction.mnemonic} is given {len(types)} types for {count} operands")
    if 0 < count <= len(instruction.operands):
        types = encoding.operand_types(instruction, types, count)
    elif count:
        types += types[-1:] * (count - len(types))
    names = [*instruction.operands, *[""] * count][:count]
    keywords = {key: value for key, value in statement.keywords.items() if key != encoding.BYPASS_L2}
    return types, issuing.prepare(instruction, names, types, statement.words, keywords)


def _mode_call(statement: Statement) -> Callable[[Sequence[Any]], Any]:
    name = statement.mnemonic
    if name not in mode_calls():
        raise InputError(unknown("mnemonic", name, [*instructions(), *mode_calls()]))
    usual = {"dtype": statement.types[0]} if statement.types else {}
    call = calls.prepared(name, mode_calls()[name], calls.Given((), statement.words, statement.keywords, usual.get))
    if call.lacking or statement.operands:
        raise InputError(f"{name} takes no operands here")
    return call


def kind_of_core(operands: Iterable[Address]) -> CoreKind:
    """A program that names a memory of the cube is for a cube core."""
    on_cube = any(address.space in SPACES_OF[CoreKind.AIC] for address in operands)
    return CoreKind.AIC if on_cube else CoreKind.AIV

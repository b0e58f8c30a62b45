"""The instruction table: one row for each instruction, and the rules that hold for every row."""

from __future__ import annotations

import importlib
import numbers
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ascemu.isa import rows
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Arch, Pipe
from ascemu.isa.plan import Form, Operand, Plan

Signature = tuple[DType, ...]
ANY_DTYPE: tuple[Signature, ...] = ()


@dataclass(frozen=True)
class Field:
    """An integer field and its limits. Its value may also be a tuple of integers, each within them."""

    name: str
    high: int
    low: int = 0
    mend: str = ""

    def checked(self, value: Any, api: str) -> Any:
        if type(value) is tuple:
            return tuple(self.checked(each, api) for each in value)
        if not isinstance(value, numbers.Integral) and not (isinstance(value, float) and value.is_integer()):
            raise Fault("dtype", f"{api}: {self.name} must be an integer, not {value!r}")
        if not self.low <= int(value) <= self.high:
            mend = f"; {self.mend}" if self.mend else ""
            raise Fault(
                "field-range", f"{api}: {self.name} is {int(value)}, but the field holds {self.low}..{self.high}{mend}"
            )
        return int(value)


@dataclass(frozen=True, eq=False)
class Instruction:
    """One row. Making it enters it in the table."""

    mnemonic: str
    apis: tuple[str, ...]  # the C++ names that issue it, the current one first
    summary: str  # what it computes, in a line
    pipe: Pipe | None  # None when the operands or fields decide
    operands: tuple[str, ...]  # their names, destination first; optional ones last
    fields: tuple[Field, ...]
    plan: Callable[[Form], Plan]
    # The architectures that have it, each with the dtypes allowed for the operands in `typed` (default: all).
    dtypes: Mapping[Arch, tuple[Signature, ...]] = field(default_factory=lambda: dict.fromkeys(Arch, ANY_DTYPE))
    typed: tuple[int, ...] | None = None
    accuracy: str = "exact"  # or the tolerance against the chip, in words

    def __post_init__(self) -> None:
        if _TABLE.setdefault(self.mnemonic, self) is not self:
            raise ValueError(f"two rows are named {self.mnemonic}")

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.apis[0] if self.apis else self.mnemonic

    def decode(self, operands: tuple[Operand, ...], fields: tuple[Any, ...], arch: Arch) -> Plan:
        """Check a form against this row and plan it. Recent plans are shared among launches."""
        try:
            hash(fields)
        except TypeError:
            return self._decode(operands, fields, arch)  # which names the field that is no integer
        return _remembered(self, operands, fields, arch)

    def _decode(self, operands: tuple[Operand, ...], fields: tuple[Any, ...], arch: Arch) -> Plan:
        self._check_dtypes(operands, arch)
        values = {each.name: each.checked(value, self.name) for each, value in zip(self.fields, fields, strict=True)}
        return self.plan(Form(self, operands, values, arch))

    def _check_dtypes(self, operands: tuple[Operand, ...], arch: Arch) -> None:
        if arch not in self.dtypes:
            raise Fault("not-modelled", f"{self.name} does not exist on {arch.chips}; {_chips(list(self.dtypes))} it")
        typed = range(len(operands)) if self.typed is None else self.typed
        signature = tuple(operands[index].dtype for index in typed)
        if not self.dtypes[arch] or signature in self.dtypes[arch]:
            return
        others = [other for other, allowed in self.dtypes.items() if signature in allowed]
        elsewhere = f" ({_chips(others)} it)" if others else ""
        allowed = ", ".join(map(describe, self.dtypes[arch]))
        raise Fault(
            "dtype", f"{self.name} has no {describe(signature)} form on {arch.chips}{elsewhere}; it takes {allowed}"
        )


_remembered = lru_cache(maxsize=4096)(Instruction._decode)


def _chips(archs: list[Arch]) -> str:
    return ", ".join(arch.chips for arch in archs) + (" has" if len(archs) == 1 and archs[0] != Arch.V2201 else " have")


def describe(signature: Signature) -> str:
    """`float16`, or `float16→float32` where the destination differs from the sources."""
    if len(set(signature)) == 1:
        return signature[0].name
    sources = signature[1:2] if len(set(signature[1:])) == 1 else signature[1:]
    return "+".join(dtype.name for dtype in sources) + "→" + signature[0].name


_TABLE: dict[str, Instruction] = {}


def instructions() -> Mapping[str, Instruction]:
    """Every row, by mnemonic."""
    for module in pkgutil.walk_packages(rows.__path__, f"{rows.__name__}."):
        importlib.import_module(module.name)
    return _TABLE

"""What a host tiling function returns, and the options by which a caller steers it."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu.chips import Chip
from ascemu.errors import InputError, unknown
from ascemu.ops.prototype import ATTRIBUTE_TYPES, check_name
from ascemu.ops.status import OperatorError, require
from ascemu.ops.values import typed


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """The base of an operator's tiling data, which its kernel receives last. With no blocks, nothing is launched."""

    blocks: int
    workspace: int = 0  # bytes of GM that the kernel needs for itself

    def shown(self) -> dict[str, str] | None:
        """What the reports of its launches are to show of it, if anything."""
        return None


@dataclass(frozen=True)
class Option:
    """A choice that changes how an operator runs, never what it computes. Left out, the tiling function chooses.

    `values` is what a search tries by default: a list, or a function of the chip. It takes those values, and if its
    `type` is a number's, any other: an int from `minimum` up. Left out, the type is that of a list of values, or int.
    """

    name: str
    values: Sequence[Any] | Callable[[Chip], Sequence[Any]] = ()
    help: str = ""
    type: str = ""
    minimum: int = 1

    def __post_init__(self) -> None:
        check_name(self.name, "an option")
        if not self.type:
            object.__setattr__(self, "type", "int" if callable(self.values) else _type_of(self.values))
        if self.type not in ATTRIBUTE_TYPES:
            raise InputError(f"{self.name}: {unknown('option type', self.type, ATTRIBUTE_TYPES)}")

    def values_on(self, chip: Chip) -> list[Any]:
        return list(self.values(chip) if callable(self.values) else self.values)

    def accept(self, value: Any, chip: Chip) -> Any:
        own_values = self.values_on(chip)
        for own in own_values:
            if (type(value) is type(own) and value == own) or (isinstance(value, str) and value == str(own)):
                return own
        if self.type == "string":
            raise OperatorError(unknown(self.name, value, map(str, own_values)))
        value = typed(value, self.type, self.name)
        if self.type == "int":
            require(value >= self.minimum, f"{self.name} must be at least {self.minimum}, not {value}")
        return value


def _type_of(values: Sequence[Any]) -> str:
    """Values of other types, such as tuples, go by their text on a command line."""
    known = [value for value in values if value is not None]
    if known and all(isinstance(value, bool) for value in known):
        return "bool"
    if all(isinstance(value, numbers.Integral) for value in known):
        return "int"
    return "float" if all(isinstance(value, numbers.Real) for value in known) else "string"

"""What a host tiling function returns, and the options by which a caller steers it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ascemu.errors import InputError, unknown
from ascemu.ops.prototype import SCALAR_TYPES, check_name
from ascemu.ops.status import OperatorError, require
from ascemu.ops.values import typed

if TYPE_CHECKING:
    from ascemu.chips import Chip


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """The base of an operator's tiling data, which its kernel receives last. With no blocks, nothing is launched."""

    blocks: int
    workspace: int = 0  # bytes of GM that the kernel needs for itself


@dataclass(frozen=True)
class Option:
    """A choice that changes how an operator runs, never what it computes. Left out, the tiling function chooses.

    `values` is what a search tries by default: a list, or a function of the chip. An int option takes any number from
    `minimum` up; a string option takes only its `values`.
    """

    name: str
    values: Sequence[Any] | Callable[[Chip], Sequence[Any]] = ()
    help: str = ""
    type: str = "int"
    minimum: int = 1

    def __post_init__(self) -> None:
        check_name(self.name, "an option")
        if self.type not in SCALAR_TYPES:
            raise InputError(f"{self.name}: {unknown('option type', self.type, SCALAR_TYPES)}")

    def values_on(self, chip: Chip) -> list[Any]:
        return list(self.values(chip) if callable(self.values) else self.values)

    def accept(self, value: Any, chip: Chip) -> Any:
        value = typed(value, self.type, self.name)
        if self.type == "int":
            require(value >= self.minimum, f"{self.name} must be at least {self.minimum}, not {value}")
        elif self.type == "string" and value not in self.values_on(chip):
            raise OperatorError(unknown(self.name, value, self.values_on(chip)))
        return value

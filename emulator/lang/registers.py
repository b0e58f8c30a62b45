"""A core's special registers. The scalar unit writes them, and each instruction takes a copy as it is issued."""

import operator
from dataclasses import dataclass, field, fields
from typing import Any

from ascemu.isa.dtypes import DType
from ascemu.isa.machine import Space

ALL_LANES = (1 << 64) - 1


def _saturation_flag(bit: int) -> Any:
    def write(registers: "Registers", is_on: bool) -> None:
        registers.saturation = registers.saturation & ~(1 << bit) | is_on << bit

    return property(lambda registers: bool(registers.saturation >> bit & 1), write)


@dataclass(slots=True)
class Registers:
    mask_low: int = ALL_LANES
    mask_high: int = ALL_LANES
    counter_mode: bool = False
    atomic: str | None = None  # "add", "max" or "min"
    atomic_dtype: DType | None = None
    saturation: int = 0b100  # as an instruction's field: a bit for each of the three flags below
    deq_scale: int | None = None
    loops: dict[Space, tuple[int, ...]] = field(default_factory=dict)  # the loop modes that are on, by a copy's target
    # The sites that last switched the sticky modes on, for the `mode-leak` warning.
    counter_mode_site: int = 0
    atomic_site: int = 0
    loops_site: int = 0

    saturate_float, saturate_int, saturate_cast = map(_saturation_flag, range(3))

    def snapshot(self) -> tuple[Any, ...]:
        """Every register, as a value that can be hashed."""
        return *_plain_values(self), tuple(self.loops.items())

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        for name, value in zip(_PLAIN, snapshot, strict=False):
            setattr(self, name, value)
        self.loops = dict(snapshot[-1])

    def inherit(self, earlier: "Registers") -> None:
        """Start with the modes that the last kernel on this core left on."""
        self.mask_low, self.mask_high, self.counter_mode = earlier.mask_low, earlier.mask_high, earlier.counter_mode
        self.atomic, self.atomic_dtype = earlier.atomic, earlier.atomic_dtype

    def reset_modes(self) -> None:
        """What InitSocState does."""
        self.mask_low = self.mask_high = ALL_LANES
        self.counter_mode = False
        self.atomic = self.atomic_dtype = None
        self.loops.clear()


_PLAIN = tuple(each.name for each in fields(Registers) if each.name != "loops")
_plain_values = operator.attrgetter(*_PLAIN)

"""The sticky mode in which writes to GM combine with what is there."""

from __future__ import annotations

from typing import Any

from ascemu.isa.dtypes import as_dtype
from ascemu.isa.instructions.move import atomics
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import Space
from ascemu.isa.plan import Instruction, operand
from ascemu.lang.core import Core, current


def atomic_mode(core: Core) -> int:
    """The `atomic` field of a write to GM that is issued now."""
    registers = core.registers
    return atomics.mode_number(registers.atomic, registers.atomic_dtype, registers.saturate_float)


def _set_type(core: Core, row: Instruction, dtype: Any) -> None:
    dtype = as_dtype(dtype)
    core.plan(row, (), operand(Space.GM, dtype))  # refuses a mode or a type that the chip lacks
    core.issue(SET_REGISTER)
    core.registers.atomic_dtype = dtype


def _switch_on(operation: str, dtype: Any) -> None:
    core = current()
    _set_type(core, atomics.SET_ATOMIC[operation], dtype or core.registers.atomic_dtype or "float32")
    core.registers.atomic = operation
    core.registers.atomic_site = core.site()


def set_atomic_add(dtype: Any = None) -> None:
    """Make later copies to GM add to what is there, in `dtype` (default: that of `set_atomic_type`, else float32)."""
    _switch_on("add", dtype)


def set_atomic_max(dtype: Any = None) -> None:
    """Make later copies to GM keep the larger value."""
    _switch_on("max", dtype)


def set_atomic_min(dtype: Any = None) -> None:
    """Make later copies to GM keep the smaller value."""
    _switch_on("min", dtype)


def set_atomic_type(dtype: Any) -> None:
    """Set the type in which atomic copies combine."""
    _set_type(current(), atomics.SET_ATOMIC_TYPE, dtype)


def set_atomic_none() -> None:
    """Make later copies to GM plain again."""
    core = current()
    core.issue(atomics.SET_ATOMIC_NONE)
    core.registers.atomic = core.registers.atomic_dtype = None


disable_dma_atomic = set_atomic_none

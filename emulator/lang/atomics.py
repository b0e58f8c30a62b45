"""The sticky mode in which writes to GM combine with what is there."""

from __future__ import annotations

from typing import Any

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.instructions.move import atomics
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import Space
from ascemu.isa.plan import Instruction, operand
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current


def atomic_mode(core: Core) -> int:
    """The `atomic` field of a write to GM that is issued now."""
    registers = core.registers
    return atomics.mode_number(registers.atomic, registers.atomic_dtype, registers.saturate_float)


def _set_type(core: Core, instruction: Instruction, dtype: Any) -> None:
    dtype = as_dtype(dtype)
    core.plan(instruction, (), operand(Space.GM, dtype))  # refuses a mode or a type that the chip lacks
    core.issue(SET_REGISTER)
    core.registers.atomic_dtype = dtype


def _switch_on(operation: str, dtype: Any) -> None:
    core = current()
    _set_type(core, atomics.SET_ATOMIC[operation], dtype or core.registers.atomic_dtype or "float32")
    core.registers.atomic = operation
    core.registers.atomic_site = core.site()


@api(cpp="SetAtomicAdd", task=Task.COPIES, template=("dtype",))
def set_atomic_add(dtype: DType | None = None) -> None:
    """Make later copies to GM add to what is there, in `dtype` (default: that of `set_atomic_type`, else float32).

    The chip must have atomics in that type, and the mode must be off again when the kernel ends.
    """
    _switch_on("add", dtype)


@api(cpp="SetAtomicMax", task=Task.COPIES, template=("dtype",))
def set_atomic_max(dtype: DType | None = None) -> None:
    """Make later copies to GM keep the larger value."""
    _switch_on("max", dtype)


@api(cpp="SetAtomicMin", task=Task.COPIES, template=("dtype",))
def set_atomic_min(dtype: DType | None = None) -> None:
    """Make later copies to GM keep the smaller value."""
    _switch_on("min", dtype)


@api(cpp="SetAtomicType", task=Task.COPIES, template=("dtype",))
def set_atomic_type(dtype: DType) -> None:
    """Set the type in which atomic copies combine."""
    _set_type(current(), atomics.SET_ATOMIC_TYPE, dtype)


@api(cpp="SetAtomicNone", task=Task.COPIES, cpp_aliases=("DisableDmaAtomic",))
def set_atomic_none() -> None:
    """Make later copies to GM plain again."""
    core = current()
    core.issue(atomics.SET_ATOMIC_NONE)
    core.registers.atomic = core.registers.atomic_dtype = None


disable_dma_atomic = set_atomic_none

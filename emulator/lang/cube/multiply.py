"""Mmad and its modes."""

from __future__ import annotations

from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.mmad import MMAD
from ascemu.isa.instructions.cube.mmad_loops import FROM_BIAS, FROM_L0C, FROM_ZERO, HF32_TIES_TO_EVEN, HF32_TIES_TO_ZERO
from ascemu.isa.machine import Space
from ascemu.isa.record import address_of
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.core import current, operand_type
from ascemu.lang.cube.params import HF32Mode, HF32TransMode, MmadParams
from ascemu.lang.cube.state import CubeRegisters, written_control_registers, wrong_params
from ascemu.lang.cube.unit_flags import UnitFlags
from ascemu.lang.enums import TPosition
from ascemu.lang.tensor import LocalTensor


@overload
def mmad(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, params: MmadParams) -> None: ...
@overload
def mmad(
    dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, bias: LocalTensor | None, params: MmadParams
) -> None: ...
@api(  # type: ignore[misc]
    cpp="Mmad", task=Task.CUBE, unit=Unit.CUBE, template=("T", "U", "S", "V"), keywords={"mmadParams": "params"}
)
def mmad(
    dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, bias: Any = None, params: MmadParams | None = None
) -> None:
    """dst = fm × filter + what `params` says that it starts from.

    The memories, the types, each field's range, alignment and bounds are checked, and the unit flag is followed to
    find a wait that would never end. Two small Mmads on one C need a barrier between them, or they race.
    """
    if params is None:
        bias, params = None, bias
    if not isinstance(params, MmadParams):
        raise wrong_params("Mmad", params, MmadParams)
    core, p = current(), params
    registers = core.state(CubeRegisters)
    if (p.fm_offset or p.en_ssparse or p.en_winograd_a or p.en_winograd_b) and core.launch.spec.has(Feature.ONE_CORE):
        raise Fault("not-modelled", "Mmad: fm_offset, en_ssparse and the Winograd switches are not modelled")
    if p.cmatrix_init_val and (bias is not None or not p.is_bias):
        start = FROM_ZERO
    elif bias is not None:
        start = FROM_BIAS
    elif p.cmatrix_source:
        start, bias = FROM_BIAS, registers.whole(TPosition.C2, operand_type(dst, "Mmad: dst").dtype)
    else:
        start = FROM_L0C
    if bias is not None and operand_type(bias, "Mmad: bias").space is Space.L0C:
        if start == FROM_BIAS and address_of(bias._ref) != address_of(dst._ref):
            raise Fault("not-modelled", "Mmad: a bias in L0C is modelled only when it is dst itself; put it in C2")
        start, bias = FROM_L0C if start == FROM_BIAS else start, None
    in_pairs = p.k_direction_align
    if in_pairs and core.launch.spec.has(Feature.NZ_IN_L0A):
        core.warn(
            "field-range", f"Mmad: k_direction_align should be false on {core.launch.spec.arch.chips}, which drops it"
        )
        in_pairs = False
    saturates = core.registers.saturate_float
    fields = (p.m, p.n, p.k, start, p.unit_flag, in_pairs, registers.hf32, saturates, p.disable_gemv)
    if bias is None:
        issued = core.issue(MMAD, fields, dst, fm, filter)
    else:
        issued = core.issue(MMAD, fields, dst, fm, filter, bias)
    if p.unit_flag and issued and p.k:
        core.state(UnitFlags).write(dst, p.m, p.n, p.unit_flag)


@api(cpp="SetHF32Mode", task=Task.CUBE, unit=Unit.CUBE, keywords={"mode": "hf32_mode"})
def set_hf32_mode(hf32_mode: bool | HF32Mode) -> None:
    """While on, Mmad rounds float inputs to HF32 first, and runs faster."""
    written_control_registers("SetHF32Mode").hf32_on = bool(hf32_mode)


@api(cpp="SetHF32TransMode", task=Task.CUBE, unit=Unit.CUBE, keywords={"mode": "trans_mode"})
def set_hf32_trans_mode(trans_mode: bool | HF32TransMode) -> None:
    """Choose where ties go in the rounding to HF32: towards zero if true, else to even."""
    written_control_registers("SetHF32TransMode").hf32_rounding = HF32_TIES_TO_ZERO if trans_mode else HF32_TIES_TO_EVEN


@api(cpp="SetMMLayoutTransform", task=Task.CUBE, unit=Unit.CUBE, no_ops=("mm_layout_mode",))
def set_mm_layout_transform(mm_layout_mode: bool) -> None:
    """Choose whether Mmad produces fractals along N first. That changes no value, and timing does not model it."""
    written_control_registers("SetMMLayoutTransform")


@api(cpp="SetMMRowMajor", task=Task.CUBE, unit=Unit.CUBE)
def set_mm_row_major() -> None:
    """Make Mmad produce fractals along N first, which changes no value."""
    set_mm_layout_transform(True)


@api(cpp="SetMMColumnMajor", task=Task.CUBE, unit=Unit.CUBE)
def set_mm_column_major() -> None:
    """Make Mmad produce fractals along M first, which changes no value."""
    set_mm_layout_transform(False)

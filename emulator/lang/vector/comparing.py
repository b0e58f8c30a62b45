"""Comparing into bits, and selecting by them."""

from __future__ import annotations

from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import uint8
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.compare import GET_CMPMASK, SET_CMPMASK, VCMP, VCMPV, VCMPVS, VSEL, VSELS
from ascemu.isa.instructions.vector.registers import COMPARE_MASK
from ascemu.isa.plan import Instruction
from ascemu.lang.core import Core, current
from ascemu.lang.pipe import require_ub_scratch
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.forms import Fields, Mask, api, either_form, masked, params_of, perform, scalar_bits
from ascemu.lang.vector.params import CMPMODE, BinaryRepeatParams, SelMode, UnaryRepeatParams
from ascemu.lang.vector.routines import barrier, read_register, whole_ub

__all__ = ["compare", "compare_scalar", "compares", "get_cmp_mask", "select", "set_cmp_mask"]


def _ignoring_mask(
    core: Core, row: Instruction, kind: type[Any], args: tuple[Any, ...], named: dict[str, Any]
) -> Fields:
    """A comparison into memory neither reads nor writes the mask register, except on the 950."""
    registers = core.registers
    before = registers.mask_low, registers.mask_high, registers.counter_mode
    registers.counter_mode &= core.launch.spec.has(Feature.MASKED_COMPARE)
    fields = either_form(core, row, kind, None, args, named, 1)
    registers.mask_low, registers.mask_high, registers.counter_mode = before
    return fields


def _into_memory(
    dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, cmp_mode: CMPMODE, *args: Any, **named: Any
) -> None:
    core = current()
    core.issue(VCMPV, (*_ignoring_mask(core, VCMPV, BinaryRepeatParams, args, named), cmp_mode), dst, src0, src1)


def _into_register(
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None:
    core = current()
    strides = params_of(repeat_params, BinaryRepeatParams).strides()
    core.issue(VCMP, (*masked(core, mask, 1, is_set_mask), *strides, cmp_mode), src0, src1)


def compare(*args: Any, **named: Any) -> None:
    """`(dst, src0, src1, cmp_mode, ...)` writes a bit for each lane of whole repeats: a partial one is dropped.

    `(src0, src1, cmp_mode, mask, repeat_params)` compares one repeat into the compare register.
    """
    has_dst = (
        "dst" in named or sum(isinstance(each, Tensor) for each in args) + ("src0" in named) + ("src1" in named) > 2
    )
    perform("Compare", _into_memory if has_dst else _into_register, args, named)


@api
def compares(
    dst: LocalTensor, src0: LocalTensor, src1_scalar: Any, cmp_mode: CMPMODE, *args: Any, **named: Any
) -> None:
    """`compare`, against a scalar."""
    core = current()
    fields = _ignoring_mask(core, VCMPVS, UnaryRepeatParams, args, named)
    core.issue(VCMPVS, (*fields, cmp_mode), dst, src0, immediate=scalar_bits(VCMPVS, src0, src1_scalar, {}))


compare_scalar = compares


@api
def set_cmp_mask(src: LocalTensor) -> None:
    """Load the compare register with 16 bytes: selection bits, a scalar or an address, for a `select` with no mask."""
    current().issue(SET_CMPMASK, (), src)


@api
def get_cmp_mask(dst: LocalTensor) -> None:
    """Store the compare register's 16 bytes."""
    current().issue(GET_CMPMASK, (), dst)


def _select(
    dst: LocalTensor, sel_mask: LocalTensor, src0: LocalTensor, src1: Any, sel_mode: SelMode, *args: Any, **named: Any
) -> None:
    core = current()
    sel_mode = VSEL.fields[-1].checked(sel_mode, "Select")
    takes_scalar = sel_mode == SelMode.VSEL_TENSOR_SCALAR_MODE
    if takes_scalar == isinstance(src1, Tensor):
        raise Fault(
            "dtype", f"Select: in {SelMode(sel_mode).name}, src1 must be a {'scalar' if takes_scalar else 'tensor'}"
        )
    named.pop("is_set_mask", None)  # it has no effect
    fields = either_form(core, VSEL, BinaryRepeatParams, None, args[:3], named, 1)
    bits = scalar_bits(VSELS, dst, src1, {}) if takes_scalar else 0
    if sel_mode == SelMode.VSEL_CMPMASK_SPR:
        core.issue(SET_CMPMASK, (), sel_mask)
    else:
        require_ub_scratch(core, f"Select in {SelMode(sel_mode).name}")
        core.issue(SET_CMPMASK, immediate=bits)
    barrier(core)
    if takes_scalar:
        core.issue(VSELS, (*fields, False), dst, src0, sel_mask, immediate=bits)
    else:
        core.issue(VSEL, (*fields, sel_mode), dst, src0, src1, sel_mask)


def _select_by_registers(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
    sel_mode: SelMode = SelMode.VSEL_TENSOR_SCALAR_MODE,
) -> None:
    """With no `sel_mode`, the first two sources are the selection bits and src0, and the register holds the scalar."""
    core = current()
    fields = masked(core, 0, repeat_times, False) + params_of(repeat_params, BinaryRepeatParams).strides()
    if sel_mode == SelMode.VSEL_TENSOR_SCALAR_MODE:
        core.issue(VSELS, (*fields, True), dst, src1, src0)
    elif sel_mode == SelMode.VSEL_TENSOR_TENSOR_MODE:
        sel_mask = whole_ub(core, uint8, read_register(core, COMPARE_MASK) & 0xFFFFFFFF)
        core.issue(VSEL, (*fields, sel_mode), dst, src0, src1, sel_mask)
    else:
        core.issue(VSEL, (*fields, sel_mode), dst, src0, src1)


def select(*args: Any, **named: Any) -> None:
    """dst = src0 where a bit of sel_mask is 1, else src1: `(dst, sel_mask, src0, src1, sel_mode, ...)`.

    Two forms take the mask and the compare register as they stand: `(dst, sel_mask, src0, repeat_times, repeat_params)`
    and `(dst, src0, src1, repeat_times, repeat_params, sel_mode)`.
    """
    has_strides = "repeat_params" in named or any(isinstance(each, BinaryRepeatParams | tuple) for each in args[4:5])
    if (len(args) > 4 and isinstance(args[4], SelMode)) or "mask" in named or not has_strides:
        perform("Select", _select, args, named)
        return
    if "sel_mask" in named:
        named["src1"], named["src0"] = named.pop("src0", None), named.pop("sel_mask")
    elif len(args) == 2 and "src0" in named:
        named["src1"] = named.pop("src0")
    perform("Select", _select_by_registers, args, named)

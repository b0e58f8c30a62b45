"""Comparing into bits, and selecting by them."""

from collections.abc import Mapping
from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, uint8, uint32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.compare import (
    CMPMODE,
    GET_CMPMASK,
    SET_CMPMASK,
    VCMP,
    VCMPV,
    VCMPVS,
    VSEL,
    VSELS,
    SelMode,
)
from ascemu.isa.instructions.vector.fields import Masking, unsigned
from ascemu.isa.instructions.vector.fill import VECTOR_DUP
from ascemu.isa.instructions.vector.registers import COMPARE_MASK
from ascemu.isa.machine import CoreKind
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import (
    ONE_TYPE_MASKED,
    TWO_TYPES,
    TWO_TYPES_MASKED,
    Fields,
    Mask,
    Scalar,
    bound_lanes,
    scalar_bits,
    strided,
    vector_call,
)
from ascemu.lang.vector.params import BinaryRepeatParams, BinaryStrides, UnaryRepeatParams, UnaryStrides
from ascemu.lang.vector.routines import OneSite, barrier, library_scratch, read_register, whole_ub

# Select fills the first 32 elements of the library's scratch: one repeat, with its mask set and the usual strides.
_SCRATCH_FILL = (0, 0, int(Masking.BITS), (1 << 32) - 1, 0, 1, 1, 8)


def _ignoring_mask(core: Core, given: Mapping[str, Any], kind: type) -> Fields:
    """A comparison into memory neither reads nor writes the mask register, except on the 950."""
    registers = core.registers
    before = registers.mask_low, registers.mask_high, registers.counter_mode
    registers.counter_mode &= core.launch.spec.has(Feature.MASKED_COMPARE)
    fields = bound_lanes(given, kind)
    registers.mask_low, registers.mask_high, registers.counter_mode = before
    return fields


# fmt: off
@overload
@api(template=TWO_TYPES)
def compare(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, cmp_mode: CMPMODE, count: int) -> None: ...
@overload
def compare(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, cmp_mode: CMPMODE, mask: Mask, repeat_times: int,
            repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@overload
@api(template=ONE_TYPE_MASKED)
def compare(src0: LocalTensor, src1: LocalTensor, cmp_mode: CMPMODE, mask: Mask, repeat_params: BinaryStrides,
            is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("Compare", Task.COMPARISON, TWO_TYPES_MASKED)
def compare(*args: Any, **named: Any) -> None:
    """Write a bit for each lane to dst, lowest first. With no dst, compare one repeat into the compare register.

    Into dst, only whole repeats are compared, and before the 950 `mask` and `is_set_mask` are no-ops. Checked: types,
    alignment, bounds and overlap. A count that is not a whole number of repeats gets a warning.
    """
    core, given = current(), bind(compare, args, named)
    mode, src0, src1 = given["cmp_mode"], given["src0"], given["src1"]
    if "dst" in given:
        core.issue(VCMPV, (*_ignoring_mask(core, given, BinaryRepeatParams), mode), given["dst"], src0, src1)
    else:
        fields = strided(BinaryRepeatParams, given["mask"], 1, given["repeat_params"], given["is_set_mask"])
        core.issue(VCMP, (*fields, mode), src0, src1)


# fmt: off
@overload
@api(template=TWO_TYPES)
def compares(dst: LocalTensor, src0: LocalTensor, src1_scalar: Scalar, cmp_mode: CMPMODE, count: int) -> None: ...
@overload
def compares(dst: LocalTensor, src0: LocalTensor, src1_scalar: Scalar, cmp_mode: CMPMODE, mask: Mask,
             repeat_times: int, repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("Compares", Task.COMPARISON, TWO_TYPES_MASKED, cpp_aliases=("CompareScalar",))
def compares(
    dst: LocalTensor, src0: LocalTensor, src1_scalar: Scalar, cmp_mode: CMPMODE, *args: Any, **named: Any
) -> None:
    """`compare` against a scalar, with the same checks and no-ops."""
    core = current()
    fields = _ignoring_mask(core, bind(compares, args, named, skip=4), UnaryRepeatParams)
    core.issue(VCMPVS, (*fields, cmp_mode), dst, src0, immediate=scalar_bits(VCMPVS, src0, src1_scalar))


compare_scalar = compares


@vector_call("SetCmpMask", Task.COMPARISON)
def set_cmp_mask(src: LocalTensor) -> None:
    """Load the compare register with 16 bytes: selection bits, a scalar or an address, for a `select` with no mask.

    Checked: alignment and bounds. Bits that were never written stay marked as such in the register.
    """
    current().issue(SET_CMPMASK, (), src)


@vector_call("GetCmpMask", Task.COMPARISON)
def get_cmp_mask(dst: LocalTensor) -> None:
    """Store the compare register's 16 bytes. Checked: alignment and bounds."""
    current().issue(GET_CMPMASK, (), dst)


def _load_through_scratch(core: Core, name: str, dtype: DType, bits: int) -> None:
    """Fill the compare register with a scalar. Before the 950 it can be loaded only from UB."""
    if core.launch.spec.ub_scratch_bytes and core.core_id.kind is not CoreKind.AIC:
        scratch = library_scratch(core, name, dtype)
        core.issue(VECTOR_DUP, _SCRATCH_FILL, scratch, immediate=bits)
        barrier(core)
        core.issue(SET_CMPMASK, (), scratch)
    else:
        core.issue(SET_CMPMASK, immediate=uint64.encode(bits))


def _select(core: Core, given: Mapping[str, Any]) -> None:
    dst, sel_mask, src0, src1 = given["dst"], given["sel_mask"], given["src0"], given["src1"]
    mode = SelMode(VSEL.fields[-1].checked(given["sel_mode"], "Select"))
    name, takes_scalar = f"Select in {mode.name}", mode == SelMode.VSEL_TENSOR_SCALAR_MODE
    if takes_scalar == isinstance(src1, LocalTensor):
        raise Fault("dtype", f"Select: in {mode.name}, src1 must be a {'scalar' if takes_scalar else 'tensor'}")
    fields = bound_lanes({**given, "is_set_mask": True}, BinaryRepeatParams)
    if takes_scalar:
        dtype, bits = operand_type(dst, "Select: dst").dtype, scalar_bits(VSELS, dst, src1)
        _load_through_scratch(core, name, unsigned(max(dtype.bits, 16)), bits)
        barrier(core)
        core.issue(VSELS, (*fields, False), dst, src0, sel_mask, immediate=bits)
        return
    if mode == SelMode.VSEL_CMPMASK_SPR:
        core.issue(SET_CMPMASK, (), sel_mask)
    else:
        _load_through_scratch(core, name, uint32, sel_mask.get_phy_addr())
    barrier(core)
    core.issue(VSEL, (*fields, mode), dst, src0, src1, sel_mask)
    if "count" in given:
        barrier(core)


def _select_by_registers(core: Core, given: Mapping[str, Any]) -> None:
    dst, src0 = given["dst"], given["src0"]
    fields = strided(BinaryRepeatParams, 0, given["repeat_times"], given["repeat_params"], is_set_mask=False)
    if "sel_mask" in given:
        core.issue(VSELS, (*fields, True), dst, src0, given["sel_mask"])
    elif given["sel_mode"] == SelMode.VSEL_TENSOR_TENSOR_MODE:
        sel_mask = whole_ub(core, uint8, read_register(core, COMPARE_MASK) & 0xFFFFFFFF)
        core.issue(VSEL, (*fields, given["sel_mode"]), dst, src0, given["src1"], sel_mask)
    elif given["sel_mode"] == SelMode.VSEL_TENSOR_SCALAR_MODE:
        raise Fault("dtype", "Select with a scalar in the compare register takes (dst, sel_mask, src0) and no sel_mode")
    else:
        core.issue(VSEL, (*fields, given["sel_mode"]), dst, src0, given["src1"])


# fmt: off
@overload
def select(dst: LocalTensor, sel_mask: LocalTensor, src0: LocalTensor, src1: LocalTensor | Scalar, sel_mode: SelMode,
           count: int) -> None: ...
@overload
@api(template=TWO_TYPES_MASKED)
def select(dst: LocalTensor, sel_mask: LocalTensor, src0: LocalTensor, src1: LocalTensor | Scalar, sel_mode: SelMode,
           mask: Mask, repeat_times: int, repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
@overload
def select(dst: LocalTensor, sel_mask: LocalTensor, src0: LocalTensor, repeat_times: int,
           repeat_params: BinaryStrides) -> None: ...
@overload
@api(template=("T", "sel_mode"))
def select(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_times: int, repeat_params: BinaryStrides,
           sel_mode: SelMode) -> None: ...
# fmt: on
@vector_call("Select", Task.COMPARISON, TWO_TYPES, no_ops=("is_set_mask",))
def select(*args: Any, **named: Any) -> None:
    """dst = src0 where a bit of sel_mask is 1, and src1 elsewhere.

    The forms with a count or a mask overwrite the compare register, and before the 950, in modes 1 and 2, the scratch
    at the top of UB. The other two take the mask as it stands, and from the compare register the scalar, the bits or
    their address. Checked: types, alignment, bounds, overlap, and that no buffer lies in the scratch.
    """
    given = bind(select, args, named)
    with OneSite() as core:
        if "count" in given or "mask" in given:
            _select(core, given)
        else:
            _select_by_registers(core, given)

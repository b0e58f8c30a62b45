"""The calls that fill or copy UB."""

import math
from typing import Any, overload

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import arithmetic
from ascemu.isa.instructions.vector.fields import MASKED, MOST_LANES, REPEATS
from ascemu.isa.instructions.vector.fill import VBRCB, VCOPY, VECTOR_DUP
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import HardEvent
from ascemu.lang.overloads import bind
from ascemu.lang.pipe import require_ub_scratch
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import (
    ONE_TYPE,
    ONE_TYPE_MASKED,
    Mask,
    Scalar,
    counted,
    mask_words,
    masked,
    params_of,
    scalar_bits,
    strided,
    vector_call,
)
from ascemu.lang.vector.params import Braces, BrcbRepeatParams, CopyRepeatParams
from ascemu.lang.vector.routines import OneSite, barrier, handshake


# fmt: off
@overload
@api(template=ONE_TYPE)
def duplicate(dst: LocalTensor, scalar: Scalar, count: int) -> None: ...
@overload
def duplicate(dst: LocalTensor, scalar: Scalar, mask: Mask, repeat_times: int, dst_block_stride: int,
              dst_repeat_stride: int, is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("Duplicate", Task.REARRANGING, ONE_TYPE_MASKED)
def duplicate(dst: LocalTensor, scalar: Scalar, *args: Any, **named: Any) -> None:
    """dst = scalar. Checked: the type, alignment and bounds."""
    if len(args) == 1 and not named:
        fields = counted(args[0], BrcbRepeatParams)
    elif len(args) == 4 and not named:
        fields = masked(*args[:2]) + args[2:]
    elif "count" in (given := bind(duplicate, args, named, skip=2)):
        fields = counted(given["count"], BrcbRepeatParams)
    else:
        strides = given["dst_block_stride"], given["dst_repeat_stride"]
        fields = masked(given["mask"], given["repeat_times"], given["is_set_mask"]) + strides
    current().issue(VECTOR_DUP, fields, dst, immediate=scalar_bits(VECTOR_DUP, dst, scalar))


# fmt: off
@overload
def copy(dst: LocalTensor, src: LocalTensor, count: int, is_set_mask: bool = True) -> None: ...
@overload
def copy(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, repeat_params: CopyRepeatParams | Braces,
         is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("Copy", Task.REARRANGING, ONE_TYPE_MASKED, keywords={"repeat_times": "repeat_time"})
def copy(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src, within UB. In counter mode the mask counts the elements of each repeat.

    Only the 950 has the count form, in which `is_set_mask` is a no-op. Checked: types, alignment, bounds and overlap.
    """
    if len(args) == 3 and not named:
        fields = strided(CopyRepeatParams, *args)
    elif "count" in (given := bind(copy, args, named, skip=2)):
        fields = counted(given["count"], CopyRepeatParams)
    else:
        fields = strided(
            CopyRepeatParams, given["mask"], given["repeat_time"], given["repeat_params"], given["is_set_mask"]
        )
    current().issue(VCOPY, fields, dst, src)


@vector_call("Brcb", Task.REARRANGING, keywords={"src": "src0"})
def brcb(dst: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: BrcbRepeatParams | Braces) -> None:
    """Fill one 32-byte block of dst with each element of src0, eight elements a repeat. It resets the mask.

    Checked: types, alignment, bounds, that the block stride is not 0, and that the operands do not overlap at all.
    """
    core = current()
    if core.launch.spec.has(Feature.BRCB_USES_SCRATCH):
        require_ub_scratch(core, "Brcb")
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(VBRCB, (repeat_times, *params_of(repeat_params, BrcbRepeatParams).strides()), dst, src0)


class _IndexChain:
    """The vendor's CreateVecIndex: scalar stores, and then a chain of Adds, each from the part before."""

    def __init__(self, core: Core, dst: LocalTensor, first_value: Any) -> None:
        self.core, self.dst = core, dst
        self.dtype = dtype = operand_type(dst, "CreateVecIndex: dst").dtype
        if dtype.name not in ("int16", "float16", "int32", "float32"):
            raise Fault("dtype", f"CreateVecIndex has no {dtype.name} form; it takes int16, float16, int32, float32")
        self.first = dtype(first_value)
        limits = np.finfo(dtype.numpy) if dtype.is_float() else np.iinfo(dtype.numpy)
        if math.isfinite(first_value) and not float(limits.min) <= float(first_value) <= float(limits.max):
            raise Fault("field-range", f"CreateVecIndex: first_value is {first_value}, which {dtype.name} cannot hold")
        self.block = BLOCK_BYTES // dtype.sizeof()
        self.lanes = 8 * self.block

    def of_count(self, count: int) -> None:
        count = MASKED[0].checked(count, "CreateVecIndex")
        if count > MOST_LANES:
            raise Fault("out-of-bounds", f"CreateVecIndex: {count} elements are more than UB holds")
        self.of_repeats(min(count, self.lanes), 1, 1, 8)
        in_hardware = self.core.launch.spec.has(Feature.COUNT_FORMS_IN_HARDWARE)
        for start in range(self.lanes, count, self.lanes):
            self._add(start, start - self.lanes, self.lanes, min(count - start, self.lanes), 1)
            if in_hardware or count - start >= self.lanes:  # no barrier follows a last, partial repeat
                barrier(self.core)
        if in_hardware:
            counted(count, BrcbRepeatParams)

    def of_repeats(self, mask: Mask, repeat_time: int, dst_blk_stride: int, dst_rep_stride: int) -> None:
        limits = (REPEATS, *VECTOR_DUP.fields[-2:])
        repeats, block_stride, repeat_stride = (
            limit.checked(value, "CreateVecIndex")
            for limit, value in zip(limits, (repeat_time, dst_blk_stride, dst_rep_stride), strict=True)
        )
        low, high = mask_words(mask)
        active = [lane for lane in range(self.lanes) if (high << 64 | low) >> lane & 1] if repeats else []
        if not active:
            return
        block, step = self.block, self.block * block_stride
        stored = active if isinstance(mask, list | tuple | np.ndarray) else active[:block]
        for lane in stored:
            self.dst.set_value(lane // block * step + lane % block, self.first + lane)
        handshake(HardEvent.S_V)
        for lane in active[len(stored) :: block]:
            self._add(lane // block * step, (lane // block - 1) * step, block, min(len(active) - lane, block), 1)
            barrier(self.core)
        for repeat in range(1, repeats):
            start = repeat * repeat_stride * block
            self._add(start, start - repeat_stride * block, self.lanes, mask, block_stride)
            barrier(self.core)

    def _add(self, target: int, source: int, amount: int, mask: Mask, block_stride: int) -> None:
        fields = (*masked(mask, 1), block_stride, block_stride, 8, 8)
        self.core.issue(
            arithmetic.VADDS, fields, self.dst[target], self.dst[source], immediate=self.dtype.encode(amount)
        )


# fmt: off
@overload
def create_vec_index(dst: LocalTensor, first_value: Scalar, count: int) -> None: ...
@overload
def create_vec_index(dst: LocalTensor, first_value: Scalar, mask: Mask, repeat_time: int, dst_blk_stride: int,
                     dst_rep_stride: int) -> None: ...
# fmt: on
@vector_call("CreateVecIndex", Task.REARRANGING)
def create_vec_index(dst: LocalTensor, first_value: Scalar, *args: Any, **named: Any) -> None:
    """dst = first_value, first_value + 1, and so on.

    Before the 950 even the count form leaves the mask of its last Adds, and the mode as it was. Checked: the type,
    alignment, bounds, and that the type can hold `first_value`.
    """
    given = bind(create_vec_index, args, named, skip=2)
    with OneSite() as core:
        chain = _IndexChain(core, dst, first_value)
        if dst.get_phy_addr() % BLOCK_BYTES:
            raise Fault("misaligned", f"CreateVecIndex: dst is at byte {dst.get_phy_addr()}, not on a 32-byte boundary")
        if "count" in given:
            chain.of_count(**given)
        else:
            chain.of_repeats(**given)

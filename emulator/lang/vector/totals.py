"""ReduceSum, ReduceMax and ReduceMin: one result for a whole tensor.

Mostly these are routines. Each level reduces the results of the one before, in the temporary buffer, and the scalar
unit waits for the last. They issue the vendor's sequence, so that they cost what it does. Some versions of it have the
scalar unit store the result, but the documentation promises only pipe V, so that is where the result is written here.
"""

from collections.abc import Mapping
from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.instructions.vector import reduce as instructions
from ascemu.isa.instructions.vector.fields import I32, MASKED, MOST_LANES, REPEATS, U16
from ascemu.isa.instructions.vector.folding import ReduceType
from ascemu.isa.instructions.vector.geometry import first_lanes
from ascemu.isa.instructions.vector.reduce import ReduceOrder
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.plan import Field
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, operand_type
from ascemu.lang.enums import HardEvent
from ascemu.lang.overloads import bind
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import ONE_TYPE_MASKED, Fields, Mask, counted, masked, vector_call
from ascemu.lang.vector.params import UnaryRepeatParams
from ascemu.lang.vector.results import Results, note_extreme
from ascemu.lang.vector.routines import OneSite, barrier, handshake, room

_NAMES = ("ReduceSum", "ReduceMax", "ReduceMin")
_AT_ONCE = (instructions.VCADD_ALL, instructions.VCMAX_ALL, instructions.VCMIN_ALL)
_COUNT, _REPEATS, _STRIDE = Field("count", I32), Field("repeat_time", I32), Field("src_rep_stride", U16)
_BY_REPEAT = (instructions.VCADD, instructions.VCMAX, instructions.VCMIN)
_CONTIGUOUS = (1, 1, 8)  # dst_rep_stride, src_blk_stride, src_rep_stride
_VALUES = int("01" * 64, 2)  # the lanes that hold values, among pairs of value and index

Level = tuple[int, int]  # its first element in the temporary buffer, and its length


class _Reduction:
    """One call."""

    def __init__(self, core: Core, kind: ReduceType, dst: LocalTensor, src: LocalTensor, work: LocalTensor) -> None:
        self.core = core
        self.kind, self.name = kind, _NAMES[kind]
        self.dst, self.src, self.work = dst, src, work
        dtypes = {operand_type(each, f"{self.name}: each tensor").dtype for each in (dst, src)}
        if len(dtypes) > 1 or (
            not self.core.launch.spec.has(Feature.REDUCE_IN_ONE_INSTRUCTION)
            and src.dtype.name not in ("float16", "float32")
        ):
            raise Fault(
                "dtype", f"{self.name} has no {src.dtype.name}→{dst.dtype.name} form; it takes float16, float32"
            )
        if operand_type(work, f"{self.name}: shared_tmp_buffer").dtype is not src.dtype:
            raise Fault(
                "dtype",
                f"{self.name}: shared_tmp_buffer must be {src.dtype.name}, as src is, not {work.dtype.name}; "
                "use reinterpret_cast",
            )
        self.lanes, self.block = REPEAT_BYTES // src.dtype.sizeof(), BLOCK_BYTES // src.dtype.sizeof()
        self.width = 1 if kind == ReduceType.SUM else 2  # elements that a repeat gives
        self.with_index = False

    def of_count(self, count: int, cal_index: bool = False, is_set_mask: bool = True) -> None:
        core, spec = self.core, self.core.launch.spec
        through_register = spec.has(Feature.SUM_THROUGH_REGISTER) and self.kind == ReduceType.SUM
        count, self.with_index = _COUNT.checked(count, self.name), bool(cal_index) and self.width == 2
        if spec.has(Feature.REDUCE_IN_ONE_INSTRUCTION) or through_register:
            if not is_set_mask and through_register:
                self._at_once(masked(0, 1, is_set_mask=False) + _CONTIGUOUS)
            elif count:
                self._at_once(counted(count, UnaryRepeatParams)[: len(MASKED)] + _CONTIGUOUS)
            if self.kind == ReduceType.SUM:
                core.state(Results).total = self.src.dtype
            return
        whole, tail = divmod(count, self.lanes)
        if count and core.registers.counter_mode:
            self._refuse_counter_mode()
        self._require_index_fits(count)
        if not (whole and tail) or whole > MOST_LANES:
            self.of_repeats(min(count, self.lanes), max(whole, 1), 8, self.with_index)
        else:
            work, width = self.work, self.width
            self._require_work(whole)
            self._run(work, self.lanes, whole, 8)
            handshake(HardEvent.V_S)
            self._repeats(work[width], self.src[whole * self.lanes], tail, 1, 8)
            handshake(HardEvent.V_S, HardEvent.S_V)
            self._repeats(work[2 * width], work, [1 | 1 << width], 1, 8)
            self._collect(self.dst, [(0, 2 * width), (2 * width, width)], whole * self.lanes)
            core.registers.mask_low, core.registers.mask_high = 0b11, 0  # the vendor's last step is on two lanes

    def of_repeats(self, mask: Mask, repeat_time: int, src_rep_stride: int, cal_index: bool = False) -> None:
        core, self.with_index = self.core, bool(cal_index) and self.width == 2
        repeats, stride = _REPEATS.checked(repeat_time, self.name), _STRIDE.checked(src_rep_stride, self.name)
        fields = masked(mask, repeats)
        self._require_index_fits(max(repeats - 1, 0) * stride * self.block + self.lanes)
        if core.launch.spec.has(Feature.REDUCE_IN_ONE_INSTRUCTION):
            self._at_once((*fields, 1, 1, stride))
        elif core.registers.counter_mode and (self.kind != ReduceType.SUM or repeats > REPEATS.high):
            self._refuse_counter_mode()
        elif repeats > MOST_LANES:
            raise Fault("out-of-bounds", f"{self.name}: the results of {repeats} repeats do not fit UB")
        elif (repeats and core.registers.counter_mode) or (
            repeats and (core.registers.mask_high << 64 | core.registers.mask_low) & first_lanes(self.lanes)
        ):
            self._require_work(repeats)
            self._run(self.dst, mask, repeats, stride)

    def _refuse_counter_mode(self) -> None:
        raise Fault(
            "not-modelled",
            f"{self.name} sets masks for several steps, and in counter mode the chip would read each as a count; "
            "call set_mask_norm() first",
        )

    def _require_index_fits(self, elements: int) -> None:
        if self.with_index and self.src.dtype.bits == 16 and elements > U16 + 1:
            raise Fault(
                "field-range",
                f"{self.name}: an index among {elements} elements does not fit the 16 bits of a "
                f"{self.src.dtype.name} slot; reduce at most {U16 + 1} at a time",
            )

    def _require_work(self, repeats: int) -> None:
        """Check the temporary buffer against the vendor's formula: the first level, or with an index up to three."""
        lengths = [repeats * self.width]
        if self.with_index:
            lengths.append(-(-lengths[0] // self.lanes) * self.width)
            if lengths[1] > self.width:
                lengths.append(-(-lengths[1] // self.lanes) * self.width)
        needed = sum(-(-length // self.block) for length in lengths) * BLOCK_BYTES
        start, held = self.work.get_phy_addr(), room(self.core, self.work)
        if start % BLOCK_BYTES:
            raise Fault("misaligned", f"{self.name}: shared_tmp_buffer is at byte {start}, not on a 32-byte boundary")
        if held < needed and start != self.src.get_phy_addr():  # src itself is always allowed
            raise Fault("out-of-bounds", f"{self.name} needs {needed} bytes of shared_tmp_buffer, which has {held}")

    def _at_once(self, fields: Fields) -> None:
        order = ReduceOrder.ORDER_VALUE_INDEX if self.with_index else ReduceOrder.ORDER_ONLY_VALUE
        self.core.issue(
            _AT_ONCE[self.kind], fields if self.kind == ReduceType.SUM else (*fields, order), self.dst, self.src
        )
        if self.core.launch.spec.has(Feature.SUM_THROUGH_REGISTER):
            handshake(HardEvent.V_S)
            self.core.issue(SET_REGISTER)
            handshake(HardEvent.S_V, HardEvent.S_MTE3)

    def _repeats(self, dst: LocalTensor, src: LocalTensor, mask: Mask, repeats: int, stride: int) -> None:
        core, instruction = self.core, _BY_REPEAT[self.kind]
        rest = (1, 1, stride) if self.kind == ReduceType.SUM else (1, 1, stride, ReduceOrder.ORDER_VALUE_INDEX)
        for first in range(0, repeats, REPEATS.high):
            fields = masked(mask, min(repeats - first, REPEATS.high)) + rest
            core.issue(instruction, fields, dst[first * self.width], src[first * stride * self.block])

    def _next_level(self, level: Level, dst: LocalTensor) -> int:
        """Reduce each repeat of a level, and return the length of what that gives."""
        start, length = level
        values = _VALUES if self.width == 2 else first_lanes(128)
        whole, tail = divmod(length, self.lanes)
        for first, repeats, lanes in ((0, whole, self.lanes), (whole, int(tail > 0), tail)):
            if not repeats:
                continue
            barrier(self.core)
            mask = values & first_lanes(lanes)
            source = self.work[start + first * self.lanes]
            self._repeats(dst[first * self.width], source, [mask & ALL_LANES, mask >> 64], repeats, 8)
        return (whole + (tail > 0)) * self.width

    def _run(self, dst: LocalTensor, mask: Mask, repeats: int, stride: int) -> None:
        if repeats == 1 and self.with_index:
            self._repeats(dst, self.src, mask, 1, stride)
            return
        self._repeats(self.work, self.src, mask, repeats, stride)
        self.core.registers.counter_mode = False  # only the first level reads its mask as a count
        levels = [(0, repeats * self.width)]
        # Without an index, a maximum or minimum of several repeats always takes at least three levels.
        fewest = 3 if repeats > 1 and self.width == 2 and not self.with_index else 1
        while levels[-1][1] > self.width or len(levels) < fewest:
            if self.kind == ReduceType.SUM and len(levels) > 1 and levels[-1][1] <= self.lanes:
                self._next_level(levels[-1], dst)
                return
            # To trace an index back, every level has to be kept.
            start = -(-sum(levels[-1]) // self.block) * self.block if self.with_index else 0
            levels.append((start, self._next_level(levels[-1], self.work[start])))
        self._collect(dst, levels, stride * self.block)

    def _collect(self, dst: LocalTensor, levels: list[Level], repeat_elements: int) -> None:
        starts, lengths = zip(*(levels if self.with_index else levels[-1:]), strict=True)
        handshake(HardEvent.V_S, HardEvent.S_V)
        self.core.issue(instructions.COLLECT, (self.with_index, repeat_elements, starts, lengths), dst, self.work)


def _reduce(
    kind: ReduceType, dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, given: Mapping[str, Any]
) -> None:
    with OneSite() as core:
        reduction = _Reduction(core, kind, dst, src, shared_tmp_buffer)
        if "count" in given:
            reduction.of_count(**given)
        else:
            reduction.of_repeats(**given)
        if kind != ReduceType.SUM:
            note_extreme(core, src, 1, given.get("src_rep_stride", 8), given.get("repeat_time", 1))


# fmt: off
@overload
@api(template=ONE_TYPE_MASKED)
def reduce_sum(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, count: int,
               is_set_mask: bool = True) -> None: ...
@overload
def reduce_sum(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, mask: Mask, repeat_time: int,
               src_rep_stride: int) -> None: ...
# fmt: on
@vector_call("ReduceSum", Task.REDUCTION)
def reduce_sum(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **named: Any) -> None:
    """dst[0] = the sum of src.

    The temporary buffer holds an element for each repeat; A2's count form and the 950 do not use it. Only on A2 does
    the count form heed `is_set_mask`. Checked: types, alignment, bounds, and the type and size of the temporary buffer.
    """
    _reduce(ReduceType.SUM, dst, src, shared_tmp_buffer, bind(reduce_sum, args, named, skip=3))


# fmt: off
@overload
def reduce_max(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, count: int,
               cal_index: bool = False) -> None: ...
@overload
def reduce_max(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, mask: Mask, repeat_time: int,
               src_rep_stride: int, cal_index: bool = False) -> None: ...
# fmt: on
@vector_call("ReduceMax", Task.REDUCTION)
def reduce_max(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **named: Any) -> None:
    """dst[0] = the maximum of src. With `cal_index`, dst[1] holds the bits of its first index.

    The temporary buffer holds two elements for each repeat, and with an index the later levels too, each in whole
    blocks. Before the 950 even the count form leaves the mask of its last step. Checked: as `reduce_sum`, that the mask
    is in normal mode, and that a float16 index fits 16 bits.
    """
    _reduce(ReduceType.MAX, dst, src, shared_tmp_buffer, bind(reduce_max, args, named, skip=3))


# fmt: off
@overload
def reduce_min(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, count: int,
               cal_index: bool = False) -> None: ...
@overload
def reduce_min(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, mask: Mask, repeat_time: int,
               src_rep_stride: int, cal_index: bool = False) -> None: ...
# fmt: on
@vector_call("ReduceMin", Task.REDUCTION)
def reduce_min(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **named: Any) -> None:
    """`reduce_max` for the minimum, with the same checks."""
    _reduce(ReduceType.MIN, dst, src, shared_tmp_buffer, bind(reduce_min, args, named, skip=3))

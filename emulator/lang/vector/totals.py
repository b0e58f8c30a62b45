"""ReduceSum, ReduceMax and ReduceMin: one result for a whole tensor.

Mostly these are routines. Each level reduces the results of the one before, in the temporary buffer, and the scalar
unit waits for the last. They issue the vendor's sequence, so that they cost what it does. Some versions of it have the
scalar unit store the result, but the documentation promises only pipe V, so that is where the result is written here.
"""

from __future__ import annotations

from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.instructions.vector import reduce as rows
from ascemu.isa.instructions.vector.fields import I32, MOST_LANES, REPEATS, U16, Masking
from ascemu.isa.instructions.vector.geometry import first_lanes
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.plan import Field
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import HardEvent
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Fields, Mask, counted, masked, perform
from ascemu.lang.vector.params import ReduceOrder, ReduceType
from ascemu.lang.vector.reduce import BY_REPEAT
from ascemu.lang.vector.routines import barrier, handshake

__all__ = ["reduce_max", "reduce_min", "reduce_sum"]

_NAMES = ("ReduceSum", "ReduceMax", "ReduceMin")
_AT_ONCE = (rows.VCADD_ALL, rows.VCMAX_ALL, rows.VCMIN_ALL)
_COUNT, _REPEATS, _STRIDE = Field("count", I32), Field("repeat_time", I32), Field("src_rep_stride", U16)
_CONTIGUOUS = (int(Masking.COUNT_FORM), 0, 0, 0, 1, 1, 8)
_VALUES = int("01" * 64, 2)  # the lanes that hold values, among pairs of value and index

Level = tuple[int, int]  # its first element in the temporary buffer, and its length


class _Reduction:
    """One call."""

    def __init__(self, kind: ReduceType, dst: LocalTensor, src: LocalTensor, work: LocalTensor) -> None:
        self.core: Core = current()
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
            self.work = work.reinterpret_cast(src.dtype)
        self.lanes, self.block = REPEAT_BYTES // src.dtype.sizeof(), BLOCK_BYTES // src.dtype.sizeof()
        self.width = 1 if kind == ReduceType.SUM else 2  # elements that a repeat gives
        self.with_index = False

    def of_count(self, count: int, cal_index: bool = False, is_set_mask: bool = True) -> None:
        core, spec = self.core, self.core.launch.spec
        through_register = spec.has(Feature.SUM_THROUGH_REGISTER) and self.kind == ReduceType.SUM
        count, self.with_index = _COUNT.checked(count, self.name), bool(cal_index) and self.width == 2
        if spec.has(Feature.REDUCE_IN_ONE_INSTRUCTION) or through_register:
            if not is_set_mask and through_register:
                self._at_once((*masked(core, 0, 1, False), 1, 1, 8))
            elif count:
                self._at_once(counted(core, count, _CONTIGUOUS))
            return
        core.registers.counter_mode = False
        whole, tail = divmod(count, self.lanes)
        if not (whole and tail) or whole > MOST_LANES:
            self.of_repeats(min(count, self.lanes), max(whole, 1), 8, self.with_index)
        else:
            work, width = self.work, self.width
            self._run(work, self.lanes, whole, 8)
            handshake(HardEvent.V_S)
            self._repeats(work[width], self.src[whole * self.lanes], tail, 1, 8)
            handshake(HardEvent.V_S, HardEvent.S_V)
            self._repeats(work[2 * width], work, [1 | 1 << width], 1, 8)
            self._collect(self.dst, [(0, 2 * width), (2 * width, width)], whole * self.lanes)
        core.registers.mask_low = core.registers.mask_high = ALL_LANES

    def of_repeats(self, mask: Mask, repeat_time: int, src_rep_stride: int, cal_index: bool = False) -> None:
        core, self.with_index = self.core, bool(cal_index) and self.width == 2
        repeats, stride = _REPEATS.checked(repeat_time, self.name), _STRIDE.checked(src_rep_stride, self.name)
        fields = masked(core, mask, repeats)
        if core.launch.spec.has(Feature.REDUCE_IN_ONE_INSTRUCTION):
            self._at_once((*fields, 1, 1, stride))
        elif core.registers.counter_mode and (self.kind != ReduceType.SUM or repeats > REPEATS.high):
            raise Fault(
                "not-modelled",
                f"{self.name} of {repeats} repeats sets masks for several steps, and in counter mode the chip would "
                "read each as a count; call set_mask_norm() first, or pass a count",
            )
        elif repeats > MOST_LANES:
            raise Fault("out-of-bounds", f"{self.name}: the results of {repeats} repeats do not fit UB")
        elif (repeats and core.registers.counter_mode) or (
            repeats and (core.registers.mask_high << 64 | core.registers.mask_low) & first_lanes(self.lanes)
        ):
            self._run(self.dst, mask, repeats, stride)

    def _at_once(self, fields: Fields) -> None:
        order = ReduceOrder.ORDER_VALUE_INDEX if self.with_index else ReduceOrder.ORDER_ONLY_VALUE
        self.core.issue(_AT_ONCE[self.kind], (*fields, order)[: len(fields) + self.width - 1], self.dst, self.src)
        if self.core.launch.spec.has(Feature.SUM_THROUGH_REGISTER):
            handshake(HardEvent.V_S)
            self.core.issue(SET_REGISTER)
            handshake(HardEvent.S_V, HardEvent.S_MTE3)

    def _repeats(self, dst: LocalTensor, src: LocalTensor, mask: Mask, repeats: int, stride: int) -> None:
        core, row = self.core, BY_REPEAT[self.kind]
        rest = (1, 1, stride, ReduceOrder.ORDER_VALUE_INDEX)[: 2 + self.width]
        for first in range(0, repeats, REPEATS.high):
            fields = masked(core, mask, min(repeats - first, REPEATS.high)) + rest
            core.issue(row, fields, dst[first * self.width], src[first * stride * self.block])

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
        self.core.issue(rows.COLLECT, (self.with_index, repeat_elements, starts, lengths), dst, self.work)


def _reduce(kind: ReduceType, args: tuple[Any, ...], named: dict[str, Any]) -> None:
    for keyword in ("dst", "src", "shared_tmp_buffer", "work_local")[len(args) :]:
        args += (named.pop(keyword),) if keyword in named else ()
    if len(args) < 3:
        raise Fault("dtype", f"{_NAMES[kind]} takes dst, src and shared_tmp_buffer, and then a count or a mask")
    call, rest = _Reduction(kind, *args[:3]), list(args[3:])
    if len(rest) == 2 and kind == ReduceType.SUM and "src_rep_stride" not in named:
        named["is_set_mask"] = rest.pop()
    has_mask = len(rest) > 2 or "src_rep_stride" in named
    perform(call.name, _Reduction.of_repeats if has_mask else _Reduction.of_count, (call, *rest), named)


def reduce_sum(*args: Any, **named: Any) -> None:
    """dst[0] = the sum of src.

    Takes `dst, src, shared_tmp_buffer`, and then `count` or `mask, repeat_time, src_rep_stride`.
    """
    _reduce(ReduceType.SUM, args, named)


def reduce_max(*args: Any, **named: Any) -> None:
    """Like `reduce_sum`. A last argument, `cal_index`, puts the bits of the first maximum's index in dst[1]."""
    _reduce(ReduceType.MAX, args, named)


def reduce_min(*args: Any, **named: Any) -> None:
    """Like `reduce_max`, for the minimum."""
    _reduce(ReduceType.MIN, args, named)

"""The cube core's special registers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, int64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.mmad_loops import HF32_OFF, HF32_TIES_TO_EVEN
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.lang.core import current
from ascemu.lang.enums import HardEvent, TPosition
from ascemu.lang.flags import set_flag, wait_flag
from ascemu.lang.pipe import free_event_id
from ascemu.lang.tensor import LocalTensor

FeatureMap = tuple[int, int, tuple[int, int, int, int]]  # width, height, and the padding: left, right, top, bottom


@dataclass(slots=True)
class CubeRegisters:
    """None is a register that nothing has set."""

    feature_maps: list[FeatureMap | None] = field(default_factory=lambda: [None, None])
    padding: Any = None  # None is also zero
    repeat: tuple[int, int, int] = (1, 0, 0)  # times, stride, mode
    load_stride: int = 0  # of LoadDataWithStride
    hf32_on: bool = False
    hf32_rounding: int = HF32_TIES_TO_EVEN
    nd_counts: tuple[int, int, int] | None = None  # nd_num, src_nd_stride, dst_nd_stride
    quant_word: int | None = None
    quant_words: LocalTensor | None = None
    _whole: dict[tuple[TPosition, DType], LocalTensor] = field(default_factory=dict)

    @property
    def hf32(self) -> int:
        return self.hf32_rounding if self.hf32_on else HF32_OFF

    def whole(self, position: TPosition, dtype: DType) -> LocalTensor:
        """All of a buffer, for the calls that use it from address 0 without naming it."""
        if (position, dtype) not in self._whole:
            self._whole[position, dtype] = LocalTensor(dtype, position)
        return self._whole[position, dtype]


def written_registers() -> CubeRegisters:
    """The running core's registers, after the instruction that writes one."""
    core = current()
    core.issue(SET_REGISTER)
    return core.state(CubeRegisters)


def written_control_registers(call: str) -> CubeRegisters:
    """The same for the registers of Fixpipe and of Mmad's modes, which the 310P lacks."""
    current().launch.spec.require(Feature.FIXPIPE, call)
    return written_registers()


def hand_over(event: HardEvent) -> None:
    """Make the event's target pipe wait for all that its source pipe has been given."""
    event_id = free_event_id(current(), event)
    set_flag(event, event_id)
    wait_flag(event, event_id)


def repeated(value: Any, dtype: DType) -> int:
    """An immediate with `value` in each of its lanes."""
    lanes = sum(dtype.encode(value) % (1 << dtype.bits) << shift for shift in range(0, 64, dtype.bits))
    return int64.decode(lanes)


def wrong_params(call: str, given: Any, *wanted: type) -> Fault:
    return Fault("dtype", f"{call} takes {' or '.join(kind.__name__ for kind in wanted)}, not {type(given).__name__}")

"""The vector unit's special registers: the mask, the saturation flags and the dequantisation scale."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, float16, float32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.plan import Field
from ascemu.lang.core import Core, current
from ascemu.lang.integers import whole_number
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import api, bind, load_mask, params_of
from ascemu.lang.vector.params import MaskMode, SaturationMode, VdeqInfo

__all__ = [
    "get_ctrl_spr",
    "get_saturation_flag",
    "reset_mask",
    "set_ctrl_spr",
    "set_deq_scale",
    "set_mask_count",
    "set_mask_norm",
    "set_saturation_flag",
    "set_vector_mask",
]

_FLAGS = {
    SaturationMode.FLOAT: "saturate_float",
    SaturationMode.INT: "saturate_int",
    SaturationMode.CAST: "saturate_cast",
}
# The control register's saturation bits, and the value of each that saturates.
_CTRL_BITS = {48: ("saturate_float", False), 53: ("saturate_int", True), 59: ("saturate_cast", False)}
_VDEQ_ENTRIES = 16


def set_mask_count() -> None:
    """From now on the mask is a count of elements, and repeat counts are ignored."""
    core = current()
    core.registers.counter_mode = True
    core.registers.counter_mode_site = core.site()
    core.issue(SET_REGISTER)


def set_mask_norm() -> None:
    """From now on the mask has a bit for each lane of a repeat."""
    core = current()
    core.registers.counter_mode = False
    core.issue(SET_REGISTER)


def reset_mask() -> None:
    """Set every bit of the mask."""
    core = current()
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(SET_REGISTER)


def set_vector_mask(*args: Any, dtype: Any = None, mode: MaskMode = MaskMode.NORMAL, **named: Any) -> None:
    """Set the mask from `(length)` or `(mask_high, mask_low)`. `mode` says how to read a length; it sets no mode."""
    core = current()
    numbers = [each for each in args if not isinstance(each, DType | MaskMode | type)]
    mode = next((each for each in args if isinstance(each, MaskMode)), mode)
    if "len" in named:
        named["length"] = named.pop("len")
    if len(numbers) + len(named) == 1:
        length = bind("set_vector_mask", lambda length: length, tuple(numbers), named)
        load_mask(core, whole_number(length, "length"), mode == MaskMode.COUNTER)
    else:
        words = bind("set_vector_mask", lambda mask_high, mask_low: (mask_low, mask_high), tuple(numbers), named)
        load_mask(core, words, False)
    core.issue(SET_REGISTER)


def _flag(core: Core, name: str, mode: SaturationMode) -> str:
    core.launch.spec.require(Feature.SATURATION_FLAGS, name)
    if not isinstance(mode, SaturationMode):
        raise Fault("dtype", f"{name}: mode must be a SaturationMode, not {mode!r}")
    core.issue(SET_REGISTER)
    return _FLAGS[mode]


@api
def set_saturation_flag(mode: SaturationMode, enable_sat: bool) -> None:
    """Choose whether half results (FLOAT), integer arithmetic (INT) or casts to integers (CAST) saturate."""
    first: Any = mode
    if isinstance(enable_sat, SaturationMode):  # the mode is a template argument, so it may come last
        mode, enable_sat = enable_sat, first
    core = current()
    setattr(core.registers, _flag(core, "SetSaturationFlag", mode), bool(enable_sat))


@api
def get_saturation_flag(mode: SaturationMode) -> bool:
    core = current()
    return getattr(core.registers, _flag(core, "GetSaturationFlag", mode))


def _ctrl_flag(core: Core, name: str, start_bit: int, end_bit: int) -> tuple[str, bool]:
    core.launch.spec.require(Feature.CTRL_REGISTER, name)
    bits = _CTRL_BITS if core.launch.spec.has(Feature.INTEGER_SATURATION_BITS) else {48: _CTRL_BITS[48]}
    if start_bit != end_bit or start_bit not in bits:
        raise Fault(
            "not-modelled",
            f"{name}: bits {start_bit}..{end_bit} of CTRL are not modelled on {core.launch.arch.chips}; "
            f"the saturation bits are, one at a time: {', '.join(map(str, bits))}",
        )
    core.issue(SET_REGISTER)
    return bits[start_bit]


@api
def set_ctrl_spr(start_bit: int, end_bit: int, value: int) -> None:
    """Write bits of the control register."""
    core = current()
    flag, saturates_when = _ctrl_flag(core, "SetCtrlSpr", start_bit, end_bit)
    setattr(core.registers, flag, Field("value", 1).checked(value, "SetCtrlSpr") == saturates_when)


@api
def get_ctrl_spr(start_bit: int, end_bit: int) -> int:
    core = current()
    flag, saturates_when = _ctrl_flag(core, "GetCtrlSpr", start_bit, end_bit)
    return int(getattr(core.registers, flag) == saturates_when)


@dataclass
class DeqTable:
    """The tensor whose address the dequantisation register holds, if it holds one."""

    tensor: LocalTensor | None = None


def _quantisation_word(scale: float, offset: int, sign_mode: bool) -> int:
    return float32.encode(scale) | (whole_number(offset, "offset") & 0x1FF) << 37 | bool(sign_mode) << 46


def _set_scale(core: Core, scale: float, offset: int | None = None, sign_mode: bool = False) -> None:
    core.registers.deq_scale = float16.encode(scale) if offset is None else _quantisation_word(scale, offset, sign_mode)
    core.state(DeqTable).tensor = None


def _set_table(core: Core, vdeq: LocalTensor, vdeq_info: VdeqInfo) -> None:
    info = params_of(vdeq_info, VdeqInfo)
    if not isinstance(vdeq, LocalTensor) or vdeq.dtype is not uint64:
        raise Fault("dtype", f"SetDeqScale: vdeq must be a uint64 LocalTensor, not {vdeq!r}")
    if {len(info.scale), len(info.offset), len(info.sign_mode)} != {_VDEQ_ENTRIES}:
        raise Fault("dtype", f"SetDeqScale: a VdeqInfo holds {_VDEQ_ENTRIES} scales, offsets and sign modes")
    for index, entry in enumerate(zip(info.scale, info.offset, info.sign_mode, strict=True)):
        vdeq.set_value(index, _quantisation_word(*entry))
    core.registers.deq_scale = None
    core.state(DeqTable).tensor = vdeq[0]


def set_deq_scale(*args: Any, **named: Any) -> None:
    """`(scale)` serves int32→half. `(scale, offset, sign_mode)` and `(vdeq, vdeq_info)` serve int16→8-bit."""
    core = current()
    has_table = "vdeq_info" in named or (args and isinstance(args[0], LocalTensor))
    bind("SetDeqScale", _set_table if has_table else _set_scale, (core, *args), named)
    core.issue(SET_REGISTER)


def deq_scale(core: Core, name: str) -> int:
    """The register's bits, for an instruction that scales by it."""
    if core.registers.deq_scale is None:
        core.warn(
            "uninitialized", f"{name} multiplies by a scale that was never set, taken as 0; call set_deq_scale first"
        )
    return core.registers.deq_scale or 0

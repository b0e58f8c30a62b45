"""The vector unit's special registers: the mask and the saturation flags."""

from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import REPEAT_BYTES
from ascemu.isa.plan import Field
from ascemu.lang.api import Task
from ascemu.lang.core import Core, current
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.vector.forms import mask_words, vector_call
from ascemu.lang.vector.params import MaskMode, SaturationMode

_FLAGS = {
    SaturationMode.FLOAT: "saturate_float",
    SaturationMode.INT: "saturate_int",
    SaturationMode.CAST: "saturate_cast",
}
# The control register's saturation bits, and the value of each that saturates.
_CTRL_BITS = {48: ("saturate_float", False), 53: ("saturate_int", True), 59: ("saturate_cast", False)}


@vector_call("SetMaskCount", Task.MASKS, ())
def set_mask_count() -> None:
    """From now on the mask is a count of elements, and repeat counts are ignored."""
    core = current()
    core.registers.counter_mode = True
    core.registers.counter_mode_site = core.site()
    core.issue(SET_REGISTER)


@vector_call("SetMaskNorm", Task.MASKS, ())
def set_mask_norm() -> None:
    """From now on the mask has a bit for each lane of a repeat."""
    core = current()
    core.registers.counter_mode = False
    core.issue(SET_REGISTER)


@vector_call("ResetMask", Task.MASKS, ())
def reset_mask() -> None:
    """Set every bit of the mask."""
    core = current()
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(SET_REGISTER)


# fmt: off
@overload
def set_vector_mask(length: int, dtype: DType | None = None, mode: MaskMode = MaskMode.NORMAL) -> None: ...
@overload
def set_vector_mask(mask_high: int, mask_low: int, dtype: DType | None = None,
                    mode: MaskMode = MaskMode.NORMAL) -> None: ...
# fmt: on
@vector_call("SetVectorMask", Task.MASKS, ("dtype", "mode"), keywords={"len": "length"})
def set_vector_mask(*args: Any, **named: Any) -> None:
    """Set the mask register, for calls with `is_set_mask=False`. The high word comes first, unlike in a call's mask.

    `mode` says whether a length is a count or a number of lanes, and sets no mode. The lanes are limited to those that
    a repeat of `dtype` has. Checked: that each word fits 64 bits.
    """
    core, given = current(), bind(set_vector_mask, args, named)
    if "length" not in given:
        words = mask_words((given["mask_low"], given["mask_high"]))
    elif given["mode"] == MaskMode.COUNTER:
        words = mask_words(given["length"], is_count=True)
    else:
        most = REPEAT_BYTES // as_dtype(given["dtype"] or "float16").sizeof()
        words = mask_words(min(whole_number(given["length"], "length"), most))
    core.registers.mask_low, core.registers.mask_high = words
    core.issue(SET_REGISTER)


def _flag(core: Core, name: str, mode: SaturationMode) -> str:
    core.launch.spec.require(Feature.SATURATION_FLAGS, name)
    if not isinstance(mode, SaturationMode):
        raise Fault("dtype", f"{name}: mode must be a SaturationMode, not {mode!r}")
    core.issue(SET_REGISTER)
    return _FLAGS[mode]


@vector_call("SetSaturationFlag", Task.MASKS, ("mode",))
def set_saturation_flag(mode: SaturationMode, enable_sat: bool) -> None:
    """Choose whether half results (FLOAT), integer arithmetic (INT) or casts to integers (CAST) saturate."""
    core = current()
    setattr(core.registers, _flag(core, "SetSaturationFlag", mode), bool(enable_sat))


@vector_call("GetSaturationFlag", Task.MASKS, ("mode",))
def get_saturation_flag(mode: SaturationMode) -> bool:
    """What `set_saturation_flag` last chose. At first only casts saturate."""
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


@vector_call("SetCtrlSpr", Task.MASKS, ("start_bit", "end_bit"))
def set_ctrl_spr(start_bit: int, end_bit: int, value: int) -> None:
    """Write bits of the control register. Only the saturation bits are modelled, and the others are refused."""
    core = current()
    flag, saturates_when = _ctrl_flag(core, "SetCtrlSpr", start_bit, end_bit)
    setattr(core.registers, flag, Field("value", 1).checked(value, "SetCtrlSpr") == saturates_when)


@vector_call("GetCtrlSpr", Task.MASKS, ("start_bit", "end_bit"))
def get_ctrl_spr(start_bit: int, end_bit: int) -> int:
    """Read bits of the control register: those that `set_ctrl_spr` can write."""
    core = current()
    flag, saturates_when = _ctrl_flag(core, "GetCtrlSpr", start_bit, end_bit)
    return int(getattr(core.registers, flag) == saturates_when)

"""What pyasc has that Ascend C does not."""

from ascemu.lang.pyasc.auto_tensor import LocalTensorAuto
from ascemu.lang.pyasc.constexpr import ConstExpr
from ascemu.lang.pyasc.ranges import loop_range as range
from ascemu.lang.pyasc.ranges import static_range
from ascemu.lang.pyasc.scalars import number
from ascemu.lang.pyasc.structs import Field, Struct, StructField
from ascemu.lang.pyasc.values import (
    DEFAULT_C0_SIZE,
    ONE_BLK_SIZE,
    TOTAL_L0C_SIZE,
    TOTAL_L1_SIZE,
    array,
    static_assert,
)
from ascemu.lang.pyasc.values import read_property as property

__all__ = [
    "DEFAULT_C0_SIZE",
    "ONE_BLK_SIZE",
    "TOTAL_L0C_SIZE",
    "TOTAL_L1_SIZE",
    "ConstExpr",
    "Field",
    "LocalTensorAuto",
    "Struct",
    "StructField",
    "array",
    "number",
    "property",
    "range",
    "static_assert",
    "static_range",
]

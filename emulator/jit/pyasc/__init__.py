"""What pyasc has that Ascend C does not."""

from typing import TYPE_CHECKING, Annotated, TypeAlias, TypeVar

from ascemu.jit.pyasc.auto_tensor import LocalTensorAuto
from ascemu.jit.pyasc.ranges import loop_range as range
from ascemu.jit.pyasc.ranges import static_range
from ascemu.jit.pyasc.scalars import number
from ascemu.jit.pyasc.values import (
    DEFAULT_C0_SIZE,
    ONE_BLK_SIZE,
    TOTAL_L0C_SIZE,
    TOTAL_L1_SIZE,
    array,
    static_assert,
)
from ascemu.jit.pyasc.values import read_property as property
from ascemu.lang.structs import Field, Struct, StructField

if TYPE_CHECKING:  # a parameter annotated `ConstExpr[int]` receives the int itself
    _T = TypeVar("_T")
    ConstExpr: TypeAlias = Annotated[_T, "known at compile time"]
else:
    from ascemu.jit.pyasc.constexpr import ConstExpr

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

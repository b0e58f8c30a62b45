"""What pyasc has that Ascend C does not."""

from ascemu.lang.pyasc.constexpr import ConstExpr
from ascemu.lang.pyasc.structs import Field, Struct, StructField

__all__ = ["ConstExpr", "Field", "Struct", "StructField"]

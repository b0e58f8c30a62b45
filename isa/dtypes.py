"""Element types, and how one scalar of each is stored."""

from __future__ import annotations

import math
import numbers
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.fault import Fault
from ascemu.isa.scalars import BrainFloat, Half, Overflowed, Unsigned32

_FLOAT_CODES = {"float16": "<e", "float32": "<f", "float64": "<d"}
_SCALAR_CLASSES = {
    "uint32": Unsigned32,
    "int64": np.int64,
    "uint64": np.uint64,
    "float16": Half,
    "bfloat16": BrainFloat,
}


class _ByName(type):
    def __call__(cls, name: str, *fields: Any) -> Any:
        """As in pyasc, `DataType("int32")` is the type of that name."""
        return super().__call__(name, *fields) if fields else as_dtype(name)


@dataclass(frozen=True, eq=False, repr=False)
class DType(metaclass=_ByName):
    """An element type. There is one object for each, so they compare by identity."""

    name: str
    bits: int
    kind: str  # "f" float, "i" signed, "u" unsigned

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __call__(self, value: Any = 0) -> Any:
        """Convert a scalar as a C cast does: `half(0.1)`, `int32(2.7)`. See `scalar`."""
        if self is int64 and type(value) is int and 0 <= value < 1 << 63:  # as kernels widen every offset
            return np.int64(value)
        if isinstance(value, Overflowed) and self.name in ("int32", "int64", "uint64"):
            return value  # widening comes too late
        return self.scalar(self.encode(value))

    def scalar(self, bits: int) -> Any:
        """`decode` for a kernel: the number's class tells its type, wherever C's arithmetic depends on that."""
        value = self.decode(bits)
        return _SCALAR_CLASSES[self.name](value) if self.name in _SCALAR_CLASSES else value

    def sizeof(self) -> int:
        """Bytes in one element; 1 for the types that share a byte."""
        return self.bits // 8 or 1

    @property
    def bitwidth(self) -> int:
        return self.bits

    def is_numeric(self) -> bool:
        return True

    def is_void(self) -> bool:
        return False

    def is_float(self) -> bool:
        return self.kind == "f"

    def is_int(self) -> bool:
        return self.kind != "f"

    def is_signed(self) -> bool:
        return self.kind == "i"

    def is_unsigned(self) -> bool:
        return self.kind == "u"

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy type that stores it. Types narrower than a byte are stored packed in uint8."""
        if self.name == "bfloat16":
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self.name if self.bits >= 8 else np.uint8)

    def encode(self, value: Any) -> int:
        """The bits of `value` in this type, as a record's signed 64-bit immediate. Floats round to nearest even."""
        if type(value) is not float and type(value) is not int:
            value = _plain_number(value, self)
        if self.kind == "f":
            bits = self._float_bits(value)
        elif isinstance(value, float) and not math.isfinite(value):
            raise Fault("dtype", f"{value} has no {self.name} value; pass a finite number")
        else:
            bits = int(value) & ((1 << self.bits) - 1)
        return bits - (1 << 64) if bits >> 63 else bits

    def decode(self, bits: int) -> Any:
        """The Python number that the low bits of `bits` stand for."""
        bits &= (1 << self.bits) - 1
        if self.name == "bfloat16":
            return float32.decode(bits << 16)
        if self.kind == "f":
            return struct.unpack(_FLOAT_CODES[self.name], bits.to_bytes(self.bits // 8, "little"))[0]
        return bits - (1 << self.bits) if self.kind == "i" and bits >> (self.bits - 1) else bits

    def _float_bits(self, value: float) -> int:
        if self.name == "bfloat16":
            wide = float32._float_bits(value)
            return wide >> 16 | 0x40 if value != value else (wide + 0x7FFF + (wide >> 16 & 1)) >> 16
        code = _FLOAT_CODES[self.name]
        try:
            packed = struct.pack(code, value)
        except (OverflowError, struct.error):
            packed = struct.pack(code, math.inf if value > 0 else -math.inf)
        return int.from_bytes(packed, "little")


def _plain_number(value: Any, dtype: DType) -> int | float:
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real) or (isinstance(value, np.generic) and value.dtype.name == "bfloat16"):
        return float(value)
    raise Fault("dtype", f"a {dtype.name} scalar is needed here, not {type(value).__name__}")


int1 = DType("int1", 1, "u")
int4 = DType("int4", 4, "i")
int8 = DType("int8", 8, "i")
int16 = DType("int16", 16, "i")
int32 = DType("int32", 32, "i")
int64 = DType("int64", 64, "i")
uint8 = DType("uint8", 8, "u")
uint16 = DType("uint16", 16, "u")
uint32 = DType("uint32", 32, "u")
uint64 = DType("uint64", 64, "u")
float16 = DType("float16", 16, "f")
bfloat16 = DType("bfloat16", 16, "f")
float32 = DType("float32", 32, "f")
float64 = DType("float64", 64, "f")

ALL = (int1, int4, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64)

_BY_NAME = {dtype.name: dtype for dtype in ALL} | {
    "half": float16,
    "fp16": float16,
    "bf16": bfloat16,
    "float": float32,
    "fp32": float32,
    "double": float64,
    "int": int32,
    "int4b": int4,
    "bool": int8,
}


def as_dtype(spelling: Any) -> DType:
    """The type named by one of ours, a NumPy or torch type, `int`, `float`, or a string such as "half"."""
    if type(spelling) is DType:
        return spelling
    name = getattr(spelling, "__name__", None) if isinstance(spelling, type) else str(spelling)
    found = _BY_NAME.get(str(name).lower().removeprefix("torch.").removesuffix("_t"))
    if found is None:
        known = ", ".join(dtype.name for dtype in ALL)
        raise Fault("dtype", f"{name} is not an element type of the chip; use one of {known}")
    return found


def packed(values: NDArray[Any], dtype: DType) -> bytes:
    """An array's bytes as the chip holds them. Elements narrower than a byte share one, the first in its low bits."""
    if dtype.bits >= 8:
        return values.astype(dtype.numpy, copy=False).tobytes()
    bits = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, count=dtype.bits, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


def unpacked(data: bytes, dtype: DType, size: int) -> NDArray[Any]:
    """The inverse of `packed`. Elements narrower than a byte come as int8."""
    if dtype.bits >= 8:
        return np.frombuffer(data, dtype.numpy, size).copy()
    bits = np.unpackbits(np.frombuffer(data, np.uint8), count=size * dtype.bits, bitorder="little")
    weights = [dtype.decode(1 << bit) for bit in range(dtype.bits)]
    return (bits.reshape(size, dtype.bits) @ weights).astype(np.int8)

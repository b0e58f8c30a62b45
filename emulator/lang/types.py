"""The element types under the names that kernels use."""

from ascemu.isa.dtypes import (
    DType,
    bfloat16,
    float16,
    float32,
    float64,
    int1,
    int4,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

DataType = DType
bit = int1
bool_ = int8
double = float64
float_ = float32
half = float16
int_ = int32

__all__ = [
    "DataType",
    "bfloat16",
    "bit",
    "bool_",
    "double",
    "float16",
    "float32",
    "float64",
    "float_",
    "half",
    "int1",
    "int4",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

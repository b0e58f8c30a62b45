"""The element types of operator definitions and of ACL, which number them alike."""

from __future__ import annotations

from typing import NamedTuple


class ElementType(NamedTuple):
    name: str  # as `ops` has it
    enumerator: str
    in_kernels: str  # the value of a DTYPE_ macro


# A kernel sees a complex number as an integer of its size.
BY_NUMBER = {
    0: ElementType("float32", "DT_FLOAT", "float"),
    1: ElementType("float16", "DT_FLOAT16", "half"),
    2: ElementType("int8", "DT_INT8", "int8_t"),
    3: ElementType("int32", "DT_INT32", "int32_t"),
    4: ElementType("uint8", "DT_UINT8", "uint8_t"),
    6: ElementType("int16", "DT_INT16", "int16_t"),
    7: ElementType("uint16", "DT_UINT16", "uint16_t"),
    8: ElementType("uint32", "DT_UINT32", "uint32_t"),
    9: ElementType("int64", "DT_INT64", "int64_t"),
    10: ElementType("uint64", "DT_UINT64", "uint64_t"),
    11: ElementType("float64", "DT_DOUBLE", "double"),
    12: ElementType("bool", "DT_BOOL", "bool"),
    16: ElementType("complex64", "DT_COMPLEX64", "int64_t"),
    27: ElementType("bfloat16", "DT_BF16", "bfloat16_t"),
    33: ElementType("complex32", "DT_COMPLEX32", "int32_t"),
}
NUMBER_OF = {each.name: number for number, each in BY_NUMBER.items()}

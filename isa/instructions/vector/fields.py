"""The fields that vector instructions share, and the shorthand in which they list their dtypes."""

from enum import IntEnum
from functools import cache

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Arch, Space
from ascemu.isa.plan import Field, Form, Signature

U8, U12, U16, I32, U64 = 255, 4095, 65535, (1 << 31) - 1, (1 << 64) - 1
MOST_LANES = 1 << 18  # more than fit any UB


class Masking(IntEnum):
    """Where an instruction's lanes come from. In the KEPT cases the call has left the mask register as it stood."""

    COUNT_FORM = 0  # the first `count` elements of contiguous operands
    BITS = 1
    BITS_KEPT = 2
    COUNTER = 3  # `count` elements, by the strides
    COUNTER_KEPT = 4


# Mask instructions issued with each. The count form switches the mode and the mask, and then restores both.
MASK_SETUPS = {
    Masking.COUNT_FORM: 4,
    Masking.BITS: 1,
    Masking.BITS_KEPT: 0,
    Masking.COUNTER: 1,
    Masking.COUNTER_KEPT: 0,
}

SATURATE_FLOAT, SATURATE_INT, SATURATE_CAST = 1, 2, 4  # the bits of the `saturation` field

REPEATS = Field("repeat_times", U8, mend="split the work into several calls, or use the count form")
# Every masked instruction's fields start with these.
MASKED = (
    Field("count", I32),
    Field("saturation", SATURATE_FLOAT | SATURATE_INT | SATURATE_CAST),
    Field.of("masking", Masking),
    Field("mask_low", U64),
    Field("mask_high", U64),
    REPEATS,
)


def stride_fields(operands: tuple[str, ...], block_limit: int, repeat_limit: int) -> tuple[Field, ...]:
    """Each operand's block stride and then each one's repeat stride, as the parameter classes order them."""
    return (
        *(Field(f"{name}_blk_stride", block_limit) for name in operands),
        *(Field(f"{name}_rep_stride", repeat_limit) for name in operands),
    )


UNARY_STRIDES = stride_fields(("dst", "src"), U16, U8)
BINARY_STRIDES = stride_fields(("dst", "src0", "src1"), U8, U8)

FLOATS = "half float"
ARITHMETIC = "int16 half int32 float"
WORDS = "int16 uint16 half bfloat16 int32 uint32 float"
WORDS_ON_310P = "int16 uint16 half int32 uint32 float"
INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64"
EVERY_TYPE = f"{INTEGERS} half bfloat16 float"

Support = dict[Arch, str]


def on(v2002: str = "", v2201: str = "", v3510: str = "") -> Support:
    """The architectures that have an instruction, each with its dtypes. `half>float` is a source and a destination."""
    return {arch: names for arch, names in zip(Arch, (v2002, v2201, v3510), strict=True) if names}


def everywhere(names: str, v3510_adds: str = "") -> Support:
    return on(names, names, f"{names} {v3510_adds}")


def signatures(support: Support, operands: int) -> dict[Arch, tuple[Signature, ...]]:
    """What `Instruction.dtypes` wants, for a destination and its sources."""
    return {arch: _signatures(names, operands) for arch, names in support.items()}


@cache
def _signatures(names: str, operands: int) -> tuple[Signature, ...]:
    pairs = (name.split(">") for name in names.split())
    return tuple((as_dtype(pair[-1]), *[as_dtype(pair[0])] * (operands - 1)) for pair in pairs)


def ub_dtypes(form: Form) -> list[DType]:
    """The operands' dtypes, once all are known to be in UB."""
    for name, place in zip(form.instruction.operands, form.operands, strict=False):
        if place.space is not Space.UB:
            raise Fault(
                "dtype",
                f"{form.instruction.name}: the vector unit reaches only UB, but {name} is in {place.space.name}; "
                "copy it to a VECIN, VECCALC or VECOUT tensor first",
            )
    return [place.dtype for place in form.operands]


def unsigned(bits: int) -> DType:
    """The type that holds an element's bits, for instructions that only move them."""
    return as_dtype({1: "int1", 4: "int4"}.get(bits, f"uint{bits}"))

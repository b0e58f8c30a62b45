"""Sizes and operand rules that the cube instructions share."""

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import Field, Form, Signature

FRACTAL_ROWS = 16
FRACTAL_BYTES = FRACTAL_ROWS * BLOCK_BYTES
ACCUMULATOR_ROW_BYTES = 64  # a row of an L0C fractal: 16 elements of 32 bits
ACCUMULATOR_FRACTAL_BYTES = FRACTAL_ROWS * ACCUMULATOR_ROW_BYTES
UINT16_MAX = 0xFFFF

ALIGNMENT = {
    Space.GM: 1,
    Space.UB: 32,
    Space.L1: 32,
    Space.L0A: 512,
    Space.L0B: 512,
    Space.L0C: 64,
    Space.BT: 64,
    Space.FB: 128,
}
UNIT_FLAG = Field("unit_flag", 3)

_POSITIONS = {
    Space.GM: "GM",
    Space.UB: "UB (VECIN, VECOUT, VECCALC)",
    Space.L1: "L1 (A1, B1, C1)",
    Space.L0A: "L0A (A2)",
    Space.L0B: "L0B (B2)",
    Space.L0C: "L0C (CO1)",
    Space.BT: "the bias table (C2)",
    Space.FB: "the Fixpipe buffer (C2PIPE2GM)",
}


def ceil_div(value: int, unit: int) -> int:
    return -(-value // unit)


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def block_elements(dtype: DType) -> int:
    """Elements in 32 bytes, the width of an input fractal. The vendor calls it C0."""
    return BLOCK_BYTES * 8 // dtype.bits


def same_type(*dtypes: DType) -> tuple[Signature, ...]:
    """Signatures of a move whose destination and source have one type."""
    return tuple((dtype, dtype) for dtype in dtypes)


def check_operands(form: Form, *allowed: tuple[Space, ...]) -> tuple[int, ...]:
    """Hold each operand to the memories allowed for it, and return the alignments that they need there."""
    name = form.instruction.name
    for label, place, spaces in zip(form.instruction.operands, form.operands, allowed, strict=False):
        if place.space not in spaces:
            wanted = " or ".join(_POSITIONS[space] for space in spaces)
            raise Fault("dtype", f"{name}: {label} must be in {wanted}, but it is in {_POSITIONS[place.space]}")
    return tuple(ALIGNMENT[place.space] for place in form.operands)


def unit_flag(form: Form) -> int:
    if form["unit_flag"]:
        form.spec.require(Feature.FIXPIPE, f"{form.instruction.name}'s unit_flag")
    if form["unit_flag"] == 1:
        raise Fault(
            "field-range", f"{form.instruction.name}: unit_flag is 1, but must be 0 (off), 2 (hold) or 3 (flip)"
        )
    return form["unit_flag"]

"""Mmad: C = A × B + C, with A in L0A as ZZ or NZ fractals, B in L0B as ZN, and C in L0C as NZ."""

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.mmad_loops import (
    FROM_BIAS,
    FROM_L0C,
    FROM_ZERO,
    HF32_OFF,
    HF32_TIES_TO_EVEN,
    HF32_TIES_TO_ZERO,
    OPERAND_SCRATCH_BYTES,
    SUM_SCRATCH_BYTES,
    Shape,
    product_loop,
    shadow_loop,
)
from ascemu.isa.instructions.cube.rules import ACCUMULATOR_ROW_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, ceil_div, round_up
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.plan import Access, Call, CubeWork, Field, Form, Instruction, Plan
from ascemu.isa.record import READ, WRITE

MAX_SIDE = 4095
_CHAINED_FRACTALS = 10


def is_chained(m: int, n: int) -> bool:
    """Whether C is large enough that the hardware orders one Mmad after the last, with no barrier."""
    return (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) >= _CHAINED_FRACTALS


def _check(form: Form) -> tuple[int, ...]:
    alignment = rules.check_operands(form, (Space.L0C,), (Space.L0A,), (Space.L0B,), (Space.BT,))
    dst, fm, _, *bias = form.operands
    if form["start"] == FROM_BIAS:
        form.spec.require(Feature.FIXPIPE, "Mmad's bias table", "Put the bias in L0C with BroadCastVecToMM")
    if form["disable_gemv"]:
        form.spec.require(Feature.OPTIONAL_GEMV, "Mmad's disable_gemv", "Pass m = 16")
    if form["k_direction_align"] and (form.spec.has(Feature.NZ_IN_L0A) or form.spec.has(Feature.ONE_CORE)):
        raise Fault("field-range", f"Mmad: k_direction_align must be false on {form.arch.chips}")
    if form["start"] == FROM_BIAS and not bias:
        raise Fault("dtype", "Mmad: C is to start from the bias table, but no bias operand is given")
    if bias and bias[0].dtype is not dst.dtype:
        raise Fault("dtype", f"Mmad: the bias must be {dst.dtype} like dst, not {bias[0].dtype}")
    if fm.dtype is int4 and form["k"] % 2:
        raise Fault("field-range", f"Mmad: k is {form['k']}, but must be even for int4; pad it with a zero")
    return FRACTAL_ROWS * FRACTAL_ROWS * dst.dtype.sizeof(), *alignment[1:]


def _plan(form: Form) -> Plan:
    alignment = _check(form)
    m, n, k, start, dtype = form["m"], form["n"], form["k"], form["start"], form.operands[1].dtype
    hf32 = form["hf32"] if dtype is float32 else 0
    unit_flag = rules.unit_flag(form)
    if not (m and n and k):
        return Plan(form, Pipe.M, CubeWork(0, 0, 0, dtype))

    width = rules.block_elements(dtype)
    bands, strips, blocks = ceil_div(m, FRACTAL_ROWS), ceil_div(n, FRACTAL_ROWS), ceil_div(k, width)
    c_dtype, b_dtype = form.operands[0].dtype, form.operands[2].dtype
    half_sums = c_dtype is float16
    if 4 * max(bands, strips) * FRACTAL_ROWS * blocks * width > OPERAND_SCRATCH_BYTES or (
        half_sums and bands * strips * rules.ACCUMULATOR_FRACTAL_BYTES > SUM_SCRATCH_BYTES
    ):
        raise Fault(
            "capacity",
            f"Mmad: with m, n, k = {m}, {n}, {k} in {dtype}, A takes {bands * blocks * FRACTAL_BYTES} bytes of L0A and "
            f"B {strips * blocks * FRACTAL_BYTES} of L0B, far more than they hold; multiply it tile by tile",
        )
    gemv = m == 1 and not form["disable_gemv"]
    if gemv:
        rows, band_step, block_step = 1, 0, BLOCK_BYTES
    elif form.spec.has(Feature.NZ_IN_L0A):
        rows, band_step, block_step = bands * FRACTAL_ROWS, FRACTAL_BYTES, bands * FRACTAL_BYTES
    else:
        stored = round_up(blocks, 2) if dtype is float32 and form["k_direction_align"] else blocks
        rows, band_step, block_step = bands * FRACTAL_ROWS, stored * FRACTAL_BYTES, FRACTAL_BYTES
    c_row = FRACTAL_ROWS * c_dtype.sizeof()
    c_bytes, c_dims = rows * c_row, ((strips, bands * FRACTAL_ROWS * c_row),)
    accesses = [
        Access(0, WRITE, 0, c_bytes, c_dims),
        Access(1, READ, 0, BLOCK_BYTES if gemv else FRACTAL_BYTES, ((blocks, block_step), (bands, band_step))),
        Access(2, READ, 0, blocks * strips * FRACTAL_BYTES),
    ]
    if start == FROM_L0C:
        accesses.insert(0, Access(0, READ, 0, c_bytes, c_dims))
    elif start == FROM_BIAS:
        accesses.append(Access(3, READ, 0, strips * ACCUMULATOR_ROW_BYTES))
    depth = blocks * width if dtype.bits == 8 else k  # reported from silicon: int8 consumes its padding
    params = Shape(rows, strips, depth, dtype.bits, band_step, block_step, start, hf32, form["saturate"])
    return Plan(
        form,
        Pipe.M,
        CubeWork(m, n, k, dtype, bool(hf32)),
        tuple(access.merged() for access in accesses),
        alignment,
        Call(product_loop(c_dtype, dtype, b_dtype, gemv), params),
        Call(shadow_loop(half_sums), params),
        chained=is_chained(m, n),
        unit_flag=unit_flag,
    )


_EVERYWHERE = ((float32, float16, float16), (int32, int8, int8))
_SINCE_A2 = ((float32, bfloat16, bfloat16), (float32, float32, float32))
_INT4 = (int32, int4, int4)

MMAD = Instruction(
    "mmad",
    ("Mmad",),
    "adds the matrix product of L0A and L0B to L0C, to zero or to a bias row",
    Pipe.M,
    ("dst", "fm", "filter", "bias"),
    (
        *(Field(side, MAX_SIDE, mend="multiply it tile by tile") for side in "mnk"),
        Field("start", FROM_BIAS, names={"ZERO": FROM_ZERO, "L0C": FROM_L0C, "BIAS": FROM_BIAS}),
        rules.UNIT_FLAG,
        Field("k_direction_align", 1),
        Field(
            "hf32",
            HF32_TIES_TO_ZERO,
            names={"OFF": HF32_OFF, "NEAREST_EVEN": HF32_TIES_TO_EVEN, "NEAREST_ZERO": HF32_TIES_TO_ZERO},
        ),
        Field("saturate", 1),
        Field("disable_gemv", 1),
    ),
    _plan,
    {
        Arch.V2002: (*_EVERYWHERE, _INT4, (float16, float16, float16), (int32, uint8, int8), (int32, uint8, uint8)),
        Arch.V2201: (*_EVERYWHERE, *_SINCE_A2, _INT4),
        Arch.V3510: (*_EVERYWHERE, *_SINCE_A2),
    },
    typed=(0, 1, 2),
    accuracy="exact for integers; floats are summed in float32 in the order of k (the chip's order is unpublished)",
)

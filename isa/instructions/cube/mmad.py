"""Mmad: C = A × B + C, with A in L0A as ZZ fractals, B in L0B as ZN, and C in L0C as NZ."""

from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.mmad_loops import (
    FROM_BIAS,
    FROM_L0C,
    HF32_TIES_TO_ZERO,
    OPERAND_SCRATCH_BYTES,
    product_loop,
    product_shadow,
)
from ascemu.isa.instructions.cube.rules import ACCUMULATOR_ROW_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, ceil_div, round_up
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.plan import Access, Call, CubeWork, Field, Form, Instruction, Plan
from ascemu.isa.record import READ, WRITE

MAX_SIDE = 4095
CHAINED_FRACTALS = 10  # from this many fractals of C, the hardware orders one Mmad after the last


def _check(form: Form) -> tuple[int, ...]:
    alignment = rules.check_operands(form, (Space.L0C,), (Space.L0A,), (Space.L0B,), (Space.BT,))
    dst, fm, _, *bias = form.operands
    if form["start"] == FROM_BIAS and not bias:
        raise Fault("dtype", "Mmad: C is to start from the bias table, but no bias operand is given")
    if bias and bias[0].dtype is not dst.dtype:
        raise Fault("dtype", f"Mmad: the bias must be {dst.dtype} like dst, not {bias[0].dtype}")
    if fm.dtype is int4 and form["k"] % 2:
        raise Fault("field-range", f"Mmad: k is {form['k']}, but must be even for int4; pad it with a zero")
    return rules.ACCUMULATOR_FRACTAL_BYTES, *alignment[1:]


def _plan(form: Form) -> Plan:
    alignment = _check(form)
    m, n, k, start, dtype = form["m"], form["n"], form["k"], form["start"], form.operands[1].dtype
    hf32 = form["hf32"] if dtype is float32 else 0
    unit_flag = rules.unit_flag(form)
    if not (m and n and k):
        return Plan(form, Pipe.M, CubeWork(0, 0, 0, dtype))

    width = rules.block_elements(dtype)
    bands, strips, blocks = ceil_div(m, FRACTAL_ROWS), ceil_div(n, FRACTAL_ROWS), ceil_div(k, width)
    if 4 * max(bands, strips) * FRACTAL_ROWS * blocks * width > OPERAND_SCRATCH_BYTES:
        raise Fault(
            "capacity",
            f"Mmad: with m, n, k = {m}, {n}, {k} in {dtype}, A takes {bands * blocks * FRACTAL_BYTES} bytes of L0A and "
            f"B {strips * blocks * FRACTAL_BYTES} of L0B, far more than they hold; multiply it tile by tile",
        )
    rows = 1 if m == 1 else bands * FRACTAL_ROWS
    a_step = FRACTAL_BYTES * (round_up(blocks, 2) if dtype is float32 and form["k_direction_align"] else blocks)
    c_bytes, c_dims = rows * ACCUMULATOR_ROW_BYTES, ((strips, bands * rules.ACCUMULATOR_FRACTAL_BYTES),)
    accesses = [
        Access(0, WRITE, 0, c_bytes, c_dims),
        Access(1, READ, 0, blocks * (BLOCK_BYTES if m == 1 else FRACTAL_BYTES), ((bands, a_step),)),
        Access(2, READ, 0, blocks * strips * FRACTAL_BYTES),
    ]
    if start == FROM_L0C:
        accesses.insert(0, Access(0, READ, 0, c_bytes, c_dims))
    elif start == FROM_BIAS:
        accesses.append(Access(3, READ, 0, strips * ACCUMULATOR_ROW_BYTES))
    depth = blocks * width if dtype is int8 else k  # reported from silicon: int8 consumes its padding
    params = (rows, strips, depth, dtype.bits, a_step, start, hf32, form["saturate"])
    return Plan(
        form,
        Pipe.M,
        CubeWork(m, n, k, dtype, bool(hf32)),
        tuple(access.merged() for access in accesses),
        alignment,
        Call(product_loop(dtype, m == 1), params),
        Call(product_shadow, params),
        chained=(m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) >= CHAINED_FRACTALS,
        unit_flag=unit_flag,
    )


MMAD = Instruction(
    "mmad",
    ("Mmad",),
    "adds the matrix product of L0A and L0B to L0C, to zero or to a bias row",
    Pipe.M,
    ("dst", "fm", "filter", "bias"),
    (
        *(Field(side, MAX_SIDE, mend="multiply it tile by tile") for side in "mnk"),
        Field("start", FROM_BIAS),
        rules.UNIT_FLAG,
        Field("k_direction_align", 1),
        Field("hf32", HF32_TIES_TO_ZERO),
        Field("saturate", 1),
    ),
    _plan,
    rules.on_every_chip(
        (
            *((float32, dtype, dtype) for dtype in (float16, bfloat16, float32)),
            *((int32, dtype, dtype) for dtype in (int8, int4)),
        )
    ),
    typed=(0, 1, 2),
    accuracy="exact for integers; floats are summed in float32 in the order of k (the chip's order is unpublished)",
)

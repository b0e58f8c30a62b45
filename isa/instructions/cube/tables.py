"""Filling the cube core's buffers: with a constant, with a bias row, or with quantisation words."""

from ascemu.isa import native
from ascemu.isa.arch import Feature, archs_with
from ascemu.isa.dtypes import bfloat16, float16, float32, int16, int32, uint16, uint32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.rules import FRACTAL_BYTES, UINT16_MAX
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.native import f32, i64, memmove, u16, u32
from ascemu.isa.native.halves import bfloat_to_float, half_to_float
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, MoveWork, Plan
from ascemu.isa.record import DONE, POINTER, READ, SCALAR, WRITE

BIAS_BURST_BYTES = 64  # every burst into the bias table is a multiple of this
_COPY, _WIDEN_HALF, _WIDEN_BFLOAT, _WIDEN_SHADOW = range(4)
_WIDENING = {float16: _WIDEN_HALF, bfloat16: _WIDEN_BFLOAT}


@native.entry
def _fill(params: int, frame: int) -> int:
    given, words = i64(params), i64(frame)
    repeats, length, step, pattern = given[0], given[1], given[2], words[SCALAR]
    for repeat in range(repeats):
        target = i64(words[POINTER] + repeat * step)
        for index in range(length // 8):
            target[index] = pattern
    return DONE


def _plan_fill(form: Form) -> Plan:
    alignment = rules.check_operands(form, (Space.L1, Space.L0A, Space.L0B))
    space = form.operands[0].space
    pipe, unit = (Pipe.MTE2, BLOCK_BYTES) if space is Space.L1 else (Pipe.MTE1, FRACTAL_BYTES)
    if space is not Space.L1:
        form.spec.require(Feature.FILL_L0, f"Fill of {space.name}", "Fill L1, and load that")
    repeats, length, gap = form["repeat_times"], form["block_num"] * unit, form["dst_gap"] * unit
    if not form.spec.has(Feature.FILL_WITH_GAPS):
        length, gap = FRACTAL_BYTES, 0
    if not (repeats and length):
        return Plan(form, pipe, MoveWork(None, space, 0, 0, "fill"))
    step = length + gap
    written = Access(0, WRITE, 0, length, ((repeats, step),))
    work = MoveWork(None, space, repeats, length, "fill")
    return Plan(form, pipe, work, (written,), alignment, Call(_fill, (repeats, length, step)))


@native.entry
def _copy_bursts(params: int, frame: int) -> int:
    given, words = i64(params), i64(frame)
    bursts, length, source_step, target_step, action = given[0], given[1], given[2], given[3], given[4]
    for burst in range(bursts):
        target, source = words[POINTER] + burst * target_step, words[POINTER + 1] + burst * source_step
        if action == _COPY:
            memmove(target, source, length)
            continue
        for index in range(length // 2):
            if action == _WIDEN_HALF:
                f32(target)[index] = half_to_float(u16(source)[index])
            elif action == _WIDEN_BFLOAT:
                f32(target)[index] = bfloat_to_float(u16(source)[index])
            else:
                u32(target)[index] = 0xFFFFFFFF if u16(source)[index] else 0
    return DONE


def _plan_table(form: Form, space: Space, pipe: Pipe, unit: int) -> Plan:
    """The length counts source bytes, so halves fill twice as much of the bias table."""
    alignment = rules.check_operands(form, (space,), (Space.L1,))
    dst, src = form.operands
    bursts, length = form["block_count"], form["block_len"] * unit
    if length % BIAS_BURST_BYTES:
        raise Fault("field-range", f"DataCopy to the bias table: block_len is {form['block_len']}, but must be even")
    if not (bursts and length):
        return Plan(form, pipe, MoveWork(Space.L1, space, 0, 0))
    written = length * dst.dtype.bits // src.dtype.bits
    source_step, target_step = (
        length + form["src_stride"] * BLOCK_BYTES,
        written + form["dst_stride"] * unit,
    )
    accesses = (
        Access(0, WRITE, 0, written, ((bursts, target_step),)),
        Access(1, READ, 0, length, ((bursts, source_step),)),
    )
    actions = (_COPY, _COPY) if written == length else (_WIDENING[src.dtype], _WIDEN_SHADOW)
    call, shadow = (Call(_copy_bursts, (bursts, length, source_step, target_step, action)) for action in actions)
    # The vendor's Fixpipe refills its buffer right after the last read with no barrier, so the hardware must order it.
    work, chained = MoveWork(Space.L1, space, bursts, length), space is Space.FB
    return Plan(form, pipe, work, accesses, alignment, call, shadow, chained=chained)


_BURSTS = (Field("block_count", 4095), *(Field(name, UINT16_MAX) for name in ("block_len", "src_stride", "dst_stride")))
_FILLED = tuple((dtype,) for dtype in (int16, uint16, float16, bfloat16, int32, uint32, float32))
_BIASES = (*rules.same_type(float32, int32), (float32, float16))

FILL = Instruction(
    "fill_cube",
    ("Fill", "InitConstValue"),
    "fills blocks of L1, L0A or L0B with the immediate's 8 bytes",
    None,
    ("dst",),
    tuple(Field(name, 32767) for name in ("repeat_times", "block_num", "dst_gap")),
    _plan_fill,
    {Arch.V2002: _FILLED[:3], Arch.V2201: _FILLED, Arch.V3510: _FILLED},
)
COPY_BIAS = Instruction(
    "copy_l1_to_bt",
    ("DataCopy",),
    "copies a bias row from L1 to the bias table, widening 16-bit floats",
    Pipe.MTE1,
    ("dst", "src"),
    _BURSTS,
    lambda form: _plan_table(form, Space.BT, Pipe.MTE1, form.spec.bias_unit_bytes),
    {Arch.V2201: _BIASES, Arch.V3510: (*_BIASES, (float32, bfloat16))},
)
COPY_SCALES = Instruction(
    "copy_l1_to_fb",
    ("DataCopy",),
    "copies quantisation words from L1 to the Fixpipe buffer",
    Pipe.FIX,
    ("dst", "src"),
    _BURSTS,
    lambda form: _plan_table(form, Space.FB, Pipe.FIX, form.spec.scale_unit_bytes),
    dict.fromkeys(archs_with(Feature.FIXPIPE), rules.same_type(uint64)),
)

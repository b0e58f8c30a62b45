"""Where there is no Fixpipe, the vector pipe moves C from L0C to UB, and a bias the other way."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ascemu.isa import native
from ascemu.isa.arch import Feature, archs_with
from ascemu.isa.dtypes import DType, float16, float32, int8, int16, int32, uint8, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.fixpipe_loops import as_byte, as_half, as_short, shifted
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, UINT16_MAX
from ascemu.isa.instructions.move.segments import Segment, Step, call_for
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe, Space
from ascemu.isa.native import f32, i32, i64, memmove, memset, u8, u16
from ascemu.isa.native.halves import bits_to_float, half_to_float
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, Plan, Stream, VectorWork
from ascemu.isa.record import DONE, POINTER, READ, SCALAR, WRITE

_LANES = FRACTAL_ROWS
_MATRIX, _VECTOR = 1, 2  # the block modes that work
_WHOLE_BLOCKS = 2  # the sid_store_mode that packs bytes; 0 and 1 fill one half of each block
RELU_BIT = 47  # of a scaling word


class DeqScale(IntEnum):
    """How a copy out of L0C scales. A mode that starts with V reads sixteen factors from UB."""

    DEQ_NONE = 0
    DEQ = 1
    VDEQ = 2
    DEQ8 = 3
    VDEQ8 = 4
    DEQ16 = 5
    VDEQ16 = 6


_BY_HALF, _BY_WORDS = (DeqScale.DEQ, DeqScale.VDEQ), (DeqScale.VDEQ8, DeqScale.VDEQ16)
# By (dst, src).
_MODES = {
    **{(dtype, dtype): (DeqScale.DEQ_NONE,) for dtype in (float32, int32, uint32)},
    (float16, float16): (DeqScale.DEQ_NONE, DeqScale.DEQ),
    (float16, float32): (DeqScale.DEQ_NONE,),
    (float16, int32): (*_BY_HALF, DeqScale.DEQ16, DeqScale.VDEQ16),
    (int16, int32): (DeqScale.DEQ16, DeqScale.VDEQ16),
    **{(byte, int32): (DeqScale.DEQ8, DeqScale.VDEQ8) for byte in (int8, uint8)},
}


class _Job(NamedTuple):
    """Bursts of rows of sixteen elements. Steps and sizes are in bytes."""

    bursts: int
    rows: int
    source_row_step: int
    source_step: int
    target_offset: int
    target_row_step: int
    target_step: int
    source_bytes: int
    target_bytes: int
    factor_bytes: int  # of one factor in UB, or 0 where the immediate is the factor
    factor_step: int
    relu: int
    saturate: int


_job_at = native.struct(native.words(*_Job._fields))

# `convert(target, source, factor, job)` takes the addresses of one element of each.
_Converter = Callable[[int, int, int, int], None]


@native.inline
def _copy(target: int, source: int, factor: int, job: int) -> None:
    memmove(target, source, _job_at(job, 0).target_bytes)


@native.inline
def _rectify_integer(target: int, source: int, factor: int, job: int) -> None:
    i32(target)[0] = max(i32(source)[0], 0)


@native.inline
def _shift(target: int, source: int, factor: int, job: int) -> None:
    value = as_short(i32(source)[0], i64(factor)[0])
    u16(target)[0] = (max(value, 0) if _job_at(job, 0).relu else value) & 0xFFFF


@native.inline
def _spread_garbage(target: int, source: int, factor: int, job: int) -> None:
    given, garbage = _job_at(job, 0), 0
    for index in range(given.source_bytes):
        garbage |= u8(source)[index]
    for index in range(given.factor_bytes):
        garbage |= u8(factor)[index]
    memset(target, 0xFF if garbage else 0, given.target_bytes)


@cache
def _through_float(target_type: DType, source_type: DType, mode: DeqScale) -> _Converter:
    from_integer, from_half, bits = source_type is int32, source_type is float16, target_type.bits
    by_half = mode in _BY_HALF
    by_word = mode is not DeqScale.DEQ_NONE and not by_half

    @native.inline
    def convert(target: int, source: int, factor: int, job: int) -> None:
        word = i64(factor)[0] if by_word else 0
        value: Any = half_to_float(u16(source)[0]) if from_half else f32(source)[0]
        if from_integer:
            value = shifted(i32(source)[0], word)
        if by_half:
            value *= half_to_float(u16(factor)[0])
        elif by_word:
            value *= bits_to_float(word & 0xFFFFFFFF)
        if _job_at(job, 0).relu and value <= 0:
            value = np.float32(0)
        if bits == 8:
            u8(target)[0] = as_byte(value, word)
        elif bits == 16:
            u16(target)[0] = as_half(value, _job_at(job, 0).saturate)
        else:
            f32(target)[0] = value

    return convert


@cache
def _loop(convert: _Converter) -> native.Entry:
    def move(params: int, frame: int) -> int:
        job, words = _job_at(params, 0), i64(frame)
        factors = words[POINTER + 2] if job.factor_bytes else frame + 8 * SCALAR
        for burst in range(job.bursts):
            for row in range(job.rows):
                target = words[POINTER] + job.target_offset + burst * job.target_step + row * job.target_row_step
                source = words[POINTER + 1] + burst * job.source_step + row * job.source_row_step
                for lane in range(_LANES):
                    factor = factors + burst * job.factor_step + lane * job.factor_bytes
                    convert(target + lane * job.target_bytes, source + lane * job.source_bytes, factor, params)
        return DONE

    return native.entry(move)


def _converter(target: DType, source: DType, mode: DeqScale, relu: bool) -> _Converter:
    if target is source and mode is DeqScale.DEQ_NONE and (not relu or target is uint32):
        return _copy
    if target is int32:
        return _rectify_integer
    return _shift if target is int16 else _through_float(target, source, mode)


def _work(ub_operand: int, size: int, fractal_bytes: int) -> VectorWork:
    stream = Stream(ub_operand, writes=ub_operand == 0)
    return VectorWork("copy", 8 * size, rules.ceil_div(fractal_bytes, REPEAT_BYTES), (stream,))


def _check(form: Form) -> tuple[int, ...]:
    alignment = rules.check_operands(form, (Space.UB,), (Space.L0C,), (Space.UB,))
    dst, src, *factors = form.operands
    if form["block_mode"] not in (_MATRIX, _VECTOR):
        raise Fault("field-range", "DataCopy from L0C: block_mode must be BLOCK_MODE_MATRIX or BLOCK_MODE_VECTOR")
    mode, modes = DeqScale(form["deq_scale"]), _MODES[dst.dtype, src.dtype]
    if mode not in modes:
        wanted = " or ".join(each.name for each in modes)
        raise Fault("dtype", f"DataCopy from L0C: {src.dtype}→{dst.dtype} needs deq_scale {wanted}, not {mode.name}")
    if mode.name.startswith("V") and not factors:
        raise Fault("dtype", f"DataCopy from L0C: {mode.name} needs its factors in UB; set deq_tensor_addr")
    return alignment


def _plan_out(form: Form) -> Plan:
    alignment, mode = _check(form), DeqScale(form["deq_scale"])
    dst, src = form.operands[:2]
    source_row, target_row = _LANES * src.dtype.sizeof(), _LANES * dst.dtype.sizeof()
    fractal, length = FRACTAL_ROWS * source_row, form["block_len"]
    rows, source_row_step = (length * FRACTAL_ROWS, source_row) if form["block_mode"] == _MATRIX else (length, fractal)
    half_blocks = dst.dtype.bits == 8 and form["sid_store_mode"] != _WHOLE_BLOCKS
    target_row_step = BLOCK_BYTES if half_blocks else target_row
    job = _Job(
        form["block_count"],
        rows,
        source_row_step,
        source_step=(length + form["src_stride"]) * fractal,
        target_offset=form["sid_store_mode"] * target_row if half_blocks else 0,
        target_row_step=target_row_step,
        target_step=rules.round_up(rows * target_row_step, BLOCK_BYTES) + form["dst_stride"] * BLOCK_BYTES,
        source_bytes=src.dtype.sizeof(),
        target_bytes=dst.dtype.sizeof(),
        factor_bytes=8 if mode in _BY_WORDS else 2 if mode is DeqScale.VDEQ else 0,
        factor_step=8 * _LANES if mode in _BY_WORDS else 0,
        relu=form["is_relu"],
        saturate=form["saturate"],
    )
    work = _work(0, job.source_bytes, job.bursts * rows * source_row)
    if not work.repeats:
        return Plan(form, Pipe.V, work)
    accesses = (
        Access(0, WRITE, job.target_offset, target_row, ((rows, target_row_step), (job.bursts, job.target_step))),
        Access(1, READ, 0, source_row, ((rows, source_row_step), (job.bursts, job.source_step))),
        Access(2, READ, 0, _LANES * job.factor_bytes, ((job.bursts, job.factor_step),)),
    )
    call = Call(_loop(_converter(dst.dtype, src.dtype, mode, bool(job.relu))), job)
    merged = tuple(access.merged() for access in accesses if access.size)
    return Plan(form, Pipe.V, work, merged, alignment, call, Call(_loop(_spread_garbage), job))


def _plan_broadcast(form: Form) -> Plan:
    rules.check_operands(form, (Space.L0C,), (Space.UB,))
    size, length = form.operands[0].dtype.sizeof(), form["block_len"]
    row, fractal = _LANES * size, FRACTAL_ROWS * _LANES * size
    bursts = Step(
        form["block_count"], (length + form["dst_gap"]) * fractal, length * row + form["src_gap"] * BLOCK_BYTES
    )
    data = Segment(row, (Step(FRACTAL_ROWS, row, 0), Step(length, fractal, row), bursts))
    work, call = _work(1, size, bursts.times * length * fractal), call_for([data])
    accesses = (data.written().merged(), data.read().merged())
    return Plan(form, Pipe.V, work, accesses, (fractal, BLOCK_BYTES), call, call)


_ARCHS = archs_with(Feature.ONE_CORE)

COPY_OUT = Instruction(
    "copy_l0c_to_ub",
    ("DataCopy",),
    "moves fractals of C from L0C to UB, with ReLU, conversion or scaling (by the immediate or by 16 factors in UB)",
    Pipe.V,
    ("dst", "src", "factors"),
    (
        Field("block_count", 4095),
        *(Field(name, UINT16_MAX) for name in ("block_len", "src_stride", "dst_stride")),
        Field("block_mode", 4, names={"BLOCK_MODE_MATRIX": _MATRIX, "BLOCK_MODE_VECTOR": _VECTOR}),
        Field.of("deq_scale", DeqScale),
        Field("sid_store_mode", _WHOLE_BLOCKS),
        Field("is_relu", 1),
        Field("saturate", 1),
    ),
    _plan_out,
    dict.fromkeys(_ARCHS, tuple(_MODES)),
    typed=(0, 1),
    accuracy="exact; scaled values are assumed to round to nearest, as Fixpipe's do",
)
BROADCAST = Instruction(
    "broadcast_ub_to_l0c",
    ("BroadCastVecToMM",),
    "repeats each 16 elements of UB as the 16 rows of a fractal in L0C",
    Pipe.V,
    ("dst", "src"),
    (Field("block_count", 255, 1), Field("block_len", 255, 1), Field("src_gap", 255), Field("dst_gap", 255)),
    _plan_broadcast,
    dict.fromkeys(_ARCHS, rules.same_type(float16, float32, int32)),
)

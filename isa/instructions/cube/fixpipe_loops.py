"""The compiled loop of Fixpipe. Each row of C is gathered from its fractals, converted, and stored in pieces."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ascemu.isa import native
from ascemu.isa.dtypes import DType, bfloat16, float32
from ascemu.isa.instructions.cube.mmad_loops import sign_extend
from ascemu.isa.instructions.cube.rules import ACCUMULATOR_ROW_BYTES, FRACTAL_ROWS
from ascemu.isa.instructions.move.atomics import combine
from ascemu.isa.native import f32, i32, i64, memmove, memset, u8, u16, u32
from ascemu.isa.native.halves import bfloat_to_float, bits_to_float, float_to_bfloat, float_to_half
from ascemu.isa.record import DONE, POINTER, SCALAR, SCRATCH


class Job(NamedTuple):
    """The loop's first parameters; `runs` Runs follow. Steps are in bytes."""

    matrices: int
    rows: int
    columns: int
    source_row_step: int
    source_strip_step: int
    source_matrix_step: int
    target_matrix_step: int
    target_bytes: int  # of one element
    relu: int
    saturate: int
    scale_step: int  # 1 where each column has a quantisation word of its own
    shifts: int  # whether bits 32 to 36 of a quantisation word count
    combiner: int
    runs: int


class Run(NamedTuple):
    """Consecutive pieces of a converted row, each of `length` bytes, and where they go."""

    offset: int
    length: int
    pieces: int
    piece_step: int
    row_step: int


_job_at = native.struct(native.words(*Job._fields))
_run_at = native.struct(native.words(*Run._fields))
_JOB_BYTES = 8 * len(Job._fields)
_ROW_BYTES = 1 << 14  # room for 4095 columns of 32 bits
_HALF_MAX, _BFLOAT_MAX_BITS = np.float32(65504), 0x7F7F

# `convert(target, row, job, scales)`; `scales` is the address of the quantisation words.
Converter = Callable[[int, int, int, int], None]


@native.inline
def _rectified(value: Any, relu: int) -> Any:
    return np.float32(0) if relu and value <= 0 else value


@native.inline
def clamped(value: Any, low: Any, high: Any) -> Any:
    return np.float32(0) if value != value else min(max(value, np.float32(low)), np.float32(high))


@native.inline
def as_half(value: Any, saturate: int) -> Any:
    return float_to_half(clamped(value, -_HALF_MAX, _HALF_MAX) if saturate else value)


@native.inline
def _as_bfloat(value: Any, saturate: int) -> Any:
    largest = bfloat_to_float(_BFLOAT_MAX_BITS)
    return float_to_bfloat(clamped(value, -largest, largest) if saturate else value)


@native.inline
def _scaled(value: Any, word: int, relu: int) -> Any:
    """A scale keeps 10 bits of its mantissa. ReLU comes first, so a negative scale can still give negatives."""
    return _rectified(value, relu) * bits_to_float(word & 0xFFFFE000)


@native.inline
def as_short(value: Any, word: int) -> Any:
    """Shift right by one more than bits 32 to 35, and saturate."""
    return min(max(value >> (((word >> 32) & 15) + 1), -32768), 32767)


@native.inline
def shifted(value: Any, word: int) -> Any:
    """Bit 36 asks for a shift to int16 first."""
    if (word >> 36) & 1:
        return np.float32(as_short(value, word))
    return np.float32(value)


@native.inline
def as_byte(value: Any, word: int) -> Any:
    """Round to 9 bits, add the signed offset in bits 37 to 45, and saturate as bit 46 says: signed or not."""
    total = int(np.rint(clamped(value, -256, 255))) + sign_extend((word >> 37) & 0x1FF, 9)
    return (min(max(total, -128), 127) if (word >> 46) & 1 else min(max(total, 0), 255)) & 0xFF


@native.function
def _keep_floats(target: int, row: int, job: int, scales: int) -> None:
    relu = _job_at(job, 0).relu
    for index in range(_job_at(job, 0).columns):
        f32(target)[index] = _rectified(f32(row)[index], relu)


@native.function
def _keep_integers(target: int, row: int, job: int, scales: int) -> None:
    floor = np.int32(0 if _job_at(job, 0).relu else -(1 << 31))
    for index in range(_job_at(job, 0).columns):
        i32(target)[index] = max(i32(row)[index], floor)


def _narrowing(narrow: Callable[[Any, int], Any]) -> Converter:
    @native.function
    def convert(target: int, row: int, job: int, scales: int) -> None:
        relu, saturate = _job_at(job, 0).relu, _job_at(job, 0).saturate
        for index in range(_job_at(job, 0).columns):
            u16(target)[index] = narrow(_rectified(f32(row)[index], relu), saturate)

    return convert


def _quantising(target_type: DType, from_float: bool) -> Converter:
    bits, to_bfloat = target_type.bits, target_type is bfloat16

    @native.function
    def convert(target: int, row: int, job: int, scales: int) -> None:
        given = _job_at(job, 0)
        for index in range(given.columns):
            word = i64(scales)[index * given.scale_step]
            total = f32(row)[index] if from_float else shifted(i32(row)[index], word if given.shifts else 0)
            value = _scaled(total, word, given.relu)
            if bits == 8:
                u8(target)[index] = as_byte(value, word)
            elif bits == 32:
                f32(target)[index] = value
            elif to_bfloat:
                u16(target)[index] = _as_bfloat(value, given.saturate)
            else:
                u16(target)[index] = as_half(value, given.saturate)

    return convert


@native.function
def _spread_garbage(target: int, row: int, job: int, scales: int) -> None:
    given = _job_at(job, 0)
    memset(target, 0, given.columns * given.target_bytes)
    for index in range(given.columns):
        if u32(row)[index] or (given.scale_step and i64(scales)[index]):
            memset(target + index * given.target_bytes, 0xFF, given.target_bytes)


@native.entry
def add_garbage(target: int, job: int) -> int:
    """The combiner of an atomic write's shadow."""
    for index in range(i64(job)[1]):
        u8(target)[index] |= u8(i64(job)[0])[index]
    return DONE


@native.function
def _gather(row: int, source: int, columns: int, strip_step: int) -> None:
    strips = columns // FRACTAL_ROWS
    for strip in range(strips):
        memmove(row + strip * ACCUMULATOR_ROW_BYTES, source + strip * strip_step, ACCUMULATOR_ROW_BYTES)
    memmove(row + strips * ACCUMULATOR_ROW_BYTES, source + strips * strip_step, 4 * (columns % FRACTAL_ROWS))


@native.function
def _store(params: int, frame: int, matrix: int, row: int, converted: int) -> None:
    job = _job_at(params, 0)
    for index in range(job.runs):
        run = _run_at(params + _JOB_BYTES, index)
        for piece in range(run.pieces):
            target = matrix + run.offset + piece * run.piece_step + row * run.row_step
            if job.combiner:
                combine(job.combiner, frame, target, converted, run.length)
            else:
                memmove(target, converted, run.length)
            converted += run.length


def _loop(convert: Converter) -> native.Entry:
    def fixpipe(params: int, frame: int) -> int:
        job, words = _job_at(params, 0), i64(frame)
        gathered, converted = words[SCRATCH], words[SCRATCH] + _ROW_BYTES
        scales = words[POINTER + 2] if job.scale_step else frame + 8 * SCALAR
        for matrix in range(job.matrices):
            source = words[POINTER + 1] + matrix * job.source_matrix_step
            for row in range(job.rows):
                _gather(gathered, source + row * job.source_row_step, job.columns, job.source_strip_step)
                convert(converted, gathered, params, scales)
                _store(params, frame, words[POINTER] + matrix * job.target_matrix_step, row, converted)
        return DONE

    return native.entry(fixpipe)


SHADOW_LOOP = _loop(_spread_garbage)


@cache
def value_loop(target: DType, source: DType, scaled: bool) -> native.Entry:
    if scaled:
        return _loop(_quantising(target, source is float32))
    if target is source:
        return _loop(_keep_floats if source is float32 else _keep_integers)
    return _loop(_narrowing(_as_bfloat if target is bfloat16 else as_half))

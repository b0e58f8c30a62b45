"""The compiled loops of Mmad: the product, and which of its elements garbage reaches."""

from functools import cache
from typing import Any

import numpy as np

from ascemu.isa import native
from ascemu.isa.dtypes import DType, bfloat16, float16, float32, int4, int8
from ascemu.isa.instructions.cube.rules import ACCUMULATOR_ROW_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, block_elements
from ascemu.isa.instructions.cube.simd import TILE_ROWS, TILE_STRIPS, multiplier, transposer
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.native import f32, i8, i64, memmove, memset, u8, u16, u32
from ascemu.isa.native.halves import bfloat_to_float, half_to_float
from ascemu.isa.record import DATA, DONE, POINTER, SCRATCH, SCRATCH_BYTES

FROM_ZERO, FROM_L0C, FROM_BIAS = 0, 1, 2  # what C starts from
HF32_OFF, HF32_TIES_TO_EVEN, HF32_TIES_TO_ZERO = 0, 1, 2
OPERAND_SCRATCH_BYTES = SCRATCH_BYTES // 2  # for each of A and B, as float32

_C, _A, _B, _BIAS = range(4)
# `rows` is 1 or whole fractals; `a_step` is the bytes between A's rows of fractals; `depth` is the k that counts.
_PARAMS = ("rows", "strips", "depth", "bits", "a_step", "start", "hf32", "saturate")
_params_at = native.struct(native.words(*_PARAMS))

_HF32_DROPPED_BITS = 12  # assumed: 11 bits of the mantissa stay
_EXACT_DEPTH = 1024  # float32 sums this many int8 products exactly
_FLOAT_MAX = np.finfo(np.float32).max


@native.inline
def _read_half(source: int, index: int) -> Any:
    return half_to_float(u16(source)[index])


@native.inline
def _read_bfloat(source: int, index: int) -> Any:
    return bfloat_to_float(u16(source)[index])


@native.inline
def _read_float(source: int, index: int) -> Any:
    return f32(source)[index]


@native.inline
def _read_int8(source: int, index: int) -> Any:
    return np.float32(i8(source)[index])


@native.inline
def _read_int4(source: int, index: int) -> Any:
    return np.float32(np.int32((np.int64(u8(source)[index >> 1]) >> (index & 1) * 4 & 15 ^ 8) - 8))


_READERS = {float16: _read_half, bfloat16: _read_bfloat, float32: _read_float, int8: _read_int8, int4: _read_int4}


@native.function
def _round_to_hf32(values: int, count: int, mode: int) -> None:
    dropped = (1 << _HF32_DROPPED_BITS) - 1
    for index in range(count):
        word = np.int64(u32(values)[index])
        if word & 0x7F800000 != 0x7F800000:
            odd = word >> _HF32_DROPPED_BITS & 1 if mode == HF32_TIES_TO_EVEN else 0
            u32(values)[index] = (word + (dropped >> 1) + odd) & ~dropped


@native.function
def _saturate(values: int, count: int) -> None:
    for index in range(count):
        value = f32(values)[index]
        f32(values)[index] = 0 if value != value else min(max(value, -_FLOAT_MAX), _FLOAT_MAX)


@native.inline
def _strip_bytes(rows: int) -> int:
    return max(rows, FRACTAL_ROWS) * ACCUMULATOR_ROW_BYTES


@native.function
def _start_c(params: int, frame: int) -> None:
    shape, words = _params_at(params, 0), i64(frame)
    for strip in range(shape.strips):
        c = words[POINTER + _C] + strip * _strip_bytes(shape.rows)
        if shape.start == FROM_ZERO:
            memset(c, 0, shape.rows * ACCUMULATOR_ROW_BYTES)
        elif shape.start == FROM_BIAS:
            bias = words[POINTER + _BIAS] + strip * ACCUMULATOR_ROW_BYTES
            for row in range(shape.rows):
                memmove(c + row * ACCUMULATOR_ROW_BYTES, bias, ACCUMULATOR_ROW_BYTES)


@cache
def product_loop(dtype: DType, one_row: bool) -> native.Entry:
    """Widen both operands to float32, turn B's fractals to rows of 16 columns, and multiply tile by tile."""
    read, width, integer, rounds = _READERS[dtype], block_elements(dtype), dtype.is_int(), dtype is float32
    height, tile_rows = (1, 1) if one_row else (FRACTAL_ROWS, TILE_ROWS)
    # A product of halves is exact in float32, so there a host without fused multiply-add gets the same bits.
    fused = "fma" if dtype in (bfloat16, float32) else "fmuladd"
    multiply_wide = multiplier(tile_rows, TILE_STRIPS, width, height, integer, fused)
    multiply_last = multiplier(tile_rows, 1, width, height, integer, fused)
    transpose = transposer(FRACTAL_ROWS, width, 32)
    fractal = FRACTAL_ROWS * width

    @native.function
    def widen(target: int, source: int, count: int, hf32: int) -> None:
        for index in range(count):
            f32(target)[index] = read(source, index)
        if rounds and hf32:
            _round_to_hf32(target, count, hf32)

    def product(params: int, frame: int) -> int:
        shape, words = _params_at(params, 0), i64(frame)
        rows, strips, depth, hf32 = shape.rows, shape.strips, shape.depth, shape.hf32
        blocks = (depth + width - 1) // width
        left, right = words[SCRATCH], words[SCRATCH] + OPERAND_SCRATCH_BYTES
        a_step, b_step, c_step = 4 * blocks * height * width, 4 * blocks * fractal, _strip_bytes(rows)
        for band in range(rows // height):
            widen(left + band * a_step, words[POINTER + _A] + band * shape.a_step, a_step // 4, hf32)
        _start_c(params, frame)
        for group in range((strips + TILE_STRIPS - 1) // TILE_STRIPS):
            first = group * TILE_STRIPS
            count = min(TILE_STRIPS, strips - first)
            for block in range(blocks):
                for strip in range(count):
                    source = words[POINTER + _B] + (block * strips + first + strip) * FRACTAL_BYTES
                    widen(right + strip * b_step + 4 * block * fractal, source, fractal, hf32)
            for index in range(count * blocks):
                transpose(right + 4 * index * fractal, right + 4 * index * fractal)
            for part in range((depth + _EXACT_DEPTH - 1) // _EXACT_DEPTH):
                k = part * _EXACT_DEPTH
                b, run = right + 4 * k * FRACTAL_ROWS, min(_EXACT_DEPTH, depth - k)
                for tile in range(rows // tile_rows):
                    row = tile * tile_rows
                    a = left + row // height * a_step + 4 * (row % height * width + k * height)
                    c = words[POINTER + _C] + first * c_step + row * ACCUMULATOR_ROW_BYTES
                    if count == TILE_STRIPS:
                        multiply_wide(c, c_step, a, b, b_step, run)
                    else:
                        multiply_last(c, c_step, a, b, b_step, run)
        if not integer and shape.saturate:
            for strip in range(strips):
                _saturate(words[POINTER + _C] + strip * c_step, rows * FRACTAL_ROWS)
        return DONE

    return native.entry(product)


@native.function
def _marked_lanes(block: int, bits: int) -> int:
    """A bit for each element of a 32-byte block that is not all zeros."""
    marks, per_word = 0, 64 // bits
    for index in range(BLOCK_BYTES // 8):
        word = i64(block)[index]
        if word:
            for lane in range(per_word):
                if word >> lane * bits & (1 << bits) - 1:
                    marks |= 1 << index * per_word + lane
    return marks


@native.function
def _survey(line: int, frame: int, operand: int, offset: int, step: int, depth: int, bits: int) -> None:
    """Describe a row of A or a column of B: whether it holds garbage, then two words for each of its blocks.

    The first marks garbage lanes. The second marks the lanes that pass the other side's garbage on: all but those
    that hold an integer zero, since a float zero times garbage may be NaN.
    """
    words, marks = i64(frame), i64(line)
    width = BLOCK_BYTES * 8 // bits
    marks[0] = 0
    for block in range((depth + width - 1) // width):
        lanes = depth - block * width
        counted = -1 if lanes >= 64 else (1 << lanes) - 1
        garbage = _marked_lanes(words[POINTER + operand] + offset + block * step, bits) & counted
        passing = _marked_lanes(words[DATA + operand] + offset + block * step, bits) if bits <= 8 else -1
        marks[0] |= garbage
        marks[1 + 2 * block], marks[2 + 2 * block] = garbage, garbage | passing


@native.inline
def _meets_garbage(row: int, column: int, blocks: int) -> bool:
    left, right = i64(row), i64(column)
    if left[0] | right[0]:
        for block in range(blocks):
            if left[1 + 2 * block] & right[2 + 2 * block] | left[2 + 2 * block] & right[1 + 2 * block]:
                return True
    return False


@native.entry
def product_shadow(params: int, frame: int) -> int:
    shape, words = _params_at(params, 0), i64(frame)
    bits = shape.bits
    blocks = (shape.depth * bits + BLOCK_BYTES * 8 - 1) // (BLOCK_BYTES * 8)
    line = 8 * (1 + 2 * blocks)
    rows, columns = words[SCRATCH], words[SCRATCH] + OPERAND_SCRATCH_BYTES
    step = BLOCK_BYTES if shape.rows == 1 else FRACTAL_BYTES
    for row in range(shape.rows):
        offset = row // FRACTAL_ROWS * shape.a_step + row % FRACTAL_ROWS * BLOCK_BYTES
        _survey(rows + row * line, frame, _A, offset, step, shape.depth, bits)
    for column in range(shape.strips * FRACTAL_ROWS):
        _survey(
            columns + column * line, frame, _B, column * BLOCK_BYTES, shape.strips * FRACTAL_BYTES, shape.depth, bits
        )
    _start_c(params, frame)
    for strip in range(shape.strips):
        c = u32(words[POINTER + _C] + strip * _strip_bytes(shape.rows))
        for row in range(shape.rows):
            for lane in range(FRACTAL_ROWS):
                column = columns + (strip * FRACTAL_ROWS + lane) * line
                if c[row * FRACTAL_ROWS + lane] or _meets_garbage(rows + row * line, column, blocks):
                    c[row * FRACTAL_ROWS + lane] = 0xFFFFFFFF
    return DONE

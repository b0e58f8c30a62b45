"""The compiled loops of Mmad: the product, and which of its elements garbage reaches."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ascemu.isa import native
from ascemu.isa.dtypes import DType, bfloat16, float16, float32, int4, int8, uint8
from ascemu.isa.instructions.cube.rules import ACCUMULATOR_ROW_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, block_elements
from ascemu.isa.instructions.cube.simd import TILE_ROWS, TILE_STRIPS, multiplier, transposer
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.native import f32, i8, i64, memmove, memset, u8, u16, u32
from ascemu.isa.native.halves import bfloat_to_float, float_to_half, half_to_float
from ascemu.isa.record import DATA, DONE, POINTER, SCRATCH, SCRATCH_BYTES

FROM_ZERO, FROM_L0C, FROM_BIAS = 0, 1, 2  # what C starts from
HF32_OFF, HF32_TIES_TO_EVEN, HF32_TIES_TO_ZERO = 0, 1, 2
OPERAND_SCRATCH_BYTES = 3 * SCRATCH_BYTES // 8  # for each of A and B, as float32
SUM_SCRATCH_BYTES = SCRATCH_BYTES - 2 * OPERAND_SCRATCH_BYTES  # for a C of halves, as float32

_C, _A, _B, _BIAS = range(4)


class Shape(NamedTuple):
    """The loops' parameters. Steps are in bytes."""

    rows: int  # 1, or whole fractals
    strips: int  # of 16 columns
    depth: int  # the k that counts
    bits: int  # of an input element
    a_band_step: int  # between A's rows of fractals
    a_block_step: int  # between its fractals along k
    start: int
    hf32: int
    saturate: int


_params_at = native.struct(native.words(*Shape._fields))
_Loop = Callable[[int, int], None]

_HF32_DROPPED_BITS = 12  # assumed: 11 bits of the mantissa stay
_EXACT_DEPTH, _EXACT_UNSIGNED_DEPTH = 1024, 256  # float32 sums this many products of bytes exactly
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
def _read_uint8(source: int, index: int) -> Any:
    return np.float32(u8(source)[index])


@native.inline
def sign_extend(field: Any, bits: int) -> Any:
    sign = 1 << (bits - 1)
    return (field ^ sign) - sign


@native.inline
def _read_int4(source: int, index: int) -> Any:
    nibble = (np.int64(u8(source)[index >> 1]) >> (4 * (index & 1))) & 15
    return np.float32(np.int32(sign_extend(nibble, 4)))


_READERS = {
    float16: _read_half,
    bfloat16: _read_bfloat,
    float32: _read_float,
    int8: _read_int8,
    uint8: _read_uint8,
    int4: _read_int4,
}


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
def _widener(dtype: DType) -> Callable[[int, int, int, int], None]:
    read, rounds = _READERS[dtype], dtype is float32

    @native.function
    def widen(target: int, source: int, count: int, hf32: int) -> None:
        for index in range(count):
            f32(target)[index] = read(source, index)
        if rounds and hf32:
            _round_to_hf32(target, count, hf32)

    return widen


def _product(dtype: DType, b_dtype: DType, one_row: bool) -> _Loop:
    """Widen both operands to float32, turn B's fractals to rows of 16 columns, and multiply tile by tile."""
    width, integer = block_elements(dtype), dtype.is_int()
    widen_a, widen_b = _widener(dtype), _widener(b_dtype)
    exact_depth = _EXACT_UNSIGNED_DEPTH if dtype is uint8 else _EXACT_DEPTH
    height, tile_rows = (1, 1) if one_row else (FRACTAL_ROWS, TILE_ROWS)
    # A product of halves is exact in float32, so there a host without fused multiply-add gets the same bits.
    fused = "fma" if dtype in (bfloat16, float32) else "fmuladd"
    multiply_wide = multiplier(tile_rows, TILE_STRIPS, width, height, integer, fused)
    multiply_last = multiplier(tile_rows, 1, width, height, integer, fused)
    transpose = transposer(FRACTAL_ROWS, width, 32)
    fractal = FRACTAL_ROWS * width

    @native.function
    def product(params: int, frame: int) -> None:
        shape, words = _params_at(params, 0), i64(frame)
        rows, strips, depth, hf32 = shape.rows, shape.strips, shape.depth, shape.hf32
        blocks = (depth + width - 1) // width
        left, right = words[SCRATCH], words[SCRATCH] + OPERAND_SCRATCH_BYTES
        a_step, b_step, c_step = 4 * blocks * height * width, 4 * blocks * fractal, _strip_bytes(rows)
        for band in range(rows // height):
            for block in range(blocks):
                source = words[POINTER + _A] + band * shape.a_band_step + block * shape.a_block_step
                widen_a(left + band * a_step + 4 * block * height * width, source, height * width, hf32)
        _start_c(params, frame)
        for group in range((strips + TILE_STRIPS - 1) // TILE_STRIPS):
            first = group * TILE_STRIPS
            count = min(TILE_STRIPS, strips - first)
            for block in range(blocks):
                for strip in range(count):
                    source = words[POINTER + _B] + (block * strips + first + strip) * FRACTAL_BYTES
                    widen_b(right + strip * b_step + 4 * block * fractal, source, fractal, hf32)
            for index in range(count * blocks):
                transpose(right + 4 * index * fractal, right + 4 * index * fractal)
            for part in range((depth + exact_depth - 1) // exact_depth):
                k = part * exact_depth
                b, run = right + 4 * k * FRACTAL_ROWS, min(exact_depth, depth - k)
                for tile in range(rows // tile_rows):
                    row = tile * tile_rows
                    a = left + row // height * a_step + 4 * (row % height * width + k * height)
                    c = words[POINTER + _C] + first * c_step + row * ACCUMULATOR_ROW_BYTES
                    for cell in range(count * tile_rows):  # of the next tile
                        below = (tile_rows + cell % tile_rows) * ACCUMULATOR_ROW_BYTES
                        native.prefetch(c + cell // tile_rows * c_step + below)
                    if count == TILE_STRIPS:
                        multiply_wide(c, c_step, a, b, b_step, run)
                    else:
                        multiply_last(c, c_step, a, b, b_step, run)
        if not integer and shape.saturate:
            for strip in range(strips):
                _saturate(words[POINTER + _C] + strip * c_step, rows * FRACTAL_ROWS)

    return product


@native.function
def _marked_lanes(block: int, bits: int) -> int:
    """A bit for each element of a 32-byte block that is not all zeros."""
    marks, per_word = 0, 64 // bits
    for index in range(BLOCK_BYTES // 8):
        word = i64(block)[index]
        if word:
            for lane in range(per_word):
                if (word >> (lane * bits)) & ((1 << bits) - 1):
                    marks |= 1 << (index * per_word + lane)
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
            garbage, passing = 1 + 2 * block, 2 + 2 * block
            if (left[garbage] & right[passing]) | (left[passing] & right[garbage]):
                return True
    return False


@native.function
def _spread_garbage(params: int, frame: int) -> None:
    shape, words = _params_at(params, 0), i64(frame)
    bits = shape.bits
    blocks = (shape.depth * bits + BLOCK_BYTES * 8 - 1) // (BLOCK_BYTES * 8)
    line = 8 * (1 + 2 * blocks)
    rows, columns = words[SCRATCH], words[SCRATCH] + OPERAND_SCRATCH_BYTES
    for row in range(shape.rows):
        offset = row // FRACTAL_ROWS * shape.a_band_step + row % FRACTAL_ROWS * BLOCK_BYTES
        _survey(rows + row * line, frame, _A, offset, shape.a_block_step, shape.depth, bits)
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


def _entry(loop: _Loop, half_sums: bool, is_shadow: bool) -> native.Entry:
    """A C of halves is widened into the scratch, summed there, and narrowed again."""

    def direct(params: int, frame: int) -> int:
        loop(params, frame)
        return DONE

    def through_floats(params: int, frame: int) -> int:
        shape, words = _params_at(params, 0), i64(frame)
        halves, floats = words[POINTER + _C], words[SCRATCH] + 2 * OPERAND_SCRATCH_BYTES
        lanes, strip_lanes = shape.rows * FRACTAL_ROWS, _strip_bytes(shape.rows) // 4
        for strip in range(shape.strips):
            for index in range(strip * strip_lanes, strip * strip_lanes + lanes):
                f32(floats)[index] = half_to_float(u16(halves)[index])
        words[POINTER + _C] = floats
        loop(params, frame)
        words[POINTER + _C] = halves
        for strip in range(shape.strips):
            for index in range(strip * strip_lanes, strip * strip_lanes + lanes):
                if is_shadow:
                    u16(halves)[index] = 0xFFFF if u32(floats)[index] else 0
                else:
                    u16(halves)[index] = float_to_half(f32(floats)[index])
        return DONE

    return native.entry(through_floats if half_sums else direct)


@cache
def product_loop(c: DType, a: DType, b: DType, one_row: bool) -> native.Entry:
    return _entry(_product(a, b, one_row), c is float16, is_shadow=False)


@cache
def shadow_loop(half_sums: bool) -> native.Entry:
    return _entry(_spread_garbage, half_sums, is_shadow=True)

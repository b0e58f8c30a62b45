"""The two kernels that need explicit vector registers: a transposition, and a tile of a matrix product.

Their shapes follow the host's registers. Their results do not: every sum runs over k in order, one lane each.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ascemu.isa.instructions.cube.rules import ACCUMULATOR_ROW_BYTES
from ascemu.isa.native import objects

_WIDE = objects.has_feature("avx512bw")
_SHUFFLE_BITS = 512 if _WIDE else 128
# Rows and 16-column strips of C that fit in registers.
TILE_ROWS, TILE_STRIPS = (8, 2) if _WIDE else (4, 1)

_LANES = 16
_WORD, _INT = ir.IntType(64), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), _LANES), ir.VectorType(_INT, _LANES)


def _at(builder: Any, address: Any, offset: int, kind: Any) -> Any:
    base = builder.inttoptr(address, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(base, [_WORD(offset)]), kind.as_pointer())


def _load(builder: Any, address: Any, offset: int, kind: Any) -> Any:
    return builder.load(_at(builder, address, offset, kind), align=1)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


@cache
def transposer(rows: int, columns: int, bits: int) -> Callable[[int, int], None]:
    """`transpose(target, source)` for a dense matrix whose sides are powers of two. It may work in place."""
    lanes, step = _SHUFFLE_BITS // bits, _SHUFFLE_BITS // 8
    half = rows * columns // lanes // 2

    @intrinsic
    def transpose(typing_context: Any, target: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            kind = ir.VectorType(ir.IntType(bits), lanes)
            parts = [_load(builder, args[1], index * step, kind) for index in range(2 * half)]
            zips = [[start + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for start in (0, lanes // 2)]
            # Interleaving the two halves rotates each element's index by one bit.
            for _ in range(rows.bit_length() - 1):
                parts = [_shuffle(builder, parts[i], parts[i + half], order) for i in range(half) for order in zips]
            for index, part in enumerate(parts):
                builder.store(part, _at(builder, args[0], index * step, kind), align=1)

        return types.void(types.int64, types.int64), generate

    return transpose


@cache
def multiplier(rows: int, strips: int, width: int, fractal_rows: int, integer: bool, fused: str) -> Callable[..., None]:
    """`multiply(c, c_step, a, b, b_step, depth)` adds a float32 product to `rows` × `strips` rows of L0C fractals.

    `a` is a row of fractals of `fractal_rows` × `width`, and each strip of `b` is `depth` rows of 16; the steps are
    the bytes between strips. With `integer`, C is int32 and saturates. `fused` names LLVM's multiply-add.
    """
    cells = [(row, strip) for row in range(rows) for strip in range(strips)]

    @intrinsic
    def multiply(typing_context: Any, c: Any, c_step: Any, a: Any, b: Any, b_step: Any, depth: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            c, c_step, a, b, b_step, depth = args
            c_strips = [builder.add(c, builder.mul(c_step, _WORD(strip))) for strip in range(strips)]
            places = {
                (row, strip): _at(builder, c_strips[strip], row * ACCUMULATOR_ROW_BYTES, _INTS if integer else _FLOATS)
                for row, strip in cells
            }
            sums = {
                cell: cgutils.alloca_once_value(builder, _FLOATS(None) if integer else builder.load(place, align=1))
                for cell, place in places.items()
            }
            with cgutils.for_range(builder, depth) as loop:
                k = loop.index
                skipped = builder.mul(builder.and_(k, _WORD(-width)), _WORD(fractal_rows - 1))
                a_column = builder.add(a, builder.mul(builder.add(k, skipped), _WORD(4)))
                b_row = builder.add(b, builder.mul(k, _WORD(4 * _LANES)))
                rights = [
                    _load(builder, builder.add(b_row, builder.mul(b_step, _WORD(strip))), 0, _FLOATS)
                    for strip in range(strips)
                ]
                for row in range(rows):
                    left = _load(builder, a_column, 4 * row * width, ir.FloatType())
                    single = builder.insert_element(_FLOATS(ir.Undefined), left, _INT(0))
                    spread = _shuffle(builder, single, single, [0] * _LANES)
                    for strip, right in enumerate(rights):
                        total = sums[row, strip]
                        builder.store(_llvm(builder, f"{fused}.v16f32", spread, right, builder.load(total)), total)
            for cell, place in places.items():
                result = builder.load(sums[cell])
                if integer:
                    whole = builder.fptosi(result, _INTS)
                    result = _llvm(builder, "sadd.sat.v16i32", builder.load(place, align=1), whole)
                builder.store(result, place, align=1)

        return types.void(*[types.int64] * 6), generate

    return multiply

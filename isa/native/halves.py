"""Conversions between float32 and the two 16-bit floats, which numba lacks. All round to nearest even.

The CPU's own instructions convert halves where it has them. The fallback gives the same bits, NaNs included.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ascemu.isa.native import objects
from ascemu.isa.native.entry import inline


def _conversion(source: Any, target: Any, build: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    @intrinsic
    def convert(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return build(builder, context.cast(builder, args[0], signature.args[0], source))

        return target(value), generate

    return convert


float_bits = _conversion(types.float32, types.uint32, lambda builder, value: builder.bitcast(value, ir.IntType(32)))
bits_to_float = _conversion(types.uint32, types.float32, lambda builder, bits: builder.bitcast(bits, ir.FloatType()))


def _extend(builder: Any, bits: Any) -> Any:
    return builder.fpext(builder.bitcast(bits, ir.HalfType()), ir.FloatType())


def _truncate(builder: Any, value: Any) -> Any:
    return builder.bitcast(builder.fptrunc(value, ir.HalfType()), ir.IntType(16))


@inline
def _half_to_float_by_bits(bits: Any) -> Any:
    word = np.int64(bits)
    magnitude = word & 0x7FFF
    if magnitude >= 0x7C00:
        wide = magnitude << 13 | (0x7FC00000 if magnitude > 0x7C00 else 0x7F800000)
    elif magnitude >= 0x0400:
        wide = (magnitude << 13) + 0x38000000
    else:
        wide = np.int64(float_bits(np.float32(np.int32(magnitude)) * np.float32(2.0**-24)))
    return bits_to_float(wide | (word & 0x8000) << 16)


@inline
def _float_to_half_by_bits(value: Any) -> Any:
    word = np.int64(float_bits(value))
    magnitude = word & 0x7FFFFFFF
    if magnitude > 0x7F800000:
        narrow = 0x7E00 | magnitude >> 13 & 0x3FF
    elif magnitude >= 0x47800000:
        narrow = np.int64(0x7C00)
    elif magnitude >= 0x38800000:
        narrow = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13
    else:  # the last place of 0.5 is that of a subnormal half, so the addition does the rounding
        narrow = np.int64(float_bits(bits_to_float(magnitude) + np.float32(0.5))) - 0x3F000000
    return np.uint16(narrow | word >> 16 & 0x8000)


# half_to_float(bits) -> float32, and float_to_half(float32) -> uint16
if objects.has_feature("f16c") or objects.host_target()[0].startswith(("aarch64", "arm64")):
    half_to_float = _conversion(types.uint16, types.float32, _extend)
    float_to_half = _conversion(types.float32, types.uint16, _truncate)
else:
    half_to_float, float_to_half = _half_to_float_by_bits, _float_to_half_by_bits


@inline
def bfloat_to_float(bits: Any) -> Any:
    return bits_to_float(np.int64(bits) << 16)


@inline
def float_to_bfloat(value: Any) -> Any:
    word = np.int64(float_bits(value))
    is_nan = word & 0x7FFFFFFF > 0x7F800000
    return np.uint16(word >> 16 | 0x40 if is_nan else (word + 0x7FFF + (word >> 16 & 1)) >> 16)

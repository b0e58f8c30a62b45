"""z = x * y for complex numbers, stored as interleaved real and imaginary parts."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import (
    BUFFERING,
    MAX_REPEATS,
    ceil_div,
    float32_tolerance,
    largest,
    padded,
    require_same_shape,
    scratch,
    staggered,
)
from ascemu.kernels.elementwise import OPTIONS, FlatTiling, for_each_tile, in_float32, split_flat
from ascemu.kernels.strips import LANES

DTYPES = ("complex64", "complex32")
_EVEN_LANES, _ODD_LANES = 1, 2  # GatherMask's built-in patterns
_ODD_BITS = 0xAAAA_AAAA_AAAA_AAAA


@asc.jit
class Product:
    """Splits the parts with GatherMask, multiplies, and weaves the result together with Gather."""

    def __init__(self, pipe: asc.TPipe, tile: int) -> None:
        half = padded(tile, asc.float32)
        self.parts = [staggered(pipe, half) for _ in range(4)]
        self.real = scratch(pipe, asc.float32, 2 * half)
        self.imag = self.real[half:]
        # Lane i of the result is number i // 2 of half i % 2, at byte 2 * i + i % 2 * (4 * half - 2).
        repeats = ceil_div(2 * half, LANES)
        offsets = scratch(pipe, asc.int32, repeats * LANES)
        asc.create_vec_index(offsets, 0, repeats * LANES)
        asc.muls(offsets, offsets, 2, repeats * LANES)
        for first in range(0, repeats, MAX_REPEATS):
            part, count = offsets[first * LANES], min(MAX_REPEATS, repeats - first)
            asc.adds(part, part, 4 * half - 2, [_ODD_BITS, 0], count, asc.UnaryRepeatParams())
        self.offsets = offsets.reinterpret_cast(asc.uint32)

    def __call__(self, z: asc.LocalTensor, x: asc.LocalTensor, y: asc.LocalTensor, count: int) -> None:
        x_real, x_imag, y_real, y_imag = self.parts
        once = asc.GatherMaskParams(1, 1, 8, 0)
        for source, real, imag in ((x, x_real, x_imag), (y, y_real, y_imag)):
            asc.gather_mask(real, source, _EVEN_LANES, True, count, once)
            asc.gather_mask(imag, source, _ODD_LANES, True, count, once)
        numbers = count // 2
        asc.mul(self.real, x_real, y_real, numbers)
        asc.mul(self.imag, x_real, y_imag, numbers)
        asc.mul(y_imag, x_imag, y_imag, numbers)
        asc.mul(y_real, x_imag, y_real, numbers)
        asc.sub(self.real, self.real, y_imag, numbers)
        asc.add(self.imag, self.imag, y_real, numbers)
        asc.gather(z, self.real, self.offsets, 0, count)


@asc.jit
def complex_mul_kernel(
    x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, workspace: asc.GlobalAddress, tiling: FlatTiling
) -> None:
    pipe = asc.TPipe()
    compute: Callable[..., None] = Product(pipe, tiling.tile)
    if x.dtype is not asc.float32:
        compute = in_float32(pipe, 2, 2 * tiling.tile, compute)
    for_each_tile(pipe, z, [x, y], tiling, compute, parts=2)


def infer(x: ops.TensorSpec, y: ops.TensorSpec) -> ops.TensorSpec:
    require_same_shape(x=x, y=y)
    paired = x.dtype.kind == "c" or x.shape[-1:] == (2,)
    ops.require(paired, f"x is {x}, but complex32 is float16 with a last axis of 2")
    return x


def complex_tiling(
    chip: ops.Chip, x: ops.TensorSpec, tile: int | None = None, buffers: int = 2, cores: int | None = None
) -> FlatTiling:
    # One element for each complex number, of its size.
    numbers, widening = (x, 0) if x.dtype.kind == "c" else (ops.TensorSpec(x.shape[:-1], "int32"), 16)
    return split_flat(chip, numbers, tile, buffers, cores, queued=3 * numbers.itemsize, temporary=32 + widening)


def reference(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind == "c":
        return x.astype(np.complex128) * y
    x, y = (np.ascontiguousarray(parts, np.float64).view(np.complex128) for parts in (x, y))
    return (x * y).view(np.float64)


complex_mul = ops.register(
    ops.Operator(
        ops.Prototype("complex_mul", [ops.Tensor("x", DTYPES), ops.Tensor("y", DTYPES)], [ops.Tensor("z", DTYPES)]),
        summary="z = x * y for complex numbers, element by element",
        infer=infer,
        tiling=complex_tiling,
        kernel=complex_mul_kernel,
        reference=reference,
        tolerance=lambda x, y: float32_tolerance(x.dtype, largest(x) * largest(y)),
        options=OPTIONS,
        strategies=BUFFERING,
        example=ops.Example(shape=(1 << 16,)),
        statuses="acl",
    )
)

"""out = dst + src * scalar, by one vector instruction, in its count form or its mask/repeat/stride form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BLOCK, BUFFERING, MAX_REPEATS, REPEAT, convert, require_same_shape
from ascemu.kernels.elementwise import OPTIONS, FlatTiling, for_each_tile, split_flat

DST_DTYPES = ("float32", "float16", "float32")
SRC_DTYPES = ("float32", "float16", "float16")


@dataclass(frozen=True, kw_only=True)
class AxpyTiling(FlatTiling):
    scalar: float
    masked: bool


@asc.jit
def axpy_by_repeats(dst: asc.LocalTensor, src: asc.LocalTensor, scalar: float, count: int) -> None:
    """What the count form does, spelled out. The wider type sets the lanes, so a half source steps by 4 blocks."""
    lanes = REPEAT // dst.dtype.sizeof()
    strides = asc.UnaryRepeatParams(1, 1, REPEAT // BLOCK, lanes * src.dtype.sizeof() // BLOCK)
    repeats, tail = divmod(count, lanes)
    for done in range(0, repeats, MAX_REPEATS):
        asc.axpy(dst[done * lanes :], src[done * lanes :], scalar, lanes, min(MAX_REPEATS, repeats - done), strides)
    if tail:
        asc.axpy(dst[count - tail :], src[count - tail :], scalar, tail, 1, strides)


@asc.jit
def axpy_kernel(
    dst: asc.GlobalAddress,
    src: asc.GlobalAddress,
    out: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    tiling: AxpyTiling,
) -> None:
    accumulate = axpy_by_repeats if tiling.masked else asc.axpy

    def compute(out: asc.LocalTensor, dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
        convert(out, dst, count)
        accumulate(out, src, tiling.scalar, count)

    for_each_tile(asc.TPipe(), out, [dst, src], tiling, compute)


def infer(dst: ops.TensorSpec, src: ops.TensorSpec) -> ops.TensorSpec:
    require_same_shape(dst=dst, src=src)
    return dst


def axpy_tiling(
    chip: ops.Chip,
    dst: ops.TensorSpec,
    src: ops.TensorSpec,
    scalar: float,
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    form: str = "count",
) -> AxpyTiling:
    flat = split_flat(chip, dst, tile, buffers, cores, queued=2 * dst.itemsize + src.itemsize)
    return AxpyTiling(**vars(flat), scalar=scalar, masked=form == "mask")


def reference(dst: np.ndarray, src: np.ndarray, scalar: float) -> np.ndarray:
    """The instruction takes its scalar in the source's type, and rounds the product to the destination's."""
    return dst + src.astype(dst.dtype) * dst.dtype.type(src.dtype.type(scalar))


axpy = ops.register(
    ops.Operator(
        ops.Prototype(
            "axpy",
            [ops.Tensor("dst", DST_DTYPES), ops.Tensor("src", SRC_DTYPES)],
            [ops.Tensor("out", DST_DTYPES)],
            [ops.Attribute("scalar", "float", help="the factor, rounded to the type of src")],
        ),
        summary="out = dst + src * scalar",
        infer=infer,
        tiling=axpy_tiling,
        kernel=axpy_kernel,
        reference=reference,
        options=[*OPTIONS, ops.Option("form", ("count", "mask"), "the form of the instruction", "string")],
        strategies=BUFFERING,
        aliases={"alpha": "scalar"},
        example=ops.Example(shape=(1 << 18,), attributes={"scalar": 2.5}),
    )
)

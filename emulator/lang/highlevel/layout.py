"""Calls that only arrange or make elements: Broadcast, Pad, UnPad and Arange."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ascemu.isa.dtypes import bfloat16, float16, float32, int8, int16, int32, uint8, uint16, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang import vector
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.calls import FLOATS, Workspace, align, dtype_of, library, per_block, size_of
from ascemu.lang.highlevel.expression import Value, floor
from ascemu.lang.highlevel.params import PadParams, UnPadParams
from ascemu.lang.highlevel.program import column, matrix, row, run
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.highlevel.tilings import PadTiling, layout_of
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.routines import handshake

__all__ = ["arange", "arith_progression", "broadcast", "pad", "unpad"]

_WORDS = (*FLOATS, bfloat16, int16, uint16, int32, uint32)
_GATHER_AREAS = 6  # the indices, the offsets, the elements, and three for the formula
_GATHER_UNIT = 32


def _count_up(dst: LocalTensor, count: int) -> None:
    handshake(HardEvent.V_S)  # the first elements are scalar stores
    vector.create_vec_index(dst, 0, count)
    sweeps.settle()


def rearrange(
    dst: LocalTensor, src: LocalTensor, size: tuple[int, int], source_of: Callable[..., Value], workspace: Workspace
) -> None:
    """dst[row, column] = src[source_of(row, column)], converted, for a dst of `size` whose rows need no alignment."""
    count, width = size[0] * size[1], size[1]
    memory = workspace.rest(_GATHER_AREAS * 4 * _GATHER_UNIT)
    step = min(align(count, _GATHER_UNIT), memory.get_size() // (_GATHER_AREAS * 4 * _GATHER_UNIT) * _GATHER_UNIT)
    own = Workspace(workspace.api, memory)
    indices, offsets, elements = own.take(float32, step), own.take(int32, step), own.take(src.dtype, step)
    bits = uint32 if src.dtype.bits == 32 else uint16
    if count:
        _count_up(indices, step)
    for start in range(0, count, step or 1):

        def formula(index: Value, start: int = start) -> Value:
            index = index + start
            line = floor((index + 0.5) / width)
            return source_of(line, index - line * width) * src.dtype.sizeof()

        length = min(step, count - start)
        run(formula, [matrix(offsets)], [matrix(indices)], (1, length), own)
        target = dst[start:] if dst.dtype is src.dtype else elements
        vector.gather(
            target.reinterpret_cast(bits), src.reinterpret_cast(bits), offsets.reinterpret_cast(uint32), 0, length
        )
        sweeps.settle()
        if target is elements:
            sweeps.convert(View(dst[start:]), View(elements), 1, length)


@library
def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    dst_shape: Sequence[int],
    src_shape: Sequence[int],
    dim: int | None = None,
    axis: int | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Repeat src along its axes of length 1, in one or two dimensions. The shapes say which; `axis` is not needed."""
    dtype = dtype_of("Broadcast", (*_WORDS, int8, uint8), dst=dst, src=src)
    shapes = [[size_of("Broadcast", "a size", each) for each in shape][:dim] for shape in (dst_shape, src_shape)]
    if len(shapes[0]) != len(shapes[1]) or len(shapes[0]) not in (1, 2):
        raise Fault(
            "field-range", f"Broadcast takes two shapes of one or two sizes each, not {shapes[0]} and {shapes[1]}"
        )
    if any(given not in (1, wanted) for wanted, given in zip(*shapes, strict=True)):
        raise Fault("field-range", f"Broadcast: {shapes[1]} cannot become {shapes[0]}; each size must be equal or 1")
    (rows, width), (src_rows, src_width) = ([1, *shape][-2:] for shape in shapes)
    if src_rows == src_width == 1:
        rows, width = 1, rows * width
    elif (rows, width) == (src_rows, src_width):
        rows, width = src_rows, src_width = 1, rows * width
    workspace = Workspace("Broadcast", temp_buffer)
    if dtype.bits == 8:  # the vector unit moves bytes only by converting them
        src, narrow = workspace.take(float16, src_rows * src_width), src
        sweeps.convert(View(src), View(narrow), 1, src_rows * src_width)
    if dtype.bits == 8 or (rows > 1 and width % per_block(dtype)):
        down, along = src_width * (src_rows > 1), int(src_width > 1)
        rearrange(dst, src, (rows, width), lambda line, place: line * down + place * along, workspace)
    else:
        source = column(src) if src_width == 1 else row(src)
        run(lambda x: x, [matrix(dst, width)], [source], (rows, width), workspace, dtype)


def _plane(api: str, dst: LocalTensor, src: LocalTensor, tiling: Any) -> tuple[int, int, int]:
    dtype_of(api, _WORDS, dst=dst, src=src)
    return layout_of(
        api, src, *([] if tiling is None else [(tiling.src_height, tiling.src_width, tiling.src_ori_width)])
    )


@library
def pad(
    dst: LocalTensor,
    src: LocalTensor,
    pad_params: PadParams,
    tiling: PadTiling | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Pad each row to whole blocks. In rows that are so already, the last `right_pad` elements are replaced."""
    rows, width, _ = _plane("Pad", dst, src, tiling)
    params = params_of(pad_params, PadParams)
    aligned = width % per_block(src.dtype) == 0
    left, right = (size_of("Pad", "a padding", each) for each in (params.left_pad * (not aligned), params.right_pad))
    kept = width - right * aligned
    stride = left + kept + right
    if stride % per_block(src.dtype) or kept < 0:
        raise Fault(
            "misaligned", f"Pad: {left} + {kept} + {right} elements do not make whole {BLOCK_BYTES}-byte blocks"
        )
    workspace = Workspace("Pad", temp_buffer)
    rearrange(dst, src, (rows, stride), lambda y, x: y * width + (x - left).at_least(0).at_most(kept - 1), workspace)
    _fill_columns(dst, rows, stride, [*range(left), *range(left + kept, stride)], params.pad_value)


def _fill_columns(dst: LocalTensor, rows: int, stride: int, columns: list[int], value: Any) -> None:
    lanes = per_block(dst.dtype)
    step = sweeps.MOST_REPEATS if stride // lanes <= 255 else 1
    for block in sorted({each // lanes for each in columns}):
        mask = [sum(1 << each % lanes for each in columns if each // lanes == block), 0]
        for first in range(0, rows, step):
            start = dst[first * stride + block * lanes :]
            vector.duplicate(start, value, mask, min(step, rows - first), 1, stride // lanes * (step > 1))
    sweeps.settle()


@library
def unpad(
    dst: LocalTensor,
    src: LocalTensor,
    unpad_params: UnPadParams,
    tiling: Any = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Drop the last `right_pad` elements of each row, and pack the rest."""
    rows, width, _ = _plane("UnPad", dst, src, tiling)
    kept = size_of("UnPad", "the width less right_pad", width - params_of(unpad_params, UnPadParams).right_pad, 1)
    rearrange(dst, src, (rows, kept), lambda line, place: line * width + place, Workspace("UnPad", temp_buffer))


@library
def arange(dst: LocalTensor, first_value: float, diff_value: float, count: int) -> None:
    """dst[i] = first_value + i × diff_value."""
    dtype = dtype_of("Arange", (*FLOATS, int16, int32), dst=dst)
    count, workspace = size_of("Arange", "count", count), Workspace("Arange", None)
    # A half cannot count beyond 2048, and an int16 can.
    counter = dst.reinterpret_cast(int16) if dtype is float16 else dst
    _count_up(counter, count)
    first, step, work = dtype(first_value), dtype(diff_value), float32 if dtype is float16 and count > 2048 else dtype
    if counter is not dst and work is dtype:
        sweeps.convert(View(dst), View(counter), 1, count)
        counter = dst
    run(lambda index: index * step + first, [matrix(dst)], [matrix(counter)], (1, count), workspace, work)


arith_progression = arange

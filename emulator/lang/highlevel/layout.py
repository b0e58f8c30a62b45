"""Calls that only arrange or make elements: Broadcast, Pad, UnPad and Arange."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

from ascemu.isa.dtypes import DType, bfloat16, float16, int8, int16, int32, uint8, uint16, uint32
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import rearranging, sweeps, temp_sizes
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, perform
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.params import PadParams, UnPadParams
from ascemu.lang.highlevel.sweeps import MOST_REPEATS, MOST_STRIDE, View, settle
from ascemu.lang.highlevel.temp_sizes import padded, per_block
from ascemu.lang.highlevel.tilings import PadTiling, UnPadTiling, layout_of
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Scalar, params_of
from ascemu.lang.vector.params import Braces
from ascemu.lang.vector.routines import handshake

_WORDS = (*FLOATS, int16, uint16, int32, uint32)


def _repeat_element(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """By way of the scalar unit, as CANN does, since that needs no temporary space."""
    dst, src = rearranging.as_bits(dst), rearranging.as_bits(src)
    handshake(HardEvent.V_S)
    bits = row_steps.read(src, 0)
    handshake(HardEvent.S_V)
    sweeps.fill(dst, bits, count)


def _repeat_row(dst: LocalTensor, src: LocalTensor, rows: int, width: int, workspace: Workspace) -> None:
    if width % per_block(dst.dtype):
        rearranging.gather(dst, src, rows, width, lambda line, place: place, workspace)
        return
    views = [each.seen_as(sweeps.integers_like(dst.dtype)) for each in (sweeps.rows_of(dst, width), View(src))]
    sweeps.sweep_by_eights(vector.adds, views, rows, width, 0)


def _repeat_column(dst: LocalTensor, src: LocalTensor, rows: int, width: int, workspace: Workspace) -> None:
    """Rows that are not whole blocks are made padded, and then packed."""
    dtype, stride = dst.dtype, padded(width, dst.dtype)
    unit = per_block(dtype)
    step = min(rows, max(unit, (workspace.at_once or unit) // unit * unit))
    spread = workspace.take(dtype, temp_sizes.align(step, 8) * unit)
    lines = workspace.take(dtype, step * stride) if stride != width else None
    for first in range(0, rows, step):
        count, target = min(step, rows - first), dst[first * width :]
        row_steps.spread_bits(spread, src[first:], count)
        settle()
        filled = sweeps.rows_of(lines or target, stride)
        rearranging.repeat_blocks(filled, spread, count, stride)
        if lines is not None:
            rearranging.pack(target, filled, count, width, workspace)


def _broadcast_shapes(call: Call, dtype: DType) -> tuple[tuple[int, int], tuple[int, int]]:
    """The rows and width of dst and of src."""
    call.require(call.dim in (None, 1, 2), f"dim is {call.dim}, but must be 1 or 2")
    shapes = call.dst_shape[: call.dim], call.src_shape[: call.dim]
    wanted, given = ([call.size("each size", each) for each in shape] for shape in shapes)
    call.require(call.axis in (None, 0, 1), f"axis is {call.axis}, but must be 0 or 1")
    message = f"it takes two shapes of one or two sizes each, not {wanted} and {given}"
    call.require(len(wanted) == len(given) and len(given) in (1, 2), message)
    message = f"{given} cannot become {wanted}; each size must be equal or 1"
    call.require(all(have in (1, want) for want, have in zip(wanted, given, strict=True)), message)
    (rows, width), (src_rows, src_width) = ([1, *shape][-2:] for shape in (wanted, given))
    if rows * width and src_rows * src_width not in (1, rows * width):
        axis = 0 if src_rows < rows else 1
        call.require(call.axis in (None, axis), f"axis is {call.axis}, but {given} becomes {wanted} along axis {axis}")
        if axis == 0 and not call.in_registers:
            call.require_blocks("a row that is repeated", width, dtype)
    return (rows, width), (src_rows, src_width)


# fmt: off
@overload
def broadcast(dst: LocalTensor, src: LocalTensor, dst_shape: Sequence[int], src_shape: Sequence[int],
              dim: int | None = None, axis: int | None = None, *, temp_buffer: LocalTensor | None = None,
              is_reuse_source: bool = False) -> None: ...
@overload
def broadcast(dst: LocalTensor, src: LocalTensor, dst_shape: Sequence[int], src_shape: Sequence[int],
              temp_buffer: LocalTensor, *, dim: int | None = None, axis: int | None = None,
              is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare(
    "Broadcast",
    Task.LIBRARY,
    "T",
    "dim",
    "axis",
    "is_reuse_source",
    cpp_aliases=("BroadCast",),
    no_ops=("is_reuse_source",),
)
@library
def broadcast(call: Call) -> None:
    """Repeat src along its axes of length 1, in one or two dimensions. `axis`, if given, must agree with the shapes.

    A row that is repeated must be whole blocks, except on the 950.
    """
    dtype = call.dtype_of((*_WORDS, bfloat16, int8, uint8), "dst", "src")
    (rows, width), source = _broadcast_shapes(call, dtype)
    count, given = rows * width, source[0] * source[1]
    if not count:  # an empty last tile
        return
    call.keep_apart({"dst": count}, {"src": given})
    workspace = call.workspace(temp_sizes.broadcast(source, (rows, width), dtype.sizeof()))
    dst, src = call.dst, call.src
    if dtype.bits == 8:  # the vector unit moves bytes only by converting them
        dst, src = workspace.take(float16, count), workspace.take(float16, given)
        sweeps.convert(View(src), View(call.src), 1, given)
    if given == count:
        sweeps.convert(View(dst), View(src), 1, count)
    elif given == 1:
        _repeat_element(dst, src, count)
    else:
        (_repeat_column if source[1] == 1 else _repeat_row)(dst, src, rows, width, workspace)
    if dtype.bits == 8:
        sweeps.convert(View(call.dst), View(dst), 1, count)


def _plane(call: Call) -> tuple[DType, int, int]:
    dtype, tiling = call.dtype_of(_WORDS, "dst", "src"), call.tiling
    stated = [] if tiling is None else [(tiling.src_height, tiling.src_width, 0)]
    rows, width, _ = layout_of(call, call.src, *stated)
    return dtype, rows, width


def _fill_columns(dst: LocalTensor, rows: int, stride: int, columns: list[int], value: int) -> int:
    """It returns the last mask that it used."""
    lanes, mask = per_block(dst.dtype), 0
    step = MOST_REPEATS if stride * dst.dtype.sizeof() <= MOST_STRIDE else 1
    for block in sorted({each // lanes for each in columns}):
        mask = sum(1 << each % lanes for each in columns if each // lanes == block)
        for first in range(0, rows, step):
            repeats = min(step, rows - first)
            pitch = stride // lanes if repeats > 1 else 0
            vector.duplicate(dst[first * stride + block * lanes :], value, [mask, 0], repeats, 1, pitch)
    settle()
    return mask


# fmt: off
@overload
def pad(dst: LocalTensor, src: LocalTensor, pad_params: PadParams | Braces, tiling: PadTiling | None = None, *,
        temp_buffer: LocalTensor | None = None) -> None: ...
@overload
def pad(dst: LocalTensor, src: LocalTensor, pad_params: PadParams | Braces, temp_buffer: LocalTensor,
        tiling: PadTiling | None = None) -> None: ...
# fmt: on
@declare("Pad", Task.LIBRARY, "T")
@library
def pad(call: Call) -> None:
    """Pad each row up to its next whole block. src as a whole must be whole blocks.

    In rows that are whole blocks already, the last `right_pad` elements are replaced, and `left_pad` has no effect.
    It leaves a mask of those elements, or else of one block.
    """
    (dtype, rows, width), params = _plane(call), params_of(call.pad_params, PadParams)
    stride, lanes = padded(width, dtype), per_block(dtype)
    left, right = call.size("left_pad", params.left_pad), call.size("right_pad", params.right_pad)
    call.require_blocks("src", rows * width, dtype)
    call.keep_apart({"dst": rows * stride}, {"src": rows * width}, [("dst", "src")] if stride == width else ())
    workspace = call.workspace(temp_sizes.pad(rows * width))
    if stride == width:
        call.require(right <= min(lanes, width), f"right_pad is {right}, but must lie within the last block of a row")
        sweeps.convert(View(call.dst), View(call.src), 1, rows * width)
        call.mask_after = _fill_columns(call.dst, rows, width, [*range(width - right, width)], params.pad_value), 0
        return
    message = f"{left} + {width} + {right} elements must make {stride}, the next whole {BLOCK_BYTES}-byte block"
    call.require(left + width + right == stride, message, "misaligned")

    def source_of(line: Value, place: Value) -> Value:
        return line * width + (place - left).at_least(0).at_most(width - 1)

    rearranging.gather(call.dst, call.src, rows, stride, source_of, workspace)
    _fill_columns(call.dst, rows, stride, [*range(left), *range(left + width, stride)], params.pad_value)
    call.mask_after = (1 << lanes) - 1, 0


# fmt: off
@overload
def unpad(dst: LocalTensor, src: LocalTensor, unpad_params: UnPadParams | Braces, tiling: UnPadTiling | None = None, *,
          temp_buffer: LocalTensor | None = None) -> None: ...
@overload
def unpad(dst: LocalTensor, src: LocalTensor, unpad_params: UnPadParams | Braces, temp_buffer: LocalTensor,
          tiling: UnPadTiling | None = None) -> None: ...
# fmt: on
@declare("UnPad", Task.LIBRARY, "T", keywords={"unPadParams": "unpad_params"})
@library
def unpad(call: Call) -> None:
    """Drop the last `right_pad` elements of each row, which are less than a block, and pack the rest."""
    dtype, rows, width = _plane(call)
    right = call.size("right_pad", params_of(call.unpad_params, UnPadParams).right_pad, 1)
    call.require_blocks("a row", width, dtype)
    call.require(right < per_block(dtype), f"right_pad is {right}, but must be less than {BLOCK_BYTES} bytes")
    call.keep_apart({"dst": rows * (width - right)}, {"src": rows * width}, [("dst", "src")])
    workspace = call.workspace(temp_sizes.NOTHING)
    rearranging.pack(call.dst, sweeps.rows_of(call.src, width), rows, width - right, workspace)


def count_up(dst: LocalTensor, first: Scalar, step: Scalar, count: int) -> None:
    """As CANN does: a block by scalar stores, then each block of a repeat and each repeat from the one before."""
    dtype, made = dst.dtype, min(count, per_block(dst.dtype))
    first, step = dtype(first), dtype(step)
    handshake(HardEvent.V_S)
    for index in range(made):
        dst.set_value(index, dtype(first + step * index))
    handshake(HardEvent.S_V)
    for length, end in (made, row_steps.lanes_of(dtype)), (row_steps.lanes_of(dtype), count):
        for start in range(length, min(end, count), length):
            views = View(dst[start:]), View(dst[start - length :])
            sweeps.sweep(vector.adds, views, 1, min(length, count - start), dtype(step * length))


def _arange(call: Call) -> None:
    call.dtype_of((*FLOATS, int16, int32), "dst")
    call.require(call.diff_value >= 0, f"diff_value is {call.diff_value}, but must not be negative")
    count_up(call.dst, call.first_value, call.diff_value, call.size("count", call.count, 1))


@declare("Arange", Task.LIBRARY, "T", cpp_aliases=("ArithProgression",))
def arange(dst: LocalTensor, first_value: Scalar, diff_value: Scalar, count: int) -> None:
    """dst[i] = first_value + i × diff_value. As on the chip, each repeat is added from the last, so roundings add up.

    Checked: types, alignment, bounds, that count is positive and that `diff_value` is not negative.
    """
    perform(arange, _arange, (dst, first_value, diff_value, count), {})


arith_progression = arange

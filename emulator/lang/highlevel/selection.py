"""Choosing elements by a mask of bytes or bits."""

from __future__ import annotations

from typing import overload

from ascemu.isa.dtypes import DType, float16, float32, int8, int16, int32, uint8, uint16, uint32
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.core import current
from ascemu.lang.highlevel import rearranging, sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library
from ascemu.lang.highlevel.params import SelectWithBytesMaskShapeInfo
from ascemu.lang.highlevel.program import Layout, matrix, run
from ascemu.lang.highlevel.rows import lanes_of
from ascemu.lang.highlevel.sweeps import View, rows_of, settle
from ascemu.lang.highlevel.temp_sizes import align, padded, per_block
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import CMPMODE, BinaryRepeatParams
from ascemu.lang.vector.forms import Scalar, params_of
from ascemu.lang.vector.params import Braces

Info = SelectWithBytesMaskShapeInfo | Braces

_SIGNED = {uint16: int16, uint32: int32}
_FLAGS_UNIT = 256  # elements, whose bits fill a block
_INFERRED, _PADDED_BYTES, _BYTES, _BITS, _PADDED_BITS = range(5)  # DropOut's modes


def _shape(call: Call) -> tuple[int, int, int]:
    info = params_of(call.info, SelectWithBytesMaskShapeInfo)
    rows, width, mask_width = (call.size(name, value, 1) for name, value in vars(info).items())
    return rows, width, mask_width


def _load_scalar(value: Scalar, dtype: DType, workspace: Workspace) -> None:
    """Put what `_keep` takes where a bit is clear into the compare register, by way of the temporary space."""
    block = workspace.rest(BLOCK_BYTES).reinterpret_cast(dtype)
    sweeps.fill(block, value, per_block(dtype))
    vector.set_cmp_mask(block)
    settle()


def _keep(dst: LocalTensor, bits: LocalTensor, src: LocalTensor, count: int) -> None:
    with sweeps.counting():
        registers = current().registers
        registers.mask_low, registers.mask_high = count, 0
        vector.select(dst, bits, src, 1, BinaryRepeatParams())
    settle()


def _parts(rows: int, width: int, at_once: int, most: int) -> list[tuple[int, int, int, int]]:
    """The first row and column, the rows and the width of each part: `at_once` rows, or `most` elements of one."""
    if width <= most:
        return [(row, 0, min(at_once, rows - row), width) for row in range(0, rows, at_once)]
    return [(row, column, 1, min(most, width - column)) for row in range(rows) for column in range(0, width, most)]


def _keep_by_bytes(call: Call, src: LocalTensor, test: CMPMODE, otherwise: Scalar, workspace: Workspace) -> None:
    """dst = src where the mask's element passes `test` against 0."""
    rows, width, mask_width = _shape(call)
    _load_scalar(otherwise, src.dtype, workspace)
    if mask_width == width:
        rows, width, mask_width = 1, rows * width, rows * width
    mask = rows_of(call.mask.reinterpret_cast(_SIGNED.get(call.mask.dtype, call.mask.dtype)), mask_width)
    numbers = float32 if mask.tensor.dtype.bits == 32 else float16
    lanes, unit_bytes = lanes_of(numbers), _FLAGS_UNIT * numbers.sizeof() + BLOCK_BYTES
    units = min(-(-rows * width // _FLAGS_UNIT), max(1, workspace.room // unit_bytes))
    most = units * _FLAGS_UNIT if workspace.room >= unit_bytes else _FLAGS_UNIT // 2
    flags, bits = workspace.take(numbers, most), workspace.take(uint8, most // 8)
    # A row of floats may be half a block of flags over, so that the flags have to be packed.
    stride = padded(width, numbers)
    rows_at_once = most // stride if stride == width or rearranging.packs_in_place() else 1
    for row, column, part_rows, part_width in _parts(rows, width, rows_at_once, most):
        start, count = row * width + column, part_rows * part_width
        if count % lanes:  # Compare reads whole repeats
            sweeps.fill(flags[count // lanes * lanes :], 0, lanes)
        sweeps.convert(rows_of(flags, stride), mask.part(row, column), part_rows, part_width)
        if part_rows > 1 and stride != width:
            rearranging.pack(flags, rows_of(flags, stride), part_rows, width, workspace)
        vector.compares(bits, flags, 0, test, align(count, lanes))
        settle()
        _keep(call.dst[start:], bits, src[start:], count)


# fmt: off
@overload
def select(dst: LocalTensor, src0: LocalTensor, src1: Scalar, mask: LocalTensor, info: Info, *,
           temp_buffer: LocalTensor | None = None, is_reuse_mask: bool = True) -> None: ...
@overload
def select(dst: LocalTensor, src0: Scalar, src1: LocalTensor, mask: LocalTensor, info: Info, *,
           temp_buffer: LocalTensor | None = None, is_reuse_mask: bool = True) -> None: ...
@overload
def select(dst: LocalTensor, src0: LocalTensor, src1: Scalar, mask: LocalTensor, temp_buffer: LocalTensor, info: Info,
           *, is_reuse_mask: bool = True) -> None: ...
@overload
def select(dst: LocalTensor, src0: Scalar, src1: LocalTensor, mask: LocalTensor, temp_buffer: LocalTensor, info: Info,
           *, is_reuse_mask: bool = True) -> None: ...
# fmt: on
@declare("Select", Task.LIBRARY, "T", "U", "is_reuse_mask", cpp_aliases=("SelectWithBytesMask",))
@library
def select(call: Call) -> None:
    """dst = src0 where the mask's element is 0, and src1 elsewhere. One of the two is a scalar; dst may be the other.

    Rows are whole blocks, and the mask's a multiple of 16 elements too. If the mask's are the longer, it holds garbage
    afterwards, unless `is_reuse_mask` is false.
    """
    source, scalar = ("src0", call.src1) if isinstance(call.src0, LocalTensor) else ("src1", call.src0)
    dtype = call.dtype_of(FLOATS, "dst", source)
    mask_type = call.dtype_of((int8, uint8, int16, uint16, int32, uint32), "mask")
    rows, width, mask_width = _shape(call)
    call.require_blocks("a row", width, dtype)
    call.require_blocks("a row of the mask", mask_width, mask_type)
    message = f"the mask's rows have {mask_width} elements, but must have a multiple of 16, and at least {width}"
    call.require(mask_width >= width and mask_width % 16 == 0, message)
    call.keep_apart({"dst": rows * width}, {source: rows * width, "mask": rows * mask_width}, [("dst", source)])
    is_padded = mask_width > width
    copied = rows * width * mask_type.sizeof() if is_padded and not call.is_reuse_mask else 0
    workspace = call.workspace(temp_sizes.select(rows * width, copied))
    _keep_by_bytes(call, getattr(call, source), CMPMODE.EQ if source == "src0" else CMPMODE.NE, scalar, workspace)
    if is_padded and call.is_reuse_mask:
        call.spoil("mask", rows * width)


select_with_bytes_mask = select


def _packed(mask: LocalTensor, rows: int, mask_width: int, used: int, workspace: Workspace) -> LocalTensor:
    """The mask without its padding, in its own place where the chip can pack it there."""
    pairs = mask.reinterpret_cast(uint16)
    packed = pairs if rearranging.packs_in_place() else workspace.take(uint16, rows * used // 2)
    rearranging.pack(packed, View(pairs, mask_width), rows, used // 2, workspace)
    return packed.reinterpret_cast(uint8)


def _dropout_mode(call: Call, width: int, mask_width: int) -> int:
    mode = call.dropout_mode
    call.require(mode in range(5), f"dropout_mode is {mode}, but must be 0 to 4")
    if mode != _INFERRED:
        return int(mode)
    if mask_width >= width:
        return _BYTES if mask_width == width else _PADDED_BYTES
    return _BITS if mask_width * 8 == width else _PADDED_BITS


# fmt: off
@overload
def dropout(dst: LocalTensor, src: LocalTensor, mask: LocalTensor, keep_prob: float, info: Info, *,
            temp_buffer: LocalTensor | None = None, is_init_bit_mode: bool = False, dropout_mode: int = 0) -> None: ...
@overload
def dropout(dst: LocalTensor, src: LocalTensor, mask: LocalTensor, temp_buffer: LocalTensor, keep_prob: float,
            info: Info, *, is_init_bit_mode: bool = False, dropout_mode: int = 0) -> None: ...
# fmt: on
@declare(
    "DropOut",
    Task.LIBRARY,
    "T",
    "is_init_bit_mode",
    "dropout_mode",
    no_ops=("is_init_bit_mode",),
    keywords={"maskLocal": "mask", "dropOutMode": "dropout_mode"},
)
@library
def dropout(call: Call) -> None:
    """dst = src / keep_prob where the mask is set, else 0, for a keep_prob between 0 and 1. dst may be src.

    A mask with rows shorter than src's holds bits; bytes multiply src. One with padding holds garbage afterwards.
    """
    dtype = call.dtype_of(FLOATS, "dst", "src")
    call.dtype_of([uint8], "mask")
    rows, width, mask_width = _shape(call)
    call.require(0 < call.keep_prob < 1, f"keep_prob is {call.keep_prob}, but must be above 0 and below 1")
    mode, count = _dropout_mode(call, width, mask_width), rows * width
    used = width if mode in (_BYTES, _PADDED_BYTES) else -(-width // 8)
    is_padded = mode in (_PADDED_BYTES, _PADDED_BITS)
    if is_padded:
        call.require_blocks("a row of a padded mask", mask_width, uint8)
        call.require_blocks("with a padded mask, a row", width, dtype)
        call.require(used <= mask_width, f"the mask's rows have {mask_width} bytes, but need {used}")
        call.require(used % 2 == 0, f"a padded mask must have an even number of bytes that count, not {used}")
    call.keep_apart({"dst": count}, {"src": count, "mask": rows * used}, [("dst", "src")])
    workspace = call.workspace(temp_sizes.dropout(count, dtype.sizeof()))
    mask = _packed(call.mask, rows, mask_width, used, workspace) if is_padded else call.mask
    if mode in (_BYTES, _PADDED_BYTES):
        inputs = [matrix(call.src), matrix(mask)]
        run(lambda x, kept: x * kept, [matrix(call.dst)], inputs, Layout(1, count), workspace, dtype)
    else:
        _load_scalar(0, dtype, workspace)
        _keep(call.dst, mask, call.src, count)
    sweeps.sweep(vector.muls, (View(call.dst), View(call.dst)), 1, count, 1 / call.keep_prob)
    if is_padded:
        call.spoil("mask", rows * used)

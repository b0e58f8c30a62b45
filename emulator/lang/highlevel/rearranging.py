"""Moving the elements of a matrix about, for calls whose rows are not where a lane-wise instruction needs them."""

from __future__ import annotations

from collections.abc import Callable

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float32, int32, uint16, uint32
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang import vector
from ascemu.lang.core import current
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.expression import Value, floor
from ascemu.lang.highlevel.program import Layout, matrix, run
from ascemu.lang.highlevel.sweeps import MOST_REPEATS, View, settle
from ascemu.lang.highlevel.temp_sizes import align, per_block
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector import CopyRepeatParams, GatherMaskParams, TransDataTo5HDParams
from ascemu.lang.vector.routines import handshake

TURNED_AT_ONCE = 16  # rows, by TransDataTo5HD
EVERY_ELEMENT = 7  # GatherMask's pattern
_GATHER_BYTES = 20  # for each element: its index, its offset, and three temporaries of the formula
_GATHER_UNIT = 16


def as_bits(tensor: LocalTensor) -> LocalTensor:
    return tensor.reinterpret_cast(uint32 if tensor.dtype.bits == 32 else uint16)


def gather(
    dst: LocalTensor, src: LocalTensor, rows: int, width: int, source_of: Callable[..., Value], workspace: Workspace
) -> None:
    """dst[row, column] = src[source_of(row, column)], for a dst whose rows need no alignment."""
    count, unit_bytes = rows * width, _GATHER_BYTES * _GATHER_UNIT
    if not count:
        return
    own = Workspace(workspace.api, workspace.rest(unit_bytes))
    step = min(align(count, _GATHER_UNIT), own.room // unit_bytes * _GATHER_UNIT)
    indices, offsets = own.take(float32, step), own.take(int32, step)
    handshake(HardEvent.V_S)  # the first indices are scalar stores
    vector.create_vec_index(indices, 0, step)
    settle()
    for start in range(0, count, step):

        def formula(index: Value, start: int = start) -> Value:
            index = index + start
            line = floor((index + 0.5) / width)
            return source_of(line, index - line * width) * src.dtype.sizeof()

        length = min(step, count - start)
        run(formula, [matrix(offsets)], [matrix(indices)], Layout(1, length), own)
        vector.gather(as_bits(dst[start:]), as_bits(src), as_bits(offsets), 0, length)
        settle()


def repeat_blocks(dst: View, blocks: LocalTensor, rows: int, width: int) -> None:
    """Fill each row from a block of its own. Where a Copy's mask counts the elements of each repeat, one will do."""
    if not current().launch.spec.has(Feature.COPY_COUNTS_EACH_REPEAT):
        sweeps.convert(dst, View(blocks, BLOCK_BYTES, period=BLOCK_BYTES), rows, width)
        return
    for row in range(0, rows, MOST_REPEATS):
        count = min(MOST_REPEATS, rows - row)
        strides = CopyRepeatParams(1, 0, dst.pitch // BLOCK_BYTES if count > 1 else 0, 1)
        with sweeps.counting():
            vector.copy(
                as_bits(dst.at(row, 0)), as_bits(blocks[row * per_block(blocks.dtype) :]), width, count, strides
            )
    settle()


def packs_in_place() -> bool:
    """Whether one GatherMask can pack rows. If not, `pack` gathers, which takes temporary space."""
    return not current().launch.spec.has(Feature.GATHER_MASK_COUNTS_ALL_REPEATS)


def pack(dst: LocalTensor, src: View, rows: int, width: int, workspace: Workspace) -> None:
    """Put the first `width` elements of each row one after another."""
    if not packs_in_place():
        stride = src.pitch // dst.dtype.sizeof()
        gather(dst, src.tensor, rows, width, lambda line, place: line * stride + place, workspace)
        return
    strides = GatherMaskParams(repeat_times=rows, src0_repeat_stride=src.pitch // BLOCK_BYTES)
    vector.gather_mask(as_bits(dst), as_bits(src.tensor), EVERY_ELEMENT, True, width, strides)
    settle()


def turn(dst: View, src: View, rows: int, width: int) -> None:
    """dst = src transposed, where src's rows are whole blocks. dst's rows are filled up to whole blocks too."""
    lanes = per_block(src.tensor.dtype)
    dst, src = (each._replace(tensor=as_bits(each.tensor)) for each in (dst, src))
    # An instruction takes 16 blocks. With 32-bit elements they give 8 rows of two blocks, which need not be adjacent:
    # if src has only 8 rows left, its two halves come from neighbouring columns instead.
    for first in range(0, rows, TURNED_AT_ONCE):
        halves = [(first + lanes * half, 0) for half in range(TURNED_AT_ONCE // lanes)]
        if halves[-1][0] >= dst.pitch // dst.tensor.dtype.sizeof():
            halves = [(first, 0), (first, lanes)]
        columns = lanes + halves[-1][1]
        for start in range(0, width, columns * MOST_REPEATS):
            sources = [src.at(min(top + i, rows - 1), start + left) for top, left in halves for i in range(lanes)]
            targets = [dst.at(start + left + i, top) for i in range(lanes) for top, left in halves]
            repeats = min(MOST_REPEATS, (width - start) // columns)
            strides = (columns * dst.pitch // BLOCK_BYTES, columns // lanes) if repeats > 1 else (0, 0)
            vector.trans_data_to_5hd(targets, sources, TransDataTo5HDParams(False, False, repeats, *strides))
    settle()

"""How the two sides of a product travel: from GM to L1 a long chunk of K at a time, then to L0 in shorter steps.

L1 holds a matrix as columns of 32-byte blocks (NZ). A fractal is 16 rows of such a column.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ascemu import asc
from ascemu.kernels.common import BLOCK, ceil_div, global_tensor, round_up

FRACTAL = 16  # rows
FRACTAL_BYTES = FRACTAL * BLOCK
_LONGEST_PITCH = 65535  # elements between rows that one ND to NZ copy can step


def square_side(itemsize: int) -> int:
    """The side of the smallest square of whole fractals. Tiles of K are multiples of it."""
    return max(FRACTAL, BLOCK // itemsize)


class Matrix(NamedTuple):
    """A row-major matrix in GM, whose rows are `pitch` elements apart."""

    data: asc.GlobalTensor
    rows: int
    columns: int
    pitch: int

    @staticmethod
    def at(address: asc.GlobalAddress, rows: int, columns: int, index: int = 0) -> Matrix:
        """Matrix number `index` of a contiguous stack."""
        return Matrix(global_tensor(address, index * rows * columns), rows, columns, columns)

    def part(self, top: int, left: int, rows: int, columns: int) -> Matrix:
        """A rectangle, clipped to the matrix. Its offset is taken in 64 bits."""
        rows, columns = max(0, min(rows, self.rows - top)), max(0, min(columns, self.columns - left))
        return Matrix(self.data[asc.int64(top * self.pitch + left)], rows, columns, self.pitch)


def copy_to_nz(l1: asc.LocalTensor, matrix: Matrix, height: int) -> None:
    """Copy a matrix into columns of `height` blocks. The copy fills the last column's spare lanes with zeros."""
    if matrix.pitch <= _LONGEST_PITCH:
        asc.data_copy(l1, matrix.data, asc.Nd2NzParams(1, matrix.rows, matrix.columns, 0, matrix.pitch, height, 1))
        return
    for row in range(matrix.rows):
        single = matrix.part(row, 0, 1, matrix.columns)._replace(pitch=matrix.columns)
        copy_to_nz(l1[row * BLOCK // l1.dtype.sizeof()], single, height)


def _fetch(l1: asc.LocalTensor, matrix: Matrix, rows: int, columns: int, height: int) -> None:
    """Copy a matrix that stands for `rows` by `columns`. If it is smaller, the rest is zeros."""
    if matrix.rows < rows or matrix.columns < columns:
        blocks = height * ceil_div(columns * l1.dtype.sizeof(), BLOCK)
        asc.fill(l1.reinterpret_cast(asc.int16), asc.InitConstValueParams(1, blocks))
        asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
    if matrix.rows and matrix.columns:
        copy_to_nz(l1, matrix, height)


def _load_rectangle(l0: asc.LocalTensor, l1: asc.LocalTensor, height: int, rows: range, columns: range) -> None:
    """Seen as an image under a 1×1 filter, any rectangle takes one 3D load. Into L0B that load also transposes."""
    channels = round_up(columns.stop, BLOCK // l1.dtype.sizeof())
    window = asc.LoadData3DParamsV2(
        l1_w=height,
        channel_size=channels,
        m_start_pt=rows.start,
        m_extension=len(rows),
        k_start_pt=columns.start,
        k_extension=channels - columns.start,
    )
    asc.load_data(l0, l1, window)


class Operand(Protocol):
    """One side of a product. `size` is its side of the result tile, `chunk` a range of K, and `step` one within it."""

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None: ...

    def load(self, l0: asc.LocalTensor, l1: asc.LocalTensor, size: int, chunk: range, step: range) -> None: ...


@dataclass
class Left:
    """A, stored as [M, K]."""

    matrix: Matrix

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        _fetch(l1, self.matrix.part(0, chunk.start, size, len(chunk)), size, len(chunk), round_up(size, FRACTAL))

    def load(self, l0: asc.LocalTensor, l1: asc.LocalTensor, size: int, chunk: range, step: range) -> None:
        _load_rectangle(l0, l1, round_up(size, FRACTAL), range(size), step)


class RightTransposed(Left):
    """B, stored as [N, K]. Fetched like A, its fractals are already in L0B's order."""

    def load(self, l0: asc.LocalTensor, l1: asc.LocalTensor, size: int, chunk: range, step: range) -> None:
        width, strips = BLOCK // l1.dtype.sizeof(), ceil_div(size, FRACTAL)
        first, count = step.start // width * strips, ceil_div(len(step), width) * strips
        asc.load_data(l0, l1, asc.LoadData2DParams(first, count, src_stride=1))


@dataclass
class Right:
    """B, stored as [K, N]. It is transposed on its way to L0B."""

    matrix: Matrix

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        height = round_up(len(chunk), square_side(l1.dtype.sizeof()))
        _fetch(l1, self.matrix.part(chunk.start, 0, len(chunk), size), len(chunk), size, height)

    def load(self, l0: asc.LocalTensor, l1: asc.LocalTensor, size: int, chunk: range, step: range) -> None:
        side = square_side(l1.dtype.sizeof())
        if side == FRACTAL:
            _load_rectangle(l0, l1, round_up(len(chunk), side), step, range(size))
            return
        # The 3D load cannot transpose bytes, so they go by rows of 32×32 squares, each of two fractals.
        strips = ceil_div(size, FRACTAL)
        for row in range(0, len(step), side):
            if row and strips % 2:  # the last square's spare fractal went where this row starts
                asc.pipe_barrier(asc.PipeID.PIPE_MTE1)
            first, down = (step.start + row) // side, ceil_div(len(chunk), side)
            squares = asc.LoadData2dTransposeParams(first, ceil_div(size, side), src_stride=down, dst_gap=1)
            asc.load_data_with_transpose(l0[row * strips * FRACTAL], l1, squares)


@dataclass
class Constant:
    """A floating-point matrix of one value, made in L0."""

    value: float

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        pass

    def load(self, l0: asc.LocalTensor, l1: asc.LocalTensor, size: int, chunk: range, step: range) -> None:
        fractals = ceil_div(size, FRACTAL) * ceil_div(len(step) * l0.dtype.sizeof(), BLOCK)
        asc.fill(l0, asc.InitConstValueParams(1, fractals, 0, self.value))

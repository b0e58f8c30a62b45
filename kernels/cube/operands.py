"""How the two sides of a product travel: from GM to L1 a long chunk of K at a time, then to L0 in shorter steps.

L1 holds a matrix as columns of 32-byte blocks (NZ). A fractal is 16 rows of such a column.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from ascemu import asc
from ascemu.kernels.common import BLOCK, ceil_div, chip_has, global_tensor, round_up

FRACTAL = 16  # rows
_LONGEST_PITCH = 65535  # elements between rows that one ND to NZ copy can step
_KEEP_REGISTERS = asc.IsResetLoad3dConfig(is_set_f_matrix=False, is_set_padding=False)

Loader = Callable[[asc.LocalTensor, int, int], None]  # (l0, offset, depth): loads that step of a chunk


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
        """A rectangle, clipped to the matrix."""
        rows, columns = max(0, min(rows, self.rows - top)), max(0, min(columns, self.columns - left))
        offset = top * self.pitch + left
        return Matrix(self.data[offset if offset < 1 << 31 else asc.int64(offset)], rows, columns, self.pitch)


def copy_to_nz(l1: asc.LocalTensor, matrix: Matrix, height: int) -> None:
    """Copy a matrix into columns of `height` blocks. The copy fills the last column's spare lanes with zeros."""
    if matrix.pitch <= _LONGEST_PITCH:
        asc.data_copy(l1, matrix.data, asc.Nd2NzParams(1, matrix.rows, matrix.columns, 0, matrix.pitch, height, 1))
        return
    for row in range(matrix.rows):
        single = matrix.part(row, 0, 1, matrix.columns)._replace(pitch=matrix.columns)
        copy_to_nz(l1[row * BLOCK // l1.dtype.sizeof()], single, height)


def _fill(l1: asc.LocalTensor, fractals: int, value: float) -> None:
    """On the 310P each repeat is one fractal, so that form suits every chip."""
    asc.fill(l1, asc.InitConstValueParams(fractals, FRACTAL, 0, value))


def _fetch(l1: asc.LocalTensor, matrix: Matrix, rows: int, columns: int, height: int) -> None:
    """Copy a matrix that stands for `rows` by `columns`. If it is smaller, the rest is zeros."""
    if matrix.rows < rows or matrix.columns < columns:
        _fill(l1.reinterpret_cast(asc.int16), height // FRACTAL * ceil_div(columns * l1.dtype.sizeof(), BLOCK), 0)
        asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
    if matrix.rows and matrix.columns:
        copy_to_nz(l1, matrix, height)


def _as_image(height: int, channels: int, register: asc.FmatrixMode) -> asc.LoadData3DParamsV2:
    """Seen as an image under a 1×1 filter, a matrix in L1 gives any rectangle to one 3D load.

    Each side has a register for the image's size, so that is set once for all the loads of a chunk.
    """
    asc.set_fmatrix(1, height, (0, 0, 0, 0), register)
    return asc.LoadData3DParamsV2(channel_size=channels, k_extension=channels, f_matrix_ctrl=bool(register))


class OperandType(Protocol):
    """One side of a product. `size` is its side of the result tile, and `chunk` a range of K."""

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        """Copy the chunk from GM to L1."""

    def loader(self, l1: asc.LocalTensor, size: int, chunk: range) -> Loader:
        """Prepare to load it from there."""


@dataclass
class Left:
    """A, stored as [M, K]."""

    matrix: Matrix

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        _fetch(l1, self.matrix.part(0, chunk.start, size, len(chunk)), size, len(chunk), round_up(size, FRACTAL))

    def loader(self, l1: asc.LocalTensor, size: int, chunk: range) -> Loader:
        per_block = BLOCK // l1.dtype.sizeof()
        window = _as_image(round_up(size, FRACTAL), round_up(len(chunk), per_block), asc.FmatrixMode.FMATRIX_LEFT)
        window.m_extension = size

        def load(l0: asc.LocalTensor, offset: int, depth: int) -> None:
            window.k_start_pt, window.k_extension = offset, round_up(depth, per_block)
            asc.load_data(l0, l1, window, _KEEP_REGISTERS)

        return load


class RightTransposed(Left):
    """B, stored as [N, K]. Fetched like A, its fractals are already in L0B's order."""

    def loader(self, l1: asc.LocalTensor, size: int, chunk: range) -> Loader:
        per_block, strips = BLOCK // l1.dtype.sizeof(), ceil_div(size, FRACTAL)

        def load(l0: asc.LocalTensor, offset: int, depth: int) -> None:
            first, count = offset // per_block * strips, ceil_div(depth, per_block) * strips
            asc.load_data(l0, l1, asc.LoadData2DParams(first, count, src_stride=1))

        return load


@dataclass
class Right:
    """B, stored as [K, N]. It is transposed on its way to L0B."""

    matrix: Matrix

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        height = round_up(len(chunk), square_side(l1.dtype.sizeof()))
        _fetch(l1, self.matrix.part(chunk.start, 0, len(chunk), size), len(chunk), size, height)

    def loader(self, l1: asc.LocalTensor, size: int, chunk: range) -> Loader:
        itemsize = l1.dtype.sizeof()
        if itemsize == 1:
            return partial(_load_bytes_transposed, l1, size, len(chunk))
        channels = round_up(size, BLOCK // itemsize)
        window = _as_image(round_up(len(chunk), FRACTAL), channels, asc.FmatrixMode.FMATRIX_RIGHT)

        def load(l0: asc.LocalTensor, offset: int, depth: int) -> None:
            window.m_start_pt, window.m_extension = offset, depth
            asc.load_data(l0, l1, window, _KEEP_REGISTERS)  # into L0B, a 3D load always transposes

        return load


def _load_bytes_transposed(
    l1: asc.LocalTensor, columns: int, rows: int, l0: asc.LocalTensor, offset: int, depth: int
) -> None:
    """The 3D load cannot transpose bytes, so they go by rows of 32×32 squares, each of two fractals."""
    side, strips = square_side(1), ceil_div(columns, FRACTAL)
    across, down = ceil_div(columns, side), ceil_div(rows, side)
    for row in range(0, depth, side):
        if row and strips % 2:  # the last square's spare fractal went where this row starts
            asc.pipe_barrier(asc.PipeID.PIPE_MTE1)
        squares = asc.LoadData2dTransposeParams((offset + row) // side, across, src_stride=down, dst_gap=1)
        asc.load_data_with_transpose(l0[row * strips * FRACTAL], l1, squares)


@dataclass
class Constant:
    """A floating-point matrix of one value. It is made in L0, or where that cannot be filled, from a fractal in L1."""

    value: float

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        if not chip_has("fill_l0"):
            _fill(l1, 1, self.value)

    def loader(self, l1: asc.LocalTensor, size: int, chunk: range) -> Loader:
        def load(l0: asc.LocalTensor, offset: int, depth: int) -> None:
            fractals = ceil_div(size, FRACTAL) * ceil_div(depth * l0.dtype.sizeof(), BLOCK)
            if chip_has("fill_l0"):
                asc.fill(l0, asc.InitConstValueParams(fractals, 1, 0, self.value))
            else:
                asc.load_data(l0, l1, asc.LoadData2DParams(0, fractals, src_stride=0))

        return load

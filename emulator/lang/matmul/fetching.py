"""The copies that bring a block of A or B into L1 as columns of fractals."""

from __future__ import annotations

from itertools import product

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import int4, int8, int16
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, UINT16_MAX, block_elements, ceil_div, round_up
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.lang.copy_params import DataCopyParams, Nd2NzParams
from ascemu.lang.core import current
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent, PipeID
from ascemu.lang.flags import pipe_barrier
from ascemu.lang.matmul.work import Matrix, view
from ascemu.lang.move import data_copy
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector import TransDataTo5HDParams, duplicate, trans_data_to_5hd

_SQUARE = BLOCK_BYTES  # the side of a square of bytes that turns as one
_MOST_SQUARES = 255


def copy_rows(target: Tensor, source: Tensor, rows: int, columns: int, pitch: int, target_rows: int) -> None:
    """ND in GM to NZ. The last block of each row is filled up with zeros."""
    if source.dtype is int4 or (source.dtype is int8 and not current().launch.spec.has(Feature.ND_TO_NZ_BYTES)):
        if columns % 2 or pitch % 2:
            code = "misaligned" if source.dtype is int4 else "not-modelled"
            raise Fault(
                code, f"Matmul moves {source.dtype} in pairs, so a row cannot have {columns} of {pitch} elements"
            )
        pairs = int8 if source.dtype is int4 else int16
        target, source = target.reinterpret_cast(pairs), source.reinterpret_cast(pairs)
        columns, pitch = columns // 2, pitch // 2
    if pitch <= UINT16_MAX:
        data_copy(target, source, Nd2NzParams(1, rows, columns, 0, pitch, target_rows, 1, 0))
        return
    for row in range(rows):
        one_row = Nd2NzParams(1, 1, columns, 0, columns, target_rows, 1, 0)
        data_copy(target[row * block_elements(source.dtype)], view(source, row * pitch), one_row)


def _copy_fractals(target: Tensor, source: Tensor, rows: int, strips: int, pitch: int, target_rows: int) -> None:
    if pitch - rows <= UINT16_MAX:
        data_copy(target, source, DataCopyParams(strips, rows, pitch - rows, target_rows - rows))
        return
    width = block_elements(source.dtype)
    for strip in range(strips):
        data_copy(target[strip * target_rows * width], view(source, strip * pitch * width), DataCopyParams(1, rows))


def _copy_strips(target: Tensor, source: Tensor, rows: int, columns: int, pitch: int, target_rows: int) -> None:
    """ND in UB to NZ, which takes a copy for each column of blocks."""
    width = block_elements(source.dtype)
    if pitch % width:
        raise Fault(
            "misaligned", f"Matmul: the rows of a matrix in UB must be whole 32-byte blocks, not {pitch} elements"
        )
    for strip in range(ceil_div(columns, width)):
        bursts = DataCopyParams(rows, 1, pitch // width - 1, 0)
        data_copy(target[strip * target_rows * width], source[strip * width], bursts)


def element_at(matrix: Matrix, corner: tuple[int, int]) -> Tensor:
    """The view that starts at a row and a column of the matrix as it is stored."""
    source, (row, column) = matrix.tensor, corner
    assert source is not None
    if not matrix.nz:
        return view(source, row * matrix.pitch + column)
    width = block_elements(source.dtype)
    if column % width:
        raise Fault(
            "misaligned",
            f"Matmul: a tile of an NZ {source.dtype} matrix starts at column {column}, not at a multiple of {width}",
        )
    return view(source, column * matrix.pitch + row * width)


def copy_block(
    target: Tensor, matrix: Matrix, corner: tuple[int, int], shape: tuple[int, int], target_rows: int
) -> None:
    """`corner` and `shape` are rows and columns of the matrix as it is stored."""
    source, (rows, columns) = element_at(matrix, corner), shape
    if matrix.nz:
        _copy_fractals(target, source, rows, ceil_div(columns, block_elements(source.dtype)), matrix.pitch, target_rows)
    else:
        copy = _copy_strips if source._type.space is Space.UB else copy_rows
        copy(target, source, rows, columns, matrix.pitch, target_rows)


def require_scratch(scratch: LocalTensor | None, size: int, purpose: str) -> LocalTensor:
    """The UB in which the 310P's Matmul changes layouts."""
    if scratch is None:
        raise Fault(
            "queue",
            f"Matmul on the 310P needs room in UB {purpose}; call set_local_workspace with the tiling's trans_length "
            "in bytes",
        )
    if scratch.get_size() < size:
        raise Fault(
            "capacity",
            f"Matmul needs {size} bytes of its local workspace {purpose}, but has {scratch.get_size()}; give it the "
            "tiling's trans_length",
        )
    return scratch


def copy_block_turned(
    target: Tensor,
    matrix: Matrix,
    corner: tuple[int, int],
    shape: tuple[int, int],
    target_rows: int,
    scratch: LocalTensor | None,
) -> None:
    """`copy_block` of int8, transposed. The 310P's loads cannot turn bytes, so its vector unit does, in UB."""
    square_bytes = _SQUARE * _SQUARE
    room = require_scratch(scratch, 2 * square_bytes, "to transpose int8").reinterpret_cast(int8)
    most_rows = min(room.get_size() // (2 * square_bytes), _MOST_SQUARES) * _SQUARE
    plain, turned = room, room[most_rows * _SQUARE]
    for column, row in product(range(0, shape[1], _SQUARE), range(0, shape[0], most_rows)):
        rows, columns = min(most_rows, shape[0] - row), min(_SQUARE, shape[1] - column)
        squares = ceil_div(rows, _SQUARE)
        pipe_barrier(PipeID.PIPE_V)
        if rows % _SQUARE:  # Mmad reads int8 in groups of 32 along K
            duplicate(plain.reinterpret_cast(int16), 0, round_up(rows, _SQUARE) * _SQUARE // 2)
            pipe_barrier(PipeID.PIPE_V)
        hand_over(HardEvent.V_MTE2)
        copy_block(plain, matrix, (corner[0] + row, corner[1] + column), (rows, columns), squares * _SQUARE)
        hand_over(HardEvent.MTE2_V)
        pipe_barrier(PipeID.PIPE_V)
        _turn_squares(turned, plain, squares)
        hand_over(HardEvent.V_MTE3)
        bursts = DataCopyParams(squares, _SQUARE, 0, target_rows - _SQUARE)
        data_copy(target[row * target_rows + column * _SQUARE], turned, bursts)
        hand_over(HardEvent.MTE3_V)


def _turn_squares(target: LocalTensor, source: LocalTensor, squares: int) -> None:
    """A quarter at a time: the instruction turns one half of sixteen blocks."""
    stride = _SQUARE if squares > 1 else 0  # a lone repeat would apply its stride first
    for low_rows, right_half in product((0, 1), repeat=2):
        sources = [source[(low_rows * FRACTAL_ROWS + row) * _SQUARE] for row in range(FRACTAL_ROWS)]
        targets = [target[(right_half * FRACTAL_ROWS + row) * _SQUARE] for row in range(FRACTAL_ROWS)]
        params = TransDataTo5HDParams(bool(low_rows), bool(right_half), squares, stride, stride)
        trans_data_to_5hd(targets, sources, params)

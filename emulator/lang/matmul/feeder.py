"""Brings A or B from GM through L1 into L0, in whichever way its type and orientation allow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascemu.isa.dtypes import int4, int8, int16
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, UINT16_MAX, block_elements, ceil_div, round_up
from ascemu.isa.machine import BLOCK_BYTES, Pipe
from ascemu.lang.cube.loads import fill, load_data, load_data_with_transpose, set_fmatrix
from ascemu.lang.cube.params import (
    FmatrixMode,
    InitConstValueParams,
    IsResetLoad3dConfig,
    LoadData2DParams,
    LoadData2dTransposeParams,
    LoadData3DParamsV2,
)
from ascemu.lang.flags import scalar_work
from ascemu.lang.matmul.geometry import Side
from ascemu.lang.matmul.slots import Slots
from ascemu.lang.matmul.work import Matrix, view
from ascemu.lang.move import DataCopyParams, Nd2NzParams, data_copy
from ascemu.lang.tensor import LocalTensor, Tensor

_KEEP_REGISTERS = IsResetLoad3dConfig(False, False)
_MAX_REPEATS = 255
_CYCLES_PER_LOAD = 90  # the library's scalar work for each load into L1, derived from the vendor's profiles


def copy_rows(target: Tensor, source: Tensor, rows: int, columns: int, pitch: int, l1_rows: int) -> None:
    """ND to NZ. The last block of each row is filled up with zeros."""
    if source.dtype is int4:
        if columns % 2 or pitch % 2:
            raise Fault("misaligned", f"Matmul: int4 rows must hold whole bytes, not {columns} of {pitch} elements")
        columns, pitch = columns // 2, pitch // 2
    if pitch <= UINT16_MAX:
        data_copy(target, source, Nd2NzParams(1, rows, columns, 0, pitch, l1_rows, 1, 0))
        return
    per_byte = 2 if source.dtype is int4 else 1
    for row in range(rows):
        one_row = Nd2NzParams(1, 1, columns, 0, columns, l1_rows, 1, 0)
        data_copy(target[row * block_elements(source.dtype)], view(source, row * pitch * per_byte), one_row)


def _copy_fractals(target: Tensor, source: Tensor, rows: int, strips: int, pitch: int, l1_rows: int) -> None:
    if pitch - rows <= UINT16_MAX:
        data_copy(target, source, DataCopyParams(strips, rows, pitch - rows, l1_rows - rows))
        return
    width = block_elements(source.dtype)
    for strip in range(strips):
        data_copy(target[strip * l1_rows * width], view(source, strip * pitch * width), DataCopyParams(1, rows))


class Feeder:
    """A chunk is what one load puts in L1: NZ, `_rows` rows to a column of fractals. Chunks that stay are reused."""

    def __init__(self, side: Side, is_a: bool, buffers: Sequence[LocalTensor]) -> None:
        self._side, self._is_a, self._buffers = side, is_a, buffers
        self._width = block_elements(side.dtype)
        self._slots = Slots(len(buffers), Pipe.MTE2, Pipe.MTE1) if buffers else None
        self._held: list[Any] = [None] * len(buffers)
        self._window = LoadData3DParamsV2(en_transpose=side.k_rows, f_matrix_ctrl=not is_a)
        self._unrolls = side.dtype.bits >= 16 if side.k_rows else is_a
        self._load = self._load_3d if self._unrolls else self._load_squares if side.k_rows else self._load_2d

    def close(self) -> None:
        if self._slots is not None:
            self._slots.close()

    def start(self, matrix: Matrix, first: int, count: int, total: int, depth: int, version: object) -> None:
        """Prepare to feed `count` of the `total` rows of A or columns of B, from `first` on."""
        side = self._side
        self._matrix, self._depth, self._version, self._k_end = matrix, depth, version, 0
        self._chunk_depth = depth if side.resident else side.step_k * side.base_k
        stays = ceil_div(depth, self._chunk_depth) <= side.slots
        span = total if side.resident else side.base * (side.step if stays else 1)
        self._outer_start = first - first % span
        self._outer_size = min(span, total - self._outer_start)
        self._padded_outer = round_up(self._outer_size, side.outer_unit)
        self._offset, self._count = first - self._outer_start, round_up(count, side.outer_unit)

    def feed(self, target: LocalTensor, k: int, depth: int) -> None:
        if k >= self._k_end:
            self._open_chunk(k)
        self._load(target, k - self._k_start, depth)
        if k + depth >= self._k_end and self._slots is not None:
            self._slots.release(self._slot)

    def _open_chunk(self, k: int) -> None:
        side, tensor = self._side, self._matrix.tensor
        self._k_start, self._k_end = k, min(k + self._chunk_depth, self._depth)
        outer, depth = self._padded_outer, round_up(self._k_end - k, side.k_unit)
        self._rows, self._window.channel_size = (depth, outer) if side.k_rows else (outer, depth)
        if self._slots is None:
            self._chunk: Any = tensor
        else:
            key = (self._version, tensor and tensor._ref, self._outer_start, k)
            if key in self._held:
                self._slot = self._held.index(key)
            else:
                self._slot = self._slots.acquire()
                self._held[self._slot] = key
                self._bring(self._buffers[self._slot])
                self._slots.publish(self._slot)
            self._chunk = self._buffers[self._slot]
        if self._unrolls:
            set_fmatrix(1, self._rows, (0, 0, 0, 0), FmatrixMode(not self._is_a))

    def _bring(self, buffer: LocalTensor) -> None:
        side, width, (source, nz, pitch, constant) = self._side, self._width, self._matrix
        along_k, outer = (self._k_start, self._k_end - self._k_start), (self._outer_start, self._outer_size)
        (row, rows), (column, columns) = (along_k, outer) if side.k_rows else (outer, along_k)
        strips = ceil_div(columns, width)
        scalar_work(_CYCLES_PER_LOAD)
        if source is None:
            fill(buffer, InitConstValueParams(strips, self._rows, 0, constant))
        elif not nz:
            copy_rows(buffer, view(source, row * pitch + column), rows, columns, pitch, self._rows)
        elif column % width:
            raise Fault(
                "misaligned",
                f"Matmul: a tile of an NZ {side.dtype} matrix starts at column {column}, not at a multiple of {width}",
            )
        else:
            _copy_fractals(buffer, view(source, column * pitch + row * width), rows, strips, pitch, self._rows)
        if side.dtype is int8 and side.k_rows and rows < self._rows:  # Mmad reads int8 in groups of 32 along K
            padding = buffer[rows * BLOCK_BYTES].reinterpret_cast(int16)
            fill(padding, InitConstValueParams(strips, self._rows - rows, rows, 0))

    def _load_3d(self, target: LocalTensor, k: int, depth: int) -> None:
        window, depth = self._window, depth + -depth % self._width
        if window.en_transpose:
            window.m_start_pt, window.k_start_pt = k, self._offset
            window.m_extension, window.k_extension = depth, self._count
        else:
            window.m_start_pt, window.k_start_pt = self._offset, k
            window.m_extension, window.k_extension = self._count, depth
        load_data(target, self._chunk, window, _KEEP_REGISTERS)

    def _load_2d(self, target: LocalTensor, k: int, depth: int) -> None:
        """B with K contiguous is ZN already."""
        strips, stride, blocks = self._count // FRACTAL_ROWS, self._rows // FRACTAL_ROWS, ceil_div(depth, self._width)
        first = k // self._width * stride + self._offset // FRACTAL_ROWS
        if strips == stride and strips * blocks <= _MAX_REPEATS:
            load_data(target, self._chunk, LoadData2DParams(first, strips * blocks, 1))
            return
        for block in range(blocks):
            load_data(
                target[block * self._count * self._width],
                self._chunk,
                LoadData2DParams(first + block * stride, strips, 1),
            )

    def _load_squares(self, target: LocalTensor, k: int, depth: int) -> None:
        side = self._width
        across, down, stride, fractals = (
            self._count // side,
            ceil_div(depth, side),
            self._rows // side,
            side // FRACTAL_ROWS,
        )
        first = self._offset // side * stride + k // side
        if self._is_a:
            for square in range(across):
                params = LoadData2dTransposeParams(first + square * stride, down, 1, 0, down - 1)
                load_data_with_transpose(target[square * down * side * side], self._chunk, params)
        else:
            for square in range(down):
                params = LoadData2dTransposeParams(first + square, across, stride, fractals - 1, 0)
                load_data_with_transpose(target[square * across * side * side], self._chunk, params)

"""Brings A or B through L1 into L0, in whichever way its type, its orientation and the chip allow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.dtypes import int8, int16
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, ceil_div, round_up
from ascemu.isa.instructions.scalar import ROUTINE, Routine
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.lang.core import current
from ascemu.lang.cube.load_params import (
    FmatrixMode,
    InitConstValueParams,
    IsResetLoad3dConfig,
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParams,
    LoadData3DParamsV2,
)
from ascemu.lang.cube.loads import fill, load_data, load_data_with_transpose, set_fmatrix
from ascemu.lang.cube.state import CubeRegisters
from ascemu.lang.matmul.fetching import copy_block, copy_block_turned, element_at
from ascemu.lang.matmul.geometry import Side
from ascemu.lang.matmul.slots import Slots
from ascemu.lang.matmul.work import Matrix, Product
from ascemu.lang.tensor import LocalTensor

_KEEP_REGISTERS = IsResetLoad3dConfig(False, False)
_MAX_REPEATS = 255
_LOAD = (Routine.MATMUL_LOAD,)


class Feeder:
    """A chunk is what one buffer in L1 holds: NZ, `_rows` rows to a column of fractals.

    It arrives in one load, or a base tile at a time as each is first needed. Chunks that stay are reused.
    """

    def __init__(self, side: Side, is_a: bool, buffers: Sequence[LocalTensor], spec: ArchSpec) -> None:
        self._side, self._is_a, self.buffers = side, is_a, buffers
        self._width = block_elements(side.dtype)
        self._turned = side.k_rows and side.dtype is int8 and not spec.has(Feature.FIXPIPE)  # on its way into L1
        self._k_rows = side.k_rows and not self._turned  # in L1
        producer = Pipe.MTE3 if self._turned or side.home is Space.UB else Pipe.MTE2
        self._slots = Slots(len(buffers), producer, Pipe.MTE1) if buffers else None
        self._held: list[Any] = [None] * len(buffers)
        self._arrived: list[set[tuple[int, int]]] = [set() for _ in buffers]  # the corners of each chunk's loads
        self._window = LoadData3DParamsV2(en_transpose=self._k_rows, f_matrix_ctrl=not is_a)
        self._load = self._way_into_l0(spec)

    def _way_into_l0(self, spec: ArchSpec) -> Callable[[LocalTensor, int, int], None]:
        if spec.has(Feature.NZ_IN_L0A):
            return self._load_block
        if not self._k_rows:
            return self._load_3d if self._is_a else self._load_2d
        return self._load_3d if self._side.dtype.bits >= 16 else self._load_squares

    def close(self) -> None:
        if self._slots is not None:
            self._slots.close()
        del self._load  # that cycle would keep the launch's memories until Python next looks for cycles

    def start(self, product: Product, matrix: Matrix, first: int, count: int, total: int) -> None:
        """Prepare to feed `count` of the `total` rows of A or columns of B, from `first` on."""
        side = self._side
        self._product, self._matrix, self._k_end = product, matrix, 0
        self._chunk_depth = product.k if side.resident else side.step_k * side.base_k
        stays = ceil_div(product.k, self._chunk_depth) <= side.slots
        span = total if side.resident else side.base * (side.step if stays else 1)
        self._outer_start = first - first % span
        self._outer_size = min(span, total - self._outer_start)
        self._padded_outer = round_up(self._outer_size, side.outer_unit)
        self._offset, self._count = first - self._outer_start, round_up(count, side.outer_unit)
        self._source = product.version, matrix.tensor and matrix.tensor._ref, self._outer_start

    def origin(self) -> int | None:
        """The reference to which this tile's loads are relative, if they are plain copies from GM."""
        tensor = self._matrix.tensor
        if tensor is None or tensor._type.space is not Space.GM or self._slots is None or self._turned:
            return None
        return element_at(self._matrix, (0, self._outer_start) if self._side.k_rows else (self._outer_start, 0))._ref

    def snapshot(self) -> tuple[Any, ...]:
        """All that the tile's steps read, for a feeder that has an `origin`. Another tile's chunks count as none."""
        matrix, slots = self._matrix, self._slots
        assert matrix.tensor is not None and slots is not None
        chunks = tuple(
            (held[1], frozenset(arrived)) if held and held[0] == self._source else None
            for held, arrived in zip(self._held, self._arrived, strict=True)
        )
        feature_map = current().state(CubeRegisters).feature_maps[not self._is_a]
        layout = self._side, matrix.tensor._type, matrix.nz, matrix.pitch, *[buffer._ref for buffer in self.buffers]
        return chunks, slots.snapshot(), feature_map, layout, self._outer_size, self._offset, self._count

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        chunks, slots, feature_map, *_ = snapshot
        for slot, chunk in enumerate(chunks):
            if chunk is not None:
                self._held[slot], self._arrived[slot] = (self._source, chunk[0]), set(chunk[1])
        assert self._slots is not None
        self._slots.restore(slots)
        current().state(CubeRegisters).feature_maps[not self._is_a] = feature_map

    def fetch(self, k: int, depth: int) -> None:
        """See that L1 holds this step along K."""
        if k >= self._k_end:
            self._open_chunk(k - k % self._chunk_depth)
        if self._slots is None:
            return
        k -= self._k_start
        corner = (self._offset, k) if self._side.by_base_tiles else (0, 0)
        if corner not in self._arrived[self._slot]:
            self._arrived[self._slot].add(corner)
            if self._side.by_base_tiles:
                self._bring(self._offset, min(self._side.base, self._outer_size - self._offset), k, depth)
            else:
                self._bring(0, self._outer_size, 0, self._k_end - self._k_start)
            self._slots.publish(self._slot)

    def feed(self, target: LocalTensor, k: int, depth: int) -> None:
        self._load(target, k if self._slots is None else k - self._k_start, depth)

    def finish(self, k_end: int, last: bool) -> None:
        """Free a chunk that has been read up to `k_end`. `last` says that this tile of C needs no more."""
        if self._slots is not None and (last or k_end >= self._k_end):
            self._slots.release(self._slot)

    def _open_chunk(self, k: int) -> None:
        self._k_start, self._k_end = k, min(k + self._chunk_depth, self._product.k)
        outer, depth = self._padded_outer, round_up(self._k_end - k, self._side.k_unit)
        self._rows, self._window.channel_size = (depth, outer) if self._k_rows else (outer, depth)
        if self._slots is None:
            self._chunk: Any = self._matrix.tensor
        else:
            key = self._source, k
            if key in self._held:
                self._slot = self._held.index(key)
            else:
                self._slot = self._slots.acquire()
                self._held[self._slot] = key
                self._arrived[self._slot].clear()
            self._chunk = self.buffers[self._slot]
        if self._load == self._load_3d:
            set_fmatrix(1, self._rows, (0, 0, 0, 0), FmatrixMode(not self._is_a))

    def _bring(self, offset: int, count: int, k: int, depth: int) -> None:
        """Load `count` × `depth` of the chunk, from `offset` along its outer dimension and `k` along K."""
        current().issue(ROUTINE, _LOAD, immediate=1)
        row, column = (k, offset) if self._k_rows else (offset, k)
        target = self._chunk[column * self._rows + row * self._width]
        corner, shape = (self._outer_start + offset, self._k_start + k), (count, depth)
        if self._side.k_rows:
            corner, shape = corner[::-1], shape[::-1]
        rows, strips = shape[0], ceil_div(shape[1], self._width)
        if self._matrix.tensor is None:
            fill(target, InitConstValueParams(strips, rows, self._rows - rows, self._matrix.constant))
        elif self._turned:
            copy_block_turned(target, self._matrix, corner, shape, self._rows, self._product.scratch)
        else:
            copy_block(target, self._matrix, corner, shape, self._rows)
        missing = -depth % self._width
        if self._k_rows and self._side.dtype is int8 and missing:  # Mmad reads int8 in groups of 32 along K
            padding = target[rows * BLOCK_BYTES].reinterpret_cast(int16)
            fill(padding, InitConstValueParams(strips, missing, self._rows - missing, 0))

    def _load_block(self, target: LocalTensor, k: int, depth: int) -> None:
        """Where both L0A and L0B have K as their outer axis, one load serves every case."""
        along_k, outer = (k, depth), (self._offset, self._count)
        (row, rows), (column, columns) = (along_k, outer) if self._k_rows else (outer, along_k)
        block = LoadData2DParamsV2(
            m_start_position=row // FRACTAL_ROWS,
            k_start_position=column // self._width,
            m_step=round_up(rows, self._side.k_unit if self._k_rows else FRACTAL_ROWS) // FRACTAL_ROWS,
            k_step=ceil_div(columns, self._width),
            src_stride=self._rows // FRACTAL_ROWS,
            dst_stride=self._count // FRACTAL_ROWS,
            if_transpose=self._k_rows,
        )
        load_data(target, self._chunk, block)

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

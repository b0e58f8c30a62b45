"""The cube core's pipeline from GM to L0C and back, with the choices in which the measured matmuls differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ascemu import asc
from ascemu.isa.arch import Feature
from ascemu.isa.instructions.scalar import ROUTINE, Routine
from ascemu.lang.core import current
from benchmarks.silicon.kernels.common import DTYPES, handshake, load_as_nz, pieces, round_up

Event = asc.HardEvent
_L0_HALF_BYTES = 32 << 10
_CHAINED_FRACTALS = 10  # Mmads of fewer result fractals need a barrier between them


class Tile(NamedTuple):
    """A piece of C. `b_offset` is where its B matrix starts, in elements."""

    row: int
    rows: int
    column: int
    columns: int
    b_offset: int = 0


class Chunk(NamedTuple):
    """What one copy brings to L1: `width` rows of A or columns of B, over `depth` of K."""

    offset: int
    first: int
    width: int
    k: int
    depth: int


@dataclass(frozen=True)
class Design:
    base_k: int
    a_depth: int  # of K in one copy to L1
    b_depth: int
    dtype: str = "fp16"
    b_layout: str = "k"  # K is contiguous, or "n", or "nz"
    l1_buffers: int = 2
    prefetch: str = "tile"  # the next chunk is asked for early within a "tile", "across" tiles, or "never"
    paired: bool = False  # A and B share their flags
    staggered: bool = False  # core b starts at chunk b of K
    unit_flag: bool = True
    library: str | None = None  # it stands for the Matmul library, with a "run-time" or a "constant" tiling


class _Feed:
    """One operand's chunks, in order, through its L1 buffers."""

    def __init__(
        self,
        uses: list[tuple[int, Chunk]],
        buffers: list[asc.LocalTensor],
        first_event: int,
        copy: Callable[[asc.LocalTensor, Chunk], None],
    ) -> None:
        """`uses` are the tile number and chunk of each use. A chunk that is used again at once stays in L1."""
        self.chunks = [use for index, use in enumerate(uses) if index == 0 or use[1] != uses[index - 1][1]]
        self.buffers, self.first_event, self.copy = buffers, first_event, copy
        self.waits = self.signals = True
        self.requested, self.current = 0, -1
        self.chunk = Chunk(-1, 0, 0, 0, 0)

    def _event(self, index: int) -> int:
        return self.first_event + index % len(self.buffers)

    def request(self, index: int) -> None:
        if index != self.requested or index >= len(self.chunks):
            return
        if self.waits and index >= len(self.buffers):
            asc.wait_flag(Event.MTE1_MTE2, self._event(index))
        self.copy(self.buffers[index % len(self.buffers)], self.chunks[index][1])
        if self.signals:
            asc.set_flag(Event.MTE2_MTE1, self._event(index))
        self.requested += 1

    def holds(self, offset: int, first: int, k: int) -> bool:
        chunk = self.chunk
        return chunk.k <= k < chunk.k + chunk.depth and chunk.first == first and chunk.offset == offset

    def release(self) -> None:
        if self.waits and 0 <= self.current < len(self.chunks) - len(self.buffers):
            asc.set_flag(Event.MTE1_MTE2, self._event(self.current))

    def move_on(self) -> None:
        self.current += 1
        self.request(self.current)
        self.chunk, self.local = self.chunks[self.current][1], self.buffers[self.current % len(self.buffers)]

    def await_chunk(self) -> None:
        if self.signals:
            asc.wait_flag(Event.MTE2_MTE1, self._event(self.current))

    def prefetch(self, tile: int | None) -> None:
        following = self.chunks[self.current + 1 : self.current + 2]
        if following and tile in (None, following[0][0]):
            self.request(self.current + 1)


class Pipeline:
    """C = A × B for some tiles, where A is M×K, row-major, and B is K×N."""

    def __init__(self, design: Design, a: asc.GlobalTensor, b: asc.GlobalTensor, n: int, k: int) -> None:
        self.design, self.a, self.b, self.n, self.k = design, a, b, n, k
        self.dtype = DTYPES[design.dtype]
        self.c0 = 32 // self.dtype.sizeof()  # elements across a fractal
        self.both_nz = current().launch.spec.has(Feature.NZ_IN_L0A) and design.b_layout == "k"
        self.l0c = asc.LocalTensor(asc.int32 if design.dtype == "int8" else asc.float32, asc.TPosition.CO1)
        self.l0 = [
            [asc.LocalTensor(self.dtype, at, half * _L0_HALF_BYTES) for at in (asc.TPosition.A2, asc.TPosition.B2)]
            for half in range(2)
        ]

    def _charge(self, run_time: Routine, constant: Routine) -> None:
        """The scalar work that `asc.adv.Matmul` would do here."""
        if self.design.library:
            current().issue(ROUTINE, (constant if self.design.library == "constant" else run_time,), immediate=1)

    def _chunks(self, depth: int) -> list[tuple[int, int]]:
        chunks = list(pieces(0, self.k, depth))
        turn = asc.get_block_idx() % len(chunks) if self.design.staggered else 0
        return chunks[turn:] + chunks[:turn]

    def _feeds(self, tiles: Sequence[Tile]) -> tuple[_Feed, _Feed]:
        design, size = self.design, self.dtype.sizeof()
        a_bytes = round_up(max(tile.rows for tile in tiles), 16) * design.a_depth * size
        b_bytes = round_up(max(tile.columns for tile in tiles), max(16, self.c0)) * design.b_depth * size
        slots = range(design.l1_buffers)
        a = _Feed(
            [(i, Chunk(0, t.row, t.rows, *k)) for i, t in enumerate(tiles) for k in self._chunks(design.a_depth)],
            [asc.LocalTensor(self.dtype, asc.TPosition.A1, slot * a_bytes) for slot in slots],
            0,
            self._copy_a,
        )
        b_chunks = self._chunks(design.b_depth)
        b = _Feed(
            [(i, Chunk(t.b_offset, t.column, t.columns, *k)) for i, t in enumerate(tiles) for k in b_chunks],
            [asc.LocalTensor(self.dtype, asc.TPosition.B1, len(slots) * a_bytes + slot * b_bytes) for slot in slots],
            len(slots),
            self._copy_b,
        )
        a.signals = b.waits = not design.paired
        return a, b

    def _copy_a(self, local: asc.LocalTensor, chunk: Chunk) -> None:
        self._charge(Routine.MATMUL_LOAD, Routine.MATMUL_LOAD)
        load_as_nz(local, self.a[chunk.first * self.k + chunk.k], chunk.width, chunk.depth, self.k)

    def _copy_b(self, local: asc.LocalTensor, chunk: Chunk) -> None:
        self._charge(Routine.MATMUL_LOAD, Routine.MATMUL_LOAD)
        offset, first, width, k, depth = chunk
        if self.design.b_layout == "k":
            load_as_nz(local, self.b[offset + first * self.k + k], width, depth, self.k)
        elif self.design.b_layout == "n":
            load_as_nz(local, self.b[offset + k * self.n + first], depth, width, self.n)
        else:
            strips = asc.DataCopyParams(round_up(width, self.c0) // self.c0, depth, self.k - depth, 0)
            asc.data_copy(local, self.b[offset + first * self.k + k * self.c0], strips)

    def _load_b(self, target: asc.LocalTensor, feed: _Feed, k: int, depth: int) -> None:
        c0, chunk = self.c0, feed.chunk
        columns = round_up(chunk.width, max(16, c0))
        load: Callable[..., None]
        if self.design.b_layout == "k":
            load, params, pitch = asc.load_data, _strip(columns // 16, 1, False), columns
        elif c0 == 16:
            load, params, pitch = asc.load_data, _strip(columns // 16, chunk.depth // 16, True), c0
        else:
            load, pitch = asc.load_data_with_transpose, c0
            params = asc.LoadData2dTransposeParams(0, columns // c0, chunk.depth // c0, 1, 0)
        for first in range(0, depth, c0):
            load(target[first * columns], feed.local[(k - chunk.k + first) * pitch], params)

    def products(self, tiles: Sequence[Tile]) -> Iterator[Tile]:
        """Multiply each tile in turn, and yield it once its last Mmad has been issued."""
        if not tiles:
            return
        design, (a, b) = self.design, self._feeds(tiles)
        chunks = self._chunks(max(design.a_depth, design.b_depth))
        steps = [step for k, depth in chunks for step in pieces(k, k + depth, design.base_k)]
        issued = 0
        self._charge(Routine.MATMUL_START, Routine.MATMUL_START_CONSTANT)
        for number, tile in enumerate(tiles):
            rows = round_up(tile.rows, 16)
            for position, (k, depth) in enumerate(steps):
                self._charge(Routine.MATMUL_STEP, Routine.MATMUL_STEP_CONSTANT)
                needs = ((a, 0, tile.row), (b, tile.b_offset, tile.column))
                changing = [feed for feed, offset, first in needs if not feed.holds(offset, first, k)]
                for action in (_Feed.release, _Feed.move_on, _Feed.await_chunk):
                    for feed in changing:
                        action(feed)

                half = issued % 2
                left, right = self.l0[half]
                if issued >= 2:
                    asc.wait_flag(Event.M_MTE1, half)
                if self.both_nz:
                    for target, feed in ((left, a), (right, b)):
                        asc.load_data(target, feed.local, _block(feed.chunk.width, k - feed.chunk.k, depth, self.c0))
                else:
                    asc.load_data(left, a.local, _window(rows, a.chunk.depth, k - a.chunk.k, depth))
                    self._load_b(right, b, k, depth)
                handshake(Event.MTE1_M, half)
                unit_flag = (3 if position == len(steps) - 1 else 2) if design.unit_flag else 0
                asc.mmad(self.l0c, left, right, _product(rows, tile.columns, depth, unit_flag, position == 0))
                if rows * round_up(tile.columns, 16) < _CHAINED_FRACTALS * 256:
                    asc.pipe_barrier(asc.PipeID.PIPE_M)
                issued += 1
                if issued + 2 <= len(tiles) * len(steps):
                    asc.set_flag(Event.M_MTE1, half)
                if design.prefetch != "never":
                    for feed in changing if design.prefetch == "across" else reversed(changing):
                        feed.prefetch(None if design.prefetch == "across" else number)
            yield tile

    def write_out(self, c: asc.GlobalTensor, pitch: int, tile: Tile) -> None:
        narrows = c.dtype is asc.float16
        params = asc.FixpipeParamsV220(tile.columns, tile.rows, round_up(tile.rows, 16), pitch)
        params.quant_pre = asc.QuantModes.F322F16 if narrows else asc.QuantModes.NoQuant
        if self.design.unit_flag:
            params.unit_flag = 3
            asc.fixpipe(c, self.l0c, params)
        else:
            handshake(Event.M_FIX)
            asc.fixpipe(c, self.l0c, params)
            handshake(Event.FIX_M)


@cache
def _strip(fractals: int, stride: int, transposed: bool) -> Any:
    return asc.LoadData2DParams(0, fractals, stride, if_transpose=transposed)


@cache
def _window(rows: int, channels: int, k: int, depth: int) -> asc.LoadData3DParamsV2:
    return asc.LoadData3DParamsV2(l1_w=rows, channel_size=channels, k_extension=depth, m_extension=rows, k_start_pt=k)


@cache
def _block(width: int, k: int, depth: int, c0: int) -> asc.LoadData2DParamsV2:
    strips = round_up(width, 16) // 16
    return asc.LoadData2DParamsV2(
        k_start_position=k // c0, m_step=strips, k_step=depth // c0, src_stride=strips, dst_stride=strips
    )


@cache
def _product(m: int, n: int, k: int, unit_flag: int, first: bool) -> asc.MmadParams:
    return asc.MmadParams(m, n, k, unit_flag=unit_flag, cmatrix_init_val=first)

"""A matrix product on one cube core: GM -> L1 -> L0A and L0B -> Mmad -> L0C -> GM, on the 310P by way of UB."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle

from ascemu import asc
from ascemu.kernels.common import BLOCK, ceil_div, chip_has, copy_rows, new_queue, round_up, scratch
from ascemu.kernels.cube.operands import FRACTAL, Left, Loader, Matrix, OperandType, Right, RightTransposed, square_side
from ascemu.kernels.cube.tiling import ACCUMULATOR, CubeTiling

_CHAINED_FRACTALS = 10  # with a smaller result than this, the hardware does not order one Mmad after the last
_NARROWING = {asc.float16: asc.QuantModes.F322F16, asc.bfloat16: asc.QuantModes.F322BF16}
_AS_FRACTALS = asc.DataCopyEnhancedParams(asc.BlockMode.BLOCK_MODE_MATRIX)


def _in_turn(
    pipe: asc.TPipe, position: asc.TPosition, dtype: asc.DataType, count: int, nbytes: int
) -> Iterator[asc.LocalTensor]:
    """Buffers in the order in which a queue would give them out, but without its flags."""
    buffers = [asc.TBuf(position) for _ in range(count)]
    for buffer in buffers:
        pipe.init_buffer(buffer, nbytes)
    return cycle([buffer.get(dtype) for buffer in buffers])


def _by_fixpipe(c: Matrix, sums: asc.LocalTensor, height: int) -> None:
    rounding = _NARROWING.get(c.data.dtype, asc.QuantModes.NoQuant)
    asc.fixpipe(c.data, sums, asc.FixpipeParamsV220(c.columns, c.rows, height, c.pitch, rounding))


@asc.jit
class _ThroughUb:
    """Without Fixpipe, the vector pipe brings a band of fractals to UB and joins them into rows."""

    def __init__(self, pipe: asc.TPipe, t: CubeTiling) -> None:
        self.fractals = scratch(pipe, asc.float32, FRACTAL * t.tile_n)
        self.queue = new_queue(pipe, asc.TPosition.VECOUT, t.buffers, FRACTAL * t.tile_n * ACCUMULATOR)

    def __call__(self, c: Matrix, sums: asc.LocalTensor, height: int) -> None:
        dtype, strips = c.data.dtype, ceil_div(c.columns, FRACTAL)
        fractals, row_blocks = self.fractals.reinterpret_cast(dtype), FRACTAL * dtype.sizeof() // BLOCK
        one_band = asc.DataCopyParams(strips, 1, height // FRACTAL - 1, 0)
        one_strip = asc.DataCopyParams(FRACTAL, row_blocks, 0, (strips - 1) * row_blocks)
        for top in range(0, c.rows, FRACTAL):
            asc.data_copy(fractals, sums[top * FRACTAL], one_band, _AS_FRACTALS)
            rows = self.queue.alloc_tensor(dtype)
            for strip in range(strips):
                asc.data_copy(rows[strip * FRACTAL], fractals[strip * FRACTAL * FRACTAL], one_strip)
            self.queue.enque(rows)

            rows, band = self.queue.deque(dtype), c.part(top, 0, FRACTAL, c.columns)
            copy_rows(band.data, rows, band.rows, c.columns, c.pitch, strips * FRACTAL)
            self.queue.free_tensor(rows)


@asc.jit
class Cube:
    """Makes one result tile at a time: `start`, then `add_product` once or more, then `store`."""

    def __init__(self, pipe: asc.TPipe, dtype: asc.DataType, t: CubeTiling, left_l1_bytes: int = 0) -> None:
        self.dtype, self.tiling = dtype, t
        self.sum_type = asc.int32 if dtype.is_int() else asc.float32
        size = dtype.sizeof()
        left, right = t.tile_m * size, round_up(t.tile_n, square_side(size)) * size  # bytes for each k
        self.a1 = new_queue(pipe, asc.TPosition.A1, t.buffers, max(left_l1_bytes or left * t.chunk_k, FRACTAL * BLOCK))
        self.a2 = new_queue(pipe, asc.TPosition.A2, t.buffers, left * t.tile_k)
        # B always moves together with A, so the flags of A's queues guard its buffers too, at half the scalar work.
        self.b1 = _in_turn(pipe, asc.TPosition.B1, dtype, t.buffers, right * t.chunk_k)
        self.b2 = _in_turn(pipe, asc.TPosition.B2, dtype, t.buffers, right * t.tile_k)
        self.co1 = new_queue(pipe, asc.TPosition.CO1, t.accumulators, t.tile_m * t.tile_n * ACCUMULATOR)
        self.move_out = _by_fixpipe if chip_has("fixpipe") else _ThroughUb(pipe, t)

    def multiply(self, c: Matrix, a: Matrix, b: Matrix, transpose_b: bool = False) -> None:
        """c = a @ b, or a @ bᵀ, for one tile's rows and any number of columns."""
        tile_n, k = self.tiling.tile_n, a.columns
        for left in range(0, c.columns, tile_n):
            tile = c.part(0, left, c.rows, tile_n)
            self.start(tile.rows, tile.columns)
            right = RightTransposed(b.part(left, 0, tile_n, k)) if transpose_b else Right(b.part(0, left, k, tile_n))
            self.add_product(Left(a), right, k)
            self.store(tile)

    def start(self, m: int, n: int, bias: asc.LocalTensor | None = None) -> None:
        """Begin a tile from zeros, or from a row in the bias table."""
        self.m, self.n, self.bias = m, n, bias
        # With m = 1 the cube would read A as a plain row instead of as fractals.
        self.params = asc.MmadParams(max(m, 2), n, cmatrix_init_val=bias is None)
        self.is_empty = True
        self.is_chained = (m // FRACTAL) * (n // FRACTAL) >= _CHAINED_FRACTALS
        self.sums = self.co1.alloc_tensor(self.sum_type)

    def add_product(self, left: OperandType, right: OperandType, k: int) -> None:
        chunk_k, tile_k = self.tiling.chunk_k, self.tiling.tile_k
        k = max(k, 1)  # an empty product still has to write its zeros
        for start in range(0, k, chunk_k):
            chunk = range(start, min(start + chunk_k, k))
            a, b = self.a1.alloc_tensor(self.dtype), next(self.b1)
            left.fetch(a, self.m, chunk)
            right.fetch(b, self.n, chunk)
            self.a1.enque(a)

            a = self.a1.deque(self.dtype)
            load_a, load_b = left.loader(a, self.m, chunk), right.loader(b, self.n, chunk)
            for offset in range(0, len(chunk), tile_k):
                self.step(load_a, load_b, offset, min(tile_k, len(chunk) - offset))
            self.a1.free_tensor(a)

    def step(self, load_a: Loader, load_b: Loader, offset: int, depth: int) -> None:
        a, b = self.a2.alloc_tensor(self.dtype), next(self.b2)
        load_a(a, offset, depth)
        load_b(b, offset, depth)
        self.a2.enque(a)

        a, params = self.a2.deque(self.dtype), self.params
        if not (self.is_chained or self.is_empty):
            asc.pipe_barrier(asc.PipeID.PIPE_M)
        params.k = depth
        asc.mmad(self.sums, a, b, self.bias, params)
        self.is_empty, self.bias, params.cmatrix_init_val = False, None, False
        self.a2.free_tensor(a)

    def store(self, c: Matrix) -> None:
        """Write the tile's top left corner, as large as `c` and rounded to its type."""
        self.co1.enque(self.sums)
        sums = self.co1.deque(self.sum_type)
        self.move_out(c, sums, round_up(self.m, FRACTAL))
        self.co1.free_tensor(sums)

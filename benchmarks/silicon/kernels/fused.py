"""Matmuls whose tiles the vector cores finish."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascemu import asc
from benchmarks.silicon.kernels.common import Launched, PingPong, array, gm, load_rows, pieces, queue, scratch, ub
from benchmarks.silicon.kernels.cube import TO_CUBE, TO_VECTOR, WITHIN_BLOCK
from benchmarks.silicon.kernels.matmul import block_tiles
from benchmarks.silicon.kernels.pipeline import Design, Pipeline, Tile

__all__ = ["grouped_dequant_matmul", "matmul_gelu"]

Address = asc.GlobalAddress
VECIN, VECOUT = asc.TPosition.VECIN, asc.TPosition.VECOUT


def _gelu(y: asc.LocalTensor, x: asc.LocalTensor, count: int) -> None:
    """Auto-sync puts a barrier between these, as each needs the one before."""
    asc.mul(y, x, x, count)
    asc.mul(y, y, x, count)
    asc.muls(y, y, 0.044715, count)
    asc.add(y, x, y, count)
    _times_sigmoid(y, x, y, 1.595769, count)


def _times_sigmoid(y: asc.LocalTensor, x: asc.LocalTensor, of: asc.LocalTensor, factor: float, count: int) -> None:
    asc.muls(y, of, -factor, count)
    asc.exp(y, y, count)
    asc.adds(y, y, 1.0, count)
    asc.div(y, x, y, count)


def matmul_gelu(
    shape: Sequence[int],
    cores: int,
    block: Sequence[int],
    base: Sequence[int],
    grid_rows: int,
    design: Mapping[str, Any],
) -> Launched:
    """Each fp32 tile goes to C, and the two vector cores then replace a half of it each by its GELU."""
    m, n, k = shape

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def kernel(a: Address, b: Address, c: Address) -> None:
        tiles = block_tiles(asc.get_block_idx() // asc.get_task_ratio(), shape, block, base, grid_rows)
        if asc.ascend_is_aic():
            pipeline = Pipeline(Design(**design), gm(a), gm(b), n, k)
            for tile in pipeline.products(tiles):
                pipeline.write_out(gm(c)[tile.row * n + tile.column], n, tile)
                asc.cross_core_set_flag(TO_VECTOR, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
            return
        flags, x, y = PingPong(1, len(tiles)), ub(0, asc.float32), ub(2 * base[0] * base[1], asc.float32)
        for index, tile in enumerate(tiles):
            rows, gap = tile.rows // 2, 4 * (n - tile.columns)
            half = gm(c)[(tile.row + asc.get_sub_block_idx() * rows) * n + tile.column]
            asc.cross_core_wait_flag(TO_VECTOR)
            flags.before_load(index)
            load_rows(x, half, rows, 4 * tile.columns, gap)
            flags.before_compute(index)
            _gelu(y, x, rows * tile.columns)
            flags.before_store(index)
            asc.data_copy_pad(half, y, asc.DataCopyExtParams(rows, 4 * tile.columns, 0, gap))
            flags.after_store(index)

    return Launched(kernel[cores](array(m * k), array(k * n), array(m * n, asc.float32)))


class _Epilogue:
    """Scales int32 rows by channel and by row, applies the fast GELU and stores them as fp16."""

    def __init__(self, rows: int, columns: int) -> None:
        self.pipe, self.columns, size = asc.TPipe(), columns, rows * columns
        self.sums, self.results = queue(self.pipe, VECIN, 2, 4 * size), queue(self.pipe, VECOUT, 2, 2 * size)
        self.channel_scales, self.row_scales = (queue(self.pipe, VECIN, 2, 4 * count) for count in (columns, 64))
        self.values, self.spread, self.work = (scratch(self.pipe, size, asc.float32) for _ in range(3))

    @staticmethod
    def fetch(through: asc.TQue, source: asc.GlobalTensor, count: int) -> asc.LocalTensor:
        local = through.alloc_tensor(source.dtype)
        load_rows(local, source, 1, 4 * count)
        through.enque(local)
        return through.deque(source.dtype)

    def finish(self, sums: asc.LocalTensor, by_row: asc.LocalTensor, by_channel: asc.LocalTensor, rows: int) -> None:
        """The instructions of the library's Broadcast, AscendDequant and FasterGelu."""
        columns, count, blocks = self.columns, rows * self.columns, self.columns // 8
        asc.brcb(self.work, by_row, -(-rows // 8), asc.BrcbRepeatParams())
        for first in range(0, columns, 64):
            asc.copy(self.spread[first], self.work, 64, rows, asc.CopyRepeatParams(1, 0, blocks, 1))
        self.row_scales.free_tensor(by_row)
        asc.cast(self.work, sums, asc.RoundMode.CAST_RINT, count)
        for first in range(0, count, columns):
            asc.mul(self.values[first], self.work[first], by_channel, columns)
        self.sums.free_tensor(sums)
        asc.mul(self.values, self.values, self.spread, count)
        _times_sigmoid(self.work, self.values, self.values, 1.702, count)
        result = self.results.alloc_tensor(asc.float16)
        asc.cast(result, self.work, asc.RoundMode.CAST_RINT, count)
        self.results.enque(result)

    def store(self, target: asc.GlobalTensor, rows: int, pitch: int) -> None:
        result = self.results.deque(asc.float16)
        asc.data_copy_pad(target, result, asc.DataCopyExtParams(rows, 2 * self.columns, 0, 2 * (pitch - self.columns)))
        self.results.free_tensor(result)


def grouped_dequant_matmul(
    shape: Sequence[int],
    groups: int,
    cores: int,
    vectors: int,
    block: Sequence[int],
    base: Sequence[int],
    ring: int,
    vector_rows: int,
    design: Mapping[str, Any],
) -> Launched:
    """Int8 products, each group of rows with its own weights, pass to the vector cores through a ring in GM."""
    (m, n, k), slot = shape, base[0] * base[1]
    blocks = [(*band, *strip) for band in pieces(0, m, block[0]) for strip in pieces(0, n, block[1])]

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2 if vectors == 2 else asc.KernelType.MIX_AIC_1_1)
    def kernel(a: Address, b: Address, scales: Address, row_scales: Address, rings: Address, c: Address) -> None:
        core = asc.get_block_idx() // asc.get_task_ratio()
        tiles = [
            Tile(row, rows, *strip, row // (m // groups) * k * n)
            for row, rows, column, columns in blocks[core::cores]
            for strip in pieces(column, column + columns, base[1])
        ]
        slots = [gm(rings)[(core * ring + index) * slot] for index in range(ring)]
        if asc.ascend_is_aic():
            pipeline = Pipeline(Design(**design), gm(a), gm(b), n, k)
            for index, tile in enumerate(pipeline.products(tiles)):
                if index >= ring:
                    asc.cross_core_wait_flag(TO_CUBE)
                pipeline.write_out(slots[index % ring], base[1], tile)
                asc.cross_core_set_flag(TO_VECTOR, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
            return
        epilogue, turn = _Epilogue(vector_rows, base[1]), 0
        for index, tile in enumerate(tiles):
            by_channel = epilogue.fetch(epilogue.channel_scales, gm(scales)[tile.b_offset // k + tile.column], base[1])
            asc.cross_core_wait_flag(TO_VECTOR)
            for first, rows in pieces(0, tile.rows, vector_rows):
                turn += 1
                if turn % vectors == asc.get_sub_block_idx():
                    sums = epilogue.fetch(epilogue.sums, slots[index % ring][first * base[1]], rows * base[1])
                    by_row = epilogue.fetch(epilogue.row_scales, gm(row_scales)[tile.row + first], rows)
                    epilogue.finish(sums, by_row, by_channel, rows)
                    epilogue.store(gm(c)[(tile.row + first) * n + tile.column], rows, n)
            epilogue.channel_scales.free_tensor(by_channel)
            if index + ring < len(tiles):
                asc.cross_core_set_flag(TO_CUBE, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)

    inputs = array(m * k, asc.int8), array(groups * k * n, asc.int8), array(groups * n, asc.float32)
    return Launched(kernel[cores](*inputs, array(m, asc.float32), array(cores * ring * slot, asc.int32), array(m * n)))

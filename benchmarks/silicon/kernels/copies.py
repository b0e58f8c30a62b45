"""Kernels that only move data."""

from collections.abc import Sequence

from ascemu import asc
from benchmarks.silicon.kernels.common import (
    Launched,
    PingPong,
    array,
    gm,
    load_as_nz,
    load_rows,
    pieces,
    share,
    ub,
)

__all__ = ["l0a_loop", "l1_stream", "nd_to_nz", "tile_reads", "ub_stream"]

Address = asc.GlobalAddress
AIC_ONLY, AIV_ONLY = asc.KernelType.AIC_ONLY, asc.KernelType.AIV_ONLY


def tile_reads(
    shape: Sequence[int],
    tile: Sequence[int],
    cores: int,
    to_l1: bool,
    order: str,
    slices: int,
    passes: int,
    bypass: bool,
) -> Launched:
    """Read a matrix tile by tile. Each core reads its "own" rows, or all of them in the "same" or a "rotated" order."""
    rows, columns = shape

    @asc.jit(kernel_type=AIC_ONLY if to_l1 else AIV_ONLY)
    def kernel(address: Address) -> None:
        x, core = gm(address, bypass), asc.get_block_idx()
        local = asc.LocalTensor(asc.float16, asc.TPosition.A1) if to_l1 else ub(0)
        mine = share(rows, cores, core) if order == "own" else range(rows)
        bands = list(pieces(mine.start, mine.stop, tile[0]))
        if order == "rotated":
            bands = bands[core:] + bands[:core]
        for part in (share(columns, slices, index) for index in range(slices) for _ in range(passes)):
            for row, height in bands:
                for column, width in pieces(part.start, part.stop, tile[1]):
                    if to_l1:
                        load_as_nz(local, x[row * columns + column], height, width, columns)
                    else:
                        load_rows(local, x[row * columns + column], height, 2 * width, 2 * (columns - width))

    return Launched(kernel[cores](array(rows * columns)))


def l1_stream(cores: int, copies: int, copy_bytes: int, span_bytes: int) -> Launched:
    """Each core cycles through its own span of GM."""

    @asc.jit(kernel_type=AIC_ONLY)
    def kernel(address: Address) -> None:
        x, local = gm(address)[asc.get_block_idx() * span_bytes // 2], asc.LocalTensor(asc.float16, asc.TPosition.A1)
        for index in range(copies):
            asc.data_copy(local, x[index * copy_bytes % span_bytes // 2], copy_bytes // 2)

    return Launched(kernel[cores](array(cores * span_bytes // 2)))


def ub_stream(copies: int, copy_bytes: int) -> Launched:
    """Loads and stores side by side, each kind one at a time."""
    count = copy_bytes // 2

    @asc.jit(kernel_type=AIV_ONLY)
    def kernel(x: Address, y: Address) -> None:
        for first in range(0, copies * count, count):
            asc.data_copy(ub(0), gm(x)[first], count)
            asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
            asc.data_copy(gm(y)[first], ub(0), count)
            asc.pipe_barrier(asc.PipeID.PIPE_MTE3)

    return Launched(kernel[1](array(copies * count), array(copies * count)))


def l0a_loop(l1_bytes: int, loads: int, fractals: int) -> Launched:
    count = l1_bytes // 2

    @asc.jit(kernel_type=AIC_ONLY)
    def kernel(x: Address, y: Address) -> None:
        l1, l0a = asc.LocalTensor(asc.float16, asc.TPosition.A1), asc.LocalTensor(asc.float16, asc.TPosition.A2)
        asc.data_copy(l1, gm(x), count)
        for index in range(loads):
            asc.load_data(l0a, l1[index * fractals * 256 % count], asc.LoadData2DParams(0, fractals, 1))
        asc.data_copy(gm(y), l1, count)

    return Launched(kernel[1](array(count), array(count)))


def nd_to_nz(
    shape: Sequence[int], tile: Sequence[int], grid: Sequence[int], stride: int, buffers: Sequence[Sequence[int]]
) -> Launched:
    """Convert through UB with a strided vector Copy. `buffers` holds each set's input and output address."""
    rows, columns = shape
    bands, strips = list(pieces(0, rows, tile[0])), list(pieces(0, columns, tile[1]))

    @asc.jit(kernel_type=AIV_ONLY)
    def kernel(x: Address, z: Address) -> None:
        down, across = divmod(asc.get_block_idx(), grid[1])
        tiles = [
            (*bands[band], *strips[strip])
            for band in share(len(bands), grid[0], down)
            for strip in share(len(strips), grid[1], across)
        ]
        flags = PingPong(len(buffers), len(tiles))
        for index, (row, height, column, width) in enumerate(tiles):
            source, target = map(ub, buffers[index % len(buffers)])
            flags.before_load(index)
            load_rows(source, gm(x)[row * columns + column], height, 2 * width, 2 * (columns - width))
            flags.before_compute(index)
            asc.copy(target, source, width, height, asc.CopyRepeatParams(stride, 1, 1, width // 16))
            flags.before_store(index)
            bursts = asc.DataCopyParams(width // 16, height, stride - height, rows - height)
            asc.data_copy(gm(z)[column * rows + row * 16], target, bursts)
            flags.after_store(index)

    return Launched(kernel[grid[0] * grid[1]](array(rows * columns), array(rows * columns)))

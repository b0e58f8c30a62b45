"""Whole matmuls: how the tiles of C are dealt to the cores."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascemu import asc
from ascemu.report import Report
from benchmarks.silicon.kernels.common import DTYPES, MOST_INSTRUCTIONS, Launched, array, ceil_div, gm, pieces
from benchmarks.silicon.kernels.pipeline import Design, Pipeline, Tile

__all__ = ["block_matmul", "swizzled_matmul"]

Address = asc.GlobalAddress
_INSTRUCTIONS_A_STEP = 16
_SHORT_RUN_SIDE = 4  # a kernel that is too long is run with M and N this many times smaller


def block_tiles(
    core: int, shape: Sequence[int], block: Sequence[int], base: Sequence[int], grid_rows: int, m_outer: bool = False
) -> list[Tile]:
    """A core's block is at (core mod grid_rows, core div grid_rows), and again further down until C is covered."""
    column = core // grid_rows * block[1]
    strips = list(pieces(column, min(shape[1], column + block[1]), base[1]))
    tiles = []
    for row in range(core % grid_rows * block[0], shape[0], grid_rows * block[0]):
        here = [Tile(*band, *strip) for strip in strips for band in pieces(row, min(shape[0], row + block[0]), base[0])]
        tiles += sorted(here) if m_outer else here
    return tiles


def _launch(shape: Sequence[int], cores: int, design: Design, out: str, deal: Callable[[int], list[Tile]]) -> Report:
    m, n, k = shape

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def matmul(a: Address, b: Address, c: Address) -> None:
        pipeline = Pipeline(design, gm(a), gm(b), n, k)
        for tile in pipeline.products(deal(asc.get_block_idx())):
            pipeline.write_out(gm(c)[tile.row * n + tile.column], n, tile)

    dtype = DTYPES[design.dtype]
    return matmul[cores](array(m * k, dtype), array(k * n, dtype), array(m * n, DTYPES[out]))


def block_matmul(
    shape: Sequence[int],
    cores: int,
    block: Sequence[int],
    base: Sequence[int],
    grid_rows: int,
    m_outer: bool,
    out: str,
    design: Mapping[str, Any],
) -> Launched:
    (m, n, k), chosen, scale = shape, Design(**design), 1
    if (
        ceil_div(m, base[0]) * ceil_div(n, base[1]) * ceil_div(k, chosen.base_k) * _INSTRUCTIONS_A_STEP
        > MOST_INSTRUCTIONS
    ):
        m, n, *block = (ceil_div(side, _SHORT_RUN_SIDE) for side in (m, n, *block))
        scale = _SHORT_RUN_SIDE**2
    report = _launch(
        (m, n, k), cores, chosen, out, lambda core: block_tiles(core, (m, n), block, base, grid_rows, m_outer)
    )
    return Launched(report, scale)


def swizzled_matmul(
    shape: Sequence[int], cores: int, base: Sequence[int], band: int, by_columns: bool, design: Mapping[str, Any]
) -> Launched:
    """Tiles are numbered in bands of tile rows or columns, every other band backwards, and dealt round."""
    rows, columns = list(pieces(0, shape[0], base[0])), list(pieces(0, shape[1], base[1]))
    banded, along = (columns, rows) if by_columns else (rows, columns)
    tiles = [
        Tile(*outer, *inner) if by_columns else Tile(*inner, *outer)
        for first in range(0, len(banded), band)
        for outer in (along[::-1] if first // band % 2 else along)
        for inner in banded[first : first + band]
    ]
    chosen = Design(**design)
    return Launched(_launch(shape, cores, chosen, chosen.dtype, lambda core: tiles[core::cores]))

"""Whole matmuls: how the tiles of C are dealt to the cores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ascemu import asc
from ascemu.report import Report
from benchmarks.silicon.kernels.common import DTYPES, Launched, array, gm, pieces
from benchmarks.silicon.kernels.pipeline import Design, Pipeline, Tile

__all__ = ["block_matmul", "library_matmul", "swizzled_matmul"]

Address = asc.GlobalAddress
_LONGEST_ON_ONE_CORE = 1 << 36  # multiply-adds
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
    def deal(core: int) -> list[Tile]:
        return block_tiles(core, shape, block, base, grid_rows, m_outer)

    return Launched(_launch(shape, cores, Design(**design), out, deal))


def library_matmul(
    shape: Sequence[int],
    cores: int,
    block: Sequence[int],
    grid_rows: int,
    out: str,
    base: Sequence[int],
    steps: Sequence[int],
    l1_buffers: int,
    template: str,
    constant: bool,
    unit_flag: bool,
    b_layout: str,
) -> Launched:
    """`asc.adv.Matmul` on blocks dealt as in `block_tiles`. `steps` are the K steps in one load of A and of B."""
    (m, n, k), scale = shape, 1
    if cores == 1 and m * n * k > _LONGEST_ON_ONE_CORE:
        m, n, *block = (side // _SHORT_RUN_SIDE for side in (m, n, *block))
        scale = _SHORT_RUN_SIDE**2
    tiling = asc.adv.TCubeTiling(used_core_num=cores, m=m, n=n, k_a=k, k_b=k, step_m=1, step_n=1)
    tiling.single_core_m, tiling.single_core_n, tiling.single_core_k = *block, k
    tiling.base_m, tiling.base_n, tiling.base_k = base
    tiling.step_k_a, tiling.step_k_b = steps
    tiling.depth_a1, tiling.depth_b1 = (l1_buffers * step for step in steps)
    tiling.db_l0a = tiling.db_l0b = 2
    tiling.iterate_order = 0

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def kernel(a: Address, b: Address, c: Address) -> None:
        transposed, at, layout = b_layout == "k", asc.TPosition.GM, asc.CubeFormat.ND
        types = [asc.adv.MatmulType(at, layout, each.dtype, each is b and transposed) for each in (a, b, c)]
        config = (asc.adv.get_normal_config if template == "norm" else asc.adv.get_mdl_config)()
        config = replace(config, en_unit_flag=unit_flag)
        static = asc.adv.MatmulApiStaticTiling()
        static.cfg = config
        a_type, b_type, c_type = types
        matmul = asc.adv.Matmul(a_type, b_type, c_type, matmul_config=static if constant else config)
        asc.adv.register_matmul(asc.TPipe(), None, matmul, tiling)
        for row, rows, column, columns, _ in block_tiles(asc.get_block_idx(), (m, n), block, block, grid_rows):
            matmul.set_tensor_a(gm(a)[row * k])
            matmul.set_tensor_b(gm(b)[column * k if transposed else column], transposed)
            matmul.set_tail(rows, columns)
            matmul.iterate_all(gm(c)[row * n + column])
        matmul.end()

    return Launched(kernel[cores](array(m * k), array(k * n), array(m * n, DTYPES[out])), scale)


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

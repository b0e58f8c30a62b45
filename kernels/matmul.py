"""c = a @ b on the cube cores. Each core makes whole tiles of c, summing over K in L0C."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, ceil_div, cores_to_write, require_within_limit, round_up
from ascemu.kernels.cube.accuracy import product_tolerance
from ascemu.kernels.cube.core import Cube
from ascemu.kernels.cube.operands import FRACTAL, Left, Matrix, Right
from ascemu.kernels.cube.tiling import OPTIONS, CubeTiling, cube_tiling, require_cube_type, result_tile

INPUTS = ("float16", "bfloat16", "float32", "int8", "float16", "bfloat16")
OUTPUTS = ("float32", "float32", "float32", "int32", "float16", "bfloat16")
_BAND = 4  # rows of tiles; with more, too many cores queue for the same lines of b


@dataclass(frozen=True, kw_only=True)
class MatmulTiling(CubeTiling):
    m: int
    n: int
    k: int
    pad_to: int

    def corners(self, block: int) -> list[tuple[int, int]]:
        """Where a block's tiles start. They are dealt out column by column within a band of rows, so the tiles that
        run at once are a patch of c, and their cores find each other's parts of a and b in L2."""
        down, across = ceil_div(self.m, self.tile_m), ceil_div(self.n, self.tile_n)
        corners = []
        for tile in range(block, down * across, self.blocks):
            band, within = divmod(tile, _BAND * across)
            column, row = divmod(within, min(_BAND, down - band * _BAND))
            corners.append(((band * _BAND + row) * self.tile_m, column * self.tile_n))
        return corners


@asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
def matmul_kernel(
    a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress, workspace: asc.GlobalAddress, t: MatmulTiling
) -> None:
    cube = Cube(asc.TPipe(), a.dtype, t)
    a_gm, b_gm, c_gm = Matrix.at(a, t.m, t.k), Matrix.at(b, t.k, t.n), Matrix.at(c, t.m, t.n)
    for top, left in t.corners(asc.get_block_idx()):
        tile = c_gm.part(top, left, t.tile_m, t.tile_n)
        rows, columns = a_gm.part(top, 0, tile.rows, t.k), b_gm.part(0, left, t.k, tile.columns)
        cube.start(round_up(tile.rows, t.pad_to), round_up(tile.columns, t.pad_to))
        cube.add_product(Left(rows), Right(columns), round_up(t.k, t.pad_to))
        cube.store(tile)


def infer(a: ops.TensorSpec, b: ops.TensorSpec, out_dtype: str | None) -> ops.TensorSpec | tuple[int, int]:
    shape = (a.shape[0], b.shape[1])
    return shape if out_dtype is None else ops.TensorSpec(shape, out_dtype)


def matmul_tiling(
    chip: ops.Chip,
    a: ops.TensorSpec,
    b: ops.TensorSpec,
    tile_m: int | None = None,
    tile_n: int | None = None,
    tile_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    pad_to: int = 1,
) -> MatmulTiling:
    require_cube_type(chip, a)
    (m, k), n, cores = a.shape, b.shape[1], cores or chip.cube_cores
    ops.require(pad_to in (1, 16, 32, 64, 128), f"pad_to is {pad_to}, but must be 1, 16, 32, 64 or 128")
    tile_m, tile_n = result_tile(chip, m, n, k, cores, tile_m, tile_n, max(FRACTAL, pad_to))
    cores = cores_to_write(chip, cores, n, tile_n, a.itemsize)
    blocks = min(cores, ceil_div(m, tile_m) * ceil_div(n, tile_n))
    tiles = cube_tiling(
        chip, a.itemsize, tile_m, tile_n, round_up(k, pad_to), blocks=blocks, buffers=buffers, tile_k=tile_k
    )
    mmads = ceil_div(m, tile_m) * ceil_div(n, tile_n) * ceil_div(k, tiles.tile_k)
    require_within_limit(7 * mmads)  # each comes with two loads, and two flags to set and wait for
    return MatmulTiling(**vars(tiles), m=m, n=n, k=k, pad_to=pad_to)


def reference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    exact = a.astype(np.float64) @ b.astype(np.float64)
    return exact.astype(np.int64).astype(np.int32) if a.dtype == np.int8 else exact


def example_inputs(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    m, n, k = shape
    return [(m, k), (k, n)]


matmul = ops.register(
    ops.Operator(
        ops.Prototype(
            "matmul",
            [ops.Tensor("a", INPUTS, shape=("M", "K")), ops.Tensor("b", INPUTS, shape=("K", "N"))],
            [ops.Tensor("c", OUTPUTS)],
            [ops.Attribute("out_dtype", "dtype", None, "float32 or int32 if left out; or the inputs' 16-bit type")],
        ),
        summary="c = a @ b, summed in float32 or int32",
        infer=infer,
        tiling=matmul_tiling,
        kernel=matmul_kernel,
        reference=reference,
        tolerance=lambda a, b, c: product_tolerance(c.dtype, a, b, a.shape[1]),
        options=[*OPTIONS, ops.Option("pad_to", help="pad M, N and K with zeros to a multiple of this")],
        strategies={"exact": {"pad_to": 1}, "padded_64": {"pad_to": 64}, **BUFFERING},
        example=ops.Example(shape=(512, 512, 512), axes="M,N,K", inputs=example_inputs),
    )
)

"""c = leaky_relu(a @ b + bias): a mixed kernel. While the cube core makes a tile, its vector cores finish the last."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, ceil_div, copy_rows, new_queue, padded, round_up, ub_budget
from ascemu.kernels.cube.accuracy import product_tolerance
from ascemu.kernels.cube.core import Cube
from ascemu.kernels.cube.operands import Left, Matrix, Right, copy_to_nz
from ascemu.kernels.cube.slabs import SLABS, empty_in_turn, fill_in_turn, my_block, my_half, my_slabs
from ascemu.kernels.cube.tiling import ACCUMULATOR, OPTIONS, require_mixed_blocks
from ascemu.kernels.matmul import MatmulTiling, matmul_tiling

INPUTS = ("float16", "float16", "bfloat16", "float32")
BIASES = ("float32", "float16", "float32", "float32")
_TABLE_UNIT = 64  # bytes in which the bias table is filled
_LARGEST_BAND = 8192


@dataclass(frozen=True, kw_only=True)
class LeakyTiling(MatmulTiling):
    alpha: float
    band: int  # elements that a vector core handles at once

    @property
    def slab_bytes(self) -> int:
        return self.tile_m * self.tile_n * ACCUMULATOR


@asc.jit
class BiasTable:
    """Brings a row from GM through L1 to the bias table, where Mmad can start its sums from it."""

    def __init__(self, pipe: asc.TPipe, columns: int) -> None:
        nbytes = 2 * _TABLE_UNIT * ceil_div(columns * ACCUMULATOR, 2 * _TABLE_UNIT)  # halves double on the way
        self.c1 = new_queue(pipe, asc.TPosition.C1, 1, nbytes)
        self.c2 = new_queue(pipe, asc.TPosition.C2, 1, nbytes)

    def load(self, row: Matrix) -> asc.LocalTensor:
        dtype = row.data.dtype
        l1 = self.c1.alloc_tensor(dtype)
        copy_to_nz(l1, row, height=1)
        self.c1.enque(l1)
        l1, table = self.c1.deque(dtype), self.c2.alloc_tensor(asc.float32)
        asc.data_copy(table, l1, round_up(row.columns, _TABLE_UNIT // dtype.sizeof()))
        self.c2.enque(table)
        self.c1.free_tensor(l1)
        return self.c2.deque(asc.float32)

    def free(self, table: asc.LocalTensor) -> None:
        self.c2.free_tensor(table)


@asc.jit
def multiply(a: Matrix, b: Matrix, bias: Matrix, slabs: list[asc.GlobalTensor], t: LeakyTiling) -> None:
    pipe = asc.TPipe()
    cube, biases = Cube(pipe, a.data.dtype, t), BiasTable(pipe, t.tile_n)
    for (top, left), slab in fill_in_turn(slabs, t.corners(my_block()), asc.PipeID.PIPE_FIX):
        m, n = min(t.tile_m, t.m - top), min(t.tile_n, t.n - left)
        table = biases.load(bias.part(0, left, 1, n))
        cube.start(m, n, table)
        cube.add_product(Left(a.part(top, 0, m, t.k)), Right(b.part(0, left, t.k, n)), t.k)
        biases.free(table)
        cube.store(Matrix(slab, m, n, n))


@asc.jit
def activate(c: Matrix, slabs: list[asc.GlobalTensor], t: LeakyTiling) -> None:
    pipe, band = asc.TPipe(), min(t.tile_m, max(1, t.band // t.tile_n))
    in_queue = new_queue(pipe, asc.TPosition.VECIN, t.buffers, band * t.tile_n * ACCUMULATOR)
    out_queue = new_queue(pipe, asc.TPosition.VECOUT, t.buffers, band * t.tile_n * ACCUMULATOR)
    for (top, left), slab in empty_in_turn(slabs, t.corners(my_block())):
        tile = c.part(top, left, t.tile_m, t.tile_n)
        mine, n = my_half(tile.rows), tile.columns
        for first in mine[::band]:
            rows = min(band, mine.stop - first)
            sums = in_queue.alloc_tensor(asc.float32)
            copy_rows(sums, slab[first * n], rows, n, n)
            in_queue.enque(sums)

            sums, result = in_queue.deque(asc.float32), out_queue.alloc_tensor(asc.float32)
            asc.leaky_relu(result, sums, t.alpha, rows * padded(n, asc.float32))
            out_queue.enque(result)
            in_queue.free_tensor(sums)

            result = out_queue.deque(asc.float32)
            copy_rows(tile.part(first, 0, rows, n).data, result, rows, n, c.pitch)
            out_queue.free_tensor(result)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def matmul_leakyrelu_kernel(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    bias: asc.GlobalAddress,
    c: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    t: LeakyTiling,
) -> None:
    slabs = my_slabs(workspace, asc.float32, t.slab_bytes)
    if asc.ascend_is_aic():
        multiply(Matrix.at(a, t.m, t.k), Matrix.at(b, t.k, t.n), Matrix.at(bias, 1, t.n), slabs, t)
    else:
        activate(Matrix.at(c, t.m, t.n), slabs, t)


def infer(a: ops.TensorSpec, b: ops.TensorSpec, bias: ops.TensorSpec) -> tuple[int, int]:
    n = b.shape[1]
    reason = f"bias has shape {list(bias.shape)}, but must be [{n}] or [1, {n}]: one for each column of b"
    ops.require(bias.shape in ((n,), (1, n)), reason)
    return a.shape[0], n


def leaky_tiling(chip: ops.Chip, a: ops.TensorSpec, b: ops.TensorSpec, alpha: float, **given: int) -> LeakyTiling:
    require_mixed_blocks(chip)
    options = {option.name: given[option.name] for option in OPTIONS if option.name in given}
    product = matmul_tiling(chip, a, b, **options)
    band = min(_LARGEST_BAND, ub_budget(chip) // (2 * product.buffers * ACCUMULATOR))  # in and out
    tiling = LeakyTiling(**vars(product), alpha=alpha, band=band)
    return replace(tiling, workspace=tiling.blocks * SLABS * tiling.slab_bytes)


def reference(a: np.ndarray, b: np.ndarray, bias: np.ndarray, alpha: float) -> np.ndarray:
    sums = a.astype(np.float64) @ b.astype(np.float64) + bias
    return np.where(sums > 0, sums, sums * alpha)


def tolerance(a: np.ndarray, b: np.ndarray, bias: np.ndarray, c: ops.TensorSpec, alpha: float) -> ops.Tolerance:
    of_sums = product_tolerance(c.dtype, a, b, a.shape[1], bias)
    return replace(of_sums, atol=of_sums.atol * abs(alpha)) if 1 < abs(alpha) < np.inf else of_sums


def example_inputs(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    m, n, k = shape
    return [(m, k), (k, n), (n,)]


matmul_leakyrelu = ops.register(
    ops.Operator(
        ops.Prototype(
            "matmul_leakyrelu",
            [
                ops.Tensor("a", INPUTS, shape=("M", "K")),
                ops.Tensor("b", INPUTS, shape=("K", "N")),
                ops.Tensor("bias", BIASES),
            ],
            [ops.Tensor("c", "float32")],
            [ops.Attribute("alpha", "float", 0.001, "the slope below zero")],
        ),
        summary="c = leaky_relu(a @ b + bias), on cube and vector cores together",
        infer=infer,
        tiling=leaky_tiling,
        kernel=matmul_leakyrelu_kernel,
        reference=reference,
        tolerance=tolerance,
        options=OPTIONS,
        strategies=BUFFERING,
        aliases={"negative_slope": "alpha"},
        example=ops.Example(shape=(1024, 640, 256), axes="M,N,K", inputs=example_inputs),
    )
)

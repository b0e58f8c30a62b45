"""Channel-estimate interpolation, y[b] = coefficient[b] @ x[b] in complex numbers, as one real product.

Since (p + qi)·x = p·x + q·(i·x), the vector cores write each row of x and i times that row into a slab. The cube core
reads the coefficients as real pairs (p, q) and multiplies them with the slab, which gives y already interleaved.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import (
    BUFFERING,
    BUFFERS,
    REPEAT,
    ceil_div,
    copy_exact,
    copy_rows,
    new_queue,
    padded,
    round_down,
    round_up,
    scratch,
    useful_capacity,
)
from ascemu.kernels.cube.accuracy import product_tolerance
from ascemu.kernels.cube.core import Cube
from ascemu.kernels.cube.operands import FRACTAL, Matrix
from ascemu.kernels.cube.slabs import SLABS, empty_in_turn, fill_in_turn, my_block, my_half, my_slabs
from ascemu.kernels.cube.tiling import CORES, CubeTiling, cube_tiling, require_mixed_blocks

DTYPES = ("complex64", "complex32")
MAX_BATCH, MAX_M, MAX_N = 1024, 14, 32760
GROUPS, SLAB_BYTES = 20, 64 * 1024
_CUT = 128  # numbers: a batch that several groups share is cut at multiples of this
_TILE_BYTES = 2048  # of a slab's row in one Mmad
_EVEN_LANES = 0x5555_5555_5555_5555


class Piece(NamedTuple):
    """What one slab holds. Columns count real numbers, two for each complex one."""

    batch: int
    left: int
    columns: int


@dataclass(frozen=True, kw_only=True)
class InterpTiling(CubeTiling):
    m: int
    n_rs: int
    columns: int  # 2·N
    slab_columns: int
    whole_batches: int  # for each group
    leftover_batches: int
    cut_columns: int  # of a leftover batch, for one group

    def pieces(self, group: int) -> list[Piece]:
        whole, row = self.whole_batches, range(self.columns)
        shares = [(batch, row) for batch in range(group * whole, (group + 1) * whole)]
        leftover, cut = divmod(group, ceil_div(self.columns, self.cut_columns))
        if leftover < self.leftover_batches:
            shares.append((self.blocks * whole + leftover, row[cut * self.cut_columns :][: self.cut_columns]))
        step = self.slab_columns
        return [Piece(batch, left, min(step, span.stop - left)) for batch, span in shares for left in span[::step]]


@asc.jit
class Expander:
    """The vector side: makes a slab's two rows from one row of x."""

    def __init__(self, dtype: asc.DataType, t: InterpTiling) -> None:
        pipe, size = asc.TPipe(), dtype.sizeof()
        self.dtype, self.lanes = dtype, REPEAT // size
        count = round_up(t.slab_columns, self.lanes)
        self.in_queue = new_queue(pipe, asc.TPosition.VECIN, t.buffers, count * size)
        self.out_queue = new_queue(pipe, asc.TPosition.VECOUT, t.buffers, 2 * count * size)
        # Each lane reads its partner: byte offsets size × (1, 0, 3, 2, ...).
        offsets = scratch(pipe, asc.int32, count)
        asc.create_vec_index(offsets, -1, count)
        asc.adds(offsets, offsets, 2, [_EVEN_LANES, 0], count * 4 // REPEAT, asc.UnaryRepeatParams())
        asc.muls(offsets, offsets, size, count)
        self.partners = offsets.reinterpret_cast(asc.uint32)

    def expand(self, target: asc.GlobalTensor, source: asc.GlobalTensor, count: int) -> None:
        row = self.in_queue.alloc_tensor(self.dtype)
        copy_exact(row, source, count)
        self.in_queue.enque(row)

        row, same = self.in_queue.deque(self.dtype), self.out_queue.alloc_tensor(self.dtype)
        pitch = padded(count, self.dtype)
        turned = same[pitch:]
        asc.data_copy(same, row, pitch)
        asc.gather(turned, row, self.partners, 0, count)  # i·(a + bi) = -b + ai
        even = [_EVEN_LANES, _EVEN_LANES if self.lanes > 64 else 0]
        asc.muls(turned, turned, -1, even, ceil_div(count, self.lanes), asc.UnaryRepeatParams())
        self.out_queue.enque(same)
        self.in_queue.free_tensor(row)

        both = self.out_queue.deque(self.dtype)
        copy_rows(target, both, 2, count, count)
        self.out_queue.free_tensor(both)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def interp_kernel(
    x: asc.GlobalAddress,
    coefficient: asc.GlobalAddress,
    y: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    t: InterpTiling,
) -> None:
    slabs, pieces = my_slabs(workspace, x.dtype, SLAB_BYTES), t.pieces(my_block())
    if asc.ascend_is_aiv():
        expander = Expander(x.dtype, t)
        for (batch, left, columns), slab in fill_in_turn(slabs, pieces, asc.PipeID.PIPE_MTE3):
            signals = Matrix.at(x, t.n_rs, t.columns, batch)
            for row in my_half(t.n_rs):
                expander.expand(slab[2 * row * columns], signals.part(row, left, 1, columns).data, columns)
    else:
        cube = Cube(asc.TPipe(), x.dtype, t)
        for (batch, left, columns), slab in empty_in_turn(slabs, pieces):
            result = Matrix.at(y, t.m, t.columns, batch).part(0, left, t.m, columns)
            pairs = Matrix.at(coefficient, t.m, 2 * t.n_rs, batch)
            cube.multiply(result, pairs, Matrix(slab, 2 * t.n_rs, columns, columns))


def _require(condition: bool, reason: str) -> None:
    ops.require(condition, reason, ops.Status.ACL_ERROR_OP_INPUT_NOT_MATCH)


def _complex_shape(name: str, tensor: ops.TensorSpec, axes: str) -> tuple[int, ...]:
    found = f"{name} has shape {list(tensor.shape)}, but must be 3-D, [{axes}]"
    if tensor.dtype.kind == "c":
        _require(tensor.ndim == 3, found)
    else:
        _require(tensor.shape[3:] == (2,), f"{found}, and complex32 is float16 with a further axis of 2")
    return tensor.shape[:3]


def infer(x: ops.TensorSpec, coefficient: ops.TensorSpec) -> tuple[int, ...]:
    batch, n_rs, n = _complex_shape("x", x, "batch, nRs, N")
    other_batch, m, other_n_rs = _complex_shape("coefficient", coefficient, "batch, M, nRs")
    _require(1 <= batch <= MAX_BATCH, f"the batch of x is {batch}, but must be from 1 to {MAX_BATCH}")
    _require(n_rs in (2, 4), f"nRs of x is {n_rs}, but must be 2 or 4")
    _require(1 <= n <= MAX_N, f"N of x is {n}, but must be from 1 to {MAX_N}")
    _require(m <= MAX_M, f"M of coefficient is {m}, but must be from 0 to {MAX_M}")
    _require(other_batch == batch, f"the batch of coefficient is {other_batch}, but that of x is {batch}")
    _require(other_n_rs == n_rs, f"nRs of coefficient is {other_n_rs}, but that of x is {n_rs}")
    return (batch, m, *x.shape[2:])


def interp_tiling(
    chip: ops.Chip, x: ops.TensorSpec, coefficient: ops.TensorSpec, buffers: int = 2, cores: int | None = None
) -> InterpTiling:
    """Whole batches go evenly to the groups, and those left over are cut along N."""
    require_mixed_blocks(chip)
    batch, n_rs, n = x.shape[:3]
    columns, size = 2 * n, 4 if x.dtype.kind == "c" else 2
    groups = min(GROUPS, cores or chip.cube_cores)
    whole, leftover = divmod(batch, groups)
    cut_columns = min(columns, round_up(ceil_div(columns, groups // max(leftover, 1)), _CUT))
    slab_columns = min(SLAB_BYTES // (2 * n_rs * size), columns if whole else cut_columns)
    fitting = useful_capacity(chip, "l0b") // (buffers * FRACTAL * size)  # columns, at the least depth
    blocks = groups if whole else leftover * ceil_div(columns, cut_columns)
    tiles = cube_tiling(
        chip,
        size,
        FRACTAL,
        min(_TILE_BYTES // size, round_down(fitting, FRACTAL), round_up(slab_columns, FRACTAL)),
        2 * n_rs,
        blocks=blocks if coefficient.shape[1] else 0,
        buffers=buffers,
        workspace=GROUPS * SLABS * SLAB_BYTES,
    )
    return InterpTiling(
        **vars(tiles),
        m=coefficient.shape[1],
        n_rs=n_rs,
        columns=columns,
        slab_columns=slab_columns,
        whole_batches=whole,
        leftover_batches=leftover,
        cut_columns=cut_columns,
    )


def reference(x: np.ndarray, coefficient: np.ndarray) -> np.ndarray:
    """Part by part, since NumPy's complex product makes NaN of infinities that the formula keeps."""
    (a, b), (p, q) = (_parts(tensor) for tensor in (x, coefficient))
    y = np.stack([p @ a - q @ b, p @ b + q @ a], axis=-1)
    return y.view(np.complex128)[..., 0] if x.dtype.kind == "c" else y


def _parts(tensor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    real, imaginary = (tensor.real, tensor.imag) if tensor.dtype.kind == "c" else (tensor[..., 0], tensor[..., 1])
    return real.astype(np.float64), imaginary.astype(np.float64)


def tolerance(x: np.ndarray, coefficient: np.ndarray) -> ops.Tolerance:
    return product_tolerance(x.dtype, x, coefficient, 2 * x.shape[1])


def example_inputs(shape: tuple[int, ...]) -> list[Any]:
    batch, n_rs, _ = shape
    return [shape, (batch, max(1, MAX_M - n_rs), n_rs)]


interp_with_coeff = ops.register(
    ops.Operator(
        ops.Prototype(
            "interp_with_coeff",
            [ops.Tensor("x", DTYPES), ops.Tensor("coefficient", DTYPES)],
            [ops.Tensor("y", DTYPES)],
        ),
        summary="y[b] = coefficient[b] @ x[b] for complex numbers, on cube and vector cores together",
        infer=infer,
        tiling=interp_tiling,
        kernel=interp_kernel,
        reference=reference,
        tolerance=tolerance,
        options=[BUFFERS, CORES],
        strategies=BUFFERING,
        example=ops.Example(shape=(3, 4, 3276), axes="batch,nRs,N", inputs=example_inputs),
        statuses="acl",
    )
)

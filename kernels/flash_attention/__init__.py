"""y = softmax(scale × q @ kᵀ) @ v, without ever holding all the scores: a mixed kernel.

Each step crosses between a block's cores three times, through slabs in GM:

    cube:    scores = q @ kᵀ                       products = weights @ v
    vector:                  weights = exp(...)                           y = shrink × y + products

Both sides start the next step before they finish this one, so neither waits while the other works. With two slabs of
each kind, the flag that brings a core its input also shows that the slab it will write has been read.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import BUFFERING, BUFFERS, largest
from ascemu.kernels.cube.core import Cube
from ascemu.kernels.cube.operands import Matrix
from ascemu.kernels.cube.slabs import SLABS, my_block, my_slabs, signal
from ascemu.kernels.cube.tiling import CORES
from ascemu.kernels.flash_attention.softmax import OnlineSoftmax
from ascemu.kernels.flash_attention.tiling import AttentionTiling, Step, attention_tiling

DTYPES = ("float16", "bfloat16", "float32")
MAX_HEAD_SIZE = 512
SCORED, WEIGHED, MULTIPLIED = 0, SLABS, 2 * SLABS  # cross-core flags, one of each for each turn


def overlap(steps: Sequence[Step], begin: Callable[[Step], None], finish: Callable[[Step], None]) -> None:
    begin(steps[0])
    for step, following in pairwise(steps):
        begin(following)
        finish(step)
    finish(steps[-1])


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def flash_attention_kernel(
    q: asc.GlobalAddress,
    k: asc.GlobalAddress,
    v: asc.GlobalAddress,
    y: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    t: AttentionTiling,
) -> None:
    scores, weights, products = (
        my_slabs(workspace + kind * t.blocks * SLABS * t.slab_bytes, dtype, t.slab_bytes)
        for kind, dtype in enumerate((asc.float32, q.dtype, asc.float32))
    )

    def score(step: Step) -> None:
        queries = Matrix.at(q, t.queries, t.head_size, step.head).part(step.top, 0, step.rows, t.head_size)
        keys = Matrix.at(k, t.keys, t.head_size, step.head).part(step.first_key, 0, step.keys, t.head_size)
        cube.multiply(Matrix(scores[step.turn], step.rows, step.keys, step.keys), queries, keys, transpose_b=True)
        signal(SCORED + step.turn, asc.PipeID.PIPE_FIX)

    def weigh(step: Step) -> None:
        asc.cross_core_wait_flag(SCORED + step.turn)
        softmax.weigh(step, weights[step.turn], scores[step.turn])
        signal(WEIGHED + step.turn, asc.PipeID.PIPE_MTE3)

    def multiply(step: Step) -> None:
        asc.cross_core_wait_flag(WEIGHED + step.turn)
        values = Matrix.at(v, t.keys, t.value_size, step.head).part(step.first_key, 0, step.keys, t.value_size)
        result = Matrix(products[step.turn], step.rows, t.value_size, t.value_size)
        cube.multiply(result, Matrix(weights[step.turn], step.rows, step.keys, step.keys), values)
        signal(MULTIPLIED + step.turn, asc.PipeID.PIPE_FIX)

    def add_up(step: Step) -> None:
        asc.cross_core_wait_flag(MULTIPLIED + step.turn)
        softmax.add_values(step, Matrix.at(y, t.queries, t.value_size, step.head), products[step.turn])

    if asc.ascend_is_aic():
        cube = Cube(asc.TPipe(), q.dtype, t)
        overlap(t.steps(my_block()), score, multiply)
    else:
        softmax = OnlineSoftmax(q.dtype, t)
        overlap(t.steps(my_block()), weigh, add_up)


def infer(q: ops.TensorSpec, k: ops.TensorSpec, v: ops.TensorSpec, scale: float | None) -> tuple[int, ...]:
    shapes = f"q, k and v have shapes {list(q.shape)}, {list(k.shape)} and {list(v.shape)}"
    ops.require(min(q.ndim, k.ndim, v.ndim) >= 2, f"{shapes}, but each must be [..., S, D]")
    ops.require(q.shape[:-2] == k.shape[:-2] == v.shape[:-2], f"{shapes}, but all axes before S and D must agree")
    ops.require(q.shape[-1] == k.shape[-1], f"{shapes}, but q and k must have the same D")
    ops.require(k.shape[-2] == v.shape[-2] > 0, f"{shapes}, but k and v must have the same S, of at least 1")
    sizes_fit = all(1 <= tensor.shape[-1] <= MAX_HEAD_SIZE for tensor in (q, v))
    ops.require(sizes_fit, f"{shapes}, but D must be from 1 to {MAX_HEAD_SIZE}")
    ops.require(scale is None or math.isfinite(scale), f"scale is {scale}, but must be finite")
    return (*q.shape[:-1], v.shape[-1])


def reference(q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float | None, causal: bool) -> np.ndarray:
    out = np.empty((*q.shape[:-1], v.shape[-1]))
    for head in np.ndindex(q.shape[:-2]):
        scores = q[head].astype(np.float64) @ k[head].astype(np.float64).T
        scores *= 1 / math.sqrt(q.shape[-1]) if scale is None else scale
        if causal:
            scores[np.triu_indices(q.shape[-2], 1, k.shape[-2])] = -np.inf
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        out[head] = weights @ v[head].astype(np.float64) / weights.sum(axis=-1, keepdims=True)
    return out


def tolerance(q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float | None) -> ops.Tolerance:
    """A weight is rounded to the inputs' type, and is also off by as much as its score is."""
    rounding = {"float16": 2.0**-11, "bfloat16": 2.0**-8, "float32": 2.0**-20}[q.dtype.name]
    root = math.sqrt(q.shape[-1])
    scores = largest(q) * largest(k) * root * (1 / root if scale is None else abs(scale))
    least = 2.0**-24 if q.dtype == np.float16 else 1e-37
    return ops.Tolerance(rtol=2 * rounding, atol=largest(v) * (rounding + min(1, 2.0**-21 * scores)) + least)


flash_attention = ops.register(
    ops.Operator(
        ops.Prototype(
            "flash_attention",
            [ops.Tensor(name, DTYPES) for name in "qkv"],
            [ops.Tensor("y", DTYPES)],
            [
                ops.Attribute("scale", "float", None, "multiplies the scores; 1/sqrt(D) if left out"),
                ops.Attribute("causal", "bool", False, "query i sees keys 0 to i only"),
            ],
        ),
        summary="softmax(scale * q @ k.T) @ v over [..., S, D], on cube and vector cores together",
        infer=infer,
        tiling=attention_tiling,
        kernel=flash_attention_kernel,
        reference=reference,
        tolerance=tolerance,
        options=[
            ops.Option("tile_q", (32, 64, 128), "queries in a tile"),
            ops.Option("tile_kv", (128, 256, 512), "keys in a tile"),
            BUFFERS,
            CORES,
        ],
        strategies=BUFFERING,
        aliases={"query": "q", "key": "k", "value": "v", "is_causal": "causal"},
        example=ops.Example(shape=(1, 8, 512, 64)),
    )
)

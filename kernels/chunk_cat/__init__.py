"""CANN's aclnnChunkCat: pad each tensor's first axis to `num_chunks` equal chunks, and join the chunks row by row."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascemu import ops
from ascemu.kernels.chunk_cat.kernel import chunk_cat_kernel
from ascemu.kernels.chunk_cat.tiling import ChunkCatTiling, chunk_cat_tiling, chunk_width
from ascemu.kernels.common import CORES, carve

# For each input type its own comes first, as that is the output's default.
INPUT_DTYPES = ("float32", "float16", "float16", "float16", "bfloat16", "bfloat16", "bfloat16")
OUTPUT_DTYPES = ("float32", "float16", "bfloat16", "float32", "bfloat16", "float16", "float32")
MAX_RANK = 8


def launch(tensors: list[Any], output: Any, workspace: Any, tiling: ChunkCatTiling) -> None:
    known = list(tensors)
    for stage in tiling.stages:
        spec = ops.TensorSpec((stage.tiling.rows, stage.tiling.edges[-1]), tensors[0].dtype)
        result = output if stage.offset is None else carve(workspace, stage.offset, spec)
        chunk_cat_kernel[stage.tiling.blocks]([known[number] for number in stage.sources], result, stage.tiling)
        known.append(result)


def infer(
    tensors: list[ops.TensorSpec], dim: int, num_chunks: int, out_dtype: str | None, output: ops.TensorSpec | None
) -> Any:
    ops.require(dim == 0, f"dim is {dim}, but only 0 is supported")
    ops.require(num_chunks >= 1, f"num_chunks is {num_chunks}, but must be at least 1")
    for index, tensor in enumerate(tensors):
        ops.require(1 <= tensor.ndim <= MAX_RANK, f"tensors[{index}] has rank {tensor.ndim}, but must have 1 to 8")
    if not tensors and output is not None:
        return output
    shape = (num_chunks, sum(chunk_width(tensor, num_chunks) for tensor in tensors))
    return shape if out_dtype is None else ops.TensorSpec(shape, out_dtype)


def reference(tensors: list[np.ndarray], num_chunks: int) -> np.ndarray:
    """In float32, which holds every input exactly. The comparison rounds it to the output's type."""
    chunks = [np.zeros((num_chunks, 0), np.float32)]
    for tensor in tensors:
        padding = [(0, -len(tensor) % num_chunks)] + [(0, 0)] * (tensor.ndim - 1)
        padded = np.pad(tensor.astype(np.float32), padding)
        chunks.append(padded.reshape(num_chunks, padded.size // num_chunks))
    return np.concatenate(chunks, axis=1)


def example_inputs(shape: tuple[int, ...]) -> list[Any]:
    """Like the parameters of a model: two weights and their biases."""
    ops.require(shape, "the shape must have at least one size")
    smaller = (shape[0] // 2 + 1, *shape[1:])
    return [[shape, shape[:1], smaller, smaller[:1]]]


chunk_cat = ops.register(
    ops.Operator(
        ops.Prototype(
            "chunk_cat",
            [ops.Tensor("tensors", INPUT_DTYPES, "dynamic")],
            [ops.Tensor("output", OUTPUT_DTYPES)],
            [
                ops.Attribute("dim", "int", 0, "the axis to cut; only 0 is supported"),
                ops.Attribute("num_chunks", "int", 2, "the rows of the output"),
                ops.Attribute("out_dtype", "dtype", None, "the output's type; by default the inputs'"),
            ],
        ),
        summary="cut each tensor into chunks, padded with zeros, and join them (torch._chunk_cat)",
        infer=infer,
        tiling=chunk_cat_tiling,
        kernel=launch,
        reference=reference,
        tolerance=ops.EXACT,
        options=[CORES],
        example=ops.Example(shape=(1001, 257), inputs=example_inputs),
    )
)

"""Tiling for operators that treat their tensors as flat, and the three-stage loop that most of them run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu import asc, ops
from ascemu.kernels.common import (
    BUFFERS,
    CORES,
    LINE,
    ceil_div,
    convert,
    copy_exact,
    cores_for,
    global_tensor,
    new_queue,
    require_types,
    require_within_limit,
    round_down,
    round_up,
    staggered,
    ub_budget,
)

OPTIONS = (ops.Option("tile", (256, 512, 1024, 2048, 4096, 8192, 16384), "elements in a tile"), BUFFERS, CORES)
_FEWEST_INSTRUCTIONS = 11  # for a tile: two copies, an operation, and four flags to set and wait for


@dataclass(frozen=True, kw_only=True)
class FlatTiling(ops.Tiling):
    length: int
    per_core: int
    tile: int
    buffers: int

    def my_span(self) -> tuple[int, int]:
        """The first element and the number of elements of the core that asks."""
        start = asc.get_block_idx() * self.per_core
        return start, min(self.per_core, self.length - start)


def split_flat(
    chip: ops.Chip,
    tensor: ops.TensorSpec,
    tile: int | None,
    buffers: int,
    cores: int | None,
    *,
    queued: int,
    temporary: int = 0,
) -> FlatTiling:
    """Give each core an equal run of whole cache lines. A `tile` that was asked for is kept, whether or not it fits.

    For each element of a tile, `queued` is the bytes in one buffer of every queue and `temporary` the other bytes.
    """
    require_types(chip, tensor)
    line = LINE // tensor.itemsize
    per_core = round_up(ceil_div(tensor.size, cores or cores_for(chip, tensor.nbytes)), line) or line
    if tile is None:
        fitting = max(line, round_down(ub_budget(chip) // (queued * buffers + temporary), line))
        tile = round_up(ceil_div(per_core, ceil_div(per_core, fitting)), line)
    blocks = ceil_div(tensor.size, per_core)
    require_within_limit(ceil_div(tensor.size, tile) * _FEWEST_INSTRUCTIONS)
    return FlatTiling(blocks=blocks, length=tensor.size, per_core=per_core, tile=tile, buffers=buffers)


def for_each_tile(
    pipe: asc.TPipe,
    output: asc.GlobalAddress,
    inputs: Sequence[asc.GlobalAddress],
    tiling: FlatTiling,
    compute: Callable[..., None],
    parts: int = 1,
) -> None:
    """Copy in, `compute(out, *tiles, count)`, copy out, over this core's tiles. An element is `parts` numbers."""
    start, length = (parts * elements for elements in tiling.my_span())
    tile = parts * tiling.tile
    sources = [global_tensor(address, start) for address in inputs]
    target = global_tensor(output, start)
    # The output's queue first: it puts the inputs in other UB banks than the scratch that the caller has allocated.
    out_queue = new_queue(pipe, asc.TPosition.VECOUT, tiling.buffers, tile * output.dtype.sizeof())
    queues = [new_queue(pipe, asc.TPosition.VECIN, tiling.buffers, tile * each.dtype.sizeof()) for each in inputs]
    for offset in range(0, length, tile):
        count = min(tile, length - offset)
        for queue, source in zip(queues, sources, strict=True):
            local = queue.alloc_tensor(source.dtype)
            copy_exact(local, source[offset:], count)
            queue.enque(local)

        tiles = [queue.deque(source.dtype) for queue, source in zip(queues, sources, strict=True)]
        out = out_queue.alloc_tensor(output.dtype)
        compute(out, *tiles, count)
        out_queue.enque(out)
        for queue, local in zip(queues, tiles, strict=True):
            queue.free_tensor(local)

        out = out_queue.deque(output.dtype)
        copy_exact(target[offset:], out, count)
        out_queue.free_tensor(out)


def in_float32(pipe: asc.TPipe, inputs: int, tile: int, compute: Callable[..., None]) -> Callable[..., None]:
    """Wrap a float32 `compute` for tiles of a 16-bit type. Its output shares a buffer with its first input."""
    wide = [staggered(pipe, tile) for _ in range(inputs)]

    def widened(out: asc.LocalTensor, *arguments: Any) -> None:
        *tiles, count = arguments
        for dst, src in zip(wide, tiles, strict=True):
            convert(dst, src, count)
        compute(wide[0], *wide, count)
        convert(out, wide[0], count)

    return widened

"""On the host: tiles of queries and keys. In the kernel: the steps that one block takes through them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ascemu import ops
from ascemu.kernels.common import LINE, ceil_div, round_down, round_up, ub_budget
from ascemu.kernels.cube.operands import FRACTAL
from ascemu.kernels.cube.slabs import SLABS
from ascemu.kernels.cube.tiling import CubeTiling, cube_tiling, require_mixed_blocks, require_multiples
from ascemu.kernels.strips import LANES, PER_BLOCK

_TILE_Q, _TILE_KV, _TILE_N = 128, 512, 128
_UB_SHARES = 5.5  # of one band's size: two for each queue, one for the output so far, and the rest for statistics


class Step(NamedTuple):
    """A tile of queries meets a tile of keys. `turn` is which of each pair of slabs it uses."""

    turn: int
    head: int
    top: int
    rows: int
    first_key: int
    keys: int
    is_last: bool  # for these queries


@dataclass(frozen=True, kw_only=True)
class AttentionTiling(CubeTiling):
    """`tile_m` queries meet `tile_kv` keys at a time. A vector core works through its half `band` rows at a time."""

    heads: int
    queries: int
    keys: int
    head_size: int
    value_size: int
    scale: float
    causal: bool
    tile_kv: int
    band: int

    @property
    def slab_bytes(self) -> int:
        return round_up(4 * self.tile_m * max(self.tile_kv, self.value_size), LINE)

    def steps(self, block: int) -> list[Step]:
        return [Step(index % SLABS, *step) for index, step in enumerate(self._meetings(block))]

    def _meetings(self, block: int) -> Iterator[tuple[int, int, int, int, int, bool]]:
        down = ceil_div(self.queries, self.tile_m)
        for task in range(block, self.heads * down, self.blocks):
            # Causal tiles differ in length, so the longest are dealt first. Others go head by head, which suits L2.
            head, tile = divmod(task, self.heads)[::-1] if self.causal else divmod(task, down)
            top = (down - 1 - tile) * self.tile_m
            rows = min(self.tile_m, self.queries - top)
            visible = min(self.keys, top + rows) if self.causal else self.keys
            for first in range(0, visible, self.tile_kv):
                yield head, top, rows, first, min(self.tile_kv, visible - first), first + self.tile_kv >= visible


def attention_tiling(
    chip: ops.Chip,
    q: ops.TensorSpec,
    v: ops.TensorSpec,
    scale: float | None,
    causal: bool,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> AttentionTiling:
    require_mixed_blocks(chip)
    require_multiples(FRACTAL, tile_q=tile_q)
    require_multiples(LANES, tile_kv=tile_kv)
    ops.require((tile_kv or 0) <= 1024, f"tile_kv is {tile_kv}, but must be at most 1024")
    heads, (queries, head_size), (keys, value_size) = math.prod(q.shape[:-2]), q.shape[-2:], v.shape[-2:]
    cores, value_pitch = cores or chip.cube_cores, round_up(value_size, FRACTAL)
    elements = int(ub_budget(chip) / _UB_SHARES) // 4
    if tile_q is None:
        sharing = round_up(ceil_div(queries, max(1, cores // max(heads, 1))), FRACTAL)  # so that no core is idle
        tile_q = max(FRACTAL, min(_TILE_Q, sharing, round_down(2 * elements // value_pitch, FRACTAL)))
    tile_q = min(tile_q, round_up(max(queries, 1), FRACTAL))
    fitting = max(LANES, round_down(elements // PER_BLOCK - LANES // 4, LANES))  # keys in the narrowest band
    tile_kv = min(tile_kv or min(_TILE_KV, fitting), round_up(keys, LANES))
    band = round_down(elements // max(tile_kv + LANES // 4, value_pitch, 2 * LANES), PER_BLOCK)
    tile_n = min(_TILE_N, max(round_up(keys, FRACTAL), value_pitch))
    blocks = min(cores, heads * ceil_div(queries, tile_q))
    tiling = AttentionTiling(
        **vars(cube_tiling(chip, q.itemsize, tile_q, tile_n, max(head_size, tile_kv), blocks=blocks, buffers=buffers)),
        heads=heads,
        queries=queries,
        keys=keys,
        head_size=head_size,
        value_size=value_size,
        scale=head_size**-0.5 if scale is None else scale,
        causal=causal,
        tile_kv=tile_kv,
        band=min(tile_q // 2, max(band, PER_BLOCK)),
    )
    return replace(tiling, workspace=3 * blocks * SLABS * tiling.slab_bytes)

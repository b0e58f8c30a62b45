"""The vector side: a softmax that sees its rows a tile of keys at a time.

It keeps each row's greatest score so far and its sum of exp(score - greatest). When a tile raises the greatest, the sum
and the output so far shrink by exp(old - new). Such figures fill a whole block for each row, as Brcb leaves them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

from ascemu import asc
from ascemu.kernels.common import convert, copy_rows, new_queue, padded, round_up, scratch
from ascemu.kernels.cube.operands import Matrix
from ascemu.kernels.cube.slabs import SLABS, my_half
from ascemu.kernels.flash_attention.tiling import AttentionTiling, Step
from ascemu.kernels.strips import LANES, PER_BLOCK, Walk, sweep

_LOWEST = -3.4e38  # finite, so that a tile of hidden scores gives exp(-inf) and not exp(-inf + inf)
_ALL_LANES = (1 << LANES) - 1
_row_max = partial(asc.whole_reduce_max, order=asc.ReduceOrder.ORDER_ONLY_VALUE)


@asc.jit
class OnlineSoftmax:
    """`weigh` runs a step ahead of `add_values`, so what it hands on is kept once for each turn."""

    def __init__(self, dtype: asc.DataType, t: AttentionTiling) -> None:
        pipe, rows = asc.TPipe(), t.tile_m // 2
        self.dtype, self.tiling, self.value_pitch = dtype, t, padded(t.value_size, dtype)
        elements = t.band * max(t.tile_kv, self.value_pitch)
        self.in_queue = new_queue(pipe, asc.TPosition.VECIN, t.buffers, 4 * elements)
        self.out_queue = new_queue(pipe, asc.TPosition.VECOUT, t.buffers, dtype.sizeof() * elements)
        self.output = scratch(pipe, asc.float32, rows * self.value_pitch)
        self.lanes = scratch(pipe, asc.float32, t.band * LANES)
        self.packed = scratch(pipe, asc.float32, t.band)
        self.of_tile = scratch(pipe, asc.float32, t.band * PER_BLOCK)
        self.greatest = scratch(pipe, asc.float32, rows * PER_BLOCK)
        self.sums = [scratch(pipe, asc.float32, rows * PER_BLOCK) for _ in range(SLABS)]
        self.shrinks = [scratch(pipe, asc.float32, rows * PER_BLOCK) for _ in range(SLABS)]

    def weigh(self, step: Step, weights_gm: asc.GlobalTensor, scores_gm: asc.GlobalTensor) -> None:
        """weights = exp(scale × scores - greatest)"""
        t, pitch = self.tiling, round_up(step.keys, LANES)
        for row, kept, rows in self.bands(step):
            figures, at = rows * PER_BLOCK, kept * PER_BLOCK
            greatest, shrink, total = self.greatest[at:], self.shrinks[step.turn][at:], self.sums[step.turn][at:]
            earlier_total = self.sums[step.turn - 1][at:]
            scores = self.receive(scores_gm[row * step.keys], rows, step.keys, pitch)
            asc.muls(scores, scores, t.scale, rows * pitch)
            self.hide(scores, rows, pitch, step.keys, step.top + row - step.first_key if t.causal else pitch)

            if step.first_key == 0:
                asc.duplicate(greatest, _LOWEST, figures)
            self.reduce(asc.max, _row_max, scores, rows, pitch)
            asc.max(self.of_tile, self.of_tile, greatest, figures)
            asc.sub(shrink, greatest, self.of_tile, figures)
            asc.exp(shrink, shrink, figures)
            asc.data_copy(greatest, self.of_tile, figures)

            self.by_row(asc.sub, scores, greatest, rows, pitch)
            asc.exp(scores, scores, rows * pitch)
            self.send(weights_gm[row * step.keys], scores, rows, step.keys, pitch)

            self.reduce(asc.add, asc.whole_reduce_sum, scores, rows, pitch)
            self.in_queue.free_tensor(scores)
            if step.first_key:
                asc.mul_add_dst(self.of_tile, earlier_total, shrink, figures)
            asc.data_copy(total, self.of_tile, figures)

    def add_values(self, step: Step, result: Matrix, products_gm: asc.GlobalTensor) -> None:
        """output = shrink × output + weights @ values. After the last keys, result = output / sum."""
        size, pitch = self.tiling.value_size, self.value_pitch
        for row, kept, rows in self.bands(step):
            output, at = self.output[kept * pitch :], kept * PER_BLOCK
            products = self.receive(products_gm[row * size], rows, size, pitch)
            if step.first_key:
                self.by_row(asc.mul, output, self.shrinks[step.turn][at:], rows, pitch)
                asc.add(output, output, products, rows * pitch)
            else:
                asc.data_copy(output, products, rows * pitch)
            self.in_queue.free_tensor(products)
            if step.is_last:
                self.by_row(asc.div, output, self.sums[step.turn][at:], rows, pitch)
                self.send(result.part(step.top + row, 0, rows, size).data, output, rows, size, pitch)

    def bands(self, step: Step) -> Iterator[tuple[int, int, int]]:
        """This core's rows of the tile. For each band: its first row, where its figures are kept, and its length."""
        mine, band = my_half(step.rows), self.tiling.band
        for row in mine[::band]:
            yield row, row - mine.start, min(band, mine.stop - row)

    def hide(self, scores: asc.LocalTensor, rows: int, pitch: int, keys: int, diagonal: int) -> None:
        """Put -inf in the columns from `keys` on, and in row i after column `diagonal` + i."""
        all_shown = max(0, min(keys, diagonal + 1)) // LANES * LANES
        for left in range(all_shown, pitch, LANES):
            # From the top, a strip has rows that are all hidden, then a staircase, then rows that see all its keys.
            shown = min(LANES, keys - left)
            hidden = max(0, min(rows, left - diagonal))
            stairs = range(hidden, max(hidden, min(rows, left + shown - 1 - diagonal)))
            runs = [(0, hidden, 0), *((row, 1, diagonal + row + 1 - left) for row in stairs)]
            for row, count, lanes in [*runs, (stairs.stop, rows - stairs.stop, shown)]:
                if count and lanes < LANES:
                    mask = [_ALL_LANES >> lanes << lanes, 0]
                    asc.duplicate(scores[row * pitch + left :], -math.inf, mask, count, 1, pitch // PER_BLOCK)

    def reduce(
        self, pairwise: Callable[..., None], whole: Callable[..., None], values: asc.LocalTensor, rows: int, pitch: int
    ) -> None:
        """of_tile = each row's maximum or sum. Folding a row to 64 lanes first saves the slower reductions."""
        folded, lanes = Walk(values, pitch, 0), Walk(self.lanes, LANES, 0)
        for left in range(LANES, pitch, LANES):
            sweep(pairwise, lanes, Walk(values[left:], pitch, 0), folded, rows, LANES)
            folded = lanes
        whole(self.packed, folded.tensor, LANES, rows, 1, 1, folded.per_row // PER_BLOCK)
        asc.brcb(self.of_tile, self.packed, round_up(rows, PER_BLOCK) // PER_BLOCK, asc.BrcbRepeatParams())

    def by_row(
        self, operation: Callable[..., None], values: asc.LocalTensor, figures: asc.LocalTensor, rows: int, pitch: int
    ) -> None:
        walk = Walk(values, pitch, LANES)
        sweep(operation, walk, walk, Walk(figures, PER_BLOCK, 0, block_stride=0), rows, pitch)

    def receive(self, source: asc.GlobalTensor, rows: int, columns: int, pitch: int) -> asc.LocalTensor:
        local = self.in_queue.alloc_tensor(asc.float32)
        copy_rows(local, source, rows, columns, columns, pitch)
        self.in_queue.enque(local)
        return self.in_queue.deque(asc.float32)

    def send(self, target: asc.GlobalTensor, values: asc.LocalTensor, rows: int, columns: int, pitch: int) -> None:
        local = self.out_queue.alloc_tensor(self.dtype)
        convert(local, values, rows * pitch)
        self.out_queue.enque(local)
        local = self.out_queue.deque(self.dtype)
        copy_rows(target, local, rows, columns, columns, pitch)
        self.out_queue.free_tensor(local)

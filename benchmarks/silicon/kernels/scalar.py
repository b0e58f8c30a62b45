"""Kernels whose time goes on the scalar unit or on short bursts: permutations, and choosing element by element."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ascemu import asc
from benchmarks.silicon.kernels.common import (
    DTYPES,
    MOST_SCALAR_ELEMENTS,
    Launched,
    array,
    ceil_div,
    gm,
    handshake,
    load_rows,
    load_through,
    pieces,
    queue,
    read_tiling,
    round_up,
    store_from,
)

__all__ = ["permute_rows", "scalar_where", "tile_transpose"]

Address = asc.GlobalAddress
VECIN, VECOUT = asc.TPosition.VECIN, asc.TPosition.VECOUT
vector_kernel = asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
_SIDE = 16  # of the tile that Transpose takes
_MOST_BURSTS = 2048


def _shares(items: Sequence[Any], cores: int) -> list[Sequence[Any]]:
    each = ceil_div(len(items), cores)
    return [items[core * each : (core + 1) * each] for core in range(cores)]


def _deal(items: Sequence[Any], cores: int, scalar_elements: Callable[[Any], int]) -> tuple[list[Sequence[Any]], float]:
    """Equal consecutive shares, and the scale of the run.

    Scalar loops are slow to record and hardly meet each other, so a long run keeps only the start of its busiest core.
    """
    shares = _shares(items, cores)
    if sum(map(scalar_elements, items)) <= MOST_SCALAR_ELEMENTS:
        return shares, 1
    busiest = max(shares, key=lambda share: sum(map(scalar_elements, share)))
    done = np.cumsum([scalar_elements(item) for item in busiest])
    kept = max(1, int(np.searchsorted(done, MOST_SCALAR_ELEMENTS, "right")))
    return [busiest[:kept]], float(done[-1] / done[kept - 1])


class _Tile(NamedTuple):
    matrix: int  # where its matrix starts
    row: int
    rows: int
    column: int
    columns: int


def tile_transpose(shape: Sequence[int], tile: Sequence[int], dtype: str, cores: int) -> Launched:
    """Transpose a batch of matrices. The vector unit takes whole 16×16 tiles of fp16, and the scalar unit the rest."""
    (batch, m, n), kind = shape, DTYPES[dtype]
    size = kind.sizeof()
    in_pitch, out_pitch = round_up(tile[1] * size, 32), round_up(tile[0] * size, 32)
    tiles = [
        _Tile(index * m * n, *band, *strip)
        for index in range(batch)
        for band in pieces(0, m, tile[0])
        for strip in pieces(0, n, tile[1])
    ]

    def by_element(tile: _Tile) -> int:
        return 0 if (size, tile.rows, tile.columns) == (2, _SIDE, _SIDE) else tile.rows * tile.columns

    shares, scale = _deal(tiles, cores, by_element)

    @vector_kernel
    def kernel(x: Address, y: Address, tiling: Address) -> None:
        read_tiling(tiling, lines=2)
        pipe, room = asc.TPipe(), max(in_pitch * tile[0], out_pitch * tile[1])
        inputs, results = queue(pipe, VECIN, 2, room, depth=2), queue(pipe, VECOUT, 2, room, depth=2)
        for each in shares[asc.get_block_idx()]:
            matrix, row, rows, column, columns = each
            source = inputs.alloc_tensor(kind)
            bursts = asc.DataCopyExtParams(
                rows, columns * size, (n - columns) * size, (in_pitch - columns * size) // 32
            )
            asc.data_copy_pad(source, gm(x)[matrix + row * n + column], bursts, asc.DataCopyPadExtParams())
            inputs.enque(source)
            source, target = inputs.deque(kind), results.alloc_tensor(kind)
            if by_element(each):
                handshake(asc.HardEvent.MTE2_S)
                for down in range(rows):
                    for across in range(columns):
                        value = source.get_value(down * in_pitch // size + across)
                        target.set_value(across * out_pitch // size + down, value)
                handshake(asc.HardEvent.S_MTE3)
            else:
                asc.transpose(target, source)
            results.enque(target)
            bursts = asc.DataCopyExtParams(columns, rows * size, (out_pitch - rows * size) // 32, (m - rows) * size)
            asc.data_copy_pad(gm(y)[matrix + column * m + row], results.deque(kind), bursts)
            inputs.free_tensor(source)
            results.free_tensor(target)

    return Launched(kernel[len(shares)](*(array(prod(shape), kind) for _ in "xy"), array(32, asc.int32)), scale)


def permute_rows(shape: Sequence[int], order: Sequence[int], dtype: str, cores: int, by: str) -> Launched:
    """Permute axes, one row of the output at a time.

    A row is gathered as contiguous "rows", with "scalar" reads of GM, or in "bursts" of one element.
    """
    kind, size = DTYPES[dtype], DTYPES[dtype].sizeof()
    *outer, (width, stride) = [(shape[axis], prod(shape[axis + 1 :])) for axis in order]
    starts = [
        sum(index * step for index, (_, step) in zip(position, outer, strict=True))
        for position in np.ndindex(*(count for count, _ in outer))
    ]
    shares = _shares(list(enumerate(starts)), cores)
    most = _MOST_BURSTS if by == "bursts" else width

    @vector_kernel
    def kernel(x: Address, y: Address, tiling: Address) -> None:
        read_tiling(tiling, lines=2)
        pipe, rows, source = asc.TPipe(), asc.TQueBind(VECIN, VECOUT, 2), gm(x)
        pipe.init_buffer(rows, 2, most * 32 if by == "bursts" else round_up(width * size, 32))
        for row, start in shares[asc.get_block_idx()]:
            for first, count in pieces(0, width, most):
                local, bursts = rows.alloc_tensor(kind), asc.DataCopyExtParams(1, count * size)
                if by == "scalar":
                    for index in range(count):
                        local.set_value(index, source.get_value(start + (first + index) * stride))
                elif by == "bursts":
                    load_rows(local, source[start + first * stride], count, size, (stride - 1) * size)
                    bursts = asc.DataCopyExtParams(count, size)
                else:
                    load_rows(local, source[start], 1, count * size)
                rows.enque(local)
                asc.data_copy_pad(gm(y)[row * width + first], rows.deque(kind), bursts)
                rows.free_tensor(local)

    return Launched(kernel[len(shares)](*(array(prod(shape), kind) for _ in "xy"), array(32, asc.int32)))


def scalar_where(elements: int, cores: int, tile: int) -> Launched:
    """Each element takes three scalar reads of UB and one write."""
    shares, scale = _deal(list(pieces(0, elements, tile)), cores, lambda piece: 2 * piece[1])

    @vector_kernel
    def kernel(condition: Address, x: Address, y: Address, z: Address, tiling: Address) -> None:
        read_tiling(tiling)
        pipe, sources = asc.TPipe(), [gm(condition), gm(x), gm(y)]
        inputs = [queue(pipe, VECIN, 2, tile * source.dtype.sizeof()) for source in sources]
        results = queue(pipe, VECOUT, 2, 2 * tile)
        for first, count in shares[asc.get_block_idx()]:
            for through, source in zip(inputs, sources, strict=True):
                load_through(through, source[first], count)
            loaded = [through.deque(source.dtype) for through, source in zip(inputs, sources, strict=True)]
            chosen = results.alloc_tensor(asc.float16)
            asc.cast(chosen, loaded[0], asc.RoundMode.CAST_NONE, count)
            for index in range(count):
                holds, this, that = chosen.get_value(index), loaded[1].get_value(index), loaded[2].get_value(index)
                chosen.set_value(index, this if holds else that)
            results.enque(chosen)
            for through, local in zip(inputs, loaded, strict=True):
                through.free_tensor(local)
            store_from(results, gm(z)[first], count)

    arrays = array(elements, asc.uint8), *(array(elements) for _ in "xyz"), array(8, asc.int32)
    return Launched(kernel[len(shares)](*arrays), scale)

"""What a Matmul asks of the cube core. These values are all that travels from a vector core to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, round_up
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.cube.formats import MatmulPolicy
from ascemu.lang.matmul.geometry import Geometry
from ascemu.lang.tensor import LocalTensor, Tensor


def view(tensor: Tensor, offset: int) -> Tensor:
    """The library computes its offsets in 64 bits."""
    wide: Any = np.int64(offset) if offset >> 31 else offset
    return tensor[wide]


class Matrix(NamedTuple):
    """A or B. `pitch` is the elements in a stored row (ND), or the rows in a column of fractals (NZ)."""

    tensor: Tensor | None  # None when every element is `constant`
    nz: bool
    pitch: int
    constant: float = 0


class Product(NamedTuple):
    geometry: Geometry
    a: Matrix
    b: Matrix
    m: int
    n: int
    k: int
    bias: Tensor | None
    hf32: int | None  # its rounding mode, if it is on
    version: object  # what L1 holds of another version's matrices may be stale
    constant_tiling: bool
    scratch: LocalTensor | None  # the UB that the 310P works in


class Tile(NamedTuple):
    row: int
    column: int
    height: int
    width: int
    depths: range  # the part of K that it sums, a base tile at a time

    @property
    def area(self) -> tuple[int, int, int, int]:
        return self.row, self.column, self.height, self.width


class Output(NamedTuple):
    """Where C goes. `pitch` is as in Matrix; None packs one tile at the start of the tensor."""

    tensor: Tensor
    nz: bool
    pitch: int | None
    channel_split: bool
    atomic: int  # 0, or 1, 2, 3 for add, max, min
    quant: int | Tensor | None  # one quantisation word, or one for each column
    row_unit: int = 1  # the elements that a row of ND output is padded to
    column_major: bool = False
    relu: bool = False
    sub_block: int = 0  # whose UB the 950 writes
    split: int = 0  # Fixpipe's dual_dst_ctl

    @property
    def strip(self) -> int:
        """The columns in one fractal of an NZ C."""
        size = self.tensor.dtype.sizeof()
        return BLOCK_BYTES // size if size == 1 or self.channel_split else FRACTAL_ROWS

    def place(self, tile: Tile) -> tuple[int, int]:
        """A tile's offset and pitch."""
        if self.pitch is None:
            return 0, round_up(tile.height, FRACTAL_ROWS) if self.nz else round_up(tile.width, self.row_unit)
        if self.column_major:
            return tile.column * self.pitch + tile.row, self.pitch
        if self.nz:
            return tile.column * self.pitch + tile.row * self.strip, self.pitch
        return tile.row * self.pitch + tile.column, self.pitch

    def extent(self, tile: Tile) -> int:
        """One past a tile's last element."""
        offset, pitch = self.place(tile)
        if self.nz:
            return offset + (round_up(tile.width, self.strip) - self.strip) * pitch + tile.height * self.strip
        lines, length = (tile.width, tile.height) if self.column_major else (tile.height, tile.width)
        return offset + (lines - 1) * pitch + length


def tiles_of(product: Product, n_first: bool, policy: MatmulPolicy, partial: bool) -> Iterator[Tile]:
    """In the vendor's order: along one axis, and at each stop through the tiles that L1 holds of the other.

    With `partial`, each base tile of K gives a tile of its own.
    """
    a, b = product.geometry.a, product.geometry.b
    rows, columns, depths = range(0, product.m, a.base), range(0, product.n, b.base), range(0, product.k, a.base_k)
    parts = [depths[index : index + 1] for index in range(len(depths))] if partial else [depths]
    along, across, step = (columns, rows, a.step) if n_first else (rows, columns, b.step)
    for first in range(0, len(across), step):
        for stop in along:
            for other in across[first : first + step]:
                row, column = (other, stop) if n_first else (stop, other)
                if not _left_out(policy, row // a.base, column // b.base):
                    height, width = min(a.base, product.m - row), min(b.base, product.n - column)
                    yield from (Tile(row, column, height, width, part) for part in parts)


def _left_out(policy: MatmulPolicy, down: int, across: int) -> bool:
    if policy == MatmulPolicy.TrianUpperMatmulPolicy:
        return down > across
    return policy == MatmulPolicy.TrianLowerMatmulPolicy and down < across

"""Convolution as a matrix product, [pixels, K] @ [K, filters], on tensors whose channels come last.

The left matrix never exists in GM or L1: the 3D load unrolls it from a window of the image on the way to L0A. That
fixes the order of K: groups of 32 bytes of channels, then the filter's taps, then the channels of a group.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice, product

from ascemu import asc
from ascemu.kernels.common import BLOCK, global_tensor, padded, round_up
from ascemu.kernels.conv2d.tiling import ConvTiling
from ascemu.kernels.cube.core import Cube
from ascemu.kernels.cube.operands import (
    FRACTAL,
    Constant,
    Loader,
    Matrix,
    OperandType,
    Right,
    RightTransposed,
    copy_to_nz,
)


@dataclass
class Patches:
    """The left matrix of a tile, from the window `rows` × `columns` of an image of [H·W, C]."""

    image: Matrix
    rows: range
    columns: range
    tiling: ConvTiling

    def __post_init__(self) -> None:
        t = self.tiling
        self.taps = t.filter_rows * t.across.taps
        self.real_rows, self.real_columns = t.down.inside(self.rows), t.across.inside(self.columns)

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        """Columns of blocks over all the window's pixels are the NC1HWC0 layout that the 3D load reads."""
        width, left = self.tiling.across.size, self.real_columns.start
        pixels, per_block = len(self.real_rows) * len(self.real_columns), BLOCK // l1.dtype.sizeof()
        run = pixels if len(self.real_columns) == width else len(self.real_columns)  # whole rows are contiguous
        for done, row in zip(range(0, pixels, run), self.real_rows, strict=False):
            part = self.image.part(row * width + left, chunk.start // self.taps, run, len(chunk) // self.taps)
            copy_to_nz(l1[done * per_block], part, pixels)

    def loader(self, l1: asc.LocalTensor, size: int, chunk: range) -> Loader:
        t, rows, columns = self.tiling, self.real_rows, self.real_columns
        left, right = columns.start - self.columns.start, self.columns.stop - columns.stop
        top, bottom = rows.start - self.rows.start, self.rows.stop - rows.stop
        unrolling = asc.LoadData3DParamsV2(
            pad_list=[left, right, top, bottom],
            l1_h=len(rows),
            l1_w=len(columns),
            channel_size=len(chunk) // self.taps,
            m_extension=size,
            stride_w=t.across.stride,
            stride_h=t.down.stride,
            filter_w=t.across.taps,
            filter_h=t.filter_rows,
            dilation_filter_w=t.across.dilation,
            dilation_filter_h=t.down.dilation,
        )

        def load(l0: asc.LocalTensor, offset: int, depth: int) -> None:
            unrolling.k_start_pt, unrolling.k_extension = offset, depth
            asc.load_data(l0, l1, unrolling)

        return load


@dataclass
class Filters(RightTransposed):
    """The right matrix of a tile. `matrix` is [filters, C] for the first of `taps` taps, which lie C elements apart."""

    taps: int

    def fetch(self, l1: asc.LocalTensor, size: int, chunk: range) -> None:
        first = self.matrix.part(0, chunk.start // self.taps, size, len(chunk) // self.taps)
        height, per_block = round_up(size, FRACTAL), BLOCK // l1.dtype.sizeof()
        for tap in range(self.taps):
            part = first._replace(data=first.data[tap * self.matrix.columns])
            copy_to_nz(l1[tap * height * per_block], part, self.taps * height)


@asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
def conv2d_kernel(
    x: asc.GlobalAddress, weight: asc.GlobalAddress, bias: asc.GlobalAddress | None, y: asc.GlobalAddress, t: ConvTiling
) -> None:
    cube, down, across = Cube(asc.TPipe(), x.dtype, t, left_l1_bytes=t.window_bytes), t.down, t.across
    height, width, taps = down.outputs, across.outputs, t.filter_rows * across.taps
    corners = product(
        range(t.images), range(0, height, t.tile_h), range(0, width, t.tile_w), range(0, t.filters, t.tile_n)
    )
    for index, top, left, first_filter in islice(corners, asc.get_block_idx(), None, t.blocks):
        rows, columns = range(height)[top : top + t.tile_h], range(width)[left : left + t.tile_w]
        image = Matrix.at(x, down.size * across.size, t.channels, index)
        result = Matrix.at(y, height * width, t.filters, index)
        tile = result.part(top * width + left, first_filter, len(rows) * len(columns), t.tile_n)
        cube.start(tile.rows, tile.columns)
        if bias is not None:  # as ones @ bias, since the bias table takes no bfloat16
            cube.add_product(Constant(1), Right(Matrix.at(bias, 1, t.filters).part(0, first_filter, 1, t.tile_n)), 1)
        for filter_row in range(0, down.taps, t.filter_rows):
            window_rows = down.window(rows, range(filter_row, filter_row + t.filter_rows))
            patches = Patches(image, window_rows, across.window(columns, range(across.taps)), t)
            seen: OperandType = patches if patches.real_rows and patches.real_columns else Constant(0)
            start = global_tensor(weight, (first_filter * down.taps + filter_row) * across.taps * t.channels)
            filters = Matrix(start, tile.columns, t.channels, down.taps * across.taps * t.channels)
            cube.add_product(seen, Filters(filters, taps), padded(t.channels, x.dtype) * taps)
        cube.store(tile)

"""On the host: a convolution's geometry, and tiles whose part of the image and of the filters fit L1."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ascemu import ops
from ascemu.kernels.common import LINE, ceil_div, cores_to_write, round_down, round_up
from ascemu.kernels.cube.operands import FRACTAL
from ascemu.kernels.cube.tiling import CubeTiling, cube_tiling, l1_budget, require_cube_type, result_tile
from ascemu.kernels.transpose import TransposeTiling, transpose_tiling

MAX_STRIDE, MAX_FIELD = 63, 255  # what the fields of a 3D load hold


@dataclass(frozen=True)
class Axis:
    """How the filter slides along the height or the width."""

    size: int
    taps: int
    stride: int
    padding: int
    dilation: int

    @property
    def outputs(self) -> int:
        return (self.size + 2 * self.padding - self.reach(1, self.taps)) // self.stride + 1

    def reach(self, outputs: int, taps: int) -> int:
        """The length that neighbouring outputs read through neighbouring taps."""
        return (outputs - 1) * self.stride + (taps - 1) * self.dilation + 1

    def window(self, outputs: range, taps: range) -> range:
        """Where in the image they read. Positions outside it are padding."""
        start = outputs.start * self.stride + taps.start * self.dilation - self.padding
        return range(start, start + self.reach(len(outputs), len(taps)))

    def inside(self, window: range) -> range:
        return range(max(window.start, 0), min(window.stop, self.size))


def axes_of(
    x: ops.TensorSpec, weight: ops.TensorSpec, stride: list[int], padding: list[int], dilation: list[int]
) -> tuple[Axis, Axis]:
    """The height and the width, or a refusal."""
    for name, sizes, low, high in (
        ("stride", stride, 1, MAX_STRIDE),
        ("padding", padding, 0, MAX_FIELD),
        ("dilation", dilation, 1, MAX_FIELD),
        ("the filter size of weight", list(weight.shape[2:]), 1, MAX_FIELD),
    ):
        ops.require(len(sizes) in (1, 2), f"{name} is {sizes}, but must be one number, or two: height and width")
        ops.require(low <= min(sizes) and max(sizes) <= high, f"{name} is {sizes}, but must be from {low} to {high}")
    ops.require(min(x.shape[1:]), f"x has shape {list(x.shape)}, but C, H and W must be at least 1")
    down, across = (Axis(x.shape[2 + i], weight.shape[2 + i], stride[-i], padding[-i], dilation[-i]) for i in (0, 1))
    for name, axis in (("height", down), ("width", across)):
        spans, room = axis.reach(1, axis.taps), axis.size + 2 * axis.padding
        ops.require(spans <= room, f"the filter spans a {name} of {spans}, but x with its padding has only {room}")
    return down, across


@dataclass(frozen=True, kw_only=True)
class ConvTiling(CubeTiling):
    """A result tile is `tile_h` × `tile_w` pixels by `tile_n` filters. It is whole rows, or part of one row."""

    images: int
    channels: int
    filters: int
    down: Axis
    across: Axis
    tile_h: int
    tile_w: int
    filter_rows: int  # taken at once: all, or one
    window_bytes: int
    offsets: tuple[int, int, int]  # in the workspace, of x, weight and y with their channels last
    transposes: tuple[TransposeTiling, TransposeTiling, TransposeTiling]


class _Tile(NamedTuple):
    rows: int
    columns: int
    filters: int
    filter_rows: int

    def smaller(self) -> set[_Tile]:
        return {
            self._replace(rows=ceil_div(self.rows, 2)),
            self._replace(columns=ceil_div(self.columns, 2)) if self.rows == 1 else self,
            self._replace(filters=round_up(self.filters // 2, FRACTAL)),
            self._replace(filter_rows=1),
        } - {self}

    def window(self, down: Axis, across: Axis) -> int:
        """The most pixels that it reads."""
        height, width = down.reach(self.rows, self.filter_rows), across.reach(self.columns, across.taps)
        return min(height, down.size) * min(width, across.size)

    def in_l1(self, down: Axis, across: Axis) -> int:
        """Elements for each channel."""
        return self.window(down, across) + self.filter_rows * across.taps * self.filters


def _fitting(tile: _Tile, down: Axis, across: Axis, room: int) -> _Tile:
    while tile.in_l1(down, across) > room:
        reason = f"one row of the filter spans {across.reach(1, across.taps)} pixels, which do not fit L1"
        ops.require(tile.smaller(), f"{reason}; use a smaller dilation, or one buffer")
        tile = min(sorted(tile.smaller()), key=lambda each: each.in_l1(down, across))
    return tile


def conv_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    weight: ops.TensorSpec,
    y: ops.TensorSpec,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    tile_m: int | None = None,
    tile_n: int | None = None,
    tile_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> ConvTiling:
    down, across = axes_of(x, weight, stride, padding, dilation)
    require_cube_type(chip, x)
    (images, filters, height, width), channels, size = y.shape, x.shape[1], x.itemsize
    cores = cores or chip.cube_cores
    depth = round_up(channels, FRACTAL) * down.taps * across.taps
    overlap = max(1, down.taps * across.taps // (down.stride * across.stride))
    pixels, tile_n = result_tile(chip, images * height * width, filters, depth, cores, tile_m, tile_n, reuse=overlap)
    room = l1_budget(chip) // (buffers * size)  # elements
    wanted = _Tile(min(height, max(1, pixels // width)), min(width, pixels), tile_n, down.taps)
    tile = _fitting(wanted, down, across, room // FRACTAL)
    count = images * ceil_div(height, tile.rows) * ceil_div(width, tile.columns) * ceil_div(filters, tile.filters)
    taps = tile.filter_rows * across.taps
    offsets = (0, round_up(x.nbytes, LINE), round_up(x.nbytes, LINE) + round_up(weight.nbytes, LINE))
    tiles = cube_tiling(
        chip,
        size,
        round_up(tile.rows * tile.columns, FRACTAL),
        tile.filters,
        round_up(channels, FRACTAL) * taps,
        blocks=min(cores_to_write(chip, cores, filters, tile.filters, size), count),
        buffers=buffers,
        tile_k=tile_k,
        workspace=offsets[2] + y.nbytes,
    )
    # A chunk of K is whole groups of channels, each with all its taps. The more channels, the longer the bursts.
    fitting = round_down(room // tile.in_l1(down, across), FRACTAL)
    chunks = ceil_div(channels, min(fitting, LINE // size))
    chunk_channels = round_up(ceil_div(channels, chunks), FRACTAL)

    def transposing(matrices: int, rows: int, columns: int) -> TransposeTiling:
        return transpose_tiling(chip, ops.TensorSpec((matrices, rows, columns), x.dtype))

    return ConvTiling(
        **vars(replace(tiles, chunk_k=chunk_channels * taps)),
        images=images,
        channels=channels,
        filters=filters,
        down=down,
        across=across,
        tile_h=tile.rows,
        tile_w=tile.columns,
        filter_rows=tile.filter_rows,
        window_bytes=tile.window(down, across) * chunk_channels * size,
        offsets=offsets,
        transposes=(
            transposing(images, channels, down.size * across.size),
            transposing(filters, channels, down.taps * across.taps),
            transposing(images, height * width, filters),
        ),
    )

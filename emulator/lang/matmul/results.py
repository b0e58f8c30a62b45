"""The two ends of a tile's time in L0C: the bias that it starts from, and its way out.

`ByFixpipe` uses the bias table and Fixpipe. `ThroughUb` does both on the vector pipe, as the 310P must.
"""

from __future__ import annotations

from collections.abc import Callable

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, int32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import CASTS, SCALINGS
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, ceil_div, round_up
from ascemu.isa.instructions.cube.tables import BIAS_BURST_BYTES
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.record import address_of
from ascemu.lang.atomics import set_atomic_add, set_atomic_max, set_atomic_min, set_atomic_none
from ascemu.lang.copy_params import BlockMode, DataCopyEnhancedParams, DataCopyParams, DeqScale
from ascemu.lang.cube.copies import broad_cast_vec_to_mm
from ascemu.lang.cube.params import CO2Layout, FixpipeConfig, FixpipeParamsArch3510, FixpipeParamsV220
from ascemu.lang.cube.results import SPLIT_COLUMNS, SPLIT_ROWS, fixpipe
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent, PipeID, TPosition
from ascemu.lang.flags import pipe_barrier
from ascemu.lang.matmul.fetching import copy_rows, require_scratch
from ascemu.lang.matmul.geometry import Geometry
from ascemu.lang.matmul.slots import Slots
from ascemu.lang.matmul.work import Output, Product, Tile, view
from ascemu.lang.move import data_copy
from ascemu.lang.tensor import LocalTensor, Tensor

Reserve = Callable[[TPosition, DType, int, int, str], list[LocalTensor]]  # by position, type, size, count and name

_ATOMICS = {1: set_atomic_add, 2: set_atomic_max, 3: set_atomic_min}
_BIAS_IDS = (2,)


def _load_row(target: LocalTensor, source: Tensor, first: int, count: int) -> None:
    """A bias row or quantisation words, filled up with zeros to a whole block."""
    if source.dtype.bits == uint64.bits:
        target, source, count = target.reinterpret_cast(int32), source[first].reinterpret_cast(int32), 2 * count
    else:
        source = source[first]
    copy_rows(target, source, 1, count, count, 1)


def _require_whole_strips(output: Output, tile: Tile) -> None:
    strip = output.strip
    if tile.column % strip or tile.width % strip:
        raise Fault(
            "misaligned",
            f"Matmul: an NZ {output.tensor.dtype} C is written {strip} columns at a time, but this tile has "
            f"{tile.width} from column {tile.column}; pad N and base_n to multiples of {strip}",
        )


class ByFixpipe:
    pipe = Pipe.FIX

    def __init__(self, geometry: Geometry, reserve: Reserve) -> None:
        self._geometry, total = geometry, geometry.accumulator
        self._bias_in_l1 = reserve(TPosition.C1, total, geometry.bias_bytes, 1, "bias")
        self._bias_in_table = reserve(TPosition.C2, total, geometry.bias_bytes, 1, "bias")
        self._words = reserve(TPosition.C1, uint64, geometry.scale_bytes, 1, "scales")
        self._bias_l1 = Slots(len(self._bias_in_l1), Pipe.MTE2, Pipe.MTE1)
        self._bias_table = Slots(len(self._bias_in_table), Pipe.MTE1, Pipe.M, _BIAS_IDS)
        self._scales = Slots(len(self._words), Pipe.MTE2, Pipe.FIX)
        self.bias_slots: tuple[Slots, ...] = (self._bias_table,)  # those that `bias_used` changes

    def close(self) -> None:
        for slots in (self._bias_l1, self._bias_table, self._scales):
            slots.close()

    def load_bias(self, sums: LocalTensor, product: Product, bias: Tensor, tile: Tile) -> LocalTensor | None:
        """What the first Mmad takes as its bias. Once it has been issued, call `bias_used`."""
        in_l1 = bias._type.space is Space.L1
        staged = bias[tile.column] if in_l1 else self._bias_in_l1[0].reinterpret_cast(bias.dtype)
        if not in_l1:
            self._bias_l1.acquire()
            _load_row(self._bias_in_l1[0].reinterpret_cast(bias.dtype), bias, tile.column, tile.width)
            self._bias_l1.publish(0)
        self._bias_table.acquire()
        columns = round_up(tile.width, self._geometry.b.outer_unit)
        size = round_up(columns * bias.dtype.sizeof(), BIAS_BURST_BYTES)
        data_copy(self._bias_in_table[0], staged, DataCopyParams(1, size // self._geometry.spec.bias_unit_bytes))
        if not in_l1:
            self._bias_l1.release(0)
        self._bias_table.publish(0)
        return self._bias_in_table[0]

    def bias_used(self) -> None:
        self._bias_table.release(0)

    def store(self, sums: LocalTensor, product: Product, tile: Tile, output: Output, unit_flag: int) -> None:
        offset, stride = output.place(tile)
        target, spec = view(output.tensor, offset), self._geometry.spec
        to_ub, pair = target._type.space is Space.UB, (target.dtype, sums.dtype)
        layout = CO2Layout.COLUMN_MAJOR if output.column_major else CO2Layout.ROW_MAJOR
        if output.nz:
            _require_whole_strips(output, tile)
            layout, stride = CO2Layout.NZ, stride * output.strip
        rows = self._geometry.rows_for(tile.height)
        params: FixpipeParamsV220 | FixpipeParamsArch3510
        if spec.has(Feature.FIXPIPE_ANY_LAYOUT):
            params = _params_since_3510(tile, output, rows, stride)
        else:
            stride = stride * target.dtype.sizeof() // BLOCK_BYTES if output.nz else stride
            params = FixpipeParamsV220(tile.width, tile.height, rows, stride)
        words = self._load_words(output.quant, tile) if isinstance(output.quant, Tensor) else None
        params.quant_pre = CASTS[pair] if output.quant is None else SCALINGS[spec.arch][pair][words is not None]
        params.deq_scalar = output.quant if isinstance(output.quant, int) else 0
        params.is_channel_split, params.relu_en, params.unit_flag = output.channel_split, output.relu, unit_flag
        if output.atomic:
            _ATOMICS[output.atomic](target.dtype)
        fixpipe(target, sums, words, params, FixpipeConfig(layout, to_ub))
        if output.atomic:
            set_atomic_none()
        if words is not None and words is self._words[0]:
            self._scales.release(0)

    def _load_words(self, words: Tensor, tile: Tile) -> LocalTensor:
        if isinstance(words, LocalTensor):
            hand_over(HardEvent.MTE2_FIX)
            return words[tile.column]
        self._scales.acquire()
        _load_row(self._words[0], words, tile.column, tile.width)
        self._scales.publish(0)
        return self._words[0]


def _params_since_3510(tile: Tile, output: Output, rows: int, stride: int) -> FixpipeParamsArch3510:
    params = FixpipeParamsArch3510(tile.width, tile.height, rows, stride)
    params.params.src_nz_c0_stride = 1
    if output.tensor._type.space is not Space.UB:
        return params
    params.n_size = round_up(tile.width, output.row_unit)
    params.sub_block_id, params.dual_dst_ctl = output.sub_block, output.split
    if output.split == SPLIT_ROWS:
        params.m_size = round_up(tile.height, 2)
    elif output.split == SPLIT_COLUMNS:
        params.n_size = round_up(tile.width, 2 * FRACTAL_ROWS)
        params.dst_stride = params.n_size // 2 if output.pitch is None and not output.nz else stride
    return params


class ThroughUb:
    pipe = Pipe.V
    bias_slots: tuple[Slots, ...] = ()

    def __init__(self, geometry: Geometry, reserve: Reserve) -> None:
        self._geometry = geometry

    def close(self) -> None:
        """It holds no flags between tiles."""

    def load_bias(self, sums: LocalTensor, product: Product, bias: Tensor, tile: Tile) -> LocalTensor | None:
        """Spread the bias over the tile in L0C, so that the first Mmad takes none and adds to that."""
        strips = round_up(tile.width, self._geometry.b.outer_unit) // FRACTAL_ROWS
        bands = ceil_div(tile.height, FRACTAL_ROWS)
        if isinstance(bias, LocalTensor):
            row, strips = bias[tile.column], ceil_div(tile.width, FRACTAL_ROWS)
        else:
            size = strips * FRACTAL_ROWS * bias.dtype.sizeof()
            row = require_scratch(product.scratch, size, "for the bias").reinterpret_cast(bias.dtype)
            hand_over(HardEvent.V_MTE2)
            _load_row(row, bias, tile.column, tile.width)
            hand_over(HardEvent.MTE2_V)
        pipe_barrier(PipeID.PIPE_V)
        for band in range(bands):
            broad_cast_vec_to_mm(sums[band * FRACTAL_ROWS * FRACTAL_ROWS], row, strips, 1, 0, bands - 1)
        hand_over(HardEvent.V_M)
        return None

    def bias_used(self) -> None:
        """The vector pipe had finished with the row before Mmad began."""

    def store(self, sums: LocalTensor, product: Product, tile: Tile, output: Output, unit_flag: int) -> None:
        """Columns of fractals go to the local workspace, as many at a time as fit, and from there to their place."""
        dtype, strip = output.tensor.dtype, output.strip
        if output.nz:
            _require_whole_strips(output, tile)
        strip_elements = self._geometry.rows_for(tile.height) * strip
        words_bytes = uint64.sizeof() * round_up(tile.width, strip) if isinstance(output.quant, Tensor) else 0
        scratch = require_scratch(product.scratch, words_bytes + strip_elements * dtype.sizeof(), "to move C out")
        if isinstance(output.quant, Tensor):
            hand_over(HardEvent.V_MTE2)
            _load_row(scratch.reinterpret_cast(uint64), output.quant, tile.column, tile.width)
            hand_over(HardEvent.MTE2_V)
        staged = scratch[words_bytes].reinterpret_cast(dtype)
        group = (scratch.get_size() - words_bytes) // (strip_elements * dtype.sizeof()) * strip
        for first in range(0, tile.width, group):
            columns = range(first, min(first + group, tile.width), strip)
            pipe_barrier(PipeID.PIPE_V)
            for column in range(first, columns.stop, FRACTAL_ROWS):
                place = staged[(column - first) // strip * strip_elements]
                self._convert(place, sums, tile, output, column, address_of(scratch._ref))
            pipe_barrier(PipeID.PIPE_V)
            hand_over(HardEvent.V_MTE3)
            if output.atomic:
                _ATOMICS[output.atomic](dtype)
            for index, column in enumerate(columns):
                _place_strip(staged[index * strip_elements], tile, output, column)
            if output.atomic:
                set_atomic_none()
            hand_over(HardEvent.MTE3_V)

    def _convert(
        self, place: LocalTensor, sums: LocalTensor, tile: Tile, output: Output, column: int, words_address: int
    ) -> None:
        """One column of fractals. Two columns of bytes share each block of `place`."""
        rows, to_bytes = self._geometry.rows_for(tile.height), place.dtype.bits == 8
        how = DataCopyEnhancedParams(BlockMode.BLOCK_MODE_MATRIX)
        how.sid_store_mode = column // FRACTAL_ROWS % 2 if to_bytes else 0
        if isinstance(output.quant, Tensor):
            how.deq_scale = DeqScale.VDEQ8 if to_bytes else DeqScale.VDEQ16
            how.deq_tensor_addr = words_address + column * uint64.sizeof()
        elif output.quant is not None:
            how.deq_scale, how.deq_value = DeqScale.DEQ8 if to_bytes else DeqScale.DEQ16, output.quant
        data_copy(place, sums[column * rows], DataCopyParams(1, rows // FRACTAL_ROWS), how)


def _place_strip(staged: LocalTensor, tile: Tile, output: Output, column: int) -> None:
    (offset, pitch), size = output.place(tile), staged.dtype.sizeof()
    strip_blocks = output.strip * size // BLOCK_BYTES
    if output.nz:
        data_copy(view(output.tensor, offset + column * pitch), staged, DataCopyParams(1, tile.height * strip_blocks))
        return
    length = min(output.strip, round_up(tile.width, output.row_unit) - column) * size
    if length % BLOCK_BYTES or pitch * size % BLOCK_BYTES:
        raise Fault(
            "misaligned",
            f"Matmul on the 310P writes rows of C in whole 32-byte blocks, but this tile has {tile.width} columns in "
            f"rows of {pitch}; pad N, or make C ND_ALIGN",
        )
    blocks = length // BLOCK_BYTES
    bursts = DataCopyParams(tile.height, blocks, strip_blocks - blocks, pitch * size // BLOCK_BYTES - blocks)
    data_copy(view(output.tensor, offset + column), staged, bursts)

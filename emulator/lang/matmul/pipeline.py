"""The Matmul kernel proper: one tile of C at a time on the cube core, buffered as the tiling says."""

from __future__ import annotations

from ascemu.isa.dtypes import DType, float32, int32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import MODES
from ascemu.isa.instructions.cube.mmad import CHAINED_FRACTALS
from ascemu.isa.instructions.cube.rules import ALIGNMENT, FRACTAL_ROWS, ceil_div, round_up
from ascemu.isa.instructions.cube.tables import BURST_UNIT
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.plan import operand
from ascemu.lang.core import current
from ascemu.lang.cube import (
    CFG_NZ,
    CFG_ROW_MAJOR,
    FixpipeParamsV220,
    MmadParams,
    fixpipe,
    mmad,
    set_hf32_mode,
    set_hf32_trans_mode,
)
from ascemu.lang.enums import HardEvent, PipeID, TPosition, space_of
from ascemu.lang.flags import pipe_barrier, scalar_work
from ascemu.lang.matmul.feeder import Feeder, copy_rows
from ascemu.lang.matmul.geometry import Geometry
from ascemu.lang.matmul.slots import Slots, hand_over
from ascemu.lang.matmul.work import Output, Product, Tile, view
from ascemu.lang.move import DataCopyParams, data_copy, set_atomic_add, set_atomic_max, set_atomic_min, set_atomic_none
from ascemu.lang.pipe import stack_bounds
from ascemu.lang.tensor import LocalTensor, Tensor, local_view

_HOLD, _HAND_OVER = 2, 3  # the unit flag

# The library's scalar work for each Mmad, beyond issuing its instructions. Derived from the vendor's profiles.
_CYCLES_PER_STEP = 190
_ATOMICS = (None, set_atomic_add, set_atomic_max, set_atomic_min)
_L0_IDS, _BIAS_IDS = (0, 1), (2,)


def free_starts() -> tuple[int, int]:
    """Where the kernel's own buffers end in L1 and in L0C."""
    core = current()
    return stack_bounds(core, Space.L1)[0], round_up(stack_bounds(core, Space.L0C)[0], 1024)


class Pipeline:
    """Owns the cube core's buffers for one geometry, from its making until `close`."""

    def __init__(self, geometry: Geometry, unit_flag: bool, starts: tuple[int, int]) -> None:
        self.key = (geometry, unit_flag, starts)
        self._geometry, self._unit_flag = geometry, unit_flag
        self._tops = dict.fromkeys(Space, 0) | {Space.L1: starts[0], Space.L0C: starts[1]}
        capacity = current().launch.capacity
        geometry.require_fit({space: size - self._tops[space] for space, size in capacity.items()})
        a, b, total = geometry.a, geometry.b, geometry.accumulator
        self._a = Feeder(a, True, self._buffers(TPosition.A1, a.dtype, a.l1_bytes, a.slots, "A"))
        self._b = Feeder(b, False, self._buffers(TPosition.B1, b.dtype, b.l1_bytes, b.slots, "B"))
        self._lefts = self._buffers(TPosition.A2, a.dtype, a.l0_bytes, geometry.l0_slots, "A")
        self._rights = self._buffers(TPosition.B2, b.dtype, b.l0_bytes, geometry.l0_slots, "B")
        self._sums = self._buffers(TPosition.CO1, total, geometry.c_bytes, geometry.c_slots, "C")
        self._bias_rows = [
            buffer
            for position in (TPosition.C1, TPosition.C2)
            for buffer in self._buffers(position, total, geometry.bias_bytes, 1, "bias")
        ]
        self._scale_rows = self._buffers(TPosition.C1, uint64, geometry.scale_bytes, 1, "scales")
        self._l0 = Slots(geometry.l0_slots, Pipe.MTE1, Pipe.M, _L0_IDS)
        self._l0c = Slots(geometry.c_slots, Pipe.M, Pipe.FIX)
        self._bias_l1 = Slots(geometry.has_bias, Pipe.MTE2, Pipe.MTE1)
        self._bias_table = Slots(geometry.has_bias, Pipe.MTE1, Pipe.M, _BIAS_IDS)
        self._scales = Slots(geometry.has_scales, Pipe.MTE2, Pipe.FIX)
        self._slot = 0
        self.holds: tuple[object, Tile] | None = None  # whose tile waits in L0C

    def _buffers(self, position: TPosition, dtype: DType, size: int, count: int, name: str) -> list[LocalTensor]:
        core, space, buffers = current(), space_of(position), []
        for index in range(count if size else 0):
            start = round_up(self._tops[space], ALIGNMENT[space])
            self._tops[space] = start + size
            ref = core.sink.reserve(space, start, size, f"Matmul {name} buffer {index}", core.site())
            buffers.append(local_view(operand(space, dtype), ref, size, position))
        return buffers

    def close(self) -> None:
        """Leave every buffer ordered before whatever uses it next, and no flag set."""
        for part in (self._a, self._b, self._l0, self._l0c, self._bias_l1, self._bias_table, self._scales):
            part.close()
        if self._unit_flag:
            hand_over(HardEvent.FIX_M)
        if self.holds:
            pipe_barrier(PipeID.PIPE_M)

    def multiply(
        self, owner: object, product: Product, tile: Tile, accumulate: bool, last: bool, into: LocalTensor | None
    ) -> None:
        """Compute a tile in L0C. `last` says that nothing more will be added to it."""
        if into is None:
            if not accumulate:
                self._slot = self._l0c.acquire()
            elif self.holds != (owner, tile):
                raise Fault(
                    "queue",
                    "Matmul: en_partial_sum adds to the tile in L0C, but none of this shape waits there; "
                    "iterate without it first",
                )
            into, self.holds = self._sums[self._slot], (owner, tile)
        if product.hf32 is not None:
            set_hf32_mode(True)
            set_hf32_trans_mode(bool(product.hf32))
        self._a.start(product.a, tile.row, tile.height, product.m, product.k, product.version)
        self._b.start(product.b, tile.column, tile.width, product.n, product.k, product.version)
        self._steps(into, product, tile, accumulate, last)
        if product.hf32 is not None:
            set_hf32_mode(False)

    def _steps(self, sums: LocalTensor, product: Product, tile: Tile, accumulate: bool, last: bool) -> None:
        a, b, l0 = self._geometry.a, self._geometry.b, self._l0
        # A lone row would switch Mmad to GEMV, which wants A in another layout.
        rows = FRACTAL_ROWS if tile.height == 1 else tile.height
        columns = tile.width if b.outer_unit == FRACTAL_ROWS else round_up(tile.width, b.outer_unit)
        needs_barrier = (rows // FRACTAL_ROWS) * (columns // FRACTAL_ROWS) < CHAINED_FRACTALS
        params = MmadParams(rows, columns, k_direction_align=a.k_rows and a.dtype is float32)
        bias = None if product.bias is None or accumulate else self._load_bias(product.bias, tile, columns)
        params.cmatrix_init_val = bias is None and not accumulate
        for k in range(0, product.k, a.base_k):
            params.k = depth = min(a.base_k, product.k - k)
            if self._unit_flag:
                params.unit_flag = _HAND_OVER if last and k + depth == product.k else _HOLD
            scalar_work(_CYCLES_PER_STEP)
            slot = l0.acquire()
            self._a.feed(self._lefts[slot], k, depth)
            self._b.feed(self._rights[slot], k, depth)
            l0.publish(slot)
            mmad(sums, self._lefts[slot], self._rights[slot], bias, params)
            if needs_barrier:
                pipe_barrier(PipeID.PIPE_M)
            l0.release(slot)
            if bias is not None:
                self._bias_table.release(0)
            bias, params.cmatrix_init_val = None, False

    def _load_bias(self, bias: Tensor, tile: Tile, columns: int) -> LocalTensor:
        staged, table = self._bias_rows[0].reinterpret_cast(bias.dtype), self._bias_rows[1]
        self._bias_l1.acquire()
        copy_rows(staged, bias[tile.column], 1, tile.width, tile.width, 1)
        self._bias_l1.publish(0)
        self._bias_table.acquire()
        units = ceil_div(round_up(columns, FRACTAL_ROWS) * bias.dtype.sizeof(), BURST_UNIT[Space.BT])
        data_copy(table, staged, DataCopyParams(1, units))
        self._bias_l1.release(0)
        self._bias_table.publish(0)
        return table

    def store(self, tile: Tile, output: Output) -> None:
        """Move out the tile that L0C holds."""
        self.holds = None
        target, params = _placed(output, tile)
        scales = self._load_scales(output.quant, tile) if isinstance(output.quant, Tensor) else None
        params.quant_pre = MODES[target.dtype, self._geometry.accumulator][scales is not None]
        params.deq_scalar = output.quant if isinstance(output.quant, int) else 0
        if self._unit_flag:
            params.unit_flag = _HAND_OVER
        else:
            self._l0c.publish(self._slot)
        if switch_on := _ATOMICS[output.atomic]:
            switch_on(target.dtype)
        config = CFG_NZ if output.nz else CFG_ROW_MAJOR
        fixpipe(target, self._sums[self._slot], cbuf_workspace=scales, params=params, config=config)
        if output.atomic:
            set_atomic_none()
        if scales is not None:
            self._scales.release(0)
        if not self._unit_flag:
            self._l0c.release(self._slot)

    def _load_scales(self, words: Tensor, tile: Tile) -> LocalTensor:
        self._scales.acquire()
        halves = 2 * tile.width
        copy_rows(
            self._scale_rows[0].reinterpret_cast(int32),
            words[tile.column].reinterpret_cast(int32),
            1,
            halves,
            halves,
            1,
        )
        self._scales.publish(0)
        return self._scale_rows[0]


def _placed(output: Output, tile: Tile) -> tuple[Tensor, FixpipeParamsV220]:
    """Where a tile starts in C, and its shape and strides there."""
    offset, stride = output.place(tile)
    if output.nz:
        strip, dtype = output.strip, output.tensor.dtype
        if tile.column % strip or tile.width % strip:
            raise Fault(
                "misaligned",
                f"Matmul: an NZ {dtype} C is written {strip} columns at a time, but this tile has {tile.width} from "
                f"column {tile.column}; pad N and base_n to multiples of {strip}",
            )
        stride *= strip * dtype.sizeof() // BLOCK_BYTES
    rows = round_up(tile.height, FRACTAL_ROWS)
    params = FixpipeParamsV220(tile.width, tile.height, rows, stride, is_channel_split=output.channel_split)
    return view(output.tensor, offset), params

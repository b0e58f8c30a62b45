"""The Matmul kernel proper: one tile of C at a time on the cube, buffered as the tiling says."""

from __future__ import annotations

from functools import partial

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, float32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.mmad import is_chained
from ascemu.isa.instructions.cube.rules import ALIGNMENT, FRACTAL_ROWS, round_up
from ascemu.isa.instructions.scalar import ROUTINE, Routine
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.plan import operand
from ascemu.lang.core import current
from ascemu.lang.cube.multiply import mmad, set_hf32_mode, set_hf32_trans_mode
from ascemu.lang.cube.params import MmadParams
from ascemu.lang.cube.state import hand_over
from ascemu.lang.cube.unit_flags import UnitFlags
from ascemu.lang.enums import HardEvent, PipeID, TPosition, space_of
from ascemu.lang.flags import pipe_barrier
from ascemu.lang.matmul import replay
from ascemu.lang.matmul.feeder import Feeder
from ascemu.lang.matmul.geometry import Geometry
from ascemu.lang.matmul.results import ByFixpipe, ThroughUb
from ascemu.lang.matmul.slots import Slots
from ascemu.lang.matmul.work import Output, Product, Tile
from ascemu.lang.pipe import stack_bounds
from ascemu.lang.tensor import LocalTensor, local_view

_HOLD, _HAND_OVER = 2, 3  # the unit flag
_L0_IDS = (0, 1)


def free_starts() -> tuple[int, int]:
    """Where the kernel's own buffers end in L1 and in L0C."""
    core = current()
    return stack_bounds(core, Space.L1)[0], round_up(stack_bounds(core, Space.L0C)[0], 1024)


class Pipeline:
    """Owns the cube's buffers for one geometry, from its making until `close`."""

    def __init__(self, geometry: Geometry, unit_flag: bool, starts: tuple[int, int]) -> None:
        self.key = (geometry, unit_flag, starts)
        self._geometry, self._unit_flag = geometry, unit_flag
        self._tops = dict.fromkeys(Space, 0) | {Space.L1: starts[0], Space.L0C: starts[1]}
        capacity = current().launch.capacity
        geometry.require_fit({space: size - self._tops[space] for space, size in capacity.items()})
        a, b, spec = geometry.a, geometry.b, geometry.spec
        self._a = Feeder(a, True, self._buffers(TPosition.A1, a.dtype, a.l1_bytes, a.slots, "A"), spec)
        self._b = Feeder(b, False, self._buffers(TPosition.B1, b.dtype, b.l1_bytes, b.slots, "B"), spec)
        self._lefts = self._buffers(TPosition.A2, a.dtype, a.l0_bytes, geometry.l0_slots, "A")
        self._rights = self._buffers(TPosition.B2, b.dtype, b.l0_bytes, geometry.l0_slots, "B")
        self._sums = self._buffers(TPosition.CO1, geometry.accumulator, geometry.c_bytes, geometry.c_slots, "C")
        self._results = (ByFixpipe if spec.has(Feature.FIXPIPE) else ThroughUb)(geometry, self._buffers)
        self._l0 = Slots(geometry.l0_slots, Pipe.MTE1, Pipe.M, () if spec.has(Feature.ONE_CORE) else _L0_IDS)
        self._l0c = Slots(geometry.c_slots, Pipe.M, self._results.pipe)
        self._slot = 0
        self.holds: tuple[object, Product, Tile] | None = None  # whose tile waits in L0C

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
        for part in (self._a, self._b, self._l0, self._l0c, self._results):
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
            elif self.holds is None or self.holds[0] is not owner or self.holds[2].area != tile.area:
                raise Fault(
                    "queue",
                    "Matmul: en_partial_sum adds to the tile in L0C, but none of this shape waits there; "
                    "iterate without it first",
                )
            into, self.holds = self._sums[self._slot], (owner, product, tile)
        if product.hf32 is not None:
            set_hf32_mode(True)
            set_hf32_trans_mode(bool(product.hf32))
        self._a.start(product, product.a, tile.row, tile.height, product.m)
        self._b.start(product, product.b, tile.column, tile.width, product.n)
        self._sum(into, product, tile, accumulate, last)
        if product.hf32 is not None:
            set_hf32_mode(False)

    def _mmad_params(self, tile: Tile) -> MmadParams:
        geometry, a, b = self._geometry, self._geometry.a, self._geometry.b
        padded_rows = geometry.rows_for(tile.height)
        # A lone row would switch Mmad to GEMV, which wants A in another layout.
        rows = tile.height if tile.height > max(1, padded_rows - FRACTAL_ROWS) else padded_rows
        columns = tile.width if b.outer_unit == FRACTAL_ROWS else round_up(tile.width, b.outer_unit)
        in_pairs = a.k_rows and a.dtype is float32 and not geometry.spec.has(Feature.NZ_IN_L0A)
        return MmadParams(rows, columns, k_direction_align=in_pairs)

    def _sum(self, sums: LocalTensor, product: Product, tile: Tile, accumulate: bool, last: bool) -> None:
        core, params = current(), self._mmad_params(tile)
        row = None if accumulate else product.bias
        bias = None if row is None else self._results.load_bias(sums, product, row, tile)
        params.cmatrix_init_val = row is None and not accumulate
        tensors = [(each._ref, each._type) for each in (sums, bias, *self._lefts, *self._rights) if each is not None]
        mmads = params.m, params.n, params.k_direction_align, params.cmatrix_init_val, self._unit_flag, last
        shape = product.k, product.constant_tiling, tile.depths, tile.depths.step, mmads, bias is None, *tensors
        steps = partial(self._steps, sums, bias, params, product, tile.depths, last)
        flags = [core.state(UnitFlags)] if self._unit_flag else []
        replay.issue(core, shape, (self._a, self._b), (self._l0, *self._results.bias_slots, *flags), steps)

    def _steps(
        self,
        sums: LocalTensor,
        bias: LocalTensor | None,
        params: MmadParams,
        product: Product,
        depths: range,
        last: bool,
    ) -> None:
        core, l0 = current(), self._l0
        routine = (Routine.MATMUL_STEP_CONSTANT if product.constant_tiling else Routine.MATMUL_STEP,)
        needs_barrier = not is_chained(params.m, params.n)
        for k in depths:
            params.k, ends = min(depths.step, product.k - k), k == depths[-1]
            if self._unit_flag:
                params.unit_flag = _HAND_OVER if last and ends else _HOLD
            core.issue(ROUTINE, routine, immediate=1)
            # On the chip, a step with one L1 buffer takes its MTE2 time plus its MTE1 time: the operands move together.
            self._a.fetch(k, params.k)
            self._b.fetch(k, params.k)
            slot = l0.acquire()
            self._a.feed(self._lefts[slot], k, params.k)
            self._b.feed(self._rights[slot], k, params.k)
            self._a.finish(k + params.k, ends)
            self._b.finish(k + params.k, ends)
            l0.publish(slot)
            mmad(sums, self._lefts[slot], self._rights[slot], bias, params)
            if needs_barrier:
                pipe_barrier(PipeID.PIPE_M)
            l0.release(slot)
            if bias is not None:
                self._results.bias_used()
            bias, params.cmatrix_init_val = None, False

    def store(self, output: Output) -> None:
        """Move out the tile that L0C holds."""
        assert self.holds is not None
        (_, product, tile), self.holds = self.holds, None
        if not self._unit_flag:
            self._l0c.publish(self._slot)
        self._results.store(self._sums[self._slot], product, tile, output, _HAND_OVER if self._unit_flag else 0)
        if not self._unit_flag:
            self._l0c.release(self._slot)

"""A tiling, checked and turned into the buffers that it needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.dtypes import DType, float32, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, round_up
from ascemu.isa.instructions.cube.tables import BIAS_BURST_BYTES
from ascemu.isa.machine import Space
from ascemu.lang.matmul.tiling import TCubeTiling


class Side(NamedTuple):
    """How A or B passes through L1. Its outer dimension is M for A and N for B."""

    dtype: DType
    k_rows: bool  # stored with a row for each k: A transposed, or B as it is
    home: Space  # where it is read from; in L1, the kernel keeps it there itself
    base: int
    base_k: int
    step: int  # base tiles in one load into L1, along the outer dimension
    step_k: int
    slots: int
    by_base_tiles: bool  # each load brings one base tile, as in the Norm template

    @property
    def resident(self) -> bool:
        return self.home is Space.L1

    @property
    def outer_unit(self) -> int:
        """What a load into L0 rounds the outer dimension up to. Narrow integers turn only in whole squares."""
        return max(FRACTAL_ROWS, block_elements(self.dtype)) if self.k_rows else FRACTAL_ROWS

    @property
    def k_unit(self) -> int:
        return max(FRACTAL_ROWS if self.k_rows else 0, block_elements(self.dtype))

    def size(self, outer: int, k: int) -> int:
        return round_up(outer, self.outer_unit) * round_up(k, self.k_unit) * self.dtype.bits // 8

    @property
    def l0_bytes(self) -> int:
        return self.size(self.base, self.base_k)

    @property
    def l1_bytes(self) -> int:
        return 0 if self.resident else self.size(self.step * self.base, self.step_k * self.base_k)


class Geometry(NamedTuple):
    a: Side
    b: Side
    l0_slots: int
    c_slots: int
    has_bias: bool
    has_scales: bool  # a quantisation word for each column
    spec: ArchSpec

    def rows_for(self, height: int) -> int:
        """The rows of C that Mmad computes for a tile. In an NZ L0A they follow those that were loaded."""
        return round_up(height, self.a.outer_unit if self.spec.has(Feature.NZ_IN_L0A) else FRACTAL_ROWS)

    @property
    def exact(self) -> bool:
        """Whether Mmad computes no more fractals than the tile has."""
        return self.rows_for(1) == self.b.outer_unit == FRACTAL_ROWS

    @property
    def accumulator(self) -> DType:
        return float32 if self.a.dtype.is_float() else int32

    @property
    def columns(self) -> int:
        """The most that one Mmad computes."""
        return round_up(self.b.base, self.b.outer_unit)

    @property
    def c_bytes(self) -> int:
        return 4 * self.rows_for(self.a.base) * self.columns

    @property
    def bias_bytes(self) -> int:
        """Halves widen on their way to the bias table, so they fill it two units at a time."""
        has_table = self.has_bias and self.spec.has(Feature.FIXPIPE)
        return round_up(4 * self.columns, 2 * BIAS_BURST_BYTES) if has_table else 0

    @property
    def scale_bytes(self) -> int:
        return 8 * self.columns if self.has_scales and self.spec.has(Feature.FIXPIPE) else 0

    def needs(self) -> dict[Space, tuple[int, str]]:
        """The bytes taken in each memory, and what they are for."""
        a, b = self.a, self.b
        extra = self.bias_bytes + self.scale_bytes
        return {
            Space.L0A: (
                self.l0_slots * a.l0_bytes,
                f"{self.l0_slots} × base_m {a.base} × base_k {a.base_k} of {a.dtype}",
            ),
            Space.L0B: (
                self.l0_slots * b.l0_bytes,
                f"{self.l0_slots} × base_k {b.base_k} × base_n {b.base} of {b.dtype}",
            ),
            Space.L0C: (
                self.c_slots * self.c_bytes,
                f"{self.c_slots} × base_m {a.base} × base_n {b.base} of {self.accumulator}",
            ),
            Space.BT: (self.bias_bytes, f"a bias row of base_n {b.base}"),
            Space.L1: (
                a.slots * a.l1_bytes + b.slots * b.l1_bytes + extra,
                f"{a.slots} × {a.l1_bytes} for A, {b.slots} × {b.l1_bytes} for B, {extra} for bias and scales",
            ),
        }

    def require_fit(self, room: Mapping[Space, int]) -> None:
        for space, (size, what) in self.needs().items():
            if size > room.get(space, 0):
                mend = "depth_a1, depth_b1 and the steps" if space is Space.L1 else "the base tile or its db field"
                raise Fault(
                    "capacity",
                    f"the Matmul tiling needs {size} bytes of {space.name} ({what}), but {room[space]} are free; "
                    f"lower {mend}",
                )


def _base(tiling: TCubeTiling, axis: str, unit: int) -> int:
    """A base tile may be ragged only if it is the one tile along its axis."""
    base, single = getattr(tiling, f"base_{axis}"), getattr(tiling, f"single_core_{axis}")
    if base <= 0 or (base % unit and not 0 < single <= base):
        raise Fault(
            "field-range",
            f"the Matmul tiling's base_{axis} is {base}, but must be a positive multiple of {unit}"
            + ("; fill the tiling with get_tiling, and check that it returns 0" if base <= 0 else ""),
        )
    return round_up(base, unit)


def _buffered(side: Side, depth: int) -> Side:
    """Turn the tiling's depth into one or two loads."""
    step, step_k = max(side.step, 1), max(side.step_k, 1)
    loads = depth // (step * step_k) if depth > 0 else 2
    if loads > 2:  # keep as much, in two longer loads
        step_k = depth // (2 * step)
    return side._replace(step=1 if side.base % side.outer_unit else step, step_k=step_k, slots=min(max(loads, 1), 2))


def depth_unit(dtype: DType, transposed: tuple[bool, bool]) -> int:
    """What base_k is a multiple of. Where K runs down the rows of A or B, that is at least a fractal's height."""
    down_rows = transposed[0] or not transposed[1]
    return max(block_elements(dtype), FRACTAL_ROWS) if down_rows else block_elements(dtype)


def geometry_of(
    tiling: TCubeTiling,
    dtype: DType,
    transposed: tuple[bool, bool],
    spec: ArchSpec,
    capacity: Mapping[Space, int],
    *,
    homes: tuple[Space, Space] = (Space.GM, Space.GM),
    has_bias: bool = False,
    has_scales: bool = False,
    by_base_tiles: bool = False,
) -> Geometry:
    """The buffers for a tiling, whether or not they fit."""
    t = tiling
    base_m, base_n = _base(t, "m", FRACTAL_ROWS), _base(t, "n", FRACTAL_ROWS)
    base_k = _base(t, "k", depth_unit(dtype, transposed))
    a = Side(dtype, transposed[0], homes[0], base_m, base_k, t.step_m, t.step_k_a, 0, by_base_tiles)
    b = Side(dtype, not transposed[1], homes[1], base_n, base_k, t.step_n, t.step_k_b, 0, by_base_tiles)
    a, b = _buffered(a, t.depth_a1), _buffered(b, t.depth_b1)
    room_for_two = 2 * a.l0_bytes <= capacity[Space.L0A] and 2 * b.l0_bytes <= capacity[Space.L0B]
    doubled = all(db == 2 or (db <= 0 and room_for_two) for db in (t.db_l0a, t.db_l0b))
    return Geometry(a, b, 2 if doubled else 1, 2 if t.db_l0c == 2 else 1, has_bias, has_scales, spec)

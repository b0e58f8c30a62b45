"""A tiling, checked and turned into the buffers that it needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ascemu.isa.dtypes import DType, float32, int4, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, round_up
from ascemu.isa.instructions.cube.tables import BURST_UNIT
from ascemu.isa.machine import Space
from ascemu.lang.matmul.tiling import TCubeTiling


class Side(NamedTuple):
    """How A or B passes through L1. Its outer dimension is M for A and N for B."""

    dtype: DType
    k_rows: bool  # stored with a row for each k: A transposed, or B as it is
    resident: bool  # the kernel keeps it in L1 itself
    base: int
    base_k: int
    step: int  # base tiles in one load into L1, along the outer dimension
    step_k: int
    slots: int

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

    @property
    def accumulator(self) -> DType:
        return float32 if self.a.dtype.is_float() else int32

    @property
    def columns(self) -> int:
        """The most that one Mmad computes."""
        return round_up(self.b.base, self.b.outer_unit)

    @property
    def c_bytes(self) -> int:
        return 4 * round_up(self.a.base, FRACTAL_ROWS) * self.columns

    @property
    def bias_bytes(self) -> int:
        """Halves widen on their way to the bias table, so they fill it two units at a time."""
        return round_up(4 * self.columns, 2 * BURST_UNIT[Space.BT]) * self.has_bias

    @property
    def scale_bytes(self) -> int:
        return 8 * self.columns * self.has_scales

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
            if size > room[space]:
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


def _side(
    dtype: DType, k_rows: bool, resident: bool, base: int, base_k: int, step: int, step_k: int, depth: int
) -> Side:
    step, step_k = max(step, 1), max(step_k, 1)
    loads = depth // (step * step_k) if depth > 0 else 2
    if loads > 2:  # keep as much, in two longer loads
        step_k = depth // (2 * step)
    side = Side(dtype, k_rows, resident, base, base_k, step, step_k, min(max(loads, 1), 2))
    return side._replace(step=1) if base % side.outer_unit else side


def geometry_of(
    tiling: TCubeTiling,
    dtype: DType,
    transposed: tuple[bool, bool],
    capacity: Mapping[Space, int],
    *,
    resident: tuple[bool, bool] = (False, False),
    has_bias: bool = False,
    has_scales: bool = False,
) -> Geometry:
    """The buffers for a tiling, whether or not they fit."""
    if transposed[0] and dtype is int4:
        raise Fault("dtype", "Matmul cannot transpose an int4 A; store it with K contiguous")
    t = tiling
    base_m, base_n = _base(t, "m", FRACTAL_ROWS), _base(t, "n", FRACTAL_ROWS)
    base_k = _base(t, "k", block_elements(dtype))
    a = _side(dtype, transposed[0], resident[0], base_m, base_k, t.step_m, t.step_k_a, t.depth_a1)
    b = _side(dtype, not transposed[1], resident[1], base_n, base_k, t.step_n, t.step_k_b, t.depth_b1)
    room_for_two = 2 * a.l0_bytes <= capacity[Space.L0A] and 2 * b.l0_bytes <= capacity[Space.L0B]
    doubled = all(db == 2 or (db <= 0 and room_for_two) for db in (t.db_l0a, t.db_l0b))
    return Geometry(a, b, 1 + doubled, 1 + (t.db_l0c == 2), has_bias, has_scales)

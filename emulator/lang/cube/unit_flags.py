"""L0C's full/empty bits, followed in program order to find the Mmad or Fixpipe that would wait on them for ever."""

from __future__ import annotations

import functools

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import ACCUMULATOR_FRACTAL_BYTES, ACCUMULATOR_ROW_BYTES, FRACTAL_ROWS, ceil_div
from ascemu.isa.record import address_of
from ascemu.lang.core import current
from ascemu.lang.tensor import Tensor

_UNIT_BYTES = 512
_FLIP = 3


@functools.lru_cache(maxsize=1024)
def _units(start: int, rows: int, columns: int, stride: int, matrices: int, matrix_stride: int, grain: int) -> int:
    """One bit for each unit that holds part of these NZ matrices, counting in whole grains of bytes."""
    bits = 0
    for matrix in range(matrices if rows else 0):
        for strip in range(ceil_div(columns, FRACTAL_ROWS)):
            low = start + matrix * matrix_stride + strip * stride * ACCUMULATOR_ROW_BYTES
            first, last = low // grain * grain, ceil_div(low + rows * ACCUMULATOR_ROW_BYTES, grain) * grain
            bits |= (1 << last // _UNIT_BYTES) - (1 << first // _UNIT_BYTES)
    return bits


def _first(units: int) -> int:
    return ((units & -units).bit_length() - 1) * _UNIT_BYTES


class UnitFlags:
    """What the chip does with the bit of a fractal's unused half is not documented, so both readings are kept."""

    def __init__(self) -> None:
        self._surely_full = self._maybe_full = 0
        self._filled_at = 0
        current().at_exit.append(self._require_empty)

    def write(self, dst: Tensor, m: int, n: int, unit_flag: int) -> None:
        rows = int(m + -m % FRACTAL_ROWS)
        units = _units(address_of(dst._ref), rows, int(n), rows, 1, 0, ACCUMULATOR_FRACTAL_BYTES)
        if units & self._surely_full:
            raise Fault(
                "deadlock",
                f"Mmad with unit_flag {unit_flag} waits for L0C to be empty at byte {_first(units & self._surely_full)}"
                ", but an earlier Mmad marked it full and no Fixpipe has emptied it; give 3 only to the last Mmad "
                "of a sum and 2 to the others, and first move the last result out with unit_flag 3",
            )
        if unit_flag == _FLIP:
            self._surely_full |= units
            self._maybe_full |= units
            self._filled_at = current().site()

    def read(self, src: Tensor, shape: tuple[int, ...], unit_flag: int) -> None:
        """`shape` is the rows, the columns, their stride, the number of matrices and their distance in bytes."""
        place = (address_of(src._ref), *map(int, shape))
        units = _units(*place, _UNIT_BYTES)
        if units & ~self._maybe_full:
            raise Fault(
                "deadlock",
                f"Fixpipe with unit_flag {unit_flag} waits for L0C to be full at byte "
                f"{_first(units & ~self._maybe_full)}, but no earlier Mmad has left it so; give the last Mmad of the "
                "sum unit_flag 3, and give 2 to a Fixpipe that is not the last to read it",
            )
        if unit_flag == _FLIP:
            self._maybe_full &= ~units
            self._surely_full &= ~_units(*place, ACCUMULATOR_FRACTAL_BYTES)

    def snapshot(self) -> tuple[int, int, int]:
        return self._surely_full, self._maybe_full, self._filled_at

    def restore(self, snapshot: tuple[int, int, int]) -> None:
        self._surely_full, self._maybe_full, self._filled_at = snapshot

    def clear(self) -> None:
        self._surely_full = self._maybe_full = 0

    def _require_empty(self) -> None:
        if self._surely_full:
            current().flush()  # a race, found as the records run, says more
            current().sink.error(
                "flag-leak",
                f"the unit flag still marks L0C as full at byte {_first(self._surely_full)} when the kernel returns, "
                "so the next kernel's Mmad can hang; move all that Mmad computed out with unit_flag 3",
                self._filled_at,
            )

"""Issuing the steps of a tile from the records of an equal tile, with their addresses in GM moved.

A recording is keyed on the tile's shape, the registers that its instructions read, and the state of each part of the
pipeline that it uses. Its addresses in GM are relative to where the tile's rows of A and columns of B start.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ascemu.errors import InternalError
from ascemu.isa import record
from ascemu.isa.machine import Space
from ascemu.lang import recording
from ascemu.lang.core import Core
from ascemu.lang.cube.state import CubeRegisters
from ascemu.lang.matmul.feeder import Feeder

_MOST_RECORDS = 1 << 17  # kept in one launch
_DESTINATION, _SOURCE = record.OPERAND, record.OPERAND + 1


class Part(Protocol):
    def snapshot(self) -> Hashable:
        """All of it that a tile's steps read or change."""

    def restore(self, snapshot: Any) -> None: ...


class _Kept(NamedTuple):
    records: NDArray[np.int64]
    copies: list[NDArray[np.intp]]  # for each feeder, the records that read its matrix
    states: list[Hashable]  # those in which the parts are left


@dataclass
class _Tiles:
    kept: dict[Hashable, _Kept] = field(default_factory=dict)
    records: int = 0


def issue(
    core: Core, shape: Hashable, feeders: Sequence[Feeder], others: Sequence[Part], run: Callable[[], None]
) -> None:
    """Call `run`, or replay an equal call. `shape` is all that it reads beside the registers and the parts."""
    origins = [feeder.origin() for feeder in feeders]
    if None in origins:
        return run()
    parts, cube = (*feeders, *others), core.state(CubeRegisters)
    registers = core.registers.snapshot(), cube.padding, cube.repeat, cube.hf32
    key = core.core_id.kind, core.site(), shape, registers, *[part.snapshot() for part in parts]
    tiles: _Tiles = core.launch.shared.setdefault(_Tiles, _Tiles())
    kept = tiles.kept.get(key)
    if kept is not None and not recording.CHECKING:
        core.extend([_moved(kept, origins, 1).tobytes()])
        core.flush()
        for part, state in zip(parts, kept.states, strict=True):
            part.restore(state)
        return None
    if kept is None and tiles.records > _MOST_RECORDS:
        return run()
    made = recording.record(core, run)
    records = np.frombuffer(b"".join(made.records), np.int64).reshape(-1, record.WORDS)
    fresh = _Kept(records, [_copies(core, records, feeder) for feeder in feeders], [part.snapshot() for part in parts])
    fresh = fresh._replace(records=_moved(fresh, origins, -1))
    if kept is None and made.replayable and not made.reserved:
        tiles.kept[key] = fresh
        tiles.records += len(records)
    elif kept is not None and not (np.array_equal(kept.records, fresh.records) and kept.states == fresh.states):
        raise InternalError("replaying a tile of Matmul would issue other instructions than running it")
    return None


def _copies(core: Core, records: NDArray[np.int64], feeder: Feeder) -> NDArray[np.intp]:
    """A and B may lie in one array, so a copy is known by the buffer that it fills."""
    plans, buffers = core.launch.plans, {record.region_of(buffer._ref) for buffer in feeder.buffers}
    rows = [
        row
        for row, (plan, target) in enumerate(records[:, (record.PLAN, _DESTINATION)].tolist())
        if record.region_of(target) in buffers and any(each.space is Space.GM for each in plans[plan].form.operands)
    ]
    return np.array(rows, np.intp)


def _moved(kept: _Kept, origins: Sequence[Any], sign: int) -> NDArray[np.int64]:
    records = kept.records.copy()
    for rows, origin in zip(kept.copies, origins, strict=True):
        records[rows, _SOURCE] += sign * origin
    return records

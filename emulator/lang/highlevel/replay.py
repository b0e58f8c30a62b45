"""Issuing a high-level call from the records of an equal one, without running its Python again.

A kernel makes the same few calls on the same buffers over and over, and working out one call's instructions takes far
longer than running them. A recording is keyed on all that a call can read: its arguments, its site, the special
registers, the extent of the unallocated UB and the event ids that are free. A call that reads a value is never kept.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ascemu.errors import InternalError
from ascemu.isa.dtypes import DType
from ascemu.isa.machine import Space
from ascemu.isa.plan import SyncKind, SyncWork
from ascemu.isa.record import LAYOUT
from ascemu.lang import recording
from ascemu.lang.core import Core
from ascemu.lang.enums import HardEvent
from ascemu.lang.pipe import stack_bounds
from ascemu.lang.recording import Recording
from ascemu.lang.structs import Struct
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.results import Results
from ascemu.lang.vector.routines import free_event_id

R = TypeVar("R")

_MOST_KEPT = 4096  # recordings in one launch, for kernels whose calls never repeat


class _Kept(NamedTuple):
    recording: Recording
    mask: tuple[int, int]  # the low and high words that the call leaves
    results: dict[str, Any]  # and what it leaves in the registers of reductions
    event_ids: tuple[int, int] | None  # those that were free, if the call sets a flag


class _UnknownArgumentError(Exception):
    """An argument whose contents a key cannot capture."""


def _key(value: Any) -> Hashable:
    kind: Any = type(value)
    if kind is LocalTensor:
        shape = value._notes and value._notes.get("shape")
        return value._ref, value._end, value._type, shape and (shape._shape, shape._original_shape)
    if value is None or isinstance(value, int | DType):
        return kind, value
    if isinstance(value, float | np.generic):
        return kind, repr(value)  # which tells -0.0 from 0.0, and equals itself for a NaN
    if isinstance(value, Struct):
        return kind, *vars(value).values()
    if isinstance(value, tuple | list):
        return tuple(map(_key, value))
    if dataclasses.is_dataclass(value):
        return kind, *map(_key, vars(value).values())
    raise _UnknownArgumentError


def _state(core: Core) -> Hashable:
    registers = core.registers
    modes = registers.saturation, registers.deq_scale
    results = tuple(vars(core.state(Results)).values())
    return core.core_id.kind, core.pinned_site, modes, results, stack_bounds(core, Space.UB)


def _free_event_ids() -> tuple[int, int]:
    """They are slow to look up and few calls use them, so they are checked apart from the key."""
    return free_event_id(HardEvent.V_S), free_event_id(HardEvent.S_V)


def _sets_a_flag(core: Core, made: Recording) -> bool:
    works = (core.launch.plans[LAYOUT.unpack(each)[0]].work for each in made.records)
    return any(isinstance(work, SyncWork) and work.kind is SyncKind.SET for work in works)


def issue(core: Core, function: Hashable, args: tuple[Any, ...], named: Mapping[str, Any], work: Callable[[], R]) -> R:
    """Do `work`, which is the call `function(*args, **named)`, or replay it."""
    try:
        key = function, _state(core), *map(_key, args), *named, *map(_key, named.values())
    except _UnknownArgumentError:
        return work()
    recordings: dict[Hashable, _Kept] = core.launch.shared.setdefault(_Kept, {})
    kept, registers = recordings.get(key), core.registers
    if kept is not None and kept.event_ids and kept.event_ids != _free_event_ids():
        kept = None
    if kept is not None and not recording.CHECKING and kept.recording.replay(core):
        registers.counter_mode = False
        registers.mask_low, registers.mask_high = kept.mask
        vars(core.state(Results)).update(kept.results)
        return cast(R, None)
    returned: list[R] = []
    made = recording.record(core, lambda: returned.append(work()))
    event_ids = _free_event_ids() if _sets_a_flag(core, made) else None
    fresh = _Kept(made, (registers.mask_low, registers.mask_high), vars(core.state(Results)).copy(), event_ids)
    if kept is not None and kept.recording.reserved == fresh.recording.reserved and kept != fresh:
        raise InternalError(f"replaying {function} would issue other instructions than running it")
    if fresh.recording.replayable and returned[0] is None and len(recordings) < _MOST_KEPT:
        recordings[key] = fresh
    return returned[0]

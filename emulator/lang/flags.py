"""Ordering inside a core: flags, barriers, and the scalar unit's data cache."""

from typing import Any

from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar, sync
from ascemu.isa.machine import Pipe, Space
from ascemu.lang.core import current, operand_type
from ascemu.lang.enums import EVENT_PIPES, CacheLine, DcciDst, HardEvent, MemDsbT, PipeID, pipe_of
from ascemu.lang.integers import whole_number
from ascemu.lang.tensor import Tensor

__all__ = [
    "TQueSync",
    "data_cache_clean_and_invalid",
    "data_sync_barrier",
    "pipe_barrier",
    "scalar_work",
    "set_flag",
    "wait_flag",
]

FLAG_FIELDS = {event: (*pipes, 0, 0) for event, pipes in EVENT_PIPES.items()}
_MAX_SCALAR_CYCLES = 1 << 32


def checked_event(event: Any) -> HardEvent:
    if type(event) is not HardEvent:
        raise Fault("dtype", f"the event must be a HardEvent such as HardEvent.MTE2_V, not {event!r}")
    return event


def checked_event_id(event_id: Any) -> int:
    number = whole_number(event_id, "the event id")
    if not 0 <= number < sync.EVENT_IDS:
        raise Fault("field-range", f"the event id is {number}, but each event type has ids 0..{sync.EVENT_IDS - 1}")
    return number


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """Set a flag once the event's source pipe has finished its earlier work."""
    if type(event) is not HardEvent or type(event_id) is not int or not 0 <= event_id < sync.EVENT_IDS:
        event, event_id = checked_event(event), checked_event_id(event_id)
    core = current()
    if not core.launch.insert_sync:
        core.issue(sync.SET_FLAG, FLAG_FIELDS[event], immediate=event_id)


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """Hold the event's target pipe until the flag is set, and clear it."""
    if type(event) is not HardEvent or type(event_id) is not int or not 0 <= event_id < sync.EVENT_IDS:
        event, event_id = checked_event(event), checked_event_id(event_id)
    core = current()
    if not core.launch.insert_sync:
        core.issue(sync.WAIT_FLAG, FLAG_FIELDS[event], immediate=event_id)


def pipe_barrier(pipe: PipeID) -> None:
    """Let a pipe's earlier work finish before its later work starts. PIPE_ALL drains the whole core."""
    if pipe is PipeID.PIPE_ALL:
        current().issue(sync.BARRIER_ALL)
    else:
        current().issue(sync.BARRIER, (pipe_of(pipe),))


def data_sync_barrier(arg0: MemDsbT = MemDsbT.ALL) -> None:
    """Wait for earlier memory accesses. Assumed to drain every pipe, whichever memory is named."""
    current().issue(sync.BARRIER_ALL)


class TQueSync:
    """A flag pair between two pipes."""

    def __init__(self, src: PipeID, dst: PipeID) -> None:
        source, target = pipe_of(src), pipe_of(dst)
        name = f"{source.name}_{target.name}"
        if name not in HardEvent.__members__ or source is target is Pipe.S:
            raise Fault("dtype", f"there is no event from {source.name} to {target.name}")
        self._event = HardEvent[name]

    def set_flag(self, id: int) -> None:
        set_flag(self._event, id)

    def wait_flag(self, id: int) -> None:
        wait_flag(self._event, id)


def data_cache_clean_and_invalid(
    *args: Any, entire_type: CacheLine | None = None, dst: Tensor | None = None, dcci_dst: DcciDst | None = None
) -> None:
    """Write back and drop the scalar data cache's line at `dst`, or the whole cache.

    pyasc and the C++ template put the arguments in different orders, so each is known by its type.
    """
    for argument in args:
        if isinstance(argument, CacheLine):
            entire_type = argument
        elif not isinstance(argument, DcciDst):
            dst = argument
    in_gm = operand_type(dst, "data_cache_clean_and_invalid: dst").space is Space.GM
    core = current()
    core.issue(scalar.CACHE_FLUSH)
    core.flush()
    if entire_type == CacheLine.ENTIRE_DATA_CACHE:
        core.sink.flush_cache(None)
    elif in_gm and dst is not None:
        core.sink.flush_cache(dst._ref)


def scalar_work(cycles: int) -> None:
    """Keep the scalar unit busy. Python's own arithmetic costs nothing, so this is how a kernel states its cost."""
    cycles = whole_number(cycles, "cycles")
    if not 0 <= cycles < _MAX_SCALAR_CYCLES:
        raise Fault("field-range", f"scalar_work: cycles is {cycles}, but must be 0..{_MAX_SCALAR_CYCLES - 1}")
    current().issue(scalar.SPIN, immediate=cycles)

"""Ordering inside a core: flags, barriers, and the scalar unit's data cache."""

from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar, sync
from ascemu.isa.machine import Pipe, Space
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import EVENT_PIPES, CacheLine, DcciDst, HardEvent, MemDsbT, PipeID, pipe_of
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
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

# The fields of a flag that is no queue's, and so neither takes nor gives back a buffer.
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


@api(cpp="SetFlag", task=Task.SYNC, template=("event",))
def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """Set a flag once the event's source pipe has finished its earlier work.

    The id is 0 to 7. A flag is one bit, so each set needs its wait before the next set and before the kernel ends.
    """
    if type(event) is not HardEvent or type(event_id) is not int or not 0 <= event_id < sync.EVENT_IDS:
        event, event_id = checked_event(event), checked_event_id(event_id)
    core = current()
    if not core.launch.insert_sync:
        core.issue(sync.SET_FLAG, FLAG_FIELDS[event], immediate=event_id)


@api(cpp="WaitFlag", task=Task.SYNC, template=("event",))
def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """Hold the event's target pipe until the flag is set, and clear it. A wait that nothing can end is an error."""
    if type(event) is not HardEvent or type(event_id) is not int or not 0 <= event_id < sync.EVENT_IDS:
        event, event_id = checked_event(event), checked_event_id(event_id)
    core = current()
    if not core.launch.insert_sync:
        core.issue(sync.WAIT_FLAG, FLAG_FIELDS[event], immediate=event_id)


@api(cpp="PipeBarrier", task=Task.SYNC, template=("pipe",))
def pipe_barrier(pipe: PipeID) -> None:
    """Let a pipe's earlier work finish before its later work starts. PIPE_ALL drains the whole core.

    PIPE_S is an error, and so is a cube core's pipe in a launch of vector cores alone.
    """
    core = current()
    if pipe is PipeID.PIPE_ALL:
        core.issue(sync.BARRIER_ALL)
    elif not core.issue(sync.BARRIER, (pipe_of(pipe),)):
        _require_pipe(core, pipe_of(pipe))


def _require_pipe(core: Core, pipe: Pipe) -> None:
    """The vendor's library drops a barrier for the block's other kind of core, but not a vector kernel's for a cube."""
    kind = core.core_id.kind
    if not core.launch.cubes:
        pipes = ", ".join(f"PIPE_{each.name}" for each in core.launch.spec.pipes_of(kind) if each is not Pipe.S)
        raise Fault("field-range", f"pipe_barrier: an {kind.name} has no PIPE_{pipe.name}; use {pipes} or PIPE_ALL")


@api(cpp="DataSyncBarrier", task=Task.SYNC, template=("arg0",))
def data_sync_barrier(arg0: MemDsbT = MemDsbT.ALL) -> None:
    """Wait for earlier memory accesses. Assumed to drain every pipe, whichever memory is named."""
    current().issue(sync.BARRIER_ALL)


def event_between(src: PipeID, dst: PipeID) -> HardEvent:
    source, target = pipe_of(src), pipe_of(dst)
    name = f"{source.name}_{target.name}"
    if name not in HardEvent.__members__:
        raise Fault("dtype", f"there is no event from {source.name} to {target.name}")
    return HardEvent[name]


@api(cpp="TQueSync", task=Task.SYNC, template=("src", "dst"))
class TQueSync:
    """The flags from one pipe to another."""

    def __init__(self, src: PipeID, dst: PipeID) -> None:
        self._event = event_between(src, dst)

    @api(cpp="SetFlag")
    def set_flag(self, id: int) -> None:
        """`set_flag` of this pair of pipes."""
        set_flag(self._event, id)

    @api(cpp="WaitFlag")
    def wait_flag(self, id: int) -> None:
        """`wait_flag` of this pair of pipes."""
        wait_flag(self._event, id)


@overload
def data_cache_clean_and_invalid(
    dst: Tensor, entire_type: CacheLine = CacheLine.SINGLE_CACHE_LINE, dcci_dst: DcciDst | None = None
) -> None: ...
@overload
def data_cache_clean_and_invalid(entire_type: CacheLine, dcci_dst: DcciDst | None, dst: Tensor) -> None: ...
@overload
def data_cache_clean_and_invalid(entire_type: CacheLine, dst: Tensor) -> None: ...
@api(cpp="DataCacheCleanAndInvalid", task=Task.SYNC, template=("T", "entire_type", "dcci_dst"))
def data_cache_clean_and_invalid(*args: Any, **named: Any) -> None:
    """Write back and drop the scalar data cache's 64-byte line at `dst`, or the whole cache.

    With CACHELINE_UB it leaves the lines of GM alone. Only the 950 has CACHELINE_ATOMIC.
    """
    given, core = bind(data_cache_clean_and_invalid, args, named), current()
    dst, lines = given["dst"], given.get("dcci_dst")
    in_gm = operand_type(dst, "data_cache_clean_and_invalid: dst").space is Space.GM
    if lines == DcciDst.CACHELINE_ATOMIC:
        core.launch.spec.require(Feature.ATOMIC_CACHE_LINES, "DcciDst.CACHELINE_ATOMIC")
    core.issue(scalar.CACHE_FLUSH)
    core.flush()
    if lines == DcciDst.CACHELINE_UB:
        return
    if given["entire_type"] == CacheLine.ENTIRE_DATA_CACHE:
        core.sink.flush_cache(None)
    elif in_gm:
        core.sink.flush_cache(dst._ref)


@api(task=Task.SCALAR)
def scalar_work(cycles: int) -> None:
    """Keep the scalar unit busy, to state what a kernel's own arithmetic would cost."""
    cycles = whole_number(cycles, "cycles")
    if not 0 <= cycles < _MAX_SCALAR_CYCLES:
        raise Fault("field-range", f"scalar_work: cycles is {cycles}, but must be 0..{_MAX_SCALAR_CYCLES - 1}")
    current().issue(scalar.SPIN, immediate=cycles)

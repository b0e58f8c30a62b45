"""The 950's mutexes, which order a core's pipes without naming the pipe on the other side."""

from __future__ import annotations

from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import CoreKind, Pipe
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current
from ascemu.lang.enums import PipeID, pipe_of
from ascemu.lang.overloads import bind
from ascemu.lang.pipe import queue_buffer_count

__all__ = ["Mutex", "alloc_mutex_id", "release_mutex_id"]


class _Mutexes:
    def __init__(self) -> None:
        self.allocated: set[int] = set()
        self.locked: dict[int, tuple[Pipe, int]] = {}  # by which pipe, and at which site
        self.last_holder: dict[int, Pipe] = {}
        current().at_exit.append(self._require_unlocked)

    def _require_unlocked(self) -> None:
        core = current()
        core.flush()
        for number, (pipe, site) in self.locked.items():
            message = f"mutex {number} is still locked by {pipe.name} when the kernel ends; unlock it before returning"
            core.sink.error("flag-leak", message, site)


def _mutexes(core: Core, call: str) -> _Mutexes:
    core.launch.spec.require(Feature.MUTEX, call, "Use set_flag and wait_flag")
    return core.state(_Mutexes)


def _taken_by_queues(core: Core) -> range:
    return range(queue_buffer_count(core) if core.core_id.kind is CoreKind.AIV else 0)


def _arguments(call: Any, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[int, Pipe]:
    given = bind(call, args, named)
    return sync.MUTEX_ID.checked(given["id"], "Mutex"), pipe_of(given["pipe"])


@api(cpp="Mutex", task=Task.SYNC)
class Mutex:
    """A pipe that locks an id waits until the pipe that held it before, in program order, has finished its work.

    Each lock needs its unlock, on the same pipe and before the next lock. A pipe is not ordered against itself.
    """

    @overload
    @staticmethod
    def lock(pipe: PipeID, id: int) -> None: ...
    @overload
    @staticmethod
    def lock(id: int, pipe: PipeID) -> None: ...
    @staticmethod
    @api(cpp="Lock", template=("pipe",))
    def lock(*args: Any, **named: Any) -> None:
        """Hold `pipe` until the last unlock of `id` has acted. Beside queues, take the id from `alloc_mutex_id`."""
        core, (number, pipe) = current(), _arguments(Mutex.lock, args, named)
        state = _mutexes(core, "Mutex::Lock")
        if pipe not in core.launch.spec.pipes_of(core.core_id.kind):
            return
        if number in state.locked:
            holder = state.locked[number][0].name
            raise Fault("deadlock", f"mutex {number} is locked again while {holder} holds it; unlock it first")
        if number in _taken_by_queues(core) and number not in state.allocated:
            raise Fault("flag-leak", f"mutex {number} belongs to a queue's buffer; take an id from alloc_mutex_id")
        state.locked[number] = pipe, core.site()
        core.issue(sync.LOCK, (pipe, number, state.last_holder.get(number, sync.NO_HOLDER)))

    @overload
    @staticmethod
    def unlock(pipe: PipeID, id: int) -> None: ...
    @overload
    @staticmethod
    def unlock(id: int, pipe: PipeID) -> None: ...
    @staticmethod
    @api(cpp="Unlock", template=("pipe",))
    def unlock(*args: Any, **named: Any) -> None:
        """Release `id` once the earlier work of `pipe` is done. That pipe must hold it."""
        core, (number, pipe) = current(), _arguments(Mutex.unlock, args, named)
        state = _mutexes(core, "Mutex::Unlock")
        if pipe not in core.launch.spec.pipes_of(core.core_id.kind):
            return
        holder, _ = state.locked.pop(number, (None, 0))
        if holder is not pipe:
            whose = "it is not locked" if holder is None else f"{holder.name} locked it"
            raise Fault("flag-leak", f"{pipe.name} unlocks mutex {number}, but {whose}; pair the calls on one pipe")
        state.last_holder[number] = pipe
        core.issue(sync.UNLOCK, (pipe, number))


@api(cpp="AllocMutexID", task=Task.SYNC)
def alloc_mutex_id() -> int:
    """An id that no queue's buffer and no earlier call holds. There are 28."""
    core = current()
    state = _mutexes(core, "AllocMutexID")
    # From the top, since queues that are given buffers later take theirs from the bottom.
    free = set(range(sync.MUTEX_IDS)).difference(state.allocated, _taken_by_queues(core))
    if not free:
        raise Fault(
            "capacity", f"all {sync.MUTEX_IDS} mutex ids are in use; call release_mutex_id on those that are done"
        )
    state.allocated.add(max(free))
    return max(free)


@api(cpp="ReleaseMutexID", task=Task.SYNC)
def release_mutex_id(id: int) -> None:
    """Give back an id from `alloc_mutex_id`."""
    state = _mutexes(current(), "ReleaseMutexID")
    if id not in state.allocated:
        raise Fault("field-range", f"release_mutex_id: {id} did not come from alloc_mutex_id, or is released already")
    state.allocated.remove(id)

"""The hardware's flags between cores, and SyncAll."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import CoreKind, Pipe
from ascemu.isa.plan import Field
from ascemu.isa.trace import CoreId
from ascemu.lang.api import Task, api
from ascemu.lang.blocks import all_cores, require_one_wave
from ascemu.lang.core import Core, current
from ascemu.lang.enums import PipeID, pipe_of
from ascemu.lang.gm_flags import barrier_in_gm
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import GlobalTensor, LocalTensor

__all__ = [
    "cross_core_set_flag",
    "cross_core_wait_flag",
    "notify_event",
    "set_next_task_start",
    "sync_all",
    "wait_event",
    "wait_pre_task_end",
]

_ALL_OF_A_KIND, _VECTOR_PAIR, _CUBE_AND_VECTORS, _CUBE_AND_ONE_VECTOR = 0, 1, 2, 4
_SYNC_ALL_IDS = range(11, 15)
_NEEDS_MIX = "an AIV_ONLY or AIC_ONLY kernel, which has no such flags; set kernel_type to MIX_AIV_1_0 or MIX_AIC_1_0"


class PairFlag(NamedTuple):
    """A flag of mode 4, by the id that its waiter gives. It has nothing to do with that id in the other modes."""

    number: int

    def __str__(self) -> str:
        return f"{self.number} of mode 4"


class _OwnFlags:
    """A core's sets in modes 0 and 1 that it has yet to wait for. In those modes every core that sets also waits."""

    def __init__(self) -> None:
        self.count: Counter[int] = Counter()
        self.mode: dict[int, int] = {}
        self.held, self.holder = range(0), ""


def hold_flags(core: Core, ids: range, holder: str) -> None:
    """Keep the kernel off flags that a library uses. `holder` starts a sentence, as in "1 Matmul object holds"."""
    own = core.state(_OwnFlags)
    own.held, own.holder = ids, holder


def _flag_id(core: Core, flag_id: Any, call: str) -> int:
    core.launch.spec.require(Feature.CROSS_CORE_FLAGS, call)
    number = whole_number(flag_id, "the flag id")
    if not 0 <= number < sync.CROSS_CORE_IDS:
        raise Fault(
            "field-range",
            f"{call}: the flag id is {number}, but the field holds 0..{sync.CROSS_CORE_IDS - 1}, and the chip would "
            f"use {number % sync.CROSS_CORE_IDS}",
        )
    own = core.state(_OwnFlags)
    if number in own.held:
        raise Fault(
            "flag-leak",
            f"{call} uses cross-core flag {number}, but {own.holder} flags {own.held[0]} to {own.held[-1]}, so each "
            f"could release the other's wait; use an id from {own.held.stop} to {_SYNC_ALL_IDS[0] - 1}",
        )
    return number


def _participants(core: Core, mode: int) -> tuple[list[CoreId], list[CoreId]]:
    """The cores that set a flag together with this one, and those that then may pass a wait."""
    kind, launch = core.core_id.kind, core.launch
    if mode == _ALL_OF_A_KIND:
        return all_cores(launch, kind), all_cores(launch, kind)
    if mode != _CUBE_AND_VECTORS and (mode != _VECTOR_PAIR or kind is CoreKind.AIC):
        modes = "0, 1 or 2" if kind is CoreKind.AIV else "0 or 2"
        modes += ", or 4" if launch.spec.has(Feature.WAITS_BY_PIPE) else ""
        raise Fault("field-range", f"CrossCoreSetFlag on an {kind.name} takes mode {modes}, not {mode}")
    if not (launch.cubes and launch.vectors):
        raise Fault(
            "deadlock",
            f"CrossCoreSetFlag in mode {mode} joins the cores of one block, and this launch has only {kind.name} "
            "cores; set kernel_type to MIX_AIC_1_1 or MIX_AIC_1_2",
        )
    block = launch.core_ids(core.core_id.group)
    own = [each for each in block if each.kind is kind]
    return own, own if mode == _VECTOR_PAIR else [each for each in block if each.kind is not kind]


def _record_set(core: Core, flag_id: int, mode: int) -> None:
    """One counter serves a flag in every mode, so its earlier uses must be over before the mode changes."""
    own = core.state(_OwnFlags)
    if own.count[flag_id] and own.mode[flag_id] != mode:
        raise Fault(
            "flag-leak",
            f"cross-core flag {flag_id} is set in mode {mode} while its set in mode {own.mode[flag_id]} has not been "
            "waited for, so either could release the other's wait; wait first, or use another id",
        )
    if mode != _CUBE_AND_VECTORS:
        own.count[flag_id] += 1
        own.mode[flag_id] = mode


def _make_room(core: Core, flag_id: int | PairFlag, waiters: list[CoreId]) -> None:
    """A flag's counter overflows if its waiters cannot keep up even when they are given every chance to."""

    def has_room() -> bool:
        return all(core.sink.pending(flag_id, waiter) < sync.CROSS_CORE_DEPTH for waiter in waiters)

    core.flush()
    what = f"cross-core flag {flag_id} to be consumed, as its counter is full at {sync.CROSS_CORE_DEPTH} sets"
    core.sink.block_until(has_room, what, core.site())


def _own_pipe(core: Core, pipe: PipeID, call: str, scalar_too: bool) -> Pipe:
    kind = core.core_id.kind
    pipes = [each for each in core.launch.spec.pipes_of(kind) if scalar_too or each is not Pipe.S]
    if pipe_of(pipe) not in pipes:
        names = ", ".join(f"PIPE_{each.name}" for each in pipes)
        raise Fault("field-range", f"{call} on an {kind.name} takes one of {names}, not {pipe.name}")
    return pipe_of(pipe)


def _pair_id(core: Core, flag_id: Any, call: str) -> int:
    """The cube core's ids 0 to 15 are the first vector core's, and 16 to 31 the second's."""
    core.launch.spec.require(Feature.WAITS_BY_PIPE, f"{call} in mode 4", "Use mode 2")
    if (core.launch.cubes, core.launch.vectors) != (1, 2):
        raise Fault("deadlock", f"{call} in mode 4 works only in a kernel whose kernel_type is MIX_AIC_1_2")
    count = sync.CROSS_CORE_IDS * (2 if core.core_id.kind is CoreKind.AIC else 1)
    return Field("flag_id", count - 1).checked(flag_id, f"{call} in mode 4 on an {core.core_id.kind.name}")


def _set_for_one(core: Core, flag_id: int, pipe: PipeID) -> None:
    number, core_id = _pair_id(core, flag_id, "CrossCoreSetFlag"), core.core_id
    cube, *vectors = core.launch.core_ids(core_id.group)
    if core_id == cube:
        sub_block, number = divmod(number, sync.CROSS_CORE_IDS)
        waiter, flag = vectors[sub_block], PairFlag(number)
    else:
        waiter, flag = cube, PairFlag(number + core_id.sub_block * sync.CROSS_CORE_IDS)
    source = _own_pipe(core, pipe, "CrossCoreSetFlag", scalar_too=True)
    _make_room(core, flag, [waiter])
    core.signal((flag, waiter), source, [core_id], [waiter])


def set_cross_core(core: Core, flag_id: int, mode: int, pipe: PipeID) -> None:
    if mode == _CUBE_AND_ONE_VECTOR:
        _set_for_one(core, flag_id, pipe)
        return
    number, core_id = _flag_id(core, flag_id, "CrossCoreSetFlag"), core.core_id
    source = _own_pipe(core, pipe, "CrossCoreSetFlag", scalar_too=False)
    signallers, waiters = _participants(core, mode)
    if not core.launch.cross_core:
        return  # the wait for it says why it never arrives
    _record_set(core, number, mode)
    _make_room(core, number, waiters if mode else [core_id])
    core.signal((number, mode, core_id.kind, core_id.group if mode else None), source, signallers, waiters)


def wait_cross_core(core: Core, flag_id: int, mode: int, pipe: PipeID) -> None:
    by_pipe = core.launch.spec.has(Feature.WAITS_BY_PIPE)
    held = _own_pipe(core, pipe, "CrossCoreWaitFlag", scalar_too=True) if by_pipe else Pipe.S
    if by_pipe and mode == _CUBE_AND_ONE_VECTOR:
        flag = PairFlag(_pair_id(core, flag_id, "CrossCoreWaitFlag"))
        core.wait(flag, f"cross-core flag {flag}", held)
        return
    number = _flag_id(core, flag_id, "CrossCoreWaitFlag")
    if not core.launch.cross_core:
        raise Fault("deadlock", f"cross-core flag {number} is never set in {_NEEDS_MIX}")
    core.wait(number, f"cross-core flag {number}", held)
    own = core.state(_OwnFlags)
    own.count[number] = max(0, own.count[number] - 1)


@overload
def cross_core_set_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None: ...
@overload
def cross_core_set_flag(mode_id: int, pipe: PipeID, flag_id: int) -> None: ...
@api(cpp="CrossCoreSetFlag", task=Task.SYNC, template=("mode_id", "pipe"))
def cross_core_set_flag(*args: Any, **named: Any) -> None:
    """Signal other cores once `pipe` has drained.

    Mode 0 joins all cores of this kind, 1 a block's two vector cores, and 2 a block's cube core with its vector cores.
    On the 950, mode 4 joins it with one of them: its ids from 16 are the second one's from 0.
    The id (0 to 15), the pipe, the kernel type and the counter's depth of 15 are checked. An id cannot change its mode
    before its sets have been waited for.
    """
    given = bind(cross_core_set_flag, args, named)
    set_cross_core(current(), given["flag_id"], whole_number(given["mode_id"], "the mode"), given["pipe"])


@overload
def cross_core_wait_flag(flag_id: int, mode_id: int = 0, pipe: PipeID = PipeID.PIPE_S) -> None: ...
@overload
def cross_core_wait_flag(mode_id: int, pipe: PipeID, flag_id: int) -> None: ...
@api(cpp="CrossCoreWaitFlag", task=Task.SYNC, template=("mode_id", "pipe"))
def cross_core_wait_flag(*args: Any, **named: Any) -> None:
    """Wait until the flag has been signalled.

    A2 and A3 stop all issue, whatever the mode and the pipe. The 950 holds only `pipe`, and mode 4 has its own flags.
    """
    given = bind(cross_core_wait_flag, args, named)
    wait_cross_core(current(), given["flag_id"], given["mode_id"], given["pipe"])


@overload
def notify_event(flag_id: int, pipe: PipeID) -> None: ...
@overload
def notify_event(pipe: PipeID, flag_id: int) -> None: ...
@api(cpp="NotifyEvent", task=Task.SYNC, template=("pipe",))
def notify_event(*args: Any, **named: Any) -> None:
    """`cross_core_set_flag` in mode 2."""
    given = bind(notify_event, args, named)
    set_cross_core(current(), given["flag_id"], _CUBE_AND_VECTORS, given["pipe"])


@api(cpp="WaitEvent", task=Task.SYNC, template=("pipe",))
def wait_event(flag_id: int, pipe: PipeID = PipeID.PIPE_S) -> None:
    """`cross_core_wait_flag` under its other name."""
    wait_cross_core(current(), flag_id, _CUBE_AND_VECTORS, pipe)


@overload
def sync_all(is_aiv_only: bool = True) -> None: ...
@overload
def sync_all(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, used_cores: int = 0, is_aiv_only: bool = True
) -> None: ...
@api(cpp="SyncAll", task=Task.SYNC, template=("is_aiv_only",))
def sync_all(*args: Any, **named: Any) -> None:
    """A barrier for all vector cores, or with `is_aiv_only=False` for all cores. It first drains every pipe.

    The hardware form needs a MIX kernel type, and takes cross-core flags 11 to 14: none of them may be in flight.
    The form with workspaces is for the first `used_cores` vector cores, or all. Each workspace is int32 and has 32
    bytes a core; the one in GM must be zero, and the one in UB is overwritten. Both forms need every block to be on
    the chip at once.
    """
    given, core = bind(sync_all, args, named), current()
    if "gm_workspace" not in given:
        _barrier_on_flags(core, given["is_aiv_only"])
    elif given["is_aiv_only"]:
        barrier_in_gm(core, given["gm_workspace"], given["ub_workspace"], given["used_cores"])
    else:
        raise Fault("field-range", "sync_all with workspaces joins vector cores only; for all cores, leave them out")


def _barrier_on_flags(core: Core, is_aiv_only: bool) -> None:
    launch = core.launch
    launch.spec.require(Feature.CROSS_CORE_FLAGS, "SyncAll without workspaces")
    kinds = (CoreKind.AIV,) if is_aiv_only else (CoreKind.AIC, CoreKind.AIV)
    core.issue(sync.BARRIER_ALL)
    if core.core_id.kind not in kinds:
        return
    if not is_aiv_only and not (launch.cubes and launch.vectors):
        missing = "vector" if launch.cubes else "cube"
        raise Fault("deadlock", f"sync_all(is_aiv_only=False) waits for {missing} cores, but this launch has none")
    if not launch.cross_core:
        raise Fault("deadlock", f"sync_all without workspaces waits on a cross-core flag in {_NEEDS_MIX}")
    require_one_wave(launch, "sync_all")
    cores, flag = all_cores(launch, *kinds), ("SyncAll", kinds)
    core.signal((flag,), Pipe.S, cores, cores)
    # The core that completes the barrier sees every other one waiting in it, whatever order they ran in.
    _require_free_ids(core, cores if core.sink.pending(flag, core.core_id) else [])
    core.wait(flag, "sync_all")


def _require_free_ids(core: Core, waiting: list[CoreId]) -> None:
    own = core.state(_OwnFlags)
    for flag_id in _SYNC_ALL_IDS:
        if own.count[flag_id] or any(core.sink.pending(flag_id, each) for each in waiting):
            raise Fault(
                "flag-leak",
                f"cross-core flag {flag_id} is set and not yet waited for, but sync_all uses flags "
                f"{_SYNC_ALL_IDS[0]} to {_SYNC_ALL_IDS[-1]} and would open early; wait for it first, or use another id",
            )


@api(cpp="SetNextTaskStart", task=Task.SYNC, template=("aiv_pipe", "aic_pipe"), no_ops=("aiv_pipe", "aic_pipe"))
def set_next_task_start(aiv_pipe: PipeID = PipeID.PIPE_MTE3, aic_pipe: PipeID = PipeID.PIPE_FIX) -> None:
    """Lets the next kernel of a fused SuperKernel start early. In a kernel launched alone it is a no-op."""


@api(cpp="WaitPreTaskEnd", task=Task.SYNC)
def wait_pre_task_end() -> None:
    """The other half of `set_next_task_start`. In a kernel launched alone it is a no-op."""

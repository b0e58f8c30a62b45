"""Ordering between cores: cross-core flags, SyncAll, and the flags kept in GM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import PIPES_OF, CoreKind, Pipe, Space
from ascemu.isa.record import address_of
from ascemu.isa.trace import CoreId
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import PipeID, pipe_of
from ascemu.lang.integers import whole_number
from ascemu.lang.tensor import GlobalTensor, LocalTensor

__all__ = [
    "cross_core_set_flag",
    "cross_core_wait_flag",
    "ib_set",
    "ib_wait",
    "init_determine_compute_workspace",
    "notify_event",
    "notify_next_block",
    "set_next_task_start",
    "sync_all",
    "wait_event",
    "wait_pre_block",
    "wait_pre_task_end",
]

_ALL_OF_A_KIND, _VECTOR_PAIR, _CUBE_AND_VECTORS = 0, 1, 2
_SOFT_SYNC_BYTES = 32


def _everyone(core: Core, *kinds: CoreKind) -> list[CoreId]:
    launch = core.launch
    key = (_everyone, kinds)
    if key not in launch.shared:
        launch.shared[key] = [p for group in range(launch.blocks) for p in launch.core_ids(group) if p.kind in kinds]
    return launch.shared[key]


def _flag_id(core: Core, flag_id: Any, call: str) -> int:
    core.launch.spec.require(Feature.CROSS_CORE_FLAGS, call)
    number = whole_number(flag_id, "the flag id")
    if not 0 <= number < sync.CROSS_CORE_IDS:
        raise Fault(
            "field-range",
            f"{call}: the flag id is {number}, but the field holds 0..{sync.CROSS_CORE_IDS - 1}, and the chip would "
            f"use {number % sync.CROSS_CORE_IDS}",
        )
    return number


def cross_core_set_flag(flag_id: int, mode_id: Any, pipe: Any) -> None:
    """Signal once `pipe` has drained. Mode 0 joins all cores of this kind, 1 a block's two vector cores, and 2 a
    block's cube core with its vector cores."""
    if isinstance(mode_id, PipeID) and not isinstance(pipe, PipeID):  # the C++ order
        mode_id, pipe, flag_id = flag_id, mode_id, pipe
    core = current()
    number, source = _flag_id(core, flag_id, "CrossCoreSetFlag"), pipe_of(pipe)
    core_id, mode = core.core_id, whole_number(mode_id, "the mode")
    if source is Pipe.S or source not in PIPES_OF[core_id.kind]:
        pipes = ", ".join(f"PIPE_{each.name}" for each in PIPES_OF[core_id.kind][1:])
        raise Fault("field-range", f"CrossCoreSetFlag on an {core_id.kind.name} takes one of {pipes}, not {pipe.name}")
    block = core.launch.core_ids(core_id.group)
    own = [each for each in block if each.kind is core_id.kind]
    others = [each for each in block if each.kind is not core_id.kind]
    if mode == _ALL_OF_A_KIND:
        signallers = waiters = _everyone(core, core_id.kind)
    elif mode == _VECTOR_PAIR and core_id.kind is CoreKind.AIV:
        signallers = waiters = own
    elif mode == _CUBE_AND_VECTORS:
        signallers, waiters = own, others or [CoreId(CoreKind(1 - core_id.kind), core_id.group, 0, core_id.group)]
    else:
        modes = "0, 1 or 2" if core_id.kind is CoreKind.AIV else "0 or 2"
        raise Fault("field-range", f"CrossCoreSetFlag on an {core_id.kind.name} takes mode {modes}, not {mode}")
    if not core.launch.cross_core:
        return
    _make_room(core, number, waiters if mode else [core_id])
    core.signal((number, mode, core_id.kind, core_id.group if mode else None), source, signallers, waiters)


def _make_room(core: Core, flag_id: int, waiters: Sequence[CoreId]) -> None:
    """A flag's counter overflows if its waiters cannot keep up even when they are given every chance to."""

    def has_room() -> bool:
        return all(core.sink.pending(flag_id, waiter) < sync.CROSS_CORE_DEPTH for waiter in waiters)

    core.flush()
    what = f"cross-core flag {flag_id} to be consumed, as its counter is full at {sync.CROSS_CORE_DEPTH} sets"
    core.sink.block_until(has_room, what, core.site())


def cross_core_wait_flag(flag_id: int, mode_id: Any = 0, pipe: Any = PipeID.PIPE_S) -> None:
    """Stop all issue until the flag has been signalled. As on the chip, the mode and the pipe are ignored."""
    if isinstance(mode_id, PipeID) and not isinstance(pipe, PipeID):  # the C++ order
        flag_id = pipe
    core = current()
    number = _flag_id(core, flag_id, "CrossCoreWaitFlag")
    if not core.launch.cross_core:
        raise Fault(
            "deadlock",
            f"cross-core flag {number} is never set in an AIV_ONLY or AIC_ONLY kernel, which has no such flags; "
            "set kernel_type to MIX_AIV_1_0 or MIX_AIC_1_0",
        )
    core.wait(number, f"cross-core flag {number}")


def notify_event(flag_id: Any, pipe: Any) -> None:
    """The older name of a mode 2 cross-core set."""
    if isinstance(flag_id, PipeID):  # the C++ order
        flag_id, pipe = pipe, flag_id
    cross_core_set_flag(flag_id, _CUBE_AND_VECTORS, pipe)


def wait_event(flag_id: int, pipe: PipeID = PipeID.PIPE_S) -> None:
    cross_core_wait_flag(flag_id)


def sync_all(
    gm_workspace: GlobalTensor | bool | None = None,
    ub_workspace: LocalTensor | None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
) -> None:
    """A barrier for all vector cores, or with `is_aiv_only=False` for all cores. With workspaces it is done in GM."""
    core = current()
    launch = core.launch
    if isinstance(gm_workspace, int):
        gm_workspace, is_aiv_only = None, bool(gm_workspace)
    kinds = (CoreKind.AIV,) if is_aiv_only or gm_workspace is not None else tuple(CoreKind)
    core.issue(sync.BARRIER_ALL)
    if core.core_id.kind not in kinds:
        return
    cores = _everyone(core, *kinds)
    flag: tuple[Any, ...] = ("SyncAll", kinds)
    if gm_workspace is not None:
        cores = cores[: whole_number(used_cores, "used_cores") or len(cores)]
        _require_workspace(core, gm_workspace, ub_workspace, len(cores))
        flag = ("SyncAll", gm_workspace._ref)
        if core.core_id not in cores:
            raise Fault("deadlock", f"sync_all is for {len(cores)} cores, so {core.core_id} must not call it")
    elif not launch.spec.has(Feature.CROSS_CORE_FLAGS):
        launch.spec.require(Feature.CROSS_CORE_FLAGS, "SyncAll without workspaces")
    elif not is_aiv_only and not (launch.cubes and launch.vectors):
        missing = "vector" if launch.cubes else "cube"
        raise Fault("deadlock", f"sync_all(is_aiv_only=False) waits for {missing} cores, but this launch has none")
    core.signal((flag,), Pipe.S, cores, cores)
    core.wait(flag, "sync_all")


def _require_workspace(core: Core, gm_workspace: Any, ub_workspace: Any, slots: int) -> None:
    spaces = operand_type(gm_workspace, "gm_workspace").space, operand_type(ub_workspace, "ub_workspace").space
    if spaces != (Space.GM, Space.UB):
        raise Fault("dtype", "the workspaces must be a GlobalTensor and a LocalTensor in UB, in that order")
    core.flush()
    start, end = core.sink.bounds(Space.GM, gm_workspace._ref)
    room = end - max(start, address_of(gm_workspace._ref))
    if room < slots * _SOFT_SYNC_BYTES:
        needed = slots * _SOFT_SYNC_BYTES
        raise Fault("out-of-bounds", f"gm_workspace has {room} bytes, but {slots} cores need {needed}")


def ib_set(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Raise core `block_idx`'s flag `event_id` in GM, once the last one there has been consumed."""
    core, flag, name = _gm_flag(gm_workspace, ub_workspace, block_idx, event_id)
    if core.core_id.kind is CoreKind.AIV:
        core.sink.block_until(lambda: not core.sink.pending(flag, None), f"an ib_wait to consume {name}", core.site())
        core.signal((flag, core.core_id), Pipe.S, [core.core_id], ())


def ib_wait(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Wait for core `block_idx`'s flag `event_id`, and lower it."""
    core, flag, name = _gm_flag(gm_workspace, ub_workspace, block_idx, event_id)
    if core.core_id.kind is CoreKind.AIV:
        core.wait(flag, name)


def _gm_flag(gm_workspace: Any, ub_workspace: Any, block_idx: Any, event_id: Any) -> tuple[Core, Any, str]:
    core = current()
    block, event = whole_number(block_idx, "block_idx"), whole_number(event_id, "event_id")
    core.issue(sync.BARRIER_ALL)
    _require_workspace(core, gm_workspace, ub_workspace, block + 1)
    return core, ("IBSet", gm_workspace._ref, block, event), f"event {event} of block {block}"


def init_determine_compute_workspace(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Prepare for `wait_pre_block` and `notify_next_block`."""
    core = current()
    core.issue(sync.BARRIER_ALL)
    _require_workspace(core, gm_workspace, ub_workspace, core.launch.blocks)


def wait_pre_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Wait until the core before this one has called `notify_next_block`. Both calls drain every pipe."""
    core = current()
    if core.core_id.block_idx > 0:
        ib_wait(gm_workspace, ub_workspace, core.core_id.block_idx - 1, -1)
    else:
        core.issue(sync.BARRIER_ALL)


def notify_next_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    core = current()
    if core.core_id.block_idx < core.launch.blocks * core.launch.vectors - 1:
        ib_set(gm_workspace, ub_workspace, core.core_id.block_idx, -1)
    else:
        core.issue(sync.BARRIER_ALL)


def set_next_task_start(aiv_pipe: PipeID = PipeID.PIPE_MTE3, aic_pipe: PipeID = PipeID.PIPE_FIX) -> None:
    """Lets the next kernel of a fused SuperKernel start early. In a kernel launched alone it does nothing."""


def wait_pre_task_end() -> None:
    """The other half of `set_next_task_start`. In a kernel launched alone it does nothing."""

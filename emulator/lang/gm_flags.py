"""Ordering between vector cores through counters in GM, which the vendor's library writes and polls in software.

These calls are modelled by the order that they give. Each core has a 32-byte slot of a GM workspace, which is checked
but keeps its value, and a UB workspace, which is overwritten.
"""

from __future__ import annotations

from collections.abc import Hashable

from ascemu.isa.dtypes import int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import CoreKind, Pipe, Space
from ascemu.isa.plan import Field
from ascemu.isa.record import address_of
from ascemu.lang.api import Task, api
from ascemu.lang.blocks import all_cores, require_one_wave
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.tensor import GlobalTensor, LocalTensor, Tensor

__all__ = ["ib_set", "ib_wait", "init_determine_compute_workspace", "notify_next_block", "wait_pre_block"]

_SLOT_BYTES = 32
_SLOT_WORDS = _SLOT_BYTES // int32.sizeof()
_EVENT_ID = Field("event_id", (1 << 31) - 1)


def _require_slots(core: Core, call: str, tensor: Tensor, space: Space, slots: int) -> None:
    name = f"{call}: {space.name.lower()}_workspace"
    kind = operand_type(tensor, name)
    if kind.space is not space or kind.dtype is not int32:
        raise Fault("dtype", f"{name} must be int32 in {space.name}, not {kind.dtype.name} in {kind.space.name}")
    start, end = core.sink.bounds(space, tensor._ref)
    room = end - max(start, address_of(tensor._ref))
    if room < slots * _SLOT_BYTES:
        raise Fault("out-of-bounds", f"{name} has {room} bytes, but needs {slots * _SLOT_BYTES}")


def _enter(core: Core, call: str, gm: GlobalTensor, gm_slots: int, ub: LocalTensor, ub_slots: int) -> bool:
    """What each call begins with: it drains the pipes and takes the workspaces. A cube core goes no further."""
    core.issue(sync.BARRIER_ALL)
    if core.core_id.kind is CoreKind.AIC:
        return False
    core.flush()
    require_one_wave(core.launch, call)
    _require_slots(core, call, gm, Space.GM, gm_slots)
    _require_slots(core, call, ub, Space.UB, ub_slots)
    core.sink.sync_area(gm._ref, gm_slots * _SLOT_BYTES)
    for slot in range(ub_slots):
        ub.set_value(slot * _SLOT_WORDS, 1)
    core.issue(sync.BARRIER_ALL)
    core.flush()
    return True


def _require_zeroed(core: Core, call: str, gm: GlobalTensor, slots: range) -> None:
    for slot in slots:
        word = core.sink.peek(Space.GM, gm._ref + slot * _SLOT_BYTES, int32.sizeof())
        if any(word):
            raise Fault(
                "deadlock",
                f"{call}: gm_workspace[{slot * _SLOT_WORDS}] holds {int.from_bytes(word, 'little', signed=True)}, so "
                "the chip would pass too early or never; zero the whole workspace on the host, or first on every core",
            )


def barrier_in_gm(core: Core, gm: GlobalTensor, ub: LocalTensor, used_cores: int) -> None:
    """The SyncAll that takes workspaces."""
    cores = all_cores(core.launch, CoreKind.AIV)
    if cores:
        cores = cores[: Field("used_cores", len(cores)).checked(used_cores, "sync_all") or len(cores)]
    if not _enter(core, "sync_all", gm, len(cores), ub, len(cores)):
        return
    if core.core_id.block_idx >= len(cores):
        raise Fault("deadlock", f"sync_all is for {len(cores)} cores, so {core.core_id} must not call it")
    _require_zeroed(core, "sync_all", gm, range(len(cores)))
    flag = ("SyncAll", gm._ref)
    core.signal((flag,), Pipe.S, cores, cores)
    core.wait(flag, "sync_all")


def _raise_flag(core: Core, flag: Hashable, what: str) -> None:
    core.sink.block_until(lambda: not core.sink.pending(flag, None), what, core.site())
    core.signal((flag, core.core_id), Pipe.S, [core.core_id], ())


def _event_flag(
    core: Core, call: str, gm: GlobalTensor, ub: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool
) -> Hashable | None:
    """The flag of one block's event, which is known by its slot's address. None on a cube core."""
    launch = core.launch
    cores = launch.blocks * (1 if is_aiv_only else 2)
    block = Field("block_idx", max(cores, launch.blocks * launch.vectors) - 1).checked(block_idx, call)
    slot = cores * _EVENT_ID.checked(event_id, call) + block
    if not _enter(core, call, gm, slot + 1, ub, 1):
        return None
    _require_zeroed(core, call, gm, range(slot, slot + 1))
    return "IBSet", gm._ref + slot * _SLOT_BYTES


@api(cpp="IBSet", task=Task.SYNC, template=("is_aiv_only",))
def ib_set(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Drain every pipe, and raise core `block_idx`'s flag `event_id` once the last one there has been consumed.

    The workspaces are int32. The one in GM must be zero, and have 32 × (cores × event_id + block_idx + 1) bytes, where
    `cores` is the number of blocks, doubled unless `is_aiv_only`. 32 bytes of the one in UB are overwritten. Every
    block must be on the chip at once.
    """
    core = current()
    if flag := _event_flag(core, "ib_set", gm_workspace, ub_workspace, block_idx, event_id, is_aiv_only):
        _raise_flag(core, flag, f"an ib_wait to consume event {event_id} of block {block_idx}")


@api(cpp="IBWait", task=Task.SYNC, template=("is_aiv_only",))
def ib_wait(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Wait for core `block_idx`'s flag `event_id`, and lower it. The rules are those of `ib_set`."""
    core = current()
    if flag := _event_flag(core, "ib_wait", gm_workspace, ub_workspace, block_idx, event_id, is_aiv_only):
        core.wait(flag, f"event {event_id} of block {block_idx}")


class _PreparedWorkspaces(set[int]):
    """The references of the GM workspaces that this core has given to `init_determine_compute_workspace`."""


def _enter_chain(core: Core, call: str, gm: GlobalTensor, ub: LocalTensor) -> bool:
    blocks = core.launch.blocks
    if not _enter(core, call, gm, blocks, ub, 1):
        return False
    _require_slots(core, call, ub, Space.UB, blocks + 1)
    if gm._ref not in core.state(_PreparedWorkspaces):
        raise Fault("deadlock", f"{call} would poll stale counters; call init_determine_compute_workspace first")
    return True


@api(cpp="InitDetermineComputeWorkspace", task=Task.SYNC)
def init_determine_compute_workspace(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Prepare for `wait_pre_block` and `notify_next_block`, which make vector cores take turns in order.

    The workspaces are int32, with 32 bytes a block in GM, which need not be zero, and 32 more than that in UB. Every
    block must be on the chip at once.
    """
    core = current()
    operand_type(gm_workspace, "init_determine_compute_workspace: gm_workspace")
    core.state(_PreparedWorkspaces).add(gm_workspace._ref)
    _enter_chain(core, "init_determine_compute_workspace", gm_workspace, ub_workspace)


@api(cpp="WaitPreBlock", task=Task.SYNC)
def wait_pre_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Drain every pipe, and wait until the core before this one has called `notify_next_block`."""
    core = current()
    before = core.core_id.block_idx - 1
    if _enter_chain(core, "wait_pre_block", gm_workspace, ub_workspace) and before >= 0:
        core.wait(("NotifyNextBlock", gm_workspace._ref, before), f"notify_next_block on block {before}")


@api(cpp="NotifyNextBlock", task=Task.SYNC)
def notify_next_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Drain every pipe, and let the next core pass its `wait_pre_block`."""
    core = current()
    block, last = core.core_id.block_idx, core.launch.blocks * core.launch.vectors - 1
    if _enter_chain(core, "notify_next_block", gm_workspace, ub_workspace) and block < last:
        _raise_flag(core, ("NotifyNextBlock", gm_workspace._ref, block), f"wait_pre_block on block {block + 1}")

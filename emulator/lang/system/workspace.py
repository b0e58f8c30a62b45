"""The workspace: GM whose first part belongs to the vendor's library and whose rest is the kernel's."""

from __future__ import annotations

from typing import Any

from ascemu.isa import record
from ascemu.isa.dtypes import uint8
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.core import current
from ascemu.lang.tensor import GlobalAddress


class _Workspace:
    address: GlobalAddress | None = None


def _address(workspace: Any, api: str) -> GlobalAddress:
    if not isinstance(workspace, GlobalAddress):
        raise Fault("dtype", f"{api} needs the workspace's GlobalAddress, not {type(workspace).__name__}")
    return workspace


def set_sys_workspace(workspace: GlobalAddress) -> None:
    current().state(_Workspace).address = _address(workspace, "SetSysWorkspace")


def get_sys_workspace() -> GlobalAddress:
    """What `set_sys_workspace` was given, or else a zeroed area that the launch owns, as the framework would pass."""
    core = current()
    known = core.state(_Workspace)
    if known.address is None:
        core.flush()
        size = core.launch.spec.system_workspace_bytes
        known.address = GlobalAddress(uint8, core.sink.allocate_global("system workspace", size))
    return known.address


get_sys_work_space_ptr = get_sys_workspace


def get_user_workspace(workspace: GlobalAddress) -> GlobalAddress:
    """The kernel's part of `workspace`: on A2, what follows the first 16 MiB.

    An array too small to hold the library's part is taken to be the kernel's part alone, as in the vendor's CPU mode.
    """
    core, ref = current(), _address(workspace, "GetUserWorkspace")._ref
    reserved = core.launch.spec.system_workspace_bytes
    core.flush()
    room = core.sink.bounds(Space.GM, ref)[1] - record.address_of(ref)
    return GlobalAddress(workspace.dtype, ref + reserved) if room >= reserved else workspace

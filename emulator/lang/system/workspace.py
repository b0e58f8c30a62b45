"""The workspace: GM whose first part belongs to the vendor's library and whose rest is the kernel's."""

from __future__ import annotations

from typing import Any

from ascemu.isa.dtypes import uint8
from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, api
from ascemu.lang.core import current
from ascemu.lang.tensor import GlobalAddress


class _Workspace:
    address: GlobalAddress | None = None
    is_the_kernels = False  # as opposed to an area that the launch made up


def _address(workspace: Any, call: str) -> GlobalAddress:
    if not isinstance(workspace, GlobalAddress):
        raise Fault("dtype", f"{call} needs the workspace's GlobalAddress, not {type(workspace).__name__}")
    return workspace


@api(cpp="SetSysWorkspace", task=Task.SYSTEM, cpp_aliases=("SetSysWorkSpace", "SetSysWorkspaceForce"))
def set_sys_workspace(workspace: GlobalAddress) -> None:
    """Say where the workspace is, as the framework does before an operator's kernel starts."""
    known = current().state(_Workspace)
    known.address, known.is_the_kernels = _address(workspace, "SetSysWorkspace"), True


@api(cpp="GetSysWorkSpacePtr", task=Task.SYSTEM)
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


@api(cpp="GetUserWorkspace", task=Task.SYSTEM)
def get_user_workspace(workspace: GlobalAddress) -> GlobalAddress:
    """The kernel's part of the workspace: what follows the library's 16 MiB (2 MiB on the 310P).

    As on the chip, it counts from the address given to `set_sys_workspace`, if there was one.
    """
    core, workspace = current(), _address(workspace, "GetUserWorkspace")
    known = core.state(_Workspace)
    start = known.address if known.address and known.is_the_kernels else workspace
    return GlobalAddress(workspace.dtype, start._ref + core.launch.spec.system_workspace_bytes)

"""Which core this is, and how many there are."""

from enum import IntEnum

from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind
from ascemu.isa.trace import CoreId
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.core import LaunchConfig, current

__all__ = [
    "KernelType",
    "ascend_is_aic",
    "ascend_is_aiv",
    "get_block_idx",
    "get_block_num",
    "get_sub_block_idx",
    "get_sub_block_num",
    "get_task_ratio",
    "get_task_ration",
]


class KernelType(IntEnum):
    """Which cores each block of a launch gets."""

    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7


def cores_of(kernel_type: KernelType, spec: ArchSpec) -> tuple[int, int]:
    """The cube cores and vector cores in one block. A core that does everything counts as a vector core."""
    if spec.has(Feature.ONE_CORE):
        return 0, 1
    if kernel_type in (KernelType.MIX_AIC_1_1, KernelType.MIX_AIC_1_2):
        return 1, int(kernel_type.name[-1])
    return (1, 0) if "AIC" in kernel_type.name else (0, 1)


def all_cores(launch: LaunchConfig, *kinds: CoreKind) -> list[CoreId]:
    """The launch's cores of the given kinds, in order."""
    key = (all_cores, kinds)
    if key not in launch.shared:
        cores = (core_id for block in range(launch.blocks) for core_id in launch.core_ids(block))
        launch.shared[key] = [core_id for core_id in cores if core_id.kind in kinds]
    return launch.shared[key]


def require_one_wave(launch: LaunchConfig, call: str) -> None:
    """The vendor documents that the calls which join cores hang when blocks have to take turns on the chip."""
    if launch.blocks > launch.wave:
        raise Fault(
            "deadlock",
            f"{call} needs all {launch.blocks} blocks on the chip at once, but the {launch.chip_name} runs "
            f"{launch.wave} at a time; launch at most {launch.wave}",
        )


@api(cpp="GetBlockIdx", task=Task.KERNELS)
def get_block_idx() -> int:
    """This core's number. With two vector cores a block, theirs run to twice `get_block_num()`."""
    return current().core_id.block_idx


@api(cpp="GetBlockNum", task=Task.KERNELS)
def get_block_num() -> int:
    """How many blocks were launched."""
    return current().launch.blocks


@api(cpp="GetSubBlockIdx", task=Task.KERNELS)
def get_sub_block_idx() -> int:
    """Which of its block's vector cores this is."""
    return current().core_id.sub_block


@api(cpp="GetTaskRatio", task=Task.KERNELS, cpp_aliases=("GetTaskRation", "GetSubBlockNum"))
def get_task_ratio() -> int:
    """How many cores of this kind a block has."""
    return 1 if ascend_is_aic() else current().launch.vectors


get_task_ration = get_sub_block_num = get_task_ratio


@api(cpp="ASCEND_IS_AIC", task=Task.KERNELS, unit=Unit.EITHER)
def ascend_is_aic() -> bool:
    """Whether this is a cube core. The 310P's one core is neither that nor a vector core."""
    return current().core_id.kind is CoreKind.AIC


@api(cpp="ASCEND_IS_AIV", task=Task.KERNELS, unit=Unit.EITHER)
def ascend_is_aiv() -> bool:
    """Whether this is a vector core. It is false on the 310P."""
    core = current()
    return core.core_id.kind is CoreKind.AIV and not core.launch.spec.has(Feature.ONE_CORE)

"""Which core this is, and how many there are."""

from enum import IntEnum

from ascemu.isa.machine import CoreKind
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.core import current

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


def cores_of(kernel_type: KernelType) -> tuple[int, int]:
    """The cube cores and vector cores in one block."""
    if kernel_type in (KernelType.MIX_AIC_1_1, KernelType.MIX_AIC_1_2):
        return 1, int(kernel_type.name[-1])
    return (1, 0) if "AIC" in kernel_type.name else (0, 1)


def get_block_idx() -> int:
    """This core's number. With two vector cores a block, theirs run to twice `get_block_num()`."""
    return current().core_id.block_idx


def get_block_num() -> int:
    return current().launch.blocks


def get_sub_block_idx() -> int:
    """Which of its block's vector cores this is."""
    return current().core_id.sub_block


def get_task_ratio() -> int:
    """How many cores of this kind a block has."""
    return current().launch.vectors if ascend_is_aiv() else 1


get_task_ration = get_sub_block_num = get_task_ratio


@api(cpp="ASCEND_IS_AIC", task=Task.KERNELS, unit=Unit.EITHER)
def ascend_is_aic() -> bool:
    return current().core_id.kind is CoreKind.AIC


@api(cpp="ASCEND_IS_AIV", task=Task.KERNELS, unit=Unit.EITHER)
def ascend_is_aiv() -> bool:
    return current().core_id.kind is CoreKind.AIV

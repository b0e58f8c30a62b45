"""What host code can ask about the chip."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from ascemu.chips import Chip, load_chip
from ascemu.errors import InputError
from ascemu.isa.arch import Feature
from ascemu.isa.instructions.cube.rules import ceil_div
from ascemu.isa.machine import Space
from ascemu.lang.api import Task, api
from ascemu.lang.integers import UInt32, UInt64
from ascemu.runtime.device import current_device
from ascemu.timing.costs import hbm_bytes_per_cycle


@api(cpp="SocVersion", task=Task.HOST)
class SocVersion(IntEnum):
    """A family of chips. A3 reports itself as ASCEND910B."""

    ASCEND910 = 0
    ASCEND910B = 1
    ASCEND310P = 2
    ASCEND310B = 3
    ASCEND950 = 4
    ASCEND910_95 = ASCEND950
    ASCEND910_55 = 5
    ASCEND910_93 = 11
    KIRINX90 = 12
    KIRIN9030 = 13
    RESERVED_VERSION = 99999


@api(cpp="NpuArch", task=Task.HOST)
class NpuArch(IntEnum):
    """An instruction set, numbered as `__NPU_ARCH__`."""

    DAV_1001 = 1001
    DAV_2002 = 2002
    DAV_2201 = 2201
    DAV_3002 = 3002
    DAV_3510 = 3510
    DAV_5102 = 5102
    DAV_RESV = 0xFFFF


@api(cpp="CoreMemType", task=Task.HOST)
class CoreMemType(IntEnum):
    """A memory. FB is the Fixpipe buffer and BT the bias table."""

    L0_A = 0
    L0_B = 1
    L0_C = 2
    L1 = 3
    L2 = 4
    UB = 5
    HBM = 6
    FB = 7
    BT = 8


@api(cpp="ReservedSize", task=Task.HOST)
class ReservedSize(IntEnum):
    """How much of UB `reserve_local_memory` sets aside."""

    RESERVED_SIZE_8K = 0
    RESERVED_SIZE_16K = 1
    RESERVED_SIZE_32K = 2


@api(cpp="PlatformAscendC", task=Task.HOST)
@dataclass
class PlatformAscendC:
    """A chip's cores and memories, as a tiling function sees them."""

    chip: Chip
    _reserved_ub = 0

    @api(cpp="GetCoreNum")
    def get_core_num(self) -> UInt32:
        """The vector cores, or on the 310P the AI Cores."""
        return self.chip.vector_cores

    @api(cpp="GetCoreNumAic")
    def get_core_num_aic(self) -> UInt32:
        """The cube cores, or on the 310P the AI Cores."""
        return self.chip.cube_cores

    @api(cpp="GetCoreNumAiv")
    def get_core_num_aiv(self) -> UInt32:
        """The vector cores, or on the 310P the AI Cores."""
        return self.chip.vector_cores

    @api(cpp="GetCoreNumVector")
    def get_core_num_vector(self) -> UInt32:
        """0, since the 310P's separate vector cores are not modelled, and other chips have none."""
        return 0

    @api(cpp="GetSocVersion")
    def get_soc_version(self) -> SocVersion:
        """The chip's family."""
        return SocVersion[self.chip.spec.soc_version]

    @api(cpp="GetCurNpuArch")
    def get_cur_npu_arch(self) -> NpuArch:
        """The chip's instruction set."""
        return NpuArch(self.chip.arch)

    @api(cpp="GetVecRegLen")
    def get_vec_reg_len(self) -> UInt32:
        """The bytes in a vector register, or 0 where the vector unit has none."""
        return int(self.chip["vector.width_bytes"]) if self.chip.spec.has(Feature.VECTOR_REGISTERS) else 0

    @api(cpp="GetCoreMemSize", results=("size",))
    def get_core_mem_size(self, mem_type: CoreMemType) -> UInt64:
        """The bytes of a memory that a kernel may use. On A2 and A3 that leaves out 256 of UB and of L1."""
        mem_type = CoreMemType(mem_type)
        if mem_type in (CoreMemType.L2, CoreMemType.HBM):
            return self.chip.l2_bytes if mem_type is CoreMemType.L2 else self.chip.hbm_bytes
        space = Space[mem_type.name.replace("_", "")]
        size = self.chip.capacity[space]
        if space in (Space.UB, Space.L1):
            size -= self.chip.spec.host_reserved_bytes
        return size - self._reserved_ub if space is Space.UB else size

    @api(cpp="GetCoreMemBw", results=("bw_size",))
    def get_core_mem_bw(self, mem_type: CoreMemType) -> UInt64:
        """One AI Core's share of the bytes that L2 or HBM gives in a cycle. Other memories are refused."""
        rates = {CoreMemType.L2: self.chip["l2.bytes_per_cycle"], CoreMemType.HBM: hbm_bytes_per_cycle(self.chip)}
        if mem_type not in rates:
            raise InputError(f"get_core_mem_bw knows only L2 and HBM, not {CoreMemType(mem_type).name}")
        return round(rates[mem_type] / self.chip.cube_cores)

    @api(cpp="ReserveLocalMemory")
    def reserve_local_memory(self, size: ReservedSize) -> None:
        """Leave part of UB out of what `get_core_mem_size` gives. Only the last call counts."""
        self._reserved_ub = (8 << 10) << ReservedSize(size)

    @api(cpp="GetLibApiWorkSpaceSize")
    def get_lib_api_work_space_size(self) -> UInt32:
        """The bytes at the start of a workspace that Matmul and other library calls keep."""
        return self.chip.spec.system_workspace_bytes

    @api(cpp="CalcTschNumBlocks", cpp_aliases=("CalcTschBlockDim",))
    def calc_tsch_num_blocks(self, slice_num: int, aic_core_num: int, aiv_core_num: int) -> UInt32:
        """The blocks that give each of `slice_num` slices a vector core. A kernel passes 0 for cores that it lacks."""
        if not 0 < aic_core_num <= aiv_core_num:
            return slice_num
        blocks = ceil_div(slice_num, aiv_core_num // aic_core_num)
        if blocks > aic_core_num and aiv_core_num >= 2 * aic_core_num:
            raise InputError(f"{slice_num} slices need {blocks} mixed blocks, but there are {aic_core_num} cube cores")
        return blocks


@api(cpp="PlatformAscendCManager", task=Task.HOST)
class PlatformAscendCManager:
    """Where a program without a tiling context gets its platform."""

    @staticmethod
    @api(cpp="GetInstance")
    def get_instance(soc_version: str | None = None) -> PlatformAscendC:
        """The chip that is named, or else that of the current device."""
        return PlatformAscendC(current_device().chip if soc_version is None else load_chip(soc_version))


@api(task=Task.HOST)
def get_ascendc_platform() -> PlatformAscendC:
    """The chip of the current device."""
    return PlatformAscendCManager.get_instance()

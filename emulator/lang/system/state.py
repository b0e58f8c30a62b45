"""The core's clock, its modes, and the facts about it that a kernel can ask for."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascemu.isa.dtypes import uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar, system
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, CoreKind, Space
from ascemu.isa.plan import Field
from ascemu.lang.api import Task, api
from ascemu.lang.core import current, operand_type
from ascemu.lang.integers import UInt32
from ascemu.lang.tensor import GlobalTensor

_NOP_CYCLES = Field("count", (1 << 31) - 1)
_PRELOAD_LENGTHS = {CoreKind.AIC: Field("pre_fetch_len", 15), CoreKind.AIV: Field("pre_fetch_len", 7)}


def system_cycle() -> int:
    core = current()
    core.flush()
    return int(core.sink.cycle() * core.launch.spec.system_clock_mhz // core.launch.clock_mhz)


@api(cpp="GetSystemCycle", task=Task.SYSTEM)
def get_system_cycle() -> int:
    """The system counter when the scalar unit gets here: 50 ticks a microsecond on A2, from the launch's start.

    It times the core as if it were alone on the chip.
    """
    current().issue(system.SYSTEM_CYCLE)
    return system_cycle()


@api(cpp="GetProgramCounter", task=Task.SYSTEM)
def get_program_counter() -> int:
    """There is no machine code, so this is a number that differs for each place in the kernel's source."""
    return current().site()


@api(cpp="GetArchVersion", task=Task.SYSTEM, results=("core_version",))
def get_arch_version() -> UInt32:
    """The core's version. The values are assumed from the compiler's names for the cores."""
    return current().launch.spec.core_version


@api(cpp="GetDataBlockSizeInBytes", task=Task.SYSTEM, pure=True)
def get_data_block_size_in_bytes() -> int:
    """32."""
    return BLOCK_BYTES


@api(cpp="GetVecLen", task=Task.SYSTEM, pure=True)
def get_vec_len() -> UInt32:
    """The bytes in one repeat of a vector instruction: 256."""
    return REPEAT_BYTES


@api(cpp="GetUBSizeInBytes", task=Task.SYSTEM)
def get_ub_size_in_bytes() -> UInt32:
    """The size of this chip's UB."""
    return current().launch.capacity[Space.UB]


@api(cpp="InitSocState", task=Task.SYSTEM)
def init_soc_state() -> None:
    """Switch atomics and the counter mask off, and enable every lane."""
    core = current()
    core.issue(scalar.SET_REGISTER)
    core.registers.reset_modes()


@api(cpp="Nop", task=Task.SYSTEM, template=("count",))
def nop(count: int = 1) -> None:
    """Keep the scalar unit idle for `count` instructions."""
    current().issue(system.NOP, immediate=_NOP_CYCLES.checked(count, "Nop"))


@api(cpp="DataCachePreload", task=Task.SYSTEM, template=("T",), no_ops=("cache_offset",))
def data_cache_preload(src: GlobalTensor, cache_offset: int) -> None:
    """Ask for a line of GM, viewed as uint64, ahead of time. It changes no value, and is not timed as a gain."""
    kind = operand_type(src, "DataCachePreload: src")
    if kind.space is not Space.GM or kind.dtype is not uint64:
        raise Fault("dtype", f"DataCachePreload takes uint64 in GM, not {kind.dtype.name} in {kind.space.name}")
    current().issue(system.PRELOAD_DATA)


@api(cpp="ICachePreLoad", task=Task.SYSTEM)
def icache_preload(pre_fetch_len: int) -> None:
    """Fetch code ahead, in units of 2 KiB: fewer than 16 on a cube core, and 8 on a vector core. A no-op otherwise."""
    core = current()
    _PRELOAD_LENGTHS[core.core_id.kind].checked(pre_fetch_len, "ICachePreLoad")
    core.issue(system.PRELOAD_CODE)


@api(cpp="GetICachePreloadStatus", task=Task.SYSTEM)
def get_icache_preload_status() -> int:
    """0, idle: instruction fetch takes no time here."""
    return 0


@api(cpp="SetSyncBaseAddr", task=Task.SYSTEM, no_ops=("config",))
def set_sync_base_addr(config: Any) -> None:
    """On the chip this says where in GM the cross-core flags live. Here they need no memory."""
    current().issue(scalar.SET_REGISTER)


class AtomicDtype(IntEnum):
    ATOMIC_NONE = 0
    ATOMIC_F32 = 1
    ATOMIC_F16 = 2
    ATOMIC_S16 = 3
    ATOMIC_S32 = 4
    ATOMIC_S8 = 5
    ATOMIC_BF16 = 6


class AtomicOp(IntEnum):
    ATOMIC_SUM = 0


class _StoreAtomicRegister:
    config = (0, 0)


@api(cpp="SetStoreAtomicConfig", task=Task.SYSTEM, template=("atomic_type", "atomic_op"))
def set_store_atomic_config(atomic_type: AtomicDtype, atomic_op: AtomicOp = AtomicOp.ATOMIC_SUM) -> None:
    """Set the register of the compiler's `st_atomic` intrinsic. Copies and `set_value` do not read it."""
    core, name = current(), system.STORE_ATOMIC_CONFIG.name
    core.issue(system.STORE_ATOMIC_CONFIG)
    core.state(_StoreAtomicRegister).config = (
        Field("atomic_type", max(AtomicDtype)).checked(atomic_type, name),
        Field("atomic_op", max(AtomicOp)).checked(atomic_op, name),
    )


@api(cpp="GetStoreAtomicConfig", task=Task.SYSTEM, results=("atomic_type", "atomic_op"))
def get_store_atomic_config() -> tuple[int, int]:
    """The type and the operation that `set_store_atomic_config` set."""
    core = current()
    core.issue(system.STORE_ATOMIC_CONFIG)
    return core.state(_StoreAtomicRegister).config


@api(cpp="CheckLocalMemoryIAParam", task=Task.DEBUGGING)
@dataclass(slots=True)
class CheckLocalMemoryIAParam:
    """A watchpoint on a range of UB."""

    enable_bit: int = 0
    start_addr: int = 0
    end_addr: int = 0
    is_scalar_read: bool = False
    is_scalar_write: bool = False
    is_vector_read: bool = False
    is_vector_write: bool = False
    is_mte_read: bool = False
    is_mte_write: bool = False
    is_enable: bool = False
    reserved: int = 0


@api(cpp="CheckLocalMemoryIA", task=Task.DEBUGGING)
def check_local_memory_ia(check_params: CheckLocalMemoryIAParam) -> None:
    """Clearing a UB watchpoint is accepted. Setting one is refused."""
    if check_params.is_enable:
        raise Fault(
            "not-modelled",
            "CheckLocalMemoryIA: UB watchpoints are not modelled; every access is already held against its buffer",
        )

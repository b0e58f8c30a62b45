"""The core's clock, its modes, and the facts about it that a kernel can ask for."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar, system
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Space
from ascemu.isa.plan import Field
from ascemu.lang.core import current, operand_type
from ascemu.lang.tensor import GlobalTensor

_NOP_CYCLES = Field("count", (1 << 31) - 1)


def system_cycle() -> int:
    core = current()
    core.flush()
    return int(core.sink.cycle() * core.launch.spec.system_clock_mhz // core.launch.clock_mhz)


def get_system_cycle() -> int:
    """The system counter when the scalar unit gets here: 50 ticks a microsecond on A2, from the launch's start."""
    current().issue(system.SYSTEM_CYCLE)
    return system_cycle()


def get_program_counter() -> int:
    """There is no machine code, so this is a number that differs for each place in the kernel's source."""
    return current().site()


def get_arch_version(core_version: Any = None) -> int:
    """C++ writes the version to its argument. Here it is returned."""
    return current().launch.spec.core_version


def get_data_block_size_in_bytes() -> int:
    return BLOCK_BYTES


def get_vec_len() -> int:
    return REPEAT_BYTES


def get_ub_size_in_bytes() -> int:
    return current().launch.capacity[Space.UB]


def init_soc_state() -> None:
    """Switch atomics and the counter mask off, and enable every lane."""
    core = current()
    core.issue(scalar.SET_REGISTER)
    core.registers.reset_modes()


def nop(count: int = 1) -> None:
    current().issue(system.NOP, immediate=_NOP_CYCLES.checked(count, "Nop"))


def data_cache_preload(src: GlobalTensor, cache_offset: int) -> None:
    operand_type(src, "DataCachePreload: src")
    current().issue(system.PRELOAD_DATA)


def icache_preload(pre_fetch_len: int) -> None:
    current().issue(system.PRELOAD_CODE)


def get_icache_preload_status() -> int:
    """0, idle: instruction fetch takes no time here."""
    return 0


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


def set_store_atomic_config(atomic_type: AtomicDtype, atomic_op: AtomicOp = AtomicOp.ATOMIC_SUM) -> None:
    """Set the register of the compiler's `st_atomic` intrinsic. Copies and `set_value` do not read it."""
    core, name = current(), system.STORE_ATOMIC_CONFIG.name
    core.issue(system.STORE_ATOMIC_CONFIG)
    core.state(_StoreAtomicRegister).config = (
        Field("atomic_type", max(AtomicDtype)).checked(atomic_type, name),
        Field("atomic_op", max(AtomicOp)).checked(atomic_op, name),
    )


def get_store_atomic_config() -> tuple[int, int]:
    core = current()
    core.issue(system.STORE_ATOMIC_CONFIG)
    return core.state(_StoreAtomicRegister).config


@dataclass(slots=True)
class CheckLocalMemoryIAParam:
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


def check_local_memory_ia(check_params: CheckLocalMemoryIAParam) -> None:
    """Clearing a UB watchpoint is accepted. Setting one is refused."""
    if check_params.is_enable:
        raise Fault(
            "not-modelled",
            "CheckLocalMemoryIA: UB watchpoints are not modelled; every access is already held against its buffer",
        )

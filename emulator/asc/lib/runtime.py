"""pyasc's runtime calls. A launch has finished when it returns, so streams and devices have nothing to keep."""

from __future__ import annotations

from enum import Enum
from typing import Any

from ascemu.asc.runtime.config import Backend, Platform, set_platform
from ascemu.isa.fault import Fault
from ascemu.jit.pyasc.lacking import module_getattr
from ascemu.runtime.device import current_device as _device

__getattr__ = module_getattr(__name__)


class Stream:
    """An ordering of launches. They run one after another whichever stream they name."""


class CoreType(Enum):
    AiCore = "AiCore"
    VectorCore = "VectorCore"
    CubeCore = "CubeCore"
    AiCpu = "AiCpu"


class DeviceModuleType(Enum):
    RT_MODULE_TYPE_AICORE = 4
    RT_MODULE_TYPE_VECTOR_CORE = 7


class DeviceInfoType(Enum):
    INFO_TYPE_CORE_NUM = 3
    INFO_TYPE_CUBE_NUM = 0x775A5A5A


_STREAM = Stream()


def current_stream(device_id: int | None = None) -> Stream:
    return _STREAM


def create_stream(priority: int = 0) -> Stream:
    return Stream()


def current_platform() -> str:
    return f"Ascend{_device().chip.name}"


def get_soc_version() -> Platform:
    return Platform(current_platform())


def set_soc_version(soc_version: Platform) -> None:
    set_platform(Backend.Model, soc_version)


def device_info(module_type: DeviceModuleType, info_type: DeviceInfoType, device_id: int | None = None) -> int:
    """The number of AI Cores or of vector cores."""
    if not isinstance(module_type, DeviceModuleType) or not isinstance(info_type, DeviceInfoType):
        raise Fault("not-modelled", f"device_info knows only the numbers of cores, not {module_type}, {info_type}")
    chip = _device().chip
    return chip.vector_cores if module_type is DeviceModuleType.RT_MODULE_TYPE_VECTOR_CORE else chip.cube_cores


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def is_model() -> bool:
    return True


def _nothing_to_do(*arguments: Any, **keywords: Any) -> None:
    """There is no driver to set up, and no work in flight to wait for."""


default_device = current_device
is_available = is_initialized = is_model
synchronize = synchronize_device = destroy_stream = _nothing_to_do
set_device = reset_device = check_device_handle = use_model = use_npu = _nothing_to_do
acl_init = acl_finalize = free_mem = _nothing_to_do

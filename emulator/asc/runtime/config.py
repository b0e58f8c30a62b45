"""pyasc's choice of where kernels run. Both backends are the emulator."""

from __future__ import annotations

from enum import Enum

from ascemu.errors import InputError, unknown
from ascemu.jit.pyasc import npu
from ascemu.lang.blocks import KernelType
from ascemu.runtime.device import set_default_chip

__all__ = ["Backend", "KernelType", "Platform", "set_platform"]


class Backend(Enum):
    Model = "Model"
    NPU = "NPU"


class Platform(Enum):
    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"


def set_platform(
    backend: Backend | str, soc_version: Platform | str | None = None, device_id: int | None = None, check: bool = True
) -> None:
    """Choose the chip for later launches. A chip named by `--chip` or by `Device(...)` takes precedence.

    The NPU backend also lets torch make tensors on the device "npu".
    """
    if not isinstance(backend, Backend) and backend not in Backend.__members__:
        raise InputError(unknown("backend", backend, Backend.__members__))
    set_default_chip(soc_version.value if isinstance(soc_version, Platform) else soc_version)
    if backend in (Backend.NPU, Backend.NPU.name):
        npu.provide()

"""A cycle-approximate emulator of Huawei Ascend NPUs.

The names in `__all__` are the public interface; every other module is private. They load on first use, so that the
command starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_SUBMODULES = ("AscendC", "asc", "compat", "kernels", "ops", "testing")
_HOMES = {
    "Device": "runtime.device",
    "Diagnostic": "errors",
    "InputError": "errors",
    "KernelError": "errors",
    "Limits": "runtime.device",
    "Location": "errors",
    "Report": "report",
    "collect_reports": "runtime.device",
    "compare": "tuning",
    "current_device": "runtime.device",
    "placeholder": "runtime.placeholder",
    "run_instruction": "testing",
    "tune": "tuning",
}
__all__ = [*_SUBMODULES, *_HOMES]

if TYPE_CHECKING:
    from ascemu import AscendC as AscendC
    from ascemu import asc as asc
    from ascemu import compat as compat
    from ascemu import kernels as kernels
    from ascemu import ops as ops
    from ascemu import testing as testing
    from ascemu.errors import Diagnostic as Diagnostic
    from ascemu.errors import InputError as InputError
    from ascemu.errors import KernelError as KernelError
    from ascemu.errors import Location as Location
    from ascemu.report import Report as Report
    from ascemu.runtime.device import Device as Device
    from ascemu.runtime.device import Limits as Limits
    from ascemu.runtime.device import collect_reports as collect_reports
    from ascemu.runtime.device import current_device as current_device
    from ascemu.runtime.placeholder import placeholder as placeholder
    from ascemu.testing import run_instruction as run_instruction
    from ascemu.tuning import compare as compare
    from ascemu.tuning import tune as tune


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)

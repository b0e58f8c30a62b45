"""Names that pyasc has and the emulator does not model. Using one says so by name."""

from __future__ import annotations

import difflib
import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from ascemu.isa.fault import Fault

_INLINE = "inline C++ cannot be run; write those lines with the asc API"
_HCCL = "communication between chips is not modelled; run each chip's part as its own launch"
_COMPILER = "it belongs to pyasc's compiler, and nothing is compiled here; remove its use"
_LIBRARY = "this part of the high-level API is not modelled; write it with the basic calls"
_AIPP = "the image pre-processor (AIPP) is left out; prepare the image on the host"
_AIPP_NAMES = (
    *("InputFormat", "Params", "PaddingParams", "SwapParams", "SingleLineParams", "DataTypeConvParams"),
    *("ChannelPaddingParams", "ColorSpaceConvParams"),
)
_DRIVER = "the driver's own calls are not modelled; pass arrays to the launch, which updates them in place"

LACKING: Mapping[str, Mapping[str, str]] = {
    "ascemu.asc": {
        "inline": _INLINE,
        "void": "a pointer always has an element type here; use uint8",
        **dict.fromkeys((f"Aipp{name}" for name in _AIPP_NAMES), _AIPP),
        **dict.fromkeys(("get_hccl_context", "set_hccl_context"), _HCCL),
        **dict.fromkeys(("CodegenOptions", "CompileOptions", "LaunchOptions"), _COMPILER),
    },
    "ascemu.asc.adv": {
        "Hccl": _HCCL,
        "Conv3D": _LIBRARY,
    },
    "ascemu.asc.lib.runtime": dict.fromkeys(
        (
            "Function",
            "Kernel",
            "Memory",
            "MemorySizes",
            "MsprofTaskType",
            "ProfilingCommandHandle",
            "c2c_ctrl_addr",
            "call_print_interface",
            "copy_data_from_device",
            "copy_data_to_device",
            "current_tick",
            "free",
            "launch_kernel",
            "magic_elf_value",
            "malloc",
            "memcpy",
            "msprof_task_type",
            "npu_utils",
            "register_device_binary_kernel",
            "register_function",
            "set_pro_switch",
            "unregister_device_binary_kernel",
        ),
        _DRIVER,
    ),
}

_SUBMODULES = {
    "ascemu.asc": ("language", "lib", "runtime"),
    "ascemu.asc.lib": ("host", "runtime"),
    "ascemu.asc.runtime": ("config", "jit"),
}


class Lacking:
    """Stands for such a name, so that importing it or annotating with it works. Using it raises `not-modelled`."""

    def __init__(self, name: str, reason: str) -> None:
        self._message = f"{name}: {reason}"

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Fault("not-modelled", self._message)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self()

    def __repr__(self) -> str:
        return f"<not modelled: {self._message}>"


class UnknownName(Fault, AttributeError):
    """A diagnostic in a kernel, and still what `hasattr` and `import` expect."""


def module_getattr(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of one of asc's modules: it loads submodules on demand, and stands in for what is lacking."""

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES.get(module, ()):
            return importlib.import_module(f"{module}.{name}")
        if module == "ascemu.asc" and name in ("basic", "core", "fwk"):
            return importlib.import_module("ascemu.asc.language")
        public = module.removeprefix("ascemu.")
        if name in LACKING.get(module, ()):
            return Lacking(f"{public}.{name}", LACKING[module][name])
        close = [] if name.startswith("_") else difflib.get_close_matches(name, dir(sys.modules[module]), n=1)
        mend = f"did you mean {close[0]}?" if close else "write it with the calls that it has"
        raise UnknownName("not-modelled", f"{public} has no attribute {name!r}; {mend}")

    return __getattr__

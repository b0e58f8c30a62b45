"""pyasc's `asc.language` and every module under it. They are one namespace here, which reads from `asc` and `adv`."""

import sys
from typing import Any

from ascemu import asc
from ascemu.jit.pyasc.values import Array
from ascemu.lang import types

SUBMODULES = {
    "adv": ("activation", "math", "matmul", "normalization", "quantization", "sort", "tiling", "types"),
    "basic": (),
    "core": (
        *("array", "constexpr", "dtype", "enums", "ir_value", "memory_allocator", "ops", "properties", "range"),
        *("struct", "tensor", "types", "utils"),
    ),
    "fwk": ("tpipe",),
}

KnownTypes = types
RuntimeBool, RuntimeInt, RuntimeFloat, RuntimeNumeric = bool, int, float, int | float

__all__ = ["Array", "KnownTypes", *(name for name in vars(asc) if name[0].isalpha())]


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        for namespace in (asc, asc.adv):
            if hasattr(namespace, name):
                return getattr(namespace, name)
        if name in SUBMODULES or any(name in inner for inner in SUBMODULES.values()):
            return sys.modules[__name__]
    raise AttributeError(f"module 'asc.language' has no attribute {name!r}")

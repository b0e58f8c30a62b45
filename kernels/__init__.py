"""The operator library: `ascemu.kernels.NAME(*inputs, **attributes)` returns the output.

Each operator is the module or folder of its name, loaded on first use. They use the public interface only, so any of
them can be copied out as the start of a new one.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascemu.ops import Operator

__all__ = [
    "add",
    "add_dynamic",
    "axpy",
    "chunk_cat",
    "complex_mul",
    "conv2d",
    "flash_attention",
    "gelu",
    "interp_with_coeff",
    "layer_norm",
    "matmul",
    "matmul_leakyrelu",
    "pulse_conv",
    "reduce_sum",
    "rms_norm",
    "softmax",
    "transpose",
]


def __getattr__(name: str) -> Operator:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{name}"), name)


def __dir__() -> list[str]:
    return list(__all__)


class _Library(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a submodule binds it here, where it would hide the operator of the same name.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Library

"""Tells the emulator's own code from a kernel's. Moving a file within the emulator does not change the answer."""

import sys
from collections.abc import Mapping
from typing import Any

_OPERATOR_LIBRARY = "ascemu.kernels"  # it ships with the emulator, but is kernel code like any user's
# What the emulator and kernels both call, and no kernel is written in.
LIBRARIES = sys.stdlib_module_names | {"numpy", "ml_dtypes", "numba", "scipy", "torch", "pytest", "_pytest"}


def is_emulator_module(name: str) -> bool:
    return f"{name}.".startswith("ascemu.") and not f"{name}.".startswith(f"{_OPERATOR_LIBRARY}.")


def is_emulator_code(namespace: Mapping[str, Any]) -> bool:
    """Whether code with these globals is the emulator's."""
    return is_emulator_module(str(namespace.get("__name__")))


def is_kernel_code(namespace: Mapping[str, Any]) -> bool:
    """A user's file may have the name of a library, but then it is not the module that Python has imported."""
    name = str(namespace.get("__name__"))
    is_library = name.partition(".")[0] in LIBRARIES and getattr(sys.modules.get(name), "__dict__", None) is namespace
    return not is_library and not is_emulator_module(name)

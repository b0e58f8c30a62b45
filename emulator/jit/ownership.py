"""Tells the emulator's own code from a kernel's. Moving a file within the emulator does not change the answer."""

from collections.abc import Mapping
from typing import Any

_OPERATOR_LIBRARY = "ascemu.kernels"  # it ships with the emulator, but is kernel code like any user's


def is_emulator_module(name: str) -> bool:
    return f"{name}.".startswith("ascemu.") and not f"{name}.".startswith(f"{_OPERATOR_LIBRARY}.")


def is_emulator_code(namespace: Mapping[str, Any]) -> bool:
    """Whether code with these globals is the emulator's."""
    return is_emulator_module(str(namespace.get("__name__")))

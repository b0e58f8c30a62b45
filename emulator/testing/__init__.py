"""Tools for testing instructions and kernels. pytest loads this package, so its members are imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascemu.testing.budgets import cycle_budget
    from ascemu.testing.conformance import check_vectors
    from ascemu.testing.instructions import InstructionResult, run_instruction

__all__ = ["InstructionResult", "check_vectors", "cycle_budget", "run_instruction"]

_HOMES = {
    "InstructionResult": "instructions",
    "check_vectors": "conformance",
    "cycle_budget": "budgets",
    "run_instruction": "instructions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

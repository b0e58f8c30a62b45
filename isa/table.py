"""The registry of instructions."""

import importlib
import pkgutil
from collections.abc import Mapping

from ascemu.isa import instructions as declarations
from ascemu.isa.plan import DECLARED, Instruction


def instructions() -> Mapping[str, Instruction]:
    """Every instruction, by mnemonic."""
    for module in pkgutil.walk_packages(declarations.__path__, f"{declarations.__name__}."):
        importlib.import_module(module.name)
    return DECLARED

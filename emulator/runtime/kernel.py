"""What a launch needs from a front end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from ascemu.lang.blocks import KernelType
from ascemu.lang.core import Core
from ascemu.lang.dialect import ASCEMU, Dialect
from ascemu.lang.sites import Sites
from ascemu.runtime.arrays import LaunchArrays


@dataclass(frozen=True)
class LaunchOptions:
    kernel_type: KernelType = KernelType.AIV_ONLY
    inferred: bool = True  # the kernel did not declare its type, so it gets whichever has the flags that it uses
    auto_sync: bool = True
    insert_sync: bool = False
    dialect: Dialect = ASCEMU
    matmul_cube_only: bool = False


class Kernel(Protocol):
    """A kernel in any language, with the arguments of one launch."""

    name: str
    options: LaunchOptions
    sites: Sites

    def bind(self, arrays: LaunchArrays) -> None:
        """Hold the arguments against the parameters, and add the arrays among them. A misfit raises `Fault`."""

    def run(self, core: Core) -> None:
        """Run on one core, by calling the language. Each core's call has its own greenlet."""

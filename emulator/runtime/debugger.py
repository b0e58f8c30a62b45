"""Leading a debugger to the kernel's line that failed."""

from __future__ import annotations

import sys
from types import TracebackType

from ascemu.engine.finding import Finding, Halt
from ascemu.isa.fault import Fault
from ascemu.lang.core import Core
from ascemu.lang.sites import Sites
from ascemu.runtime.arrays import LaunchArrays
from ascemu.runtime.kernel import Kernel


def kernel_traceback(error: BaseException, sites: Sites) -> TracebackType | None:
    """The error's traceback without the emulator's frames below the kernel's line, where a debugger would open."""
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    while entries and not sites.has_sites(entries[-1].tb_frame):
        entries.pop()
    kept = None
    for entry in reversed(entries):
        kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept


class KernelUnderPdb:
    """Opens pdb where a kernel fails, before its core ends, so that its tensors still have their values."""

    def __init__(self, kernel: Kernel) -> None:
        self.name, self.options, self.sites = kernel.name, kernel.options, kernel.sites
        self._kernel = kernel

    def bind(self, arrays: LaunchArrays) -> None:
        self._kernel.bind(arrays)

    def run(self, core: Core) -> None:
        try:
            self._kernel.run(core)
        except (Exception, Halt) as error:
            import pdb

            cause = error.finding if isinstance(error, Halt) else error
            said = f"error[{cause.code}]: {cause.message}" if isinstance(cause, Fault | Finding) else repr(error)
            if frames := kernel_traceback(error, self.sites):
                print(f"{core.core_id} stopped. {said}", file=sys.stderr)
                pdb.post_mortem(frames)
            raise

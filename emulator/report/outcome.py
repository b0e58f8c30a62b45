"""What the runtime hands over to make a report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ascemu.chips import Chip
from ascemu.errors import Diagnostic
from ascemu.isa.machine import Space
from ascemu.isa.trace import Trace
from ascemu.timing.result import Timing


@dataclass(frozen=True)
class Outcome:
    kernel: str
    kernel_type: str  # "AIV_ONLY", "MIX_AIC_1_2"...
    blocks: int
    chip: Chip
    settings: Mapping[str, Any]  # the device's values, checks, timing, l2 and auto_sync
    trace: Trace
    timing: Timing | None  # None with timing off
    # For each on-chip memory in use, the (start, size, label, site) of its fullest core's buffers. They may overlap.
    buffers: Mapping[Space, Sequence[tuple[int, int, str, int]]]
    diagnostics: Sequence[Diagnostic]
    resolve: Callable[[int], tuple[str, int]]  # a site's file and line
    caller: Callable[[int], int | None] = lambda site: None  # for a site in a helper, the one that called it
    reword: Callable[[str], str] = str  # puts advice into the words of the kernel's language
    arguments: Mapping[str, str] = field(default_factory=dict)  # the kernel's, as text

    @property
    def has_timeline(self) -> bool:
        return self.timing is not None and all(core.ticks is not None for core in self.timing.cores)

"""What the timing model returns. All times are core cycles from the start of the launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TICKS = 4096  # in a cycle

# One row for each (site, pipe) that ran anything, summed over cores.
SITE_TIMING = np.dtype(
    [
        (name, np.int64)
        for name in (
            "site",
            "pipe",
            "count",
            "busy",
            "waiting",  # at a flag or barrier
            "stalled",  # the scalar unit, held by this pipe's full queue
            "issue",  # the scalar unit's cost of issuing these
            "bank_conflict",  # the parts of `busy` that are lost to each cause
            "alignment",
            "short_bursts",
            "contention",
            "l2_hit_bytes",
            "l2_miss_bytes",
            "critical",  # cycles on the launch's critical path; with launch overhead they sum to the total
        )
    ]
)


class CoreTiming(NamedTuple):
    """One program's times. The tuples are indexed by pipe."""

    core: int  # which physical core of its kind ran it
    start: int
    end: int
    busy: tuple[int, ...]
    waiting: tuple[int, ...]
    stalled: tuple[int, ...]
    bank_conflict: int
    l2_read_hit_bytes: int
    l2_read_miss_bytes: int
    l2_write_hit_bytes: int
    l2_write_miss_bytes: int
    ticks: NDArray[np.int64] | None  # with the timeline on, the first four words of each step's NODE

    @property
    def spans(self) -> NDArray[np.int64] | None:
        """Each step's start and end on its pipe, shape (steps, 2)."""
        return None if self.ticks is None else self.ticks[:, 2:] // TICKS

    @property
    def issues(self) -> NDArray[np.int64] | None:
        """Likewise, the time that the scalar unit spent on issuing it."""
        return None if self.ticks is None else self.ticks[:, :2] // TICKS


_ATTRIBUTED = ("launch_cycles", "sites")


@dataclass(frozen=True)
class Timing:
    cycles: int  # the whole task, as msprof's Task Duration
    launch_cycles: int  # what it would save if launching cost nothing
    cores: Sequence[CoreTiming]  # in the order of the trace's programs
    sites: NDArray[np.void]
    hbm_read_bytes: int
    hbm_write_bytes: int
    # Bytes a cycle. Keys such as "GM->UB" and "L1->L0A" are for one core; "HBM" and "L2" are for the chip.
    peak_bytes_per_cycle: Mapping[str, float]
    # With the timeline on. Steps are numbered through all programs; step n's issue is node 2n, and its work 2n + 1.
    causes: NDArray[np.int64] | None = None  # for each step, the node that its work had to wait for, or -1
    critical_path: NDArray[np.int64] | None = None  # its nodes, the last first

    def attributed_later(self, attribute: Callable[[], Timing]) -> Timing:
        """A copy that takes `launch_cycles` and `sites` from `attribute()` when either is first read."""
        twin = object.__new__(Timing)
        known = {name: value for name, value in vars(self).items() if name not in _ATTRIBUTED}
        vars(twin).update(known, _attribute=attribute)
        return twin

    def _settle(self) -> None:
        if attribute := vars(self).get("_attribute"):
            whole = attribute()
            vars(self).update({name: getattr(whole, name) for name in _ATTRIBUTED}, _attribute=None)

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return vars(self)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _ATTRIBUTED:
                self._settle()
            return object.__getattribute__(self, name)

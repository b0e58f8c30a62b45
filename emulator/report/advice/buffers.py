"""The kernel's on-chip buffers, with those of one queue taken together."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascemu.isa.machine import Space
from ascemu.report.advice.steps import Indices
from ascemu.report.outcome import Outcome

_OF_A_QUEUE = re.compile(r"(?P<name>.*) buffer (?P<number>\d+)")


@dataclass(frozen=True)
class Allocation:
    """`buffers` is how many a queue has, and 0 for memory that is no queue's."""

    space: Space
    start: int
    size: int
    name: str
    site: int
    buffers: int

    def holds(self, address: Any) -> Any:
        return (self.start <= address) & (address < self.start + self.size)


def allocations(outcome: Outcome) -> dict[Space, list[Allocation]]:
    """Those of each memory, in order of address."""
    found: dict[Space, list[Allocation]] = {}
    for space, buffers in outcome.buffers.items():
        held = found[space] = []
        for start, size, label, site in sorted(set(buffers)):
            queue = _OF_A_QUEUE.fullmatch(label)
            if queue and queue["number"] != "0" and held and held[-1].name == queue["name"]:
                held[-1] = replace(held[-1], size=start + size - held[-1].start, buffers=held[-1].buffers + 1)
            else:
                held.append(Allocation(space, start, size, queue["name"] if queue else label, site, int(bool(queue))))
    return found


def holder_of(held: list[Allocation], addresses: Indices) -> Indices:
    """The index of the allocation that holds each address, or -1."""
    starts, ends = np.array([(0, 0), *((each.start, each.start + each.size) for each in held)]).T
    nearest = np.searchsorted(starts, addresses, "right") - 1
    return np.where(addresses < ends[nearest], nearest - 1, -1)

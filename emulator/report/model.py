"""What a report holds. These names are the keys of its JSON, so a stored report depends on every one of them.

A field that is added needs a default, which is what a report stored without it gets. `callers` are always the lines
that called the helper which holds a line, the innermost first.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

# The bounds are checked when a stored report is read.
Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
Amount = Annotated[float, Meta(ge=0, le=1e19)]


@dataclass(frozen=True)
class Where:
    """A line of the kernel's source."""

    file: str
    line: Count
    text: str

    def __str__(self) -> str:
        parts = self.file.replace("\\", "/").split("/")
        name = "/".join(parts[-2:]) if parts[-1] == "__init__.py" else parts[-1]
        return f"{name}:{self.line}"


@dataclass(frozen=True)
class Bottleneck:
    """`resource` is "launch", "HBM", "L2", "waiting" or a pipe such as "AIV.MTE2"."""

    resource: str
    sentence: str
    where: Where | None


@dataclass(frozen=True)
class Advice:
    """`cycles` were saved by timing the launch again with the change made, at `where` and at the lines in `also`.

    Pieces of advice overlap, so their savings do not add up.
    """

    code: str
    evidence: str
    mend: str
    cycles: Count
    where: Where
    also: list[Where] = field(default_factory=list)
    callers: list[Where] = field(default_factory=list)


@dataclass(frozen=True)
class PipeUse:
    """Cycles as means over the cores of one kind. `utilisation` is `busy` as a share of those cores' own time."""

    busy: Amount
    waiting: Amount
    stalled: Amount
    utilisation: Amount
    instructions: Count


@dataclass(frozen=True)
class PathUse:
    """Rates are in 10⁹ bytes a second over the whole launch. The peak is that of the cores that used the path."""

    bytes: Count
    gb_per_s: Amount | None
    peak_gb_per_s: Amount | None
    utilisation: Amount | None


@dataclass(frozen=True)
class Buffer:
    """`label` is its kind, such as "TQue VECIN buffer 0", and `name` what the source calls it, if that can be told."""

    start: Count
    size: Count
    label: str
    where: Where
    name: str = ""
    callers: list[Where] = field(default_factory=list)


@dataclass(frozen=True)
class MemoryUse:
    """One on-chip memory, on the core that fills it most."""

    peak_bytes: Count
    capacity_bytes: Count
    utilisation: Amount
    buffers: list[Buffer]


@dataclass(frozen=True)
class L2Use:
    read_hit_bytes: Count
    read_miss_bytes: Count
    write_hit_bytes: Count
    write_miss_bytes: Count

    @property
    def read_hit_rate(self) -> float | None:
        return ratio(self.read_hit_bytes, self.read_hit_bytes + self.read_miss_bytes)


@dataclass(frozen=True)
class Core:
    """One physical core, summed over the blocks that it ran. `block` and `sub_block` are those of the first.

    `busy`, `waiting`, `stalled` and `instructions` are by pipe; `work` holds the counters that `tally` names.
    """

    name: str
    kind: str
    block: Count
    sub_block: Count
    blocks: Count
    start: Count
    end: Count
    cycles: Count
    busy: dict[str, Count]
    waiting: dict[str, Count]
    stalled: dict[str, Count]
    instructions: dict[str, Count]
    bytes: dict[str, Count]
    work: dict[str, Count]
    bank_conflict: Count
    l2: L2Use


@dataclass(frozen=True)
class Balance:
    """The cores of one kind. `balance` is the mean of their times over the longest: 1 when all take equally long."""

    used: Count
    available: Count
    fastest: Count
    mean: Amount
    slowest: Count
    balance: Amount


@dataclass(frozen=True)
class Call:
    """The part of a `Line`'s figures that came through one chain of callers."""

    callers: list[Where]
    count: Count
    busy: Count
    waiting: Count
    critical: Count | None


@dataclass(frozen=True)
class Line:
    """What one source line put on one pipe, summed over cores.

    `critical` is its part of the critical path, which is known only with the timeline on.
    """

    where: Where
    pipe: str
    instructions: list[str]
    count: Count
    bytes: Count
    bursts: Count
    busy: Count
    waiting: Count
    stalled: Count
    issue: Count
    bank_conflict: Count
    alignment: Count
    short_bursts: Count
    contention: Count
    l2_hit_bytes: Count
    l2_miss_bytes: Count
    critical: Count | None
    calls: list[Call] = field(default_factory=list)  # for a line in a helper, the costliest first


@dataclass(frozen=True)
class Loss:
    """Cycles lost to one cause, as a mean over the cores that ran the pipe, and the line that loses most."""

    cycles: Amount
    where: Where | None


@dataclass(frozen=True)
class Arithmetic:
    """A unit's operations, and the rate that all the chip's units of its kind could reach on these types."""

    operations: Count
    peak_per_cycle: Amount


@dataclass(frozen=True)
class Excerpt:
    file: str
    first_line: Count
    lines: list[str]


@dataclass(frozen=True)
class Profile:
    """What was measured. With timing off only `instructions`, `paths`, `memories` and `arithmetic` have figures."""

    instructions: Count
    launch_cycles: Count | None
    bottleneck: Bottleneck | None
    pipes: dict[str, PipeUse]
    paths: dict[str, PathUse]
    memories: dict[str, MemoryUse]
    balance: dict[str, Balance]
    l2: L2Use | None
    l2_hit_rate: Amount | None
    lost: dict[str, Loss]
    arithmetic: dict[str, Arithmetic]
    cores: list[Core]
    lines: list[Line]
    source: list[Excerpt]

    @property
    def last_core(self) -> Core | None:
        return max(self.cores, key=lambda core: core.end, default=None)

    @property
    def gm_bytes(self) -> int:
        """Bytes between GM and the cores, both ways."""
        return sum(path.bytes for name, path in self.paths.items() if "GM" in name.split("->"))


def ratio(part: float | None, whole: float | None) -> float | None:
    """None, never 0, where either is unknown or there is no whole."""
    return part / whole if part is not None and whole else None


def share(part: float, whole: float | None) -> float:
    return part / whole if whole else 0.0

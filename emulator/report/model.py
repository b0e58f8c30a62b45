"""What a report holds. These names are the keys of its JSON, so a stored report depends on every one of them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Where:
    """A line of the kernel's source."""

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        name = self.file.replace("\\", "/").rpartition("/")[2]
        return f"{name}:{self.line}"


@dataclass(frozen=True)
class Bottleneck:
    """`resource` is "launch", "HBM", "L2", "waiting" or a pipe such as "AIV.MTE2"."""

    resource: str
    sentence: str
    where: Where | None


@dataclass(frozen=True)
class Advice:
    """`cycles` is about how much of the launch is at stake. Pieces of advice overlap, so they do not add up."""

    code: str
    evidence: str
    mend: str
    cycles: int
    where: Where


@dataclass(frozen=True)
class PipeUse:
    """Cycles as means over the cores of one kind. `utilisation` is `busy` as a share of those cores' own time."""

    busy: float
    waiting: float
    stalled: float
    utilisation: float
    instructions: int


@dataclass(frozen=True)
class PathUse:
    """Rates are in 10⁹ bytes a second over the whole launch. The peak is that of the cores that used the path."""

    bytes: int
    gb_per_s: float | None
    peak_gb_per_s: float | None
    utilisation: float | None


@dataclass(frozen=True)
class Buffer:
    start: int
    size: int
    label: str
    where: Where


@dataclass(frozen=True)
class MemoryUse:
    """One on-chip memory, on the core that fills it most."""

    peak_bytes: int
    capacity_bytes: int
    utilisation: float
    buffers: list[Buffer]


@dataclass(frozen=True)
class L2Use:
    read_hit_bytes: int
    read_miss_bytes: int
    write_hit_bytes: int
    write_miss_bytes: int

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
    block: int
    sub_block: int
    blocks: int
    start: int
    end: int
    cycles: int
    busy: dict[str, int]
    waiting: dict[str, int]
    stalled: dict[str, int]
    instructions: dict[str, int]
    bytes: dict[str, int]
    work: dict[str, int]
    bank_conflict: int
    l2: L2Use


@dataclass(frozen=True)
class Balance:
    """The cores of one kind. `balance` is the mean of their times over the longest: 1 when all take equally long."""

    used: int
    available: int
    fastest: int
    mean: float
    slowest: int
    balance: float


@dataclass(frozen=True)
class Line:
    """What one source line put on one pipe, summed over cores.

    `critical` is its part of the critical path, which is known only with the timeline on.
    """

    where: Where
    pipe: str
    instructions: list[str]
    count: int
    bytes: int
    bursts: int
    busy: int
    waiting: int
    stalled: int
    issue: int
    bank_conflict: int
    alignment: int
    short_bursts: int
    contention: int
    l2_hit_bytes: int
    l2_miss_bytes: int
    critical: int | None


@dataclass(frozen=True)
class Loss:
    """Cycles lost to one cause, as a mean over the cores that ran the pipe, and the line that loses most."""

    cycles: float
    where: Where | None


@dataclass(frozen=True)
class Arithmetic:
    """A unit's operations, and the rate that all the chip's units of its kind could reach on these types."""

    operations: int
    peak_per_cycle: float


@dataclass(frozen=True)
class Excerpt:
    file: str
    first_line: int
    lines: list[str]


@dataclass(frozen=True)
class Profile:
    """All that was measured. With timing off only `instructions`, `paths`, `memories` and `arithmetic` are filled."""

    instructions: int
    launch_cycles: int | None
    bottleneck: Bottleneck | None
    advice: list[Advice]
    pipes: dict[str, PipeUse]
    paths: dict[str, PathUse]
    memories: dict[str, MemoryUse]
    balance: dict[str, Balance]
    l2: L2Use | None
    l2_hit_rate: float | None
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

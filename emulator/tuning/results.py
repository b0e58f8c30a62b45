"""What a sweep found, as data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ascemu import schema
from ascemu.errors import Diagnostic, InputError
from ascemu.paths import RelativePaths
from ascemu.report import Report
from ascemu.report.model import ratio

Shape = tuple[int, ...]

OK, WRONG, REFUSED, ERROR, CRASHED, TIMEOUT = "ok", "wrong", "refused", "error", "crashed", "timeout"


class WrongResult(AssertionError):
    """A candidate's output differs from the reference."""


def shape_text(shape: Shape | None) -> str:
    return "" if shape is None else ",".join(map(str, shape))


def value_text(value: Any) -> str:
    """An enum's member or a chip by its name, and a function without its address."""
    return str(getattr(value, "name", getattr(value, "__name__", value)))


def for_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): for_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(member) for member in value]
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    return value_text(value)


@dataclass(frozen=True)
class Case:
    """One problem on one machine. Candidates are ranked against those of the same case."""

    shape: Shape | None
    dtype: str | None
    chip: str
    varied: tuple[tuple[str, float], ...] = ()

    @property
    def machine(self) -> str:
        return " ".join([self.chip, *(f"{key}={value:.12g}" for key, value in self.varied)])


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """`status` is a diagnostic's code, or one of the constants above. Times and bytes add up over the launches."""

    status: str
    reason: str | None = None
    cycles: int | None = None
    duration_us: float | None = None
    launches: int | None = None
    bottleneck: str | None = None
    gm_bytes: int | None = None
    gm_gb_per_s: float | None = None
    buffer_use: dict[str, float] = field(default_factory=dict)
    correct: bool | None = None  # None if the values were not compared with anything
    verified: bool = False  # whether it ran in full, and not only for its time
    diagnostics: list[Diagnostic] = field(default_factory=list)
    reports: list[Any] = field(default_factory=list, repr=False, compare=False)

    @property
    def report(self) -> Report | None:
        """That of its longest launch. None if it failed, or ran only for its time."""
        return max(self.reports, key=lambda report: report.duration_us or 0, default=None)


def time_of(measurement: Measurement) -> float:
    """The key by which candidates are ranked. Cycles would not do, because chips have different clocks."""
    return math.inf if measurement.duration_us is None else measurement.duration_us


@dataclass(frozen=True, kw_only=True)
class Candidate(Measurement):
    """A tiling on one case. Those that tie share a `rank`; failures have none.

    `speedup` is over the operator's `default` tiling where that ran, and otherwise over the slowest candidate.
    """

    name: str
    params: dict[str, Any]
    shape: Shape | None
    strategy: str | None = None
    dtype: str | None = None
    chip: str = ""
    varied: dict[str, int | float] = field(default_factory=dict)
    calibrated: bool = True
    default: bool = False
    rank: int | None = None
    tie: bool = False
    speedup: float | None = None

    @property
    def case(self) -> Case:
        return Case(self.shape, self.dtype, self.chip, tuple(self.varied.items()))

    def to_dict(self, paths: RelativePaths | None = None) -> dict[str, Any]:
        """Without its reports, and with no absolute path."""
        paths = paths or RelativePaths()
        shared = replace(self, params=for_json(self.params), diagnostics=paths.within(self.diagnostics), reports=[])
        data = schema.plain(shared)
        del data["reports"]
        params = {name: paths.of(value) if isinstance(value, str) else value for name, value in data["params"].items()}
        texts = {key: paths.in_text(data[key]) for key in ("name", "reason") if data[key]}
        return {"name": self.name, "params": {}, "shape": None} | data | texts | {"params": params}


@dataclass(frozen=True)
class Results:
    """`candidates` go case by case, best first, failures last. `search` is "compare", "exhaustive" or "optuna"."""

    target: str
    chip: str  # the chips' names, if there are several
    calibrated: bool
    resolution: float
    search: str
    space: int  # candidates for each case, whether they were tried or not
    candidates: list[Candidate] = field(repr=False)
    l2: str | None = None  # L2's state at each launch

    @property
    def by_case(self) -> dict[Case, list[Candidate]]:
        groups: dict[Case, list[Candidate]] = {}
        for candidate in self.candidates:
            groups.setdefault(candidate.case, []).append(candidate)
        return groups

    @property
    def winners(self) -> list[Candidate]:
        """The best candidate for each shape and type on each variant of each chip, where one passed."""
        return [group[0] for group in self.by_case.values() if group[0].status == OK]

    @property
    def solved(self) -> bool:
        """Whether every case has a winner."""
        return len(self.winners) == len(self.by_case)

    @property
    def by_shape(self) -> dict[Shape | None, list[Candidate]]:
        cases = self.by_case
        groups = {case.shape: group for case, group in cases.items()}
        if len(groups) < len(cases):
            raise InputError("this sweep has several chips or types, each with its own winners; use winners")
        return groups

    @property
    def best_by_shape(self) -> dict[Shape | None, Candidate | None]:
        """None for a shape on which every candidate failed."""
        return {shape: group[0] if group[0].status == OK else None for shape, group in self.by_shape.items()}

    @property
    def best(self) -> Candidate | None:
        """The winner of a sweep over one shape."""
        first, *others = self.best_by_shape.values()
        if others:
            raise InputError("this sweep has several shapes, each with its own winner; use best_by_shape")
        return first


def best_of_strategies(group: Iterable[Candidate]) -> list[Candidate]:
    """Of one case's ranked candidates, the first of each named strategy."""
    first: dict[str, Candidate] = {}
    for candidate in group:
        if candidate.strategy is not None:
            first.setdefault(candidate.strategy, candidate)
    return list(first.values())


def ranked(group: Iterable[Candidate], resolution: float) -> list[Candidate]:
    """One case's candidates, best first. Equal times keep the order in which they are given."""
    ordered = sorted(group, key=time_of)
    ran = [candidate for candidate in ordered if candidate.status == OK]
    ranks = shared_ranks([time_of(candidate) for candidate in ran], resolution)
    baseline = [candidate for candidate in ran if candidate.default] or ran[-1:]
    for index, (candidate, rank) in enumerate(zip(ran, ranks, strict=True)):
        tie = rank != index + 1 or rank in ranks[index + 1 : index + 2]
        speedup = ratio(baseline[0].duration_us, candidate.duration_us)
        ordered[index] = replace(candidate, rank=rank, tie=tie, speedup=speedup)
    return ordered


def shared_ranks(times: list[float], resolution: float) -> list[int]:
    """Of ascending times. Each is compared with the first of its group, so that small steps do not chain into a tie."""
    ranks: list[int] = []
    for index, time in enumerate(times):
        ties = ranks and time <= times[ranks[-1] - 1] * (1 + resolution)
        ranks.append(ranks[-1] if ties else index + 1)
    return ranks

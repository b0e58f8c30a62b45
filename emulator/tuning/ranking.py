"""A sweep's answer: its candidates in order."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import IO, Any

from ascemu import files, schema
from ascemu.files import FilePath
from ascemu.report import Report
from ascemu.report.model import ratio
from ascemu.tuning.space import Point, Space
from ascemu.tuning.targets import Shape
from ascemu.tuning.trial import OK, Job, Measurement, longest

FORMAT, VERSION = "ascemu-ranking", 1


@dataclass(frozen=True, kw_only=True)
class Candidate(Measurement):
    """`speedup` is over the shape's slowest candidate that ran. Those that tie share a `rank`; failures have none."""

    name: str
    params: dict[str, Any]
    shape: Shape | None
    rank: int | None = None
    tie: bool = False
    speedup: float | None = None

    @property
    def report(self) -> Report | None:
        """That of its longest launch. None if it failed, or ran only for its time."""
        return longest(self.reports) if self.reports else None

    def to_dict(self) -> dict[str, Any]:
        first = {"name": self.name, "params": _for_json(self.params), "shape": schema.plain(self.shape)}
        rest = (each.name for each in fields(self) if each.name not in (*first, "reports"))
        return first | {name: schema.plain(getattr(self, name)) for name in rest}


def _for_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _for_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(each) for each in value]
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    return str(getattr(value, "name", value))


@dataclass(frozen=True)
class Ranking:
    """`candidates` go shape by shape, best first, failures last. `search` is "compare", "exhaustive" or "optuna"."""

    target: str
    chip: str
    calibrated: bool
    resolution: float
    search: str
    space: int  # candidates for each shape, whether they were tried or not
    candidates: list[Candidate] = field(repr=False)

    @property
    def by_shape(self) -> dict[Shape | None, list[Candidate]]:
        groups: dict[Shape | None, list[Candidate]] = {}
        for candidate in self.candidates:
            groups.setdefault(candidate.shape, []).append(candidate)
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
            raise files.InputError("this sweep has several shapes, each with its own winner; use best_by_shape")
        return first

    def to_dict(self) -> dict[str, Any]:
        head = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "candidates"}
        return {
            "format": FORMAT,
            "version": VERSION,
            **head,
            "best": [winner.to_dict() for winner in self.best_by_shape.values() if winner],
            "candidates": [candidate.to_dict() for candidate in self.candidates],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1)

    def save_json(self, path: FilePath) -> None:
        files.write_text(path, self.to_json() + "\n")

    def save_csv(self, path: FilePath) -> None:
        from ascemu.tuning import views

        files.write_text(path, views.as_csv(self))

    def save_html(self, path: FilePath) -> None:
        from ascemu.tuning import views

        files.write_text(path, views.as_page(self))

    def show(self, file: IO[str] | None = None, *, top: int | None = None) -> None:
        """Print the table: of a search its first ten rows for each shape, unless `top` says otherwise."""
        from ascemu.report import terminal
        from ascemu.tuning import views

        terminal.show(views.summarise(self, top), file)

    def __str__(self) -> str:
        from ascemu.report import terminal
        from ascemu.tuning import views

        return terminal.as_text(views.summarise(self))

    def _repr_html_(self) -> str:
        from ascemu.tuning import views

        return views.as_fragment(self)


def rank(job: Job, space: Space, found: Mapping[Shape | None, Mapping[Point, Measurement]], search: str) -> Ranking:
    chip, candidates = job.device.chip, []
    for shape, measured in found.items():
        group = []
        for point in sorted(measured, key=lambda point: (measured[point].cycles or math.inf, point)):
            name, params = space.at(point)
            group.append(Candidate(name=name, params=params, shape=shape, **vars(measured[point])))
        ran = [each for each in group if each.status == OK]
        ranks = shared_ranks([each.cycles or 0 for each in ran], chip.resolution)
        for index, (each, place) in enumerate(zip(ran, ranks, strict=True)):
            tie = place in ranks[index + 1 : index + 2] or place != index + 1
            candidates.append(replace(each, rank=place, tie=tie, speedup=ratio(ran[-1].cycles, each.cycles)))
        candidates += [each for each in group if each.status != OK]
    return Ranking(job.target.name, chip.name, chip.calibrated, chip.resolution, search, space.size, candidates)


def shared_ranks(cycles: list[int], resolution: float) -> list[int]:
    """Of ascending times. Each is held against the first of its group, so that small steps do not chain into a tie."""
    ranks: list[int] = []
    for index, time in enumerate(cycles):
        ties = ranks and time <= cycles[ranks[-1] - 1] * (1 + resolution)
        ranks.append(ranks[-1] if ties else index + 1)
    return ranks

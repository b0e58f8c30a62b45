"""A sweep's answer, with all that can be done with it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import IO, Any

from ascemu import files, schema
from ascemu.chips import figure_key, load_chip
from ascemu.errors import InputError, unknown
from ascemu.files import FilePath
from ascemu.paths import RelativePaths
from ascemu.report import terminal
from ascemu.tuning import learning, page, views
from ascemu.tuning.plan import dtype_label
from ascemu.tuning.ranges import listed, make_shapes
from ascemu.tuning.results import Results
from ascemu.tuning.rule import Rule
from ascemu.tuning.search import Search

FORMAT, VERSION = "ascemu-ranking", 1


@dataclass(frozen=True)
class Ranking(Results):
    """What `compare` and `tune` return. `source` is the sweep itself, which a rule uses to run more."""

    source: Search | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None}

    def select(self, *, chip: Any = None, varied: Mapping[str, float] | None = None, dtype: Any = None) -> Ranking:
        """The part of the sweep that has this chip, these values of varied figures, and this type."""
        kept = self.candidates
        if chip is not None:
            names = list(dict.fromkeys(candidate.chip for candidate in kept))
            if (name := chip if chip in names else load_chip(chip).name) not in names:
                raise InputError(unknown("chip of this sweep", name, names))
            kept = [candidate for candidate in kept if candidate.chip == name]
        figures = {figure_key(key): value for key, value in (varied or {}).items()}
        kept = [each for each in kept if figures.items() <= each.varied.items()]
        kept = [each for each in kept if dtype is None or each.dtype == dtype_label(dtype)]
        if not kept:
            raise InputError(f"this sweep has no candidate with varied={varied!r} and dtype={dtype!r}")
        chips = ", ".join(dict.fromkeys(candidate.chip for candidate in kept))
        return replace(self, chip=chips, calibrated=all(candidate.calibrated for candidate in kept), candidates=kept)

    def rule(self, max_loss: float = learning.USUAL_MAX_LOSS, *, held_out: Iterable[Any] | None = None) -> Rule:
        """The fewest branches on the shape that stay within `max_loss` of the best tiling on every swept shape.

        Its choices are run in full. It is then judged on `held_out` shapes, by default some between the swept ones.
        """
        shapes = None if held_out is None else make_shapes(listed(held_out, "held_out"))
        return learning.learn(self, self.source, max_loss, shapes)

    def to_dict(self) -> dict[str, Any]:
        head = {each.name: getattr(self, each.name) for each in fields(Results) if each.name != "candidates"}
        paths = RelativePaths()
        return {
            "format": FORMAT,
            "version": VERSION,
            **head,
            "best": [winner.to_dict(paths) for winner in self.winners],
            "candidates": [candidate.to_dict(paths) for candidate in self.candidates],
        }

    @classmethod
    def from_dict(cls, data: Any, source: str = "the ranking") -> Ranking:
        body = schema.unwrap(data, FORMAT, VERSION, source)
        for implied in ("best", "rule"):
            body.pop(implied, None)
        found = schema.decode(Results, body, source)
        if not found.candidates:
            raise InputError(f"{source} has no candidates")
        # The first release had one chip, and named it only at the top.
        candidates = [
            candidate if candidate.chip else replace(candidate, chip=found.chip, calibrated=found.calibrated)
            for candidate in found.candidates
        ]
        return cls(**vars(replace(found, candidates=candidates)))

    @classmethod
    def load(cls, path: FilePath) -> Ranking:
        """From what `save_json` or `--json` wrote. Its candidates have no reports."""
        return cls.from_dict(files.read_json(path), str(path))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1)

    def save_json(self, path: FilePath) -> None:
        files.write_text(path, self.to_json() + "\n")

    def save_csv(self, path: FilePath) -> None:
        files.write_text(path, views.as_csv(self))

    def save_html(self, path: FilePath, rule: Rule | None = None) -> None:
        files.write_text(path, page.as_page(self, rule.blocks() if rule else ()))

    def show(self, file: IO[str] | None = None, *, top: int | None = None) -> None:
        """Print the tables. `top` asks for every case's table, with that many rows."""
        terminal.show(views.summarise(self, top), file)

    def __str__(self) -> str:
        return terminal.as_text(views.summarise(self))

    def _repr_html_(self) -> str:
        return page.as_fragment(self)

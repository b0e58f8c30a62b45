"""Baselines of each test's cycles: the files that hold them, and the comparison with one."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ascemu import __version__, files, schema
from ascemu.errors import InputError, unknown
from ascemu.report import gate
from ascemu.report.model import Amount, Count, ratio
from ascemu.report.view import Cell, Styled, Table
from ascemu.report.words import UNKNOWN, whole

FORMAT, VERSION = "ascemu-baseline", 1
LATEST = ""
_NUMBERED = re.compile(r"(\d{4,})_(.*)\.json")
_NAME = re.compile(r"\w[\w.+-]{0,99}")


@dataclass(frozen=True)
class Timed:
    """The sums over one test's launches."""

    cycles: Count
    duration_us: Amount
    launches: Count
    settings: dict[str, str] = field(default_factory=dict)

    def change(self, before: Timed) -> float:
        """As a fraction of `before`, in time, since two chips' cycles differ in length."""
        return ratio(self.duration_us - before.duration_us, before.duration_us) or 0.0

    def differences(self, before: Timed) -> list[str]:
        a, b = ({"the number of launches": str(each.launches), **each.settings} for each in (before, self))
        return gate.differences(a, b, "in the baseline", "now")


@dataclass(frozen=True)
class Baseline:
    """`tests` is by pytest's node id, and `ascemu` the version that timed them."""

    tests: dict[str, Timed]
    ascemu: str = ""


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"a baseline's name is made of letters, digits and _ . + -, not {name!r}")


def save(folder: Path, name: str, tests: Mapping[str, Timed]) -> Path:
    """Under the next number, so that no baseline is ever replaced."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    number = max((number for number, _, _ in _stored(folder)), default=0) + 1
    body = schema.plain(Baseline(dict(sorted(tests.items())), __version__))
    path = folder / f"{number:04}_{name}.json"
    files.write_text(path, json.dumps({"format": FORMAT, "version": VERSION, **body}, indent=1) + "\n")
    return path


def find(folder: Path, which: str) -> Path:
    """A baseline by its name, its number or its file. Of several with one name, the latest."""
    stored = _stored(folder)
    named = [path for number, name, path in stored if which in (LATEST, name, path.stem, path.name)]
    numbered = [path for number, _, path in stored if which.isdecimal() and int(which) == number]
    if found := named or numbered:
        return found[-1]
    if which.lower().endswith(".json"):
        return Path(which)
    if not stored:
        raise InputError(f"{folder} holds no baseline; save one with --ascemu-save=NAME")
    raise InputError(unknown("baseline", which, (path.stem for _, _, path in stored)))


def load(path: Path) -> Baseline:
    return schema.decode(Baseline, schema.unwrap(files.read_json(path), FORMAT, VERSION, str(path)), str(path))


def _stored(folder: Path) -> list[tuple[int, str, Path]]:
    matches = ((_NUMBERED.fullmatch(path.name), path) for path in folder.glob("*.json"))
    return sorted((int(found[1]), found[2], path) for found, path in matches if found)


def comparison(baseline: Baseline, tests: Mapping[str, Timed], limit: float | None) -> Table:
    """The tests whose cycles or settings have changed, the worst first, and then the new ones."""
    known = {test: (baseline.tests[test], now) for test, now in tests.items() if test in baseline.tests}
    rows: list[list[Cell]] = []
    for test, (before, now) in sorted(known.items(), key=lambda each: -each[1][1].change(each[1][0])):
        change, differences = now.change(before), now.differences(before)
        if change or differences:
            tone = "bad" if limit is not None and gate.is_above(change, limit) else "good" if change < 0 else "plain"
            figures: list[Cell] = [whole(before.cycles), whole(now.cycles), Styled(f"{change:+.1%}", tone)]
            rows.append([test, *figures, "; ".join(differences)])
    rows += [[test, UNKNOWN, whole(now.cycles), "new", ""] for test, now in tests.items() if test not in known]
    return Table("", ["test", "baseline", "now", "time", ""], "wrrrw", rows)

"""Cases: a kernel, the chip that it ran on, and the time that was measured, one to a line of JSON."""

from __future__ import annotations

import re
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascemu import files
from ascemu.chips import Chip, Figure, chip_names, load_chip
from ascemu.errors import InputError
from benchmarks.silicon.kernels import LAUNCHERS
from benchmarks.silicon.recipes import interpret

PUBLISHED = Path(__file__).parent / "measured.jsonl"


@dataclass(frozen=True)
class Case:
    id: str
    family: str
    ladder: str  # the cases that are one kernel in several tilings or sizes
    chip: Chip
    clock_mhz: float | None
    l2: str
    kernel: str
    launcher: Callable[..., Any]
    parameters: Mapping[str, Any]
    method: str  # the profiler's "task" duration, a "region" of the kernel, or the time between "stream" events
    measured_us: float | None
    pipes_us: Mapping[str, float]  # mean busy time over cores, by the profiler's names: "aiv_vec", "aic_mte2"...
    problem: str | None  # the same for tilings of one computation

    def at_its_clock(self, chip: Chip) -> Chip:
        if self.clock_mhz in (None, chip.clock_mhz):
            return chip
        return chip.with_figures({"cores.clock_mhz": Figure(self.clock_mhz or 0, "measured", self.id)})


def read_cases(path: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    for number, line in enumerate(files.read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        row = files.parse_json(line, f"{path}, line {number}")
        try:
            case = _case(row, path)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if cases.setdefault(case.id, case) is not case:
            raise InputError(f"{path}, line {number}: the id {case.id!r} is used twice")
    if not cases:
        raise InputError(f"{path} holds no cases")
    return list(cases.values())


def _case(row: Any, path: Path) -> Case:
    if not isinstance(row, dict) or not isinstance(row.get("id"), str):
        raise ValueError("a case is a JSON object with an `id` in quotes")
    if isinstance(row.get("kernel"), str) and isinstance(row.get("parameters", {}), dict):
        kernel, parameters = row["kernel"], row.get("parameters", {})
    elif isinstance(row.get("recipe"), str):
        kernel, parameters = interpret(row)
    else:
        raise ValueError("a case needs a `kernel` and its `parameters`, or a `recipe`")
    chip, pipes = _chip(str(row.get("chip") or "910B1"), path), row.get("pipes") or {}
    if not isinstance(pipes, dict):
        raise ValueError("`pipes` must be an object")
    if "timing" in row or path == PUBLISHED:
        timing = str(row.get("timing"))
    else:  # a harness is one person's, and so is a board: take it that this case was timed like the others from it
        timing = "stream" if chip.name in _timed_by_stream() else ""
    in_region = row.get("region_us") is not None
    compared = _positive(row, "region_us" if in_region else "task_duration_us")
    return Case(
        id=row["id"],
        family=str(row.get("family") or "other"),
        ladder=str(row.get("ladder") or row["id"]),
        chip=chip,
        clock_mhz=_positive(row, "clock_mhz", 100, 10_000),
        l2="cold" if str(row.get("l2_state")).startswith("cold") else "warm",
        kernel=kernel,
        launcher=_launcher(kernel, path),
        parameters=parameters,
        method="region"
        if in_region or re.search("region|GetSystemCycle", timing)
        else "stream"
        if "stream" in timing
        else "task",
        measured_us=compared,
        pipes_us={key[:-8]: _positive(pipes, key, 0) or 0 for key in pipes if re.fullmatch(r"ai[cv]_\w+_time_us", key)},
        problem=row.get("problem") or _problem(row),
    )


def _positive(row: Mapping[str, Any], key: str, low: float = 1e-3, high: float = 1e12) -> float | None:
    value = row.get(key)
    if value is not None and (type(value) not in (int, float) or not low <= value <= high):
        raise ValueError(f"`{key}` must be a number from {low:g} to {high:g}, not {value!r}")
    return value


def _problem(row: Mapping[str, Any]) -> str | None:
    """Rungs of a ladder with the same shapes compute the same thing."""
    return f"{row['ladder']} {row['shapes']}" if row.get("ladder") and isinstance(row.get("shapes"), dict) else None


def _timed_by_stream() -> set[str]:
    """The chips of which every published measurement was made with stream events."""
    rows = [files.parse_json(line, str(PUBLISHED)) for line in files.read_text(PUBLISHED).splitlines()]
    return {row["chip"] for row in rows} - {row["chip"] for row in rows if "stream" not in row["timing"]}


def _chip(label: str, path: Path) -> Chip:
    """A chip's name or file, or a description in words."""
    if label.lower().endswith(".toml"):
        return load_chip(path.parent / label)
    named = [name for name in chip_names() if name.lower() in label.lower()]
    if named:
        return load_chip(max(named, key=len))
    if "A2" in label:
        return load_chip("910B3" if "20 AIC" in label else "910B1")
    return load_chip("A3" if "A3" in label else label)


def _launcher(kernel: str, path: Path) -> Callable[..., Any]:
    """One of the kernels here, or `file.py:function` beside the cases."""
    script, _, name = kernel.rpartition(":")
    if script and not (path.parent / script).is_file():
        raise ValueError(f"there is no file {path.parent / script}")
    known = runpy.run_path(str(path.parent / script)) if script else LAUNCHERS
    if not callable(known.get(name)):
        raise ValueError(files.unknown("kernel", name, [each for each in known if callable(known[each])]))
    return known[name]

"""Cases: a kernel, the chip that it ran on, and the time that was measured, one to a line of JSON."""

from __future__ import annotations

import re
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ascemu import files
from ascemu.chips import Chip, Figure, load_chip
from ascemu.errors import InputError, unknown
from benchmarks.silicon.kernels import LAUNCHERS

PUBLISHED = Path(__file__).parent / "measured.jsonl"
PUBLISHED_950 = Path(__file__).parent / "measured-950.jsonl"

Microseconds = Annotated[float, msgspec.Meta(ge=1e-3, le=1e12)]
# The profiler's task duration, the same of a process's first launch, its time of the slowest core, a region of the
# kernel, or the time between stream events.
Method = Literal["task", "first", "core", "region", "stream"]
# "flushed" is cold after a large elementwise kernel, which leaves a third of L2 dirty.
L2State = Literal["warm", "cold", "flushed"]


class _Row(msgspec.Struct):
    id: str
    kernel: str
    parameters: dict[str, Any] = {}
    family: str | None = None
    ladder: str | None = None
    problem: str | None = None
    chip: str | None = None
    clock_mhz: Annotated[float, msgspec.Meta(ge=100, le=10_000)] | None = None
    l2_state: L2State | None = None
    timing: Method | None = None
    task_duration_us: Microseconds | None = None
    region_us: Microseconds | None = None
    pipes: dict[str, Annotated[float, msgspec.Meta(ge=0)] | None] | None = None


@dataclass(frozen=True)
class Case:
    id: str
    family: str
    ladder: str  # the cases that are left out of a fit together, such as one kernel in several tilings or sizes
    chip: Chip
    clock_mhz: float | None
    l2: L2State
    kernel: str
    launcher: Callable[..., Any]
    parameters: Mapping[str, Any]
    method: Method
    measured_us: float | None
    pipes_us: Mapping[str, float]  # mean busy time over cores, by the profiler's names: "aiv_vec", "aic_mte2"...
    problem: str | None  # the same for tilings of one computation

    def at_its_clock(self, chip: Chip) -> Chip:
        if self.clock_mhz is None or self.clock_mhz == chip.clock_mhz:
            return chip
        return chip.with_figures({"cores.clock_mhz": Figure(self.clock_mhz, "measured", self.id)})


def read_cases(path: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    for number, line in enumerate(files.read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        table = files.parse_json(line, where)
        try:
            case = _case(msgspec.convert(table, _Row), path.parent)
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{where}: {error}") from None
        if cases.setdefault(case.id, case) is not case:
            raise InputError(f"{where}: the id {case.id!r} is used twice")
    if not cases:
        raise InputError(f"{path} holds no cases")
    return list(cases.values())


def _case(row: _Row, folder: Path) -> Case:
    chip, method = row.chip or "910B1", row.timing or "task"
    if row.region_us is not None and method != "core":
        method = "region"
    busy = {key: us for key, us in (row.pipes or {}).items() if us and re.fullmatch(r"ai[cv]_\w+_time_us", key)}
    return Case(
        id=row.id,
        family=row.family or "other",
        ladder=row.ladder or row.id,
        chip=load_chip(folder / chip if chip.lower().endswith(".toml") else chip),
        clock_mhz=row.clock_mhz,
        l2=row.l2_state or "warm",
        kernel=row.kernel,
        launcher=_launcher(row.kernel, folder),
        parameters=row.parameters,
        method=method,
        measured_us=row.region_us or row.task_duration_us,
        pipes_us={key.removesuffix("_time_us"): us for key, us in busy.items()},
        problem=row.problem,
    )


def _launcher(kernel: str, folder: Path) -> Callable[..., Any]:
    """One of the kernels here, or `file.py:function` beside the cases."""
    script, _, name = kernel.rpartition(":")
    if script and not (folder / script).is_file():
        raise ValueError(f"there is no file {folder / script}")
    known = runpy.run_path(str(folder / script)) if script else LAUNCHERS
    if not callable(known.get(name)):
        raise ValueError(unknown("kernel", name, [each for each in known if callable(known[each])]))
    return known[name]

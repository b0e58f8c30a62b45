"""The launch as it ran, and how much sooner it ends with its steps changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.machine import Space
from ascemu.isa.trace import Trace
from ascemu.report.advice.buffers import Allocation, allocations
from ascemu.report.advice.steps import Steps
from ascemu.report.bottleneck import load_while_running, running_cycles
from ascemu.report.model import Advice, Profile, Where
from ascemu.report.outcome import Outcome
from ascemu.report.profiling import callers_of, locator
from ascemu.timing.costs import launch_cost
from ascemu.timing.result import Timing
from ascemu.timing.simulation import run_model

WORTH_SAYING = 0.03  # of the launch's cycles
_MOST_STEPS = 100_000  # a longer trace is thinned to this many


@dataclass(frozen=True)
class Experiment:
    """`stake` is the most cycles that it might save. `run` measures them, and gives no advice if it cannot."""

    stake: float
    run: Callable[[], Iterable[Advice]]


class Baseline:
    def __init__(self, outcome: Outcome, profile: Profile) -> None:
        assert outcome.timing is not None
        self.outcome, self.profile, self.timing, self.chip = outcome, profile, outcome.timing, outcome.chip
        self.cycles = int(self.timing.cycles)
        self.running = running_cycles(profile, self.cycles)
        self.locate = locator(outcome)
        # The share of the running time that the traffic would take at the memory system's peak.
        self.memory_load = min(1.0, max(load_while_running(profile, self.cycles, path) for path in ("HBM", "L2")))
        self.headroom = (1 - self.memory_load) * self.running
        # What a carried L2 held is gone by now, so the nearer of the other two states stands in.
        state = outcome.settings["l2"]
        self._is_warm = state == "warm" or (state == "carry" and (profile.l2_hit_rate or 0) > 0.5)
        self._cost = launch_cost(self.chip, outcome.trace, cold=state != "warm")

    def is_worth(self, cycles: float) -> bool:
        return cycles >= WORTH_SAYING * self.cycles

    @cached_property
    def allocations(self) -> dict[Space, list[Allocation]]:
        return allocations(self.outcome)

    @cached_property
    def steps(self) -> Steps:
        """What experiments change: every step, or for a long launch the first turns of each loop."""
        steps = Steps.of(self.outcome.trace)
        return steps if len(steps) <= 2 * _MOST_STEPS else steps.thinned(_MOST_STEPS / len(steps))

    def time(self, trace: Trace) -> Timing:
        return run_model(trace, self.chip, self._cost, self._is_warm)

    @cached_property
    def _reference(self) -> tuple[int, float]:
        """The cycles of `steps` unchanged, and how many of the launch's each of their running cycles stands for."""
        if len(self.steps) >= self.profile.instructions and self.outcome.settings["l2"] != "carry":
            return self.cycles, 1.0
        timing = self.time(self.steps.trace())
        return timing.cycles, _longest_run(self.timing) / max(1, _longest_run(timing))

    def saving(self, changed: Steps | None) -> int:
        if changed is None:
            return 0
        cycles, scale = self._reference
        return min(self.running, max(0, round((cycles - self.time(changed.trace()).cycles) * scale)))

    def per_core(self, figure: str, chosen: NDArray[np.bool_] | None = None) -> dict[int, float]:
        """A figure of `SITE_TIMING` by site, as a mean over the cores that have the pipe.

        The costliest line comes first. One in a helper has a site for each chain of callers, the costliest first.
        """
        rows = self.timing.sites if chosen is None else self.timing.sites[chosen]
        totals: dict[int, float] = {}
        for site, pipe, cycles in zip(*(rows[name].tolist() for name in ("site", "pipe", figure)), strict=True):
            if cycles:
                totals[site] = totals.get(site, 0) + cycles / self._cores_by_pipe[pipe]
        lines: dict[Where, float] = {}
        for site, cycles in totals.items():
            lines[self.locate(site)] = lines.get(self.locate(site), 0) + cycles
        return dict(sorted(totals.items(), key=lambda each: (-lines[self.locate(each[0])], -each[1])))

    def on_line(self, figures: dict[int, float], site: int) -> float:
        """The sum of `per_core`'s figures over all the sites of one's line."""
        return sum(cycles for other, cycles in figures.items() if self.locate(other) == self.locate(site))

    @cached_property
    def _cores_by_pipe(self) -> list[int]:
        busy = np.array([core.busy for core in self.timing.cores]) > 0
        slots = len(self.profile.cores) / len(self.timing.cores)
        return np.maximum(1, np.round(busy.sum(axis=0) * slots)).tolist()

    def advice(self, code: str, evidence: str, mend: str, cycles: int, sites: Sequence[int] | NDArray[Any]) -> Advice:
        """The first site is the line to name. The others get the same change."""
        first, *others = dict.fromkeys(self.locate(int(site)) for site in sites)
        callers, reword = callers_of(self.outcome, int(sites[0]), self.locate), self.outcome.reword
        return Advice(code, reword(evidence), reword(mend), cycles, first, others, callers)


def _longest_run(timing: Timing) -> int:
    return max(core.end for core in timing.cores) - min(core.start for core in timing.cores)

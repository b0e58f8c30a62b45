"""Robust least squares on the logarithms of figures and of times, by damped Gauss-Newton steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ascemu.chips import Chip, Figure
from ascemu.chips.schema import PARAMETERS
from benchmarks.silicon.running import Recording

Vector = NDArray[np.float64]

_NOISE = 0.05  # the relative error at which a measurement starts to count as an outlier
_PIPE_WEIGHT = 0.15  # of a pipe's busy time, beside a total
_FITTED_PIPES = ("mte2", "mte3", "fixpipe")
_NUDGE = 0.1  # times move in small jumps, so a slope needs a wide step
_LONGEST_STEP = 0.7
_SLOPE_EFFORT = 300_000  # slopes come from shortened runs; the errors to be removed always from whole ones


@dataclass(frozen=True)
class Prior:
    value: float
    spread: float  # how far it is expected to move, as a natural logarithm


class Problem:
    """Fits figures of `base`. A case on a related chip gets each figure that its chip has in common with `base`."""

    def __init__(self, recordings: Sequence[Recording], base: Chip, priors: Mapping[str, Prior]) -> None:
        self.recordings, self.base, self.keys = recordings, base, list(priors)
        self.start = np.log([prior.value for prior in priors.values()])
        self._stiffness = np.array([prior.spread**-2 for prior in priors.values()])
        self._limits = np.log([[max(1e-6, PARAMETERS[key].low), PARAMETERS[key].high] for key in priors]).T
        self._short = [each.shortened(_SLOPE_EFFORT) for each in recordings]
        # An observation is a recording's total (pipe None), or one of its pipes.
        self.observations = [
            (index, pipe)
            for index, each in enumerate(recordings)
            for pipe in (None, *each.case.pipes_us)
            if pipe is None or (pipe[4:] in _FITTED_PIPES and each.case.pipes_us[pipe] > 0.2 * _total(each))
        ]
        rungs = Counter(each.case.ladder for each in recordings)
        self.ladders = np.array([recordings[index].case.ladder for index, _ in self.observations])
        self.weights = np.array(  # rungs of a ladder err together, so many count for less than their number
            [(_PIPE_WEIGHT if pipe else 1) * rungs[recordings[i].case.ladder] ** -0.25 for i, pipe in self.observations]
        )

    def values(self, point: Vector) -> dict[str, float]:
        rounded = (float(f"{value:.4g}") for value in np.exp(point))
        rules = (PARAMETERS[key] for key in self.keys)
        return {k: min(max(v, rule.low), rule.high) for k, v, rule in zip(self.keys, rounded, rules, strict=True)}

    def fitted(self, chip: Chip, point: Vector) -> Chip:
        shared = {key: value for key, value in self.values(point).items() if chip[key] == self.base[key]}
        return chip.with_figures({key: Figure(value, "fitted", "") for key, value in shared.items()})

    def residuals(self, point: Vector, short: bool = False) -> Vector:
        recordings = self._short if short else self.recordings
        chips = {chip: self.fitted(chip, point) for chip in {each.case.chip for each in recordings}}
        predicted = [each.predict(chips[each.case.chip]) for each in recordings]
        ratios = [
            predicted[index].pipes_us.get(pipe, 0) / recordings[index].case.pipes_us[pipe]
            if pipe
            else predicted[index].us / _total(recordings[index])
            for index, pipe in self.observations
        ]
        return np.log(np.maximum(ratios, 1e-3))

    def totals(self, residuals: Vector) -> dict[str, float]:
        """The predicted time of each case."""
        return {
            self.recordings[index].case.id: _total(self.recordings[index]) * float(np.exp(residual))
            for (index, pipe), residual in zip(self.observations, residuals, strict=True)
            if pipe is None
        }

    def slopes(self, point: Vector) -> NDArray[np.float64]:
        here = self.residuals(point, short=True)
        nudged = [self.residuals(point + nudge, short=True) for nudge in _NUDGE * np.eye(len(point))]
        return (np.array(nudged) - here).T / _NUDGE

    def loss(self, point: Vector, residuals: Vector) -> float:
        misfit = 2 * self.weights @ (np.sqrt(1 + (residuals / _NOISE) ** 2) - 1)
        return float(misfit + self._stiffness @ (point - self.start) ** 2)

    def solve(
        self, point: Vector, residuals: Vector, slopes: NDArray[np.float64], without: str | None = None
    ) -> Vector:
        """The best point if times were linear in the figures, leaving out the ladder `without`."""
        weights, step = self.weights * (self.ladders != without), np.zeros_like(point)
        for _ in range(30):
            robust = weights / np.sqrt(1 + ((residuals + slopes @ step) / _NOISE) ** 2) / _NOISE**2
            curvature = slopes.T @ (robust[:, None] * slopes) + np.diag(self._stiffness)
            step = -np.linalg.solve(curvature, slopes.T @ (robust * residuals) + self._stiffness * (point - self.start))
        return np.clip(point + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), *self._limits)

    def improve(self, point: Vector, residuals: Vector, slopes: NDArray[np.float64]) -> tuple[Vector, Vector]:
        """A point with a lower loss and its residuals, or the same point if the slopes lead to none."""
        step = self.solve(point, residuals, slopes) - point
        for length in (1, 0.4, 0.15):
            tried = self.residuals(point + length * step)
            if self.loss(point + length * step, tried) < self.loss(point, residuals):
                return point + length * step, tried
        return point, residuals

    def held_out(self, point: Vector, residuals: Vector, slopes: NDArray[np.float64]) -> dict[str, float]:
        """Each case's time, simulated with figures refitted (by one step from `point`) without its ladder."""
        refitted = {ladder: self.solve(point, residuals, slopes, ladder) for ladder in set(self.ladders)}
        return {
            each.case.id: each.predict(self.fitted(each.case.chip, refitted[each.case.ladder])).us
            for each in self.recordings
        }


def _total(recording: Recording) -> float:
    return recording.case.measured_us or 1

"""Robust least squares on the logarithms of figures and of times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ascemu.chips import Chip, Figure
from ascemu.chips.schema import PARAMETERS
from benchmarks.silicon.running import Recording

Vector = NDArray[np.float64]

_NOISE = 0.05  # the relative error at which a measurement starts to count as an outlier
_PIPE_WEIGHT = 0.15  # of a pipe's busy time, beside a total
_COPY_PIPES = ("mte2", "mte3", "fixpipe")
_LEAST_PIPE_SHARE = 0.2  # a pipe that is busy for less of its kernel's time is not fitted to
_LEAST_SCALAR_US = 50  # the profiler's scalar time includes fetching the code, which dominates in a shorter kernel
_LEAST_RATIO = 1e-3
_NUDGE = 0.15  # times move in small jumps, so a slope needs a wide step
_SHORT_EFFORT = 400_000  # enough for a streaming kernel to fill L2
_MOST_EVALUATIONS = 3  # of each solve


class Unknown(NamedTuple):
    """A figure of one chip, and of every chip that inherits it."""

    chip: Chip
    key: str


@dataclass(frozen=True)
class Prior:
    value: float
    spread: float  # how far it is expected to move, as a natural logarithm


class Problem:
    """The solver times shortened runs, each corrected by how it differed from its whole run at the last `anchor`."""

    def __init__(self, recordings: Sequence[Recording], priors: Mapping[Unknown, Prior]) -> None:
        self.recordings, self.unknowns = recordings, list(priors)
        rules = [PARAMETERS[unknown.key] for unknown in priors]
        self._limits = np.log([[max(1e-6, rule.low), rule.high] for rule in rules]).T
        self.start = np.clip(np.log([prior.value for prior in priors.values()]), *self._limits)
        self._stiffness = np.array([1 / prior.spread for prior in priors.values()])
        self._short = [each.shortened(_SHORT_EFFORT) for each in recordings]
        self._observed = [_observations(each) for each in recordings]
        self._cases = np.array([index for index, observed in enumerate(self._observed) for _ in observed])
        rungs = Counter(each.case.ladder for each in recordings)
        weights = [  # the rungs of a ladder err together, so together they count as one
            (_PIPE_WEIGHT if pipe else 1) / rungs[recording.case.ladder]
            for recording, observed in zip(recordings, self._observed, strict=True)
            for pipe in observed
        ]
        self._weights = np.array(weights)
        self._all = np.arange(len(recordings))

    def values(self, point: Vector) -> dict[Unknown, float]:
        return {
            unknown: round(value) if PARAMETERS[unknown.key].multiple else float(f"{value:.4g}")
            for unknown, value in zip(self.unknowns, np.exp(point), strict=True)
        }

    def fitted(self, chip: Chip, point: Vector) -> Chip:
        """A chip that extends another holds the very same Figure objects, unless it overrides them."""
        return chip.with_figures(
            {
                key: Figure(value, "fitted", "")
                for (owner, key), value in self.values(point).items()
                if chip.figures[key] is owner.figures[key]
            }
        )

    def _errors(
        self, point: Vector, recordings: Sequence[Recording], cases: Sequence[int] | NDArray[np.intp]
    ) -> Vector:
        chips = {chip: self.fitted(chip, point) for chip in {each.case.chip for each in recordings}}
        ratios = []
        for index in cases:
            predicted = recordings[index].predict(chips[recordings[index].case.chip])
            for pipe, measured in self._observed[index].items():
                ratios.append((predicted.pipes_us.get(pipe, 0) if pipe else predicted.us) / measured)
        return np.log(np.maximum(ratios, _LEAST_RATIO))

    def anchor(self, point: Vector) -> None:
        """Time the whole runs at `point`, and find the slopes there."""
        short = self._errors(point, self._short, self._all)
        self._point, self._whole = point, self._errors(point, self.recordings, self._all)
        self._correction = self._whole - short
        nudged = [self._errors(point + nudge, self._short, self._all) for nudge in _NUDGE * np.eye(len(point))]
        self._slopes = (np.array(nudged) - short).T / _NUDGE

    def felt(self) -> list[Unknown]:
        """The figures on which some case depends."""
        return [unknown for unknown, slopes in zip(self.unknowns, self._slopes.T, strict=True) if slopes.any()]

    def _estimate(self, point: Vector, rows: NDArray[np.bool_]) -> tuple[Vector, Vector]:
        """The errors and their slopes, were each time a sum of parts that go with one figure or with its inverse."""
        slopes = self._slopes[rows]
        factors = np.exp(np.sign(slopes) * (point - self._point))
        ratios = np.maximum(_LEAST_RATIO, 1 + (np.abs(slopes) * (factors - 1)).sum(axis=1))
        return self._whole[rows] + np.log(ratios), slopes * factors / ratios[:, None]

    def solve(self, without: str | None = None) -> Vector:
        """The best point for all the cases but those of the ladder `without`."""
        cases = [index for index, each in enumerate(self.recordings) if each.case.ladder != without]
        rows = np.isin(self._cases, cases)
        weights = self._weights[rows]

        def loss(squares: Vector) -> Vector:
            """Soft L1 for the measurements and plain squares for the priors, each with two derivatives."""
            root, priors = np.sqrt(1 + squares[: len(weights)]), squares[len(weights) :]
            soft = weights * np.array([2 * (root - 1), 1 / root, -0.5 / root**3])
            return np.hstack([soft, [priors, np.ones_like(priors), np.zeros_like(priors)]])

        def minimise(errors: Callable[[Vector], Vector], start: Vector, evaluations: int) -> Vector:
            return least_squares(
                lambda point: np.concatenate([errors(point) / _NOISE, (point - self.start) * self._stiffness]),
                start,
                lambda point: np.vstack([self._estimate(point, rows)[1] / _NOISE, np.diag(self._stiffness)]),
                bounds=self._limits,
                loss=loss,
                x_scale=1 / self._stiffness,
                ftol=1e-3,
                max_nfev=evaluations,
            ).x

        # The estimate costs nothing to minimise, and brings the simulated problem close to its optimum.
        close = minimise(lambda point: self._estimate(point, rows)[0], self.start, 200)
        return minimise(
            lambda point: self._errors(point, self._short, cases) + self._correction[rows], close, _MOST_EVALUATIONS
        )

    def predictions(self, point: Vector, ladder: str | None = None) -> dict[str, float]:
        """The times of the whole runs, of one ladder or of all."""
        chosen = (each for each in self.recordings if ladder in (None, each.case.ladder))
        return {each.case.id: each.predict(self.fitted(each.case.chip, point)).us for each in chosen}


def _observations(recording: Recording) -> dict[str | None, float]:
    """The measured total, under None, and the busy times of the pipes that are fitted to."""
    total = recording.case.measured_us or 1
    fitted = (*_COPY_PIPES, "scalar") if total > _LEAST_SCALAR_US else _COPY_PIPES
    pipes = recording.case.pipes_us.items()
    return {None: total} | {pipe: us for pipe, us in pipes if pipe.endswith(fitted) and us > _LEAST_PIPE_SHARE * total}

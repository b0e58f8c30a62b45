"""Searching a grid too large to run whole, with Optuna."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from ascemu.errors import InputError
from ascemu.tuning.results import Measurement, time_of
from ascemu.tuning.space import Point

# Fixed, so that the same points are asked for on any number of workers, and again when a sweep resumes.
_BATCH = 8
_MOST_STEPS = 20_000  # in search of a new point that the constraints allow

Grid = Mapping[str, Sequence[Any]]


def import_optuna() -> ModuleType:
    try:
        import optuna
    except ImportError:
        raise InputError(
            "sampling a large space needs Optuna: install it with pip install 'ascemu[optuna]', "
            "or ask for an exhaustive search"
        ) from None
    return optuna


def shares(sizes: Sequence[int], trials: int) -> list[int]:
    """Trials for each grid: equal shares, at least one, with what a small grid cannot use left to the others."""
    result = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        result[index] = min(sizes[index], max(1, (trials - sum(result)) // (len(sizes) - done)))
    return result


def sample(
    grid: Grid,
    trials: int,
    seed: int,
    allowed: Callable[[Point], bool],
    measure: Callable[[Sequence[Point]], list[Measurement]],
) -> dict[Point, Measurement]:
    """Measure `trials` distinct points, or as many as can be found that are allowed."""
    optuna = import_optuna()
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * _BATCH))
        found, chance = dict[Point, Measurement](), random.Random(seed)
        while len(found) < trials:
            asked: dict[Point, Any] = {}
            while len(asked) < min(_BATCH, trials - len(found)):
                trial = study.ask()
                suggested = _suggested(trial, grid)
                nearby = _walk(suggested, grid, chance)
                point = next((p for p in nearby if p not in found and p not in asked and allowed(p)), None)
                if point is None:
                    trials = len(found) + len(asked)
                    break
                if point != suggested:
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
                    study.enqueue_trial({str(axis): index for axis, index in enumerate(point)})
                    _suggested(trial := study.ask(), grid)
                asked[point] = trial
            for (point, trial), measurement in zip(asked.items(), measure(list(asked)), strict=True):
                found[point] = measurement
                study.tell(trial, time_of(measurement))
        return found
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggested(trial: Any, grid: Grid) -> Point:
    """Numbers are taken to be in order, so that a good value speaks for its neighbours."""
    return tuple(
        trial.suggest_int(str(axis), 0, len(values) - 1)
        if all(type(value) in (int, float) for value in values)
        else trial.suggest_categorical(str(axis), range(len(values)))
        for axis, values in enumerate(grid.values())
    )


def _walk(point: Point, grid: Grid, chance: random.Random) -> Iterator[Point]:
    """The point, and then a random walk from it that changes one axis at a time."""
    lengths = [len(values) for values in grid.values()]
    for _ in range(_MOST_STEPS):
        yield point
        axis = chance.randrange(len(point))
        point = (*point[:axis], chance.randrange(lengths[axis]), *point[axis + 1 :])

"""Searching a space too large to run whole, with Optuna."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from ascemu.errors import InputError
from ascemu.tuning.space import Point, Space
from ascemu.tuning.trial import Measurement

# Fixed, so that the same points are asked for on any number of workers, and again when a sweep resumes.
_BATCH = 8


def import_optuna() -> ModuleType:
    try:
        import optuna
    except ImportError:
        raise InputError(
            "sampling a large space needs Optuna: install it with pip install 'ascemu[optuna]', "
            "or ask for an exhaustive search"
        ) from None
    return optuna


def sample(
    space: Space, trials: int, seed: int, measure: Callable[[Sequence[Point]], list[Measurement]]
) -> dict[Point, Measurement]:
    """Measure `trials` distinct points."""
    optuna = import_optuna()
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * _BATCH))
        found, chance = dict[Point, Measurement](), random.Random(seed)
        while wanted := min(_BATCH, min(trials, space.size) - len(found)):
            asked: dict[Point, Any] = {}
            while len(asked) < wanted:
                trial = study.ask()
                point = _suggested(trial, space)
                if point in found or point in asked:  # a repeat would teach nothing: look somewhere new
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
                    while point in found or point in asked:
                        point = _neighbour(point, space, chance)
                    study.enqueue_trial({str(axis): index for axis, index in enumerate(point)})
                    _suggested(trial := study.ask(), space)
                asked[point] = trial
            for (point, trial), measurement in zip(asked.items(), measure(list(asked)), strict=True):
                found[point] = measurement
                study.tell(trial, measurement.cycles or math.inf)
        return found
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggested(trial: Any, space: Space) -> Point:
    """Numbers are taken to be in order, so that a good value speaks for its neighbours."""
    ordered = [False, *(all(type(value) in (int, float) for value in values) for values in space.grid.values())]
    return tuple(
        trial.suggest_int(str(axis), 0, length - 1) if in_order else trial.suggest_categorical(str(axis), range(length))
        for axis, (length, in_order) in enumerate(zip(space.lengths, ordered, strict=True))
    )


def _neighbour(point: Point, space: Space, chance: random.Random) -> Point:
    axis = chance.randrange(len(point))
    return (*point[:axis], chance.randrange(space.lengths[axis]), *point[axis + 1 :])

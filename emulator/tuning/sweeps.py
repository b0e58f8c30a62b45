"""`compare` and `tune`."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from ascemu.errors import InputError, unknown
from ascemu.files import known_keys
from ascemu.runtime.device import current_device
from ascemu.tuning import sampling
from ascemu.tuning.ranking import Ranking, rank
from ascemu.tuning.runner import Runner, Running, start
from ascemu.tuning.space import Point, Space, make_shapes, make_space
from ascemu.tuning.targets import Shape, find, resolve
from ascemu.tuning.trial import OK, Job, Measurement, Trial

SEARCHES = ("auto", "exhaustive", "optuna")
LARGEST_EXHAUSTIVE = 512
USUAL_TRIALS = 128
_MOST_VERIFIED_AT_ONCE = 8

Grid = Mapping[str, Any]
Strategies = Iterable[str] | Mapping[str, Mapping[str, Any] | None]
Found = dict[Point, Measurement]


def compare(
    target: Any,
    grid: Grid | None = None,
    *,
    strategies: Strategies | None = None,
    shape: int | Sequence[int] | None = None,
    shapes: Sequence[int | Sequence[int]] | None = None,
    dtype: Any = None,
    attributes: Mapping[str, Any] | None = None,
    inputs: Sequence[Any] | None = None,
    chip: Any = None,
    **running: Any,
) -> Ranking:
    """Run every candidate in full on the current device, and rank them for each shape.

    `target` is an operator, its name, a function that takes a candidate's parameters and launches kernels, or a file
    with either. The candidates are each of `strategies` with each point of `grid`. `running` takes `workers`,
    `executor`, `scheduler`, `store`, `fresh` and `progress`.
    """
    job, how = _job(target, dtype, attributes, inputs, chip), _running(running)
    if not grid and not strategies and job.target.strategies:
        strategies = list(job.target.strategies)
    space, sizes = _plan(job, grid, strategies, shape, shapes)
    with start(job, how, space.size * len(sizes)) as runner:
        found = _measure(runner, space, dict.fromkeys(sizes, tuple(space.points())), quick=False)
    return rank(job, space, found, "compare")


def tune(
    target: Any,
    grid: Grid | None = None,
    *,
    strategies: Strategies | None = None,
    shape: int | Sequence[int] | None = None,
    shapes: Sequence[int | Sequence[int]] | None = None,
    dtype: Any = None,
    attributes: Mapping[str, Any] | None = None,
    inputs: Sequence[Any] | None = None,
    chip: Any = None,
    search: str = "auto",
    trials: int | None = None,
    seed: int = 0,
    **running: Any,
) -> Ranking:
    """Find each shape's fastest candidate by time alone, then run it in full. If it fails, the next one is tried.

    The arguments are those of `compare`. A space of more than 512 candidates, or of more than `trials`, is sampled by
    Optuna unless `search` is "exhaustive".
    """
    job, how = _job(target, dtype, attributes, inputs, chip), _running(running)
    space, sizes = _plan(job, grid, strategies, shape, shapes)
    search, each = _choose_search(space, search, trials, seed)
    with start(job, how, (each + 1) * len(sizes)) as runner:
        if search == "exhaustive":
            found = _measure(runner, space, dict.fromkeys(sizes, tuple(space.points())), quick=True)
        else:
            found = {s: sampling.sample(space, each, seed, functools.partial(_quick, runner, space, s)) for s in sizes}
        at_once = 1
        while any((leaders := {size: _unverified_leaders(found[size], at_once) for size in sizes}).values()):
            for size, verified in _measure(runner, space, leaders, quick=False).items():
                found[size] |= verified
            at_once = min(2 * at_once, _MOST_VERIFIED_AT_ONCE)
    return rank(job, space, found, search)


def _job(target: Any, dtype: Any, attributes: Mapping[str, Any] | None, inputs: Sequence[Any] | None, chip: Any) -> Job:
    device, subject = current_device(), find(target)
    device = device.replace(timing=True, chip=device.chip if chip is None else chip)
    return Job(resolve(subject.value, dtype, attributes or {}, inputs), device, subject.files)


def _running(keywords: Mapping[str, Any]) -> Running:
    return Running(**known_keys(keywords, [field.name for field in fields(Running)], "the sweep's arguments"))


def _plan(job: Job, grid: Any, strategies: Any, shape: Any, shapes: Any) -> tuple[Space, list[Shape | None]]:
    """Bad input is refused here, before anything runs."""
    target = job.target
    with job.device:
        if not grid and not strategies:
            grid = {name: values for name, values in target.default_grid().items() if name not in target.attributes}
            strategies = () if grid else list(target.strategies)
            if not grid and not strategies:
                raise InputError(f"{target.name} offers no tilings of its own; give a grid, such as tile=1024,4096")
        space, sizes = make_space(target, grid or {}, strategies), make_shapes(target, shape, shapes)
        for name in space.grid.keys() & target.attributes.keys():
            raise InputError(f"{name} is both set and in the grid; leave one out")
        for size in sizes:
            for strategy in range(len(space.strategies)):
                target.check_call(size, space.at((strategy, *[0] * len(space.grid)))[1])
    return space, sizes


def _choose_search(space: Space, search: str, trials: int | None, seed: int) -> tuple[str, int]:
    """The kind of search, and how many candidates it runs for each shape."""
    if search not in SEARCHES:
        raise InputError(unknown("search", search, SEARCHES))
    if trials is not None and not (type(trials) is int and trials >= 1):
        raise InputError(f"trials must be a whole number from 1, not {trials!r}")
    if not (type(seed) is int and 0 <= seed < 1 << 32):
        raise InputError(f"seed must be a whole number from 0 to 2^32 - 1, not {seed!r}")
    if search == "exhaustive" or (search == "auto" and space.size <= (trials or LARGEST_EXHAUSTIVE)):
        return "exhaustive", space.size
    sampling.import_optuna()
    return "optuna", min(trials or USUAL_TRIALS, space.size)


def _measure(
    runner: Runner, space: Space, points: Mapping[Shape | None, Sequence[Point]], *, quick: bool
) -> dict[Shape | None, Found]:
    """All shapes go to the workers together, so that none of them waits at the end of each."""
    trials = [Trial(size, space.at(point)[1], quick) for size in points for point in points[size]]
    measured = iter(runner.measure(trials))
    return {size: {point: next(measured) for point in points[size]} for size in points}


def _quick(runner: Runner, space: Space, size: Shape | None, points: Sequence[Point]) -> list[Measurement]:
    return list(_measure(runner, space, {size: points}, quick=True)[size].values())


def _unverified_leaders(found: Found, most: int) -> list[Point]:
    """Of the fastest candidates, those that are ahead of every verified one."""
    order = sorted((point for point in found if found[point].status == OK), key=lambda p: (found[p].cycles, p))
    ahead = next((place for place, point in enumerate(order) if found[point].verified), len(order))
    return order[: min(ahead, most)]

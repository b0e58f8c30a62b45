"""`compare` and `tune`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypedDict, Unpack

from ascemu.files import FilePath, known_keys
from ascemu.runtime.device import current_device
from ascemu.tuning.plan import Plan, nothing_left
from ascemu.tuning.ranges import listed, make_shapes
from ascemu.tuning.ranking import Ranking
from ascemu.tuning.runner import Running
from ascemu.tuning.search import Method, Search
from ascemu.tuning.strategies import Strategies

Formula = str | Callable[..., Any]
NamedStrategies = Iterable[str] | Mapping[str, Mapping[str, Any] | None]

_KEYWORDS = ("strategies", "shape", "shapes", "dtype", "attributes", "inputs", "chip")


class SweepOptions(TypedDict, total=False):
    """The further keywords that `compare` and `tune` share."""

    where: Formula | Sequence[Formula] | None
    derive: Mapping[str, Formula] | None
    dtypes: Iterable[Any] | None
    chips: Iterable[Any] | None
    vary: Mapping[str, Any] | None
    workers: int | None
    executor: Any
    scheduler: str | None
    store: FilePath | bool
    fresh: bool
    progress: bool
    timeout: float | None


def compare(
    target: Any,
    grid: Mapping[str, Any] | None = None,
    *,
    strategies: NamedStrategies | None = None,
    shape: Any = None,
    shapes: Iterable[Any] | None = None,
    dtype: Any = None,
    attributes: Mapping[str, Any] | None = None,
    inputs: Sequence[Any] | None = None,
    chip: Any = None,
    **options: Unpack[SweepOptions],
) -> Ranking:
    """Run every candidate in full, and rank them by time for each shape, type and chip.

    `target` is an operator, its name, a function that takes a candidate's parameters and launches kernels, or a file
    with either. Its candidates are each of `strategies` with each point of `grid` that `where` allows. Or `target` maps
    each strategy's name to a target and a grid of its own. `vary` maps figures of the chips to the values to try.
    """
    problem = {"shape": shape, "shapes": shapes, "dtype": dtype, "attributes": attributes, "inputs": inputs}
    given = {"strategies": strategies, "chip": chip, **problem, **options}
    return run(prepare(target, grid, given))


def tune(
    target: Any,
    grid: Mapping[str, Any] | None = None,
    *,
    strategies: NamedStrategies | None = None,
    shape: Any = None,
    shapes: Iterable[Any] | None = None,
    dtype: Any = None,
    attributes: Mapping[str, Any] | None = None,
    inputs: Sequence[Any] | None = None,
    chip: Any = None,
    search: str = "auto",
    trials: int | None = None,
    seed: int = 0,
    **options: Unpack[SweepOptions],
) -> Ranking:
    """Find the fastest candidates by time alone, then run each strategy's best in full. If it fails, the next is tried.

    The arguments are those of `compare`. An operator's default tiling is always a candidate. A space of more than 512
    candidates, or of more than `trials`, is sampled by Optuna unless `search` is "exhaustive".
    """
    problem = {"shape": shape, "shapes": shapes, "dtype": dtype, "attributes": attributes, "inputs": inputs}
    given = {"strategies": strategies, "chip": chip, **problem, **options}
    return run(prepare(target, grid, given, {"search": search, "trials": trials, "seed": seed}))


def prepare(target: Any, grid: Any, options: Mapping[str, Any], tuning: Mapping[str, Any] | None = None) -> Search:
    """A checked sweep that has run nothing yet. `tuning` has the arguments that only `tune` takes."""
    given = known_keys(options, (*_KEYWORDS, *SweepOptions.__annotations__), "the sweep's arguments")
    how = Running(**{field.name: given[field.name] for field in fields(Running) if field.name in given})
    strategies = Strategies(
        target,
        given.get("strategies"),
        given.get("inputs"),
        tuning is not None,
        grid=grid,
        settings=given.get("attributes"),
        where=given.get("where"),
        derive=given.get("derive"),
    )
    shapes = make_shapes(_one_and_several(given, "shape"))
    dtypes, chips = (_one_and_several(given, name, flatten=True) for name in ("dtype", "chip"))
    plan = Plan(strategies, current_device(), shapes, dtypes, chips, given.get("vary"))
    method = Method("compare", plan.space) if tuning is None else Method.choose(plan.space, **tuning)
    return Search(plan, method, how, plan.cases(method.trials))


def run(search: Search) -> Ranking:
    plan, cases = search.plan, search.cases
    for case in cases if search.method.name != "optuna" else ():
        if next(plan.choices(case), None) is None:
            raise nothing_left(case)
    with search.running():
        search.solve(cases, quick=search.method.name != "compare")
    for case in cases:
        if not search.found[case]:
            raise nothing_left(case)
    chips = [machine.device.chip for machine in plan.machines.values()]
    return Ranking(
        target=plan.name,
        chip=", ".join(dict.fromkeys(chip.name for chip in chips)),
        calibrated=all(chip.calibrated for chip in chips),
        resolution=max(chip.resolution for chip in chips),
        search=search.method.name,
        space=plan.space,
        candidates=[candidate for case in cases for candidate in search.candidates(case)],
        l2=next(iter(plan.machines.values())).device.l2,
        source=search,
    )


def _one_and_several(given: Mapping[str, Any], name: str, flatten: bool = False) -> list[Any]:
    """The values of a pair of keywords such as `chip` and `chips`."""
    one, several = given.get(name), given.get(f"{name}s")
    first = [] if one is None else listed(one, name) if flatten and isinstance(one, list | tuple) else [one]
    return [*first, *(() if several is None else listed(several, f"{name}s"))]

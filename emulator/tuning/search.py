"""Which trials to run: all in full, or first for their time and then the leaders in full."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ascemu.errors import InputError, unknown
from ascemu.tuning import sampling
from ascemu.tuning.plan import Choice, Plan
from ascemu.tuning.results import OK, Candidate, Case, Measurement, ranked, time_of
from ascemu.tuning.runner import Runner, Running, start
from ascemu.tuning.space import Point

SEARCHES = ("auto", "exhaustive", "optuna")
LARGEST_EXHAUSTIVE = 512
USUAL_TRIALS = 128
_MOST_VERIFIED_AT_ONCE = 8

Found = dict[Choice, Measurement]


@dataclass(frozen=True)
class Method:
    """`name` is "compare", "exhaustive" or "optuna". `trials` is how many candidates it runs for each case."""

    name: str
    trials: int
    seed: int = 0

    @classmethod
    def choose(cls, space: int, search: str = "auto", trials: int | None = None, seed: int = 0) -> Method:
        if search not in SEARCHES:
            raise InputError(unknown("search", search, SEARCHES))
        if trials is not None and not (type(trials) is int and trials >= 1):
            raise InputError(f"trials must be a whole number from 1, not {trials!r}")
        if not (type(seed) is int and 0 <= seed < 1 << 32):
            raise InputError(f"seed must be a whole number from 0 to 2^32 - 1, not {seed!r}")
        if search == "exhaustive" or (search == "auto" and space <= (trials or LARGEST_EXHAUSTIVE)):
            return cls("exhaustive", space)
        sampling.import_optuna()
        return cls("optuna", min(trials or USUAL_TRIALS, space), seed)


class Search:
    """A sweep's measurements so far. A ranking keeps it, so that a rule can run more. Trials run inside `running`."""

    _runner: Runner

    def __init__(self, plan: Plan, method: Method, how: Running, cases: list[Case]) -> None:
        self.plan, self.method, self.how, self.cases = plan, method, how, cases
        self.found: dict[Case, Found] = {}
        self.files_read: set[str] = set()  # by the trials, perhaps in other processes

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with start(self.plan, self.how) as self._runner:
            self.files_read = self._runner.files_read
            yield

    def resumed(self) -> Search:
        """A copy that can run more. If the caller has shut the executor down since, it runs on local workers."""
        how = self.how
        try:
            if how.executor is not None:
                how.executor.submit(int)
        except Exception:
            how = replace(how, executor=None)
        copy = Search(self.plan, self.method, how, self.cases)
        copy.found = {case: dict(found) for case, found in self.found.items()}
        return copy

    def solve(self, cases: Sequence[Case], *, quick: bool) -> None:
        if self.method.name == "optuna":
            for case in cases:
                self._sample(case)
        else:
            self.measure({case: self.plan.choices(case) for case in cases}, quick=quick)
        self.verify_leaders(cases)

    def measure(self, choices: Mapping[Case, Iterable[Choice]], *, quick: bool) -> None:
        requests = [(case, choice) for case in choices for choice in choices[case]]
        for case in choices:
            self.found.setdefault(case, {})
        for (case, choice), measurement in zip(requests, self._runner.measure(requests, quick=quick), strict=True):
            self.found[case][choice] = measurement

    def verify_leaders(self, cases: Sequence[Case]) -> None:
        """Run the fastest candidate of each strategy in full. If it fails, the next ones are tried."""
        at_once = 1
        while any((leaders := {case: self._unverified_leaders(case, at_once) for case in cases}).values()):
            timed = {(case, choice): self.found[case][choice] for case in cases for choice in leaders[case]}
            self.measure(leaders, quick=False)
            # Where values change the time, as when host code reads a result, times without values mean nothing.
            misled = {case for (case, choice), quick in timed.items() if self._differs(case, choice, quick)}
            unsure = {
                case: [c for c, m in self.found[case].items() if not m.verified] for case in cases if case in misled
            }
            self.measure(unsure, quick=False)
            at_once = min(2 * at_once, _MOST_VERIFIED_AT_ONCE)

    def candidates(self, case: Case) -> list[Candidate]:
        chip, group = self.plan.machine(case).device.chip, []
        for choice, measurement in sorted(self.found[case].items()):
            strategy = self.plan.strategy(case, choice)
            group.append(
                Candidate(
                    name=strategy.name_at(choice.point),
                    params=self.plan.params(case, choice) or {},
                    shape=case.shape,
                    strategy=strategy.name,
                    dtype=case.dtype,
                    chip=case.chip,
                    varied=dict(case.varied),
                    calibrated=chip.calibrated,
                    default=strategy.default,
                    **vars(measurement),
                )
            )
        return ranked(group, chip.resolution)

    def _sample(self, case: Case) -> None:
        strategies = self.plan.machine(case).strategies
        sizes = [0 if strategy.default else strategy.size for strategy in strategies]
        for index, (strategy, trials) in enumerate(
            zip(strategies, sampling.shares(sizes, self.method.trials), strict=True)
        ):
            allowed = functools.partial(self._allows, case, index)
            timed = functools.partial(self._timed, case, index)
            if strategy.default or trials == strategy.size:
                timed(list(filter(allowed, strategy.points())))
            else:
                sampling.sample(strategy.grid, trials, self.method.seed, allowed, timed)

    def _allows(self, case: Case, strategy: int, point: Point) -> bool:
        return self.plan.params(case, Choice(strategy, point)) is not None

    def _timed(self, case: Case, strategy: int, points: Sequence[Point]) -> list[Measurement]:
        choices = [Choice(strategy, point) for point in points]
        self.measure({case: choices}, quick=True)
        return [self.found[case][choice] for choice in choices]

    def _unverified_leaders(self, case: Case, most: int) -> list[Choice]:
        """Of each strategy's fastest candidates, those that are ahead of every verified one."""
        found = self.found[case]
        leaders: dict[str | None, list[Choice]] = {}
        settled = set()
        for choice in sorted((c for c in found if found[c].status == OK), key=lambda c: (time_of(found[c]), c)):
            name = self.plan.strategy(case, choice).name
            if found[choice].verified:
                settled.add(name)
            elif name not in settled:
                leaders.setdefault(name, []).append(choice)
        return [choice for choices in leaders.values() for choice in choices[:most]]

    def _differs(self, case: Case, choice: Choice, quick: Measurement) -> bool:
        full, resolution = self.found[case][choice], self.plan.machine(case).device.chip.resolution
        if full.status != OK:
            return False
        return full.launches != quick.launches or abs(time_of(full) / time_of(quick) - 1) > resolution

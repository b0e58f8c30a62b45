"""From a sweep over many shapes to a rule whose every choice has run in full, judged on shapes that it has not seen."""

from __future__ import annotations

import contextlib
import functools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.tuning import tree
from ascemu.tuning.plan import Choice
from ascemu.tuning.results import OK, Candidate, Case, Results, Shape, shape_text, time_of
from ascemu.tuning.rule import Loss, Rule, Setting
from ascemu.tuning.search import Search

USUAL_MAX_LOSS = 0.03
MOST_SHAPES = 1_000
_MOST_HELD_OUT = 8
_FOLDS = 8
_SHARED_LEADERS = 2  # of each shape of a sampled sweep, which then run on all the others
_ROUNDING = 1e-12

Groups = Mapping[Case, Sequence[Candidate]]


def check_request(cases: Sequence[Case], max_loss: Any) -> None:
    """What can be refused before a sweep has run."""
    if isinstance(max_loss, bool) or not isinstance(max_loss, numbers.Real) or not 0 <= float(max_loss) <= 1:
        raise InputError(f"max_loss must be a fraction from 0 to 1, such as 0.03 for 3%; not {max_loss!r}")
    if len({replace(case, shape=None) for case in cases}) > 1:
        raise InputError(
            "a rule is for one chip and one type, but this sweep has several; sweep one, "
            "or in Python pick it with ranking.select(chip=..., varied=..., dtype=...)"
        )
    if not 2 <= len(cases) <= MOST_SHAPES:
        raise InputError(f"a rule is learned on 2 to {MOST_SHAPES:,} shapes, not {len(cases):,}; about 15 is usual")
    if len({len(case.shape or ()) for case in cases}) > 1:
        raise InputError("a rule needs shapes with the same number of axes; write 4096 as 1,4096 beside 8,2048")


class _Table:
    """Each setting's loss on each shape: infinite where it failed or did not run."""

    def __init__(self, groups: Groups, names: Sequence[str]) -> None:
        self.cases, self.names = list(groups), list(names)
        self.shapes = [case.shape or () for case in groups]
        self.candidates = [{candidate.name: candidate for candidate in group} for group in groups.values()]
        self.losses = np.array([[self.loss(row, name) for name in names] for row in range(len(groups))])

    def loss(self, row: int, name: str) -> float:
        found = self.candidates[row].get(name)
        best = next(iter(self.candidates[row].values()))
        return time_of(found) / time_of(best) - 1 if found and found.status == OK else math.inf

    def out_of_reach(self, max_loss: float) -> np.ndarray:
        """For each shape, whether the default tiling beats every setting by more than the loss."""
        return self.losses.min(axis=1) > max_loss + _ROUNDING

    def grow(self, max_loss: float, rows: Sequence[int]) -> tree.Tree:
        """Where the default tiling is out of reach, the loss is counted from the best setting."""
        best = np.where(self.out_of_reach(max_loss), self.losses.min(axis=1), 0)[:, None]
        losses = ((1 + self.losses) / (1 + best) - 1)[list(rows)]
        return tree.grow([self.shapes[row] for row in rows], losses <= max_loss + _ROUNDING, losses)

    def best_single(self, rows: Sequence[int]) -> int:
        losses = self.losses[list(rows)]
        failures = np.isinf(losses).sum(axis=0)
        return int(np.lexsort((np.where(np.isinf(losses), 0, losses).sum(axis=0), failures))[0])


def learn(results: Results, source: Search | None, max_loss: float, held_out: Sequence[Shape] | None) -> Rule:
    """`source` can run more trials. Without one, as for a ranking from a file, only what is known is used."""
    cases = list(results.by_case)
    check_request(cases, max_loss)
    if source is None and held_out is not None:
        raise InputError(
            "a ranking from a file cannot run further shapes; run its sweep again, which reuses its trials"
        )
    if source is None:
        verified = {case: [each for each in group if each.verified] for case, group in results.by_case.items()}
        return _Learner(results, verified, None, max_loss).rule([])
    search = source.resumed()
    with search.running():
        learner = _Learner(results, results.by_case, search, max_loss)
        shapes = learner.shapes
        for shape in held_out or ():
            if shape in shapes or len(shape) != len(shapes[0]):
                raise InputError(f"{shape_text(shape)} cannot be held out: give new shapes with {len(shapes[0])} axes")
        return learner.rule(in_between(shapes) if held_out is None else held_out)


class _Learner:
    def __init__(self, results: Results, groups: Groups, search: Search | None, max_loss: float) -> None:
        self._results, self._groups, self._search, self._max_loss = results, dict(groups), search, float(max_loss)
        self._cases = list(groups)
        self.shapes = [case.shape or () for case in groups]
        self._choices: dict[str, Choice] = {}
        for case in groups if search else ():
            assert search is not None
            self._choices |= {search.plan.strategy(case, c).name_at(c.point): c for c in search.found[case]}
        # An operator's default tiling has no values to ship, so it is measured against but never chosen.
        examples = {each.name: each for group in groups.values() for each in group if not each.default}
        # In the order that the user gave, so that it decides between settings that do equally well.
        self._names = sorted(examples, key=self._choices.__getitem__) if search else list(examples)
        self._derived = self._derived_from_the_shape(examples)
        several = len({each.strategy for each in examples.values()}) > 1
        self._settings = [self._setting(examples[name], several) for name in self._names]

    def _derived_from_the_shape(self, examples: Mapping[str, Candidate]) -> tuple[str, ...]:
        differing = (
            name
            for group in self._groups.values()
            for candidate in group
            for name, value in candidate.params.items()
            if repr(value) != repr(examples[candidate.name].params[name])
        )
        return tuple(dict.fromkeys(differing))

    def _setting(self, candidate: Candidate, with_strategy: bool) -> Setting:
        params = {name: value for name, value in candidate.params.items() if name not in self._derived}
        strategy = {"strategy": candidate.strategy} if with_strategy and candidate.strategy is not None else {}
        return Setting(candidate.name, strategy | params)

    def rule(self, held_out: Sequence[Shape]) -> Rule:
        if self._results.search == "optuna" and self._search:
            settings = ([each.name for each in group if not each.default] for group in self._groups.values())
            leaders = {name for names in settings for name in names[:_SHARED_LEADERS]}
            self._run([(case, name) for case in self._cases for name in sorted(leaders)], quick=True)
        table, grown = self._verified_tree()
        single = table.best_single(range(len(self.shapes)))
        judged = self._on_new_shapes(grown, single, held_out) or self._cross_validated(table)
        used = sorted({tree.choose(grown, shape) for shape in self.shapes})
        first = self._cases[0]
        return Rule(
            target=self._results.target,
            machine=first.machine,
            dtype=first.dtype,
            max_loss=self._max_loss,
            tree=_renumbered(grown, used),
            settings=[self._settings[index] for index in used],
            shapes=self.shapes,
            learned_loss=_summary(
                {shape: table.losses[row, tree.choose(grown, shape)] for row, shape in enumerate(self.shapes)}
            ),
            held_out=list(judged),
            cross_validated=judged.keys() <= set(self.shapes),
            loss=_summary({shape: losses[0] for shape, losses in judged.items()}),
            single=self._settings[single],
            single_loss=_summary({shape: losses[1] for shape, losses in judged.items()}),
            default_ahead=int(table.out_of_reach(self._max_loss).sum()),
            derived=self._derived,
            derive=self._derive if self._search and self._derived else None,
        )

    def _derive(self, setting: Setting, shape: Shape) -> dict[str, Any]:
        assert self._search is not None
        params = self._search.plan.params(replace(self._cases[0], shape=shape), self._choices[setting.name])
        if params is None:
            raise InputError(f"the rule's choice for {shape_text(shape)}, {setting.name}, breaks a constraint there")
        return {name: params[name] for name in self._derived if name in params}

    def _verified_tree(self) -> tuple[_Table, tree.Tree]:
        """A choice that was only timed may be wrong. Each runs in full, and the tree is grown again until all pass."""
        while True:
            for case, group in self._groups.items():
                if not any(each.status == OK and not each.default for each in group):
                    raise InputError(
                        f"no candidate of the grid ran in full and passed on the shape {shape_text(case.shape)}, "
                        "so no rule covers it"
                    )
            table = _Table(self._groups, self._names)
            grown = table.grow(self._max_loss, range(len(self.shapes)))
            chosen = [(case, self._names[tree.choose(grown, case.shape or ())]) for case in self._cases]
            if not self._run(chosen, quick=False):
                return table, grown

    def _run(self, wanted: Iterable[tuple[Case, str]], *, quick: bool) -> bool:
        """Run what is not known yet, and say whether there was any."""
        if (search := self._search) is None:
            return False
        missing: dict[Case, list[Choice]] = {}
        for case, name in wanted:
            choice = self._choices[name]
            known = search.found[case].get(choice)
            unsure = known is None or (not quick and known.status == OK and not known.verified)
            if unsure and search.plan.params(case, choice) is not None:
                missing.setdefault(case, []).append(choice)
        search.measure(missing, quick=quick)
        search.verify_leaders(list(missing))
        self._groups |= {case: search.candidates(case) for case in missing if case in self._groups}
        return bool(missing)

    def _on_new_shapes(
        self, grown: tree.Tree, single: int, shapes: Sequence[Shape]
    ) -> dict[Shape, tuple[float, float]]:
        """The rule's loss and the single setting's. A shape that no candidate can do is left out."""
        if (search := self._search) is None:
            return {}
        cases = []
        for case in (replace(self._cases[0], shape=shape) for shape in shapes):
            with contextlib.suppress(InputError):
                search.plan.check(case)
                cases.append(case)
        search.solve(cases, quick=True)
        names = {case: (self._names[tree.choose(grown, case.shape or ())], self._names[single]) for case in cases}
        self._run([(case, name) for case in cases for name in dict.fromkeys(names[case])], quick=False)
        groups = {case: group for case in cases if (group := search.candidates(case)) and group[0].status == OK}
        table = _Table(groups, ())
        return {
            case.shape or (): (table.loss(row, names[case][0]), table.loss(row, names[case][1]))
            for row, case in enumerate(groups)
        }

    def _cross_validated(self, table: _Table) -> dict[Shape, tuple[float, float]]:
        judged, count = {}, len(self.shapes)
        folds = count if count <= 2 * _FOLDS else _FOLDS
        for fold in range(folds):
            kept = [row for row in range(count) if row % folds != fold]
            grown, single = table.grow(self._max_loss, kept), table.best_single(kept)
            for row in range(fold, count, folds):
                shape = self.shapes[row]
                judged[shape] = table.losses[row, tree.choose(grown, shape)], table.losses[row, single]
        return judged


def in_between(shapes: Sequence[Shape]) -> list[Shape]:
    """New shapes, halfway between neighbours. An axis keeps its sizes' common factor, which a kernel may need."""
    units = [functools.reduce(math.gcd, sizes) or 1 for sizes in zip(*shapes, strict=True)]
    found = set()
    for shape, distances in zip(shapes, tree.distances(shapes), strict=True):
        for other in np.argsort(distances, kind="stable")[1 : 2 + len(shape)]:
            sides = zip(shape, shapes[other], units, strict=True)
            found.add(tuple(unit * round(math.sqrt(one * two) / unit) for one, two, unit in sides))
    new = sorted(found - set(shapes), key=lambda shape: (math.prod(shape), shape))
    picks = np.linspace(0, len(new) - 1, min(len(new), _MOST_HELD_OUT))
    return [new[round(pick)] for pick in picks]


def _summary(losses: Mapping[Shape, float]) -> Loss:
    valid = [float(loss) for loss in losses.values() if math.isfinite(loss)]
    failed = tuple(shape for shape, loss in losses.items() if not math.isfinite(loss))
    return Loss(sum(valid) / len(valid) if valid else None, max(valid, default=None), failed)


def _renumbered(node: tree.Tree, used: Sequence[int]) -> tree.Tree:
    if isinstance(node, tree.Branch):
        return replace(node, at_most=_renumbered(node.at_most, used), above=_renumbered(node.above, used))
    return used.index(node)

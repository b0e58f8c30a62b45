"""How far predictions are from measurements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from benchmarks.silicon.cases import Case

CLOSE = 0.2
TIE = 0.03  # tilings that differ by less on the chip are not ranked


def errors(cases: Sequence[Case], predicted: Mapping[str, float]) -> dict[str, float]:
    """Signed and relative, for the cases that have a measurement."""
    return {case.id: predicted[case.id] / case.measured_us - 1 for case in cases if case.measured_us}


def ranked_pairs(cases: Sequence[Case]) -> Iterator[tuple[Case, Case]]:
    """Two tilings of one problem that clearly differ on the chip, the faster first."""
    measured = sorted((case for case in cases if case.problem and case.measured_us), key=lambda c: c.measured_us or 0)
    for fast, slow in combinations(measured, 2):
        if fast.problem == slow.problem and (slow.measured_us or 0) > (fast.measured_us or 0) * (1 + TIE):
            yield fast, slow


def summary(cases: Sequence[Case], predicted: Mapping[str, float]) -> list[str]:
    """Lines of text: the error overall and by family, and the ranking of tilings."""
    error = errors(cases, predicted)
    if not error:
        return []
    families = defaultdict(list)
    for case in cases:
        if case.id in error:
            families[case.family].append(case.id)
    lines = [f"{'family':14} {'cases':>5} {'median':>7} {f'≤{CLOSE:.0%}':>5}  worst"]
    for family, ids in [*sorted(families.items()), ("all", list(error))]:
        sizes, worst = np.abs([error[each] for each in ids]), max(ids, key=lambda each: abs(error[each]))
        close = int((sizes <= CLOSE).sum())
        lines.append(f"{family:14} {len(ids):5} {np.median(sizes):7.1%} {close:5}  {worst} {error[worst]:+.1%}")
    pairs = list(ranked_pairs(cases))
    wrong = [(fast, slow) for fast, slow in pairs if predicted[fast.id] >= predicted[slow.id]]
    if pairs:
        right = len(pairs) - len(wrong)
        lines.append(
            f"Of {len(pairs)} pairs of tilings that differ by more than {TIE:.0%}, "
            f"{right} ({right / len(pairs):.1%}) are in the right order."
        )
    return lines + [f"  wrong: {fast.id} is faster than {slow.id}" for fast, slow in wrong]

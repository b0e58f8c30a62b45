"""The smallest decision tree on the shape that keeps every shape within a given loss.

A set of shapes is an integer, with one bit for each shape. The search takes the fewest leaves, and among such trees
the one that does best on and around its shapes, since that carries over to shapes in between.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ascemu.tuning.results import Shape

Axes = tuple[int, ...]  # a branch tests the product of the sizes on these axes

_MOST_SPLITS = 400_000  # that an exact search may look at; past that, each node keeps only its most promising split
_WORST_COUNTED = 1.0  # what an invalid setting costs on a shape nearby


@dataclass(frozen=True)
class Branch:
    """A leaf is the index of a setting."""

    axes: Axes
    limit: int
    at_most: Tree
    above: Tree


Tree = Branch | int


def size_on(shape: Shape, axes: Axes) -> int:
    return math.prod(shape[axis] for axis in axes)


def choose(tree: Tree, shape: Shape) -> int:
    while isinstance(tree, Branch):
        tree = tree.at_most if size_on(shape, tree.axes) <= tree.limit else tree.above
    return tree


def grow(shapes: Sequence[Shape], allowed: np.ndarray, losses: np.ndarray) -> Tree:
    """`allowed` and `losses` have a row for each shape and a column for each setting. Every row allows one at least."""
    search = _Search(shapes, allowed, losses)
    everything = (1 << len(shapes)) - 1
    greedy = search.greedy(everything)
    with contextlib.suppress(_TooLong):
        for leaves in range(1, greedy.leaves + 1):
            if found := search.exact(everything, leaves):
                greedy = found
                break
    return greedy.tree


def distances(shapes: Sequence[Shape]) -> np.ndarray:
    """Between each two shapes, in doublings."""
    places = np.log2(np.maximum(np.array(shapes, float), 1))
    return np.sqrt(sum((column[:, None] - column) ** 2 for column in places.T))


class _TooLong(Exception):
    pass


@dataclass(frozen=True)
class _Subtree:
    leaves: int
    cost: float
    tree: Tree


class _Search:
    def __init__(self, shapes: Sequence[Shape], allowed: np.ndarray, losses: np.ndarray) -> None:
        self._shapes, self._splits_seen = shapes, 0
        self._covers = [sum(1 << int(row) for row in np.flatnonzero(column)) for column in allowed.T]
        self._widest = [cover for cover in set(self._covers) if cover]
        apart = distances(shapes)
        spacing = np.median(np.where(apart > 0, apart, np.inf).min(axis=1))
        nearness = np.exp(-((apart / spacing) ** 2))
        self._costs = nearness / nearness.sum(axis=1, keepdims=True) @ np.minimum(losses, _WORST_COUNTED)
        self._orders = {
            axes: sorted((size_on(shape, axes), row) for row, shape in enumerate(shapes)) for axes in _features(shapes)
        }
        self._leaf = functools.cache(self._best_leaf)
        self._fewest = functools.cache(self._settings_needed)
        self.exact = functools.cache(self._exact)

    def _best_leaf(self, rows: int) -> _Subtree | None:
        fitting = [setting for setting, cover in enumerate(self._covers) if rows & cover == rows]
        if not fitting:
            return None
        members = [row for row in range(len(self._shapes)) if rows >> row & 1]
        costs = self._costs[np.ix_(members, fitting)].sum(axis=0)
        return _Subtree(1, float(costs.min()), fitting[int(costs.argmin())])

    def _splits(self, rows: int) -> dict[int, tuple[Axes, int]]:
        """For each way to part the shapes, those on the lower side, and the test that parts them."""
        found: dict[int, tuple[Axes, int]] = {}
        for axes, order in self._orders.items():
            lower = 0
            for (size, row), (larger, _) in itertools.pairwise([each for each in order if rows >> each[1] & 1]):
                lower |= 1 << row
                if larger > size and rows ^ lower not in found:
                    found.setdefault(lower, (axes, max(size, math.isqrt(size * larger))))
        return found

    def _exact(self, rows: int, most: int) -> _Subtree | None:
        """The best tree, if one has at most `most` leaves."""
        if most == 1 or self._leaf(rows):
            return self._leaf(rows)
        if smaller := self.exact(rows, most - 1):
            return smaller
        best = None
        splits = self._splits(rows)
        self._splits_seen += len(splits)
        if self._splits_seen > _MOST_SPLITS:
            raise _TooLong
        for lower, test in splits.items():
            below = self.exact(lower, most - 1)
            above = below and self.exact(rows ^ lower, most - below.leaves)
            if below and above and (best is None or below.cost + above.cost < best.cost):
                best = _joined(test, below, above)
        return best

    def _settings_needed(self, rows: int) -> int:
        """About how many settings it takes to cover the shapes."""
        count = 0
        while rows:
            rows &= ~max(self._widest, key=lambda cover: (cover & rows).bit_count())
            count += 1
        return count

    def greedy(self, rows: int) -> _Subtree:
        if leaf := self._leaf(rows):
            return leaf

        def promise(lower: int) -> tuple[int, int]:
            sides = (lower, rows ^ lower)
            settled = sum(side.bit_count() for side in sides if self._fewest(side) == 1)
            return sum(map(self._fewest, sides)), -settled

        splits = self._splits(rows)
        lower = min(splits, key=promise)
        return _joined(splits[lower], self.greedy(lower), self.greedy(rows ^ lower))


def _joined(test: tuple[Axes, int], below: _Subtree, above: _Subtree) -> _Subtree:
    return _Subtree(below.leaves + above.leaves, below.cost + above.cost, Branch(*test, below.tree, above.tree))


def _features(shapes: Sequence[Shape]) -> list[Axes]:
    """The number of elements, each axis, and the products of neighbouring axes. Of equal tests the first is taken."""
    rank = len(shapes[0])
    runs = [tuple(range(first, last + 1)) for first in range(rank) for last in range(first, rank)]
    return sorted(runs, key=lambda axes: (len(axes) != rank, len(axes)))

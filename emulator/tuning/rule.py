"""A rule that chooses a tiling from the shape, and how well it does."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from ascemu import files
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report import terminal
from ascemu.report.html.markup import block
from ascemu.report.html.page import fragment
from ascemu.report.view import Block, Cell, Paragraph, Styled, Table
from ascemu.report.words import counted
from ascemu.tuning import rule_code
from ascemu.tuning.results import Shape, for_json, shape_text
from ascemu.tuning.tree import Axes, Branch, Tree, choose

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx")


@dataclass(frozen=True)
class Setting:
    """A candidate that a rule can choose."""

    name: str
    params: dict[str, Any]


@dataclass(frozen=True)
class Loss:
    """Time over the best candidate's, less one. Shapes with no valid result are `failed`, and count in neither."""

    mean: float | None
    worst: float | None
    failed: tuple[Shape, ...] = ()

    def __str__(self) -> str:
        parts = [] if self.mean is None else [f"{self.mean:.1%} on average and {self.worst:.1%} at worst"]
        failures = [f"not valid on {counted(len(self.failed), 'shape')}"] if self.failed else []
        return ", but ".join([*parts, *failures]) or "unknown"


@dataclass(frozen=True, kw_only=True, repr=False)
class Rule:
    """Call it with a shape to get that shape's parameters.

    `loss` is the rule's on the `held_out` shapes, and `single_loss` that of the best `single` setting. If
    `cross_validated`, these are the sweep's own shapes, each judged by a rule that was learned without it.
    """

    target: str
    machine: str
    dtype: str | None
    max_loss: float
    tree: Tree
    settings: list[Setting]
    shapes: list[Shape]
    learned_loss: Loss
    held_out: list[Shape]
    cross_validated: bool
    loss: Loss
    single: Setting
    single_loss: Loss
    default_ahead: int = 0  # shapes on which only the operator's default tiling is within `max_loss`
    derived: tuple[str, ...] = ()  # parameters that are computed from the shape, which printed code leaves out
    derive: Callable[[Setting, Shape], dict[str, Any]] | None = field(default=None, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derive": None}

    def __call__(self, shape: int | Sequence[int]) -> dict[str, Any]:
        sizes = self._sizes(shape)
        setting = self.settings[choose(self.tree, sizes)]
        return setting.params | (self.derive(setting, sizes) if self.derive else {})

    @property
    def mean_loss(self) -> float | None:
        return self.loss.mean

    @property
    def worst_loss(self) -> float | None:
        return self.loss.worst

    @property
    def branches(self) -> int:
        """How many times it forks."""
        return len(list(_leaves(self.tree, {}))) - 1

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """For each axis, the least and the greatest size that it was learned on."""
        return [(min(sizes), max(sizes)) for sizes in zip(*self.shapes, strict=True)]

    def covers(self, shape: int | Sequence[int]) -> bool:
        """Whether the shape lies within `ranges`. Outside them the rule still answers, but nothing was measured."""
        return all(low <= size <= high for size, (low, high) in zip(self._sizes(shape), self.ranges, strict=True))

    def _sizes(self, shape: Any) -> Shape:
        sizes = tuple(shape) if hasattr(shape, "__len__") else (shape,)
        rank = len(self.shapes[0])
        if len(sizes) != rank or not all(isinstance(size, numbers.Integral) and int(size) >= 0 for size in sizes):
            raise InputError(f"this rule takes a shape of {counted(rank, 'whole number')}, not {shape!r}")
        return tuple(map(int, sizes))

    def to_python(self, name: str = "choose") -> str:
        """The source of a function that takes the sizes, one argument for each axis, and returns the parameters."""
        return rule_code.as_python(self._outline(), name)

    def to_cpp(self, name: str = "Choose") -> str:
        """A C++11 header, in which `name(sizes...)` returns a structure of the parameters."""
        return rule_code.as_cpp(self._outline(), name)

    def save(self, path: FilePath, name: str | None = None) -> None:
        """As a header or as Python, by the file's suffix."""
        write = self.to_cpp if is_header(path) else self.to_python
        files.write_text(path, write() if name is None else write(name))

    def _outline(self) -> rule_code.Outline:
        return rule_code.Outline(
            self.tree, [setting.params for setting in self.settings], self.ranges, [self._title(), *self._facts()]
        )

    def to_dict(self) -> dict[str, Any]:
        leaves = [{"when": when, "params": for_json(setting.params)} for when, setting in self._rows()]
        losses = {name: for_json(vars(getattr(self, name))) for name in ("learned_loss", "loss", "single_loss")}
        facts = {name: for_json(getattr(self, name)) for name in ("max_loss", "ranges", "held_out", "cross_validated")}
        return {**facts, "choices": leaves, "single": for_json(self.single.params), **losses}

    def blocks(self) -> list[Block]:
        rows: list[list[Cell]] = [[when, setting.name] for when, setting in self._rows()]
        facts = [[Styled(line, "bad") if "not valid" in line.partition(";")[0] else line] for line in self._facts()]
        return [Table(self._title(), ["when", "tiling"], "ww", rows), Paragraph(facts)]

    def show(self, file: IO[str] | None = None) -> None:
        terminal.show(self.blocks(), file)

    def __str__(self) -> str:
        return terminal.as_text(self.blocks())

    def __repr__(self) -> str:
        return f"<Rule for {self.target} with {counted(self.branches + 1, 'choice')}>"

    def _repr_html_(self) -> str:
        return fragment(*map(block, self.blocks()))

    def _title(self) -> str:
        return f"Tiling rule for {self.target}{f' in {self.dtype}' if self.dtype else ''} on {self.machine}"

    def _facts(self) -> Iterator[str]:
        spans = ", ".join(f"d{axis} from {low} to {high}" for axis, (low, high) in enumerate(self.ranges))
        yield f"Learned on {counted(len(self.shapes), 'shape')}, with {spans}."
        yield f"Loss against the best tiling on those: {self.learned_loss} ({self.max_loss:.1%} allowed)."
        how = "each held out in turn" if self.cross_validated else "that were held out and run"
        yield f"Loss on {counted(len(self.held_out), 'shape')} {how}: {self.loss}."
        if self.loss.failed:
            failed = "; ".join(map(shape_text, self.loss.failed))
            yield f"Its choice is not valid on {failed}. Add such shapes to the sweep."
        yield f"The best single setting, {self.single.name}, loses there: {self.single_loss}."
        if self.default_ahead:
            yield (
                f"On {counted(self.default_ahead, 'shape')} the operator's default tiling beats the whole grid by more "
                "than is allowed, so the rule keeps to the grid's best there. Widen the grid."
            )
        if self.derived:
            yield f"Derived from the shape, and so left out of printed code: {', '.join(self.derived)}."

    def _rows(self) -> Iterator[tuple[str, Setting]]:
        for bounds, setting in _leaves(self.tree, {}):
            conditions = [_condition(rule_code.product(axes), *bound) for axes, bound in bounds.items()]
            yield " and ".join(conditions) or "always", self.settings[setting]


def is_header(path: FilePath) -> bool:
    """Whether a rule is saved there as C++, or else as Python."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (*HEADER_SUFFIXES, ".py"):
        raise InputError(f"cannot tell in which language to save a rule as {path}; end the name in .h or .py")
    return suffix != ".py"


Bounds = dict[Axes, tuple[int | None, int | None]]


def _leaves(tree: Tree, bounds: Bounds) -> Iterator[tuple[Bounds, int]]:
    if not isinstance(tree, Branch):
        yield bounds, tree
        return
    low, high = bounds.get(tree.axes, (None, None))
    yield from _leaves(tree.at_most, bounds | {tree.axes: (low, tree.limit)})
    yield from _leaves(tree.above, bounds | {tree.axes: (tree.limit, high)})


def _condition(size: str, low: int | None, high: int | None) -> str:
    if high is None:
        return f"{size} > {low}"
    return f"{size} <= {high}" if low is None else f"{low} < {size} <= {high}"

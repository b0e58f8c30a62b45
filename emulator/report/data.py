"""A report's data, which every view and writer reads."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

from msgspec import Meta

from ascemu.errors import Diagnostic
from ascemu.paths import RelativePaths
from ascemu.report.context import OperatorCall, Verdict
from ascemu.report.model import Advice, Amount, Bottleneck, Count, Profile
from ascemu.report.outcome import Outcome
from ascemu.report.profiling import make_profile
from ascemu.report.slicing import make_timeline
from ascemu.report.timeline import Timeline


@dataclass(eq=False, repr=False)
class Header:
    """What a report knows at once. `cycles` and `duration_us` are None with timing off."""

    kernel: str
    kernel_type: str
    blocks: Count
    chip: str
    clock_mhz: Annotated[float, Meta(ge=1e-3, le=1e9)]
    calibrated: bool
    resolution: Amount  # the relative difference below which two runs are a tie
    settings: dict[str, Any]
    cycles: Count | None
    duration_us: Amount | None
    diagnostics: list[Diagnostic]
    expected_error: tuple[Amount, Amount] | None = None  # on this chip, for half and for nine in ten of kernels
    tiling: dict[str, str] | None = None  # what an operator project's host code chose
    arguments: dict[str, str] = field(default_factory=dict)  # the kernel's, as text
    call: OperatorCall | None = None
    verdict: Verdict | None = None  # None if nothing that ascemu knows of checked the result


class ReportData(Header):
    """`profile` holds the figures, and `timeline` each instruction's time. They and `advice` are made on first use."""

    _outcome: Outcome | None = None
    _sample: Outcome | None = None  # in its place for a long launch: the start of each core's program

    @cached_property
    def profile(self) -> Profile:
        assert self._outcome is not None
        return make_profile(self._outcome)

    @cached_property
    def timeline(self) -> Timeline | None:
        return make_timeline(self._outcome) if self._outcome else None

    @property
    def bottleneck(self) -> Bottleneck | None:
        return self.profile.bottleneck

    @cached_property
    def advice(self) -> list[Advice]:
        from ascemu.report.advice import advise

        outcome = self._outcome or self._sample
        return advise(outcome, self.profile) if outcome else []

    def __getstate__(self) -> dict[str, Any]:
        made = {"profile": self.profile, "timeline": self.timeline, "advice": self.advice}
        return vars(self) | made | {"_outcome": None, "_sample": None}

    def last_block(self, slices: int) -> Timeline | None:
        """The timeline of the block that ends last, cut after about this many slices."""
        last = self.profile.last_core
        if not self.timeline or not last:
            return self.timeline
        return self.timeline.excerpt([core.name for core in self.profile.cores if core.block == last.block], slices)

    def abridged(self, slices: int) -> Self:
        """A copy whose timeline is only `last_block`."""
        short = copy.copy(self)
        short.timeline = self.last_block(slices)
        return short

    def shareable(self, *, timeline: bool = True, advice: bool = True) -> Self:
        """A copy that holds no absolute path. Whatever is saved is made from one, without the parts it can spare."""
        shared, paths = object.__new__(type(self)), RelativePaths()
        vars(shared).update(vars(self), _outcome=None, _sample=None, timeline=None)
        shared.profile, shared.diagnostics = paths.within(self.profile), paths.within(self.diagnostics)
        shared.advice = paths.within(self.advice) if advice else []
        shared.arguments = {name: paths.in_text(text) for name, text in self.arguments.items()}
        if self.verdict:
            shared.verdict = replace(self.verdict, reason=paths.in_text(self.verdict.reason))
        if timeline and self.timeline:
            shared.timeline = replace(self.timeline, labels=paths.within(self.timeline.labels))
        return shared

"""The report of many launches, such as a model's."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

from ascemu import files, schema
from ascemu.errors import Diagnostic, InputError
from ascemu.files import FilePath
from ascemu.paths import RelativePaths
from ascemu.report import launches
from ascemu.report.context import Verdict, call_of_run, verdict_of_run
from ascemu.report.report import FORMAT, RUN_FORMAT, RUN_VERSION, Report
from ascemu.report.view import Block

if TYPE_CHECKING:
    from ascemu.report.html.page import Frame


class Reports(list[Report]):
    """A list of reports in the order of their launches, which can be shown, saved and loaded as one."""

    errors: Sequence[Diagnostic] = ()  # of the launches of the same run that failed, and so have no report
    run_verdict: Verdict | None = None  # on the run as a whole

    @property
    def cycles(self) -> int | None:
        """The sum. None with timing off, with no launch, or after one that failed."""
        return None if self.errors else launches.total_cycles(self)

    @property
    def duration_us(self) -> float | None:
        return None if self.errors else launches.total_us(self)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.errors, *(diagnostic for report in self for diagnostic in report.diagnostics)]

    @property
    def by_operator(self) -> list[launches.OperatorTotal]:
        """The sums for each operator, the costliest first."""
        return launches.by_operator(self)

    @property
    def verdict(self) -> Verdict | None:
        """The first failure. Otherwise a pass, if the run or every one of its launches was checked."""
        verdicts = [self.run_verdict, *(report.verdict for report in self)]
        if failure := next((each for each in verdicts if each and not each.passed), None):
            return failure
        if self.errors:
            return Verdict(False, f"{self.errors[0].code}: {self.errors[0].message}")
        return self.run_verdict or (verdicts[-1] if all(verdicts[1:]) else None)

    def to_dict(self, *, timeline: bool = True) -> dict[str, Any]:
        """What `to_json` writes."""
        return {
            "format": RUN_FORMAT,
            "version": RUN_VERSION,
            "cycles": self.cycles,
            "duration_us": self.duration_us,
            "verdict": schema.plain(self._shareable_verdict()),
            "diagnostics": schema.plain(RelativePaths().within(self.diagnostics)),
            "operators": schema.plain(self.by_operator),
            "reports": [report.to_dict(timeline=timeline) for report in self],
        }

    def to_json(self, *, timeline: bool = True) -> str:
        return json.dumps(self.to_dict(timeline=timeline), indent=1)

    def save_json(self, path: FilePath) -> None:
        files.write_text(path, self.to_json() + "\n")

    @classmethod
    def from_dict(cls, data: Any, source: str = "the run") -> Reports:
        """From the JSON of many launches, or of one."""
        if not isinstance(data, dict) or RUN_FORMAT not in data.values():
            return cls([Report.from_dict(data, source)])
        body = schema.unwrap(data, RUN_FORMAT, RUN_VERSION, source)
        if not isinstance(body.get("reports"), list):
            raise InputError(f'{source}: "reports" must be a list, each an {FORMAT}')
        loaded = cls(Report.from_dict(each, source) for each in body["reports"])
        found = schema.decode(list[Diagnostic], body.get("diagnostics", []), f"{source}, diagnostics")
        loaded.errors = found[: max(0, len(found) - len(loaded.diagnostics))]
        stated = schema.decode(Verdict, body["verdict"], f"{source}, verdict") if body.get("verdict") else None
        loaded.run_verdict = verdict_of_run(body.get("run")) or stated
        if call := call_of_run(body.get("run")):
            for number, report in enumerate(loaded):
                report.call = report.call or replace(call, launch=number)
        return loaded

    @classmethod
    def load(cls, path: FilePath) -> Reports:
        return cls.from_dict(files.read_json(path), str(path))

    def _shareable_verdict(self) -> Verdict | None:
        verdict = self.verdict
        return verdict and replace(verdict, reason=RelativePaths().in_text(verdict.reason))

    def _summary(self) -> list[Block]:
        return [launches.headline(self), *([launches.operators(self)] if self else [])]

    # The views are imported on use, so that a launch pays for none of them.

    def __str__(self) -> str:
        from ascemu.report import terminal

        return terminal.as_text(self._summary())

    def show(self, file: IO[str] | None = None) -> None:
        """Print the totals and the table by operator."""
        from ascemu.report import terminal

        terminal.show(self._summary(), file)

    def to_html(self) -> str:
        """One page that needs no network, with the table by operator, a joint timeline and each kind of launch."""
        from ascemu.report.html.launch import launch_page
        from ascemu.report.html.run import run_page

        if len(self) == 1 and not self.errors:
            shared = self[0].shareable()
            shared.verdict = self._shareable_verdict()
            return launch_page(shared)
        return run_page(self, self._shareable_verdict(), RelativePaths().within(list(self.errors)))

    def save_html(self, path: FilePath) -> None:
        files.write_text(path, self.to_html())

    def _repr_html_(self) -> str:
        from ascemu.report.html.markup import block
        from ascemu.report.html.page import fragment

        return fragment(*map(block, self._summary()))

    def interactive(self) -> Frame:
        """The whole page, with its charts, for a notebook cell."""
        from ascemu.report.html.page import Frame

        return Frame(self.to_html())

    def save_trace(self, path: FilePath) -> None:
        """All the timelines, one after another, as trace events for Perfetto."""
        from ascemu.report.trace_events import save_trace

        save_trace([report.shareable(advice=False) for report in self], path)

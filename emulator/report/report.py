"""The report of one launch."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import IO, TYPE_CHECKING, Any

from ascemu import files, schema
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report.context import call_of_run, verdict_of_run
from ascemu.report.data import Header, ReportData
from ascemu.report.model import Advice, Profile
from ascemu.report.outcome import Outcome
from ascemu.report.profiling import make_profile
from ascemu.report.timeline import PackedTimeline, Timeline

if TYPE_CHECKING:
    from ascemu.report.html.page import Frame

FORMAT, VERSION = "ascemu-report", 1
RUN_FORMAT, RUN_VERSION = "ascemu-run", 1  # of `Reports`, which `ascemu run` saves of any number of launches but one
# A short trace is kept until someone asks for the profile. A long one is counted at once, and only its start is kept.
_LONGEST_KEPT_TRACE = 100_000


class Report(ReportData):
    """How long a launch took, and why, with the ways to show, save and load it."""

    def __repr__(self) -> str:
        time = "timing off" if self.cycles is None else f"{self.cycles} cycles, {self.duration_us:.2f} µs"
        return f"<Report of {self.kernel} on {self.chip}: {time}>"

    def to_dict(self, *, timeline: bool = True) -> dict[str, Any]:
        """What `to_json` writes."""
        shared = self.shareable(timeline=timeline)
        header = {field.name: getattr(shared, field.name) for field in fields(Header)}
        packed = shared.timeline.pack() if shared.timeline else None
        body = {**header, "advice": shared.advice, **vars(shared.profile), "timeline": packed}
        return schema.plain({"format": FORMAT, "version": VERSION, **body})

    def to_json(self, *, timeline: bool = True) -> str:
        return json.dumps(self.to_dict(timeline=timeline), indent=1)

    @classmethod
    def from_dict(cls, data: Any, source: str = "the report") -> Report:
        if isinstance(data, dict) and data.get("format") == RUN_FORMAT and isinstance(data.get("reports"), list):
            raise InputError(
                f"{source} is the record of a run that failed or had {len(data['reports'])} launches, not one report; "
                "open it with ascemu.Reports.load"
            )
        body = schema.unwrap(data, FORMAT, VERSION, source)
        run = body.pop("run", None)  # what `ascemu run` adds about the operator's inputs and checks
        header_keys, profile_keys = ([field.name for field in fields(part)] for part in (Header, Profile))
        body = files.known_keys(body, (*header_keys, *profile_keys, "advice", "timeline"), source)
        header, profile = ({key: body[key] for key in keys if key in body} for keys in (header_keys, profile_keys))
        report = cls(**vars(schema.decode(Header, header, source)))
        if (report.cycles is None) != (report.duration_us is None):
            raise InputError(f"{source}: cycles and duration_us must be given together")
        report.call, report.verdict = report.call or call_of_run(run), verdict_of_run(run) or report.verdict
        report.profile = schema.decode(Profile, profile, source)
        report.advice = schema.decode(list[Advice], body.get("advice", []), f"{source}, advice")
        if body.get("timeline") is not None:
            packed = schema.decode(PackedTimeline, body["timeline"], f"{source}, timeline")
            report.timeline = Timeline.unpack(packed, source)
        return report

    @classmethod
    def from_json(cls, text: str) -> Report:
        return cls.from_dict(files.parse_json(text, "the report"))

    @classmethod
    def load(cls, path: FilePath) -> Report:
        return cls.from_dict(files.read_json(path), str(path))

    def save_json(self, path: FilePath) -> None:
        files.write_text(path, self.to_json() + "\n")

    # The views are imported on use, so that a launch pays for none of them.

    def __str__(self) -> str:
        from ascemu.report import summary, terminal

        return terminal.as_text(summary.summarise(self))

    def show(self, file: IO[str] | None = None) -> None:
        """Print the report, in colour where the terminal has it."""
        from ascemu.report import summary, terminal

        terminal.show(summary.summarise(self), file)

    def to_html(self) -> str:
        """One page that needs no network."""
        from ascemu.report.html.launch import launch_page

        return launch_page(self.shareable())

    def save_html(self, path: FilePath) -> None:
        files.write_text(path, self.to_html())

    def _repr_html_(self) -> str:
        from ascemu.report.html.launch import launch_fragment

        return launch_fragment(self.shareable(timeline=False))

    def interactive(self) -> Frame:
        """The whole page, with its charts, for a notebook cell. It adds about 5 MB to the notebook."""
        from ascemu.report.html.page import Frame

        return Frame(self.to_html())

    def save_trace(self, path: FilePath) -> None:
        """The timeline as trace events, for Perfetto, chrome://tracing or MindStudio Insight."""
        from ascemu.report.trace_events import save_trace

        save_trace([self.shareable(advice=False)], path)

    def disassemble(self, core: int | str = 0) -> str:
        """What a core executed, as assembly text. `core` is its place among the launch's, or a name such as "AIV3"."""
        return "".join(f"{line}\n" for line in self.disassembly(core))

    def disassembly(self, core: int | str = 0) -> Iterator[str]:
        """The lines of `disassemble`, made one at a time."""
        from ascemu.report.disassembly import listing

        if self._outcome is None:
            raise InputError(
                "this report has no instructions to list: a saved report keeps none, and a long launch keeps them only "
                "with its timeline; launch again with timing on, and with Limits(timeline=...) above its length"
            )
        return listing(self._outcome, core)

    def save_msprof(self, folder: FilePath) -> None:
        """The eight CSV files of `msprof op`."""
        from ascemu.report.msprof.writing import save_msprof

        save_msprof(self, folder)


def build_report(outcome: Outcome) -> Report:
    chip, cycles = outcome.chip, None if outcome.timing is None else int(outcome.timing.cycles)
    report = Report(
        kernel=outcome.kernel,
        kernel_type=outcome.kernel_type,
        blocks=int(outcome.blocks),
        chip=chip.name,
        clock_mhz=chip.clock_mhz,
        calibrated=chip.calibrated,
        resolution=chip.resolution,
        expected_error=chip.expected_error,
        settings=dict(outcome.settings),
        cycles=cycles,
        duration_us=None if cycles is None else cycles / chip.clock_mhz,
        diagnostics=list(outcome.diagnostics),
        arguments=dict(outcome.arguments),
    )
    steps = sum(len(each.steps) for each in outcome.trace.programs)
    if outcome.has_timeline or steps <= _LONGEST_KEPT_TRACE:
        report._outcome = outcome
    else:
        report.profile = make_profile(outcome)
        starts = [
            replace(each, steps=each.steps[: -(-len(each.steps) * _LONGEST_KEPT_TRACE // steps)].copy())
            for each in outcome.trace.programs
        ]
        report._sample = replace(outcome, trace=replace(outcome.trace, programs=starts))
    return report


def outcome_of(report: ReportData) -> Outcome | None:
    """For the project's own tools. None once the report has let its trace go, or has been stored."""
    return report._outcome

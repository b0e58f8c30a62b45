"""What `ascemu run` has seen, and the files that it saves of it."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass, field
from typing import Any

from ascemu.cli.destinations import STANDARD_OUTPUT, Destination, Folder, numbered
from ascemu.cli.failure import Failure
from ascemu.cli.output import write_json
from ascemu.errors import KernelError
from ascemu.report import Report, Reports
from ascemu.report.context import verdict_of_run


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports", "A second launch's --trace is t-2.json beside t.json; --msprof too.")
    file: dict[str, Any] = {"type": Destination, "metavar": "FILE"}
    group.add_argument("--json", **file, help="every figure, for all launches; - for standard output")
    group.add_argument("--html", **file, help="one page that works offline, for all launches")
    group.add_argument("--trace", **file, help="the timeline, for Perfetto or chrome://tracing")
    group.add_argument("--joint-trace", **file, help="the same, with all launches in one file")
    group.add_argument("--msprof", type=Folder, metavar="FOLDER", help="the CSV files of `msprof op`")
    group.add_argument("--disassemble", action="store_true", help="list the instructions that a core executed")
    group.add_argument(
        "--disassemble-core", metavar="CORE", help="which: a number, or a name such as AIV3 (default: 0)"
    )


@dataclass
class RunRecord:
    reports: list[Report] = field(default_factory=list)
    errors: list[KernelError] = field(default_factory=list)  # of the launches that failed, whoever caught them
    details: dict[str, Any] = field(default_factory=dict)
    checked: bool = False  # whether a wrong result would have been noticed
    failure: Failure | None = None
    status: int = 0
    quiet: bool = False
    listed_core: str | None = None  # the core whose instructions are printed after each launch

    def add(self, launch: Report | KernelError) -> None:
        if isinstance(launch, KernelError):
            self.errors.append(launch)
            return
        self.reports.append(launch)
        if self.listed_core is not None:
            core = int(self.listed_core) if self.listed_core.isdecimal() else self.listed_core
            sys.stdout.writelines(f"{line}\n" for line in launch.disassembly(core))
        if not self.quiet:
            launch.show()

    def fail(self, failure: Failure, status: int | None = None) -> None:
        """The first failure is the run's."""
        if self.failure is None:
            self.failure, self.status = failure, status or failure.status

    def _run(self) -> dict[str, Any]:
        cause = self.failure or (Failure.of(self.errors[0]) if self.errors else None)
        passed = False if cause else (self.checked or None)
        return {"passed": passed, "error": cause and cause.to_dict(), **self.details}

    def to_dict(self, timeline: bool) -> dict[str, Any]:
        """One launch gives its report. Any other number give a list, under the totals."""
        if len(self.reports) == 1 and not self.errors:
            return self.reports[0].to_dict(timeline=timeline) | {"run": self._run()}
        return self._as_one().to_dict(timeline=timeline) | {"run": self._run()}

    def _as_one(self) -> Reports:
        together = Reports(self.reports)
        together.errors = [diagnostic for error in self.errors for diagnostic in error.diagnostics]
        together.run_verdict = verdict_of_run(self._run())
        return together

    def save(self, args: argparse.Namespace) -> None:
        if self.errors and not self.failure:
            print(
                f"ascemu: the program went on after a launch failed: {self.errors[0].diagnostics[0]}", file=sys.stderr
            )
        together = self._as_one()
        if len(together) > 1 and not self.quiet:
            together.show()
        if len(together) == 1:
            together[0].verdict = together.verdict
        for destination in filter(None, (args.html, args.trace, args.joint_trace, args.msprof)):
            if not together:
                print(f"ascemu: no launch finished, so {destination} was not written", file=sys.stderr)
        if args.html and together:
            together.save_html(args.html)
        if args.joint_trace and together:
            together.save_trace(args.joint_trace)
        for number, report in enumerate(together, 1):
            if args.trace:
                report.save_trace(numbered(args.trace, number))
            if args.msprof:
                report.save_msprof(numbered(args.msprof, number))
        if args.json is not None:  # last, so that a failure to save the others is what it says
            write_json(args.json, self.to_dict(timeline=args.json != STANDARD_OUTPUT))

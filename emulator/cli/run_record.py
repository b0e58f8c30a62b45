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
from ascemu.paths import RelativePaths
from ascemu.report.report import RUN_FORMAT, RUN_VERSION, Report

_EXPORTS = ("html", "trace", "msprof")


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports", "A second launch is saved as r-2.html beside r.html, and so on.")
    file: dict[str, Any] = {"type": Destination, "metavar": "FILE"}
    group.add_argument("--json", **file, help="every figure, for all launches; - for standard output")
    group.add_argument("--html", **file, help="one page that works offline")
    group.add_argument("--trace", **file, help="the timeline, for Perfetto or chrome://tracing")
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

    def to_dict(self, timeline: bool) -> dict[str, Any]:
        """One launch gives its report. Any other number give a list, under the totals."""
        cause = self.failure or (Failure.of(self.errors[0]) if self.errors else None)
        passed = False if cause else (self.checked or None)
        run = {"passed": passed, "error": cause and cause.to_dict(), **self.details}
        launches = [report.to_dict(timeline=timeline) for report in self.reports]
        if len(launches) == 1 and not self.errors:
            return launches[0] | {"run": run}
        timed = launches and not self.errors and all(launch["cycles"] is not None for launch in launches)
        totals = {key: sum(launch[key] for launch in launches) if timed else None for key in ("cycles", "duration_us")}
        ended: list[Report | KernelError] = [*self.errors, *self.reports]
        diagnostics = [diagnostic for launch in ended for diagnostic in launch.diagnostics]
        return {
            "format": RUN_FORMAT,
            "version": RUN_VERSION,
            **totals,
            "diagnostics": [diagnostic.to_dict() for diagnostic in RelativePaths().within(diagnostics)],
            "reports": launches,
            "run": run,
        }

    def save(self, args: argparse.Namespace) -> None:
        if self.errors and not self.failure:
            print(
                f"ascemu: the program went on after a launch failed: {self.errors[0].diagnostics[0]}", file=sys.stderr
            )
        for export in _EXPORTS:
            if (destination := getattr(args, export)) is None:
                continue
            if not self.reports:
                print(f"ascemu: no launch finished, so {destination} was not written", file=sys.stderr)
            for number, report in enumerate(self.reports, 1):
                getattr(report, f"save_{export}")(numbered(destination, number))
        if args.json is not None:  # last, so that a failure to save the others is what it says
            write_json(args.json, self.to_dict(timeline=args.json != STANDARD_OUTPUT))

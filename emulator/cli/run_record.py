"""What `ascemu run` has seen, and the files that it saves of it."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ascemu.cli.output import STANDARD_OUTPUT, check_writable, write_json
from ascemu.errors import Diagnostic
from ascemu.ops.datafiles import Source, split_assignment
from ascemu.report.report import RUN_FORMAT, RUN_VERSION, Report

_EXPORTS = ("html", "trace", "msprof")


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports", "A second launch is saved as r-2.html beside r.html, and so on.")
    group.add_argument("--json", metavar="FILE", help="every figure, for all launches; - for standard output")
    group.add_argument("--html", metavar="FILE", help="one page that works offline")
    group.add_argument("--trace", metavar="FILE", help="the timeline, for Perfetto or chrome://tracing")
    group.add_argument("--msprof", metavar="FOLDER", help="the CSV files of `msprof op`")


def check_destinations(args: argparse.Namespace) -> None:
    sources = [Source.parse(split_assignment(text)[1]).path for text in args.input]
    goldens = [Source.parse(split_assignment(text)[1]).path for text in args.golden]
    program = [args.target.partition(".py:")[0] + ".py" if ".py:" in args.target else args.target, args.chip or ""]
    destinations = [(f"--{name}", getattr(args, name)) for name in ("json", *_EXPORTS)]
    destinations += [("--output", split_assignment(text)[1]) for text in args.output]
    check_writable(destinations, [*program, *sources, *goldens])


@dataclass
class RunRecord:
    reports: list[Report] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)  # those of the launch that failed
    details: dict[str, Any] = field(default_factory=dict)
    quiet: bool = False

    def add(self, report: Report) -> None:
        self.reports.append(report)
        if not self.quiet:
            report.show()

    def to_dict(self, timeline: bool) -> dict[str, Any]:
        """One launch gives its report. Any other number give a list, under the totals."""
        launches = [report.to_dict(timeline=timeline) for report in self.reports]
        if len(launches) == 1 and not self.errors:
            return launches[0] | {"run": self.details}
        timed = launches and not self.errors and all(launch["cycles"] is not None for launch in launches)
        totals = {key: sum(launch[key] for launch in launches) if timed else None for key in ("cycles", "duration_us")}
        diagnostics = [*self.errors, *(each for report in self.reports for each in report.diagnostics)]
        return {
            "format": RUN_FORMAT,
            "version": RUN_VERSION,
            **totals,
            "diagnostics": [diagnostic.to_dict() for diagnostic in diagnostics],
            "reports": launches,
            "run": self.details,
        }

    def save(self, args: argparse.Namespace) -> None:
        if args.json is not None:
            write_json(args.json, self.to_dict(timeline=args.json != STANDARD_OUTPUT))
        for export in _EXPORTS:
            if (destination := getattr(args, export)) is None:
                continue
            if not self.reports:
                print(f"ascemu: no launch finished, so {destination} was not written", file=sys.stderr)
            for number, report in enumerate(self.reports, 1):
                path = Path(destination)
                if number > 1:
                    path = path.resolve().with_stem(f"{path.resolve().stem}-{number}")
                getattr(report, f"save_{export}")(path)

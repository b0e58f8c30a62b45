"""`ascemu diff`: two saved reports side by side, or one against msprof's files."""

from __future__ import annotations

import argparse

from ascemu.cli.destinations import STANDARD_OUTPUT, Destination
from ascemu.cli.failure import FAILED
from ascemu.cli.output import write_json
from ascemu.report import terminal
from ascemu.report.diff import diff
from ascemu.report.gate import parse_percent


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a report saved with --json, or a folder or CSV file from msprof")
    parser.add_argument("b", metavar="B", help="another of either")
    parser.add_argument(
        "--op", metavar="NAME", help="the kernel or operator to take from an msprof folder or a run that holds several"
    )
    parser.add_argument("--fail-above", metavar="PERCENT", help="exit with 1 if B is slower than A by more than this")
    parser.add_argument(
        "--json", type=Destination, metavar="FILE", help="write every figure as JSON; - for standard output"
    )


def execute(args: argparse.Namespace) -> int:
    found = diff(args.a, args.b, args.op, None if args.fail_above is None else parse_percent(args.fail_above))
    status = FAILED if found.passed is False else 0
    if args.json:
        write_json(args.json, found.to_dict())
    if args.json != STANDARD_OUTPUT:
        terminal.show(found.blocks())
    return status

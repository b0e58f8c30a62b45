"""`ascemu diff`: two saved reports side by side, or one against msprof's files."""

from __future__ import annotations

import argparse
import json

from ascemu import files
from ascemu.report import terminal
from ascemu.report.diff import diff


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a report saved with --json, or a folder or CSV file from msprof")
    parser.add_argument("b", metavar="B", help="another of either")
    parser.add_argument("--op", metavar="NAME", help="the operator to take from an msprof folder that holds several")
    parser.add_argument("--json", metavar="FILE", help="write every figure as JSON; - for standard output")


def execute(args: argparse.Namespace) -> int:
    found = diff(args.a, args.b, args.op)
    text = json.dumps(found.to_dict(), indent=1)
    if args.json == "-":
        print(text)
        return 0
    terminal.show(found.blocks())
    if args.json:
        files.write_text(args.json, text + "\n")
    return 0

"""What the two commands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ascemu.chips import load_chip
from ascemu.cli.destinations import Destinations
from ascemu.errors import InputError
from benchmarks.silicon.cases import PUBLISHED, Case, read_cases


def parser_for(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--cases", type=Path, default=PUBLISHED, metavar="FILE", help="default: the published ones")
    parser.add_argument("--only", metavar="TEXT", help="only the cases whose id or family holds this")
    parser.add_argument("--chip", help="the chip that all the cases ran on; default: the one that each names")
    return parser


def chosen_cases(args: argparse.Namespace) -> list[Case]:
    cases = [case for case in read_cases(args.cases) if (args.only or "") in f"{case.id}\n{case.family}"]
    if not cases:
        raise InputError(f"no case in {args.cases} has {args.only!r} in its id or family")
    if args.chip:
        chip = load_chip(args.chip)
        return [replace(case, chip=chip) for case in cases]
    return cases


def run_command(
    parser: argparse.ArgumentParser, execute: Callable[[argparse.Namespace], int], argv: Sequence[str] | None
) -> int:
    try:
        args = parser.parse_args(argv)
        with Destinations(args) as destinations:
            destinations.check()
            return execute(args)
    except InputError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 130

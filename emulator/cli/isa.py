"""`ascemu isa`: look up instructions, or run assembly text or conformance vectors."""

from __future__ import annotations

import argparse
import dataclasses
import shutil
import sys
import textwrap

from ascemu.cli import isa_run
from ascemu.cli.destinations import Destination
from ascemu.cli.failure import BAD_INPUT, FAILED
from ascemu.cli.output import print_columns, text_aside, write_json
from ascemu.errors import InputError
from ascemu.files import write_text

_JSON_VERSION = 1
_NARROWEST = 60
_SHOW_EXAMPLE = "example: ascemu isa show vadd.f32 mask=20 repeat=2 src1_rep_stride=0"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    check = actions.add_parser("check", help="run a file of conformance vectors")
    check.add_argument("file", metavar="FILE.jsonl", help="one case a line")
    check.add_argument("--chip", help="a chip's name or TOML file (default: 910B1)")
    check.add_argument(
        "--json", type=Destination, metavar="PATH", help="also write each verdict as JSON; - for standard output"
    )
    check.add_argument("-v", "--verbose", action="store_true", help="also list the cases that pass")
    check.set_defaults(run=_check)
    run = actions.add_parser("run", help="run a file of assembly text on one core")
    isa_run.configure(run)
    show = actions.add_parser("show", help="describe an instruction, with an example", epilog=_SHOW_EXAMPLE)
    show.add_argument("name", metavar="NAME", help="a mnemonic such as vadd or vadd.f32, or an API's name")
    show.add_argument("fields", metavar="FIELD=VALUE", nargs="*", help="draw the lanes and blocks that these select")
    show.add_argument("--chip", help="a chip's name or TOML file (default: 910B1, or one that has the instruction)")
    show.set_defaults(run=_show)
    actions.add_parser("list", help="list every instruction").set_defaults(run=_list)
    page = actions.add_parser("page", help="write the reference page of every instruction, in Markdown")
    page.add_argument("path", type=Destination, metavar="PATH", nargs="?", help="default: standard output")
    page.set_defaults(run=_page)


def execute(args: argparse.Namespace) -> int:
    return args.run(args) or 0


def _check(args: argparse.Namespace) -> int:
    from ascemu.runtime.device import Device, current_device
    from ascemu.testing import check_vectors

    verdicts = []
    with text_aside(args.json), current_device() if args.chip is None else Device(args.chip):
        for verdict in check_vectors(args.file):
            verdicts.append(verdict)
            if args.verbose or not verdict.passed:
                print(f"{'ok    ' if verdict.passed else 'FAILED'} {verdict}", flush=True)
        failed = sum(not verdict.passed for verdict in verdicts)
        malformed = [f"line {verdict.line}" for verdict in verdicts if verdict.malformed]
        if malformed:
            print(f"ascemu: error: {args.file} is malformed at {', '.join(malformed[:10])}", file=sys.stderr)
        print(f"{len(verdicts) - failed} passed, {failed} failed")
    if args.json is not None:
        cases = [{"line": v.line, "id": v.name, "passed": v.passed, "problem": v.problem} for v in verdicts]
        summary = {"passed": len(verdicts) - failed, "failed": failed, "cases": cases}
        write_json(args.json, {"format_version": _JSON_VERSION, **summary})
    return BAD_INPUT if malformed else FAILED if failed else 0


def _show(args: argparse.Namespace) -> None:
    from ascemu.assembly.syntax import Statement, parse
    from ascemu.chips import load_chip
    from ascemu.testing.reference import facts, rows_named
    from ascemu.workbench import calls, drawing, examples

    name, dot, types = args.name.partition(".")
    asked = parse(" ".join([f"line{dot}{types}", *args.fields])) or Statement(name)
    if asked.words or asked.operands:
        raise InputError(f"give fields as FIELD=VALUE. The {_SHOW_EXAMPLE}")
    rows = rows_named(name)
    for number, row in enumerate(rows[:1] if asked.keywords else rows):
        chip = examples.chip_for(row) if args.chip is None else load_chip(args.chip)
        program = examples.program_of(row, asked.types)
        print(f"{chr(10) if number else ''}{row.mnemonic}: {row.summary}")
        if asked.keywords:
            usual = {key: value for key, value in program[0].keywords.items() if key not in ("mask", "repeat")}
            line = dataclasses.replace(program[0], keywords=usual | calls.respelled(row.mnemonic, asked.keywords))
            print(f"  {line}", "", *drawing.drawing(drawing.plan_of(line, chip)), sep="\n")
            continue
        _print_facts([(label, text) for label, text in facts(row) if label != "Assembly"])
        print(f"\n  Example on the {chip.name}:", *(f"    {line}" for line in program), sep="\n", flush=True)
        if row.mnemonic in examples.NEED_TWO_CORES:
            print("      It writes to another core, so it runs only in a mixed kernel.")
        else:
            print_columns(examples.worked(row, program, chip).items(), "      ")


def _print_facts(facts: list[tuple[str, str]]) -> None:
    width = max(_NARROWEST, shutil.get_terminal_size().columns - 4 - max(len(label) for label, _ in facts))
    wrapped = ((label, textwrap.wrap(text, width, break_on_hyphens=False)) for label, text in facts)
    print_columns((("" if n else label, line) for label, lines in wrapped for n, line in enumerate(lines)), "  ")


def _list(args: argparse.Namespace) -> None:
    from ascemu.isa.table import instructions

    print_columns((name, ", ".join(row.apis[:2]), row.summary) for name, row in sorted(instructions().items()))


def _page(args: argparse.Namespace) -> None:
    from ascemu.testing.reference import page

    if args.path is None:
        print(page(), end="")
    else:
        write_text(args.path, page())

"""`ascemu isa run`: a file of assembly text on one core, with arrays put in memory before and shown after."""

from __future__ import annotations

import argparse
import re
import sys
from typing import TYPE_CHECKING, Any

from ascemu.cli.destinations import Destination
from ascemu.cli.output import text_aside, write_json
from ascemu.errors import InputError
from ascemu.files import read_text

if TYPE_CHECKING:
    from ascemu.assembly.syntax import Address
    from ascemu.workbench.machine import Machine

_PLACE = re.compile(r"(?P<address>\w+\[[^]]*])(?::(?P<dtype>\w+))?(?:[:=](?P<rest>.+))?")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: ascemu isa run add.s --write 'gm[0]=x.npy' --read 'ub[0x400]:f16:128'"
    parser.add_argument("file", metavar="FILE", help="one instruction a line")
    parser.add_argument("--chip", help="a chip's name or TOML file (default: 910B1)")
    parser.add_argument("--core", type=str.upper, choices=("AIV", "AIC"), help="default: the one that the text needs")
    place: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--write", **place, metavar="ub[0]=FILE.npy", help="first put an array at this address")
    parser.add_argument("--read", **place, metavar="ub[0]:TYPE:COUNT", help="afterwards print these elements")
    parser.add_argument("--no-auto-sync", dest="auto_sync", action="store_false", help="order only by flags, barriers")
    parser.add_argument("--trap-nonfinite", action="store_true", help="stop where a NaN or an infinity is first made")
    parser.add_argument("--json", type=Destination, metavar="PATH", help="the report; - for standard output")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from ascemu.workbench.machine import Machine
    from ascemu.workbench.program import assemble, kind_of_core

    text = read_text(args.file)
    core = args.core or kind_of_core(at for line in assemble(text, args.file) for at, _ in line.operands).name
    machine = Machine(args.chip, core=core, auto_sync=args.auto_sync, trap_nonfinite=args.trap_nonfinite)
    machine.load(text, args.file)
    for each in args.write:
        _write(machine, each)
    for each in args.read:
        _read(machine, each)  # so that a misspelt one is refused before the run
    report = machine.run()
    read = {each: _read(machine, each) for each in args.read}
    with text_aside(args.json):
        sys.stdout.writelines(f"{line}\n" for line in report.disassembly())
        print(*report.diagnostics, f"{report.cycles:,} cycles, the launch included", sep="\n")
        for place, values in read.items():
            print(f"{place} = {' '.join(values)}")
    if args.json is not None:
        write_json(args.json, report.to_dict(timeline=False) | {"read": read})


def _place(text: str, option: str, form: str) -> tuple[Address, str | None, str]:
    from ascemu.assembly.syntax import parse

    found = _PLACE.fullmatch(text)
    statement = found and found["rest"] and parse(f"at {found['address']}")
    if not found or not statement:
        raise InputError(f"{option} takes {form}, not {text!r}")
    return statement.operands[0], found["dtype"], found["rest"]


def _write(machine: Machine, text: str) -> None:
    from ascemu.ops.datafiles import Source, read_array

    address, _, path = _place(text, "--write", "an address and a file, as in gm[0]=x.npy")
    machine.write(address.space.name, address.byte, read_array(Source.parse(path), "values"))


def _read(machine: Machine, text: str) -> list[str]:
    from ascemu.assembly.syntax import type_named

    address, dtype, count = _place(text, "--read", "an address, a type and a count, as in ub[0x400]:f16:128")
    if dtype is None or not count.isdecimal():
        raise InputError(f"--read takes an address, a type and a count, as in ub[0x400]:f16:128, not {text!r}")
    return [str(value) for value in machine.read(address.space.name, address.byte, type_named(dtype), int(count))]

"""`ascemu run FOLDER`: an operator project, with the options of a library operator."""

from __future__ import annotations

import argparse

from ascemu.cli import run_cpp, run_operator
from ascemu.cli.run_record import RunRecord
from ascemu.errors import InputError, KernelError
from ascemu.ops.registry import project_named


def accepts(args: argparse.Namespace) -> bool:
    return project_named(args.target) is not None


def run(args: argparse.Namespace, record: RunRecord) -> None:
    from ascemu import cpp

    if flags := run_operator.options_in_use(args, ("operator", "entry", "zeros")):
        raise InputError(f"{flags[0]} is for C++ files, but {args.target} is a folder")
    folder, name = project_named(args.target) or (args.target, None)
    operator = cpp.load_operator(
        folder, run_cpp.defines_of(args), args.include_dir, name=name, padded=bool(args.padded)
    )
    # The command takes these two flags for a bare kernel, and here they are the operator's.
    taken = {"blocks": args.blocks, "tiling_key": args.tiling_key}
    args.set = [*args.set, *(f"{option}={value}" for option, value in taken.items() if value is not None)]
    try:
        run_operator.run_and_check(operator, args, record)
    except KernelError as error:
        if not args.padded and any(each.code == "out-of-bounds" for each in error.diagnostics):
            print("If the kernel rounds up a tensor's tail on purpose, --padded gives it room.")
        raise

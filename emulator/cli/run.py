"""`ascemu run`: an operator on generated or given inputs, a script or C++, with a report of each launch."""

from __future__ import annotations

import argparse
import functools
import gc
import importlib
from typing import Any

from ascemu.cli import run_cpp, run_operator, run_project, run_script
from ascemu.cli.destinations import STANDARD_OUTPUT
from ascemu.cli.failure import Failure, show
from ascemu.cli.options import add_device_options, make_device
from ascemu.cli.output import text_aside
from ascemu.cli.run_record import RunRecord, add_report_options
from ascemu.errors import InputError
from ascemu.runtime.device import in_every_thread

# A module for each kind of target, with `accepts(args)` and `run(args, record)`. The first that accepts it runs it.
# `args.flags` are the words that no option took, and `args.arguments` those after --. A runner fails by raising, or
# by `record.fail`.
_RUNNERS = (run_project, run_cpp, run_script, run_operator)

_EXAMPLES = """\
An operator's attributes and tiling options are flags too; `ascemu list NAME` shows them.

examples:
  ascemu run add --shape 1000003 --dtype fp16 --tile 4096 --buffers 1
  ascemu run add --input x=a.npy --input y=b.npy --output z=c.npy
  ascemu run softmax --input x=input_x.bin --shape 8,2048 --dtype fp16 --golden golden.bin
  ascemu run my_operator.py --html report.html
  ascemu run my_kernel.py --chip 910B4 -- --size 4096
  ascemu run program.asc -D TILE=512 -I include -- --size 4096
  ascemu run ScaleShift --shape 8,1000 --scale 2 --golden y.npy
  ascemu run main.cpp --operator ScaleShift
  ascemu run vec_add.cpp --blocks 8 --shape 65536 --dtype fp32 --set length=65536 --output z=z.npy
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s NAME | FILE.py[:NAME] | FOLDER[:NAME] | FILE.cpp [MORE.cpp] [options] [-- the program's arguments]"
    )
    parser.epilog = _EXAMPLES
    kinds = "a library operator, a script, an operator's file, an operator project or C++"
    parser.add_argument("target", metavar="NAME | FILE | FOLDER", help=kinds)
    add_device_options(parser)
    add_report_options(parser)
    run_operator.add_operator_options(parser)
    run_cpp.add_options(parser)
    parser.set_defaults(extra=[], own_flags=list(parser._option_string_actions))


@functools.cache
def _load_the_language() -> None:
    """Its objects and numba's last as long as the process, and searching them for cycles is a sixth of a short run."""
    importlib.import_module("ascemu.asc")
    gc.freeze()  # before any of the user's objects exist, so that those are still finalised


def execute(args: argparse.Namespace) -> int:
    if (args.trace or args.joint_trace) and not args.timing:
        raise InputError("a trace needs timing; leave out --no-timing")
    ours = args.extra.index("--") if "--" in args.extra else len(args.extra)
    args.flags, args.arguments = args.extra[:ours], args.extra[ours + 1 :]
    _load_the_language()
    runner = next(runner for runner in _RUNNERS if runner.accepts(args))
    listed_core = args.disassemble_core or ("0" if args.disassemble else None)
    record = args.record = RunRecord(quiet=args.json == STANDARD_OUTPUT, listed_core=listed_core)
    with text_aside(args.json), in_every_thread(make_device(args), record.add):
        try:
            runner.run(args, record)
        except BrokenPipeError:
            raise
        except Exception as error:
            if Failure.of(error).kind == "input":
                raise
            record.fail(show(error))
    record.save(args)
    return record.status


def failure_document(args: argparse.Namespace, failure: Failure) -> dict[str, Any]:
    record = getattr(args, "record", RunRecord())
    record.fail(failure)
    return record.to_dict(timeline=False)

"""`ascemu run`: an operator on generated or given inputs, or a script, with a report of each launch."""

from __future__ import annotations

import argparse
import os
import sys
import traceback
from pathlib import Path

import ascemu
from ascemu import ops
from ascemu.cli import BAD_INPUT, FAILED, run_operator
from ascemu.cli.options import add_device_options, make_device
from ascemu.cli.output import STANDARD_OUTPUT, text_aside
from ascemu.cli.run_record import RunRecord, add_report_options, check_destinations
from ascemu.errors import InputError
from ascemu.files import read_source
from ascemu.ops import registry
from ascemu.runtime.device import collect_reports

_EXAMPLES = """\
An operator's attributes and tiling options are flags too; `ascemu list NAME` shows them.

examples:
  ascemu run add --shape 1000003 --dtype fp16 --tile 4096 --buffers 1
  ascemu run add --input x=a.npy --input y=b.npy --output z=c.npy
  ascemu run softmax --input x=input_x.bin --shape 8,2048 --dtype fp16 --golden golden.bin
  ascemu run my_operator.py --html report.html
  ascemu run my_kernel.py --chip 910B4 -- --size 4096
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s NAME | FILE.py[:NAME] [options] [-- the script's arguments]"
    parser.epilog = _EXAMPLES
    parser.add_argument("target", metavar="NAME | FILE.py", help="a library operator, a script or an operator's file")
    add_device_options(parser)
    add_report_options(parser)
    run_operator.add_operator_options(parser)
    parser.set_defaults(extra=[], own_flags=list(parser._option_string_actions))


def execute(args: argparse.Namespace) -> int:
    check_destinations(args)
    if args.trace and not args.timing:
        raise InputError("--trace needs timing; leave out --no-timing")
    device = make_device(args)
    record = RunRecord(quiet=args.json == STANDARD_OUTPUT)
    with text_aside(args.json), device, collect_reports(record.add):
        try:
            status = _run(args, record)
        except ascemu.KernelError as error:
            print(error, file=sys.stderr)
            record.errors, status = error.diagnostics, FAILED
        except (InputError, BrokenPipeError, MemoryError):
            raise
        except SystemExit as request:
            status = _exit_status(request)
        except Exception as error:
            _print_users_traceback(error)
            status = FAILED
    record.details["passed"] = status == 0
    record.save(args)
    return status


def _run(args: argparse.Namespace, record: RunRecord) -> int:
    target = args.target
    ours = args.extra.index("--") if "--" in args.extra else len(args.extra)
    flags, script_arguments = args.extra[:ours], args.extra[ours + 1 :]
    if flags and (misplaced := set(flags) & set(ops.names())) and target not in ops.names():
        raise InputError(f"name the operator before its options, as in: ascemu run {misplaced.pop()} {flags[0]} ...")
    if target.lower().endswith(".json"):
        raise InputError(f"{target} is not a script; to make an operator from a prototype, use: ascemu new {target}")
    is_file = target.endswith(".py") or os.sep in target or (target not in ops.names() and os.path.isfile(target))
    if ".py:" in target or not is_file:
        if script_arguments:
            raise InputError(f"arguments after -- are for a script, but {target} is an operator")
        return run_operator.run(ops.find(target), args, flags, record)

    wanted = flags[:1] + run_operator.options_in_use(args)
    if wanted:
        # Only an operator has these options, and a script must not be started in order to find that out.
        if "register" not in read_source(target):
            raise InputError(f"{wanted[0]} is not an option for a script; put the script's own arguments after --")
        return run_operator.run(registry.choose(ops.load(target), "", target), args, flags, record)

    from ascemu.compat import run_script

    with registry.watching() as registered:
        run_script(target, script_arguments)
    if registered and not record.reports:
        return run_operator.run(registry.choose(registered, "", target), args, flags, record)
    if not record.reports:
        print(f"ascemu: {target} launched no kernel", file=sys.stderr)
    return 0


def _exit_status(request: SystemExit) -> int:
    if request.code in (None, 0, BAD_INPUT):  # a script's own argparse ends with 2
        return int(request.code or 0)
    if not isinstance(request.code, int):
        print(request.code, file=sys.stderr)
    return FAILED


def _print_users_traceback(error: Exception) -> None:
    """An exception in a user's code, as Python would show it, from the first frame that is theirs."""
    machinery = (str(Path(ascemu.__file__).parent), str(Path(__file__).resolve().parents[1]), "<frozen")
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(machinery):
        frames = frames.tb_next
    if frames is None and not isinstance(error, SyntaxError):
        frames = error.__traceback__  # no frame is the user's, so the fault is ours: show all of it
    traceback.print_exception(type(error), error, frames)

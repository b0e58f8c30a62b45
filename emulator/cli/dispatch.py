"""From a command line to a subcommand, and from its outcome to an exit status."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

import ascemu
from ascemu.cli import failure
from ascemu.cli.destinations import STANDARD_OUTPUT, Destination, Destinations
from ascemu.cli.failure import BAD_INPUT, BROKEN_PIPE, Failure
from ascemu.cli.output import discard, outliving_readers, write_json
from ascemu.errors import InputError, unknown

COMMANDS = {
    "run": "Run an operator and check it, or run a script or C++ and report each launch.",
    "compare": "Show tilings side by side.",
    "tune": "Search for the best tiling.",
    "diff": "Compare two saved reports, or one with an msprof folder.",
    "isa": "Look up instructions, or run assembly text or conformance vectors.",
    "chips": "List the chips, or show one.",
    "list": "List the operators, or describe one.",
    "new": "Write a runnable operator and its test from a prototype JSON file.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0 on success, 1 if the kernel or a check failed, 2 for bad usage or input."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")  # a console without "µ" must not lose the report over it
    try:
        try:
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()
    except SystemExit as request:  # argparse's way of ending after --help
        return int(request.code or 0)
    except BrokenPipeError:
        discard(sys.stdout.fileno())  # or the interpreter's last flush would complain
        return BROKEN_PIPE
    except (InputError, KeyboardInterrupt) as error:
        return failure.show(error).status


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        return _without_command(argv)
    name, *arguments = argv
    if name not in COMMANDS:
        raise InputError(unknown("command", name, COMMANDS))
    command = importlib.import_module(f"{__package__}.{name}")
    parser = _Parser(
        prog=f"ascemu {name}",
        description=COMMANDS[name],
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    try:
        args = _parse(parser, arguments)
    except InputError as error:
        args = _json_option(arguments)
        with Destinations(args) as destinations:
            return _fail(command, args, destinations, error)
    destinations = Destinations(args)
    with destinations, contextlib.ExitStack() as stack:
        pipes = stack.enter_context(outliving_readers()) if destinations else []
        try:
            destinations.check()
            status = command.execute(args)
        except (Exception, KeyboardInterrupt) as error:
            status = _fail(command, args, destinations, error)
    return status or (BROKEN_PIPE if any(pipe.broken for pipe in pipes) else 0)


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    if parser.get_default("extra") is None:
        return parser.parse_args(arguments)
    ours = arguments.index("--") if "--" in arguments else len(arguments)
    args, extra = parser.parse_known_args(arguments[:ours])
    args.extra = extra + arguments[ours:]
    return args


def _json_option(arguments: list[str]) -> argparse.Namespace:
    """All that is needed of a command line that does not parse: where its JSON goes, and the words beside that."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--json", type=Destination, nargs="?")
    parser.set_defaults(extra=[])
    return _parse(parser, arguments)


def _fail(command: ModuleType, args: argparse.Namespace, destinations: Destinations, error: BaseException) -> int:
    """Show the error, and leave it as the command's JSON."""
    if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
        raise BrokenPipeError from None
    cause: Failure = failure.show(error)
    path = getattr(args, "json", None)
    if path == STANDARD_OUTPUT or (path and destinations.may_record_failure(path)):
        own_form = getattr(command, "failure_document", None)
        with contextlib.suppress(InputError):  # that it cannot be written may be the very failure
            write_json(path, own_form(args, cause) if own_form else cause.document())
    return cause.status


def _without_command(argv: list[str]) -> int:
    parser = _Parser(
        prog="ascemu",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description="A cycle-approximate emulator of Huawei Ascend NPUs.\n\ncommands:\n"
        + "\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items()),
        epilog="Start with `ascemu run add`. `ascemu COMMAND --help` gives a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if parser.parse_args(argv).version:
        print(f"ascemu {ascemu.__version__}")
        return 0
    parser.print_help(sys.stderr)
    return BAD_INPUT

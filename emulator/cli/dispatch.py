"""From a command line to a subcommand, and from its outcome to an exit status."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence

import ascemu
from ascemu.errors import InputError, KernelError, unknown

FAILED = 1
BAD_INPUT = 2
_INTERRUPTED = 130  # 128 + SIGINT, as a shell reports it
_BROKEN_PIPE = 141  # 128 + SIGPIPE

_ASSIGNING_FLAGS = ("--input", "--output", "--golden", "--grid", "--set", "--attr", "--limit")

COMMANDS = {
    "run": "Run an operator and check it, or run a script and report each launch.",
    "compare": "Show tilings side by side.",
    "tune": "Search for the best tiling.",
    "diff": "Compare two saved reports, or one with an msprof folder.",
    "isa": "Look up instructions, or run conformance vectors.",
    "chips": "List the chips, or show one.",
    "list": "List the operators, or describe one.",
    "new": "Write a runnable operator and its test from a prototype JSON file.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0 on success, 1 if the kernel or a check failed, 2 for bad usage or input."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")  # a console without "µ" must not lose the report over it
    try:
        try:
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()
    except SystemExit as request:  # argparse's way of ending after --help or a usage error
        return int(request.code or 0)
    except KernelError as error:
        print(error, file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("ascemu: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        return _drop_output()
    except (InputError, OSError) as error:
        if isinstance(error.__context__, BrokenPipeError):
            return _drop_output()
        print(f"ascemu: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError as error:
        print(f"ascemu: error: out of memory; use a smaller shape or input. {error}".strip(), file=sys.stderr)
        return BAD_INPUT


def _drop_output() -> int:
    """The reader has gone, as `head` does. Keep the interpreter's last flush from complaining about it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return _BROKEN_PIPE


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        return _without_command(argv)
    name, *arguments = argv
    if name == "help":
        return _dispatch([*arguments[:1], "--help"])
    if name not in COMMANDS:
        raise InputError(unknown("command", name, COMMANDS))
    command = importlib.import_module(f"{__package__}.{name}")
    parser = argparse.ArgumentParser(
        prog=f"ascemu {name}",
        description=COMMANDS[name],
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    if parser.get_default("extra") is None:
        return command.execute(parser.parse_args(arguments))
    ours = arguments.index("--") if "--" in arguments else len(arguments)
    args, extra = parser.parse_known_args(_one_value_a_flag(arguments[:ours]))
    args.extra = extra + arguments[ours:]
    return command.execute(args)


def _one_value_a_flag(words: list[str]) -> list[str]:
    """Take `--input x=a y=b` and `--shape 8 2048`. With argparse's nargs="+" they would swallow a target after them."""
    result: list[str] = []
    for word in words:
        flag = result[-2] if len(result) > 1 else ""
        if flag in _ASSIGNING_FLAGS and re.match(r"\w[\w-]*=", word):
            result += [flag, word]
        elif flag == "--shape" and re.fullmatch(r"[\d,]+", word):
            result[-1] += f" {word}"
        else:
            result.append(word)
    return result


def _without_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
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

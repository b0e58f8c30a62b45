"""The `ascemu` command.

Each subcommand is a module of this package with `configure(parser)` and `execute(args) -> int`, imported only when it
is used. One that calls `parser.set_defaults(extra=[])` finds there the arguments that its parser does not know.
"""

from ascemu.cli.dispatch import BAD_INPUT, COMMANDS, FAILED, main

__all__ = ["BAD_INPUT", "COMMANDS", "FAILED", "main"]

"""The `ascemu` command.

Each subcommand is a module of this package with `configure(parser)` and `execute(args) -> int`, imported only when it
is used. One that calls `parser.set_defaults(extra=[])` finds there the arguments that its parser does not know.

Two things are done for every command. Each option with `type=Destination` is checked before it starts. An exception
becomes a message, an exit status and, with `--json`, a document, whose form `failure_document(args, failure)` may give.
"""

from ascemu.cli.dispatch import COMMANDS, main
from ascemu.cli.failure import BAD_INPUT, FAILED

__all__ = ["BAD_INPUT", "COMMANDS", "FAILED", "main"]

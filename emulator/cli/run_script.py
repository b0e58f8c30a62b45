"""`ascemu run FILE.py`: a script, or the operator that the file registers."""

from __future__ import annotations

import argparse
import ast
import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from ascemu import ops
from ascemu.cli import run_operator
from ascemu.cli.failure import BAD_INPUT, FAILED, Failure
from ascemu.cli.run_record import RunRecord
from ascemu.errors import InputError
from ascemu.files import read_source
from ascemu.ops import registry
from ascemu.scripts.running import run_script


def accepts(args: argparse.Namespace) -> bool:
    target = args.target
    if ".py:" in target or target in ops.names():
        return False
    return target.endswith((".py", ".json")) or os.sep in target or os.path.isfile(target)


def run(args: argparse.Namespace, record: RunRecord) -> None:
    path = args.target
    if path.lower().endswith(".json"):
        raise InputError(f"{path} is not a script; to make an operator from a prototype, use: ascemu new {path}")
    if operator_options := args.flags[:1] + run_operator.options_in_use(args):
        # A script must not be started only to find out that these options are not for it.
        if not _calls_register(path):
            raise InputError(
                f"{operator_options[0]} is not an option for a script; put the script's own arguments after --, "
                f"or name an operator as in {path}:NAME"
            )
        run_operator.run_and_check(registry.choose(ops.load(path), "", path), args, record)
        return
    with registry.watching() as registered, _recording_threads_errors(record):
        try:
            run_script(path, args.arguments)
        except SystemExit as request:
            _record_exit(request, record)
    if record.failure or record.reports or record.errors:
        record.checked = all(report.settings["values"] and report.settings["checks"] for report in record.reports)
    elif registered:
        run_operator.run_and_check(registry.choose(registered, "", path), args, record)
    else:
        print(f"ascemu: {path} launched no kernel", file=sys.stderr)


def _calls_register(path: str) -> bool:
    """Whether the file's code refers to `ops.register`."""
    imported: set[str] = set()
    for node in ast.walk(ast.parse(read_source(path), path)):
        if isinstance(node, ast.Attribute) and ast.unparse(node).split(".")[-2:] == ["ops", "register"]:
            return True
        if isinstance(node, ast.ImportFrom) and node.module == ops.__name__:
            imported |= {alias.name for alias in node.names}
    return bool(imported & {"register", "*"})


def _record_exit(request: SystemExit, record: RunRecord) -> None:
    if isinstance(request.code, int):
        status = BAD_INPUT if request.code == BAD_INPUT else FAILED  # a script's own argparse ends with 2
        record.fail(Failure("exit", f"the script ended with status {request.code}"), status)
    else:
        print(request.code, file=sys.stderr)
        record.fail(Failure("exit", str(request.code)))


@contextlib.contextmanager
def _recording_threads_errors(record: RunRecord) -> Iterator[None]:
    """Python only prints an exception that ends a thread."""
    usual = threading.excepthook

    def hook(details: threading.ExceptHookArgs) -> None:
        if isinstance(details.exc_value, Exception):
            record.fail(Failure.of(details.exc_value))
        usual(details)

    threading.excepthook = hook
    try:
        yield
    finally:
        threading.excepthook = usual

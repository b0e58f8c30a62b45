"""`ascemu new`: a runnable operator and its test, from a prototype JSON file."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from ascemu import ops
from ascemu.cli.scaffold import source_files
from ascemu.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prototype", metavar="FILE.json", help="in msopgen's form, or with opName and inputDesc")
    parser.add_argument("-o", "--out", metavar="FOLDER", default=".", help="where to write (default: here)")


def execute(args: argparse.Namespace) -> int:
    files = [
        (Path(args.out, name), text)
        for prototype in ops.read_prototypes(args.prototype)
        for name, text in source_files(prototype).items()
    ]
    if existing := [str(path) for path, _ in files if os.path.lexists(path)]:
        raise InputError(f"nothing was written, since {', '.join(existing)} would be overwritten; use another --out")
    _create_all(files)
    for path, _ in files:
        print(f"wrote {path}")
    operator, test = (shlex.quote(str(path)) for path, _ in files[:2])
    print(f"Next: ascemu run {operator}, or pytest {test}")
    return 0


def _create_all(files: list[tuple[Path, str]]) -> None:
    """Create every file or none."""
    created: list[Path] = []
    try:
        for path, text in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "x", encoding="utf-8") as file:
                created.append(path)
                file.write(text)
    except OSError as error:
        for each in created:
            each.unlink()
        raise InputError(f"cannot write {error.filename or path}: {error.strerror or error}") from None

"""Where a command's output goes. With `--json -`, standard output carries the JSON and nothing else."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ascemu.errors import InputError
from ascemu.files import write_text

STANDARD_OUTPUT = "-"


@contextlib.contextmanager
def text_aside(json_destination: str | None) -> Iterator[None]:
    """If the JSON is bound for standard output, send all that is printed inside to standard error."""
    if json_destination != STANDARD_OUTPUT:
        yield
        return
    with _descriptor_aside(), contextlib.redirect_stdout(sys.stderr):
        yield


@contextlib.contextmanager
def _descriptor_aside() -> Iterator[None]:
    """Child processes and C libraries write to descriptor 1, whatever `sys.stdout` is."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def check_writable(destinations: Iterable[tuple[str, str | None]], sources: Iterable[str] = ()) -> None:
    """Refuse, before any work is done, a flag's file that could not be written or would replace one of `sources`."""
    read = {os.path.realpath(path) for path in sources if os.path.isfile(path)}
    taken: dict[str, str] = {}
    for flag, path in destinations:
        if path is None or (flag, path) == ("--json", STANDARD_OUTPUT):
            continue
        real = os.path.realpath(path)
        if path in ("", STANDARD_OUTPUT) or (os.path.isdir(real) and flag != "--msprof"):
            raise InputError(f"{flag} needs the name of a file, not {path!r}")
        if flag != "--msprof" and not os.path.isdir(os.path.dirname(real)):
            raise InputError(f"cannot write {path}: there is no folder {os.path.dirname(path)}")
        if flag == "--msprof" and os.path.exists(real) and not os.path.isdir(real):
            raise InputError(f"{flag} needs a folder, but {path} is a file")
        if real in read:
            raise InputError(f"{flag} {path} would overwrite a file that this run reads; choose another name")
        if real in taken and real != os.devnull:
            raise InputError(f"{flag} and {taken[real]} both write {path}; give each a file of its own")
        taken[real] = flag
        if os.path.isfile(path) or not os.path.exists(path):  # a device or a pipe is not replaced
            _try_folder_of(real, path)


def _try_folder_of(real: str, path: str) -> None:
    folder = next(parent for parent in Path(real).parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {folder} takes no new file ({error.strerror or error})") from None


def write_json(destination: str, document: Any) -> None:
    """Write to a file, or to standard output for "-". Call it outside `text_aside`."""
    text = json.dumps(document, indent=2, allow_nan=False) + "\n"
    if destination == STANDARD_OUTPUT:
        sys.stdout.write(text)
    else:
        write_text(destination, text)


def print_columns(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print rows in aligned columns, as plain text that `grep` and `cut` can read."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())

"""Where a command's output goes. With `--json -`, standard output carries the JSON and nothing else."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import io
import json
import math
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from ascemu.cli.destinations import STANDARD_OUTPUT
from ascemu.files import write_text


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


def discard(descriptor: int) -> None:
    """Send what is written from now on nowhere."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


class _Pipe(io.FileIO):
    """The writing end of a pipe, which discards its text once the reader has gone."""

    broken = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.broken = True
            discard(self.fileno())
            return len(data)


@contextlib.contextmanager
def outliving_readers() -> Iterator[list[_Pipe]]:
    """Let the work inside finish and save its files even if a reader such as `head` goes away. Yields the pipes."""
    pipes = []
    with contextlib.ExitStack() as stack:
        for stream, redirect in ((sys.stdout, contextlib.redirect_stdout), (sys.stderr, contextlib.redirect_stderr)):
            if _is_pipe(stream):
                stream.flush()
                pipes.append(_Pipe(stream.fileno(), "w", closefd=False))
                text = io.TextIOWrapper(
                    io.BufferedWriter(pipes[-1]), stream.encoding, stream.errors, line_buffering=True
                )
                stack.enter_context(redirect(text))
                stack.callback(text.flush)
        yield pipes


def _is_pipe(stream: IO[str]) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
    except (OSError, ValueError):
        return False


def json_value(value: Any) -> Any:
    """A user's value, such as a tiling, as JSON can hold it. What it cannot, such as infinity, becomes text."""
    if isinstance(value, enum.Enum):
        return value.name
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    elif hasattr(type(value), "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_value(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(member) for member in value]
    is_plain = math.isfinite(value) if isinstance(value, float) else isinstance(value, int | str | None)
    return value if is_plain else str(value)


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

"""Why a command failed: as an exit status, for the terminal and for its JSON."""

from __future__ import annotations

import os
import sys
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from types import TracebackType
from typing import Any

from ascemu.errors import InputError, InternalError, KernelError
from ascemu.paths import RelativePaths

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130  # 128 + SIGINT, as a shell reports it
BROKEN_PIPE = 141  # 128 + SIGPIPE

FORMAT, VERSION = "ascemu-failure", 1
# ascemu's own files, which an editable install may link to, and the standard library's.
_FOLDERS = (Path(__file__).parents[1], Path(__file__).resolve().parents[1], Path(traceback.__file__).parent)
_MACHINERY = (*(f"{folder}{os.sep}" for folder in _FOLDERS), "<frozen")


@dataclass(frozen=True)
class Failure:
    """`kind` is "input", "kernel", "check", "exception", "exit", "interrupted" or "internal"."""

    kind: str
    message: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        if isinstance(error, KernelError):
            first = error.diagnostics[0]
            place = (first.locations[0].file, first.locations[0].line) if first.locations else ()
            return cls("kernel", f"{first.code}: {first.message}", *place)
        if isinstance(error, KeyboardInterrupt):
            return cls("interrupted", "interrupted")
        if isinstance(error, MemoryError):
            return cls("input", f"out of memory; use a smaller shape or input. {error}".strip())
        message = f"{type(error).__name__}: {error}"
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_MACHINERY)
        ]
        if isinstance(error, InputError) or (isinstance(error, OSError) and not frames):
            return cls("input", str(error))
        if isinstance(error, SyntaxError):
            return cls("exception", message, error.filename, error.lineno)
        if isinstance(error, InternalError) or not frames:
            return cls("internal", message)
        return cls("exception", message, frames[-1].filename, frames[-1].lineno)

    @property
    def status(self) -> int:
        return {"input": BAD_INPUT, "interrupted": INTERRUPTED}.get(self.kind, FAILED)

    def to_dict(self) -> dict[str, Any]:
        paths = RelativePaths()
        return asdict(self) | {"message": paths.in_text(self.message), "file": self.file and paths.of(self.file)}

    def document(self) -> dict[str, Any]:
        """What `--json` gives for a command that has nothing else to say."""
        return {"format": FORMAT, "version": VERSION, "error": self.to_dict()}


def show(error: BaseException) -> Failure:
    """Print an error as users should see it: a user's exception as Python would, from the first frame of theirs."""
    failure = Failure.of(error)
    if failure.kind == "kernel":
        print(error, file=sys.stderr)
    elif failure.kind == "input":
        print(f"ascemu: error: {failure.message}", file=sys.stderr)
    elif failure.kind == "interrupted":
        print("ascemu: interrupted", file=sys.stderr)
    else:
        frames = error.__traceback__ if failure.kind == "internal" else _from_users_code(error)
        traceback.print_exception(type(error), error, frames)
    return failure


def _from_users_code(error: BaseException) -> TracebackType | None:
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(_MACHINERY):
        frames = frames.tb_next
    return frames

"""What ascemu has to say about bad input, and what a launch has to say about a kernel."""

from __future__ import annotations

import contextlib
import difflib
import linecache
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ascemu.isa.fault import Fault

CODES = (
    "race",
    "deadlock",
    "out-of-bounds",
    "misaligned",
    "field-range",
    "capacity",
    "queue",
    "overlap",
    "precondition",
    "dtype",
    "stale-cache",
    "not-modelled",
    "crash",
    "non-finite",
    "portability",
    "uninitialized",
    "truncated-copy",
    "empty-buffer",
    "flag-leak",
    "mode-leak",
    "int-overflow",
    "int-division",
)


class InternalError(RuntimeError):
    """A bug in ascemu, which says nothing about the kernel. Its cause is the original exception."""

    def __init__(self, cause: object) -> None:
        super().__init__(cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}")

    def __str__(self) -> str:
        return f"this is a bug in ascemu, not in the kernel; please report it with this traceback ({self.args[0]})"


class InputError(ValueError):
    """A file, name or option that cannot be used. The message names the cause. The command exits with 2."""


@contextlib.contextmanager
def our_own_work() -> Iterator[None]:
    """No code of the user's runs in the block, so an exception that ascemu did not mean is an `InternalError`."""
    try:
        yield
    except (Fault, InputError, InternalError, KernelError, MemoryError, OSError):
        raise
    except Exception as error:
        raise InternalError(error) from error


class CompileError(InputError):
    """A C++ build failed. `output` is all that the compiler said."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class OverwriteError(InputError):
    """A command would replace a file that it reads."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """A message for a name that is not among `known`, with the nearest one that is."""
    by_lower_case = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(str(name).lower()[:200], by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {what} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?"
    listed = list(by_lower_case.values())
    return f"unknown {what} {name!r}; known: {', '.join(listed[:30]) or 'none'}{', ...' if len(listed) > 30 else ''}"


@dataclass(frozen=True)
class Location:
    """A line of source. `label` says what it does in the diagnostic."""

    file: str
    line: int
    text: str = ""
    label: str = ""

    @classmethod
    def read(cls, file: str, line: int, label: str = "") -> Location:
        return cls(file, line, linecache.getline(file, line).strip(), label)


@dataclass(frozen=True)
class Diagnostic:
    """`core` is a name such as "AIV3" and `pipe` one such as "MTE2"; either is None where it does not apply."""

    code: str
    severity: str
    message: str
    core: str | None = None
    pipe: str | None = None
    locations: tuple[Location, ...] = ()

    def __str__(self) -> str:
        where = " ".join(filter(None, (self.core, self.pipe)))
        lines = [f"{self.severity}[{self.code}]{' on ' + where if where else ''}: {self.message}"]
        for location in self.locations:
            lines.append(f"  --> {location.file}:{location.line}{': ' + location.label if location.label else ''}")
            if location.text:
                lines.append(f"      {location.text}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"locations": [asdict(location) for location in self.locations]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Diagnostic:
        return cls(**{**data, "locations": tuple(Location(**each) for each in data["locations"])})


class KernelError(Exception):
    """The kernel would fail on the chip. `diagnostics` lists the errors, then any warnings."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(list(diagnostics))
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

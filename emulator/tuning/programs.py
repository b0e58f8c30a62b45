"""A C++ program with a `main` as a sweep's target."""

from __future__ import annotations

import contextlib
import io
import os
import re
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ascemu.errors import InputError
from ascemu.files import known_keys
from ascemu.runtime.device import current_device
from ascemu.tuning.results import Shape, WrongResult

_MACRO = r"([A-Z][A-Z0-9_]*)\b"


@dataclass
class ProgramTarget:
    """A candidate's parameters are its macros, and a shape's sizes its arguments."""

    path: str
    macros: Collection[str]
    strategies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    has_default = False
    attributes = ()

    @classmethod
    def of(cls, path: str) -> ProgramTarget:
        """Its macros are the capitalised names in it and in the headers beside it, but for those that it fixes."""
        if not os.path.isfile(path):
            raise InputError(f"cannot read {path}: no such file")
        headers = (each for each in Path(path).parent.iterdir() if each.suffix in (".h", ".hpp") and each.is_file())
        own = _text(Path(path))
        if not re.search(r"\bmain\s*\(", own):
            raise InputError(f"{path} has no main; sweep a Python function that launches its kernel with cpp.load")
        text = "\n".join([own, *map(_text, headers)])
        guarded = re.findall(rf"(?:#\s*ifndef\s+|\bdefined[\s(]+){_MACRO}", text)
        fixed = set(re.findall(rf"#\s*define\s+{_MACRO}", text)) - set(guarded)
        return cls(os.path.abspath(path), sorted(set(re.findall(rf"\b{_MACRO}", text)) - fixed))

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def default_grid(self) -> dict[str, list[Any]]:
        return {}

    def default_shape(self) -> Shape | None:
        return None

    def parameters(self) -> Collection[str]:
        return self.macros

    def checked(self, params: Mapping[str, Any], source: str) -> dict[str, Any]:
        return known_keys(params, self.macros, f"{source} (macros that {self.name} leaves open)")

    def check_call(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> None:
        if dtype is not None:
            raise InputError(f"{self.name} takes no dtype; set the macro that names its type")

    def run(self, shape: Shape | None, dtype: Any, params: Mapping[str, Any]) -> None:
        """A status of 0 is no verdict, since the program may have compared nothing."""
        from ascemu import cpp  # which is slow to import

        # Without values it would print that its results are wrong. Threads share one stream, so theirs is left alone.
        values = current_device().values
        is_quiet = not values and threading.current_thread() is threading.main_thread()
        with contextlib.redirect_stdout(io.StringIO()) if is_quiet else contextlib.nullcontext():
            status = cpp.run(self.path, [str(size) for size in shape or ()], params)
        if status and values:
            raise WrongResult(f"the program ended with status {status}")


def _text(path: Path) -> str:
    """Only ASCII matters here, so a comment in any encoding does no harm."""
    return path.read_text("ascii", errors="replace")

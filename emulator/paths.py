"""Paths as saved files hold them. Those files get shared, so they name no folder above the project."""

from __future__ import annotations

import dataclasses
import os
import re
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_PACKAGE = Path(__file__).parent
_ABSOLUTE = re.compile(r"(?<![\w.:/\\)\]])(?:/|[A-Za-z]:\\)(?:[^\s/\\:'\"]+[/\\])+[^\s/\\:'\",;]+")


class RelativePaths:
    """Shortens paths: from the working folder, from the package, or else to their last parts. No two become one."""

    def __init__(self) -> None:
        self._short: dict[str, str] = {}

    def of(self, path: str) -> str:
        if not os.path.isabs(path):
            return path
        if path not in self._short:
            names = _names_for(Path(path))
            self._short[path] = next((name for name in names if name not in self._short.values()), names[-1])
        return self._short[path]

    def in_text(self, text: str) -> str:
        return _ABSOLUTE.sub(lambda found: self.of(found[0]), text)

    def within(self, value: T) -> T:
        """A copy of nested dataclasses, lists and dictionaries, with every field called `file` shortened."""
        result: Any = value
        if isinstance(value, list | tuple):
            result = type(value)(map(self.within, value))
        elif isinstance(value, dict):
            result = {key: self.within(member) for key, member in value.items()}
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: self.within(getattr(value, field.name)) for field in dataclasses.fields(value)}
            if "file" in fields:
                fields["file"] = self.of(fields["file"])
            result = dataclasses.replace(value, **fields)
        return result


def _names_for(path: Path) -> list[str]:
    """Relative names for a file, the best first."""
    if path.is_relative_to(_PACKAGE):
        return [f"{_PACKAGE.name}/{path.relative_to(_PACKAGE).as_posix()}"]
    endings = ["/".join(path.parts[-count:]) for count in range(1, len(path.parts))] or ["."]
    here, real = Path.cwd(), path.resolve()
    if here != here.parent and real.is_relative_to(here):
        return [real.relative_to(here).as_posix(), *endings]
    return endings

"""The files that a command writes. Every one is checked here, before the work starts, and tidied here after it.

An option declares that it names one with `type=Destination`, `type=NamedDestination` or `type=Folder`.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ascemu import files
from ascemu.errors import InputError, OverwriteError
from ascemu.files import FilePath

STANDARD_OUTPUT = "-"


class Destination(str):
    """A file to write."""

    @property
    def path(self) -> str:
        return str(self)


class NamedDestination(Destination):
    """A file to write, as in NAME=FILE or FILE."""

    @property
    def path(self) -> str:
        return split_assignment(self)[1]


class Folder(Destination):
    """A folder to write files in, which is made if it is missing."""


def split_assignment(text: str) -> tuple[str | None, str]:
    """The tensor's name, if any, and the file in `NAME=FILE` or `FILE`."""
    name, equals, path = text.partition("=")
    return (name, path) if equals and name.isidentifier() and not os.path.exists(text) else (None, str(text))


class Destinations:
    """The destinations of one command line. While it is entered, a file that the command reads cannot be replaced.

    On the way out, what an earlier command saved there and this one did not replace is removed.
    """

    def __init__(self, args: argparse.Namespace) -> None:
        self._named: list[tuple[str, Destination]] = []
        self._mentioned: set[Path] = set()
        for name, value in vars(args).items():
            for word in value if isinstance(value, list) else [value]:
                if isinstance(word, Destination):
                    self._named.append((f"--{name.replace('_', '-')}", word))
                elif isinstance(word, str):
                    self._mentioned.update(_files_mentioned(word))
        if ("--json", STANDARD_OUTPUT) in self._named:
            self._named.remove(("--json", Destination(STANDARD_OUTPUT)))
        self._before = {path: _stamp(path) for path in self._present()}
        self._earlier = {path for path in self._before if _is_ours(path)}
        self._read = set(self._mentioned)
        self._refused = False

    def __bool__(self) -> bool:
        return bool(self._named)

    def __enter__(self) -> Destinations:
        _active.append(self)
        if self._before:
            _watch_opens()
        return self

    def __exit__(self, *exception: object) -> None:
        _active.remove(self)
        for path in self._present():
            with contextlib.suppress(OSError):
                if _stamp(path) != self._before.get(path):
                    _remember(path)
                elif path in self._earlier and path not in self._read and not self._refused:
                    path.unlink()
                    _record_of(path).unlink()

    def check(self) -> None:
        """Refuse a destination that could not be written, that is given twice, or that the command line also reads."""
        taken: dict[Path, str] = {}
        for flag, destination in self._named:
            _check_writable(flag, destination)
            real = _real(destination.path)
            if real in taken and real != Path(os.devnull):
                raise InputError(f"{flag} and {taken[real]} both write {destination.path}; give each its own file")
            taken[real] = flag
        self.protect(self._mentioned)

    def protect(self, sources: Iterable[FilePath]) -> None:
        for source in sources:
            real = _real(source)
            if real not in self._before:
                continue
            self._read.add(real)
            for flag, destination in self._named:
                if self._replaces(destination, real):
                    self._refused = True
                    raise OverwriteError(
                        f"{flag} {destination.path} would overwrite a file that this command reads; choose another name"
                    )

    def may_replace(self, path: FilePath) -> bool:
        """Whether a file that the user did not name may be written: it is absent, or ours and not read."""
        real = _real(path)
        named = any(real == _real(destination.path) for _, destination in self._named)
        return not named and (not os.path.lexists(path) or (real in self._earlier and real not in self._read))

    def may_record_failure(self, path: str) -> bool:
        """A command that fails early has not read all its inputs, so only a file that is meant for JSON is replaced."""
        real = _real(path)
        if real in self._read or _is_imported(real):
            return False
        return real not in self._before or real in self._earlier or real.suffix == ".json" or not real.stat().st_size

    def _replaces(self, destination: Destination, real: Path) -> bool:
        if isinstance(destination, Folder):
            return real.parent == _real(destination) and real in self._earlier
        return real == _real(destination.path)

    def _present(self) -> set[Path]:
        """The files that stand at the destinations or at their numbered names."""
        found: set[Path] = set()
        for _, destination in self._named:
            with contextlib.suppress(OSError, ValueError):
                for path in (Path(destination.path), *_numbered_siblings(Path(destination.path))):
                    found.update(path.iterdir() if isinstance(destination, Folder) and path.is_dir() else [path])
        return {_real(path) for path in found if os.path.isfile(path)}

    def _on_open(self, path: Any, flags: int) -> None:
        if isinstance(path, str | os.PathLike) and flags & (os.O_WRONLY | os.O_TRUNC) == 0:
            self.protect([path])

    def _on_rename(self, target: Any) -> None:
        # A script may have caught the refusal, and a module's source is not opened when its bytecode is cached.
        if isinstance(target, str | os.PathLike) and (real := _real(target)) in self._before:
            self.protect([real] if real in self._read or _is_imported(real) else [])


_active: list[Destinations] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_active.clear)  # a sweep's worker reports what it read to the command


def protect(sources: Iterable[FilePath]) -> None:
    """Declare files that another process reads for this command, such as a compiler. Its own reads are seen."""
    if _active:
        _active[-1].protect(sources)


def numbered(destination: str, number: int) -> Path:
    """Where launch `number` goes: t.json, then t-2.json. If that name is taken by another's file, t-2_.json."""
    path = Path(destination)
    if number == 1:
        return path
    path = path.absolute() if path.name in ("", "..") else path
    path = path.with_stem(f"{path.stem}-{number}")
    while _active and not all(map(_active[-1].may_replace, path.iterdir() if path.is_dir() else [path])):
        print(f"ascemu: {path} is in use, so launch {number} is saved as {path.stem}_{path.suffix}", file=sys.stderr)
        path = path.with_stem(f"{path.stem}_")
    return path


def _numbered_siblings(path: Path) -> list[Path]:
    path = path.absolute()
    pattern = re.compile(rf"{re.escape(path.stem)}-\d+_*{re.escape(path.suffix)}")
    return [sibling for sibling in path.parent.iterdir() if pattern.fullmatch(sibling.name)]


@functools.cache
def _watch_opens() -> None:
    """Which files a script or a chip file leads to is known only as they are opened. A hook cannot be removed."""

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and _active:
            _active[-1]._on_open(details[0], details[2])
        elif event == "os.rename" and _active:
            _active[-1]._on_rename(details[1])

    sys.addaudithook(hook)


def _is_imported(real: Path) -> bool:
    if real.suffix != ".py":
        return False
    sources = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return any(isinstance(source, str) and _real(source) == real for source in sources)


def _real(path: FilePath) -> Path:
    """One name for a file, whatever links lead to it and, on Windows, whatever its letter case."""
    return Path(os.path.realpath(os.fspath(path).replace("\0", "")))


def _files_mentioned(word: str) -> Iterator[Path]:
    """The files that an argument such as x=a.bin:fp16 or op.py:NAME may stand for."""
    for text in (word, word.partition("=")[2]):
        ends = [len(text), *(found.start() for found in re.finditer(":", text))]
        yield from (_real(text[:end]) for end in ends if os.path.isfile(text[:end]))


def _check_writable(flag: str, destination: Destination) -> None:
    path, real, is_folder = destination.path, _real(destination.path), isinstance(destination, Folder)
    if path in ("", STANDARD_OUTPUT) or "\0" in path or (os.path.isdir(real) and not is_folder):
        raise InputError(f"{flag} needs the name of a {'folder' if is_folder else 'file'}, not {path!r}")
    if not is_folder and not os.path.isdir(real.parent):
        raise InputError(f"cannot write {path}: there is no folder {os.path.dirname(path)}")
    if is_folder and os.path.exists(real) and not os.path.isdir(real):
        raise InputError(f"{flag} needs a folder, but {path} is a file")
    if is_folder or os.path.isfile(path) or not os.path.exists(path):  # a device or a pipe is not replaced
        folder = next(
            place for place in ([real, *real.parents] if is_folder else real.parents) if os.path.exists(place)
        )
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {folder} takes no new file ({error.strerror or error})") from None


# Raw arrays have no room for a mark, so the cache keeps the size and time of each file that a command has saved.


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _record_of(path: Path) -> Path:
    return files.cache_folder() / "saved" / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def _remember(path: Path) -> None:
    _record_of(path).parent.mkdir(parents=True, exist_ok=True)
    _record_of(path).write_text(_stamp(path))


def _is_ours(path: Path) -> bool:
    """Whether a command saved this file, and nobody has changed it since."""
    try:
        return _record_of(path).read_text() == _stamp(path)
    except OSError:
        return False

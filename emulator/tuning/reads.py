"""The files that a trial reads, seen through Python's audit hook. A change to one voids its stored result.

A hook cannot be removed, and Python also calls it twice for each instruction whose source line is looked up. So it is
installed only in a process that needs it.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ascemu
from ascemu import files, isa, kernels

Reads = dict[str, str | None]  # a path as it was opened, and the digest of its contents, or None if it was missing

_LIBRARIES = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_EVENTS = frozenset(("open", "os.listdir", "os.scandir"))
_SYSTEM = ("/proc/", "/sys/", "/dev/")


@dataclass
class _Recording:
    reads: Reads = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


_active: list[_Recording] = []
_hashing = threading.local()


def is_installed(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "-packages" + os.sep in file


def file_digest(path: str) -> str | None:
    """A path that ends in a separator stands for the names in that folder."""
    _hashing.now = True
    try:
        if path.endswith(os.sep):
            return hashlib.sha256(ascii(sorted(os.listdir(path))).encode()).hexdigest()[:32]
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None
    finally:
        _hashing.now = False


@contextlib.contextmanager
def recording(reads: Reads) -> Iterator[Reads]:
    """Add to `reads` what is opened inside, in any thread. A file that the code wrote first is no input."""
    _install_hook()
    _active.append(seen := _Recording())
    try:
        yield reads
    finally:
        _active[:] = [other for other in _active if other is not seen]
        # A file that has gone again was a temporary one, made by another process.
        reads.update({path: digest for path, digest in seen.reads.items() if digest is None or os.path.exists(path)})


@functools.cache
def _install_hook() -> None:
    _own_folders()
    tempfile.gettempdir()  # its first call tries files out
    sys.addaudithook(_on_event)


@functools.cache
def _own_folders() -> tuple[str, ...]:
    """The emulator's files have a digest of their own."""
    folders = [os.path.dirname(package.__file__ or "") for package in (ascemu, isa, kernels)]
    return tuple(spelling + os.sep for folder in folders for spelling in (folder, os.path.realpath(folder)))


def _on_event(event: str, details: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _active or isinstance(details[0], int) or getattr(_hashing, "now", False):
        return
    path = os.fsdecode(details[0] or os.curdir)
    if event == "open":
        _note(path, writes=bool(details[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)))
    elif "importlib" not in sys._getframe(1).f_globals.get("__name__", ""):  # imports list every folder on the path
        _note(os.path.join(path, ""), writes=False)


def _note(path: str, writes: bool) -> None:
    if path.endswith(".pyc") and "__pycache__" in path:
        path = importlib.util.source_from_cache(path)
    whole = os.path.abspath(path)
    ignored = (*_SYSTEM, *_own_folders(), f"{files.cache_folder()}{os.sep}")
    if is_installed(whole + os.sep) or (whole + os.sep).startswith(ignored):
        return
    for seen in _active:
        if writes:
            seen.written.add(whole)
        elif whole not in seen.written and path not in seen.reads and not _is_stream(path):
            seen.reads[path] = file_digest(path)


def _is_stream(path: str) -> bool:
    """To hash a pipe would empty it."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))

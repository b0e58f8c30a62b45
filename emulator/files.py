"""The one place that reads and writes users' text files, as people really save them."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import json
import os
import re
import tomllib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import platformdirs

from ascemu.errors import InputError, unknown

FilePath = str | os.PathLike[str]
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc", ".cce")

_DEFAULT_LIMITS = {"ASCEMU_MAX_FILE_BYTES": 256 << 20, "ASCEMU_MAX_NESTING": 64, "ASCEMU_MAX_SLICES": 1 << 24}
_READ_BYTES = 1 << 20
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_KEY_PART = rf"\.[ \t]*+(?:[\w-]++|{_STRING}|'[^']*+')[ \t]*+"
_NOT_BRACKETS = re.compile(rf'{_STRING}|[^\[\]{{}}"]++|".*', re.DOTALL)


def limit(name: str) -> int:
    """A limit on input, which the environment variable of this name adjusts."""
    value = os.environ.get(name) or str(_DEFAULT_LIMITS[name])
    if not value.isdecimal():
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def cache_folder() -> Path:
    return Path(os.environ.get("ASCEMU_CACHE_DIR") or platformdirs.user_cache_dir("ascemu"))


def _read_bytes(path: FilePath) -> bytes:
    most = limit("ASCEMU_MAX_FILE_BYTES")
    data = bytearray()
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            while max(size, len(data)) <= most and (piece := file.read(_READ_BYTES)):  # a pipe has no size to ask for
                data += piece
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if max(size, len(data)) > most:
        raise InputError(f"{path} is larger than the limit of {most} bytes; set ASCEMU_MAX_FILE_BYTES to raise it")
    return bytes(data)


def read_text(path: FilePath) -> str:
    """The text of a UTF-8 file, without a byte-order mark and with plain line ends."""
    try:
        text = io.TextIOWrapper(io.BytesIO(_read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}); save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text, since it holds zero bytes; save it as UTF-8")
    return text


def read_source(path: FilePath) -> str:
    """The text of a Python file, decoded as Python decodes it."""
    try:
        return importlib.util.decode_source(_read_bytes(path))
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"cannot decode {path}: {error}; save it as UTF-8, or give it a coding line") from None


def _too_deep(source: str) -> InputError:
    most = limit("ASCEMU_MAX_NESTING")
    return InputError(f"{source} nests deeper than the limit of {most}; set ASCEMU_MAX_NESTING to raise it")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} is given twice")
            seen.add(key)
    return table


def parse_json(text: str, source: str) -> Any:
    """JSON, forgiving trailing commas. `source` names the text in messages."""
    depth, most = 0, limit("ASCEMU_MAX_NESTING")
    for bracket in _NOT_BRACKETS.sub("", text):
        depth += 1 if bracket in "[{" else -1
        if depth > most:
            raise _too_deep(source)
    try:
        try:
            return json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError:
            tidied = _TRAILING_COMMA.sub(lambda found: found[1] or " ", text)
            return json.loads(tidied, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        problem = "JSON has no comments" if text.startswith(("//", "/*", "#"), error.pos) else error.msg
        raise InputError(f"{source} is not valid JSON: {problem} ({line}column {error.colno})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from None


def read_json(path: FilePath) -> Any:
    return parse_json(read_text(path), str(path))


def read_toml(path: FilePath) -> dict[str, Any]:
    text = read_text(path)
    # The parser takes quadratic time over a key of many dotted parts.
    if re.search(f"(?:{_KEY_PART}){{{min(limit('ASCEMU_MAX_NESTING'), len(text)) + 1}}}", text):
        raise _too_deep(str(path))
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(str(path)) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    level: list[Any] = [table]
    for _ in range(limit("ASCEMU_MAX_NESTING")):
        members = (member for parent in level for member in (parent.values() if isinstance(parent, dict) else parent))
        level = [member for member in members if isinstance(member, dict | list)]
        if not level:
            return table
    raise _too_deep(str(path))


def known_keys(table: Any, known: Iterable[str], source: str) -> dict[str, Any]:
    """`table` with its keys spelled as in `known`, whatever their letter case. Any other key is refused."""
    if not isinstance(table, Mapping):
        raise InputError(f"{source} must be a table of keys and values, not {type(table).__name__}")
    spelling = {name.lower(): name for name in known}
    result: dict[str, Any] = {}
    for key, value in table.items():
        name = spelling.get(str(key).strip().lower())
        if name is None:
            raise InputError(f"{source}: {unknown('key', key, spelling.values())}")
        if name in result:
            raise InputError(f"{source}: the key {name!r} is given twice")
        result[name] = value
    return result


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is complete."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe is written, never replaced
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with open(partial, "xb") as file:
                yield file
            if target.exists():
                partial.chmod(target.stat().st_mode)
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))

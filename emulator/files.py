"""The one place that reads and writes users' text files, as people really save them."""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
import tomllib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from ascemu.errors import InputError, unknown

FilePath = str | os.PathLike[str]

_DEFAULT_LIMITS = {"ASCEMU_MAX_FILE_BYTES": 256 << 20, "ASCEMU_MAX_NESTING": 64}
_READ_BYTES = 1 << 20
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_KEY_PART = rf"\.[ \t]*+(?:[\w-]++|{_STRING}|'[^']*+')[ \t]*+"
_NOT_BRACKETS = re.compile(rf'{_STRING}|[^\[\]{{}}"]++|".*', re.DOTALL)


def _limit(name: str) -> int:
    value = os.environ.get(name) or str(_DEFAULT_LIMITS[name])
    if not value.isdecimal():
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def read_text(path: FilePath) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, without a byte-order mark and with plain line ends."""
    limit = _limit("ASCEMU_MAX_FILE_BYTES")
    too_large = InputError(f"{path} is larger than the limit of {limit} bytes; set ASCEMU_MAX_FILE_BYTES to raise it")
    data = bytearray()
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large
            while len(data) <= limit and (piece := file.read(_READ_BYTES)):  # a pipe has no size to ask for
                data += piece
    except (OSError, ValueError) as error:
        if error is too_large:
            raise
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > limit:
        raise too_large
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            if "\0" not in text:
                return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path} is not a text file; save it as UTF-8")


def _too_deep(source: str) -> InputError:
    limit = _limit("ASCEMU_MAX_NESTING")
    return InputError(f"{source} nests deeper than the limit of {limit}; set ASCEMU_MAX_NESTING to raise it")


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
    """JSON, forgiving trailing commas and comments. `source` names the text in messages."""
    if "//" in text or "/*" in text:
        text = _COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    depth, limit = 0, _limit("ASCEMU_MAX_NESTING")
    for bracket in _NOT_BRACKETS.sub("", text):
        depth += 1 if bracket in "[{" else -1
        if depth > limit:
            raise _too_deep(source)
    try:
        try:
            return json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError:
            tidied = _TRAILING_COMMA.sub(lambda found: found[1] or " ", text)
            return json.loads(tidied, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InputError(f"{source} is not valid JSON: {error.msg} ({line}column {error.colno})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from None


def read_json(path: FilePath) -> Any:
    return parse_json(read_text(path), str(path))


def read_toml(path: FilePath) -> dict[str, Any]:
    text = read_text(path)
    # The parser takes quadratic time over a key of many dotted parts.
    if re.search(f"(?:{_KEY_PART}){{{min(_limit('ASCEMU_MAX_NESTING'), len(text)) + 1}}}", text):
        raise _too_deep(str(path))
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(str(path)) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    level: list[Any] = [table]
    for _ in range(_limit("ASCEMU_MAX_NESTING")):
        members = (each for one in level for each in (one.values() if isinstance(one, dict) else one))
        level = [each for each in members if isinstance(each, dict | list)]
        if not level:
            return table
    raise _too_deep(str(path))


def known_keys(table: Any, known: Iterable[str], source: str) -> dict[str, Any]:
    """`table` with its keys spelled as in `known`, whatever their letter case. Any other key is refused."""
    if not isinstance(table, Mapping):
        raise InputError(f"{source} must be a table of keys and values, not {type(table).__name__}")
    spelling = {each.lower(): each for each in known}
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

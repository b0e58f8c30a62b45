"""Stored JSON back into dataclasses, with every value checked against its annotation."""

from __future__ import annotations

import dataclasses
import reprlib
import types
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from ascemu.errors import InputError
from ascemu.files import known_keys

T = TypeVar("T")
_LARGEST = 1 << 63
_SMALLEST = 1e-30  # so that no ratio of stored numbers overflows
_WANTED = {
    int: "a whole number from 0",
    float: "a number from 0",
    str: "text",
    bool: "true or false",
    list: "a list",
    tuple: "a list",
    dict: "a table of keys and values",
}


class NewerFormatError(InputError):
    def __str__(self) -> str:
        source, version, newest = self.args
        return f"{source} has format version {version}, which is newer than this ascemu reads ({newest}); upgrade it"


def unwrap(data: Any, name: str, newest: int, source: str) -> dict[str, Any]:
    """The keys of a stored document other than its `format`, which must be `name`, and its `version`."""
    body = {str(key).strip().lower(): value for key, value in data.items()} if isinstance(data, Mapping) else {}
    found, version = body.pop("format", None), body.pop("version", None)
    if found != name:
        what = f"its format is {reprlib.repr(found)}" if found else "it names no format"
        raise InputError(f"{source} is not an {name.replace('-', ' ')}: {what}")
    if type(version) is not int or version < 1:
        raise InputError(f"{source}: the format version must be a whole number from 1, not {reprlib.repr(version)}")
    if version > newest:
        raise NewerFormatError(source, version, newest)
    return body


def plain(value: Any) -> Any:
    """Dataclasses as dictionaries, all the way down. Several times faster than `dataclasses.asdict`."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls)


def decode(cls: type[T], data: Any, where: str) -> T:
    """An instance of the dataclass `cls`. A key may be missing only if its field has a default."""
    hints = _annotations(typing.cast(type, cls))
    given = known_keys(data, hints, where)
    for field in dataclasses.fields(typing.cast(Any, cls)):
        if field.name not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{where} lacks the key {field.name!r}")
    return cls(**{name: _value(hints[name], value, f"{where}, {name}") for name, value in given.items()})


def _value(hint: Any, value: Any, where: str) -> Any:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any:
        return value
    if kind is types.UnionType:  # always `X | None`
        return None if value is None else _value(inner[0], value, where)
    if dataclasses.is_dataclass(kind):
        return decode(hint, value, where)
    if kind in (list, tuple) and type(value) is list:
        return kind(_value(inner[0], each, f"{where}[{index}]") for index, each in enumerate(value))
    if kind is dict and type(value) is dict:
        return {key: _value(inner[1], each, f"{where}, {key}") for key, each in value.items()}
    if kind in (int, float) and type(value) in (int, kind) and (value == 0 or _SMALLEST < value < _LARGEST):
        return value
    if kind in (str, bool) and type(value) is kind:
        return value
    raise InputError(f"{where} must be {_WANTED[kind]}, not {reprlib.repr(value)}")

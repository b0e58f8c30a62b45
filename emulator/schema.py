"""Parsed JSON or TOML as typed dataclasses, and back. msgspec checks the values; keys match in any letter case."""

from __future__ import annotations

import functools
import json
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ascemu.errors import InputError
from ascemu.files import known_keys

T = TypeVar("T")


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
    """`value` as JSON holds it: dataclasses as dictionaries, and tuples as lists."""
    return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_builtin)))


def _builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def decode(cls: type[T], data: Any, source: str) -> T:
    """An instance of a dataclass, or of any other type that msgspec knows. A field with a default may be left out."""
    try:
        return msgspec.convert(_with_known_keys(data, _type_info(cls), source), cls)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        where = f"{source}, {place.strip('.`')}" if place else source
        raise InputError(f"{where}: {problem[0].lower()}{problem[1:]}") from None


_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


def _with_known_keys(data: Any, kind: inspect.Type, where: str) -> Any:
    """`data` with each table's keys spelled as its class spells them. msgspec alone offers no nearest key."""
    if isinstance(kind, inspect.Metadata):
        return _with_known_keys(data, kind.type, where)
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            data = _with_known_keys(data, member, where)
    elif isinstance(data, list) and isinstance(kind, inspect.CollectionType):
        return [_with_known_keys(item, kind.item_type, f"{where}[{index}]") for index, item in enumerate(data)]
    elif isinstance(data, dict) and isinstance(kind, inspect.DictType):
        return {key: _with_known_keys(item, kind.value_type, f"{where}, {key}") for key, item in data.items()}
    elif isinstance(data, dict) and isinstance(kind, inspect.DataclassType | inspect.StructType):
        fields = {field.encode_name: field.type for field in kind.fields}
        table = known_keys(data, fields, where)
        return {key: _with_known_keys(item, fields[key], f"{where}, {key}") for key, item in table.items()}
    return data

"""A call of one host function, as the words that operator/main.cpp reads."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascemu.ops import require

_STORED_AS = {"bool": np.bool_, "int": np.int64, "float": np.float32}
_WORD = 8


class HostTensor(NamedTuple):
    type: int
    format: int
    shape: Sequence[int]
    values: bytes = b""


Tensors = Sequence[Sequence[HostTensor]]  # for each declared input or output, those that the call has


def encode_call(role: str, operator: str, inputs: Tensors, outputs: Tensors, attributes: Sequence[bytes]) -> bytes:
    texts = (_counted(encode_attribute(role, text, "string")) for text in (role, operator))
    return b"".join((*texts, _tensors(inputs), _tensors(outputs), words(len(attributes)), *map(_counted, attributes)))


def encode_attribute(name: str, value: Any, kind: str) -> bytes:
    """As operator/tensors.h reads it."""
    if kind == "string":
        return value.encode(errors="surrogateescape") + b"\0"
    if kind == "list_list_int":
        rows = [encode_attribute(name, row, "list_int") for row in value]
        offsets = list(itertools.accumulate(map(len, rows), initial=_WORD * (1 + len(rows))))
        return b"".join((words(len(rows), *offsets[:-1]), *rows))
    is_list, element = kind.startswith("list_"), kind.removeprefix("list_")
    fits = element != "int" or all(-(1 << 63) <= each < 1 << 63 for each in (value if is_list else [value]))
    require(fits, f"{name} is {value}, which does not fit in 64 bits")
    with np.errstate(over="ignore"):
        return (words(len(value)) if is_list else b"") + np.array(value, _STORED_AS[element]).tobytes()


def words(*numbers: int) -> bytes:
    return np.array([int(each) for each in numbers], np.int64).tobytes()


def _counted(data: bytes) -> bytes:
    padded = data + bytes(-len(data) % _WORD)
    return words(len(padded) // _WORD) + padded


def _tensors(declared: Tensors) -> bytes:
    parts = [words(len(declared))]
    for members in declared:
        parts.append(words(len(members)))
        parts += (words(one.type, one.format, len(one.shape), *one.shape) + _counted(one.values) for one in members)
    return b"".join(parts)

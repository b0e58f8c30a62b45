"""One line of assembly text: `mnemonic.types memory[address], ... value ... keyword=value ... # comment`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ascemu.errors import InputError, unknown
from ascemu.isa import dtypes
from ascemu.isa.dtypes import DType
from ascemu.isa.machine import Space

Value = bool | int | float | str | tuple["Value", ...]

SUFFIXES = {dtype: "bf16" if dtype is dtypes.bfloat16 else f"{dtype.kind}{dtype.bits}" for dtype in dtypes.ALL}
_TYPES = (
    {suffix: dtype for dtype, suffix in SUFFIXES.items()}
    | {f"s{dtype.bits}": dtype for dtype in dtypes.ALL if dtype.is_signed()}
    | {dtype.name: dtype for dtype in dtypes.ALL}
    | {"half": dtypes.float16, "float": dtypes.float32}
)
MEMORIES = {space.name.lower(): space for space in Space}

_ARGUMENT = re.compile(
    r"""[\s,]*(?:
        (?P<memory>\w+)\[(?P<address>[^][]*)]
      | (?:(?P<keyword>\w+)\s*=\s*)? (?P<value>\[[^][]*] | [\w.+-]+)
    )(?=[\s,]|$)""",
    re.VERBOSE,
)
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_LONGEST_LINE = 10_000
_FIRST_IN_HEX = 1 << 20


@dataclass(frozen=True)
class Address:
    space: Space
    byte: int

    def __str__(self) -> str:
        return f"{self.space.name.lower()}[{f'{self.byte:#x}' if self.byte else 0}]"


@dataclass(frozen=True)
class Statement:
    """What a line says. `words` are the values that it gives without a keyword, as in `set_flag MTE2_V 0`."""

    mnemonic: str
    types: tuple[DType, ...] = ()
    operands: tuple[Address, ...] = ()
    words: tuple[Value, ...] = ()
    keywords: Mapping[str, Value] = field(default_factory=dict)

    def __str__(self) -> str:
        parts = [
            ".".join([self.mnemonic, *(SUFFIXES[dtype] for dtype in self.types)]),
            ", ".join(map(str, self.operands)),
            *map(_written, self.words),
            *(f"{name}={_written(value)}" for name, value in self.keywords.items()),
        ]
        return " ".join(filter(None, parts))


def _written(value: Value) -> str:
    if isinstance(value, tuple):
        return f"[{','.join(map(_written, value))}]"
    return f"{value:#x}" if type(value) is int and value >= _FIRST_IN_HEX else str(value)


def parse(line: str) -> Statement | None:
    """None for a line that is blank or only a comment."""
    text = line.partition("#")[0].strip()
    if not text:
        return None
    if len(text) > _LONGEST_LINE:
        raise InputError(f"the line has {len(text):,} characters, and the limit is {_LONGEST_LINE:,}")
    head = text.split(maxsplit=1)[0]
    mnemonic, *suffixes = head.lower().split(".")
    operands: list[Address] = []
    words: list[Value] = []
    keywords: dict[str, Value] = {}
    at, text = len(head), text.rstrip(", \t")
    while at < len(text):
        found = _ARGUMENT.match(text, at)
        if found is None:
            raise InputError(f"cannot read {text[at:].strip()[:40]!r}; write an operand as ub[0], a field as mask=3")
        if found["memory"]:
            operands.append(Address(memory_named(found["memory"]), _address(found["address"])))
        elif found["keyword"] is None:
            words.append(_value(found["value"]))
        elif found["keyword"] in keywords:
            raise InputError(f"{found['keyword']} is given twice")
        else:
            keywords[found["keyword"]] = _value(found["value"])
        at = found.end()
    return Statement(mnemonic, tuple(map(type_named, suffixes)), tuple(operands), tuple(words), keywords)


def memory_named(name: str) -> Space:
    if name.lower() not in MEMORIES:
        raise InputError(unknown("memory", name, MEMORIES))
    return MEMORIES[name.lower()]


def type_named(suffix: str) -> DType:
    if suffix not in _TYPES:
        raise InputError(unknown("type", suffix, _TYPES))
    return _TYPES[suffix]


def _address(text: str) -> int:
    address = _value(text.strip())
    if type(address) is not int:
        raise InputError(f"an address is a whole number of bytes, not {text!r}")
    return address


def _value(text: str) -> Value:
    if text.startswith("["):
        return tuple(map(_value, text[1:-1].replace(",", " ").split()))
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for read in (int, lambda text: int(text, 0), float):
        try:
            return read(text)
        except ValueError:
            continue
    if not _NAME.fullmatch(text):
        raise InputError(f"{text[:40]!r} is neither a number nor a name")
    return text

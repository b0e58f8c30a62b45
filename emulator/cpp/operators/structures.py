"""Tiling structures: their fields, from the host program's debug information, and the values in their bytes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu.cpp.operators.element_types import BY_NUMBER, NUMBER_OF
from ascemu.ops import TensorSpec, require

if TYPE_CHECKING:
    from elftools.dwarf.die import DIE

_LAYOUT = re.compile(r"ascemu::TilingLayout<.*, (\d+)U?>")  # see operator/notes.h
_ENCODINGS = {2: "bool", 4: "float{}", 5: "int{}", 6: "int{}", 7: "uint{}", 8: "uint{}"}  # DWARF's, for base types
_HALVES = {"Float16<5>": "float16", "Float16<8>": "bfloat16"}
_STRUCTURES = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


@dataclass(frozen=True)
class Member:
    """`shape` is empty unless it is an array. A base class or an anonymous union has no name."""

    name: str
    type: Structure | str
    offset: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Field:
    """A number or an array of them, at any depth of a structure. `path` is as in "cube.baseM"."""

    path: str
    dtype: str
    offset: int
    shape: tuple[int, ...]

    @property
    def value_type(self) -> str:
        """Its type as an option."""
        scalar = "bool" if self.dtype == "bool" else "float" if "float" in self.dtype else "int"
        return f"list_{scalar}" if self.shape else scalar

    @property
    def end(self) -> int:
        return self.offset + TensorSpec(self.shape, self.dtype).nbytes

    def _within(self, data: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(data, TensorSpec((), self.dtype).dtype, math.prod(self.shape), self.offset)

    def read(self, data: bytes | bytearray) -> Any:
        values = self._within(data)
        # The shortest decimal that gives a float's bits, and not all the digits that it has as a double.
        plain = [float(str(each)) for each in values] if "float" in self.dtype else values.tolist()
        return plain if self.shape else plain[0]

    def write(self, data: bytearray, value: Any) -> None:
        """A list replaces an array's first elements."""
        place, values = self._within(data), value if self.shape else [value]
        require(len(values) <= place.size, f"{self.path} has {place.size} elements, not {len(values)}")
        if place.dtype.kind in "iu":
            limits = np.iinfo(place.dtype)
            fits = all(limits.min <= each <= limits.max for each in values)
            require(fits, f"{self.path} is of type {self.dtype}, which cannot hold {value}")
        place[: len(values)] = values


@dataclass(frozen=True)
class Structure:
    name: str
    size: int
    members: tuple[Member, ...]
    from_macros: bool  # BEGIN_TILING_DATA_DEF made it, so the kernel has no definition of its own

    def fields(self, prefix: str = "", start: int = 0) -> Iterator[Field]:
        for member in self.members:
            path, offset = prefix + member.name, start + member.offset
            if isinstance(member.type, str):
                yield Field(path, member.type, offset, member.shape)
            elif member.shape:
                for index in range(math.prod(member.shape)):
                    yield from member.type.fields(f"{path}[{index}].", offset + index * member.type.size)
            else:
                yield from member.type.fields(f"{path}." if member.name else path, offset)

    def with_inner(self) -> Iterator[Structure]:
        """The structures that it contains, and then itself."""
        for member in self.members:
            if isinstance(member.type, Structure):
                yield from member.type.with_inner()
        yield self

    def definition(self) -> str:
        """C++ for a kernel."""
        lines = []
        for member in (each for each in self.members if each.name):
            kind = member.type.name if isinstance(member.type, Structure) else _in_cpp(member.type)
            lines.append(f"    {kind} {member.name}{''.join(f'[{size}]' for size in member.shape)} = {{}};")
        return "\n".join((f"struct {self.name} {{", *lines, "};"))


def _in_cpp(dtype: str) -> str:
    return BY_NUMBER[NUMBER_OF[dtype]].in_kernels


def read_structures(executable: Path) -> dict[int, Structure]:
    """Those that the host code registers or writes, by the numbers that it gives them."""
    from elftools.elf.elffile import ELFFile

    with executable.open("rb") as file:
        dwarf = ELFFile(file).get_dwarf_info()
        structures = {}
        for name, entry in (dwarf.get_pubtypes() or {}).items():
            if found := _LAYOUT.fullmatch(name):
                pointer = _type_of(next(_children(dwarf.get_DIE_from_lut_entry(entry), "DW_TAG_member")))
                structures[int(found[1])] = _structure(_type_of(pointer))
    return structures


def _value(die: DIE, attribute: str, default: Any = None) -> Any:
    found = die.attributes.get(f"DW_AT_{attribute}")
    return default if found is None else found.value


def _name(die: DIE) -> str:
    return _value(die, "name", b"").decode()


def _children(die: DIE, *tags: str) -> Iterator[DIE]:
    return (each for each in die.iter_children() if each.tag in tags)


def _type_of(die: DIE) -> DIE:
    """Without aliases and qualifiers. An enumeration counts as its integers."""
    die = die.get_DIE_from_attribute("DW_AT_type")
    is_final = die.tag in ("DW_TAG_base_type", "DW_TAG_array_type", "DW_TAG_pointer_type", *_STRUCTURES)
    return die if is_final or "DW_AT_type" not in die.attributes else _type_of(die)


def _structure(die: DIE) -> Structure:
    parts = _children(die, "DW_TAG_member", "DW_TAG_inheritance")
    members = [member for each in parts if (member := _member(each))]
    if die.tag == "DW_TAG_union_type":
        del members[1:]  # the others are its other spellings
    bases = [each.type.name for each in members if not each.name and isinstance(each.type, Structure)]
    from_macros = any(name.startswith("HostTilingData<") for name in bases)
    return Structure(_name(die), _value(die, "byte_size", 0), tuple(members), from_macros)


def _member(die: DIE) -> Member | None:
    """None for what is static, or has no numbers in whole bytes: a bit field or a pointer."""
    if _value(die, "declaration") or _value(die, "bit_size"):
        return None
    kind, shape = _type_of(die), []
    while kind.tag == "DW_TAG_array_type":
        ranges = _children(kind, "DW_TAG_subrange_type")
        shape += [_value(each, "count", _value(each, "upper_bound", -1) + 1) for each in ranges]
        kind = _type_of(kind)
    element: Structure | str
    if kind.tag in _STRUCTURES:
        element = _HALVES.get(_name(kind)) or _structure(kind)
    else:
        element = _ENCODINGS.get(_value(kind, "encoding"), "").format(8 * _value(kind, "byte_size", 0))
        if element not in NUMBER_OF:
            return None
    return Member(_name(die), element, _value(die, "data_member_location", 0), tuple(shape))

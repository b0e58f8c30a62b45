"""The tiling that a project's host code chose, and the options that change it."""

from __future__ import annotations

import keyword
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ascemu import ops
from ascemu.chips import Chip
from ascemu.cpp.build import Request
from ascemu.cpp.operators.definition import free_name
from ascemu.cpp.operators.structures import Field, Structure
from ascemu.isa.machine import Space

# What an option may change besides a field. With their spaces, they are the path of none.
KEY, BLOCKS, WORKSPACE, _CORES, _UB = "tiling key", "block count", "workspace bytes", "AI Cores", "UB bytes"
_ANY_INTEGER = -(1 << 63)  # a field's own type sets its range


@dataclass(frozen=True)
class Launch:
    """What running a tiling takes. `initial` has the value that each output starts with, if any."""

    request: Request
    entry: str
    data: bytes
    initial: tuple[float | None, ...]


@dataclass(frozen=True, kw_only=True)
class ProjectTiling(ops.Tiling):
    """`fields` has each field of the tiling structure, which is also an attribute.

    `template` has the kernel's template arguments, and `overridden` the host's value of all that the call has changed.
    """

    key: int = 0
    fields: Mapping[str, Any] = field(default_factory=dict)
    template: Mapping[str, str] = field(default_factory=dict)
    overridden: Mapping[str, Any] = field(default_factory=dict)
    launch: Launch | None = field(default=None, repr=False)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["fields"][name]
        except KeyError:
            raise AttributeError(f"the tiling has no field {name}") from None

    def shown(self) -> dict[str, str]:
        arguments = ", ".join(f"{name} = {value}" for name, value in self.template.items())
        key = f"{self.key} ({arguments})" if arguments else self.key
        values = {KEY: key, BLOCKS: self.blocks, WORKSPACE: self.workspace, **self.fields}
        hosts = {name: f", in place of {_text(value)}" for name, value in self.overridden.items()}
        return {name: _text(value) + hosts.get(name, "") for name, value in values.items()}


def _text(value: Any) -> str:
    """An array's equal last elements are counted."""
    if not isinstance(value, list):
        return str(value)
    end = next((at + 1 for at in reversed(range(len(value))) if value[at] != value[-1]), 0)
    repeats = len(value) - end
    return str(value) if repeats < 4 else f"[{', '.join([*map(str, value[:end]), f'{value[-1]} x {repeats}'])}]"


def _halvings(value: int, count: int) -> list[int]:
    return sorted({max(1, value >> step) for step in range(count)})


def _core_counts(chip: Chip) -> list[int]:
    return _halvings(chip.cube_cores, 4)


def _ub_sizes(chip: Chip) -> list[int]:
    return _halvings(chip.capacity[Space.UB], 4)


class Overrides:
    """An option for each thing that a tiling function sets, and two for what it is told of the chip."""

    def __init__(self, structures: Iterable[Structure], taken: set[str]) -> None:
        self.options: list[ops.Option] = []
        self._names: dict[str, str] = {}  # of the options, by what each changes
        self._taken = taken
        self._add(_CORES, "platform_cores", "the AI Cores that the tiling function is told of", values=_core_counts)
        self._add(_UB, "platform_ub", "the bytes of UB that it is told of", values=_ub_sizes)
        self._add(BLOCKS, "blocks", "the blocks to launch")
        self._add(KEY, "tiling_key", "the tiling key", minimum=0)
        self._add(WORKSPACE, "workspace", "the workspace's bytes", minimum=0)
        for structure in structures:
            for each in (each for each in structure.fields() if each.path not in self._names):
                name = each.path.replace("].", "_")
                meaning = f"{each.dtype}{list(each.shape) or ''} {each.path} of {structure.name}"
                name = f"tiling_{name}" if name in taken or keyword.iskeyword(name) else name
                self._add(each.path, name, meaning, type=each.value_type, minimum=_ANY_INTEGER)

    def _add(self, what: str, name: str, meaning: str, **details: Any) -> None:
        self._names[what] = free_name(name, self._taken)
        self.options.append(ops.Option(self._names[what], help=meaning, **details))

    def chosen(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a call's values that are these options, by what each changes."""
        return {what: values[name] for what, name in self._names.items() if name in values}


def told_chip(chip: Chip, changes: dict[str, Any]) -> Chip:
    """The chip as the tiling function is to see it. This takes its two entries out of `changes`."""
    cores, size = changes.pop(_CORES, chip.cube_cores), changes.pop(_UB, chip.capacity[Space.UB])
    if (cores, size) == (chip.cube_cores, chip.capacity[Space.UB]):
        return chip
    ops.require(cores <= chip.cube_cores, f"platform_cores is {cores}, but {chip.name} has {chip.cube_cores}")
    ops.require(size <= chip.capacity[Space.UB], f"platform_ub is {size}, but {chip.name} has less")
    vectors = cores * chip.vector_cores // chip.cube_cores
    return chip.varied({"cores.cube": cores, "cores.vector": vectors, "memory.ub_bytes": size})


def changed_data(data: bytes, fields: Iterable[Field], changes: Mapping[str, Any]) -> bytes:
    changed, by_path = bytearray(data), {each.path: each for each in fields}
    for path, value in changes.items():
        ops.require(path in by_path, f"the tiling of this call has no field {path}; it has {', '.join(by_path)}")
        by_path[path].write(changed, value)
    return bytes(changed)

"""An operator's definition, from the settings that its OpDef makes, and the `ops.Prototype` that stands for it."""

from __future__ import annotations

import copy
import itertools
import keyword
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.cpp.operators.element_types import BY_NUMBER
from ascemu.errors import InputError
from ascemu.isa.arch import ArchSpec
from ascemu.ops.prototype import REQUIRED, RESERVED_NAMES

Note = tuple[str, Sequence[Any]]
_Parts = dict[str, dict[str, dict[str, Any]]]  # the settings, by section and by the part's name

_OPTIONAL, _REQUIRED, _DYNAMIC = 1, 2, 3  # as in operator/definition.h
_KINDS = {_OPTIONAL: "optional", _DYNAMIC: "dynamic"}
_FORMAT_ND = 2
_CONVERTERS: dict[str, Any] = {"bool": bool, "int": int, "float": lambda value: float(str(np.float32(value)))}
# Names that AddConfig takes for chips of one architecture.
_SAME_FAMILY = {"ASCEND910_93": "ASCEND910B", "ASCEND910_95": "ASCEND950"}


@dataclass(frozen=True)
class Parameter:
    """An input or an output. Its other fields are the settings of operator/definition.h."""

    name: str
    kind: int = _REQUIRED
    types: Sequence[int] = ()
    any_types: Sequence[int] = ()  # each of these goes with every combination of the others
    formats: Sequence[int] = ()
    any_formats: Sequence[int] = ()
    type_of: str = ""
    shape_of: str = ""
    values_needed: bool = False
    passed_as: str = ""
    shape_is_computed: bool = False
    initial: Sequence[float] = ()


@dataclass(frozen=True)
class Combination:
    """The type, the format and any initial value of each input and then each output."""

    types: tuple[int, ...]
    formats: tuple[int, ...]
    initial: tuple[float | None, ...]


@dataclass(frozen=True)
class Definition:
    """As it is on one architecture. `functions` names the host functions that it has."""

    name: str
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    attributes: Sequence[Mapping[str, Any]]
    chips: Sequence[str]
    functions: Collection[str]
    extras: Mapping[str, str] = field(default_factory=dict)

    def runs_on(self, spec: ArchSpec) -> bool:
        return not self.chips or any(_is_for(chip, spec) for chip in self.chips)

    def combinations(self) -> list[Combination]:
        """Those whose types arrays can have. Of two with the same types, the one with more plain formats is first."""
        tensors = [*self.inputs, *self.outputs]
        free = [index for index, each in enumerate(tensors) if each.any_types]
        found = []
        for row in range(max(len(listed) for each in tensors for listed in (each.types, each.formats, [0]))):
            for chosen in itertools.product(*(tensors[index].any_types for index in free)):
                types: dict[int, int] = dict(zip(free, chosen, strict=True))
                for index, each in enumerate(tensors):
                    if index not in types:
                        types[index] = types[self._leader(each)] if each.type_of else self._type_at(each, row)
                formats = tuple(_at(each.formats, row, _at(each.any_formats, 0, _FORMAT_ND)) for each in tensors)
                initial = tuple(_at(each.initial, row, None) for each in tensors)
                found.append(Combination(tuple(types[index] for index in range(len(tensors))), formats, initial))
        best: dict[tuple[int, ...], Combination] = {}
        for one in (each for each in found if BY_NUMBER.keys() >= set(each.types)):
            best[one.types] = max(best.get(one.types, one), one, key=lambda each: each.formats.count(_FORMAT_ND))
        if not best:
            raise InputError(f"{self.name} has no combination of types that NumPy arrays can hold")
        return list(best.values())

    def _leader(self, follower: Parameter) -> int:
        earlier = [each.name for each in itertools.takewhile(lambda each: each is not follower, self.inputs)]
        if follower.type_of not in earlier:
            raise InputError(f"{self.name}: {follower.name} follows {follower.type_of}, which is no earlier input")
        return earlier.index(follower.type_of)

    def _type_at(self, tensor: Parameter, row: int) -> int:
        if not tensor.types or 1 < len(tensor.types) <= row:
            count = len(tensor.types)
            raise InputError(f"{self.name}: {tensor.name} lists {count} types; give it one for each combination")
        return _at(tensor.types, row, None)

    def prototype(self, partial: Collection[str]) -> ops.Prototype:
        """`partial` names outputs that the kernel need not write in full."""
        if not self.outputs:
            raise InputError(f"{self.name} has no output; operators that only change their inputs are not supported")
        combinations, taken = self.combinations(), set(RESERVED_NAMES)
        types = [[BY_NUMBER[each].name for each in row] for row in zip(*(c.types for c in combinations), strict=True)]
        inputs = {}
        for each, dtypes in zip(self.inputs, types, strict=False):
            kind = _KINDS.get(each.kind, "required")
            inputs[each.name] = ops.Tensor(free_name(each.name, taken), dtypes, kind, on_host=each.values_needed)
        attributes = [_attribute(free_name(each["name"], taken), each) for each in self.attributes]
        outputs = []
        for each, dtypes in zip(self.outputs, types[len(self.inputs) :], strict=True):
            same = inputs.get(each.name)
            in_place = same and same.kind == "required" and list(same.dtypes) == dtypes
            name = same.name if same and in_place else "out" if each.name == "out" else free_name(each.name, taken)
            is_partial = bool(each.initial) or each.shape_is_computed or each.name in partial
            outputs.append(
                ops.Tensor(name, dtypes, "dynamic" if each.kind == _DYNAMIC else "required", None, is_partial)
            )
        return ops.Prototype(self.name, list(inputs.values()), outputs, attributes)


def free_name(wanted: str, taken: set[str]) -> str:
    """A Python name that is not yet taken, as `lambda_` for `lambda`. It is taken from now on."""
    name = re.sub(r"\W+", "_", wanted)
    while name in taken or keyword.iskeyword(name):
        name += "_"
    taken.add(name)
    return name


def _at(listed: Sequence[Any], row: int, default: Any) -> Any:
    return listed[row % len(listed)] if listed else default


def _is_for(chip: str, spec: ArchSpec) -> bool:
    return _SAME_FAMILY.get(chip.upper(), chip.upper()) == spec.soc_version


def _attribute(name: str, settings: Mapping[str, Any]) -> ops.Attribute:
    kind = settings.get("type", "")
    default = REQUIRED
    if "default" in settings:
        default = _converted(settings["default"], kind)
    elif settings.get("kind") == _OPTIONAL:
        default = _converted(() if kind.startswith("list_") else "" if kind == "string" else 0, kind)
    return ops.Attribute(name, kind, default, settings.get("help", ""))


def _converted(value: Any, kind: str) -> Any:
    if kind.startswith("list_"):
        return [_converted(each, kind.removeprefix("list_")) for each in value]
    return _CONVERTERS.get(kind, str)(value)


def read_definitions(notes: Iterable[Note], spec: ArchSpec) -> dict[str, Definition]:
    """From what the host program notes as it starts."""
    owners: dict[int, _Parts] = defaultdict(lambda: defaultdict(dict))
    by_operator: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for kind, values in notes:
        if kind == "setting":
            owner, section, name, setting, value = values
            settings = owners[owner][section].setdefault(name, {})
            if setting == "default_row":
                setting, value = "default", (*settings["default"], value)
            settings[setting] = value
        elif kind == "copy":
            owners[values[0]] = copy.deepcopy(owners[values[1]])
        elif kind in ("operator", "function", "depends", "chip"):
            by_operator[values[0]][kind].append(values[1:] if kind == "chip" else values[1])
    definitions = {}
    for name, noted in by_operator.items():
        for number in noted["operator"]:
            config = next((owners[each] for chip, each in noted["chip"] if _is_for(chip, spec)), owners[-1])
            own = owners[number]
            inputs, outputs = (
                [settings | config[section].get(part, {}) for part, settings in own[section].items()]
                for section in ("inputs", "outputs")
            )
            needed: dict[str, Any] = {"values_needed": True}
            definitions[name] = Definition(
                name,
                [Parameter(**each | (needed if at in noted["depends"] else {})) for at, each in enumerate(inputs)],
                [Parameter(**each) for each in outputs],
                list(own["attributes"].values()),
                [chip for chip, _ in noted["chip"]],
                noted["function"],
                {key: settings["value"] for key, settings in config["extras"].items()},
            )
    return definitions

"""Tiling keys that stand for a kernel's template arguments, as ASCENDC_TPL_ARGS_DECL declares them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ascemu.cpp.operators.element_types import BY_NUMBER
from ascemu.ops import OperatorError, require

_RANGES, _LIST = 0, 1  # how ASCENDC_TPL_UINT_DECL gives its values; the third way is ranges and then a list
_FIRST_HINT = 1000  # ASCENDC_TPL_INPUT and ASCENDC_TPL_OUTPUT give numbers from here
# The qualifier for each kernel type of operator/template_key.h.
_QUALIFIERS = {0: "__vector__", 1: "__cube__", 4: "__mix__(0, 1)", 5: "__mix__(1, 0)"}
_QUALIFIERS |= {6: "__mix__(1, 1)", 7: "__mix__(1, 2)"}


@dataclass(frozen=True)
class KeyPart:
    """A template parameter with the values that it may have. `kind` is one of those of operator/template_key.h."""

    kind: str
    name: str
    bits: int
    values: Sequence[int]

    @classmethod
    def noted(cls, kind: str, name: str, bits: int, given: Sequence[int]) -> KeyPart:
        if kind != "uint":
            return cls(kind, name, bits, [each for each in given if each < _FIRST_HINT or kind == "number"])
        if given[0] == _LIST:
            return cls(kind, name, bits, given[1:])
        end = 2 + 2 * given[1]
        ranges = (range(low, high + 1) for low, high in zip(given[2:end:2], given[3:end:2], strict=False))
        listed = () if given[0] == _RANGES else given[end:]
        return cls(kind, name, bits, [*(value for each in ranges for value in each), *listed])

    def code_of(self, value: int) -> int:
        """An unsigned parameter is coded by its place among the declared values, and any other by its value."""
        if self.kind != "uint":
            return value
        require(value in self.values, f"the template parameter {self.name} is {value}, which is not declared for it")
        return self.values.index(value)

    def value_of(self, code: int) -> int | None:
        return code if self.kind != "uint" else self.values[code] if code < len(self.values) else None


@dataclass(frozen=True)
class Instance:
    """One build of a kernel template. `qualifier` gives its kernel type, if the declaration does."""

    arguments: dict[str, str]
    qualifier: str = ""


@dataclass
class TemplateKeys:
    """`selections` are the combinations for which the vendor's build makes a kernel."""

    parameters: Sequence[KeyPart]
    selections: list[Sequence[KeyPart]] = field(default_factory=list)

    def encode(self, values: Sequence[int]) -> int:
        """The first parameter has the lowest bits."""
        names = ", ".join(each.name for each in self.parameters)
        require(len(values) == len(self.parameters), f"the tiling key is given {len(values)} values for {names}")
        key = 0
        for parameter, value in reversed(list(zip(self.parameters, values, strict=True))):
            code = parameter.code_of(value)
            reason = f"the template parameter {parameter.name} is {value}, which needs more than {parameter.bits} bits"
            require(code < 1 << parameter.bits, reason)
            key = key << parameter.bits | code
        return key

    def instance(self, key: int) -> Instance:
        values, rest = {}, key
        for parameter in self.parameters:
            rest, code = divmod(rest, 1 << parameter.bits)
            values[parameter.name] = parameter.value_of(code)
        if rest or None in values.values():
            raise OperatorError(f"the tiling key {key} stands for no values of {', '.join(values)}")
        known = {name: value for name, value in values.items() if value is not None}
        chosen = next((each for each in self.selections or [()] if _allows(each, known)), None)
        if chosen is None:
            shown = ", ".join(f"{name} = {value}" for name, value in known.items())
            raise OperatorError(f"the tiling key {key} has no kernel: ASCENDC_TPL_SEL does not list {shown}")
        kernel_types = (known.get(each.name, each.values[0]) for each in chosen if each.kind == "kernel_type")
        arguments = {each.name: _argument(each, known[each.name]) for each in self.parameters}
        return Instance(arguments, _QUALIFIERS.get(next(kernel_types, -1), ""))


def _allows(selection: Sequence[KeyPart], values: dict[str, int]) -> bool:
    return all(values[each.name] in each.values for each in selection if each.name in values)


def _argument(parameter: KeyPart, value: int) -> str:
    if parameter.kind != "type":
        return str(value)
    require(value in BY_NUMBER, f"the template parameter {parameter.name} is the type {value}, which is not supported")
    return BY_NUMBER[value].in_kernels

"""An operator's prototype: its inputs, outputs and attributes, and the rules that a call must keep."""

from __future__ import annotations

import keyword
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from ascemu.files import InputError, unknown
from ascemu.ops.status import OperatorError, Status, require
from ascemu.ops.tensors import TensorSpec, dtype_name, members

KINDS = ("required", "optional", "dynamic")
SCALAR_TYPES = ("int", "float", "bool", "string", "dtype")
ATTRIBUTE_TYPES = (*SCALAR_TYPES, "list_int", "list_float", "list_bool", "list_string", "list_list_int")
RESERVED_NAMES = ("chip", "out", "strategy")  # the layer's own keywords


class _Default(Enum):
    REQUIRED = "required"


REQUIRED = _Default.REQUIRED


def check_name(name: Any, what: str) -> None:
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name {what}; use a Python identifier that is not a keyword")


@dataclass(frozen=True)
class Tensor:
    """An input or an output.

    `dtypes` run in parallel across a prototype: position i of every tensor is one supported combination, and a single
    type is repeated. A "dynamic" input is a list of tensors of one type. `shape`, if given, fixes the rank: a number
    is that size, and a symbol is the same size wherever it appears.
    """

    name: str
    dtypes: Sequence[str]
    kind: str = "required"
    shape: Sequence[str | int] | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "a tensor")
        spellings = [self.dtypes] if isinstance(self.dtypes, str) else self.dtypes
        object.__setattr__(self, "dtypes", tuple(map(dtype_name, spellings)))
        if not self.dtypes:
            raise InputError(f"{self.name} lists no dtype; give at least one")
        if self.kind not in KINDS:
            raise InputError(f"{self.name}: {unknown('kind', self.kind, KINDS)}")

    def dtype_at(self, combination: int) -> str:
        """The NumPy type that stores this tensor in a combination."""
        name = self.dtypes[combination % len(self.dtypes)]
        return "float16" if name == "complex32" else name


@dataclass(frozen=True)
class Attribute:
    """A value that is part of what the operator computes. With a default of None it may be left out."""

    name: str
    type: str
    default: Any = REQUIRED
    help: str = ""

    def __post_init__(self) -> None:
        check_name(self.name, "an attribute")
        if self.type not in ATTRIBUTE_TYPES:
            raise InputError(f"{self.name}: {unknown('attribute type', self.type, ATTRIBUTE_TYPES)}")
        if self.default is not REQUIRED:
            object.__setattr__(self, "default", self.accept(self.default))

    def accept(self, value: Any) -> Any:
        require(value is not REQUIRED, f"the attribute {self.name} is missing", Status.ACLNN_ERR_PARAM_NULLPTR)
        return None if value is None and self.default is None else typed(value, self.type, self.name)


def typed(value: Any, type_name: str, name: str) -> Any:
    """`value` as a plain Python value of an attribute type. Nothing is rounded or parsed on the way."""
    is_bool = isinstance(value, bool | np.bool_)
    try:
        if type_name.startswith("list_") and isinstance(value, list | tuple | np.ndarray):
            return [typed(member, type_name.removeprefix("list_"), f"each member of {name}") for member in value]
        if type_name == "dtype":
            return dtype_name(value)
        if type_name == "bool" and (is_bool or (isinstance(value, int) and value in (0, 1))):
            return bool(value)
        if type_name == "int" and isinstance(value, numbers.Integral) and not is_bool:
            return int(value)
        if type_name == "float" and isinstance(value, numbers.Real) and not is_bool:
            return float(value)
        if type_name == "string" and isinstance(value, str):
            return value
    except OperatorError:
        raise
    except (InputError, OverflowError, TypeError) as error:
        raise OperatorError(f"{name}: {error}") from None
    raise OperatorError(f"{name} must be of type {type_name}, not {value!r}")


@dataclass(frozen=True)
class Prototype:
    name: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Sequence[Attribute] = ()

    def __post_init__(self) -> None:
        check_name(self.name, "an operator")
        if not self.outputs:
            raise InputError(f"{self.name} has no output; give at least one")
        for name in self.names:
            if self.names.count(name) > 1:
                raise InputError(f"{self.name} uses the name {name!r} twice; rename one")
            if name in RESERVED_NAMES and not (name == "out" and any(name == each.name for each in self.outputs)):
                raise InputError(f"{self.name}: the name {name!r} is reserved for calls; choose another")
        for tensor in self.outputs:
            if tensor.kind == "dynamic":
                raise InputError(f"{self.name}: dynamic outputs such as {tensor.name} are not supported; list each one")
        for tensor in self.tensors:
            if len(tensor.dtypes) not in (1, self.combinations):
                raise InputError(
                    f"{self.name}: {tensor.name} lists {len(tensor.dtypes)} dtypes and another tensor "
                    f"{self.combinations}; the lists run in parallel, so give each {self.combinations} or one"
                )

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def parameters(self) -> list[str]:
        """The names that a call takes, in order."""
        return [tensor.name for tensor in self.inputs] + [attribute.name for attribute in self.attributes]

    @property
    def names(self) -> list[str]:
        return self.parameters + [tensor.name for tensor in self.outputs]

    @property
    def combinations(self) -> int:
        return max(len(tensor.dtypes) for tensor in self.tensors)

    def describe_dtypes(self) -> str:
        """The supported combinations, as in "float16, float32" or "(float16, float32) -> float32"."""
        texts = []
        for index in range(self.combinations):
            names = [tensor.dtypes[index % len(tensor.dtypes)] for tensor in self.tensors]
            inputs, outputs = ", ".join(names[: len(self.inputs)]), ", ".join(names[len(self.inputs) :])
            texts.append(names[0] if len(set(names)) == 1 else f"({inputs}) -> {outputs}")
        return ", ".join(dict.fromkeys(texts))

    def combination_of(self, specs: Mapping[str, Any]) -> int:
        """The first combination that has the types of `specs`, which may leave tensors out."""
        given: dict[str, str] = {}
        for name, value in specs.items():
            for index, spec in enumerate(members(value)):
                first = given.setdefault(name, spec.dtype.name)
                if spec.dtype.name != first:
                    raise OperatorError(
                        f"the tensors of {name} must have one dtype, but {name}[0] is {first} and {name}[{index}] is "
                        f"{spec.dtype.name}",
                        Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE,
                    )
        for index in range(self.combinations):
            if all(tensor.dtype_at(index) == given[tensor.name] for tensor in self.tensors if tensor.name in given):
                return index
        found = ", ".join(f"{name} is {dtype}" for name, dtype in given.items())
        raise OperatorError(
            f"{found}, but the supported dtypes are {self.describe_dtypes()}; convert with .astype",
            Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE,
        )

    def symbols_of(self, specs: Mapping[str, Any]) -> dict[str | int, int]:
        """The size that each shape symbol stands for in these inputs."""
        sizes: dict[str | int, tuple[int, str]] = {}
        for tensor in self.inputs:
            if tensor.shape is not None:
                for spec in members(specs[tensor.name]):
                    _match_shape(tensor.name, tensor.shape, spec, sizes)
        return {symbol: size for symbol, (size, _) in sizes.items()}


def _match_shape(
    name: str, symbols: Sequence[str | int], spec: TensorSpec, sizes: dict[str | int, tuple[int, str]]
) -> None:
    found = f"{name} has shape {list(spec.shape)}"
    pattern = f"[{', '.join(map(str, symbols))}]"
    mismatch = Status.ACL_ERROR_OP_INPUT_NOT_MATCH
    require(spec.ndim == len(symbols), f"{found}, but must be {len(symbols)}-D, {pattern}", mismatch)
    for symbol, size in zip(symbols, spec.shape, strict=True):
        if isinstance(symbol, int):
            require(size == symbol, f"{found}, but must be {pattern}", mismatch)
        else:
            known, owner = sizes.setdefault(symbol, (size, name))
            require(size == known, f"{found}, so {symbol} is {size}, but in {owner} it is {known}", mismatch)

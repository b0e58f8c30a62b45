"""An operator's prototype: its inputs, outputs and attributes, and the rules that a call must keep."""

from __future__ import annotations

import functools
import keyword
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ascemu.errors import InputError, unknown
from ascemu.ops.status import OperatorError, Status, require
from ascemu.ops.tensors import TensorSpec, dtype_name, members
from ascemu.ops.values import typed

KINDS = ("required", "optional", "dynamic")
SCALAR_TYPES = ("int", "float", "bool", "string", "dtype")
ATTRIBUTE_TYPES = (*SCALAR_TYPES, "list_int", "list_float", "list_bool", "list_string", "list_list_int")
RESERVED_NAMES = ("chip", "out", "strategy")  # the layer's own keywords


class _Default(Enum):
    REQUIRED = "required"


REQUIRED = _Default.REQUIRED


def check_name(name: Any, what: str) -> None:
    if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name {what}; use a Python identifier that is not a keyword")


@dataclass(frozen=True)
class Tensor:
    """An input or an output.

    `dtypes` run in parallel across a prototype: position i of every tensor is one supported combination, and a single
    type is repeated. A "dynamic" input is a list of tensors of one type. `shape`, if given, fixes the rank: a number
    is that size, and a symbol is the same size wherever it appears, unless it starts with "_", which is any size.
    A kernel must write all of an output, unless it is `partial`, as when its length depends on the data; the rest of
    an `out` array then keeps its contents. Shape inference and tiling see the values of an input that is `on_host`.
    """

    name: str
    dtypes: Sequence[str]
    kind: str = "required"
    shape: Sequence[str | int] | None = None
    partial: bool = False
    on_host: bool = False

    def __post_init__(self) -> None:
        check_name(self.name, "a tensor")
        spellings = [self.dtypes] if isinstance(self.dtypes, str) else self.dtypes
        object.__setattr__(self, "dtypes", tuple(map(dtype_name, spellings)))
        if not self.dtypes:
            raise InputError(f"{self.name} lists no dtype; give at least one")
        if self.kind not in KINDS:
            raise InputError(f"{self.name}: {unknown('kind', self.kind, KINDS)}")

    def dtype_at(self, combination: int) -> str:
        return self.dtypes[combination % len(self.dtypes)]

    def storage_at(self, combination: int) -> str:
        """The NumPy type that stores it."""
        return self.dtype_at(combination).replace("complex32", "float16")


@dataclass(frozen=True)
class Attribute:
    """A value that is part of what the operator computes. With a default of None it may be left out.

    To any other attribute of a list type, None is the empty list.
    """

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
        if value is None and self.default is None:
            return None
        return typed([] if value is None and self.type.startswith("list_") else value, self.type, self.name)


@dataclass(frozen=True)
class Prototype:
    """An output that has an input's name is that input, updated in place."""

    name: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Sequence[Attribute] = ()

    def __post_init__(self) -> None:
        check_name(self.name, "an operator")
        if not self.name.isascii():
            raise InputError(f"{self.name!r} cannot name an operator; use ASCII letters, digits and underscores")
        if not self.outputs:
            raise InputError(f"{self.name} has no output; give at least one")
        output_names = [tensor.name for tensor in self.outputs]
        for name in self.names:
            if self.names.count(name) > 1 or output_names.count(name) > 1:
                raise InputError(f"{self.name} uses the name {name!r} twice; rename one")
            if name in RESERVED_NAMES and not (name == "out" and name not in self.parameters):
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
        for name in self.in_place:
            source, target = (tensor for tensor in self.tensors if tensor.name == name)
            same_types = all(source.dtype_at(index) == target.dtype_at(index) for index in range(self.combinations))
            if source.kind != "required" or not same_types:
                raise InputError(
                    f"{self.name}: {name} is updated in place, so it must be a required input with the output's dtypes"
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
        return self.parameters + [tensor.name for tensor in self.outputs if tensor.name not in self.in_place]

    @functools.cached_property
    def in_place(self) -> list[str]:
        """The names of the inputs that are also outputs."""
        inputs = {tensor.name for tensor in self.inputs}
        return [tensor.name for tensor in self.outputs if tensor.name in inputs]

    @property
    def combinations(self) -> int:
        return max(len(tensor.dtypes) for tensor in self.tensors)

    def describe_dtypes(self, combinations: Sequence[int] | None = None) -> str:
        """All or some of the combinations, as in "float16, float32" or "(float16, float32) -> float32"."""
        texts = []
        for index in range(self.combinations) if combinations is None else combinations:
            names = [tensor.dtype_at(index) for tensor in self.tensors]
            inputs, outputs = ", ".join(names[: len(self.inputs)]), ", ".join(names[len(self.inputs) :])
            texts.append(names[0] if len(set(names)) == 1 else f"({inputs}) -> {outputs}")
        return ", ".join(dict.fromkeys(texts))

    def combination_named(self, dtype: Any) -> int:
        """The first combination in which the first tensor has `dtype`. A number stands for itself, and None for 0."""
        if dtype is None or (isinstance(dtype, int) and 0 <= dtype < self.combinations):
            return dtype or 0
        name, leading = dtype_name(dtype), self.tensors[0].dtypes
        reason = f"dtype is {name}, but the supported dtypes are {self.describe_dtypes()}"
        require(name in leading, reason, Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE)
        return leading.index(name)

    def combination_of(self, specs: Mapping[str, Any]) -> int:
        """The first combination that has the types of `specs`, which may leave tensors out."""
        given: dict[str, str] = {}
        for name, value in specs.items():
            for index, spec in enumerate(members(value)):
                first = given.setdefault(name, spec.dtype.name)
                if spec.dtype.name != first:
                    raise OperatorError(
                        f"the members of {name} must have one dtype, but {name}[0] is {first} and {name}[{index}] is "
                        f"{spec.dtype.name}",
                        Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE,
                    )
        for index in range(self.combinations):
            if all(tensor.storage_at(index) == given[tensor.name] for tensor in self.tensors if tensor.name in given):
                return index
        found = ", ".join(f"{name} is {dtype}" for name, dtype in given.items())
        raise OperatorError(
            f"{found}, but the supported dtypes are {self.describe_dtypes()}; convert with .astype",
            Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE,
        )

    def symbols_of(self, specs: Mapping[str, Any], combination: int) -> dict[str | int, int]:
        """The size that each shape symbol stands for in these inputs."""
        sizes: dict[str | int, tuple[int, str]] = {}
        for tensor in self.inputs:
            if tensor.shape is not None:
                parts = [2] if tensor.dtype_at(combination) == "complex32" else []
                for spec in members(specs[tensor.name]):
                    _match_shape(tensor.name, [*tensor.shape, *parts], spec, sizes)
        return {symbol: size for symbol, (size, _) in sizes.items()}

    def has_known_shape(self, output: Tensor) -> bool:
        """Whether the required inputs' symbols give this output's shape."""
        symbols = {size for tensor in self.inputs if tensor.kind == "required" for size in tensor.shape or ()}
        if output.shape is None or output.name in self.in_place:
            return output.name in self.in_place
        return all(isinstance(size, int) or (size in symbols and not size.startswith("_")) for size in output.shape)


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
        elif not symbol.startswith("_"):
            known, owner = sizes.setdefault(symbol, (size, name))
            require(size == known, f"{found}, so {symbol} is {size}, but in {owner} it is {known}", mismatch)

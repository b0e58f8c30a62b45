"""Tensors as the host sees them: a shape and an element type, with or without data."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.errors import InputError, unknown
from ascemu.isa import dtypes
from ascemu.ops.status import OperatorError, Status, is_symbolic
from ascemu.runtime.host_tensors import is_foreign, is_torch, read_only, view_of

_NAMES = (*(dtype.name for dtype in dtypes.ALL if dtype.bits >= 8), "bool", "complex32", "complex64", "complex128")
_SPELLINGS = {name: name for name in _NAMES} | {
    "half": "float16",
    "fp16": "float16",
    "bf16": "bfloat16",
    "float": "float32",
    "fp32": "float32",
    "double": "float64",
    "fp64": "float64",
    "int": "int32",
    **{"f16": "float16", "f32": "float32", "f64": "float64"},
    **{"f2": "float16", "f4": "float32"},  # NumPy's, which count bytes
}


def dtype_name(spelling: Any) -> str:
    """The usual name of a NumPy, torch or kernel type, or of a string such as "fp16" or "DT_FLOAT"."""
    text = spelling.__name__ if isinstance(spelling, type) else str(getattr(spelling, "name", spelling))
    bare = text.strip().lower().removeprefix("torch.").removeprefix("acl_").removeprefix("dt_").removesuffix("_t")
    if bare not in _SPELLINGS:
        raise InputError(unknown("dtype", text, _SPELLINGS))
    return _SPELLINGS[bare]


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A tensor without its data. NumPy has no complex32, so that becomes float16 with a last axis of 2."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __init__(self, shape: Iterable[int], dtype: Any) -> None:
        name = dtype_name(dtype)
        shape = tuple(size if is_symbolic(size) else operator.index(size) for size in shape)
        if name == "complex32":
            name, shape = "float16", (*shape, 2)
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "dtype", dtypes.bfloat16.numpy if name == "bfloat16" else np.dtype(name))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __str__(self) -> str:
        return f"{self.dtype.name}{list(self.shape)}"


def each(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to one argument: a tensor, the list of a dynamic input, or None for an absent one."""
    if value is None:
        return None
    return [function(member) for member in value] if isinstance(value, list) else function(value)


def members(value: Any) -> list[Any]:
    """The tensors of one argument."""
    return value if isinstance(value, list) else [] if value is None else [value]


def spec_of(tensor: Any) -> TensorSpec:
    return TensorSpec(tensor.shape, tensor.dtype)


def as_tensor(value: Any, name: str) -> Any:
    """`value` as an array that shares its memory where it has any. Placeholders and specs stay as they are."""
    if value is None:
        raise OperatorError(f"{name} is missing (None); pass an array", Status.ACLNN_ERR_PARAM_NULLPTR)
    try:
        if is_foreign(value):
            value = view_of(value.resolve_conj().resolve_neg() if is_torch(value) else value)
        elif hasattr(type(value), "__array__") and not isinstance(value, np.ndarray):
            value = read_only(np.asarray(value))  # it may be a copy, in which a write would be lost
        elif isinstance(value, np.ndarray) or not (hasattr(value, "shape") and hasattr(value, "dtype")):
            value = np.asarray(value)
        dtype_name(value.dtype)
    except (ValueError, TypeError, RuntimeError) as error:
        cause = f"it holds {value.dtype}" if isinstance(value, np.ndarray) else str(error)
        raise OperatorError(
            f"{name} must be an array of numbers on the CPU, but {cause}", Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE
        ) from None
    return value


def hand_back(array: np.ndarray, owner: Any) -> None:
    """Complete a write to the array that `as_tensor` gave for `owner`."""
    if is_torch(owner) and (owner.is_conj() or owner.is_neg()):  # such a view's values are not in memory
        torch = sys.modules["torch"]
        values = torch.from_numpy(array)
        owner.detach().copy_(torch.view_as_complex(values) if owner.dtype == torch.complex32 else values)

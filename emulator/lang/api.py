"""`@api`: what a call of the language states beyond its signature.

`AscendC`, the C++ headers, the API reference and the inference of a kernel's type all read these declarations.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from types import FunctionType
from typing import Any, TypeVar

from ascemu.lang.cpp_names import add_cpp_members

T = TypeVar("T")

DECLARED: dict[str, list[Any]] = {}  # by qualified name, which is all that Python's own errors say of a call


class Unit(Enum):
    """What a kernel that names the call needs, from which its type is inferred."""

    VECTOR = auto()
    CUBE = auto()
    MATMUL = auto()  # a cube core that serves vector cores
    EITHER = auto()  # the call asks which kind of core it is on


class Task(Enum):
    """The sections of the API reference, in its order."""

    KERNELS = "Kernels and blocks"
    TENSORS = "Tensors"
    QUEUES = "Pipes, queues and buffers"
    COPIES = "Copies"
    ARITHMETIC = "Vector arithmetic"
    COMPARISON = "Comparison and selection"
    CONVERSION = "Conversion"
    REDUCTION = "Reductions"
    REARRANGING = "Filling, gathering and transposing"
    SORTING = "Sorting"
    MASKS = "Masks and modes"
    CUBE = "The cube"
    SYNC = "Synchronisation"
    SCALAR = "Scalar arithmetic and atomics"
    SYSTEM = "System state and workspaces"
    DEBUGGING = "Debugging"
    MATHS = "High-level mathematics"
    NORMS = "High-level activations and norms"
    LIBRARY = "Other high-level calls"
    MATMUL = "Matmul"
    HOST = "Host functions"


@dataclass(frozen=True)
class Api:
    """The declaration of a function, a method or a class.

    - `cpp` is its exact name in C++, or None if C++ has no such call; `cpp_aliases` are the vendor's other names.
    - `template` lists C++'s template parameters in order. An entry is the Python parameter that takes the value, or,
      in capitals ("T", "U"), a type that the operands imply.
    - `keywords` maps other documented spellings to Python's parameters. `cpp_names` adds camelCase and the usual ones.
    - `results` names, for each value that Python returns, the parameter that C++ passes by reference to receive it.
    - `no_ops` are parameters that are accepted and change nothing, because they change no result on the chip.
    - `constructors` gives a structure's C++ constructors, each as its fields in order, where they are not simply the
      first so many fields.
    - A `pure` call gives a compile-time value from compile-time arguments.

    An overload whose `template` or `results` differ from the others' has a declaration of its own, under `@overload`.
    """

    cpp: str | None = None
    task: Task | None = None
    unit: Unit | None = None
    template: tuple[str, ...] = ()
    cpp_aliases: tuple[str, ...] = ()
    keywords: Mapping[str, str] = field(default_factory=dict)
    results: tuple[str, ...] = ()
    no_ops: tuple[str, ...] = ()
    constructors: tuple[tuple[str, ...], ...] = ()
    pure: bool = False

    def __call__(self, target: T) -> T:
        """Declare `target`. It is returned unwrapped: a wrapper's frame would slow the look-up of source lines."""
        target.__api__ = self  # type: ignore[attr-defined]
        DECLARED.setdefault(target.__qualname__, []).append(target)  # type: ignore[attr-defined]
        if isinstance(target, type):
            add_cpp_members(target)
        return target


api = Api


def declaration(thing: Any) -> Api | None:
    """What a function or class itself declares. A subclass does not inherit it."""
    return vars(thing).get("__api__") if isinstance(thing, (FunctionType, type)) else None

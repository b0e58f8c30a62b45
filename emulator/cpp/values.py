"""Arguments from a call's words, and results back into them. Each reader is made once for a form."""

from __future__ import annotations

import enum
import inspect
import os
import typing
from collections.abc import Callable, Sequence
from typing import Any

from ascemu.cpp.addresses import is_global
from ascemu.cpp.forms import Node
from ascemu.cpp.interface import alternatives, interface, is_structure, members
from ascemu.cpp.operands import Operands
from ascemu.cpp.process import Process
from ascemu.isa.dtypes import DType, as_dtype, uint8, uint64
from ascemu.isa.fault import Fault
from ascemu.lang.api import Api, declaration
from ascemu.lang.overloads import CONVERTED, EXACT, WRONG, cost
from ascemu.lang.shapes import ShapeInfo
from ascemu.lang.structs import Struct
from ascemu.lang.tensor import GlobalAddress, GlobalTensor, LocalTensor, Tensor


class Caller:
    """The host, or a core. `objects` are its queues, tilers and so on, by the numbers that C++ gave them."""

    operands: Operands  # only a core has them

    def __init__(self, process: Process) -> None:
        self.process = process
        self.objects: dict[int, Any] = {}


Reader = Callable[[Caller, list[int]], Any]

_SEQUENCES = (Sequence, list, tuple)
_ANYTHING = (Any, inspect.Parameter.empty)


def dtype_of(node: Node) -> DType:
    return as_dtype(node.detail) if node.detail else uint8


def python_type(node: Node) -> type:
    """What an argument is before any conversion."""
    if node.kind == "number":
        return bool if node.detail == "bool" else float if dtype_of(node).is_float() else int
    if node.kind == "enum":
        return interface().enums.get(node.detail, int)
    if node.kind == "group":
        return ShapeInfo if node.detail == "ShapeInfo" else interface().structures.get(node.detail, tuple)
    kinds = {"local": LocalTensor, "global": GlobalTensor, "pointer": GlobalAddress, "text": str, "type": DType}
    return kinds.get(node.kind, object if node.kind == "object" else type(None))


def fit(node: Node, annotation: Any) -> tuple[int, Any]:
    """What it costs to pass an argument to a parameter, and the member of the annotation that it becomes."""
    return min(((_cost(node, each), each) for each in alternatives(annotation)), key=lambda pair: pair[0])


def _cost(node: Node, wanted: Any) -> int:
    origin = _origin(wanted)
    if origin in _ANYTHING:
        return EXACT
    if node.kind == "object":
        return EXACT if origin in interface().classes.values() and not issubclass(origin, Tensor) else WRONG
    if node.kind == "pointer" and origin in (Tensor, LocalTensor, GlobalTensor, *_SEQUENCES):
        return CONVERTED
    if python_type(node) is tuple:
        if origin in _SEQUENCES:
            items = (*typing.get_args(wanted), Any)[0]
            return CONVERTED * 2 if items is Any else max((fit(each, items)[0] for each in node.children), default=0)
        if is_structure(origin):
            names = _fields_given(origin, len(node.children))
            return WRONG if len(names) < len(node.children) else CONVERTED + (len(names) < len(members(origin)))
        return CONVERTED if origin is ShapeInfo else WRONG
    return cost(origin, python_type(node))


def is_list_at(node: Node, annotation: Any) -> bool:
    """Whether an argument is an array that has decayed to a pointer, and so must be read from the child's memory."""
    return node.kind == "pointer" and _origin(fit(node, annotation)[1]) in _SEQUENCES


def _origin(annotation: Any) -> Any:
    origin = typing.get_origin(annotation)
    return typing.get_args(annotation)[0] if origin is typing.Annotated else origin or annotation


def _fields_given(structure: type, count: int) -> Sequence[str]:
    """The fields that so many values in braces are for."""
    orders = (declaration(structure) or Api()).constructors
    return next((each for each in orders if len(each) == count), [each.name for each in members(structure)][:count])


def reader(node: Node, annotation: Any = Any, length: int = 0) -> Reader:
    """`length` is how many elements to take from a pointer that stands for a list."""
    wanted, at = fit(node, annotation)[1], node.at
    origin = _origin(wanted)
    match node.kind:
        case "number" | "enum":
            return _number(node, origin)
        case "local":
            dtype = dtype_of(node)
            return lambda caller, words: caller.operands.local_tensor(dtype, words[at], words[at + 1])
        case "global":
            dtype = dtype_of(node)
            return lambda caller, words: caller.operands.global_tensor(dtype, *words[at : at + 4])
        case "object":
            return (lambda caller, words: words[at]) if annotation is int else _object(at)
        case "pointer":
            return _list_at(node, length) if origin in _SEQUENCES else _pointer(node, origin)
        case "group":
            return _group(node, wanted)
    constant = dtype_of(node) if node.kind == "type" else node.detail if node.kind == "text" else None
    if node.kind == "text" and annotation is str:  # a compiler takes text in any encoding
        constant = os.fsencode(node.detail).decode(errors="replace")
    return lambda caller, words: constant


def _number(node: Node, wanted: Any) -> Reader:
    at, given = node.at, python_type(node)
    target = wanted if isinstance(wanted, enum.EnumType) or wanted in (bool, int) else given
    if isinstance(target, enum.EnumType):
        return lambda caller, words: _enumerator(target, words[at])
    if given is float:
        decode = dtype_of(node).decode
        return lambda caller, words: target(decode(words[at]))
    if target is bool:
        return lambda caller, words: words[at] != 0
    if node.detail == "uint64":
        return lambda caller, words: _unsigned(caller, words[at])
    return lambda caller, words: words[at]


def _unsigned(caller: Caller, word: int) -> int:
    if word >> 32 == 0:
        return word
    number = uint64.decode(word)
    return caller.operands.pointers.without_tag(number) if hasattr(caller, "operands") else number


def _enumerator(cls: Any, number: int) -> Any:
    try:
        return cls(number)
    except ValueError:
        raise Fault("field-range", f"{number} is not a value of {cls.__name__}") from None


def _object(at: int) -> Reader:
    def read(caller: Caller, words: list[int]) -> Any:
        try:
            return caller.objects[words[at]]
        except KeyError:
            message = "this queue, buffer or other object was not constructed on this core; declare it in the kernel"
            raise Fault("queue", message) from None

    return read


def _pointer(node: Node, wanted: Any) -> Reader:
    at, dtype = node.at, dtype_of(node)
    if wanted in (Tensor, LocalTensor, GlobalTensor):
        return lambda caller, words: caller.operands.tensor_at(dtype, words[at], wanted is LocalTensor)

    def read(caller: Caller, words: list[int]) -> Any:
        if wanted in _ANYTHING and not is_global(words[at]):
            return _unsigned(caller, words[at])
        return GlobalAddress(dtype, caller.operands.pointers.global_reference(words[at])) if words[at] else None

    return read


def _list_at(node: Node, length: int) -> Reader:
    dtype = dtype_of(node)
    size = dtype.sizeof()

    def read(caller: Caller, words: list[int]) -> list[Any]:
        data = bytearray(length * size)
        caller.process.peek(words[node.at], memoryview(data))
        bits = (int.from_bytes(data[start : start + size], "little") for start in range(0, len(data), size))
        return [_unsigned(caller, each) if dtype is uint64 else dtype.decode(each) for each in bits]

    return read


def _group(node: Node, wanted: Any) -> Reader:
    cls = _origin(wanted) if python_type(node) is tuple else python_type(node)
    if not is_structure(cls):
        items = (*typing.get_args(wanted), Any)[0]
        readers = [reader(each, items) for each in node.children]
        make: Any = (lambda values: ShapeInfo(*values)) if cls is ShapeInfo else list if cls is list else tuple
        return lambda caller, words: make([read(caller, words) for read in readers])
    annotations = {each.name: each.annotation for each in members(cls)}
    names = list(annotations) if node.detail else _fields_given(cls, len(node.children))
    fields = [(name, reader(each, annotations[name])) for name, each in zip(names, node.children, strict=False)]
    if not (issubclass(cls, Struct) and node.detail):
        return lambda caller, words: cls(**{name: read(caller, words) for name, read in fields})

    def whole_struct(caller: Caller, words: list[int]) -> Struct:
        made = object.__new__(cls)  # C++ has converted each field already
        vars(made).update({name: read(caller, words) for name, read in fields})
        return made

    return whole_struct


def write(node: Node, value: Any, caller: Caller, words: list[int]) -> None:
    """Put a result where the child will take it from."""
    at = node.at
    match node.kind:
        case "number" if node.detail == "bool":
            words[at] = int(bool(value))
        case "number":
            words[at] = dtype_of(node).encode(value)
        case "enum":
            words[at] = int(value)
        case "pointer":
            words[at] = value if isinstance(value, int) else _pointer_to(value, caller.operands)
        case "local":
            words[at : at + 2] = ~caller.operands.number_of(value), 0
        case "global":
            words[at : at + 4] = caller.operands.global_words(value)
        case "group":
            for child, part in zip(node.children, _parts(value), strict=False):
                write(child, part, caller, words)


def _pointer_to(value: GlobalAddress | Tensor, operands: Operands) -> int:
    if isinstance(value, LocalTensor):
        return operands.pointers.to_local(value._type.space, value._ref)
    return operands.pointers.to_global(value._ref)


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, ShapeInfo):
        shape, original = value._shape, value._original_shape
        return len(shape), shape, len(original), original, value.data_format
    cls: Any = type(value)
    return [getattr(value, each.name) for each in members(cls)] if is_structure(cls) else value

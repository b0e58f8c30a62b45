"""Makes a call that is described as data, in the C++ API's words, on the function that kernels call."""

from __future__ import annotations

import difflib
import enum
import functools
import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu import asc
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype, uint8, uint64
from ascemu.lang import spelling
from ascemu.lang.tensor import Tensor

Function = Callable[..., Any]
Temporary = Callable[[DType, int], Tensor]

_WORK_BYTES = 32 << 10
_WORK = re.compile("tmp|temp|^work")
_RENAMED = {"and": "bitwiseand", "or": "bitwiseor", "not": "bitwisenot"}
# What C++ hands back through a reference parameter, and Python returns.
_RETURNED = ("return", "rsvdCnt", "sortedNum", "maxMinValue", "maxMinIndex", *(f"mrgSortList{n}" for n in range(1, 5)))
_NOT_FINITE = ("nan", "inf", "-inf")


@dataclass(frozen=True)
class Step:
    """One call. `operands` gives each tensor parameter a buffer's name and an offset in elements."""

    api: str
    operands: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    high_level: bool = False

    def __call__(self, buffers: dict[str, Tensor], temporary: Temporary) -> dict[str, NDArray[Any]]:
        return perform(self, buffers, temporary)


@functools.cache
def _members(high_level: bool) -> dict[str, Any]:
    """Both namespaces, with the wanted one on top."""
    under, over = (asc, asc.adv) if high_level else (asc.adv, asc)
    return {name: each for space in (under, over) for name, each in vars(space).items() if not name.startswith("_")}


@functools.cache
def _functions(high_level: bool) -> dict[str, Function]:
    spaces = (asc, asc.adv) if high_level else (asc.adv, asc)
    members = (member for space in spaces for member in vars(space).items())
    found: dict[str, Function] = {spelling.plain(name): each for name, each in members if inspect.isfunction(each)}
    return found | {"fill": asc.init_global_memory} if high_level else found


def _key(api: str) -> str:
    return _RENAMED.get(spelling.plain(api), spelling.plain(api))


def is_api(name: str) -> bool:
    return _key(name) in _functions(False)


def function_named(api: str, high_level: bool = False) -> Function:
    found = _functions(high_level).get(_key(api))
    if found is None:
        known = (spelling.pascal_case(name) for name, each in _members(False).items() if inspect.isfunction(each))
        raise InputError(unknown("API", api, known))
    return found


def _likeness(kind: type, hint: str, annotation: str) -> tuple[float, float]:
    """Sorts first the type that the parameter's annotation names first, then the one named most like `hint`."""
    named = re.search(rf"\b{kind.__name__}\b", annotation)
    similarity = difflib.SequenceMatcher(None, spelling.plain(hint), kind.__name__.lower()).ratio()
    return named.start() if named else math.inf, -similarity


def _types(high_level: bool) -> list[type]:
    return list(dict.fromkeys(each for each in _members(high_level).values() if isinstance(each, type)))


def _constant(word: str, hint: str, annotation: str, high_level: bool) -> Any:
    """A member of an enumeration, a constant of the language, a type, or a number that JSON cannot write."""
    if word in _NOT_FINITE:
        return float(word)
    word = re.split(r"::|\.", word)[-1]
    kinds = [kind for kind in _types(high_level) if issubclass(kind, enum.Enum) and word in kind.__members__]
    if kinds:
        return getattr(min(kinds, key=lambda kind: _likeness(kind, hint, annotation)), word)
    if word.isupper() and word in _members(high_level):
        return _members(high_level)[word]
    if word.islower():
        return as_dtype(word)
    known = (name for kind in _types(high_level) if issubclass(kind, enum.Enum) for name in kind.__members__)
    raise InputError(f"{hint}: {unknown('constant', word, known)}")


def _has_fields(kind: Any, names: Mapping[str, Any]) -> bool:
    if issubclass(kind, asc.Struct):
        return set(map(spelling.plain, names)) <= set(map(spelling.plain, kind.struct_fields))
    return not issubclass(kind, enum.Enum) and all(spelling.parameter_named(kind, name) for name in names)


def structure(fields: Mapping[str, Any], hint: str, annotation: str = "", high_level: bool = False) -> Any:
    """The parameter structure that has these fields: the annotated one, or else the one with the fewest others."""
    kinds = [kind for kind in _types(high_level) if _has_fields(kind, fields)]
    if not kinds:
        raise InputError(f"{hint}: no parameter structure has the fields {', '.join(fields)}")

    def rank(kind: Any) -> tuple[float, ...]:
        annotated, similarity = _likeness(kind, hint, annotation)
        return annotated, issubclass(kind, asc.Struct), len(spelling.parameters(kind)), similarity

    return build(min(kinds, key=rank), fields, high_level)


def build(kind: Any, fields: Mapping[str, Any], high_level: bool = False) -> Any:
    return kind(**_arguments(kind, fields, high_level))


def _value(value: Any, hint: str, annotation: str, high_level: bool) -> Any:
    if isinstance(value, str):
        return _constant(value, hint, annotation, high_level)
    if isinstance(value, Mapping):
        return structure(value, hint, annotation, high_level)
    if isinstance(value, list):
        return [_value(each, hint, annotation, high_level) for each in value]
    return value


def _strides_for(given: Mapping[str, Any]) -> str:
    """The structure that an overload's strides most likely are, should their fields fit several."""
    return "BinaryRepeatParams" if {"src1", "src1Local"} & set(given) else "UnaryRepeatParams"


def _arguments(function: Function, given: Mapping[str, Any], high_level: bool) -> dict[str, Any]:
    parameters, values = spelling.parameters(function), {}
    for key, value in given.items():
        name = spelling.parameter_named(function, key)
        annotation = str(parameters[name].annotation) if name else _strides_for(given)
        hint = f"{function.__name__} {key}" if isinstance(value, Mapping | list) else key
        values[key] = _value(value, hint, annotation, high_level)
    return spelling.respelled(function, values)


def takes_tensor(parameter: inspect.Parameter) -> bool:
    return "Tensor" in str(parameter.annotation)


def _gather_lists(function: Function, tensors: dict[str, Any], args: dict[str, Any]) -> None:
    """The two calls that take several tensors in one argument."""
    for side in ("dst", "src"):
        key = next((key for key in args if spelling.plain(key) in (f"{side}list", f"{side}locallist")), None)
        if key and side in tensors:
            whole = tensors.pop(side)
            args[key] = [whole[offset:] for offset in args[key]]
    if function.__name__.startswith("mrg_sort") and "src1" in tensors:
        lists = [tensors.pop(f"src{n}", None) for n in range(1, 5)]
        args["src"] = asc.MrgSortSrcList(*(each or lists[0] for each in lists))
        if "elementCountList" in args:
            args["sortedNum"] = [0] * len(lists)


def _complete(function: Function, named: dict[str, Any], like: DType, temporary: Temporary) -> None:
    """Give arguments of other names to the parameters still open, in order, and supply what is left."""
    parameters = spelling.parameters(function)
    strays = [key for key, value in named.items() if isinstance(value, Tensor) and key not in parameters]
    overloaded = any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())
    others = [] if overloaded else [key for key in named if key not in parameters and key not in strays]
    for name, parameter in parameters.items():
        if name in named:
            continue
        required, is_work = parameter.default is parameter.empty, bool(_WORK.search(name))
        if takes_tensor(parameter) and strays and not is_work:
            named[name] = named.pop(strays.pop(0))
        elif required and takes_tensor(parameter) and (is_work or not _basic(function)):
            dtype = (
                uint8
                if is_work and function.__name__ not in ("sort", "concat", "reduce_sum", "reduce_max", "reduce_min")
                else like
            )
            named[name] = temporary(dtype, _WORK_BYTES // dtype.sizeof())
        elif required and ("tiling" in name or name == "dtype"):
            named[name] = like if name == "dtype" else None
        elif required and others and not takes_tensor(parameter):
            named[name] = named.pop(others.pop(0))
    # Overloads whose signatures do not show the buffer that they need.
    name = function.__name__ if _basic(function) and not any(map(_WORK.search, named)) else ""
    if name in ("reduce_sum", "reduce_max", "reduce_min"):
        named["shared_tmp_buffer"] = temporary(like, _WORK_BYTES // like.sizeof())
    if name == "transpose" and "params" in named:
        named["shared_tmp_buffer"] = temporary(uint8, _WORK_BYTES)
    if "vdeq_info" in named and "vdeq" not in named:
        named["vdeq"] = temporary(uint64, 16)


def _apply_shape(function: Function, tensors: Mapping[str, Tensor], args: dict[str, Any]) -> None:
    """A shape that is no parameter stands for the tiling, which the host would have made from it."""
    found = (key for key in list(args) if key.lower().endswith("shape") and not spelling.parameter_named(function, key))
    shapes = {key: args.pop(key) for key in found}
    original = next((shapes.pop(key) for key in list(shapes) if key.startswith("ori")), None)
    for shape in shapes.values() or filter(None, [original]):
        for tensor in tensors.values():
            if tensor.get_size() == math.prod(shape):
                tensor.set_shape_info(asc.ShapeInfo(shape, original_shape=original or shape))
        if function.__name__ == "normalize":
            args.setdefault("para", (math.prod(shape[:-1]), (original or shape)[-1], shape[-1]))


def _basic(function: Function) -> bool:
    return not function.__module__.startswith("ascemu.lang.highlevel")


def perform(step: Step, buffers: dict[str, Tensor], temporary: Temporary) -> dict[str, NDArray[Any]]:
    """Make the call. The result holds what it returned, by the names of the buffers that stand for that."""
    function = function_named(step.api, step.high_level)
    # The tensors say what these template types do.
    args = {k: v for k, v in step.args.items() if k not in ("T", "U") or spelling.parameter_named(function, k)}
    tensors = {key: buffers[name][offset:] for key, (name, offset) in step.operands.items() if key not in _RETURNED}
    returned = [name for key, (name, _) in step.operands.items() if key in _RETURNED]
    register = None if "cmp_mask" in function.__name__ else tensors.pop("cmpMask", None)
    _apply_shape(function, tensors, args)
    like = next((each.dtype for each in (*tensors.values(), *buffers.values())), uint8)
    _gather_lists(function, tensors, args)
    named = _arguments(function, tensors | args, step.high_level)
    _complete(function, named, like, temporary)
    if register is not None and function.__name__ == "select":
        asc.set_cmp_mask(register)
    try:
        result = function(**named)
    except TypeError as error:
        if error.__traceback__ is None or error.__traceback__.tb_next is not None:
            raise
        raise InputError(f"the arguments do not fit {step.api}: {error}") from None
    if register is not None and function.__name__ != "select":
        asc.get_cmp_mask(register)
    if isinstance(result, Tensor):  # Concat may point its first operand somewhere else
        buffers[next(iter(step.operands.values()))[0]], result = result, None
    result = named.get("sorted_num") if result is None else result
    if result is None:
        return {}
    parts = result if isinstance(result, tuple) and len(returned) > 1 else (result,)
    return {name: np.ravel(part) for name, part in zip(returned, parts, strict=False)}

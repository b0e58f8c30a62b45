"""Makes a call that a conformance vector describes, in the C++ API's words, by the call's own declaration."""

from __future__ import annotations

import enum
import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu import asc
from ascemu.catalog.entries import calls_named, is_high_level, public_names
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype, uint8, uint64
from ascemu.lang.api import Api, declaration
from ascemu.lang.cpp_names import camel_case, field_names, keywords_of
from ascemu.lang.signatures import Function, classes_of, forms
from ascemu.lang.tensor import Tensor

Temporary = Callable[[DType, int], Tensor]

_WORK_BYTES = 32 << 10
_WORK_TYPES = {"temp_buffer": uint8, "vdeq": uint64}  # other buffers that a vector leaves out have its operands' type
_NOT_FINITE = ("nan", "inf", "-inf")
_LISTS = ("src1", "src2", "src3", "src4")


@dataclass(frozen=True)
class Step:
    """One call. `operands` gives each tensor parameter a buffer's name and an offset in elements."""

    api: str
    operands: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    high_level: bool = False

    def __call__(self, buffers: dict[str, Any], temporary: Temporary) -> dict[str, NDArray[Any]]:
        return perform(self, buffers, temporary)


def _function(step: Step) -> Function:
    calls = calls_named(step.api)
    return next((call for call in calls if is_high_level(call) == step.high_level), calls[0])


def _constant(word: str, kinds: list[type], what: str) -> Any:
    """A member of an enumeration, a constant of the language, a type, or a number that JSON cannot write."""
    if word in _NOT_FINITE:
        return float(word)
    if DType in kinds:
        return as_dtype(word)
    known = {path.rpartition(".")[2]: thing for path, thing in public_names().items() if type(thing) in kinds}
    for kind in kinds:
        known |= kind.__members__ if issubclass(kind, enum.Enum) else {}
    word = re.split(r"::|\.", word)[-1]
    if word not in known:
        raise InputError(f"{what}: {unknown('constant', word, known)}")
    return known[word]


def _structure(fields: Mapping[str, Any], kinds: list[type], what: str) -> Any:
    """The first of a parameter's structures that has most of these fields."""
    structures = [kind for kind in kinds if field_names(kind)]
    if not structures:
        raise InputError(f"{what} is no structure, so it has no fields")
    kind = max(structures, key=lambda each: len(fields.keys() & keywords_of(each).keys()))
    if issubclass(kind, asc.Struct):
        return kind(**_by_parameter(kind, fields))
    return kind(**_arguments(kind, fields))


def _value(value: Any, kinds: list[type], what: str) -> Any:
    if isinstance(value, str):
        return _constant(value, kinds, what)
    if isinstance(value, Mapping):
        return _structure(value, kinds, what)
    return [_value(each, kinds, what) for each in value] if isinstance(value, list) else value


def _by_parameter(function: Function, given: Mapping[str, Any]) -> dict[str, Any]:
    keywords, named = keywords_of(function), {}
    for key, value in given.items():
        if key not in keywords:
            raise InputError(f"{function.__name__}: {unknown('argument', key, keywords)}")
        if keywords[key] in named:
            raise InputError(f"{function.__name__}: {keywords[key]} is given twice")
        named[keywords[key]] = value
    return named


def _arguments(function: Function, given: Mapping[str, Any]) -> dict[str, Any]:
    """JSON's values under Python's keywords, each converted to a type that its parameter takes in some form."""
    named = _by_parameter(function, given)
    for name, value in named.items():
        annotations = [form.parameters[name].annotation for form in forms(function) if name in form.parameters]
        named[name] = _value(value, [kind for each in annotations for kind in classes_of(each)], name)
    return named


def _gather_lists(function: Function, given: dict[str, Any]) -> None:
    """The calls that take several tensors in one argument."""
    keywords = keywords_of(function)
    for key in [key for key in given if keywords.get(key) in ("dst_list", "src_list")]:
        side = keywords[key].removesuffix("_list")
        whole = next((given.pop(other) for other in list(given) if keywords.get(other) == side), None)
        if whole is not None:
            given[key] = [whole[offset:] for offset in given[key]]
    if function in (asc.mrg_sort, asc.mrg_sort4) and _LISTS[0] in given:
        lists = [given.pop(name, None) for name in _LISTS]
        given["src"] = asc.MrgSortSrcList(*(each or lists[0] for each in lists))
        if "elementCountList" in given:
            given["sortedNum"] = [0] * len(lists)


def _apply_shapes(function: Function, given: dict[str, Any]) -> None:
    """A shape that is no parameter stands for the tiling, which the host would have made from it."""
    keys = [key for key in given if key.lower().endswith("shape") and key not in keywords_of(function)]
    originals = [given.pop(key) for key in keys if key.startswith("ori")]
    for shape in [given.pop(key) for key in keys if key in given] or originals:
        original = originals[0] if originals else shape
        for tensor in given.values():
            if isinstance(tensor, Tensor) and tensor.get_size() == math.prod(shape):
                tensor.set_shape_info(asc.ShapeInfo(shape, original_shape=original))
        if function is asc.adv.normalize:
            given.setdefault("para", (math.prod(shape[:-1]), original[-1], shape[-1]))


def _missing(form: inspect.Signature, named: Mapping[str, Any]) -> list[inspect.Parameter]:
    return [each for name, each in form.parameters.items() if name not in named and each.default is each.empty]


def _supply(function: Function, named: dict[str, Any], like: DType, temporary: Temporary) -> None:
    """Add what a vector leaves to its runner: work buffers, a tiling, and the type that its tensors have."""
    form = min(forms(function), key=lambda each: (len(named.keys() - each.parameters), len(_missing(each, named))))
    for parameter in _missing(form, named):
        name, kinds = parameter.name, classes_of(parameter.annotation)
        if asc.LocalTensor in kinds and (name in ("tmp", "shared_tmp_buffer", *_WORK_TYPES) or is_high_level(function)):
            dtype = _WORK_TYPES.get(name, like)
            named[name] = temporary(dtype, _WORK_BYTES // dtype.sizeof())
        elif "tiling" in name:
            named[name] = None
        elif DType in kinds:
            named[name] = like
        else:
            raise InputError(f"{function.__name__} needs {camel_case(name)}")
    if extra := [name for name in named if name not in form.parameters]:
        raise InputError(f"{function.__name__} does not take {camel_case(extra[0])} together with the other arguments")


def perform(step: Step, buffers: dict[str, Any], temporary: Temporary) -> dict[str, NDArray[Any]]:
    """Make the call. The result holds what it returned, by the names of the buffers that stand for that."""
    function = _function(step)
    # What C++ hands back through a reference parameter, Python returns.
    results = ("return", "sortedNum", *map(camel_case, (declaration(function) or Api()).results))
    returned = [name for key, (name, _) in step.operands.items() if key in results]
    tensors = {key: buffers[name][offset:] for key, (name, offset) in step.operands.items() if key not in results}
    like = next((each.dtype for each in (*tensors.values(), *buffers.values())), uint8)
    register = tensors.pop("cmpMask", None)
    implied = {"T", "U"} - keywords_of(function).keys()  # template types that the tensors give
    given = tensors | {key: each for key, each in step.args.items() if key not in implied}
    if function in (asc.set_cmp_mask, asc.get_cmp_mask) and register is not None:
        given["src" if function is asc.set_cmp_mask else "dst"], register = register, None
    _apply_shapes(function, given)
    _gather_lists(function, given)
    named = _arguments(function, given)
    _supply(function, named, like, temporary)
    if register is not None and function is asc.select:
        asc.set_cmp_mask(register)
    result = function(**named)
    if register is not None and function is not asc.select:
        asc.get_cmp_mask(register)
    if isinstance(result, Tensor):  # Concat may point its first operand somewhere else
        buffers[next(iter(step.operands.values()))[0]], result = result, None
    result = named.get("sorted_num") if result is None else result
    if result is None:
        return {}
    parts = result if isinstance(result, tuple) and len(returned) > 1 else (result,)
    return {name: np.ravel(part) for name, part in zip(returned, parts, strict=False)}

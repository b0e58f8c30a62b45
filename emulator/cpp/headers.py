"""Writes the generated headers. They hold names and layouts; what a call means stays in Python."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ascemu import asc
from ascemu.asc.lib import host
from ascemu.cpp import presets
from ascemu.cpp.interface import Member, Overload, alternatives, cpp_name, interface, is_structure, members
from ascemu.cpp.intrinsics import INTRINSICS
from ascemu.cpp.spelling import literal, type_of
from ascemu.cpp.vendor_headers import COMMON, stand_in
from ascemu.lang.api import Api, Task, declaration
from ascemu.lang.structs import Struct

# What include/ascemu defines itself, by the first C++ name of its declaration.
_HAND_WRITTEN = {
    *("GetBlockIdx", "GetBlockNum", "GetSubBlockIdx", "GetTaskRatio", "ASCEND_IS_AIC", "ASCEND_IS_AIV", "GetTPipePtr"),
    *("DivCeil", "CeilDivision", "AlignUp", "GetDataBlockSizeInBytes", "GetVecLen", "ScalarCast", "ToFloat"),
    *("ToBfloat16", "printf", "ascendc_assert", "ReinterpretCast", "GetPhyAddr", "SetGlobalBuffer"),
    *("GetInstance", "ShapeInfo", "MrgSortSrcList", "TransDataParams", "TensorDesc", "ListTensorDesc"),
    *("Layout", "MakeShape", "MakeStride", "MakeCoord", "MakeLayout", "Crd2Idx"),
    *("MatmulType", "MatmulPolicy", "MatmulApiStaticTiling", "GetMatmulApiTiling", "REGIST_MATMUL_OBJ", "KernelType"),
}
# Classes that it defines around their generated methods.
_HAND_WRITTEN_CLASSES = {"LocalTensor", "GlobalTensor", "TPipe", "Matmul", "PlatformAscendC"}
# The vendor's enumerations that are global, and whose enumerators need no scope.
_UNSCOPED = {"PipeID", "QuantModes", "pad_t", "DeqScale", "IterateMode"}
_MOST_VARIADIC = 12


@functools.cache
def generated() -> dict[str, str]:
    """The text of each header, by the path that includes it."""
    files = {
        "values.h": ['#include "ascemu/elements.h"', *_values(on_host=False)],
        "methods.h": ['#include "ascemu/shapes.h"', *_methods(on_host=False)],
        "calls.h": ['#include "ascemu/tensors.h"', *_calls(on_host=False)],
        "presets.h": ['#include "ascemu/generated/values.h"', *_within("AscendC", presets.definitions())],
        "host.h": [*_values(on_host=True), *_methods(on_host=True), *_calls(on_host=True)],
    }
    texts = {f"ascemu/generated/{name}": "\n".join(("#pragma once", *lines, "")) for name, lines in files.items()}
    return texts | {name: stand_in(name) or "" for name in COMMON}


def _within(namespace: str, lines: Iterable[str]) -> list[str]:
    return [f"namespace {namespace} {{", *lines, "}"]


def _is_of_host(thing: Any) -> bool:
    """Whether kernels cannot name it. The host's `DataType` and its kin would clash with their own names."""
    in_kernels = (vars(namespace).get(thing.__name__) is thing for namespace in (asc, asc.adv))
    return vars(host).get(thing.__name__) is thing and not any(in_kernels)


def _chosen(things: dict[str, Any], on_host: bool) -> dict[str, Any]:
    kept = {name: each for name, each in things.items() if cpp_name(each) not in _HAND_WRITTEN}
    return {name: each for name, each in kept.items() if _is_of_host(each) == on_host}


def _values(on_host: bool) -> Iterator[str]:
    """Enumerations, structures and constants."""
    namespace = "ascemu::host" if on_host else "AscendC"
    enums, structures = _chosen(interface().enums, on_host), _chosen(interface().structures, on_host)
    if on_host:
        yield from _within(namespace, ["using namespace AscendC;"])
    for each in dict.fromkeys(enums.values()):
        yield from _enumeration(each, namespace)
    lines = [f"using {name} = {each.__name__};" for name, each in enums.items() if name != each.__name__]
    written: set[type] = set()
    for each in structures.values():
        lines += _structure(each, written)
    for name, each in structures.items():
        if name != cpp_name(each):
            lines.append(f"{_structure_head(each)} using {name} = {_structure_type(each)};")
    yield from _within(namespace, lines)
    if not on_host:
        constants = interface().constants.items()
        yield from _within(namespace, (f"inline constexpr auto {name} = {literal(each)};" for name, each in constants))
        for name, each in structures.items():
            if issubclass(each, Struct):  # tilings have three homes
                using = f"using AscendC::{name};"
                yield from (using, *_within("AscendC::tiling", [using]), *_within("optiling", [using]))


def _enumeration(cls: type[enum.Enum], namespace: str) -> Iterator[str]:
    name = cls.__name__
    body = f"{name} : int32_t {{ {', '.join(f'{key} = {each.value}' for key, each in cls.__members__.items())} }};"
    if name in _UNSCOPED:
        yield from (f"enum {body}", *_within(namespace, [f"using ::{name};"]))
    else:
        yield from _within(namespace, [f"enum class {body}"])
    yield f'template <> inline constexpr const char* ascemu::kEnumName<{namespace}::{name}> = "{name}";'


def _structure(cls: type, written: set[type]) -> Iterator[str]:
    """A structure, after those that it contains."""
    if cls in written:
        return
    written.add(cls)
    fields, name, declared = members(cls), cpp_name(cls), declaration(cls) or Api()
    for each in fields:
        if is_structure(inner := alternatives(each.annotation)[0]) and _is_of_host(inner) == _is_of_host(cls):
            yield from _structure(inner, written)
    types = {each.name: _field_type(each, _template_names(cls)) for each in fields}
    yield _structure_head(cls)
    is_tiling = issubclass(cls, Struct)
    yield f"struct {name} {{\n    using Described = void;"
    if is_tiling:
        yield f"    ASCEMU_TILING_METHODS({name})"
    for each in fields:
        kind, first = types[each.name], each.spellings[0]
        storage = f"{kind} {first} = {literal(each.default)};"
        aliases = "".join(f" {kind} {alias};" for alias in each.spellings[1:])
        yield f"    union {{ {storage}{aliases} }};" if aliases else f"    {storage}"
        if is_tiling:
            yield f"    ASCEMU_ACCESSORS({kind}, {first})"
    # C++ has designators only for aggregates, and before C++20's compilers parentheses only for constructors.
    if (
        not is_tiling
        and declared.task is not Task.MATMUL
        and not (name.endswith("Config") and not declared.constructors)
    ):
        yield from _constructors(name, fields, types, declared.constructors)
    listed = ", ".join(each.spellings[0] for each in fields)
    yield f'    ASCEMU_DESCRIBE("{name}", {listed})\n}};'


def _template_names(cls: type) -> list[str]:
    """A structure's T is its element type, and DIM the length of its lists. Other parameters change nothing here."""
    return ["T" if name == "dtype" else name for name in (declaration(cls) or Api()).template]


def _structure_head(cls: type) -> str:
    declared = ["class T" if name == "T" else f"auto {name} = 0" for name in _template_names(cls)]
    return f"template <{', '.join(declared)}>" if declared else ""


def _structure_type(cls: type) -> str:
    names = _template_names(cls)
    return cpp_name(cls) + (f"<{', '.join(names)}>" if names else "")


def _field_type(field: Member, template: Sequence[str]) -> str:
    if is_structure(field.annotation):
        return _structure_type(field.annotation)
    if field.annotation is float and "T" in template:
        return "T"
    return type_of(field.annotation, "DIM" if "DIM" in template else field.default)


def _constructors(
    name: str, fields: Sequence[Member], types: dict[str, str], orders: Sequence[Sequence[str]]
) -> Iterator[str]:
    by_name = {each.name: each for each in fields}

    def constructor(order: Sequence[str], defaults: Mapping[str, str]) -> str:
        parameters = ", ".join(f"{types[each]} {each}_{defaults.get(each, '')}" for each in order)
        assignments = " ".join(f"{by_name[each].spellings[0]} = {each}_;" for each in order)
        return f"ASCEMU_UNTRACED constexpr {name}({parameters}) {{ {assignments} }}"

    yield f"    constexpr {name}() = default;"
    yield from (f"    {constructor(order, {})}" for order in orders)
    # Being a template, the one that takes the first so many fields loses to the others.
    optional = {each.name: f" = {literal(each.default)}" for each in fields[1:]}
    yield f"    template <int = 0> {constructor(tuple(by_name), optional)}"


def _methods(on_host: bool) -> list[str]:
    """For each class, a template that adds its methods to a base. `Element` is what it holds or computes."""
    lines = ["using namespace AscendC;", *(["using namespace host;"] if on_host else [])]
    for name in dict.fromkeys(map(cpp_name, _chosen(interface().classes, on_host).values())):
        lines.append(f"template <class Base, class Element>\nstruct {name}Methods : Base {{")
        for call, overloads in interface().calls.items():
            if call.startswith(f"{name}::"):
                lines += _functions(call, overloads)
        lines.append("};")
    return _within("ascemu::methods", lines)


def _calls(on_host: bool) -> Iterator[str]:
    """Functions, and the classes that are no more than their methods."""
    for name, cls in _chosen(interface().classes, on_host).items():
        if name not in _HAND_WRITTEN_CLASSES:
            lines = (
                _class(name, interface().calls[name]) if name == cpp_name(cls) else [f"using {name} = {cpp_name(cls)};"]
            )
            yield from _within("ascemu::host" if on_host else "AscendC", lines)
    library, compiler = list[str](), list[str]()
    for name, overloads in interface().calls.items():
        is_function = "::" not in name and name not in interface().classes and name not in presets.NAMES
        if is_function and all(_is_of_host(each.function) for each in overloads) == on_host:
            lines, scope = list(_functions(name, overloads)), name.rpartition(".")[0]
            (compiler if overloads[0].function in INTRINSICS else library).extend(
                _within(scope, lines) if scope else lines
            )
    yield from (*_within("AscendC", library), *compiler)


def _class(name: str, overloads: Sequence[Overload]) -> Iterator[str]:
    first = overloads[0]
    heads, values = [], []
    for index, each in enumerate(first.api.template):
        if first.takes_type(each):
            heads.append(f"class T{index} = ascemu::Absent")
            values.append(f"ascemu::TypeArg<T{index}>()")
            continue
        parameter = first.parameters[each]
        kind = "auto" if each in first.api.no_ops else type_of(parameter.annotation).replace("int64_t", "int32_t")
        default = "1" if parameter.default is None else literal(parameter.default)
        heads.append(f"{kind} T{index}" + ("" if parameter.default is parameter.empty else f" = {default}"))
        values.append("ascemu::kNone" if kind == "auto" else f"T{index}")
    count = max(len(each.parameters.keys() - set(each.api.template)) for each in overloads)
    if heads:
        yield f"template <{', '.join(heads)}>"
    base = "Buffered" if issubclass(interface().classes[name], asc.TQueBind | asc.TBuf) else "Object"
    yield f"struct {name} : ascemu::methods::{name}Methods<ascemu::{base}, void> {{"
    yield f"    ASCEMU_UNTRACED {'explicit ' if count else ''}{name}({_parameters(count)}) {{"
    yield f'        ascemu::Call(site, "{name}", {{{", ".join(values)}}}, {{{_arguments(count, "*this")}}});'
    yield "    }\n};"


def _parameters(count: int, first: str = "const ascemu::Arg& a0 = ascemu::kNone") -> str:
    others = (f"const ascemu::Arg& a{index} = ascemu::kNone" for index in range(1, count))
    return ", ".join((*([first] if count else []), *others, "ascemu::Site site = ASCEMU_HERE"))


def _arguments(count: int, *first: str) -> str:
    return ", ".join((*first, *(f"a{index}" for index in range(count))))


def _head(overload: Overload) -> tuple[str, ...]:
    """How each template parameter is declared."""

    def kind(name: str) -> str:
        if overload.takes_type(name):
            return "class"
        annotation = overload.parameters[name].annotation if name in overload.parameters else None
        return "const auto&" if name.endswith("config") or any(map(is_structure, alternatives(annotation))) else "auto"

    return tuple(map(kind, overload.api.template))


def _functions(call: str, every_overload: Sequence[Overload]) -> Iterator[str]:
    """One C++ function for each list of template parameters that is not the start of another."""
    overloads = [each for each in every_overload if each.api.cpp not in _HAND_WRITTEN]
    heads = list(dict.fromkeys(map(_head, overloads)))
    longest = [head for head in heads if not any(other != head and other[: len(head)] == head for other in heads)]
    count = max(map(_most_arguments, overloads), default=0)
    for number, head in enumerate(longest):
        # Arguments that do not tell this function from an earlier one must choose the earlier.
        shared = (_common_length(head, other) for other in longest[:number])
        required = max(shared, default=-1) + 1
        fitting = [each for each in overloads if not required or _head(each) == head[: len(_head(each))]]
        yield from _function(call, head, required, count, fitting)


def _common_length(head: Sequence[str], other: Sequence[str]) -> int:
    return next(index for index, kind in enumerate(head) if kind != other[index])


def _most_arguments(overload: Overload) -> int:
    if any(each.kind is inspect.Parameter.VAR_POSITIONAL for each in overload.parameters.values()):
        return _MOST_VARIADIC
    return len(overload.parameters.keys() | set(overload.api.results))


def _function(
    call: str, head: Sequence[str], required: int, count: int, overloads: Sequence[Overload]
) -> Iterator[str]:
    owner, _, name = call.rpartition("::")
    name = name.rpartition(".")[2]
    absent = {"class": "ascemu::Absent", "auto": "ascemu::NoValue::kAbsent", "const auto&": "ascemu::kNoValue"}
    declared = [f"{kind} T{i}" + ("" if i < required else f" = {absent[kind]}") for i, kind in enumerate(head)]
    values = ", ".join(f"ascemu::TypeArg<T{i}>()" if kind == "class" else f"T{i}" for i, kind in enumerate(head))
    result = next((found for each in overloads if (found := _result(each, bool(owner))) != "void"), "void")
    parameters = _parameters(count)
    if "First" in result:
        declared, parameters = [*declared, "class First"], _parameters(count, "const First& a0")
    arguments = _arguments(count, *(["static_cast<const Base&>(*this)"] if owner else []))
    yield f"template <{', '.join(declared) or 'class = void'}>"
    yield f"ASCEMU_UNTRACED auto {name}({parameters}){' const' if owner else ''} {{"
    yield f'    return ascemu::Call<{result}>(site, "{call}", {{{values}}}, {{{arguments}}});\n}}'


def _result(overload: Overload, is_method: bool) -> str:
    """What the C++ function returns. One that has results by reference returns whether it succeeded."""
    returned = alternatives(overload.returns)
    if overload.api.results:
        return "int32_t" if type(None) in returned else "bool"
    first = returned[0]
    if first in (None, NoReturn, inspect.Signature.empty):
        return "void"
    named = (f"T{i}" for i, name in enumerate(overload.api.template) if name.islower() and overload.takes_type(name))
    element = next(named, "Element" if is_method else "ascemu::ElementOf<First>")
    if first in (asc.LocalTensor, asc.GlobalTensor):
        return f"AscendC::{first.__name__}<{element}>"
    if first is Any:
        return element
    if first is asc.ShapeInfo:
        return "ShapeInfo"
    is_test = isinstance(first, type) and "__bool__" in vars(first) and first not in (int, float)
    return "bool" if is_test and not dataclasses.is_dataclass(first) else type_of(first)

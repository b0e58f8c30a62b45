"""Calling the language with flat keywords: each is a parameter of the call, or a field of a structure that it takes."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ascemu.assembly.encoding import member_named
from ascemu.catalog.entries import cpp_names, is_high_level, public_names
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.lang.api import declaration
from ascemu.lang.cpp_names import keywords_of as spellings_of
from ascemu.lang.signatures import forms
from ascemu.lang.tensor import Tensor

Function = Callable[..., Any]

# The text has one keyword for each of these, which the calls spell in several ways.
_SPELLINGS = {
    "repeat": ("repeat_times", "repeat_time"),
    "scalar": ("scalar_value", "src1_scalar"),
    "dst_blk_stride": ("dst_block_stride",),
    "dst_rep_stride": ("dst_repeat_stride",),
}
_TEXT_SPELLING = {other: name for name, others in _SPELLINGS.items() for other in others}
_CAPITAL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def text_keyword(keyword: str) -> str:
    """A keyword of C++ or of a call, as the text spells it."""
    keyword = _CAPITAL.sub("_", keyword).lower()
    return _TEXT_SPELLING.get(keyword, keyword)


@functools.cache
def functions(high_level: bool = False) -> dict[str, list[Function]]:
    """The basic calls, or the high-level ones, by their Python and C++ names."""
    found: dict[str, list[Function]] = {}
    for path, function in public_names().items():
        if inspect.isfunction(function) and declaration(function) and is_high_level(function) == high_level:
            for each in (path.rpartition(".")[2], *cpp_names(function)):
                if function not in found.setdefault(each, []):
                    found[each].append(function)
        elif inspect.isclass(function) and (declared := declaration(function)):
            static = (each.__func__ for each in vars(function).values() if isinstance(each, staticmethod))
            found |= {f"{declared.cpp}::{own.cpp}": [each] for each in static if (own := declaration(each))}
    return found


def _kinds(annotation: Any) -> list[type]:
    """The classes that an annotation allows."""
    if typing.get_origin(annotation) in (types.UnionType, typing.Union):
        return [kind for member in typing.get_args(annotation) for kind in _kinds(member)]
    return [annotation] if isinstance(annotation, type) and annotation is not type(None) else []


def takes_tensor(parameter: inspect.Parameter) -> bool:
    return any(issubclass(kind, Tensor) for kind in _kinds(parameter.annotation))


def _takes_only_tensors(parameter: inspect.Parameter) -> bool:
    return takes_tensor(parameter) and all(issubclass(kind, Tensor) for kind in _kinds(parameter.annotation))


def _structures(parameter: inspect.Parameter) -> list[type]:
    return [kind for kind in _kinds(parameter.annotation) if dataclasses.is_dataclass(kind) and kind is not DType]


def _by_keyword(function: Function, form: inspect.Signature) -> dict[str, inspect.Parameter]:
    """A form's parameters under every keyword that means them, the text's own spelling first."""
    found = {text_keyword(name): each for name, each in form.parameters.items()}
    others = spellings_of(function).items()
    known = {text_keyword(other): form.parameters[name] for other, name in others if name in form.parameters}
    return found | {other: each for other, each in known.items() if other not in found}


def keywords_of(function: Function) -> list[str]:
    """The flat keywords of all its forms, in every spelling."""
    found = []
    for form in forms(function):
        for keyword, parameter in _by_keyword(function, form).items():
            found += [keyword, *(each for kind in _structures(parameter) for each in keywords_of(kind))]
    return list(dict.fromkeys(found))


def keywords_beside(function: Function, fields: Collection[str]) -> list[str]:
    """Those of the form that has most of these fields, in the text's spelling and without the tensors."""

    def shared(keywords: Collection[str]) -> tuple[int, int]:
        return len(set(keywords) & set(fields)), -len(keywords)

    def flat(form: inspect.Signature) -> Iterator[str]:
        for name, parameter in form.parameters.items():
            if structures := _structures(parameter):
                nearest = max((keywords_beside(kind, fields) for kind in structures), key=shared)
                yield from nearest if shared(nearest)[0] or parameter.default is parameter.empty else ()
            elif not takes_tensor(parameter) and parameter.kind is not parameter.VAR_POSITIONAL:
                yield text_keyword(name)

    return max((list(flat(form)) for form in forms(function)), key=shared)


def required_keywords(function: Function) -> set[str]:
    """Those that some form cannot do without."""
    parameters = (each for form in forms(function) for each in form.parameters.values())
    return {text_keyword(each.name) for each in parameters if each.default is each.empty}


def _converted(value: Any, parameter: inspect.Parameter) -> Any:
    """A name becomes the member or the type that the parameter takes."""
    kinds = _kinds(parameter.annotation)
    if DType in kinds and value is not None:
        return as_dtype(value)
    if not isinstance(value, str):
        return list(value) if isinstance(value, tuple) and not _structures(parameter) else value
    if value in ("nan", "inf", "-inf"):
        return float(value)
    members: dict[str, Any] = {}
    for kind in kinds:
        members |= kind.__members__ if issubclass(kind, enum.Enum) else {}
    if not members:
        raise InputError(f"{parameter.name} takes a number, not {value!r}")
    return members[member_named(members, value, parameter.name)]


@dataclasses.dataclass(frozen=True)
class OperandAt:
    """Stands among a call's positional values for the operand of this index."""

    index: int


@dataclasses.dataclass
class Call:
    """One form of a function, with all its arguments but the tensors."""

    function: Function
    positional: Sequence[str]  # the parameters that cannot be passed by name
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)
    operands: dict[str, int] = dataclasses.field(default_factory=dict)  # the index of each tensor parameter's operand
    assumed: int = 0  # how many arguments were not given
    problems: list[str] = dataclasses.field(default_factory=list)
    lacking: list[str] = dataclasses.field(default_factory=list)  # tensor parameters that no operand fills

    def __call__(self, tensors: Sequence[Tensor], **others: Any) -> Any:
        named = {name: tensors[at] for name, at in self.operands.items()} | self.arguments | others
        return self.function(*[named.pop(name) for name in self.positional], **named)


@dataclasses.dataclass(frozen=True)
class Given:
    """What is known of a call. `usual` gives a value to a required keyword that was left out, or None.

    Where a parameter may be one of several structures, the one that shares most names with `fields` is taken.
    """

    operands: Sequence[str]
    words: Sequence[Any]
    keywords: Mapping[str, Any]
    usual: Callable[[str], Any]
    fields: Collection[str] = ()


def best_call(candidates: Sequence[Function], given: Given) -> Call:
    """The form that fits best. It has `problems` or is `lacking` tensors if none fits."""
    calls = (_fit(function, form, given) for function in candidates for form in forms(function))
    return min(calls, key=lambda call: (len(call.problems), len(call.lacking), call.assumed))


def _fit(function: Function, form: inspect.Signature, given: Given) -> Call:
    positional = [name for name, each in form.parameters.items() if each.kind is each.POSITIONAL_ONLY]
    call, parameters = Call(function, positional), _by_keyword(function, form)
    left = dict(given.keywords)
    for keyword in [keyword for keyword in left if keyword in parameters]:
        call.arguments[parameters[keyword].name] = _converted(left.pop(keyword), parameters[keyword])
    _place_operands(call, form, given)
    words = list(given.words)
    for name, parameter in form.parameters.items():
        required, structures = parameter.default is parameter.empty, _structures(parameter)
        if name in call.arguments or name in call.operands:
            continue
        if words and isinstance(words[0], OperandAt) and takes_tensor(parameter):
            call.operands[name] = words.pop(0).index
        elif structures and not (words and isinstance(words[0], tuple(structures))):
            _build_structure(call, parameter, left, given)
        elif _takes_only_tensors(parameter):
            call.lacking += [name] * required
        elif words and not isinstance(words[0], OperandAt):
            call.arguments[name] = _converted(words.pop(0), parameter)
        elif required or DType in _kinds(parameter.annotation):
            _assume(call, parameter, given)
    call.problems += [f"it does not take {keyword} together with the rest" for keyword in left for _ in range(2)]
    call.problems += [f"it has no place for {'an array' if isinstance(word, OperandAt) else word!r}" for word in words]
    return call


def _place_operands(call: Call, form: inspect.Signature, given: Given) -> None:
    """An operand goes to the parameter of its name. The others go to the remaining tensor parameters in order."""
    operands = given.operands
    open_names = [name for name, each in form.parameters.items() if takes_tensor(each) and name not in call.arguments]
    call.operands = {name: at for at, name in enumerate(operands) if name in open_names}
    others = [at for at, name in enumerate(operands) if name not in call.operands and OperandAt(at) not in given.words]
    free = [name for name in open_names if name not in call.operands]
    call.operands |= dict(zip(free, others, strict=False))
    if len(others) > len(free):
        call.problems.append(f"it takes {len(open_names)} operands with these keywords, not {len(operands)}")


def _assume(call: Call, parameter: inspect.Parameter, given: Given) -> None:
    value = given.usual("dtype" if DType in _kinds(parameter.annotation) else text_keyword(parameter.name))
    if value is not None:
        call.arguments[parameter.name] = value
        call.assumed += 1
    elif parameter.default is parameter.empty:
        call.problems.append(f"it needs {text_keyword(parameter.name)}")


def _build_structure(call: Call, parameter: inspect.Parameter, left: dict[str, Any], given: Given) -> None:
    """Make a structure from the keywords in `left` that are its fields, and take those out."""

    def suitability(kind: type) -> tuple[int, int]:
        own = set(keywords_of(kind))
        return len(own & set(left)), len(own & set(given.fields))

    kind = max(_structures(parameter), key=suitability)
    mine = {keyword: left.pop(keyword) for keyword in keywords_of(kind) if keyword in left}
    if mine or parameter.default is parameter.empty:
        made = best_call([kind], Given((), (), mine, given.usual))
        call.problems += made.problems + [f"it needs {name}" for name in made.lacking]
        call.assumed += not mine
        if not made.problems and not made.lacking:
            call.arguments[parameter.name] = made(())


def prepared(name: str, candidates: Sequence[Function], given: Given) -> Call:
    """`best_call` under any spelling of the keywords. Arguments that fit no form raise `InputError`."""
    keywords = respelled(name, given.keywords)
    known = [each for function in candidates for each in keywords_of(function)]
    require_known(name, keywords, known, known)
    call = best_call(candidates, dataclasses.replace(given, keywords=keywords))
    if call.problems:
        raise InputError(f"{name}: {call.problems[0]}")
    return call


def respelled(name: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keyword, value in keywords.items():
        if text_keyword(keyword) in found:
            raise InputError(f"{name}: {text_keyword(keyword)} is given twice")
        found[text_keyword(keyword)] = value
    return found


def require_known(name: str, keywords: Collection[str], known: Collection[str], shown: Collection[str]) -> None:
    for keyword in keywords:
        if keyword not in known:
            raise InputError(f"{name}: {unknown('field', keyword, shown)}")

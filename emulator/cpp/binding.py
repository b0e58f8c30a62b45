"""Joins each form to the Python function that gives it its meaning, choosing among overloads as C++ would."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from ascemu.cpp.forms import Form, Node
from ascemu.cpp.interface import Overload, alternatives, interface, is_structure
from ascemu.cpp.process import Process
from ascemu.cpp.values import Caller, Reader, dtype_of, fit, is_list_at, python_type, reader, write
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.plan import operand
from ascemu.lang.api import Task
from ascemu.lang.cpp_names import camel_case
from ascemu.lang.enums import TPosition
from ascemu.lang.overloads import WRONG, type_name
from ascemu.lang.tensor import LocalTensor, local_view

F = TypeVar("F", bound=Callable[..., Any])


class Mode(IntEnum):
    """What C++ may do on a form's later calls. runtime/calls.cpp has the same list."""

    WAITS = 0
    RUNS_ON = 1
    SUCCEEDS = 2  # it runs on, with the result true
    MAKES_TENSOR = 3  # it runs on, with the next handle as the result; 4 and up give that to an argument instead


@dataclass(frozen=True)
class Call:
    """`run` takes a call's words, and leaves any results in them."""

    form: Form
    run: Callable[[Caller, list[int]], None]
    mode: int = Mode.WAITS
    overload: Overload | None = None


_ALWAYS_TRUE = ("EnQue", "InitBuffer", "InitBufPool")
_IN_PLACE = ("AllocTensor", "DeQue")
_MAY_NOT_RETURN = ("REGIST_MATMUL_OBJ", "Trap", "ascendc_assert")
_BUILTINS: dict[str, tuple[Callable[..., Any], Mode]] = {}


def builtin(name: str, mode: Mode = Mode.WAITS) -> Callable[[F], F]:
    """Answer a call that our headers make, and that is none of the language's. The function gets the caller first."""

    def register(function: F) -> F:
        _BUILTINS[f"ascemu::{name}"] = function, mode
        return function

    return register


class Calls(dict[int, Call]):
    """The calls of one process, by the numbers of their forms."""

    def __init__(self, process: Process) -> None:
        self.process = process

    def __missing__(self, number: int) -> Call:
        form = self.process.forms[number]
        try:
            self[number] = _builtin_call(form) if form.name in _BUILTINS else _language_call(form)
        except Fault as fault:
            self[number] = Call(form, _raising(fault.code, fault.message))
        return self[number]


def _raising(code: str, message: str) -> Callable[[Caller, list[int]], None]:
    def run(caller: Caller, words: list[int]) -> None:
        raise Fault(code, message)

    return run


def _builtin_call(form: Form) -> Call:
    function, mode = _BUILTINS[form.name]
    hints, names = typing.get_type_hints(function), list(inspect.signature(function).parameters)[1:]
    annotations = [hints[name] for name in names] + [Any] * len(form.arguments)
    readers = [reader(node, annotation) for node, annotation in zip(form.arguments, annotations, strict=False)]

    def run(caller: Caller, words: list[int]) -> None:
        write(form.result, function(caller, *[read(caller, words) for read in readers]), caller, words)

    return Call(form, run, mode)


class _Match(NamedTuple):
    cost: int
    problem: str
    overload: Overload
    given: dict[str, Node]  # by parameter, results among them
    rest: Sequence[Node] = ()  # for *args


def _match(overload: Overload, templates: Sequence[Node], arguments: Sequence[Node], as_arguments: bool) -> _Match:
    """With `as_arguments`, template parameters that were left out may be given in parentheses instead."""
    template, parameters = overload.api.template, overload.parameters

    def refusal(problem: str) -> _Match:
        return _Match(4 * WRONG, problem, overload, {})

    if len(templates) > len(template):
        return refusal(f"it takes at most {len(template)} template arguments in this form")
    given = {name: node for name, node in zip(template, templates, strict=False) if node.kind != "absent"}
    if any(node.kind == "type" and not overload.takes_type(name) for name, node in given.items()):
        return refusal("its template arguments do not suit this form")
    given = {name: node for name, node in given.items() if name in parameters}
    by_position = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    open_names = [name for name in by_position if name not in (given if as_arguments else template)]
    required = [name for name in open_names if parameters[name].default is inspect.Parameter.empty]
    results = [name for name in overload.api.results if name not in parameters]
    # Results come after the arguments that were given, and may be left out from the end. Keyword-only
    # parameters follow them.
    count = max(len(required), min(len(open_names), len(arguments) - len(results)))
    last = [name for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY and name not in template]
    names = [*open_names[:count], *results, *(last if results else ())]
    rest = arguments[len(names) :]
    if rest and not any(each.kind is each.VAR_POSITIONAL for each in parameters.values()):
        return refusal(f"it takes at most {len(names)} arguments in this form, not {len(arguments)}")
    given |= dict(zip(names, arguments, strict=False))
    for name, each in parameters.items():
        if (
            name not in given
            and each.default is each.empty
            and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ):
            if not (results and overload.takes_type(name) and results[0] in given):
                return refusal(f"it is missing {camel_case(name)}")
            given[name] = Node("type", given[results[0]].detail, 0)  # deduced from the result
    costs = {name: fit(node, parameters[name].annotation)[0] for name, node in given.items() if name in parameters}
    wrong = next((name for name, price in costs.items() if price >= WRONG), None)
    problem = wrong and (
        f"{camel_case(wrong)} must be {type_name(parameters[wrong].annotation)}, not {_described(given[wrong])}"
    )
    return _Match(sum(costs.values()) + as_arguments, problem or "", overload, given, rest)


def _described(node: Node) -> str:
    if node.kind == "group" and not node.detail:
        return f"{len(node.children)} values in braces"
    kinds = {"pointer": "a pointer", "null": "nullptr", "object": "this object"}
    return kinds.get(node.kind, python_type(node).__name__)


def _best_match(form: Form, arguments: Sequence[Node]) -> _Match:
    overloads = interface().calls[form.name]
    matches = (_match(each, form.templates, arguments, loose) for each in overloads for loose in (False, True))
    best = min(matches, key=lambda match: (bool(match.problem), match.cost))
    if best.problem:
        lists = ((camel_case(name) for name in each.parameters if name not in each.api.template) for each in overloads)
        listing = " or ".join(dict.fromkeys(f"({', '.join(names)})" for names in lists))
        raise Fault("dtype", f"{form.name}: {best.problem}. It takes {listing}")
    return best


def _list_length(name: str) -> int:
    """How many elements a call reads through a pointer that stands for a list. A shape's are cut to its rank later."""
    return 2 if "mask" in name else 16 if "list" in name else 8


def _language_call(form: Form) -> Call:
    has_object = "::" in form.name or (form.name in interface().classes and form.name != "LocalTensor")
    match = _best_match(form, form.arguments[has_object:])
    overload, given, parameters = match.overload, match.given, match.overload.parameters.items()
    readers = {
        name: reader(given[name], each.annotation, _list_length(name)) for name, each in parameters if name in given
    }
    if "dim" in given:  # a shape's array may be longer than its rank
        readers |= {name: _cut(read, given["dim"].at) for name, read in readers.items() if name.endswith("_shape")}
    positional: list[Reader] = [reader(form.arguments[0])] if "::" in form.name else []
    for name, parameter in parameters:
        if name not in readers or parameter.kind is parameter.KEYWORD_ONLY:
            break
        positional.append(readers.pop(name))
    positional += map(reader, match.rest)
    if form.name.endswith(_IN_PLACE) and "tensor" in given:
        positional[1] = _typed(positional[1], given["tensor"])
    function, named = overload.function, list(readers.items())
    mode, finish = _outcome(form, match)

    def run(caller: Caller, words: list[int]) -> None:
        values = [read(caller, words) for read in positional]
        keywords = {name: read(caller, words) for name, read in named} if named else {}
        result = function(*values, **keywords)
        if finish:
            finish(caller, words, result, (*values, *keywords.values()))

    reads_memory = any(is_list_at(node, each.annotation) for name, each in parameters if (node := given.get(name)))
    return Call(form, run, Mode.WAITS if reads_memory else mode, overload)


def _cut(read: Reader, length_at: int) -> Reader:
    return lambda caller, words: read(caller, words)[: words[length_at]]


def _typed(read: Reader, node: Node) -> Reader:
    """For a tensor that a queue is to fill. In C++ it has its type before it has memory."""
    kind = operand(Space.UB, dtype_of(node))

    def typed(caller: Caller, words: list[int]) -> Any:
        tensor = read(caller, words)
        return local_view(kind, -1, 0, TPosition.VECCALC) if tensor._type is None else tensor

    return typed


_Finish = Callable[[Caller, list[int], Any, Sequence[Any]], None]


def _outcome(form: Form, match: _Match) -> tuple[int, _Finish | None]:
    """Whether C++ must wait for the call, and what to do with its result and with the values that it was given."""
    overload, (owner, _, name) = match.overload, form.name.rpartition("::")
    returned = alternatives(overload.returns)
    if name == "Concat":  # it points its first argument at the scores
        return Mode.MAKES_TENSOR + 1, lambda caller, words, result, values: caller.operands.add_handle(result)
    if overload.function is LocalTensor or (returned[0] is LocalTensor and not overload.api.results):
        return Mode.MAKES_TENSOR, lambda caller, words, result, values: caller.operands.add_handle(result)
    if isinstance(overload.function, type):
        at = form.arguments[0].at
        return Mode.RUNS_ON, lambda caller, words, result, values: caller.objects.__setitem__(words[at], result)
    is_setter = owner in ("LocalTensor", "GlobalTensor") and name.startswith("Set") and name != "SetValue"
    if is_setter and owner == "GlobalTensor":
        return Mode.WAITS, lambda caller, words, result, values: write(form.arguments[0], values[0], caller, words)
    if is_setter or (name in _IN_PLACE and "tensor" in match.given):
        index = 0 if is_setter else 1
        mode = Mode.MAKES_TENSOR + 1 + index
        return mode, lambda caller, words, result, values: caller.operands.add_handle(values[index])
    if name in _ALWAYS_TRUE:
        return Mode.SUCCEEDS, None
    if returned[0] is None and overload.api.task is not Task.HOST and not _is_of_host(form):
        return Mode.WAITS if name in _MAY_NOT_RETURN else Mode.RUNS_ON, None
    return Mode.WAITS, _replying(form, match)


def _is_of_host(form: Form) -> bool:
    cls = interface().classes.get(form.name.rpartition("::")[0])
    return cls is not None and cls.__api__.task is Task.HOST  # type: ignore[attr-defined]


def _replying(form: Form, match: _Match) -> _Finish:
    results = [match.given.get(name) for name in match.overload.api.results]
    may_fail = type(None) in alternatives(match.overload.returns)
    structures = [node for node in form.arguments if node.detail and is_structure(python_type(node))]

    def finish(caller: Caller, words: list[int], result: Any, values: Sequence[Any]) -> None:
        # A host function may fill a structure that it is given.
        for node, value in zip(structures, (each for each in values if is_structure(type(each))), strict=False):
            write(node, value, caller, words)
        if results:
            parts = () if result is None else result if isinstance(result, tuple) else (result,)
            for place, part in zip(results, parts, strict=False):
                if place is not None:
                    write(place, part, caller, words)
            result = (0 if parts else -1) if may_fail else True
        if result is not None:
            write(form.result, result, caller, words)

    return finish

"""Reads a file of conformance vectors: one JSON object a line. docs/testing.md gives the schema."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.errors import InputError, unknown
from ascemu.files import FilePath, known_keys, parse_json, read_text
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.testing.bench import Buffer, position_named, unpacked
from ascemu.testing.calls import Step

FORMAT_VERSION = 1
FORMS = (
    *("count", "mask", "bitmask", "params", "nd2nz", "nz2nd", "slice", "cmpmask"),
    *("highlevel", "scalar", "sequence"),
)
_ABOUT = ("id", "origin", "reconstructed", "source", "note")
_KEYS = ("api", "form", "setup", "inputs", "args", "expected", "scratch", "version", *_ABOUT)
_TENSOR_KEYS = ("dtype", "values", "size", "position", "indices", "compare")
_MAX_ELEMENTS = 1 << 24


@dataclass(frozen=True)
class Expected:
    """`tolerance` is (relative, absolute), or None for exact."""

    dtype: DType
    values: NDArray[Any]
    indices: NDArray[np.int64]
    tolerance: tuple[float, float] | None


@dataclass(frozen=True)
class Vector:
    """A case. With `scalar`, its last step is made once for each value of its inputs."""

    line: int
    name: str
    buffers: dict[str, Buffer]
    steps: tuple[Step, ...]
    expected: dict[str, Expected]
    scalar: bool


@dataclass(frozen=True)
class Malformed:
    line: int
    problem: str


def _typed(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        wanted = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}[kind]
        raise InputError(f"{what} is missing" if value is None else f"{what} must be {wanted}, not {value!r:.60}")
    return value


def _name(value: Any, what: str) -> str:
    return _typed(_typed(value, str, what).strip() or None, str, what)


def _count(value: Any, what: str) -> int:
    if not 0 <= _typed(value, int, what) <= _MAX_ELEMENTS:
        raise InputError(f"{what} is {value}, but must be 0..{_MAX_ELEMENTS}")
    return value


def _choice(value: Any, choices: Any, what: str) -> str:
    found = next((each for each in choices if each.lower() == _typed(value, str, what).strip().lower()), None)
    if found is None:
        raise InputError(unknown(what, value, choices))
    return found


def _number(value: Any, dtype: DType, what: str) -> int | float:
    if isinstance(value, str) and value.strip().lower() in ("nan", "inf", "-inf", "+inf"):
        value = float(value)
    if not isinstance(value, int | float):
        raise InputError(f'{what} holds {value!r:.40}, which is no number, "nan", "inf" or "-inf"')
    # A signed lane may be given by its bits, as in 0xAAAA for an int16.
    fits = dtype.is_float() or (value % 1 == 0 and -(1 << dtype.bits - 1) <= value < 1 << dtype.bits)
    if not fits:
        raise InputError(f"{what} holds {value!r:.40}, which is no {dtype.name}")
    return value


def _values(given: Any, dtype: DType, what: str) -> NDArray[Any]:
    bits = [dtype.encode(_number(value, dtype, what)) for value in _typed(given, list, what)]
    if dtype.bits < 8:
        return np.array([dtype.decode(each) for each in bits], np.int8)
    return unpacked(np.array(bits, np.int64).astype(f"u{dtype.sizeof()}").tobytes(), dtype, len(bits))


def _tolerance(compare: Any, what: str) -> tuple[float, float] | None:
    if compare is None or isinstance(compare, str):
        _choice(compare or "exact", ["exact"], what)
        return None
    limits = known_keys(compare, ("rtol", "atol"), what)
    for key, limit in limits.items():
        if not isinstance(limit, int | float) or not 0 <= limit < 1e308:
            raise InputError(f"{what}.{key} must be a finite number of at least 0, not {limit!r:.40}")
    return float(limits.get("rtol", 0)), float(limits.get("atol", 0))


def _expected(spec: dict[str, Any], dtype: DType, values: NDArray[Any], what: str) -> Expected:
    if not len(values):
        raise InputError(f"{what}.values is empty, so it would check nothing")
    indices = spec.get("indices")
    indices = list(range(len(values))) if indices is None else _typed(indices, list, f"{what}.indices")
    if len(indices) != len(values):
        raise InputError(f"{what} has {len(indices)} indices for {len(values)} values")
    places = np.array([_count(index, f"an index of {what}") for index in indices], np.int64)
    return Expected(dtype, values, places, _tolerance(spec.get("compare"), f"{what}.compare"))


def _tensors(case: dict[str, Any]) -> tuple[dict[str, Buffer], dict[str, Expected]]:
    buffers: dict[str, Buffer] = {}
    expected = {}
    for section in ("inputs", "scratch", "expected"):
        for name, given in _typed(case.get(section) or {}, dict, section).items():
            what = f"{section}.{name}"
            spec = known_keys(given, _TENSOR_KEYS, what)
            dtype = as_dtype(_typed(spec.get("dtype"), str, f"{what}.dtype").strip())
            position = position_named(spec.get("position") or "UB", what)
            values = _values(spec.get("values", [] if section == "scratch" else None), dtype, f"{what}.values")
            reach = len(values)
            if section == "expected":
                expected[name] = _expected(spec, dtype, values, what)
                reach = int(expected[name].indices.max()) + 1
            size = _count(spec.get("size", reach), f"{what}.size")
            if reach > size:
                raise InputError(f"{what} reaches element {reach - 1}, but its size is {size}")
            buffer = buffers.setdefault(name, Buffer(dtype, 0, position, values if section == "inputs" else None))
            buffer.size = max(buffer.size, math.ceil(size * dtype.bits / buffer.dtype.bits))
    if not expected:
        raise InputError("expected is missing or empty, so the case would check nothing")
    return buffers, expected


def _step(given: Any, buffers: dict[str, Buffer], what: str) -> Step:
    spec = known_keys(given, ("api", "form", "operands", "args", "note"), what)
    operands = {}
    for key, place in _typed(spec.get("operands") or {}, dict, f"{what}.operands").items():
        if not isinstance(place, list) or len(place) != 2:
            raise InputError(f"{what}.operands.{key} must be [tensor, element offset], not {place!r:.60}")
        if _typed(place[0], str, f"{what}.operands.{key}") not in buffers:
            raise InputError(f"{what}.operands.{key}: {unknown('tensor', place[0], buffers)}")
        operands[key] = place[0], _count(place[1], f"the offset of {what}.operands.{key}")
    args = _typed(spec.get("args") or {}, dict, f"{what}.args")
    return Step(_name(spec.get("api"), f"{what}.api"), operands, args, spec.get("form") == "highlevel")


def _steps(given: Any, buffers: dict[str, Buffer], what: str) -> list[Step]:
    return [_step(each, buffers, f"{what}[{n}]") for n, each in enumerate(_typed(given, list, what))]


def _vector(given: Any, line: int) -> Vector:
    case = known_keys(given, _KEYS, "the case")
    version = _typed(case.get("version", FORMAT_VERSION), int, "version")
    if version > FORMAT_VERSION:
        raise InputError(f"the case has format version {version}; this ascemu reads {FORMAT_VERSION}, so upgrade it")
    api, form = _name(case.get("api"), "api"), _choice(case.get("form"), FORMS, "form")
    args = _typed(case.get("args") or {}, dict, "args")
    buffers, expected = _tensors(case)
    steps = _steps(case.get("setup") or [], buffers, "setup")
    if form == "sequence":
        steps += _steps(args.get("steps"), buffers, "args.steps")
    else:
        set_up = {name for step in steps for name, _ in step.operands.values()}
        outputs_first = dict.fromkeys(name for name in (*expected, *buffers) if name in expected or name not in set_up)
        steps.append(Step(api, {name: (name, 0) for name in outputs_first}, args, form == "highlevel"))
    return Vector(line, str(case.get("id") or api), buffers, tuple(steps), expected, form == "scalar")


def read_vectors(path: FilePath) -> Iterator[Vector | Malformed]:
    """Each line but blank ones and comments. A line that cannot be read does not hide those after it."""
    numbered = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = [(number, text) for number, text in numbered if text and not text.startswith(("#", "//"))]
    if not lines:
        raise InputError(f"{path} holds no vectors; write one JSON object a line")
    if lines[0][1] in ("[", "{"):
        raise InputError(f"{path}, line {lines[0][0]}: this is JSON spread over lines; write one object a line")
    for number, text in lines:
        try:
            yield _vector(parse_json(text, "it"), number)
        except InputError as error:
            yield Malformed(number, str(error))
        except Fault as fault:
            yield Malformed(number, fault.message)

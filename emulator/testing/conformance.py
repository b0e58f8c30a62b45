"""Runs conformance vectors, each as a launch of its own on a fresh core."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.errors import InputError, KernelError
from ascemu.files import FilePath
from ascemu.isa.dtypes import packed, unpacked
from ascemu.runtime.device import current_device
from ascemu.testing.bench import run_steps
from ascemu.testing.vectors import Expected, Malformed, Vector, read_vectors

_SHOWN = 3


@dataclass(frozen=True)
class Verdict:
    """`problem` is None for a case that passed."""

    line: int
    name: str
    problem: str | None = None
    malformed: bool = False

    @property
    def passed(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        return f"line {self.line}: {self.name}: {self.problem or 'passed'}"


def check_vectors(path: FilePath) -> Iterator[Verdict]:
    """A verdict for each line of a file of vectors, run on the current device's chip."""
    device = current_device().replace(values=True, timing=False)
    for vector in read_vectors(path):
        if isinstance(vector, Malformed):
            yield Verdict(vector.line, "malformed", vector.problem, malformed=True)
            continue
        with device:
            problem = _problem_of(vector)
        yield Verdict(vector.line, vector.name, problem)


def _problem_of(vector: Vector) -> str | None:
    try:
        results = _scalar_results(vector) if vector.scalar else _tensor_results(vector)
    except KernelError as error:
        return "; ".join(f"{each.code}: {each.message}" for each in error.diagnostics if each.severity == "error")
    except InputError as error:
        return f"cannot be run: {error}"
    except Exception as error:  # a file can hand any value to any call, and one case must not end the check
        return f"cannot be run: {type(error).__name__}: {error}"
    differences = (_difference(name, results.get(name), wanted) for name, wanted in vector.expected.items())
    return "; ".join(filter(None, differences)) or None


def _tensor_results(vector: Vector) -> dict[str, NDArray[Any]]:
    results = run_steps(vector.buffers, vector.steps).contents
    for name, wanted in vector.expected.items():
        held = vector.buffers[name]
        if held.dtype is not wanted.dtype:
            data = packed(results[name], held.dtype)
            results[name] = unpacked(data, wanted.dtype, len(data) * 8 // wanted.dtype.bits)
    return results


def _scalar_results(vector: Vector) -> dict[str, NDArray[Any]]:
    *setup, call = vector.steps
    inputs = {name: each.values.tolist() for name, each in vector.buffers.items() if each.values is not None}
    (name, wanted), *_ = vector.expected.items()
    if call.api.lower() in ("cast", "scalarcast"):  # the type is a template argument, which `expected` implies
        modes = {key: value for key, value in call.args.items() if not key.endswith(("T", "U"))}
        call = replace(call, api="ScalarCast", args={**modes, "dtype": wanted.dtype})
    rows = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)] if inputs else [{}]
    steps = [replace(call, operands={"return": (str(n), 0)}, args={**call.args, **row}) for n, row in enumerate(rows)]
    returned = run_steps({}, [*setup, *steps]).contents
    values = [returned[str(n)].item() for n in range(len(rows)) if str(n) in returned]
    return {name: np.array(values, object)}


def _difference(name: str, result: NDArray[Any] | None, wanted: Expected) -> str | None:
    if result is None or len(result) <= wanted.indices.max():
        return f"{name}: the call gave {0 if result is None else len(result)} values, fewer than are expected"
    got = result[wanted.indices]
    if wanted.dtype.is_float() or wanted.tolerance:
        got, want = got.astype(np.float64), wanted.values.astype(np.float64)
        same = (got == want) & (np.signbit(got) == np.signbit(want)) | np.isnan(got) & np.isnan(want)
        if wanted.tolerance:
            same |= np.isclose(got, want, *wanted.tolerance)
    else:
        got, want = got.astype(object), wanted.values.astype(object)
        same = got == want
    wrong = np.flatnonzero(~same)
    if not len(wrong):
        return None
    shown = ", ".join(f"{name}[{wanted.indices[i]}] is {got[i]}, not {want[i]}" for i in wrong[:_SHOWN])
    return f"{shown} ({len(wrong)} of {len(want)} differ)"

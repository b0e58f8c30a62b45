"""Runs one instruction on NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import Context
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ascemu.errors import Diagnostic, InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype, float32, int32, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.plan import Instruction
from ascemu.lang import spelling
from ascemu.runtime.device import current_device
from ascemu.testing.bench import Buffer, position_named, run_steps
from ascemu.testing.calls import Function, Step, function_named, is_api, takes_tensor
from ascemu.testing.defaults import fill_in
from ascemu.testing.reference import rows_named

if TYPE_CHECKING:
    from ascemu.report import Report

# Where the operands of the instructions that do not work in UB are, unless `positions` says otherwise.
_POSITIONS = {
    "mov_pad_in": {"src": "GM"},
    "mov_pad_out": {"dst": "GM"},
    "mov_nd2nz": {"src": "GM", "dst": "A1"},
    "mov_nz2nd": {"dst": "GM"},
    "copy_l1_to_bt": {"src": "C1", "dst": "C2"},
    "copy_l1_to_fb": {"src": "C1", "dst": "C2PIPE2GM"},
    "fill_cube": {"dst": "A1"},
    "load2d": {"src": "A1", "dst": "A2"},
    "load3d": {"src": "A1", "dst": "A2"},
    "load2d_transpose": {"src": "B1", "dst": "B2"},
    "mmad": {"fm": "A2", "filter": "B2", "bias": "C2", "dst": "CO1"},
    **{f"atomic_{name}": {"address": "GM"} for name in ("add", "max", "min", "exch", "cas")},
    "fixpipe": {"src": "CO1", "dst": "GM"},
}
_GROWTH = {"vbrcb": 32, "vbitsort": 8}  # bytes written for each element of the source
_TAKES_REDUCE_TYPE = ("ReduceRepeat", "ReduceDataBlock", "ReducePairElem")
_USUAL_ROW = {"datacopy": "mov", "datacopypad": "mov_pad_in", "compare": "vcmpv"}


@dataclass(frozen=True)
class InstructionResult:
    """`value` is dst afterwards, or what a scalar instruction returned. `tensors` has every operand afterwards.

    `cycles` is what the instruction adds to a launch on an idle core that has run its code before.
    """

    value: Any
    cycles: int | None
    tensors: Mapping[str, NDArray[Any]]
    returned: Any
    report: Report

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.report.diagnostics


def run_instruction(
    name: str,
    *sources: Any,
    dst: Any = None,
    dtype: Any = None,
    chip: Any = None,
    positions: Mapping[str, Any] | None = None,
    setup: Mapping[str, Mapping[str, Any]] | None = None,
    **arguments: Any,
) -> InstructionResult:
    """Run the instruction with this mnemonic or API name, as in `run_instruction("vadd", x, y, mask=64)`.

    `sources` are the arguments that follow dst. `dst` holds its initial contents and is not changed; by default it is
    zeros of `dtype`, as long as the first source. `mask`, `repeat`, strides and the API's other parameters are
    keywords; with none of them, the instruction runs over the whole first source. `setup` names calls to make first.
    """
    row, api = _look_up(name)
    function = function_named(api)
    mnemonic, operands = ("", ("dst",)) if row is None else (row.mnemonic, row.operands)
    try:
        named = _by_name(api, function, operands, sources, arguments)
        arrays = {key: np.asarray(named.pop(key)) for key, value in list(named.items()) if _is_array(key, value)}
        if "dst" in operands:
            arrays = {"dst": _destination(api, mnemonic, dst, dtype, arrays, named)} | arrays
        elif dtype is not None:
            named["dtype"] = dtype
        buffers = _buffers(arrays, _POSITIONS.get(mnemonic, {}) | dict(positions or {}))
    except Fault as fault:
        raise InputError(fault.message) from None
    if buffers:
        fill_in(function, row, named, buffers)
    if mnemonic == "vcmp":
        buffers["cmpMask"] = Buffer(uint8, 16)
    before = [Step(call, args=args) for call, args in (setup or {}).items()]
    step = Step(api, {key: (key, 0) for key in (*buffers, "return")}, named)
    with current_device().replace(values=True, **{} if chip is None else {"chip": chip}):
        run = run_steps(buffers, [*before, step])
        cycles = None if run.report.cycles is None else _added_cycles(buffers, before, step)
    returned: Any = run.contents.pop("return", None)
    if returned is not None:
        returned = returned.item() if returned.size == 1 else tuple(returned.tolist())
    tensors = {key: flat.reshape(arrays[key].shape) if key in arrays else flat for key, flat in run.contents.items()}
    return InstructionResult(
        tensors.get("dst", tensors.get("cmpMask", returned)), cycles, tensors, returned, run.report
    )


def _added_cycles(buffers: dict[str, Buffer], before: list[Step], step: Step) -> int:
    """A rehearsal brings the code into the instruction cache. It has GM of its own, so L2 stays as it was."""
    spare = {key: f"spare {key}" for key, each in buffers.items() if each.space is Space.GM}
    rehearsal = replace(step, operands={key: (spare.get(key, key), 0) for key in step.operands})
    buffers = buffers | {name: buffers[key] for key, name in spare.items()}
    device = current_device().replace(checks=False, timeline=False)

    def cycles(last: Step) -> int:
        with device:
            return run_steps(buffers, [*before, rehearsal, last]).report.cycles or 0

    # In contexts of their own, so that whoever collects reports does not count these launches.
    return Context().run(cycles, step) - Context().run(cycles, replace(step, api=""))


def _look_up(name: Any) -> tuple[Instruction | None, str]:
    """The row and the API that issues it. An API that is a routine of several instructions has no row."""
    if not isinstance(name, str):
        raise InputError(f'run_instruction starts with a name such as "vadd", not {type(name).__name__}')
    key = spelling.plain(name)
    try:
        rows = rows_named(name)
    except InputError:
        if not is_api(name):
            raise
        return None, name
    row = next((row for row in rows if row.mnemonic == _USUAL_ROW.get(key)), rows[0])
    if not row.apis or not is_api(row.apis[0]):
        raise InputError(f"{row.mnemonic} has no call of its own to run; test it within a kernel")
    if key in map(spelling.plain, row.apis):
        return row, name
    return row, next(api for api in (*row.apis, row.name) if api not in _TAKES_REDUCE_TYPE)


def _is_array(key: str, value: Any) -> bool:
    return key != "mask" and np.ndim(value) > 0 and not isinstance(value, list | tuple)


def _by_name(
    api: str, function: Function, operands: tuple[str, ...], sources: tuple[Any, ...], given: dict[str, Any]
) -> dict[str, Any]:
    """Positional arguments take the names of the API's parameters, or of the row's operands where it has overloads."""
    parameters = spelling.parameters(function)
    names = [name for name in list(parameters) or operands if not name.startswith("dst") or name == "dst_offset"]
    if len(sources) > len(names):
        raise InputError(f"{api} takes {', '.join(names) or 'nothing'} by position, not {len(sources)} values")
    named = dict(zip(names, sources, strict=False))
    for key, value in spelling.respelled(function, given).items():
        if key in named:
            raise InputError(f"{api}: {key} is given twice")
        named[key] = value
    for key, value in named.items():
        if key in parameters and takes_tensor(parameters[key]) and isinstance(value, list | tuple):
            raise InputError(f"{api}: {key} must be a NumPy array, whose dtype chooses the instruction's")
    return named


def _destination(
    api: str, mnemonic: str, dst: Any, dtype: Any, arrays: dict[str, NDArray[Any]], named: dict[str, Any]
) -> NDArray[Any]:
    if dst is not None:
        return np.asarray(dst)
    first = next(iter(arrays.values()), None)
    if first is None:
        if dtype is None or not isinstance(named.get("count"), int):
            raise InputError(f"{api} has no source to take a shape from; pass dst=, or dtype= and count=")
        return np.zeros(max(0, named["count"]), _storage(as_dtype(dtype)))
    if mnemonic.startswith("vcmpv"):
        return np.zeros(-(-first.size // 8), np.uint8)
    if mnemonic == "mmad":
        sums = float32 if as_dtype(first.dtype).is_float() else int32
        return np.zeros([-(-named.get(side, 16) // 16) * 16 for side in "mn"], sums.numpy).ravel()
    first = arrays.get("src0", first)
    if mnemonic in _GROWTH:
        return np.zeros(first.size * _GROWTH[mnemonic] // first.itemsize, first.dtype)
    return np.zeros(first.shape, first.dtype if dtype is None else _storage(as_dtype(dtype)))


def _storage(dtype: DType) -> np.dtype[Any]:
    """An array has one element for each lane, even of a type that is narrower than a byte."""
    if dtype.name != "int4":
        return dtype.numpy
    import ml_dtypes

    return np.dtype(ml_dtypes.int4)


def _buffers(arrays: dict[str, NDArray[Any]], positions: Mapping[str, Any]) -> dict[str, Buffer]:
    buffers = {}
    for key, array in arrays.items():
        kind = as_dtype(array.dtype.newbyteorder("=") if array.dtype.byteorder in "<>" else array.dtype)
        values = array.astype(np.int8 if kind.bits < 8 else kind.numpy).ravel()
        buffers[key] = Buffer(kind, array.size, position_named(positions.get(key, "UB"), key), values)
    for key in positions:
        if key not in arrays and key != "bias":
            raise InputError(f"positions: {unknown('operand', key, arrays)}")
    return buffers

"""Runs one instruction on NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ascemu import asc
from ascemu.diagnostics import Diagnostic
from ascemu.files import InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype, float32, int32, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.machine import REPEAT_BYTES
from ascemu.isa.table import Instruction
from ascemu.lang import spelling
from ascemu.runtime.device import current_device
from ascemu.testing.bench import Buffer, position_named, run_steps
from ascemu.testing.calls import Function, Step, build, function_named, takes_tensor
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
    "fixpipe": {"src": "CO1", "dst": "GM"},
}
_USUAL_ROW = {"datacopy": "mov", "datacopypad": "mov_pad_in", "compare": "vcmpv"}
_DEFAULT_STRIDES = {"dst_blk_stride": 1, "src_blk_stride": 1, "src_rep_stride": 8, "dst_rep_stride": 1}


@dataclass(frozen=True)
class InstructionResult:
    """`value` is dst afterwards, or what a scalar instruction returned. `tensors` has every operand afterwards.

    `cycles` is what the instruction adds to a launch on an idle core: its issue, latency and repeats.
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
    row = _row_named(name)
    api = name if spelling.plain(name) in map(spelling.plain, row.apis) else row.apis[0]
    function = function_named(api)
    try:
        named = _by_name(function, row, sources, arguments)
        arrays = {key: np.asarray(named.pop(key)) for key, value in list(named.items()) if _is_array(key, value)}
        if "dst" in row.operands or not row.operands:
            arrays = _destination(row, dst, dtype, arrays, named) | arrays
        buffers = _buffers(arrays, _POSITIONS.get(row.mnemonic, {}) | dict(positions or {}), dtype)
    except Fault as fault:
        raise InputError(fault.message) from None
    if buffers:
        _fill_in(function, row, named, list(buffers.values()))
    elif dtype is not None:
        named["dtype"] = dtype
    if row.mnemonic == "vcmp":
        buffers["cmpMask"] = Buffer(uint8, 16)
    before = [Step(call, args=args) for call, args in (setup or {}).items()]
    step = Step(api, {key: (key, 0) for key in (*buffers, "return")}, named)
    with current_device().replace(values=True, **{} if chip is None else {"chip": chip}):
        run = run_steps(buffers, [*before, step])
        idle = run_steps(buffers, [*before, Step("", step.operands)]).report.cycles if run.report.cycles else None
    returned = run.contents.pop("return", None)
    if returned is not None:
        returned = returned.item() if returned.size == 1 else tuple(returned.tolist())
    tensors = {key: flat.reshape(arrays[key].shape) if key in arrays else flat for key, flat in run.contents.items()}
    value = tensors.get("dst", tensors.get("cmpMask", returned))
    cycles = None if idle is None else (run.report.cycles or 0) - idle
    return InstructionResult(value, cycles, tensors, returned, run.report)


def _row_named(name: Any) -> Instruction:
    if not isinstance(name, str):
        raise InputError(f'run_instruction starts with a name such as "vadd", not {type(name).__name__}')
    rows = rows_named(name)
    row = next((row for row in rows if row.mnemonic == _USUAL_ROW.get(spelling.plain(name))), rows[0])
    if not row.apis:
        raise InputError(f"{row.mnemonic} has no call of its own to run; test it within a kernel")
    return row


def _is_array(key: str, value: Any) -> bool:
    return key != "mask" and np.ndim(value) > 0 and not isinstance(value, list | tuple)


def _by_name(function: Function, row: Instruction, sources: tuple[Any, ...], given: dict[str, Any]) -> dict[str, Any]:
    """Positional arguments take the names of the API's parameters, or of the row's operands where it has overloads."""
    parameters = spelling.parameters(function)
    names = [name for name in list(parameters) or row.operands if name != "dst"]
    if len(sources) > len(names):
        raise InputError(f"{row.name} takes {', '.join(names) or 'nothing'} by position, not {len(sources)} values")
    named = dict(zip(names, sources, strict=False))
    for key, value in spelling.respelled(function, given).items():
        if key in named:
            raise InputError(f"{row.name}: {key} is given twice")
        named[key] = value
    for key, value in named.items():
        if key in parameters and takes_tensor(parameters[key]) and isinstance(value, list | tuple):
            raise InputError(f"{row.name}: {key} must be a NumPy array, whose dtype chooses the instruction's")
    return named


def _destination(
    row: Instruction, dst: Any, dtype: Any, arrays: dict[str, NDArray[Any]], named: dict[str, Any]
) -> dict[str, NDArray[Any]]:
    if dst is not None:
        return {"dst": np.asarray(dst)}
    first = next(iter(arrays.values()), None)
    if first is None:
        if not row.operands:
            return {}
        if dtype is None or not isinstance(named.get("count"), int):
            raise InputError(f"{row.name} has no source to take a shape from; pass dst=, or dtype= and count=")
        return {"dst": np.zeros(max(0, named["count"]), _storage(as_dtype(dtype)))}
    if row.mnemonic.startswith("vcmpv"):
        return {"dst": np.zeros(-(-first.size // 8), np.uint8)}
    if row.mnemonic == "mmad":
        sums = float32 if as_dtype(first.dtype).is_float() else int32
        return {"dst": np.zeros([-(-named.get(side, 16) // 16) * 16 for side in "mn"], sums.numpy).ravel()}
    first = arrays.get("src0", first)
    return {"dst": np.zeros(first.shape, first.dtype if dtype is None else _storage(as_dtype(dtype)))}


def _storage(dtype: DType) -> np.dtype[Any]:
    """An array has one element for each lane, even of a type that is narrower than a byte."""
    if dtype.name != "int4":
        return dtype.numpy
    import ml_dtypes

    return np.dtype(ml_dtypes.int4)


def _buffers(arrays: dict[str, NDArray[Any]], positions: Mapping[str, Any], dtype: Any) -> dict[str, Buffer]:
    buffers = {}
    for key, array in arrays.items():
        kind = as_dtype(array.dtype.newbyteorder("=") if array.dtype.byteorder in "<>" else array.dtype)
        values = array.astype(np.int8 if kind.bits < 8 else kind.numpy).ravel()
        buffers[key] = Buffer(kind, array.size, position_named(positions.get(key, "UB"), key), values)
    for key in positions:
        if key not in arrays and key != "bias":
            raise InputError(f"positions: {unknown('operand', key, arrays)}")
    return buffers


def _fill_in(function: Function, row: Instruction, named: dict[str, Any], buffers: list[Buffer]) -> None:
    """Add what the caller may leave out: the count, or the mask, the repeats and the structure of strides."""
    parameters, fields = spelling.parameters(function), [field.name for field in row.fields]
    size = buffers[min(1, len(buffers) - 1)].size if "src0" not in row.operands else buffers[-1].size
    lanes = REPEAT_BYTES * 8 // max(16, *(each.dtype.bits for each in buffers[:2]))
    for spelled in ("repeat", "repeat_time", "repeat_times"):
        if spelled in named:
            named[spelling.parameter_named(function, spelled) or "repeat_times"] = named.pop(spelled)
    repeat = spelling.parameter_named(function, "repeat") or "repeat_times"
    for name, parameter in parameters.items():
        kind = getattr(asc, str(parameter.annotation).split(" | ")[0], None)
        if name not in named and isinstance(kind, type) and kind.__name__.endswith(("Params", "V220")):
            _gather(named, name, kind, parameter.default is parameter.empty, parameters)
    if "masking" not in fields:
        if row.mnemonic == "mov":
            named.setdefault("count", size)
        elif row.mnemonic in _STRUCTURES:
            _gather(named, list(parameters)[2], getattr(asc, _STRUCTURES[row.mnemonic]), True, parameters)
        return
    strided = any(key.endswith("stride") or key == "repeat_params" for key in named)
    if "mask" in parameters or "mask" in named or repeat in named or strided or row.mnemonic in ("vcmp", "vcopy"):
        named.setdefault("mask", min(lanes, size))
        if row.mnemonic != "vcmp":
            named.setdefault(repeat, max(1, size // lanes))
        _fill_in_strides(row, named, parameters, fields)
    elif repeat not in parameters:
        named.setdefault("count", size)


_STRUCTURES = {
    "mov_bursts": "DataCopyParams",
    "mov_pad_in": "DataCopyExtParams",
    "mov_pad_out": "DataCopyExtParams",
    "mov_nd2nz": "Nd2NzParams",
    "mov_nz2nd": "Nz2NdParamsFull",
}


def _gather(named: dict[str, Any], name: str, kind: Any, always: bool, own: Mapping[str, Any]) -> None:
    """Make the parameter `name` from the keywords that are fields of its structure."""
    given = {key: named.pop(key) for key in list(named) if key not in own and spelling.parameter_named(kind, key)}
    if name not in named and (given or (always and not any(isinstance(each, kind) for each in named.values()))):
        named[name] = build(kind, given)


def _fill_in_strides(row: Instruction, named: dict[str, Any], parameters: Mapping[str, Any], fields: list[str]) -> None:
    if "mask" in parameters:
        named |= {key: usual for key, usual in _DEFAULT_STRIDES.items() if key in parameters and key not in named}
    elif row.mnemonic == "vcopy":
        named |= {} if "repeat_params" in named else {"repeat_params": asc.CopyRepeatParams(1, 1, 8, 8)}
    elif "src0_blk_stride" in fields or "src_blk_stride" in fields:
        kind = asc.BinaryRepeatParams if "src0_blk_stride" in fields else asc.UnaryRepeatParams
        _gather(named, "repeat_params", kind, True, {"mask": None, **parameters})

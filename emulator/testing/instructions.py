"""Runs one instruction on NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import Context
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ascemu.errors import Diagnostic, InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype, float32, int32
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.core import current
from ascemu.runtime.device import current_device
from ascemu.testing.bench import Action, Buffer, Temporary, position_named, run_steps
from ascemu.testing.named_calls import Named, look_up, setup_action
from ascemu.workbench.calls import OperandAt, text_keyword
from ascemu.workbench.issuing import compare_mask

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
    named = look_up(name)
    try:
        arrays, words, keywords = _sorted_out(named, sources, arguments)
        if named.writes_dst:
            arrays = {"dst": _destination(name, named.mnemonic, dst, dtype, arrays, keywords)} | arrays
        elif dtype is not None:
            keywords["dtype"] = dtype
        buffers = _buffers(arrays, _POSITIONS.get(named.mnemonic, {}) | dict(positions or {}))
        action = named.action(buffers, words, keywords)
        before = [setup_action(call, given) for call, given in (setup or {}).items()]
    except Fault as fault:
        raise InputError(fault.message) from None
    after = [_compare_register] if named.mnemonic == "vcmp" else []
    with current_device().replace(values=True, **{} if chip is None else {"chip": chip}):
        run = run_steps(buffers, [*before, action, *after])
        cycles = None if run.report.cycles is None else _added_cycles(buffers, before, action)
    returned = run.contents.pop("return", None)
    if returned is not None:
        returned = np.ravel(returned).item() if np.size(returned) == 1 else tuple(np.ravel(returned).tolist())
    tensors = {key: flat.reshape(arrays[key].shape) if key in arrays else flat for key, flat in run.contents.items()}
    value = tensors.get("dst", tensors.get("cmpMask", returned))
    return InstructionResult(value, cycles, tensors, returned, run.report)


def _compare_register(tensors: dict[str, Any], temporary: Temporary) -> dict[str, Any]:
    return {"cmpMask": compare_mask(current())}


def _added_cycles(buffers: dict[str, Buffer], before: list[Action], action: Action) -> int:
    """A rehearsal brings the code into the instruction cache. It has GM of its own, so L2 stays as it was."""
    spare = {key: f"spare {key}" for key, each in buffers.items() if each.space is Space.GM}
    buffers = buffers | {name: buffers[key] for key, name in spare.items()}
    device = current_device().replace(checks=False, timeline=False, trap_nonfinite=False)

    def rehearsal(tensors: dict[str, Any], temporary: Temporary) -> Mapping[str, Any]:
        return action(tensors | {key: tensors[name] for key, name in spare.items()}, temporary)

    def cycles(last: Action) -> int:
        with device:
            return run_steps(buffers, [*before, rehearsal, last]).report.cycles or 0

    # In contexts of their own, so that whoever collects reports does not count these launches.
    return Context().run(cycles, action) - Context().run(cycles, lambda tensors, temporary: {})


def _is_array(key: str, value: Any) -> bool:
    return key != "mask" and not isinstance(value, list | tuple) and np.ndim(value) > 0


def _sorted_out(
    named: Named, sources: Sequence[Any], arguments: Mapping[str, Any]
) -> tuple[dict[str, NDArray[Any]], list[Any], dict[str, Any]]:
    """The arrays by operand, the positional values with a marker in each array's place, and the other keywords."""
    arrays: dict[str, NDArray[Any]] = {}
    words = []
    for source in sources:
        key = named.source_name(len(arrays))
        if isinstance(source, list | tuple) and key in named.operands:
            raise InputError(f"{named.name}: {key} must be a NumPy array, whose dtype chooses the instruction's")
        if _is_array(key, source):
            words.append(OperandAt(named.writes_dst + len(arrays)))
            arrays[key] = np.asarray(source)
        else:
            words.append(source)
    keywords = {}
    for keyword, value in arguments.items():
        if not _is_array(keyword, value):
            keywords[keyword] = value
        elif (key := text_keyword(keyword)) in arrays:
            raise InputError(f"{named.name}: {key} is given twice")
        else:
            arrays[key] = np.asarray(value)
    return arrays, words, keywords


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

"""What a caller of `run_instruction` may leave out: the count, or the mask, the repeats and the strides."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ascemu import asc
from ascemu.isa.machine import REPEAT_BYTES
from ascemu.isa.plan import Instruction
from ascemu.lang import spelling
from ascemu.lang.overloads import type_name
from ascemu.testing.bench import Buffer
from ascemu.testing.calls import Function, build

_USUAL = {
    **{"dst_blk_stride": 1, "src_blk_stride": 1, "src_rep_stride": 8, "dst_rep_stride": 1},
    **{"src_base": 0, "dst_base": 0, "reduce_mode": False},
}
# The overloaded calls, whose signatures do not show the parameters that each row takes.
_STRUCTURES: dict[str, dict[str, Any]] = {
    "mov_bursts": {"repeat_params": asc.DataCopyParams},
    "mov_pad_in": {"data_copy_params": asc.DataCopyExtParams, "pad_params": asc.DataCopyPadExtParams},
    "mov_pad_out": {"data_copy_params": asc.DataCopyExtParams},
    "mov_nd2nz": {"intri_params": asc.Nd2NzParams},
    "mov_nz2nd": {"intri_params": asc.Nz2NdParamsFull},
}
_LOOSE_STRIDES = {
    "duplicate": {"dst_block_stride": 1, "dst_repeat_stride": 8},
    "create_vec_index": {"dst_blk_stride": 1, "dst_rep_stride": 8},
    "gather": {"dst_rep_stride": 8},
    "scatter": {"src_rep_stride": 8},
    **{f"reduce_{kind}": {"src_rep_stride": 8} for kind in ("sum", "max", "min")},
}
_LANES = {"vbrcb": 8, "vgatherb": 8, "vbitsort": 32}  # elements of the last source in a repeat, where not 256 bytes


def fill_in(function: Function, row: Instruction | None, named: dict[str, Any], buffers: Mapping[str, Buffer]) -> None:
    """Complete `named` so that the call runs over the whole of its sources, contiguously."""
    parameters = spelling.parameters(function)
    mnemonic, fields = ("", []) if row is None else (row.mnemonic, [field.name for field in row.fields])
    last = buffers["src0"] if "src0" in buffers and mnemonic not in _LANES else list(buffers.values())[-1]
    widest = max(16, last.dtype.bits, buffers.get("dst", last).dtype.bits)
    lanes = _LANES.get(mnemonic, REPEAT_BYTES * 8 // widest)
    repeat = spelling.parameter_named(function, "repeat") or "repeat_times"
    for spelled in ("repeat", "repeat_time", "repeat_times"):
        if spelled in named:
            named[repeat] = named.pop(spelled)
    usual = {**_USUAL, "mask": min(lanes, last.size), repeat: max(1, last.size // lanes)}
    if mnemonic == "vreducev2":
        named.setdefault("repeat_times", usual[repeat])
        named.setdefault("src0_repeat_stride", 8)
    for name, parameter in parameters.items():
        kind = getattr(asc, type_name(parameter.annotation).strip("'").split(" | ")[0], None)
        required = parameter.default is parameter.empty
        if isinstance(kind, type) and "Params" in kind.__name__ and mnemonic not in _STRUCTURES:
            _gather(named, name, kind, parameters, required)
        elif required and name in usual:
            named.setdefault(name, usual[name])
    for name, kind in _STRUCTURES.get(mnemonic, {}).items():
        _gather(named, name, kind, parameters, not any(isinstance(each, kind) for each in named.values()))
    if "mask" in parameters or repeat in parameters or mnemonic in _STRUCTURES:
        return
    if "masking" not in fields and mnemonic != "mov" and row is not None:
        return
    by_repeats = mnemonic in ("vcmp", "vcopy") or any(key == "mask" or key.endswith("stride") for key in named)
    if by_repeats or repeat in named or "repeat_params" in named:
        named.setdefault("mask", usual["mask"])
        if mnemonic != "vcmp":
            named.setdefault(repeat, usual[repeat])
        _fill_in_strides(function, mnemonic, fields, named)
    elif row is not None or function.__name__ in _LOOSE_STRIDES:
        named.setdefault("count", last.size)


def _fill_in_strides(function: Function, mnemonic: str, fields: list[str], named: dict[str, Any]) -> None:
    own = {"mask", "repeat_times", *spelling.parameters(function)}
    if function.__name__ in _LOOSE_STRIDES:
        for name, usual in _LOOSE_STRIDES[function.__name__].items():
            short = name.replace("block", "blk").replace("repeat", "rep")
            named.setdefault(name, named.pop(short, usual))
    elif mnemonic == "vcopy" and "repeat_params" not in named:
        contiguous = {"dst_stride": 1, "src_stride": 1, "dst_repeat_size": 8, "src_repeat_size": 8}
        named["repeat_params"] = asc.CopyRepeatParams(*(named.pop(*each) for each in contiguous.items()))
    else:
        kind = asc.BinaryRepeatParams if "src0_blk_stride" in fields else asc.UnaryRepeatParams
        _gather(named, "repeat_params", kind, own, True)


def _gather(named: dict[str, Any], name: str, kind: Any, own: Any, required: bool) -> None:
    """Make the parameter `name` from the keywords that are fields of its structure and not the call's `own`."""
    if name not in named:
        keys = [key for key in named if key not in own and spelling.parameter_named(kind, key)]
        if keys or required:
            named[name] = build(kind, {key: named.pop(key) for key in keys})

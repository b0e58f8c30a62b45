"""Fixpipe and its registers."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any, NamedTuple, overload

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import FIXPIPE, ONE_WORD, PER_COLUMN, QuantModes
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, ceil_div
from ascemu.isa.instructions.cube.tables import COPY_SCALES
from ascemu.isa.instructions.sync import BARRIER
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.atomics import atomic_mode
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.cube.params import (
    CFG_ROW_MAJOR,
    CO2Layout,
    DataCopyCO12DstParams,
    FixpipeConfig,
    FixpipeParamsArch3510,
    FixpipeParamsV220,
)
from ascemu.lang.cube.state import CubeRegisters, written_control_registers
from ascemu.lang.cube.unit_flags import UnitFlags
from ascemu.lang.enums import TPosition
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor, Tensor

_BUFFER_WORDS = 256  # the vendor's Fixpipe takes more columns than this in slices of half as many
_FIX = (Pipe.FIX,)
_WHOLE, SPLIT_ROWS, SPLIT_COLUMNS = range(3)  # dual_dst_ctl
_EXPONENT_BITS, _MANTISSA_BITS = 0x7F800000, 0x007FFFFF  # of a float32


class _Move(NamedTuple):
    """The instruction's own fields. An NZ `dst_stride` counts 32-byte blocks."""

    n_size: int
    m_size: int
    src_stride: int
    dst_stride: int
    quant_pre: QuantModes
    relu: int
    unit_flag: int
    channel_split: bool
    layout: CO2Layout
    src_nz_c0_stride: int = 0
    sub_block: int = 0
    dual: bool = False


@overload
def fixpipe(
    dst: Tensor, src: LocalTensor, params: FixpipeParamsV220, config: FixpipeConfig = CFG_ROW_MAJOR
) -> None: ...
@overload
def fixpipe(
    dst: Tensor, src: LocalTensor, params: FixpipeParamsArch3510, config: FixpipeConfig = CFG_ROW_MAJOR
) -> None: ...
@overload
def fixpipe(
    dst: Tensor,
    src: LocalTensor,
    cbuf_workspace: LocalTensor | None,
    params: FixpipeParamsV220,
    config: FixpipeConfig = CFG_ROW_MAJOR,
) -> None: ...
@overload
def fixpipe(
    dst: Tensor,
    src: LocalTensor,
    cbuf_workspace: LocalTensor | None,
    params: FixpipeParamsArch3510,
    config: FixpipeConfig = CFG_ROW_MAJOR,
) -> None: ...
@api(
    cpp="Fixpipe",
    task=Task.CUBE,
    unit=Unit.CUBE,
    template=("T", "U", "config", "S"),
    keywords={"intriParams": "params"},
)
def fixpipe(dst: Tensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """Move C from L0C to GM, to L1 or, on the 950, to a vector core's UB.

    `cbuf_workspace` is in L1 and holds a quantisation word for each column. As in the vendor's library, the call sets
    the Fixpipe registers, and a write to GM starts with a barrier on its pipe. The pair of types must suit
    `quant_pre`, which is never deduced. Fields, alignment, bounds and rows that land on each other are checked.
    """
    core, given = current(), bind(fixpipe, args, named, skip=2)
    core.launch.spec.require(Feature.FIXPIPE, "Fixpipe", "Move C to UB with DataCopy and DataCopyEnhancedParams")
    p, config, target = given["params"], given["config"], operand_type(dst, "Fixpipe: dst")
    if not isinstance(p, FixpipeParamsV220 | FixpipeParamsArch3510) or not isinstance(config, FixpipeConfig):
        raise Fault("dtype", "Fixpipe takes FixpipeParamsV220 or FixpipeParamsArch3510, and then a FixpipeConfig")
    if target.space is not Space.GM and bool(config.is_to_ub) != (target.space is Space.UB):
        raise Fault(
            "dtype", f"Fixpipe: dst is in {target.space.name}, so the config's is_to_ub must be {not config.is_to_ub}"
        )
    move = _from_v220(p, config) if isinstance(p, FixpipeParamsV220) else _from_3510(core, dst, p, config)
    words = given.get("cbuf_workspace")
    if words is not None:
        _move_by_columns(core, dst, src, words, move)
        return
    if p.quant_pre in ONE_WORD:
        set_fixpipe_pre_quant_flag(p.deq_scalar)
    if target.space is Space.GM:
        core.issue(BARRIER, _FIX)
    if move.dual and isinstance(p, FixpipeParamsArch3510):
        _move_halves(core, dst, src, move, p.dual_dst_ctl)
    else:
        _issue(core, dst, src, move)


def _own_fields(p: FixpipeParamsV220 | FixpipeParamsArch3510, config: FixpipeConfig) -> _Move:
    sizes = (p.n_size, p.m_size, p.src_stride, p.dst_stride)
    return _Move(*sizes, p.quant_pre, p.relu_en, p.unit_flag, p.is_channel_split, CO2Layout(config.layout))


def _from_v220(p: FixpipeParamsV220, config: FixpipeConfig) -> _Move:
    if config.layout == CO2Layout.COLUMN_MAJOR or config.is_to_ub:
        raise Fault("not-modelled", "Fixpipe writes UB or COLUMN_MAJOR only on the 950, with FixpipeParamsArch3510")
    if config.layout == CO2Layout.ROW_MAJOR:
        set_fixpipe_nz2nd_flag(p.nd_num, p.src_nd_stride, p.dst_nd_stride)
    return _own_fields(p, config)


def _from_3510(core: Core, dst: Tensor, p: FixpipeParamsArch3510, config: FixpipeConfig) -> _Move:
    core.launch.spec.require(Feature.FIXPIPE_ANY_LAYOUT, "FixpipeParamsArch3510", "Use FixpipeParamsV220")
    move = _own_fields(p, config)
    if move.layout is CO2Layout.NZ:
        blocks, rest = divmod(whole_number(p.dst_stride, "Fixpipe: dst_stride") * dst.dtype.sizeof(), BLOCK_BYTES)
        if rest:
            raise Fault(
                "misaligned", f"Fixpipe: dst_stride is {p.dst_stride} elements, which is no whole 32-byte block"
            )
        move = move._replace(dst_stride=blocks)
    else:
        *counts, row_step = astuple(p.params)
        set_fixpipe_nz2nd_flag(*counts)
        move = move._replace(src_nz_c0_stride=row_step)
    if config.is_to_ub:
        move = move._replace(sub_block=p.sub_block_id, dual=p.dual_dst_ctl != _WHOLE, channel_split=False)
    return move


def _move_halves(core: Core, dst: Tensor, src: LocalTensor, move: _Move, split: int) -> None:
    """Each vector core gets its half of C at the same address."""
    if split not in (SPLIT_ROWS, SPLIT_COLUMNS):
        raise Fault("field-range", f"Fixpipe: dual_dst_ctl is {split}, but must be 0, 1 (split M) or 2 (split N)")
    side, unit = ("m_size", 2) if split == SPLIT_ROWS else ("n_size", 2 * FRACTAL_ROWS)
    if getattr(move, side) % unit:
        raise Fault(
            "field-range", f"Fixpipe: {side} is {getattr(move, side)}, but splitting needs a multiple of {unit}"
        )
    if split == SPLIT_ROWS:
        half, second = move._replace(m_size=move.m_size // 2), move.m_size // 2 * FRACTAL_ROWS
    else:
        half, second = move._replace(n_size=move.n_size // 2), move.n_size // 2 * move.src_stride
    _issue(core, dst, src, half._replace(sub_block=0), follow_flags=False)
    if _issue(core, dst, src[second], half._replace(sub_block=1), follow_flags=False):
        _follow_unit_flags(core, src, move)


def _move_by_columns(core: Core, dst: Tensor, src: LocalTensor, words: Tensor, move: _Move) -> None:
    if move.quant_pre not in PER_COLUMN:
        raise Fault("dtype", "Fixpipe with cbuf_workspace does nothing unless quant_pre is a mode that starts with V")
    columns, size = whole_number(move.n_size, "Fixpipe: n_size"), dst.dtype.sizeof()
    step = _BUFFER_WORDS if columns <= _BUFFER_WORDS else _BUFFER_WORDS // 2
    buffer = core.state(CubeRegisters).whole(TPosition.C2PIPE2GM, uint64)
    strip_columns = BLOCK_BYTES if size == 1 else FRACTAL_ROWS
    for first in range(0, max(columns, 1), step):
        count = min(step, columns - first)
        units = ceil_div(uint64.sizeof() * max(count, 0), core.launch.spec.scale_unit_bytes)
        core.issue(COPY_SCALES, (1, units, 0, 0), buffer, words[first])
        set_fix_pipe_config(buffer)
        core.issue(BARRIER, _FIX)
        offset = {
            CO2Layout.ROW_MAJOR: first,
            CO2Layout.COLUMN_MAJOR: first * move.dst_stride,
            CO2Layout.NZ: first // strip_columns * move.dst_stride * BLOCK_BYTES // size,
        }[move.layout]
        _issue(core, dst[offset], src[first * move.src_stride], move._replace(n_size=count))


def move_out(core: Core, dst: Tensor, src: Tensor, p: DataCopyCO12DstParams) -> None:
    """The bare instruction, which takes the rest of its settings from the registers."""
    if dst._type.space is Space.UB:
        raise Fault("dtype", "DataCopyCO12DstParams move C to GM or L1; the 950 reaches UB with Fixpipe")
    layout = CO2Layout.ROW_MAJOR if p.nz2nd_en else CO2Layout.NZ
    sizes = (p.n_size, p.m_size, p.src_stride, p.dst_stride)
    _issue(core, dst, src, _Move(*sizes, p.quant_pre, p.relu_pre, p.unit_flag, p.channel_split, layout))


def _counts(core: Core, move: _Move) -> tuple[int, int, int]:
    counts = (1, 0, 0) if move.layout is CO2Layout.NZ else core.state(CubeRegisters).nd_counts
    if counts is None:
        raise Fault(
            "field-range", "DataCopy with nz2nd_en reads a register that nothing has set; call set_fixpipe_nz2nd_flag"
        )
    return counts


def _issue(core: Core, dst: Tensor, src: Tensor, move: _Move, follow_flags: bool = True) -> bool:
    registers = core.state(CubeRegisters)
    *own, layout, row_step, sub_block, dual = move
    fields = (
        *own,
        layout is CO2Layout.ROW_MAJOR,
        *_counts(core, move),
        atomic_mode(core),
        core.registers.saturate_float,
        layout is CO2Layout.COLUMN_MAJOR,
        row_step,
        sub_block,
        dual,
    )
    if move.quant_pre in PER_COLUMN and registers.quant_words is not None:
        issued = core.issue(FIXPIPE, fields, dst, src, registers.quant_words)
    elif move.quant_pre in ONE_WORD and registers.quant_word is None:
        raise Fault(
            "field-range", "DataCopy quantises by a register that nothing has set; call set_fixpipe_pre_quant_flag"
        )
    else:
        issued = core.issue(FIXPIPE, fields, dst, src, immediate=registers.quant_word or 0)
    if issued and follow_flags:
        _follow_unit_flags(core, src, move)
    return issued


def _follow_unit_flags(core: Core, src: Tensor, move: _Move) -> None:
    if move.unit_flag:
        matrices, stride, _ = _counts(core, move)
        shape = (move.m_size, move.n_size, move.src_stride, matrices, stride * core.launch.spec.nd_stride_bytes)
        core.state(UnitFlags).read(src, shape, move.unit_flag)


@api(cpp="SetFixpipeNz2ndFlag", task=Task.CUBE, unit=Unit.CUBE)
def set_fixpipe_nz2nd_flag(nd_num: int, src_nd_stride: int, dst_nd_stride: int) -> None:
    """Set how many matrices a DataCopy from L0C turns to ND, and their distance in L0C and in dst.

    That in L0C counts 1,024 bytes on A2 and 64 on the 950, and that in dst elements. The copy checks them.
    """
    written_control_registers("SetFixpipeNz2ndFlag").nd_counts = (nd_num, src_nd_stride, dst_nd_stride)


@api(cpp="SetFixpipePreQuantFlag", task=Task.CUBE, unit=Unit.CUBE, template=("T",))
def set_fixpipe_pre_quant_flag(config: int) -> None:
    """Set the quantisation word: a float32 scale's bits, an offset from bit 37, and bit 46 for signed bytes.

    The scale may not be infinite, NaN or subnormal.
    """
    written_control_registers("SetFixpipePreQuantFlag").quant_word = quantisation_word(config)


set_fix_pipe_pre_quant_flag = set_fixpipe_pre_quant_flag


def quantisation_word(given: Any) -> int:
    if isinstance(given, float | np.floating) and given:
        raise Fault(
            "dtype",
            f"a quantisation word holds the bits of a scale, not the number {given}; pass asc.float32.encode({given})",
        )
    word = uint64.encode(given)
    exponent = word & _EXPONENT_BITS
    if exponent == _EXPONENT_BITS or (not exponent and word & _MANTISSA_BITS):
        raise Fault(
            "field-range",
            f"the scale in the quantisation word {word % (1 << 64):#x} is infinite, NaN or subnormal, which Fixpipe "
            "does not take; its low 32 bits are those of a float32, as asc.float32.encode(scale) gives them",
        )
    return word


@overload
@api(cpp="SetFixPipeConfig", template=("T", "set_relu"))
def set_fix_pipe_config(pre_data: LocalTensor, is_unit_flag: bool = False, set_relu: bool = False) -> None: ...
@overload
def set_fix_pipe_config(relu_pre: LocalTensor, quant_pre: LocalTensor, is_unit_flag: bool = False) -> None: ...
@api(cpp="SetFixPipeConfig", task=Task.CUBE, unit=Unit.CUBE, template=("T",), no_ops=("relu_pre",))
def set_fix_pipe_config(*args: Any, **named: Any) -> None:
    """Name the quantisation words, which must be in the Fixpipe buffer. `is_unit_flag` clears L0C's full/empty bits."""
    given = bind(set_fix_pipe_config, args, named)
    if given.get("set_relu"):
        raise Fault("field-range", "SetFixPipeConfig: set_relu must be false; the chips have no ReLU tensor")
    words, clears = given.get("quant_pre", given.get("pre_data")), given["is_unit_flag"]
    space = operand_type(words, "SetFixPipeConfig: quant_pre").space
    if space is not Space.FB and not (clears and space is Space.L0C):
        raise Fault("dtype", f"SetFixPipeConfig: quant_pre must be in the Fixpipe buffer (C2PIPE2GM), not {space.name}")
    if clears:
        current().state(UnitFlags).clear()
    written_control_registers("SetFixPipeConfig").quant_words = words if space is Space.FB else None

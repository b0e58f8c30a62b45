"""Fixpipe and its registers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ascemu.isa.dtypes import uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import FIXPIPE, PER_COLUMN
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, ceil_div
from ascemu.isa.instructions.cube.tables import BURST_UNIT, COPY_SCALES
from ascemu.isa.instructions.sync import BARRIER
from ascemu.isa.machine import Pipe, Space
from ascemu.lang.atomics import atomic_mode
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.cube.params import (
    CFG_ROW_MAJOR,
    CO2Layout,
    DataCopyCO12DstParams,
    FixpipeConfig,
    FixpipeParamsV220,
    QuantModes,
)
from ascemu.lang.cube.state import CubeRegisters, written_registers, wrong_params
from ascemu.lang.cube.unit_flags import UnitFlags
from ascemu.lang.enums import TPosition
from ascemu.lang.integers import whole_number
from ascemu.lang.tensor import LocalTensor, Tensor

__all__ = [
    "fixpipe",
    "set_fix_pipe_config",
    "set_fix_pipe_pre_quant_flag",
    "set_fixpipe_nz2nd_flag",
    "set_fixpipe_pre_quant_flag",
]

_ONE_WORD = frozenset((QuantModes.DEQF16, QuantModes.QF322B8_PRE, QuantModes.REQ8))
_BUFFER_WORDS = 256  # the vendor's Fixpipe takes more columns than this in slices of half as many
_FIX = (Pipe.FIX,)


def fixpipe(
    dst: Tensor,
    src: LocalTensor,
    *args: Any,
    cbuf_workspace: LocalTensor | None = None,
    params: FixpipeParamsV220 | None = None,
    config: FixpipeConfig = CFG_ROW_MAJOR,
) -> None:
    """`fixpipe(dst, src[, cbuf_workspace], params[, config])`: move C from L0C to GM or L1.

    `cbuf_workspace` is in L1 and holds a quantisation word for each column. As in the vendor's library, the call sets
    the Fixpipe registers, and a write to GM starts with a barrier on its pipe.
    """
    if args and isinstance(args[0], Tensor):
        cbuf_workspace, *rest = args
        args = tuple(rest)
    if len(args) > 2:
        raise Fault("dtype", "Fixpipe takes dst, src, an optional cbuf_workspace, params and an optional config")
    if args:
        params, config = args[0], args[1] if len(args) == 2 else config
    if not isinstance(params, FixpipeParamsV220):
        raise wrong_params("Fixpipe", params, FixpipeParamsV220)
    core, p, to_nd = current(), params, _is_row_major(config)
    if to_nd:
        set_fixpipe_nz2nd_flag(p.nd_num, p.src_nd_stride, p.dst_nd_stride)
    move = DataCopyCO12DstParams(
        p.n_size, p.m_size, p.dst_stride, p.src_stride, p.quant_pre, p.relu_en, p.is_channel_split, to_nd, p.unit_flag
    )
    if cbuf_workspace is not None:
        _fixpipe_by_columns(core, dst, src, cbuf_workspace, move)
        return
    if p.quant_pre in _ONE_WORD:
        set_fixpipe_pre_quant_flag(p.deq_scalar)
    if operand_type(dst, "Fixpipe: dst").space is Space.GM:
        core.issue(BARRIER, _FIX)
    move_out(core, dst, src, move)


def _is_row_major(config: Any) -> bool:
    config = config() if callable(config) else config  # pyasc's default is the method FixpipeConfig.cfg_row_major
    if not isinstance(config, FixpipeConfig):
        raise wrong_params("Fixpipe's config", config, FixpipeConfig)
    if config.layout == CO2Layout.COLUMN_MAJOR:
        raise Fault("not-modelled", "Fixpipe: COLUMN_MAJOR output exists only on the 950; use CFG_ROW_MAJOR or CFG_NZ")
    return config.layout == CO2Layout.ROW_MAJOR


def _fixpipe_by_columns(core: Core, dst: Tensor, src: LocalTensor, words: Tensor, move: DataCopyCO12DstParams) -> None:
    if move.quant_pre not in PER_COLUMN:
        modes = ", ".join(mode.name for mode in sorted(PER_COLUMN))
        raise Fault("dtype", f"Fixpipe with cbuf_workspace does nothing unless quant_pre is one of {modes}")
    columns, size = whole_number(move.n_size, "Fixpipe: n_size"), operand_type(dst, "Fixpipe: dst").dtype.sizeof()
    step = _BUFFER_WORDS if columns <= _BUFFER_WORDS else _BUFFER_WORDS // 2
    buffer = core.state(CubeRegisters).whole(TPosition.C2PIPE2GM, uint64)
    strip_columns = 32 if size == 1 else FRACTAL_ROWS
    for first in range(0, max(columns, 1), step):
        count = min(step, columns - first)
        core.issue(COPY_SCALES, (1, ceil_div(8 * max(count, 0), BURST_UNIT[Space.FB]), 0, 0), buffer, words[first])
        set_fix_pipe_config(buffer)
        core.issue(BARRIER, _FIX)
        offset = first if move.nz2nd_en else first // strip_columns * move.dst_stride * 32 // size
        move_out(core, dst[offset], src[first * move.src_stride], replace(move, n_size=count))


def move_out(core: Core, dst: Tensor, src: Tensor, p: DataCopyCO12DstParams) -> None:
    """The bare instruction, which takes the rest of its settings from the registers."""
    registers = core.state(CubeRegisters)
    counts = registers.nd_counts if p.nz2nd_en else (1, 0, 0)
    if counts is None:
        raise Fault(
            "field-range", "DataCopy with nz2nd_en reads a register that nothing has set; call set_fixpipe_nz2nd_flag"
        )
    layout = (p.n_size, p.m_size, p.src_stride, p.dst_stride, p.quant_pre, p.relu_pre, p.unit_flag, p.channel_split)
    fields = (*layout, p.nz2nd_en, *counts, atomic_mode(core), core.registers.saturate_float)
    if p.quant_pre in PER_COLUMN and registers.quant_words is not None:
        issued = core.issue(FIXPIPE, fields, dst, src, registers.quant_words)
    elif p.quant_pre in _ONE_WORD and registers.quant_word is None:
        raise Fault(
            "field-range", "DataCopy quantises by a register that nothing has set; call set_fixpipe_pre_quant_flag"
        )
    else:
        issued = core.issue(FIXPIPE, fields, dst, src, immediate=registers.quant_word or 0)
    if p.unit_flag and issued:
        core.state(UnitFlags).read(src, (p.m_size, p.n_size, p.src_stride, *counts[:2]), p.unit_flag)


def set_fixpipe_nz2nd_flag(nd_num: int, src_nd_stride: int, dst_nd_stride: int) -> None:
    """Set how many matrices a DataCopy from L0C turns to ND, their distance in L0C in KiB, and in dst in elements."""
    written_registers().nd_counts = (nd_num, src_nd_stride, dst_nd_stride)


def set_fixpipe_pre_quant_flag(config: int) -> None:
    """Set the quantisation word: a float32 scale's bits, an offset from bit 37, and bit 46 for signed bytes."""
    written_registers().quant_word = quantisation_word(config)


def quantisation_word(given: Any) -> int:
    if isinstance(given, float | np.floating) and given:
        raise Fault(
            "dtype",
            f"a quantisation word holds the bits of a scale, not the number {given}; pass asc.float32.encode({given})",
        )
    return uint64.encode(given)


set_fix_pipe_pre_quant_flag = set_fixpipe_pre_quant_flag


def set_fix_pipe_config(pre_data: LocalTensor, quant_pre: Any = None, is_unit_flag: bool = False) -> None:
    """`(quant_pre)` or `(relu_pre, quant_pre)`: name the quantisation words in the Fixpipe buffer.

    `is_unit_flag` clears L0C's full/empty bits.
    """
    if not isinstance(quant_pre, Tensor):
        quant_pre, is_unit_flag = pre_data, is_unit_flag or bool(quant_pre)
    space = operand_type(quant_pre, "SetFixPipeConfig: quant_pre").space
    if space is not Space.FB and not (is_unit_flag and space is Space.L0C):
        raise Fault("dtype", f"SetFixPipeConfig: quant_pre must be in the Fixpipe buffer (C2PIPE2GM), not {space.name}")
    if is_unit_flag:
        current().state(UnitFlags).clear()
    written_registers().quant_words = quant_pre if space is Space.FB else None

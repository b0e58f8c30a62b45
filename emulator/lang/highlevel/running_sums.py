"""Running sums. They are added in float, one line after another."""

from __future__ import annotations

from typing import overload

from ascemu.isa.dtypes import float32, uint8
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library
from ascemu.lang.highlevel.params import CumSumAlgorithm, CumSumConfig, CumSumInfo
from ascemu.lang.highlevel.rearranging import TURNED_AT_ONCE, turn
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.highlevel.temp_sizes import align
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces


def _accumulate(dst: LocalTensor, src: LocalTensor, lines: int, width: int) -> None:
    """Each line of dst becomes the sum of src's lines up to it. dst may be src."""
    target, source = sweeps.rows_of(dst, width), sweeps.rows_of(src, width)
    if dst is not src:
        sweeps.convert(target, source, 1, width)
    for line in range(1, lines):
        sweeps.sweep(vector.add, (target.part(line, 0), target.part(line - 1, 0), source.part(line, 0)), 1, width)


def _down_columns(dst: LocalTensor, src: LocalTensor, rows: int, width: int, workspace: Workspace) -> None:
    if dst.dtype is float32:
        _accumulate(dst, src, rows, width)
        return
    wide = workspace.take(float32, rows * width)
    sweeps.convert(View(wide), View(src), 1, rows * width)
    _accumulate(wide, wide, rows, width)
    sweeps.convert(View(dst), View(wide), 1, rows * width)


def _along_rows(call: Call, totals: LocalTensor | None, rows: int, width: int, workspace: Workspace) -> None:
    """Rows are turned into columns, so that one instruction adds an element of each."""
    dtype = call.src.dtype
    fitting = max(TURNED_AT_ONCE, (workspace.at_once or 0) // TURNED_AT_ONCE * TURNED_AT_ONCE)
    step = min(fitting, align(rows, TURNED_AT_ONCE))
    turned, spare = workspace.take(dtype, step * width), workspace.take(float32, step * width)
    for first in range(0, rows, step):
        count = min(step, rows - first)
        height = align(count, TURNED_AT_ONCE)
        turn(sweeps.rows_of(turned, height), sweeps.rows_of(call.src[first * width :], width), count, width)
        _down_columns(turned, turned, width, height, Workspace(call.api, spare.reinterpret_cast(uint8)))
        if totals is not None:
            sweeps.convert(View(totals[first:]), View(turned[(width - 1) * height :]), 1, count)
        upright = spare.reinterpret_cast(dtype)
        turn(sweeps.rows_of(upright, width), sweeps.rows_of(turned, height), width, height)
        sweeps.convert(View(call.dst[first * width :]), View(upright), 1, count * width)


# fmt: off
@overload
def cumsum(dst: LocalTensor, last_row: LocalTensor | None, src: LocalTensor, cumsum_info: CumSumInfo | Braces,
           config: CumSumConfig | Braces | None = None, *, temp_buffer: LocalTensor | None = None) -> None: ...
@overload
def cumsum(dst: LocalTensor, last_row: LocalTensor | None, src: LocalTensor, temp_buffer: LocalTensor,
           cumsum_info: CumSumInfo | Braces, *, config: CumSumConfig | Braces | None = None) -> None: ...
# fmt: on
@declare("CumSum", Task.LIBRARY, "T", "config", keywords={"lastRowTensor": "last_row", "cumSumInfo": "cumsum_info"})
@library
def cumsum(call: Call) -> None:
    """Running sums along the last axis or the first, of rows that are whole blocks. dst may be src.

    `last_row` receives the totals.
    """
    info, config = params_of(call.cumsum_info, CumSumInfo), params_of(call.config or (), CumSumConfig)
    has_totals = config.output_last_row and call.last_row is not None and call.last_row._type is not None
    dtype = call.dtype_of(FLOATS, "dst", "src", *(["last_row"] if has_totals else []))
    message = "the Sklansky algorithm, which adds in another order, is not modelled"
    call.require(config.algorithm == CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE, message, "not-modelled")
    rows, width = call.size("outter", info.outter, 1), call.size("inner", info.inner, 1)
    call.require_blocks("inner", width, dtype)
    writes = {"dst": rows * width} | ({"last_row": rows if config.is_last_axis else width} if has_totals else {})
    call.keep_apart(writes, {"src": rows * width}, [("dst", "src")])
    workspace = call.workspace(temp_sizes.cumsum(rows, width, dtype.sizeof(), config.is_last_axis))
    if config.is_last_axis:
        _along_rows(call, call.last_row if has_totals else None, rows, width, workspace)
        return
    _down_columns(call.dst, call.src, rows, width, workspace)
    if has_totals:
        sweeps.convert(View(call.last_row), View(call.dst[(rows - 1) * width :]), 1, width)

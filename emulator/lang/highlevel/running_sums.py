"""Running sums. They are added in float."""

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


def _accumulate_by_halves(dst: LocalTensor, src: LocalTensor, lines: int, width: int) -> None:
    """Sklansky's order: in blocks of doubling size, the first half's last line is added to each line of the second."""
    target = sweeps.rows_of(dst, width)
    if dst is not src:
        sweeps.convert(View(dst), View(src), 1, lines * width)
    half = 1
    while half < lines:
        for first in range(half, lines, 2 * half):
            second = target.part(first, 0)
            sweeps.sweep(vector.add, (second, second, View(target.at(first - 1, 0))), min(half, lines - first), width)
        half *= 2


_ORDERS = {
    CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE: _accumulate,
    CumSumAlgorithm.CUMSUM_ALGORITHM_SKLANSKY: _accumulate_by_halves,
}


def _down_columns(call: Call, dst: LocalTensor, src: LocalTensor, rows: int, width: int, workspace: Workspace) -> None:
    accumulate = _ORDERS[params_of(call.config or (), CumSumConfig).algorithm]
    if dst.dtype is float32:
        accumulate(dst, src, rows, width)
        return
    wide = workspace.take(float32, rows * width)
    sweeps.convert(View(wide), View(src), 1, rows * width)
    accumulate(wide, wide, rows, width)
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
        _down_columns(call, turned, turned, width, height, Workspace(call.api, spare.reinterpret_cast(uint8)))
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

    `last_row` receives dst's last row. Along the last axis, one that is shorter than a row receives each row's total
    instead, as in the reference's worked example.
    """
    info, config = params_of(call.cumsum_info, CumSumInfo), params_of(call.config or (), CumSumConfig)
    last_row = call.last_row if config.output_last_row and call.last_row and call.last_row._type else None
    dtype = call.dtype_of(FLOATS, "dst", "src", *(["last_row"] if last_row else []))
    call.require(config.algorithm in _ORDERS, f"the config's algorithm, {config.algorithm}, is no CumSumAlgorithm")
    rows, width = call.size("outter", info.outter, 1), call.size("inner", info.inner, 1)
    call.require_blocks("inner", width, dtype)
    totals = last_row if last_row and config.is_last_axis and last_row.get_size() < width else None
    writes = {"dst": rows * width} | ({"last_row": rows if totals else width} if last_row else {})
    call.keep_apart(writes, {"src": rows * width}, [("dst", "src")])
    workspace = call.workspace(temp_sizes.cumsum(rows, width, dtype.sizeof(), config.is_last_axis))
    if config.is_last_axis:
        _along_rows(call, totals, rows, width, workspace)
    else:
        _down_columns(call, call.dst, call.src, rows, width, workspace)
    if last_row and not totals:
        sweeps.convert(View(last_row), View(call.dst[(rows - 1) * width :]), 1, width)

"""Reductions and running sums over one axis of a matrix."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ascemu.isa.dtypes import DType, float16, float32, int16, uint8
from ascemu.isa.fault import Fault
from ascemu.lang import spelling, vector
from ascemu.lang.highlevel import sweeps
from ascemu.lang.highlevel.calls import FLOATS, Workspace, dtype_of, library, padded, size_of
from ascemu.lang.highlevel.expression import Shape, Value
from ascemu.lang.highlevel.layout import rearrange
from ascemu.lang.highlevel.params import CumSumConfig, CumSumInfo, ReducePattern, SumParams
from ascemu.lang.highlevel.program import column, matrix, row, run
from ascemu.lang.highlevel.sweeps import Operation, View
from ascemu.lang.highlevel.tilings import layout_of
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of

__all__ = [
    *("cumsum", "mean", "reduce_all", "reduce_any", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod"),
    *("reduce_sum", "reduce_xor_sum", "sum"),
]

_ROWS_AT_ONCE = 16  # that are turned on their side, to be scanned together


def _reduce(
    operation: Operation,
    average: bool,
    tensors: tuple[LocalTensor, LocalTensor],
    layout: tuple[int, int, int],
    pattern: ReducePattern,
    workspace: Workspace,
) -> None:
    (dst, src), (rows, stride, length) = tensors, layout
    along_rows = pattern == ReducePattern.AR
    if along_rows and operation is vector.mul:  # no instruction multiplies within a repeat
        _scan_rows(operation, None, dst, src, layout, workspace)
        return

    def formula(x: Value) -> Value:
        total = x.reduced(operation, Shape.COLUMN if along_rows else Shape.ROW)
        return total / total.filled(length if along_rows else rows) if average else total

    work = float32 if operation in (vector.add, vector.mul) or src.dtype is float32 else float16
    result = workspace.take(work, rows) if along_rows and dst.dtype not in FLOATS else dst
    run(formula, [(column if along_rows else row)(result)], [matrix(src, stride)], (rows, length), workspace, work)
    if result is not dst:
        sweeps.convert(View(dst), View(result), 1, rows)


def _by_pattern(name: str, operation: Operation, dtypes: Sequence[DType] = FLOATS) -> Callable[..., None]:
    api = spelling.pascal_case(name)

    def call(
        dst: LocalTensor,
        src: LocalTensor,
        src_shape: Sequence[int],
        src_inner_pad: bool = True,
        pattern: ReducePattern = ReducePattern.AR,
        *,
        temp_buffer: LocalTensor | None = None,
    ) -> None:
        """Reduce a matrix's last axis (AR) or its first (RA). With `src_inner_pad`, rows are padded to whole blocks."""
        dtype = dtype_of(api, dtypes, dst=dst, src=src)
        if len(src_shape) != 2 or pattern not in tuple(ReducePattern):
            raise Fault("field-range", f"{api} takes two sizes and the pattern AR or RA, not {src_shape} and {pattern}")
        rows, length = (size_of(api, "a size", each) for each in src_shape)
        layout = rows, padded(length, dtype) if src_inner_pad else length, length
        _reduce(operation, name == "reduce_mean", (dst, src), layout, pattern, Workspace(api, temp_buffer))

    call.__name__ = call.__qualname__ = name
    return library(call)


reduce_sum = _by_pattern("reduce_sum", vector.add)
reduce_mean = _by_pattern("reduce_mean", vector.add)
reduce_prod = _by_pattern("reduce_prod", vector.mul)
reduce_max = _by_pattern("reduce_max", vector.max)
reduce_min = _by_pattern("reduce_min", vector.min)
reduce_any = _by_pattern("reduce_any", vector.max, (float32, uint8))
reduce_all = _by_pattern("reduce_all", vector.min, (float32, uint8))


def _row_totals(api: str, dst: LocalTensor, src: LocalTensor, given: Any, temp_buffer: LocalTensor | None) -> None:
    dtype_of(api, FLOATS, dst=dst, src=src)
    params = params_of(given, SumParams)
    layout = layout_of(api, src, (params.outter, params.inner, params.n))
    _reduce(vector.add, api == "Mean", (dst, src), layout, ReducePattern.AR, Workspace(api, temp_buffer))


@library
def sum(dst: LocalTensor, src: LocalTensor, sum_params: SumParams, *, temp_buffer: LocalTensor | None = None) -> None:
    """The sum of each row."""
    _row_totals("Sum", dst, src, sum_params, temp_buffer)


@library
def mean(dst: LocalTensor, src: LocalTensor, mean_params: SumParams, *, temp_buffer: LocalTensor | None = None) -> None:
    """The mean of each row."""
    _row_totals("Mean", dst, src, mean_params, temp_buffer)


@library
def reduce_xor_sum(
    dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, *, temp_buffer: LocalTensor | None = None
) -> None:
    """dst[0] = the sum of src0 ^ src1, saturated."""
    dtype_of("ReduceXorSum", [int16], dst=dst, src0=src0, src1=src1)
    workspace = Workspace("ReduceXorSum", temp_buffer)
    total, size = workspace.take(float32, 1), (1, size_of("ReduceXorSum", "count", count, 1))
    inputs = [matrix(src0), matrix(src1)]
    run(lambda a, b: ((a | b) & ~(a & b)).to(float32).sum(), [column(total)], inputs, size, workspace, int16)
    sweeps.convert(View(dst), View(total), 1, 1)


def _scan_rows(
    operation: Operation,
    dst: LocalTensor | None,
    last: LocalTensor | None,
    src: LocalTensor,
    layout: tuple[int, int, int],
    workspace: Workspace,
) -> None:
    """Accumulate along each row, by turning some rows into columns and combining those one after another."""
    rows, stride, length = layout
    turned = workspace.take(float32, length * _ROWS_AT_ONCE)
    for first in range(0, rows if length else 0, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, rows - first)

        def source_of(place: Value, line: Value, count: int = count) -> Value:
            return line.at_most(count - 1) * stride + place

        rearrange(turned, src[first * stride :], (length, _ROWS_AT_ONCE), source_of, workspace)
        before = View(turned)
        for place in range(1, length):
            here = View(turned[place * _ROWS_AT_ONCE :])
            sweeps.sweep(operation, (here, here, before), 1, _ROWS_AT_ONCE)
            before = here
        if dst is not None:
            rearrange(dst[first * stride :], turned, (count, length), lambda y, x: x * _ROWS_AT_ONCE + y, workspace)
        if last is not None:
            sweeps.convert(View(last[first:]), before, 1, count)


@library
def cumsum(
    dst: LocalTensor,
    last_row: LocalTensor | None = None,
    src: LocalTensor | None = None,
    cumsum_info: CumSumInfo | None = None,
    config: CumSumConfig | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Running sums along the last axis or the first. `last_row` receives the totals."""
    source: Any = src
    dtype_of("CumSum", FLOATS, src=source)
    info, config = params_of(cumsum_info, CumSumInfo), params_of(config or (), CumSumConfig)
    last_row = last_row if config.output_last_row else None
    dtype_of("CumSum", FLOATS, dst=dst, src=source, last_row=last_row)
    rows, stride, length = layout = layout_of("CumSum", source, (info.outter, info.inner, info.inner))
    workspace = Workspace("CumSum", temp_buffer)
    if config.is_last_axis:
        _scan_rows(vector.add, dst, last_row, source, layout, workspace)
        return
    total = matrix(workspace.take(float32, length))
    sweeps.sweep(vector.duplicate, [View(total.tensor)], 1, length, 0)
    for index in range(rows):
        outputs = [total, matrix(dst[index * stride :]), matrix(last_row) if last_row and index == rows - 1 else None]
        run(lambda a, b: (a + b,) * 3, outputs, [total, matrix(source[index * stride :])], (1, length), workspace)

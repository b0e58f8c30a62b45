"""Reductions over one axis of a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

from ascemu.isa.dtypes import DType, as_dtype, float16, float32, int16, uint8
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang import vector
from ascemu.lang.api import Api, Task
from ascemu.lang.highlevel import functions, sweeps, temp_sizes
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, like
from ascemu.lang.highlevel.params import ReducePattern, SumParams
from ascemu.lang.highlevel.program import Layout, matrix, run
from ascemu.lang.highlevel.sweeps import Operation, View, settle
from ascemu.lang.highlevel.temp_sizes import LANES, padded, per_block, power_of_two_below
from ascemu.lang.highlevel.tilings import aligned_layout_of
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces

_RESERVED = ("reduce_dim", "is_reuse_source", "is_basic_block")
_ON_BYTES: dict[Operation, Operation] = {vector.max: vector.bitwise_or, vector.min: vector.bitwise_and}


def _scale(tensor: LocalTensor, factor: float, count: int) -> None:
    sweeps.sweep(vector.muls, (View(tensor), View(tensor)), 1, count, factor)


class _Reduction:
    """One reduction by pattern. Its scratch is src itself if the call may overwrite that."""

    def __init__(self, call: Call, operation: Operation, dtypes: Sequence[DType]) -> None:
        call.require_chip()
        self.operation, self.dtype, self.dst = operation, call.dtype_of(dtypes, "dst", "src"), call.dst
        call.require(len(call.src_shape) == 2, f"src_shape must have two sizes, not {len(call.src_shape)}")
        call.require(call.pattern in tuple(ReducePattern), f"the pattern must be AR or RA, not {call.pattern}")
        self.rows, self.length = (call.size("each size of src_shape", each, 1) for each in call.src_shape)
        if not call.src_inner_pad:
            call.require_blocks("without src_inner_pad, a row", self.length, self.dtype)
        stride, self.along_rows = padded(self.length, self.dtype), call.pattern == ReducePattern.AR
        self.src, self.reuses_source = sweeps.rows_of(call.src, stride), bool(call.is_reuse_source)
        self.results = self.rows if self.along_rows else self.length
        call.keep_apart({"dst": self.results}, {"src": self.rows * stride})
        shape = self.rows, self.length, self.dtype.sizeof()
        self.workspace = call.workspace(temp_sizes.reduction(call.api, *shape, self.along_rows, self.reuses_source))
        if self.reuses_source:
            call.spoil("src", self.rows * stride)

    def _scratch(self, rows: int, width: int) -> View:
        if self.reuses_source:
            return self.src
        stride = padded(width, self.dtype)
        return sweeps.rows_of(self.workspace.take(self.dtype, rows * stride), stride)

    def _has_a_few_blocks(self) -> bool:
        return per_block(self.dtype) < self.length < row_steps.lanes_of(self.dtype)

    def issue(self) -> None:
        if not self.along_rows:
            self._down_columns()
        elif self.dtype is uint8:
            self._along_bytes()
        elif self.operation is vector.mul:
            self._multiply_along()
        elif self.operation is not vector.add and not self.reuses_source and self._has_a_few_blocks():
            scratch = self._scratch(self.rows, per_block(self.dtype))
            row_steps.fold_into_blocks(self.operation, self.dst, self.src, self.rows, self.length, scratch)
        elif self.length <= row_steps.lanes_of(self.dtype):
            row_steps.reduce_short_rows(self.operation, self.dst, self.src, self.rows, self.length)
        elif self.operation is vector.add:
            scratch = self._scratch(self.rows, power_of_two_below(self.length))
            folded = row_steps.fold_along(vector.add, self.src, self.rows, self.length, scratch, LANES)
            row_steps.reduce_repeats(vector.add, self.dst, folded, self.rows)
        elif self.reuses_source:
            row_steps.fold_down_columns(self.operation, self.dst, self.src, self.rows, self.length)
        else:
            scratch = self._scratch(self.rows, row_steps.lanes_of(self.dtype))
            row_steps.fold_together(self.operation, self.dst, self.src, self.rows, self.length, scratch.tensor, True)

    def _down_columns(self) -> None:
        operation, dst, src, width = self.operation, self.dst, self.src, self.length
        scratch = self._scratch(power_of_two_below(self.rows), width) if self.rows > 2 else src
        if self.dtype is uint8:  # the bytes are 0 or 1, so logic on pairs of them will do
            operation, dst, width = _ON_BYTES[operation], dst.reinterpret_cast(int16), -(-width // 2)
            src, scratch = src.seen_as(int16), scratch.seen_as(int16)
        row_steps.fold_down(operation, dst, src, self.rows, width, scratch)

    def _along_bytes(self) -> None:
        results, line = self.workspace.take(float16, self.rows), View(self.workspace.take(float16, self.length))
        for row in range(self.rows):
            sweeps.convert(line, self.src.part(row, 0), 1, self.length)
            row_steps.fold_in_place(self.operation, results[row:], line, 1, self.length)
        sweeps.convert(View(self.dst), View(results), 1, self.rows)

    def _multiply_along(self) -> None:
        """No instruction multiplies within a block, so a row's last eight factors are spread over a block each."""
        last = per_block(self.dtype)
        spread = View(self.workspace.take(self.dtype, LANES), BLOCK_BYTES)
        own = None if self.reuses_source or self.length <= last else self._scratch(1, power_of_two_below(self.length))
        for row in range(self.rows):
            line = self.src.part(row, 0)
            folded = row_steps.fold_along(vector.mul, line, 1, self.length, own or line, last)
            row_steps.spread_bits(spread.tensor, folded.tensor, last)
            settle()
            row_steps.fold_down(vector.mul, spread.tensor, spread, min(last, self.length), last, spread)
            row_steps.pick(self.dst[row:], spread.tensor, 0, 1)
            settle()


def _by_pattern(cpp: str) -> Api:
    return declare(cpp, Task.LIBRARY, "T", "pattern", "is_reuse_source")


# fmt: off
@overload
def reduce_sum(dst: LocalTensor, src: LocalTensor, src_shape: Sequence[int], src_inner_pad: bool = True,
               pattern: ReducePattern = ReducePattern.AR, *, temp_buffer: LocalTensor | None = None,
               is_reuse_source: bool = False) -> None: ...
@overload
def reduce_sum(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, src_shape: Sequence[int],
               src_inner_pad: bool = True, *, pattern: ReducePattern = ReducePattern.AR,
               is_reuse_source: bool = False) -> None: ...
# fmt: on
@_by_pattern("ReduceSum")
@library
def reduce_sum(call: Call) -> None:
    """The sums along a float matrix's last axis (AR) or its first (RA). Rows are padded to whole blocks.

    With `is_reuse_source`, src holds garbage afterwards. The 310P lacks it.
    """
    _Reduction(call, vector.add, [float32]).issue()


@like(reduce_sum, _by_pattern("ReduceMean"))
def reduce_mean(call: Call) -> None:
    """Like `reduce_sum`, but the means."""
    reduction = _Reduction(call, vector.add, [float32])
    reduction.issue()
    _scale(call.dst, 1 / (reduction.length if reduction.along_rows else reduction.rows), reduction.results)


@like(reduce_sum, _by_pattern("ReduceProd"))
def reduce_prod(call: Call) -> None:
    """Like `reduce_sum`, but the products."""
    _Reduction(call, vector.mul, [float32]).issue()


@like(reduce_sum, _by_pattern("ReduceMax"))
def reduce_max(call: Call) -> None:
    """Like `reduce_sum`, but the maxima, of half or float."""
    _Reduction(call, vector.max, FLOATS).issue()


@like(reduce_sum, _by_pattern("ReduceMin"))
def reduce_min(call: Call) -> None:
    """Like `reduce_sum`, but the minima, of half or float."""
    _Reduction(call, vector.min, FLOATS).issue()


@like(reduce_sum, _by_pattern("ReduceAny"))
def reduce_any(call: Call) -> None:
    """Like `reduce_sum`, but whether any element is 1, of float or uint8 that are all 0 or 1."""
    _Reduction(call, vector.max, (float32, uint8)).issue()


@like(reduce_sum, _by_pattern("ReduceAll"))
def reduce_all(call: Call) -> None:
    """Like `reduce_sum`, but whether every element is 1, of float or uint8 that are all 0 or 1."""
    _Reduction(call, vector.min, (float32, uint8)).issue()


def _rows_to_add(call: Call, given: SumParams | Braces) -> Layout:
    call.dtype_of(FLOATS, "dst", "src")
    call.require(call.reduce_dim == -1, f"reduce_dim is {call.reduce_dim}, but must be -1, for the last axis")
    params = params_of(given, SumParams)
    call.size("n", params.n, 1)
    layout = aligned_layout_of(call, call.src, (params.outter, call.size("inner", params.inner, 1), params.n))
    call.keep_apart({"dst": layout.rows}, {"src": layout.rows * layout.width})
    return layout


def _partial_sums(workspace: Workspace, dtype: DType, length: int) -> tuple[LocalTensor, int]:
    """A place for the sums of a row's repeats, and how many it holds."""
    wanted = -(-length // row_steps.lanes_of(dtype))
    room = min(padded(wanted, dtype), max(workspace.room, BLOCK_BYTES) // dtype.sizeof())
    return workspace.take(dtype, room), room


def _add_rows(call: Call, layout: Layout, workspace: Workspace) -> int:
    """Add each row by a tree, in its own type. It returns the number of terms in the last sum."""
    partials, room = _partial_sums(workspace, call.src.dtype, layout.length)
    terms = 0
    for row in range(layout.rows):
        terms = row_steps.sum_row(call.dst[row:], call.src[row * layout.width :], layout.length, partials, room)
        if layout.length > row_steps.lanes_of(call.src.dtype):
            settle()
    settle()
    return terms


# fmt: off
@overload
def sum(dst: LocalTensor, src: LocalTensor, sum_params: SumParams | Braces, *, temp_buffer: LocalTensor | None = None,
        reduce_dim: int = -1, is_reuse_source: bool = False, is_basic_block: bool = False) -> None: ...
@overload
def sum(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, sum_params: SumParams | Braces, *,
        reduce_dim: int = -1, is_reuse_source: bool = False, is_basic_block: bool = False) -> None: ...
# fmt: on
@declare("Sum", Task.LIBRARY, "T", *_RESERVED, no_ops=("is_reuse_source", "is_basic_block"))
@library
def sum(call: Call) -> None:
    """The sum of each row, added in pairs in its own type.

    For rows longer than a repeat, it leaves the number of terms in its last sum as the mask.
    """
    layout = _rows_to_add(call, call.sum_params)
    workspace = call.workspace(temp_sizes.row_sum(layout.length, call.src.dtype.sizeof()))
    terms = _add_rows(call, layout, workspace)
    if layout.length > row_steps.lanes_of(call.src.dtype):
        call.mask_after = terms, 0


# fmt: off
@overload
def mean(dst: LocalTensor, src: LocalTensor, mean_params: SumParams | Braces, *, temp_buffer: LocalTensor | None = None,
         acc_type: DType | None = None, is_reuse_source: bool = False, is_basic_block: bool = False,
         reduce_dim: int = -1) -> None: ...
@overload
def mean(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, mean_params: SumParams | Braces, *,
         acc_type: DType | None = None, is_reuse_source: bool = False, is_basic_block: bool = False,
         reduce_dim: int = -1) -> None: ...
# fmt: on
@declare(
    "Mean",
    Task.LIBRARY,
    "T",
    "acc_type",
    "is_reuse_source",
    "is_basic_block",
    "reduce_dim",
    no_ops=("is_reuse_source", "is_basic_block"),
)
@library
def mean(call: Call) -> None:
    """The mean of each row, added as by `sum`, or in float if that is `acc_type`.

    For rows longer than a repeat and no wider `acc_type`, it leaves the number of rows as the mask.
    """
    rows, width, length = layout = _rows_to_add(call, call.mean_params)
    dtype = call.src.dtype
    wide = dtype if call.acc_type is None else as_dtype(call.acc_type)
    call.require(wide in (dtype, float32), f"acc_type is {wide}, but must be src's type or float32", "dtype")
    workspace = call.workspace(temp_sizes.row_mean(length, dtype.sizeof(), wide.sizeof()))
    if wide is dtype:
        _add_rows(call, layout, workspace)
        _scale(call.dst, 1 / length, rows)
        if length > row_steps.lanes_of(dtype):
            call.mask_after = rows, 0
        return
    line, narrow = workspace.take(float32, length), workspace.take(dtype, 1)
    for row in range(rows):
        sweeps.convert(View(line), View(call.src[row * width :]), 1, length)
        row_steps.sum_row(line, line, length, line, length)
        settle()
        _scale(line, 1 / length, 1)
        sweeps.convert(View(narrow), View(line), 1, 1)
        row_steps.pick(call.dst[row:], narrow, 0, 1)
        settle()


# fmt: off
@overload
def reduce_xor_sum(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, *,
                   temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False) -> None: ...
@overload
def reduce_xor_sum(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, temp_buffer: LocalTensor, count: int, *,
                   is_reuse_source: bool = False) -> None: ...
# fmt: on
@declare("ReduceXorSum", Task.LIBRARY, "T", "is_reuse_source")
@library
def reduce_xor_sum(call: Call) -> None:
    """dst[0] = the sum of src0 ^ src1, saturated. With `is_reuse_source`, the sources hold garbage afterwards."""
    call.dtype_of([int16], "dst", "src0", "src1")
    count, sources = call.size("count", call.count, 1), ("src0", "src1")
    call.keep_apart({"dst": 1}, dict.fromkeys(sources, count))
    workspace = call.workspace(temp_sizes.reduce_xor_sum(count, int16.sizeof(), call.is_reuse_source))
    bits = call.src0 if call.is_reuse_source else workspace.take(int16, count)
    run(functions.xor, [matrix(bits)], [matrix(call.src0), matrix(call.src1)], Layout(1, count), workspace, int16)
    terms = workspace.rest(count * float32.sizeof()).reinterpret_cast(float32)
    sweeps.convert(View(terms), View(bits), 1, count)
    row_steps.sum_row(terms, terms, count, terms, count)
    settle()
    sweeps.convert(View(call.dst), View(terms), 1, 1)
    if call.is_reuse_source:
        for name in sources:
            call.spoil(name, count)

"""SoftmaxFlashV3: a step of flash attention whose scores are shifted towards their mean, so that half can hold them."""

from __future__ import annotations

from typing import overload

from ascemu.isa.dtypes import float16, float32
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.api import Task
from ascemu.lang.cpp_names import camel_case
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.allocator import Port
from ascemu.lang.highlevel.calls import Call, declare, library
from ascemu.lang.highlevel.expression import Value, exp
from ascemu.lang.highlevel.params import SoftMaxParams
from ascemu.lang.highlevel.program import Layout, blocks, matrix, run
from ascemu.lang.highlevel.softmaxes import Config, Tiling
from ascemu.lang.highlevel.sweeps import BLOCKS_PER_REPEAT, View, settle, sweep
from ascemu.lang.highlevel.temp_sizes import LANES, per_block
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces

_PIECES = 8  # of a row, each with a mean of its own
_NARROWEST = _PIECES * LANES
_OUTPUTS, _INPUTS = ("mean", "exp_sum", "max"), ("in_mean", "in_exp_sum", "in_max")
_RESERVED = ("is_reuse_source", "is_basic_block", "is_data_format_nz", "config")


def _sum_blocks(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    with sweeps.counting():
        vector.block_reduce_sum(dst, src, 1, count, 1, 1, BLOCKS_PER_REPEAT)


def _shift(x: View, means: LocalTensor, rows: int, width: int, factor: float, workspace: Workspace) -> None:
    """Move each eighth of a row by `factor` times its mean's distance from the row's, and put that in `means`.

    An eighth's mean is as the reference defines it: of one repeat of the first 512, and one block of each later repeat.
    """
    own = Workspace(workspace.api, workspace.memory)
    partial, local = own.take(float32, rows * LANES), own.take(float32, rows * _PIECES)
    for row in range(rows):
        _sum_blocks(partial[row * LANES :], x.at(row, 0), _NARROWEST)
    settle()
    if width > _NARROWEST:
        total = View(partial, REPEAT_BYTES, period=REPEAT_BYTES)
        sweeps.sweep_by_rows(vector.add, (total, x.part(0, _NARROWEST), total), rows, width - _NARROWEST)
    _sum_blocks(local, partial, rows * LANES)
    settle()
    sweep(vector.muls, (View(local), View(local)), 1, rows * _PIECES, _PIECES / width)
    ports = [matrix(local, _PIECES), blocks(means)]

    def distances(pieces: Value) -> tuple[Value, Value]:
        mean = pieces.sum() / _PIECES
        return (pieces - mean) * factor, mean

    run(distances, ports, ports[:1], Layout(rows, _PIECES, _PIECES), own)
    row_steps.spread(partial, local, rows * _PIECES)
    pieces, shifts = View(x.tensor, x.pitch // _PIECES), View(partial, BLOCK_BYTES, period=BLOCK_BYTES)
    sweep(vector.add, (pieces, pieces, shifts), rows * _PIECES, width // _PIECES)


def _step(call: Call, params: SoftMaxParams, first: int, rows: int, workspace: Workspace) -> None:
    """Work on so many rows from `first`."""
    width, factor, steps = params.src_k, params.alpha / (1 - params.alpha), params.loop_cnt
    x, means = workspace.take(float32, rows * width), workspace.take(float32, rows * per_block(float32))
    sweeps.convert(View(x), View(call.src[first * width :]), 1, rows * width)
    _shift(sweeps.rows_of(x, width), means, rows, width, factor, workspace)

    def start(scores: Value, mean: Value) -> tuple[Value, ...]:
        top = scores.max()
        powers = exp(scores - top)
        return powers, mean, powers.sum(), top

    def update(scores: Value, own_mean: Value, old_mean: Value, old_total: Value, old_top: Value) -> tuple[Value, ...]:
        mean = (old_mean * (steps - 1) + own_mean) / steps
        shift, before = (own_mean - mean) * factor, (old_mean - mean) * factor + old_top
        top = (shift + scores.max()).at_least(before)
        powers, shrink = exp(scores - (top - shift)), exp(before - top)
        return powers, mean, shrink * old_total + powers.sum(), top, shrink

    def ports(*names: str) -> list[Port | None]:
        tensors = (getattr(call, name) for name in names)
        return [blocks(each[first * per_block(each.dtype) :]) for each in tensors]

    outputs, inputs = [matrix(x, width), *ports(*_OUTPUTS)], [matrix(x, width), blocks(means)]
    if call.is_update:
        outputs, inputs = outputs + ports("exp_max"), inputs + ports(*_INPUTS)
    formula = update if call.is_update else start
    run(formula, outputs, inputs, Layout(rows, width, width), workspace, method=row_steps.SOFTMAX)
    sweeps.convert(View(call.dst[first * width :]), View(x), 1, rows * width)


# fmt: off
@overload
def softmax_flash_v3(dst: LocalTensor, mean: LocalTensor, exp_sum: LocalTensor, max: LocalTensor, src: LocalTensor,
                     exp_max: LocalTensor | None, in_mean: LocalTensor | None, in_exp_sum: LocalTensor | None,
                     in_max: LocalTensor | None, tiling: Tiling, params: SoftMaxParams | Braces, *,
                     temp_buffer: LocalTensor | None = None, is_update: bool = False, is_reuse_source: bool = False,
                     is_basic_block: bool = False, is_data_format_nz: bool = False, config: Config = None) -> None: ...
@overload
def softmax_flash_v3(dst: LocalTensor, mean: LocalTensor, exp_sum: LocalTensor, max: LocalTensor, src: LocalTensor,
                     exp_max: LocalTensor | None, in_mean: LocalTensor | None, in_exp_sum: LocalTensor | None,
                     in_max: LocalTensor | None, temp_buffer: LocalTensor, tiling: Tiling,
                     params: SoftMaxParams | Braces, *, is_update: bool = False, is_reuse_source: bool = False,
                     is_basic_block: bool = False, is_data_format_nz: bool = False, config: Config = None) -> None: ...
# fmt: on
@declare(
    "SoftmaxFlashV3",
    Task.NORMS,
    *("T", "U", "is_update", *_RESERVED),
    no_ops=("tiling", *_RESERVED),
    keywords={f"{camel_case(name)}Tensor": name for name in (*_OUTPUTS, *_INPUTS, "exp_max")},
)
@library
def softmax_flash_v3(call: Call) -> None:
    """`softmax_flash_v2` for the PASA algorithm, which also keeps each row's mean. src is half, and statistics float.

    It takes a multiple of 8 rows with no padding, each a multiple of 64 elements from 512. Each output may take the
    place of its input. The 310P lacks it.
    """
    call.require_chip()
    params, updated = params_of(call.params, SoftMaxParams), ("exp_max",) if call.is_update else ()
    inputs = _INPUTS if call.is_update else ()
    call.dtype_of([float16], "dst", "src", *updated)
    call.dtype_of([float32], *_OUTPUTS, *inputs)
    rows, width = call.size("src_m", params.src_m, 8), call.size("src_k", params.src_k, _NARROWEST)
    call.require(rows % 8 == 0 and width % LANES == 0, f"{rows} × {width} must be multiples of 8 and of {LANES}")
    call.require((params.ori_src_m, params.ori_src_k) == (rows, width), "the original shape must be the padded one")
    call.require(params.split_mean_cnt == _PIECES, f"split_mean_cnt is {params.split_mean_cnt}, but must be {_PIECES}")
    call.require(params.alpha != 1, "alpha must not be 1")
    call.size("loop_cnt", params.loop_cnt, 1 if call.is_update else 0)
    writes = {"dst": rows * width} | {name: rows * per_block(getattr(call, name).dtype) for name in _OUTPUTS + updated}
    reads = {"src": rows * width} | dict.fromkeys(inputs, rows * per_block(float32))
    call.keep_apart(writes, reads, [("dst", "src"), *zip(_OUTPUTS, _INPUTS, strict=True)])
    workspace = call.workspace(temp_sizes.softmax_flash_v3(rows, width))
    step = min(rows, workspace.at_once or 1)
    for first in range(0, rows, step):
        _step(call, params, first, min(step, rows - first), Workspace(call.api, workspace.memory))

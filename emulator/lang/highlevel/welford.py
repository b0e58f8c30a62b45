"""Welford's running mean and variance, for rows that are too long to hold at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import overload

from ascemu.isa.dtypes import bfloat16, float32, int32
from ascemu.lang.api import Task
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.allocator import Port
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, library_by_types
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.params import (
    WelfordFinalizeConfig,
    WelfordFinalizePara,
    WelfordUpdateConfig,
    WelfordUpdateParam,
)
from ascemu.lang.highlevel.program import Layout, column, matrix, run
from ascemu.lang.highlevel.sweeps import View
from ascemu.lang.highlevel.temp_sizes import LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces

UpdateConfig = WelfordUpdateConfig | Braces | None
FinalizeConfig = WelfordFinalizeConfig | Braces | None

_OUTPUTS, _INPUTS = ("output_mean", "output_variance"), ("input_mean", "input_variance")


# fmt: off
@overload
def welford_update(output_mean: LocalTensor, output_variance: LocalTensor, input_mean: LocalTensor,
                   input_variance: LocalTensor, input_x: LocalTensor, para: WelfordUpdateParam | Braces, *,
                   temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False,
                   config: UpdateConfig = None) -> None: ...
@overload
def welford_update(output_mean: LocalTensor, output_variance: LocalTensor, input_mean: LocalTensor,
                   input_variance: LocalTensor, input_x: LocalTensor, temp_buffer: LocalTensor,
                   para: WelfordUpdateParam | Braces, *, is_reuse_source: bool = False,
                   config: UpdateConfig = None) -> None: ...
# fmt: on
@declare("WelfordUpdate", Task.NORMS, "T", "U", "is_reuse_source", "config")
@library
def welford_update(call: Call) -> None:
    """Add one sample to each lane's running mean and sum of squared deviations.

    The outputs may be the inputs only if the config has `is_inplace`. With `is_reuse_source`, a float x holds garbage
    afterwards. `rn_length` must be 1, and `ab_length` whole blocks.
    """
    call.dtype_of([float32], *_OUTPUTS, *_INPUTS)
    dtype = call.dtype_of((*FLOATS, bfloat16) if call.in_registers else FLOATS, "input_x")
    para, config = params_of(call.para, WelfordUpdateParam), params_of(call.config or (), WelfordUpdateConfig)
    count = call.size("ab_compute_length", para.ab_compute_length, 1)
    lanes, pairs = call.size("ab_length", para.ab_length, count), list(zip(_OUTPUTS, _INPUTS, strict=True))
    call.require(para.rn_length == 1, f"rn_length is {para.rn_length}, but must be 1")
    call.require_blocks("ab_length", lanes, dtype)
    reads = dict.fromkeys((*_INPUTS, "input_x"), count)
    call.keep_apart(dict.fromkeys(_OUTPUTS, count), reads, pairs if config.is_inplace else ())
    workspace = call.workspace(temp_sizes.welford_update(lanes, dtype.sizeof(), call.is_reuse_source))
    for target, source in ((getattr(call, output), getattr(call, name)) for output, name in pairs):
        if config.is_inplace and count < lanes and target.get_phy_addr() != source.get_phy_addr():
            sweeps.convert(View(target), View(source), 1, lanes)

    def formula(mean: Value, squares: Value, x: Value) -> tuple[Value, Value]:
        step = x - mean
        moved = step * para.n_rec + mean
        return moved, (x - moved) * step + squares

    outputs, inputs = ([matrix(getattr(call, name)) for name in names] for names in (_OUTPUTS, reads))
    run(formula, outputs, inputs, Layout(1, count), workspace)
    if call.is_reuse_source and dtype is float32:
        call.spoil("input_x", count)


# fmt: off
@overload
def welford_finalize(output_mean: LocalTensor, output_variance: LocalTensor, input_mean: LocalTensor,
                     input_variance: LocalTensor, para: WelfordFinalizePara | Braces, *,
                     temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False,
                     config: FinalizeConfig = None) -> None: ...
@overload
def welford_finalize(output_mean: LocalTensor, output_variance: LocalTensor, input_mean: LocalTensor,
                     input_variance: LocalTensor, counts: LocalTensor, para: WelfordFinalizePara | Braces, *,
                     temp_buffer: LocalTensor | None = None, is_reuse_source: bool = False,
                     config: FinalizeConfig = None) -> None: ...
@overload
def welford_finalize(output_mean: LocalTensor, output_variance: LocalTensor, input_mean: LocalTensor,
                     input_variance: LocalTensor, counts: LocalTensor, temp_buffer: LocalTensor,
                     para: WelfordFinalizePara | Braces, *, is_reuse_source: bool = False,
                     config: FinalizeConfig = None) -> None: ...
# fmt: on
@declare("WelfordFinalize", Task.NORMS, "is_reuse_source", "config", no_ops=("is_reuse_source",))
@library_by_types
def welford_finalize(call: Call) -> None:
    """Merge the lanes of `welford_update` into one mean and one variance.

    Without `counts`, the head's and the tail's lanes must add up to `ab_length`, which must be whole blocks. A uint8
    tensor in the place of `counts` is the temporary buffer.
    """
    call.dtype_of([float32], *_OUTPUTS, *_INPUTS)
    para, config = params_of(call.para, WelfordFinalizePara), params_of(call.config or (), WelfordFinalizeConfig)
    lanes = call.size("ab_length", para.ab_length, 1)
    call.require_blocks("ab_length", lanes, float32)
    call.require(not config.is_correction or call.in_registers, "only the 950 takes the config's is_correction")
    if call.counts is None:
        head, tail = para.head_count_length, para.tail_count_length
        call.require(
            head + tail == lanes, f"the head's and the tail's lanes, {head} and {tail}, must add up to {lanes}"
        )
        call.require(para.tail_count or not tail or call.in_registers, "with a tail_count of 0, its length must be 0")
    else:
        call.dtype_of([int32], "counts")
    sources = _INPUTS if call.counts is None else (*_INPUTS, "counts")
    call.keep_apart(dict.fromkeys(_OUTPUTS, 1), dict.fromkeys(sources, lanes))
    _merge_lanes(call, para, lanes, para.r_rec_with_correction if config.is_correction else para.r_rec)


def _merge_lanes(call: Call, para: WelfordFinalizePara, lanes: int, scale: float) -> None:
    """Each sum is taken over as many lanes at a time as the temporary space holds, and carried on in its output."""
    workspace = call.workspace(temp_sizes.welford_finalize(lanes))
    step, workspace.at_once = max(LANES, (workspace.at_once or lanes) // LANES * LANES), None
    head = para.head_count_length if call.counts is None and para.tail_count_length else 0
    filled = workspace.take(float32, min(step, lanes)) if head else None

    def add_up(output: LocalTensor, term: Callable[..., Value], *others: Port | None) -> None:
        for first in range(0, lanes, step):
            count = min(step, lanes - first)
            weights = filled if call.counts is None else call.counts[first:]
            if filled is not None:
                sweeps.fill(filled, para.tail_count, count)
                sweeps.fill(filled, para.head_count, max(0, min(count, head - first)))
            inputs = [column(output if first else None), None if weights is None else matrix(weights)]
            inputs += [matrix(call.input_mean[first:]), matrix(call.input_variance[first:]), *others]

            def formula(before: Value | None, *values: Value | None) -> Value:
                total = term(*values).sum()
                return total if before is None else total + before

            run(formula, [column(output)], inputs, Layout(1, count, count), workspace, method=row_steps.ROW_BY_ROW)

    def share_of_mean(weights: Value | None, means: Value, squares: Value) -> Value:
        return means * para.ab_rec if weights is None else weights * means * para.r_rec

    def share_of_variance(weights: Value | None, means: Value, squares: Value, mean: Value) -> Value:
        offsets = means - mean
        return (offsets * offsets * (weights or para.rn_length) + squares) * scale

    add_up(call.output_mean, share_of_mean)
    add_up(call.output_variance, share_of_variance, column(call.output_mean))

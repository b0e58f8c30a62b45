"""SoftMax and its relatives, along the last axis of ND data. They compute in float.

As on the chip, a row's padding takes no part in its maximum and sum, but dst's padding is overwritten.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, overload

from ascemu.isa.dtypes import DType, float32
from ascemu.isa.machine import REPEAT_BYTES
from ascemu.lang import vector
from ascemu.lang.api import Task, api
from ascemu.lang.enums import HardEvent
from ascemu.lang.highlevel import rows as row_steps
from ascemu.lang.highlevel import sweeps, temp_sizes
from ascemu.lang.highlevel.allocator import Port
from ascemu.lang.highlevel.calls import FLOATS, Call, declare, library, library_by_types, perform
from ascemu.lang.highlevel.expression import Value, exp, ln
from ascemu.lang.highlevel.params import SoftmaxConfig, SoftmaxMode, SoftMaxShapeInfo
from ascemu.lang.highlevel.program import blocks, column, matrix, run
from ascemu.lang.highlevel.temp_sizes import LANES, TempSize, per_block
from ascemu.lang.highlevel.tilings import SoftmaxTiling, aligned_layout_of, has_shape
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import Scalar, params_of
from ascemu.lang.vector.params import Braces
from ascemu.lang.vector.routines import handshake

Tiling = SoftmaxTiling | None
Shape = SoftMaxShapeInfo | Braces | None
Config = SoftmaxConfig | Braces | None

_WIDEST_BASIC_BLOCK = 2048 - LANES
_REUSE = ("is_reuse_source",)
_HINTS = ("is_reuse_source", "is_basic_block", "is_data_format_nz")
_NZ = {"isDataFormatNZ": "is_data_format_nz"}
_STATISTICS = {"inSumTensor": "in_sum", "inMaxTensor": "in_max"}
_UPDATED_IN_PLACE = [("dst", "src"), ("max", "in_max"), ("sum", "in_sum"), ("exp_sum", "in_exp_sum")]


class _Softmax:
    """The shape that one call works on. Operands are given by name; a statistic has one number for each row."""

    def __init__(self, call: Call, source: str = "src", is_basic_block: bool = False, is_nz: bool = False) -> None:
        call.require_nd(is_nz)
        self._call, self.dtype = call, call.dtype_of(FLOATS, source)
        info = params_of(call.softmax_shape_info or (), SoftMaxShapeInfo)
        self.config = config = params_of(getattr(call, "config", None) or (), SoftmaxConfig)
        self._tiling, tensor = getattr(call, "tiling", None), getattr(call, source)
        stated = [(info.src_m, info.src_k, info.ori_src_k)]
        if config.ori_src_m and config.ori_src_k:
            stated.insert(0, (config.ori_src_m, temp_sizes.padded(config.ori_src_k, self.dtype), config.ori_src_k))
            is_basic_block = False
        if self._tiling is not None and not has_shape(tensor):
            stated.append((self._tiling.src_m, self._tiling.src_k, 0))
        self.layout = aligned_layout_of(call, tensor, *stated)
        self.rows, self.width, _ = self.layout
        self.is_basic_block, self.is_packed = is_basic_block, False
        self.method = row_steps.BASIC_BLOCK_SOFTMAX if is_basic_block else row_steps.SOFTMAX
        self._require_basic_block()

    def _require_basic_block(self) -> None:
        narrowest = REPEAT_BYTES // self.dtype.sizeof()
        fits = self.rows % 8 == 0 and self.width % LANES == 0 and narrowest <= self.width <= _WIDEST_BASIC_BLOCK
        self._call.require(
            fits or not self.is_basic_block,
            f"a basic block has a multiple of 8 rows, each a multiple of {LANES} elements from {narrowest} to "
            f"{_WIDEST_BASIC_BLOCK}, but this is {self.rows} × {self.width}; leave that option off",
        )

    def statistics_type(self, *names: str) -> DType:
        """They share one type, which is the source's or float."""
        return self._call.dtype_of(tuple(dict.fromkeys((self.dtype, float32))), *names)

    def _port(self, name: str, is_matrix: bool) -> tuple[Port | None, int]:
        tensor = getattr(self._call, name)
        if is_matrix:
            self._call.dtype_of(FLOATS, *dict.fromkeys((name, "src")))
            return matrix(tensor, self.width), self.rows * self.width
        return (column(tensor), self.rows) if self.is_packed else (blocks(tensor), self.rows * per_block(tensor.dtype))

    def run(
        self,
        formula: Callable[..., Any],
        outputs: Sequence[str],
        inputs: Sequence[str],
        size: TempSize,
        matrices: Sequence[str] = ("dst", "src", "grad"),
        may_share: Sequence[tuple[str, str]] = _UPDATED_IN_PLACE,
    ) -> None:
        call, tiling = self._call, self._tiling
        ports = {name: self._port(name, name in matrices) for name in (*outputs, *inputs)}
        call.keep_apart(
            {name: ports[name][1] for name in outputs}, {name: ports[name][1] for name in inputs}, may_share
        )
        # CANN works out a tiling of its own if the one given is for another shape.
        follows = tiling is not None and (tiling.src_m, tiling.src_k) == (self.rows, self.width)
        workspace = call.workspace(size, int(tiling.split_m) if tiling is not None and follows else 0)
        if workspace.at_once and not follows:
            workspace.at_once = temp_sizes.softmax_rows(self.rows, self.width, workspace.at_once)
        written, read = ([ports[name][0] for name in names] for names in (outputs, inputs))
        run(formula, written, read, self.layout, workspace, method=self.method)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.rows, self.width, self.dtype.sizeof()


def _exponentials(x: Value) -> tuple[Value, Value, Value]:
    top = x.max()
    powers = exp(x - top)
    return powers, powers.sum(), top


def _softmax(x: Value) -> tuple[Value, Value, Value]:
    powers, total, top = _exponentials(x)
    return powers / total, total, top


# fmt: off
@overload
def softmax(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor, tiling: Tiling = None,
            temp_buffer: LocalTensor | None = None, reuse_source: bool = False, basic_block: bool = False,
            data_format_nz: bool = False, *, softmax_shape_info: Shape = None, config: Config = None) -> None: ...
@overload
def softmax(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor, tiling: Tiling,
            softmax_shape_info: Shape, *, temp_buffer: LocalTensor | None = None, reuse_source: bool = False,
            basic_block: bool = False, data_format_nz: bool = False, config: Config = None) -> None: ...
@overload
def softmax(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor,
            tiling: Tiling, softmax_shape_info: Shape = None, *, reuse_source: bool = False, basic_block: bool = False,
            data_format_nz: bool = False, config: Config = None) -> None: ...
@overload
@api(template=("T", "reuse_source", "basic_block", "config"))
def softmax(dst: LocalTensor, src: LocalTensor, tiling: Tiling = None, softmax_shape_info: Shape = None, *,
            temp_buffer: LocalTensor | None = None, reuse_source: bool = False, basic_block: bool = False,
            config: Config = None) -> None: ...
@overload
@api(template=("T", "reuse_source", "basic_block", "config"))
def softmax(dst: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, tiling: Tiling,
            softmax_shape_info: Shape = None, *, reuse_source: bool = False, basic_block: bool = False,
            config: Config = None) -> None: ...
# fmt: on
@declare(
    "SoftMax",
    Task.NORMS,
    "T",
    "reuse_source",
    "basic_block",
    "data_format_nz",
    "config",
    cpp_aliases=("Softmax",),
    no_ops=("reuse_source",),
    keywords={
        "isReuseSource": "reuse_source",
        "is_reuse_source": "reuse_source",
        "isBasicBlock": "basic_block",
        "is_basic_block": "basic_block",
        "isDataFormatNZ": "data_format_nz",
    },
)
@library
def softmax(call: Call) -> None:
    """dst = exp(src - max) / sum along each row. A row's sum and maximum each fill a 32-byte block. dst may be src.

    The shape is `softmax_shape_info`, or src's, or the tiling's. With `basic_block`, it must be one.
    """
    shape = _Softmax(call, is_basic_block=call.basic_block, is_nz=call.data_format_nz)
    message = "only softmax_flash_v2 takes the mode SOFTMAX_OUTPUT_WITHOUT_BRC"
    call.require(shape.config.mode == SoftmaxMode.SOFTMAX_NORMAL, message)
    size = temp_sizes.softmax(*shape.sizes)
    if call.sum is None:
        shape.run(lambda x: _softmax(x)[0], ["dst"], ["src"], size)
    else:
        shape.statistics_type("sum", "max")
        shape.run(_softmax, ["dst", "sum", "max"], ["src"], size)


# fmt: off
@overload
def log_softmax(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor, tiling: Tiling = None,
                softmax_shape_info: Shape = None, *, temp_buffer: LocalTensor | None = None,
                is_reuse_source: bool = False, is_data_format_nz: bool = False) -> None: ...
@overload
def log_softmax(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor,
                tiling: Tiling, softmax_shape_info: Shape = None, *, is_reuse_source: bool = False,
                is_data_format_nz: bool = False) -> None: ...
# fmt: on
@declare("LogSoftMax", Task.NORMS, "T", *_REUSE, "is_data_format_nz", no_ops=_REUSE, keywords=_NZ)
@library
def log_softmax(call: Call) -> None:
    """The logarithm of `softmax` to base 10, as on the chip. dst must not be src."""

    def formula(x: Value) -> tuple[Value, ...]:
        shares, total, top = _softmax(x)
        return ln(shares) / math.log(10), total, top

    shape = _Softmax(call, is_nz=call.is_data_format_nz)
    shape.method = row_steps.LOG_SOFTMAX
    call.dtype_of(FLOATS, "src", "sum", "max")
    shape.run(formula, ["dst", "sum", "max"], ["src"], temp_sizes.softmax(*shape.sizes), may_share=())


# fmt: off
@overload
def simple_softmax(dst: LocalTensor, in_sum: LocalTensor, in_max: LocalTensor, src: LocalTensor, tiling: Tiling = None,
                   softmax_shape_info: Shape = None, *, temp_buffer: LocalTensor | None = None,
                   is_reuse_source: bool = False, is_basic_block: bool = False, is_data_format_nz: bool = False,
                   config: Config = None) -> None: ...
@overload
def simple_softmax(dst: LocalTensor, in_sum: LocalTensor, in_max: LocalTensor, src: LocalTensor,
                   temp_buffer: LocalTensor, tiling: Tiling, softmax_shape_info: Shape = None, *,
                   is_reuse_source: bool = False, is_basic_block: bool = False, is_data_format_nz: bool = False,
                   config: Config = None) -> None: ...
# fmt: on
@declare("SimpleSoftMax", Task.NORMS, "T", *_HINTS, "config", no_ops=_REUSE, keywords=_NZ | _STATISTICS)
@library
def simple_softmax(call: Call) -> None:
    """dst = exp(src - in_max) / in_sum. dst may be src."""
    shape = _Softmax(call, is_basic_block=call.is_basic_block, is_nz=call.is_data_format_nz)
    shape.statistics_type("in_sum", "in_max")
    size = temp_sizes.softmax(*shape.sizes)
    if shape.dtype is float32:  # which needs no temporary, and so no parts
        size = TempSize(size.least, size.most)
    shape.run(lambda x, total, top: exp(x - top) / total, ["dst"], ["src", "in_sum", "in_max"], size)


def _updated(x: Value, old_total: Value, old_top: Value) -> tuple[Value, ...]:
    own_top = x.max()
    top = own_top.at_least(old_top)
    shrink = exp(old_top - top)
    powers = exp(x - top)
    return powers, powers.sum() + shrink * old_total, top, shrink, own_top


# fmt: off
@overload
def softmax_flash_v2(dst: LocalTensor, exp_sum: LocalTensor, max: LocalTensor, src: LocalTensor,
                     exp_max: LocalTensor | None = None, in_exp_sum: LocalTensor | None = None,
                     in_max: LocalTensor | None = None, tiling: Tiling = None, softmax_shape_info: Shape = None, *,
                     temp_buffer: LocalTensor | None = None, is_update: bool = False, is_reuse_source: bool = False,
                     is_basic_block: bool = False, is_data_format_nz: bool = False, config: Config = None) -> None: ...
@overload
def softmax_flash_v2(dst: LocalTensor, out_reduce_max: LocalTensor, exp_sum: LocalTensor, max: LocalTensor,
                     src: LocalTensor, exp_max: LocalTensor, in_exp_sum: LocalTensor, in_max: LocalTensor,
                     tiling: Tiling = None, softmax_shape_info: Shape = None, *, temp_buffer: LocalTensor | None = None,
                     is_update: bool = False, is_reuse_source: bool = False, is_basic_block: bool = False,
                     is_data_format_nz: bool = False, config: Config = None) -> None: ...
@overload
def softmax_flash_v2(dst: LocalTensor, exp_sum: LocalTensor, max: LocalTensor, src: LocalTensor, exp_max: LocalTensor,
                     in_exp_sum: LocalTensor, in_max: LocalTensor, temp_buffer: LocalTensor, tiling: Tiling,
                     softmax_shape_info: Shape = None, *, is_update: bool = False, is_reuse_source: bool = False,
                     is_basic_block: bool = False, is_data_format_nz: bool = False, config: Config = None) -> None: ...
@overload
def softmax_flash_v2(dst: LocalTensor, out_reduce_max: LocalTensor, exp_sum: LocalTensor, max: LocalTensor,
                     src: LocalTensor, exp_max: LocalTensor, in_exp_sum: LocalTensor, in_max: LocalTensor,
                     temp_buffer: LocalTensor, tiling: Tiling, softmax_shape_info: Shape = None, *,
                     is_update: bool = False, is_reuse_source: bool = False, is_basic_block: bool = False,
                     is_data_format_nz: bool = False, config: Config = None) -> None: ...
# fmt: on
@declare(
    "SoftmaxFlashV2",
    Task.NORMS,
    "T",
    "is_update",
    *_HINTS,
    "config",
    no_ops=_REUSE,
    keywords=_NZ
    | {
        "expSumTensor": "exp_sum",
        "outExpSum": "exp_sum",
        "outMax": "max",
        "expMaxTensor": "exp_max",
        "outExpMax": "exp_max",
        "inExpSumTensor": "in_exp_sum",
        "inMaxTensor": "in_max",
    },
)
@library_by_types
def softmax_flash_v2(call: Call) -> None:
    """One step of FlashAttention-2: dst = exp(src - max), not yet divided by the sum.

    With `is_update`, the maximum and sum carry on from `in_max` and `in_exp_sum`, which they may overwrite, and
    `exp_max` is exp(in_max - max). `out_reduce_max`, this step's own maximum, needs SOFTMAX_OUTPUT_WITHOUT_BRC.
    A float basic block leaves garbage in src, or with `is_update` in `in_exp_sum`, unless an output takes its place.
    """
    shape = _Softmax(call, is_basic_block=call.is_basic_block, is_nz=call.is_data_format_nz)
    shape.is_packed = shape.config.mode == SoftmaxMode.SOFTMAX_OUTPUT_WITHOUT_BRC
    own_maximum = [] if call.out_reduce_max is None else ["out_reduce_max"]
    message = "with out_reduce_max the chip does nothing unless the config's mode is SOFTMAX_OUTPUT_WITHOUT_BRC"
    call.require(shape.is_packed or not own_maximum, message)
    statistics = shape.statistics_type("exp_sum", "max")
    size = temp_sizes.softmax_flash_v2(*shape.sizes, statistics.sizeof(), shape.is_basic_block, shape.is_packed)
    outputs, overwrites = ["dst", "exp_sum", "max"], shape.is_basic_block and shape.dtype is float32
    if not call.is_update:
        shape.run(_exponentials, outputs, ["src"], size)
        if overwrites:
            call.spoil("src", shape.rows * shape.width)
        return
    shape.statistics_type("max", "in_exp_sum", "in_max", *own_maximum)
    call.dtype_of(FLOATS, "src", "exp_max")
    outputs += ["exp_max", *own_maximum]
    shape.run(lambda *inputs: _updated(*inputs)[: len(outputs)], outputs, ["src", "in_exp_sum", "in_max"], size)
    if overwrites:
        call.spoil("in_exp_sum", shape.rows * (1 if shape.is_packed else per_block(float32)))


# fmt: off
@overload
def softmax_flash(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor,
                  exp_max: LocalTensor | None = None, in_sum: LocalTensor | None = None,
                  in_max: LocalTensor | None = None, tiling: Tiling = None, is_update: bool = False,
                  softmax_shape_info: Shape = None, *, temp_buffer: LocalTensor | None = None,
                  is_reuse_source: bool = False, is_basic_block: bool = False) -> None: ...
@overload
def softmax_flash(dst: LocalTensor, sum: LocalTensor, max: LocalTensor, src: LocalTensor, exp_max: LocalTensor,
                  in_sum: LocalTensor, in_max: LocalTensor, temp_buffer: LocalTensor, tiling: Tiling,
                  is_update: bool = False, softmax_shape_info: Shape = None, *, is_reuse_source: bool = False,
                  is_basic_block: bool = False) -> None: ...
# fmt: on
@declare(
    "SoftmaxFlash",
    Task.NORMS,
    "T",
    *_REUSE,
    "is_basic_block",
    no_ops=_REUSE,
    keywords=_STATISTICS | {"expMaxTensor": "exp_max"},
)
@library
def softmax_flash(call: Call) -> None:
    """Like `softmax_flash_v2`, but dst is divided by the sum, and `exp_max` is the share of it that came before."""

    def formula(x: Value, old_total: Value, old_top: Value) -> tuple[Value, ...]:
        own, own_total, own_top = _exponentials(x)
        top = own_top.at_least(old_top)
        scale, before = exp(own_top - top), exp(old_top - top) * old_total
        total = scale * own_total + before
        return own * (scale / total), total, top, before / total

    shape = _Softmax(call, is_basic_block=call.is_basic_block)
    shape.statistics_type("sum", "max")
    size = temp_sizes.softmax_flash(*shape.sizes, call.is_update)
    if call.is_update:
        shape.method = row_steps.SPREAD_OUT
        shape.statistics_type("max", "in_sum", "in_max")
        call.dtype_of(FLOATS, "src", "exp_max")
        shape.run(formula, ["dst", "sum", "max", "exp_max"], ["src", "in_sum", "in_max"], size)
    else:
        shape.run(_softmax, ["dst", "sum", "max"], ["src"], size)


def _gradient(call: Call, shape: _Softmax, is_front: bool) -> None:
    call.dtype_of(FLOATS, "dst", "grad", "src")
    shape.method = row_steps.SPREAD_OUT
    size, inputs = temp_sizes.softmax_grad(*shape.sizes, is_front), ["src", "grad"]
    if is_front:
        shape.run(lambda y, dy: (y * dy).sum(), ["dst"], inputs, size, matrices=inputs)
    else:
        may_share = [("dst", name) for name in inputs]
        shape.run(lambda y, dy: (dy - (y * dy).sum()) * y, ["dst"], inputs, size, may_share=may_share)


# fmt: off
@overload
def softmax_grad(dst: LocalTensor, grad: LocalTensor, src: LocalTensor, tiling: Tiling = None, is_front: bool = False,
                 softmax_shape_info: Shape = None, *, temp_buffer: LocalTensor | None = None,
                 is_reuse_source: bool = False, is_data_format_nz: bool = False) -> None: ...
@overload
def softmax_grad(dst: LocalTensor, grad: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, tiling: Tiling,
                 is_front: bool = False, softmax_shape_info: Shape = None, *, is_reuse_source: bool = False,
                 is_data_format_nz: bool = False) -> None: ...
# fmt: on
@declare(
    "SoftmaxGrad", Task.NORMS, "T", *_REUSE, "is_data_format_nz", no_ops=_REUSE, keywords=_NZ | {"gradTensor": "grad"}
)
@library
def softmax_grad(call: Call) -> None:
    """dst = (grad - sum(grad × src)) × src. With `is_front` it is just that sum, a block for each row."""
    _gradient(call, _Softmax(call, is_nz=call.is_data_format_nz), call.is_front)


# fmt: off
@overload
def softmax_grad_front(dst: LocalTensor, grad: LocalTensor, src: LocalTensor, tiling: Tiling = None,
                       softmax_shape_info: Shape = None, *, temp_buffer: LocalTensor | None = None,
                       is_basic_block: bool = False, is_data_format_nz: bool = False) -> None: ...
@overload
def softmax_grad_front(dst: LocalTensor, grad: LocalTensor, src: LocalTensor, temp_buffer: LocalTensor, tiling: Tiling,
                       softmax_shape_info: Shape = None, *, is_basic_block: bool = False,
                       is_data_format_nz: bool = False) -> None: ...
# fmt: on
@declare(
    "SoftmaxGradFront", Task.NORMS, "T", "is_basic_block", "is_data_format_nz", keywords=_NZ | {"gradTensor": "grad"}
)
@library
def softmax_grad_front(call: Call) -> None:
    """`softmax_grad` with `is_front`."""
    _gradient(call, _Softmax(call, is_basic_block=call.is_basic_block, is_nz=call.is_data_format_nz), is_front=True)


def _adjust(call: Call) -> bool:
    shape = _Softmax(call, "softmax_res", is_nz=call.is_data_format_nz)
    dtype = call.dtype_of(FLOATS, "max")
    step, wanted = 1 if call.step_size_mode else per_block(dtype), dtype.decode(call.from_)
    handshake(HardEvent.V_S)
    rows = [row for row in range(shape.rows) if call.max.get_value(row * step) == wanted]
    handshake(HardEvent.S_V)
    for row in rows:
        vector.duplicate(call.softmax_res[row * shape.width :], call.to, shape.width)
    sweeps.settle()
    return bool(rows)


@declare(
    "AdjustSoftMaxRes",
    Task.NORMS,
    *("T1", "T2", "is_data_format_nz", "step_size_mode"),
    keywords=_NZ | {"softMaxRes": "softmax_res", "from": "from_"},
)
def adjust_softmax_res(
    softmax_res: LocalTensor,
    max: LocalTensor,
    from_: int,
    to: Scalar,
    softmax_shape_info: Shape = None,
    *,
    is_data_format_nz: bool = False,
    step_size_mode: int = 0,
) -> bool:
    """Fill with `to` each row whose maximum has the bits `from_`, and say whether there was one.

    A maximum fills a block, or is one element if `step_size_mode` is not 0. Checked: types, alignment and bounds.
    """
    named = {"is_data_format_nz": is_data_format_nz, "step_size_mode": step_size_mode}
    return bool(perform(adjust_softmax_res, _adjust, (softmax_res, max, from_, to, softmax_shape_info), named))

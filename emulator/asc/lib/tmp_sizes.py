"""CANN's host functions for the temporary space of the high-level calls, in bytes, as on Atlas A2 and A3.

Where C++ has two results by reference, Python returns the pair: the most that a call can use, and the least.
"""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, overload

from ascemu.asc.lib.platform import PlatformAscendC
from ascemu.asc.lib.tilers import DataType
from ascemu.errors import InputError
from ascemu.isa.arch import Feature
from ascemu.isa.instructions.vector.sort import RECORD_BYTES
from ascemu.isa.instructions.vector.transpose import TransposeType
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang.api import Api, Task, api
from ascemu.lang.enums import DataFormat
from ascemu.lang.highlevel import temp_sizes
from ascemu.lang.highlevel.params import ReducePattern, SortConfig, SortType, TopKMode, TransDataConfig
from ascemu.lang.highlevel.temp_sizes import FLOAT, HALF, TempSize, align
from ascemu.lang.integers import UInt32

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")

Shape = Sequence[int]
Pair = tuple[int, int]

_PROPOSAL_ELEMENTS = 8
_ONE_WORD = re.compile("SoftMax|GeGLU|SwiGLU|ReGlu|DropOut")  # in the names of asc.adv


def dimensions(shape: Shape, *allowed: int) -> list[int]:
    """The sizes of a shape, which must have one of the `allowed` numbers of them, if any are given."""
    sizes = [int(each) for each in shape]
    if not sizes or min(sizes) < 1 or (allowed and len(sizes) not in allowed):
        wanted = " or ".join(map(str, allowed)) or "one or more"
        raise InputError(f"the shape must be {wanted} positive sizes, not {sizes}")
    return sizes


def rows_and_width(shape: Shape) -> Pair:
    *outer, width = dimensions(shape)
    return math.prod(outer), width


def element_size(size: int, allowed: Sequence[int] = (HALF, FLOAT)) -> int:
    if size not in allowed:
        raise InputError(f"the size of an element must be {' or '.join(map(str, allowed))} bytes, not {size}")
    return int(size)


def _size_of(data_type: DataType) -> int:
    """A type's name ends in its bits, but for those of float, double and bool."""
    name = DataType(data_type).name
    bits = re.search(r"\d+$", name)
    return -(-int(bits[0]) // 8) if bits else {"DT_FLOAT": 4, "DT_DOUBLE": 8, "DT_BOOL": 1}[name]


def _count(shape: Shape) -> int:
    return math.prod(dimensions(shape))


def _pair(size: TempSize) -> Pair:
    return size.most, size.least


def _max_min(cpp: str, *aliases: str) -> Api:
    return api(cpp, Task.HOST, cpp_aliases=aliases, results=("max_value", "min_value"))


def _factor(cpp: str) -> Api:
    return api(cpp, Task.HOST, results=("max_live_node_count", "extra_buf"))


def _named(function: F, declared: Api, doc: str) -> F:
    """Declare one of a family of functions, under the name that Python has for it."""
    assert declared.cpp is not None
    words = _ONE_WORD.sub(lambda found: found[0].capitalize(), declared.cpp)
    function.__name__ = function.__qualname__ = re.sub("(?<=.)(?=[A-Z])", "_", words).lower()
    function.__doc__ = doc
    return declared(function)


class _MaxMin(Protocol):
    def __call__(self, src_shape: Shape, type_size: int, is_reuse_source: bool = False) -> Pair: ...


def _family(name: str, size: Callable[[Shape, int, bool], TempSize], cpp: str = "") -> _MaxMin:
    def function(src_shape: Shape, type_size: int, is_reuse_source: bool = False) -> Pair:
        return _pair(size(src_shape, element_size(type_size), is_reuse_source))

    return _named(function, _max_min(cpp or f"Get{name}MaxMinTmpSize"), f"The most and the least for {name}.")


def _elementwise(name: str, cpp: str = "") -> _MaxMin:
    return _family(name, lambda shape, size, reuses: temp_sizes.elementwise(name, _count(shape), size, reuses), cpp)


def _factors(name: str, of_size: Callable[[int], Pair] | None = None) -> Callable[[int], Pair]:
    def function(type_size: int) -> Pair:
        size = element_size(type_size)
        return of_size(size) if of_size else (temp_sizes.factor(name, size), 0)

    doc = f"How many times its source's bytes {name} can use, and how many bytes more."
    return _named(function, _factor(f"Get{name}TmpBufferFactorSize"), doc)


def _with_signature(function: F, model: Callable[..., Any], returns: Any) -> F:
    vars(function)["__signature__"] = inspect.signature(model, eval_str=True).replace(return_annotation=returns)
    return function


def _bound(name: str, which: str, size: Callable[P, TempSize], *aliases: str) -> Callable[P, int]:
    """The function for the "Max" or the "Min" alone, with the parameters of `size`."""

    def function(*args: P.args, **named: P.kwargs) -> int:
        most, least = _pair(size(*args, **named))
        return most if which == "Max" else least

    cpp, *others = (f"Get{each}{which}TmpSize" for each in (name, *aliases))
    doc = f"The {'most' if which == 'Max' else 'least'} for {name}."
    return _named(_with_signature(function, size, UInt32), api(cpp, Task.HOST, cpp_aliases=tuple(others)), doc)


def _both_bounds(name: str, size: Callable[P, TempSize], *aliases: str) -> Callable[P, Pair]:
    def function(*args: P.args, **named: P.kwargs) -> Pair:
        return _pair(size(*args, **named))

    declared = _max_min(*(f"Get{each}MaxMinTmpSize" for each in (name, *aliases)))
    return _named(_with_signature(function, size, Pair), declared, f"The most and the least for {name}.")


get_acos_max_min_tmp_size = _elementwise("Acos")
get_acosh_max_min_tmp_size = _elementwise("Acosh")
get_asin_max_min_tmp_size = _elementwise("Asin")
get_asinh_max_min_tmp_size = _elementwise("Asinh")
get_atan_max_min_tmp_size = _elementwise("Atan")
get_atanh_max_min_tmp_size = _elementwise("Atanh")
get_axpy_max_min_tmp_size = _elementwise("Axpy")
get_ceil_max_min_tmp_size = _elementwise("Ceil")
get_cos_max_min_tmp_size = _elementwise("Cos")
get_cosh_max_min_tmp_size = _elementwise("Cosh")
get_digamma_max_min_tmp_size = _elementwise("Digamma")
get_erf_max_min_tmp_size = _elementwise("Erf")
get_erfc_max_min_tmp_size = _elementwise("Erfc")
get_exp_max_min_tmp_size = _elementwise("Exp")
get_floor_max_min_tmp_size = _elementwise("Floor")
get_fmod_max_min_tmp_size = _elementwise("Fmod")
get_frac_max_min_tmp_size = _elementwise("Frac")
get_geglu_max_min_tmp_size = _elementwise("GeGLU")
get_lgamma_max_min_tmp_size = _elementwise("Lgamma")
get_log_max_min_tmp_size = _elementwise("Log")
get_log10_max_min_tmp_size = _elementwise("Log10")
get_log2_max_min_tmp_size = _elementwise("Log2")
get_reglu_max_min_tmp_size = _elementwise("ReGlu")
get_sigmoid_max_min_tmp_size = _elementwise("Sigmoid")
get_sign_max_min_tmp_size = _elementwise("Sign")
get_sin_max_min_tmp_size = _elementwise("Sin")
get_sinh_max_min_tmp_size = _elementwise("Sinh")
get_tan_max_min_tmp_size = _elementwise("Tan")
get_tanh_max_min_tmp_size = _elementwise("Tanh")
get_trunc_max_min_tmp_size = _elementwise("Trunc")
get_xor_max_min_tmp_size = _elementwise("Xor")
get_silu_tmp_size = _elementwise("Silu", "GetSiluTmpSize")
get_swish_tmp_size = _elementwise("Swish", "GetSwishTmpSize")
get_clamp_max_min_tmp_size = _family("Clamp", lambda shape, size, _: temp_sizes.clamp(_count(shape), size))
get_reduce_xor_sum_max_min_tmp_size = _family(
    "ReduceXorSum", lambda shape, size, reuses: temp_sizes.reduce_xor_sum(_count(shape), size, reuses)
)
get_layer_norm_grad_max_min_tmp_size = _family(
    "LayerNormGrad", lambda shape, size, reuses: temp_sizes.layer_norm_grad(*batch_rows(shape), size, reuses)
)
get_layer_norm_grad_beta_max_min_tmp_size = _family(
    "LayerNormGradBeta", lambda shape, size, _: temp_sizes.layer_norm_grad_beta(*batch_rows(shape), size)
)
get_welford_finalize_max_min_tmp_size = _family(
    "WelfordFinalize", lambda shape, size, _: temp_sizes.welford_finalize(_count(shape))
)

get_acos_tmp_buffer_factor_size = _factors("Acos")
get_acosh_tmp_buffer_factor_size = _factors("Acosh")
get_asin_tmp_buffer_factor_size = _factors("Asin")
get_asinh_tmp_buffer_factor_size = _factors("Asinh")
get_atan_tmp_buffer_factor_size = _factors("Atan")
get_atanh_tmp_buffer_factor_size = _factors("Atanh")
get_axpy_tmp_buffer_factor_size = _factors("Axpy", lambda size: (4 if size == HALF else 1, 0))
get_ceil_tmp_buffer_factor_size = _factors("Ceil")
get_cos_tmp_buffer_factor_size = _factors("Cos")
get_cosh_tmp_buffer_factor_size = _factors("Cosh")
get_digamma_tmp_buffer_factor_size = _factors("Digamma")
get_erf_tmp_buffer_factor_size = _factors("Erf")
get_erfc_tmp_buffer_factor_size = _factors("Erfc")
get_exp_tmp_buffer_factor_size = _factors("Exp")
get_floor_tmp_buffer_factor_size = _factors("Floor")
get_fmod_tmp_buffer_factor_size = _factors("Fmod")
get_frac_tmp_buffer_factor_size = _factors("Frac")
get_geglu_tmp_buffer_factor_size = _factors("GeGLU")
get_lgamma_tmp_buffer_factor_size = _factors("Lgamma", lambda size: (13 if size == HALF else 8, 0))
get_log_tmp_buffer_factor_size = _factors("Log")
get_log10_tmp_buffer_factor_size = _factors("Log10")
get_log2_tmp_buffer_factor_size = _factors("Log2")
get_sign_tmp_buffer_factor_size = _factors("Sign")
get_sin_tmp_buffer_factor_size = _factors("Sin")
get_sinh_tmp_buffer_factor_size = _factors("Sinh")
get_tan_tmp_buffer_factor_size = _factors("Tan")
get_tanh_tmp_buffer_factor_size = _factors("Tanh")
get_trunc_tmp_buffer_factor_size = _factors("Trunc")
get_xor_tmp_buffer_factor_size = _factors("Xor")
get_swiglu_tmp_buffer_factor_size = _factors("SwiGLU")
get_clamp_tmp_buffer_factor_size = _factors("Clamp", lambda size: (1, 0))
get_mean_tmp_buffer_factor_size = _factors("Mean", lambda size: (1, 0))


@_max_min("GetSwiGLUMaxMinTmpSize")
def get_swiglu_max_min_tmp_size(src_shape: Shape, type_size: int, *, is_reuse_source: bool = False) -> Pair:
    """The most and the least for SwiGLU."""
    return _pair(temp_sizes.elementwise("SwiGLU", _count(src_shape), element_size(type_size)))


@_max_min("GetRoundMaxMinTmpSize")
def get_round_max_min_tmp_size(
    ascendc_platform: PlatformAscendC, src_shape: Shape, type_size: int, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for Round."""
    return _pair(temp_sizes.elementwise("Round", _count(src_shape), element_size(type_size)))


@_factor("GetRoundTmpBufferFactorSize")
def get_round_tmp_buffer_factor_size(ascendc_platform: PlatformAscendC, type_size: int) -> Pair:
    """How many times its source's bytes Round can use, and how many bytes more."""
    return temp_sizes.factor("Round", element_size(type_size)), 0


@_max_min("GetPowerMaxMinTmpSize")
def get_power_max_min_tmp_size(
    src_shape1: Shape, src_shape2: Shape, type_is_int: bool, type_size: int, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for Power. A shape of one element stands for a scalar."""
    counts = _count(src_shape1), _count(src_shape2)
    return _pair(temp_sizes.power(max(counts), element_size(type_size), type_is_int, min(counts) == 1))


@_factor("GetPowerTmpBufferFactorSize")
def get_power_tmp_buffer_factor_size(
    base_is_tensor: bool, exp_is_tensor: bool, type_is_int: bool, type_size: int
) -> Pair:
    """How many times its source's bytes Power can use, and how many bytes more."""
    has_scalar = not (base_is_tensor and exp_is_tensor)
    return temp_sizes.power_factor(element_size(type_size), type_is_int, has_scalar), 0 if type_is_int else REPEAT_BYTES


@_max_min("GetCumSumMaxMinTmpSize")
def get_cumsum_max_min_tmp_size(
    src_shape: Shape, type_size: int, is_last_axis: bool, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for CumSum."""
    rows, width = dimensions(src_shape, 2)
    return _pair(temp_sizes.cumsum(rows, width, element_size(type_size), is_last_axis))


@_max_min("GetArangeMaxMinTmpSize", "GetArithProgressionMaxMinTmpSize")
def get_arange_max_min_tmp_size() -> Pair:
    """Arange needs nothing."""
    return _pair(temp_sizes.NOTHING)


def _softmax(src_shape: Shape, data_type_size: int, is_reuse_source: bool = False) -> TempSize:
    return temp_sizes.softmax(*rows_and_width(src_shape), element_size(data_type_size))


def _softmax_flash(src_shape: Shape, data_type_size: int, is_update: bool, is_reuse_source: bool = False) -> TempSize:
    return temp_sizes.softmax_flash(*rows_and_width(src_shape), element_size(data_type_size), is_update)


def _softmax_flash_v2(
    src_shape: Shape,
    data_type_size1: int,
    data_type_size2: int,
    is_update: bool,
    is_basic_block: bool = False,
    is_flash_output_brc: bool = False,
) -> TempSize:
    sizes = element_size(data_type_size1), element_size(data_type_size2)
    return temp_sizes.softmax_flash_v2(*rows_and_width(src_shape), *sizes, is_basic_block, is_flash_output_brc)


def _softmax_grad(src_shape: Shape, data_type_size: int, is_front: bool, is_reuse_source: bool = False) -> TempSize:
    return temp_sizes.softmax_grad(*rows_and_width(src_shape), element_size(data_type_size), is_front)


def _gelu(src_shape: Shape, type_size: int) -> TempSize:
    element_size(type_size)
    return temp_sizes.gelu(_count(src_shape))


def _dropout(src_shape: Shape, type_size: int, is_reuse_source: bool = False) -> TempSize:
    return temp_sizes.dropout(_count(src_shape), element_size(type_size))


def _select(
    src0_shape: Shape,
    src1_shape: Shape,
    src_type_size: int,
    mask_shape: Shape,
    mask_type_size: int,
    is_reuse_mask: bool,
) -> TempSize:
    element_size(src_type_size)
    count = max(_count(src0_shape), _count(src1_shape))
    is_copied = _count(mask_shape) > count and not is_reuse_mask
    return temp_sizes.select(count, count * element_size(mask_type_size, (1, 2, 4)) if is_copied else 0)


def _anti_quant(
    src_shape: Shape, scale_shape: Shape, is_transpose: bool, input_data_type: DataType, output_data_type: DataType
) -> TempSize:
    counts, is_to_half = (_count(src_shape), _count(scale_shape)), output_data_type == DataType.DT_FLOAT16
    return temp_sizes.anti_quant(*counts, dimensions(src_shape)[0], is_transpose, is_to_half)


get_softmax_max_tmp_size = _bound("SoftMax", "Max", _softmax, "LogSoftMax")
get_softmax_min_tmp_size = _bound("SoftMax", "Min", _softmax, "LogSoftMax")
get_softmax_flash_max_tmp_size = _bound("SoftMaxFlash", "Max", _softmax_flash)
get_softmax_flash_min_tmp_size = _bound("SoftMaxFlash", "Min", _softmax_flash)
get_softmax_flash_v2_max_tmp_size = _bound("SoftMaxFlashV2", "Max", _softmax_flash_v2)
get_softmax_flash_v2_min_tmp_size = _bound("SoftMaxFlashV2", "Min", _softmax_flash_v2)
get_softmax_grad_max_tmp_size = _bound("SoftMaxGrad", "Max", _softmax_grad)
get_softmax_grad_min_tmp_size = _bound("SoftMaxGrad", "Min", _softmax_grad)
get_gelu_max_tmp_size = _bound("Gelu", "Max", _gelu)
get_gelu_min_tmp_size = _bound("Gelu", "Min", _gelu)
get_gelu_max_min_tmp_size = _both_bounds("Gelu", _gelu)
get_dropout_max_tmp_size = _bound("DropOut", "Max", _dropout)
get_dropout_min_tmp_size = _bound("DropOut", "Min", _dropout)
get_dropout_max_min_tmp_size = _both_bounds("DropOut", _dropout)
get_select_max_tmp_size = _bound("Select", "Max", _select, "SelectWithBytesMask")
get_select_min_tmp_size = _bound("Select", "Min", _select, "SelectWithBytesMask")
get_select_max_min_tmp_size = _both_bounds("Select", _select, "SelectWithBytesMask")
get_ascend_anti_quant_max_tmp_size = _bound("AscendAntiQuant", "Max", _anti_quant)
get_ascend_anti_quant_min_tmp_size = _bound("AscendAntiQuant", "Min", _anti_quant)
get_ascend_anti_quant_max_min_tmp_size = _both_bounds("AscendAntiQuant", _anti_quant)


@_factor("GetAscendAntiQuantTmpBufferFactorSize")
def get_ascend_anti_quant_tmp_buffer_factor_size(
    src_shape: Shape, scale_shape: Shape, is_transpose: bool, input_data_type: DataType, output_data_type: DataType
) -> Pair:
    """How many floats for each element AscendAntiQuant can use, and how many bytes more."""
    size = _anti_quant(src_shape, scale_shape, is_transpose, input_data_type, output_data_type)
    return (1, 0) if size.each else (0, size.most)


@_max_min("GetAscendQuantMaxMinTmpSize")
def get_ascend_quant_max_min_tmp_size(src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for AscendQuant."""
    element_size(type_size)
    return _pair(temp_sizes.quant(_count(src_shape)))


@_factor("GetAscendQuantTmpBufferFactorSize")
def get_ascend_quant_tmp_buffer_factor_size() -> Pair:
    """How many times its source's bytes AscendQuant can use, and how many bytes more."""
    return 2, 0


@_max_min("GetAscendDequantMaxMinTmpSize")
def get_ascend_dequant_max_min_tmp_size(src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for AscendDequant."""
    return _pair(temp_sizes.dequant(*rows_and_width(src_shape)))


@_factor("GetAscendDequantTmpBufferFactorSize")
def get_ascend_dequant_tmp_buffer_factor_size(src_shape: Shape) -> Pair:
    """How many times its source's bytes AscendDequant can use, and how many floats more."""
    return 1, temp_sizes.dequant(*rows_and_width(src_shape)).fixed // FLOAT


def batch_rows(src_shape: Shape) -> Pair:
    """The rows and width of [B, S, H], which may be followed by the original H."""
    batch, sequence, width, *_ = dimensions(src_shape, 3, 4)
    return batch * sequence, width


@_max_min("GetRmsNormMaxMinTmpSize")
def get_rms_norm_max_min_tmp_size(src_shape: Shape, type_size: int, *, is_basic_block: bool = False) -> Pair:
    """The most and the least for RmsNorm of [B, S, H]."""
    return _pair(temp_sizes.rms_norm(*batch_rows(src_shape), element_size(type_size)))


@overload
def get_layer_norm_max_min_tmp_size(src_shape: Shape, type_size: int, is_reuse_source: bool) -> Pair: ...
@overload
def get_layer_norm_max_min_tmp_size(
    src_shape: Shape, type_size: int, is_reuse_source: bool, is_compute_rstd: bool, is_only_output: bool
) -> Pair: ...
@_max_min("GetLayerNormMaxMinTmpSize")
def get_layer_norm_max_min_tmp_size(
    src_shape: Shape,
    type_size: int,
    is_reuse_source: bool,
    is_compute_rstd: bool | None = None,
    is_only_output: bool = False,
) -> Pair:
    """The most and the least for LayerNorm of [B, S, H]; or, given `is_compute_rstd`, for its form on [A, R]."""
    size = element_size(type_size)
    if is_compute_rstd is None:
        return _pair(temp_sizes.layer_norm(*batch_rows(src_shape), size, is_reuse_source))
    rows, length = dimensions(src_shape, 2)
    return _pair(temp_sizes.layer_norm_with_rstd(rows, align(length, BLOCK_BYTES // size), size))


@_max_min("GetNormalizeMaxMinTmpSize")
def get_normalize_max_min_tmp_size(
    src_shape: Shape,
    type_size_u: int,
    type_size_t: int,
    is_reuse_source: bool,
    is_compute_rstd: bool,
    is_only_output: bool,
) -> Pair:
    """The most and the least for Normalize of [A, R]. U is the type of gamma and beta, and T that of x."""
    rows, length = dimensions(src_shape, 2)
    width = align(length, BLOCK_BYTES // element_size(type_size_t))
    return _pair(temp_sizes.normalize(rows, width, element_size(type_size_u)))


@_max_min("GetDeepNormMaxMinTmpSize")
def get_deep_norm_max_min_tmp_size(
    src_shape: Shape, type_size: int, is_reuse_source: bool, is_basic_block: bool
) -> Pair:
    """The most and the least for DeepNorm of [B, S, H]."""
    return _pair(temp_sizes.layer_norm(*batch_rows(src_shape), element_size(type_size), is_reuse_source))


def batch_norm_size(src_shape: Shape, origin_src_shape: Shape, type_size: int, is_basic_block: bool) -> TempSize:
    _, sequence, hidden = dimensions(src_shape, 3)
    rows = dimensions(origin_src_shape, 3)[0]
    return temp_sizes.batch_norm(rows, sequence * hidden, element_size(type_size), is_basic_block)


@_max_min("GetBatchNormMaxMinTmpSize")
def get_batch_norm_max_min_tmp_size(
    src_shape: Shape, origin_src_shape: Shape, type_size: int, is_reuse_source: bool, *, is_basic_block: bool = False
) -> Pair:
    """The most and the least for BatchNorm of [B, S, H]."""
    return _pair(batch_norm_size(src_shape, origin_src_shape, type_size, is_basic_block))


def group_rows(src_shape: Shape, type_size: int, group_num: int) -> Pair:
    """The number of groups in [N, C, H, W], and the padded elements of each."""
    images, channels, height, width = dimensions(src_shape, 4)
    if group_num < 1 or channels % group_num:
        raise InputError(f"{channels} channels do not divide into {group_num} groups")
    return images * group_num, channels // group_num * align(height * width, BLOCK_BYTES // element_size(type_size))


@_max_min("GetGroupNormMaxMinTmpSize")
def get_group_norm_max_min_tmp_size(src_shape: Shape, type_size: int, is_reuse_source: bool, group_num: int) -> Pair:
    """The most and the least for GroupNorm of [N, C, H, W]."""
    return _pair(temp_sizes.layer_norm(*group_rows(src_shape, type_size, group_num), type_size, is_reuse_source))


@_max_min("GetWelfordUpdateMaxMinTmpSize")
def get_welford_update_max_min_tmp_size(
    src_shape: Shape, type_size_t: int, type_size_u: int, is_reuse_source: bool, is_inplace: bool
) -> Pair:
    """The most and the least for WelfordUpdate. T is the type of x."""
    return _pair(temp_sizes.welford_update(_count(src_shape), element_size(type_size_t), is_reuse_source))


@_max_min("GetSumMaxMinTmpSize")
def get_sum_max_min_tmp_size(n: int, type_size: int, is_reuse_source: bool = False) -> Pair:
    """The most and the least for Sum of rows of n."""
    return _pair(temp_sizes.row_sum(_count([n]), element_size(type_size)))


@_max_min("GetMeanMaxMinTmpSize")
def get_mean_max_min_tmp_size(n: int, src_type_size: int, acc_type_size: int, is_reuse_source: bool = False) -> Pair:
    """The most and the least for Mean of rows of n."""
    return _pair(temp_sizes.row_mean(_count([n]), element_size(src_type_size), element_size(acc_type_size)))


class _ByPattern(Protocol):
    def __call__(
        self,
        src_shape: Shape,
        data_type: DataType,
        pattern: ReducePattern,
        is_src_inner_pad: bool,
        is_reuse_source: bool,
    ) -> Pair: ...


def _by_pattern(name: str) -> _ByPattern:
    def function(
        src_shape: Shape, data_type: DataType, pattern: ReducePattern, is_src_inner_pad: bool, is_reuse_source: bool
    ) -> Pair:
        rows, length = dimensions(src_shape, 2)
        along_rows = pattern == ReducePattern.AR
        return _pair(temp_sizes.reduction(name, rows, length, _size_of(data_type), along_rows, is_reuse_source))

    return _named(function, _max_min(f"Get{name}MaxMinTmpSize"), f"The most and the least for {name}.")


get_reduce_all_max_min_tmp_size = _by_pattern("ReduceAll")
get_reduce_any_max_min_tmp_size = _by_pattern("ReduceAny")
get_reduce_max_max_min_tmp_size = _by_pattern("ReduceMax")
get_reduce_mean_max_min_tmp_size = _by_pattern("ReduceMean")
get_reduce_min_max_min_tmp_size = _by_pattern("ReduceMin")
get_reduce_prod_max_min_tmp_size = _by_pattern("ReduceProd")
get_reduce_sum_max_min_tmp_size = _by_pattern("ReduceSum")


@_max_min("GetBroadCastMaxMinTmpSize")
def get_broadcast_max_min_tmp_size(
    ascendc_platform: PlatformAscendC, src_shape: Shape, dst_shape: Shape, type_size: int, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for Broadcast."""
    size = element_size(type_size, (1, HALF, FLOAT))
    return _pair(temp_sizes.broadcast(rows_and_width(src_shape), rows_and_width(dst_shape), size))


@_max_min("GetSoftMaxFlashV3MaxMinTmpSize")
def get_softmax_flash_v3_max_min_tmp_size(
    src_shape: Shape, data_type_size1: int, data_type_size2: int, *, is_update: bool, is_basic_block: bool = False
) -> Pair:
    """The most and the least for SoftmaxFlashV3."""
    return _pair(temp_sizes.softmax_flash_v3(*rows_and_width(src_shape)))


def transpose_kind(number: int) -> TransposeType:
    if not TransposeType.TRANSPOSE_NZ2ND_0213 <= number <= TransposeType.TRANSPOSE_ND2ND_ONLY:
        raise InputError(f"the type of a transposition must be 1 to 7, not {number}")
    return TransposeType(number)


@_max_min("GetTransposeMaxMinTmpSize", "GetConfusionTransposeMaxMinTmpSize")
def get_transpose_max_min_tmp_size(src_shape: Shape, type_size: int, transpose_type_in: int) -> Pair:
    """The most and the least for the high-level Transpose of [B, N, S, H / N], or of a matrix."""
    rows = dimensions(src_shape, 2, 4)[-2]
    return _pair(temp_sizes.transpose(transpose_kind(transpose_type_in), rows, element_size(type_size)))


@_max_min("GetTransDataMaxMinTmpSize")
def get_trans_data_max_min_tmp_size(
    platform: PlatformAscendC, src_shape: Shape, dst_shape: Shape, data_type: DataType, config: TransDataConfig
) -> Pair:
    """The most and the least for TransData."""
    from_ncdhw = config.src_format == DataFormat.NCDHW
    images, channels, depth, height, width = dimensions(src_shape if from_ncdhw else dst_shape, 5)
    is_fractal = DataFormat.FRACTAL_Z_3D in (config.src_format, config.dst_format)
    return _pair(temp_sizes.trans_data(images, channels, depth, height * width, is_fractal, from_ncdhw))


@_max_min("GetPadMaxMinTmpSize")
def get_pad_max_min_tmp_size(src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for Pad."""
    return _pair(temp_sizes.pad(_count(src_shape)))


@_max_min("GetUnPadMaxMinTmpSize")
def get_unpad_max_min_tmp_size(ascendc_platform: PlatformAscendC, src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for UnPad: nothing, but on the 310P, where they are Pad's."""
    needs_space = ascendc_platform.chip.spec.has(Feature.GATHER_MASK_COUNTS_ALL_REPEATS)
    return _pair(temp_sizes.pad(_count(src_shape)) if needs_space else temp_sizes.NOTHING)


@_max_min("GetTopKMaxMinTmpSize")
def get_topk_max_min_tmp_size(
    ascendc_platform: PlatformAscendC,
    inner: int,
    outter: int,
    is_reuse_source: bool,
    is_init_index: bool,
    mode: TopKMode,
    is_largest: bool,
    data_type_size: int,
) -> Pair:
    """The most and the least for TopK."""
    rows, width = dimensions((outter, inner))
    return _pair(temp_sizes.topk(rows, width, mode == TopKMode.TOPK_NSMALL, is_init_index, is_largest))


@api("GetConcatTmpSize", Task.HOST)
def get_concat_tmp_size(ascendc_platform: PlatformAscendC, elem_count: int, data_type_size: int) -> UInt32:
    """The bytes of Concat's temporary buffer, which only the 310P uses."""
    by_proposals = ascendc_platform.chip.spec.has(Feature.REGION_PROPOSALS)
    return elem_count * _PROPOSAL_ELEMENTS * element_size(data_type_size) if by_proposals else 0


@api("GetSortTmpSize", Task.HOST)
def get_sort_tmp_size(ascendc_platform: PlatformAscendC, elem_count: int, data_type_size: int) -> UInt32:
    """The bytes of Sort's temporary buffer."""
    return get_concat_tmp_size(ascendc_platform, elem_count, data_type_size) or elem_count * RECORD_BYTES


@_max_min("GetSortMaxMinTmpSize")
def get_sort_max_min_tmp_size(
    src_shape: Shape, value_type: DataType, index_type: DataType, is_reuse_source: bool, config: SortConfig
) -> Pair:
    """The most and the least for the 950's Sort. Host code for other chips calls it too."""
    if config.type == SortType.MERGE_SORT:
        return _pair(temp_sizes.exactly(RECORD_BYTES * _count(src_shape)))
    value, index = (_size_of(each) for each in (value_type, index_type))
    indices = (0 if is_reuse_source else index) if config.has_src_index else 4 if config.has_dst_index else 0
    if value > 1:
        each = 7 + indices + (0 if is_reuse_source else value)
    else:
        each = 5 if config.has_dst_index and not config.has_src_index else 7
    return _pair(temp_sizes.exactly(each * align(_count(src_shape)) + 2 * REPEAT_BYTES))


if not TYPE_CHECKING:
    __all__ = [name for name in dir() if name.startswith("get_")]

"""CANN's host functions for the temporary space of the high-level calls, in bytes, as on Atlas A2 and A3.

Where C++ has two results by reference, Python returns the pair: the most that a call can use, and the least.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from ascemu.asc.lib.platform import PlatformAscendC
from ascemu.asc.lib.size_arguments import (
    Pair,
    Shape,
    batch_norm_size,
    batch_rows,
    count_of,
    dimensions,
    element_size,
    group_rows,
    rows_and_width,
    size_of,
    transpose_kind,
)
from ascemu.asc.lib.size_families import (
    both_bounds,
    bound,
    by_pattern,
    elementwise,
    factor_size,
    factors,
    family,
    max_min,
    most_and_least,
)
from ascemu.asc.lib.tilers import DataType
from ascemu.isa.arch import Feature
from ascemu.isa.instructions.vector.sort import RECORD_BYTES
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang.api import Task, api
from ascemu.lang.enums import DataFormat
from ascemu.lang.highlevel import temp_sizes
from ascemu.lang.highlevel.params import SortConfig, SortType, TopKMode, TransDataConfig
from ascemu.lang.highlevel.temp_sizes import FLOAT, HALF, TempSize, align
from ascemu.lang.integers import UInt32

_PROPOSAL_ELEMENTS = 8


get_acos_max_min_tmp_size = elementwise("Acos")
get_acosh_max_min_tmp_size = elementwise("Acosh")
get_asin_max_min_tmp_size = elementwise("Asin")
get_asinh_max_min_tmp_size = elementwise("Asinh")
get_atan_max_min_tmp_size = elementwise("Atan")
get_atanh_max_min_tmp_size = elementwise("Atanh")
get_axpy_max_min_tmp_size = elementwise("Axpy")
get_ceil_max_min_tmp_size = elementwise("Ceil")
get_cos_max_min_tmp_size = elementwise("Cos")
get_cosh_max_min_tmp_size = elementwise("Cosh")
get_digamma_max_min_tmp_size = elementwise("Digamma")
get_erf_max_min_tmp_size = elementwise("Erf")
get_erfc_max_min_tmp_size = elementwise("Erfc")
get_exp_max_min_tmp_size = elementwise("Exp")
get_floor_max_min_tmp_size = elementwise("Floor")
get_fmod_max_min_tmp_size = elementwise("Fmod")
get_frac_max_min_tmp_size = elementwise("Frac")
get_geglu_max_min_tmp_size = elementwise("GeGLU")
get_lgamma_max_min_tmp_size = elementwise("Lgamma")
get_log_max_min_tmp_size = elementwise("Log")
get_log10_max_min_tmp_size = elementwise("Log10")
get_log2_max_min_tmp_size = elementwise("Log2")
get_reglu_max_min_tmp_size = elementwise("ReGlu")
get_sigmoid_max_min_tmp_size = elementwise("Sigmoid")
get_sign_max_min_tmp_size = elementwise("Sign")
get_sin_max_min_tmp_size = elementwise("Sin")
get_sinh_max_min_tmp_size = elementwise("Sinh")
get_tan_max_min_tmp_size = elementwise("Tan")
get_tanh_max_min_tmp_size = elementwise("Tanh")
get_trunc_max_min_tmp_size = elementwise("Trunc")
get_xor_max_min_tmp_size = elementwise("Xor")
get_silu_tmp_size = elementwise("Silu", "GetSiluTmpSize")
get_swish_tmp_size = elementwise("Swish", "GetSwishTmpSize")
get_clamp_max_min_tmp_size = family("Clamp", lambda shape, size, _: temp_sizes.clamp(count_of(shape), size))
get_reduce_xor_sum_max_min_tmp_size = family(
    "ReduceXorSum", lambda shape, size, reuses: temp_sizes.reduce_xor_sum(count_of(shape), size, reuses)
)
get_layer_norm_grad_max_min_tmp_size = family(
    "LayerNormGrad", lambda shape, size, reuses: temp_sizes.layer_norm_grad(*batch_rows(shape), size, reuses)
)
get_layer_norm_grad_beta_max_min_tmp_size = family(
    "LayerNormGradBeta", lambda shape, size, _: temp_sizes.layer_norm_grad_beta(*batch_rows(shape), size)
)
get_welford_finalize_max_min_tmp_size = family(
    "WelfordFinalize", lambda shape, size, _: temp_sizes.welford_finalize(count_of(shape))
)

get_acos_tmp_buffer_factor_size = factors("Acos")
get_acosh_tmp_buffer_factor_size = factors("Acosh")
get_asin_tmp_buffer_factor_size = factors("Asin")
get_asinh_tmp_buffer_factor_size = factors("Asinh")
get_atan_tmp_buffer_factor_size = factors("Atan")
get_atanh_tmp_buffer_factor_size = factors("Atanh")
get_axpy_tmp_buffer_factor_size = factors("Axpy", lambda size: (4 if size == HALF else 1, 0))
get_ceil_tmp_buffer_factor_size = factors("Ceil")
get_cos_tmp_buffer_factor_size = factors("Cos")
get_cosh_tmp_buffer_factor_size = factors("Cosh")
get_digamma_tmp_buffer_factor_size = factors("Digamma")
get_erf_tmp_buffer_factor_size = factors("Erf")
get_erfc_tmp_buffer_factor_size = factors("Erfc")
get_exp_tmp_buffer_factor_size = factors("Exp")
get_floor_tmp_buffer_factor_size = factors("Floor")
get_fmod_tmp_buffer_factor_size = factors("Fmod")
get_frac_tmp_buffer_factor_size = factors("Frac")
get_geglu_tmp_buffer_factor_size = factors("GeGLU")
get_lgamma_tmp_buffer_factor_size = factors("Lgamma", lambda size: (13 if size == HALF else 8, 0))
get_log_tmp_buffer_factor_size = factors("Log")
get_log10_tmp_buffer_factor_size = factors("Log10")
get_log2_tmp_buffer_factor_size = factors("Log2")
get_sign_tmp_buffer_factor_size = factors("Sign")
get_sin_tmp_buffer_factor_size = factors("Sin")
get_sinh_tmp_buffer_factor_size = factors("Sinh")
get_tan_tmp_buffer_factor_size = factors("Tan")
get_tanh_tmp_buffer_factor_size = factors("Tanh")
get_trunc_tmp_buffer_factor_size = factors("Trunc")
get_xor_tmp_buffer_factor_size = factors("Xor")
get_swiglu_tmp_buffer_factor_size = factors("SwiGLU")
get_clamp_tmp_buffer_factor_size = factors("Clamp", lambda size: (1, 0))
get_mean_tmp_buffer_factor_size = factors("Mean", lambda size: (1, 0))


@max_min("GetSwiGLUMaxMinTmpSize")
def get_swiglu_max_min_tmp_size(src_shape: Shape, type_size: int, *, is_reuse_source: bool = False) -> Pair:
    """The most and the least for SwiGLU."""
    return most_and_least(temp_sizes.elementwise("SwiGLU", count_of(src_shape), element_size(type_size)))


@max_min("GetRoundMaxMinTmpSize")
def get_round_max_min_tmp_size(
    ascendc_platform: PlatformAscendC, src_shape: Shape, type_size: int, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for Round."""
    return most_and_least(temp_sizes.elementwise("Round", count_of(src_shape), element_size(type_size)))


@factor_size("GetRoundTmpBufferFactorSize")
def get_round_tmp_buffer_factor_size(ascendc_platform: PlatformAscendC, type_size: int) -> Pair:
    """How many times its source's bytes Round can use, and how many bytes more."""
    return temp_sizes.factor("Round", element_size(type_size)), 0


@max_min("GetPowerMaxMinTmpSize")
def get_power_max_min_tmp_size(
    src_shape1: Shape, src_shape2: Shape, type_is_int: bool, type_size: int, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for Power. A shape of one element stands for a scalar."""
    counts = count_of(src_shape1), count_of(src_shape2)
    return most_and_least(temp_sizes.power(max(counts), element_size(type_size), type_is_int, min(counts) == 1))


@factor_size("GetPowerTmpBufferFactorSize")
def get_power_tmp_buffer_factor_size(
    base_is_tensor: bool, exp_is_tensor: bool, type_is_int: bool, type_size: int
) -> Pair:
    """How many times its source's bytes Power can use, and how many bytes more."""
    has_scalar = not (base_is_tensor and exp_is_tensor)
    return temp_sizes.power_factor(element_size(type_size), type_is_int, has_scalar), 0 if type_is_int else REPEAT_BYTES


@max_min("GetCumSumMaxMinTmpSize")
def get_cumsum_max_min_tmp_size(
    src_shape: Shape, type_size: int, is_last_axis: bool, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for CumSum."""
    rows, width = dimensions(src_shape, 2)
    return most_and_least(temp_sizes.cumsum(rows, width, element_size(type_size), is_last_axis))


@max_min("GetArangeMaxMinTmpSize", "GetArithProgressionMaxMinTmpSize")
def get_arange_max_min_tmp_size() -> Pair:
    """Arange needs nothing."""
    return most_and_least(temp_sizes.NOTHING)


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
    return temp_sizes.gelu(count_of(src_shape))


def _dropout(src_shape: Shape, type_size: int, is_reuse_source: bool = False) -> TempSize:
    return temp_sizes.dropout(count_of(src_shape), element_size(type_size))


def _select(
    src0_shape: Shape,
    src1_shape: Shape,
    src_type_size: int,
    mask_shape: Shape,
    mask_type_size: int,
    is_reuse_mask: bool,
) -> TempSize:
    element_size(src_type_size)
    count = max(count_of(src0_shape), count_of(src1_shape))
    is_copied = count_of(mask_shape) > count and not is_reuse_mask
    return temp_sizes.select(count, count * element_size(mask_type_size, (1, 2, 4)) if is_copied else 0)


def _anti_quant(
    src_shape: Shape, scale_shape: Shape, is_transpose: bool, input_data_type: DataType, output_data_type: DataType
) -> TempSize:
    counts, is_to_half = (count_of(src_shape), count_of(scale_shape)), output_data_type == DataType.DT_FLOAT16
    return temp_sizes.anti_quant(*counts, dimensions(src_shape)[0], is_transpose, is_to_half)


get_softmax_max_tmp_size = bound("SoftMax", "Max", _softmax, "LogSoftMax")
get_softmax_min_tmp_size = bound("SoftMax", "Min", _softmax, "LogSoftMax")
get_softmax_flash_max_tmp_size = bound("SoftMaxFlash", "Max", _softmax_flash)
get_softmax_flash_min_tmp_size = bound("SoftMaxFlash", "Min", _softmax_flash)
get_softmax_flash_v2_max_tmp_size = bound("SoftMaxFlashV2", "Max", _softmax_flash_v2)
get_softmax_flash_v2_min_tmp_size = bound("SoftMaxFlashV2", "Min", _softmax_flash_v2)
get_softmax_grad_max_tmp_size = bound("SoftMaxGrad", "Max", _softmax_grad)
get_softmax_grad_min_tmp_size = bound("SoftMaxGrad", "Min", _softmax_grad)
get_gelu_max_tmp_size = bound("Gelu", "Max", _gelu)
get_gelu_min_tmp_size = bound("Gelu", "Min", _gelu)
get_gelu_max_min_tmp_size = both_bounds("Gelu", _gelu)
get_dropout_max_tmp_size = bound("DropOut", "Max", _dropout)
get_dropout_min_tmp_size = bound("DropOut", "Min", _dropout)
get_dropout_max_min_tmp_size = both_bounds("DropOut", _dropout)
get_select_max_tmp_size = bound("Select", "Max", _select, "SelectWithBytesMask")
get_select_min_tmp_size = bound("Select", "Min", _select, "SelectWithBytesMask")
get_select_max_min_tmp_size = both_bounds("Select", _select, "SelectWithBytesMask")
get_ascend_anti_quant_max_tmp_size = bound("AscendAntiQuant", "Max", _anti_quant)
get_ascend_anti_quant_min_tmp_size = bound("AscendAntiQuant", "Min", _anti_quant)
get_ascend_anti_quant_max_min_tmp_size = both_bounds("AscendAntiQuant", _anti_quant)


@factor_size("GetAscendAntiQuantTmpBufferFactorSize")
def get_ascend_anti_quant_tmp_buffer_factor_size(
    src_shape: Shape, scale_shape: Shape, is_transpose: bool, input_data_type: DataType, output_data_type: DataType
) -> Pair:
    """How many floats for each element AscendAntiQuant can use, and how many bytes more."""
    size = _anti_quant(src_shape, scale_shape, is_transpose, input_data_type, output_data_type)
    return (1, 0) if size.each else (0, size.most)


@max_min("GetAscendQuantMaxMinTmpSize")
def get_ascend_quant_max_min_tmp_size(src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for AscendQuant."""
    element_size(type_size)
    return most_and_least(temp_sizes.quant(count_of(src_shape)))


@factor_size("GetAscendQuantTmpBufferFactorSize")
def get_ascend_quant_tmp_buffer_factor_size() -> Pair:
    """How many times its source's bytes AscendQuant can use, and how many bytes more."""
    return 2, 0


@max_min("GetAscendDequantMaxMinTmpSize")
def get_ascend_dequant_max_min_tmp_size(src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for AscendDequant."""
    return most_and_least(temp_sizes.dequant(*rows_and_width(src_shape)))


@factor_size("GetAscendDequantTmpBufferFactorSize")
def get_ascend_dequant_tmp_buffer_factor_size(src_shape: Shape) -> Pair:
    """How many times its source's bytes AscendDequant can use, and how many floats more."""
    return 1, temp_sizes.dequant(*rows_and_width(src_shape)).fixed // FLOAT


@max_min("GetRmsNormMaxMinTmpSize")
def get_rms_norm_max_min_tmp_size(src_shape: Shape, type_size: int, *, is_basic_block: bool = False) -> Pair:
    """The most and the least for RmsNorm of [B, S, H]."""
    return most_and_least(temp_sizes.rms_norm(*batch_rows(src_shape), element_size(type_size)))


@overload
def get_layer_norm_max_min_tmp_size(src_shape: Shape, type_size: int, is_reuse_source: bool) -> Pair: ...
@overload
def get_layer_norm_max_min_tmp_size(
    src_shape: Shape, type_size: int, is_reuse_source: bool, is_compute_rstd: bool, is_only_output: bool
) -> Pair: ...
@max_min("GetLayerNormMaxMinTmpSize")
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
        return most_and_least(temp_sizes.layer_norm(*batch_rows(src_shape), size, is_reuse_source))
    rows, length = dimensions(src_shape, 2)
    return most_and_least(temp_sizes.layer_norm_with_rstd(rows, align(length, BLOCK_BYTES // size), size))


@max_min("GetNormalizeMaxMinTmpSize")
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
    return most_and_least(temp_sizes.normalize(rows, width, element_size(type_size_u)))


@max_min("GetDeepNormMaxMinTmpSize")
def get_deep_norm_max_min_tmp_size(
    src_shape: Shape, type_size: int, is_reuse_source: bool, is_basic_block: bool
) -> Pair:
    """The most and the least for DeepNorm of [B, S, H]."""
    return most_and_least(temp_sizes.layer_norm(*batch_rows(src_shape), element_size(type_size), is_reuse_source))


@max_min("GetBatchNormMaxMinTmpSize")
def get_batch_norm_max_min_tmp_size(
    src_shape: Shape, origin_src_shape: Shape, type_size: int, is_reuse_source: bool, *, is_basic_block: bool = False
) -> Pair:
    """The most and the least for BatchNorm of [B, S, H]."""
    return most_and_least(batch_norm_size(src_shape, origin_src_shape, type_size, is_basic_block))


@max_min("GetGroupNormMaxMinTmpSize")
def get_group_norm_max_min_tmp_size(src_shape: Shape, type_size: int, is_reuse_source: bool, group_num: int) -> Pair:
    """The most and the least for GroupNorm of [N, C, H, W]."""
    return most_and_least(
        temp_sizes.layer_norm(*group_rows(src_shape, type_size, group_num), type_size, is_reuse_source)
    )


@max_min("GetWelfordUpdateMaxMinTmpSize")
def get_welford_update_max_min_tmp_size(
    src_shape: Shape, type_size_t: int, type_size_u: int, is_reuse_source: bool, is_inplace: bool
) -> Pair:
    """The most and the least for WelfordUpdate. T is the type of x."""
    return most_and_least(temp_sizes.welford_update(count_of(src_shape), element_size(type_size_t), is_reuse_source))


@max_min("GetSumMaxMinTmpSize")
def get_sum_max_min_tmp_size(n: int, type_size: int, is_reuse_source: bool = False) -> Pair:
    """The most and the least for Sum of rows of n."""
    return most_and_least(temp_sizes.row_sum(count_of([n]), element_size(type_size)))


@max_min("GetMeanMaxMinTmpSize")
def get_mean_max_min_tmp_size(n: int, src_type_size: int, acc_type_size: int, is_reuse_source: bool = False) -> Pair:
    """The most and the least for Mean of rows of n."""
    return most_and_least(temp_sizes.row_mean(count_of([n]), element_size(src_type_size), element_size(acc_type_size)))


get_reduce_all_max_min_tmp_size = by_pattern("ReduceAll")
get_reduce_any_max_min_tmp_size = by_pattern("ReduceAny")
get_reduce_max_max_min_tmp_size = by_pattern("ReduceMax")
get_reduce_mean_max_min_tmp_size = by_pattern("ReduceMean")
get_reduce_min_max_min_tmp_size = by_pattern("ReduceMin")
get_reduce_prod_max_min_tmp_size = by_pattern("ReduceProd")
get_reduce_sum_max_min_tmp_size = by_pattern("ReduceSum")


@max_min("GetBroadCastMaxMinTmpSize")
def get_broadcast_max_min_tmp_size(
    ascendc_platform: PlatformAscendC, src_shape: Shape, dst_shape: Shape, type_size: int, is_reuse_source: bool = False
) -> Pair:
    """The most and the least for Broadcast."""
    size = element_size(type_size, (1, HALF, FLOAT))
    return most_and_least(temp_sizes.broadcast(rows_and_width(src_shape), rows_and_width(dst_shape), size))


@max_min("GetSoftMaxFlashV3MaxMinTmpSize")
def get_softmax_flash_v3_max_min_tmp_size(
    src_shape: Shape, data_type_size1: int, data_type_size2: int, *, is_update: bool, is_basic_block: bool = False
) -> Pair:
    """The most and the least for SoftmaxFlashV3."""
    return most_and_least(temp_sizes.softmax_flash_v3(*rows_and_width(src_shape)))


@max_min("GetTransposeMaxMinTmpSize", "GetConfusionTransposeMaxMinTmpSize")
def get_transpose_max_min_tmp_size(src_shape: Shape, type_size: int, transpose_type_in: int) -> Pair:
    """The most and the least for the high-level Transpose of [B, N, S, H / N], or of a matrix."""
    rows = dimensions(src_shape, 2, 4)[-2]
    return most_and_least(temp_sizes.transpose(transpose_kind(transpose_type_in), rows, element_size(type_size)))


@max_min("GetTransDataMaxMinTmpSize")
def get_trans_data_max_min_tmp_size(
    platform: PlatformAscendC, src_shape: Shape, dst_shape: Shape, data_type: DataType, config: TransDataConfig
) -> Pair:
    """The most and the least for TransData."""
    from_ncdhw = config.src_format == DataFormat.NCDHW
    images, channels, depth, height, width = dimensions(src_shape if from_ncdhw else dst_shape, 5)
    is_fractal = DataFormat.FRACTAL_Z_3D in (config.src_format, config.dst_format)
    return most_and_least(temp_sizes.trans_data(images, channels, depth, height * width, is_fractal, from_ncdhw))


@max_min("GetPadMaxMinTmpSize")
def get_pad_max_min_tmp_size(src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for Pad."""
    return most_and_least(temp_sizes.pad(count_of(src_shape)))


@max_min("GetUnPadMaxMinTmpSize")
def get_unpad_max_min_tmp_size(ascendc_platform: PlatformAscendC, src_shape: Shape, type_size: int) -> Pair:
    """The most and the least for UnPad: nothing, but on the 310P, where they are Pad's."""
    needs_space = ascendc_platform.chip.spec.has(Feature.GATHER_MASK_COUNTS_ALL_REPEATS)
    return most_and_least(temp_sizes.pad(count_of(src_shape)) if needs_space else temp_sizes.NOTHING)


@max_min("GetTopKMaxMinTmpSize")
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
    return most_and_least(temp_sizes.topk(rows, width, mode == TopKMode.TOPK_NSMALL, is_init_index, is_largest))


@api("GetConcatTmpSize", Task.HOST)
def get_concat_tmp_size(ascendc_platform: PlatformAscendC, elem_count: int, data_type_size: int) -> UInt32:
    """The bytes of Concat's temporary buffer, which only the 310P uses."""
    by_proposals = ascendc_platform.chip.spec.has(Feature.REGION_PROPOSALS)
    return elem_count * _PROPOSAL_ELEMENTS * element_size(data_type_size) if by_proposals else 0


@api("GetSortTmpSize", Task.HOST)
def get_sort_tmp_size(ascendc_platform: PlatformAscendC, elem_count: int, data_type_size: int) -> UInt32:
    """The bytes of Sort's temporary buffer."""
    return get_concat_tmp_size(ascendc_platform, elem_count, data_type_size) or elem_count * RECORD_BYTES


@max_min("GetSortMaxMinTmpSize")
def get_sort_max_min_tmp_size(
    src_shape: Shape, value_type: DataType, index_type: DataType, is_reuse_source: bool, config: SortConfig
) -> Pair:
    """The most and the least for the 950's Sort. Host code for other chips calls it too."""
    if config.type == SortType.MERGE_SORT:
        return most_and_least(temp_sizes.exactly(RECORD_BYTES * count_of(src_shape)))
    value, index = (size_of(each) for each in (value_type, index_type))
    indices = (0 if is_reuse_source else index) if config.has_src_index else 4 if config.has_dst_index else 0
    if value > 1:
        each = 7 + indices + (0 if is_reuse_source else value)
    else:
        each = 5 if config.has_dst_index and not config.has_src_index else 7
    return most_and_least(temp_sizes.exactly(each * align(count_of(src_shape)) + 2 * REPEAT_BYTES))


if not TYPE_CHECKING:
    __all__ = [name for name in dir() if name.startswith("get_")]

"""The tiling structures, with CANN's fields in its order, so that one can be read from a host program's bytes.

A call reads only its tiling's shape, and how many rows it is to take at a time. The other fields are positions in the
temporary buffer, which only CANN's own sequences use.
"""

from __future__ import annotations

import math
from typing import Any

from ascemu.isa.dtypes import float32, int32, uint8, uint16, uint32
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.api import Task, api
from ascemu.lang.highlevel import temp_sizes
from ascemu.lang.highlevel.calls import Call
from ascemu.lang.highlevel.params import SoftMaxShapeInfo
from ascemu.lang.highlevel.program import Layout
from ascemu.lang.highlevel.temp_sizes import LANES
from ascemu.lang.structs import Field, Struct
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import params_of
from ascemu.lang.vector.params import Braces

_COUNT = Field(uint32, 0)
_SIGNED = Field(int32, 0)
_FACTOR = Field(float32, 0)


@api("SoftMaxTiling", Task.NORMS, cpp_aliases=("LogSoftMaxTiling",))
class SoftmaxTiling(Struct):
    """The softmaxes take `split_m` rows at a time of a matrix of `src_m` × `src_k`."""

    src_m = src_k = src_size = out_max_m = out_max_k = out_max_size = split_m = split_k = split_size = reduce_m = _COUNT
    reduce_k = reduce_size = range_m = tail_m = tail_split_size = tail_reduce_size = _COUNT


@api("RmsNormTiling", Task.NORMS)
class RmsNormTiling(Struct):
    """`rms_norm` takes `main_bs_length` rows at a time."""

    b_length = s_length = h_length = original_h_length = _COUNT
    reciprocal_of_h_length = _FACTOR
    main_bsh_length = main_bs_length = main_bs_length_align = loop_round = input_tail_pos = tail_bsh_length = _COUNT
    tail_bs_length = _COUNT


@api("LayerNormTiling", Task.NORMS, cpp_aliases=("DeepNormTiling",))
class LayerNormTiling(Struct):
    """`layer_norm` and `deep_norm` take `bs_cur_length` rows at a time."""

    b_length = s_length = h_length = original_h_length = input_x_size = mean_var_size = number_of_tmp_buf = _COUNT
    mean_tmp_tensor_pos = mean_tmp_tensor_size = variance_tmp_tensor_pos = variance_tmp_tensor_size = _COUNT
    tmp_buf_size = one_tmp_size = first_tmp_start_pos = second_tmp_start_pos = third_tmp_start_pos = loop_round = _COUNT
    input_round_size = input_tail_size = input_tail_pos = mean_var_round_size = mean_var_tail_size = _COUNT
    mean_var_tail_pos = bsh_cur_length = bs_cur_length = _COUNT
    last_dim_value_back = _FACTOR


@api("LayerNormSeparateTiling", Task.NORMS)
class LayerNormSeparateTiling(Struct):
    """The form of `layer_norm` that has a `LayerNormPara` takes `a_cur_length` rows at a time."""

    a_length = r_length = half_add_repeat_times = r_head_length = _COUNT
    k2_rec = k2_r_rec = _FACTOR
    input_x_size = mean_var_size = number_of_tmp_buf = variance_tmp_tensor_pos = variance_tmp_tensor_size = _COUNT
    tmp_buf_size = one_tmp_size = first_tmp_start_pos = second_tmp_start_pos = third_tmp_start_pos = loop_round = _COUNT
    input_round_size = input_tail_size = input_tail_pos = mean_var_round_size = mean_var_tail_size = _COUNT
    mean_var_tail_pos = ar_cur_length = a_cur_length = _COUNT
    r_value_back = _FACTOR


@api("LayerNormGradTiling", Task.NORMS)
class LayerNormGradTiling(Struct):
    """`layer_norm_grad` takes `noh_cal_size` rows at a time."""

    stack_buffer_size = b_length = s_length = h_length = original_h_length = one_cal_size = noh_cal_size = _COUNT
    loop_num = tail_size = noh_tail_size = _COUNT
    tmp_tensor_bsh_pos = Field(uint32, 0, "tmpTensorBSHPos")
    tmp_tensor_bsh_size = Field(uint32, 0, "tmpTensorBSHSize")
    pd_var_tensor_pos = pd_var_tensor_size = pd_mean_tensor_pos = pd_mean_tensor_size = x1_tensor_pos = _COUNT
    x1_tensor_size = x2_tensor_pos = x2_tensor_size = x3_tensor_pos = x3_tensor_size = tmp_tensor_pos = _COUNT
    tmp_tensor_size = tmp_tensor1_pos = tmp_tensor1_size = tmp_tensor2_pos = tmp_tensor2_size = _COUNT
    last_dim_value_back = last_dim_value_back_mul_two = _COUNT


@api("LayerNormGradBetaTiling", Task.NORMS)
class LayerNormGradBetaTiling(Struct):
    """The shape of a `layer_norm_grad_beta`."""

    stack_buffer_size = b_length = s_length = h_length = original_h_length = bsh_length = bs_length = _COUNT
    one_cal_size = number_of_tmp_buf = loop_round = input_tail_size = input_tail_pos = bs_tail_size = _COUNT
    bsh_cur_length = bs_cur_length = gamma_temp_tensor_pos = beta_temp_tensor_pos = input_dy_tmp_tensor_pos = _COUNT
    res_for_gamma_tmp_tensor_pos = reserved = _COUNT


@api("BatchNormTiling", Task.NORMS)
class BatchNormTiling(Struct):
    """`batch_norm` takes `sh_cur_length` of `mean_var_size` columns at a time."""

    original_b_length = mean_var_size = mean_tmp_tensor_pos = variance_tmp_tensor_pos = tmp_buf_size = _COUNT
    one_tmp_size = first_tmp_start_pos = second_tmp_start_pos = third_tmp_start_pos = loop_round = _COUNT
    input_tail_size = input_tail_pos = mean_var_tail_size = mean_var_tail_pos = bsh_cur_length = sh_cur_length = _COUNT
    first_dim_value_back = _FACTOR
    cast_half_rep_stride = sh_cur_length_block_num = cast_half_out_rep_stride = _COUNT


@api("GroupNormTiling", Task.NORMS)
class GroupNormTiling(Struct):
    """`n` images of `c` channels in `g` groups, with `hw` elements in a channel."""

    n = c = hw = g = d = hw_align_size = dhw_align_size = input_x_size = mean_var_size = number_of_tmp_buf = _COUNT
    mean_tmp_tensor_pos = mean_tmp_tensor_size = variance_tmp_tensor_pos = variance_tmp_tensor_size = _COUNT
    tmp_buf_size = one_tmp_size = first_tmp_start_pos = second_tmp_start_pos = third_tmp_start_pos = loop_round = _COUNT
    input_round_size = input_tail_size = input_tail_pos = mean_var_round_size = mean_var_tail_size = _COUNT
    mean_var_tail_pos = bsh_cur_length = bs_cur_length = _COUNT
    factor = _FACTOR
    small_shape = Field(uint8, 0)


@api("PadTiling", Task.LIBRARY)
class PadTiling(Struct):
    """The shape of the source of a `pad`."""

    src_height = src_width = src_ori_width = width_without_last_block = blocks_per_row = height_tiling = _COUNT
    height_fractal = height_fractal_tail = main_loop_offset = tail_block_offset = tmp_buffer1_block_num = _COUNT
    tmp_buffer1_row_num = tmp_buffer2_offset = width_tiling = width_fractal = width_fractal_tail = _COUNT
    width_fractal_tail_alingned = brcb_tiling = brcb_fractal = brcb_fractal_tail = max_repeat_times = _COUNT
    brcb_tiling_repeat_times = brcb_tiling_repeat_times_tail = brcb_fractal_tail_repeat_times = _COUNT
    brcb_fractal_tail_repeat_times_tail = reserved = _COUNT


@api("UnPadTiling", Task.LIBRARY)
class UnPadTiling(Struct):
    """The shape of the source of an `unpad`."""

    src_height = src_width = tmp_buffer1_block_num = tmp_buffer1_row_num = tmp_buffer2_offset = width_tiling = _COUNT
    width_fractal = width_fractal_tail = _COUNT


@api("TopkTiling", Task.LIBRARY)
class TopkTiling(Struct):
    """`topk` reads nothing from it. `tmp_local_size` is its temporary space in elements."""

    tmp_local_size = all_data_size = inner_data_size = _SIGNED
    sort_repeat = _COUNT
    mrg_sort_repeat = k_align_four_bytes = k_align_two_bytes = mask_offset = mask_vreducev2_four_bytes = _SIGNED
    mask_vreducev2_two_bytes = mrg_sort_src1offset = mrg_sort_src2offset = mrg_sort_src3offset = _SIGNED
    mrg_sort_two_queue_src1_offset = mrg_four_queue_tail_para1 = mrg_four_queue_tail_para2 = src_index_offset = _SIGNED
    copy_ub_to_ub_block_count = _COUNT
    topk_mrg_src1_mask_size_offset = topk_n_small_src_index_offset = _SIGNED
    vreduce_val_mask0 = vreduce_val_mask1 = vreduce_idx_mask0 = vreduce_idx_mask1 = _COUNT
    vreducehalf_val_mask0 = vreducehalf_val_mask1 = vreducehalf_val_mask2 = vreducehalf_val_mask3 = Field(uint16, 0)
    vreducehalf_val_mask4 = vreducehalf_val_mask5 = vreducehalf_val_mask6 = vreducehalf_val_mask7 = Field(uint16, 0)


@api("ConfusionTransposeTiling", Task.LIBRARY)
class ConfusionTransposeTiling(Struct):
    """Sizes whose meaning depends on the type of the transposition."""

    param0 = param1 = param2 = param3 = param4 = param5 = param6 = param7 = param8 = _COUNT
    param9 = param10 = param11 = param12 = param13 = param14 = param15 = param16 = param17 = _COUNT


SoftMaxTiling = SoftmaxTiling
LogSoftMaxTiling = SoftmaxTiling
DeepNormTiling = LayerNormTiling


def softmax_tiling(rows: int, width: int, part: int, statistic_size: int) -> SoftmaxTiling:
    """The tiling that takes `part` rows at a time."""
    block, (rounds, tail) = BLOCK_BYTES // statistic_size, divmod(rows, part)
    fields = {"range_m": rounds, "tail_m": tail, "tail_split_size": tail * width, "tail_reduce_size": tail * block}
    shapes = {"src": (rows, width), "out_max": (rows, block), "split": (part, width), "reduce": (part, block)}
    for name, (m, k) in shapes.items():
        fields |= {f"{name}_m": m, f"{name}_k": k, f"{name}_size": m * k}
    return SoftmaxTiling(**fields)


def flash_v2_tiling(
    rows: int, width: int, size: int, statistic_size: int, space: int, is_basic_block: bool, is_packed: bool
) -> SoftmaxTiling:
    """The tiling of `softmax_flash_v2` for `space` bytes. The sizes are those of src's and the statistics' elements."""
    is_basic_block = is_basic_block and rows % 8 == 0 and width % LANES == 0
    each = temp_sizes.softmax_flash_v2(rows, width, size, statistic_size, is_basic_block).each
    part = max(1, min(rows, space // each))
    if is_basic_block:
        part = temp_sizes.softmax_rows(rows, width, part)
    unit = BLOCK_BYTES // size if is_packed else 8
    return softmax_tiling(rows, width, part - part % unit if unit < part < rows else part, statistic_size)


@api(
    "SoftMaxFlashV2TilingFunc",
    Task.NORMS,
    no_ops=("is_update",),
    keywords={"isDataFormatNZ": "is_data_format_nz"},
    pure=True,
)
def softmax_flash_v2_tiling(
    shape_info: SoftMaxShapeInfo | Braces,
    data_type_size1: int,
    data_type_size2: int,
    local_work_space_size: int,
    is_update: bool = False,
    is_basic_block: bool = False,
    is_data_format_nz: bool = False,
    is_flash_output_brc: bool = False,
) -> SoftmaxTiling:
    """The tiling of `softmax_flash_v2`, made in a kernel. The sizes are of src's and the statistics' elements.

    Checked: that the shape and the sizes are positive, and that the data is ND.
    """
    info, call = params_of(shape_info, SoftMaxShapeInfo), Call("SoftMaxFlashV2TilingFunc", {})
    call.require_nd(is_data_format_nz)
    numbers = info.src_m, info.src_k, data_type_size1, data_type_size2
    rows, width, size, statistic_size = (call.size("each size", each, 1) for each in numbers)
    return flash_v2_tiling(
        rows, width, size, statistic_size, local_work_space_size, is_basic_block, is_flash_output_brc
    )


def has_shape(tensor: LocalTensor) -> bool:
    return tensor._note("shape") is not None


def layout_of(call: Call, tensor: LocalTensor, *stated: tuple[Any, Any, Any]) -> Layout:
    """The rows, their padded length and their length: from the first of `stated` that is set, or from the tensor."""
    rows, width, length = next((each for each in stated if each[1]), (0, 0, 0))
    if not width:
        call.require(
            has_shape(tensor),
            "the shape of the source is not known; fill in the tiling or the shape argument, or call set_shape_info "
            "on the tensor",
        )
        *outer, width = tensor.shape
        rows, length = math.prod(outer), tensor.get_shape_info().original_shape(-1)
    rows, width = call.size("the number of rows", rows), call.size("the padded length of a row", width)
    length = call.size("the length of a row", length or width)
    call.require(length <= width, f"a row has {length} elements, but its padded length is only {width}")
    return Layout(rows, width, length)


def aligned_layout_of(call: Call, tensor: LocalTensor, *stated: tuple[Any, Any, Any]) -> Layout:
    """`layout_of`, for rows that must be whole blocks."""
    layout = layout_of(call, tensor, *stated)
    call.require_blocks("a row", layout.width, tensor.dtype)
    return layout

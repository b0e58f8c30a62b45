"""CANN's host functions that fill in the tilings of the high-level calls.

They set a tiling's shape and the size of its parts as CANN's do, and leave its other fields alone. Those that return
a bool return False if the temporary space is too small; the others raise `InputError`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from ascemu.asc.lib.platform import PlatformAscendC
from ascemu.asc.lib.size_arguments import (
    Shape,
    batch_norm_size,
    batch_rows,
    dimensions,
    element_size,
    group_rows,
    rows_and_width,
    transpose_kind,
)
from ascemu.errors import InputError
from ascemu.isa.instructions.vector.transpose import TransposeType
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang.api import Task, api
from ascemu.lang.highlevel import temp_sizes, tilings
from ascemu.lang.highlevel.params import TopKMode
from ascemu.lang.highlevel.sweeps import MOST_REPEATS
from ascemu.lang.highlevel.temp_sizes import FLOAT, LANES, STRIP, TempSize, align
from ascemu.lang.highlevel.tilings import (
    BatchNormTiling,
    ConfusionTransposeTiling,
    GroupNormTiling,
    LayerNormGradBetaTiling,
    LayerNormGradTiling,
    LayerNormSeparateTiling,
    LayerNormTiling,
    PadTiling,
    RmsNormTiling,
    SoftmaxTiling,
    TopkTiling,
    UnPadTiling,
)
from ascemu.lang.overloads import bind
from ascemu.lang.structs import Struct


def _fill(tiling: Struct, kind: type[Struct], **fields: float) -> None:
    if not isinstance(tiling, kind):
        raise InputError(f"the tiling must be a {kind.__name__}, not {type(tiling).__name__}")
    for name, value in fields.items():
        setattr(tiling, name, value)


def _require_space(space: int, size: TempSize) -> None:
    if space < size.least:
        raise InputError(f"a tiling for this shape needs at least {size.least} bytes of temporary space, not {space}")


def _softmax(tiling: SoftmaxTiling, shape: Shape, statistic_size: int, space: int, size: TempSize) -> None:
    _require_space(space, size)
    rows, width = rows_and_width(shape)
    part = temp_sizes.softmax_rows(rows, width, space // size.each)
    _fill(tiling, SoftmaxTiling, **vars(tilings.softmax_tiling(rows, width, part, statistic_size)))


@api("SoftMaxTilingFunc", Task.HOST, cpp_aliases=("LogSoftMaxTilingFunc",))
def softmax_tiling_func(
    src_shape: Shape, data_type_size: int, local_work_space_size: int, softmax_tiling: SoftmaxTiling
) -> None:
    """Tile SoftMax, SimpleSoftMax or LogSoftMax for so many bytes of temporary space."""
    size = temp_sizes.softmax(*rows_and_width(src_shape), element_size(data_type_size))
    _softmax(softmax_tiling, src_shape, data_type_size, local_work_space_size, size)


@api("SoftMaxFlashTilingFunc", Task.HOST)
def softmax_flash_tiling_func(
    src_shape: Shape,
    data_type_size: int,
    local_work_space_size: int,
    softmax_flash_tiling: SoftmaxTiling,
    is_update: bool = False,
) -> None:
    """Tile SoftmaxFlash."""
    size = temp_sizes.softmax_flash(*rows_and_width(src_shape), element_size(data_type_size), is_update)
    _softmax(softmax_flash_tiling, src_shape, data_type_size, local_work_space_size, size)


@api("SoftMaxGradTilingFunc", Task.HOST)
def softmax_grad_tiling_func(
    src_shape: Shape,
    data_type_size: int,
    local_work_space_size: int,
    softmax_grad_tiling: SoftmaxTiling,
    is_front: bool = False,
) -> None:
    """Tile SoftmaxGrad or SoftmaxGradFront."""
    size = temp_sizes.softmax_grad(*rows_and_width(src_shape), element_size(data_type_size), is_front)
    _softmax(softmax_grad_tiling, src_shape, data_type_size, local_work_space_size, size)


@api("SoftMaxFlashV2TilingFunc", Task.HOST, no_ops=("is_update",))
def softmax_flash_v2_tiling_func(
    src_shape: Shape,
    data_type_size1: int,
    data_type_size2: int,
    local_work_space_size: int,
    softmax_flash_tiling: SoftmaxTiling,
    is_update: bool,
    is_basic_block: bool = False,
    is_flash_output_brc: bool = False,
) -> None:
    """Tile SoftmaxFlashV2. The two sizes are those of src's elements and of the statistics'."""
    shape = *rows_and_width(src_shape), element_size(data_type_size1), element_size(data_type_size2)
    _require_space(local_work_space_size, temp_sizes.softmax_flash_v2(*shape, is_basic_block, is_flash_output_brc))
    made = tilings.flash_v2_tiling(*shape, local_work_space_size, is_basic_block, is_flash_output_brc)
    _fill(softmax_flash_tiling, SoftmaxTiling, **vars(made))


@api("SoftMaxFlashV3TilingFunc", Task.HOST, no_ops=("data_type_size1", "is_update", "is_basic_block"))
def softmax_flash_v3_tiling_func(
    src_shape: Shape,
    data_type_size1: int,
    data_type_size2: int,
    local_work_space_size: int,
    softmax_flash_v3_tiling: SoftmaxTiling,
    is_update: bool,
    is_basic_block: bool = False,
) -> None:
    """Tile SoftmaxFlashV3."""
    size = temp_sizes.softmax_flash_v3(*rows_and_width(src_shape))
    _softmax(softmax_flash_v3_tiling, src_shape, element_size(data_type_size2), local_work_space_size, size)


@api("IsBasicBlockInSoftMax", Task.HOST)
def is_basic_block_in_softmax(tiling: SoftmaxTiling, data_type_size: int = 2) -> bool:
    """Whether a softmax with this tiling may be told that it works on basic blocks."""
    widths = range(REPEAT_BYTES // element_size(data_type_size), 2048, LANES)
    return not tiling.tail_m and tiling.src_k in widths


def _lengths(shape: Shape, original: Shape | None = None) -> dict[str, int]:
    """The fields for [B, S, H], whose original H is a fourth size, or the last of `original`."""
    sizes = dimensions(shape, 3, 4)
    length = sizes[-1] if original is None else dimensions(original, 3)[-1]
    return {"b_length": sizes[0], "s_length": sizes[1], "h_length": sizes[2], "original_h_length": length}


@api("GetRmsNormTilingInfo", Task.HOST)
def get_rms_norm_tiling_info(
    src_shape: Shape,
    origin_src_shape: Shape,
    stack_buffer_byte_size: int,
    type_size: int,
    tiling: RmsNormTiling,
    is_basic_block: bool = False,
) -> bool:
    """Tile RmsNorm of [B, S, H]."""
    (rows, width), lengths = batch_rows(src_shape), _lengths(src_shape, origin_src_shape)
    size = temp_sizes.rms_norm(rows, width, element_size(type_size))
    if stack_buffer_byte_size < size.least:
        return False
    part = min(rows, stack_buffer_byte_size // size.each)
    while part > 1 and part * (size.each - FLOAT) + align(part * FLOAT) > stack_buffer_byte_size:
        part -= 1
    if not is_basic_block:
        part = min(part, MOST_REPEATS)
    elif part >= 8:
        part -= part % 8
    rounds, tail = divmod(rows, part)
    _fill(tiling, RmsNormTiling, **lengths, reciprocal_of_h_length=1 / lengths["original_h_length"], loop_round=rounds)
    _fill(tiling, RmsNormTiling, main_bs_length=part, main_bsh_length=part * width, main_bs_length_align=align(part, 8))
    _fill(
        tiling, RmsNormTiling, tail_bs_length=tail, tail_bsh_length=tail * width, input_tail_pos=(rows - tail) * width
    )
    return True


def _fitting(space: int, size: TempSize, type_size: int) -> int:
    """How many rows or columns a norm takes at a time. Float statistics go straight to their outputs."""
    return (space - (0 if type_size == FLOAT else size.fixed)) // size.each


def _parts(rows: int, width: int, part: int) -> dict[str, int]:
    """The fields that the tilings of the norms along rows share."""
    rounds, tail = divmod(rows, part)
    whole = {"input_x_size": rows * width, "mean_var_size": rows, "loop_round": rounds}
    main = {"one_tmp_size": part * width, "input_round_size": part * width, "mean_var_round_size": part}
    rest = {"input_tail_size": tail * width, "input_tail_pos": (rows - tail) * width}
    return whole | main | rest | {"mean_var_tail_size": tail, "mean_var_tail_pos": rows - tail}


def _layer_norm(tiling: LayerNormTiling, lengths: dict[str, int], space: int, type_size: int, reuses: bool) -> None:
    rows, width = lengths["b_length"] * lengths["s_length"], lengths["h_length"]
    size = temp_sizes.layer_norm(rows, width, element_size(type_size), reuses)
    _require_space(space, size)
    part = min(rows, _fitting(space, size, type_size))
    _fill(tiling, LayerNormTiling, **lengths, **_parts(rows, width, part), tmp_buf_size=space // FLOAT)
    inverse = 1 / lengths["original_h_length"]
    _fill(tiling, LayerNormTiling, bs_cur_length=part, bsh_cur_length=part * width, last_dim_value_back=inverse)


@overload
def get_layer_norm_nd_tiling_info(
    src_shape: Shape, stack_buffer_size: int, type_size: int, is_reuse_source: bool, tiling: LayerNormTiling
) -> None: ...
@overload
def get_layer_norm_nd_tiling_info(
    src_shape: Shape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    is_compute_rstd: bool,
    tiling: LayerNormSeparateTiling,
) -> None: ...
@api("GetLayerNormNDTilingInfo", Task.HOST, cpp_aliases=("GetLayerNormNDTillingInfo",))
def get_layer_norm_nd_tiling_info(
    src_shape: Shape, stack_buffer_size: int, type_size: int, is_reuse_source: bool, *args: Any, **named: Any
) -> None:
    """Tile LayerNorm of [B, S, H, the original H]; or, given `is_compute_rstd`, its form on [A, R]."""
    tiling = bind(get_layer_norm_nd_tiling_info, args, named, skip=4)["tiling"]
    if not isinstance(tiling, LayerNormSeparateTiling):
        _layer_norm(tiling, _lengths(src_shape), stack_buffer_size, type_size, is_reuse_source)
        return
    rows, length = dimensions(src_shape, 2)
    width = align(length, BLOCK_BYTES // element_size(type_size))
    _require_space(stack_buffer_size, temp_sizes.layer_norm_with_rstd(rows, width, type_size))
    part = min(rows, (stack_buffer_size - align(FLOAT * rows)) // (2 * FLOAT * width))
    _fill(tiling, LayerNormSeparateTiling, a_length=rows, r_length=length, **_parts(rows, width, part))
    _fill(tiling, LayerNormSeparateTiling, a_cur_length=part, ar_cur_length=part * width, r_value_back=1 / length)


@api("GetDeepNormTilingInfo", Task.HOST)
def get_deep_norm_tiling_info(
    src_shape: Shape,
    origin_src_shape: Shape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    is_basic_block: bool,
    tiling: LayerNormTiling,
) -> bool:
    """Tile DeepNorm of [B, S, H]."""
    size = temp_sizes.layer_norm(*batch_rows(src_shape), element_size(type_size), is_reuse_source)
    if stack_buffer_size < size.least:
        return False
    _layer_norm(tiling, _lengths(src_shape, origin_src_shape), stack_buffer_size, type_size, is_reuse_source)
    return True


@api("GetBatchNormNDTilingInfo", Task.HOST, no_ops=("is_reuse_source",))
def get_batch_norm_nd_tiling_info(
    src_shape: Shape,
    origin_src_shape: Shape,
    stack_buffer_byte_size: int,
    type_size: int,
    is_reuse_source: bool,
    tiling: BatchNormTiling,
    is_basic_block: bool = False,
) -> bool:
    """Tile BatchNorm of [B, S, H]."""
    size = batch_norm_size(src_shape, origin_src_shape, type_size, is_basic_block)
    if stack_buffer_byte_size < size.least:
        return False
    rows, width = origin_src_shape[0], src_shape[1] * src_shape[2]
    unit = LANES if is_basic_block else BLOCK_BYTES // type_size
    part = min(width, _fitting(stack_buffer_byte_size, size, type_size) // unit * unit)
    _fill(tiling, BatchNormTiling, original_b_length=rows, mean_var_size=width, first_dim_value_back=1 / rows)
    _fill(tiling, BatchNormTiling, sh_cur_length=part, bsh_cur_length=rows * part, loop_round=width // part)
    return True


@api("GetGroupNormNDTilingInfo", Task.HOST)
def get_group_norm_nd_tiling_info(
    src_shape: Shape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    group_num: int,
    tiling: GroupNormTiling,
) -> None:
    """Tile GroupNorm of [N, C, H, W]."""
    rows, width = group_rows(src_shape, type_size, group_num)
    _require_space(stack_buffer_size, temp_sizes.layer_norm(rows, width, type_size, is_reuse_source))
    images, channels, area = src_shape[0], src_shape[1], src_shape[2] * src_shape[3]
    members = channels // group_num
    _fill(tiling, GroupNormTiling, n=images, c=channels, hw=area, g=group_num, d=members, factor=1 / (members * area))
    _fill(tiling, GroupNormTiling, hw_align_size=width // members, dhw_align_size=width)
    _fill(tiling, GroupNormTiling, input_x_size=rows * width, mean_var_size=rows)


@api("GetLayerNormGradNDTilingInfo", Task.HOST)
def get_layer_norm_grad_nd_tiling_info(
    src_shape: Shape, stack_buffer_size: int, type_size: int, is_reuse_source: bool, tiling: LayerNormGradTiling
) -> None:
    """Tile LayerNormGrad of [B, S, H, the original H]."""
    size = temp_sizes.layer_norm_grad(*batch_rows(src_shape), element_size(type_size), is_reuse_source)
    _require_space(stack_buffer_size, size)
    _fill(tiling, LayerNormGradTiling, **_lengths(src_shape), stack_buffer_size=stack_buffer_size)


@api("GetLayerNormGradBetaNDTilingInfo", Task.HOST, no_ops=("is_reuse_source",))
def get_layer_norm_grad_beta_nd_tiling_info(
    src_shape: Shape, stack_buffer_size: int, type_size: int, is_reuse_source: bool, tiling: LayerNormGradBetaTiling
) -> None:
    """Tile LayerNormGradBeta of [B, S, H, the original H]."""
    rows, width = batch_rows(src_shape)
    _require_space(stack_buffer_size, temp_sizes.layer_norm_grad_beta(rows, width, element_size(type_size)))
    _fill(tiling, LayerNormGradBetaTiling, **_lengths(src_shape), bs_length=rows, bsh_length=rows * width)


@api("PadTilingFunc", Task.HOST, no_ops=("type_size",))
def pad_tiling_func(
    src_shape: Shape, ori_src_shape: Shape, stack_buffer_size: int, type_size: int, tiling: PadTiling
) -> None:
    """Tile Pad."""
    rows, width = dimensions(src_shape, 2)
    _require_space(stack_buffer_size, temp_sizes.pad(rows * width))
    _fill(tiling, PadTiling, src_height=rows, src_width=width, src_ori_width=dimensions(ori_src_shape, 2)[1])


@api("UnPadTilingFunc", Task.HOST, no_ops=("stack_buffer_size", "type_size"))
def unpad_tiling_func(src_shape: Shape, stack_buffer_size: int, type_size: int, tiling: UnPadTiling) -> None:
    """Tile UnPad."""
    rows, width = dimensions(src_shape, 2)
    _fill(tiling, UnPadTiling, src_height=rows, src_width=width)


@api(
    "GetTransposeTilingInfo", Task.HOST, cpp_aliases=("GetConfusionTransposeTilingInfo",), no_ops=("stack_buffer_size",)
)
def get_transpose_tiling_info(
    src_shape: Shape, stack_buffer_size: int, type_size: int, transpose_type_in: int, tiling: ConfusionTransposeTiling
) -> None:
    """Tile the high-level Transpose of [B, N, S, H / N], or of a matrix."""
    kind = transpose_kind(transpose_type_in)
    _fill(tiling, ConfusionTransposeTiling, param0=BLOCK_BYTES // element_size(type_size))
    if kind is TransposeType.TRANSPOSE_ND2ND_ONLY:
        rows, width = dimensions(src_shape, 2)
        _fill(tiling, ConfusionTransposeTiling, param1=rows, param2=width)
        return
    batches, heads, rows, width = dimensions(src_shape, 4)
    if kind in (TransposeType.TRANSPOSE_NZ2ND_0213, TransposeType.TRANSPOSE_NZ2NZ_0213):
        own = {"param3": align(width, STRIP), "param4": align(rows, STRIP)}
    else:
        strips = "param7" if kind is TransposeType.TRANSPOSE_NZ2NZ_012_WITH_N else "param6"
        own = {"param3": width, strips: -(-rows // STRIP)}
    _fill(tiling, ConfusionTransposeTiling, param1=batches, param2=heads, **own)


@api("GetConfusionTransposeOnlyTilingInfo", Task.HOST, no_ops=("stack_buffer_size",))
def get_transpose_only_tiling_info(
    src_shape: Shape, stack_buffer_size: int, type_size: int, tiling: ConfusionTransposeTiling
) -> None:
    """Tile the high-level Transpose of a matrix."""
    get_transpose_tiling_info(src_shape, stack_buffer_size, type_size, TransposeType.TRANSPOSE_ND2ND_ONLY, tiling)


@api("TopKTilingFunc", Task.HOST, no_ops=("ascendc_platform", "k"))
def topk_tiling_func(
    ascendc_platform: PlatformAscendC,
    inner: int,
    outter: int,
    k: int,
    data_type_size: int,
    is_init_index: bool,
    mode: TopKMode,
    is_largest: bool,
    topk_tiling: TopkTiling,
) -> bool:
    """Tile TopK."""
    rows, width = dimensions((outter, inner))
    size = temp_sizes.topk(rows, width, mode == TopKMode.TOPK_NSMALL, is_init_index, is_largest)
    _fill(
        topk_tiling, TopkTiling, tmp_local_size=size.least // element_size(data_type_size), all_data_size=rows * width
    )
    return True


if not TYPE_CHECKING:
    __all__ = [name for name in dir() if name.endswith(("_tiling_func", "_tiling_info", "_in_softmax"))]

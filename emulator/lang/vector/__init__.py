"""The basic vector API."""

from ascemu.isa.instructions.vector.compare import CMPMODE, SelMode
from ascemu.isa.instructions.vector.folding import ReduceType
from ascemu.isa.instructions.vector.numerics import RoundMode
from ascemu.isa.instructions.vector.reduce import ReduceOrder
from ascemu.isa.instructions.vector.transpose import TransposeType
from ascemu.lang.vector.binary import (
    abs_sub,
    add,
    add_relu,
    add_relu_cast,
    bitwise_and,
    bitwise_or,
    div,
    exp_sub,
    fused_mul_add,
    fused_mul_add_relu,
    max,
    min,
    mul,
    mul_add_dst,
    mul_add_relu,
    mul_cast,
    prelu,
    sub,
    sub_relu,
    sub_relu_cast,
)
from ascemu.lang.vector.comparing import compare, compare_scalar, compares, get_cmp_mask, select, set_cmp_mask
from ascemu.lang.vector.conversion import add_deq_relu, cast, cast_deq, cast_dequant, set_deq_scale, truncate
from ascemu.lang.vector.fill import brcb, copy, create_vec_index, duplicate
from ascemu.lang.vector.gathering import (
    bilinear_interpolation,
    gather,
    gather_mask,
    gatherb,
    get_gather_mask_remain_count,
    scatter,
)
from ascemu.lang.vector.params import (
    MASK_PLACEHOLDER,
    MASK_PLACEHOLDER_LIST,
    NCHW_CONV_ADDR_LIST_SIZE,
    SELMODE,
    BinaryRepeatParams,
    BrcbRepeatParams,
    CopyRepeatParams,
    GatherMaskMode,
    GatherMaskParams,
    GatherRepeatParams,
    MaskMode,
    MrgSort4Info,
    MrgSortSrcList,
    SaturationMode,
    TransDataTo5HDParams,
    TransposeParamsExt,
    UnaryRepeatParams,
    VdeqInfo,
)
from ascemu.lang.vector.reduce import (
    block_reduce_max,
    block_reduce_min,
    block_reduce_sum,
    pair_reduce_sum,
    reduce_data_block,
    reduce_pair_elem,
    reduce_repeat,
    repeat_reduce_sum,
    whole_reduce_max,
    whole_reduce_min,
    whole_reduce_sum,
)
from ascemu.lang.vector.results import (
    get_acc_val,
    get_mrg_sort_result,
    get_reduce_max_min_count,
    get_reduce_repeat_max_min_spr,
    get_reduce_repeat_sum_spr,
)
from ascemu.lang.vector.shuffle import de_interleave, interleave, mull, vector_padding
from ascemu.lang.vector.sorting import (
    concat,
    extract,
    get_sort_len,
    get_sort_offset,
    mrg_sort,
    mrg_sort4,
    proposal_concat,
    proposal_extract,
    rp_sort16,
    sort,
    sort32,
)
from ascemu.lang.vector.special import (
    get_ctrl_spr,
    get_saturation_flag,
    reset_mask,
    set_ctrl_spr,
    set_mask_count,
    set_mask_norm,
    set_saturation_flag,
    set_vector_mask,
)
from ascemu.lang.vector.totals import reduce_max, reduce_min, reduce_sum
from ascemu.lang.vector.transposing import trans_data_to_5hd, transpose
from ascemu.lang.vector.unary import abs, bitwise_not, exp, ln, neg, reciprocal, relu, rsqrt, sqrt
from ascemu.lang.vector.with_scalar import (
    adds,
    ands,
    axpy,
    divs,
    leaky_relu,
    maxs,
    mins,
    muls,
    muls_cast,
    ors,
    shift_left,
    shift_right,
    subs,
)

__all__ = [
    "CMPMODE", "MASK_PLACEHOLDER", "MASK_PLACEHOLDER_LIST", "NCHW_CONV_ADDR_LIST_SIZE", "SELMODE", "BinaryRepeatParams",
    "BrcbRepeatParams", "CopyRepeatParams", "GatherMaskMode", "GatherMaskParams", "GatherRepeatParams", "MaskMode",
    "MrgSort4Info", "MrgSortSrcList", "ReduceOrder", "ReduceType", "RoundMode", "SaturationMode", "SelMode",
    "TransDataTo5HDParams", "TransposeParamsExt", "TransposeType", "UnaryRepeatParams", "VdeqInfo", "abs", "abs_sub",
    "add", "add_deq_relu", "add_relu", "add_relu_cast", "adds", "ands", "axpy", "bilinear_interpolation", "bitwise_and",
    "bitwise_not", "bitwise_or", "block_reduce_max", "block_reduce_min", "block_reduce_sum", "brcb", "cast", "cast_deq",
    "cast_dequant", "compare", "compare_scalar", "compares", "concat", "copy", "create_vec_index", "de_interleave",
    "div", "divs", "duplicate", "exp", "exp_sub", "extract", "fused_mul_add", "fused_mul_add_relu", "gather",
    "gather_mask", "gatherb", "get_acc_val", "get_cmp_mask", "get_ctrl_spr", "get_gather_mask_remain_count",
    "get_mrg_sort_result", "get_reduce_max_min_count", "get_reduce_repeat_max_min_spr", "get_reduce_repeat_sum_spr",
    "get_saturation_flag", "get_sort_len", "get_sort_offset", "interleave", "leaky_relu", "ln", "max", "maxs", "min",
    "mins", "mrg_sort", "mrg_sort4", "mul", "mul_add_dst", "mul_add_relu", "mul_cast", "mull", "muls", "muls_cast",
    "neg", "ors", "pair_reduce_sum", "prelu", "proposal_concat", "proposal_extract", "reciprocal", "reduce_data_block",
    "reduce_max", "reduce_min", "reduce_pair_elem", "reduce_repeat", "reduce_sum", "relu", "repeat_reduce_sum",
    "reset_mask", "rp_sort16", "rsqrt", "scatter", "select", "set_cmp_mask", "set_ctrl_spr", "set_deq_scale",
    "set_mask_count", "set_mask_norm", "set_saturation_flag", "set_vector_mask", "shift_left", "shift_right", "sort",
    "sort32", "sqrt", "sub", "sub_relu", "sub_relu_cast", "subs", "trans_data_to_5hd", "transpose", "truncate",
    "vector_padding", "whole_reduce_max", "whole_reduce_min", "whole_reduce_sum",
]  # fmt: skip

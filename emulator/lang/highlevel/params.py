"""The structures that describe a high-level call. Where C++ gives one in braces, a tuple will do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from ascemu.lang.api import Task, api
from ascemu.lang.enums import DataFormat
from ascemu.lang.system.layouts import Layout


@api("SoftMaxShapeInfo", Task.NORMS)
@dataclass
class SoftMaxShapeInfo:
    """`src_k` is the padded length of a row, and `ori_src_k` the part of it that counts."""

    src_m: int = 0
    src_k: int = 0
    ori_src_m: int = 0
    ori_src_k: int = 0


@api("SoftMaxParams", Task.NORMS)
@dataclass
class SoftMaxParams:
    """The shape of a `softmax_flash_v3`, which step this is from 1, and the share `alpha` of the mean to take off."""

    src_m: int = 0
    src_k: int = 0
    ori_src_m: int = 0
    ori_src_k: int = 0
    loop_cnt: int = 1
    split_mean_cnt: int = 8
    alpha: float = 0.9375


@api("SoftmaxMode", Task.NORMS)
class SoftmaxMode(IntEnum):
    """Whether a row's maximum and sum each fill a 32-byte block, or are one element."""

    SOFTMAX_NORMAL = 0
    SOFTMAX_OUTPUT_WITHOUT_BRC = 1


@api("SoftmaxConfig", Task.NORMS)
@dataclass
class SoftmaxConfig:
    """A shape that is fixed at compile time, and the form of the statistics."""

    is_check_tiling: bool = True
    ori_src_m: int = 0
    ori_src_k: int = 0
    mode: SoftmaxMode = SoftmaxMode.SOFTMAX_NORMAL


@api("ReducePattern", Task.LIBRARY)
class ReducePattern(IntEnum):
    """AR reduces a matrix's last axis, and RA its first."""

    AR = 0
    RA = 1


@api("Pattern", Task.LIBRARY)
class Pattern:
    """C++ spells the patterns `Pattern::Reduce::AR`."""

    Reduce = ReducePattern


@api("SumParams", Task.LIBRARY, cpp_aliases=("MeanParams", "TopKInfo"))
@dataclass
class SumParams:
    """`outter` rows, `inner` elements apart, of which the first `n` count."""

    outter: int = 1
    inner: int = 0
    n: int = 0


MeanParams = SumParams
TopKInfo = SumParams


@api("TopKMode", Task.LIBRARY)
class TopKMode(IntEnum):
    """TOPK_NSMALL takes rows of 32, and packs its results."""

    TOPK_NORMAL = 0
    TOPK_NSMALL = 1


@api("SortType", Task.SORTING)
class SortType(IntEnum):
    """The algorithms of the 950's Sort."""

    RADIX_SORT = 0
    MERGE_SORT = 1


@api("SortConfig", Task.SORTING)
@dataclass
class SortConfig:
    """What `get_sort_max_min_tmp_size` is asked about. The form of Sort that takes it is not modelled."""

    type: SortType = SortType.RADIX_SORT
    is_descend: bool = False
    has_src_index: bool = False
    has_dst_index: bool = False


@api("CumSumInfo", Task.LIBRARY)
@dataclass
class CumSumInfo:
    """`outter` rows of `inner` elements."""

    outter: int = 0
    inner: int = 0


@api("CumSumAlgorithm", Task.LIBRARY)
class CumSumAlgorithm(IntEnum):
    """Whether each line is added to the next, or halves of growing blocks are added to each other."""

    CUMSUM_ALGORITHM_LINEBYLINE = 0
    CUMSUM_ALGORITHM_SKLANSKY = 1


@api("CumSumConfig", Task.LIBRARY)
@dataclass
class CumSumConfig:
    """Which axis to sum along, and whether to store the totals."""

    is_last_axis: bool = True
    is_reuse_source: bool = False
    output_last_row: bool = True
    algorithm: CumSumAlgorithm = CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE


@api("LayerNormPara", Task.NORMS, cpp_aliases=("NormalizePara",))
@dataclass
class LayerNormPara:
    """`a_length` rows, `r_length_with_padding` elements apart, of which the first `r_length` count."""

    a_length: int = 0
    r_length: int = 0
    r_length_with_padding: int = 0


NormalizePara = LayerNormPara


@api("LayerNormConfig", Task.NORMS)
@dataclass
class LayerNormConfig:
    """Which operands `layer_norm` leaves out, and whether its third output is the variance instead."""

    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False
    is_output_rstd: bool = True


@api("NormalizeConfig", Task.NORMS)
@dataclass
class NormalizeConfig:
    """Which operands `normalize` leaves out. An `a_length` other than -1 must be the call's."""

    reduce_pattern: ReducePattern = ReducePattern.AR
    a_length: int = -1
    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False


@api("LayerNormGradShapeInfo", Task.NORMS)
@dataclass
class LayerNormGradShapeInfo:
    """The operands' format, which must be ND."""

    data_format: DataFormat = DataFormat.ND


@api("WelfordUpdateParam", Task.NORMS)
@dataclass
class WelfordUpdateParam:
    """The first `ab_compute_length` of `ab_length` lanes take a sample. `n_rec` is 1 / the number of samples so far."""

    rn_length: int = 0
    ab_length: int = 0
    ab_compute_length: int = 0
    n_rec: float = 0.0


@api("WelfordUpdateConfig", Task.NORMS)
@dataclass
class WelfordUpdateConfig:
    """With `is_inplace`, the lanes that take no sample keep their input's values."""

    is_inplace: bool = False


@api("WelfordFinalizePara", Task.NORMS)
@dataclass
class WelfordFinalizePara:
    """How many samples each lane has had. `ab_rec` is 1 / the lanes, and `r_rec` 1 / all the samples."""

    rn_length: int = 0
    ab_length: int = 0
    head_count: int = 0
    head_count_length: int = 0
    tail_count: int = 0
    tail_count_length: int = 0
    ab_rec: float = 0.0
    r_rec: float = 0.0
    r_rec_with_correction: float = 0.0


@api("WelfordFinalizeConfig", Task.NORMS)
@dataclass
class WelfordFinalizeConfig:
    """With `is_correction`, which only the 950 has, the variance is scaled by `r_rec_with_correction`."""

    is_correction: bool = False


@api("AscendQuantConfig", Task.LIBRARY)
@dataclass
class QuantConfig:
    """Sizes fixed at compile time. Once all that a form needs are set, they take the place of the call's own."""

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


@api("DequantParams", Task.LIBRARY)
@dataclass
class DequantParams:
    """`m` rows, `n` elements apart, of which the first `cal_count` count."""

    m: int = 0
    n: int = 0
    cal_count: int = 0


@api("DeQuantMode", Task.LIBRARY)
class DeQuantMode(IntEnum):
    """Whether a single row that is a multiple of `cal_count` is taken as several."""

    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


@api("AntiQuantShapeInfo", Task.LIBRARY)
@dataclass
class AntiQuantShapeInfo:
    """The shapes of the offsets and the scales. With zeros, those of the tensors are used."""

    offset_height: int = 0
    offset_width: int = 0
    scale_height: int = 0
    scale_width: int = 0


@api("SelectWithBytesMaskShapeInfo", Task.LIBRARY, cpp_aliases=("DropOutShapeInfo",))
@dataclass
class SelectWithBytesMaskShapeInfo:
    """The number of rows, and the elements in a row of the source and of the mask."""

    first_axis: int = 0
    src_last_axis: int = 0
    mask_last_axis: int = 0


DropOutShapeInfo = SelectWithBytesMaskShapeInfo


@api("PadParams", Task.LIBRARY)
@dataclass
class PadParams:
    """The columns to add on each side, and their value."""

    left_pad: int = 0
    right_pad: int = 0
    pad_value: int = 0


@api("UnPadParams", Task.LIBRARY)
@dataclass
class UnPadParams:
    """The columns to drop. As on the chip, `left_pad` has no effect."""

    left_pad: int = 0
    right_pad: int = 0


@api("TransDataConfig", Task.LIBRARY)
@dataclass
class TransDataConfig:
    """The formats that `trans_data` converts from and to."""

    src_format: DataFormat = DataFormat.ND
    dst_format: DataFormat = DataFormat.ND


@api("TransDataParams", Task.LIBRARY)
@dataclass
class TransDataParams:
    """The shapes of src and dst without padding, or layouts that have them."""

    src_layout: Sequence[int] | Layout
    dst_layout: Sequence[int] | Layout

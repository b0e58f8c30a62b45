"""The structures that describe a high-level call. Where C++ gives one in braces, a tuple will do."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

__all__ = [
    *("AntiQuantShapeInfo", "CumSumAlgorithm", "CumSumConfig", "CumSumInfo", "DeQuantMode", "DequantParams"),
    *("DropOutShapeInfo", "LayerNormConfig", "LayerNormPara", "MeanParams", "NormalizeConfig", "NormalizePara"),
    *("PadParams", "Pattern", "QuantConfig", "ReducePattern", "SelectWithBytesMaskShapeInfo", "SoftMaxShapeInfo"),
    *("SoftmaxConfig", "SoftmaxMode", "SumParams", "TopKInfo", "TopKMode", "UnPadParams", "WelfordFinalizePara"),
    "WelfordUpdateParam",
]


@dataclass
class SoftMaxShapeInfo:
    """`src_k` is the padded length of a row, and `ori_src_k` the part of it that counts."""

    src_m: int = 0
    src_k: int = 0
    ori_src_m: int = 0
    ori_src_k: int = 0


class SoftmaxMode(IntEnum):
    SOFTMAX_NORMAL = 0  # a row's maximum and sum each fill a 32-byte block
    SOFTMAX_OUTPUT_WITHOUT_BRC = 1  # each is one element


@dataclass
class SoftmaxConfig:
    is_check_tiling: bool = True
    ori_src_m: int = 0
    ori_src_k: int = 0
    mode: SoftmaxMode = SoftmaxMode.SOFTMAX_NORMAL


class ReducePattern(IntEnum):
    AR = 0  # reduce the last axis
    RA = 1  # reduce the first


class Pattern:
    """C++ spells them `Pattern::Reduce::AR`."""

    Reduce = ReducePattern


@dataclass
class SumParams:
    """`outter` rows, `inner` elements apart, of which the first `n` count."""

    outter: int = 1
    inner: int = 0
    n: int = 0


MeanParams = TopKInfo = SumParams


class TopKMode(IntEnum):
    TOPK_NORMAL = 0
    TOPK_NSMALL = 1


@dataclass
class CumSumInfo:
    outter: int = 0
    inner: int = 0


class CumSumAlgorithm(IntEnum):
    CUMSUM_ALGORITHM_LINEBYLINE = 0
    CUMSUM_ALGORITHM_SKLANSKY = 1


@dataclass
class CumSumConfig:
    is_last_axis: bool = True
    is_reuse_source: bool = False
    output_last_row: bool = True
    algorithm: CumSumAlgorithm = CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE


@dataclass
class LayerNormPara:
    a_length: int = 0
    r_length: int = 0
    r_length_with_padding: int = 0


NormalizePara = LayerNormPara


@dataclass
class LayerNormConfig:
    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False
    is_output_rstd: bool = True


@dataclass
class NormalizeConfig:
    reduce_pattern: ReducePattern = ReducePattern.AR
    a_length: int = -1
    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False


@dataclass
class WelfordUpdateParam:
    rn_length: int = 0
    ab_length: int = 0
    ab_compute_length: int = 0
    n_rec: float = 0.0


@dataclass
class WelfordFinalizePara:
    rn_length: int = 0
    ab_length: int = 0
    head_count: int = 0
    head_count_length: int = 0
    tail_count: int = 0
    tail_count_length: int = 0
    ab_rec: float = 0.0
    r_rec: float = 0.0
    r_rec_with_correction: float = 0.0  # only the 950 reads it


@dataclass
class QuantConfig:
    """Sizes fixed at compile time, which take the place of the call's own. 0 leaves one open."""

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


@dataclass
class DequantParams:
    """`m` rows, `n` elements apart, of which the first `cal_count` count."""

    m: int = 0
    n: int = 0
    cal_count: int = 0


class DeQuantMode(IntEnum):
    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


@dataclass
class AntiQuantShapeInfo:
    offset_height: int = 0
    offset_width: int = 0
    scale_height: int = 0
    scale_width: int = 0


@dataclass
class SelectWithBytesMaskShapeInfo:
    first_axis: int = 0
    src_last_axis: int = 0
    mask_last_axis: int = 0


DropOutShapeInfo = SelectWithBytesMaskShapeInfo


@dataclass
class PadParams:
    left_pad: int = 0
    right_pad: int = 0
    pad_value: int = 0


@dataclass
class UnPadParams:
    left_pad: int = 0
    right_pad: int = 0

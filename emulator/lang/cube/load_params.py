"""The parameter structures of the loads into L1, L0A and L0B. Positional order is pyasc's, where it has the type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum

from ascemu.lang.api import Task, api


@api(cpp="FmatrixMode", task=Task.CUBE)
class FmatrixMode(IntEnum):
    """The two registers that describe a feature map."""

    FMATRIX_LEFT = 0
    FMATRIX_RIGHT = 1


@api(cpp="LoadData2DParams", task=Task.CUBE, cpp_aliases=("LoadData2dParams",), no_ops=("sid",))
@dataclass(slots=True)
class LoadData2DParams:
    """In 512-byte fractals. `src_stride` runs start to start, so 0 reads one fractal again; `dst_gap` is a gap."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    sid: int = 0
    dst_gap: int = 0
    if_transpose: bool = False
    addr_mode: int = 0


LoadData2dParams = LoadData2DParams


@api(cpp="LoadData2DParamsV2", task=Task.CUBE, no_ops=("sid",))
@dataclass(slots=True)
class LoadData2DParamsV2:
    """The 950's load of `m_step` × `k_step` fractals. Both strides run from one column of fractals to the next."""

    m_start_position: int = 0
    k_start_position: int = 0
    m_step: int = 0
    k_step: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    if_transpose: bool = False
    sid: int = 0


@api(cpp="LoadData2dTransposeParams", task=Task.CUBE, no_ops=("addr_mode",))
@dataclass(slots=True)
class LoadData2dTransposeParams:
    """The source counts in squares. `dst_gap` follows a square's first fractal, `dst_frac_gap` each of them.

    The vendor's library counts upwards whatever `addr_mode` says.
    """

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    dst_gap: int = 0
    dst_frac_gap: int = 0
    addr_mode: int = 0


@api(cpp="LoadData2dTransposeParamsV2", task=Task.CUBE)
@dataclass(slots=True)
class LoadData2dTransposeParamsV2:
    """The 950's form: the source counts in fractals, and those of a square lie `src_frac_gap` apart."""

    start_index: int = 0
    repeat_times: int = 0
    src_stride: int = 0
    dst_gap: int = 0
    dst_frac_gap: int = 0
    src_frac_gap: int = 0
    addr_mode: int = 0


@api(cpp="LoadData3DParamsV1", task=Task.CUBE, template=("T",))
@dataclass(slots=True)
class LoadData3DParamsV1:
    """The 310P's 3D load, a fractal to each repeat: along the filter's taps (mode 0), or down the pixels (mode 1).

    It starts with the filter's corner at `left_top_h`, `left_top_w`, which are negative inside the padding.
    """

    pad_list: Sequence[int] = (0, 0, 0, 0)
    l1_h: int = 0
    l1_w: int = 0
    c1_index: int = 0
    fetch_filter_w: int = 0
    fetch_filter_h: int = 0
    left_top_w: int = 0
    left_top_h: int = 0
    stride_w: int = 0
    stride_h: int = 0
    filter_w: int = 0
    filter_h: int = 0
    dilation_filter_w: int = 0
    dilation_filter_h: int = 0
    jump_stride: int = 0
    repeat_mode: int = 0
    repeat_time: int = 0
    c_size: int = 0
    pad_value: float = 0

    def __post_init__(self) -> None:
        if isinstance(self.pad_list, tuple):
            self.pad_list = list(self.pad_list)  # C++ sets its elements one by one


_WINDOW_IN_CPP = (
    *("pad_list", "l1_h", "l1_w", "channel_size", "k_extension", "m_extension", "k_start_pt", "m_start_pt"),
    *("stride_w", "stride_h", "filter_w", "filter_h", "dilation_filter_w", "dilation_filter_h"),
    *("en_transpose", "en_small_k", "pad_value"),
)


@api(
    cpp="LoadData3DParamsV2",
    task=Task.CUBE,
    template=("T",),
    constructors=(_WINDOW_IN_CPP, (*_WINDOW_IN_CPP, "filter_size_w", "filter_size_h", "f_matrix_ctrl")),
)
@dataclass(slots=True)
class LoadData3DParamsV2:
    """A feature map, a filter, and the window of their unrolled matrix. `pad_list` is left, right, top, bottom."""

    pad_list: Sequence[int] = (0, 0, 0, 0)
    l1_h: int = 1
    l1_w: int = 1
    channel_size: int = 1
    k_extension: int = 1
    m_extension: int = 1
    k_start_pt: int = 0
    m_start_pt: int = 0
    stride_w: int = 1
    stride_h: int = 1
    filter_w: int = 1
    filter_h: int = 1
    dilation_filter_w: int = 1
    dilation_filter_h: int = 1
    en_transpose: bool = False
    pad_value: float = 0
    filter_size_w: bool = False
    filter_size_h: bool = False
    f_matrix_ctrl: bool = False
    _: KW_ONLY
    en_small_k: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.pad_list, tuple):
            self.pad_list = list(self.pad_list)  # C++ sets its elements one by one


@api(cpp="LoadData3DParamsV2Pro", task=Task.CUBE)
@dataclass(slots=True)
class LoadData3DParamsV2Pro:
    """The same load with packed fields. The feature map and the padding come from their registers.

    From the lowest bits, `ext_config` holds k_extension, m_extension, k_start_pt and m_start_pt in 16 bits each, and
    `filter_config` the stride, filter size and dilation, width before height, in 8 bits each.
    """

    channel_size: int = 0
    en_transpose: bool = False
    en_small_k: bool = False
    filter_size_w: bool = False
    filter_size_h: bool = False
    f_matrix_ctrl: bool = False
    ext_config: int = 0
    filter_config: int = 0x010101010101


@api(cpp="IsResetLoad3dConfig", task=Task.CUBE)
@dataclass(frozen=True, slots=True)
class IsResetLoad3dConfig:
    """Whether a 3D load sets the feature map and padding registers from its own parameters."""

    is_set_f_matrix: bool = True
    is_set_padding: bool = True


@api(cpp="LoadDataRepeatParam", task=Task.CUBE, constructors=(("repeat_stride", "repeat_time", "repeat_mode"),))
@dataclass(slots=True)
class LoadDataRepeatParam:
    """Repeats of a 3D load: down the matrix in steps of 16 rows (mode 0), or across it in fractals (mode 1)."""

    repeat_time: int = 1
    repeat_stride: int = 0
    repeat_mode: int = 0


@api(cpp="LoadDataRepeatParamWithStride", task=Task.CUBE)
@dataclass(slots=True)
class LoadDataRepeatParamWithStride:
    """The same on the 950, with the fractals from one column of the result to the next in `dst_stride`."""

    repeat_stride: int = 0
    repeat_time: int = 1
    repeat_mode: int = 0
    dst_stride: int = 0


@api(
    cpp="InitConstValueParams",
    task=Task.CUBE,
    template=("T",),
    constructors=(("repeat_times", "init_value"), ("repeat_times", "block_num", "dst_gap", "init_value")),
)
@dataclass(slots=True)
class InitConstValueParams:
    """Blocks and gaps are 32 bytes in L1, and 512 in L0A and L0B. On the 310P each repeat is 512 bytes."""

    repeat_times: int = 0
    block_num: int = 0
    dst_gap: int = 0
    init_value: float = 0

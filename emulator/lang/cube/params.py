"""The parameter structures and enumerations of the cube instructions. Positional order is pyasc's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import Any

from ascemu.isa.instructions.cube.fixpipe import QuantModes

__all__ = [
    "CFG_NZ",
    "CFG_ROW_MAJOR",
    "CO2Layout",
    "DataCopyCO12DstParams",
    "FixpipeConfig",
    "FixpipeParamsV220",
    "FmatrixMode",
    "HF32Mode",
    "HF32TransMode",
    "InitConstValueParams",
    "IsResetLoad3dConfig",
    "LoadData2DParams",
    "LoadData2dParams",
    "LoadData2dTransposeParams",
    "LoadData3DParamsV2",
    "LoadData3DParamsV2Pro",
    "LoadDataRepeatParam",
    "MmadParams",
    "QuantMode_t",
    "QuantModes",
]

QuantMode_t = QuantModes


class CO2Layout(IntEnum):
    NZ = 0
    ROW_MAJOR = 1
    COLUMN_MAJOR = 2


class FmatrixMode(IntEnum):
    FMATRIX_LEFT = 0
    FMATRIX_RIGHT = 1


class HF32Mode(IntEnum):
    """Numbered to agree with the older calls, which take a bool."""

    DISABLE = 0
    ENABLE = 1


class HF32TransMode(IntEnum):
    NEAREST_EVEN = 0
    NEAREST_ZERO = 1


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


@dataclass(slots=True)
class LoadData2dTransposeParams:
    """The source counts in squares. `dst_gap` follows a square's first fractal, `dst_frac_gap` each of them."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    dst_gap: int = 0
    dst_frac_gap: int = 0
    addr_mode: int = 0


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


@dataclass(frozen=True, slots=True)
class IsResetLoad3dConfig:
    """Whether a 3D load sets the feature map and padding registers from its own parameters."""

    is_set_f_matrix: bool = True
    is_set_padding: bool = True


@dataclass(slots=True)
class LoadDataRepeatParam:
    """Repeats of a 3D load: down the matrix in steps of 16 rows (mode 0), or across it in fractals (mode 1)."""

    repeat_time: int = 1
    repeat_stride: int = 0
    repeat_mode: int = 0


@dataclass(slots=True)
class InitConstValueParams:
    """Blocks and gaps are 32 bytes in L1, and 512 in L0A and L0B."""

    repeat_times: int = 0
    block_num: int = 0
    dst_gap: int = 0
    init_value: float = 0


@dataclass(slots=True, init=False)
class MmadParams:
    """C starts from zero unless `cmatrix_init_val` is false: then from the bias if there is one, else from itself.

    Six positional arguments are m, n, k, unit_flag, cmatrix_source and cmatrix_init_val, as in C++.
    """

    m: int
    n: int
    k: int
    is_bias: bool
    fm_offset: int
    en_ssparse: bool
    en_winograd_a: bool
    en_winograd_b: bool
    unit_flag: int
    cmatrix_source: bool
    cmatrix_init_val: bool
    k_direction_align: bool

    def __init__(
        self,
        m: int = 0,
        n: int = 0,
        k: int = 0,
        *more: Any,
        is_bias: bool = False,
        fm_offset: int = 0,
        en_ssparse: bool = False,
        en_winograd_a: bool = False,
        en_winograd_b: bool = False,
        unit_flag: int = 0,
        cmatrix_source: bool = False,
        cmatrix_init_val: bool = True,
        k_direction_align: bool = False,
    ) -> None:
        self.m, self.n, self.k, self.is_bias, self.fm_offset = m, n, k, is_bias, fm_offset
        self.en_ssparse, self.en_winograd_a, self.en_winograd_b = en_ssparse, en_winograd_a, en_winograd_b
        self.unit_flag, self.cmatrix_source, self.cmatrix_init_val = unit_flag, cmatrix_source, cmatrix_init_val
        self.k_direction_align = k_direction_align
        if more:
            names = _MMAD_FIELDS[8:] if len(more) == 3 else _MMAD_FIELDS[3:]
            if len(more) > len(names):
                raise TypeError(f"MmadParams takes at most {len(_MMAD_FIELDS)} arguments")
            for name, value in zip(names, more, strict=False):
                setattr(self, name, value)


_MMAD_FIELDS = tuple(MmadParams.__annotations__)


@dataclass(frozen=True, slots=True)
class FixpipeConfig:
    layout: CO2Layout = CO2Layout.ROW_MAJOR

    @classmethod
    def cfg_nz(cls) -> FixpipeConfig:
        return CFG_NZ

    @classmethod
    def cfg_row_major(cls) -> FixpipeConfig:
        return CFG_ROW_MAJOR


CFG_NZ = FixpipeConfig(CO2Layout.NZ)
CFG_ROW_MAJOR = FixpipeConfig(CO2Layout.ROW_MAJOR)


@dataclass(slots=True)
class FixpipeParamsV220:
    """`src_stride` is the rows between L0C's columns of fractals.

    `dst_stride` is the elements in a row of ND output, or the 32-byte blocks between columns of fractals of NZ output.
    """

    n_size: int = 0
    m_size: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: int = 0
    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0
    relu_en: bool = False
    unit_flag: int = 0
    is_channel_split: bool = False

    def __post_init__(self) -> None:
        """C++ passes relu_en fifth, where pyasc has quant_pre. A bool there tells them apart."""
        fifth: Any = self.quant_pre
        if type(fifth) is bool:
            given: Any = (
                self.quant_pre,
                self.deq_scalar,
                self.nd_num,
                self.src_nd_stride,
                self.dst_nd_stride,
                self.relu_en,
            )
            if not isinstance(self.deq_scalar, QuantModes):  # the form with five arguments
                given = (self.quant_pre, QuantModes.NoQuant, 0, 1, 0, 0)
            self.relu_en, self.quant_pre, self.deq_scalar, self.nd_num, self.src_nd_stride, self.dst_nd_stride = given


@dataclass(slots=True)
class DataCopyCO12DstParams:
    """Fixpipe as a DataCopy: the quantisation words and the ND counts come from their registers."""

    n_size: int = 0
    m_size: int = 0
    dst_stride: int = 0
    src_stride: int = 0
    quant_pre: QuantModes = QuantModes.NoQuant
    relu_pre: int = 0
    channel_split: bool = False
    nz2nd_en: bool = False
    unit_flag: int = 0
    sid: int = 0

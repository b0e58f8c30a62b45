"""The parameter structures of Mmad and Fixpipe. Positional order is pyasc's, where it has the type."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import QuantModes
from ascemu.lang.api import Task, api
from ascemu.lang.copy_params import field_alias

QuantMode_t = api(cpp="QuantMode_t", task=Task.CUBE)(QuantModes)


@api(cpp="CO2Layout", task=Task.CUBE)
class CO2Layout(IntEnum):
    """The layout in which Fixpipe writes C."""

    NZ = 0
    ROW_MAJOR = 1
    COLUMN_MAJOR = 2


@api(cpp="HF32Mode", task=Task.CUBE)
class HF32Mode(IntEnum):
    """Numbered to agree with the older calls, which take a bool."""

    DISABLE = 0
    ENABLE = 1


@api(cpp="HF32TransMode", task=Task.CUBE)
class HF32TransMode(IntEnum):
    """Where ties go in the rounding to HF32."""

    NEAREST_EVEN = 0
    NEAREST_ZERO = 1


_MMAD_WITH_SOURCE = ("unit_flag", "cmatrix_source", "cmatrix_init_val")
_MMAD_WITH_BIAS = ("is_bias", "fm_offset", "en_ssparse", "en_winograd_a", "en_winograd_b")
_MMAD_IN_PYASC = (*_MMAD_WITH_BIAS, *_MMAD_WITH_SOURCE, "k_direction_align")


@api(
    cpp="MmadParams",
    task=Task.CUBE,
    constructors=(("m", "n", "k", *_MMAD_WITH_SOURCE), ("m", "n", "k", *_MMAD_WITH_BIAS)),
)
@dataclass(slots=True, init=False)
class MmadParams:
    """C starts from zero unless `cmatrix_init_val` is false: then from the bias if there is one, else from itself.

    Six positional arguments are m, n, k, unit_flag, cmatrix_source and cmatrix_init_val, as in C++. `fm_offset` and
    the sparse and Winograd switches are no-ops from A2 on, and are refused on the 310P.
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
    disable_gemv: bool

    def __init__(
        self,
        m: int = 0,
        n: int = 0,
        k: int = 0,
        *more: int,
        is_bias: bool = False,
        fm_offset: int = 0,
        en_ssparse: bool = False,
        en_winograd_a: bool = False,
        en_winograd_b: bool = False,
        unit_flag: int = 0,
        cmatrix_source: bool = False,
        cmatrix_init_val: bool = True,
        k_direction_align: bool = False,
        disable_gemv: bool = False,
    ) -> None:
        self.m, self.n, self.k, self.is_bias, self.fm_offset = m, n, k, is_bias, fm_offset
        self.en_ssparse, self.en_winograd_a, self.en_winograd_b = en_ssparse, en_winograd_a, en_winograd_b
        self.unit_flag, self.cmatrix_source, self.cmatrix_init_val = unit_flag, cmatrix_source, cmatrix_init_val
        self.k_direction_align, self.disable_gemv = k_direction_align, disable_gemv
        if more:
            names = _MMAD_WITH_SOURCE if len(more) == len(_MMAD_WITH_SOURCE) else _MMAD_IN_PYASC
            if len(more) > len(names):
                raise Fault("dtype", f"MmadParams takes at most {3 + len(names)} arguments by position")
            for name, value in zip(names, more, strict=False):
                setattr(self, name, value)


@api(cpp="FixpipeConfig", task=Task.CUBE, keywords={"format": "layout", "isToUB": "is_to_ub"})
@dataclass(frozen=True, slots=True)
class FixpipeConfig:
    """The layout of Fixpipe's output, and on the 950 whether it goes to UB."""

    layout: CO2Layout = CO2Layout.ROW_MAJOR
    is_to_ub: bool = False

    @classmethod
    def cfg_nz(cls) -> FixpipeConfig:
        return CFG_NZ

    @classmethod
    def cfg_row_major(cls) -> FixpipeConfig:
        return CFG_ROW_MAJOR


CFG_NZ = FixpipeConfig(CO2Layout.NZ)
CFG_ROW_MAJOR = FixpipeConfig(CO2Layout.ROW_MAJOR)
CFG_COLUMN_MAJOR = FixpipeConfig(CO2Layout.COLUMN_MAJOR)

_SIZES = ("n_size", "m_size", "src_stride", "dst_stride")
_AFTER_RELU = ("quant_pre", "deq_scalar", "nd_num", "src_nd_stride", "dst_nd_stride", "unit_flag")


@api(
    cpp="FixpipeParamsV220",
    task=Task.CUBE,
    constructors=(
        (*_SIZES, "relu_en"),
        (*_SIZES, "relu_en", *_AFTER_RELU),
        (*_SIZES, "relu_en", *_AFTER_RELU, "is_channel_split"),
    ),
)
@dataclass(slots=True)
class FixpipeParamsV220:
    """`src_stride` is the rows between L0C's columns of fractals.

    `dst_stride` is the elements in a row of ND output, or the 32-byte blocks between columns of fractals of NZ output.
    A bool in fifth place is `relu_en`, and the rest then follow in C++'s order.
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
        fifth: Any = self.quant_pre
        if type(fifth) is not bool:
            return
        if isinstance(self.deq_scalar, QuantModes):  # five more follow, each one place later than in pyasc
            self.quant_pre, self.deq_scalar, self.nd_num = self.deq_scalar, self.nd_num, self.src_nd_stride
            self.src_nd_stride, self.dst_nd_stride = self.dst_nd_stride, self.relu_en
        else:
            self.quant_pre = QuantModes.NoQuant
        self.relu_en = fifth


@api(
    cpp="Nz2NdParams",
    task=Task.CUBE,
    cpp_aliases=("Nz2DnParams",),
    keywords={"dnNum": "nd_num", "srcNzMatrixStride": "src_nd_stride", "dstDnMatrixStride": "dst_nd_stride"},
)
@dataclass(slots=True)
class Nz2NdParams:
    """How many matrices the 950's Fixpipe moves, and their distance: in L0C in rows of 16, and in dst in elements.

    Column-major output reads every `src_nz_c0_stride`-th row, and has its own names for the other three fields.
    """

    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0
    src_nz_c0_stride: int = 0

    dn_num = field_alias("nd_num")
    src_nz_matrix_stride = field_alias("src_nd_stride")
    dst_dn_matrix_stride = field_alias("dst_nd_stride")


Nz2DnParams = Nz2NdParams


@api(
    cpp="FixpipeParamsArch3510",
    task=Task.CUBE,
    cpp_aliases=("FixpipeParamsC310",),
    template=("FORMAT",),
    constructors=(_SIZES,),
)
@dataclass(slots=True)
class FixpipeParamsArch3510:
    """The 950's form, in which `dst_stride` always counts elements.

    Into UB, `dual_dst_ctl` 1 splits C's rows between the two vector cores, 2 splits its columns, and 0 sends all of
    it to `sub_block_id`.
    """

    n_size: int = 0
    m_size: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: int = 0
    relu_en: bool = False
    unit_flag: int = 0
    dual_dst_ctl: int = 0
    sub_block_id: int = 0
    params: Nz2NdParams = field(default_factory=Nz2NdParams)
    is_channel_split: bool = False


FixpipeParamsC310 = FixpipeParamsArch3510


@api(
    cpp="DataCopyCO12DstParams",
    task=Task.CUBE,
    keywords={"nz2ndEn": "nz2nd_en"},
    constructors=(
        ("n_size", "m_size", "dst_stride", "src_stride", "quant_pre", "relu_pre", "channel_split", "nz2nd_en"),
    ),
    no_ops=("sid",),
)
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

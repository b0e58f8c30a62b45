"""The enumerations and parameter classes of the vector API, numbered and ordered as in Ascend C."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from ascemu.isa.dtypes import DType
from ascemu.isa.instructions.vector.compare import CMPMODE, SelMode
from ascemu.isa.instructions.vector.folding import ReduceType
from ascemu.isa.instructions.vector.numerics import RoundMode
from ascemu.isa.instructions.vector.reduce import ReduceOrder
from ascemu.isa.instructions.vector.transpose import ROWS, TransposeType

__all__ = [
    "CMPMODE",
    "MASK_PLACEHOLDER",
    "MASK_PLACEHOLDER_LIST",
    "NCHW_CONV_ADDR_LIST_SIZE",
    "SELMODE",
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CopyRepeatParams",
    "GatherMaskMode",
    "GatherMaskParams",
    "GatherRepeatParams",
    "MaskMode",
    "MrgSort4Info",
    "MrgSortSrcList",
    "ReduceOrder",
    "ReduceType",
    "RoundMode",
    "SaturationMode",
    "SelMode",
    "TransDataTo5HDParams",
    "TransposeParamsExt",
    "TransposeType",
    "UnaryRepeatParams",
    "VdeqInfo",
]

SELMODE = SelMode
NCHW_CONV_ADDR_LIST_SIZE = ROWS
MASK_PLACEHOLDER = 0
MASK_PLACEHOLDER_LIST = (0, 0)


class MaskMode(IntEnum):
    NORMAL = 0
    COUNTER = 1


class GatherMaskMode(IntEnum):
    DEFAULT = 0


class SaturationMode(IntEnum):
    FLOAT = 0
    INT = 2
    CAST = 3


@dataclass(slots=True)
class BinaryRepeatParams:
    """Strides, start to start, in 32-byte blocks: between the blocks of a repeat, and between repeats."""

    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = 8
    src0_rep_stride: int = 8
    src1_rep_stride: int = 8

    def strides(self) -> tuple[Any, ...]:
        return (
            self.dst_blk_stride,
            self.src0_blk_stride,
            self.src1_blk_stride,
            self.dst_rep_stride,
            self.src0_rep_stride,
            self.src1_rep_stride,
        )


@dataclass(slots=True)
class UnaryRepeatParams:
    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8

    def strides(self) -> tuple[Any, ...]:
        return self.dst_blk_stride, self.src_blk_stride, self.dst_rep_stride, self.src_rep_stride


@dataclass(slots=True)
class CopyRepeatParams:
    dst_stride: int = 0
    src_stride: int = 0
    dst_repeat_size: int = 0
    src_repeat_size: int = 0

    def strides(self) -> tuple[Any, ...]:
        return self.dst_stride, self.src_stride, self.dst_repeat_size, self.src_repeat_size


@dataclass(slots=True)
class BrcbRepeatParams:
    dst_blk_stride: int = 1
    dst_rep_stride: int = 8

    def strides(self) -> tuple[Any, ...]:
        return self.dst_blk_stride, self.dst_rep_stride


class GatherRepeatParams(BrcbRepeatParams):
    __slots__ = ()


@dataclass(slots=True)
class GatherMaskParams:
    src0_block_stride: int = 1
    repeat_times: int = 1
    src0_repeat_stride: int = 0
    src1_repeat_stride: int = 0


@dataclass(slots=True)
class TransDataTo5HDParams:
    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: int = 1
    dst_rep_stride: int = 0
    src_rep_stride: int = 0


@dataclass(slots=True)
class TransposeParamsExt:
    n_size: int = 0
    c_size: int = 0
    h_size: int = 0
    w_size: int = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


@dataclass(slots=True)
class MrgSort4Info:
    """Lengths are in records. `valid_bit` is 3, 7 or 15, for two, three or four lists."""

    element_lengths: Sequence[int] = field(default_factory=lambda: [0] * 4)
    if_exhausted_suspension: bool = False
    valid_bit: int = 15
    repeat_times: int = 1


class MrgSortSrcList:
    """Up to four sorted lists. pyasc puts a dtype before them, and C++ does not."""

    def __init__(
        self, *lists: Any, dtype: Any = None, src1: Any = None, src2: Any = None, src3: Any = None, src4: Any = None
    ) -> None:
        given = [each for each in lists if not isinstance(each, DType)]
        self.src1, self.src2, self.src3, self.src4 = (*given, *(src1, src2, src3, src4)[len(given) :])[:4]


class VdeqInfo:
    """Sixteen sets of quantisation parameters, one for each lane of a block. The `vdeq_` keywords are C++'s."""

    def __init__(
        self,
        scale: Sequence[float] = (),
        offset: Sequence[int] = (),
        sign_mode: Sequence[bool] = (),
        *,
        vdeq_scale: Sequence[float] = (),
        vdeq_offset: Sequence[int] = (),
        vdeq_sign_mode: Sequence[bool] = (),
    ) -> None:
        self.scale = [*scale, *vdeq_scale]
        self.offset = [*offset, *vdeq_offset]
        self.sign_mode = [*sign_mode, *vdeq_sign_mode]

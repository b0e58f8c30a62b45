"""The enumerations and parameter classes of the vector API, numbered and ordered as in Ascend C."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, overload

from ascemu.isa.dtypes import DType
from ascemu.isa.instructions.vector.compare import SelMode
from ascemu.isa.instructions.vector.transpose import ROWS, TransposeType
from ascemu.lang.api import Task, api
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor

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


@api(cpp="BinaryRepeatParams", task=Task.ARITHMETIC)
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


@api(cpp="UnaryRepeatParams", task=Task.ARITHMETIC)
@dataclass(slots=True)
class UnaryRepeatParams:
    """`BinaryRepeatParams` for one source."""

    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8

    def strides(self) -> tuple[Any, ...]:
        return self.dst_blk_stride, self.src_blk_stride, self.dst_rep_stride, self.src_rep_stride


@api(cpp="CopyRepeatParams", task=Task.REARRANGING)
@dataclass(slots=True)
class CopyRepeatParams:
    """The strides of `copy`, start to start and in 32-byte blocks: between blocks, and then between repeats."""

    dst_stride: int = 0
    src_stride: int = 0
    dst_repeat_size: int = 0
    src_repeat_size: int = 0

    def strides(self) -> tuple[Any, ...]:
        return self.dst_stride, self.src_stride, self.dst_repeat_size, self.src_repeat_size


@api(cpp="BrcbRepeatParams", task=Task.REARRANGING)
@dataclass(slots=True)
class BrcbRepeatParams:
    """The strides of `brcb`'s destination, in 32-byte blocks."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8

    def strides(self) -> tuple[Any, ...]:
        return self.dst_blk_stride, self.dst_rep_stride


@api(cpp="GatherRepeatParams", task=Task.REARRANGING)
@dataclass(slots=True)
class GatherRepeatParams(BrcbRepeatParams):
    """The strides of `gatherb`'s destination, in 32-byte blocks."""


@api(cpp="GatherMaskParams", task=Task.COMPARISON)
@dataclass(slots=True)
class GatherMaskParams:
    """The repeats of `gather_mask`, and its strides in 32-byte blocks. src1 is the tensor of pattern bits."""

    src0_block_stride: int = 1
    repeat_times: int = 1
    src0_repeat_stride: int = 0
    src1_repeat_stride: int = 0


@api(cpp="TransDataTo5HDParams", task=Task.REARRANGING)
@dataclass(slots=True)
class TransDataTo5HDParams:
    """Strides are in 32-byte blocks. The halves say where in each block 8-bit data lies."""

    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: int = 1
    dst_rep_stride: int = 0
    src_rep_stride: int = 0


@api(cpp="TransposeParamsExt", task=Task.REARRANGING)
@dataclass(slots=True)
class TransposeParamsExt:
    """The shape that `transpose` works on, and what it does."""

    n_size: int = 0
    c_size: int = 0
    h_size: int = 0
    w_size: int = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


@api(cpp="MrgSort4Info", task=Task.SORTING)
@dataclass(slots=True)
class MrgSort4Info:
    """Lengths are in records. `valid_bit` is 3, 7 or 15, for two, three or four lists."""

    element_lengths: Sequence[int] = field(default_factory=lambda: [0] * 4)
    if_exhausted_suspension: bool = False
    valid_bit: int = 15
    repeat_times: int = 1


@api(cpp="MrgSortSrcList", task=Task.SORTING, template=("T",))
@dataclass(init=False)
class MrgSortSrcList:
    """Up to four sorted lists. pyasc puts their dtype before them, and C++ does not."""

    src1: LocalTensor | None = None
    src2: LocalTensor | None = None
    src3: LocalTensor | None = None
    src4: LocalTensor | None = None

    # fmt: off
    @overload
    def __init__(self, src1: LocalTensor | None = None, src2: LocalTensor | None = None,
                 src3: LocalTensor | None = None, src4: LocalTensor | None = None) -> None: ...
    @overload
    def __init__(self, dtype: DType, src1: LocalTensor | None = None, src2: LocalTensor | None = None,
                 src3: LocalTensor | None = None, src4: LocalTensor | None = None) -> None: ...
    # fmt: on
    def __init__(self, *args: Any, **named: Any) -> None:
        given = bind(MrgSortSrcList, args, named)
        self.src1, self.src2, self.src3, self.src4 = given["src1"], given["src2"], given["src3"], given["src4"]


@api(
    cpp="VdeqInfo",
    task=Task.CONVERSION,
    keywords={"vdeqScale": "scale", "vdeqOffset": "offset", "vdeqSignMode": "sign_mode"},
)
@dataclass(slots=True)
class VdeqInfo:
    """Sixteen sets of quantisation parameters, one for each lane of a block."""

    scale: Sequence[float] = ()
    offset: Sequence[int] = ()
    sign_mode: Sequence[bool] = ()


# A tuple stands for a structure, as braces do in C++.
Braces = tuple[Any, ...]
BinaryStrides = BinaryRepeatParams | Braces
UnaryStrides = UnaryRepeatParams | Braces

"""The enumerations and parameter classes of the vector API, numbered and ordered as in Ascend C."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascemu.isa.rows.vector.numerics import RoundMode

__all__ = [
    "MASK_PLACEHOLDER",
    "MASK_PLACEHOLDER_LIST",
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CopyRepeatParams",
    "MaskMode",
    "RoundMode",
    "SaturationMode",
    "UnaryRepeatParams",
    "VdeqInfo",
]

MASK_PLACEHOLDER = 0
MASK_PLACEHOLDER_LIST = (0, 0)


class MaskMode(IntEnum):
    NORMAL = 0
    COUNTER = 1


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

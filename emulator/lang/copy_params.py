"""The parameter structures of the copies. A `stride` between bursts is a gap: from one's end to the next's start."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, overload

import numpy as np

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.through_ub import DeqScale
from ascemu.lang.api import Task, api


def field_alias(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


@api(cpp="DataCopyParams", task=Task.COPIES, keywords={"srcGap": "src_stride", "dstGap": "dst_stride"})
@dataclass(slots=True)
class DataCopyParams:
    """Bursts. `data_copy` counts all in 32-byte blocks; `data_copy_pad` counts as with DataCopyExtParams."""

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0

    src_gap = field_alias("src_stride")
    dst_gap = field_alias("dst_stride")


@api(cpp="DataCopyExtParams", task=Task.COPIES, no_ops=("rsv",))
@dataclass(slots=True)
class DataCopyExtParams:
    """Bursts of `block_len` bytes. A gap is in bytes in GM and in 32-byte blocks in UB."""

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    rsv: int = 0


@api(cpp="DataCopyPadParams", task=Task.COPIES)
@dataclass(slots=True)
class DataCopyPadParams:
    """Pads are in elements. `padding_value` is a uint64 that holds the element's bits, so 1.0 in half is 0x3C00."""

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: int = 0


@api(cpp="DataCopyPadExtParams", task=Task.COPIES, template=("dtype",))
@dataclass(slots=True, init=False)
class DataCopyPadExtParams:
    """Pads are in elements, and `padding_value` is a number of the tensor's type. The leading `dtype` is optional."""

    dtype: DType | None
    is_pad: bool
    left_padding: int
    right_padding: int
    padding_value: float

    @overload
    def __init__(
        self,
        dtype: DType,
        is_pad: bool = False,
        left_padding: int = 0,
        right_padding: int = 0,
        padding_value: float = 0,
    ) -> None: ...
    @overload
    def __init__(
        self, is_pad: bool = False, left_padding: int = 0, right_padding: int = 0, padding_value: float = 0
    ) -> None: ...
    def __init__(
        self,
        *args: Any,
        dtype: Any = None,
        is_pad: bool = False,
        left_padding: int = 0,
        right_padding: int = 0,
        padding_value: float = 0,
    ) -> None:
        # Kernels make one for each tile, so this does not go through `bind`.
        if args and not isinstance(args[0], int | np.integer | np.bool_):
            dtype, args = args[0], args[1:]
        self.dtype = None if dtype is None else as_dtype(dtype)
        fields: tuple[Any, ...] = (*args, *(is_pad, left_padding, right_padding, padding_value)[len(args) :])
        if len(fields) > 4:
            raise Fault("dtype", f"DataCopyPadExtParams has four fields after its type, not {len(fields)}")
        self.is_pad, self.left_padding, self.right_padding, self.padding_value = fields


@api(cpp="Nd2NzParams", task=Task.COPIES)
@dataclass(slots=True)
class Nd2NzParams:
    """`nd_num` matrices of `n_value` rows by `d_value` elements. Strides run start to start.

    `dst_nz_c0_stride` and `dst_nz_n_stride` are in 32-byte blocks, the others in elements.
    """

    nd_num: int = 0
    n_value: int = 0
    d_value: int = 0
    src_nd_matrix_stride: int = 0
    src_d_value: int = 0
    dst_nz_c0_stride: int = 0
    dst_nz_n_stride: int = 0
    dst_nz_matrix_stride: int = 0


@api(cpp="Nz2NdParamsFull", task=Task.COPIES)
@dataclass(slots=True)
class Nz2NdParamsFull:
    """The way back. `src_nd_matrix_stride` is in units of 256 elements, `src_n_stride` of 16, the others of one."""

    nd_num: int = 1
    n_value: int = 0
    d_value: int = 0
    src_nd_matrix_stride: int = 1
    src_n_stride: int = 0
    dst_d_stride: int = 0
    dst_nd_matrix_stride: int = 1


@api(cpp="SliceInfo", task=Task.COPIES)
@dataclass(slots=True)
class SliceInfo:
    """One axis of a sliced copy, the innermost first. `end_index` is included, and `stride` is the gap between picks.

    Along the innermost axis a pick is `burst_len` blocks of 32 bytes; along the others `burst_len` is 1.
    """

    start_index: int = 0
    end_index: int = 31
    stride: int = 0
    burst_len: int = 32
    shape_value: int = 0


class BlockMode(IntEnum):
    BLOCK_MODE_NORMAL = 0
    BLOCK_MODE_MATRIX = 1
    BLOCK_MODE_VECTOR = 2
    BLOCK_MODE_SMALL_CHANNEL = 3
    BLOCK_MODE_DEPTHWISE = 4


class pad_t(IntEnum):
    PAD_NONE = 0
    PAD_MODE1 = 1
    PAD_MODE2 = 2
    PAD_MODE3 = 3
    PAD_MODE4 = 4
    PAD_MODE5 = 5
    PAD_MODE6 = 6
    PAD_MODE7 = 7
    PAD_MODE8 = 8


@api(
    cpp="DataCopyEnhancedParams",
    task=Task.COPIES,
    keywords={
        "deqValue": "deq_value_in",
        "sidStoreMode": "sid_store_mode_in",
        "isRelu": "is_relu_in",
        "padMode": "pad_mode_in",
        "padValue": "pad_value_in",
    },
)
@dataclass(slots=True)
class DataCopyEnhancedParams:
    """How the 310P converts C on its way from L0C to UB. Other copies ignore it, as the chip does."""

    block_mode: BlockMode = BlockMode.BLOCK_MODE_NORMAL
    deq_scale: DeqScale = DeqScale.DEQ_NONE
    deq_value_in: int = 0
    sid_store_mode_in: int = 0
    is_relu_in: bool = False
    pad_mode_in: pad_t = pad_t.PAD_NONE
    pad_value_in: int = 0
    deq_tensor_addr: int = 0

    deq_value = field_alias("deq_value_in")
    sid_store_mode = field_alias("sid_store_mode_in")
    is_relu = field_alias("is_relu_in")
    pad_mode = field_alias("pad_mode_in")
    pad_value = field_alias("pad_value_in")

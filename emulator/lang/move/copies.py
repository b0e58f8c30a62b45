"""DataCopy and DataCopyPad: each picks its form from the memories of its tensors and the type of its parameters."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

import numpy as np

from ascemu.isa.dtypes import DType, as_dtype, float32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.rows.move.fractal import ND_TO_NZ, NZ_TO_ND
from ascemu.isa.rows.move.padded import PAD_IN, PAD_OUT, SET_PAD_VALUE
from ascemu.isa.rows.move.plain import MOVE, MOVE_BURSTS
from ascemu.isa.table import Field
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import TPosition
from ascemu.lang.move.atomics import atomic_mode
from ascemu.lang.move.params import (
    DataCopyEnhancedParams,
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    Nd2NzParams,
    Nz2NdParamsFull,
)
from ascemu.lang.move.slices import copy_slices
from ascemu.lang.tensor import Tensor

# GM, UB and L1 are numbered 0, 1 and 2. So a pair of memories with a lower sum is one that a single copy joins.
_INDIRECT = Space.UB + Space.L1
_UB = Space.UB
_INTEGERS = frozenset((int, np.int32, np.int64, np.uint32, np.uint64))
# The overloads' own names for the arguments after `src`, in an order that suits every overload.
_KEYWORDS = (
    *("cal_count", "repeat_params", "intri_params", "enhanced_params"),
    *("slice_list1", "dst_slice_info", "slice_list2", "src_slice_info", "dim_value"),
)
_16_BITS = Field("a field of DataCopyParams", 65535, mend="use DataCopyExtParams")


def data_copy(dst: Tensor, src: Tensor, count: Any = None, *args: Any, **kwargs: Any) -> None:
    """Copy whole 32-byte blocks between memories.

    data_copy(dst, src, count)                            elements, rounded down to 32 bytes
    data_copy(dst, src, DataCopyParams(...))              bursts with gaps
    data_copy(local, gm, Nd2NzParams(...))                row-major to fractal
    data_copy(gm, ub, Nz2NdParamsFull(...))               fractal to row-major
    data_copy(dst, src, dst_slices, src_slices, axes)     lists of SliceInfo
    """
    core = current()
    try:
        direct = dst._type.space + src._type.space < _INDIRECT and not args and not kwargs
    except AttributeError:
        direct = False
    if direct:
        kind = type(count)
        if kind in _INTEGERS:
            core.issue(MOVE, (count, (core.registers.atomic and atomic_mode(core)) or 0), dst, src)
            return
        if kind is DataCopyParams:
            atomic = (core.registers.atomic and atomic_mode(core)) or 0
            fields = (count.block_count, count.block_len, count.src_stride, count.dst_stride, atomic)
            core.issue(MOVE_BURSTS, fields, dst, src)
            return
        if kind is Nd2NzParams:
            core.issue(ND_TO_NZ, _nd2nz_fields(count), dst, src)
            return
    _copy_otherwise(core, dst, src, args if count is None else (count, *args), kwargs)


def _nd2nz_fields(p: Nd2NzParams) -> tuple[int, ...]:
    return (
        p.nd_num,
        p.n_value,
        p.d_value,
        p.src_nd_matrix_stride,
        p.src_d_value,
        p.dst_nz_c0_stride,
        p.dst_nz_n_stride,
        p.dst_nz_matrix_stride,
    )


def _copy_otherwise(core: Core, dst: Tensor, src: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    target, source = operand_type(dst, "DataCopy: dst").space, operand_type(src, "DataCopy: src").space
    if max(target, source) > Space.L1:
        from ascemu.lang.cube.copies import copy_cube

        copy_cube(dst, src, *args, **kwargs)
        return
    _refuse_ub_to_l1("DataCopy", source, target)
    args += tuple(kwargs.pop(name) for name in _KEYWORDS if name in kwargs)
    if len(args) == 2 and isinstance(args[1], DataCopyEnhancedParams):
        args = args[:1]
    if kwargs:
        raise Fault("dtype", f"DataCopy has no argument {next(iter(kwargs))!r}")
    if len(args) in (2, 3) and isinstance(args[0], list | tuple):
        copy_slices(dst, src, *args)
    elif len(args) != 1:
        raise Fault(
            "dtype", "DataCopy takes dst, src and then a count, a parameter structure or two lists of SliceInfo"
        )
    elif isinstance(args[0], Nz2NdParamsFull):
        core.issue(NZ_TO_ND, (*astuple(args[0]), atomic_mode(core)), dst, src)
    elif isinstance(args[0], Nd2NzParams):
        core.issue(ND_TO_NZ, _nd2nz_fields(args[0]), dst, src)
    elif isinstance(args[0], DataCopyParams):
        core.issue(MOVE_BURSTS, (*astuple(args[0]), atomic_mode(core)), dst, src)
    elif isinstance(args[0], DataCopyExtParams):
        raise Fault("dtype", "DataCopy takes DataCopyParams, which count blocks; DataCopyExtParams are for DataCopyPad")
    else:
        core.issue(MOVE, (args[0], atomic_mode(core)), dst, src)


def _refuse_ub_to_l1(api: str, source: Space, target: Space) -> None:
    """On A2 the Matmul library carries such a copy through GM to the cube core, for its own TSCM operands."""
    if (source, target) == (Space.UB, Space.L1):
        raise Fault(
            "not-modelled",
            f"{api} from UB to L1 (TSCM) is not modelled; give Matmul the UB tensor itself, at position VECOUT, or "
            "pass the data through GM",
        )


def data_copy_pad(
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams | Nd2NzParams | None = None,
    *,
    nd2nz_params: Nd2NzParams | None = None,
) -> None:
    """Copy bursts of any number of bytes between GM and UB. In UB each burst is padded to whole 32-byte blocks."""
    core, p, pad_params = current(), data_copy_params, pad_params or nd2nz_params
    if type(p) is not DataCopyExtParams:
        if not isinstance(p, DataCopyParams):
            raise Fault("dtype", f"DataCopyPad takes DataCopyExtParams or DataCopyParams, not {type(p).__name__}")
        _16_BITS.checked((p.block_len, p.src_stride, p.dst_stride), "DataCopyPad")
    place = operand_type(dst, "DataCopyPad: dst")
    registers = core.registers
    if place.space is not _UB:
        _refuse_ub_to_l1("DataCopyPad", operand_type(src, "DataCopyPad: src").space, place.space)
        if pad_params is not None:
            raise Fault(
                "dtype", f"DataCopyPad pads only on the way into UB, not {place.space.name}; leave pad_params out"
            )
        fields = (p.block_count, p.block_len, p.src_stride, p.dst_stride, (registers.atomic and atomic_mode(core)) or 0)
        core.issue(PAD_OUT, fields, dst, src)
        return
    left = right = 0
    value = None
    if pad_params is not None:
        if type(pad_params) is not DataCopyPadExtParams and type(pad_params) is not DataCopyPadParams:
            raise Fault(
                "dtype", f"DataCopyPad: pad_params must be DataCopyPadExtParams, not {type(pad_params).__name__}"
            )
        left, right = pad_params.left_padding, pad_params.right_padding
        if pad_params.is_pad:
            kind = uint64 if type(pad_params) is DataCopyPadParams else place.dtype
            core.state(_PadRegister).set(pad_params.padding_value, kind)
        if left or right:
            value = core.state(_PadRegister).bits(place.dtype)
    bursts = (p.block_count, p.block_len, p.src_stride, p.dst_stride, left, right, value is not None)
    core.issue(PAD_IN, bursts, dst, src, immediate=value or 0)


class _PadRegister:
    """What SetPadValue, or the last copy with `is_pad`, left behind. A bare Python number takes each copy's type."""

    value: Any = None
    dtype: DType | None = None

    def set(self, value: Any, dtype: DType | None) -> None:
        self.value, self.dtype = value, dtype

    def bits(self, copied: DType) -> int | None:
        if self.value is None:
            return None
        bits = (self.dtype or copied).encode(self.value)
        if bits and copied.bits == 64:
            raise Fault("field-range", f"DataCopyPad pads {copied.name} with 0 only, not {self.value}; pad with 0")
        return bits


def set_pad_value(padding_value: Any, pos: TPosition | None = TPosition.MAX, dtype: Any = None) -> None:
    """Set what `data_copy_pad` pads with when `is_pad` is false."""
    if pos not in (None, TPosition.MAX, TPosition.VECIN, TPosition.VECOUT):
        raise Fault("dtype", f"SetPadValue: pos must be TPosition.VECIN, VECOUT or MAX, not {pos!r}")
    float32.encode(padding_value)  # refuses what is no number
    core = current()
    core.issue(SET_PAD_VALUE)
    core.state(_PadRegister).set(padding_value, None if dtype is None else as_dtype(dtype))

"""DataCopy and DataCopyPad: each picks its form from the memories of its tensors and the type of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from dataclasses import fields as fields_of
from typing import Any, overload

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, as_dtype, float32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.fractal import ND_TO_NZ, NZ_TO_ND
from ascemu.isa.instructions.move.padded import NO_LOOPS, PAD_IN, PAD_IN_V2, PAD_OUT, PAD_OUT_V2, SET_PAD_VALUE
from ascemu.isa.instructions.move.plain import MOVE, MOVE_BURSTS
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.isa.plan import Field
from ascemu.lang.api import Task, api
from ascemu.lang.atomics import atomic_mode
from ascemu.lang.copy_params import (
    DataCopyEnhancedParams,
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    Nd2NzParams,
    Nz2NdParamsFull,
    SliceInfo,
)
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.cube.copies import copy_cube
from ascemu.lang.cube.params import DataCopyCO12DstParams
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent, TPosition
from ascemu.lang.integers import whole_number
from ascemu.lang.move.slices import copy_slices
from ascemu.lang.move.strided import Dn2NzParams, NdDmaConfig, NdDmaParams, PaddingMode, copy_nddma, copy_to_nz
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import Tensor

# GM, UB and L1 are numbered 0, 1 and 2. So a pair of memories with a lower sum is one that a single copy joins.
_INDIRECT = Space.UB + Space.L1
_UB = Space.UB
_PLAIN_NDDMA = NdDmaConfig()
_INTEGERS = frozenset((int, np.int32, np.int64, np.uint32, np.uint64))
_16_BITS = Field("a field of DataCopyParams", 65535, mend="use DataCopyExtParams")


@overload
def data_copy(dst: Tensor, src: Tensor, count: int) -> None: ...
@overload
def data_copy(
    dst: Tensor, src: Tensor, repeat_params: DataCopyParams, enhanced_params: DataCopyEnhancedParams | None = None
) -> None: ...
@overload
def data_copy(
    dst: Tensor,
    src: Tensor,
    intri_params: DataCopyParams | Nd2NzParams | Nz2NdParamsFull | DataCopyCO12DstParams,
    enhanced_params: DataCopyEnhancedParams | None = None,
) -> None: ...
@overload
@api(cpp="DataCopy", template=("T", "enable_small_c0"))
def data_copy(
    dst: Tensor, src: Tensor, intri_params: Nd2NzParams | Dn2NzParams, enable_small_c0: bool = False
) -> None: ...
@overload
@api(cpp="DataCopy", template=("T", "DIM", "config"))
def data_copy(dst: Tensor, src: Tensor, params: NdDmaParams, config: NdDmaConfig = _PLAIN_NDDMA) -> None: ...
@overload
def data_copy(
    dst: Tensor, src: Tensor, slice_list1: Sequence[SliceInfo], slice_list2: Sequence[SliceInfo], dim_value: int = 1
) -> None: ...
@api(  # type: ignore[misc]
    cpp="DataCopy",
    task=Task.COPIES,
    template=("T", "U"),
    keywords={
        "cal_count": "count",
        "calCount": "count",
        "dst_slice_info": "slice_list1",
        "dstSliceInfo": "slice_list1",
        "src_slice_info": "slice_list2",
        "srcSliceInfo": "slice_list2",
    },
)
def data_copy(dst: Tensor, src: Tensor, count: Any = None, *args: Any, **named: Any) -> None:
    """Copy whole 32-byte blocks between memories.

    It takes a count of elements, which the chip rounds down to 32 bytes (with a warning here); bursts with gaps;
    a change of layout between rows and fractals; or slices of dst and of src, axis by axis. The path, the types, each
    field's range, alignment on chip and bounds are checked. Among GM, UB and L1, `enhanced_params` is a no-op, as on
    the chip. A write to GM obeys the atomic mode. The 950 also takes Dn2NzParams and NdDmaParams, and obeys the loop
    mode.
    """
    core = current()
    registers = core.registers
    try:
        direct = dst._type.space_number + src._type.space_number < _INDIRECT
    except AttributeError:
        direct = False
    if direct and not (args or named or registers.loops):
        kind, atomic = type(count), 0 if registers.atomic is None else atomic_mode(core)
        if kind is int or kind in _INTEGERS:
            if not core.issue(MOVE, (count, atomic), dst, src):
                _pass_on(core, dst, src, count)
            return
        if kind is DataCopyParams:
            fields = (count.block_count, count.block_len, count.src_stride, count.dst_stride, atomic)
            if not core.issue(MOVE_BURSTS, fields, dst, src):
                _pass_on(core, dst, src, count)
            return
        if kind is Nd2NzParams:
            if not core.issue(ND_TO_NZ, _nd2nz_fields(count), dst, src):
                _pass_on(core, dst, src, count)
            return
    _copy_otherwise(core, dst, src, args if count is None else (count, *args), named)


class L1Route:
    """Once a vector core has registered a Matmul, its cube core carries out its copies into L1."""

    # Takes dst, the source in GM or else what writes it to a spare area there, and the copy's parameters.
    carry: Callable[[Tensor, Tensor | Callable[[Tensor], None], Any], None] | None = None


def _pass_on(core: Core, dst: Tensor, src: Tensor, params: Any) -> None:
    """For a copy that this kind of core skips."""
    if dst._type.space is Space.L1 and (carry := core.state(L1Route).carry):
        carry(dst, src, params)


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


def _copy_otherwise(core: Core, dst: Tensor, src: Tensor, args: tuple[Any, ...], named: dict[str, Any]) -> None:
    target, source = operand_type(dst, "DataCopy: dst").space, operand_type(src, "DataCopy: src").space
    if args and isinstance(args[0], DataCopyExtParams):
        raise Fault("dtype", "DataCopy takes DataCopyParams, which count blocks; DataCopyExtParams are for DataCopyPad")
    given = bind(data_copy, args, named, skip=2)
    if "slice_list1" in given:
        copy_slices(dst, src, given["slice_list1"], given["slice_list2"], given["dim_value"])
        return
    if "params" in given:
        copy_nddma(core, dst, src, given["params"], given["config"])
        return
    params = given.get("count", given.get("repeat_params", given.get("intri_params")))
    if isinstance(params, tuple | list):
        params = _from_braces(params, Nd2NzParams if len(params) == len(fields_of(Nd2NzParams)) else DataCopyParams)
    if max(target, source) > Space.L1 or isinstance(params, DataCopyCO12DstParams):
        copy_cube(dst, src, params, given.get("enhanced_params"))
    elif (source, target) == (Space.UB, Space.L1) and not _joins_ub_to_l1(core):
        _through_gm(core, "DataCopy", dst, lambda area: _stage(area, src, params), params)
    elif isinstance(params, Dn2NzParams) or (isinstance(params, Nd2NzParams) and given.get("enable_small_c0")):
        copy_to_nz(core, dst, src, params, bool(given.get("enable_small_c0")))
    elif target in core.registers.loops and {source, target} == {Space.GM, Space.UB}:
        data_copy_pad(dst, src, _in_bytes(dst, params))
    elif (source, target) == (Space.UB, Space.L1) and isinstance(params, Nd2NzParams):
        _copy_columns(core, dst, src, params)
    elif isinstance(params, Nz2NdParamsFull):
        core.issue(NZ_TO_ND, (*astuple(params), atomic_mode(core)), dst, src)
    elif isinstance(params, Nd2NzParams):
        if not core.issue(ND_TO_NZ, _nd2nz_fields(params), dst, src):
            _pass_on(core, dst, src, params)
    elif isinstance(params, DataCopyParams):
        if not core.issue(MOVE_BURSTS, (*astuple(params), atomic_mode(core)), dst, src):
            _pass_on(core, dst, src, params)
    elif not core.issue(MOVE, (params, atomic_mode(core)), dst, src):
        _pass_on(core, dst, src, params)


def _in_bytes(dst: Tensor, params: Any) -> DataCopyExtParams:
    """A copy of whole blocks between GM and UB, as DataCopyPad takes it."""
    if isinstance(params, Nd2NzParams | Nz2NdParamsFull):
        raise Fault("not-modelled", "a change of layout under the loop mode is not modelled; reset the mode first")
    if not isinstance(params, DataCopyParams):
        params = DataCopyParams(1, whole_number(params, "DataCopy: count") * dst.dtype.bits // 8 // BLOCK_BYTES)
    src_unit, dst_unit = (BLOCK_BYTES, 1) if dst._type.space is _UB else (1, BLOCK_BYTES)
    length = params.block_len * BLOCK_BYTES
    return DataCopyExtParams(params.block_count, length, params.src_stride * src_unit, params.dst_stride * dst_unit)


def _copy_columns(core: Core, dst: Tensor, src: Tensor, p: Nd2NzParams) -> None:
    """ND in UB to NZ in L1, a column of blocks at a time. The vendor's library reads the source on the vector pipe."""
    core.launch.spec.require(Feature.DIRECT_CUBE_VECTOR_PATHS, "DataCopy from UB to L1 with Nd2NzParams")
    width = BLOCK_BYTES // src.dtype.sizeof()
    Field("nd_num", 1, 1).checked(p.nd_num, "DataCopy from UB to L1")
    if p.d_value % width or p.src_d_value % width:
        raise Fault("misaligned", f"DataCopy from UB to L1: d_value and src_d_value must be multiples of {width}")
    hand_over(HardEvent.V_MTE3)
    fields = (p.n_value, 1, p.src_d_value // width - 1, p.dst_nz_n_stride - 1, 0)
    for column in range(p.d_value // width):
        core.issue(MOVE_BURSTS, fields, dst[column * p.dst_nz_c0_stride * width], src[column * width])


def _from_braces(values: Sequence[Any], kind: Any) -> Any:
    """C++ often gives a parameter structure in braces."""
    if len(values) > len(fields_of(kind)):
        raise Fault("dtype", f"{len(values)} values are too many for {kind.__name__}; make the structure by name")
    return kind(*values)


def _joins_ub_to_l1(core: Core) -> bool:
    """Where the chip has the path, the Matmul library still uses its own once it has been registered."""
    return core.launch.spec.has(Feature.UB_TO_L1) and core.state(L1Route).carry is None


def _through_gm(core: Core, call: str, dst: Tensor, stage: Callable[[Tensor], None], params: Any) -> None:
    """Where no path joins UB and L1, the Matmul library sends the data by way of GM."""
    carry = core.state(L1Route).carry
    if carry is not None:
        carry(dst, stage, params)
    elif core.core_id.kind is CoreKind.AIV or not core.launch.vectors:
        raise Fault(
            "not-modelled",
            f"{call} from UB to L1 (TSCM) is carried out by the Matmul library; call register_matmul first in a mixed "
            "kernel, or pass the data through GM",
        )


def _stage(area: Tensor, src: Tensor, params: Any) -> None:
    """Lay the source out in GM as it is in UB."""
    if isinstance(params, Nd2NzParams):
        p, size = params, src.dtype.sizeof()
        span = (p.nd_num - 1) * p.src_nd_matrix_stride + (p.n_value - 1) * p.src_d_value + p.d_value
        data_copy_pad(area, src, DataCopyExtParams(1, max(span, 0) * size))
    elif isinstance(params, DataCopyParams):
        data_copy(area, src, replace(params, dst_stride=params.src_stride))
    else:
        data_copy(area, src, params)


@api(cpp="DataCopyPad", task=Task.COPIES, template=("T", "mode"))
def data_copy_pad(
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams | Nd2NzParams | None = None,
    *,
    nd2nz_params: Nd2NzParams | None = None,
    mode: PaddingMode = PaddingMode.Normal,
) -> None:
    """Copy bursts of any number of bytes between GM and UB. In UB each burst is padded to whole 32-byte blocks.

    Each field's range, the pads' limit of 32 bytes, alignment in UB and bounds are checked. Pads for which no value
    was given count as never written. A write to GM obeys the atomic mode. The 310P has no such call.
    The 950 can also copy from GM to L1, obeys the loop mode, and has `mode`.
    """
    core, p, pad_params = current(), data_copy_params, pad_params or nd2nz_params
    if type(p) is not DataCopyExtParams:
        if isinstance(p, tuple | list):
            p = _from_braces(p, DataCopyExtParams)
        elif isinstance(p, DataCopyParams):
            _16_BITS.checked((p.block_len, p.src_stride, p.dst_stride), "DataCopyPad")
        else:
            raise Fault("dtype", f"DataCopyPad takes DataCopyExtParams or DataCopyParams, not {type(p).__name__}")
    target = operand_type(dst, "DataCopyPad: dst")
    registers = core.registers
    extended = (mode, *registers.loops.get(target.space, NO_LOOPS)) if mode or registers.loops else None
    if target.space is Space.L1 and operand_type(src, "DataCopyPad: src").space is Space.GM:
        extended = (mode, *NO_LOOPS)
    elif target.space is not _UB:
        if target.space is Space.L1 and operand_type(src, "DataCopyPad: src").space is _UB:
            if not isinstance(pad_params, Nd2NzParams):
                raise Fault("dtype", "DataCopyPad from UB to L1 takes Nd2NzParams after its DataCopyExtParams")
            _through_gm(core, "DataCopyPad", dst, lambda area: data_copy_pad(area, src, p), pad_params)
            return
        if pad_params is not None:
            raise Fault(
                "dtype", f"DataCopyPad pads only on the way into UB, not {target.space.name}; leave pad_params out"
            )
        fields = (p.block_count, p.block_len, p.src_stride, p.dst_stride, (registers.atomic and atomic_mode(core)) or 0)
        if extended is None:
            core.issue(PAD_OUT, fields, dst, src)
        else:
            core.issue(PAD_OUT_V2, (*fields, *extended), dst, src)
        return
    left = right = 0
    value = None
    if pad_params is not None:
        if isinstance(pad_params, tuple | list):
            pad_params = _from_braces(pad_params, DataCopyPadExtParams)
        if type(pad_params) is not DataCopyPadExtParams and type(pad_params) is not DataCopyPadParams:
            raise Fault(
                "dtype", f"DataCopyPad: pad_params must be DataCopyPadExtParams, not {type(pad_params).__name__}"
            )
        if type(pad_params) is DataCopyPadExtParams and pad_params.dtype not in (None, target.dtype):
            raise Fault("dtype", f"DataCopyPad: pad_params is for {pad_params.dtype}, but dst holds {target.dtype}")
        left, right = pad_params.left_padding, pad_params.right_padding
        if pad_params.is_pad:
            kind = uint64 if type(pad_params) is DataCopyPadParams else target.dtype
            core.state(_PadRegister).set(pad_params.padding_value, kind)
        if left or right or mode:
            value = core.state(_PadRegister).bits(target.dtype)
    bursts = (p.block_count, p.block_len, p.src_stride, p.dst_stride, left, right, value is not None)
    if extended is None:
        core.issue(PAD_IN, bursts, dst, src, immediate=value or 0)
    else:
        core.issue(PAD_IN_V2, (*bursts, *extended), dst, src, immediate=value or 0)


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


@api(cpp="SetPadValue", task=Task.COPIES, template=("dtype", "pos"))
def set_pad_value(padding_value: float, pos: TPosition | None = TPosition.MAX, dtype: DType | None = None) -> None:
    """Set what `data_copy_pad` pads with when `is_pad` is false. Without `dtype` it takes each copy's type."""
    if pos not in (None, TPosition.MAX, TPosition.VECIN, TPosition.VECOUT):
        raise Fault("dtype", f"SetPadValue: pos must be TPosition.VECIN, VECOUT or MAX, not {pos!r}")
    float32.encode(padding_value)  # refuses what is no number
    core = current()
    core.issue(SET_PAD_VALUE)
    core.state(_PadRegister).set(padding_value, None if dtype is None else as_dtype(dtype))

"""The compiler's intrinsics: the instructions under the basic calls, on raw pointers.

A vector intrinsic is the mask form of its call, under the mask that is in force. Strides, and the plain copies'
lengths and gaps, count 32-byte blocks. The arguments are in the order that public kernels and mindspore-ai/akg use.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ascemu import asc
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.flags import event_between
from ascemu.lang.tensor import GlobalTensor, LocalTensor, Tensor

F = TypeVar("F", bound=Callable[..., Any])
Call = Callable[..., None]

INTRINSICS: list[Callable[..., Any]] = []
_KEPT = asc.MASK_PLACEHOLDER
_STRIDES = 6  # of an instruction with two sources


def _intrinsic(
    name: str, task: Task = Task.ARITHMETIC, unit: Unit | None = Unit.VECTOR, template: tuple[str, ...] = ()
) -> Callable[[F], F]:
    def declare(function: F) -> F:
        INTRINSICS.append(api(cpp=name, task=task, unit=unit, template=template)(function))
        return function

    return declare


def _two_sources(name: str, call: Call, *mode: Any) -> None:
    @_intrinsic(name)
    def intrinsic(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        repeats: int,
        dst_block_stride: int,
        src0_block_stride: int,
        src1_block_stride: int,
        dst_repeat_stride: int,
        src0_repeat_stride: int,
        src1_repeat_stride: int,
    ) -> None:
        blocks = (dst_block_stride, src0_block_stride, src1_block_stride)
        strides = asc.BinaryRepeatParams(*blocks, dst_repeat_stride, src0_repeat_stride, src1_repeat_stride)
        call(dst, src0, src1, *mode, _KEPT, repeats, strides, is_set_mask=False)


def _one_source(name: str, call: Call, *mode: Any) -> None:
    @_intrinsic(name)
    def intrinsic(
        dst: LocalTensor,
        src: LocalTensor,
        repeats: int,
        dst_block_stride: int,
        src_block_stride: int,
        dst_repeat_stride: int,
        src_repeat_stride: int,
    ) -> None:
        strides = asc.UnaryRepeatParams(dst_block_stride, src_block_stride, dst_repeat_stride, src_repeat_stride)
        call(dst, src, *mode, _KEPT, repeats, strides, is_set_mask=False)


def _with_scalar(name: str, call: Call, *mode: Any) -> None:
    @_intrinsic(name)
    def intrinsic(
        dst: LocalTensor,
        src: LocalTensor,
        scalar: float,
        repeats: int,
        dst_block_stride: int,
        src_block_stride: int,
        dst_repeat_stride: int,
        src_repeat_stride: int,
        round_en: bool = False,
    ) -> None:
        strides = asc.UnaryRepeatParams(dst_block_stride, src_block_stride, dst_repeat_stride, src_repeat_stride)
        if round_en and call is not asc.shift_right:
            raise Fault("dtype", f"{name} takes eight arguments; only vshr has a ninth, for rounding")
        rounding = {"round_en": True} if round_en else {}
        call(dst, src, scalar, *mode, _KEPT, repeats, strides, is_set_mask=False, **rounding)


def _reduction(name: str, call: Call, has_order: bool = False) -> None:
    @_intrinsic(name, Task.REDUCTION)
    def intrinsic(
        dst: LocalTensor,
        src: LocalTensor,
        repeats: int,
        dst_repeat_stride: int,
        src_block_stride: int,
        src_repeat_stride: int,
        mode: int = 0,
    ) -> None:
        if mode and not has_order:
            raise Fault("not-modelled", f"{name}: only mode 0 is modelled; ReduceSum adds repeats together")
        order = {"order": asc.ReduceOrder(mode)} if mode else {}
        strides = (dst_repeat_stride, src_block_stride, src_repeat_stride)
        counts = (_KEPT, repeats) if name in ("vcadd", "vcmax", "vcmin") else (repeats, _KEPT)
        call(dst, src, *counts, *strides, is_set_mask=False, **order)


def _comparison(name: str, mode: asc.CMPMODE) -> None:
    """Into the compare register, which holds one repeat."""

    @_intrinsic(name, Task.COMPARISON)
    def intrinsic(src0: LocalTensor, src1: LocalTensor, repeats: int, *strides: int) -> None:
        if repeats != 1 or len(strides) != _STRIDES:
            raise Fault("field-range", f"{name} takes two sources, a repeat count of 1, and {_STRIDES} strides")
        asc.compare(src0, src1, mode, _KEPT, asc.BinaryRepeatParams(*strides), is_set_mask=False)


def _conversion(name: str, source: DType, target: DType) -> Call:
    def convert(dst: LocalTensor, src: LocalTensor, *others: Any, **named: Any) -> None:
        dst = dst.reinterpret_cast(target) if target is asc.int4 else dst
        src = src.reinterpret_cast(source) if source is asc.int4 else src
        if (src.dtype, dst.dtype) != (source, target):
            raise Fault("dtype", f"{name} converts {source} to {target}, not {src.dtype} to {dst.dtype}")
        asc.cast(dst, src, *others, **named)

    return convert


_TWO_SOURCES: dict[str, Call] = {
    "vadd": asc.add,
    "vsub": asc.sub,
    "vmul": asc.mul,
    "vdiv": asc.div,
    "vmax": asc.max,
    "vmin": asc.min,
    "vand": asc.bitwise_and,
    "vor": asc.bitwise_or,
    "vaddrelu": asc.add_relu,
    "vsubrelu": asc.sub_relu,
    "vmla": asc.mul_add_dst,
    "vmadd": asc.fused_mul_add,
    "vmaddrelu": asc.fused_mul_add_relu,
}
_ONE_SOURCE: dict[str, Call] = {
    "vexp": asc.exp,
    "vln": asc.ln,
    "vabs": asc.abs,
    "vrec": asc.reciprocal,
    "vsqrt": asc.sqrt,
    "vrsqrt": asc.rsqrt,
    "vrelu": asc.relu,
    "vnot": asc.bitwise_not,
}
_WITH_SCALAR: dict[str, Call] = {
    "vadds": asc.adds,
    "vmuls": asc.muls,
    "vmaxs": asc.maxs,
    "vmins": asc.mins,
    "vaxpy": asc.axpy,
    "vlrelu": asc.leaky_relu,
    "vshl": asc.shift_left,
    "vshr": asc.shift_right,
}
_REDUCTIONS: dict[str, Call] = {
    "vcadd": asc.whole_reduce_sum,
    "vcmax": asc.whole_reduce_max,
    "vcmin": asc.whole_reduce_min,
    "vcgadd": asc.block_reduce_sum,
    "vcgmax": asc.block_reduce_max,
    "vcgmin": asc.block_reduce_min,
    "vcpadd": asc.pair_reduce_sum,
}
_TYPES = {"f16": asc.float16, "f32": asc.float32, "bf16": asc.bfloat16, "u8": asc.uint8}
_TYPES |= {"s4": asc.int4, "s8": asc.int8, "s16": asc.int16, "s32": asc.int32, "s64": asc.int64}
_ROUNDINGS = {"r": "RINT", "f": "FLOOR", "c": "CEIL", "a": "ROUND", "z": "TRUNC", "o": "ODD", "": "NONE"}
# The targets of each source type, without a rounding mode in the name and with one.
_EXACT = {
    "f16": "f32",
    "bf16": "f32",
    "s8": "f16",
    "u8": "f16",
    "s4": "f16",
    "s16": "f32",
    "s32": "s16 s64",
    "s64": "s32",
}
_ROUNDED = {
    "f32": "f16 bf16 f32 s16 s32 s64",
    "f16": "s4 s8 u8 s16 s32",
    "bf16": "s32",
    "s16": "f16",
    "s32": "f32",
    "s64": "f32",
}


def _declare_vector_intrinsics() -> None:
    for name, call in _TWO_SOURCES.items():
        _two_sources(name, call)
    for name, call in _ONE_SOURCE.items():
        _one_source(name, call)
    for name, call in _WITH_SCALAR.items():
        _with_scalar(name, call)
    for name, call in _REDUCTIONS.items():
        _reduction(name, call, has_order=name in ("vcmax", "vcmin"))
    for mode in asc.CMPMODE:
        _two_sources(f"vcmpv_{mode.name.lower()}", asc.compare, mode)
        _comparison(f"vcmp_{mode.name.lower()}", mode)
        _with_scalar(f"vcmpvs_{mode.name.lower()}", asc.compares, mode)


def _declare_conversions(pairs: dict[str, str], suffixes: Iterable[str]) -> None:
    for source, targets in pairs.items():
        for target, suffix in itertools.product(targets.split(), suffixes):
            name, mode = f"vconv_{source}2{target}{suffix}", asc.RoundMode[f"CAST_{_ROUNDINGS[suffix]}"]
            _one_source(name, _conversion(name, _TYPES[source], _TYPES[target]), mode)


_declare_vector_intrinsics()
_declare_conversions(_EXACT, [""])
_declare_conversions(_ROUNDED, _ROUNDINGS)


@_intrinsic("vector_dup", Task.REARRANGING)
def _vector_dup(
    dst: LocalTensor,
    scalar: float,
    repeats: int,
    dst_block_stride: int,
    src_block_stride: int,
    dst_repeat_stride: int,
    src_repeat_stride: int,
) -> None:
    asc.duplicate(dst, scalar, _KEPT, repeats, dst_block_stride, dst_repeat_stride, is_set_mask=False)


@_intrinsic("vsel", Task.COMPARISON)
def _vsel(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeats: int, *strides_and_mode: int) -> None:
    if len(strides_and_mode) not in (_STRIDES, _STRIDES + 1):
        raise Fault("dtype", f"vsel takes three pointers, a repeat count, {_STRIDES} strides, and optionally a mode")
    strides, mode = asc.BinaryRepeatParams(*strides_and_mode[:_STRIDES]), (*strides_and_mode, 0)[_STRIDES]
    if mode == asc.SelMode.VSEL_TENSOR_SCALAR_MODE:  # the scalar is in the compare register, and src1 is the bits
        asc.select(dst, src1, src0, repeats, strides)
    else:
        asc.select(dst, src0, src1, repeats, strides, sel_mode=asc.SelMode(mode))


@_intrinsic("set_cmpmask", Task.COMPARISON)
def _set_cmpmask(src: LocalTensor) -> None:
    asc.set_cmp_mask(src)


@_intrinsic("vbrcb", Task.REARRANGING)
def _vbrcb(dst: LocalTensor, src: LocalTensor, dst_block_stride: int, dst_repeat_stride: int, repeats: int) -> None:
    asc.brcb(dst, src, repeats, asc.BrcbRepeatParams(dst_block_stride, dst_repeat_stride))


@_intrinsic("vtranspose", Task.REARRANGING)
def _vtranspose(dst: LocalTensor, src: LocalTensor) -> None:
    asc.transpose(dst, src)


@_intrinsic("set_vector_mask", Task.MASKS)
def _set_vector_mask(high: int, low: int) -> None:
    asc.set_vector_mask(high, low)


def _copy(dst: Any, src: Any, bursts: int, length: int, src_gap: int, dst_gap: int) -> None:
    """The pointers are `void*` on the chip, so their types need not agree."""
    params = asc.DataCopyParams(bursts, length, src_gap, dst_gap)
    asc.data_copy(dst.reinterpret_cast(src.dtype), src, params)


@_intrinsic("copy_gm_to_ubuf", Task.COPIES)
def _copy_in(
    dst: LocalTensor, src: GlobalTensor, sid: int, bursts: int, length: int, src_gap: int, dst_gap: int
) -> None:
    _copy(dst, src, bursts, length, src_gap, dst_gap)


@_intrinsic("copy_ubuf_to_gm", Task.COPIES)
def _copy_out(
    dst: GlobalTensor, src: LocalTensor, sid: int, bursts: int, length: int, src_gap: int, dst_gap: int
) -> None:
    _copy(dst, src, bursts, length, src_gap, dst_gap)


@_intrinsic("copy_ubuf_to_ubuf", Task.COPIES)
def _copy_within(
    dst: LocalTensor, src: LocalTensor, sid: int, bursts: int, length: int, src_gap: int, dst_gap: int
) -> None:
    _copy(dst, src, bursts, length, src_gap, dst_gap)


def _byte_copies(dtype: DType) -> None:
    """A burst's length, and a gap in GM, count bytes. Pads count elements of the size that the name gives."""

    @_intrinsic(f"copy_gm_to_ubuf_align_b{dtype.bits}", Task.COPIES)
    def copy_in(
        dst: LocalTensor,
        src: GlobalTensor,
        sid: int,
        bursts: int,
        length: int,
        left: int,
        right: int,
        src_gap: int,
        dst_gap: int,
    ) -> None:
        params, pads = (
            asc.DataCopyExtParams(bursts, length, src_gap, dst_gap),
            asc.DataCopyPadExtParams(False, left, right),
        )
        asc.data_copy_pad(dst.reinterpret_cast(dtype), src.reinterpret_cast(dtype), params, pads)

    @_intrinsic(f"copy_ubuf_to_gm_align_b{dtype.bits}", Task.COPIES)
    def copy_out(
        dst: GlobalTensor,
        src: LocalTensor,
        sid: int,
        bursts: int,
        length: int,
        left: int,
        right: int,
        src_gap: int,
        dst_gap: int,
    ) -> None:
        if left or right:
            raise Fault("field-range", "a copy into GM has no pads, so both must be 0")
        params = asc.DataCopyExtParams(bursts, length, src_gap, dst_gap)
        asc.data_copy_pad(dst.reinterpret_cast(dtype), src.reinterpret_cast(dtype), params)


for _dtype in (asc.uint8, asc.uint16, asc.uint32):
    _byte_copies(_dtype)


@_intrinsic("set_flag", Task.SYNC, None)
def _set_flag(source: asc.PipeID, target: asc.PipeID, event_id: int) -> None:
    asc.set_flag(event_between(source, target), event_id)


@_intrinsic("wait_flag", Task.SYNC, None)
def _wait_flag(source: asc.PipeID, target: asc.PipeID, event_id: int) -> None:
    asc.wait_flag(event_between(source, target), event_id)


@_intrinsic("pipe_barrier", Task.SYNC, None)
def _pipe_barrier(pipe: asc.PipeID) -> None:
    asc.pipe_barrier(pipe)


@_intrinsic("dcci", Task.SYNC, None)
def _dcci(address: GlobalTensor, entire: int, target: int | None = None) -> None:
    asc.data_cache_clean_and_invalid(address, asc.CacheLine(entire), None if target is None else asc.DcciDst(target))


def _dump(name: str) -> None:
    @_intrinsic(name, Task.DEBUGGING, None, template=("T",))
    def intrinsic(address: Tensor, desc: int, dump_size: int) -> None:
        asc.dump_tensor(address, desc, dump_size)


for _name in ("asc_dump", "asc_dump_gm", "asc_dump_ubuf", "asc_dump_l1buf", "asc_dump_cbuf"):
    _dump(_name)


def _without_arguments(name: str, call: Call, unit: Unit | None = None) -> None:
    @_intrinsic(name, Task.MASKS, unit)
    def intrinsic() -> None:
        call()


_without_arguments("set_mask_count", asc.set_mask_count, Unit.VECTOR)
_without_arguments("set_mask_norm", asc.set_mask_norm, Unit.VECTOR)
_without_arguments("set_atomic_none", asc.set_atomic_none)

"""The 950's further copies: NDDMA with its cache, column-major matrices, and the loop mode."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from enum import IntEnum
from typing import ClassVar

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.strided import DN_TO_NZ, ND_TO_SMALL_NZ, NDDMA
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import Space
from ascemu.isa.plan import Access
from ascemu.lang.api import Task, api
from ascemu.lang.copy_params import Nd2NzParams
from ascemu.lang.core import SKIPPED, Core, current
from ascemu.lang.tensor import Tensor

_CACHE_BYTES = 32 << 10


@api(cpp="PaddingMode", task=Task.COPIES)
class PaddingMode(IntEnum):
    """Whether DataCopyPad pads each burst in UB to 32 bytes, or joins the bursts and pads only their end."""

    Normal = 0
    Compact = 1


@api(cpp="DataCopyMVType", task=Task.COPIES)
class DataCopyMVType(IntEnum):
    """The direction of the copies that a loop mode applies to."""

    UB_TO_OUT = 0
    OUT_TO_UB = 1


@api(cpp="LoopModeParams", task=Task.COPIES)
@dataclass(slots=True)
class LoopModeParams:
    """Two loops around a copy, the first innermost. Strides are in bytes, from start to start."""

    loop1_size: int = 0
    loop2_size: int = 0
    loop1_src_stride: int = 0
    loop1_dst_stride: int = 0
    loop2_src_stride: int = 0
    loop2_dst_stride: int = 0


@api(cpp="Dn2NzParams", task=Task.COPIES)
@dataclass(slots=True)
class Dn2NzParams:
    """As Nd2NzParams, for matrices that lie as `d_value` rows of `n_value` elements, `src_d_value` apart."""

    dn_num: int = 0
    n_value: int = 0
    d_value: int = 0
    src_dn_matrix_stride: int = 0
    src_d_value: int = 0
    dst_nz_c0_stride: int = 0
    dst_nz_n_stride: int = 0
    dst_nz_matrix_stride: int = 0


@api(cpp="NdDmaLoopInfo", task=Task.COPIES, template=("DIM",), cpp_aliases=("MultiCopyLoopInfo",))
@dataclass(slots=True)
class NdDmaLoopInfo:
    """Lists with an entry for each dimension, the innermost first, in elements. The pads may be left out."""

    loop_src_stride: Sequence[int] = ()
    loop_dst_stride: Sequence[int] = ()
    loop_size: Sequence[int] = ()
    loop_lp_size: Sequence[int] = ()
    loop_rp_size: Sequence[int] = ()


@api(cpp="NdDmaParams", task=Task.COPIES, template=("T", "DIM"), cpp_aliases=("MultiCopyParams",))
@dataclass(slots=True)
class NdDmaParams:
    """The loops of an NDDMA copy, and the value of its pads."""

    loop_info: NdDmaLoopInfo = field(default_factory=NdDmaLoopInfo)
    constant_value: float = 0


@api(cpp="NdDmaConfig", task=Task.COPIES, cpp_aliases=("MultiCopyConfig",), no_ops=("asc_optimize",))
@dataclass(frozen=True, slots=True)
class NdDmaConfig:
    """Whether pads repeat the nearest element, and pad sizes that replace those of every dimension."""

    unset_pad: ClassVar[int] = 0xFFFF

    is_nearest_value_mode: bool = False
    loop_lp_size: int = unset_pad
    loop_rp_size: int = unset_pad
    asc_optimize: bool = False


class _Cache:
    """The latest reads of NDDMA, each with the reference that it starts from."""

    def __init__(self) -> None:
        self.reads: deque[tuple[int, Access]] = deque()
        self.size = 0

    def add(self, ref: int, read: Access) -> None:
        self.reads.append((ref, read))
        self.size += read.size
        while self.size - self.reads[0][1].size >= _CACHE_BYTES:
            self.size -= self.reads.popleft()[1].size

    def holds_any(self, ref: int, read: Access, size: int) -> bool:
        low, high = (ref + end for end in read.extent)
        near = [(at, old) for at, old in self.reads if at + old.extent[0] < high and low < at + old.extent[1]]
        return any(np.isin(ref + read.offsets(size), at + old.offsets(size)).any() for at, old in near)


def copy_nddma(core: Core, dst: Tensor, src: Tensor, params: NdDmaParams, config: NdDmaConfig) -> None:
    info, value = params.loop_info, dst.dtype.encode(params.constant_value)
    if not isinstance(info, NdDmaLoopInfo):
        raise Fault("dtype", f"DataCopy: NdDmaParams holds an NdDmaLoopInfo, not {type(info).__name__}")
    if value and dst.dtype.bits == 64:
        raise Fault("field-range", f"DataCopy pads {dst.dtype} with 0 only, not {params.constant_value}")
    dims = len(info.loop_size)
    pads = [
        (tuple(own) or (0,) * dims) if common == NdDmaConfig.unset_pad else (common,) * dims
        for own, common in ((info.loop_lp_size, config.loop_lp_size), (info.loop_rp_size, config.loop_rp_size))
    ]
    loops = (tuple(info.loop_src_stride), tuple(info.loop_dst_stride), tuple(info.loop_size))
    fields = (*loops, *pads, config.is_nearest_value_mode)
    number = core.plan(NDDMA, fields, dst._type, src._type)
    if number != SKIPPED:
        _follow_cache(core, src, [access for access in core.launch.plans[number].accesses if access.operand == 1])
        core.issue(NDDMA, fields, dst, src, immediate=value)


def _follow_cache(core: Core, src: Tensor, reads: list[Access]) -> None:
    cache = core.state(_Cache)
    core.flush()
    if core.sink.has_written(src._ref) and any(cache.holds_any(src._ref, each, src.dtype.sizeof()) for each in reads):
        core.error(
            "stale-cache",
            "this copy reads bytes that NDDMA's cache may still hold, from an array that the launch has written; "
            "call nd_dma_dci first",
        )
    for read in reads:
        cache.add(src._ref, read)


def copy_to_nz(core: Core, dst: Tensor, src: Tensor, params: Nd2NzParams | Dn2NzParams, small_c0: bool) -> None:
    """The forms that only the 950 has. A small C0 needs no strides in L1."""
    *source, column_stride, row_stride, matrix_stride = astuple(params)
    fields = (*source, *((1, 1) if small_c0 else (column_stride, row_stride)), matrix_stride)
    if isinstance(params, Dn2NzParams):
        core.issue(DN_TO_NZ, (*fields, small_c0), dst, src)
    else:
        core.issue(ND_TO_SMALL_NZ, fields, dst, src)


@api(cpp="NdDmaDci", task=Task.COPIES)
def nd_dma_dci() -> None:
    """Empty NDDMA's cache of 32 KiB. Without it, reading again from an array that has been written is an error."""
    core = current()
    core.launch.spec.require(Feature.STRIDED_COPIES, "NdDmaDci")
    core.issue(SET_REGISTER)
    cache = core.state(_Cache)
    cache.reads.clear()
    cache.size = 0


def _loop_target(core: Core, call: str, direction: DataCopyMVType) -> Space:
    core.launch.spec.require(Feature.STRIDED_COPIES, call, "Write the loops in the kernel")
    if direction not in tuple(DataCopyMVType):
        raise Fault("dtype", f"{call} takes a DataCopyMVType, not {direction!r}")
    core.issue(SET_REGISTER)
    return Space.UB if direction == DataCopyMVType.OUT_TO_UB else Space.GM


@api(cpp="SetLoopModePara", task=Task.COPIES)
def set_loop_mode_para(loop_params: LoopModeParams, type: DataCopyMVType) -> None:
    """On the 950, wrap each later `data_copy` and `data_copy_pad` of one direction between GM and UB in two loops.

    The copy checks the sizes, that strides in UB are whole blocks, and that no byte is written twice.
    """
    core = current()
    if not isinstance(loop_params, LoopModeParams):
        raise Fault("dtype", f"SetLoopModePara takes LoopModeParams, not {loop_params!r}")
    core.registers.loops[_loop_target(core, "SetLoopModePara", type)] = astuple(loop_params)
    core.registers.loops_site = core.site()


@api(cpp="ResetLoopModePara", task=Task.COPIES)
def reset_loop_mode_para(type: DataCopyMVType) -> None:
    """End the loop mode of one direction. Ending a kernel with one on is an error."""
    core = current()
    core.registers.loops.pop(_loop_target(core, "ResetLoopModePara", type), None)

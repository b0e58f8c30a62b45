"""The copies that reach the cube's own buffers, or join them to UB."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float16, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.tables import COPY_BIAS, COPY_SCALES
from ascemu.isa.instructions.cube.through_ub import BROADCAST, COPY_OUT, RELU_BIT
from ascemu.isa.instructions.move.plain import MOVE_TO_UB
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.copy_params import DataCopyEnhancedParams, DataCopyParams, DeqScale
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.cube.params import DataCopyCO12DstParams
from ascemu.lang.cube.results import move_out
from ascemu.lang.cube.state import wrong_params
from ascemu.lang.enums import TPosition
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor, Tensor

_TABLES = {Space.BT: COPY_BIAS, Space.FB: COPY_SCALES}
_OTHER_WAYS = {Space.L0A: "load it with LoadData", Space.L0B: "load it with LoadData", Space.L0C: "only Mmad writes it"}


def copy_cube(dst: Tensor, src: Tensor, params: Any, enhanced: DataCopyEnhancedParams | None = None) -> None:
    """DataCopy from L1 to the bias table or the Fixpipe buffer, or from L0C."""
    core, target, source = current(), dst._type.space, src._type.space
    if source is Space.L0C and isinstance(params, DataCopyCO12DstParams):
        move_out(core, dst, src, params)
    elif source is Space.L0C and target is Space.UB:
        core.launch.spec.require(Feature.ONE_CORE, "DataCopy from L0C to UB", "Use Fixpipe")
        _copy_to_ub(core, dst, src, params, enhanced)
    elif source is Space.L0C:
        core.launch.spec.require(Feature.FIXPIPE, f"DataCopy from L0C to {target.name}", "Go through UB")
        raise wrong_params("DataCopy from L0C", params, DataCopyCO12DstParams)
    elif target not in _TABLES:
        hint = _OTHER_WAYS.get(target, "dst comes first")
        raise Fault("dtype", f"DataCopy has no {source.name}→{target.name} path in this form; {hint}")
    elif isinstance(params, DataCopyParams):
        core.issue(_TABLES[target], astuple(params), dst, src)
    else:
        spec = core.launch.spec
        spec.require(Feature.FIXPIPE, f"DataCopy to {target.name}")
        unit = spec.bias_unit_bytes if target is Space.BT else spec.scale_unit_bytes
        core.issue(_TABLES[target], (1, _whole_units(core, src, params, unit), 0, 0), dst, src)


def _whole_units(core: Core, src: Tensor, count: Any, unit: int) -> int:
    size, count = src.dtype.sizeof(), whole_number(count, "DataCopy: count")
    units, lost = divmod(count * size, unit)
    if lost:
        core.warn(
            "truncated-copy",
            f"this DataCopy moves whole units of {unit} bytes, so only {count - lost // size} of {count} elements "
            "arrive; round the count up",
        )
    return units


def _copy_to_ub(core: Core, dst: Tensor, src: Tensor, bursts: Any, p: DataCopyEnhancedParams | None) -> None:
    if not isinstance(bursts, DataCopyParams) or not isinstance(p, DataCopyEnhancedParams):
        raise Fault("dtype", "DataCopy from L0C to UB takes DataCopyParams and then DataCopyEnhancedParams")
    word = uint64.encode(p.deq_value)
    by_word = p.deq_scale in (DeqScale.DEQ8, DeqScale.DEQ16)
    relu = bool(p.is_relu) or (by_word and bool(word & (1 << RELU_BIT)))
    fields = (*astuple(bursts), p.block_mode, p.deq_scale, p.sid_store_mode, relu, core.registers.saturate_float)
    if p.deq_scale in (DeqScale.VDEQ, DeqScale.VDEQ8, DeqScale.VDEQ16):
        factors = LocalTensor(float16 if p.deq_scale == DeqScale.VDEQ else uint64, TPosition.VECCALC, p.deq_tensor_addr)
        core.issue(COPY_OUT, fields, dst, src, factors)
    else:
        core.issue(COPY_OUT, fields, dst, src, immediate=word)


@overload
def data_copy_l1_to_ub(dst: LocalTensor, src: LocalTensor, count: int, sub_block_id: int = 0) -> None: ...
@overload
def data_copy_l1_to_ub(
    dst: LocalTensor, src: LocalTensor, repeat_params: DataCopyParams, sub_block_id: int = 0
) -> None: ...
@api(cpp="DataCopyL1ToUB", task=Task.CUBE, unit=Unit.CUBE, template=("T", "sub_block_id"))
def data_copy_l1_to_ub(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """On the 950, copy from L1 to the UB of vector core `sub_block_id`, on the cube core's MTE1.

    It needs a MIX_AIC_1_2 kernel, and is checked as `data_copy` is. Only cross-core flags order it with that core.
    """
    core, given = current(), bind(data_copy_l1_to_ub, args, named, skip=2)
    core.launch.spec.require(Feature.DIRECT_CUBE_VECTOR_PATHS, "DataCopyL1ToUB", "Pass the data through GM")
    if (core.launch.cubes, core.launch.vectors) != (1, 2):
        raise Fault("not-modelled", "DataCopyL1ToUB works only in a kernel whose kernel_type is MIX_AIC_1_2")
    operand_type(src, "DataCopyL1ToUB: src")
    if "count" in given:
        bursts = DataCopyParams(1, _whole_units(core, src, given["count"], BLOCK_BYTES))
    else:
        bursts = given["repeat_params"]
    core.issue(MOVE_TO_UB, (*astuple(bursts), given["sub_block_id"]), dst, src)


@api(cpp="BroadCastVecToMM", task=Task.CUBE, unit=Unit.CUBE, template=("T", "U"))
def broad_cast_vec_to_mm(
    dst: LocalTensor, src: LocalTensor, block_count: int, block_len: int, src_gap: int, dst_gap: int
) -> None:
    """On the 310P, make each 16 elements of UB all the rows of a fractal in L0C, as a bias for Mmad to add to.

    It runs on the vector pipe. `src_gap` counts 32 bytes and `dst_gap` fractals. Types, fields and bounds are checked.
    """
    current().issue(BROADCAST, (block_count, block_len, src_gap, dst_gap), dst, src)

"""The forms of DataCopy that reach the cube core's own buffers."""

from __future__ import annotations

from typing import Any

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.tables import BURST_UNIT, COPY_BIAS, COPY_SCALES
from ascemu.isa.machine import Space
from ascemu.lang.copy_params import DataCopyParams
from ascemu.lang.core import Core, current
from ascemu.lang.cube.params import DataCopyCO12DstParams
from ascemu.lang.cube.results import move_out
from ascemu.lang.cube.state import wrong_params
from ascemu.lang.integers import whole_number
from ascemu.lang.tensor import Tensor

_ROWS = {Space.BT: COPY_BIAS, Space.FB: COPY_SCALES}


def copy_cube(dst: Tensor, src: Tensor, *args: Any, **kwargs: Any) -> None:
    """DataCopy from L1 to the bias table or the Fixpipe buffer, or from L0C to GM or L1."""
    core, target, source = current(), dst._type.space, src._type.space
    if source is Space.L0C and target is Space.UB:
        raise Fault("not-modelled", "DataCopy from L0C to UB does not exist on these chips; write C to GM with Fixpipe")
    if source is not Space.L0C and target not in _ROWS:
        mend = {
            Space.L0A: "load it with LoadData",
            Space.L0B: "load it with LoadData",
            Space.L0C: "only Mmad writes it",
        }
        raise Fault("dtype", f"DataCopy has no {source.name}→{target.name} path; {mend.get(target, 'dst comes first')}")
    given = (*args, *kwargs.values())
    if len(given) != 1:
        raise Fault("dtype", "DataCopy takes dst, src and then a count or one parameter structure")
    (params,) = given
    if source is Space.L0C:
        if not isinstance(params, DataCopyCO12DstParams):
            raise wrong_params("DataCopy from L0C", params, DataCopyCO12DstParams)
        move_out(core, dst, src, params)
    elif isinstance(params, DataCopyParams):
        core.issue(
            _ROWS[target], (params.block_count, params.block_len, params.src_stride, params.dst_stride), dst, src
        )
    else:
        _copy_count(core, dst, src, whole_number(params, "DataCopy: count"))


def _copy_count(core: Core, dst: Tensor, src: Tensor, count: int) -> None:
    target, size = dst._type.space, src.dtype.sizeof()
    units, lost = divmod(count * size, BURST_UNIT[target])
    if core.issue(_ROWS[target], (1, units, 0, 0), dst, src) and lost:
        core.warn(
            "truncated-copy",
            f"DataCopy to {target.name} moves whole units of {BURST_UNIT[target]} bytes, so only "
            f"{count - lost // size} of {count} elements arrive; round the count up",
        )

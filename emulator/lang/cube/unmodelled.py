"""Cube calls and structures that exist in Ascend C or pyasc but are refused here, each by its name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from ascemu.isa.fault import Fault

__all__ = [
    "CubeResGroupHandle",
    "GroupBarrier",
    "KfcWorkspace",
    "LoadData2DParamsV2",
    "LoadData2dTransposeParamsV2",
    "LoadData3DParamsV1",
    "LoadImageToLocalParams",
    "create_cube_res_group",
    "load_data_with_sparse",
    "load_image_to_local",
    "mmad_with_sparse",
    "set_aipp_functions",
]


def _refused(name: str, reason: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise Fault("not-modelled", f"{name} is not modelled: {reason}")

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = f"Not modelled: {reason}."
    return refuse


_SPARSE = "the cube's 4:2 sparse mode is left out; multiply the dense matrix"
_GROUPS = "groups of cube cores with their own messages are left out; use Matmul, or cross-core flags"
_IMAGE = "the image pre-processor (AIPP) is left out; prepare the image on the host"

LoadData2DParamsV2 = _refused("LoadData2DParamsV2", "A2 and A3 do not have it; use LoadData2DParams")
LoadData2dTransposeParamsV2 = _refused(
    "LoadData2dTransposeParamsV2", "A2 and A3 do not have it; use LoadData2dTransposeParams"
)
LoadData3DParamsV1 = _refused("LoadData3DParamsV1", "A2 and A3 do not have it; use LoadData3DParamsV2")
LoadImageToLocalParams = _refused("LoadImageToLocalParams", _IMAGE)
load_image_to_local = _refused("LoadImageToLocal", _IMAGE)
set_aipp_functions = _refused("SetAippFunctions", _IMAGE)
CubeResGroupHandle = _refused("CubeResGroupHandle", _GROUPS)
GroupBarrier = _refused("GroupBarrier", _GROUPS)
KfcWorkspace = _refused("KfcWorkspace", _GROUPS)
create_cube_res_group = _refused("CreateCubeResGroup", _GROUPS)
load_data_with_sparse = _refused("LoadDataWithSparse", _SPARSE)
mmad_with_sparse = _refused("MmadWithSparse", _SPARSE)

"""Cube calls and structures that exist in Ascend C or pyasc but are refused here, each by its name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, Unit, api


def _refused(name: str, reason: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **named: Any) -> NoReturn:
        raise Fault("not-modelled", f"{name} is not modelled: {reason}")

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = f"Not modelled: {reason}."
    return api(cpp=name, task=Task.CUBE, unit=Unit.CUBE)(refuse)


_SPARSE = "the cube's 4:2 sparse mode is left out; multiply the dense matrix"
_GROUPS = "groups of cube cores with their own messages are left out; use Matmul, or cross-core flags"
_IMAGE = "the image pre-processor (AIPP) is left out; prepare the image on the host"
_MX = "the 950's 8-bit and 4-bit floats are left out; use half or bfloat16"

LoadImageToLocalParams = _refused("LoadImageToLocalParams", _IMAGE)
load_image_to_local = _refused("LoadImageToLocal", _IMAGE)
set_aipp_functions = _refused("SetAippFunctions", _IMAGE)
CubeResGroupHandle = _refused("CubeResGroupHandle", _GROUPS)
GroupBarrier = _refused("GroupBarrier", _GROUPS)
KfcWorkspace = _refused("KfcWorkspace", _GROUPS)
create_cube_res_group = _refused("CreateCubeResGroup", _GROUPS)
load_data_with_sparse = _refused("LoadDataWithSparse", _SPARSE)
mmad_with_sparse = _refused("MmadWithSparse", _SPARSE)
LoadData2DMxParams = _refused("LoadData2DMxParams", _MX)
mmad_mx = _refused("MmadMx", _MX)
gemm = _refused("Gemm", "the vendor has withdrawn it; use Matmul, or LoadData and Mmad")

"""pyasc's `asc.lib.host`: what host code calls to tile a kernel's work."""

from ascemu.asc.lib import library_tilings as _library_tilings
from ascemu.asc.lib import tmp_sizes as _tmp_sizes
from ascemu.asc.lib.library_tilings import *
from ascemu.asc.lib.platform import (
    CoreMemType,
    NpuArch,
    PlatformAscendC,
    PlatformAscendCManager,
    ReservedSize,
    SocVersion,
    get_ascendc_platform,
)
from ascemu.asc.lib.tilers import (
    BatchMatmulTiling,
    DataType,
    DequantType,
    MatmulApiTiling,
    MatmulConfigParams,
    MatrixMadType,
    MatrixTraverse,
    MultiCoreMatmulTiling,
    PlatformInfo,
)
from ascemu.asc.lib.tmp_sizes import *
from ascemu.lang.cube.formats import CubeFormat, ScheduleType
from ascemu.lang.enums import TPosition

__all__ = [
    "BatchMatmulTiling",
    "CoreMemType",
    "CubeFormat",
    "DataType",
    "DequantType",
    "MatmulApiTiling",
    "MatmulConfigParams",
    "MatrixMadType",
    "MatrixTraverse",
    "MultiCoreMatmulTiling",
    "NpuArch",
    "PlatformAscendC",
    "PlatformAscendCManager",
    "PlatformInfo",
    "ReservedSize",
    "ScheduleType",
    "SocVersion",
    "TPosition",
    "get_ascendc_platform",
]
__all__ += [*vars(_library_tilings)["__all__"], *vars(_tmp_sizes)["__all__"]]

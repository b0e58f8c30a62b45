"""pyasc's `asc.lib.host`: what host code calls to tile a kernel's work."""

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

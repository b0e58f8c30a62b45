"""The Matmul API, built from the basic cube instructions."""

from ascemu.lang.matmul.api import Matmul, MatrixOffset
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.presets import (
    CFG_IBSHARE_NORM,
    CFG_MDL,
    CFG_NORM,
    MatmulBatchParams,
    MatmulBiasParams,
    MatmulFuncParams,
    MatmulQuantParams,
    MatmulShapeParams,
    get_basic_config,
    get_ib_share_norm_config,
    get_matmul_api_tiling,
    get_mdl_config,
    get_mm_config,
    get_normal_config,
    get_special_basic_config,
    get_special_mdl_config,
)
from ascemu.lang.matmul.registering import regist_matmul_obj, register_matmul
from ascemu.lang.matmul.tiling import MatmulApiStaticTiling, TCubeTiling

__all__ = [
    "CFG_IBSHARE_NORM",
    "CFG_MDL",
    "CFG_NORM",
    "Matmul",
    "MatmulApiStaticTiling",
    "MatmulBatchParams",
    "MatmulBiasParams",
    "MatmulConfig",
    "MatmulFuncParams",
    "MatmulQuantParams",
    "MatmulShapeParams",
    "MatmulType",
    "MatrixOffset",
    "TCubeTiling",
    "get_basic_config",
    "get_ib_share_norm_config",
    "get_matmul_api_tiling",
    "get_mdl_config",
    "get_mm_config",
    "get_normal_config",
    "get_special_basic_config",
    "get_special_mdl_config",
    "regist_matmul_obj",
    "register_matmul",
]

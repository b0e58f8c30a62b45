"""The vendor's ready-made Matmul configurations, under pyasc's names."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.core import Core, current
from ascemu.lang.cube.formats import BatchMode, IterateOrder, MatmulConfigMode, ScheduleType
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.tiler import A2_CAPACITY, Request, choose_tiling
from ascemu.lang.matmul.tiling import MatmulApiStaticTiling

__all__ = [
    "CFG_IBSHARE_NORM",
    "CFG_MDL",
    "CFG_NORM",
    "MatmulBatchParams",
    "MatmulFuncParams",
    "MatmulQuantParams",
    "MatmulShapeParams",
    "get_basic_config",
    "get_ib_share_norm_config",
    "get_matmul_api_tiling",
    "get_mdl_config",
    "get_mm_config",
    "get_normal_config",
    "get_special_basic_config",
    "get_special_mdl_config",
]

CFG_NORM = MatmulConfig()
CFG_MDL = MatmulConfig(do_norm=False, do_multi_data_load=True, en_unit_flag=False)
CFG_IBSHARE_NORM = MatmulConfig(do_norm=False, do_ib_share_norm=True)
_SPECIAL_MDL = MatmulConfig(do_norm=False, do_special_mdl=True, en_unit_flag=False)
_BY_MODE = dict(zip(MatmulConfigMode, (CFG_NORM, CFG_MDL, _SPECIAL_MDL, CFG_IBSHARE_NORM), strict=True))

# The presets and parameter groups spell some of MatmulConfig's fields in their own way.
_FIELD_NAMES = {
    "intrinsics_limit": "intrinsics_check",
    "batch_loop": "is_n_batch",
    "is_b_batch": "is_n_batch",
    "bmm_mode": "batch_mode",
    "is_vec_nd2_nz": "en_vec_nd2nz",
    "en_vec_nd2_nz": "en_vec_nd2nz",
    "is_msg_reuse": "enable_reuse",
    "is_double_cache": "enable_double_cache",
    "do_mte2_pre_load": "do_mte2_preload",
    "enable_l1_cache": "enable_l1_cache_ub",
    "is_a2_b2_shared": "is_a2b2_shared",
    "bmm_out_mode": "batch_out_mode",
}


def _changed(start: MatmulConfig, changes: dict[str, Any]) -> MatmulConfig:
    return replace(
        start, **{_FIELD_NAMES.get(name, name): value for name, value in changes.items() if value is not None}
    )


def _preset(name: str, start: MatmulConfig, parameters: str) -> Any:
    """A function of `parameters`, by position or by name, that changes those fields of `start`."""
    names = parameters.split()

    def preset(*args: Any, **kwargs: Any) -> MatmulConfig:
        if len(args) > len(names) or not set(kwargs) <= set(names[len(args) :]):
            raise TypeError(f"{name}() takes {', '.join(names)}")
        return _changed(start, dict(zip(names, args, strict=False)) | kwargs)

    preset.__name__ = preset.__qualname__ = name
    preset.__doc__ = f"A MatmulConfig from ({', '.join(names)})."
    return preset


get_normal_config = _preset(
    "get_normal_config",
    CFG_NORM,
    "intrinsics_limit batch_loop is_vec_nd2_nz bmm_mode is_msg_reuse iterate_order schedule_type en_unit_flag "
    "enable_mix_dual_master bmm_out_mode",
)
get_mdl_config = _preset(
    "get_mdl_config",
    CFG_MDL,
    "intrinsics_limit batch_loop do_mte2_preload is_vec_nd2_nz is_per_tensor has_anti_quant_offset en_unit_flag "
    "is_msg_reuse enable_ub_reuse enable_l1_cache_ub enable_mix_dual_master enable_kdim_reorder_load",
)
get_special_mdl_config = _preset(
    "get_special_mdl_config",
    _SPECIAL_MDL,
    "intrinsics_limit batch_loop do_mte2_pre_load is_vec_nd2_nz is_per_tensor has_anti_quant_offset",
)
get_ib_share_norm_config = _preset(
    "get_ib_share_norm_config",
    CFG_IBSHARE_NORM,
    "intrinsics_limit batch_loop is_vec_nd2_nz bmm_mode is_double_cache en_unit_flag",
)
get_basic_config = _preset(
    "get_basic_config",
    MatmulConfig(do_norm=False, do_basic_block=True),
    "basic_m basic_n basic_k intrinsics_limit batch_loop bmm_mode",
)
get_special_basic_config = _preset(
    "get_special_basic_config",
    MatmulConfig(do_norm=False, do_special_basic_block=True),
    "basic_m basic_n basic_k single_core_m single_core_n single_core_k step_m step_n intrinsics_limit batch_loop "
    "bmm_mode",
)


@dataclass
class MatmulShapeParams:
    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0


@dataclass
class MatmulQuantParams:
    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False


@dataclass
class MatmulBatchParams:
    is_b_batch: bool = False
    batch_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1
    is_bias_batch: bool = False


@dataclass
class MatmulFuncParams:
    intrinsics_limit: bool = False
    en_vec_nd2_nz: bool = False
    enable_double_cache: bool = False
    enable_l1_cache: bool = False
    do_mte2_pre_load: int = 0
    iterate_order: IterateOrder = IterateOrder.UNDEF
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    is_partial_output: bool = False
    is_a2_b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False


def get_mm_config(*args: Any, **kwargs: Any) -> MatmulConfig:
    """A configuration from a MatmulConfigMode and any of the four parameter groups, in any order."""
    start, changes = CFG_NORM, dict[str, Any]()
    for given in (*args, *kwargs.values()):
        if isinstance(given, MatmulConfigMode):
            start = _BY_MODE[given]
        elif isinstance(given, MatmulShapeParams | MatmulQuantParams | MatmulBatchParams | MatmulFuncParams):
            changes |= asdict(given)
        else:
            raise TypeError(f"get_mm_config() takes a MatmulConfigMode and parameter groups, not {given!r}")
    return _changed(start, changes)


def get_matmul_api_tiling(
    mm_cfg: MatmulConfig,
    a_type: MatmulType,
    b_type: MatmulType,
    c_type: MatmulType,
    bias_type: MatmulType | None = None,
    l1_size: int | None = None,
) -> MatmulApiStaticTiling:
    """The buffering for the base tile in `mm_cfg`, to be passed to Matmul as its configuration."""
    base = (mm_cfg.basic_m, mm_cfg.basic_n, mm_cfg.basic_k)
    if min(base) <= 0:
        raise Fault("field-range", f"get_matmul_api_tiling needs basic_m, basic_n and basic_k above 0, not {base}")
    core = current()
    capacity = dict(core.launch.capacity if isinstance(core, Core) else A2_CAPACITY)
    capacity[Space.L1] = l1_size or capacity[Space.L1]
    unknown_k = 1 << 30
    shape = (mm_cfg.single_core_m or base[0], mm_cfg.single_core_n or base[1], mm_cfg.single_core_k or unknown_k)
    chosen = choose_tiling(Request(a_type, b_type, c_type, bias_type, shape, capacity, base=base))
    buffering = ("depth_a1", "depth_b1", "step_m", "step_n", "step_k_a", "step_k_b", "db_l0a", "db_l0b", "db_l0c")
    static = MatmulApiStaticTiling(**{name: getattr(chosen, name) for name in buffering})
    static.cfg = mm_cfg
    return static

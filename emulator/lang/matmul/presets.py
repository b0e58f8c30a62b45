"""The vendor's ready-made Matmul configurations, under pyasc's names."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from ascemu.isa.arch import SPECS
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Arch, Space
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current
from ascemu.lang.cube.formats import BatchMode, BatchOutMode, IterateOrder, MatmulConfigMode, ScheduleType
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.tiler import Request, bases_for, buffered
from ascemu.lang.matmul.tiling import MatmulApiStaticTiling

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
_OUTSIDE_A_KERNEL = (
    SPECS[Arch.V2201],
    {
        Space.UB: 192 << 10,
        Space.L1: 512 << 10,
        Space.L0A: 64 << 10,
        Space.L0B: 64 << 10,
        Space.L0C: 128 << 10,
        Space.BT: 1 << 10,
    },
)
_LESS_THAN_L1 = BatchMode.BATCH_LESS_THAN_L1


def _changed(start: MatmulConfig, changes: dict[str, Any]) -> MatmulConfig:
    return replace(start, **{_FIELD_NAMES.get(name, name): value for name, value in changes.items()})


@api(cpp="GetNormalConfig", task=Task.MATMUL, pure=True, keywords={"isVecND2NZ": "is_vec_nd2_nz"})
def get_normal_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = _LESS_THAN_L1,
    is_msg_reuse: bool = True,
    iterate_order: IterateOrder = IterateOrder.UNDEF,
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT,
    en_unit_flag: bool = True,
    enable_mix_dual_master: bool = False,
    bmm_out_mode: BatchOutMode = BatchOutMode.SINGLE_BATCH,
) -> MatmulConfig:
    """The Norm template, which loads L1 a base tile at a time."""
    return _changed(CFG_NORM, locals())


@api(cpp="GetMDLConfig", task=Task.MATMUL, pure=True, keywords={"isVecND2NZ": "is_vec_nd2_nz"})
def get_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_preload: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
    en_unit_flag: bool = False,
    is_msg_reuse: bool = True,
    enable_ub_reuse: bool = True,
    enable_l1_cache_ub: bool = False,
    enable_mix_dual_master: bool = False,
    enable_kdim_reorder_load: bool = False,
    enable_l1_bank_conflict_optimise: bool = False,
) -> MatmulConfig:
    """The MDL template, which loads L1 a whole step at a time."""
    return _changed(CFG_MDL, locals())


@api(cpp="GetSpecialMDLConfig", task=Task.MATMUL, pure=True, keywords={"isVecND2NZ": "is_vec_nd2_nz"})
def get_special_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_pre_load: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
) -> MatmulConfig:
    """MDL that allows a step_n of 2 where K takes several loads."""
    return _changed(_SPECIAL_MDL, locals())


@api(cpp="GetIBShareNormConfig", task=Task.MATMUL, pure=True, keywords={"isVecND2NZ": "is_vec_nd2_nz"})
def get_ib_share_norm_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = _LESS_THAN_L1,
    is_double_cache: bool = False,
    en_unit_flag: bool = True,
) -> MatmulConfig:
    """The template for a block whose two vector cores multiply by the same A or B."""
    return _changed(CFG_IBSHARE_NORM, locals())


@api(cpp="GetBasicConfig", task=Task.MATMUL, pure=True)
def get_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = _LESS_THAN_L1,
) -> MatmulConfig:
    """The BasicBlock template, for float shares that are whole numbers of a fixed base tile."""
    return _changed(MatmulConfig(do_norm=False, do_basic_block=True), locals())


@api(cpp="GetSpecialBasicConfig", task=Task.MATMUL, pure=True)
def get_special_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    single_core_m: int,
    single_core_n: int,
    single_core_k: int,
    step_m: int,
    step_n: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = _LESS_THAN_L1,
) -> MatmulConfig:
    """BasicBlock with the share and the steps fixed too."""
    return _changed(MatmulConfig(do_norm=False, do_special_basic_block=True), locals())


@api(cpp="MatmulShapeParams", task=Task.MATMUL)
@dataclass
class MatmulShapeParams:
    """The fields of MatmulConfig that fix the share and the base tile."""

    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0


@api(cpp="MatmulQuantParams", task=Task.MATMUL, no_ops=("is_per_tensor", "has_anti_quant_offset"))
@dataclass
class MatmulQuantParams:
    """The fields of MatmulConfig for weights that are dequantised, which Matmul refuses."""

    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False


@api(cpp="MatmulBatchParams", task=Task.MATMUL, keywords={"isNBatch": "is_b_batch"})
@dataclass
class MatmulBatchParams:
    """The fields of MatmulConfig for batches. `is_b_batch` is pyasc's spelling of `is_n_batch`."""

    is_b_batch: bool = False
    batch_mode: BatchMode = _LESS_THAN_L1
    is_bias_batch: bool = False
    bmm_out_mode: BatchOutMode = BatchOutMode.SINGLE_BATCH


@api(cpp="MatmulBiasParams", task=Task.MATMUL)
@dataclass
class MatmulBiasParams:
    """The field of MatmulConfig that allows a bias."""

    enable_set_bias: bool = True


@api(
    cpp="MatmulFuncParams",
    task=Task.MATMUL,
    keywords={
        "intrinsicsCheck": "intrinsics_limit",
        "enVecND2NZ": "en_vec_nd2_nz",
        "enableL1CacheUB": "enable_l1_cache",
        "doMTE2Preload": "do_mte2_pre_load",
        "enableUBReuse": "enable_ub_reuse",
    },
)
@dataclass
class MatmulFuncParams:
    """The other fields of MatmulConfig that `get_mm_config` can set."""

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
    enable_l1_bank_conflict_optimise: bool = False
    enable_relu: bool = False


_Group = MatmulShapeParams | MatmulQuantParams | MatmulBatchParams | MatmulBiasParams | MatmulFuncParams


@api(cpp="GetMMConfig", task=Task.MATMUL, pure=True)
def get_mm_config(*parts: MatmulConfigMode | _Group, **named_parts: MatmulConfigMode | _Group) -> MatmulConfig:
    """A configuration from a MatmulConfigMode and any of the parameter groups, in any order."""
    start, changes = CFG_NORM, dict[str, Any]()
    for given in (*parts, *named_parts.values()):
        if isinstance(given, MatmulConfigMode):
            start = _BY_MODE[given]
        elif isinstance(given, _Group):
            changes |= asdict(given)
        else:
            raise Fault("dtype", f"get_mm_config takes a MatmulConfigMode and parameter groups, not {given!r}")
    return _changed(start, changes)


@api(cpp="GetMatmulApiTiling", task=Task.MATMUL, template=("a_type", "b_type", "c_type", "bias_type"), pure=True)
def get_matmul_api_tiling(
    mm_cfg: MatmulConfig,
    a_type: MatmulType,
    b_type: MatmulType,
    c_type: MatmulType,
    bias_type: MatmulType | None = None,
    l1_size: int | None = None,
) -> MatmulApiStaticTiling:
    """The buffering for the base tile in `mm_cfg`. As a Matmul's configuration, it also saves scalar work.

    Outside a kernel it takes the sizes of A2's memories.
    """
    base = (mm_cfg.basic_m, mm_cfg.basic_n, mm_cfg.basic_k)
    if min(base) <= 0:
        raise Fault("field-range", f"get_matmul_api_tiling needs basic_m, basic_n and basic_k above 0, not {base}")
    core = current()
    spec, capacity = (core.launch.spec, core.launch.capacity) if isinstance(core, Core) else _OUTSIDE_A_KERNEL
    capacity = {**capacity, Space.L1: min(l1_size or capacity[Space.L1], capacity[Space.L1])}
    unknown_k = 1 << 30
    shape = (mm_cfg.single_core_m or base[0], mm_cfg.single_core_n or base[1], mm_cfg.single_core_k or unknown_k)
    bias = (bias_type or c_type) if mm_cfg.enable_set_bias else None
    request = Request(a_type, b_type, c_type, bias, shape, spec, capacity, base=base)
    chosen = buffered(request, shape, bases_for(request, shape)[0])
    buffering = ("depth_a1", "depth_b1", "step_m", "step_n", "step_k_a", "step_k_b", "db_l0a", "db_l0b", "db_l0c")
    static = MatmulApiStaticTiling(**{name: getattr(chosen, name) for name in buffering})
    static.base_m, static.base_n, static.base_k = base
    static.single_core_m, static.single_core_n = mm_cfg.single_core_m, mm_cfg.single_core_n
    static.single_core_k, static.cfg = mm_cfg.single_core_k, mm_cfg
    return static

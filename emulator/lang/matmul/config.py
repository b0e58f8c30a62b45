"""What C++ passes to Matmul as template arguments: the type of each matrix, and the configuration."""

from __future__ import annotations

from dataclasses import dataclass

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.lang.api import Task, api
from ascemu.lang.cube.formats import (
    BatchMode,
    BatchOutMode,
    CubeFormat,
    IterateMode,
    IterateOrder,
    LayoutMode,
    ScheduleType,
)
from ascemu.lang.enums import TPosition


@api(
    cpp="MatmulType",
    task=Task.MATMUL,
    template=("position", "format", "dtype", "is_trans", "layout", "ib_share", "src_pos"),
    no_ops=("src_pos",),
)
@dataclass(frozen=True)
class MatmulType:
    """`is_trans` allows the matrix to be passed transposed; `set_tensor_a` and `set_tensor_b` say whether it is.

    With `ib_share` on both A and B, a block's two vector cores ask for one product together. On one of them alone it
    only saves loads on the chip, and is a no-op.
    """

    position: TPosition
    format: CubeFormat
    dtype: DType
    is_trans: bool = False
    layout: LayoutMode = LayoutMode.NONE
    ib_share: bool = False
    src_pos: TPosition = TPosition.GM

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", as_dtype(self.dtype))


@api(
    cpp="MatmulConfig",
    task=Task.MATMUL,
    keywords={
        "enVecND2NZ": "en_vec_nd2nz",
        "doMTE2Preload": "do_mte2_preload",
        "baseMN": "base_mn",
        "singleCoreMN": "single_core_mn",
        "doIBShareNorm": "do_ib_share_norm",
        "doSpecialMDL": "do_special_mdl",
        "enableUBReuse": "enable_ub_reuse",
        "enableL1CacheUB": "enable_l1_cache_ub",
        "isA2B2Shared": "is_a2b2_shared",
        "isCO1Shared": "is_co1_shared",
        "sharedCO1BufferSize": "shared_co1_buffer_size",
        "bmmOutMode": "batch_out_mode",
    },
    no_ops=(
        *("en_vec_nd2nz", "base_mn", "single_core_mn", "is_per_tensor", "has_anti_quant_offset", "enable_init"),
        *("enable_end", "enable_set_define_data", "enable_reuse", "enable_ub_reuse", "enable_l1_cache_ub"),
        *("enable_double_cache", "enable_static_pad_zeros", "is_a2b2_shared", "enable_kdim_reorder_load"),
        *("shared_co1_buffer_size", "enable_l1_bank_conflict_optimise"),
    ),
)
@dataclass
class MatmulConfig:
    """The vendor's switches. Those that are no-ops change only how fast its own code runs.

    The basic, single-core and step sizes replace the tiling's. The Norm template loads L1 a base tile at a time, and
    MDL a whole step. A call that a switch has disabled is an error, since the chip would leave it out.
    """

    do_norm: bool = True
    do_basic_block: bool = False
    do_multi_data_load: bool = False
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0
    intrinsics_check: bool = False
    is_n_batch: bool = False
    en_vec_nd2nz: bool = False
    do_special_basic_block: bool = False
    do_mte2_preload: int = 0
    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    step_m: int = 0
    step_n: int = 0
    base_mn: int = 0
    single_core_mn: int = 0
    en_unit_flag: bool = True
    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False
    do_ib_share_norm: bool = False
    do_special_mdl: bool = False
    enable_init: bool = True
    batch_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1
    enable_end: bool = True
    enable_get_tensor_c: bool = True
    enable_set_org_shape: bool = True
    enable_set_bias: bool = True
    enable_set_tail: bool = True
    enable_quant_vector: bool = True
    enable_set_define_data: bool = True
    iterate_mode: IterateMode = IterateMode.ITERATE_MODE_DEFAULT
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    enable_l1_cache_ub: bool = False
    intra_block_part_sum: bool = False
    iterate_order: IterateOrder = IterateOrder.UNDEF
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    enable_double_cache: bool = False
    is_bias_batch: bool = True
    enable_static_pad_zeros: bool = False
    is_partial_output: bool = False
    enable_mix_dual_master: bool = False
    is_a2b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False
    is_co1_shared: bool = False
    shared_co1_buffer_size: int = 64 * 1024
    batch_out_mode: BatchOutMode = BatchOutMode.SINGLE_BATCH
    enable_l1_bank_conflict_optimise: bool = False
    enable_relu: bool = False

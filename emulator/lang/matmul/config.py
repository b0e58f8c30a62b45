"""What C++ passes to Matmul as template arguments: the type of each matrix, and the configuration."""

from __future__ import annotations

from dataclasses import dataclass

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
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

__all__ = ["MatmulConfig", "MatmulType"]


@dataclass(frozen=True)
class MatmulType:
    """`is_trans` allows the matrix to be passed transposed; `set_tensor_a` and `set_tensor_b` say whether it is.

    `ib_share` and `src_pos`, where a matrix in TSCM came from, change nothing here.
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


@dataclass
class MatmulConfig:
    """The vendor's switches. Most only choose among its implementations, and so change nothing here.

    These count: the basic, single_core and step sizes, which replace the tiling's; en_unit_flag; iterate_order;
    is_bias_batch; and is_enable_channel_split.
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

    def require_modelled(self) -> None:
        """Refuse the switches that change what a call computes or returns in ways that are not modelled."""
        for name in (
            "intra_block_part_sum",
            "schedule_type",
            "is_partial_output",
            "enable_mix_dual_master",
            "batch_out_mode",
        ):
            if getattr(self, name):
                raise Fault(
                    "not-modelled",
                    f"MatmulConfig.{name} = {getattr(self, name)!r} is not modelled; leave it at its default",
                )

"""The structure that carries a Matmul's tiling from the host to the kernel."""

from typing import Any

from ascemu.isa.dtypes import int32
from ascemu.lang.api import Task, api
from ascemu.lang.matmul.config import MatmulConfig
from ascemu.lang.structs import Field, Struct


def _member(name: str) -> Any:
    return Field(int32, 0, name)


@api(cpp="TCubeTiling", task=Task.MATMUL)
class TCubeTiling(Struct):
    """The whole shape, one core's share of it, the base tile of one Mmad, and how tiles are buffered.

    One load into L1 brings step_m × step_k_a base tiles of A, and L1 keeps depth_a1 of them; B is alike. A db field is
    2 for double buffering. Depths, steps and db fields that are left 0 get a value that fits.
    """

    used_core_num = _member("usedCoreNum")
    m = _member("M")
    n = _member("N")
    k_a = _member("Ka")
    k_b = _member("Kb")
    single_core_m = _member("singleCoreM")
    single_core_n = _member("singleCoreN")
    single_core_k = _member("singleCoreK")
    base_m = _member("baseM")
    base_n = _member("baseN")
    base_k = _member("baseK")
    depth_a1 = _member("depthA1")
    depth_b1 = _member("depthB1")
    step_m = _member("stepM")
    step_n = _member("stepN")
    is_bias = _member("isBias")
    trans_length = _member("transLength")
    iterate_order = _member("iterateOrder")
    share_mode = _member("shareMode")
    share_l1_size = _member("shareL1Size")
    share_l0c_size = _member("shareL0CSize")
    share_ub_size = _member("shareUbSize")
    batch_m = _member("batchM")
    batch_n = _member("batchN")
    single_batch_m = _member("singleBatchM")
    single_batch_n = _member("singleBatchN")
    step_k_a = _member("stepKa")
    step_k_b = _member("stepKb")
    depth_a_l1_cache_ub = _member("depthAL1CacheUB")
    depth_b_l1_cache_ub = _member("depthBL1CacheUB")
    db_l0a = _member("dbL0A")
    db_l0b = _member("dbL0B")
    db_l0c = _member("dbL0C")
    a_layout_info_b = _member("ALayoutInfoB")
    a_layout_info_s = _member("ALayoutInfoS")
    a_layout_info_n = _member("ALayoutInfoN")
    a_layout_info_g = _member("ALayoutInfoG")
    a_layout_info_d = _member("ALayoutInfoD")
    b_layout_info_b = _member("BLayoutInfoB")
    b_layout_info_s = _member("BLayoutInfoS")
    b_layout_info_n = _member("BLayoutInfoN")
    b_layout_info_g = _member("BLayoutInfoG")
    b_layout_info_d = _member("BLayoutInfoD")
    c_layout_info_b = _member("CLayoutInfoB")
    c_layout_info_s1 = _member("CLayoutInfoS1")
    c_layout_info_n = _member("CLayoutInfoN")
    c_layout_info_g = _member("CLayoutInfoG")
    c_layout_info_s2 = _member("CLayoutInfoS2")
    batch_num = _member("BatchNum")


@api(cpp="MatmulApiStaticTiling", task=Task.MATMUL)
class MatmulApiStaticTiling(TCubeTiling):
    """A tiling known at compile time. Given as a Matmul's configuration, its non-zero fields replace the host's."""

    cfg = MatmulConfig()

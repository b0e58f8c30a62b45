"""msprof's files and their columns on the 910B, in order, as in github.com/Ascend/msopprof."""

BASIC = "OpBasicInfo"
DURATION = "Task Duration(us)"
MARKER = "ESTIMATED.txt"  # beside the files that ascemu writes

# The fixed peaks of one core, in GiB/s, by which msprof divides a path's bandwidth (msopprof's device_defs.h).
_PEAK_PATHS = ("GM->L1", "L1->GM", "L0C->L1", "L0C->GM", "GM->UB", "UB->GM")
_PEAKS = {
    "910B1": (264, 199.43, 216.88, 209.32, 220.06, 186.8),
    "910B2 910B2C 910B3": (256.86, 193.99, 211.0, 203.66, 214.11, 181.75),
    "910B4 910B4-1": (222, 189.89, 190.7, 190.7, 195.27, 176.75),
    "950PR_9589": (162.77, 131.81, 377.8, 130.21, 163.13, 131.76),
}
PEAKS = {chip: dict(zip(_PEAK_PATHS, peaks, strict=True)) for chips, peaks in _PEAKS.items() for chip in chips.split()}

_CORE = "block_id sub_block_id aic_time(us) aic_total_cycles"
_PER_CORE = {
    "PipeUtilization": """
        aic_cube_time(us) aic_cube_ratio aic_mte1_time(us) aic_mte1_ratio aic_mte2_time(us) aic_mte2_ratio
        aic_mte3_time(us) aic_mte3_ratio aic_mte3_active_bw(GB/s) aic_fixpipe_time(us) aic_fixpipe_ratio
        aic_fixpipe_active_bw(GB/s) aic_icache_miss_rate aic_scalar_time(us) aic_scalar_ratio
        aic_scalar_single_time(us) aic_scalar_dual_time(us) aic_scalar_mte1_stall_time(us)
        aic_scalar_mte2_stall_time(us) aic_scalar_mte3_stall_time(us) aic_scalar_cube_stall_time(us)
        aic_scalar_wait_ib_time(us) aic_scalar_wait_time(us) aiv_time(us) aiv_total_cycles aiv_vec_time(us)
        aiv_vec_ratio aiv_mte2_time(us) aiv_mte2_ratio aiv_mte2_active_bw(GB/s) aiv_mte3_time(us) aiv_mte3_ratio
        aiv_mte3_active_bw(GB/s) aiv_icache_miss_rate aiv_scalar_time(us) aiv_scalar_ratio aiv_scalar_single_time(us)
        aiv_scalar_dual_time(us) aiv_scalar_mte2_stall_time(us) aiv_scalar_mte3_stall_time(us)
        aiv_scalar_stall_by_ub_time(us) aiv_scalar_vector_stall_time(us) aiv_scalar_wait_ib_time(us)
        aiv_scalar_wait_time(us)
    """,
    "Memory": """
        aic_l1_read_bw(GB/s) aic_l1_write_bw(GB/s) aic_main_mem_read_bw(GB/s) aic_main_mem_write_bw(GB/s)
        aic_mte1_instructions aic_mte1_ratio aic_mte2_instructions aic_mte2_ratio aic_mte3_instructions aic_mte3_ratio
        aiv_time(us) aiv_total_cycles aiv_ub_to_gm_bw(GB/s) aiv_gm_to_ub_bw(GB/s) aiv_main_mem_read_bw(GB/s)
        aiv_main_mem_write_bw(GB/s) aiv_mte2_instructions aiv_mte2_ratio aiv_mte3_instructions aiv_mte3_ratio
        read_main_memory_datas(KB) write_main_memory_datas(KB) GM_to_L1_datas(KB) GM_to_L1_bw_usage_rate(%)
        L1_to_GM_datas(KB)(estimate) L1_to_GM_bw_usage_rate(%)(estimate) L0C_to_L1_datas(KB)
        L0C_to_L1_bw_usage_rate(%) L0C_to_GM_datas(KB) L0C_to_GM_bw_usage_rate(%) GM_to_UB_datas(KB)
        GM_to_UB_bw_usage_rate(%) UB_to_GM_datas(KB) UB_to_GM_bw_usage_rate(%)
    """,
    "MemoryUB": """
        aiv_time(us) aiv_total_cycles aiv_ub_read_bw_vector(GB/s) aiv_ub_write_bw_vector(GB/s)
        aiv_ub_read_bw_scalar(GB/s) aiv_ub_write_bw_scalar(GB/s)
    """,
    "MemoryL0": """
        aic_l0a_read_bw(GB/s) aic_l0a_write_bw(GB/s) aic_l0b_read_bw(GB/s) aic_l0b_write_bw(GB/s)
        aic_l0c_read_bw_cube(GB/s) aic_l0c_write_bw_cube(GB/s) aiv_time(us) aiv_total_cycles
    """,
    "ArithmeticUtilization": """
        aic_cube_ratio aic_cube_fp16_ratio aic_cube_int8_ratio aic_cube_fops aic_cube_total_instr_number
        aic_cube_fp_instr_number aic_cube_int_instr_number aiv_time(us) aiv_total_cycles aiv_vec_ratio
        aiv_vec_fp32_ratio aiv_vec_fp16_ratio aiv_vec_int32_ratio aiv_vec_int16_ratio aiv_vec_misc_ratio aiv_vec_fops
    """,
    "ResourceConflictRatio": """
        aic_cube_wait_ratio aic_mte1_wait_ratio aic_mte2_wait_ratio aic_mte3_wait_ratio aiv_time(us) aiv_total_cycles
        aiv_vec_total_cflt_ratio aiv_vec_bankgroup_cflt_ratio aiv_vec_bank_cflt_ratio aiv_vec_resc_cflt_ratio
        aiv_vec_mte_cflt_ratio aiv_vec_wait_ratio aiv_mte2_wait_ratio aiv_mte3_wait_ratio
    """,
    "L2Cache": """
        aic_write_cache_hit aic_write_cache_miss_allocate aic_r0_read_cache_hit aic_r0_read_cache_miss_allocate
        aic_r1_read_cache_hit aic_r1_read_cache_miss_allocate aic_write_hit_rate(%) aic_read_hit_rate(%)
        aic_total_hit_rate(%) aiv_time(us) aiv_total_cycles aiv_write_cache_hit aiv_write_cache_miss_allocate
        aiv_r0_read_cache_hit aiv_r0_read_cache_miss_allocate aiv_r1_read_cache_hit aiv_r1_read_cache_miss_allocate
        aiv_write_hit_rate(%) aiv_read_hit_rate(%) aiv_total_hit_rate(%)
    """,
}
COLUMNS = {
    BASIC: [
        "Op Name",
        "Op Type",
        "Task Duration(us)",
        "Block Dim",
        "Mix Block Dim",
        "Device Id",
        "Pid",
        "Current Freq",
        "Rated Freq",
    ],
    **{name: f"{_CORE} {columns}".split() for name, columns in _PER_CORE.items()},
}

"""What Matmul refuses, and that each of its settings has an effect."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.lang.matmul.kernels import CUBE_ONLY, GM, MIXED, ND, by_hand, in_gm, kind, launch, shared_out
from tests.lang.matmul.test_other_chips import HALVES, operands

Config, Policy = asc.adv.MatmulConfig, asc.MatmulPolicy
SHAPE, BASE = (64, 64, 128), (32, 32, 32)
MDL = {"do_norm": False, "do_multi_data_load": True}
SHARED = asc.adv.MatmulType(GM, ND, asc.half, ib_share=True)


def run(body=None, types=HALVES, config=None, policy=Policy.MatmulPolicy, kernel_type=CUBE_ONLY, **fields):
    """`body(matmul, c)` follows the setting of A and B. Returns C, what it should be, and the report."""
    (a, b, expected), c = operands(*SHAPE), np.zeros(SHAPE[:2], np.float32)

    @asc.jit(kernel_type=kernel_type)
    def kernel(a, b, c):
        matmul = asc.adv.Matmul(*types, matmul_config=config, matmul_policy=policy)
        asc.adv.register_matmul(asc.TPipe(), None, matmul, by_hand(SHAPE, BASE, **fields))
        matmul.set_tensor_a(in_gm(a))
        matmul.set_tensor_b(in_gm(b))
        (body or asc.adv.Matmul.iterate_all)(matmul, in_gm(c))
        matmul.end()

    return c, expected, kernel[1](a, b, c)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("enable_set_tail", {"config": Config(enable_set_tail=False), "body": lambda mm, c: mm.set_tail(16)}),
        (
            "enable_set_org_shape",
            {"config": Config(enable_set_org_shape=False), "body": lambda mm, c: mm.set_org_shape(*SHAPE)},
        ),
        ("iterate_mode", {"config": Config(iterate_mode=asc.IterateMode.ITERATE_MODE_NORMAL)}),
        ("is_n_batch", {"body": lambda mm, c: mm.iterate_n_batch(1, 1, 1)}),
        ("is_bias", {"body": lambda mm, c: mm.set_bias(c)}),
        ("iterate_order is 2", {"iterate_order": 2}),
        ("step_m is 2", {"config": Config(**MDL), "step_m": 2}),
        ("only with the MDL template", {"config": Config(is_partial_output=True)}),
        ("only with the MDL template", {"policy": Policy.NBuffer33MatmulPolicy}),
        ("float32 C in NZ", {"config": Config(is_enable_channel_split=True)}),
        ("not modelled", {"config": Config(intra_block_part_sum=True)}),
        ("950", {"config": Config(enable_relu=True)}),
        ("950", {"policy": Policy.SplitMMatmulPolicy}),
        ("950", {"types": (kind(asc.half, asc.CubeFormat.COLUMN_MAJOR), *HALVES[1:])}),
        ("needs ib_share", {"config": Config(enable_mix_dual_master=True), "kernel_type": MIXED}),
    ],
)
def test_a_broken_rule_is_named_at_the_kernels_line(message, options):
    with pytest.raises(ascemu.KernelError, match=message) as caught:
        run(**options)
    assert "test_rules.py" in str(caught.value)


def test_an_error_on_the_cube_names_the_vector_cores_call():
    types, tiling = (*HALVES[:2], kind(asc.float32, asc.CubeFormat.NZ)), by_hand((32, 15, 32), (32, 16, 32))
    arrays = *operands(32, 15, 32)[:2], np.zeros((32, 16), np.float32)
    with pytest.raises(ascemu.KernelError, match="AIC0") as caught:
        launch(shared_out(types, tiling), types, tiling, *arrays, kernel_type=MIXED)
    assert "iterate_all" in caught.value.diagnostics[0].locations[0].text


@pytest.mark.parametrize("dual_master", [False, True])
def test_vector_cores_that_share_a_and_b_get_one_product(dual_master):
    types, config = (SHARED, SHARED, HALVES[2]), Config(enable_mix_dual_master=dual_master)
    c, expected, report = run(lambda mm, c: mm.iterate_all(c, en_atomic=1), types, config, kernel_type=MIXED)
    assert not report.diagnostics
    assert (c == expected).all()


@pytest.mark.parametrize(("policy", "keep"), [("TrianUpperMatmulPolicy", np.triu), ("TrianLowerMatmulPolicy", np.tril)])
def test_a_triangular_policy_leaves_out_the_other_tiles(policy, keep):
    c, expected, _ = run(policy=Policy[policy])
    assert (c == expected * np.kron(keep(np.ones((2, 2))), np.ones((32, 32)))).all()


def test_mdl_loads_a_whole_step_at_once():
    steps = {"step_k_a": 4, "step_k_b": 4, "depth_a1": 8, "depth_b1": 8}
    (_, _, norm), (c, expected, mdl) = run(**steps), run(config=Config(**MDL), **steps)
    assert (c == expected).all()
    assert norm.disassemble().count("nd2nz") == 4 * mdl.disassemble().count("nd2nz") > 0


@pytest.mark.parametrize("flag", [0, 1, 2])
def test_a_matmul_holds_two_cross_core_flags(flag):
    def body(matmul, c):
        asc.cross_core_set_flag(flag, 1, asc.PipeID.PIPE_MTE3)
        asc.cross_core_wait_flag(flag)

    if flag == 2:
        assert not run(body, kernel_type=MIXED)[2].diagnostics
    else:
        with pytest.raises(ascemu.KernelError, match="1 Matmul object holds"):
            run(body, kernel_type=MIXED)


def test_a_mixed_kernels_workspace_must_hold_the_librarys_part():
    @asc.jit(kernel_type=MIXED)
    def kernel(workspace):
        asc.adv.register_matmul(asc.TPipe(), workspace, asc.adv.Matmul(*HALVES), by_hand(SHAPE, BASE))

    kernel[1](np.zeros(16 << 20, np.uint8))
    with pytest.raises(ascemu.KernelError, match="get_lib_api_work_space_size"):
        kernel[1](np.zeros(1 << 20, np.uint8))


def test_long_rows_need_intrinsics_check():
    a, b, expected = operands(16, 70000, 16)
    tiling, c = by_hand((16, 70000, 16), (16, 16, 16), single_core_n=16), np.zeros((16, 70000), np.float32)
    with pytest.raises(ascemu.KernelError, match="intrinsics_check"):
        launch(shared_out(HALVES, tiling), HALVES, tiling, a, b, c)
    launch(shared_out(HALVES, tiling), HALVES, tiling, a, b, c, config=Config(intrinsics_check=True))
    assert (c[:, :16] == expected[:, :16]).all()


def test_a_constant_tiling_without_a_bias_may_fill_l1():
    static = asc.adv.get_matmul_api_tiling(Config(**MDL, basic_m=128, basic_n=128, basic_k=64), *HALVES)
    assert (static.base_m, static.base_n, static.base_k) == (128, 128, 64)
    static.step_m = static.step_n = 1
    static.step_k_a, static.step_k_b, static.depth_a1, static.depth_b1 = 8, 8, 16, 16
    c, expected, _ = run(config=static, is_bias=1)
    assert (c == expected).all()

"""Matmul on the 310P, whose results leave through UB, and on the 950, whose cube writes UB itself."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.lang.matmul.kernels import (
    CUBE_ONLY,
    GM,
    MIXED,
    ND,
    NZ,
    by_hand,
    in_gm,
    kind,
    laid_out,
    launch,
    shared_out,
    tiler_for,
    tiling_from,
    total_of,
)
from tests.lang.matmul.test_products import check, random_types
from tests.support import Position

HALVES = kind(asc.half), kind(asc.half), kind(asc.float32)
COLUMN_MAJOR = asc.CubeFormat.COLUMN_MAJOR


def operands(m, n, k, dtype=np.float16):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 4, shape).astype(dtype) for shape in ((m, k), (k, n)))
    return a, b, a.astype(np.float64) @ b


@pytest.mark.parametrize("dtype", [asc.float16, asc.bfloat16, asc.float32, asc.int8], ids=repr)
def test_the_950_is_right_for_awkward_shapes(dtype):
    rng = np.random.default_rng(dtype.bits)
    with ascemu.Device("950"):
        for _ in range(12):
            shape, types = rng.choice([1, 15, 17, 64, 100, 333], 3).tolist(), random_types(rng, dtype)
            with_bias = bool(rng.integers(2))
            tiling = tiling_from(tiler_for(types, shape, int(rng.integers(1, 5)), with_bias))
            config = [asc.adv.get_normal_config, asc.adv.get_mdl_config][rng.integers(2)]()
            check(rng, types, tiling, with_bias, kernel_type=[CUBE_ONLY, MIXED][rng.integers(2)], config=config)


def test_the_950_takes_column_major_matrices_and_applies_relu():
    a, b, expected = operands(40, 56, 72)
    types, c = [kind(each.dtype, COLUMN_MAJOR) for each in HALVES], np.zeros((56, 40), np.float32)
    tiling, config = by_hand((40, 56, 72), (32, 32, 32)), asc.adv.MatmulConfig(enable_relu=True)
    with ascemu.Device("950"):
        assert not launch(
            shared_out(types, tiling), types, tiling, a.T.copy(), b.T.copy(), c, config=config
        ).diagnostics
    assert (np.maximum(expected, 0) == c.T).all()


def through_ub(types, shape, policy, share):
    """Each vector core copies out the `share` elements of C that it is given."""

    @asc.jit(kernel_type=MIXED)
    def kernel(a, b, c):
        pipe, matmul = asc.TPipe(), asc.adv.Matmul(*types, matmul_policy=policy)
        asc.adv.register_matmul(pipe, None, matmul, by_hand(shape, shape))
        queue = asc.TQueBind(Position.VECIN, Position.VECOUT, 1)
        pipe.init_buffer(queue, 1, 4 * share)
        local = queue.alloc_tensor(asc.float32)
        matmul.set_tensor_a(in_gm(a))
        matmul.set_tensor_b(in_gm(b))
        matmul.iterate()
        matmul.get_tensor_c(local, en_sequential_write=True)
        queue.enque(local)
        asc.data_copy(in_gm(c)[asc.get_block_idx() * share], queue.deque(asc.float32), share)
        queue.free_tensor(local)
        matmul.end()

    return kernel


@pytest.mark.parametrize("policy", ["MatmulPolicy", "SplitMMatmulPolicy", "SplitNMatmulPolicy"])
def test_the_950s_cube_writes_c_to_each_vector_core(policy):
    (a, b, expected), split = operands(32, 64, 48), policy != "MatmulPolicy"
    inputs = asc.adv.MatmulType(GM, ND, asc.half, ib_share=split)
    types = inputs, inputs, kind(asc.float32, position=Position.VECIN)
    parts = np.stack(np.split(expected, 2, "SplitN" in policy) if split else [expected] * 2)
    c = np.zeros(parts.shape, np.float32)
    with ascemu.Device("950"):
        report = through_ub(types, (32, 64, 48), asc.MatmulPolicy[policy], parts[0].size)[1](a, b, c)
    assert not report.diagnostics
    assert (c == parts).all()


def on_the_310p(types, tiling, *arrays, workspace=True):
    @asc.jit
    def kernel(*addresses):
        pipe, matmul, spare = asc.TPipe(), asc.adv.Matmul(*types), asc.TBuf(Position.VECCALC)
        asc.adv.register_matmul(pipe, None, matmul, tiling)
        if workspace:
            pipe.init_buffer(spare, max(tiling.trans_length, 32))
            matmul.set_local_workspace(spare.get(asc.uint8))
        shared_out(types, tiling)(matmul, *map(in_gm, addresses))
        matmul.end()

    return kernel[tiling.used_core_num](*arrays)


@pytest.mark.parametrize("dtype", [asc.float16, asc.int8], ids=repr)
def test_the_310p_is_right_with_the_workspace_that_its_tiling_asks_for(dtype):
    rng, total = np.random.default_rng(1), total_of(dtype)
    with ascemu.Device("310P"):
        for _ in range(12):
            m, n, k = (int(rng.choice(sizes)) for sizes in ([1, 17, 64, 200], [32, 96, 288], [32, 64, 352]))
            turned, with_bias = rng.integers(2, size=2).astype(bool).tolist(), bool(rng.integers(2))
            turned[0] = turned[0] and dtype is asc.half and m % 16 == 0
            types = *(kind(dtype, transposed=each) for each in turned), kind(total)
            tiling = tiling_from(tiler_for(types, (m, n, k), int(rng.integers(1, 5)), with_bias))
            a, b, expected = operands(m, n, k, dtype.numpy)
            bias, c = np.arange(n, dtype=total.numpy), np.zeros((m, n), total.numpy)
            arrays = laid_out(a, types[0]), laid_out(b, types[1]), c, *[bias] * with_bias
            assert not on_the_310p(types, tiling, *arrays).diagnostics, (types, tiling)
            assert (c == expected + bias * with_bias).all(), (types, tiling)


def test_the_310p_takes_nz_inputs_and_rounds_to_half():
    types, (a, b, expected) = (kind(asc.half, NZ), kind(asc.half, NZ), kind(asc.half)), operands(48, 64, 96)
    c = np.zeros((48, 64), np.float16)
    with ascemu.Device("310P"):
        tiling = tiling_from(tiler_for(types, (48, 64, 96)))
        assert not on_the_310p(types, tiling, laid_out(a, types[0]), laid_out(b, types[1]), c).diagnostics
    assert (c == expected).all()


@pytest.mark.parametrize(
    ("n", "workspace", "message"), [(32, False, "set_local_workspace"), (20, True, "whole 32-byte blocks")]
)
def test_the_310p_says_what_it_needs(n, workspace, message):
    (a, b, _), tiling = operands(32, n, 32), by_hand((32, n, 32), (32, 32, 32), trans_length=8192)
    with ascemu.Device("310P"), pytest.raises(ascemu.KernelError, match=message):
        on_the_310p(HALVES, tiling, a, b, np.zeros((32, n), np.float32), workspace=workspace)


@pytest.mark.parametrize(("chip", "pitch"), [("910B", 24), ("950", 32)])
def test_a_matrix_in_ub_has_the_rows_of_the_cores_share(chip, pitch):
    (a, b, _), c = operands(16, 40, 32), np.zeros((16, 40), np.float32)
    share = np.zeros((32, pitch), np.float16)
    share[:, :24] = b[:, :24]

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_1)
    def kernel(a, share, c):
        pipe, queue = asc.TPipe(), asc.TQueBind(Position.VECIN, Position.VECOUT, 1)
        matmul = asc.adv.Matmul(HALVES[0], kind(asc.half, position=Position.VECOUT), HALVES[2])
        asc.adv.register_matmul(pipe, None, matmul, by_hand((16, 40, 32), (16, 32, 32), single_core_n=24))
        pipe.init_buffer(queue, 1, 64 * pitch)
        local = queue.alloc_tensor(asc.half)
        asc.data_copy(local, in_gm(share), 32 * pitch)
        queue.enque(local)
        matmul.set_tensor_a(in_gm(a))
        matmul.set_tensor_b(queue.deque(asc.half))
        matmul.iterate_all(in_gm(c))
        queue.free_tensor(local)
        matmul.end()

    with ascemu.Device(chip):
        assert not kernel[1](a, share, c).diagnostics
    assert (c[:, :24] == a.astype(np.float32) @ b[:, :24]).all()

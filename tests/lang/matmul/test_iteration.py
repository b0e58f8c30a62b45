"""The ways of driving a Matmul: tile by tile, asynchronously, through UB, and in batches."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.asc import HardEvent, LayoutMode, TPosition
from tests.isa.cube.bench import nz
from tests.lang.matmul.kernels import CUBE_ONLY, MIXED, NZ, by_hand, in_gm, kind, launch

HALF, FLOAT = kind(asc.float16), kind(asc.float32)
TYPES, TO_UB = (HALF, HALF, FLOAT), (HALF, HALF, kind(asc.float32, position=TPosition.VECIN))


def matrices(*shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(-4, 5, shape).astype(np.float16) for shape in shapes]


def hand_over(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


def set_both(matmul, a, b):
    matmul.set_tensor_a(a)
    matmul.set_tensor_b(b)


@pytest.mark.parametrize("kernel_type", [CUBE_ONLY, MIXED])
@pytest.mark.parametrize(
    ("fields", "order"),
    [
        ({}, [(0, 0), (1, 0), (0, 1), (1, 1), (0, 2), (1, 2)]),
        ({"iterate_order": 1}, [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)]),
        ({"step_n": 2}, [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (1, 2)]),
    ],
)
def test_while_iterate_visits_the_tiles_in_order(kernel_type, fields, order):
    (a, b), c, seen = matrices((20, 40), (40, 37)), np.zeros((20, 37), np.float32), []

    def body(matmul, a, b, c):
        set_both(matmul, a, b)
        while matmul.iterate():
            matmul.get_tensor_c(c)
            seen.append((matmul.get_offset_c().row, matmul.get_offset_c().col))

    tiling = by_hand((20, 37, 40), (16, 16, 16), **fields)
    assert not launch(body, TYPES, tiling, a, b, c, kernel_type=kernel_type).diagnostics
    assert seen == order
    assert (c == a @ b).all()


@pytest.mark.parametrize("insert_sync", [False, True])
@pytest.mark.parametrize("sync", [True, False])
def test_each_vector_core_gets_its_tiles_and_works_on_them(sync, insert_sync):
    (a, b), c = matrices((64, 32), (32, 16)), np.zeros((64, 16), np.float32)
    tiling = by_hand((64, 16, 32), (16, 16, 16), single_core_m=32)

    @asc.jit(insert_sync=insert_sync)
    def kernel(a, b, c, workspace):
        pipe, results, core = asc.TPipe(), asc.TQue(TPosition.VECOUT, 1), asc.get_block_idx()
        pipe.init_buffer(results, 1, 1024)
        matmul = asc.adv.Matmul(*TO_UB)
        asc.adv.register_matmul(pipe, None, matmul, tiling)
        matmul.set_workspace(workspace + 512 * core, 512)
        set_both(matmul, in_gm(a + 1024 * core), in_gm(b))
        with matmul.iterate(sync=sync) as index:
            tile = results.alloc_tensor(asc.float32)
            matmul.get_tensor_c(tile, en_sequential_write=True)
            asc.relu(tile, tile, 256)
            results.enque(tile)
            tile = results.deque(asc.float32)
            asc.data_copy(in_gm(c)[512 * core + 256 * index], tile, 256)
            results.free_tensor(tile)
            if not sync:  # no message follows to order the next fetch after this copy
                hand_over(HardEvent.MTE3_MTE2)
        matmul.end()

    report = kernel[1](a, b, c, np.zeros(1024, np.float32))
    assert (report.kernel_type, list(report.diagnostics)) == ("MIX_AIC_1_2", [])
    assert (c == np.maximum(a @ b, 0)).all()


@pytest.mark.parametrize("kernel_type", [CUBE_ONLY, MIXED])
def test_partial_sums_add_up_in_l0c(kernel_type):
    (a, b), c = matrices((3, 16, 32), (32, 16)), np.zeros((16, 16), np.float32)

    def body(matmul, a, b, c):
        for part in range(3):
            set_both(matmul, a[512 * part], b)
            assert matmul.iterate(en_partial_sum=part > 0)
        matmul.get_tensor_c(c)

    assert not launch(body, TYPES, by_hand((16, 16, 32), (16, 16, 16)), a, b, c, kernel_type=kernel_type).diagnostics
    assert (c == (a @ b).sum(axis=0)).all()


def test_a_comes_from_ub_and_c_returns_there():
    (a, b), c = matrices((10, 24), (24, 20)), np.zeros((10, 20), np.float32)

    def body(matmul, a, b, c):
        doubled, result = (
            asc.LocalTensor(asc.half, TPosition.VECOUT, 0, 512),
            asc.LocalTensor(asc.float32, TPosition.VECIN, 1024, 200),
        )
        asc.data_copy(doubled, a, 240)
        hand_over(HardEvent.MTE2_V)
        asc.muls(doubled, doubled, 2, 240)
        set_both(matmul, doubled, b)
        matmul.iterate_all(result)
        hand_over(HardEvent.V_MTE3)
        asc.data_copy(c, result, 200)

    types = (kind(asc.half, position=TPosition.VECOUT), *TO_UB[1:])
    assert not launch(body, types, by_hand((10, 20, 24), (16, 16, 16)), a, b, c, kernel_type=MIXED).diagnostics
    assert (c == 2 * a @ b).all()


@pytest.mark.parametrize("how", ["in place", "ahead", "also to GM"])
def test_other_ways_for_a_tile_to_reach_ub(how):
    (a, b), c = matrices((16, 16), (16, 13)), np.zeros((2, 16, 16), np.float32)
    aligned = kind(asc.float32, asc.CubeFormat.ND_ALIGN, position=TPosition.VECIN)

    def body(matmul, a, b, c):
        tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 256)
        set_both(matmul, a, b)
        matmul.iterate()
        if how == "ahead":
            matmul.async_get_tensor_c(tile)
            matmul.wait_get_tensor_c()
        else:
            matmul.get_tensor_c(*([tile] if how == "in place" else [c[256], tile]))
        hand_over(HardEvent.V_MTE3)
        asc.data_copy(c, tile, 256)

    tiling = by_hand((16, 13, 16), (16, 16, 16))
    assert not launch(body, (HALF, HALF, aligned), tiling, a, b, c, kernel_type=MIXED).diagnostics
    assert (c[0, :, :13] == a @ b).all()


def test_cube_only_in_a_mixed_kernel_leaves_the_vector_cores_out():
    (a, b), c = matrices((16, 16), (16, 16)), np.zeros((16, 16), np.float32)

    def body(matmul, a, b, c):
        set_both(matmul, a, b)
        matmul.iterate_all(c, en_atomic=1)

    launch(body, TYPES, by_hand((16, 16, 16), (16, 16, 16)), a, b, c, kernel_type=MIXED, matmul_cube_only=True)
    assert (c == a @ b).all()


def test_a_result_stays_in_l1_for_the_next_product():
    (a, b), c = matrices((20, 32), (32, 32)), np.zeros((20, 32), np.float16)

    def body(matmul, a, b, c):
        middle = asc.LocalTensor(asc.half, TPosition.TSCM, 0, 32 * 32)
        whole_product(matmul, a, b, middle)
        matmul.end()
        hand_over(HardEvent.FIX_MTE1)
        second = asc.adv.Matmul(in_l1, HALF, HALF)
        second.init(tiling)
        whole_product(second, middle, b, c)

    in_l1, tiling = kind(asc.half, NZ, position=TPosition.TSCM), by_hand((20, 32, 32), (16, 16, 16))
    assert not launch(body, (HALF, HALF, in_l1), tiling, a, b, c).diagnostics
    assert (c == a @ b @ b).all()


def test_a_vector_core_that_never_registers_is_a_deadlock():
    @asc.jit(kernel_type=MIXED)
    def kernel():
        if not asc.get_sub_block_idx():
            asc.adv.register_matmul(asc.TPipe(), None, asc.adv.Matmul(*TYPES))

    with pytest.raises(ascemu.KernelError, match=r"deadlock.*must call register_matmul"):
        kernel[1]()


def chained(wait):
    a, b = matrices((16, 16), (16, 32))
    middle, c = np.zeros((16, 32), np.float16), np.zeros((16, 16), np.float32)

    @asc.jit
    def kernel(a, b, middle, c):
        first, second = asc.adv.Matmul(HALF, HALF, HALF), asc.adv.Matmul(HALF, kind(asc.half, transposed=True), FLOAT)
        tilings = by_hand((16, 32, 16), (16, 32, 16)), by_hand((16, 16, 32), (16, 16, 32))
        asc.adv.register_matmul(asc.TPipe(), None, first, tilings[0], second, tilings[1])
        if asc.get_sub_block_idx():
            return
        set_both(first, in_gm(a), in_gm(b))
        first.iterate_all(in_gm(middle), sync=False, wait_iterate_all=wait)
        if wait:
            first.wait_iterate_all()
        second.set_tensor_a(in_gm(middle))
        second.set_tensor_b(in_gm(b), True)
        second.iterate_all(in_gm(c))

    report = kernel[1](a, b, middle, c)
    return report, c, (a @ b).astype(np.float32) @ b.T


def test_two_objects_share_the_cube_core():
    report, c, expected = chained(wait=True)
    assert not report.diagnostics
    assert (c == expected).all()


def test_using_an_asynchronous_result_without_waiting_races():
    with pytest.raises(ascemu.KernelError, match=r"(?s)race.*middle.*second.iterate_all"):
        chained(wait=False)


def test_the_cube_core_serves_its_vector_cores_in_turn():
    a, b = matrices((256, 64), (64, 64))

    def cycles(cores):
        def body(matmul, a, b, c):
            set_both(matmul, a, b)
            for _ in matmul.iterate():
                matmul.get_tensor_c(c[256 * 64 * asc.get_block_idx()])
                asc.scalar_work(20_000)

        tiling = by_hand((256, 64, 64), (64, 64, 64))
        tiling.used_core_num = cores
        return launch(body, TYPES, tiling, a, b, np.zeros((512, 64), np.float32), kernel_type=MIXED).cycles

    assert cycles(2) < 1.1 * cycles(1)


def test_operands_in_l1_and_sums_in_the_kernels_own_l0c():
    (a, b), c = matrices((32, 32), (32, 16)), np.zeros((32, 16), np.float32)

    def body(matmul, a, b, c):
        held, sums = (
            asc.LocalTensor(asc.half, TPosition.TSCM, 0, 1024),
            asc.LocalTensor(asc.float32, TPosition.CO1, 0, 512),
        )
        asc.data_copy(held, a, 1024)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        set_both(matmul, held, b)
        assert matmul.iterate(local_c_matrix=sums)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.fixpipe(c, sums, asc.FixpipeParamsV220(16, 32, 32, 16))

    types = kind(asc.half, NZ, position=TPosition.TSCM), HALF, kind(asc.float32, NZ, position=TPosition.CO1)
    assert not launch(body, types, by_hand((32, 16, 32), (32, 16, 16)), nz(a, 16), b, c).diagnostics
    assert (c == a @ b).all()


@pytest.mark.parametrize("kernel_type", [CUBE_ONLY, MIXED])
def test_a_batch_broadcasts_the_shorter_side_and_steps_through_its_biases(kernel_type):
    (a, b), bias = matrices((6, 20, 24), (2, 24, 18)), np.arange(6 * 18, dtype=np.float32).reshape(6, 1, 18)
    c, types = np.zeros((6, 20, 18), np.float32), [kind(each.dtype, batch=LayoutMode.NORMAL) for each in TYPES]

    def body(matmul, a, b, c, bias):
        set_both(matmul, a, b)
        matmul.set_bias(bias)
        if kernel_type is MIXED:
            matmul.iterate_batch(c, 6, 2, False)
        else:
            matmul.set_batch_num(6, 2)
            matmul.iterate_batch(c, False, 0, False)

    assert not launch(
        body, types, by_hand((20, 18, 24), (16, 16, 16), is_bias=1), a, b, c, bias, kernel_type=kernel_type
    ).diagnostics
    assert (c == a @ b.repeat(3, axis=0) + bias).all()


@pytest.mark.parametrize(("layout", "stored"), [(LayoutMode.BSNGD, "bsngd"), (LayoutMode.SBNGD, "sbngd")])
@pytest.mark.parametrize("groups_of_c", [1, 2])
def test_attention_scores_in_batches_of_heads(layout, stored, groups_of_c):
    q, k = matrices((2, 20, 3, 2, 16), (2, 24, 3, 1, 16))
    scores = np.einsum("bsngd,btnd->bngst", q.astype(int), k[:, :, :, 0].astype(int))
    expected = scores if groups_of_c == 2 else scores.sum(axis=2, keepdims=True)
    fields = {"c_layout_info_g": groups_of_c}
    for name, array in (("a", q), ("b", k)):
        fields |= {f"{name}_layout_info_{axis}": size for axis, size in zip("bsngd", array.shape, strict=True)}
    types = (
        kind(asc.half, batch=layout),
        kind(asc.half, transposed=True, batch=layout),
        kind(asc.float32, batch=LayoutMode.BNGS1S2),
    )
    c, places = np.zeros(expected.shape, np.float32), []

    def body(matmul, q, k, c):
        matmul.set_tensor_a(q)
        matmul.set_tensor_b(k, True)
        matmul.set_workspace(c)
        matmul.iterate_n_batch(2, 6, 3, False, sync=False)
        places.extend(matmul.get_batch_tensor_c(6, 3, sync=False)._ref - c._ref for _ in range(2))

    arrays = [np.einsum(f"bsngd->{stored}", array).copy() for array in (q, k)]
    tiling = by_hand((20, 24, 16), (16, 16, 16), **fields)
    assert not launch(
        body, types, tiling, *arrays, c, kernel_type=MIXED, config=asc.adv.MatmulConfig(is_n_batch=True)
    ).diagnostics
    assert (c == expected).all()
    assert places == [0, c.nbytes // 2]


def test_a_static_tiling_needs_none_from_the_host():
    (a, b), c = matrices((40, 70), (70, 50)), np.zeros((40, 50), np.float32)
    config = asc.adv.get_mm_config(asc.MatmulConfigMode.CONFIG_MDL, asc.adv.MatmulShapeParams(40, 50, 70, 32, 32, 32))

    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, c):
        matmul = asc.adv.Matmul(*TYPES, matmul_config=asc.adv.get_matmul_api_tiling(config, *TYPES))
        asc.adv.register_matmul(asc.TPipe(), None, matmul)
        matmul.set_org_shape(40, 50, 70)
        set_both(matmul, in_gm(a), in_gm(b))
        matmul.iterate_all(in_gm(c))

    assert not kernel[1](a, b, c).diagnostics
    assert (c == a @ b).all()


def whole_product(matmul, a, b, c):
    set_both(matmul, a, b)
    matmul.iterate_all(c)


def into_small_ub(matmul, a, b, c):
    whole_product(matmul, a, b, asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 64))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base": (16, 256, 128), "db_l0a": 2, "db_l0b": 2}, "capacity.*131072 bytes of L0B"),
        ({"base": (256, 256, 16)}, "capacity.*L0C"),
        ({"base": (16, 512, 16), "is_bias": 1}, "capacity.*BT"),
        ({"base": (128, 128, 64), "depth_a1": 64}, "capacity.*L1.*depth_a1"),
        ({"base": (0, 0, 0)}, "field-range.*get_tiling"),
        ({"base": (24, 16, 16)}, "field-range.*base_m is 24"),
        ({"k_a": 16}, "field-range.*set_org_shape"),
        ({"types": (HALF, FLOAT, FLOAT)}, "dtype.*float16 and float32"),
        ({"types": (HALF, HALF, kind(asc.int32))}, "dtype.*not int32"),
        ({"types": (HALF, HALF, kind(asc.int8))}, "dtype.*set_quant_scalar"),
        ({"body": lambda matmul, a, b, c: matmul.set_tensor_a(c)}, "dtype.*declared as float16"),
        ({"body": lambda matmul, a, b, c: matmul.set_tensor_a(a, True)}, "dtype.*is_trans"),
        ({"body": lambda matmul, a, b, c: matmul.iterate_all(c)}, "queue.*set_tensor_a"),
        ({"body": lambda matmul, a, b, c: matmul.get_tensor_c(c)}, "queue.*after each iterate"),
        ({"body": lambda matmul, a, b, c: matmul.wait_iterate_all()}, "deadlock.*wait_iterate_all=True"),
        ({"body": lambda matmul, a, b, c: whole_product(matmul, a[16], b, c)}, "out-of-bounds"),
        ({"body": into_small_ub, "kernel_type": MIXED}, "capacity.*room for 64"),
        ({"kernel_type": asc.KernelType.AIV_ONLY}, "not-modelled.*needs a cube core"),
        ({"config": asc.adv.MatmulConfig(intra_block_part_sum=True)}, "not-modelled.*intra_block_part_sum"),
    ],
)
def test_a_wrong_use_is_named(changes, message):
    given = {
        "body": whole_product,
        "types": TYPES,
        "base": (16, 16, 16),
        "kernel_type": CUBE_ONLY,
        "config": None,
    } | changes
    body, types, options = (
        given.pop("body"),
        given.pop("types"),
        {name: given.pop(name) for name in ("kernel_type", "config")},
    )
    with pytest.raises(ascemu.KernelError, match=message):
        launch(
            body,
            types,
            by_hand((32, 32, 32), **given),
            *matrices((32, 32), (32, 32)),
            np.zeros((32, 32), np.float32),
            **options,
        )

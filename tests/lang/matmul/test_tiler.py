import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.asc.lib import host
from tests.lang.matmul.kernels import kind, tiler_for, tiling_from, total_of

TYPES = kind(asc.float16), kind(asc.float16), kind(asc.float32)
KIB = 1024


@pytest.mark.parametrize("dtype", [asc.float16, asc.float32, asc.int8], ids=repr)
def test_tilings_keep_the_vendors_documented_constraints(dtype):
    rng, size = np.random.default_rng(0), dtype.sizeof()
    for _ in range(30):
        shape, cores, bias = (
            (2 ** rng.uniform(0, 14, 3)).astype(int).tolist(),
            int(rng.integers(1, 49)),
            rng.integers(2),
        )
        a, b = (kind(dtype, transposed=bool(rng.integers(2))) for _ in "ab")
        t = tiling_from(tiler_for((a, b, kind(total_of(dtype))), shape, cores, bias))
        assert [t.m, t.n, t.k_a] == shape
        assert t.single_core_k == t.k_a
        assert t.used_core_num == -(-t.m // t.single_core_m) * -(-t.n // t.single_core_n) <= cores
        assert t.base_m % 16 == t.base_n % 16 == t.base_k * size % 32 == 0
        assert max(t.base_m * t.db_l0a, t.base_n * t.db_l0b) * t.base_k * size <= 64 * KIB
        assert t.base_m * t.base_n * 4 * t.db_l0c <= 128 * KIB
        assert (t.depth_a1, t.depth_b1) == (2 * t.step_m * t.step_k_a, 2 * t.step_n * t.step_k_b)
        assert (t.base_m * t.depth_a1 + t.base_n * t.depth_b1) * t.base_k * size + 4 * t.base_n * bias <= 512 * KIB


def test_a_large_product_gets_the_tile_that_the_vendor_recommends():
    t = tiling_from(tiler_for(TYPES, (8192, 8192, 8192), 24))
    assert (t.used_core_num, t.base_m, t.base_n, t.base_k) == (24, 128, 256, 64)


def test_a_fixed_tile_divides_each_share_when_it_can():
    tiler = tiler_for(TYPES, (1024, 640, 256), 2)
    tiler.set_fix_split(256, 128, -1)
    tiler.set_traverse(host.MatrixTraverse.FIRSTN)
    t = tiling_from(tiler)
    assert (t.base_m, t.base_n, t.iterate_order) == (tiler.get_base_m(), tiler.get_base_n(), 1) == (256, 128, 1)
    assert (tiler.get_single_shape(), tiler.get_core_num()) == ((512, 640, 256), (2, 2, 1))


def test_limits_on_shares_tiles_and_memory_are_kept():
    tiler = tiler_for((*TYPES[:2], kind(asc.float32, position=asc.TPosition.VECIN)), (1000, 1000, 1000), 8)
    tiler.set_align_split(64, 128, -1)
    tiler.set_single_range(max_m=256)
    tiler.set_split_range(max_base_k=32, min_base_m=64)
    tiler.set_buffer_space(l1_size=64 * KIB, ub_size=16 * KIB)
    t = tiling_from(tiler)
    assert t.single_core_m in (64, 128, 192, 256)
    assert t.single_core_n % 128 == 0 or t.single_core_n == 1000
    assert t.base_k <= 32 and t.base_m >= 64 and t.base_m * t.base_n * 4 <= 16 * KIB
    assert (t.base_m * t.depth_a1 + t.base_n * t.depth_b1) * t.base_k * 2 <= 64 * KIB


def test_a_batch_keeps_its_matrices_whole():
    tiler = tiler_for(TYPES, (64, 48, 32), 16)
    tiler.set_batch_info_for_normal(4, 2, 64, 48, 32)
    t = tiling_from(tiler)
    assert (t.single_core_m, t.single_core_n, t.batch_num, t.a_layout_info_b, t.b_layout_info_b) == (64, 48, 4, 4, 2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda tiler: tiler.set_fix_split(512, 512), "L0A|L0C"),
        (lambda tiler: tiler.set_fix_split(24), "multiple of 16"),
        (lambda tiler: tiler.set_shape(0, 16, 16), "at least 1"),
        (lambda tiler: tiler.set_dim(0), "0 cores"),
        (lambda tiler: tiler.set_buffer_space(l1_size=100), "L1"),
        (lambda tiler: tiler.set_c_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_INT32), "not int32"),
    ],
)
def test_an_impossible_request_returns_minus_one_and_says_why(change, reason):
    tiler, tiling = tiler_for(TYPES, (1024, 1024, 1024)), asc.adv.TCubeTiling()
    change(tiler)
    with pytest.warns(UserWarning, match=reason):
        assert tiler.get_tiling(tiling) == -1
    assert tiling == asc.adv.TCubeTiling()


def test_without_set_dim_one_core_does_it_all():
    tiler = host.MultiCoreMatmulTiling(host.get_ascendc_platform())
    tiler.set_org_shape(1024, 1024, 256)
    t = tiling_from(tiler)
    assert (t.used_core_num, t.single_core_m, t.single_core_n) == (1, 1024, 1024)


def test_two_cores_split_as_the_vendors_samples_assume():
    t = tiling_from(tiler_for(TYPES, (512, 512, 128), 2))
    assert (t.single_core_m, t.single_core_n) == (256, 512)
    tiler = tiler_for((*TYPES[:2], kind(asc.float32, position=asc.TPosition.VECIN)), (512, 128, 128), 2)
    tiler.set_fix_split(128, 64)
    t = tiling_from(tiler)
    assert (t.single_core_m, t.single_core_n) == (512, 64)


def test_k_is_split_only_on_request():
    tiler = tiler_for(TYPES, (16, 16, 1024), 8)
    assert tiling_from(tiler).used_core_num == 1
    tiler.enable_multi_core_split_k(True)
    t = tiling_from(tiler)
    assert 1 < t.used_core_num == -(-1024 // t.single_core_k) <= 8


@pytest.mark.parametrize(("chip", "cubes", "vectors", "l0c"), [("910B4", 20, 40, 128), ("950", 32, 64, 256)])
def test_the_platform_describes_the_current_chip(chip, cubes, vectors, l0c):
    with ascemu.Device(chip):
        platform = host.get_ascendc_platform()
    assert (platform.get_core_num_aic(), platform.get_core_num_aiv()) == (cubes, vectors)
    assert platform.get_core_mem_size(host.CoreMemType.L0_C) == l0c * KIB
    assert platform.get_lib_api_work_space_size() == 16 * KIB * KIB


@pytest.mark.parametrize(("shape", "cores"), [((31, 31, 31), 48), ((64, 64, 64), 24)])
def test_a_tiny_product_stays_on_one_core(shape, cores):
    assert tiling_from(tiler_for(TYPES, shape, cores)).used_core_num == 1

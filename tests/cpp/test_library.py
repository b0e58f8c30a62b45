import numpy as np
import pytest

from ascemu import asc
from ascemu.asc.lib import host
from tests.support import gm


@pytest.fixture
def library(load):
    return load("library.cpp")


def matrix(*shape):
    return np.random.default_rng(shape).integers(-4, 4, shape).astype(np.float16)


def test_the_cube_multiplies_a_fractal(library):
    a, b, c = matrix(16, 16), matrix(16, 16)[::-1].copy(), np.zeros((16, 16), np.float32)
    assert library.fractal[1](a, b, c).kernel_type == "AIC_ONLY"
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.T)


@asc.jit
def product_twin(a, b, c, tiling):
    half, wide = (asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, each) for each in (asc.half, asc.float32))
    pipe, matmul = asc.TPipe(), asc.adv.Matmul(half, half, wide, wide, asc.adv.CFG_MDL)
    asc.adv.register_matmul(pipe, asc.get_sys_workspace(), matmul, tiling)
    row = asc.get_block_idx() * tiling.single_core_m
    matmul.set_tensor_a(gm(a)[row * tiling.k_a :])
    matmul.set_tensor_b(gm(b))
    matmul.iterate_all(gm(c)[row * tiling.n :])
    matmul.end()


def test_matmul_in_a_mixed_kernel_matches_numpy_and_its_twin(library):
    tiler, tiling = host.MultiCoreMatmulTiling(), asc.adv.TCubeTiling()
    tiler.set_dim(4)
    tiler.set_shape(128, 48, 80)
    tiler.set_org_shape(128, 48, 80)
    tiler.set_single_shape(32, 48, 80)
    assert tiler.get_tiling(tiling) == 0
    a, b, c = matrix(128, 80), matrix(80, 48), np.zeros((128, 48), np.float32)
    report = library.product[2](a, b, c, tiling, False)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b)
    assert report.kernel_type == "MIX_AIC_1_2"
    assert report.cycles == pytest.approx(product_twin[2](a, b, c, tiling).cycles, rel=0.01)
    c[:] = 0
    (warning,) = library.product[2](a, b.T.copy(), c, tiling, True).diagnostics
    assert "isTrans" in warning.message
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b)


def test_each_core_of_a_mixed_kernel_knows_its_kind(library):
    out = np.zeros((6, 16), np.int32)
    library.kinds[2](out)
    assert out[:, 0].tolist() == [2, 12, 2, 12, -1, -1]


def test_high_level_calls(library):
    x = np.random.default_rng(0).standard_normal((8, 64), np.float32)
    y = np.zeros_like(x)
    assert library.activations[1](x, y).kernel_type == "AIV_ONLY"
    powers = np.exp(np.tanh(x[[0, 1, 2, 3, 4, 5, 0, 0]]))
    np.testing.assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=1e-4)


def test_a_kernel_that_asks_the_preprocessor_for_its_core_is_built_for_both(load):
    for sent in (40, 50):
        out = np.zeros((2, 16), np.int32)
        report = load("twice.cpp").handed_over[1](np.zeros(1, np.int32), sent, out, 2)
        assert report.kernel_type == "MIX_AIC_1_2"
        assert out[:, 0].tolist() == [sent + 2, sent + 2]

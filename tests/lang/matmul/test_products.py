import runpy
from pathlib import Path

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.isa.cube.bench import nz, random_values
from tests.lang.matmul.kernels import (
    CUBE_ONLY,
    MIXED,
    NZ,
    by_hand,
    kind,
    laid_out,
    launch,
    shared_out,
    tiler_for,
    tiling_from,
    total_of,
)

DTYPES = [asc.float16, asc.bfloat16, asc.float32, asc.int8, asc.int4]


def check(rng, types, tiling, with_bias, **options):
    dtype, (m, n, k) = types[0].dtype, (tiling.m, tiling.n, tiling.k_a)
    a, b = random_values(rng, (m, k), dtype), random_values(rng, (k, n), dtype)
    bias, c = rng.integers(-9, 9, n).astype(total_of(dtype).numpy), np.zeros((m, n), total_of(dtype).numpy)
    arrays = [laid_out(a, types[0]), laid_out(b, types[1]), c, *[bias] * with_bias]
    report = launch(shared_out(types, tiling), types, tiling, *arrays, **options)
    assert not report.diagnostics, tiling
    expected = a.astype(np.float64) @ b.astype(np.float64) + bias * with_bias
    np.testing.assert_allclose(c, expected, rtol=0, atol=1e-3 * dtype.is_float(), err_msg=f"{types} {tiling}")


def random_types(rng, dtype, formats=(asc.CubeFormat.ND,)):
    a_turned, b_turned = bool(rng.integers(2)) and dtype is not asc.int4, bool(rng.integers(2))
    a_format, b_format = (formats[rng.integers(len(formats))] for _ in "ab")
    return kind(dtype, a_format, a_turned), kind(dtype, b_format, b_turned), kind(total_of(dtype))


def in_whole_bytes(shape, types):
    m, n, k = shape
    return (m, n + n % 2 * (not types[1].is_trans), k + k % 2) if types[0].dtype is asc.int4 else (m, n, k)


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_the_host_tiling_is_right_for_awkward_shapes(dtype):
    rng = np.random.default_rng(dtype.bits + len(dtype.name))
    for axis in range(3):
        for size in (1, 15, 17, 1000):
            shape = rng.choice([1, 15, 17, 64, 100, 333], 3).tolist()
            shape[axis] = size
            types, with_bias = random_types(rng, dtype), bool(rng.integers(2))
            tiling = tiling_from(tiler_for(types, in_whole_bytes(shape, types), int(rng.integers(1, 7)), with_bias))
            check(rng, types, tiling, with_bias, kernel_type=[CUBE_ONLY, MIXED][rng.integers(2)])


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_any_tiling_by_hand_is_right(dtype):
    rng = np.random.default_rng(len(dtype.name))
    for _ in range(25):
        types, unit = random_types(rng, dtype, (asc.CubeFormat.ND, NZ)), 256 // dtype.bits
        outer_unit = max(unit, 16) if NZ in (types[0].format, types[1].format) else 16
        base = (rng.integers(1, [3, 3, 4]) * [outer_unit, outer_unit, max(unit, 16)]).tolist()
        fields = {name: int(rng.integers(3)) for name in ("db_l0a", "db_l0b", "db_l0c", "step_m", "step_n")}
        fields |= {name: int(rng.integers(9)) for name in ("step_k_a", "step_k_b", "depth_a1", "depth_b1")}
        shape = in_whole_bytes(rng.integers(1, 150, 3).tolist(), types)
        tiling = by_hand(shape, base, iterate_order=int(rng.integers(2)), is_bias=1, **fields)
        config = asc.adv.MatmulConfig(en_unit_flag=bool(rng.integers(2)))
        check(rng, types, tiling, bool(rng.integers(2)), config=config)


def test_rows_longer_than_a_copy_can_stride():
    types = kind(asc.float16), kind(asc.float16), kind(asc.float32)
    a, b, c = np.zeros((3, 70000), np.float16), np.ones((40, 16), np.float16), np.zeros((3, 16), np.float32)
    a[:, :40] = [[1], [2], [3]]
    tiling = by_hand((3, 16, 40), (16, 16, 32), k_a=70000)
    with pytest.raises(ascemu.KernelError, match=r"field-range.*intrinsics_check"):
        launch(shared_out(types, tiling), types, tiling, a, b, c)
    config = asc.adv.MatmulConfig(intrinsics_check=True)
    assert not launch(shared_out(types, tiling), types, tiling, a, b, c, config=config).diagnostics
    assert (c == [[40], [80], [120]]).all()


@pytest.mark.parametrize(
    ("result", "split", "width"),
    [(asc.float32, False, 16), (asc.float32, True, 8), (asc.bfloat16, False, 16)],
    ids=repr,
)
def test_nz_output(result, split, width):
    rng, types = np.random.default_rng(0), (kind(asc.float16), kind(asc.float16), kind(result, NZ))
    a, b = rng.integers(-2, 3, (48, 20)).astype(np.float16), rng.integers(-2, 3, (20, 80)).astype(np.float16)
    c, tiling = np.zeros(48 * 80, result.numpy), by_hand((48, 80, 20), (32, 32, 16))
    config = asc.adv.MatmulConfig(is_enable_channel_split=split)
    assert not launch(shared_out(types, tiling), types, tiling, a, b, c, config=config).diagnostics
    assert (c == nz(a @ b, width)).all()


@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize(("dtype", "result"), [(asc.int8, asc.float16), (asc.int8, asc.int8), (asc.float16, asc.int8)])
def test_quantised_output(dtype, result, per_column):
    rng, types = np.random.default_rng(0), (kind(dtype), kind(dtype), kind(result))
    a, b = rng.integers(-9, 9, (20, 50)), rng.integers(-9, 9, (50, 300))
    scales = rng.choice([0.25, 0.5, 1.5], 300 if per_column else 1).astype(np.float32)
    words, c = scales.view(np.uint32).astype(np.uint64) | np.uint64(1 << 46), np.zeros((20, 300), result.numpy)

    def body(matmul, a, b, c, vector):
        matmul.set_quant_vector(vector) if per_column else matmul.set_quant_scalar(int(words[0]))
        shared_out(types, tiling)(matmul, a, b, c)

    tiling = by_hand((20, 300, 50), (16, 288, 32))
    assert not launch(body, types, tiling, a.astype(dtype.numpy), b.astype(dtype.numpy), c, words).diagnostics
    scaled = a @ b * scales
    assert (c == (scaled.astype(np.float16) if result.is_float() else np.clip(np.rint(scaled), -128, 127))).all()


def test_cores_that_split_k_add_atomically():
    types = kind(asc.float16), kind(asc.float16), kind(asc.float32)
    tiler = tiler_for(types, (16, 16, 4096), cores=4)
    tiler.enable_multi_core_split_k(True)
    tiling = tiling_from(tiler)
    a = np.random.default_rng(0).integers(-3, 4, (16, 4096)).astype(np.float16)
    c = np.ones((16, 16), np.float32)

    def body(matmul, a, b, c):
        k = asc.get_block_idx() * tiling.single_core_k
        matmul.set_tensor_a(a[k])
        matmul.set_tensor_b(b[k * 16])
        matmul.iterate_all(c, en_atomic=1)

    assert tiling.used_core_num == 4
    assert not launch(body, types, tiling, a, a.T.copy(), c).diagnostics
    assert (c == a.astype(int) @ a.astype(int).T + 1).all()


def test_a_half_bias_a_constant_a_and_hf32():
    types = kind(asc.float32), kind(asc.float32), kind(asc.float32)
    b, bias = np.full((3, 40), 1 + 2**-14, np.float32), np.arange(40, dtype=np.float16)
    c = np.zeros((2, 40), np.float32)

    def body(matmul, _, b, c, bias):
        matmul.set_tensor_a(2.0)
        matmul.set_tensor_b(b)
        matmul.set_bias(bias)
        matmul.iterate_all(c)
        matmul.set_hf32(True)
        matmul.disable_bias()
        matmul.iterate_all(c[40])

    assert not launch(body, types, by_hand((1, 40, 3), (16, 16, 8), is_bias=1), b, b, c, bias).diagnostics
    assert (c == [np.arange(40) + 6 * (1 + 2**-14), [6] * 40]).all()


def test_l1_keeps_what_the_next_tile_needs_again():
    types = kind(asc.float16), kind(asc.float16), kind(asc.float32)
    arrays = np.ones((64, 64), np.float16), np.ones((64, 64), np.float16), np.zeros((64, 64), np.float32)

    def loaded(**buffering):
        tiling = by_hand((64, 64, 64), (16, 16, 16), **buffering)
        report = launch(shared_out(types, tiling), types, tiling, *arrays)
        return report.to_dict()["paths"]["GM->L1"]["bytes"]

    each = 64 * 64 * 2
    assert loaded() == 4 * each + 4 * each
    assert loaded(step_k_a=4, step_k_b=4, step_n=4) == each + each


def test_the_manuals_example_runs(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "cube.md").read_text(encoding="utf-8")
    script = tmp_path / "example.py"
    script.write_text(page.split("```python")[1].split("```")[0], encoding="utf-8")
    assert not runpy.run_path(str(script))["report"].diagnostics

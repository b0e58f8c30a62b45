import numpy as np
import pytest

import ascemu
from ascemu import asc, kernels, ops
from ascemu.kernels.cube.core import Cube
from ascemu.kernels.cube.operands import Matrix
from tests.kernels.cube_checks import awkward_shapes, cube_work, timed, whole_numbers
from tests.kernels.vector_checks import checked, error_codes, on_both_chips, random, refused

matmul = kernels.matmul
DTYPES = ["float16", "bfloat16", "float32", "int8"]


@on_both_chips
@pytest.mark.parametrize("dtype", DTYPES)
def test_matches_its_reference_on_awkward_shapes(chip, dtype):
    for shape in [(1, 1, 1), (1, 300, 1000), (300, 1, 1000), *awkward_shapes(list((chip + dtype).encode()), 4, 3)]:
        checked(matmul, *matmul.make_inputs(shape, dtype), chip=chip)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "options",
    [
        {"cores": 1},
        {"tile_m": 16, "tile_n": 48, "tile_k": 32, "cores": 5},
        {"tile_m": 128, "tile_n": 256, "strategy": "single_buffer"},
        {"tile_k": 32, "strategy": "padded_64", "cores": 2},
    ],
    ids=str,
)
def test_every_tiling_gives_the_exact_product(dtype, options):
    stored = ops.TensorSpec((), dtype).dtype
    a, b = whole_numbers((150, 261), stored, 1), whole_numbers((261, 99), stored, 2)
    c = checked(matmul, a, b, **options).output
    assert c.dtype == (np.int32 if dtype == "int8" else np.float32)
    np.testing.assert_array_equal(c, a.astype(np.int64) @ b.astype(np.int64))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_can_round_the_result_to_the_inputs_type(dtype):
    a, b = random((33, 70), dtype, 1), random((70, 19), dtype, 2)
    c = checked(matmul, a, b, out_dtype=dtype).output
    assert c.dtype == a.dtype
    np.testing.assert_array_equal(c, matmul(a, b).astype(a.dtype))


@pytest.mark.parametrize("shape", [(3, 65537, 2), (3, 2, 65537)])
def test_rows_may_be_longer_than_a_copy_can_step(shape):
    checked(matmul, *matmul.make_inputs(shape, "int8"))


@pytest.mark.parametrize("shape", [(0, 5, 3), (5, 0, 3), (5, 3, 0)])
def test_empty_sides_follow_numpy(shape):
    a, b = matmul.make_inputs(shape, "float32")
    np.testing.assert_array_equal(checked(matmul, a, b).output, np.zeros(shape[:2]))


def test_nan_and_inf_reach_only_their_own_rows():
    a, b = np.ones((20, 21), np.float16), np.ones((21, 5), np.float16)
    a[3, 20], a[19, 0] = np.nan, np.inf
    expected = np.full((20, 5), 21.0)
    expected[3], expected[19] = np.nan, np.inf
    np.testing.assert_array_equal(matmul(a, b), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_only_the_padded_strategy_pads_beyond_the_fractal(dtype):
    exact, padded = (timed(matmul, (65, 67, 70), dtype, cores=1, strategy=name) for name in ("exact", "padded_64"))
    assert 2 * 65 * 67 * 70 <= cube_work(exact).operations <= 2 * 80 * 80 * 80
    assert cube_work(padded).operations == 2 * 128**3
    assert exact.cycles < padded.cycles


def test_double_buffering_is_faster():
    tiles = {"tile_m": 128, "tile_n": 256, "tile_k": 64, "cores": 1}
    single, double = (timed(matmul, (256, 256, 2048), "float16", buffers=count, **tiles) for count in (1, 2))
    assert double.cycles < 0.75 * single.cycles


def test_a_large_product_reaches_three_quarters_of_cube_peak():
    cycles_at_peak = (4096 // 16) ** 3 / 24  # each of 24 cores multiplies one pair of 16×16 fractals a cycle
    assert cycles_at_peak / timed(matmul, (4096, 4096, 4096), "float16", checks=False).cycles >= 0.75


def test_offsets_past_32_bits_draw_no_warning():
    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def last_tile(a, b, c, tiling):
        corner = Matrix.at(c, 65536, 49152).part(65520, 49136, 16, 16)
        Cube(asc.TPipe(), a.dtype, tiling).multiply(corner, Matrix.at(a, 16, 16), Matrix.at(b, 16, 16))

    small, huge = ascemu.placeholder((16, 16), np.float16), ascemu.placeholder((65536, 49152), np.float16)
    tiling = timed(matmul, (16, 16, 16), "float16").tiling
    with ascemu.Device(values=False):
        assert not last_tile[1](small, small, huge, tiling).diagnostics


def test_a_tile_that_does_not_fit_is_a_capacity_error():
    assert error_codes(matmul, *matmul.make_inputs((256, 256, 64)), tile_m=256, tile_n=256) == {"capacity"}


def test_refusals():
    a, b = matmul.make_inputs((4, 5, 6))
    refused(matmul, a, a, match="K is 4, but in a it is 6")
    refused(matmul, a[0], b, match="must be 2-D")
    refused(matmul, a, b.astype(np.float32), match="a is float16, b is float32")
    refused(matmul, a, b, out_dtype="int8", match="supported dtypes")
    refused(matmul, a, b, tile_m=20, match="tile_m is 20, but must be a multiple of 16")
    refused(matmul, a.astype(np.int8), b.astype(np.int8), tile_k=16, match="multiple of 32")
    refused(matmul, a, b, pad_to=48, match="pad_to is 48")

import numpy as np
import pytest

import ascemu
from ascemu import ops
from ascemu.kernels import add, add_dynamic
from ascemu.kernels.add_dynamic import KernelAddDynamic
from tests.kernels.vector_checks import checked, error_codes, on_both_chips, random, refused


@on_both_chips
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("length", [0, 1, 7, 1024, 1_000_003])
def test_add_equals_numpy_bit_for_bit(length, dtype, chip):
    x, y = random(length, dtype, 1), random(length, dtype, 2)
    assert checked(add, x, y, chip=chip).output.tobytes() == (x + y).tobytes()


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_integers_wrap(dtype):
    limits = np.iinfo(dtype)
    x = np.array([[limits.max, -5], [limits.min, 7]], dtype)
    assert add(x, np.array([[1, 2], [-1, 3]], dtype)).tolist() == [[limits.min, -3], [limits.max, 10]]


@pytest.mark.parametrize(
    "options", [{"tile": 7}, {"tile": 8192}, {"buffers": 1}, {"buffers": 3, "cores": 5}, {"cores": 100}], ids=str
)
def test_any_tiling_gives_the_same_sums(options):
    checked(add, random(20011, "float32", 1), random(20011, "float32", 2), l2_hint="bypass", **options)


def test_a_requested_tile_is_never_shrunk():
    x = np.ones(100, np.float32)
    assert error_codes(add, x, x, tile=65536) == {"capacity"}


def test_add_refuses_unequal_shapes_and_types():
    x = np.ones(6, np.float32)
    refused(add, x, x.reshape(2, 3), match=r"x has shape \[6\] and y has shape \[2, 3\]")
    refused(add, x, x.astype(np.float16), match="x is float32, y is float16")
    refused(add, np.ones(6), np.ones(6), match="x is float64.*supported dtypes are float32, float16")


def test_double_buffering_is_faster_on_one_core():
    with ascemu.Device(values=False):
        inputs = add.input_specs((1 << 17,))
        single, double = (add.run(*inputs, tile=2048, cores=1, buffers=buffers).cycles for buffers in (1, 2))
    assert double < 0.9 * single


def test_bypassing_l2_spares_the_output_its_write_back():
    with ascemu.Device(values=False, checks=False):
        inputs = add.input_specs((8192, 8192), "float16")
        normal, bypass = (add.run(*inputs, l2_hint=hint).cycles for hint in ("normal", "bypass"))
    assert bypass < 0.85 * normal


@on_both_chips
@pytest.mark.parametrize("strategy", add_dynamic.strategies)
@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 1), (2, 3, 67, 101), (1, 1, 2048, 3), (1, 2, 5, 2048), (1024, 1, 1, 2), (1, 0, 4, 4)]
)
def test_add_dynamic(shape, strategy, chip):
    dtype = "float16" if chip == "910B1" else "float32"
    a, b = random(shape, dtype, 1), random(shape, dtype, 2)
    np.testing.assert_array_equal(checked(add_dynamic, a, b, chip=chip, strategy=strategy).output, a + b)


@pytest.mark.parametrize(
    ("strategy", "shape", "expected"),
    [
        ("32x32", (2, 3, 70, 100), (32, 32, 3, 4, 72)),
        ("64x64", (2, 3, 70, 100), (64, 64, 2, 2, 24)),
        ("64x64", (1, 1, 10, 200), (10, 64, 1, 4, 4)),
    ],
)
def test_host_tiling(strategy, shape, expected):
    a = np.empty(shape, np.float32)
    t = add_dynamic.get_workspace_size(a, a, strategy=strategy)[1].tiling
    assert (t.tile_h, t.tile_w, t.tile_num_h, t.tile_num_w, t.total_tile) == expected


def test_offsets_beyond_32_bits_do_not_overflow():
    def last_core_only(a, b, c, workspace, tiling):
        if ascemu.asc.get_block_idx() == tiling.blocks - 1:
            kernel = KernelAddDynamic()
            kernel.init(a, b, c, tiling)
            kernel.process()

    sample = ops.Operator(**vars(add_dynamic) | {"kernel": ascemu.asc.jit(last_core_only)})
    a = ascemu.placeholder((1024, 1, 2048, 2048), "float16")
    with ascemu.Device(values=False, timing=False, checks=False):
        assert not sample.run(a, a, buffers=1).diagnostics


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((2, 3, 4), (2, 3, 4), "must be 4-D"),
        ((1, 1, 2, 3, 4), (1, 1, 2, 3, 4), "must be 4-D"),
        ((1, 2, 3, 4), (1, 2, 3, 5), "W is 5, but in a it is 4"),
        ((0, 1, 1, 1), (0, 1, 1, 1), "from 1 to 1024"),
        ((1025, 1, 1, 1), (1025, 1, 1, 1), "from 1 to 1024"),
        ((1, 1, 2049, 1), (1, 1, 2049, 1), "2048 is the most"),
        ((1, 1, 1, 2049), (1, 1, 1, 2049), "2048 is the most"),
    ],
)
def test_add_dynamic_refusals(a, b, message):
    refused(add_dynamic, np.ones(a, np.float32), np.ones(b, np.float32), match=message)


def test_the_tutorials_row_pitch_is_caught():
    @ascemu.asc.jit
    def wrong_pitch(a, b, c, workspace, tiling):
        kernel = KernelAddDynamic()
        kernel.init(a, b, c, tiling)
        kernel.pitch = tiling.tile_num_w * tiling.tile_w
        kernel.process()

    twin = ops.Operator(**vars(add_dynamic) | {"kernel": wrong_pitch})
    ragged, even = np.ones((1, 1, 40, 50), np.float32), np.ones((1, 1, 40, 64), np.float32)
    assert "out-of-bounds" in error_codes(twin, ragged, ragged, strategy="32x32")
    checked(twin, even, even, strategy="32x32")

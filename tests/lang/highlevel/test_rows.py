"""The softmaxes and the normalisations."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascemu
from ascemu import AscendC, asc
from tests.lang.highlevel.harness import Temp, assert_close, call, junk, normal

adv = asc.adv
FLOATS = [np.float32, np.float16]
# Rows, their padded length, and their length: short, ragged, many, long, and too long for a repeat's stride.
LAYOUTS = [(1, 16, 1), (13, 80, 75), (300, 16, 16), (9, 1024, 1000), (2, 4112, 4100)]


def blocks(rows, dtype):
    return junk((rows, 32 // np.dtype(dtype).itemsize), dtype)


def softmax_of(x):
    x = x.astype(np.float64)
    top = x.max(-1, keepdims=True)
    total = np.exp(x - top).sum(-1, keepdims=True)
    return np.exp(x - top) / total, total, top


def assert_blocks(actual, expected, slack=1.0):
    assert_close(actual, np.broadcast_to(expected, actual.shape), slack)


@pytest.mark.parametrize("space", ["least", 60_000])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "stride", "length"), LAYOUTS)
def test_softmax(rows, stride, length, dtype, space):
    x, total, top = normal((rows, stride), dtype, scale=3), blocks(rows, dtype), blocks(rows, dtype)
    space = 4 * (stride + 64 + 32 // x.itemsize) if space == "least" else space
    before = x.copy()
    call(AscendC.SoftMax, x, total, top, x, Temp(space), adv.SoftMaxTiling(), (rows, stride, rows, length))
    for actual, expected in zip((x[:, :length], total, top), softmax_of(before[:, :length]), strict=True):
        assert_blocks(actual, expected)


def test_the_short_forms_of_softmax():
    x = normal((2, 3, 16), np.float32)
    info, tiling = adv.SoftMaxShapeInfo(6, 16, 6, 16), adv.SoftmaxTiling()
    statistics = blocks(6, np.float32), blocks(6, np.float32)
    for arguments in (x, tiling), (x, tiling, info), (x, Temp(4096), tiling, info), (*statistics, x, tiling, info):
        y = junk(x.shape, np.float32)
        call(adv.softmax, y, *arguments)
        assert_close(y, softmax_of(x)[0])
    call(adv.simple_softmax, y, *statistics, x - 1, tiling)
    assert_close(y, softmax_of(x)[0] / np.e)
    call(adv.log_softmax, y, *statistics, x, Temp(4096), tiling, info)
    assert_close(y, np.log10(softmax_of(x)[0]))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
def test_flash_steps_add_up_to_softmax_with_statistics_updated_in_place(dtype, packed):
    x = normal((2, 21, 96), dtype, scale=2)
    total, top, shrink = (junk(21, each) if packed else blocks(21, each) for each in (np.float32, np.float32, dtype))
    config = adv.SoftmaxConfig(mode=adv.SoftmaxMode(packed))
    parts = [each.copy() for each in x]
    for index, part in enumerate(parts):
        arguments = part, total, top, part, shrink, total, top, Temp(12_000), None
        call(adv.softmax_flash_v2, *arguments, is_update=index > 0, config=config)
    whole = (
        np.hstack([parts[0] * shrink.astype(np.float32).reshape(21, -1)[:, :1], parts[1]])
        / total.reshape(21, -1)[:, :1]
    )
    assert_close(whole.astype(dtype), softmax_of(np.hstack(x))[0], 2)


def test_the_first_flash_form_keeps_its_result_normalised():
    x = normal((2, 8, 32), np.float32)
    total, top, share = (blocks(8, np.float32) for _ in range(3))
    parts = [each.copy() for each in x]
    for index, part in enumerate(parts):
        call(adv.softmax_flash, part, total, top, part, share, total, top, None, index > 0)
    assert_close(np.hstack([parts[0] * share[:, :1], parts[1]]), softmax_of(np.hstack(x))[0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_gradients(dtype):
    y, dy = softmax_of(normal((10, 96), dtype))[0].astype(dtype), normal((10, 96), dtype, 1)
    dx, front = junk(y.shape, dtype), blocks(10, dtype)
    call(adv.softmax_grad, dx, dy, y, None)
    call(adv.softmax_grad_front, front, dy, y, Temp(4096), None)
    inner = (y.astype(np.float64) * dy).sum(-1, keepdims=True)
    assert_blocks(front, inner)
    assert_close(dx, (dy - inner) * y)


def test_rows_with_a_given_maximum_are_replaced():
    y, top = np.ones((3, 8), np.float32), blocks(3, np.float32)
    assert not call(adv.adjust_softmax_res, y, top, 0xFF7FFFFF, 0.0, (3, 8, 3, 8))
    top[1] = np.finfo(np.float32).min
    assert call(adv.adjust_softmax_res, y, top, 0xFF7FFFFF, 0.0, (3, 8, 3, 8))
    assert y.sum(-1).tolist() == [8, 0, 8]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"softmax_shape_info": (4, 12, 4, 12)}, r"misaligned.*12 float32 are 48"),
        ({"softmax_shape_info": (4, 16, 4, 17)}, "field-range.*17 elements"),
        ({"softmax_shape_info": (5, 16, 5, 16)}, "out-of-bounds"),
        ({"basic_block": True}, "field-range.*a basic block"),
    ],
)
def test_bad_shapes_are_diagnosed(keywords, message):
    x = np.ones((4, 16), np.float32)
    with pytest.raises(ascemu.KernelError, match=message):
        call(adv.softmax, x, x, **keywords)


def standard(x, axis=-1):
    x = x.astype(np.float64)
    mean, variance = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-3), mean.ravel(), variance.ravel()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "stride", "length"), LAYOUTS)
def test_layer_norm_and_rms_norm(rows, stride, length, dtype):
    x, gamma, beta = normal((rows, stride), dtype) + 1, normal(stride, dtype, 1), normal(stride, dtype, 2)
    x[:, length:] = 0
    y, mean, variance = junk(x.shape, dtype), junk(rows, dtype), junk(rows, dtype)
    sizes = {"b_length": 1, "s_length": rows, "h_length": stride, "original_h_length": length}
    call(AscendC.LayerNorm, y, mean, variance, x, gamma, beta, Temp(50_000), 1e-3, adv.LayerNormTiling(**sizes))
    wide, epsilon = x.astype(np.float64), float(dtype(1e-3))
    centred = wide - wide.sum(-1, keepdims=True) / length
    squares = (centred**2).sum(-1, keepdims=True) / length  # the chip counts the padding's distance from the mean too
    assert_close(y, centred / np.sqrt(squares + epsilon) * gamma + beta, 3)
    assert_close(mean, wide.sum(-1) / length, 2)
    assert_close(variance, squares.ravel(), 2)
    call(adv.rmsnorm, y, x, gamma, 1e-3, adv.RmsNormTiling(**sizes))
    assert_close(y, wide / np.sqrt((wide**2).sum(-1, keepdims=True) / length + epsilon) * gamma)


@pytest.mark.parametrize(("dtype", "chip"), [(np.float32, None), (np.float16, None), (ml_dtypes.bfloat16, "950")])
def test_the_forms_that_give_the_inverse_deviation(dtype, chip):
    x, gamma, beta = normal((19, 48), dtype), normal(40, np.float32, 1), normal(40, np.float32, 2)
    y, mean, rstd = junk(x.shape, dtype), junk(19, np.float32), junk(19, np.float32)
    unit, average, variance = standard(x[:, :40])
    call(adv.layer_norm, y, mean, rstd, x, gamma, beta, 1e-3, Temp(4096), adv.LayerNormPara(19, 40, 48), chip=chip)
    assert_close(y[:, :40], unit * gamma.astype(np.float64) + beta, 2)
    assert_close(rstd, 1 / np.sqrt(variance + 1e-3))
    arguments = average.astype(np.float32), variance.astype(np.float32), x, gamma, beta, Temp(4096), 1e-3, (19, 40, 48)
    call(adv.normalize, y, rstd, *arguments, config=adv.NormalizeConfig(is_no_beta=True), chip=chip)
    assert_close(y[:, :40], unit * gamma, 2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_deep_batch_and_group_norms(dtype):
    x, other = normal((2, 4, 2, 16), dtype), normal((2, 4, 2, 16), dtype, 1)
    gamma, beta, y = normal(16, dtype, 2), normal(16, dtype, 3), junk(x.shape, dtype)

    def check(function, statistics, arguments, expected, **keywords):
        mean, variance = junk(statistics, dtype), junk(statistics, dtype)
        call(function, y, mean, variance, x, *arguments, **keywords)
        for actual, wanted in zip((y, mean, variance), expected, strict=True):
            assert_close(actual, wanted.reshape(actual.shape), 4)

    unit, *rest = standard(x * 2.0 + other.astype(np.float64))
    check(adv.deep_norm, 16, (other, beta, gamma, 2.0, 1e-3), (unit * gamma + beta, *rest))
    unit, *rest = standard(x.reshape(2, -1), 0)
    check(adv.batch_norm, 128, (gamma, beta, Temp(3000), 1e-3), (unit * gamma[:2, None] + beta[:2, None], *rest))
    unit, *rest = standard(x.reshape(4, -1))
    expected = unit.reshape(2, 4, 32) * gamma[:4, None] + beta[:4, None], *rest
    check(adv.group_norm, 4, (gamma, beta, 1e-3), expected, group_num=2)


def test_layer_norm_gradients_are_the_slopes_of_layer_norm():
    x, dy, gamma = normal((5, 16), np.float32), normal((5, 16), np.float32, 1), normal(16, np.float32, 2)
    unit, mean, variance = standard(x)
    dx, kept, dgamma, dbeta = junk(x.shape, np.float32), junk(x.shape, np.float32), gamma.copy(), gamma.copy()
    call(adv.layer_norm_grad, dx, kept, dy, x, variance.astype(np.float32), mean.astype(np.float32), gamma, 1e-3)
    call(adv.layer_norm_grad_beta, dgamma, dbeta, kept, dy)
    steps = np.eye(16) * 1e-6
    slopes = [((standard(x + step)[0] - standard(x - step)[0]) * gamma * dy).sum(-1) / 2e-6 for step in steps]
    assert_close(dx, np.transpose(slopes), 4)
    assert_close(dgamma, (unit * dy).sum(0), 4)
    assert_close(dbeta, dy.sum(0, np.float64), 4)


@pytest.mark.parametrize(("length", "with_counts"), [(120, False), (100, False), (100, True)])
def test_welford_steps_give_the_mean_and_variance(length, with_counts):
    x, mean, squares = normal(length, np.float16) + 3, np.zeros(40, np.float32), np.zeros(40, np.float32)
    for step in range(3):
        part = x[step * 40 :][:40].copy()
        call(adv.welford_update, mean, squares, mean, squares, part, (1, 48, len(part), 1 / (step + 1)), config=(True,))
    head = length - 80
    counts = [np.array([3] * head + [2] * (40 - head), np.int32)] * with_counts
    outputs = junk(1, np.float32), junk(1, np.float32)
    para = adv.WelfordFinalizePara(3, 40, 3, head, 2, 40 - head, 1 / 40, 1 / length)
    call(adv.welford_finalize, *outputs, mean, squares, *counts, Temp(4096), para)
    assert_close(np.concatenate(outputs), [x.mean(dtype=np.float64), x.var(dtype=np.float64)])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 200), st.integers(3600, 20_000), st.sampled_from(FLOATS))
def test_any_shape_in_any_temporary_space(rows, length, space, dtype):
    stride = -(-length // 16) * 16
    x, gamma = normal((rows, stride), dtype), normal(length, dtype, 1)
    unit, mean, variance = standard(x[:, :length])
    y, rstd = junk(x.shape, dtype), junk(rows, np.float32)
    statistics = mean.astype(np.float32), variance.astype(np.float32)
    call(adv.normalize, y, rstd, *statistics, x, gamma, None, Temp(space), 1e-3, (rows, length, stride))
    assert_close(y[:, :length], unit * gamma, 4)
    assert_close(rstd, 1 / np.sqrt(variance + 1e-3))
    call(adv.softmax, y, x, Temp(space), None, (rows, stride, rows, length))
    assert_close(y[:, :length], softmax_of(x[:, :length])[0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_group_norm_leaves_out_the_padding_of_its_channels(dtype):
    x, gamma, beta = normal((2, 4, 16), dtype) + 5, normal(4, dtype, 1), normal(4, dtype, 2)
    y, mean, variance = junk(x.shape, dtype), junk(4, dtype), junk(4, dtype)
    call(adv.group_norm, y, mean, variance, x, gamma, beta, 1e-3, adv.GroupNormTiling(n=2, c=4, hw=9, g=2))
    unit, *statistics = standard(x[..., :9].reshape(4, 18))
    assert_close(y[..., :9], unit.reshape(2, 4, 9) * gamma[:, None] + beta[:, None], 6)
    assert_close(np.array([mean, variance]), statistics, 2)


@pytest.mark.parametrize("space", [4 * (2 * 640 + 104), 60_000])
def test_shifted_flash_steps_follow_the_references_formula(space):
    x, factor = normal((2, 8, 640), np.float16, scale=0.5), 0.5 / (1 - 0.5)
    mean, total, top, shrink = (
        blocks(8, np.float32),
        blocks(8, np.float32),
        blocks(8, np.float32),
        blocks(8, np.float16),
    )
    parts = [each.copy() for each in x]
    for index, part in enumerate(parts):
        arguments = part, mean, total, top, part, shrink, mean, total, top, Temp(space), None
        call(adv.softmax_flash_v3, *arguments, (8, 640, 8, 640, index + 1, 8, 0.5), is_update=index > 0, fill_ub=True)
    wide = x.astype(np.float64)
    local = (wide[..., :512].reshape(2, 8, 8, 64).sum(-1) + wide[..., 512:].reshape(2, 8, 2, 8, 8).sum((2, 4))) / 80
    overall = wide.mean((0, 2))[:, None]
    expected, *statistics = softmax_of(np.hstack(wide + (local.repeat(80, -1) - overall) * factor))
    assert_close((np.hstack([parts[0] * shrink[:, :1], parts[1]]) / total[:, :1]).astype(np.float16), expected)
    for actual, wanted in zip((total, top, mean), (*statistics, overall), strict=True):
        assert_blocks(actual, wanted, 4)

"""Reductions, quantisation, selection and layout."""

import ml_dtypes
import numpy as np
import pytest

import ascemu
from ascemu import AscendC, asc
from ascemu.asc.lib import host
from tests.lang.highlevel.harness import Temp, assert_close, call, junk, normal

adv = asc.adv
FLOATS = [np.float32, np.float16]


def integers(shape, dtype, low=-100, high=100, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize("pattern", adv.ReducePattern)
@pytest.mark.parametrize(("rows", "length"), [(1, 1), (19, 75), (300, 9), (3, 2100)])
@pytest.mark.parametrize(
    ("name", "dtype", "low", "high"),
    [
        *((name, np.float32, -50, 50) for name in ("sum", "mean", "max")),
        *(
            ("min", np.float16, -50, 50),
            ("prod", np.float32, -1, 2),
            ("any", np.uint8, 0, 2),
            ("all", np.float32, 0, 2),
        ),
    ],
)
def test_reductions_by_pattern(name, dtype, low, high, rows, length, pattern):
    x = integers((rows, -(-length * np.dtype(dtype).itemsize // 32) * 32 // np.dtype(dtype).itemsize), dtype, low, high)
    if name in ("prod", "all"):
        x[1:][x[1:] == 0] = 1
    expected = getattr(np, name)(x[:, :length], axis=1 - pattern)
    out = junk(len(expected), dtype)
    call(getattr(AscendC, f"Reduce{name.title()}"), out, x, Temp(40_000), [rows, length], True, pattern=pattern)
    np.testing.assert_allclose(out, expected, rtol=2e-7)


def test_the_basic_calls_keep_their_cpp_names():
    x, out, bits = np.arange(64, dtype=np.float32), junk(64, np.float32), np.full(32, 0x0F, np.uint8)
    call(AscendC.ReduceSum, out, x, junk(64, np.float32), 64)
    assert out[0] == x.sum()
    call(AscendC.Select, out, bits, x, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)
    assert (out == np.where(x % 8 < 4, x, 0)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_and_means_of_rows(dtype):
    x, out = normal((11, 208), dtype), junk(11, dtype)
    call(adv.sum, out, x, adv.SumParams(11, 208, 200))
    assert_close(out, x[:, :200].sum(-1, np.float64), 64 if dtype is np.float16 else 8)
    call(adv.mean, out, x, Temp(2048), (11, 208, 200), acc_type=asc.float32)
    assert_close(out, x[:, :200].mean(-1, np.float64))


@pytest.mark.parametrize("count", [5, 300])
def test_the_sum_of_xors_saturates(count):
    a, b, out = integers(300, np.int16, 0, 900), integers(300, np.int16, 0, 900, 1), junk(1, np.int16)
    call(adv.reduce_xor_sum, out, a, b, count)
    assert out[0] == min(32767, (a ^ b)[:count].sum())


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("axis", "algorithm"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_running_sums(axis, algorithm, dtype):
    x, last = integers((19, 48), dtype, -9, 9), junk(48, dtype)
    expected = x.cumsum(axis)
    call(adv.cumsum, x, last, x, Temp(7000), (19, 48), config=adv.CumSumConfig(axis == 1, algorithm=algorithm))
    assert (x == expected).all()
    assert (last == expected[-1]).all()


def test_a_last_row_that_is_shorter_than_a_row_gets_the_totals():
    x, out, totals = integers((3, 8), np.float32), junk((3, 8), np.float32), junk(3, np.float32)
    call(adv.cumsum, out, totals, x, (3, 8))
    assert (totals == x.sum(1)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(
    ("source", "target"),
    [((1,), (70,)), ((300, 1), (300, 32)), ((5, 1), (5, 7)), ((1, 96), (9, 96)), ((3, 5), (3, 5))],
)
def test_broadcast(source, target, dtype):
    x, out = integers(source, dtype), junk(target, dtype)
    call(AscendC.BroadCast, out, x, target, source, Temp(20_480))
    assert (out == x).all()


def test_broadcast_of_an_empty_tile_does_nothing():
    call(adv.broadcast, out := junk(8, np.float32), np.ones(8, np.float32), (0, 8), (0, 1))
    assert (out == 77).all()


def test_broadcast_refuses_shapes_that_do_not_fit():
    with pytest.raises(ascemu.KernelError, match=r"\[2, 8\] cannot become \[4, 8\]"):
        call(adv.broadcast, junk(32, np.float32), junk(16, np.float32), (4, 8), (2, 8))


@pytest.mark.parametrize("dtype", FLOATS)
def test_padding_and_unpadding(dtype):
    x, wide, narrow = integers((16, 13), dtype), junk((16, 16), dtype), junk((16, 14), dtype)
    call(adv.pad, wide, x, adv.PadParams(1, 2, 321), adv.PadTiling(src_height=16, src_width=13, src_ori_width=13))
    assert (wide == np.pad(x, ((0, 0), (1, 2)), constant_values=321)).all()
    call(adv.unpad, narrow, wide, (0, 2))
    assert (narrow == wide[:, :14]).all()
    call(adv.pad, again := junk((16, 16), dtype), wide, (0, 3, 5))
    assert (again == np.pad(wide[:, :13], ((0, 0), (0, 3)), constant_values=5)).all()


@pytest.mark.parametrize(("dtype", "count"), [(np.int32, 5), (np.int16, 300), (np.float32, 300), (np.float16, 680)])
def test_arithmetic_progressions(dtype, count):
    out = junk(count, dtype)
    call(AscendC.ArithProgression, out, -7, 3, count)
    assert (out == (np.arange(count) * 3 - 7).astype(dtype)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_quantising_rounds_in_half_and_saturates(dtype):
    x, scales, offsets = normal(256, dtype, scale=50), normal(64, dtype, 1), normal(64, dtype, 2)
    by_column = [np.resize(each, 256).astype(np.float16) for each in (scales, offsets)]
    for function, arguments, (scale, offset) in [
        (adv.quant, (2.1, 0.9, 256, Temp(512)), map(np.float16, (2.1, 0.9))),
        (AscendC.AscendQuant, (Temp(512), 2.1, 0.9, 256), map(np.float16, (2.1, 0.9))),
        (AscendC.AscendQuant, (Temp(2048), scales, 0.5, 64, 256), (by_column[0], np.float16(0.5))),
        (AscendC.AscendQuant, (scales, offsets, 64, 64, 256), by_column),
    ]:
        out = junk(256, np.int8)
        call(function, out, x, *arguments, spoiled=(scales, offsets))
        assert (out == np.rint(x.astype(np.float16) * scale + offset).clip(-128, 127)).all()


@pytest.mark.parametrize("dtype", [*FLOATS, ml_dtypes.bfloat16])
def test_dequantising(dtype):
    x, scales = integers((4, 24), np.int32, -9000, 9000), normal(24, np.float32)
    stride = 24 if dtype is np.float32 else 32
    packed = scales.view(np.uint32).astype(np.uint64)
    for scale, factor in [(packed, scales)] if dtype is np.float16 else [(scales, scales), (0.25, np.full(24, 0.25))]:
        out = junk((4, stride), dtype)
        call(adv.ascend_dequant, out, x, scale, Temp(2048), (4, 24, 20))
        assert_close(out[:, :20], (x * factor.astype(np.float64))[:, :20])
    for shape in 96, (1, 96, 16):
        call(
            adv.ascend_dequant,
            out := junk((6, 16), dtype),
            x,
            (packed if dtype is np.float16 else scales)[:16].copy(),
            shape,
        )
        assert_close(out, x.reshape(6, 16) * scales[:16].astype(np.float64))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("transposed", [False, True])
def test_anti_quantising_by_groups(transposed, dtype):
    x, offsets, scales = integers((64, 32), np.int8), integers((2, 32), dtype), normal((2, 32), dtype)
    expected = (x + offsets.astype(np.float64).repeat(32, 0)) * scales.astype(np.float64).repeat(32, 0)
    if transposed:
        x, offsets, scales, expected = (each.T.copy() for each in (x, offsets, scales, expected))
    out = junk(x.shape, dtype)
    call(adv.ascend_anti_quant, out, x, offsets, scales, Temp(24_000), 64, is_transpose=transposed)
    assert_close(out, expected)
    call(adv.ascend_anti_quant, out, x, 2.0, 0.5, 64)
    assert_close(out, (x + 2.0) / 2)


@pytest.mark.parametrize("mask_type", [np.uint8, np.int16, np.uint32])
@pytest.mark.parametrize(
    ("dtype", "width", "mask_width"), [(np.float16, 48, 64), (np.float32, 24, 32), (np.float32, 96, 96)]
)
def test_selecting_by_a_mask_of_bytes(dtype, width, mask_width, mask_type):
    x, mask, out = normal((21, width), dtype), integers((21, mask_width), mask_type, 0, 3), junk((21, width), dtype)
    info = adv.SelectWithBytesMaskShapeInfo(21, width, mask_width)
    call(AscendC.SelectWithBytesMask, out, x, -9, mask, Temp(16_000), info, is_reuse_mask=False)
    assert (out == np.where(mask[:, :width], -9, x)).all()
    call(AscendC.SelectWithBytesMask, out, -9, x, mask, Temp(16_000), info, is_reuse_mask=False)
    assert (out == np.where(mask[:, :width], x, -9)).all()


@pytest.mark.parametrize("mask_width", [128, 16, 32])
def test_dropout_takes_bytes_or_bits(mask_width):
    x, keep, out = normal((3, 128), np.float16), integers((3, 128), np.uint8, 0, 2), junk((3, 128), np.float16)
    mask = keep if mask_width == 128 else np.pad(np.packbits(keep, 1, "little"), ((0, 0), (0, mask_width - 16)))
    call(adv.dropout, out, x, mask, Temp(1024), 0.5, (3, 128, mask_width), spoiled=[mask])
    assert (out == x * keep * 2).all()


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("inner", "n", "k", "mode"), [(192, 170, 37, 0), (32, 32, 5, 0), (32, 30, 3, 1)])
def test_topk(inner, n, k, mode, dtype, largest):
    x = np.random.default_rng(0).permuted(np.tile(np.arange(inner) - 50, (3, 1)), axis=1).astype(dtype)
    x[:, n:] = -np.inf if largest else np.inf
    pitches = [k if mode else -(-k * size // 32) * 32 // size for size in (x.itemsize, 4)]
    values, indices = junk((3, pitches[0]), dtype), junk((3, pitches[1]), np.int32)
    arguments = None, np.array([0, 1, 0], np.int8), Temp(8192), k, None, (3, inner, n), largest
    call(adv.topk, values, indices, x, *arguments, topk_mode=mode, is_hasfinish=not mode)
    order = np.argsort(-x[:, :n] if largest else x[:, :n])[:, :k]
    assert (values[:, :k] == np.take_along_axis(x, order, 1)).all()
    order[1] = order[1] if mode else n
    assert (indices[:, :k] == order).all()


def test_anti_quantising_int4():
    x, back = integers(256, np.int8, -8, 8), junk(256, np.float16)
    packed = (x[::2] & 15 | x[1::2] << 4).view(np.uint8)
    call(lambda nibbles, y: adv.ascend_anti_quant(y, nibbles.reinterpret_cast(asc.int4), 0.0, 2.0, 256), packed, back)
    assert (back == x * 2).all()


@pytest.mark.parametrize(("rows", "width", "mask_width"), [(300, 24, 32), (2, 4200, 4224), (3, 8, 32)])
def test_padded_masks_in_the_least_space(rows, width, mask_width):
    x, mask = normal((rows, width), np.float32), integers((rows, mask_width), np.uint8, 0, 2)
    info, out = (rows, width, mask_width), junk(x.shape, np.float32)
    least = host.get_select_min_tmp_size(x.shape, [1], 4, mask.shape, 1, True)
    call(adv.select, out, x, 5, mask, Temp(least), info, spoiled=[mask], fill_ub=True)
    assert (out == np.where(mask[:, :width], 5, x)).all()
    call(adv.dropout, out, x, mask, Temp(512), 0.5, info, spoiled=[mask], fill_ub=True)
    assert (out == x * mask[:, :width] * 2).all()

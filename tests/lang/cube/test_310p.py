"""The 310P's cube: one core with every pipe, whose results leave L0C through UB."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.isa.cube.bench import nz, zn, zz
from tests.support import Event, Position, codes, diagnose, drain, gm, line_of, only, sync, ub

M, N, K = 32, 48, 64
FRACTALS = asc.DataCopyParams(1, M * N // 256)


def matrices(dtype=np.float16):
    rng = np.random.default_rng(0)
    return rng.integers(-4, 5, (M, K)).astype(dtype), rng.integers(-4, 5, (K, N)).astype(dtype)


def laid_out(a, b):
    return zz(a, 32 // a.itemsize), zn(b, 32 // b.itemsize)


def multiply(sums, a, b, **fields):
    a2, b2 = asc.LocalTensor(a.dtype, Position.A2, 0, M * K), asc.LocalTensor(b.dtype, Position.B2, 0, K * N)
    for tile, address in ((a2, a), (b2, b)):
        asc.load_data(tile, gm(address), asc.LoadData2DParams(0, tile.get_size() * a.dtype.sizeof() // 512, 1))
    sync(Event.MTE2_M)
    asc.mmad(sums, a2, b2, asc.MmadParams(M, N, K, **fields))


def by_fractals(**fields):
    return asc.DataCopyEnhancedParams(asc.BlockMode.BLOCK_MODE_MATRIX, **fields)


def through_queues(total, **fields):
    @asc.jit
    def kernel(a, b, c):
        pipe, in_l0c, in_ub = asc.TPipe(), asc.TQue(Position.CO1, 1), asc.TQue(Position.CO2, 1)
        pipe.init_buffer(in_l0c, 1, 4 * M * N)
        pipe.init_buffer(in_ub, 1, 4 * M * N)
        sums = in_l0c.alloc_tensor(total)
        multiply(sums, a, b)
        in_l0c.enque(sums)
        result = in_ub.alloc_tensor(c.dtype)
        asc.data_copy(result, in_l0c.deque(total), FRACTALS, by_fractals(**fields))
        in_l0c.free_tensor(sums)
        in_ub.enque(result)
        asc.data_copy(gm(c), in_ub.deque(c.dtype), M * N)
        in_ub.free_tensor(result)

    return kernel


HALF_SCALE = int(np.float32(0.5).view(np.uint32))


@pytest.mark.parametrize(
    ("inputs", "total", "result", "fields", "expected"),
    [
        (np.float16, asc.float32, np.float32, {}, lambda c: c),
        (np.float16, asc.float32, np.float16, {"is_relu_in": True}, lambda c: np.maximum(c, 0)),
        (np.float16, asc.half, np.float16, {}, lambda c: c),
        (np.int8, asc.int32, np.int32, {}, lambda c: c),
        (np.int8, asc.int32, np.float16, {"deq_scale": asc.DeqScale.DEQ, "deq_value_in": 0x3400}, lambda c: c / 4),
        (
            np.int8,
            asc.int32,
            np.float16,
            {"deq_scale": asc.DeqScale.DEQ16, "deq_value_in": HALF_SCALE},
            lambda c: c / 2,
        ),
    ],
)
def test_c_leaves_through_ub_in_fractals(inputs, total, result, fields, expected):
    (a, b), c = matrices(inputs), np.zeros(M * N, result)
    assert codes(through_queues(total, **fields), *laid_out(a, b), c, chip="310P") == []
    assert (c == nz(expected(a.astype(int) @ b.astype(int)), 16)).all()


def test_the_report_shows_one_core_with_cube_and_vector_work():
    with ascemu.Device("310P"):
        report = through_queues(asc.float32)[1](*laid_out(*matrices()), np.zeros(M * N, np.float32))
    (core,) = report.profile.cores
    assert core.busy["M"] > 0
    assert core.busy["V"] > 0


def with_bias(events):
    @asc.jit
    def kernel(a, b, bias, c):
        sums, row, result = asc.LocalTensor(asc.float32, Position.CO1, 0, M * N), ub(0, N), ub(1024, M * N)
        asc.data_copy(row, gm(bias), N)
        sync(Event.MTE2_V)
        for band in range(M // 16):
            asc.broad_cast_vec_to_mm(sums[band * 256], row, N // 16, 1, 0, M // 16 - 1)
        if Event.V_M in events:
            sync(Event.V_M)
        multiply(sums, a, b, cmatrix_init_val=False)
        if Event.M_V in events:
            sync(Event.M_V)
        asc.data_copy(result, sums, FRACTALS, by_fractals())
        sync(Event.V_MTE3)
        asc.data_copy(gm(c), result, M * N)

    return kernel


def test_a_bias_is_broadcast_into_l0c():
    (a, b), bias, c = matrices(), np.arange(N, dtype=np.float32), np.zeros(M * N, np.float32)
    assert codes(with_bias({Event.V_M, Event.M_V}), *laid_out(a, b), bias, c, chip="310P") == []
    assert (c == nz(a @ b + bias, 16)).all()


@pytest.mark.parametrize(("missing", "kept"), [(Event.V_M, Event.M_V), (Event.M_V, Event.V_M)])
def test_the_cube_and_the_vector_pipe_need_flags_between_them(missing, kept):
    arrays = (*laid_out(*matrices()), np.zeros(N, np.float32), np.zeros(M * N, np.float32))
    diagnostic = diagnose(with_bias({kept}), *arrays, chip="310P")[0]
    assert diagnostic.code == "race"
    assert f"HardEvent.{missing.name}" in diagnostic.message


def convolved(image, weights, stride, pads, dilation):
    left, right, top, bottom = pads
    framed = np.pad(image, ((top, bottom), (left, right), (0, 0)))
    reach = [(taps - 1) * gap + 1 for taps, gap in zip(weights.shape, dilation, strict=False)]
    windows = np.lib.stride_tricks.sliding_window_view(framed, reach, axis=(0, 1))
    windows = windows[:: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    return np.einsum("hwcij,ijco->hwo", windows, weights).reshape(-1, weights.shape[-1])


@pytest.mark.parametrize(("dtype", "total"), [(np.float16, np.float32), (np.int8, np.int32)], ids=str)
@pytest.mark.parametrize(
    ("size", "taps", "stride", "pads", "dilation"),
    [((4, 4), (2, 2), (1, 1), (0, 0, 0, 0), (2, 2)), ((19, 23), (3, 5), (2, 1), (1, 2, 3, 0), (1, 2))],
)
def test_conv2d_agrees_with_numpy(dtype, total, size, taps, stride, pads, dilation):
    rng, width = np.random.default_rng(0), 32 // np.dtype(dtype).itemsize
    image, weights = rng.integers(-3, 4, (*size, 2 * width)), rng.integers(-3, 4, (*taps, 2 * width, 32))
    expected = convolved(image, weights, stride, pads, dilation)
    rows, params = -(-len(expected) // 16) * 16, asc.Conv2dParams(size, taps, stride, 2 * width, 32, pads, dilation, 1)
    x = image.reshape(*size, 2, width).transpose(2, 0, 1, 3).astype(dtype, order="C")
    w = weights.reshape(*taps, 2, width, 32).transpose(2, 0, 1, 4, 3).astype(dtype, order="C")
    y, sizes = np.zeros((2, rows, 16), total), (x.size, w.size)

    @asc.jit
    def kernel(x, w, y):
        feature_map = asc.LocalTensor(x.dtype, Position.A1, 0, sizes[0])
        filters = asc.LocalTensor(w.dtype, Position.B1, 65536, sizes[1])
        result = asc.LocalTensor(y.dtype, Position.CO2, 0, 32 * rows)
        asc.data_copy(feature_map, gm(x), sizes[0])
        asc.data_copy(filters, gm(w), sizes[1])
        sync(Event.MTE2_MTE1)
        asc.conv2d(result, feature_map, filters, params, asc.get_conv2d_tiling(x.dtype, params))
        sync(Event.V_MTE3)
        asc.data_copy(gm(y), result, 32 * rows)

    assert codes(kernel, x, w, y, chip="310P") == []
    assert (y.transpose(1, 0, 2).reshape(rows, 32)[: len(expected)] == expected).all()


def test_the_first_3d_load_walks_along_the_taps():
    image, seen = np.arange(4 * 4 * 16).astype(np.float16).reshape(4, 4, 16), []

    @asc.jit
    def kernel(x):
        staged, left = (
            asc.LocalTensor(asc.half, Position.A1, 0, 256),
            asc.LocalTensor(asc.half, Position.A2, 0, 9 * 256),
        )
        asc.data_copy(ub(0, 256, asc.half), gm(x), 256)
        drain()
        asc.data_copy(staged, ub(0, 256, asc.half), 256)
        drain()
        asc.load_data(left, staged, asc.LoadData3DParamsV1((1,) * 4, 4, 4, 0, 0, 0, -1, -1, 1, 1, 3, 3, 1, 1, 1, 0, 9))
        seen.append(left.numpy())

    assert codes(kernel, image, chip="310P") == []
    framed = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    assert (seen[0] == np.ravel([framed[i : i + 4, j : j + 4] for i in range(3) for j in range(3)])).all()


def tile(position, dtype=asc.half):
    return asc.LocalTensor(dtype, position, 0, 1024)


def tiling_of(**changes):
    fields = {"img_shape": (8, 8), "kernel_shape": (3, 3), "stride": (1, 1), "cin": 16, "cout": 16, "dilation": (1, 1)}
    return asc.get_conv2d_tiling(asc.half, asc.Conv2dParams(**(fields | changes)))


def float_product():
    asc.mmad(*(tile(each, asc.float32) for each in (Position.CO1, Position.A2, Position.B2)), asc.MmadParams(16, 16, 8))


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda: asc.fixpipe(ub(), tile(Position.CO1), asc.FixpipeParamsV220()), "not-modelled", "Move C to UB"),
        (lambda: asc.data_copy(tile(Position.CO2), tile(Position.CO1), 256), "dtype", "DataCopyEnhancedParams"),
        (lambda: asc.set_hf32_mode(True), "not-modelled", "310P"),
        (float_product, "dtype", "float32"),
        (lambda: tiling_of(img_shape=(41, 8)), "field-range", "img_shape"),
        (lambda: tiling_of(cin=80), "field-range", "cin"),
        (lambda: tiling_of(img_shape=(8, 3)), "field-range", "as wide as the filter"),
    ],
)
def test_a_wrong_call_is_named(call, code, words):
    diagnostic = only(asc.jit(call), chip="310P")
    assert diagnostic.code == code
    assert words in diagnostic.message


def test_a_race_is_named_at_its_line():
    kernel = with_bias({Event.V_M})
    arrays = (*laid_out(*matrices()), np.zeros(N, np.float32), np.zeros(M * N, np.float32))
    assert diagnose(kernel, *arrays, chip="310P")[0].locations[0].line == line_of(kernel, "FRACTALS")

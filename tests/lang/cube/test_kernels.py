"""Whole kernels written with the basic cube API, and the ways in which real ones have broken."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.asc import HardEvent, TPosition
from tests.isa.cube.bench import nz, zn, zz
from tests.lang.matmul.kernels import in_gm


def run(kernel, *arrays, chip="910B1"):
    with ascemu.Device(chip, timing=False):
        return asc.jit(kernel_type=asc.KernelType.AIC_ONLY)(kernel)[1](*arrays)


def error_of(kernel, *arrays, **options):
    with pytest.raises(ascemu.KernelError) as caught:
        run(kernel, *arrays, **options)
    return caught.value.diagnostics[0]


def drain():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def loaded(position, address, size):
    """A tensor in L0A, L0B or L1 that holds an array which is laid out already."""
    tensor = asc.LocalTensor(address.dtype, position, 0, size)
    asc.load_data(tensor, in_gm(address), asc.LoadData2DParams(0, size * address.dtype.sizeof() // 512, 1))
    drain()
    return tensor


def ping_pong(release_l1=True, primed=(0, 1), drained=(0, 1), unit_flags=(0, 0), barrier=True):
    """C (16 × 16) over four tiles of K, with two buffers in L1 and two in L0."""

    def kernel(a, b, c):
        staged = [asc.LocalTensor(asc.half, TPosition.A1, 1024 * slot, 512) for slot in (0, 1)]
        lefts = [asc.LocalTensor(asc.half, TPosition.A2, 512 * slot, 256) for slot in (0, 1)]
        rights = [asc.LocalTensor(asc.half, TPosition.B2, 512 * slot, 256) for slot in (0, 1)]
        sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 256)
        for slot in primed:
            asc.set_flag(HardEvent.M_MTE1, slot)
        for step in range(4):
            slot = step % 2
            if release_l1 and step >= 2:
                asc.wait_flag(HardEvent.MTE1_MTE2, slot)
            asc.data_copy(staged[slot], in_gm(a)[16 * step], asc.Nd2NzParams(1, 16, 16, 0, 64, 16, 1, 0))
            asc.data_copy(staged[slot][256], in_gm(b)[256 * step], 256)
            asc.set_flag(HardEvent.MTE2_MTE1, slot)
            asc.wait_flag(HardEvent.MTE2_MTE1, slot)
            asc.wait_flag(HardEvent.M_MTE1, slot)
            asc.load_data(lefts[slot], staged[slot], asc.LoadData2DParams())
            asc.load_data(rights[slot], staged[slot], asc.LoadData2DParams(start_index=1, if_transpose=True))
            if release_l1 and step < 2:
                asc.set_flag(HardEvent.MTE1_MTE2, slot)
            asc.set_flag(HardEvent.MTE1_M, slot)
            asc.wait_flag(HardEvent.MTE1_M, slot)
            flag = unit_flags[0] and (unit_flags[0] if step == 3 else 2)
            asc.mmad(sums, lefts[slot], rights[slot], asc.MmadParams(16, 16, 16, flag, False, step == 0))
            if barrier:
                asc.pipe_barrier(asc.PipeID.PIPE_M)
            asc.set_flag(HardEvent.M_MTE1, slot)
        if not any(unit_flags):
            asc.set_flag(HardEvent.M_FIX, 0)
            asc.wait_flag(HardEvent.M_FIX, 0)
        asc.fixpipe(in_gm(c), sums, asc.FixpipeParamsV220(16, 16, 16, 16, unit_flag=unit_flags[1]))
        for slot in drained:
            asc.wait_flag(HardEvent.M_MTE1, slot)

    rng = np.random.default_rng(0)
    a, b = rng.integers(-5, 5, (16, 64)).astype(np.float16), rng.integers(-5, 5, (64, 16)).astype(np.float16)
    return kernel, a, b, np.zeros((16, 16), np.float32)


@pytest.mark.parametrize("unit_flags", [(0, 0), (3, 3)])
def test_a_pipelined_product_is_right_and_clean(unit_flags):
    kernel, a, b, c = ping_pong(unit_flags=unit_flags)
    assert not run(kernel, a, b, c).diagnostics
    assert (c == a @ b).all()


@pytest.mark.parametrize(
    ("broken", "code", "pipe", "words"),
    [
        ({"release_l1": False}, "race", "MTE2", "write-after-read"),
        ({"primed": (0,)}, "deadlock", "MTE1", "M_MTE1"),
        ({"barrier": False}, "race", "M", "L0C"),
        ({"unit_flags": (3, 0)}, "race", "FIX", "L0C"),
    ],
)
def test_a_pipeline_that_lacks_one_ordering_is_refused(broken, code, pipe, words):
    diagnostic = error_of(*ping_pong(**broken))
    assert (diagnostic.code, diagnostic.pipe) == (code, pipe)
    assert words in diagnostic.message


def test_a_flag_left_set_is_reported():
    assert error_of(*ping_pong(drained=(0,))).code == "flag-leak"


def test_a_b_tile_must_fit_l0b_once_double_buffered():
    def with_buffers(count):
        return lambda: asc.TPipe().init_buffer(asc.TQue(TPosition.B2, 1), count, 128 * 256 * 2)

    assert not run(with_buffers(1)).diagnostics
    diagnostic = error_of(with_buffers(2))
    assert diagnostic.code == "capacity"
    assert "L0B holds 65536" in diagnostic.message


@pytest.mark.parametrize(("padded", "codes"), [(False, ["uninitialized"]), (True, [])])
def test_int8_consumes_a_k_tail_that_nobody_wrote(padded, codes):
    def kernel(a, b, c):
        left = loaded(TPosition.A2, a, 512)
        staged, right = (
            asc.LocalTensor(asc.int8, TPosition.B1, 0, 1024),
            asc.LocalTensor(asc.int8, TPosition.B2, 0, 1024),
        )
        asc.data_copy(staged, in_gm(b), 512)
        if padded:
            asc.fill(staged[512].reinterpret_cast(asc.int16), asc.InitConstValueParams(1, 16, 0, 0))
        drain()
        asc.load_data_with_transpose(right, staged, asc.LoadData2dTransposeParams())
        drain()
        sums = asc.LocalTensor(asc.int32, TPosition.CO1, 0, 512)
        asc.mmad(sums, left, right, asc.MmadParams(16, 32, 16))
        drain()
        asc.fixpipe(in_gm(c), sums, asc.FixpipeParamsV220(32, 16, 16, 32))

    c = np.zeros((16, 32), np.int32)
    report = run(kernel, np.ones((16, 32), np.int8), np.ones((16, 32), np.int8), c)
    assert [each.code for each in report.diagnostics] == codes
    assert (c == 16).all() == padded


@pytest.mark.parametrize("packed", [False, True])
def test_a_padded_convolution_with_bias_and_relu(packed):
    rng = np.random.default_rng(0)
    image, weights = rng.integers(-3, 4, (4, 4, 16)), rng.integers(-3, 4, (3, 3, 16, 16))
    bias, out = rng.integers(-9, 9, 16).astype(np.float32), np.zeros((16, 16), np.float16)

    def kernel(x, w, b, y):
        feature_map, right = loaded(TPosition.A1, x, 256), loaded(TPosition.B2, w, 9 * 256)
        left, sums = (
            asc.LocalTensor(asc.half, TPosition.A2, 0, 9 * 256),
            asc.LocalTensor(asc.float32, TPosition.CO1, 0, 256),
        )
        row, table = (
            asc.LocalTensor(asc.float32, TPosition.C1, 512, 16),
            asc.LocalTensor(asc.float32, TPosition.C2, 0, 16),
        )
        asc.data_copy(row, in_gm(b), 16)
        drain()
        asc.data_copy(table, row, 16)
        if packed:
            asc.set_fmatrix(4, 4, [1, 1, 1, 1], asc.FmatrixMode.FMATRIX_LEFT)
            asc.set_load_data_padding_value(2)
            window = asc.LoadData3DParamsV2Pro(16, ext_config=16 << 16 | 144, filter_config=0x010103030101)
        else:
            window = asc.LoadData3DParamsV2([1, 1, 1, 1], 4, 4, 16, 144, 16, filter_w=3, filter_h=3, pad_value=2)
        asc.load_data(left, feature_map, window)
        drain()
        params = asc.MmadParams(16, 16, 144, cmatrix_source=packed, cmatrix_init_val=False)
        asc.mmad(sums, left, right, params) if packed else asc.mmad(sums, left, right, table, params)
        drain()
        asc.fixpipe(in_gm(y), sums, asc.FixpipeParamsV220(16, 16, 16, 16, asc.QuantModes.F322F16, relu_en=True))

    laid_out = zn(weights.reshape(144, 16), 16).astype(np.float16)
    assert not run(kernel, image.astype(np.float16), laid_out, bias, out).diagnostics
    framed = np.pad(image, ((1, 1), (1, 1), (0, 0)), constant_values=2)
    expected = sum(framed[i : i + 4, j : j + 4] @ weights[i, j] for i in range(3) for j in range(3)) + bias
    assert (out == np.maximum(expected, 0).reshape(16, 16)).all()


def identity_product(values, one, columns):
    sums = asc.LocalTensor(asc.int32, TPosition.CO1, 0, 16 * columns)
    asc.mmad(
        sums,
        loaded(TPosition.A2, one, 512),
        loaded(TPosition.B2, values, 32 * columns),
        asc.MmadParams(16, columns, 32),
    )
    drain()
    return sums


def quantised(columns, fetch):
    rng = np.random.default_rng(0)
    values, scales = rng.integers(-50, 50, (32, columns)), rng.choice([0.5, 1, 2], columns).astype(np.float32)
    out = np.zeros(16 * columns, np.int8)

    def kernel(values, one, words, out):
        staged = asc.LocalTensor(asc.uint64, TPosition.C1, 0, columns)
        asc.data_copy(staged, in_gm(words), columns)
        fetch(in_gm(out), identity_product(values, one, columns), staged)

    words = scales.view(np.uint32).astype(np.uint64) | np.uint64(1 << 46)
    assert not run(
        kernel, zn(values, 32).astype(np.int8), zz(np.eye(16, 32), 32).astype(np.int8), words, out
    ).diagnostics
    return out, np.rint(values[:16] * scales)


def test_fixpipe_takes_more_scales_than_its_buffer_holds():
    params = asc.FixpipeParamsV220(320, 16, 16, 16, asc.QuantModes.VREQ8)
    out, expected = quantised(320, lambda out, sums, words: asc.fixpipe(out, sums, words, params, asc.CFG_NZ))
    assert (out == nz(expected, 32)).all()


def test_data_copy_from_l0c_reads_the_fixpipe_registers():
    def fetch(out, sums, words):
        buffer = asc.LocalTensor(asc.uint64, TPosition.C2PIPE2GM, 128, 32)
        asc.data_copy(buffer, words, asc.DataCopyParams(1, 2))
        asc.set_fix_pipe_config(buffer)
        asc.set_fixpipe_nz2nd_flag(1, 0, 0)
        asc.pipe_barrier(asc.PipeID.PIPE_FIX)
        asc.data_copy(out, sums, asc.DataCopyCO12DstParams(32, 16, 32, 16, asc.QuantModes.VREQ8, nz2nd_en=True))

    out, expected = quantised(32, fetch)
    assert (out == expected.ravel()).all()


def test_the_cpp_argument_orders_are_understood():
    assert asc.FixpipeParamsV220(16, 32, 48, 64, True) == asc.FixpipeParamsV220(16, 32, 48, 64, relu_en=True)
    in_cpp = asc.FixpipeParamsV220(16, 32, 48, 64, True, asc.QuantModes.DEQF16, 5, 2, 3, 4, 3)
    assert in_cpp == asc.FixpipeParamsV220(16, 32, 48, 64, asc.QuantModes.DEQF16, 5, 2, 3, 4, True, 3)
    assert asc.MmadParams(1, 2, 3, 2, True, False) == asc.MmadParams(
        1, 2, 3, unit_flag=2, cmatrix_source=True, cmatrix_init_val=False
    )
    assert asc.MmadParams(1, 2, 3, True, 0, False, False, False) == asc.MmadParams(1, 2, 3, is_bias=True)


def tile(position, dtype=asc.half, address=0, size=256):
    return asc.LocalTensor(dtype, position, address, size)


def sums():
    return tile(TPosition.CO1, asc.float32, size=512)


def multiply(dst, params):
    asc.mmad(dst, tile(TPosition.A2), tile(TPosition.B2), params)


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda: multiply(sums()[16], asc.MmadParams(16, 16, 16)), "misaligned", "1024"),
        (lambda: multiply(sums(), asc.MmadParams(16, 16, 4000)), "out-of-bounds", "fm"),
        (lambda: multiply(sums(), asc.LoadData2DParams()), "dtype", "takes MmadParams"),
        (lambda: asc.data_copy(tile(TPosition.A2), tile(TPosition.A1), 256), "dtype", "LoadData"),
        (
            lambda: asc.load_data(tile(TPosition.A2), tile(TPosition.A1), asc.LoadData3DParamsV2Pro()),
            "field-range",
            "set_fmatrix",
        ),
        (lambda: asc.set_fixpipe_pre_quant_flag(0.5), "dtype", "bits of a scale"),
        (lambda: asc.set_load_data_boundary(2048), "not-modelled", "SetLoadDataBoundary"),
        (lambda: asc.mmad_with_sparse(), "not-modelled", "MmadWithSparse"),
        (
            lambda: asc.load_data(tile(TPosition.A2), tile(TPosition.A1), asc.LoadData3DParamsV1()),
            "not-modelled",
            "LoadData3DParamsV2",
        ),
    ],
)
def test_a_wrong_call_is_named(call, code, words):
    diagnostic = error_of(call)
    assert diagnostic.code == code
    assert words in diagnostic.message


def test_a_bias_count_that_is_no_whole_unit_is_cut_short():
    report = run(lambda: asc.data_copy(tile(TPosition.C2, asc.float32), tile(TPosition.C1, asc.float32), 24))
    assert [(each.code, "16 of 24" in each.message) for each in report.diagnostics] == [("truncated-copy", True)]

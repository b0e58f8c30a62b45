import numpy as np
import pytest

from ascemu.isa.dtypes import bfloat16, float16, float32, int8, int32, uint8, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import FIXPIPE, QuantModes
from ascemu.isa.instructions.move.atomics import mode_number
from ascemu.isa.machine import Space
from tests.isa.cube.bench import garbage_after, nz, plan_of, run, stored


def fixpipe(target, source, space=Space.GM, **fields):
    return plan_of(FIXPIPE, [(space, target), (Space.L0C, source), (Space.FB, uint64)], **{"nd_num": 1, **fields})


def to_rows(matrix, target, source, words=(0,), before=0, **fields):
    m, n = matrix.shape
    plan = fixpipe(target, source, n_size=n, m_size=m, src_stride=-(-m // 16) * 16, dst_stride=n, nz2nd=1, **fields)
    arrays = np.full((m, n), before, target.numpy), stored(nz(matrix, 16), source), np.array(words, np.uint64)
    return run(plan, *arrays, immediate=int(words[0])).reshape(m, n)


def word(scale, offset=0, signed=False, shift=0):
    bits = int(np.float32(scale).view(np.uint32))
    return bits | (offset & 0x1FF) << 37 | signed << 46 | (1 << 36 | shift - 1 << 32 if shift else 0)


@pytest.mark.parametrize(
    ("target", "source", "mode"),
    [
        (float32, float32, QuantModes.NoQuant),
        (int32, int32, QuantModes.NoQuant),
        (float16, float32, QuantModes.F322F16),
        (bfloat16, float32, QuantModes.F322BF16),
    ],
    ids=repr,
)
def test_random_nd_output_lands_at_its_strides(target, source, mode):
    rng = np.random.default_rng(mode)
    for _ in range(15):
        m, n, count, relu = rng.integers([1, 1, 1, 0], [48, 48, 3, 2]).tolist()
        matrices = stored(rng.standard_normal((count, 48, 48)) * 100, source)
        strides = {"src_stride": 48, "dst_stride": 50, "src_nd_stride": 9, "dst_nd_stride": 2500}
        plan = fixpipe(target, source, n_size=n, m_size=m, nd_num=count, quant_pre=mode, relu=relu, nz2nd=1, **strides)
        expected = np.full((count, 50, 50), 7, target.numpy)
        got = run(plan, expected, np.array([nz(each, 16) for each in matrices]), np.zeros(1))
        expected[:, :m, :n] = (np.maximum(matrices, 0) if relu else matrices)[:, :m, :n]
        assert (got == expected.ravel()).all()


@pytest.mark.parametrize(
    ("target", "space", "fields", "widths"),
    [
        (float32, Space.GM, {}, [16, 16, 16]),
        (float32, Space.GM, {"channel_split": 1}, [8] * 5),
        (float16, Space.L1, {"quant_pre": QuantModes.F322F16}, [16, 16, 16]),
        (int8, Space.L1, {"quant_pre": QuantModes.QF322B8_PRE}, [32, 16]),
    ],
    ids=repr,
)
def test_nz_output_keeps_splits_or_merges_fractals(target, space, fields, widths):
    matrix = np.random.default_rng(0).integers(-100, 100, (20, sum(widths)))
    plan = fixpipe(target, float32, space, n_size=sum(widths), m_size=20, src_stride=32, dst_stride=50, **fields)
    expected = np.zeros((len(widths), 1600 // target.sizeof()), target.numpy)
    got = run(plan, expected, stored(nz(matrix, 16), float32), np.zeros(1), immediate=word(1, signed=True))
    for strip, columns in zip(expected, np.hsplit(matrix, np.cumsum(widths)[:-1]), strict=True):
        strip[: columns.size] = columns.ravel()
    assert (got == expected.ravel()).all()


def test_dequantisation_keeps_ten_mantissa_bits_of_each_scale():
    matrix, scales = np.arange(-60, 60).reshape(6, 20) * 7, np.linspace(0.1, 3, 20, dtype=np.float32)
    kept = (scales.view(np.uint32) >> 13 << 13).view(np.float32)
    words = [word(scale) for scale in scales]
    for mode, factor in [(QuantModes.VDEQF16, kept), (QuantModes.DEQF16, kept[0])]:
        expected = (matrix.astype(np.float32) * factor).astype(np.float16)
        assert (to_rows(matrix, float16, int32, words, quant_pre=mode) == expected).all()


@pytest.mark.parametrize(
    ("target", "source", "given", "relu", "expected"),
    [
        (int8, float32, word(0.5, signed=True), 0, [-128, -2, 0, 2, 2, 127]),
        (uint8, float32, word(0.5, 10), 0, [0, 8, 10, 12, 12, 255]),
        (int8, int32, word(0.5, -200, True), 0, [-128, -128, -128, -128, -128, 55]),
        (int8, int32, word(1, 1, True), 1, [1, 1, 2, 4, 6, 127]),
        (int8, int32, word(1, 0, True, shift=2), 0, [-128, -1, 0, 0, 1, 127]),
    ],
)
def test_bytes_round_to_even_then_take_the_offset_and_saturate(target, source, given, relu, expected):
    mode = QuantModes.REQ8 if source is int32 else QuantModes.QF322B8_PRE
    got = to_rows(np.array([[-1000, -3, 1, 3, 5, 1000]]), target, source, [given], quant_pre=mode, relu=relu)
    assert got.ravel().tolist() == expected


@pytest.mark.parametrize(("saturate", "expected"), [(0, [np.inf, -np.inf, np.nan]), (1, [65504, -65504, 0])])
def test_overflow_follows_the_saturation_mode(saturate, expected):
    got = to_rows(np.array([[1e6, -np.inf, np.nan]]), float16, float32, quant_pre=QuantModes.F322F16, saturate=saturate)
    np.testing.assert_array_equal(got.ravel(), expected)


def test_an_atomic_write_adds_to_gm():
    matrix = np.arange(60.0).reshape(3, 20)
    assert (to_rows(matrix, float32, float32, before=5, atomic=mode_number("add", float32, False)) == matrix + 5).all()


@pytest.mark.parametrize("atomic", [0, mode_number("add", float16, False)])
def test_garbage_follows_its_element_its_scale_and_an_atomic_sum(atomic):
    shape = {"n_size": 16, "m_size": 16, "src_stride": 16, "dst_stride": 16, "nz2nd": 1}
    plan = fixpipe(float16, int32, quant_pre=QuantModes.VDEQF16, atomic=atomic, **shape)
    arrays = np.zeros(256, np.float16), np.zeros(256, np.int32), np.zeros(16, np.uint64)
    index = np.arange(256)
    got = garbage_after(plan, arrays, (index == 100, index == 17, np.arange(16) == 3))
    assert (got == (index == 17) | (index % 16 == 3) | (index == 100) & bool(atomic)).all()


SHAPE = {"n_size": 32, "m_size": 16, "src_stride": 16, "dst_stride": 1 << 20}


@pytest.mark.parametrize(
    ("name", "limit", "others"),
    [
        ("n_size", 4095, {"nz2nd": 1}),
        ("m_size", 8192, {"nz2nd": 1}),
        ("m_size", 65535, {}),
        ("src_nd_stride", 512, {"nz2nd": 1, "nd_num": 2, "dst_nd_stride": 60_000}),
    ],
)
def test_fields_hold_their_limits_and_no_more(name, limit, others):
    assert fixpipe(float32, float32, **{**SHAPE, **others, name: limit}).accesses
    with pytest.raises(Fault, match=f"field-range.*{name} is {limit + 1}"):
        fixpipe(float32, float32, **{**SHAPE, **others, name: limit + 1})


@pytest.mark.parametrize(
    ("target", "source", "fields", "message"),
    [
        (float16, float32, {}, "dtype.*needs quant_pre F322F16, not NoQuant"),
        (bfloat16, int32, {}, "dtype.*no int32→bfloat16 form"),
        (float32, float32, {"space": Space.UB}, "not-modelled.*Fixpipe to UB.*950 has it"),
        (float32, float32, {"space": Space.L1}, "dtype.*cannot write float32 to L1"),
        (float16, float32, {"space": Space.L1, "quant_pre": 1, "nz2nd": 1}, "dtype.*CFG_NZ"),
        (float32, float32, {"n_size": 24}, "field-range.*multiple of 16"),
        (float32, float32, {"channel_split": 1, "nz2nd": 1}, "dtype.*channel split"),
        (float32, float32, {"dst_stride": 16, "nz2nd": 1}, "overlap.*elements in a row"),
        (float32, float32, {"nz2nd": 1, "nd_num": 2, "dst_nd_stride": 8}, "overlap.*2 matrices"),
        (float32, float32, {"dst_stride": 16}, "overlap.*32 blocks"),
    ],
)
def test_broken_rules_are_named(target, source, fields, message):
    with pytest.raises(Fault, match=message):
        fixpipe(target, source, **{**SHAPE, **fields})

"""The reference's constraints: a call that breaks each is named at its line, and its twin that keeps it is silent."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.isa.vector.harness import launch, refusal, run, zeros

A2, A5, P310 = "910B1", "950", "310P3"
TENSORS = asc.SelMode.VSEL_TENSOR_TENSOR_MODE


def half(tensor):
    return tensor.reinterpret_cast(asc.float16)


def words(tensor):
    return tensor.reinterpret_cast(asc.uint32)


def filled(tensor, *elements):
    for index, element in enumerate(elements):
        tensor.set_value(index, element)
    return tensor


def rows(tensor, first):
    return [half(tensor)[16 * (first + row)] for row in range(16)]


def scaled(tensor, sign_mode):
    asc.set_deq_scale(1.0, 0, sign_mode)
    return tensor.reinterpret_cast(asc.int8)


# Each case is a call on three zeroed float32 buffers and a value, with a value that breaks the rule and one that
# keeps it.
CASES = {
    "merged lists are sorted": (
        lambda d, s, w, last: asc.mrg_sort(d, (s[8], filled(s, 3, 0, 2, 0, last)), ([3, 3, 0, 0], False, 3, 1)),
        (2.5, 2, "precondition", "src2 is not sorted: the record at its byte 16", A2),
    ),
    "a merge that can suspend has sorted lists too": (
        lambda d, s, w, last: asc.mrg_sort(d, (filled(s, 3, 0, last), s[8]), ([2, 3, 0, 0], True, 3, 1)),
        (4, 1, "precondition", "src1 is not sorted", A2),
    ),
    "repeated merges have adjacent lists": (
        lambda d, s, w, last: asc.mrg_sort(d, (s, s[8], s[16], s[last]), ([4] * 4, False, 15, 2)),
        (32, 24, "field-range", "one after another", A2),
    ),
    "scattered offsets are distinct": (
        lambda d, s, w, last: asc.scatter(d, s, filled(words(w), 8, 4, last), 0, 3),
        (8, 12, "precondition", "two lanes sent to its byte 8", P310),
    ),
    "the 950's offsets of halves have 17 bits": (
        lambda d, s, w, offset: asc.gather(half(d), half(w), filled(words(s), offset), 0, 1),
        (1 << 17, (1 << 17) - 2, "precondition", "reach only 65536 elements", A5),
    ),
    "a gather's base is aligned": (
        lambda d, s, w, base: asc.gather(d, s, words(w), base, 8),
        (2, 4, "misaligned", "base offset is 2", A2),
    ),
    "a gather's base has 32 bits": (
        lambda d, s, w, base: asc.gather(d, s, words(w), base, 8),
        (1 << 32, 0, "field-range", "base offset", A2),
    ),
    "a counted gather has 255 repeats": (
        lambda d, s, w, count: asc.gather(w, s, words(w[16384]), 0, count),
        (256 * 64, 256 * 64 - 1, "field-range", "256 repeats", A2),
    ),
    "packing does not overtake its source": (
        lambda d, s, w, start: asc.gather_mask(s[start], s, 7, False, 0, (1, 2, 8, 0)),
        (64, 0, "overlap", "still to be read", A2),
    ),
    "packing counts at least one element": (
        lambda d, s, w, count: asc.gather_mask(d, s, 7, True, count, (1, 1, 8, 0)),
        (0, 1, "field-range", "at least 1", A2),
    ),
    "transposed blocks coincide or are apart": (
        lambda d, s, w, first: asc.trans_data_to_5hd(rows(s, first), rows(s, 0), (False, False, 1, 0, 0)),
        (8, 0, "overlap", "overlap in part", A2),
    ),
    "transposed blocks are not read again": (
        lambda d, s, w, first: asc.trans_data_to_5hd(rows(s, first), rows(s, 0), (False, False, 2, 16, 16)),
        (16, 32, "overlap", "an earlier repeat writes", A2),
    ),
    "interleaving is not in place": (
        lambda d, s, w, start: asc.interleave(d, s[start], s, w, 16),
        (0, 16, "overlap", "dst1 and src0 overlap", A5),
    ),
    "a wide product is in place or apart": (
        lambda d, s, w, start: asc.mull(words(s[start]), words(d), words(s), words(w), 16),
        (8, 0, "overlap", "dst0 and src0 overlap", A5),
    ),
    "a maximum and its index are aligned together": (
        lambda d, s, w, start: asc.reduce_max(d[start], s, w, 200, True),
        (1, 2, "misaligned", "8 bytes", A2),
    ),
    "a reduction's buffer has the vendor's size": (
        lambda d, s, w, start: asc.reduce_max(d, w, s[start], 64, 9, 8),
        (1008, 1000, "out-of-bounds", "needs 96 bytes", A2),
    ),
    "a reduction's buffer has its source's type": (
        lambda d, s, w, dtype: asc.reduce_sum(d, s, w.reinterpret_cast(dtype), 64),
        (asc.uint8, asc.float32, "dtype", "shared_tmp_buffer must be float32", A2),
    ),
    "a half index has 16 bits": (
        lambda d, s, w, count: asc.reduce_max(half(w[40000]), half(w), half(d), count, True),
        (65537, 65536, "field-range", "16 bits", A2),
    ),
    "a first index fits its type": (
        lambda d, s, w, first: asc.create_vec_index(d.reinterpret_cast(asc.int16), first, 1),
        (32768, 32767, "field-range", "cannot hold", A2),
    ),
    "the sign mode matches the result": (
        lambda d, s, w, signed: asc.cast_dequant(scaled(d, signed), s.reinterpret_cast(asc.int16), 16, False),
        (False, True, "dtype", "sign_mode=True", A2),
    ),
    "only scores are concatenated": (
        lambda d, s, w, dtype: asc.concat(asc.LocalTensor(), s.reinterpret_cast(dtype), w, 1),
        (asc.int32, asc.float16, "dtype", "Concat has no int32 form", A2),
    ),
    "half records leave room for twice the indices": (
        lambda d, s, w, start: asc.extract(half(w), words(d[start]), half(s), 1),
        (992, 960, "out-of-bounds", "needs 256 bytes", A2),
    ),
    "a fill of no lanes still points into UB": (
        lambda d, s, w, address: asc.duplicate(d[address // 4], 0, [0, 0], 1, 1, 8),
        (192 << 10, (192 << 10) - 32, "out-of-bounds", "outside UB", A2),
    ),
}


@pytest.mark.parametrize(("call", "case"), CASES.values(), ids=CASES)
def test_a_constraint(call, case):
    wrong, right, code, text, chip = case
    buffers = zeros("f4", 4096), zeros("f4", 4096), zeros("f4", 160 << 10)
    error = refusal(lambda *tensors: call(*tensors, wrong), *buffers, chip=chip)
    assert error.code == code
    assert text in error.message
    assert error.locations[0].line == call.__code__.co_firstlineno
    run(lambda *tensors: call(*tensors, right), *buffers, chip=chip)


def test_a_comparison_warns_of_the_tail_that_it_drops():
    def body(bits, x):
        asc.compares(bits, x, 0, asc.CMPMODE.EQ, 70)

    (bits, _), _, report = launch(body, (zeros("u1", 32), zeros("f4")))
    assert bits.tolist() == [255] * 8 + [0] * 24
    assert [(each.code, each.severity) for each in report.diagnostics] == [("truncated-copy", "warning")]


@pytest.mark.parametrize(
    ("call", "lanes"),
    [
        (lambda d, s, w: asc.add(d, s, s, 70), 64),
        (lambda d, s, w: asc.gather(d, s, words(w), 0, 70), 6),
        (lambda d, s, w: asc.create_vec_index(d, 0, 70), 6),
        (lambda d, s, w: asc.reduce_max(d, s, w, 10), 10),
        (lambda d, s, w: asc.brcb(d, s, 1, (1, 8)), 64),
        (lambda d, s, w: asc.gather_mask(d, s, 1, False, 0, (1, 1, 8, 0)), 0),
        (lambda d, s, w: asc.compare(words(d), s, s, asc.CMPMODE.EQ, 64), 3),
    ],
)
def test_the_mask_that_a_call_leaves(call, lanes):
    def body(probe, *tensors):
        asc.set_vector_mask(0, 0b111)
        call(*tensors)
        asc.adds(probe, probe, 1, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)

    assert run(body, zeros("f4", 256), *(zeros("f4", 512) for _ in range(3)))[0].sum() == lanes


@pytest.mark.parametrize(("chip", "keeps_sources"), [(A2, False), (A5, True)])
def test_add_deq_relu_works_in_its_sources(chip, keeps_sources):
    def body(dst, a, b):
        asc.set_deq_scale(0.5)
        asc.add_deq_relu(dst, a, b, 64)

    dst, a, b = run(body, zeros("f2", 128), np.full(64, 3, "i4"), np.full(64, 4, "i4"), chip=chip)
    assert (dst == 3.5).all()
    assert (a == 3).all() == (b == 4).all() == keeps_sources


def test_select_ends_in_a_barrier_only_with_two_tensors():
    def body(src1, mode):
        def steps(dst, bits, src):
            asc.select(dst, bits, src, src if src1 is None else src1, mode, 64)
            asc.adds(dst, dst, 1, 64)

        return steps

    buffers = zeros("f4", 256), zeros("u1", 32), zeros("f4", 256)
    run(body(None, TENSORS), *buffers, auto_sync=False)
    with pytest.raises(ascemu.KernelError, match="race"):
        run(body(1.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE), *buffers, auto_sync=False)

"""Data that was never written taints the results that depend on it, and no others."""

import numpy as np
import pytest

from ascemu import asc
from tests.isa.vector.harness import launch, zeros

GOOD = 40  # of the source's elements; the rest were never written
TENSORS = asc.SelMode.VSEL_TENSOR_TENSOR_MODE


def tainted(body, size):
    """Which of the first `size` 32-bit words of dst draw a warning when the scalar unit reads them."""

    def warns(index):
        def kernel(clean):
            dst, src = (asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 8192 * each, 2048) for each in (1, 2))
            asc.duplicate(dst, 0, 2048)
            asc.duplicate(src, 1, GOOD)
            body(dst, src, clean)
            dst.get_value(index)

        return [each.code for each in launch(kernel, [zeros("f4", 1024)])[2].diagnostics] == ["uninitialized"]

    return [index for index in size if warns(index)]


def words(tensor):
    return tensor.reinterpret_cast(asc.uint32)


def octets(tensor):
    return tensor.reinterpret_cast(asc.uint8)


def select_good_lanes(dst, src, clean):
    asc.compare_scalar(octets(dst[64]), src, 0, asc.CMPMODE.GT, 64)
    asc.select(dst, octets(dst[64]), clean, clean, TENSORS, 64)


def gather_39_and_40(dst, src, clean):
    words(clean).set_value(0, 39 * 4)
    words(clean).set_value(1, 40 * 4)
    asc.gather(dst, src, words(clean), 0, 2)


EDGE = [39, 40]


@pytest.mark.parametrize(
    ("body", "looked_at", "expected"),
    [
        (lambda d, s, c: asc.add(d, s, c, 64), EDGE, [40]),
        (lambda d, s, c: asc.axpy(d, s, 2, 64, 1, (1, 1, 8, 8)), EDGE, [40]),
        (lambda d, s, c: asc.exp(d, s, [1 << 39 | 1 << 41], 1, (1, 1, 8, 8)), [39, 40, 41], [41]),
        (lambda d, s, c: asc.cast(d.reinterpret_cast(asc.half), s, asc.RoundMode.CAST_NONE, 64), [19, 20], [20]),
        (lambda d, s, c: asc.copy(d, s, 64, 1, (1, 1, 8, 8)), EDGE, [40]),
        (lambda d, s, c: asc.select(d, octets(c), s, c, TENSORS, 64), EDGE, []),
        (lambda d, s, c: asc.select(d, octets(c), s, 0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64), EDGE, []),
        (lambda d, s, c: asc.select(d, octets(c), c, s, TENSORS, 64), EDGE, [40]),
        (select_good_lanes, EDGE, [40]),
        (lambda d, s, c: asc.block_reduce_max(d, s, 1, 64, 1, 1, 8), [4, 5], [5]),
        (lambda d, s, c: asc.whole_reduce_max(d, s, 32, 2, 1, 1, 4), range(4), [2, 3]),
        (lambda d, s, c: asc.reduce_sum(d, s, c, GOOD), [0], []),
        (lambda d, s, c: asc.reduce_sum(d, s, c, GOOD + 1), [0], [0]),
        (lambda d, s, c: asc.brcb(d, s[32], 2, (1, 8)), [63, 64], [64]),
        (gather_39_and_40, [0, 1], [1]),
        (lambda d, s, c: asc.gather_mask(d, s, 1, False, 0, (1, 1, 8, 0)), [19, 20], [20]),
        (lambda d, s, c: asc.sort32(d, s, words(c), 2), [63, 64], [64]),
        (lambda d, s, c: asc.mrg_sort(d, (s[36], c), ([3, 1, 0, 0], False, 3, 1)), [3, 4], [4]),
    ],
)
def test_taint_follows_the_lanes(body, looked_at, expected):
    assert tainted(body, looked_at) == expected


def test_a_maximum_with_its_index_is_clean_though_its_work_buffer_has_gaps():
    def body(dst, src):
        asc.reduce_max(dst, src, asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 32768, 256), 4001, True)

    assert not launch(body, (zeros("f4", 32), np.ones(4001, "f4")))[2].diagnostics

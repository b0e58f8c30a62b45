"""What instructions cost, and the order within the calls that are several of them."""

import numpy as np
import pytest

from ascemu import asc
from ascemu.isa.plan import Stream, VectorWork
from ascemu.lang.core import current
from tests.isa.vector.harness import launch, refusal, zeros

BUFFERS = (zeros("f4", 32768), zeros("f4", 32768), zeros("f4", 32768))


def half(tensor):
    return tensor.reinterpret_cast(asc.half)


def words(tensor):
    return tensor.reinterpret_cast(asc.uint32)


@pytest.mark.parametrize("chip", ["910B1", "310P3"])
@pytest.mark.parametrize("count", [50, 64, 100, 4160, 8191])
@pytest.mark.parametrize("name", ["reduce_sum", "reduce_max"])
def test_a_reduction_needs_no_help_from_the_compiler(name, count, chip):
    def body(dst, src, work):
        for flags in ([], [True]):
            getattr(asc, name)(dst, src, work, count, *flags)
            asc.pipe_barrier(asc.PipeID.PIPE_V)

    assert not launch(body, BUFFERS, chip, auto_sync=False)[2].diagnostics


@pytest.mark.parametrize(
    "body",
    [
        lambda d, s, w: asc.create_vec_index(d, 0, 300),
        lambda d, s, w: asc.sort(d, s, words(s), w, 23, True),
        lambda d, s, w: asc.extract(d, words(w), s, 4),
        lambda d, s, w: asc.bilinear_interpolation(
            half(d), half(s), words(s[64]), half(s[256]), 128, 3, True, 1, 128, 2, w
        ),
        lambda d, s, w: [asc.compare(words(w), s, s, asc.CMPMODE.EQ, 64), asc.select(d, words(w), s, s, 2, 64)],
    ],
)
def test_other_routines_need_none_either(body):
    assert not launch(body, BUFFERS, auto_sync=False)[2].diagnostics


def test_only_the_counted_sum_can_be_read_at_once():
    def read_after(function):
        return lambda d, s, w: [function(d, s, w, 200), d.get_value(0)]

    assert not launch(read_after(asc.reduce_sum), BUFFERS, auto_sync=False)[2].diagnostics
    assert refusal(read_after(asc.reduce_max), *BUFFERS, auto_sync=False).code == "race"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            lambda d, s, w: asc.add(d, s, w, 130),
            VectorWork("add", 32, 3, (Stream(0, True), Stream(1, False), Stream(2, False)), 4, 130),
        ),
        (
            lambda d, s, w: asc.axpy(d, half(s), 2, 64, 5, (2, 1, 16, 4)),
            VectorWork(
                "fma", 32, 5, (Stream(0, True, 2, 16), Stream(1, False, 1, 4, 4), Stream(0, False, 2, 16)), 1, 640
            ),
        ),
        (
            lambda d, s, w: asc.exp(d, s, 0, 2, (1, 1, 8, 8), is_set_mask=False),
            VectorWork("exp", 32, 2, (Stream(0, True), Stream(1, False)), 0, 128),
        ),
    ],
)
def test_the_work_that_timing_is_given(body, expected):
    def plans(*tensors):
        body(*tensors)
        return current().launch.plans[-1].work

    assert launch(plans, BUFFERS)[1] == expected


def test_cycles_are_the_same_with_values_off():
    def body(dst, src, work):
        asc.reduce_max(dst, src, work, 1000, True)
        asc.gather_mask(src, work, 2, False, 0, (1, 4, 8, 0))

    arrays = [np.zeros(1024, "f4")] * 3
    on, off = (launch(body, arrays, timing=True, values=values)[2].cycles for values in (True, False))
    assert on == off

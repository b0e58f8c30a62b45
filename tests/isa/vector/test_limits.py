"""Each field at its limit and one past it, and the rules on alignment and overlap."""

import numpy as np
import pytest

from ascemu import asc
from tests.isa.vector.harness import assert_same, refusal, run, zeros


def replaced(defaults, index, value):
    return (*defaults[:index], value, *defaults[index + 1 :])


def each(name, call, defaults, limits):
    """A case for each numeric argument that has a limit. The defaults keep the call inside its buffers."""
    for index, limit in enumerate(limits):
        yield pytest.param(
            lambda d, s, value, index=index: call(d, s, *replaced(defaults, index, value)), limit, id=f"{name}-{index}"
        )


def as_type(tensor, dtype):
    return tensor.reinterpret_cast(dtype)


def rows(tensor):
    return [tensor[8 * row] for row in range(16)]


LIMITS = [
    *each("add", lambda d, s, n, *strides: asc.add(d, s, s, 1, n, strides), (1, 1, 1, 1, 8, 8, 8), [255] * 7),
    *each(
        "abs", lambda d, s, n, *strides: asc.abs(d, s, 1, n, strides), (1, 1, 1, 8, 8), [255, 65535, 65535, 255, 255]
    ),
    *each(
        "copy",
        lambda d, s, n, *strides: asc.copy(d, s, 1, n, strides),
        (1, 1, 1, 8, 8),
        [255, 65535, 65535, 4095, 4095],
    ),
    *each("duplicate", lambda d, s, *rest: asc.duplicate(d, 0, 1, *rest), (1, 1, 8), [255, 65535, 255]),
    *each("index", lambda d, s, *rest: asc.create_vec_index(d, 0, 1, *rest), (1, 1, 8), [255, 65535, 255]),
    *each("brcb", lambda d, s, n, *strides: asc.brcb(d, s, n, strides), (0, 1, 8), [255, 65535, 65535]),
    *each("whole", lambda d, s, *rest: asc.whole_reduce_max(d, s, 1, *rest), (1, 1, 1, 8), [255, 65535, 65535, 65535]),
    *each(
        "block",
        lambda d, s, n, *rest: asc.block_reduce_sum(d, s, n, 1, *rest),
        (1, 1, 1, 8),
        [255, 65535, 65535, 65535],
    ),
    *each("total", lambda d, s, stride: asc.reduce_sum(d, s, d, 1, 1, stride), (8,), [65535]),
    *each("shift", lambda d, s, n: asc.shift_left(as_type(d, asc.int16), as_type(s, asc.int16), n, 1), (1,), [16]),
    *each("shift32", lambda d, s, n: asc.shift_right(as_type(d, asc.uint32), as_type(s, asc.uint32), n, 1), (1,), [32]),
    *each(
        "gather",
        lambda d, s, *rest: asc.gather(d, s, as_type(s, asc.uint32), 0, 1, *rest),
        (0, 8),
        [255, 65535],
    ),
    *each(
        "gatherb",
        lambda d, s, n, *strides: asc.gatherb(*(as_type(t, asc.uint32) for t in (d, s, s)), n, strides),
        (0, 1, 8),
        [255, 255, 65535],
    ),
    *each(
        "pattern",
        lambda d, s, pattern, *params: asc.gather_mask(d, s, pattern, True, 1, params),
        (2, 1, 1, 0, 0),
        [7, 255, 65535, 65535, 255],
    ),
    *each(
        "5hd",
        lambda d, s, *rest: asc.trans_data_to_5hd(rows(d), rows(s), (False, False, *rest)),
        (0, 0, 0),
        [255, 65535, 65535],
    ),
    *each("sort32", lambda d, s, n: asc.sort32(d, s, as_type(s, asc.uint32), n), (1,), [255]),
    *each(
        "merge",
        lambda d, s, length, n: asc.mrg_sort(d, (s, s[2], s[4], s[6]), ([length, 1, 1, 1], False, 15, n)),
        (1, 1),
        [4095, 255],
    ),
]


@pytest.mark.parametrize(("call", "limit"), LIMITS)
def test_a_field_takes_its_limit_and_no_more(call, limit):
    buffers = (zeros("f4", 65536), zeros("f4", 65536))
    run(lambda d, s: call(d, s, limit), *buffers)
    for value in (limit + 1, -1):
        error = refusal(lambda d, s, value=value: call(d, s, value), *buffers)
        assert (error.code, str(value) in error.message) == ("field-range", True), error.message


def test_a_count_may_need_more_than_255_repeats():
    assert run(lambda x: asc.duplicate(x, 1, 20000), zeros("f4", 80032))[0].sum() == 20000


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (lambda x: asc.abs(x, x, 65), "out-of-bounds"),
        (lambda x: asc.abs(x, x, [1 << 8], 1, (8, 8, 8, 8)), "out-of-bounds"),
        (lambda x: asc.abs(x[1], x[1], 8), "misaligned"),
        (lambda x: asc.whole_reduce_max(x[1], x, 8, 1, 1, 1, 8), "misaligned"),
        (lambda x: asc.abs(x, x, 16, 1, (0, 1, 8, 8)), "field-range"),
        (lambda x: asc.abs(x, x, -1), "field-range"),
    ],
)
def test_rules_on_addresses(body, code):
    assert refusal(body, zeros("f4", 256)).code == code


def test_masked_off_lanes_may_lie_outside_the_buffer():
    assert run(lambda x: asc.adds(x, x, 1, [1 << 7], 1, (9999, 9999, 8, 8)), zeros("f4", 32))[0].tolist() == [0] * 7 + [
        1
    ]


def half(tensor):
    return tensor.reinterpret_cast(asc.half)


NONE = asc.RoundMode.CAST_NONE


@pytest.mark.parametrize(
    "body",
    [
        lambda x: asc.abs(x[8], x, 64),
        lambda x: asc.abs(x, x[8], 64),
        lambda x: asc.abs(x[64], x, 128),
        lambda x: asc.add(x, x, x[512], 64, 3, (1, 1, 1, 0, 0, 8)),
        lambda x: asc.div(x, x[512], x, 64, 3, (1, 1, 1, 0, 8, 0)),
        lambda x: asc.cast(x, half(x), NONE, 128),
        lambda x: asc.axpy(x, half(x), 1, 64),
        lambda x: asc.brcb(x, x, 1, (1, 8)),
        lambda x: asc.gather(x, x, x.reinterpret_cast(asc.uint32)[512], 0, 8),
        lambda x: asc.transpose(half(x), half(x)[16]),
        lambda x: asc.mrg_sort(x, (x[512], x[8]), ([8, 8, 0, 0], False, 3, 1)),
        lambda x: asc.whole_reduce_sum(x[64], x, 64, 2, 1, 1, 8),
    ],
)
def test_overlaps_that_the_hardware_does_not_define(body):
    assert refusal(body, zeros("f4")).code == "overlap"


X = np.arange(1024, dtype="f4")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda x: asc.add(x, x, x[8], 8), X[:8] + X[8:16]),
        (lambda x: asc.add(x, x, x[64], 64, 4, (1, 1, 1, 8, 16, 16)), X[:512].reshape(4, 2, 64).sum(1)),
        (lambda x: asc.add(x, x[64], x, 64, 3, (1, 1, 1, 0, 8, 0)), X[:256].reshape(4, 64).sum(0)),
        (lambda x: asc.abs(x, x[64], 512), X[64:576]),
        (lambda x: asc.abs(x, x[8], 32, 1, (2, 2, 8, 8)), X[8:16]),
        (lambda x: asc.cast(half(x), x, NONE, 1024), X.astype("f2").view("f4")),
        (lambda x: [asc.cast(half(x)[512], x[512], NONE, 512), asc.cast(x, half(x)[512], NONE, 512)], X[512:]),
        (lambda x: asc.whole_reduce_sum(x, x, 64, 16, 1, 1, 8), X.reshape(16, 64).sum(1)),
        (lambda x: asc.gather_mask(x, x, 1, False, 0, (1, 16, 8, 0)), X[::2]),
    ],
)
def test_overlaps_that_kernels_rely_on(body, expected):
    assert_same(run(body, X)[0][: expected.size], expected.ravel())

"""Reductions against a tree of NumPy scalars."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascemu import asc
from tests.isa.vector.harness import assert_same, launch, refusal, run, shapes, values, zeros

FLOATS = [np.dtype("f2"), np.dtype("f4")]
MASKED = ("mask", "bits", "counter")


@np.errstate(all="ignore")
def tree(row):
    while len(row) > 1:
        row = row[::2] + row[1::2]
    return row[0]


def best(kind, row, active):
    """The first lane of the extreme. A NaN beats all, and -0 is below +0."""
    sign = 1 if kind == "MAX" else -1
    return max(
        active,
        key=lambda lane: (
            (1, 0, 0) if np.isnan(row[lane]) else (0, sign * row[lane], -sign * int(np.signbit(row[lane])))
        ),
    )


def groups(shape, src, size):
    """For each group with an active lane: its repeat, its number, its lanes (0 if masked off) and the active ones."""
    per_repeat, found = 256 // src.itemsize, {}
    for (repeat, lane), element in zip(shape.lanes(per_repeat), shape.elements(1, src.dtype, per_repeat), strict=True):
        row, active = found.setdefault((repeat, lane // size), (np.zeros(size, src.dtype), []))
        row[lane % size] = src[element]
        active.append(lane % size)
    return [(*key, *value) for key, value in found.items()]


def sample(shape, dtype):
    """Special values swamp a sum, so half of the time there are none."""
    rng = shape.rng
    return values(rng, dtype), values(rng, dtype) if shape.seed % 2 else rng.normal(
        size=16384 // dtype.itemsize
    ).astype(dtype)


def reduce_with(function, shape, dst_stride, **named):
    def body(dst, src):
        shape.enter()
        function(
            dst, src, shape.mask, shape.repeats, dst_stride, shape.block_strides[1], shape.repeat_strides[1], **named
        )

    return body


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("unit", "kind"), [("pair", "SUM"), ("block", "SUM"), ("block", "MAX"), ("block", "MIN"), ("repeat", "SUM")]
)
@settings(max_examples=15)
@given(shape=shapes(MASKED), dst_stride=st.sampled_from([1, 3]))
def test_values_by_group(unit, kind, dtype, shape, dst_stride):
    dst, src = sample(shape, dtype)
    lanes = 256 // dtype.itemsize
    size, function = {
        "pair": (2, asc.reduce_pair_elem),
        "block": (lanes // 8, asc.reduce_data_block),
        "repeat": (lanes, asc.reduce_repeat),
    }[unit]
    step, expected = 128 // dtype.itemsize if unit == "pair" else lanes // size, dst.copy()
    for repeat, number, row, active in groups(shape, src, size):
        expected[repeat * dst_stride * step + number] = tree(row) if kind == "SUM" else row[best(kind, row, active)]
    assert_same(run(reduce_with(function, shape, dst_stride, reduce_type=asc.ReduceType[kind]), dst, src)[0], expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("kind", ["MAX", "MIN"])
@settings(max_examples=25)
@given(shape=shapes(MASKED), dst_stride=st.sampled_from([1, 3]), order=st.sampled_from(asc.ReduceOrder))
def test_extremes_of_repeats_with_their_lanes(kind, dtype, shape, dst_stride, order):
    dst, src = sample(shape, dtype)
    expected = dst.view(np.uint8).copy()
    for repeat, _, row, active in groups(shape, src, 256 // dtype.itemsize):
        lane = best(kind, row, active)
        value, index = row[lane : lane + 1].tobytes(), lane.to_bytes(dtype.itemsize, "little")
        result = (value + index, index + value, value, lane.to_bytes(4, "little"))[order]
        expected[repeat * dst_stride * len(result) :][: len(result)] = list(result)
    function = asc.whole_reduce_max if kind == "MAX" else asc.whole_reduce_min
    assert run(reduce_with(function, shape, dst_stride, order=order), dst, src)[0].tobytes() == expected.tobytes()


def test_the_old_names_take_the_repeats_first():
    def body(blocks, pairs, repeats, src):
        asc.block_reduce_sum(blocks, src, 2, 8, 1, 1, 8)
        asc.pair_reduce_sum(pairs, src, 1, 4, 1, 1, 8)
        asc.repeat_reduce_sum(repeats, src, 2, 3, 0, 1, 1, 8)

    blocks, pairs, repeats, _ = run(body, zeros("f4", 64), zeros("f4", 8), zeros("f4", 8), np.arange(128, dtype="f4"))
    assert (blocks[::8].tolist(), pairs.tolist(), repeats.tolist()) == ([28, 540], [1, 5], [3, 195])


def padded_rows(data, lanes):
    return np.pad(data, (0, -data.size % lanes)).reshape(-1, lanes)


def tree_of_trees(data, lanes):
    while data.size > 1:
        data = np.array([tree(row) for row in padded_rows(data, lanes)])
    return data[0]


COUNTS = [1, 63, 64, 128, 129, 1000, 4096, 4160, 8321, 20001]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", COUNTS)
def test_a_counted_sum_adds_its_repeats_in_order(dtype, count):
    src = np.random.default_rng(count).normal(size=count).astype(dtype)
    total = dtype.type(0)
    for row in padded_rows(src, 256 // dtype.itemsize):
        total += tree(row)

    def body(dst, tensor, work):
        asc.reduce_sum(dst[1], tensor, work, count)
        return asc.get_acc_val(dst.dtype)

    (got, _, work), in_register, _ = launch(body, (zeros(dtype, 32), src, zeros(dtype, 32)))
    assert_same(got[:3], [0, total, 0])
    assert in_register == total
    assert not work.any()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("repeats", [1, 2, 64, 65, 129, 300])
def test_a_masked_sum_is_a_tree_of_trees(dtype, repeats):
    lanes = 256 // dtype.itemsize
    rows = np.random.default_rng(repeats).normal(size=(repeats, lanes)).astype(dtype)
    work = zeros(dtype, repeats * dtype.itemsize)
    got = run(lambda d, s, w: asc.reduce_sum(d, s, w, 50, repeats, 8), zeros(dtype, 32), rows.ravel(), work)[0]
    rows[:, 50:] = 0
    assert_same(got[:2], [tree_of_trees(rows.ravel(), lanes), 0])


def documented_work(dtype, repeats, with_index):
    """The elements that the vendor's formula asks for."""
    block, lanes, length, total = 32 // dtype.itemsize, 256 // dtype.itemsize, 2 * repeats, 0
    for level in range(4 if with_index else 1):
        total += -(-length // block) * block
        if level and length == 2:
            break
        length = -(-length // lanes) * 2
    return total


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("chip", ["910B1", "310P3", "950PR_9589"])
@settings(max_examples=20)
@given(
    count=st.sampled_from(COUNTS),
    kind=st.sampled_from(["max", "min"]),
    with_index=st.booleans(),
    seed=st.integers(0, 99),
)
def test_the_extreme_of_a_count_and_its_first_index(dtype, chip, count, kind, with_index, seed):
    src = np.random.default_rng(seed).integers(-count // 8 - 1, count // 8 + 1, count).astype(dtype)
    work = np.zeros(documented_work(dtype, max(1, count * dtype.itemsize // 256), with_index), dtype)
    function, index = getattr(asc, f"reduce_{kind}"), getattr(np, f"arg{kind}")(src)
    got = run(lambda d, s, w: function(d, s, w, count, with_index), zeros(dtype, 32), src, work, chip=chip)[0]
    assert (got[0], got.view(f"u{dtype.itemsize}")[1]) == (src[index], index * with_index)


@pytest.mark.parametrize("count", [40, 64, 1000, 4160])
@pytest.mark.parametrize("peak", [0, 1, -1])
def test_one_buffer_can_be_dst_src_and_work(count, peak):
    src = -np.arange(count, dtype="f4")
    src[peak] = 5
    (got,) = run(lambda x: asc.reduce_max(x, x, x, count=count, cal_index=True), src)
    assert (got[0], got.view("u4")[1]) == (5, peak % count)


def test_a_strided_index_counts_elements_of_src():
    src = np.zeros(1024, "f4")
    src[[128 * 3 + 5, 128 * 3 + 100]] = -2, -9
    got = run(lambda d, s, w: asc.reduce_min(d, s, w, 64, 8, 16, True), zeros("f4", 32), src, zeros("f4", 256))[0]
    assert (got[0], got.view("u4")[1]) == (-2, 389)


def test_the_extreme_register_covers_all_repeats():
    def body(dst, src):
        asc.whole_reduce_max(dst, src, 64, 3, 1, 1, 8)
        return asc.get_reduce_max_min_count(asc.float32)

    assert launch(body, (zeros("f4", 32), -np.abs(np.arange(192, dtype="f4") - 70) + 4))[1] == (4, 70)


def test_in_saturation_mode_every_node_of_a_sum_saturates():
    def body(dst, src):
        asc.set_saturation_flag(asc.SaturationMode.FLOAT, True)
        asc.block_reduce_sum(dst, src, 1, 32, 1, 1, 8)

    src = np.float16([1] * 15 + [np.nan] + [60000, 60000, -30000, -2000] + [0] * 12)
    assert run(body, zeros("f2", 4), src)[0].tolist() == [14, 33504]


def test_the_950_fills_blocks_that_are_masked_off():
    got, _ = run(
        lambda d, s: asc.block_reduce_max(d, s, 1, 8, 1, 1, 8), zeros("f4", 32), np.ones(64, "f4"), chip="950PR_9589"
    )
    assert got.tolist() == [1] + [-np.inf] * 7


def test_a_work_buffer_that_is_too_small_is_out_of_bounds():
    assert (
        refusal(lambda d, s, w: asc.reduce_max(d, s, w, 4096), zeros("f4", 32), zeros("f4"), zeros("f4", 32)).code
        == "out-of-bounds"
    )

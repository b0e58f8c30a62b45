"""Sorts and merges against Python's stable sort."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascemu import asc
from tests.isa.vector.harness import assert_same, launch, refusal, run, zeros

FLOATS = [np.dtype("f2"), np.dtype("f4")]


def scores(seed, count, dtype):
    return (
        np.random.default_rng(seed).choice([-np.inf, -2.5, -0.0, 0, 1e-7, np.inf, *range(-9, 9)], count).astype(dtype)
    )


def records(values, indices):
    return np.stack([values.view(f"u{values.itemsize}").astype("u4"), np.asarray(indices, "u4")], 1).ravel()


def descending(values):
    return np.array(sorted(range(len(values)), key=lambda index: -values[index]), int)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@settings(max_examples=8)
@given(seed=st.integers(0, 99), repeats=st.integers(0, 4))
def test_sort32(dtype, seed, repeats):
    values, indices = scores(seed, 128, dtype), np.arange(128, dtype="u4")[::-1] * 3
    order = np.array(
        [start + each for start in range(0, 32 * repeats, 32) for each in descending(values[start : start + 32])], int
    )
    got = run(lambda d, s, i: asc.sort32(d, s, i, repeats), zeros(dtype, 1024), values, indices)[0]
    assert_same(got.view("u4"), np.pad(records(values[order], indices[order]), (0, 256 - 64 * repeats)))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@settings(max_examples=20)
@given(seed=st.integers(0, 99), lengths=st.lists(st.integers(1, 40), min_size=2, max_size=4), suspends=st.booleans())
def test_merge(dtype, seed, lengths, suspends):
    lists = [scores(seed + number, length, dtype) for number, length in enumerate(lengths)]
    values, ends = np.concatenate([each[descending(each)] for each in lists]), np.cumsum(lengths)
    order = descending(values)
    if suspends:
        order = order[: 1 + min(order.tolist().index(end - 1) for end in ends)]
    taken = [0] * 4

    def body(dst, src):
        sources = asc.MrgSortSrcList(
            dst.dtype, *(src[asc.get_sort_offset(int(start), dst.dtype)] for start in ends - lengths)
        )
        asc.mrg_sort(dst, sources, lengths, taken, 2 ** len(lengths) - 1, 1, suspends)

    got = run(body, zeros(dtype, 1280), records(values, range(values.size)).view(dtype))[0]
    assert_same(got.view("u4"), np.pad(records(values[order], order), (0, 320 - 2 * order.size)))
    assert (
        taken == np.bincount(np.searchsorted(ends, order, "right"), minlength=4).tolist()
        if suspends
        else not any(taken)
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("repeats", [1, 2, 4, 5, 7, 16, 29, 70])
def test_a_full_sort_and_extract(dtype, repeats):
    count = 32 * repeats
    values = scores(repeats, count, dtype)

    def body(value, index, result, work):
        joined = asc.concat(asc.LocalTensor(), value, work, repeats)
        asc.sort(result, joined, index, work, repeats, is_full_sort=True)
        asc.extract(value, index, result, repeats)
        return asc.get_sort_len(count, value.dtype)

    got, length, report = launch(
        body, (values, np.arange(2 * count, dtype="u4"), zeros(dtype, 8 * count), zeros(dtype, 8 * count))
    )
    assert_same(got[0], values[descending(values)])
    assert_same(got[1][:count], descending(values))
    assert (length * dtype.itemsize, list(report.diagnostics)) == (8 * count, [])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_region_proposals_on_the_310p(dtype):
    values = scores(3, 64, dtype)

    def body(value, label, proposals, groups):
        asc.proposal_concat(proposals, value, 4, 4)
        asc.proposal_concat(proposals, label, 4, 5)
        asc.rp_sort16(groups, proposals, 4)
        asc.mrg_sort4(
            proposals, asc.MrgSortSrcList(*(groups[128 * each] for each in range(4))), asc.MrgSort4Info([16] * 4)
        )
        asc.proposal_extract(label, proposals, 4, 5)

    got = run(body, values, np.arange(64).astype(dtype), np.zeros(512, dtype), np.zeros(512, dtype), chip="310P3")
    assert_same(got[1], descending(values))
    assert_same(got[2][4::8], values[descending(values)])


@pytest.mark.parametrize("info", [([8] * 4, False, 5, 1), ([8, 8, 8, 4], False, 15, 2), ([8] * 4, True, 15, 2)])
def test_merges_that_the_hardware_does_not_define(info):
    assert refusal(lambda d, s: asc.mrg_sort(d, (s, s, s, s), info), zeros("f4"), zeros("f4")).code == "field-range"

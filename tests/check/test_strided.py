"""The race check on strided copies, against sets of bytes."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from ascemu.check import sweep
from tests.support import codes, drain, gm, ub

BLOCKS = 256
tiles = st.tuples(st.booleans(), st.integers(0, 40), st.integers(1, 8), st.integers(1, 3), st.sampled_from([6, 8, 16]))


@asc.jit
def copy_tiles(x, work: asc.ConstExpr):
    local = ub(0, 2048)
    asc.duplicate(local, 0.0, 2048)
    for writes, start, rows, width, pitch in work[asc.get_block_idx()]:
        drain()
        if writes:
            asc.data_copy(gm(x)[8 * start], local, asc.DataCopyParams(rows, width, 0, pitch - width))
        else:
            asc.data_copy(local, gm(x)[8 * start], asc.DataCopyParams(rows, width, pitch - width, 0))


def blocks_of(tile):
    _, start, rows, width, pitch = tile
    return {start + row * pitch + column for row in range(rows) for column in range(width)}


@settings(max_examples=150)
@given(st.lists(st.lists(tiles, min_size=1, max_size=2), min_size=2, max_size=3))
def test_tiles_race_only_where_their_bytes_meet(work):
    pairs = (pair for cores in itertools.combinations(work, 2) for pair in itertools.product(*cores))
    races = any((a[0] or b[0]) and blocks_of(a) & blocks_of(b) for a, b in pairs)
    found = codes(copy_tiles, np.zeros(8 * BLOCKS, np.float32), work, blocks=len(work), timing=False)
    assert set(found) == ({"race"} if races else set())


def test_column_strips_are_told_apart_without_listing_their_rows(monkeypatch):
    monkeypatch.setattr(sweep._Shape, "runs", lambda self: pytest.fail("a strip was expanded"))
    work = [[(True, column, 200, 1, 48)] for column in range(48)]
    assert codes(copy_tiles, ascemu.placeholder(8 * 48 * 200, "float32"), work, blocks=48, values=False) == []

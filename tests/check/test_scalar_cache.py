import numpy as np
import pytest

from ascemu import asc
from tests.support import Event, codes, drain, floats, flush, gm, sync, ub


def publish(tensor, value):
    asc.duplicate(ub(0, 8, tensor.dtype), value, 8)
    sync(Event.V_MTE3)
    asc.data_copy(tensor, ub(0, 8, tensor.dtype), 8)
    drain()


@pytest.mark.parametrize("invalidates", [False, True])
def test_a_cached_line_hides_another_cores_write(invalidates):
    seen = []

    @asc.jit
    def reread(x):
        gm(x).get_value(9)
        asc.sync_all()
        if asc.get_block_idx() == 0:
            publish(gm(x), 5)
        asc.sync_all()
        if invalidates:
            flush(gm(x))
        seen.append(gm(x).get_value(0))

    assert codes(reread, floats(), blocks=2) == ([] if invalidates else ["stale-cache"])
    assert seen == [5 * invalidates] * 2


@pytest.mark.parametrize("flushes", [False, True])
def test_a_cores_own_dma_bypasses_its_cache(flushes):
    @asc.jit
    def reload(x):
        gm(x).set_value(1, -1)
        if flushes:
            flush(gm(x))
        asc.data_copy(ub(), gm(x), 8)
        assert ub().get_value(1) == (-1 if flushes else 1)

    x = floats()
    assert codes(reload, x) == ([] if flushes else ["stale-cache"])
    assert x[1] == -1  # written back at exit


def test_cores_may_take_turns_on_one_line():
    @asc.jit
    def turns(x):
        for turn in range(3):
            if turn == asc.get_block_idx():
                gm(x).set_value(turn, -1)
                flush(gm(x))
            asc.sync_all()

    x = floats()
    assert codes(turns, x, blocks=3) == []
    assert x[:4].tolist() == [-1, -1, -1, 3]


def test_a_write_back_undoes_a_dma_store_to_the_same_line():
    @asc.jit
    def tail(x):
        gm(x).set_value(8, -1)
        publish(gm(x), 5)

    x = floats()
    assert codes(tail, x) == ["stale-cache"]
    assert x[1] == 1


def test_more_lines_than_the_cache_holds_all_reach_gm():
    @asc.jit
    def fill(x, count):
        for index in range(count):
            gm(x).set_value(16 * index, index)

    x = np.zeros(16 * 600 + 3, np.int32)
    assert codes(fill, x, 601) == []
    assert x[::16].tolist() == list(range(601))

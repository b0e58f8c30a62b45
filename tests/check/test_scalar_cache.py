import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.support import Event, codes, diagnose, drain, floats, flush, gm, line_of, only, sync, ub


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


@asc.jit
def handshake(flag, data, writer, by_dma, invalidates=True):
    if asc.get_block_idx() == writer:
        asc.scalar_work(50_000)
        publish(gm(data), 7)
        if by_dma:
            publish(gm(flag), 1)
        else:
            gm(flag).set_value(0, 1)
            flush(gm(flag))
        return
    if by_dma:
        copy = ub(256, 8, asc.int32)
        while True:
            asc.data_copy(copy, gm(flag), 8)
            if copy.get_value(0) == 1:
                break
    else:
        while gm(flag).get_value(0) == 0:
            if invalidates:
                flush(gm(flag))
    asc.data_copy(ub(), gm(data), 8)
    assert ub().get_value(0) == 7
    asc.scalar_work(50_000)


@pytest.mark.parametrize("by_dma", [False, True])
@pytest.mark.parametrize("writer", [0, 2])
def test_polling_orders_the_reader_after_the_writer(writer, by_dma):
    reports = []
    for checks in (True, False):
        with ascemu.Device(checks=checks):
            reports.append(handshake[3](np.zeros(8, np.int32), floats(), writer, by_dma))
    assert reports[0].diagnostics == []
    assert reports[0].cycles == reports[1].cycles > 100_000


@pytest.mark.parametrize(("by_dma", "text"), [(False, "while gm(flag)"), (True, "if copy.get_value")])
def test_a_poll_that_nothing_can_end(by_dma, text):
    deadlock = only(handshake, np.zeros(8, np.int32), floats(), -1, by_dma, blocks=2)
    assert deadlock.code == "deadlock"
    assert deadlock.locations[0].line == line_of(handshake, text)


def test_a_poll_that_never_invalidates_is_told_to():
    found = diagnose(handshake, np.zeros(8, np.int32), floats(), 1, False, False, blocks=2)
    assert any(each.code == "deadlock" and "data_cache_clean_and_invalid" in each.message for each in found)


def test_rereading_a_value_in_a_counted_loop_is_no_poll():
    @asc.jit
    def reread(x):
        total, step = 0.0, 0
        while step < 500:
            total += gm(x).get_value(2)
            step += 1
        assert total == 1000

    assert codes(reread, floats(), limits=ascemu.Limits(polls=10)) == []


def test_a_working_loop_that_checks_an_unchanging_flag_is_not_stuck():
    @asc.jit
    def counted(x):
        step = 0
        while step < 100:
            if gm(x).get_value(0):
                break
            step += 1

    @asc.jit
    def by_a_helper(x):
        places = iter(range(1, 100))

        def more():
            place = next(places, None)
            if place is not None:
                asc.data_copy(ub(32 * place, 8), gm(x)[8 * place :], 8)
            return gm(x).get_value(0) == 0 and place is not None

        while more():
            pass

    for kernel in (counted, by_a_helper):
        assert codes(kernel, floats(800), limits=ascemu.Limits(polls=10)) == []

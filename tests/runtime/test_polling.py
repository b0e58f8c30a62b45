"""A poll is known by what the kernel does, so each loop form gets one verdict, whichever core runs first."""

import itertools

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.support import Event, codes, diagnose, drain, floats, flush, gm, line_of, only, sync, ub

FEW_POLLS = ascemu.Limits(polls=50)
either_core_first = pytest.mark.parametrize("writer", [0, 2])


def flags(count=16):
    return np.zeros(count, np.int32)


def publish(tensor, value):
    asc.duplicate(ub(0, 8, tensor.dtype), value, 8)
    sync(Event.V_MTE3)
    asc.data_copy(tensor, ub(0, 8, tensor.dtype), 8)
    drain()


def store(tensor, value):
    tensor.set_value(0, value)
    flush(tensor)


def load(tensor):
    flush(tensor)
    return tensor.get_value(0)


def copy_in(tensor):
    asc.data_copy(ub(256, 8, asc.int32), tensor, 8)
    drain()
    return ub(256, 8, asc.int32).get_value(0)


def copy_and_double(tensor):
    asc.data_copy(ub(256, 8, asc.int32), tensor, 8)
    drain()
    asc.muls(ub(512, 8, asc.int32), ub(256, 8, asc.int32), 2, 8)
    drain()
    return ub(512, 8, asc.int32).get_value(0)


def by_while(read):
    while not read():
        pass


def by_for(read):
    for _ in range(10):
        if read():
            break


def by_recursion(read):
    return read() or by_recursion(read)


def by_any(read):
    any(read() for _ in itertools.count())


def once(read):
    read()


def summing(read):
    sum(read() for _ in range(20))


@asc.jit
def handshake(flag, data, writer, write, read, wait):
    if asc.get_block_idx() == writer:
        asc.scalar_work(50_000)
        publish(gm(data), 7)
        write(gm(flag), 1)
        return
    wait(lambda: read(gm(flag)))
    asc.data_copy(ub(), gm(data), 8)
    drain()
    asc.data_copy(gm(data)[16 + 16 * asc.get_block_idx()], ub(), 8)
    asc.scalar_work(50_000)


@either_core_first
@pytest.mark.parametrize("wait", [by_while, by_for, by_recursion, by_any])
@pytest.mark.parametrize(("write", "read"), [(store, load), (publish, copy_in), (store, copy_and_double)])
def test_any_loop_that_waits_orders_the_reader_after_the_writer(writer, wait, write, read):
    data = floats()
    report = handshake[3](flags(), data, writer, write, read, wait)
    assert report.diagnostics == []
    assert data[32] == 7
    assert 100_000 < report.cycles < 110_000


@either_core_first
def test_cycles_do_not_depend_on_the_checks(writer):
    cycles = set()
    for checks in (True, False):
        with ascemu.Device(checks=checks):
            cycles.add(handshake[3](flags(), floats(), writer, store, load, by_while).cycles)
    assert len(cycles) == 1


@either_core_first
@pytest.mark.parametrize("wait", [once, summing])
@pytest.mark.parametrize(("write", "read"), [(store, load), (publish, copy_in)])
def test_reads_that_wait_for_nothing_race(writer, wait, write, read):
    assert set(codes(handshake, flags(), floats(), writer, write, read, wait, blocks=3)) == {"race"}


@either_core_first
def test_a_loop_that_searches_a_tile_does_not_hide_the_race_on_it(writer):
    @asc.jit
    def search(table, writer):
        if asc.get_block_idx() == writer:
            publish(gm(table), 30)
        elif asc.get_block_idx() == 1:
            asc.data_copy(ub(), gm(table), 64)
            at = 0
            while at < 64 and ub().get_value(at) < 20:
                at += 1

    race = only(search, floats(), writer, blocks=3)
    assert race.code == "race"
    assert line_of(search, "asc.data_copy") in [each.line for each in race.locations]


@pytest.mark.parametrize("producer", [0, 1])
@pytest.mark.parametrize(("ahead", "expected"), [(0, set()), (1, {"race"})])
def test_a_counter_orders_only_what_was_waited_for(producer, ahead, expected):
    @asc.jit
    def stream(flag, data):
        for item in range(4):
            if asc.get_block_idx() == producer:
                publish(gm(data)[8 * item], item)
                store(gm(flag), item + 1)
            else:
                by_while(lambda: load(gm(flag)) > item)  # noqa: B023
                asc.data_copy(ub(), gm(data)[8 * (item + ahead)], 8)
                drain()

    assert set(codes(stream, flags(), floats(), blocks=2)) == expected


def by_slots(counters, turn):
    store(counters[16 * asc.get_block_idx()], turn)
    by_while(lambda: all([load(counters[16 * core]) >= turn for core in range(5)]))  # noqa: C419


def by_slots_in_turn(counters, turn):
    publish(counters[16 * asc.get_block_idx()], turn)
    for core in range(5):
        by_while(lambda: copy_in(counters[16 * core]) >= turn)  # noqa: B023


def by_atomic_sum(counters, turn):
    asc.set_atomic_add(asc.int32)
    publish(counters, 1)
    asc.set_atomic_none()
    by_while(lambda: copy_in(counters) >= 5 * turn)


@pytest.mark.parametrize("barrier", [by_slots, by_slots_in_turn, by_atomic_sum])
def test_barriers_written_by_hand(barrier):
    @asc.jit
    def pass_round(counters, data):
        block = asc.get_block_idx()
        for turn in range(3):
            value = copy_in(gm(data)[8 * ((block + 1) % 5)])
            barrier(gm(counters), 2 * turn + 1)
            publish(gm(data)[8 * block], value)
            barrier(gm(counters), 2 * turn + 2)

    data = np.repeat(np.arange(5, dtype=np.int32), 8)
    assert codes(pass_round, flags(80), data, blocks=5) == []
    assert data[::8].tolist() == [3, 4, 0, 1, 2]


def test_order_passes_along_a_chain_of_blocks_in_many_waves():
    @asc.jit
    def chain(counters, total):
        block = asc.get_block_idx()
        if block:
            by_while(lambda: load(gm(counters)[16 * (block - 1)]))
        publish(gm(total), copy_in(gm(total)) + block)
        store(gm(counters)[16 * block], 1)

    total = flags()
    assert codes(chain, flags(16 * 100), total, blocks=100) == []
    assert total[0] == sum(range(100))


@pytest.mark.parametrize(("read", "text"), [(load, "return tensor.get_value"), (copy_in, "return ub(")])
def test_a_poll_that_nothing_can_end(read, text):
    deadlock = only(handshake, flags(), floats(), -1, store, read, by_while, blocks=2, limits=FEW_POLLS)
    assert deadlock.code == "deadlock"
    assert deadlock.locations[0].line == line_of(read, text)


@either_core_first
def test_a_poll_that_never_invalidates_is_told_to(writer):
    def cached(tensor):
        return tensor.get_value(0)

    (deadlock,) = diagnose(handshake, flags(), floats(), writer, store, cached, by_while, blocks=3, limits=FEW_POLLS)
    assert "data_cache_clean_and_invalid" in deadlock.message


def test_a_loop_that_checks_an_unchanging_flag_may_end_by_itself():
    @asc.jit
    def counted(stop):
        todo = list(range(3000))
        while todo and gm(stop).get_value(0) == 0:
            todo.pop()

    @asc.jit
    def working(x):
        for place in range(1, 100):
            asc.data_copy(ub(32 * place, 8), gm(x)[8 * place :], 8)
            gm(x).get_value(0)

    assert codes(counted, flags()) == []
    assert codes(working, floats(800), limits=ascemu.Limits(polls=10)) == []


def test_a_lock_of_atomics_orders_what_it_guards():
    @asc.jit
    def count(lock, total, locks):
        while locks and asc.atomic_cas(lock, 0, 1):
            pass
        store(gm(total), load(gm(total)) + 1)
        asc.atomic_exch(lock, 0) if locks else asc.atomic_add(lock, 1)

    total = flags()
    assert codes(count, np.zeros(16, np.uint32), total, True, blocks=4, chip="950") == []
    assert total[0] == 4
    assert "race" in codes(count, np.zeros(16, np.uint32), total, False, blocks=4, chip="950")


@pytest.mark.parametrize(("is_barrier", "expected"), [(True, []), (False, ["race"])])
def test_every_core_may_zero_the_workspace_of_a_soft_barrier(is_barrier, expected):
    @asc.jit
    def zero(counters):
        local = ub(0, 32, asc.int32)
        asc.duplicate(local, 0, 32)
        drain()
        asc.data_copy(gm(counters), local, 32)
        if is_barrier:
            asc.sync_all(gm(counters), local, 4)

    assert codes(zero, np.full(32, 9, np.int32), blocks=4) == expected

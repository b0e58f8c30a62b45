import tracemalloc

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.check import programs as p
from tests.support import Event, Position, codes, diagnose, drain, floats, gm, line_of, only, sync, ub


@asc.jit
def unsynchronised(x, tiles):
    for _ in range(tiles):
        asc.data_copy(ub(0), gm(x), 64)
        asc.adds(ub(256), ub(0)[8:], 1, 16)
        drain()


def test_one_message_names_both_lines_the_bytes_and_the_mend():
    race = only(unsynchronised, floats(), 50, blocks=60)
    assert (race.code, race.severity, race.core, race.pipe) == ("race", "error", "AIV0", "V")
    assert [each.line for each in race.locations] == [line_of(unsynchronised, text) for text in ("adds", "data_copy")]
    for words in (
        "read-after-write",
        "UB bytes 32..96",
        "set_flag(HardEvent.MTE2_V",
        "asc.data_copy(ub(0), gm(x), 64)",
    ):
        assert words in str(race)


def test_a_race_can_be_silenced_or_left_unchecked():
    assert codes(unsynchronised, floats(), 1, silence=["race"]) == []
    assert codes(unsynchronised, floats(), 1, checks=False) == []


EVEN, ODD = 0x5555_5555_5555_5555, 0xAAAA_AAAA_AAAA_AAAA
PAIRS = {
    "alternate lanes": ([[p.vector(0, 512, EVEN), p.vector(0, 512, ODD)]], False),
    "one shared lane": ([[p.vector(0, 512, EVEN), p.vector(0, 512, ODD | 1 << 62)]], True),
    "alternate blocks": ([[p.load(0, 0, 4, ub_gap=1), p.load(32, 0, 4, ub_gap=1)]], False),
    "the last page of a long load": ([[p.vector(3072, 3072), p.load(0, 0, blocks=128)]], True),
    "a page in the middle of a long load": ([[p.load(0, 0, blocks=128), p.vector(2048, 2048)]], True),
    "the page after a long load": ([[p.load(0, 0, blocks=96), p.vector(3072, 3072)]], False),
    "two loads to one place": ([[p.load(0, 0), p.load(0, 64)]], True),
    "alternate words of GM": ([[p.store(0, 0, 8, 4, 4)], [p.store(4, 0, 8, 4, 4)]], False),
    "one shared word of GM": ([[p.store(0, 0, 8, 4, 4)], [p.store(56, 0, 8, 4, 4)]], True),
    "atomics": ([[p.store(0, 0, atomic=True)] * 2] * 3, False),
    "an atomic after its zeroing": ([[p.store(0, 0), p.store(0, 0, atomic=True)]], True),
    "the same behind a barrier": ([[p.store(0, 0), p.barrier("MTE3"), p.store(0, 0, atomic=True)]], False),
    "reads": ([[p.load(0, 0)]] * 3, False),
    "a signal on the wrong pipe": (
        [[p.store(0, 0), p.signal("V", 0), p.wait_for_cores(0)], [p.signal("V", 0), p.wait_for_cores(0), p.load(0, 0)]],
        True,
    ),
}


@pytest.mark.parametrize(("programs", "races"), PAIRS.values(), ids=PAIRS)
def test_exactness(programs, races):
    assert [code for code, _ in p.reported(programs)] == ["race"] * races


@asc.jit
def shift(source, target):
    at = 64 * asc.get_block_idx()
    asc.data_copy(ub(), gm(source)[at:], 64)
    sync(Event.MTE2_MTE3)
    asc.data_copy(gm(target)[at:], ub(), 64)


def test_arguments_that_share_memory_race_as_one():
    x = floats(256)
    assert codes(shift, x, x, blocks=2) == []
    assert codes(shift, x, x[128:], blocks=2) == []
    assert codes(shift, x, x[64:], blocks=2) == ["race"]


def test_blocks_of_different_waves_are_not_ordered():
    @asc.jit
    def first_and_last(x):
        if asc.get_block_idx() in (0, 48):
            asc.duplicate(ub(), 1, 64)
            sync(Event.V_MTE3)
            asc.data_copy(gm(x), ub(), 64)

    assert "bytes 0..256 of x" in only(first_and_last, floats(), blocks=49).message


def test_a_bound_queue_does_not_order_the_vector_pipe():
    @asc.jit
    def touches(x, computes):
        queue = asc.TQueBind(Position.VECIN, Position.VECOUT, 1)
        asc.TPipe().init_buffer(queue, 1, 256)
        tile = queue.alloc_tensor(asc.float32)
        asc.data_copy(tile, gm(x), 64)
        queue.enque(tile)
        tile = queue.deque(asc.float32)
        if computes:
            asc.adds(tile, tile, 1, 64)
        asc.data_copy(gm(x), tile, 64)
        queue.free_tensor(tile)

    assert codes(touches, floats(), False) == []
    assert set(codes(touches, floats(), True)) == {"race"}


def test_auto_sync_barriers_cost_time():
    @asc.jit
    def chain(step):
        asc.duplicate(ub(0, 64 * 101), 0, 64 * 101)
        drain()
        for n in range(100):
            asc.adds(ub(256 * n * step, 64), ub(256 * n * step, 64), 1, 64)

    assert chain[1](0).cycles > chain[1](1).cycles + 500
    assert codes(chain, 0, auto_sync=False) == ["race"]


def test_the_checkers_memory_does_not_grow_with_on_chip_instructions():
    @asc.jit
    def churn(steps):
        tile = ub(0, 4096)
        for step in range(steps):
            asc.duplicate(tile[8 * (step % 400) :], 1, 1 + step % 97)

    def peak(steps, checks):
        tracemalloc.start()
        assert diagnose(churn, steps, checks=checks, timing=False) == []
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(100, True)
    few, many = (peak(steps, True) - peak(steps, False) for steps in (4_000, 40_000))
    assert many < few + 36_000  # under a byte for each further instruction


@pytest.mark.parametrize(("offset", "expected"), [(0, []), (64, []), (8, ["overlap"])])
def test_operands_overlap_wholly_or_not_at_all(offset, expected):
    @asc.jit
    def overlapping():
        tile = ub(0, 256)
        asc.duplicate(tile, 1, 256)
        asc.adds(tile[offset:], tile, 1, 64)

    assert codes(overlapping) == expected


def test_use_after_free():
    @asc.jit
    def late(x):
        queue = asc.TQue(Position.VECOUT)
        asc.TPipe().init_buffer(queue, 1, 256)
        tile = queue.alloc_tensor(asc.float32)
        view = tile[8:]
        queue.free_tensor(tile)
        asc.duplicate(view, 0, 8)

    with pytest.raises(ascemu.KernelError, match="use after free") as caught:
        late[1](np.zeros(1, np.float32))
    assert [(each.code, each.locations[0].line) for each in caught.value.diagnostics] == [
        ("queue", line_of(late, "dup"))
    ]


@pytest.mark.parametrize("loads_first", [False, True])
@pytest.mark.parametrize(("starts", "loaders", "races"), [
    ((0, 0, 0), (0, 1, 2), False),
    ((0, 0, 64), (0, 1, 2), True),
    ((64, 64, 64), (), False),
    ((64, 64, 64), (2,), True),
])  # fmt: skip
def test_each_core_is_judged_by_what_its_own_gather_reads(starts, loaders, races, loads_first):
    @asc.jit
    def kernel(x, indices):
        values, result, offsets = ub(0, 128), ub(512), ub(1024, 64, asc.uint32)
        asc.data_copy(values, gm(x), 128)
        asc.data_copy(offsets, gm(indices)[64 * asc.get_block_idx()], 64)
        drain()
        for is_load in (loads_first, not loads_first):
            if not is_load:
                asc.gather(result, values, offsets, 0, 64)
            elif asc.get_block_idx() in loaders:
                asc.data_copy(values[64], gm(x), 64)

    indices = 4 * np.add.outer(starts, np.arange(64)).astype(np.uint32)
    assert codes(kernel, floats(128), indices, blocks=3, auto_sync=False) == ["race"] * races

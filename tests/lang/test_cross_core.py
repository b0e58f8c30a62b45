import numpy as np
import pytest

from ascemu import asc
from tests.support import Event, Pipe, codes, drain, floats, gm, only, sync, ub

Type = asc.KernelType


@pytest.mark.parametrize(
    ("kernel_type", "cubes", "vectors"),
    [
        *[(each, 0, 1) for each in (Type.AIV_ONLY, Type.MIX_AIV_1_0, Type.MIX_AIV_HARD_SYNC)],
        *[(each, 1, 0) for each in (Type.AIC_ONLY, Type.MIX_AIC_1_0, Type.MIX_AIC_HARD_SYNC)],
        (Type.MIX_AIC_1_1, 1, 1),
        (Type.MIX_AIC_1_2, 1, 2),
    ],
)
def test_block_numbering(kernel_type, cubes, vectors):
    seen = []

    @asc.jit(kernel_type=kernel_type)
    def number():
        assert asc.get_block_num() == 30
        seen.append((asc.ascend_is_aiv(), asc.get_block_idx(), asc.get_sub_block_idx(), asc.get_task_ratio()))

    number[30]()
    expected = [(False, n, 0, 1) for n in range(30 * cubes)] + [
        (True, n, n % vectors, vectors) for n in range(30 * vectors)
    ]
    assert sorted(seen) == expected


def write(tensor, value):
    asc.duplicate(ub(), value, 8)
    sync(Event.V_MTE3)
    asc.data_copy(tensor, ub(), 8)


def read(tensor):
    asc.data_copy(ub(256), tensor, 8)
    return ub(256).get_value(0)


def flag_pair(mode):
    asc.cross_core_set_flag(3, mode, Pipe.PIPE_MTE3)
    asc.cross_core_wait_flag(3, mode, Pipe.PIPE_MTE3)


def through_the_cube(_):
    asc.cross_core_set_flag(0, 2, Pipe.PIPE_MTE3)
    asc.cross_core_wait_flag(1, 2, Pipe.PIPE_MTE3)


def by_ib_flags(work):
    own = asc.get_block_idx()
    asc.ib_set(gm(work), ub(512, dtype=asc.int32), own, 0)
    asc.ib_wait(gm(work), ub(512, dtype=asc.int32), own ^ 1, 0)


# Each way of meeting, and whether it reaches the vector cores of other blocks.
MEETINGS = {
    "mode 0": (lambda _: flag_pair(0), True),
    "mode 1": (lambda _: flag_pair(1), False),
    "mode 2": (through_the_cube, False),
    "sync_all": (lambda _: asc.sync_all(), True),
    "sync_all in GM": (lambda work: asc.sync_all(gm(work), ub(512, dtype=asc.int32)), True),
    "ib flags": (by_ib_flags, False),
}


@pytest.mark.parametrize("partner", [1, 2])
@pytest.mark.parametrize(("meet", "reaches_all"), MEETINGS.values(), ids=MEETINGS)
def test_a_meeting_orders_the_cores_that_take_part(meet, reaches_all, partner):
    seen = {}

    @asc.jit(kernel_type=Type.MIX_AIC_1_2)
    def exchange(x, work):
        if asc.ascend_is_aiv():
            own = asc.get_block_idx()
            write(gm(x)[8 * own :], own)
            meet(work)
            seen[own] = read(gm(x)[8 * (own ^ partner) :])
        elif meet is through_the_cube:
            asc.cross_core_wait_flag(0, 2, Pipe.PIPE_FIX)
            asc.cross_core_set_flag(1, 2, Pipe.PIPE_FIX)

    ordered = reaches_all or partner == 1
    assert codes(exchange, floats(), np.zeros(64, np.int32), blocks=2) == ([] if ordered else ["race"])
    assert (seen == {own: own ^ partner for own in range(4)}) == ordered


def test_the_cube_needs_a_set_from_both_vector_cores():
    @asc.jit(kernel_type=Type.MIX_AIC_1_2)
    def lopsided():
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(0)
        elif asc.get_sub_block_idx() == 0:
            asc.cross_core_set_flag(0, 2, Pipe.PIPE_V)

    assert "AIC0 waits for cross-core flag 0 (arrived: AIV0; never arrived: AIV1)" in only(lopsided).message


@pytest.mark.parametrize(("sets", "waits", "expected"), [(40, 40, []), (15, 0, ["flag-leak"]), (16, 0, ["deadlock"])])
def test_flags_count_up_to_15(sets, waits, expected):
    @asc.jit(kernel_type=Type.MIX_AIC_1_1)
    def count():
        for _ in range(sets if asc.ascend_is_aic() else 0):
            asc.cross_core_set_flag(0, 2, Pipe.PIPE_FIX)
        for _ in range(waits if asc.ascend_is_aiv() else 0):
            asc.cross_core_wait_flag(0)

    assert codes(count) == expected


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (lambda: flag_pair(0), "deadlock"),
        (lambda: asc.sync_all(is_aiv_only=False), "deadlock"),
        (lambda: asc.cross_core_set_flag(16, 0, Pipe.PIPE_V), "field-range"),
        (lambda: asc.cross_core_set_flag(0, 3, Pipe.PIPE_V), "field-range"),
        (lambda: asc.cross_core_set_flag(0, 0, Pipe.PIPE_S), "field-range"),
    ],
)
def test_what_a_vector_only_kernel_cannot_do(body, code):
    assert codes(asc.jit(kernel_type=Type.AIV_ONLY)(body), blocks=2) == [code]


def test_blocks_take_turns_in_order():
    @asc.jit
    def accumulate(x, work):
        asc.init_determine_compute_workspace(gm(work), ub(512, dtype=asc.int32))
        asc.wait_pre_block(gm(work), ub(512, dtype=asc.int32))
        write(gm(x), 10 * read(gm(x)) + asc.get_block_idx() + 1)
        drain()
        asc.notify_next_block(gm(work), ub(512, dtype=asc.int32))

    x = floats()
    assert codes(accumulate, x, np.zeros(64, np.int32), blocks=4) == []
    assert x[0] == 1234

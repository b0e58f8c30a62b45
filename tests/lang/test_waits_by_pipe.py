"""On the 950 a cross-core wait holds one pipe, and mode 4 pairs the cube core with one vector core."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.support import Event, Pipe, codes, floats, gm, line_of, only, sync, ub

MIXED = asc.KernelType.MIX_AIC_1_2


def passing_on(waiting, then=None):
    """The second vector core hands a row to the first through GM."""

    @asc.jit(kernel_type=MIXED)
    def kernel(x, y):
        if asc.ascend_is_aic():
            return
        if asc.get_sub_block_idx():
            asc.duplicate(ub(), 7, 64)
            sync(Event.V_MTE3)
            asc.data_copy(gm(x), ub(), 64)
        asc.cross_core_set_flag(3, 1, Pipe.PIPE_MTE3)
        asc.cross_core_wait_flag(3, 1, waiting)
        if not asc.get_sub_block_idx():
            if then is not None:
                then()
            asc.data_copy(ub(), gm(x), 64)  # reads
            sync(Event.MTE2_MTE3)
            asc.data_copy(gm(y), ub(), 64)

    return kernel


@pytest.mark.parametrize(
    ("waiting", "then"),
    [
        (Pipe.PIPE_MTE2, None),
        (Pipe.PIPE_S, None),
        (Pipe.PIPE_V, lambda: sync(Event.V_MTE2)),
        (Pipe.PIPE_V, lambda: [sync(Event.V_MTE3), sync(Event.MTE3_MTE2)]),
        (Pipe.PIPE_V, lambda: asc.pipe_barrier(Pipe.PIPE_ALL)),
    ],
)
def test_a_pipe_that_follows_the_wait_sees_the_data(waiting, then):
    y = floats()
    assert codes(passing_on(waiting, then), floats(), y, chip="950") == []
    assert (y == 7).all()


def test_another_pipe_is_not_held_and_races_but_on_a2_all_are():
    kernel = passing_on(Pipe.PIPE_V)
    diagnostic = only(kernel, floats(), floats(), chip="950")
    assert diagnostic.code == "race"
    assert line_of(kernel, "# reads") in [each.line for each in diagnostic.locations]
    assert codes(kernel, floats(), floats(), chip="910B1") == []


def overlapping(pipe):
    @asc.jit(kernel_type=MIXED)
    def kernel():
        if asc.ascend_is_aic():
            asc.scalar_work(10_000)
            asc.cross_core_set_flag(0, 2, Pipe.PIPE_FIX)
        else:
            asc.cross_core_wait_flag(0, 2, pipe)
            asc.scalar_work(10_000)

    return kernel


@pytest.mark.parametrize("scheduler", ["compiled", "reference"])
def test_the_other_pipes_work_meanwhile(scheduler):
    with ascemu.Device("950", scheduler=scheduler):
        saved = overlapping(Pipe.PIPE_S)[1]().cycles - overlapping(Pipe.PIPE_V)[1]().cycles
    assert saved == pytest.approx(10_000, abs=20)


@pytest.mark.parametrize(("answering", "expected"), [(Pipe.PIPE_MTE3, []), (Pipe.PIPE_V, ["deadlock"])])
def test_a_signal_after_a_wait_is_held_only_on_the_same_pipe(answering, expected):
    y = floats()

    @asc.jit(kernel_type=MIXED)
    def kernel(y):
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(1, 4, Pipe.PIPE_S)
            asc.cross_core_set_flag(0, 4, Pipe.PIPE_S)
        elif not asc.get_sub_block_idx():
            asc.cross_core_wait_flag(0, 4, Pipe.PIPE_V)
            asc.duplicate(ub(), 7, 64)
            asc.cross_core_set_flag(1, 4, answering)
            sync(Event.V_MTE3)
            asc.data_copy(gm(y), ub(), 64)

    assert codes(kernel, y, chip="950") == expected
    assert (y == 7).all() == (not expected)


def pairing(set_by_cube, awaited_by_cube, wait_mode=4):
    @asc.jit(kernel_type=MIXED)
    def kernel():
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(set_by_cube, 4, Pipe.PIPE_FIX)
            asc.cross_core_wait_flag(awaited_by_cube, 4, Pipe.PIPE_MTE1)
        elif asc.get_sub_block_idx():
            asc.cross_core_wait_flag(2, wait_mode, Pipe.PIPE_V)
            asc.cross_core_set_flag(5, 4, Pipe.PIPE_V)

    return kernel


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (pairing(18, 21), []),
        (pairing(2, 21), ["deadlock"]),
        (pairing(18, 5), ["deadlock"]),
        (pairing(18, 21, wait_mode=2), ["deadlock"]),
        (pairing(32, 21), ["field-range"]),
    ],
)
def test_the_cubes_ids_from_16_are_the_second_vector_cores(kernel, expected):
    assert codes(kernel, chip="950") == expected


def test_a2_has_no_mode_4():
    assert "950 has it" in only(pairing(18, 21)).message


def test_the_clock_runs_past_a_pipes_wait():
    seen = []

    @asc.jit(kernel_type=MIXED)
    def kernel():
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(0, 2, Pipe.PIPE_FIX)
        else:
            asc.cross_core_wait_flag(0, 2, Pipe.PIPE_V)
            before = asc.get_system_cycle()
            asc.pipe_barrier(Pipe.PIPE_ALL)
            asc.scalar_work(16_500)
            seen.append(asc.get_system_cycle() - before)

    assert codes(kernel, chip="950") == []
    np.testing.assert_allclose(seen, 10_000, atol=100)  # 10 µs at 1650 MHz, on a clock of 1 GHz

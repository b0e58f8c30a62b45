import gc
import operator
import pickle
import signal
import sys
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import greenlet
import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.support import Event, Position, codes, drain, floats, gm, line_of, only, sync, ub


@asc.jit
def increment(x, amount=1.0):
    own = gm(x)[64 * asc.get_block_idx() :]
    asc.data_copy(ub(), own, 64)
    sync(Event.MTE2_V)
    asc.adds(ub(), ub(), amount, 64)
    sync(Event.V_MTE3)
    asc.data_copy(own, ub(), 64)


@pytest.mark.parametrize("settings", [{}, {"timing": False}, {"checks": False}, {"eager": True}, {"chip": "910b4"}])
def test_values_are_the_same_in_every_mode_and_over_several_waves(settings):
    x = floats(64 * 130)
    assert codes(increment, x, blocks=130, **settings) == []
    assert (x == floats(64 * 130) + 1).all()


def test_cycles_are_the_same_on_every_run_and_without_values():
    cycles = {increment[100](floats(6400)).cycles for _ in range(2)}
    with ascemu.Device(values=False, checks=False):
        cycles.add(increment[100](ascemu.placeholder(6400, "float32")).cycles)
    assert len(cycles) == 1


def test_reading_a_value_with_values_off():
    seen = []
    read = asc.jit(lambda x: seen.append(gm(x).get_value(5)))
    stand_in = ascemu.placeholder(64, np.float32)
    assert codes(read, stand_in, values=False) == ["not-modelled"]
    assert codes(read, stand_in, values=False, assume_value=2) == []
    assert codes(read, floats(), values=False) == []
    assert seen == [2, 5]
    assert "placeholder" in only(read, stand_in).message


@pytest.mark.parametrize(
    ("blocks", "args", "code"),
    [
        (0, [floats()], "field-range"),
        (65_536, [floats()], "field-range"),
        (1.5, [floats()], "dtype"),
        (1, [], "dtype"),
        (1, [floats(), 1, 2], "dtype"),
        (1, [np.array(["a"])], "dtype"),
        (1, [np.array([None])], "dtype"),
        (1, [floats().astype(">f4")], "dtype"),
        (1, [3], "dtype"),
        (1, [floats(), "one"], "dtype"),
    ],
)
def test_a_wrong_launch_is_named_and_the_next_is_unaffected(blocks, args, code):
    assert codes(increment, *args, blocks=blocks) == [code]
    assert codes(increment, floats()) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda: asc.add(ub(), ub(), None, 8),
        lambda: asc.add(ub(), ub(), floats(), 8),
        lambda: asc.add(ub(), ub(), ub(), 1.5),
        lambda: asc.add(ub()),
        lambda: asc.data_copy(ub(), asc.GlobalTensor(), 8),
        lambda: asc.pipe_barrier("V"),
        lambda: asc.set_flag(3, 0),
        lambda: asc.TQue("VECIN"),
        lambda: asc.TPipe().init_buffer(asc.TQue(Position.VECIN), 256),
        lambda: asc.get_block_idx(1),
        lambda: ub()[0:8],
        lambda: operator.setitem(ub(), 0, 1.0),
        lambda: ub().get_value(None),
    ],
)
def test_a_wrong_argument_to_a_call_is_named_at_its_line(call):
    error = only(asc.jit(call))
    assert (error.code, error.locations[0].line) == ("dtype", call.__code__.co_firstlineno)


def test_the_kernels_own_exceptions_pass_through():
    with pytest.raises(KeyError):
        asc.jit(lambda: {}[0])[1]()


def test_eager_mode_raises_from_the_faulting_line():
    with ascemu.Device(eager=True), pytest.raises(ascemu.KernelError) as caught:
        increment[1](floats(8))
    frames = [frame.lineno for frame in traceback.extract_tb(caught.tb) if frame.name == "increment"]
    assert frames == [line_of(increment, "data_copy(ub()")]


def test_the_language_outside_a_kernel_says_so():
    with pytest.raises(RuntimeError, match="inside a running kernel"):
        asc.get_block_idx()


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"chip": "910Z"}, "910Z"), ({"l2": "hot"}, "hot"), ({"silence": ["rase"]}, "'race'"), ({"limits": 5}, "Limits")],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(ascemu.InputError, match=words):
        ascemu.Device(**settings)


def test_devices_nest_and_pickle():
    with ascemu.Device("910B3", l2="warm") as outer:
        with outer.replace(chip="Ascend910B4"):
            assert (ascemu.current_device().chip.name, ascemu.current_device().l2) == ("910B4", "warm")
        assert ascemu.current_device() is outer
    assert ascemu.current_device().chip.name == "910B1"
    assert repr(pickle.loads(pickle.dumps(outer))) == "Device('910B3', l2='warm')"


def test_a_kernel_error_pickles_with_its_diagnostics():
    with pytest.raises(ascemu.KernelError) as caught:
        increment[1](floats(8))
    assert pickle.loads(pickle.dumps(caught.value)).diagnostics == caught.value.diagnostics


def test_endless_loops_meet_their_budgets():
    @asc.jit
    def spin():
        while True:
            pass

    def unmarked():
        while True:
            drain()

    assert "loop_iterations" in only(spin).message
    assert "instructions" in only(asc.jit(lambda: unmarked()), limits=ascemu.Limits(instructions=5000)).message


def test_launches_in_several_threads_do_not_disturb_each_other():
    def work(chip, amount):
        x = floats(64 * 60)
        with ascemu.Device(chip):
            cycles = {increment[60](x, amount).cycles for _ in range(4)}
        assert (x == floats(64 * 60) + 4 * amount).all()
        return cycles

    jobs = [("910B1", 1.0), ("910B4", 2.0), ("910B3", 3.0)]
    alone = [work(*job) for job in jobs]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(work, *zip(*jobs, strict=True))) == alone
    finally:
        sys.setswitchinterval(interval)


@asc.jit
def fails_with_cores_waiting(x):
    if asc.get_block_idx() == 1:
        asc.data_copy(ub(), gm(x)[1:], 64)
    asc.sync_all()


def test_a_thousand_launches_leak_neither_memory_nor_greenlets():
    def launches(count):
        for _ in range(count // 2):
            assert codes(increment, floats(128), blocks=2) == []
            assert codes(fails_with_cores_waiting, floats(), blocks=2) == ["out-of-bounds"]
        gc.collect()
        return sum(type(each) is greenlet.greenlet for each in gc.get_objects())

    before = launches(800)
    tracemalloc.start()
    launches(20)
    settled = tracemalloc.get_traced_memory()[0]
    after = launches(180)
    grown = tracemalloc.get_traced_memory()[0] - settled
    tracemalloc.stop()
    assert after == before
    assert grown < 100_000


def test_an_interrupt_stops_the_launch_and_unwinds_every_core():
    unwound = []

    @asc.jit
    def interrupted():
        try:
            if asc.get_block_idx() == 2:
                signal.raise_signal(signal.SIGINT)
            asc.sync_all()
        finally:
            unwound.append(asc.get_block_idx())

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupted[3]()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert sorted(unwound) == [0, 1, 2]
    assert codes(increment, floats()) == []


def test_source_lines_can_be_left_out_only_without_the_checks():
    @asc.jit
    def work():
        asc.scalar_work(10)
        asc.scalar_work(20)

    with ascemu.Device(checks=False, source_lines=False):
        lean = work[1]()
    full = work[1]()
    assert lean.cycles == full.cycles
    assert [len(report.profile.lines) for report in (lean, full)] == [1, 2]
    with pytest.raises(ascemu.InputError, match="needs checks=False"):
        ascemu.Device(source_lines=False)

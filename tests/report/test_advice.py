"""Advice is at the cause, and saves what the mended kernel really saves."""

import inspect
import pickle

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ascemu
from tests.report import pairs
from tests.report.pairs import PAIRS

SOURCE = inspect.getsourcelines(pairs)[0]


def marks(advice):
    return SOURCE[advice.where.line - 1].rpartition("  # ")[2].strip()


@pytest.mark.parametrize("cause", PAIRS)
def test_the_first_advice_is_the_twins_change(cause):
    code, lines, launch = PAIRS[cause]
    slow, twin = launch(True), launch(False)
    first = slow.advice[0]
    assert (first.code, first.where.file) == (code, pairs.__file__)
    assert marks(first) in lines
    assert first.cycles == pytest.approx(slow.cycles - twin.cycles, rel=0.2)
    assert code not in [each.code for each in twin.advice]


def test_one_change_is_made_at_every_line_with_the_cause():
    buffers, alignment = PAIRS["one buffer"][2](True).advice[0], PAIRS["misaligned start"][2](True).advice[0]
    assert [each.text[:24] for each in (buffers.where, *buffers.also)] == [
        "pipe.init_buffer(loads, ",
        "pipe.init_buffer(stores,",
    ]
    assert {each.text.rpartition("# ")[2] for each in (alignment.where, *alignment.also)} == {"load", "store"}


def test_a_second_buffer_that_would_not_fit_is_not_advised():
    assert pairs.run_stream(buffers=1, tile=16384, work=8).advice == []


def test_a_kernel_at_the_memory_limit_is_left_alone():
    report = pairs.run_stream(48 << 18, work=1, l2="cold")
    assert (report.bottleneck.resource, report.advice) == ("HBM", [])


@pytest.mark.parametrize("timeline", [True, False])
def test_a_long_launch_is_advised_from_a_sample(timeline):
    slow, twin = (pairs.run_stream(48 << 17, tile=tile, work=1, timeline=timeline) for tile in (256, 8192))
    assert slow.profile.instructions > 200_000
    assert slow.advice[0].cycles == pytest.approx(slow.cycles - twin.cycles, rel=0.2)


def test_advice_is_made_when_read_and_is_kept_with_the_report():
    report = PAIRS["one buffer"][2](True)
    assert report.profile.lines and "advice" not in vars(report)
    assert pickle.loads(pickle.dumps(report)).advice == report.advice
    (stored,) = ascemu.Report.from_json(report.to_json()).advice
    assert (stored.cycles, [each.line for each in stored.also]) == (report.advice[0].cycles, [stored.where.line + 1])


BUFFERS = st.sampled_from([0, 256, 512])
WORK = st.one_of(
    st.builds("mov.f32 ub[{}], gm[{}] count=64".format, BUFFERS, BUFFERS),
    st.builds("mov.f32 gm[{}], ub[{}] count=64".format, BUFFERS, BUFFERS),
    st.builds("vabs.f32 ub[{}], ub[{}] count=64".format, BUFFERS, BUFFERS),
    st.builds("store.f32 ub[{}] value=1".format, BUFFERS),
)
EVENTS = ["MTE2_V", "V_MTE2", "V_MTE3", "MTE3_V", "MTE2_MTE3", "MTE3_MTE2", "S_V", "V_S", "S_MTE3", "MTE3_S", "MTE2_S"]
SYNC = st.one_of(
    st.sampled_from(EVENTS).map(lambda event: [f"set_flag {event} 0", f"wait_flag {event} 0"]),
    st.sampled_from(["V", "MTE2", "MTE3"]).map(lambda pipe: [f"pipe_barrier {pipe}"]),
)


def run_unless_it_races(groups, timing=False):
    machine = ascemu.Machine(auto_sync=False, timing=timing, gm_bytes=1024)
    machine.write("ub", 0, bytes(1024))
    machine.load("\n".join(["# a program", *(line for group in groups for line in group)]))
    try:
        return machine.run()
    except ascemu.KernelError as error:
        assert error.diagnostics[0].code == "race"
        return None


@settings(max_examples=20)
@given(st.lists(st.tuples(WORK, st.lists(SYNC, max_size=3)), min_size=2, max_size=6))
def test_needless_syncs_are_those_that_the_checker_can_do_without(turns):
    groups = []
    for work, syncs in turns:
        if run_unless_it_races([*groups, [work]]) is None:
            groups.append(["pipe_barrier_all"])
        groups += [[work], *syncs]
    advice = [each for each in run_unless_it_races(groups, timing=True).advice if each.code == "needless-sync"]
    needless = {place.line for each in advice for place in (each.where, *each.also)}
    numbers = iter(range(2, 1000))
    kept = [group for group in groups if not needless & {next(numbers) for _ in group}]
    assert run_unless_it_races(kept) is not None
    assume(not any("store" in group[0] for group in kept))  # a scalar store counts as its whole block
    for index, group in enumerate(kept):
        if group[0].startswith(("set_flag", "pipe_barrier")):
            assert run_unless_it_races(kept[:index] + kept[index + 1 :]) is None, group

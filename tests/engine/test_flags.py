import pytest

from ascemu import asc
from tests.support import Event, codes, diagnose, drain, floats, gm, line_of, only, sync, ub


def test_a_wait_may_be_issued_before_its_set():
    @asc.jit
    def early(x):
        asc.wait_flag(Event.V_MTE3, 0)
        asc.data_copy(gm(x), ub(), 64)
        asc.duplicate(ub(), 3, 64)
        asc.set_flag(Event.V_MTE3, 0)

    x = floats()
    assert codes(early, x) == []
    assert (x == 3).all()


@pytest.mark.parametrize(
    "then",
    [
        lambda: None,
        drain,
        lambda: sync(Event.V_S),
        lambda: [asc.duplicate(ub(), 0, 8) for _ in range(10**9)],
        lambda: (asc.duplicate(ub(), 0, 8), int(ub().get_value(0))),
    ],
)
def test_a_flag_that_is_never_set_is_a_deadlock_at_its_wait(then):
    @asc.jit
    def forgotten():
        asc.wait_flag(Event.MTE2_V, 2)
        then()

    deadlock = only(forgotten, checks=False)
    assert (deadlock.code, deadlock.pipe, deadlock.locations[0].line) == ("deadlock", "V", line_of(forgotten, "wait_"))
    assert "MTE2_V id 2" in deadlock.message


def test_a_flag_is_one_bit():
    @asc.jit
    def twice(waits):
        asc.set_flag(Event.MTE2_V, 0)
        asc.set_flag(Event.MTE2_V, 0)
        for _ in range(waits):
            asc.wait_flag(Event.MTE2_V, 0)

    assert codes(twice, 1) == ["flag-leak"]
    deadlock = diagnose(twice, 2)[-1]
    assert deadlock.code == "deadlock"
    assert "set twice" in deadlock.message


@pytest.mark.parametrize(
    ("event_id", "expected"), [(7, []), (8, ["field-range"]), (-1, ["field-range"]), ("0", ["dtype"])]
)
def test_event_ids_are_0_to_7(event_id, expected):
    assert codes(asc.jit(lambda: sync(Event.MTE2_V, event_id))) == expected

import numpy as np
import pytest

import ascemu
from tests.cpp.support import marked, places
from tests.support import diagnose, floats

SHORT = ascemu.Limits(loop_iterations=2_000)


@pytest.fixture
def faults(load):
    return load("faults.cpp")


@pytest.mark.parametrize(
    ("which", "blocks", "mark", "code", "words"),
    [
        (1, 1, "race", "race", "SetFlag<HardEvent::V_MTE3>"),
        (2, 1, "past the end", "out-of-bounds", "of x"),
        (3, 1, "misaligned", "misaligned", "32"),
        (4, 1, "capacity", "capacity", "UB holds"),
        (5, 1, "empty queue", "deadlock", "EnQue a tensor first"),
        (6, 1, "double free", "queue", "FreeTensor"),
        (7, 1, "flag left set", "flag-leak", "V_MTE2"),
        (8, 1, "raw write past the end", "out-of-bounds", "of x"),
        (9, 1, "raw read before the start", "out-of-bounds", "of x"),
        (10, 1, "null", "crash", "null pointer"),
        (11, 1, "null tensor", "out-of-bounds", "null pointer"),
        (12, 1, "division", "crash", "divided by zero"),
        (13, 1, "stack", "crash", "stack overflows"),
        (14, 1, "endless", "deadlock", "may never end"),
        (15, 1, "assertion", "crash", "it is 0"),
        (16, 1, "wrong argument", "dtype", "src1 must be LocalTensor, not int"),
        (17, 2, "raw race", "race", "of x"),
        (18, 2, "shared cache line", "stale-cache", "line"),
        (19, 2, "lone barrier", "deadlock", "SyncAll"),
        (20, 1, "raw write past a buffer", "out-of-bounds", "TQue VECIN"),
        (21, 1, "field range", "field-range", "300"),
        (22, 1, "endless calls", "deadlock", "may never end"),
        (23, 1, "stack pointer", "out-of-bounds", "a core's stack"),
        (24, 1, "empty loop", "deadlock", "may never end"),
        (25, 1, "mutex", "not-modelled", "950"),
    ],
)
def test_a_fault_is_named_at_its_line_and_the_next_launch_works(faults, which, blocks, mark, code, words):
    first = diagnose(faults.faulty, floats(), None, which, 0, blocks=blocks, limits=SHORT)[0]
    assert (first.code, first.severity) == (code, "error")
    assert words in first.message
    assert marked("faults.cpp", mark) in places(first)
    x = floats()
    faults.faulty[1](x, None, 0, 0)
    assert x[0] == 42


def test_a_race_names_both_lines_with_their_text(faults):
    race = diagnose(faults.faulty, floats(), None, 1, 0)[0]
    assert set(places(race)) == {marked("faults.cpp", "race"), marked("faults.cpp", "the fill")}
    assert any(each.text.startswith("Duplicate(tile, 1.0f, 64);") for each in race.locations)


def test_a_fault_is_found_in_calls_that_the_memo_decodes(faults):
    x = np.zeros(8 * 2000, np.float32)
    assert diagnose(faults.runs_off, x, 2000) == []
    (overrun,) = diagnose(faults.runs_off, x, 2001)
    assert overrun.code == "out-of-bounds"
    assert marked("faults.cpp", "late overrun") in places(overrun)


@pytest.mark.parametrize(
    ("which", "mark", "expected"),
    [
        (0, None, [5, 75, 30, 40]),
        (1, "after a read", [5, 75, 30, 40]),
        (2, "after a write", [5, 75, 30, 40]),
        (3, "noexcept", [5, 75, 30, 40]),
        (4, "returned", [5, 0, 10, 10]),
    ],
)
def test_a_structure_passed_through_a_device_pointer_is_right_or_refused(load, cxx, which, mark, expected):
    words = np.array([5, 0, 30, 40], np.int32)
    found = diagnose(load("by_value.cpp").by_value, words, which)
    if cxx == "g++" and mark:
        assert "copy the value to a variable first" in found[0].message
        assert marked("by_value.cpp", mark) in places(found[0])
    else:
        assert (found, words.tolist()) == ([], expected)

"""aclnn and SiP calls from a C++ program."""

import functools

import pytest

import ascemu
from ascemu import cpp
from tests.cpp.support import PAIR, PROJECTS, WEIGHTED_SUM

UNTOUCHED = " -1" * 12


@functools.cache
def headers():
    return [cpp.aclnn_headers(WEIGHTED_SUM), cpp.aclnn_headers(PAIR)]


def run(*arguments):
    return cpp.run(PROJECTS / "calls.cpp", arguments, include_dirs=headers())


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ("chunk_cat plain", "0: 1 2 3 7 8 9 4 5 6 0 0 0"),
        ("chunk_cat dim", f"161002:{UNTOUCHED} chunk_cat: dim is 1"),
        ("chunk_cat null", f"161001:{UNTOUCHED} chunk_cat: tensors[1] is missing"),
        ("interpolate 1", "2621440 0: 4 9"),  # i * (1 + 2i) + 2 * (3 + 4i)
        ("interpolate 0", "2621440 0:"),
        ("weighted_sum plain", "0: 107 114"),
        ("weighted_sum without-workspace", "161001: 0 0"),
        ("count_up twice", "0: 10 14 18"),
    ],
)
def test_statuses_and_results(arguments, printed, capfd):
    assert run(*arguments.split()) == 0
    assert capfd.readouterr().out.startswith(printed)


@pytest.mark.parametrize(("way", "message"), [("freed", "has been freed"), ("twice", "used up")])
def test_a_second_phase_that_comes_too_late_gives_its_line(way, message):
    with pytest.raises(ascemu.KernelError, match=message) as raised:
        run("chunk_cat", way)
    assert raised.value.diagnostics[0].locations[0].text.endswith("// second phase")

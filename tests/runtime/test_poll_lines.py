import linecache
import textwrap

import pytest

from ascemu.jit.poll_lines import poll_lines

LOOPS = [
    """
    while flag.get_value(0) == 0:  # poll
        total = data.get_value(0)
    """,
    """
    seen = flag.get_value(0)  # poll
    other = data.get_value(0)
    while seen == 0:
        seen = flag.get_value(0)  # poll
    """,
    """
    self.done = False
    while not self.done:
        if flag.get_value(0):  # poll
            self.done = True
    """,
    """
    while True:
        arrived = 0
        for core in cores:
            arrived += flags.get_value(core)  # poll
        if arrived == 8:
            break
    """,
    """
    while tries < 100:
        tries = tries + 1
        if flag.get_value(0):  # poll, counts
            break
    """,
    """
    while at < end:
        at += steps.get_value(0)
        if data.get_value(at) > 0:
            total = 1
    """,
    """
    for at in places:
        if data.get_value(at):
            break
    """,
]


@pytest.mark.parametrize("loop", LOOPS, ids=range(len(LOOPS)))
def test_the_reads_that_decide_a_while_loop_are_polls(loop, tmp_path):
    source, path = textwrap.dedent(loop), tmp_path / "loop.py"
    path.write_text(source)
    linecache.checkcache()
    expected = {number: "counts" in line for number, line in enumerate(source.splitlines(), 1) if "# poll" in line}
    assert poll_lines(compile(source, str(path), "exec")) == expected

"""Runs the commands and the code of the page on operator projects."""

import sys
from pathlib import Path

import pytest

from tests.cli.commands import command  # noqa: F401
from tests.cpp.support import SCALE_SHIFT
from tests.ops.isolation import own_registry  # noqa: F401
from tests.ops.test_docs import blocks

OPERATOR, GOLDEN, FROM_PYTORCH = blocks("operator-projects.md", "python")
COMMANDS = [line.partition("#")[0] for block in blocks("operator-projects.md", "sh") for line in block.splitlines()]


@pytest.fixture(autouse=True)
def checkout(command):  # noqa: F811
    Path("examples").mkdir()
    Path("examples/ScaleShift").symlink_to(SCALE_SHIFT)
    Path("scale_shift.py").write_text(OPERATOR)
    exec(GOLDEN, {})


@pytest.mark.parametrize("line", COMMANDS)
def test_the_commands(line, command):  # noqa: F811
    status, out, err = command(line.removeprefix("ascemu "))
    assert status == 0, out + err
    assert "PASSED" in out or not any(word in line for word in ("--golden", "run scale_shift.py", "--tile"))


def test_the_call_from_pytorch(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path.cwd())
    names = {}
    exec(FROM_PYTORCH, names)
    del sys.modules["scale_shift"]
    assert names["y"].tolist() == [0.5, 2.5, 4.5]

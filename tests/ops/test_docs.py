"""Runs the code of the tutorial, and of the pages on operators and the command line."""

import re
import sys
from pathlib import Path

import pytest


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


*OPERATOR, FROM_PYTORCH = blocks("custom-operator.md", "python")
COMMANDS = [line.removeprefix("ascemu ") for line in blocks("custom-operator.md", "sh")[0].splitlines()]


@pytest.fixture(autouse=True)
def source(tmp_path):
    (path := tmp_path / "my_pulse.py").write_text("\n\n".join(OPERATOR), encoding="utf-8")
    return path


@pytest.mark.parametrize("line", COMMANDS)
def test_the_tutorials_commands(line, command):
    status, out, err = command(line)
    assert status == 0, out + err
    assert "warning" not in out + err


def test_the_mistake_that_the_tutorial_suggests(source, command):
    source.write_text(source.read_text().replace("asc.duplicate(local, 0.0, zeros)", "pass"))
    status, out, _ = command("run my_pulse.py")
    assert status == 1
    assert "uninitialized" in out


def test_the_tutorials_call_from_pytorch(source, monkeypatch):
    pytest.importorskip("torch").manual_seed(0)
    monkeypatch.syspath_prepend(source.parent)
    names = {}
    exec(FROM_PYTORCH, names)
    del sys.modules["my_pulse"]
    assert [report.kernel for report in names["reports"]] == ["pulse_kernel"]


def test_the_python_of_the_operators_page():
    names = {}
    exec("\n".join(blocks("operators.md", "python")), names)
    assert len(names["reports"]) == 1


@pytest.mark.parametrize("prototype", blocks("operators.md", "json"), ids=["msopgen", "tutorial"])
def test_the_prototypes_of_the_operators_page(prototype, command):
    Path("op.json").write_text(prototype)
    written = command("new op.json").out.split()[1]
    assert "PASSED" in command(f"run {written}").out


@pytest.mark.parametrize("line", blocks("command-line.md", "sh")[0].splitlines())
def test_the_first_commands_of_the_command_line_page(line, command):
    assert command(line.removeprefix("ascemu ")).status == 0

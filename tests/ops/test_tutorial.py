"""Runs the code of docs/custom-operator.md."""

import re
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "custom-operator.md").read_text(encoding="utf-8")
*OPERATOR, FROM_PYTORCH = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
COMMANDS = re.findall(r"^ascemu (.*)", PAGE, re.MULTILINE)


@pytest.fixture(autouse=True)
def source(tmp_path):
    (path := tmp_path / "my_pulse.py").write_text("\n\n".join(OPERATOR), encoding="utf-8")
    return path


@pytest.mark.parametrize("line", COMMANDS)
def test_its_commands(line, command):
    status, out, err = command(line)
    assert status == 0, out + err
    assert "warning" not in out + err


def test_the_mistake_that_it_suggests(source, command):
    source.write_text(source.read_text().replace("asc.duplicate(local, 0.0, zeros)", "pass"))
    status, out, _ = command("run my_pulse.py")
    assert status == 1
    assert "uninitialized" in out
    assert "[0]: expected" in out


def test_its_call_from_pytorch(source, monkeypatch):
    pytest.importorskip("torch").manual_seed(0)
    monkeypatch.syspath_prepend(source.parent)
    names = {}
    exec(FROM_PYTORCH, names)
    del sys.modules["my_pulse"]
    assert [report.kernel for report in names["reports"]] == ["pulse_kernel"]

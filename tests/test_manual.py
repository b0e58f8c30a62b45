import re
from pathlib import Path

import pytest

import ascemu
from ascemu.errors import CODES

ROOT = Path(__file__).parents[1]


def run(source, tmp_path):
    script = tmp_path / "double.py"
    script.write_text(source)
    exec(compile(source, str(script), "exec"), {"__name__": "double"})


def first_kernel():
    return re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]


def test_the_first_kernel_runs_cleanly(tmp_path, capsys):
    with ascemu.collect_reports() as reports:
        run(first_kernel(), tmp_path)
    assert reports[0].diagnostics == []
    assert f"{reports[0].cycles:,} cycles" in capsys.readouterr().out


def test_it_races_without_a_queues_hand_over(tmp_path):
    broken = first_kernel().replace("loads.enque(source)", "pass").replace("loads.deque(x.dtype)", "source")
    with pytest.raises(ascemu.KernelError, match=r"read-after-write.*HardEvent\.MTE2_V"):
        run(broken, tmp_path)


def test_every_code_has_an_entry():
    assert set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/diagnostics.md").read_text(), re.MULTILINE)) == set(
        CODES
    )


def test_every_environment_variable_is_in_the_table():
    sources = [path.read_text() for folder in ("emulator", "isa") for path in (ROOT / folder).rglob("*.py")]
    read = {name for text in sources for name in re.findall(r'(?:environ\.get|limit)\("(ASCEMU_\w+)"', text)}
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/environment.md").read_text(), re.MULTILINE)
    assert "ASCEMU_CACHE_DIR" in read
    assert read <= set(listed)


def test_every_public_name_loads():
    assert all(getattr(ascemu, name) is not None for name in ascemu.__all__)

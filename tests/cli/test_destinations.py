"""No command replaces what it reads or what is not its own, or leaves an earlier result looking current."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHIP = 'format = 1\nextends = "910B4"\n'
LAUNCHES = """
import sys
import numpy as np
from ascemu import kernels

x = np.ones(64, np.float32)
for _ in range(int(sys.argv[1])):
    kernels.add(x, x)
"""


@pytest.fixture(autouse=True)
def own_records(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("ascemu.cli.destinations.files.cache_folder", lambda: folder)


@pytest.mark.parametrize(
    ("line", "name", "text"),
    [
        ("isa check v.jsonl --json v.jsonl", "v.jsonl", "{}\n"),
        ("chips board.toml --json ./board.toml", "board.toml", CHIP),
        ("list op.py:add --json op.py", "op.py", "from ascemu import kernels, ops\nops.register(kernels.add)\n"),
        ("run add --shape 64 --chip top.toml --json board.toml", "board.toml", CHIP),
        ("run reads.py --json data.json", "data.json", "[1, 2]"),
        ("diff board board --json board/a.csv", "board/a.csv", "Op Name,Task Duration(us)\nadd,3\n"),
        ("run add --bad-flag --input x=data.json --json data.json", "data.json", "[1, 2]"),
        ("diff data.json --json data.json", "data.json", "[1, 2]"),
    ],
)
def test_what_a_command_reads_survives(command, line, name, text):
    Path("board").mkdir()
    Path("top.toml").write_text('format = 1\nextends = "board.toml"\n')
    Path("reads.py").write_text("print(open('data.json').read())")
    Path(name).write_text(text)
    assert command(line).status == 2
    assert Path(name).read_text() == text


def test_numbered_files_replace_only_our_own(command):
    Path("s.py").write_text(LAUNCHES)
    Path("t-2.json").write_text("my notes")
    assert command("run s.py --trace t.json -- 3").status == 0
    assert sorted(map(str, Path().glob("t*"))) == ["t-2.json", "t-2_.json", "t-3.json", "t.json"]
    assert command("run s.py --trace t.json -- 1").status == 0
    assert sorted(map(str, Path().glob("t*"))) == ["t-2.json", "t.json"]
    assert Path("t-2.json").read_text() == "my notes"


@pytest.mark.parametrize(("flags", "status"), [("--tile 65536", 1), ("--dtype bf16", 2)])
def test_a_failed_run_leaves_no_earlier_output(command, flags, status):
    line = "run add --json r.json --trace t.json --msprof prof --output z.npy"
    assert command(line).status == 0
    assert command(f"{line} {flags}").status == status
    assert [str(path) for path in Path().rglob("*") if path.is_file()] == ["r.json"]
    assert json.loads(Path("r.json").read_text())["run"]["passed"] is False


def test_a_failed_run_keeps_a_file_that_is_not_ours(command):
    Path("z.npy").write_text("mine")
    assert command("run add --tile 65536 --output z.npy").status == 1
    assert Path("z.npy").read_text() == "mine"


def test_files_are_saved_when_the_reader_has_gone(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "ascemu", "run", "add", "--shape", "64", "--json", "r.json"]
    status = subprocess.run(line, cwd=tmp_path, stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert status == 141
    assert json.loads((tmp_path / "r.json").read_text())["run"]["passed"] is True


def test_saved_files_name_no_folder_above_the_project(command, tmp_path):
    Path("s.py").write_text(LAUNCHES + "kernels.add(x, x, tile=65536)\n")
    assert command("run s.py --json r.json --trace t.json -- 1").status == 1
    for name in ("r.json", "t.json"):
        text = Path(name).read_text()
        assert "ascemu/kernels/" in text
        assert '"/' not in text
        assert tmp_path.name not in text
